//! Colours CARPET text, however unfinished it is.

use std::ops::Range;

use carpet_lang::analysis::{Highlight, highlights};
use eframe::egui::text::LayoutJob;
use eframe::egui::{Stroke, TextFormat, TextStyle, Ui};

use crate::theme::accent;

#[derive(Clone, Copy, PartialEq)]
pub enum Mark {
    Error,
    Warning,
    Found,
}

/// Later marks cover earlier ones. They are in bytes, and may be out of date.
pub fn highlighted(ui: &Ui, text: &str, marks: &[(Range<usize>, Mark)]) -> LayoutJob {
    let mut styles = vec![(None, None); text.len()];
    for (bytes, highlight) in highlights(text) {
        styles[bytes].fill((Some(highlight), None));
    }
    for (bytes, mark) in marks.iter().filter(|(bytes, _)| text.get(bytes.clone()).is_some()) {
        styles[bytes.clone()].iter_mut().for_each(|style| style.1 = Some(*mark));
    }
    let (mut job, mut start, visuals) = (LayoutJob::default(), 0, ui.visuals());
    for run in styles.chunk_by(|a, b| a == b) {
        let colour = match run[0].0 {
            None => visuals.text_color(),
            Some(Highlight::Comment) => visuals.weak_text_color(),
            Some(Highlight::Keyword) => accent(ui, 0),
            Some(Highlight::Number) => accent(ui, 1),
            Some(Highlight::Text) => accent(ui, 2),
            Some(Highlight::Carpet) => accent(ui, 4),
            Some(Highlight::OwnSubstate) => accent(ui, 5),
        };
        let mut format = TextFormat::simple(TextStyle::Monospace.resolve(ui.style()), colour);
        if let Some(mark) = run[0].1 {
            let colour =
                [visuals.error_fg_color, visuals.warn_fg_color, accent(ui, 1)][mark as usize];
            format.background = colour.gamma_multiply(0.25);
            format.underline = Stroke::new(if mark == Mark::Found { 0.0 } else { 1.5 }, colour);
        }
        job.append(&text[start..][..run.len()], 0.0, format);
        start += run.len();
    }
    if text.is_empty() {
        job.append(
            "",
            0.0,
            TextFormat::simple(TextStyle::Monospace.resolve(ui.style()), visuals.text_color()),
        );
    }
    job
}
