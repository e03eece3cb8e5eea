//! One run of a study.

use std::io::ErrorKind;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use camelot_rasters::file_and_part;
use camelot_run::{Context, Error, Project, Result, Run, WarmCluster};
use camelot_runtime::FileJournal;
use camelot_runtime::files::with_number;
use camelot_scheduler::Nodes;
use carpet_lang::action::{Action, Stream};

use crate::outcome::{Measurements, Outcome};
use crate::study::Study;

/// A member that has run for less than this is begun again, not saved.
const WORTH_SAVING: Duration = Duration::from_millis(500);

#[derive(Clone, Debug)]
pub struct Member {
    /// From 1.
    pub number: usize,
    pub seed: u64,
    pub(crate) values: Vec<Assignment>,
}

/// One of the values that tell a member from the others.
#[derive(Clone, Debug)]
pub struct Assignment {
    pub name: String,
    pub role: Role,
    pub value: String,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Role {
    Parameter,
    Input,
    Series,
    Seed,
    Weight,
    Label,
}

pub type MeasureFn = dyn Fn(&mut Run) -> Result<Measurements> + Send + Sync;

impl Member {
    /// The study's project with this member's values.
    pub fn project(&self, base: &Project) -> Project {
        let with = |role: Role| {
            let values = self.values.iter().filter(move |each| each.role == role);
            values.map(|each| (each.name.clone(), each.value.clone()))
        };
        // A file without a column or a variable has the one that the run's own series names.
        let with_part = |(name, file): (String, String)| {
            let usual = base.settings.series.iter().find(|series| series.0 == name);
            match usual.and_then(|series| file_and_part(series.1.as_ref()).1) {
                Some(part) if file_and_part(file.as_ref()).1.is_none() => {
                    (name, format!("{file}:{part}"))
                }
                _ => (name, file),
            }
        };
        let own = camelot_run::Settings {
            series: with(Role::Series).map(with_part).collect(),
            seed: Some(self.seed),
            set: with(Role::Parameter).collect(),
            load: with(Role::Input).map(|(name, file)| (name, file.into())).collect(),
            ..Default::default()
        };
        let mut project = base.clone();
        project.settings = own.over(project.settings);
        project
            .settings
            .map_paths(|file| self.numbered(file).unwrap_or(file.into()), Path::to_owned);
        project
    }

    pub(crate) fn weight(&self) -> f64 {
        let given = self.values.iter().find(|each| each.role == Role::Weight);
        given.and_then(|weight| weight.value.parse().ok()).unwrap_or(1.0)
    }

    /// The name with this member's number in it, if it has `{member}`.
    pub fn numbered(&self, file: &Path) -> Option<PathBuf> {
        let (name, number) = (file.to_str()?, self.number.to_string());
        Some(with_number(name, "member", &number))
            .filter(|numbered| numbered != name)
            .map(PathBuf::from)
    }

    /// A model that is muted prints and writes nothing. What might go otherwise another time is an
    /// error, and any other failure is the member's outcome.
    pub(crate) fn run(
        &self,
        study: &Study,
        is_muted: bool,
        team: &Option<Nodes>,
        warm_cluster: &mut Option<WarmCluster>,
        measure_run: &MeasureFn,
    ) -> Result<Outcome> {
        let mut outcome = Outcome { stopped_by: "fault".into(), ..Outcome::default() };
        let context = Context {
            listener: study.listener.clone(),
            nodes: team.clone(),
            warm_cluster: warm_cluster.take(),
            ..Context::default()
        };
        let attempt = self.launch(study, is_muted, context).and_then(|mut run| {
            let stepped = step(&mut run, &study.stop, true);
            let stopped_by = run.stopped_by(&stepped);
            outcome.steps = run.step();
            let last = |name: &String| {
                Some(run.records()[camelot_run::series(run.model(), name).ok()?].last()?.1)
            };
            outcome.records = study.project.model.series.iter().map(last).collect();
            let has_stepped = stepped.is_ok();
            run.finalise(stepped).map_err(|error| match error {
                Error::Fault(cause) if has_stepped => Error::System(cause),
                other => other,
            })?;
            (outcome.measurements, outcome.stopped_by) =
                (measure_run(&mut run)?, stopped_by.into());
            *warm_cluster = Some(run.into_warm_cluster());
            Ok(())
        });
        match attempt {
            Err(error @ (Error::Nodes(_) | Error::System(_) | Error::Interrupted(_))) => Err(error),
            _ => Ok(Outcome { error: attempt.err().map(|error| error.to_string()), ..outcome }),
        }
    }

    fn launch(&self, study: &Study, is_muted: bool, context: Context) -> Result<Run> {
        let (mut project, number) = (self.project(&study.project), self.number.to_string());
        let (own, progress) = (study.folder.join(&number), study.progress_folder());
        let (model, settings) = (project.model.clone(), &mut project.settings);
        let mut has_files = settings.checkpoint_every.is_some();
        settings.map_paths(Path::to_owned, |file| {
            self.numbered(file).unwrap_or_else(|| {
                has_files = true;
                own.join(file.file_name().unwrap_or_default())
            })
        });
        let mut actions = settings
            .at
            .iter()
            .map(|it| &it.action)
            .chain(settings.at_times.iter().map(|it| &it.action));
        let changes_rule = actions.any(|action| matches!(action, camelot_run::Action::Rule { .. }));
        let prints = !is_muted && (changes_rule || model.prints_to(Stream::Stdout));
        let writes =
            |(_, action): &(_, Action)| matches!(action, Action::Open { .. } | Action::Save(_));
        has_files |= prints || !is_muted && model.actions.iter().any(writes);
        let restart_file = progress.join(format!("{number}.ckpt"));
        let failed = |error| Error::System(format!("{}: {error}", own.display()));
        if has_files && !restart_file.exists() {
            clear(&own).map_err(failed)?;
            // A try that was killed during its first checkpoint may have left a journal.
            match std::fs::remove_file(FileJournal::beside(&restart_file)) {
                Err(error) if error.kind() != ErrorKind::NotFound => return Err(failed(error)),
                _ => {}
            }
        }
        settings
            .written()
            .filter_map(|it| it.parent())
            .try_for_each(std::fs::create_dir_all)
            .map_err(failed)?;
        (settings.out, settings.restart_file) =
            (Some(if has_files { own } else { progress }), Some(restart_file));
        let mut run = project.launch(Context { is_folder_fresh: true, ..context })?;
        if is_muted {
            run.mute();
        } else if prints {
            let opened = run.print_to_file("printed.txt".as_ref());
            opened.map_err(|error| Error::System(error.to_string()))?;
        }
        Ok(run)
    }
}

/// Leaves a member's folder empty, since the model may append to what an earlier try wrote.
fn clear(folder: &Path) -> std::io::Result<()> {
    let sign = folder.join(".member");
    if sign.exists() {
        std::fs::remove_dir_all(folder)?;
    } else if folder.read_dir().is_ok_and(|mut entries| entries.next().is_some()) {
        return Err(std::io::Error::other("it is not the study's, so choose another `--out`"));
    }
    std::fs::create_dir_all(folder).and_then(|()| std::fs::write(sign, ""))
}

/// Takes a run to its end, unless it is told to stop. If it `saves`, it can then go on later.
pub fn step(run: &mut Run, stop: &AtomicBool, saves: bool) -> Result {
    let began = Instant::now();
    run.run_to_end(|run| {
        if !stop.load(Ordering::Relaxed) {
            return Ok(());
        }
        if saves && began.elapsed() > WORTH_SAVING {
            run.checkpoint("the study was interrupted")?;
        }
        Err(Error::Interrupted("the same command goes on from here".into()))
    })
}
