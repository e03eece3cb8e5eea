//! Starts an MPI job whose first rank takes this process's commands.

mod agent;
mod command;
mod watch;

use std::io;
use std::os::unix::net::UnixListener;
use std::process::Command;
use std::time::Duration;

use camelot_runtime::{Cluster, Error, NodeConfig, Result};

use self::command::JobFiles;
use self::watch::{Ending, Watched};
use super::ssh;

/// A job that dies while it starts is started again so many times.
const RESTARTS: usize = 2;

pub struct Place {
    pub config: NodeConfig,
    /// As ssh takes it. Without it, this machine.
    pub host: Option<String>,
    pub program: String,
}

/// The first place is on this machine. Failures that a later try made good go to `warnings`.
pub fn launch(places: &[Place], warnings: &mut Vec<String>) -> Result<Cluster> {
    let mut failures = Vec::new();
    loop {
        let ending = match start(places) {
            Ok(Ok(cluster)) => {
                warnings.append(&mut failures);
                return Ok(cluster);
            }
            Ok(Err(ending)) => ending,
            Err(error) => return Err(Error::Refused(format!("cannot start `mpirun`: {error}"))),
        };
        check_is_open_mpi()?;
        match ending {
            Ending::Died(loss) if failures.len() < RESTARTS => {
                failures.push(format!("{}, so the ranks were started again", loss.cause));
            }
            Ending::Died(loss) | Ending::NeverStarted(loss) => return Err(Error::Lost(loss)),
            Ending::Refused(error) => return Err(error),
        }
    }
}

fn start(places: &[Place]) -> io::Result<Result<Cluster, Ending>> {
    let mut files = JobFiles::new()?;
    let listener = UnixListener::bind(files.socket())?;
    listener.set_nonblocking(true)?;
    let mpirun = command::mpirun(places, &mut files)?.spawn()?;
    let job = Watched::start(mpirun, places, files);
    let line = loop {
        match listener.accept() {
            Ok((line, _)) => break line,
            Err(_) if job.has_ended() => return Ok(Err(job.ending())),
            Err(_) => std::thread::sleep(Duration::from_millis(2)),
        }
    };
    line.set_nonblocking(false)?;
    job.shut_down_at_end(line.try_clone()?);
    let configs: Vec<_> = places.iter().map(|place| place.config.clone()).collect();
    let progress = job.progress();
    Ok(match Cluster::of_job(line, Box::new(job), &configs) {
        Ok(cluster) => {
            progress.mark_started();
            Ok(cluster)
        }
        Err(Error::Lost(loss)) => Err(progress.classify(loss)),
        Err(error) => Err(Ending::Refused(error)),
    })
}

/// It is asked only after a failure, since the answer takes a tenth of a launch.
fn check_is_open_mpi() -> Result<()> {
    let Ok(said) = Command::new("mpirun").arg("--version").output() else { return Ok(()) };
    let version = String::from_utf8_lossy(&said.stdout);
    if !said.status.success() || ssh::release(version.lines().next().unwrap_or_default()).is_some()
    {
        return Ok(());
    }
    let words: Vec<_> = version.split_whitespace().take(5).collect();
    let maker = if version.contains("HYDRA") { "MPICH's".into() } else { words.join(" ") };
    Err(Error::Refused(format!(
        "the `mpirun` on the PATH is {maker}, and camelot needs Open MPI's"
    )))
}
