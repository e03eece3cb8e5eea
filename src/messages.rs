//! What the commands say, and how they end.

use std::fmt::Display;
use std::io::Write;
use std::path::Path;
use std::process::ExitCode;
use std::sync::LazyLock;

use carpet_lang::diagnostic::{Diagnostic, Severity};
use carpet_lang::ir::Model;
use carpet_lang::source::Sources;
use console::style;
use indicatif::MultiProgress;

/// Progress bars make way for messages.
pub static BARS: LazyLock<MultiProgress> = LazyLock::new(MultiProgress::new);

pub type Outcome<T = ()> = Result<T, Failure>;

pub enum Failure {
    /// In the model, the data or the run.
    Fault(String),
    /// In the command line.
    Usage(String),
    Interrupted(String),
    /// A panic, which has already been printed.
    Bug,
}

impl<E: std::error::Error> From<E> for Failure {
    fn from(error: E) -> Failure {
        Failure::Fault(error.to_string())
    }
}

impl Failure {
    pub fn report(self) -> ExitCode {
        let (label, message, status) = match self {
            Failure::Fault(message) => ("error", message, 1),
            Failure::Usage(message) => ("error", message, 2),
            Failure::Interrupted(message) => ("interrupted", message, 130),
            Failure::Bug => ("error", "that is a bug in camelot, not in your model".into(), 101),
        };
        tell(format_args!("{}: {message}", style(label).red().bold().for_stderr()));
        status.into()
    }
}

pub fn note(message: impl Display) {
    tell(format_args!("{}: {message}", style("note").cyan().bold().for_stderr()));
}

/// To standard error. If that is closed, there is nowhere left to say so.
pub fn tell(message: impl Display) {
    let _ = BARS.suspend(|| writeln!(std::io::stderr(), "{message}"));
}

/// To standard output.
pub fn print(text: &str) -> Outcome {
    let written = camelot_runtime::unless_closed(std::io::stdout().write_all(text.as_bytes()));
    written.map_err(|error| Failure::Fault(format!("standard output: {error}")))
}

/// Reads and checks a model, and shows every error and warning.
pub fn read_model(path: &Path) -> Outcome<Model> {
    let show = |sources: &Sources, diagnostics: &[Diagnostic]| {
        let coloured = console::colors_enabled_stderr();
        diagnostics.iter().for_each(|diagnostic| tell(diagnostic.render(sources, coloured) + "\n"));
    };
    match camelot_runtime::files::read_model(path)? {
        Ok((model, warnings)) => {
            show(&model.sources, &warnings);
            Ok(model)
        }
        Err(rejected) => {
            show(&rejected.sources, &rejected.diagnostics);
            let errors =
                rejected.diagnostics.iter().filter(|each| each.severity == Severity::Error);
            Err(Failure::Fault(format!(
                "{} has {}",
                path.display(),
                count(errors.count(), "error")
            )))
        }
    }
}

/// "1 step", "2 steps".
pub fn count(number: usize, noun: &str) -> String {
    format!("{number} {noun}{}", if number == 1 { "" } else { "s" })
}

/// Seven digits, as a person would write them.
pub fn number(value: f64) -> String {
    let rounded: f64 = format!("{value:.6e}").parse().unwrap_or(value);
    match value.abs() {
        size if value.fract() == 0.0 && size < 1e15 => value.to_string(),
        1e-4..1e15 => rounded.to_string(),
        _ => format!("{rounded:e}"),
    }
}

/// Three digits, in the unit that suits.
pub fn duration(seconds: f64) -> String {
    let (value, unit) = match seconds {
        ..1e-3 => (seconds * 1e6, "µs"),
        ..1.0 => (seconds * 1e3, "ms"),
        ..600.0 => (seconds, "s"),
        ..36e3 => (seconds / 60.0, "min"),
        _ => (seconds / 3600.0, "h"),
    };
    format!("{value:.0$} {unit}", usize::from(value < 10.0) + usize::from(value < 100.0))
}

/// Rows with their columns lined up: the first to the left, the others to the right.
pub fn table(rows: &[Vec<String>]) -> String {
    let width =
        |column: usize| rows.iter().map(|row| row[column].chars().count()).max().unwrap_or(0);
    let line = |row: &Vec<String>| {
        let rest = row
            .iter()
            .enumerate()
            .skip(1)
            .map(|(column, cell)| format!("  {cell:>0$}", width(column)));
        format!("  {:1$}{2}", row[0], width(0), rest.collect::<String>()).trim_end().to_owned()
            + "\n"
    };
    rows.iter().map(line).collect()
}
