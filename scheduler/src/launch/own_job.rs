//! This process as a rank of an MPI job that the user has started.

use camelot_runtime::{Cluster, NodeConfig, Result};

use super::outer_job::OuterJob;

/// The first rank of a job that the user started. Dropping it ends the others.
pub struct OwnJob {
    #[cfg(feature = "mpi")]
    rank: camelot_runtime::Rank,
}

#[cfg(feature = "mpi")]
mod with_mpi {
    use std::ffi::OsString;
    use std::path::Path;
    use std::sync::Arc;

    use camelot_runtime::Rank;
    use serde::{Deserialize, Serialize};
    use signal_hook::consts::{SIGINT, SIGTERM, SIGUSR1, SIGUSR2};

    use super::*;
    use crate::error::refused;

    impl OwnJob {
        /// Gives the first rank its job. The others serve it, and get `None` when it has ended.
        ///
        /// Only the first rank's command is carried out, so the others must have the same.
        pub fn join(job: OuterJob) -> Result<Option<OwnJob>> {
            job.check_launcher()?;
            // A signal reaches every rank, and is for the first to act on.
            let ignore = |signal| drop(signal_hook::flag::register(signal, Arc::default()));
            [SIGUSR1, SIGUSR2].into_iter().for_each(ignore);
            let mut rank = Rank::join(job.ranks, false)?;
            let own = Invocation::own();
            let first = rank.broadcast(own.clone())?;
            let differences = rank.gather(own.difference_from(&first))?;
            if rank.number() > 0 {
                [SIGINT, SIGTERM].into_iter().for_each(ignore);
                rank.serve();
                return Ok(None);
            }
            match differences.into_iter().enumerate().find_map(|(rank, it)| Some((rank, it?))) {
                None => Ok(Some(OwnJob { rank })),
                Some((other, difference)) => Err(refused(format!(
                    "the ranks' commands differ, and the ranks of a job share one run: rank \
                     {other} {difference}. {}",
                    OuterJob::advice_for_separate_work()
                ))),
            }
        }

        pub fn ranks(&self) -> usize {
            self.rank.count()
        }

        pub(crate) fn lead(self, configs: &[NodeConfig]) -> Result<Cluster> {
            self.rank.lead(configs)
        }
    }

    /// What a process has been asked to do.
    #[derive(Clone, Serialize, Deserialize)]
    struct Invocation {
        arguments: Vec<OsString>,
        folder: OsString,
    }

    impl Invocation {
        fn own() -> Invocation {
            Invocation {
                arguments: std::env::args_os().skip(1).collect(),
                folder: std::env::current_dir().unwrap_or_default().into(),
            }
        }

        /// How this invocation differs from the first rank's, as the end of a sentence.
        fn difference_from(&self, first: &Invocation) -> Option<String> {
            if self.arguments != first.arguments {
                let [own, first] = [self, first].map(|it| it.arguments.join(" ".as_ref()));
                return Some(format!("has `{}`, and rank 0 `{}`", own.display(), first.display()));
            }
            // A launcher chooses another folder on a machine that lacks the first rank's.
            let expected = Path::new(&first.folder).canonicalize().ok()?;
            (expected != self.folder).then(|| {
                format!("is in {}, and rank 0 in {}", self.folder.display(), first.folder.display())
            })
        }
    }
}

#[cfg(not(feature = "mpi"))]
impl OwnJob {
    pub fn join(job: OuterJob) -> Result<Option<OwnJob>> {
        job.check_launcher().map(|()| None)
    }

    pub fn ranks(&self) -> usize {
        1
    }

    pub(crate) fn lead(self, configs: &[NodeConfig]) -> Result<Cluster> {
        Cluster::of_threads(configs)
    }
}
