//! The panes, each with one substate, all looking at the same cells.

use camelot_rasters::ColourMap;
use camelot_runtime::Stride;
use camelot_runtime::files::Layer;
use eframe::egui::{
    self, Align, Color32, ComboBox, DragValue, Layout, Mesh, PointerButton, Rect, RichText, Role,
    Sense, TextureId, Ui, UiBuilder, WidgetInfo, epaint::Vertex, pos2, vec2,
};

use super::{overlays, tools};
use crate::camera::Projection;
use crate::command::Command;
use crate::engine::{Request, Viewport};
use crate::session::Session;
use crate::session::panel_state::{PlotTab, Tool};

const HEADER: f32 = 30.0;
const LEGEND: f32 = 74.0;
/// In points. Smaller hexagons are drawn as rectangles.
const SMALLEST_HEXAGON: f64 = 4.0;

pub fn show(ui: &mut Ui, session: &mut Session, queue: &mut Vec<Command>) {
    let Some(status) = &session.status else { return without_run(ui, session) };
    session.view.paint(ui.ctx(), status);
    let (area, count) = (ui.max_rect(), session.view.panes.len());
    let (extent, is_against_time) =
        (session.view.extent(&status.grid), status.grid.model.dimension == 1);
    let model = status.grid.model.clone();
    let columns = best_columns(area, count, extent);
    let size = vec2(area.width() / columns as f32, area.height() / count.div_ceil(columns) as f32);
    let (mut pointer, mut axes, mut closed) = (None, None, None);
    for index in 0..count {
        let whole = Rect::from_min_size(
            area.min + size * vec2((index % columns) as f32, (index / columns) as f32),
            size,
        );
        let (head, body) = whole.split_top_bottom_at_y(whole.top() + HEADER);
        let (pane, legend) = body.split_left_right_at_x(body.right() - LEGEND);
        let layout = UiBuilder::new()
            .id_salt(index)
            .max_rect(head.shrink2(vec2(8.0, 4.0)))
            .layout(Layout::left_to_right(Align::Center));
        closed = closed.or(header(&mut ui.new_child(layout), session, index).then_some(index));
        let response =
            ui.interact(pane, ui.scope_id().with(("pane", index)), Sense::click_and_drag());
        let name = session.view.panes[index].layer.clone();
        response.widget_info(|| WidgetInfo::labeled(Role::Canvas, true, format!("Map of {name}")));
        navigate(ui, session, &response, session.view.camera.on(pane, extent, &model));
        let projection = session.view.camera.on(pane, extent, &model);
        axes = axes.or(Some(projection.strides(ui.pixels_per_point())));
        draw(ui, session, index, &projection);
        let figures = session.view.frame.as_ref().and_then(|frame| frame.figures.get(index));
        if let (Some(picture), Some(figures)) = (session.view.pictures.get(index), figures) {
            overlays::legend(ui, legend, (index, &name), &picture.scale, &figures.range);
        }
        queue.extend(
            tools::apply(ui, session, (name, &response), &projection).map(Command::Request),
        );
        let cell = response.hover_pos().map(|point| projection.cell(point));
        let cell =
            cell.filter(|cell| (0..2).all(|axis| (0..extent[axis] as i32).contains(&cell[axis])));
        if let Some(cell @ [x, row]) = cell {
            let cell = if is_against_time {
                [x, row, 0]
            } else {
                session.view.cell_of(cell, session.dimension())
            };
            pointer = Some(cell.map(|at| at as usize));
        }
        if count > 1 {
            ui.painter().rect_stroke(
                whole,
                0,
                ui.visuals().window_stroke,
                egui::StrokeKind::Middle,
            );
        }
    }
    closed.into_iter().for_each(|index| drop(session.view.panes.remove(index)));
    let view = &session.view;
    let layers = view.panes.iter().map(|pane| pane.layer.clone()).collect();
    let (terrain, has_histograms) = (view.terrain.clone(), session.plots.tab == PlotTab::Histogram);
    let viewport =
        axes.map(|axes| Viewport { layers, terrain, plane: view.plane, axes, has_histograms });
    // A run that is being started again may have another size.
    if session.live().is_some() {
        if session.viewport != viewport {
            queue
                .extend(viewport.clone().map(|viewport| Command::Request(Request::Look(viewport))));
        }
        if session.pointer != pointer {
            queue.push(Command::Request(Request::Point(pointer)));
        }
        (session.viewport, session.pointer) = (viewport, pointer);
    }
}

fn without_run(ui: &mut Ui, session: &Session) {
    egui::Frame::new().inner_margin(24).show(ui, |ui| match &session.failure {
        Some(failure) => {
            ui.heading("It cannot run yet");
            egui::ScrollArea::vertical().show(ui, |ui| {
                ui.label(RichText::new(failure).monospace().color(ui.visuals().error_fg_color))
            });
            ui.weak("Mend the model and press Apply, or change the settings under Setup, which stand for the flags.");
        }
        None => drop(ui.centered_and_justified(|ui| {
            ui.heading(format!("{}…", session.activity.unwrap_or("Loading")))
        })),
    });
}

/// The number of columns of panes that leaves the cells largest.
fn best_columns(area: Rect, panes: usize, extent: [usize; 2]) -> usize {
    let cell = |columns: usize| {
        let (width, height) = (
            area.width() / columns as f32 - LEGEND,
            area.height() / panes.div_ceil(columns) as f32 - HEADER,
        );
        (width / extent[0] as f32).min(height / extent[1] as f32)
    };
    (1..=panes).max_by(|&a, &b| cell(a).total_cmp(&cell(b))).unwrap_or(1)
}

/// Says whether the pane is to close.
fn header(ui: &mut Ui, session: &mut Session, index: usize) -> bool {
    let Some(status) = &session.status else { return false };
    let (count, shown) =
        (session.view.panes.len(), session.view.pictures.get(index).map(|it| it.scale.range()));
    let pane = &mut session.view.panes[index];
    let list = ComboBox::from_id_salt("layer")
        .selected_text(RichText::new(&pane.layer).strong())
        .width(60.0)
        .show_ui(ui, |ui| {
            for layer in Layer::all(&status.grid.model) {
                if ui.selectable_value(&mut pane.layer, layer.name.clone(), layer.name).changed() {
                    pane.range = None;
                }
            }
        });
    list.response.accessible_name(format!("Substate of pane {}", index + 1));
    let stays_open = egui::containers::menu::MenuConfig::new()
        .close_behavior(egui::PopupCloseBehavior::CloseOnClickOutside);
    egui::containers::menu::MenuButton::new("Colours").config(stays_open).ui(ui, |ui| {
        ColourMap::ALL
            .into_iter()
            .for_each(|map| drop(ui.selectable_value(&mut pane.colours, map, map.to_string())));
        ui.separator();
        let (mut is_fixed, mut range) =
            (pane.range.is_some(), pane.range.or(shown).unwrap_or([0.0, 1.0]));
        ui.checkbox(&mut is_fixed, "Fixed range");
        let speed = (range[1] - range[0]).abs().max(1e-9) / 200.0;
        ui.horizontal(|ui| {
            for (end, name) in range.iter_mut().zip(["Lowest", "Highest"]) {
                let field = DragValue::new(end)
                    .speed(speed)
                    .custom_formatter(|it, _| camelot_run::words::number(it));
                ui.add_enabled(is_fixed, field.update_while_editing(false)).accessible_name(name);
            }
        });
        pane.range = is_fixed
            .then_some([range[0], if range[1] > range[0] { range[1] } else { range[0] + 1.0 }]);
    });
    count > 1 && ui.small_button("✕").accessible_name(format!("Close pane {}", index + 1)).clicked()
}

fn navigate(ui: &Ui, session: &mut Session, response: &egui::Response, projection: Projection) {
    let pans = response.dragged()
        && (session.tools.tool == Tool::Pan || !response.dragged_by(PointerButton::Primary));
    let drag = if pans { response.drag_delta() } else { egui::Vec2::ZERO };
    let zoom = ui.input(|input| input.zoom_delta() * (input.smooth_scroll_delta().y / 260.0).exp());
    let zoom = if response.hovered() { zoom } else { 1.0 };
    if drag != egui::Vec2::ZERO || zoom != 1.0 {
        session.view.camera = projection.moved(
            drag,
            zoom.into(),
            response.hover_pos().unwrap_or(projection.pane.center()),
        );
    }
}

fn draw(ui: &Ui, Session { view, status, .. }: &Session, index: usize, projection: &Projection) {
    let (Some(frame), Some(picture), Some(status)) =
        (&view.frame, view.pictures.get(index), status)
    else {
        return;
    };
    let painter = ui.painter_at(projection.pane);
    // The coarse picture shows only until the cells that have come into view are there.
    let is_behind = frame.viewport.axes != projection.strides(ui.pixels_per_point());
    let overview =
        if is_behind { frame.overview.as_ref().zip(picture.overview.as_ref()) } else { None };
    for (sampled_layers, texture) in overview.into_iter().chain([(&frame.detail, &picture.detail)])
    {
        if let Some((area, part)) = projection.placing(sampled_layers.layers[index].axes) {
            painter.image(texture.id(), area, part, Color32::WHITE);
        }
    }
    if projection.is_hexagonal && projection.scale[0] >= SMALLEST_HEXAGON && !is_behind {
        painter.add(hexagons(projection, frame.detail.layers[index].axes, picture.detail.id()));
    }
    overlays::cells(&painter, projection, frame, (index, &picture.scale));
    overlays::marks(ui, &painter, projection, view, status);
}

/// Each takes the colour of its cell in a picture of these cells.
fn hexagons(projection: &Projection, [across, down]: [Stride; 2], picture: TextureId) -> Mesh {
    let mut mesh = Mesh::with_texture(picture);
    for (row, y) in down.coordinates().enumerate() {
        for (column, x) in across.coordinates().enumerate() {
            let uv = pos2(
                (column as f32 + 0.5) / across.count as f32,
                (row as f32 + 0.5) / down.count as f32,
            );
            let first = mesh.vertices.len() as u32;
            mesh.vertices.extend(projection.corners([x, y]).map(|pos| Vertex {
                pos,
                uv,
                color: Color32::WHITE,
            }));
            (1..5).for_each(|corner| mesh.add_triangle(first, first + corner, first + corner + 1));
        }
    }
    mesh
}
