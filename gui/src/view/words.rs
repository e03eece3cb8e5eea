//! The words with which a run file says how a pane or an overlay is drawn.

use camelot_run::interval;
use camelot_run::words::exact;
use eframe::egui::Color32;

use super::{Overlay, Pane};

impl Pane {
    /// Takes a layer's name, and words such as `>0.01`, `log`, `magma`, `0:2.5` and `'Depth (m)'`.
    pub fn read(text: &str, of_layer: impl FnOnce(String) -> Pane) -> Option<Pane> {
        let (words, label) = split_label(text)?;
        let mut words = words.split_whitespace();
        let mut pane = Pane { label, ..of_layer(words.next()?.into()) };
        for word in words.map(str::to_lowercase) {
            if let Some(level) = word.strip_prefix('>') {
                pane.threshold = Some(level.parse().ok().filter(|&level| level >= 0.0)?);
            } else if word.contains(':') {
                pane.range = Some(interval(&word)?);
            } else if word == "log" {
                pane.is_logarithmic = true;
            } else {
                pane.colours = word.parse().ok()?;
            }
        }
        Some(pane)
    }

    /// The words that make this of a new pane of its kind.
    pub fn words(&self, new: &Pane) -> String {
        let words = [
            Some(self.layer.clone()),
            self.threshold.map(|level| format!(">{}", exact(level))),
            self.is_logarithmic.then(|| "log".into()),
            (self.colours != new.colours).then(|| self.colours.to_string()),
        ];
        joined(words, self.range, &self.label)
    }
}

impl Overlay {
    /// Takes words such as `40%`, `#ff3c3c`, `magma`, `0:2.5`, `hidden` and `'Roads'`.
    pub fn read_style(&mut self, text: &str) -> Option<()> {
        let ((words, label), style) = (split_label(text)?, &mut self.style);
        for word in words.to_lowercase().split_whitespace() {
            if let Some(percent) = word.strip_suffix('%') {
                style.opacity = percent.parse().ok().filter(|&percent| percent <= 100)?;
            } else if word.contains(':') {
                style.range = Some(interval(word)?);
            } else if word.starts_with('#') {
                style.colour = Color32::from_hex(word).ok()?.to_opaque();
            } else if word == "hidden" {
                style.is_shown = false;
            } else {
                style.colours = word.parse().ok()?;
            }
        }
        self.label = label;
        Some(())
    }

    /// The words that make this of an overlay that has just been added.
    pub fn words(&self, new: &Overlay) -> String {
        let (own, usual) = (self.style, new.style);
        let [red, green, blue, _] = own.colour.to_array();
        let words = [
            (own.opacity != usual.opacity).then(|| format!("{}%", own.opacity)),
            (own.colour != usual.colour).then(|| format!("#{red:02x}{green:02x}{blue:02x}")),
            (own.colours != usual.colours).then(|| own.colours.to_string()),
            (!own.is_shown).then(|| "hidden".into()),
        ];
        joined(words, own.range, &self.label)
    }
}

/// A label comes last, so it can hold quotes itself.
fn split_label(text: &str) -> Option<(&str, String)> {
    match text.split_once('\'') {
        Some((words, rest)) => Some((words, rest.trim_end().strip_suffix('\'')?.into())),
        None => Some((text, String::new())),
    }
}

fn joined(words: [Option<String>; 4], range: Option<[f64; 2]>, label: &str) -> String {
    let range = range.map(|range| range.map(exact).join(":"));
    let label = (!label.is_empty()).then(|| format!("'{label}'"));
    words.into_iter().chain([range, label]).flatten().collect::<Vec<_>>().join(" ")
}
