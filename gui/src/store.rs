//! What is kept between one start of the program and the next: recent files, unsaved work and
//! the theme.

use std::path::{Path, PathBuf};

use camelot_run::examples::Example;
use camelot_run::{Error, Result};
use eframe::egui::ThemePreference;
use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::document::{Document, Draft};

const MOST_RECENT: usize = 8;
/// The name of a new model.
pub const UNTITLED: &str = "untitled";
/// Each with its name in the file.
const THEMES: [(ThemePreference, &str); 2] =
    [(ThemePreference::Light, "light"), (ThemePreference::Dark, "dark")];

/// Where the program finds things.
#[derive(Clone)]
pub struct Places {
    /// A folder of its own.
    pub store: PathBuf,
    /// The `camelot` that MPI ranks run.
    pub camelot: PathBuf,
    /// Where choosing a file starts.
    pub folder: PathBuf,
    /// Whether files are chosen in the system's dialog, and not in the program's own.
    pub has_system_dialog: bool,
}

#[derive(Default)]
pub struct SavedWork {
    pub recent: Vec<PathBuf>,
    /// The latest first.
    pub drafts: Vec<Document>,
}

impl Places {
    pub fn of_user() -> Places {
        let has = |variable| std::env::var_os(variable).is_some_and(|value| !value.is_empty());
        let has_desktop = !camelot_runtime::os::HAS_X11 || has("XDG_CURRENT_DESKTOP");
        Places {
            // Over ssh, the desktop's dialog would open on the other machine's screen.
            has_system_dialog: has_desktop && !has("SSH_CONNECTION"),
            store: dirs::data_local_dir().unwrap_or_default().join("camelot"),
            camelot: std::env::current_exe().unwrap_or_default().with_file_name("camelot"),
            folder: std::env::current_dir().unwrap_or_default(),
        }
    }

    pub(crate) fn saved_work(&self) -> SavedWork {
        let entries = std::fs::read_dir(self.store.join("drafts")).into_iter().flatten().flatten();
        let drafts = entries.filter_map(|entry| read(&entry.path()));
        let mut drafts: Vec<_> = drafts.map(|Draft(document)| document).collect();
        drafts.sort_by_key(|draft| std::cmp::Reverse(draft.id));
        SavedWork { recent: self.recent().into_iter().filter(|it| it.exists()).collect(), drafts }
    }

    fn recent(&self) -> Vec<PathBuf> {
        read(&self.store.join("recent.json")).unwrap_or_default()
    }

    /// Only a convenience is at stake, so a failure passes.
    pub(crate) fn remember(&self, file: &Path) {
        let others = self.recent().into_iter().filter(|other| other != file);
        let recent: Vec<_> = [file.into()].into_iter().chain(others).take(MOST_RECENT).collect();
        let _ = write(&self.store.join("recent.json"), &recent);
    }

    pub(crate) fn theme(&self) -> ThemePreference {
        let stored: String = read(&self.store.join("theme.json")).unwrap_or_default();
        THEMES.iter().find(|it| it.1 == stored).map_or(ThemePreference::System, |it| it.0)
    }

    pub(crate) fn keep_theme(&self, theme: ThemePreference) -> Result {
        let name = THEMES.iter().find(|it| it.0 == theme).map_or("system", |it| it.1);
        write(&self.store.join("theme.json"), &name)
    }

    /// The run file of a small model to start from.
    pub(crate) fn new_model(&self) -> Result<PathBuf> {
        let folder = self.store.join("examples").join(UNTITLED);
        std::fs::create_dir_all(&folder).map_err(Error::at(&folder))?;
        let path = |kind: &str| folder.join(UNTITLED).with_extension(kind);
        let settings = format!("model = \"{UNTITLED}.cpt\"\nsize = \"200x150\"\nsteps = 1000\n");
        for (kind, text) in [("cpt", include_str!("untitled.cpt")), ("toml", &settings)] {
            camelot_rasters::write_file(&path(kind), |file| file.write_all(text.as_bytes()))?;
        }
        Ok(path("toml"))
    }

    pub(crate) fn keep_draft(&self, document: Document) -> Result {
        write(&self.draft_path(document.id), &Draft(document))
    }

    pub(crate) fn drop_draft(&self, id: u128) {
        let _ = std::fs::remove_file(self.draft_path(id));
    }

    fn draft_path(&self, id: u128) -> PathBuf {
        self.store.join(format!("drafts/{id}.json"))
    }

    /// The run file of a fresh copy, which drafts can go on referring to.
    pub(crate) fn unpack(&self, example: &Example) -> Result<PathBuf> {
        let folder = self.store.join("examples").join(example.name);
        for kind in example.extensions() {
            let _ = std::fs::remove_file(folder.join(example.name).with_extension(kind));
        }
        example.copy_to(&folder, example.name)
    }
}

fn read<T: DeserializeOwned>(path: &Path) -> Option<T> {
    serde_json::from_slice(&std::fs::read(path).ok()?).ok()
}

fn write(path: &Path, value: &impl Serialize) -> Result {
    use std::os::unix::fs::DirBuilderExt;
    let folder = path.with_file_name("");
    std::fs::DirBuilder::new()
        .recursive(true)
        .mode(0o700)
        .create(&folder)
        .map_err(Error::at(&folder))?;
    Ok(camelot_rasters::write_file(path, |file| Ok(serde_json::to_writer(file, value)?))?)
}
