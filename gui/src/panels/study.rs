//! Starts a sweep or a fit, and shows how the study is getting on.

use camelot_run::words::{count, number};
use eframe::egui::{self, DragValue, Label, ProgressBar, RichText, Ui};

pub use super::study_form::StudyForm;
use crate::command::{Button, Command, StudyCommand};
use crate::document::file_name;
use crate::study::{Member, Study, StudyFolder, StudyKind, StudyState, Table, varied};
use crate::theme::{accent, plain, section};

#[derive(Default)]
pub struct StudyPanelState {
    pub kind: StudyKind,
    /// The number of the member to open.
    member: usize,
    /// The studies that have been made of this document.
    pub earlier: Vec<StudyFolder>,
}

pub struct StudyPanel<'a> {
    pub state: &'a mut StudyPanelState,
    pub form: StudyForm<'a>,
    pub study: Option<&'a Study>,
    /// Whether the document has a folder to keep a study in.
    pub has_folder: bool,
}

pub fn show(
    ui: &mut Ui,
    StudyPanel { state, form, study, has_folder }: StudyPanel,
    queue: &mut Vec<Command>,
) {
    ui.add_space(2.0);
    ui.horizontal(|ui| {
        ui.selectable_value(&mut state.kind, StudyKind::Sweep, "Sweep")
            .on_hover_text("Run an ensemble, and map it");
        ui.selectable_value(&mut state.kind, StudyKind::Fit, "Fit")
            .on_hover_text("Search for the parameters that match what was observed")
            .accessible_name("Fit parameters");
        ui.separator();
        let lacking = lacking(&form, study);
        if !has_folder {
            if ui
                .button("Save first…")
                .on_hover_text("A study is kept beside the run file")
                .clicked()
            {
                queue.push(Command::Button(Button::Save));
            }
        } else if ui
            .add_enabled(
                lacking.is_none(),
                egui::Button::new(format!("Start a {}", form.kind.name())),
            )
            .clicked()
        {
            queue.push(Command::Study(StudyCommand::Start(form.kind)));
        }
        if let Some(advice) = lacking {
            ui.add(Label::new(RichText::new(advice).weak()).truncate());
        }
    });
    if let Some(study) = study {
        egui::Frame::group(ui.style()).show(ui, |ui| {
            ui.set_width(ui.available_width());
            progress(ui, study, &mut state.member, queue)
        });
    }
    super::study_form::show(ui, form, queue);
    let others =
        state.earlier.iter().filter(|it| study.is_none_or(|shown| shown.folder.path != it.path));
    for (index, folder) in others.enumerate() {
        if index == 0 {
            section(ui, "Earlier studies");
        }
        let button = egui::Button::selectable(false, file_name(&folder.path));
        if ui.add_enabled(!study.is_some_and(Study::is_running), button).clicked() {
            queue.push(Command::Study(StudyCommand::Show(folder.clone())));
        }
    }
}

/// Why a study cannot be started yet.
fn lacking(
    StudyForm { keys, kind, .. }: &StudyForm,
    study: Option<&Study>,
) -> Option<&'static str> {
    let has_any = |names: &[&str]| names.iter().any(|name| keys.get(name).is_some());
    match kind {
        _ if study.is_some_and(Study::is_running) => Some("One is running"),
        StudyKind::Sweep if !has_any(&["vary", "members", "replicates"]) => Some("Vary something"),
        StudyKind::Fit if varied(keys).is_empty() => Some("Vary something"),
        StudyKind::Fit if !has_any(&["match", "observed", "target"]) => Some("Add an observation"),
        _ => None,
    }
}

fn progress(ui: &mut Ui, study: &Study, member: &mut usize, queue: &mut Vec<Command>) {
    let mut button = |ui: &mut Ui, label: &str, command| {
        if ui.button(label).clicked() {
            queue.push(Command::Study(command));
        }
    };
    let (noun, table) = (study.folder.kind.noun(), study.table.as_deref());
    ui.horizontal(|ui| {
        ui.strong(file_name(&study.folder.path))
            .on_hover_text(study.folder.path.display().to_string());
        match study.state {
            StudyState::Running => button(ui, "Stop", StudyCommand::Stop),
            StudyState::Stopping => drop(ui.weak("Stopping…")),
            StudyState::Finished => drop(ui.weak("is finished")),
            StudyState::Failed(_) if table.is_none() => return,
            StudyState::Stopped | StudyState::Failed(_) => {
                button(ui, "Continue", StudyCommand::Continue)
            }
        }
        let command = study.folder.command();
        if ui.small_button("Copy command").on_hover_text(&command).clicked() {
            ui.ctx().copy_text(command);
        }
    });
    let mut text = count(table.map_or(0, |table| table.count), noun);
    if let (Some([done, all]), false) = (study.progress, study.state == StudyState::Finished) {
        text = format!("{done} of {}", count(all, noun));
    }
    if let Some(failed @ 1..) = table.map(|table| table.failed) {
        text += &format!(", {failed} failed");
    }
    match study.is_running() {
        true => {
            let part = study.progress.map_or(0.0, |[done, all]| done as f32 / all as f32);
            let bar =
                ProgressBar::new(part).corner_radius(2).fill(accent(ui, 0).gamma_multiply(0.5));
            ui.add(bar.text(RichText::new(&text).color(ui.visuals().text_color())))
                .accessible_name(text);
        }
        false => drop(ui.label(text)),
    }
    if let StudyState::Failed(cause) = &study.state {
        ui.add(Label::new(RichText::new(plain(cause)).color(ui.visuals().error_fg_color)).wrap());
    }
    let Some(table @ Table { count: 1.., .. }) = table else { return };
    if let Some(best) = &table.best {
        let columns = table.results.iter().chain(&table.varied);
        let parts = columns
            .filter_map(|&it| Some(format!("{} {}", table.headings[it], number(best.number(it)?))));
        let text =
            format!("Best is {noun} {}: {}", best.member(), parts.collect::<Vec<_>>().join(", "));
        ui.add(Label::new(text).wrap());
        button(ui, "Take the best fit", StudyCommand::Take(best.member()));
    }
    ui.horizontal(|ui| {
        button(ui, &format!("Open {noun}"), StudyCommand::Open((*member).max(1)));
        let field = DragValue::new(member).range(1..=table.count).speed(0.2);
        ui.add(field).accessible_name("Number to open");
    });
}

/// Above the map, while a member runs in place of the document's own run.
pub fn banner(ui: &mut Ui, Member { label, values, .. }: &Member, queue: &mut Vec<Command>) {
    ui.horizontal(|ui| {
        for (name, command) in [
            ("Take its values", StudyCommand::TakeOpenMember),
            ("Back to your run", StudyCommand::CloseMember),
        ] {
            if ui.button(name).clicked() {
                queue.push(Command::Study(command));
            }
        }
        let values = values.iter().map(|(name, value)| format!(", {name} = {value}"));
        let text = format!("This is {label}{}", values.collect::<String>());
        ui.add(Label::new(RichText::new(text).color(accent(ui, 1))).truncate());
    });
}
