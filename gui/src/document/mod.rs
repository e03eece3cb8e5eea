//! What is open: a model's text with its settings.

mod draft;
mod rules;

use std::path::{Path, PathBuf};
use std::time::SystemTime;

use camelot_run::{Context, Error, ExtraKeys, Intervention, Project, Result, Settings, Size};
use camelot_runtime::Checkpoint;

pub use self::draft::Draft;
pub use self::rules::{Edited, read_rule, rule_model, sources_at};

/// The size of a grid that has been given none, for each dimension.
const USUAL_SIZES: [&[usize]; 3] = [&[600], &[256, 256], &[64, 64, 64]];

#[derive(Clone, PartialEq)]
pub struct Document {
    /// The nanosecond at which it was opened, which names its draft.
    pub id: u128,
    pub origin: Origin,
    /// The file of the model that the editor has, or the checkpoint.
    pub model: PathBuf,
    pub run_file: Option<PathBuf>,
    pub text: String,
    pub settings: Settings,
    /// The text, and the settings with the interventions, as they were last saved.
    pub saved: (String, Settings),
    /// In a draft or on the way to the disk: the text with which the run began, and its log.
    pub history: Option<(String, Vec<Intervention>)>,
    /// The name and text of each file that the run's first text included, once that is known.
    pub first_includes: Vec<(String, String)>,
    /// The model and the settings that the run file named when it was last read or written.
    pub on_disk: Option<(PathBuf, Settings)>,
    /// The user's other models that the run file has named as rules.
    pub rule_files: Vec<PathBuf>,
    /// The run file's keys for studies and the view, and those that it had when last saved.
    pub keys: ExtraKeys,
    pub saved_keys: ExtraKeys,
}

#[derive(Clone, PartialEq)]
pub enum Origin {
    Files,
    /// It has no place of its own yet.
    Example,
    Checkpoint,
    /// Saved grids that differ in a number in their names, in its order. The model is made up.
    Frames(Vec<(u64, PathBuf)>),
}

impl Document {
    /// A model, a run file, a checkpoint or a raster.
    pub fn open(path: &Path) -> Result<Document> {
        let path = std::path::absolute(path).map_err(Error::at(path))?;
        if camelot_rasters::is_readable(&path) {
            return Document::of_raster(&path);
        }
        let (model, mut settings) = Settings::default().resolve(&path)?;
        let run_file = (model != path).then_some(path);
        if !Checkpoint::is_one(&model) {
            return Document::of_model(model, run_file, settings);
        }
        let on_disk = Some((model.clone(), settings.clone()));
        let checkpoint = Checkpoint::open(&model)?;
        let mut kept = camelot_run::settings_of(&checkpoint)?;
        if !settings.at.is_empty() {
            kept.at.clear();
        }
        // Going on in the checkpoint's own `out` would cut back the files of the finished run.
        let (at, at_times) = (kept.at.clone(), kept.at_times.clone());
        settings = settings.over(Settings { at, at_times, out: None, ..kept.without_inputs() });
        let text = checkpoint.model().sources.files[0].text.clone();
        Ok(Document {
            on_disk,
            ..Document::new(Origin::Checkpoint, (model, run_file), text, settings)
        })
    }

    fn new(
        origin: Origin,
        (model, run_file): (PathBuf, Option<PathBuf>),
        text: String,
        settings: Settings,
    ) -> Document {
        let id = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().as_nanos();
        let saved = (text.clone(), settings.clone());
        let (history, first_includes, on_disk, rule_files) = Default::default();
        let keys = run_file.as_deref().map(ExtraKeys::read).unwrap_or_default();
        Document {
            saved_keys: keys.clone(),
            keys,
            id,
            origin,
            model,
            run_file,
            text,
            settings,
            saved,
            history,
            first_includes,
            on_disk,
            rule_files,
        }
    }

    fn of_raster(path: &Path) -> Result<Document> {
        let reader = camelot_rasters::open(path)?;
        let ty = match reader.header().stored.map(|kind| kind.is_float()) {
            Some(false) => "long",
            _ => "double",
        };
        let dimension = reader.header().shape.len().min(3);
        let state = match reader.header().bands {
            1 => format!("{ty} value"),
            bands => format!("{ty} value[{bands}]"),
        };
        let text = format!(
            "cadef {{ dimension {dimension}; boundary fixed; state ({state}); }}\n\n{{ }}\n"
        );
        let settings = Settings {
            load: vec![("value".into(), path.into())],
            // Cells with the marker are blank, as in a GIS, even if it is 0.
            domain: reader.header().nodata.map(|_| "value".into()),
            steps: Some(0),
            ..Settings::default()
        };
        Ok(Document::new(
            Origin::Frames(frames(path)),
            (path.with_extension("cpt"), None),
            text,
            settings,
        ))
    }

    pub fn name(&self) -> String {
        let file = match &self.origin {
            Origin::Frames(_) => self.settings.load.first().map(|load| &load.1),
            _ => self.run_file.as_ref(),
        };
        file_name(file.unwrap_or(&self.model))
    }

    /// The run file, or else the model.
    pub fn opened(&self) -> &Path {
        self.run_file.as_ref().unwrap_or(&self.model)
    }

    /// Whether `Save` can write it without asking where.
    pub fn has_place(&self) -> bool {
        self.run_file.is_some() && self.origin != Origin::Example
    }

    /// Its settings, with a size if nothing else gives one.
    pub fn sized(&self, dimension: usize) -> Settings {
        let is_open = self.settings.size.is_none()
            && self.settings.load.is_empty()
            && self.settings.like.is_none()
            && self.origin != Origin::Checkpoint;
        let usual =
            (is_open && !self.is_configured()).then(|| Size(USUAL_SIZES[dimension - 1].into()));
        Settings { size: usual.or(self.settings.size.clone()), ..self.settings.clone() }
    }

    /// Whether a CAMELot configuration file beside the model gives a size.
    fn is_configured(&self) -> bool {
        ["cnf", "CNF"].iter().any(|kind| self.model.with_extension(kind).exists())
    }

    /// The size from that file, which a copy of the model under another name would not find.
    pub fn configured_size(&self) -> Option<Size> {
        let has_map = self.settings.load.iter().any(|it| !camelot_rasters::is_pattern(&it.1));
        if has_map || !self.is_configured() {
            return None;
        }
        let (text, settings) = (self.first_text(), Settings::default());
        let project = Project::of_source(&self.model, text, settings, &Context::default()).ok()?;
        Some(Size(project.geometry().ok()?.world.size[..project.model.dimension].into()))
    }

    /// The settings that a running model cannot take on without starting again.
    pub fn launch_settings(&self) -> Settings {
        with_launch_settings(&self.settings, &Settings::default())
    }

    /// The text with which its run begins.
    pub fn first_text(&self) -> &str {
        self.history.as_ref().map_or(&self.text, |history| &history.0)
    }

    /// The model and the settings that the run file is known to name.
    pub fn run_file_on_disk(&self) -> (&PathBuf, &Settings) {
        self.on_disk.as_ref().map_or((&self.model, &self.saved.1), |known| (&known.0, &known.1))
    }

    /// The interventions that it is to be saved with.
    pub fn log(&self) -> &[Intervention] {
        self.history.as_ref().map_or(&self.settings.at, |history| &history.1)
    }

    pub fn is_changed(&self) -> bool {
        let without_log = |it: &Settings| Settings { at: vec![], ..it.clone() };
        let is_browsing = matches!(self.origin, Origin::Frames(_));
        self.text != self.saved.0
            || Intervention::texts(self.log()) != Intervention::texts(&self.saved.1.at)
            || self.keys != self.saved_keys
            || !is_browsing && without_log(&self.settings) != without_log(&self.saved.1)
    }
}

/// Takes the settings that a running model cannot change from `launch`, and the others from `rest`.
pub fn with_launch_settings(launch: &Settings, rest: &Settings) -> Settings {
    let rest = rest.clone();
    Settings {
        steps: rest.steps,
        at: rest.at,
        save: rest.save,
        every: rest.every,
        records: rest.records,
        report: rest.report,
        checkpoint: rest.checkpoint,
        checkpoint_every: rest.checkpoint_every,
        restart_file: rest.restart_file,
        colours: rest.colours,
        range: rest.range,
        threshold: rest.threshold,
        log_scale: rest.log_scale,
        shade: rest.shade,
        slice: rest.slice,
        compress: rest.compress,
        efficiency: rest.efficiency,
        minimum_efficiency: rest.minimum_efficiency,
        check_every: rest.check_every,
        deadline: rest.deadline,
        ..launch.clone()
    }
}

pub fn stem(path: &Path) -> String {
    path.file_stem().unwrap_or_default().to_string_lossy().into()
}

pub fn file_name(path: &Path) -> String {
    path.file_name().unwrap_or_default().to_string_lossy().into()
}

/// The files of its folder whose names differ from this one's only in its last number.
fn frames(path: &Path) -> Vec<(u64, PathBuf)> {
    let split = |path: &Path| {
        let name = file_name(path);
        let head = name.trim_end_matches(|letter: char| !letter.is_ascii_digit());
        let start = head.trim_end_matches(|letter: char| letter.is_ascii_digit());
        Some(((start.to_owned(), name[head.len()..].to_owned()), head[start.len()..].parse().ok()?))
    };
    let own = split(path).map(|parts| parts.0);
    let siblings = std::fs::read_dir(path.with_file_name("")).into_iter().flatten().flatten();
    let numbered = siblings.filter_map(|entry| Some((split(&entry.path())?, entry.path())));
    let mut frames: Vec<_> = numbered
        .filter(|((rest, _), _)| Some(rest) == own.as_ref())
        .map(|((_, number), path)| (number, path))
        .collect();
    frames.sort();
    frames
}

/// How many digits of its digest the name of a version or a copy has.
pub const DIGEST_DIGITS: usize = 8;

/// Whether a model is a version or a copy, and so must stay as it is.
pub fn is_version(path: &Path) -> bool {
    let is_digest = |text: &std::ffi::OsStr| {
        text.len() == DIGEST_DIGITS && text.as_encoded_bytes().iter().all(u8::is_ascii_hexdigit)
    };
    let folder = path.parent().unwrap_or(path);
    let is_in_versions =
        folder.parent().and_then(Path::extension).is_some_and(|it| it == "versions");
    is_in_versions && folder.file_name().is_some_and(is_digest)
        || path.with_extension("").extension().is_some_and(is_digest)
}
