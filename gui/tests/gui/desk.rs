//! The program in a harness, with a folder of its own.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::{Duration, Instant};

use camelot_gui::{App, Places};
use eframe::egui::{self, Event, Key, Modifiers, PointerButton, Pos2, Role};
use egui_kittest::kittest::Queryable;
use egui_kittest::{Harness, Node};

/// Each cell counts up by `p`, so any value tells the whole course of a run.
pub const COUNTER: &str = "cadef { dimension 2; state (float h); parameter (p 1); }
{ update(cell_h, cell_h + p); }
steering { record(\"least\", region_min(All, h)); }
";

pub struct Desk {
    pub harness: Harness<'static, Option<App>>,
    folder: tempfile::TempDir,
}

/// The `camelot` that is built beside the window.
pub fn camelot() -> PathBuf {
    let path = Path::new(env!("CARGO_BIN_EXE_camelot-gui")).with_file_name("camelot");
    assert!(path.exists(), "these tests need `cargo test --workspace`");
    path
}

#[track_caller]
pub fn soon(what: &str, mut has_happened: impl FnMut() -> bool) {
    let start = Instant::now();
    while !has_happened() {
        assert!(start.elapsed() < Duration::from_secs(90), "waited in vain for {what}");
        std::thread::sleep(Duration::from_millis(3));
    }
}

fn harness(folder: &Path) -> Harness<'static, Option<App>> {
    let places = Places { store: folder.join(".store"), camelot: camelot(), folder: folder.into() };
    let ui = move |ui: &mut egui::Ui, app: &mut Option<App>| match app {
        Some(app) => app.ui(ui),
        None => *app = Some(App::new(ui.ctx(), places.clone(), None)),
    };
    Harness::builder()
        .with_size([1280.0, 720.0])
        .with_step_dt(0.02)
        .with_max_steps(100)
        .build_ui_state(ui, None)
}

impl Desk {
    pub fn with(files: &[(&str, &str)]) -> Desk {
        let folder = tempfile::tempdir().unwrap();
        files
            .iter()
            .for_each(|(name, text)| std::fs::write(folder.path().join(name), text).unwrap());
        let mut desk = Desk { harness: harness(folder.path()), folder };
        desk.rest();
        desk
    }

    /// With a run file for this model open.
    pub fn running(model: &str, settings: &str) -> Desk {
        let mut desk =
            Desk::with(&[("m.cpt", model), ("m.toml", &format!("model = 'm.cpt'\n{settings}"))]);
        desk.open("m.toml");
        desk
    }

    /// Closes the program and starts it again. After a crash nothing is wound up.
    pub fn start_again(&mut self, crashes: bool) {
        let old = self.harness.state_mut().take();
        if crashes {
            std::mem::forget(old)
        } else {
            drop(old)
        }
        self.harness = harness(self.folder.path());
        self.rest();
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    pub fn read(&self, name: &str) -> String {
        std::fs::read_to_string(self.path(name)).unwrap_or_else(|error| panic!("{name}: {error}"))
    }

    /// Runs the command line in the same folder.
    pub fn camelot(&self, arguments: &str) {
        let output = Command::new(camelot())
            .args(arguments.split(' '))
            .current_dir(&self.folder)
            .output()
            .unwrap();
        assert!(
            output.status.success(),
            "{arguments}: {}",
            String::from_utf8_lossy(&output.stderr)
        );
    }

    /// Until nothing more happens by itself.
    #[track_caller]
    pub fn rest(&mut self) {
        let mut still = 0;
        soon("rest", || {
            self.harness.step();
            still = if self.harness.state().as_ref().is_some_and(App::is_at_rest) {
                still + 1
            } else {
                0
            };
            still > 3
        });
    }

    pub fn shows(&self, words: &str) -> bool {
        self.harness.query_all_by_label_contains(words).next().is_some()
    }

    #[track_caller]
    pub fn until_it_shows(&mut self, words: &str) {
        soon(words, || {
            self.harness.step();
            self.shows(words)
        });
    }

    /// The last one, which is in the menu or the dialog if one is open.
    #[track_caller]
    pub fn node<'a>(&'a self, label: &'a str) -> Node<'a> {
        self.harness.get_all_by_label(label).next_back().unwrap()
    }

    /// Without waiting for a run to stop.
    #[track_caller]
    pub fn tap(&mut self, label: &str) {
        self.node(label).click();
        self.harness.run_steps(4);
    }

    #[track_caller]
    pub fn click(&mut self, label: &str) {
        self.tap(label);
        self.rest();
    }

    pub fn press(&mut self, modifiers: Modifiers, key: Key) {
        self.harness.key_press_modifiers(modifiers, key);
        self.rest();
    }

    /// Replaces a field's text.
    #[track_caller]
    pub fn write(&mut self, label: &str, text: &str) {
        self.node(label).focus();
        self.harness.run_steps(2);
        self.harness.key_press_modifiers(Modifiers::COMMAND, Key::A);
        self.harness.event(Event::Paste(text.into()));
        self.harness.run_steps(2);
    }

    #[track_caller]
    pub fn enter(&mut self, label: &str, text: &str) {
        self.write(label, text);
        self.press(Modifiers::NONE, Key::Enter);
    }

    pub fn open(&mut self, name: &str) {
        self.press(Modifiers::COMMAND, Key::O);
        self.enter("File name", name);
    }

    #[track_caller]
    pub fn export(&mut self, item: &str, name: &str) {
        self.click("Export");
        self.click(item);
        self.enter("File name", name);
    }

    pub fn step(&self) -> i32 {
        let field = self.harness.get_by_role_and_label(Role::SpinButton, "Step");
        field.value().unwrap().parse().unwrap()
    }

    /// A point of a widget, in parts of its width and height.
    pub fn point(&self, label: &str, [across, down]: [f32; 2]) -> Pos2 {
        self.node(label).rect().lerp_inside([across, down])
    }

    pub fn drag(&mut self, label: &str, parts: &[[f32; 2]]) {
        let points: Vec<_> = parts.iter().map(|&part| self.point(label, part)).collect();
        let button = |pos, pressed| Event::PointerButton {
            pos,
            button: PointerButton::Primary,
            pressed,
            modifiers: Modifiers::NONE,
        };
        let moves = points.iter().map(|&point| Event::PointerMoved(point));
        let events =
            [Event::PointerMoved(points[0]), button(points[0], true)].into_iter().chain(moves);
        events
            .chain([button(points[points.len() - 1], false)])
            .for_each(|event| self.harness.event(event));
        self.harness.run_steps(3);
    }

    /// What the bottom line says of the cell in the middle of a pane.
    pub fn pointed(&mut self, layer: &str) -> String {
        self.harness.hover_at(self.point(&format!("Map of {layer}"), [0.501, 0.501]));
        self.rest();
        let words = format!("   {layer} ");
        let line = self.harness.query_all_by_label_contains(&words).next_back();
        let text = line.and_then(|line| line.value()).unwrap_or_default();
        self.harness.remove_cursor();
        self.rest();
        text.split_whitespace().collect::<Vec<_>>().join(" ")
    }
}
