//! This process as a rank of an MPI job: one that a supervisor started, or the user's own.

use std::path::Path;

use camelot_runtime::{Cluster, Error, Result, Seat};

pub const HEARTBEAT: &str = "camelot is alive on rank ";

/// The first rank of a job that the user started. Dropping it ends the others.
pub struct OwnJob {
    #[cfg(feature = "mpi")]
    rank: camelot_runtime::Rank,
}

/// This process's rank and the number of ranks, if `mpirun` or `srun` started it.
pub fn place_in_job() -> Option<(usize, usize)> {
    let number = |name: &str| std::env::var(name).ok()?.parse().ok();
    let kinds = [
        ["OMPI_COMM_WORLD_RANK", "OMPI_COMM_WORLD_SIZE"],
        ["SLURM_PROCID", "SLURM_STEP_NUM_TASKS"],
    ];
    // The tasks of a Slurm step are ranks only if it has given them the means to find each other.
    let has_pmi =
        ["PMIX_RANK", "PMI_RANK", kinds[0][0]].into_iter().any(|name| number(name).is_some());
    kinds
        .into_iter()
        .filter(|_| has_pmi)
        .find_map(|[rank, size]| Some((number(rank)?, number(size)?)))
}

pub fn require_mpi() -> Result<()> {
    if cfg!(feature = "mpi") {
        return Ok(());
    }
    Err(Error::Refused(
        "this camelot was built without MPI. Install Open MPI's headers and libclang (on Debian, \
         libopenmpi-dev and libclang-dev), and add `--features mpi` to `cargo install`"
            .into(),
    ))
}

#[cfg(feature = "mpi")]
mod with_mpi {
    use std::io::Write;
    use std::os::unix::net::UnixStream;
    use std::sync::Arc;
    use std::time::Duration;

    use camelot_runtime::Rank;
    use signal_hook::consts::{SIGINT, SIGTERM, SIGUSR1, SIGUSR2};

    use super::*;

    const BEAT: Duration = Duration::from_millis(500);

    impl OwnJob {
        /// Gives the first rank its job. The others serve it, and get `None` when it has ended.
        pub fn join() -> Result<Option<OwnJob>> {
            // A signal reaches every rank, and is for the first to act on.
            let ignore = |signal| drop(signal_hook::flag::register(signal, Arc::default()));
            [SIGUSR1, SIGUSR2].into_iter().for_each(ignore);
            let rank = Rank::join()?;
            if rank.number() == 0 {
                return Ok(Some(OwnJob { rank }));
            }
            [SIGINT, SIGTERM].into_iter().for_each(ignore);
            rank.serve();
            Ok(None)
        }

        pub fn ranks(&self) -> usize {
            self.rank.count()
        }

        pub(crate) fn lead(self, seats: &[Seat]) -> Result<Cluster> {
            self.rank.lead(seats)
        }
    }

    /// Serves a supervisor, to whose socket the first rank connects.
    pub fn serve(number: usize, socket: Option<&Path>) -> Result<()> {
        #[cfg(target_os = "linux")]
        let _ =
            rustix::process::set_parent_process_death_signal(Some(rustix::process::Signal::KILL));
        let _ = signal_hook::flag::register(SIGUSR1, Arc::default());
        std::thread::spawn(move || {
            while std::io::stdout().write_all(format!("{HEARTBEAT}{number}\n").as_bytes()).is_ok() {
                std::thread::sleep(BEAT);
            }
            std::process::exit(1);
        });
        let mut rank = Rank::join()?;
        match socket {
            Some(path) => {
                let line = UnixStream::connect(path);
                rank.relay(line.map_err(|cause| Error::File { path: path.into(), cause })?)
            }
            None => rank.serve(),
        }
        Ok(())
    }
}

#[cfg(feature = "mpi")]
pub use with_mpi::serve;

#[cfg(not(feature = "mpi"))]
impl OwnJob {
    pub fn join() -> Result<Option<OwnJob>> {
        require_mpi().map(|()| None)
    }

    pub fn ranks(&self) -> usize {
        1
    }

    pub(crate) fn lead(self, seats: &[Seat]) -> Result<Cluster> {
        Cluster::of_threads(seats)
    }
}

#[cfg(not(feature = "mpi"))]
pub fn serve(_: usize, _: Option<&Path>) -> Result<()> {
    require_mpi()
}
