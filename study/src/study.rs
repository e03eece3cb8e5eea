//! What sweeps and fits have in common.

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::AtomicBool;

use camelot_run::{Message, Project, Result};
use camelot_runtime::Note;
use camelot_runtime::files::real_path;

/// What both kinds of study go by.
#[derive(Clone)]
pub struct Study {
    /// Its outputs are written for each member.
    pub project: Project,
    pub folder: PathBuf,
    /// Whether another study in the folder is to make way.
    pub overwrites: bool,
    /// Whether it keeps a preview of its results so far.
    pub previews: bool,
    /// Raising it stops the study where it can go on.
    pub stop: Arc<AtomicBool>,
    /// Gets the messages of every member.
    pub listener: Arc<dyn Fn(Message) + Send + Sync>,
    pub reporter: Arc<dyn Fn(StudyEvent) + Send + Sync>,
}

impl Study {
    /// Where it keeps what it needs to go on after a stop.
    pub(crate) fn progress_folder(&self) -> PathBuf {
        self.folder.join("progress")
    }

    /// A value of a member takes the place of a series, as `--set` does of a run file's.
    pub(crate) fn warn_of_replaced_series<'a>(&self, varied: impl Iterator<Item = &'a String>) {
        for name in varied {
            if let Some((_, file)) =
                self.project.settings.series.iter().find(|series| series.0 == *name)
            {
                self.warn(format!("`{name}` is varied, so it does not follow {file}"));
            }
        }
    }

    pub(crate) fn warn(&self, text: String) {
        (self.listener)(Message::Note(Note { text, is_urgent: true }));
    }

    /// Holds the study's own outputs to a run's rule for sidecars. `products` are the names of the
    /// files in its folder, and `maps` are the grids that it saves.
    pub(crate) fn check_sidecars(
        &self,
        inputs: &[PathBuf],
        products: &[&str],
        maps: &[PathBuf],
    ) -> Result {
        let products = products.iter().map(|name| self.folder.join(name));
        let written: Vec<_> = products.chain(maps.iter().cloned()).collect();
        let is_same = |one: &Path, other: &Path| real_path(one) == real_path(other);
        camelot_run::check_sidecars(inputs, &written, maps, is_same)
    }
}

/// How a study is getting on.
pub enum StudyEvent<'a> {
    /// So many members run at once: some on GPUs, and the others each on so many cores.
    Packed {
        teams: usize,
        on_gpus: usize,
        cores: usize,
    },
    /// So many members were done before this start.
    Resumed(usize),
    Done(usize),
    /// The preview has been written anew.
    Previewed,
    Failed {
        member: usize,
        cause: &'a str,
    },
    /// Nodes have failed, and their member goes to others.
    TeamLost(&'a str),
}
