//! `camelot-gui`: opens the window.

use std::path::PathBuf;
use std::process::ExitCode;

use camelot_gui::{App, Places};
use clap::Parser;
use eframe::egui;

/// Edit, run, watch and steer cellular automata
#[derive(Parser)]
#[command(version)]
struct Arguments {
    /// A model, a run file, a checkpoint or a raster
    file: Option<PathBuf>,
    /// Use Wayland even if X11 is there; files can then not be dropped on the window
    #[arg(long)]
    wayland: bool,
}

struct Window(App);

impl eframe::App for Window {
    fn ui(&mut self, ui: &mut egui::Ui, _: &mut eframe::Frame) {
        self.0.ui(ui);
    }
}

fn main() -> ExitCode {
    let Arguments { file, wayland } = Arguments::parse();
    let has = |variable| std::env::var_os(variable).is_some_and(|value| !value.is_empty());
    if has("DISPLAY") && !wayland {
        // SAFETY: no other thread has been started yet.
        unsafe { std::env::remove_var("WAYLAND_DISPLAY") };
    }
    if camelot_runtime::os::HAS_X11 && !has("DISPLAY") && !has("WAYLAND_DISPLAY") {
        eprintln!(
            "error: there is no display to open a window on, since neither DISPLAY nor \
             WAYLAND_DISPLAY is set. Over ssh, log in with `ssh -X`; `camelot run` needs no window"
        );
        return ExitCode::FAILURE;
    }
    let viewport = egui::ViewportBuilder::default()
        .with_app_id("camelot")
        .with_inner_size([1280.0, 720.0])
        .with_min_inner_size([900.0, 540.0]);
    let options = eframe::NativeOptions { viewport, ..Default::default() };
    let create = |context: &eframe::CreationContext| {
        let app = App::new(&context.egui_ctx, Places::of_user(), file);
        Ok(Box::new(Window(app)) as Box<dyn eframe::App>)
    };
    match eframe::run_native("camelot", options, Box::new(create)) {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("error: cannot open a window on this display, which needs OpenGL 2: {error}");
            ExitCode::FAILURE
        }
    }
}
