//! Finds out from the environment whether a launcher has started this process as one of several.

use std::env;
use std::fs::File;

use camelot_runtime::Result;

use crate::error::refused;

/// With this set, each process of a job does its own work, as if no launcher had started it.
const INDEPENDENT: &str = "CAMELOT_INDEPENDENT";
/// Some launchers give a process its rank alone. Every process but the first is refused then.
const OTHER_RANKS: [&str; 5] =
    ["PMIX_RANK", "PMI_ID", "PALS_RANKID", "ALPS_APP_PE", "MV2_COMM_WORLD_RANK"];

/// A job of the user's own `mpirun` or `srun`.
#[derive(Clone, Copy, Debug)]
pub struct OuterJob {
    /// The number of its processes, or the least that it can be if the launcher does not say.
    pub ranks: usize,
    launcher: Launcher,
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Launcher {
    OpenMpi,
    SrunWithPmix,
    SrunWithoutPmix,
    /// Such as Hydra, the `mpirun` of MPICH and of Intel MPI.
    Other,
}

impl OuterJob {
    /// The job that this process is to share its work with, if any.
    pub fn current() -> Option<OuterJob> {
        if OuterJob::is_independent() { None } else { OuterJob::detect() }
    }

    pub(super) fn is_independent() -> bool {
        env::var_os(INDEPENDENT).is_some_and(|value| !value.is_empty() && value != "0")
    }

    /// Other launchers may themselves run under Slurm, so theirs are the variables that count.
    pub(super) fn detect() -> Option<OuterJob> {
        let number = |name: &str| env::var(name).ok()?.parse::<usize>().ok();
        let job = |launcher, ranks| Some(OuterJob { ranks, launcher });
        if let Some(ranks) = number("OMPI_COMM_WORLD_SIZE") {
            return job(Launcher::OpenMpi, ranks);
        }
        let tasks = number("SLURM_STEP_NUM_TASKS");
        // Hydra sets the second, and `srun --mpi=pmi2` does not.
        let is_slurms_pmi = number("PMI_SIZE") == tasks && number("MPI_LOCALNRANKS").is_none();
        match (number("PMI_SIZE"), tasks) {
            (Some(ranks), _) if !is_slurms_pmi => job(Launcher::Other, ranks),
            (_, Some(_)) if is_interactive_step() => None,
            (_, Some(ranks)) if number("PMIX_RANK").is_some() => job(Launcher::SrunWithPmix, ranks),
            (_, Some(ranks)) => job(Launcher::SrunWithoutPmix, ranks),
            (_, None) => job(Launcher::Other, OTHER_RANKS.into_iter().find_map(number)? + 1),
        }
    }

    /// Refuses a job whose processes cannot find each other, and would each do the whole work.
    pub fn check_launcher(&self) -> Result<()> {
        let (launcher, advice) = match self.launcher {
            Launcher::OpenMpi | Launcher::SrunWithPmix => return require_mpi(),
            Launcher::SrunWithoutPmix => ("`srun` without PMIx", "Add `--mpi=pmix` to `srun`"),
            Launcher::Other => {
                ("MPICH's `mpirun`, or another that is not Open MPI's,", "Use Open MPI's `mpirun`")
            }
        };
        Err(refused(format!(
            "{launcher} has started several processes that cannot find each other, so each would do \
             the whole work and write the same files. {advice}. {}",
            OuterJob::advice_for_separate_work()
        )))
    }

    /// The sentence that ends each refusal of a job.
    pub fn advice_for_separate_work() -> String {
        format!("If each process has work and files of its own, set {INDEPENDENT}=1")
    }
}

/// Refuses if this build has no MPI.
pub fn require_mpi() -> Result<()> {
    if cfg!(feature = "mpi") {
        return Ok(());
    }
    Err(refused(
        "this camelot was built without MPI. Install Open MPI's headers and libclang (on Debian, \
         libopenmpi-dev and libclang-dev), and add `--features mpi` to `cargo install`",
    ))
}

/// `srun --pty` gives one task a terminal, and what is typed there runs in that task alone.
fn is_interactive_step() -> bool {
    env::var_os("SLURM_PTY_PORT").is_some() && File::open("/dev/tty").is_ok()
}
