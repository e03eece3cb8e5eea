//! Under the map: the tabs for plots and measurements, and what the run has said.

use eframe::egui::{self, RichText, ScrollArea, TextStyle, Ui};

use super::charts::MOST_PLOTS;
use super::{curves, measures, members};
use crate::command::{Command, PlotTab, Purpose};
use crate::engine::{Curve, MOST_LINES, MessageKind, Plot, Request, Status};
use crate::messages::Messages;
use crate::scene::Pictures;
use crate::study::Study;
use crate::theme::accent;
use crate::view::View;

#[derive(Default)]
pub struct PlotsState {
    /// At first it follows from what the run has to show.
    pub tab: Option<PlotTab>,
    /// The index of the series or the parameter that is drawn first.
    first: usize,
    counts_zeros: bool,
    is_flow_in_ground: bool,
    /// The heading of the study's result that is plotted.
    result: String,
}

pub struct Plots<'a> {
    pub state: &'a mut PlotsState,
    pub status: Option<&'a Status>,
    pub view: &'a View,
    pub pictures: &'a Pictures,
    pub messages: &'a Messages,
    pub study: Option<&'a Study>,
}

impl PlotsState {
    /// What the engine must measure for the tab that is shown.
    pub fn measured(&self) -> Option<Plot> {
        match self.tab? {
            PlotTab::Histogram => Some(Plot::Histogram),
            PlotTab::Profile => Some(Plot::Profile),
            PlotTab::Totals => Some(Plot::Totals),
            _ => None,
        }
    }
}

pub fn show(ui: &mut Ui, mut plots: Plots, queue: &mut Vec<Command>) {
    if let (Some(status), None) = (plots.status, plots.state.tab) {
        plots.state.tab = Some(match status.records.last() {
            _ if plots.view.line.len() > 1 => PlotTab::Profile,
            Some(last) if last.is_gauge => PlotTab::Gauges,
            Some(_) => PlotTab::Records,
            None => PlotTab::Histogram,
        });
    }
    ui.add_space(4.0);
    ui.horizontal_wrapped(|ui| {
        tabs(ui, &mut plots);
        ui.add_space(8.0);
        controls(ui, &mut plots, queue);
    });
    let Plots { state, status, pictures, messages, study, .. } = &plots;
    match (state.tab, *status, &pictures.frame) {
        (Some(PlotTab::Messages), ..) => lines(ui, messages),
        (Some(PlotTab::Members), ..) => {
            members::show(ui, *study, (&state.result, state.first), queue)
        }
        (Some(PlotTab::Histogram), Some(_), _) => {
            measures::histograms(ui, pictures, state.counts_zeros)
        }
        (Some(PlotTab::Profile), Some(status), Some(frame)) => {
            measures::profile(ui, frame, &status.grid, state.is_flow_in_ground)
        }
        (Some(PlotTab::Totals), Some(status), Some(frame)) => {
            measures::totals(ui, frame, &status.grid)
        }
        (Some(tab @ (PlotTab::Records | PlotTab::Gauges | PlotTab::Probe)), Some(status), _) => {
            let advice = match tab {
                PlotTab::Records => "Steering can draw here, with record(\"name\", value).",
                PlotTab::Gauges => "Choose Gauge above the map, and click a cell.",
                _ => "Choose Probe above the map, and click a cell.",
            };
            let all = curves_of(&plots);
            curves::show(ui, status, &all[state.first % all.len().max(1)..], advice)
        }
        _ => {}
    }
    ui.take_available_space();
}

fn tabs(ui: &mut Ui, Plots { state, messages, study, status, .. }: &mut Plots) {
    let messages = match messages.lines.len() {
        0 => "Messages".into(),
        MOST_LINES => format!("Messages (last {MOST_LINES})"),
        length => format!("Messages ({length})"),
    };
    let dimension = status.map_or(2, |status| status.grid.model.dimension);
    let tabs = [
        (PlotTab::Records, "Records", true),
        (PlotTab::Gauges, "Gauges", dimension == 2),
        (PlotTab::Profile, "Profile", dimension > 1),
        (PlotTab::Totals, "Totals", true),
        (PlotTab::Members, "Members", study.is_some()),
        (PlotTab::Probe, "Probed cell", true),
        (PlotTab::Histogram, "Histogram", true),
        (PlotTab::Messages, &messages, true),
    ];
    ui.spacing_mut().item_spacing.x = 2.0;
    for (tab, name, _) in tabs.into_iter().filter(|tab| tab.2) {
        if ui.selectable_value(&mut state.tab, Some(tab), name).changed() {
            state.first = 0;
        }
    }
    ui.spacing_mut().item_spacing.x = 6.0;
}

/// Those of the tab that is shown.
fn curves_of<'a>(Plots { state, status, view, .. }: &Plots<'a>) -> Vec<&'a Curve> {
    let Some(status) = *status else { return Vec::new() };
    let trace = |name: &String| status.traces.iter().find(|trace| trace.name == *name);
    match state.tab {
        Some(PlotTab::Records) => status.records.iter().filter(|it| !it.is_gauge).collect(),
        Some(PlotTab::Gauges) => status.records.iter().filter(|it| it.is_gauge).collect(),
        Some(PlotTab::Probe) => view.panes.iter().filter_map(|pane| trace(&pane.layer)).collect(),
        _ => Vec::new(),
    }
}

fn controls(ui: &mut Ui, plots: &mut Plots, queue: &mut Vec<Command>) {
    let (curves, Some(status)) = (curves_of(plots), plots.status) else { return };
    let (state, table) = (&mut *plots.state, plots.study.and_then(|study| study.table.as_deref()));
    let (mut export, mut count) = (None, curves.len());
    match (state.tab, table) {
        (Some(PlotTab::Histogram), _) => drop(ui.checkbox(&mut state.counts_zeros, "Count zeros")),
        (Some(PlotTab::Records | PlotTab::Gauges), _) if !curves.is_empty() => {
            let names = curves.iter().map(|curve| &*curve.name);
            super::observations::choose_record(ui, "Observations", names, queue);
            export = Some(Purpose::Records);
        }
        (Some(PlotTab::Profile), _) if plots.view.line.len() > 1 => {
            if plots.view.terrain.is_some() {
                ui.checkbox(&mut state.is_flow_in_ground, "In the ground")
                    .on_hover_text("For a deposit that the model has added to the terrain");
            }
            export = Some(Purpose::Profile);
        }
        (Some(PlotTab::Totals), _) => export = Some(Purpose::Totals),
        (Some(PlotTab::Members), Some(table)) => {
            members::choose_result(ui, table, &mut state.result);
            count = table.varied.len();
        }
        (Some(PlotTab::Probe), _) if let Some(cell) = status.probed => {
            let axes = &cell[..status.grid.model.dimension];
            let place: Vec<_> = axes.iter().map(|at| (at + 1).to_string()).collect();
            ui.weak(format!("at {}", place.join(", ")));
            if ui.small_button("Stop probing").clicked() {
                queue.push(Command::Request(Request::Probe(None)));
            }
        }
        _ => {}
    }
    if let Some(purpose) = export
        && ui.button("CSV…").on_hover_text("Export these numbers").clicked()
    {
        queue.push(Command::Choose(purpose));
    }
    if count > MOST_PLOTS && ui.button("Other series").clicked() {
        state.first = if state.first + MOST_PLOTS < count { state.first + MOST_PLOTS } else { 0 };
    }
}

fn lines(ui: &mut Ui, Messages { lines, .. }: &Messages) {
    let height = ui.text_style_height(&TextStyle::Monospace);
    let area = ScrollArea::both().auto_shrink(false).stick_to_bottom(true);
    area.show_rows(ui, height, lines.len(), |ui, rows| {
        for (tone, text) in lines.range(rows) {
            let colour = match tone {
                MessageKind::Printed(_) => ui.visuals().text_color(),
                MessageKind::Done | MessageKind::Note => accent(ui, 0),
                MessageKind::Warning => ui.visuals().warn_fg_color,
                MessageKind::Error => ui.visuals().error_fg_color,
            };
            let text = RichText::new(text.replace('\n', " ")).monospace().color(colour);
            ui.add(egui::Label::new(text).extend());
        }
    });
}
