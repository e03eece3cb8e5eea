//! What the commands say, and how they end.

use std::fmt::Display;
use std::io::Write;
use std::path::Path;
use std::process::ExitCode;
use std::sync::{Arc, LazyLock};

use camelot_run::{Context, Error, Message, Result};
use camelot_scheduler::{Event, Kind, OwnJob};
use carpet_lang::diagnostic::Diagnostic;
use carpet_lang::source::Sources;
use console::style;
use indicatif::MultiProgress;

/// Progress bars make way for messages.
pub static BARS: LazyLock<MultiProgress> = LazyLock::new(MultiProgress::new);

pub fn report(error: Error) -> ExitCode {
    let (label, status) = match &error {
        Error::Usage(_) => ("error", 2),
        Error::Interrupted(_) => ("interrupted", 130),
        _ => ("error", 1),
    };
    let mut message = error.to_string();
    if let Error::Model(rejected) = &error {
        rejected.diagnostics.iter().for_each(|each| show(each, &rejected.sources));
        message = message.lines().next().unwrap_or_default().into();
    }
    tell(format_args!("{}: {message}", style(label).red().bold().for_stderr()));
    status.into()
}

/// The context of a run on the terminal. What is urgent is said even if it `is_quiet`.
pub fn context(is_quiet: bool, job: Option<OwnJob>) -> Context {
    let listener = move |message: Message| match message {
        Message::Warning(diagnostic, sources) => show(diagnostic, sources),
        Message::Note(it) if it.is_urgent => warn(it.text),
        Message::Note(it) if !is_quiet => note(it.text),
        Message::Note(_) => {}
        Message::Event(event) => announce(event, is_quiet),
    };
    Context { listener: Arc::new(listener), job, needs_end: true, ..Context::default() }
}

fn show(diagnostic: &Diagnostic, sources: &Sources) {
    tell(diagnostic.render(sources, console::colors_enabled_stderr()) + "\n")
}

fn announce(Event { step, kind, reason, .. }: &Event, is_quiet: bool) {
    let label = style(kind).bold().for_stderr();
    match kind {
        Kind::Checkpoint => {}
        Kind::Warning => warn(reason),
        Kind::Failure => tell(format_args!("{} at step {step}: {reason}", label.yellow())),
        _ if is_quiet => {}
        _ => tell(format_args!("{} at step {step}: {reason}", label.cyan())),
    }
}

pub fn note(message: impl Display) {
    tell(format_args!("{}: {message}", style("note").cyan().bold().for_stderr()));
}

pub fn warn(message: impl Display) {
    tell(format_args!("{}: {message}", style("warning").yellow().bold().for_stderr()));
}

/// To standard error. If that is closed, there is nowhere left to say so.
pub fn tell(message: impl Display) {
    let _ = BARS.suspend(|| writeln!(std::io::stderr(), "{message}"));
}

/// To standard output.
pub fn print(text: &str) -> Result {
    let written = camelot_runtime::unless_closed(std::io::stdout().write_all(text.as_bytes()));
    written.map_err(Error::at("standard output".as_ref()))
}

pub fn wrote(path: &Path) -> Result {
    print(&format!("wrote {}\n", path.display()))
}

/// As a shell would take it for one word.
pub fn quoted(word: &str) -> String {
    shlex::try_quote(word).unwrap_or_default().into()
}
