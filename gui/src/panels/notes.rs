//! Under the side panel: the notes and warnings of the run, and its cells that are not finite.

use camelot_run::words::count;
use eframe::egui::{Frame, Label, Panel, RichText, ScrollArea, Ui};

use crate::engine::{MessageKind, NotFinite};
use crate::session::Session;

/// They take up to this part of the side panel's height.
const LARGEST_SHARE: f32 = 0.35;

pub fn show(ui: &mut Ui, session: &mut Session) {
    let not_finite = session.status.as_ref().map_or(&[][..], |status| &status.not_finite);
    if not_finite.is_empty() && session.messages.notes().next().is_none() {
        return;
    }
    let (height, mut dismissed) = (LARGEST_SHARE * ui.available_height(), None);
    let (text_colour, warn_colour) = (ui.visuals().text_color(), ui.visuals().warn_fg_color);
    let list = |ui: &mut Ui| {
        for each in not_finite {
            ui.colored_label(warn_colour, format!("⚠ {}", not_finite_text(each)));
        }
        for (tone, text) in session.messages.notes() {
            ui.horizontal_top(|ui| {
                if ui.small_button("✕").accessible_name("Dismiss the note").clicked() {
                    dismissed = Some(text.clone());
                }
                let colour = if *tone == MessageKind::Warning { warn_colour } else { text_colour };
                ui.add(Label::new(RichText::new(text).color(colour)).wrap());
            });
        }
    };
    Panel::bottom("notes").frame(Frame::new().inner_margin(4)).show(ui, |ui| {
        let area = ScrollArea::vertical().max_height(height).min_scrolled_height(height);
        area.auto_shrink([false, true]).show(ui, list)
    });
    if let Some(text) = dismissed {
        session.messages.dismiss(text);
    }
}

fn not_finite_text(NotFinite { substate, step, nans, infinities }: &NotFinite) -> String {
    let kinds = [(nans, "NaN"), (infinities, "infinite")].into_iter().filter(|kind| *kind.0 > 0);
    let kinds: Vec<_> = kinds
        .map(|(&cells, kind)| format!("{kind} in {}", count(cells as usize, "cell")))
        .collect();
    format!("At step {step}, {substate} is {}", kinds.join(" and "))
}
