//! The start page: unsaved work, recent files and the gallery.

use camelot_run::examples::{ALL, Example};
use eframe::egui::{
    self, Align2, Color32, ColorImage, FontId, Rect, RichText, Role, ScrollArea, Sense,
    TextureHandle, Ui, WidgetInfo, pos2, vec2,
};

use crate::command::{Button, Command, Purpose};
use crate::document::{Document, file_name};
use crate::store::SavedWork;
use crate::theme::section;

const CARD_WIDTH: f32 = 196.0;

#[derive(Default)]
pub struct StartState {
    pub saved_work: SavedWork,
    /// The examples' pictures, once they have been shown.
    gallery: Vec<TextureHandle>,
    /// A draft that the user has asked to discard, until that is confirmed.
    discarding: Option<u128>,
}

/// `open` is the document behind the page.
pub fn show(
    ui: &mut Ui,
    state: &mut StartState,
    open: Option<&Document>,
    queue: &mut Vec<Command>,
) {
    ui.horizontal_top(|ui| {
        ui.add_space(12.0);
        ui.allocate_ui_with_layout(
            vec2(230.0, ui.available_height()),
            egui::Layout::top_down_justified(egui::Align::LEFT),
            |ui| {
                ui.set_width(230.0);
                ScrollArea::vertical()
                    .id_salt("files")
                    .show(ui, |ui| files(ui, state, open, queue));
            },
        );
        ui.add_space(16.0);
        ui.vertical(|ui| {
            ScrollArea::vertical()
                .id_salt("gallery")
                .auto_shrink(false)
                .show(ui, |ui| gallery(ui, state, queue))
        });
    });
}

fn files(ui: &mut Ui, state: &mut StartState, open: Option<&Document>, queue: &mut Vec<Command>) {
    ui.add_space(10.0);
    ui.label(RichText::new("camelot").size(30.0).strong());
    ui.weak("Cellular automata on real maps");
    ui.add_space(12.0);
    for (label, button) in [
        ("New model", Button::New),
        ("Open a file…", Button::Open),
        ("Read the manual", Button::Help),
    ] {
        if ui.button(label).clicked() {
            queue.push(Command::Button(button));
        }
    }
    if open.is_some_and(|document| ui.button(format!("Back to {}", document.name())).clicked()) {
        queue.push(Command::BackToDocument);
    }
    let drafts: Vec<_> = state
        .saved_work
        .drafts
        .iter()
        .filter(|it| open.is_none_or(|open| open.id != it.id))
        .collect();
    if !drafts.is_empty() {
        section(ui, "Unsaved work");
    }
    for draft in drafts {
        ui.horizontal(|ui| {
            let discard = ui.small_button("✕").accessible_name(format!("Discard {}", draft.name()));
            let is_asked = state.discarding == Some(draft.id);
            if discard.on_hover_text("Discard").clicked() {
                state.discarding = Some(draft.id);
            }
            if is_asked {
                if ui.button("Keep it").clicked() {
                    state.discarding = None;
                }
                let words = RichText::new("Discard for good").color(ui.visuals().error_fg_color);
                if ui.button(words).clicked() {
                    queue.push(Command::Discard(draft.id));
                }
                return;
            }
            let restore = ui.add(egui::Button::new(format!("Restore {}", draft.name())).truncate());
            if restore.on_hover_text(draft.model.display().to_string()).clicked() {
                queue.push(Command::Opened(draft.clone().into()));
            }
        });
    }
    if !state.saved_work.recent.is_empty() {
        section(ui, "Recent");
    }
    for path in &state.saved_work.recent {
        let item = ui
            .add(egui::Button::selectable(false, file_name(path)).truncate())
            .on_hover_text(path.display().to_string());
        if item.clicked() {
            queue.push(Command::Chosen(Purpose::Open, path.clone()));
        }
    }
}

fn gallery(ui: &mut Ui, state: &mut StartState, queue: &mut Vec<Command>) {
    if state.gallery.is_empty() {
        let load = |example: &Example| {
            ui.ctx().load_texture(example.name, picture(example.picture), Default::default())
        };
        state.gallery = ALL.iter().map(load).collect();
    }
    section(ui, "Examples");
    let (gap, room) = (12.0, ui.available_width() - 14.0);
    let columns = ((room + gap) / (CARD_WIDTH + gap)).clamp(1.0, 6.0) as usize;
    let width = (room + gap) / columns as f32 - gap;
    ui.spacing_mut().item_spacing = vec2(gap, gap);
    for (examples, pictures) in ALL.chunks(columns).zip(state.gallery.chunks(columns)) {
        ui.horizontal(|ui| {
            let chosen = examples
                .iter()
                .zip(pictures)
                .filter(|(example, picture)| card(ui, example, picture, width));
            queue.extend(chosen.map(|(example, _)| Command::OpenExample(example)));
        });
    }
}

fn card(ui: &mut Ui, example: &Example, picture: &TextureHandle, width: f32) -> bool {
    let height = (0.42 * width).round();
    let (area, response) = ui.allocate_exact_size(vec2(width, height + 44.0), Sense::click());
    response.widget_info(|| WidgetInfo::labeled(Role::Button, true, example.title));
    let (visuals, painter) = (ui.style().interact(&response), ui.painter_at(area.expand(2.0)));
    painter.rect_filled(area, 5, ui.visuals().extreme_bg_color);
    let shown = (height / width * picture.aspect_ratio()).min(1.0);
    let part = Rect::from_center_size(pos2(0.5, 0.5), vec2(1.0, shown));
    egui::Image::new(picture)
        .uv(part)
        .corner_radius(egui::CornerRadius { nw: 5, ne: 5, sw: 0, se: 0 })
        .tint(Color32::WHITE)
        .paint_at(ui, area.with_max_y(area.top() + height));
    let line = |down: f32, text: &str, size: f32, colour| {
        painter.text(
            area.min + vec2(9.0, height + down),
            Align2::LEFT_TOP,
            text,
            FontId::proportional(size),
            colour,
        )
    };
    line(6.0, example.title, 14.0, ui.visuals().strong_text_color());
    line(25.0, example.about, 11.5, ui.visuals().weak_text_color());
    let outline = if response.hovered() || response.has_focus() {
        visuals.bg_stroke
    } else {
        ui.visuals().window_stroke
    };
    painter.rect_stroke(area, 5, outline, egui::StrokeKind::Inside);
    response.on_hover_cursor(egui::CursorIcon::PointingHand).clicked()
}

fn picture(file: &[u8]) -> ColorImage {
    let mut decoder = png::Decoder::new(std::io::Cursor::new(file));
    decoder.set_transformations(png::Transformations::normalize_to_color8());
    let mut reader = decoder.read_info().expect("the pictures are built in");
    let mut pixels = vec![0; reader.output_buffer_size().unwrap_or(0)];
    let frame = reader.next_frame(&mut pixels).expect("the pictures are built in");
    ColorImage::from_rgb([frame.width as usize, frame.height as usize], &pixels)
}
