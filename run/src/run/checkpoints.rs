//! When a run writes a checkpoint, and where.

use std::path::{Path, PathBuf};
use std::time::{Instant, SystemTime};

use camelot_rasters::check_file;
use camelot_runtime::files::real_path;
use camelot_runtime::{Checkpoint, FileJournal, Label, Saved, Simulation};
use camelot_scheduler::{Kind, Scheduler};
use carpet_lang::ir::Model;

use super::Run;
use crate::config::{CheckpointConfig, Settings};
use crate::error::{Error, Result};
use crate::io::label::label;

/// Until a checkpoint has been timed, it is taken to cost this much, and more for each byte.
const GUESSED_SECONDS: f64 = 2e-3;
const GUESSED_SECONDS_A_BYTE: f64 = 1e-9;

/// Works out the digest of a run when its first checkpoint is written.
pub type DeferredDigest = Box<dyn Fn() -> Result<String> + Send>;

pub struct Checkpoints {
    /// If nobody has named it, it is chosen when it is first needed.
    path: Option<PathBuf>,
    purpose: Purpose,
    journal: Option<FileJournal>,
    pub deferred_digest: Option<DeferredDigest>,
    /// When the last checkpoint was begun.
    began: Instant,
    /// The seconds that the last checkpoint cost.
    cost: f64,
    saved_at: Option<i32>,
    /// Whether nobody has intervened since.
    is_current: bool,
    /// Whether the user has been given the file, which then stays.
    is_claimed: bool,
    /// Whether another has been written that stays, as for `cpt_save`.
    has_others: bool,
}

#[derive(Clone, Copy, PartialEq)]
enum Purpose {
    None,
    /// A run on a grid keeps checkpoints unasked, for as long as it lasts.
    Recovery,
    AskedFor,
}

impl Checkpoints {
    pub fn new(
        config: &CheckpointConfig,
        folder: &Path,
        scheduler: &Scheduler,
        simulation: &mut Simulation,
    ) -> Result<Checkpoints> {
        let CheckpointConfig { file: checkpoint, every: checkpoint_every, restart_file } = config;
        let (purpose, path) = if checkpoint.is_some() || checkpoint_every.is_some() {
            let usual = || unnamed(folder, simulation.model());
            (Purpose::AskedFor, Some(checkpoint.clone().unwrap_or_else(usual)))
        } else if restart_file.is_some() || scheduler.is_spread(simulation) {
            (Purpose::Recovery, restart_file.clone())
        } else {
            (Purpose::None, None)
        };
        if checkpoint.is_some()
            && checkpoint.as_deref().map(real_path) == restart_file.as_deref().map(real_path)
        {
            return Err(Error::Usage(
                "`--restart-file` goes when the run ends, so it cannot be the `--checkpoint`"
                    .into(),
            ));
        }
        if let Some(path) = &path {
            check_replaceable(path)?;
            if purpose == Purpose::AskedFor {
                check_file(path)?;
            }
        }
        let bytes = simulation.model().cell_bytes() * simulation.cell_count();
        Ok(Checkpoints {
            path,
            purpose,
            journal: None,
            deferred_digest: None,
            began: Instant::now(),
            cost: GUESSED_SECONDS + GUESSED_SECONDS_A_BYTE * bytes as f64,
            saved_at: None,
            is_current: true,
            is_claimed: purpose == Purpose::AskedFor,
            has_others: false,
        })
    }

    /// No checkpoint is to be written unless someone calls for it.
    pub fn forgo(&mut self) {
        self.purpose = Purpose::None;
    }

    /// The run goes on from a checkpoint that stays.
    pub fn note_another(&mut self) {
        self.has_others = true;
    }

    pub fn keep_journal(&mut self, journal: FileJournal, simulation: &mut Simulation) {
        simulation.keep_file_journal(journal.clone());
        self.journal = Some(journal);
    }

    /// Whether any checkpoint stays when the run has succeeded.
    pub fn outlast_the_run(&self) -> bool {
        self.is_claimed || self.has_others
    }

    /// The state or the interventions have changed without a step.
    pub fn invalidate(&mut self) {
        self.is_current = false;
    }
}

impl Run {
    /// Writes the run's own checkpoint, into the restart file if there is one, and gives its path.
    /// If that place takes none, another is found. The reason is for the report.
    pub fn checkpoint(&mut self, reason: &str) -> Result<PathBuf> {
        let own = self.checkpoint_path();
        let saved = match self.config.checkpoints.restart_file.clone().filter(|file| *file != own) {
            Some(file) => self.save_checkpoint(&file, None, reason).map(|()| file),
            None => self.save_own_checkpoint(reason).map(|()| own),
        };
        let Err(error @ Error::System(_)) = saved else { return saved };
        for folder in self.folders_for_checkpoints() {
            let path = unnamed(&folder, self.simulation.model());
            if self.save_checkpoint(&path, None, reason).is_ok() {
                self.warn(format!("{error}; the checkpoint is {} instead", path.display()));
                return Ok(path);
            }
        }
        Err(error)
    }

    /// Writes a checkpoint that resumes under these settings.
    pub fn checkpoint_to(&mut self, path: &Path, settings: &Settings) -> Result {
        check_replaceable(path)?;
        self.save_checkpoint(path, Some(settings), "it was asked for")
    }

    /// Marks the run's checkpoints and its journal of files with its digest.
    pub(crate) fn identify_restart_file(&mut self, digest: String) {
        let Some(file) = &self.config.checkpoints.restart_file else { return };
        let journal = FileJournal { path: FileJournal::beside(file), run: digest.clone() };
        self.checkpoints.keep_journal(journal, &mut self.simulation);
        (self.settings.digest, self.checkpoints.deferred_digest) = (Some(digest), None);
    }

    /// The next step after this one that must have a checkpoint.
    pub(crate) fn next_checkpoint(&self) -> i32 {
        let next = |every: i32| (self.step() / every + 1).saturating_mul(every);
        self.config.checkpoints.every.map_or(i32::MAX, next)
    }

    pub(crate) fn save_requested_checkpoints(&mut self) -> Result {
        for path in self.simulation.take_requested_saves() {
            self.checkpoints.has_others = true;
            self.save_checkpoint(&path, None, "the model called cpt_save")?;
        }
        Ok(())
    }

    /// Begins the checkpoint that is due, if any. It is written while the steps go on.
    pub(crate) fn begin_due_checkpoint(&mut self) -> Result {
        let polled = self.simulation.poll_checkpoint();
        self.note_periodic(polled)?;
        let Checkpoints { purpose, saved_at, began, cost, .. } = self.checkpoints;
        let is_due = match self.config.checkpoints.every {
            _ if purpose == Purpose::None || saved_at == Some(self.step()) => false,
            Some(every) => self.step() % every == 0,
            None => {
                !self.simulation.is_checkpointing()
                    && began.elapsed().as_secs_f64() >= self.scheduler.checkpoint_interval(cost)
            }
        };
        if is_due {
            let path = self.checkpoint_path();
            let label = self.prepare_checkpoint(&path, None)?;
            self.checkpoints.began = Instant::now();
            let begun = self.simulation.begin_checkpoint(&path, &label);
            self.note_periodic(begun)?;
        }
        Ok(())
    }

    /// Waits for the checkpoint that is being written.
    pub(crate) fn finish_checkpoint(&mut self) -> Result {
        let finished = self.simulation.finish_checkpoint();
        self.note_periodic(finished)
    }

    pub(crate) fn save_last_checkpoint(&mut self) -> Result {
        match self.checkpoints.purpose {
            Purpose::AskedFor => self.save_own_checkpoint("the run ended"),
            _ => Ok(()),
        }
    }

    /// A checkpoint that nobody asked for is removed when the run has succeeded, and is pointed out otherwise.
    pub(crate) fn clean_up_checkpoints(&self, has_succeeded: bool) {
        let Checkpoints { path, saved_at, is_claimed, .. } = &self.checkpoints;
        let unclaimed = if *is_claimed { None } else { path.as_ref().zip(*saved_at) };
        let restart_file = self.config.checkpoints.restart_file.as_ref();
        if has_succeeded {
            unclaimed
                .map(|it| it.0)
                .into_iter()
                .chain(restart_file)
                .for_each(|it| Checkpoint::remove(it));
        } else if let (Some((path, step)), None) = (unclaimed, restart_file) {
            self.warn(format!("{} has the run at step {step}", path.display()));
        }
    }

    fn save_own_checkpoint(&mut self, reason: &str) -> Result {
        self.finish_checkpoint()?;
        if self.checkpoints.saved_at != Some(self.step()) || !self.checkpoints.is_current {
            let path = self.checkpoint_path();
            self.save_checkpoint(&path, None, reason)?;
        }
        let Run { checkpoints, simulation, .. } = self;
        (checkpoints.saved_at, checkpoints.began) = (Some(simulation.step()), Instant::now());
        (checkpoints.is_current, checkpoints.is_claimed) = (true, true);
        Ok(())
    }

    fn save_checkpoint(
        &mut self,
        path: &Path,
        settings: Option<&Settings>,
        reason: &str,
    ) -> Result {
        let label = self.prepare_checkpoint(path, settings)?;
        let saved = self.simulation.save_checkpoint(path, &label)?;
        log(&self.scheduler, &saved, reason);
        Ok(())
    }

    /// Puts on the disk all that a run from this step on would not write again.
    fn prepare_checkpoint(&mut self, path: &Path, settings: Option<&Settings>) -> Result<Label> {
        self.finish_checkpoint()?;
        let animations = self.outputs.flush()?;
        if let Some(digest) = &self.checkpoints.deferred_digest {
            self.identify_restart_file(digest()?);
        }
        if self.checkpoints.journal.is_none() {
            let now = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().as_nanos();
            let run = format!("{now} {}", std::process::id());
            let journal = FileJournal { path: FileJournal::beside(path), run };
            self.checkpoints.keep_journal(journal, &mut self.simulation);
        }
        let (georef, journal) = (self.georef.clone(), self.checkpoints.journal.clone());
        let made_up_to = self.step() - i32::from(self.due_intervention().is_some());
        self.timeline.file_stamps.add_hashes();
        let settings = self.with_timeline(settings.unwrap_or(&self.settings));
        let label = label(&settings, made_up_to, &self.timeline.file_stamps, &self.timeline.spans)?;
        Ok(Label { georef, animations, journal, ..label })
    }

    fn checkpoint_path(&mut self) -> PathBuf {
        if self.checkpoints.path.is_none() {
            let model = self.simulation.model();
            let mut paths = self.folders_for_checkpoints().map(|folder| unnamed(&folder, model));
            let usual = unnamed(&self.config.outputs.folder.clone().unwrap_or_default(), model);
            let path = paths.find(|path| check_file(path).is_ok()).unwrap_or(usual);
            self.checkpoints.path = Some(path);
        }
        self.checkpoints.path.clone().unwrap_or_default()
    }

    /// The folders for a checkpoint that nobody has named, the best first.
    fn folders_for_checkpoints(&self) -> impl Iterator<Item = PathBuf> + use<> {
        let of_outputs =
            self.config.outputs.written.iter().filter(|file| !camelot_rasters::is_stream(file));
        let of_outputs = of_outputs.filter_map(|file| Some(file.parent()?.to_owned()));
        let folders =
            [self.config.outputs.folder.clone().unwrap_or_default()].into_iter().chain(of_outputs);
        let folders: Vec<_> = folders.collect();
        folders.into_iter().chain(std::env::home_dir()).chain([std::env::temp_dir()])
    }

    fn note_periodic(&mut self, outcome: camelot_runtime::Result<Option<Saved>>) -> Result {
        match outcome {
            Ok(None) => {}
            Ok(Some(saved)) => {
                log(&self.scheduler, &saved, "it was due");
                if let Some(file) =
                    self.config.checkpoints.restart_file.as_ref().filter(|it| **it != saved.path)
                {
                    link(&saved.path, file);
                }
                (self.checkpoints.saved_at, self.checkpoints.cost) = (Some(saved.step), saved.cost);
            }
            // A folder that takes none is no reason to give up a run that asked for none.
            Err(error @ camelot_runtime::Error::File { .. })
                if self.checkpoints.purpose == Purpose::Recovery =>
            {
                let reason = format!("{error}; the run goes on without checkpoints");
                self.scheduler.log(self.step(), Kind::Warning, reason, None);
                self.checkpoints.purpose = Purpose::None;
            }
            Err(error) => return Err(error.into()),
        }
        Ok(())
    }
}

/// `MODEL.ckpt`, or numbered, since a file that nobody named must not take another's place.
fn unnamed(folder: &Path, model: &Model) -> PathBuf {
    let stem = Path::new(&model.sources.files[0].name).file_stem().unwrap_or_default().display();
    let names =
        [format!("{stem}.ckpt")].into_iter().chain((2..).map(|it| format!("{stem}-{it}.ckpt")));
    names.map(|name| folder.join(name)).find(|path| Checkpoint::is_free(path)).unwrap_or_default()
}

/// Where there are no hard links, only signals renew the restart file.
fn link(checkpoint: &Path, restart_file: &Path) {
    let draft = restart_file.with_added_extension("link");
    let _ = std::fs::hard_link(real_path(checkpoint), &draft)
        .and_then(|()| std::fs::rename(&draft, restart_file));
    // A kill may have left it, and so does a rename between two links to one file.
    if Checkpoint::is_one(&draft) {
        let _ = std::fs::remove_file(&draft);
    }
}

fn check_replaceable(path: &Path) -> Result {
    if path.exists() && !Checkpoint::is_one(path) {
        return Err(Error::Fault(format!(
            "{} is not a checkpoint, and would be lost",
            path.display()
        )));
    }
    Ok(())
}

fn log(scheduler: &Scheduler, saved: &Saved, reason: &str) {
    let file = Some(saved.path.to_string_lossy().into());
    scheduler.log(saved.step, Kind::Checkpoint, reason.into(), file);
}
