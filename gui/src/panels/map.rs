//! The panes, each with one substate, all looking at the same cells.

use eframe::egui::{
    self, Align, Label, Layout, PointerButton, Rect, RichText, Role, Sense, Ui, UiBuilder,
    WidgetInfo, vec2,
};

use super::forms::layer_list;
use super::tools::{self, Tool, ToolsState};
use crate::camera::Projection;
use crate::command::{Command, PlotTab};
use crate::engine::{Request, Status};
use crate::scene::{self, Margins, Pictures, Scene};
use crate::theme::plain;
use crate::view::View;

const HEADER: f32 = 30.0;

pub struct Map<'a> {
    pub view: &'a mut View,
    pub pictures: &'a mut Pictures,
    pub tools: &'a mut ToolsState,
    pub status: &'a Status,
}

/// What the panes have shown.
#[derive(Clone, Copy)]
pub struct Sight {
    /// That of the first pane.
    pub projection: Projection,
    pub columns: usize,
    /// The cell under the pointer. In one dimension, its y is a row of the diagram.
    pub pointer: Option<[usize; 3]>,
}

pub fn show(
    ui: &mut Ui,
    Map { view, pictures, tools, status }: Map,
    queue: &mut Vec<Command>,
) -> Sight {
    let (area, count, grid) = (ui.max_rect(), view.panes.len(), &status.grid);
    let (extent, margins, dimension) =
        (view.extent(grid), Margins::of(view, grid), grid.model.dimension);
    let pane_area = |columns: usize, index: usize| {
        let size = area.size() / vec2(columns as f32, count.div_ceil(columns) as f32);
        let place = vec2((index % columns) as f32, (index / columns) as f32);
        Rect::from_min_size(area.min + size * place, size)
    };
    let map_of = |whole: Rect| margins.within(whole.with_min_y(whole.top() + HEADER));
    let cell_size = |columns| {
        (map_of(pane_area(columns, 0)).size() / vec2(extent[0] as f32, extent[1] as f32)).min_elem()
    };
    let columns = (1..=count).max_by(|&a, &b| cell_size(a).total_cmp(&cell_size(b))).unwrap_or(1);
    let (mut pointer, mut closed) = (None, None);
    for index in 0..count {
        let whole = pane_area(columns, index);
        let (head, map) = (whole.with_max_y(whole.top() + HEADER), map_of(whole));
        let layout = UiBuilder::new().id_salt(index).max_rect(head.shrink2(vec2(8.0, 4.0)));
        let mut head = ui.new_child(layout.layout(Layout::left_to_right(Align::Center)));
        if header(&mut head, (view, index), pictures, status) {
            closed = Some(index);
        }
        let response =
            ui.interact(map, ui.scope_id().with(("pane", index)), Sense::click_and_drag());
        let name = view.panes[index].layer.clone();
        let kind = if view.relief().is_some() { "Relief" } else { "Map" };
        response
            .widget_info(|| WidgetInfo::labeled(Role::Canvas, true, format!("{kind} of {name}")));
        let before = view.camera.on(map, extent, &grid.model);
        navigate(ui, view, (&response, tools.tool), before);
        let projection = view.camera.on(map, extent, &grid.model);
        pictures.paint(ui.ctx(), view, grid, &projection);
        Scene { view, grid, pictures }.paint(ui, index, &projection, map);
        if count > 1 {
            ui.painter().rect_stroke(
                whole,
                0,
                ui.visuals().window_stroke,
                egui::StrokeKind::Middle,
            );
        }
        if view.relief().is_some() {
            continue;
        }
        scene::blocks(ui, (index, &projection), view, status);
        scene::probe(ui, &projection, view, status);
        tools::measure((tools, view), (&name, &response), (grid, &projection), queue);
        if let Some(request) =
            tools::apply(ui, (tools, view), (name, &response), (dimension, &projection))
        {
            if matches!(request, Request::Probe(_)) {
                queue.push(Command::ShowPlot(PlotTab::Probe));
            }
            queue.push(Command::Request(request));
        }
        if let Some(cell @ [x, row]) = response.hover_pos().map(|point| projection.cell(point))
            && (0..2).all(|axis| (0..extent[axis] as i32).contains(&cell[axis]))
        {
            let cell = if dimension == 1 { [x, row, 0] } else { view.cell_of(cell, dimension) };
            pointer = Some(cell.map(|at| at as usize));
        }
    }
    let projection = view.camera.on(map_of(pane_area(columns, 0)), extent, &grid.model);
    closed.into_iter().for_each(|index| drop(view.panes.remove(index)));
    Sight { projection, columns, pointer }
}

/// In place of the panes: why the run has failed, or what it is busy with.
pub fn without_run(ui: &mut Ui, failure: Option<&str>, activity: Option<&str>) {
    egui::Frame::new().inner_margin(24).show(ui, |ui| match failure {
        Some(failure) => {
            ui.heading("It cannot run yet");
            ui.weak("Mend the model and press Apply, or change the settings under Setup, which stand for the flags.");
            egui::ScrollArea::vertical().show(ui, |ui| {
                ui.label(RichText::new(failure).monospace().color(ui.visuals().error_fg_color))
            });
        }
        None => drop(ui.centered_and_justified(|ui| ui.heading(format!("{}…", activity.unwrap_or("Loading"))))),
    });
}

/// Says whether the pane is to close.
fn header(
    ui: &mut Ui,
    (view, index): (&mut View, usize),
    pictures: &Pictures,
    status: &Status,
) -> bool {
    let (count, is_relief) = (view.panes.len(), view.relief().is_some());
    let pane = &mut view.panes[index];
    if layer_list(
        ui,
        &format!("Substate of pane {}", index + 1),
        &mut pane.layer,
        &status.grid.model,
    ) {
        (pane.range, pane.threshold, pane.label, pane.baseline) = Default::default();
    }
    super::colours::of_pane(ui, pane, pictures.panes.get(index).map(|it| it.scale.range()));
    let is_closed = count > 1
        && ui.small_button("✕").accessible_name(format!("Close pane {}", index + 1)).clicked();
    if let Some(baseline) = &pane.baseline {
        let name = crate::document::file_name(&baseline.path);
        let text = match baseline.failure() {
            Some(cause) => RichText::new(plain(cause)).color(ui.visuals().error_fg_color),
            None if baseline.cells.is_none() => RichText::new(format!("Reading {name}…")).weak(),
            None => RichText::new(format!("minus {name}")),
        };
        ui.add(Label::new(text).truncate());
    }
    if let (Some(orbit), Some(frame), true) =
        (&mut view.orbit, &pictures.frame, is_relief && index == 0)
    {
        let mut factor = scene::exaggeration(*orbit, frame, &status.grid).unwrap_or(1.0);
        let field = super::forms::number_field(&mut factor).range(1e-9..=1e9).prefix("heights × ");
        if ui.add(field).accessible_name("Exaggeration").changed() {
            orbit.exaggeration = Some(factor);
        }
    }
    is_closed
}

fn navigate(
    ui: &Ui,
    view: &mut View,
    (response, tool): (&egui::Response, Tool),
    projection: Projection,
) {
    let (is_primary, mut drag) =
        (response.dragged_by(PointerButton::Primary), response.drag_delta());
    let mut anchor = response.hover_pos().unwrap_or(projection.pane.center());
    if let (Some(orbit), Some(_)) = (&mut view.orbit, &view.terrain) {
        if is_primary {
            orbit.turn(std::mem::take(&mut drag));
        }
        drag = egui::emath::Rot2::from_angle(-orbit.azimuth as f32) * drag;
        anchor = projection.pane.center();
    } else if is_primary && tool != Tool::Pan {
        drag = egui::Vec2::ZERO;
    }
    let zoom = ui.input(|input| input.zoom_delta() * (input.smooth_scroll_delta().y / 260.0).exp());
    let zoom = if response.hovered() { zoom } else { 1.0 };
    if drag != egui::Vec2::ZERO || zoom != 1.0 {
        view.camera = projection.moved(drag, zoom.into(), anchor);
    }
}
