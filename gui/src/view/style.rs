//! How an overlay is drawn, and the words for that in a run file.

use camelot_rasters::ColourMap;
use camelot_run::words::exact;
use eframe::egui::Color32;

#[derive(Clone, Copy, PartialEq)]
pub struct Style {
    pub is_shown: bool,
    /// In percent. Of a mask, that of its inside: its outline is opaque.
    pub opacity: u8,
    /// The first is for a mask, and the others for values.
    pub colour: Color32,
    pub colours: ColourMap,
    pub range: Option<[f64; 2]>,
}

impl Style {
    /// A colour as faint as the opacity has it.
    pub fn faded(&self, colour: Color32) -> Color32 {
        colour.gamma_multiply(f32::from(self.opacity) / 100.0)
    }

    /// Takes words such as `40%`, `#ff3c3c`, `magma`, `0:2.5` and `hidden`.
    pub fn read(&mut self, words: &str) -> Option<()> {
        for word in words.to_lowercase().split_whitespace() {
            if let Some(percent) = word.strip_suffix('%') {
                self.opacity = percent.parse().ok().filter(|&percent| percent <= 100)?;
            } else if let Some((low, high)) = word.split_once(':') {
                let [low, high]: [f64; 2] = [low.parse().ok()?, high.parse().ok()?];
                self.range = Some((low < high).then_some([low, high])?);
            } else if word.starts_with('#') {
                self.colour = Color32::from_hex(word).ok()?.to_opaque();
            } else if word == "hidden" {
                self.is_shown = false;
            } else {
                self.colours = word.parse().ok()?;
            }
        }
        Some(())
    }

    /// The words that make this of the usual style.
    pub fn words(&self, usual: &Style) -> String {
        let [red, green, blue, _] = self.colour.to_array();
        let words = [
            (self.opacity != usual.opacity).then(|| format!("{}%", self.opacity)),
            (self.colour != usual.colour).then(|| format!("#{red:02x}{green:02x}{blue:02x}")),
            (self.colours != usual.colours).then(|| self.colours.to_string()),
            self.range.map(|range| range.map(exact).join(":")),
            (!self.is_shown).then(|| "hidden".into()),
        ];
        words.into_iter().flatten().collect::<Vec<_>>().join(" ")
    }
}
