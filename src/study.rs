//! What `sweep` and `fit` have in common.

use std::collections::HashSet;
use std::ffi::OsString;
use std::path::PathBuf;
use std::sync::{Arc, Mutex};

use camelot_run::words::count;
use camelot_run::{Error, ExtraKeys, Flags, Message, Project, Result, Settings};
use camelot_scheduler::Kind;
use camelot_study::{MapRequest, Observations, Score, SeriesRequest, Study, StudyEvent};
use clap::parser::ValueSource;
use indicatif::ProgressBar;

use crate::messages::{context, note, tell, warn};
use crate::slurm::Slurm;
use crate::{progress, signals};

#[derive(clap::Args)]
pub struct StudyArguments {
    /// A CARPET model, or a .toml run file whose settings the flags override
    #[arg(value_name = "MODEL")]
    file: PathBuf,
    /// Start afresh if the folder holds another study
    #[arg(long)]
    overwrite: bool,
    /// Keep the table and the maps so far in progress/, as preview.csv and preview-N.npy
    #[arg(long)]
    preview: bool,
    #[command(flatten)]
    pub slurm: Slurm,
    #[command(flatten)]
    pub flags: Flags,
}

#[derive(clap::Args)]
pub struct ObservedArguments {
    /// Compare the cells that meet the condition at the end with those of the file
    #[arg(long = "match", value_name = "'h>0.1=OBSERVED'", help_heading = "Study")]
    footprint: Option<MapRequest>,
    /// Compare a recorded series with the observations in a table, at their times
    #[arg(long, value_name = "'RECORD=FILE[:COLUMN]'", help_heading = "Study")]
    observed: Vec<SeriesRequest>,
    /// nse, kge or rmse, for --observed [default: nse]
    #[arg(long, value_parser = camelot_run::word::<Score>, requires = "observed", help_heading = "Study")]
    score: Option<Score>,
}

impl From<ObservedArguments> for Observations {
    fn from(ObservedArguments { footprint, observed, score }: ObservedArguments) -> Observations {
        Observations { footprint, series: observed, score: score.unwrap_or_default() }
    }
}

impl StudyArguments {
    /// The project with the outputs of the flags alone, and the settings with the run file's too.
    pub fn project(&self) -> Result<(Project, Settings)> {
        let flags = Settings { out: None, ..self.flags.settings.clone() };
        let mut project = Project::open(&self.file, flags.clone(), &context(false, None))?;
        if project.is_checkpoint() || flags.restart_file.is_some() {
            return Err(Error::Usage(
                "a study starts from a model, and keeps its own progress".into(),
            ));
        }
        let Settings { save, every, records, report, checkpoint, checkpoint_every, .. } = flags;
        let all = Settings { out: None, ..project.settings };
        let rest = all.clone().without_outputs(&project.model);
        let every = every.or(rest.every);
        project.settings =
            Settings { save, every, records, report, checkpoint, checkpoint_every, ..rest };
        Ok((project, all))
    }

    /// `kind` names the default folder. The bar counts so many of `noun`.
    pub fn study(
        &self,
        project: Project,
        kind: &str,
        (noun, total): (&'static str, usize),
    ) -> Result<(Study, ProgressBar)> {
        let (is_quiet, stem) =
            (project.settings.quiet, project.path.file_stem().unwrap_or_default());
        let usual = format!("{}-{kind}", stem.to_string_lossy());
        let bar = progress::of_study(noun, total as u64, is_quiet || self.slurm.is_asked_for());
        let (shown, wants_lines) =
            (bar.clone(), std::env::var_os("CAMELOT_PROGRESS").is_some_and(|it| it == "lines"));
        let reporter = move |event: StudyEvent| match event {
            StudyEvent::Done(done) if wants_lines => tell(format_args!("progress: {done}/{total}")),
            StudyEvent::Done(done) => shown.set_position(done as u64),
            StudyEvent::Previewed if wants_lines => tell("preview: written"),
            StudyEvent::Previewed => {}
            StudyEvent::Failed { member, cause } => {
                warn(format_args!("{noun} {member} has failed: {cause}"))
            }
            StudyEvent::TeamLost(cause) => warn(cause),
            _ if is_quiet => {}
            StudyEvent::Resumed(done) => note(format_args!("going on after {}", count(done, noun))),
            StudyEvent::Packed { teams, on_gpus: on_gpus @ 1.., .. } => {
                note(format_args!("{} at a time, {on_gpus} of them on a GPU", count(teams, noun)))
            }
            StudyEvent::Packed { teams, cores, .. } => note(format_args!(
                "{} at a time, each on {}",
                count(teams, noun),
                count(cores, "core")
            )),
        };
        // Every member would say the same.
        let (terminal, said) = (context(is_quiet, None).listener, Mutex::new(HashSet::new()));
        let listener = move |message: Message| match &message {
            Message::Note(note)
                if !said.lock().is_ok_and(|mut it| it.insert(note.text.clone())) => {}
            Message::Event(event) if !matches!(event.kind, Kind::Warning | Kind::Failure) => {}
            _ => terminal(message),
        };
        let stop = signals::early_stop()?;
        signals::catch_interrupts(&stop)?;
        // It asks for a checkpoint, and a study keeps its progress anyway.
        signal_hook::flag::register(signal_hook::consts::SIGUSR1, Arc::default())?;
        let study = Study {
            folder: self.flags.settings.out.clone().unwrap_or(usual.into()),
            project,
            overwrites: self.overwrite,
            previews: self.preview,
            stop,
            listener: Arc::new(listener),
            reporter: Arc::new(reporter),
        };
        Ok((study, bar))
    }
}

/// The program's arguments, and for a study those of its run file's keys that no flag replaces.
pub fn with_run_file_flags(program: clap::Command) -> Vec<OsString> {
    let mut arguments: Vec<_> = std::env::args_os().collect();
    let is_study = |name: &&OsString| *name == "sweep" || *name == "fit";
    let Some(study) = arguments.get(1).filter(is_study).and_then(|it| program.find_subcommand(it))
    else {
        return arguments;
    };
    let Ok(given) = study.clone().ignore_errors(true).try_get_matches_from(&arguments[1..]) else {
        return arguments;
    };
    let is_open = |key: &str| {
        let flag = study.get_arguments().find(|flag| flag.get_long() == Some(key));
        flag.is_some_and(|it| {
            given.value_source(it.get_id().as_str()) != Some(ValueSource::CommandLine)
        })
    };
    let keys =
        given.get_one::<PathBuf>("file").map(|file| ExtraKeys::read(file)).unwrap_or_default();
    let flags = keys.iter().filter(|(key, _)| is_open(key));
    arguments.splice(2..2, flags.map(|(key, value)| format!("--{key}={value}").into()));
    arguments
}
