//! Starts a document's run, and starts it again when the engine has to go back to the beginning.

use std::path::PathBuf;
use std::sync::Arc;

use camelot_run::{Context, Message, Project, Result, Run, Settings};
use camelot_runtime::files::model_of;
use camelot_scheduler::Kind;
use carpet_lang::ir::Model;

use super::model_files::writes_files;
use super::{Console, Host, Mailbox, MessageKind};
use crate::document::{Document, Origin, read_rule, rule_model};

pub struct Launcher<'a> {
    pub project: Project,
    host: &'a Host,
    pub mailbox: &'a Mailbox,
    /// For snapshots, and for the checkpoints that a run on several machines keeps unasked.
    pub scratch: camelot_runtime::TemporaryFolder,
    /// The run file, or else the model.
    pub opened: PathBuf,
    /// Whether any model of the run writes files, and whether any prints or writes.
    pub has_files: bool,
    pub has_text: bool,
}

impl<'a> Launcher<'a> {
    pub fn new(document: &Document, host: &'a Host, mailbox: &'a Mailbox) -> Result<Launcher<'a>> {
        let scratch = camelot_runtime::TemporaryFolder::new()?;
        let mut project = project(document, &context(mailbox, host))?;
        project.records_time = true;
        let settings = &mut project.settings;
        *settings = document.sized(project.model.dimension).without_outputs(&project.model);
        settings.at = document.log().into();
        // A picture's settings that do not suit the model are no reason not to run it.
        (settings.shade, settings.range, settings.threshold, settings.log_scale) =
            Default::default();
        (settings.steps, settings.deadline) = (None, None);
        settings.out.get_or_insert(host.files.chosen().unwrap_or(scratch.path().into()));
        for each in &mut settings.at {
            read_rule(&mut each.action, &document.settings.define);
        }
        let rules = settings.at.iter().filter_map(|each| rule_model(&each.action));
        let models: Vec<_> = [project.model.clone()].into_iter().chain(rules).collect();
        let opened = document.opened().into();
        let mut launcher =
            Launcher { project, host, mailbox, scratch, opened, has_files: false, has_text: false };
        for model in models {
            launcher.ensure_output_folder(&model)?;
        }
        Ok(launcher)
    }

    /// Gives the files of this model a lasting folder. Says whether that takes a new launch.
    pub fn ensure_output_folder(&mut self, model: &Model) -> Result<bool> {
        self.has_text |= model.prints_to(carpet_lang::action::Stream::Stdout);
        if !writes_files(model) {
            return Ok(false);
        }
        let is_checkpoint = self.project.is_checkpoint();
        let folder = self.project.settings.out.get_or_insert_default();
        let is_moving = folder == self.scratch.path();
        if is_moving {
            *folder = self.host.files.default_folder(&self.opened)?;
        }
        for copy in self.host.files.back_up(folder, model, is_checkpoint)? {
            let text = format!("What an earlier run wrote is kept as {}", copy.display());
            self.mailbox.post(MessageKind::Note, text);
        }
        if !self.has_files {
            let text = format!("The model writes its files in {}", folder.display());
            self.mailbox.post(MessageKind::Note, text);
        }
        (self.has_files, self.has_text) = (true, true);
        Ok(is_moving)
    }

    pub fn launch(&self, project: Project) -> Result<Run> {
        self.mailbox.drop_printed_after(-1);
        self.mailbox.printing_at(0);
        self.mailbox.busy(Some("Loading"));
        let mut run = project.launch(context(self.mailbox, self.host))?;
        run.input_notes()
            .iter()
            .for_each(|note| self.mailbox.post(MessageKind::Note, note.clone()));
        self.mailbox.busy(Some("Compiling"));
        let started = run.start();
        self.mailbox.busy(None);
        started.map(|()| run)
    }
}

fn project(document: &Document, context: &Context) -> Result<Project> {
    let path = &document.model;
    if document.origin == Origin::Checkpoint {
        return Project::of_checkpoint(path, document.settings.clone());
    }
    // The included files may have changed on the disk since the run began.
    if !document.first_includes.is_empty()
        && let Some(model) = model_of(&document.first_sources())
    {
        return Ok(Project::of_model(path, model.into(), Settings::default()));
    }
    let settings = Settings { define: document.settings.define.clone(), ..Settings::default() };
    Project::of_source(path, document.first_text(), settings, context)
}

fn context(mailbox: &Mailbox, host: &Host) -> Context {
    let (own, console) = (mailbox.clone(), Console(mailbox.clone(), Vec::new()));
    let listener = move |message: Message| match message {
        Message::Warning(warning, sources) => own.warn_of(warning, sources),
        Message::Note(note) if note.is_urgent => own.post(MessageKind::Warning, note.text),
        Message::Note(note) => own.post(MessageKind::Note, note.text),
        Message::Event(event) if matches!(event.kind, Kind::Warning | Kind::Failure) => {
            own.post(MessageKind::Error, event.reason.clone())
        }
        Message::Event(_) => {}
    };
    Context {
        listener: Arc::new(listener),
        console: Some(Box::new(console)),
        executable: Some(host.camelot.clone()),
        is_watched: true,
        ..Context::default()
    }
}
