//! Colours CARPET text, however unfinished it is.

use std::ops::Range;

use eframe::egui::text::LayoutJob;
use eframe::egui::{Stroke, TextFormat, TextStyle, Ui};

use crate::theme::accent;

const C_WORDS: &str = "break case char const continue default do double else enum float for if int long \
    return short signed static switch typedef unsigned void while";
const CARPET_WORDS: &str = "autonomic boundary cadef clock dimension domain init neighbor neighbour parameter \
    process radius region setup state steering update record step";

#[derive(Clone, Copy, PartialEq)]
enum Kind {
    Plain,
    Comment,
    /// Its place among the inks.
    Inked(usize),
}

#[derive(Clone, Copy, PartialEq)]
pub enum Mark {
    Error,
    Warning,
    Found,
}

/// Later marks cover earlier ones. They are in bytes, and may be out of date.
pub fn highlighted(ui: &Ui, text: &str, marks: &[(Range<usize>, Mark)]) -> LayoutJob {
    let mut styles = Vec::with_capacity(text.len());
    while styles.len() < text.len() {
        let (length, kind) = token(&text[styles.len()..]);
        styles.resize(styles.len() + length, (kind, None));
    }
    for (bytes, mark) in marks.iter().filter(|(bytes, _)| text.get(bytes.clone()).is_some()) {
        styles[bytes.clone()].iter_mut().for_each(|style| style.1 = Some(*mark));
    }
    let (mut job, mut start, visuals) = (LayoutJob::default(), 0, ui.visuals());
    for run in styles.chunk_by(|a, b| a == b) {
        let colour = match run[0].0 {
            Kind::Plain => visuals.text_color(),
            Kind::Comment => visuals.weak_text_color(),
            Kind::Inked(index) => accent(ui, index),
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

/// The length and the kind of the first piece of a text that is not empty.
fn token(text: &str) -> (usize, Kind) {
    let first = text.chars().next().expect("it is not empty");
    let rest = &text[first.len_utf8()..];
    let until =
        |end: &dyn Fn(char) -> bool| first.len_utf8() + rest.find(end).unwrap_or(rest.len());
    let word = || until(&|letter| !letter.is_alphanumeric() && letter != '_');
    match first {
        '/' if rest.starts_with('/') => (until(&|letter| letter == '\n'), Kind::Comment),
        '/' if rest.starts_with('*') => {
            (text[2..].find("*/").map_or(text.len(), |end| end + 4), Kind::Comment)
        }
        '#' => (word(), Kind::Inked(4)),
        '"' | '\'' => {
            (text.len().min(until(&|letter| letter == first || letter == '\n') + 1), Kind::Inked(2))
        }
        '0'..='9' => (until(&|letter| !letter.is_alphanumeric() && letter != '.'), Kind::Inked(1)),
        _ if first.is_alphabetic() || first == '_' => {
            let (name, is_among) =
                (&text[..word()], |words: &str| words.split(' ').any(|it| it == &text[..word()]));
            let kind = match () {
                _ if is_among(C_WORDS) => Kind::Inked(0),
                _ if is_among(CARPET_WORDS)
                    || name.starts_with("cpt_")
                    || name.starts_with("region_") =>
                {
                    Kind::Inked(4)
                }
                _ if name.starts_with("cell_") => Kind::Inked(5),
                _ => Kind::Plain,
            };
            (name.len(), kind)
        }
        _ => (first.len_utf8(), Kind::Plain),
    }
}
