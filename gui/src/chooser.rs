//! Asks for a file: in the system's dialog or, as over `ssh -X` and without a desktop, in the
//! program's own.

use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use camelot_rasters::file_and_part;
use camelot_run::{Error, Result};
use eframe::egui::{self, Id, Key, Modal, ScrollArea, TextEdit, Ui};

use crate::command::{Command, FolderEntry, Purpose};
use crate::document::file_name;

/// A dialog that gives nothing sooner than this has not opened: its library does not say which.
const QUICKEST_CANCEL: Duration = Duration::from_millis(400);

/// What the names that are proposed for new files are made of.
#[derive(Default)]
pub struct Naming {
    pub document: String,
    pub step: i32,
    /// The substate of each pane.
    pub layers: Vec<String>,
    pub dimension: usize,
}

pub struct Chooser {
    purpose: Purpose,
    title: String,
    /// The extension of a file that is to be written, unless the user types one.
    extension: Option<&'static str>,
    folder: PathBuf,
    entries: Vec<FolderEntry>,
    /// A name, or a whole path.
    typed: String,
    /// A file that exists, until the user says to replace it.
    unconfirmed: Option<PathBuf>,
    is_new: bool,
    /// Whether the system's dialog is open in its place.
    pub is_waiting: bool,
}

pub fn list(folder: PathBuf) -> Result<Option<Command>> {
    let entries = std::fs::read_dir(&folder).map_err(Error::at(&folder))?.flatten();
    let entries = entries.map(|entry| FolderEntry {
        name: file_name(&entry.path()),
        is_folder: entry.path().is_dir(),
    });
    let mut entries: Vec<_> = entries.filter(|entry| !entry.name.starts_with('.')).collect();
    entries.sort_by_cached_key(|entry| (!entry.is_folder, entry.name.to_lowercase()));
    Ok(Some(Command::Listed(folder.canonicalize().unwrap_or(folder), entries)))
}

/// Says what a typed path is, for a file that is to be written or read.
pub fn examine(
    purpose: Purpose,
    path: PathBuf,
    extension: Option<&str>,
) -> Result<Option<Command>> {
    if path.is_dir() {
        return list(path);
    }
    let is_run_file = extension == Some("toml") && path.extension().is_none_or(|it| it != "toml");
    let path = match extension {
        Some(_) if is_run_file && path.extension().is_some_and(|it| it == "cpt") => {
            path.with_extension("toml")
        }
        Some(extension) if is_run_file || path.extension().is_none() => {
            path.with_added_extension(extension)
        }
        _ => path,
    };
    // A file that is read may be followed by a band or a column.
    let file = if extension.is_none() { file_and_part(&path).0 } else { path.clone() };
    match (extension, std::fs::metadata(file)) {
        (Some(_), Ok(_)) => Ok(Some(Command::Doubted(path))),
        (None, Err(error)) => Err(Error::at(&path)(error)),
        _ => Ok(Some(Command::Chosen(purpose, path))),
    }
}

impl Chooser {
    pub fn new(purpose: Purpose, Naming { document, step, layers, dimension }: Naming) -> Chooser {
        let stem = Path::new(&document).file_stem().unwrap_or_default().to_string_lossy();
        let layer = |pane: &usize| layers[*pane].replace(['[', ']'], "");
        let (title, written) = match &purpose {
            Purpose::Open => ("Open a model, run file, checkpoint or raster".into(), None),
            Purpose::Layer(name) => (format!("Load {name} from"), None),
            Purpose::Series(name) => (format!("Drive {name} from"), None),
            Purpose::Like => ("Take the grid from".into(), None),
            Purpose::Gauges => ("Choose the gauges' points".into(), None),
            Purpose::Overlay => ("Lay a raster or a vector layer over the map".into(), None),
            Purpose::Footprint => ("Choose the observed extent".into(), None),
            Purpose::Observed(name) => (format!("Choose the observations of {name}"), None),
            Purpose::Baseline(name) => {
                (format!("Choose a raster of {name}, or a checkpoint"), None)
            }
            Purpose::Figure(_, false) => {
                ("Export a figure".into(), Some((format!("{stem}-{step}"), "png")))
            }
            Purpose::Figure(_, true) => {
                ("Export a film: .gif, .png, or {step}.png".into(), Some((stem.into(), "gif")))
            }
            Purpose::Profile => {
                ("Export the profile".into(), Some((format!("{stem}-profile-{step}"), "csv")))
            }
            Purpose::Totals => {
                ("Export the totals".into(), Some((format!("{stem}-totals-{step}"), "csv")))
            }
            Purpose::Grid => ("Choose a grid file".into(), None),
            Purpose::Pattern => ("Choose a pattern".into(), None),
            Purpose::SaveAs | Purpose::RunFile => {
                ("Save the run file as".into(), Some((stem.into(), "toml")))
            }
            Purpose::Replay => {
                ("Export a run file".into(), Some((format!("{stem}-{step}"), "toml")))
            }
            Purpose::Checkpoint => {
                ("Export a checkpoint".into(), Some((format!("{stem}-{step}"), "ckpt")))
            }
            Purpose::Records => {
                ("Export the records".into(), Some((format!("{stem}-records"), "csv")))
            }
            Purpose::Picture(pane) => {
                ("Export a picture".into(), Some((format!("{}-{step}", layer(pane)), "png")))
            }
            Purpose::Animation(pane) => {
                ("Export the steps so far".into(), Some((layer(pane), "gif")))
            }
            Purpose::Raster(pane) => {
                let kind = if dimension == 2 { "tif" } else { "npy" };
                (
                    "Export a raster: .tif, .asc, .npy, .csv, .vti".into(),
                    Some((format!("{}-{step}", layer(pane)), kind)),
                )
            }
            Purpose::Output(name) => {
                (format!("At the end, save {name} as"), Some((name.clone(), "tif")))
            }
        };
        let typed = written
            .as_ref()
            .map(|(stem, kind): &(String, _)| format!("{stem}.{kind}"))
            .unwrap_or_default();
        let (folder, entries, unconfirmed) = Default::default();
        Chooser {
            purpose,
            title,
            extension: written.map(|it| it.1),
            folder,
            entries,
            typed,
            unconfirmed,
            is_new: true,
            is_waiting: false,
        }
    }

    pub fn writes(&self) -> bool {
        self.extension.is_some()
    }

    /// Gives the task that asks in the system's dialog.
    pub fn ask_the_system(
        &mut self,
        folder: &Path,
    ) -> impl FnOnce() -> Result<Option<Command>> + use<> {
        self.is_waiting = true;
        let dialog = rfd::AsyncFileDialog::new().set_title(&self.title).set_directory(folder);
        let (purpose, extension, name) = (self.purpose.clone(), self.extension, self.typed.clone());
        move || {
            let began = Instant::now();
            let chosen = match extension {
                Some(_) => pollster::block_on(dialog.set_file_name(name).save_file()),
                None => pollster::block_on(dialog.pick_file()),
            };
            let Some(path) = chosen.map(|file| file.path().to_owned()) else {
                return Ok(Some(Command::DialogClosed(began.elapsed() < QUICKEST_CANCEL)));
            };
            Ok(match examine(purpose.clone(), path.clone(), extension)? {
                // The dialog has asked about that file already.
                Some(Command::Doubted(doubted)) if doubted == path => {
                    Some(Command::Chosen(purpose, path))
                }
                other => other,
            })
        }
    }

    pub fn enter(&mut self, folder: PathBuf, entries: Vec<FolderEntry>) {
        if self.typed.contains('/') || self.extension.is_none() && !self.is_new {
            self.typed.clear();
        }
        (self.folder, self.entries, self.unconfirmed) = (folder, entries, None);
    }

    pub fn ask_to_confirm(&mut self, path: PathBuf) {
        (self.unconfirmed, self.is_waiting) = (Some(path), false);
    }

    /// Says whether it stays open.
    pub fn show(&mut self, ui: &mut Ui, queue: &mut Vec<Command>) -> bool {
        let shown = Modal::new(Id::unique("chooser")).show(ui.ctx(), |ui| {
            ui.set_width(560.0);
            ui.heading(&self.title);
            if self.is_waiting {
                ui.label("The system's file dialog is open.");
                self.is_waiting = !ui.button("Choose here instead").clicked();
                return true;
            }
            ui.horizontal(|ui| {
                let places =
                    [("Up", self.folder.parent().map(Path::to_owned)), ("Home", dirs::home_dir())];
                let chosen = places
                    .into_iter()
                    .filter(|it| ui.add_enabled(it.1.is_some(), egui::Button::new(it.0)).clicked());
                queue.extend(chosen.filter_map(|it| it.1).map(Command::Browse));
                ui.add(egui::Label::new(self.folder.display().to_string()).truncate());
            });
            let is_picked =
                egui::Frame::canvas(ui.style()).show(ui, |ui| self.listing(ui, queue)).inner;
            self.footer(ui, is_picked, queue)
        });
        shown.inner && !shown.should_close()
    }

    /// Says whether a file was clicked twice.
    fn listing(&mut self, ui: &mut Ui, queue: &mut Vec<Command>) -> bool {
        let mut is_picked = false;
        ui.set_height(280.0);
        ScrollArea::vertical().id_salt(&self.folder).auto_shrink(false).show_rows(
            ui,
            21.0,
            self.entries.len(),
            |ui, rows| {
                ui.with_layout(egui::Layout::top_down_justified(egui::Align::LEFT), |ui| {
                    for FolderEntry { name, is_folder } in &self.entries[rows] {
                        let row = ui.selectable_label(
                            self.typed == *name,
                            if *is_folder { format!("{name}/") } else { name.clone() },
                        );
                        if row.clicked() && *is_folder {
                            queue.push(Command::Browse(self.folder.join(name)));
                        } else if row.clicked() {
                            (is_picked, self.unconfirmed) = (self.typed == *name, None);
                            self.typed.clone_from(name);
                        }
                    }
                })
            },
        );
        is_picked
    }

    fn footer(&mut self, ui: &mut Ui, is_picked: bool, queue: &mut Vec<Command>) -> bool {
        let field = TextEdit::singleline(&mut self.typed)
            .hint_text("A name or a path")
            .desired_width(f32::INFINITY);
        let field = ui.add(field).accessible_name("File name");
        let is_entered = field.lost_focus() && ui.input(|input| input.key_pressed(Key::Enter));
        if self.is_new && !ui.is_sizing_pass() && !self.folder.as_os_str().is_empty() || is_entered
        {
            self.is_new = false;
            field.request_focus();
        }
        self.unconfirmed.take_if(|_| field.changed());
        ui.horizontal(|ui| {
            match &self.unconfirmed {
                Some(path) => {
                    queue.extend(
                        ui.button("Replace")
                            .clicked()
                            .then(|| Command::Chosen(self.purpose.clone(), path.clone())),
                    );
                    ui.colored_label(
                        ui.visuals().warn_fg_color,
                        format!("{} exists already.", file_name(path)),
                    );
                }
                None => {
                    let button = egui::Button::new(if self.extension.is_some() {
                        "Write"
                    } else {
                        "Choose"
                    })
                    .selected(true);
                    if ui.add_enabled(!self.typed.is_empty(), button).clicked()
                        || is_entered
                        || is_picked
                    {
                        let home = self
                            .typed
                            .strip_prefix("~/")
                            .zip(dirs::home_dir())
                            .map(|(rest, home)| home.join(rest));
                        let path = home.unwrap_or_else(|| self.folder.join(self.typed.trim()));
                        queue.push(Command::Examine(self.purpose.clone(), path, self.extension));
                    }
                }
            }
            !ui.button("Cancel").clicked()
        })
        .inner
    }
}
