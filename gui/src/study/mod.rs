//! A sweep or a fit, which the command line runs in a folder of its own while the window follows.

mod folder;
mod process;
mod table;

use std::path::Path;
use std::sync::Arc;

use camelot_run::Result;
use eframe::egui;

pub use self::folder::{Member, StudyFolder, USUAL_SAMPLES, varied};
use self::process::Process;
pub use self::table::{Row, Table};

#[derive(Clone, Copy, Default, PartialEq)]
pub enum StudyKind {
    #[default]
    Sweep,
    Fit,
}

impl StudyKind {
    /// The name of its command.
    pub fn name(self) -> &'static str {
        if self == StudyKind::Sweep { "sweep" } else { "fit" }
    }

    /// What one of its runs is called.
    pub fn noun(self) -> &'static str {
        if self == StudyKind::Sweep { "member" } else { "evaluation" }
    }
}

#[derive(Clone, PartialEq)]
pub enum StudyState {
    Running,
    Stopping,
    /// It may have members left.
    Stopped,
    Finished,
    Failed(String),
}

/// The study that is on the screen.
pub struct Study {
    pub folder: StudyFolder,
    pub state: StudyState,
    /// The members that are done, and all of them, once the command has said.
    pub progress: Option<[usize; 2]>,
    pub table: Option<Arc<Table>>,
    process: Option<Process>,
}

/// What has happened to a study since it was last asked.
#[derive(Default)]
pub struct News {
    pub has_new_preview: bool,
    pub warnings: Vec<String>,
}

impl Study {
    /// With the results that an earlier start has left.
    pub fn stopped(folder: StudyFolder) -> Study {
        let table = Table::read(&folder).ok().map(Arc::new);
        let is_finished = camelot_study::preview_end(&folder.path).exists();
        let state = if is_finished { StudyState::Finished } else { StudyState::Stopped };
        Study { folder, state, progress: None, table, process: None }
    }

    /// Begins it, or goes on with it.
    pub fn start(&mut self, camelot: &Path, window: &egui::Context) -> Result {
        if self.process.is_none() {
            self.process = Some(Process::start(camelot, &self.folder, window)?);
            self.state = StudyState::Running;
        }
        Ok(())
    }

    pub fn stop(&mut self) {
        if let (Some(process), StudyState::Running) = (&self.process, &self.state) {
            process.interrupt();
            self.state = StudyState::Stopping;
        }
    }

    pub fn is_running(&self) -> bool {
        self.process.is_some()
    }

    pub fn poll(&mut self) -> News {
        let Some(process) = &self.process else { return News::default() };
        let report = process.report();
        let has_new_preview = report.table.is_some();
        self.progress = report.progress.or(self.progress);
        self.table = report.table.map(Arc::new).or(self.table.take());
        if let Some(end) = report.end {
            (self.state, self.process) = (end, None);
        }
        News { has_new_preview, warnings: report.warnings }
    }
}

impl Drop for Study {
    /// The command saves its progress and ends, whether or not the window is still there.
    fn drop(&mut self) {
        self.stop();
    }
}
