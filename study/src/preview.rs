//! The results so far, for a program that follows a study as it runs.

use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use camelot_run::Result;

use crate::study::{Study, StudyEvent};

/// Previews are at least so far apart, and at least so many times what the last one took.
const BETWEEN_PREVIEWS: Duration = Duration::from_millis(400);
const WORK_PER_PREVIEW: u32 = 30;

/// The table so far of the study in this folder.
pub fn preview_table(folder: &Path) -> PathBuf {
    folder.join("progress/preview.csv")
}

/// The map so far with this index.
pub fn preview_map(folder: &Path, index: usize) -> PathBuf {
    folder.join(format!("progress/preview-{}.npy", index + 1))
}

/// It is there once the previews have the whole study.
pub fn preview_end(folder: &Path) -> PathBuf {
    folder.join("progress/preview.end")
}

/// Decides when a preview is worth its time.
pub struct Previewer<'a> {
    study: &'a Study,
    next: Instant,
    /// The members that the last preview had.
    members: Option<usize>,
}

impl Previewer<'_> {
    pub fn new(study: &Study) -> Previewer<'_> {
        Previewer { study, next: Instant::now(), members: None }
    }

    pub fn finish(&self) -> Result {
        if self.study.previews {
            camelot_rasters::write_file(&preview_end(&self.study.folder), |_| Ok(()))?;
        }
        Ok(())
    }

    /// Calls `write` if the study keeps previews, has got further, and has one due or is ending.
    pub fn offer(
        &mut self,
        members: usize,
        is_last: bool,
        write: impl FnOnce() -> Result,
    ) -> Result {
        let start = Instant::now();
        if self.study.previews && self.members != Some(members) && (is_last || start >= self.next) {
            write()?;
            self.members = Some(members);
            self.next = Instant::now() + BETWEEN_PREVIEWS.max(start.elapsed() * WORK_PER_PREVIEW);
            (self.study.reporter)(StudyEvent::Previewed);
        }
        Ok(())
    }
}
