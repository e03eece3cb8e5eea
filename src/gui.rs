//! `camelot gui`.

use std::io::ErrorKind;
use std::os::unix::process::CommandExt;
use std::path::PathBuf;
use std::process::Command;

use camelot_run::{Error, Result};

/// Open the desktop program
#[derive(clap::Args)]
#[command(after_help = "Example:\n  camelot gui examples/landslide.toml")]
pub struct Arguments {
    /// A model, a run file, a checkpoint or a raster
    file: Option<PathBuf>,
    /// Use Wayland even if X11 is there; files can then not be dropped on the window
    #[arg(long)]
    wayland: bool,
}

/// It returns only if that fails.
pub fn gui(arguments: &Arguments) -> Result {
    let program = std::env::current_exe()?.with_file_name("camelot-gui");
    let flag = arguments.wayland.then_some("--wayland");
    let error = Command::new(&program).args(flag).arg("--").args(&arguments.file).exec();
    Err(Error::at(&program)(match error.kind() {
        ErrorKind::NotFound => "it is not installed. Use `cargo install --locked --path gui`, or \
                                in a checkout `cargo build --release -p camelot-gui`"
            .into(),
        _ => error.to_string(),
    }))
}
