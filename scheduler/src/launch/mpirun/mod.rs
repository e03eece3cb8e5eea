//! Starts an MPI job whose first rank takes this process's commands.

mod agent;
mod command;
mod health;
mod watch;

use std::io;
use std::process::Command;

use camelot_runtime::{Cluster, Error, Result};

use self::command::JobFiles;
pub use self::command::RankSpec;
use self::health::{JobExit, JobExitKind};
use self::watch::WatchedJob;
use super::ssh;
use crate::error::{loss_in, lost, refused};

/// A job that dies while it starts is started again so many times.
const RESTARTS: usize = 2;
/// The same, where it is `mpirun` that has been killed or stopped.
const RESTARTS_AFTER_SIGNAL: usize = 20;

enum StartError {
    /// `mpirun` could not be run at all.
    Spawn(io::Error),
    /// The job ended before all its ranks had answered.
    Ended(JobExit),
    /// The ranks answered with an error.
    Rejected(Error),
}

/// The first rank is on this machine. Failures that a later try made good go to `warnings`.
pub fn launch(ranks: &[RankSpec], warnings: &mut Vec<String>) -> Result<Cluster> {
    let (mut failures, mut deaths) = (Vec::new(), 0);
    loop {
        let JobExit { loss, kind } = match start(ranks) {
            Ok(cluster) => {
                warnings.append(&mut failures);
                return Ok(cluster);
            }
            Err(StartError::Spawn(error)) => {
                return Err(refused(format!("cannot start `mpirun`: {error}")));
            }
            Err(StartError::Rejected(error)) => return check_is_open_mpi().and(Err(error)),
            Err(StartError::Ended(ending)) => ending,
        };
        check_is_open_mpi()?;
        let may_retry = match kind {
            JobExitKind::Died => {
                deaths += 1;
                deaths <= RESTARTS
            }
            JobExitKind::Interrupted => failures.len() < RESTARTS_AFTER_SIGNAL,
            JobExitKind::StartTimedOut => false,
            JobExitKind::Refused(cause) => return Err(refused(cause)),
        };
        if !may_retry {
            return Err(lost(loss));
        }
        failures.push(format!("{}, so the ranks were started again", loss.cause));
    }
}

fn start(ranks: &[RankSpec]) -> Result<Cluster, StartError> {
    let mut files = JobFiles::new().map_err(StartError::Spawn)?;
    let mpirun = command::mpirun(ranks, &mut files).map_err(StartError::Spawn)?;
    let (job, socket) = WatchedJob::start(mpirun, ranks, files).map_err(StartError::Spawn)?;
    let status = job.status();
    let Some(socket) = socket else { return Err(StartError::Ended(status.ending())) };
    let configs: Vec<_> = ranks.iter().map(|rank| rank.config.clone()).collect();
    match Cluster::of_job(socket, Box::new(job), &configs) {
        Ok(cluster) => {
            status.mark_started();
            Ok(cluster)
        }
        Err(error) if loss_in(&error).is_some() => Err(StartError::Ended(status.ending())),
        Err(error) => Err(StartError::Rejected(error)),
    }
}

/// Refuses another maker's `mpirun`. This takes a tenth of a launch, so it follows only a failure.
fn check_is_open_mpi() -> Result<()> {
    let Ok(said) = Command::new("mpirun").arg("--version").output() else { return Ok(()) };
    let version = String::from_utf8_lossy(&said.stdout);
    if !said.status.success() || ssh::release(version.lines().next().unwrap_or_default()).is_some()
    {
        return Ok(());
    }
    let words: Vec<_> = version.split_whitespace().take(5).collect();
    let maker = if version.contains("HYDRA") { "MPICH's".into() } else { words.join(" ") };
    Err(refused(format!("the `mpirun` on the PATH is {maker}, and camelot needs Open MPI's")))
}
