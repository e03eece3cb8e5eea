//! What the pointer does on the map, and the bar that chooses that and what is shown.

use camelot_run::Action;
use camelot_runtime::files::Layer;
use eframe::egui::{
    self, Align, ComboBox, DragValue, Layout, PointerButton, Response, Slider, Stroke, StrokeKind,
    Ui,
};

use crate::camera::Projection;
use crate::command::{Button, Command, Purpose};
use crate::engine::{Request, Viewport};
use crate::session::Session;
use crate::session::panel_state::{PATTERNS, PlotTab, Tool, ToolsState, built_in};
use crate::view::{MOST_PANES, Pane};

pub fn bar(ui: &mut Ui, session: &mut Session, queue: &mut Vec<Command>) {
    let (state, dimension) =
        (&mut session.tools, session.status.as_ref().map_or(0, |it| it.grid.model.dimension));
    ui.add_space(4.0);
    ui.horizontal_wrapped(|ui| {
        for (tool, name) in [
            (Tool::Pan, "Pan"),
            (Tool::Probe, "Probe"),
            (Tool::Brush, "Brush"),
            (Tool::Rectangle, "Rectangle"),
            (Tool::Stamp, "Stamp"),
        ] {
            ui.selectable_value(&mut state.tool, tool, name);
        }
        if matches!(state.tool, Tool::Brush | Tool::Rectangle) {
            let field = DragValue::new(&mut state.value)
                .speed(0.05)
                .prefix("value ")
                .custom_formatter(|it, _| camelot_run::words::number(it));
            ui.add(field).accessible_name("Value to paint");
        }
        match state.tool {
            Tool::Brush => drop(
                ui.add(
                    DragValue::new(&mut state.radius).range(0..=2000).speed(0.2).prefix("radius "),
                )
                .accessible_name("Radius"),
            ),
            Tool::Stamp => patterns(ui, state, queue),
            _ => {}
        }
        if ui.available_size_before_wrap().x < 290.0 {
            ui.end_row();
        }
        let Some(status) = &session.status else { return };
        let (view, layers) = (&mut session.view, Layer::all(&status.grid.model));
        ui.allocate_ui_with_layout(
            egui::vec2(ui.available_size_before_wrap().x, 21.0),
            Layout::right_to_left(Align::Center),
            |ui| {
                if ui.button("Fit").clicked() {
                    queue.push(Command::Button(Button::Fit));
                }
                if ui
                    .add_enabled(view.panes.len() < MOST_PANES, egui::Button::new("Add pane"))
                    .clicked()
                {
                    let unshown = layers
                        .iter()
                        .find(|layer| view.panes.iter().all(|pane| pane.layer != layer.name));
                    view.panes.push(Pane {
                        layer: unshown.unwrap_or(&layers[0]).name.clone(),
                        colours: Default::default(),
                        range: None,
                    });
                }
                if dimension > 1 {
                    let chosen = view
                        .terrain
                        .as_ref()
                        .map_or("No terrain".into(), |name| format!("Terrain: {name}"));
                    let list =
                        ComboBox::from_id_salt("terrain").selected_text(chosen).show_ui(ui, |ui| {
                            ui.selectable_value(&mut view.terrain, None, "No terrain");
                            for layer in &layers {
                                ui.selectable_value(
                                    &mut view.terrain,
                                    Some(layer.name.clone()),
                                    format!("Shade by {}", layer.name),
                                );
                            }
                        });
                    list.response.accessible_name("Terrain");
                }
            },
        );
    });
    if dimension == 3 {
        slices(ui, session);
    }
    ui.add_space(2.0);
}

fn patterns(ui: &mut Ui, state: &mut ToolsState, queue: &mut Vec<Command>) {
    let list =
        ComboBox::from_id_salt("pattern").selected_text(&state.pattern.0).show_ui(ui, |ui| {
            if let Some(chosen) = PATTERNS
                .into_iter()
                .filter(|it| ui.selectable_label(state.pattern.0 == it.0, it.0).clicked())
                .last()
            {
                state.pattern = built_in(chosen);
            }
            queue.extend(
                ui.selectable_label(false, "From a file…")
                    .clicked()
                    .then_some(Command::Choose(Purpose::Pattern)),
            );
        });
    list.response.accessible_name("Pattern");
}

fn slices(ui: &mut Ui, Session { view, status, .. }: &mut Session) {
    let Some(size) = status.as_ref().map(|status| status.grid.world.size) else { return };
    ui.horizontal(|ui| {
        let label = ui.label("Slice");
        for (axis, name) in ["x", "y", "z"].into_iter().enumerate() {
            if ui.selectable_value(&mut view.plane.axis, axis, name).changed() {
                (view.plane.index, view.camera) = (size[axis] / 2, Default::default());
            }
        }
        let mut plane = view.plane.index + 1;
        ui.spacing_mut().slider_width = 220.0;
        ui.add(Slider::new(&mut plane, 1..=size[view.plane.axis])).labelled_by(label.id);
        view.plane.index = plane - 1;
        let [across, down] = Viewport::axes_of(view.plane).map(|axis| ["x", "y", "z"][axis]);
        ui.weak(format!("{across} across, {down} down"));
    });
}

/// Uses the tool on the substate of the pane that has this response.
pub fn apply(
    ui: &Ui,
    session: &mut Session,
    (name, response): (String, &Response),
    projection: &Projection,
) -> Option<Request> {
    let (dimension, state, view) = (session.dimension(), &mut session.tools, &session.view);
    let pointer = response.interact_pointer_pos().or(response.hover_pos())?;
    let (here, painter) = (projection.cell(pointer), ui.painter_at(projection.pane));
    let counted = |at: [i32; 2]| {
        view.cell_of(at, dimension)[..dimension]
            .iter()
            .map(|it| it.saturating_add(1))
            .collect::<Vec<_>>()
    };
    let (value, is_down) = (
        state.value.to_string(),
        response.is_pointer_button_down_on() && ui.input(|it| it.pointer.primary_down()),
    );
    let outline = |area: egui::Rect, radius: f32| {
        for (width, colour) in
            [(3.0, egui::Color32::from_black_alpha(140)), (1.2, egui::Color32::WHITE)]
        {
            painter.rect_stroke(area, radius, Stroke::new(width, colour), StrokeKind::Middle);
        }
    };
    match state.tool {
        Tool::Pan => None,
        Tool::Probe => {
            let is_within =
                (0..2).all(|axis| (0..projection.extent[axis] as i32).contains(&here[axis]));
            let request = (response.clicked() && is_within)
                .then(|| Request::Probe(Some(view.cell_of(here, dimension).map(|it| it as usize))));
            request.inspect(|_| session.plots.tab = PlotTab::Probe)
        }
        Tool::Brush => {
            let reach = state.radius as i32;
            let area = projection.area(
                here.map(|it| it.saturating_sub(reach)),
                here.map(|it| it.saturating_add(reach)),
            );
            outline(area, area.width() / 2.0);
            let last = std::mem::replace(&mut state.held, is_down.then_some(here));
            let paints = is_down && last != Some(here) || response.clicked() && last.is_none();
            let path = last.into_iter().chain([here]).map(counted).collect();
            paints.then(|| {
                Request::Intervene(
                    Action::Brush { name, value, radius: state.radius, path },
                    last.is_some(),
                )
            })
        }
        Tool::Rectangle => {
            let from = state.held.unwrap_or(here);
            state.held = is_down.then_some(from);
            outline(projection.area(from, here), 0.0);
            let ranges = counted(from)
                .into_iter()
                .zip(counted(here))
                .map(|(a, b)| [a.min(b), a.max(b)])
                .collect();
            let is_done = response.clicked() || response.drag_stopped_by(PointerButton::Primary);
            is_done.then_some(Request::Intervene(Action::Fill { name, value, ranges }, false))
        }
        Tool::Stamp => {
            let mut pattern = state.pattern.1.clone();
            let [width, height, depth] = pattern.size;
            let corner = [
                here[0].saturating_sub(width as i32 / 2),
                here[1].saturating_sub(height as i32 / 2),
            ];
            outline(
                projection.area(
                    corner,
                    [
                        corner[0].saturating_add(width as i32 - 1),
                        corner[1].saturating_add(height as i32 - 1),
                    ],
                ),
                0.0,
            );
            // A flat pattern lies in the slice that is shown.
            if view.plane.axis != 2 && depth == 1 {
                (pattern.file, pattern.size) = (
                    None,
                    if view.plane.axis == 0 { [1, width, height] } else { [width, 1, height] },
                );
            }
            response.clicked().then(|| {
                Request::Intervene(Action::Stamp { name, corner: counted(corner), pattern }, false)
            })
        }
    }
}
