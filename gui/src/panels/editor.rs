//! The CARPET editor.

use std::ops::Range;

use carpet_lang::analysis::Completions;
use carpet_lang::diagnostic::Severity;
use eframe::egui::text::{CCursor, CCursorRange};
use eframe::egui::{
    self, Align, Align2, Id, Key, Panel, RichText, ScrollArea, TextEdit, TextStyle, Ui, pos2,
};

use super::highlight::{Mark, highlighted};
use super::typing::Typing;
use crate::command::{Button, Checked, Command};

#[derive(Default)]
pub struct EditorState {
    /// While the search field shows.
    search: Option<String>,
    /// Which of the matches was last gone to.
    current: usize,
    pub wants_search: bool,
    jump: Option<Jump>,
    /// The completions on offer, and which is chosen.
    pub(super) offer: Option<(Completions, usize)>,
}

/// A part of the text to select and scroll to.
struct Jump {
    bytes: Range<usize>,
    /// Whether the text then takes the keyboard.
    takes_keys: bool,
}

pub struct Editor<'a> {
    pub state: &'a mut EditorState,
    /// Tells the document from others.
    pub id: u128,
    pub text: &'a mut String,
    pub checked: Option<&'a Checked>,
    /// Whether the text is another rule than the one that runs.
    pub has_new_rule: bool,
}

pub fn show(ui: &mut Ui, editor: Editor, queue: &mut Vec<Command>) {
    let is_sound = editor.checked.is_some_and(|checked| checked.model.is_some());
    let found = ui.horizontal(|ui| {
        let apply = ui.add_enabled(is_sound && editor.has_new_rule, egui::Button::new("Apply"));
        let apply = apply.on_hover_text("Go on under this rule, and keep the grid (Ctrl+Enter)");
        if apply.clicked() {
            queue.push(Command::Button(Button::Apply));
        }
        search(ui, editor.state, editor.text)
    });
    let mut marks: Vec<_> = found.inner.into_iter().map(|bytes| (bytes, Mark::Found)).collect();
    if let Some(checked) = editor.checked {
        Panel::bottom("problems")
            .frame(egui::Frame::new().inner_margin(4))
            .show(ui, |ui| problems(ui, checked, editor.state));
        let own = checked
            .diagnostics
            .iter()
            .rev()
            .filter(|it| it.span.file == 0 && checked.text == *editor.text);
        marks.extend(own.map(|it| {
            let start = it.span.start as usize;
            (
                start..(it.span.end as usize).max(start + 1),
                if it.severity == Severity::Error { Mark::Error } else { Mark::Warning },
            )
        }));
    }
    let well = egui::Frame::new().fill(ui.visuals().extreme_bg_color);
    well.show(ui, |ui| {
        ScrollArea::both().auto_shrink(false).show(ui, |ui| text(ui, editor, &marks))
    });
}

/// Gives the matches.
fn search(ui: &mut Ui, state: &mut EditorState, text: &str) -> Vec<Range<usize>> {
    if ui.selectable_label(state.search.is_some(), "Find").clicked() {
        state.wants_search = state.search.take().is_none();
    }
    let is_opening = std::mem::take(&mut state.wants_search);
    if is_opening {
        state.search.get_or_insert_default();
    }
    let Some(words) = &mut state.search else { return Vec::new() };
    let field = ui.add(TextEdit::singleline(words).desired_width(150.0)).accessible_name("Search");
    let (haystack, needle) = (text.to_ascii_lowercase(), words.to_ascii_lowercase());
    let places = haystack.match_indices(&needle).map(|(at, it)| at..at + it.len());
    let found: Vec<_> = if needle.is_empty() { Vec::new() } else { places.collect() };
    let is_entered = field.lost_focus() && ui.input(|input| input.key_pressed(Key::Enter));
    let [back, on] = [("▲", "Previous match"), ("▼", "Next match")]
        .map(|(sign, name)| ui.small_button(sign).accessible_name(name).clicked());
    if is_opening || is_entered {
        field.request_focus();
    } else if field.lost_focus() && ui.input(|input| input.key_pressed(Key::Escape)) {
        state.search = None;
    }
    let shift =
        usize::from(on || is_entered) + found.len() - usize::from(back && !found.is_empty());
    state.current = if field.changed() { 0 } else { (state.current + shift) % found.len().max(1) };
    if field.changed() || back || on || is_entered {
        state.jump =
            found.get(state.current).map(|bytes| Jump { bytes: bytes.clone(), takes_keys: false });
    }
    if !needle.is_empty() {
        ui.weak(if found.is_empty() {
            "none".into()
        } else {
            format!("{} of {}", state.current + 1, found.len())
        });
    }
    found
}

fn problems(ui: &mut Ui, Checked { diagnostics, sources, .. }: &Checked, state: &mut EditorState) {
    if diagnostics.is_empty() {
        ui.weak("No errors");
    }
    ScrollArea::vertical().max_height(120.0).auto_shrink([false, true]).show(ui, |ui| {
        for each in diagnostics.iter().take(50) {
            let place = if each.span.file == 0 {
                format!("Line {}", sources.line(each.span))
            } else {
                sources.place(each.span)
            };
            let help = each.help.as_ref().map(|help| format!(" ({help})")).unwrap_or_default();
            let colour = if each.severity == Severity::Error {
                ui.visuals().error_fg_color
            } else {
                ui.visuals().warn_fg_color
            };
            let text = RichText::new(format!("{place}: {}{help}", each.message)).color(colour);
            if ui.add(egui::Button::selectable(false, text).wrap()).clicked() && each.span.file == 0
            {
                state.jump = Some(Jump {
                    bytes: each.span.start as usize..each.span.end as usize,
                    takes_keys: true,
                });
            }
        }
    });
}

fn text(ui: &mut Ui, editor: Editor, marks: &[(Range<usize>, Mark)]) {
    let (id, font) = (Id::unique(("model", editor.id)), TextStyle::Monospace.resolve(ui.style()));
    let index = editor.checked.map(|checked| &checked.index);
    let mut typing = Typing { id, text: editor.text, state: editor.state, index };
    typing.before(ui);
    let text = &mut *typing.text;
    let gutter = 16.0 + 7.3 * (text.lines().count() + 1).to_string().len().max(2) as f32;
    let mut layouter = |ui: &Ui, text: &dyn egui::TextBuffer, _: f32| {
        let job = highlighted(ui, text.as_str(), marks);
        ui.fonts_mut(|fonts| fonts.layout_job(job))
    };
    let margin = egui::Margin { left: gutter as i8, right: 8, top: 6, bottom: 6 };
    let mut output = TextEdit::multiline(text)
        .id(id)
        .code_editor()
        .frame(egui::Frame::new().inner_margin(margin))
        .desired_width(f32::INFINITY)
        .min_size(ui.available_size())
        .layouter(&mut layouter)
        .show(ui);
    typing.after(ui, &output);
    let text = &*editor.text;
    let response = egui::Response::clone(&output.response).accessible_name("Model text");
    let line_of =
        |byte: usize| text.as_bytes().iter().take(byte).filter(|&&it| it == b'\n').count();
    let faulty: Vec<_> = marks
        .iter()
        .filter(|mark| mark.1 == Mark::Error)
        .map(|mark| line_of(mark.0.start))
        .collect();
    for (line, row) in output.galley.rows.iter().enumerate() {
        let corner = pos2(output.galley_pos.x - 10.0, output.galley_pos.y + row.pos.y);
        if ui.clip_rect().y_range().expand(20.0).contains(corner.y) {
            let colour = if faulty.contains(&line) {
                ui.visuals().error_fg_color
            } else {
                ui.visuals().weak_text_color().gamma_multiply(0.75)
            };
            ui.painter().text(corner, Align2::RIGHT_TOP, line + 1, font.clone(), colour);
        }
    }
    if let Some(Jump { bytes, takes_keys }) = editor.state.jump.take() {
        let [start, end] = [bytes.start, bytes.end]
            .map(|at| CCursor::new(text[..text.floor_char_boundary(at)].chars().count()));
        ui.scroll_to_rect(
            output
                .galley
                .pos_from_cursor(start)
                .translate(output.galley_pos.to_vec2())
                .expand2(egui::vec2(80.0, 0.0)),
            Some(Align::Center),
        );
        output.state.cursor.set_char_range(Some(CCursorRange::two(start, end)));
        output.state.store(ui.ctx(), response.id);
        if takes_keys {
            response.request_focus();
        }
    }
}
