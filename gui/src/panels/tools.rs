//! What the pointer does on the map, and the bar that chooses that and what is shown.

use camelot_run::{Action, Pattern};
use camelot_runtime::files::Layer;
use eframe::egui::{
    self, Align, ComboBox, DragValue, Layout, PointerButton, Response, Slider, Stroke, StrokeKind,
    Ui,
};

use crate::camera::{Orbit, Projection};
use crate::command::{Button, Command, PlotTab, Purpose};
use crate::document::file_name;
use crate::engine::Request;
use crate::grid::{GridInfo, axes_of};
use crate::view::{MOST_PANES, Pane, View};

const PATTERNS: [(&str, &str); 4] = [
    ("glider", "010;001;111"),
    ("spaceship", "01001;10000;10001;11110"),
    ("R-pentomino", "011;110;010"),
    ("acorn", "0100000;0001000;1100111"),
];

#[derive(Clone, Copy, PartialEq)]
pub enum Tool {
    Pan,
    Probe,
    Brush,
    Rectangle,
    Stamp,
    Line,
    Region,
    Gauge,
}

pub struct ToolsState {
    pub tool: Tool,
    value: f64,
    radius: u32,
    pattern: (String, Pattern),
    /// Where the drag in hand began, or the brush last was.
    held: Option<[i32; 2]>,
}

impl Default for ToolsState {
    fn default() -> ToolsState {
        ToolsState {
            tool: Tool::Pan,
            value: 1.0,
            radius: 4,
            pattern: built_in(PATTERNS[0]),
            held: None,
        }
    }
}

impl ToolsState {
    pub fn take_pattern(&mut self, pattern: Pattern) {
        self.pattern = (pattern.file.as_deref().map(file_name).unwrap_or_default(), pattern);
    }
}

fn built_in((name, rows): (&str, &str)) -> (String, Pattern) {
    let values: Vec<_> =
        rows.chars().filter_map(|digit| digit.to_digit(2)).map(f64::from).collect();
    let height = rows.split(';').count();
    (
        name.into(),
        Pattern { file: None, size: [values.len() / height, height, 1], values: values.into() },
    )
}

pub fn bar(
    ui: &mut Ui,
    state: &mut ToolsState,
    view: &mut View,
    grid: Option<&GridInfo>,
    queue: &mut Vec<Command>,
) {
    let dimension = grid.map_or(0, |grid| grid.model.dimension);
    ui.add_space(4.0);
    ui.horizontal_wrapped(|ui| {
        ui.spacing_mut().item_spacing.x = 2.0;
        let tools = [
            (Tool::Pan, "Pan", "Drag the map", true),
            (Tool::Probe, "Probe", "Plot every substate of one cell", true),
            (Tool::Brush, "Brush", "Paint cells", true),
            (Tool::Rectangle, "Rectangle", "Fill a box of cells", true),
            (Tool::Stamp, "Stamp", "Put a pattern down", true),
            (Tool::Line, "Line", "Drag, or click each corner, for a profile", dimension > 1),
            (
                Tool::Region,
                "Region",
                "Drag a box, or click each corner, for its totals",
                dimension > 1,
            ),
            (
                Tool::Gauge,
                "Gauge",
                "Click a cell to record it, from the first step on",
                dimension == 2,
            ),
        ];
        for (tool, name, help, _) in tools.into_iter().filter(|tool| tool.3) {
            if ui.selectable_value(&mut state.tool, tool, name).on_hover_text(help).clicked()
                && tool != Tool::Pan
            {
                view.orbit = None;
            }
        }
        ui.spacing_mut().item_spacing.x = 6.0;
        ui.add_space(4.0);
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
            Tool::Line | Tool::Region => {
                let corners =
                    if state.tool == Tool::Line { &mut view.line } else { &mut view.region };
                if ui.add_enabled(!corners.is_empty(), egui::Button::new("Clear")).clicked() {
                    corners.clear();
                }
            }
            _ => {}
        }
        let Some(grid) = grid else { return };
        if ui.available_size_before_wrap().x < 310.0 {
            ui.end_row();
        }
        let room = egui::vec2(ui.available_size_before_wrap().x, 21.0);
        ui.allocate_ui_with_layout(room, Layout::right_to_left(Align::Center), |ui| {
            if ui.button("Fit").clicked() {
                queue.push(Command::Button(Button::Fit));
            }
            looks(ui, view, grid);
        });
    });
    if let Some(grid) = grid.filter(|_| dimension == 3) {
        slices(ui, view, grid.world.size);
    }
    if view.relief().is_some() {
        state.tool = Tool::Pan;
    }
    ui.add_space(2.0);
}

fn looks(ui: &mut Ui, view: &mut View, grid: &GridInfo) {
    let layers = Layer::all(&grid.model);
    if ui.add_enabled(view.panes.len() < MOST_PANES, egui::Button::new("Add pane")).clicked() {
        let unshown = layers.iter().find(|it| view.panes.iter().all(|pane| pane.layer != it.name));
        view.panes.push(Pane::of(unshown.unwrap_or(&layers[0]).name.clone()));
    }
    if grid.model.dimension == 1 {
        return;
    }
    let is_relief = view.relief().is_some();
    let relief =
        ui.selectable_label(is_relief, "3-D").on_hover_text("Drape the map on the terrain");
    if relief.clicked() {
        view.orbit = (!is_relief).then(Orbit::default);
        let domain =
            grid.model.domain.and_then(|it| layers.iter().find(|layer| layer.substate == it));
        view.terrain.get_or_insert_with(|| domain.unwrap_or(&layers[0]).name.clone());
    }
    let chosen =
        view.terrain.as_ref().map_or("No terrain".into(), |name| format!("Terrain: {name}"));
    let list = ComboBox::from_id_salt("terrain").selected_text(chosen).show_ui(ui, |ui| {
        ui.selectable_value(&mut view.terrain, None, "No terrain");
        for Layer { name, .. } in &layers {
            ui.selectable_value(&mut view.terrain, Some(name.clone()), format!("Shade by {name}"));
        }
    });
    list.response.accessible_name("Terrain");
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

fn slices(ui: &mut Ui, view: &mut View, size: [usize; 3]) {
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
        let [across, down] = axes_of(view.plane).map(|axis| ["x", "y", "z"][axis]);
        ui.weak(format!("{across} across, {down} down"));
    });
}

/// Draws the profile's line or the region, or places a gauge, on the pane of this substate.
pub fn measure(
    (state, view): (&mut ToolsState, &mut View),
    (layer, response): (&str, &Response),
    (grid, projection): (&GridInfo, &Projection),
    queue: &mut Vec<Command>,
) {
    let (Tool::Line | Tool::Region | Tool::Gauge, Some(pointer)) =
        (state.tool, response.interact_pointer_pos())
    else {
        return;
    };
    let on_plane = |point| {
        let cell = projection.cell(point);
        [0, 1].map(|axis| cell[axis].clamp(0, projection.extent[axis] as i32 - 1))
    };
    let centre = |cell: [i32; 2]| grid.rounded_point_at(grid.centre_of(cell.map(|at| at as usize)));
    let (here, is_dragged) = (on_plane(pointer), response.dragged_by(PointerButton::Primary));
    if response.drag_started() {
        state.held = response.ctx.input(|input| input.pointer.press_origin()).map(on_plane);
    }
    let from = state.held.unwrap_or(here);
    state.held.take_if(|_| response.drag_stopped());
    match state.tool {
        Tool::Line if is_dragged => view.line = vec![centre(from), centre(here)],
        Tool::Line if response.clicked() => view.line.push(centre(here)),
        Tool::Region if is_dragged => {
            let [left, top] = [0, 1].map(|axis| f64::from(from[axis].min(here[axis])));
            let [right, bottom] = [0, 1].map(|axis| f64::from(from[axis].max(here[axis]) + 1));
            let corners = [[left, top], [right, top], [right, bottom], [left, bottom]];
            view.region = corners.map(|place| grid.rounded_point_at(place)).into();
        }
        Tool::Region if response.clicked() => {
            view.region.push(grid.rounded_point_at(projection.place(pointer)))
        }
        Tool::Gauge if response.clicked() && here == projection.cell(pointer) => {
            return queue.push(Command::PlaceGauge(centre(here), layer.into()));
        }
        _ => return,
    }
    queue.push(Command::ShowPlot(if state.tool == Tool::Line {
        PlotTab::Profile
    } else {
        PlotTab::Totals
    }));
}

/// Uses one of the other tools on the pane of this substate.
pub fn apply(
    ui: &Ui,
    (state, view): (&mut ToolsState, &View),
    (name, response): (String, &Response),
    (dimension, projection): (usize, &Projection),
) -> Option<Request> {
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
        Tool::Pan | Tool::Line | Tool::Region | Tool::Gauge => None,
        Tool::Probe => {
            let is_within =
                (0..2).all(|axis| (0..projection.extent[axis] as i32).contains(&here[axis]));
            let cell = view.cell_of(here, dimension).map(|it| it as usize);
            (response.clicked() && is_within).then_some(Request::Probe(Some(cell)))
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
