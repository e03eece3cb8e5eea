//! What a command does when the user's `mpirun` or `srun` has started it several times over.

use camelot_run::{Error, Result};
use camelot_scheduler::{OuterJob, OwnJob, Transport};

/// The first rank does the work, and the others serve it.
pub fn share(transport: Option<Transport>, work: impl FnOnce(Option<OwnJob>) -> Result) -> Result {
    if transport == Some(Transport::Threads) {
        return single_process("a run with `--transport threads`", || work(None));
    }
    let is_wanted = |job: &OuterJob| {
        job.ranks > 1 || transport == Some(Transport::Mpi) && job.check_launcher().is_ok()
    };
    match OuterJob::current().filter(is_wanted) {
        Some(job) => on_first_rank(job, |job| work(Some(job))),
        None => work(None),
    }
}

/// For work that starts its own nodes, and that every rank would repeat. `what` names it.
pub fn single_process(what: &str, work: impl FnOnce() -> Result) -> Result {
    let Some(job) = several_ranks() else { return work() };
    let refusal = || {
        Err(Error::Fault(format!(
            "{what} starts its own nodes, so each process of the job would do the whole \
             work and write the same files. Leave out `mpirun` or `srun`; `--grid` uses other \
             machines. {}",
            OuterJob::advice_for_separate_work()
        )))
    };
    match job.check_launcher() {
        Ok(()) => on_first_rank(job, |_| refusal()),
        Err(_) => refusal(),
    }
}

/// Whether this process is the one to say what is wrong with its command line. It still joins its
/// job, since ranks with another command would wait for it.
pub fn reports_usage() -> Result<bool> {
    match several_ranks().filter(|job| job.check_launcher().is_ok()) {
        Some(job) => Ok(OwnJob::join(job)?.is_some()),
        None => Ok(true),
    }
}

fn several_ranks() -> Option<OuterJob> {
    OuterJob::current().filter(|job| job.ranks > 1)
}

fn on_first_rank(job: OuterJob, work: impl FnOnce(OwnJob) -> Result) -> Result {
    OwnJob::join(job)?.map_or(Ok(()), work)
}
