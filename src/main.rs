//! The `camelot` command: it parses arguments, calls the libraries and prints.

mod chart;
mod check;
mod fit;
mod gui;
mod info;
mod job;
mod lsp;
mod messages;
mod new;
mod plan;
mod plot;
mod probe;
mod progress;
mod resume;
mod run;
mod signals;
mod simulate;
mod slurm;
mod study;
mod sweep;

use std::path::PathBuf;
use std::process::ExitCode;

use camelot_run::Result;
use clap::{CommandFactory, Parser, Subcommand};

/// A problem solving environment for cellular automata
#[derive(Parser)]
#[command(
    version,
    after_help = "To begin:\n  camelot new flow --from landslide\n  camelot run flow.toml\n  camelot gui flow.toml"
)]
struct Camelot {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    New(new::Arguments),
    Gui(gui::Arguments),
    Run(Box<run::Arguments>),
    Resume(Box<resume::Arguments>),
    Sweep(Box<sweep::Arguments>),
    Fit(Box<fit::Arguments>),
    Check(check::Arguments),
    Lsp(lsp::Arguments),
    Probe(probe::Arguments),
    Plan(Box<plan::Arguments>),
    Simulate(simulate::Arguments),
    Info(info::Arguments),
    Plot(plot::Arguments),
    /// Print the script that completes commands and flags in a shell
    #[command(
        after_help = "Example:\n  camelot completions bash > ~/.local/share/bash-completion/completions/camelot"
    )]
    Completions {
        shell: clap_complete::Shell,
    },
    /// A rank of a job that another camelot has started
    #[command(hide = true)]
    Node {
        rank: usize,
        socket: Option<PathBuf>,
    },
}

fn main() -> ExitCode {
    let command = match Camelot::try_parse_from(study::with_run_file_flags(Camelot::command())) {
        Ok(camelot) => camelot.command,
        Err(usage) if usage.use_stderr() => match job::reports_usage() {
            Ok(true) => usage.exit(),
            Ok(false) => return ExitCode::SUCCESS,
            Err(error) => return messages::report(error),
        },
        Err(help) => help.exit(),
    };
    let worker = camelot_runtime::spawn(|| dispatch(command));
    match worker.map(|worker| worker.join()) {
        Ok(Ok(outcome)) => outcome.map_or_else(messages::report, |()| ExitCode::SUCCESS),
        Err(error) => messages::report(error.into()),
        Ok(Err(_)) => {
            messages::tell("error: that is a bug in camelot, not in your model");
            101.into()
        }
    }
}

fn dispatch(command: Command) -> Result {
    match command {
        Command::Run(arguments) => {
            job::share(arguments.flags.settings.transport, |job| run::run(*arguments, job))
        }
        Command::Resume(arguments) => {
            job::share(arguments.flags.settings.transport, |job| resume::resume(*arguments, job))
        }
        Command::New(arguments) => new::new(&arguments),
        Command::Gui(arguments) => gui::gui(&arguments),
        Command::Sweep(arguments) => job::single_process("`sweep`", || sweep::sweep(*arguments)),
        Command::Fit(arguments) => job::single_process("`fit`", || fit::fit(*arguments)),
        Command::Completions { shell } => {
            let mut script = Vec::new();
            clap_complete::generate(shell, &mut Camelot::command(), "camelot", &mut script);
            messages::print(&String::from_utf8_lossy(&script))
        }
        Command::Check(arguments) => check::check(&arguments),
        Command::Lsp(arguments) => lsp::lsp(arguments),
        Command::Probe(arguments) => job::single_process("`probe`", || probe::probe(arguments)),
        Command::Plan(arguments) => {
            job::share(arguments.flags.settings.transport, |job| plan::plan(*arguments, job))
        }
        Command::Simulate(arguments) => simulate::simulate(&arguments),
        Command::Info(arguments) => info::info(&arguments),
        Command::Plot(arguments) => plot::plot(&arguments),
        Command::Node { rank, socket } => Ok(camelot_scheduler::serve(rank, socket.as_deref())?),
    }
}
