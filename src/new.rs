//! `camelot new`.

use std::path::{Path, PathBuf};

use camelot_run::Result;
use camelot_run::examples::{ALL, Example};

use crate::messages::{print, quoted};

/// Start a model and its run file from a built-in example
#[derive(clap::Args)]
#[command(after_help = examples())]
pub struct Arguments {
    /// It makes NAME.cpt and NAME.toml; a folder may come first, as in work/flow
    name: PathBuf,
    /// The example to copy
    #[arg(long, value_name = "EXAMPLE", default_value = "life")]
    from: String,
}

fn examples() -> String {
    let lines = ALL.each_ref().map(|example| format!("  {:12} {}\n", example.name, example.about));
    format!("The examples:\n{}\nExample:\n  camelot new etna --from lava", lines.concat())
}

pub fn new(Arguments { name, from }: &Arguments) -> Result {
    let stem = name.file_name().unwrap_or_default().to_string_lossy();
    let stem = stem.strip_suffix(".cpt").or(stem.strip_suffix(".toml")).unwrap_or(&stem);
    let run_file = Example::named(from)?.copy_to(name.parent().unwrap_or(Path::new("")), stem)?;
    let word = quoted(&run_file.to_string_lossy());
    print(&format!(
        "wrote {} and {}. Next:\n  camelot run {word}\n  camelot gui {word}\n",
        run_file.with_extension("cpt").display(),
        run_file.display(),
    ))
}
