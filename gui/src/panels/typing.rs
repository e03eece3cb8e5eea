//! Helps with typing a model: completion, indenting, and what a name means.

use std::ops::Range;

use carpet_lang::analysis::{Completions, Index, indent_of_closing_brace, indent_of_new_line};
use eframe::egui::text::{CCursor, CCursorRange};
use eframe::egui::text_edit::{TextEditOutput, TextEditState};
use eframe::egui::{self, Event, Id, Key, Modifiers, RichText, Ui};

use super::editor::EditorState;

/// The completions that show at a time.
const MOST_SHOWN: usize = 8;
/// Completions are offered unasked from so many letters on.
const FEWEST_LETTERS: usize = 2;

/// The editor with this id, and its text.
pub struct Typing<'a> {
    pub id: Id,
    pub text: &'a mut String,
    pub state: &'a mut EditorState,
    pub index: Option<&'a Index>,
}

impl Typing<'_> {
    /// Takes the keys that choose a completion, before the text field can.
    pub fn before(&mut self, ui: &Ui) {
        let has_focus = ui.memory(|memory| memory.has_focus(self.id));
        let takes =
            |modifiers, key| has_focus && ui.input_mut(|input| input.consume_key(modifiers, key));
        if takes(Modifiers::CTRL, Key::Space) {
            self.offer(ui, 0);
        }
        let Some((Completions { choices, .. }, chosen)) = &mut self.state.offer else { return };
        let pressed = |key| takes(Modifiers::NONE, key);
        let shift = usize::from(pressed(Key::ArrowDown)) + choices.len()
            - usize::from(pressed(Key::ArrowUp));
        *chosen = (*chosen + shift) % choices.len();
        if pressed(Key::Tab) || pressed(Key::Enter) {
            self.accept(ui);
        } else if ui.input(|input| input.key_pressed(Key::Escape)) {
            // Escape has taken the keys from the text field, too.
            self.state.offer = None;
            ui.memory_mut(|memory| memory.request_focus(self.id));
        }
    }

    /// Follows what has been typed, and shows the completions and the name under the pointer.
    pub fn after(&mut self, ui: &Ui, output: &TextEditOutput) {
        if output.response.changed() {
            let last = ui.input(|input| input.events.iter().rfind(|it| is_typed(it)).cloned());
            match last {
                Some(Event::Key { key: Key::Enter, .. }) => self.indent_new_line(ui),
                Some(Event::Text(text)) if text == "}" => self.indent_brace(ui),
                Some(Event::Text(_)) => self.offer(ui, FEWEST_LETTERS),
                Some(Event::Key { key: Key::Backspace, .. }) if self.state.offer.is_some() => {
                    self.offer(ui, 1)
                }
                _ => self.state.offer = None,
            }
        }
        let cursor = self.cursor(ui);
        self.state.offer.take_if(|(offer, _)| Some(offer.replaced.end) != cursor);
        if self.state.offer.is_some() {
            self.show_offer(ui, output);
        } else if let (Some(pointer), Some(index)) = (output.response.hover_pos(), self.index) {
            let place = output.galley.cursor_from_pos(pointer - output.galley_pos);
            let is_near = output
                .galley
                .pos_from_cursor(place)
                .expand(6.0)
                .contains(pointer - output.galley_pos.to_vec2());
            if is_near
                && index.sources.files[0].text == *self.text
                && let Some(found) = index.describe(self.byte_at(place))
            {
                egui::Response::clone(&output.response).on_hover_ui_at_pointer(|ui| {
                    ui.monospace(found.declaration);
                    ui.label(found.documentation.replace('`', ""));
                });
            }
        }
    }

    fn byte_at(&self, cursor: CCursor) -> usize {
        self.text.char_indices().nth(cursor.index.into()).map_or(self.text.len(), |it| it.0)
    }

    fn cursor(&self, ui: &Ui) -> Option<usize> {
        Some(self.byte_at(TextEditState::load(ui.ctx(), self.id)?.cursor.char_range()?.single()?))
    }

    /// Leaves the cursor after the new text.
    fn replace(&mut self, ui: &Ui, bytes: Range<usize>, new: &str) {
        let end = self.text[..bytes.start].chars().count() + new.chars().count();
        self.text.replace_range(bytes, new);
        let mut state = TextEditState::load(ui.ctx(), self.id).unwrap_or_default();
        state.cursor.set_char_range(Some(CCursorRange::one(CCursor::new(end))));
        state.store(ui.ctx(), self.id);
        self.state.offer = None;
        ui.ctx().request_repaint();
    }

    /// Offers nothing for a word that is whole, or has fewer letters and follows no `.` or `]`.
    fn offer(&mut self, ui: &Ui, fewest_letters: usize) {
        let found =
            self.index.zip(self.cursor(ui)).map(|(index, at)| index.complete(self.text, at));
        let is_wanted = |Completions { replaced, choices }: &Completions| {
            let (before, typed) = (&self.text[..replaced.start], &self.text[replaced.clone()]);
            let is_begun = typed.len() >= fewest_letters
                || before.ends_with('.')
                || before.ends_with(']') && typed == "_";
            is_begun
                && !choices.is_empty()
                && (fewest_letters == 0 || choices.iter().all(|it| it.text != typed))
        };
        self.state.offer = found.filter(is_wanted).map(|offer| (offer, 0));
    }

    fn accept(&mut self, ui: &Ui) {
        if let Some((Completions { replaced, choices }, chosen)) = self.state.offer.take()
            && self.text.get(replaced.clone()).is_some()
        {
            self.replace(ui, replaced, &choices[chosen].text);
            ui.memory_mut(|memory| memory.request_focus(self.id));
        }
    }

    fn show_offer(&mut self, ui: &Ui, output: &TextEditOutput) {
        let Some((Completions { replaced, choices }, chosen)) = &mut self.state.offer else {
            return;
        };
        let start = CCursor::new(
            self.text[..self.text.floor_char_boundary(replaced.start)].chars().count(),
        );
        let line = output.galley.pos_from_cursor(start).translate(output.galley_pos.to_vec2());
        // Near the window's foot, the list would be pushed up over the line.
        let (pivot, corner) = match line.bottom() > 0.6 * ui.ctx().content_rect().bottom() {
            true => (egui::Align2::LEFT_BOTTOM, line.left_top()),
            false => (egui::Align2::LEFT_TOP, line.left_bottom()),
        };
        let (first, mut is_clicked) = (chosen.saturating_sub(MOST_SHOWN - 1), false);
        egui::Area::new(self.id.with("completions"))
            .order(egui::Order::Foreground)
            .pivot(pivot)
            .fixed_pos(corner)
            .show(ui.ctx(), |ui| {
                egui::Frame::popup(ui.style()).show(ui, |ui| {
                    ui.style_mut().wrap_mode = Some(egui::TextWrapMode::Extend);
                    egui::Grid::new("choices").show(ui, |ui| {
                        for (place, choice) in
                            choices.iter().enumerate().skip(first).take(MOST_SHOWN)
                        {
                            let label = ui.selectable_label(
                                place == *chosen,
                                RichText::new(&choice.text).monospace(),
                            );
                            if label.clicked() {
                                (*chosen, is_clicked) = (place, true);
                            }
                            ui.weak(choice.detail.chars().take(48).collect::<String>());
                            ui.end_row();
                        }
                    });
                });
            });
        if is_clicked {
            self.accept(ui);
        }
    }

    fn indent_new_line(&mut self, ui: &Ui) {
        let Some(at) = self.cursor(ui) else { return };
        let (before, after) = self.text.split_at(at);
        let rest = after.trim_start_matches([' ', '\t']);
        let indent = match indent_of_closing_brace(before) {
            Some(indent) if rest.starts_with('}') => indent.into(),
            _ => indent_of_new_line(before),
        };
        self.replace(ui, at..self.text.len() - rest.len(), &indent);
    }

    fn indent_brace(&mut self, ui: &Ui) {
        let Some(at) = self.cursor(ui) else { return };
        let before =
            self.text[..at].strip_suffix('}').unwrap_or_default().trim_end_matches([' ', '\t']);
        if let (true, Some(indent)) = (before.ends_with('\n'), indent_of_closing_brace(before)) {
            self.replace(ui, before.len()..at, &format!("{indent}}}"));
        }
    }
}

fn is_typed(event: &Event) -> bool {
    matches!(
        event,
        Event::Text(_) | Event::Key { key: Key::Enter | Key::Backspace, pressed: true, .. }
    )
}
