//! What a run gets from the program around it.

use std::io::Write;
use std::path::PathBuf;
use std::sync::Arc;

use camelot_runtime::Simulation;
use camelot_runtime::files::Preloaded;
use camelot_scheduler::{Event, Nodes, OwnJob, Scheduler};

use crate::config::InputConfig;

/// The default suits a program that uses camelot as a library, and hears nothing.
pub struct Context {
    /// It is called as things happen, perhaps from another thread.
    pub listener: Arc<dyn Fn(Message) + Send + Sync>,
    /// Takes what the model prints, in place of standard output.
    pub console: Option<Box<dyn Write + Send>>,
    /// The `camelot` that MPI ranks run, unless that is this program.
    pub executable: Option<PathBuf>,
    /// The MPI job that this process leads.
    pub job: Option<OwnJob>,
    /// Nodes to use in place of those that the settings name.
    pub nodes: Option<Nodes>,
    /// The nodes of an earlier run with the same flags for nodes and speed.
    pub warm_cluster: Option<WarmCluster>,
    /// Whether to refuse a run that nothing would end.
    pub needs_end: bool,
    /// Whether somebody is watching it, who will ask for each file. Then the outputs and the
    /// interventions that a checkpoint names are left out.
    pub is_watched: bool,
    /// A promise that, unless the restart file exists, no earlier try has left a journal or a file
    /// of the model's. There is then nothing to take back at the start, so the run's digest is
    /// worked out only if a checkpoint is read or written.
    pub is_folder_fresh: bool,
}

/// What a run has to say on the way.
pub enum Message<'a> {
    /// About the model's source.
    Warning(&'a carpet_lang::diagnostic::Diagnostic, &'a carpet_lang::source::Sources),
    /// Something that the user should know.
    Note(camelot_runtime::Note),
    /// Something that the scheduler saw or did.
    Event(&'a Event),
}

/// Running nodes with their kernels and inputs, which save the next run its start.
pub struct WarmCluster {
    pub(crate) scheduler: Scheduler,
    pub(crate) simulation: Simulation,
    pub(crate) inputs: Option<CachedInputs>,
}

/// Loaded cells that a later run with the same inputs need not read again.
pub(crate) struct CachedInputs {
    pub config: InputConfig,
    pub cells: Preloaded,
}

impl Default for Context {
    fn default() -> Context {
        Context {
            listener: Arc::new(|_| ()),
            console: None,
            executable: None,
            job: None,
            nodes: None,
            warm_cluster: None,
            needs_end: false,
            is_watched: false,
            is_folder_fresh: false,
        }
    }
}
