//! Colours and spacing, in light and dark.

use eframe::egui::epaint::text::{FontInsert, FontPriority, InsertFontFamily};
use eframe::egui::{
    self, Color32, CornerRadius, FontData, FontFamily, FontId, TextStyle, Theme, Ui, vec2,
};

pub fn install(context: &egui::Context) {
    // For signs, and for letters that the usual fonts lack.
    let families = [FontFamily::Proportional, FontFamily::Monospace];
    let families =
        families.map(|family| InsertFontFamily { family, priority: FontPriority::Lowest });
    context.add_font(FontInsert::new(
        "DejaVu",
        FontData::from_static(camelot_rasters::font()),
        families.into(),
    ));
    context.all_styles_mut(|style| {
        style.spacing.item_spacing = vec2(7.0, 5.0);
        style.spacing.button_padding = vec2(7.0, 3.0);
        style.spacing.interact_size.y = 21.0;
        style.text_styles.insert(TextStyle::Monospace, FontId::monospace(12.0));
        style.text_styles.insert(TextStyle::Small, FontId::proportional(11.0));
        style.visuals.slider_trailing_fill = true;
        // A blinking cursor would keep a paused window drawing.
        style.visuals.text_cursor.blink = false;
        let widgets = &mut style.visuals.widgets;
        for each in [&mut widgets.inactive, &mut widgets.hovered, &mut widgets.active] {
            each.corner_radius = CornerRadius::same(4);
        }
    });
    for (theme, text, panel, well, selection, warning, error) in [
        (
            Theme::Dark,
            212,
            [30, 32, 37],
            [19, 20, 24],
            [36, 92, 150],
            [255, 170, 60],
            [255, 130, 130],
        ),
        (Theme::Light, 30, [244, 245, 247], [255; 3], [176, 210, 245], [160, 70, 0], [180, 15, 25]),
    ] {
        context.style_mut_of(theme, |style| {
            let visuals = &mut style.visuals;
            visuals.widgets.noninteractive.fg_stroke.color = Color32::from_gray(text);
            visuals.widgets.inactive.fg_stroke.color = Color32::from_gray(text);
            (visuals.warn_fg_color, visuals.error_fg_color) = (rgb(warning), rgb(error));
            (visuals.panel_fill, visuals.window_fill) = (rgb(panel), rgb(panel));
            (visuals.extreme_bg_color, visuals.selection.bg_fill) = (rgb(well), rgb(selection));
        });
    }
}

pub fn rgb([red, green, blue]: [u8; 3]) -> Color32 {
    Color32::from_rgb(red, green, blue)
}

/// Colours that are easy to tell apart, for lines, nodes and kinds of word.
pub fn accent(ui: &Ui, index: usize) -> Color32 {
    const INKS: [[[u8; 3]; 2]; 6] = [
        [[20, 100, 185], [105, 175, 255]],
        [[185, 90, 0], [245, 170, 90]],
        [[25, 125, 65], [125, 205, 135]],
        [[190, 45, 55], [255, 125, 125]],
        [[125, 65, 175], [200, 155, 250]],
        [[0, 125, 140], [90, 205, 215]],
    ];
    rgb(INKS[index % INKS.len()][usize::from(ui.visuals().dark_mode)])
}

/// The heading of a part of a panel.
pub fn section(ui: &mut Ui, title: &str) {
    ui.add_space(8.0);
    ui.label(egui::RichText::new(title).strong().size(14.5));
}

/// A message of the library's, whose names stand in backticks.
pub fn plain(message: &str) -> String {
    message.replace('`', "'")
}

#[cfg(test)]
mod tests {
    use super::*;

    /// As the Web Content Accessibility Guidelines define it, which ask for 4.5 in text.
    fn contrast(one: Color32, other: Color32) -> f32 {
        let [one, other] = [one, other]
            .map(egui::Rgba::from)
            .map(|linear| 0.2126 * linear.r() + 0.7152 * linear.g() + 0.0722 * linear.b() + 0.05);
        one.max(other) / one.min(other)
    }

    #[test]
    fn errors_and_warnings_can_be_read_in_both_themes() {
        let context = egui::Context::default();
        install(&context);
        for theme in [Theme::Light, Theme::Dark] {
            let visuals = &context.style_of(theme).visuals;
            for ink in [visuals.error_fg_color, visuals.warn_fg_color] {
                for paper in [visuals.panel_fill, visuals.extreme_bg_color] {
                    assert!(contrast(ink, paper) > 5.0, "{ink:?} on {paper:?}");
                }
            }
        }
    }
}
