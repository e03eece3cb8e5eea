//! The rows that forms of settings are made of.

use std::path::PathBuf;

use camelot_run::Settings;
use camelot_run::words::number;
use camelot_runtime::files::Layer;
use carpet_lang::ir::Model;
use eframe::egui::{self, ComboBox, DragValue, Grid, TextEdit, Ui, emath::Numeric};

use crate::command::{Command, Purpose};
use crate::document::file_name;

pub fn form(name: &str) -> Grid {
    Grid::new(name).num_columns(2).min_col_width(96.0).spacing([8.0, 6.0])
}

/// A row for a number that may be left unsaid.
pub fn optional<T: Numeric>(
    ui: &mut Ui,
    name: &str,
    value: &mut Option<T>,
    usual: T,
    range: std::ops::RangeInclusive<T>,
) {
    let mut is_given = value.is_some();
    ui.checkbox(&mut is_given, name);
    let (mut number, speed) = (
        value.unwrap_or(usual),
        if T::INTEGRAL || usual.to_f64() == 0.0 { 0.2 } else { 0.005 * usual.to_f64() },
    );
    let field = DragValue::new(&mut number).range(range).speed(speed).update_while_editing(false);
    ui.add_enabled(is_given, field).accessible_name(format!("{name} value"));
    *value = is_given.then_some(number);
    ui.end_row();
}

/// A row for one of some words, or none.
pub fn choice<T: PartialEq>(
    ui: &mut Ui,
    name: &str,
    value: &mut Option<T>,
    unsaid: &str,
    options: impl IntoIterator<Item = (T, String)>,
) {
    let (label, options) = (ui.label(name), Vec::from_iter(options));
    let chosen = options
        .iter()
        .find(|option| Some(&option.0) == value.as_ref())
        .map_or(unsaid.into(), |it| it.1.clone());
    let list = ComboBox::from_id_salt(name).selected_text(chosen).width(150.0).show_ui(ui, |ui| {
        ui.selectable_value(value, None, unsaid);
        options
            .into_iter()
            .for_each(|(option, text)| drop(ui.selectable_value(value, Some(option), text)));
    });
    list.response.labelled_by(label.id);
    ui.end_row();
}

pub fn words<'a>(words: impl IntoIterator<Item = &'a str>) -> Vec<(String, String)> {
    words.into_iter().map(|word| (word.into(), word.into())).collect()
}

/// A file's name with a button that takes it away. Says whether that was pressed.
pub fn removable(ui: &mut Ui, path: &std::path::Path) -> bool {
    let is_removed =
        ui.small_button("✕").accessible_name(format!("Remove {}", file_name(path))).clicked();
    ui.add(egui::Label::new(file_name(path)).truncate().show_tooltip_when_elided(false))
        .on_hover_text(path.display().to_string());
    is_removed
}

/// A row for a text. It takes effect when the field is left, if the flag of this name accepts it.
pub fn typed(ui: &mut Ui, name: &str, (flag, hint): (&str, &str), value: &mut Option<String>) {
    let check = |text: &str| {
        Settings::parse([format!("--{flag}={text}")]).map(drop).map_err(|it| it.to_string())
    };
    typed_if(ui, name, (check, hint), value)
}

/// As [`typed`], for any check.
pub fn typed_if(
    ui: &mut Ui,
    name: &str,
    (check, hint): (impl Fn(&str) -> Result<(), String>, &str),
    value: &mut Option<String>,
) {
    let (label, id) = (ui.label(name), ui.make_persistent_id(name));
    let draft: Option<String> = ui.data(|data| data.get_temp(id));
    let mut text = draft.clone().or(value.clone()).unwrap_or_default();
    let refusal = match text.trim() {
        "" => None,
        text => check(text).err(),
    };
    let colour = refusal.is_some().then(|| ui.visuals().error_fg_color);
    let field = TextEdit::singleline(&mut text).hint_text(hint).text_color_opt(colour);
    let field = ui.add(field.desired_width(150.0)).labelled_by(label.id);
    if field.changed() {
        ui.data_mut(|data| data.insert_temp(id, text));
    } else if let Some(refusal) = refusal {
        field.on_hover_text(refusal);
    } else if draft.is_some() && !field.has_focus() {
        *value = Some(text.trim().to_owned()).filter(|text| !text.is_empty());
        ui.data_mut(|data| data.remove::<String>(id));
    }
    ui.end_row();
}

/// A row for a file that may be left out.
pub fn file(
    ui: &mut Ui,
    name: &str,
    path: &mut Option<PathBuf>,
    purpose: Purpose,
    queue: &mut Vec<Command>,
) {
    ui.label(name);
    ui.horizontal(|ui| match &path {
        Some(chosen) if removable(ui, chosen) => *path = None,
        Some(_) => {}
        None => {
            if ui
                .button("Choose…")
                .accessible_name(format!("Choose {}", name.to_lowercase()))
                .clicked()
            {
                queue.push(Command::Choose(purpose));
            }
        }
    });
    ui.end_row();
}

/// A box that is ticked while a name is in a list.
pub fn listed_name(ui: &mut Ui, label: &str, name: &str, list: &mut Vec<String>) {
    let mut is_listed = list.iter().any(|each| each == name);
    if ui.checkbox(&mut is_listed, label).changed() {
        list.retain(|each| each != name);
        list.extend(is_listed.then(|| name.to_owned()));
    }
}

/// A field for any number, which takes effect when it is left.
pub fn number_field(value: &mut f64) -> DragValue<'_> {
    let speed = if *value == 0.0 { 0.001 } else { value.abs() / 200.0 };
    DragValue::new(value)
        .speed(speed)
        .custom_formatter(|it, _| number(it))
        .update_while_editing(false)
}

/// A list of the model's layers. Says whether another has been chosen.
pub fn layer_list(ui: &mut Ui, name: &str, chosen: &mut String, model: &Model) -> bool {
    let list = ComboBox::from_id_salt(name).selected_text(&*chosen).width(60.0).show_ui(ui, |ui| {
        let names = Layer::all(model).into_iter().map(|layer| layer.name);
        names.filter(|name| ui.selectable_value(chosen, name.clone(), name).changed()).count() > 0
    });
    list.response.accessible_name(name);
    list.inner == Some(true)
}
