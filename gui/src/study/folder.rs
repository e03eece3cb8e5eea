//! A study's folder. It has a run file and a model of its own, so later edits do not change the study.

use std::path::{Path, PathBuf};

use camelot_run::{Action, Context, Error, ExtraKeys, Project, Result, Settings};
use camelot_runtime::files::sources_of;
use camelot_study::{Design, MapRequest, Values, Varied};

use super::{StudyKind, Table};
use crate::document::{Document, file_name, stem};

pub const USUAL_SAMPLES: usize = 50;

#[derive(Clone)]
pub struct StudyFolder {
    pub path: PathBuf,
    pub kind: StudyKind,
    /// Those of its run file.
    pub keys: ExtraKeys,
    /// Whether this window has made it.
    is_new: bool,
}

/// One run of a study.
#[derive(Clone)]
pub struct Member {
    /// For people.
    pub label: String,
    /// The name and the text of its model, and of the files that that includes.
    pub sources: Vec<(String, String)>,
    pub settings: Settings,
    /// What tells it from the others.
    pub values: Vec<(String, String)>,
}

/// The parameters that these keys vary.
pub fn varied(keys: &ExtraKeys) -> Vec<Varied> {
    keys.all("vary").into_iter().flat_map(str::parse).collect()
}

impl StudyFolder {
    /// Makes the first free one of `NAME-sweep`, `NAME-sweep-2` and so on, beside the run file.
    pub fn create(mut document: Document, kind: StudyKind) -> Result<StudyFolder> {
        let name = format!("{}-{}", stem(document.opened()), kind.name());
        let names =
            [name.clone()].into_iter().chain((2..).map(|number| format!("{name}-{number}")));
        let mut paths = names.map(|name| document.opened().with_file_name(name));
        let path =
            paths.find(|path| path.symlink_metadata().is_err()).expect("the names do not end");
        std::fs::create_dir(&path).map_err(Error::at(&path))?;
        fit_keys_to(kind, &mut document.keys);
        document.keys.map_paths(Path::to_owned, |map| path.join(file_name(map)));
        // Such an intervention would give every member the same value.
        let names: Vec<_> = varied(&document.keys).into_iter().map(|it| it.name).collect();
        if let Some((_, log)) = &mut document.history {
            log.retain(
                |it| !matches!(&it.action, Action::Set { name, .. } if names.contains(name)),
            );
        }
        let folder = StudyFolder { path, kind, keys: document.keys.clone(), is_new: true };
        document.save_frozen(&folder.run_file()).inspect_err(|_| folder.remove_if_refused())?;
        Ok(folder)
    }

    /// Those that have been made for a run file, the latest first.
    pub fn list(run_file: &Path) -> Vec<StudyFolder> {
        let entries =
            std::fs::read_dir(run_file.with_file_name("")).into_iter().flatten().flatten();
        let mut found = Vec::new();
        for (path, kind) in
            entries.flat_map(|it| [StudyKind::Sweep, StudyKind::Fit].map(|kind| (it.path(), kind)))
        {
            let mut folder = StudyFolder { path, kind, keys: ExtraKeys::default(), is_new: false };
            let is_own =
                file_name(&folder.path).starts_with(&format!("{}-{}", stem(run_file), kind.name()));
            if is_own && let Ok(made) = folder.run_file().metadata().and_then(|it| it.modified()) {
                folder.keys = ExtraKeys::read(&folder.run_file());
                found.push((made, folder));
            }
        }
        found.sort_by_key(|(made, _)| std::cmp::Reverse(*made));
        found.into_iter().map(|(_, folder)| folder).collect()
    }

    fn run_file(&self) -> PathBuf {
        self.path.join(self.kind.name()).with_extension("toml")
    }

    /// Those of the `camelot` that runs the study from within the folder.
    pub fn arguments(&self) -> [String; 5] {
        [self.kind.name(), &file_name(&self.run_file()), "--out", ".", "--preview"]
            .map(String::from)
    }

    /// What a shell takes to go on with the study.
    pub fn command(&self) -> String {
        let folder = self.path.to_string_lossy();
        let folder = shlex::try_quote(&folder).unwrap_or_default();
        format!("cd {folder} && camelot {}", self.arguments().join(" "))
    }

    pub fn maps(&self) -> Vec<MapRequest> {
        if self.kind == StudyKind::Sweep { MapRequest::of_keys(&self.keys) } else { Vec::new() }
    }

    /// A study that was refused before it began leaves nothing behind.
    pub(super) fn remove_if_refused(&self) {
        let progress = camelot_study::preview_table(&self.path).with_file_name("");
        if self.is_new && !progress.exists() {
            let _ = std::fs::remove_dir_all(&self.path);
        }
    }

    pub fn member(&self, number: usize) -> Result<Member> {
        let (table, row) = Table::row_of(self, number)?;
        let label = format!("{} {number} of {}", self.kind.noun(), file_name(&self.path));
        let values =
            table.values(&row.ok_or_else(|| Error::Usage(format!("{label} has not been run")))?);
        let base = Project::open(&self.run_file(), Settings::default(), &Context::default())?;
        let settings = match self.kind {
            StudyKind::Fit => {
                Settings { set: values.clone(), ..Settings::default() }.over(base.settings)
            }
            StudyKind::Sweep => {
                let count = |key| self.keys.get(key).and_then(|text| text.parse().ok());
                let (table, replicates) =
                    (self.keys.get("members"), count("replicates").unwrap_or(1));
                let design = Design::new(
                    &base,
                    &varied(&self.keys),
                    table.map(Path::new),
                    count("samples"),
                    replicates,
                )?;
                design.member(number).project(&base).settings
            }
        };
        Ok(Member { label, sources: sources_of(&base.model), settings, values })
    }
}

/// A fit searches ranges. A sweep needs a number of samples if it has a range, and only then.
fn fit_keys_to(kind: StudyKind, keys: &mut ExtraKeys) {
    let mut all = varied(keys);
    for each in &mut all {
        if let (Values::Spaced(span, _), StudyKind::Fit) = (&each.values, kind) {
            each.values = Values::Any(*span);
        }
    }
    if all.len() == keys.all("vary").len() {
        keys.set("vary", all.iter().map(Varied::to_string));
    }
    let samples = keys.get("samples").map_or(USUAL_SAMPLES.to_string(), String::from);
    keys.set(
        "samples",
        all.iter().any(|it| matches!(it.values, Values::Any(_))).then_some(samples),
    );
}
