//! Under the side panel: the notes and warnings of the run, its cells that are not finite, and a
//! deadline that it will miss.

use camelot_run::words::{count, duration};
use eframe::egui::{Frame, Label, Panel, RichText, ScrollArea, Ui};

use crate::engine::{MessageKind, NotFinite, Status};
use crate::messages::Messages;

/// They take up to this part of the side panel's height.
const LARGEST_SHARE: f32 = 0.35;

pub fn show(ui: &mut Ui, messages: &mut Messages, status: Option<&Status>) {
    let not_finite = status.into_iter().flat_map(|status| &status.not_finite);
    let warnings: Vec<_> =
        not_finite.map(not_finite_text).chain(status.and_then(deadline_text)).collect();
    if warnings.is_empty() && messages.notes().next().is_none() {
        return;
    }
    let (height, mut dismissed) = (LARGEST_SHARE * ui.available_height(), None);
    let (text_colour, warn_colour) = (ui.visuals().text_color(), ui.visuals().warn_fg_color);
    let list = |ui: &mut Ui| {
        for text in &warnings {
            ui.colored_label(warn_colour, format!("⚠ {text}"));
        }
        for (tone, text) in messages.notes() {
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
        messages.dismiss(text);
    }
}

fn not_finite_text(NotFinite { substate, step, nans, infinities }: &NotFinite) -> String {
    let kinds = [(nans, "NaN"), (infinities, "infinite")].into_iter().filter(|kind| *kind.0 > 0);
    let kinds: Vec<_> = kinds
        .map(|(&cells, kind)| format!("{kind} in {}", count(cells as usize, "cell")))
        .collect();
    format!("At step {step}, {substate} is {}", kinds.join(" and "))
}

fn deadline_text(status: &Status) -> Option<String> {
    let (deadline, forecast) = (status.rules.deadline()?, status.forecast?);
    (forecast.seconds + forecast.low > deadline).then(|| {
        let [deadline, needed] = [deadline, forecast.total()].map(duration);
        format!(
            "The deadline of {deadline} cannot be met: the steps take about {needed} on these nodes"
        )
    })
}
