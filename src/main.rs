//! The `camelot` command: it parses arguments, calls the libraries and prints.

mod chart;
mod check;
mod info;
mod messages;
mod plan;
mod plot;
mod probe;
mod resume;
mod run;
mod simulate;

use std::path::PathBuf;
use std::process::ExitCode;

use camelot_scheduler::{OwnJob, Transport, place_in_job};
use clap::{Parser, Subcommand};

use crate::messages::{Failure, Outcome};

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
    Probe(probe::Arguments),
    Plan(Box<plan::Arguments>),
    Simulate(simulate::Arguments),
    Info(info::Arguments),
    Plot(plot::Arguments),
    /// A rank of a job that another camelot has started
    #[command(hide = true)]
    Node {
        rank: usize,
        socket: Option<PathBuf>,
    },
}

fn main() -> ExitCode {
    let command = match Camelot::try_parse() {
        Ok(camelot) => camelot.command,
        // Every rank has the same command line, and the first says what is wrong with it.
        Err(_) if place_in_job().is_some_and(|(rank, _)| rank > 0) => return ExitCode::SUCCESS,
        Err(error) => error.exit(),
    };
    let worker = std::thread::Builder::new()
        .stack_size(carpet_lang::limits::STACK)
        .spawn(|| carry_out(command));
    let outcome =
        worker.map_err(Failure::from).and_then(|worker| worker.join().unwrap_or(Err(Failure::Bug)));
    outcome.map_or_else(Failure::report, |()| ExitCode::SUCCESS)
}

fn carry_out(command: Command) -> Outcome {
    match command {
        Command::Run(arguments) => {
            in_job(arguments.settings.transport, |job| run::run(*arguments, job))
        }
        Command::Resume(arguments) => {
            in_job(arguments.settings.transport, |job| resume::resume(*arguments, job))
        }
        Command::Check(arguments) => check::check(&arguments),
        Command::Probe(arguments) => probe::probe(arguments),
        Command::Plan(arguments) => {
            in_job(arguments.settings.transport, |job| plan::plan(*arguments, job))
        }
        Command::Simulate(arguments) => simulate::simulate(&arguments),
        Command::Info(arguments) => info::info(&arguments),
        Command::Plot(arguments) => plot::plot(&arguments),
        Command::Node { rank, socket } => Ok(camelot_scheduler::serve(rank, socket.as_deref())?),
    }
}

/// Under the user's `mpirun` or `srun`, the first rank does the work and the others serve it.
fn in_job(transport: Option<Transport>, work: impl FnOnce(Option<OwnJob>) -> Outcome) -> Outcome {
    let is_spread = |ranks: usize| transport.map_or(ranks > 1, |it| it == Transport::Mpi);
    match place_in_job().filter(|&(_, ranks)| is_spread(ranks)) {
        None => work(None),
        Some((rank, _)) => match OwnJob::join() {
            Ok(Some(job)) => work(Some(job)),
            Err(error) if rank == 0 => Err(error.into()),
            _ => Ok(()),
        },
    }
}
