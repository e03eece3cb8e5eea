//! The `camelot` command: it parses arguments, calls the libraries and prints.

mod check;
mod info;
mod messages;
mod plot;
mod resume;
mod run;

use std::process::ExitCode;

use clap::{Parser, Subcommand};

use crate::messages::Failure;

/// A problem solving environment for cellular automata
#[derive(Parser)]
#[command(version)]
struct Camelot {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    Run(Box<run::Arguments>),
    Resume(Box<resume::Arguments>),
    Check(check::Arguments),
    Info(info::Arguments),
    Plot(plot::Arguments),
}

fn main() -> ExitCode {
    let command = Camelot::parse().command;
    let worker =
        std::thread::Builder::new().stack_size(carpet_lang::limits::STACK).spawn(
            || match command {
                Command::Run(arguments) => run::run(*arguments),
                Command::Resume(arguments) => resume::resume(*arguments),
                Command::Check(arguments) => check::check(&arguments),
                Command::Info(arguments) => info::info(&arguments),
                Command::Plot(arguments) => plot::plot(&arguments),
            },
        );
    let outcome =
        worker.map_err(Failure::from).and_then(|worker| worker.join().unwrap_or(Err(Failure::Bug)));
    outcome.map_or_else(Failure::report, |()| ExitCode::SUCCESS)
}
