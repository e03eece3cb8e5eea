//! The nodes: where the run goes, by which rules, and what the manager sees and does.

use camelot_run::Settings;
use camelot_run::words::{duration, time_left};
use camelot_runtime::Device;
use camelot_scheduler::{Check, IdleNode, Kind};
use eframe::egui::{self, Grid, ProgressBar, RichText, Ui};
use egui_plot::{HLine, HoverPosition, Line, LineStyle, MarkerShape, Points, VLine};

use super::forms::{form, optional};
use super::setup::placement;
use crate::command::Command;
use crate::engine::{Request, Status};
use crate::theme::{accent, plain, section};

const MOST_EVENTS: usize = 60;
const MOST_CHECKS: usize = 300;

pub fn show(
    ui: &mut Ui,
    settings: &mut Settings,
    status: Option<&Status>,
    shows_blocks: &mut bool,
    queue: &mut Vec<Command>,
) {
    if let Some(forecast) = status.and_then(|status| status.forecast) {
        ui.label(match forecast.left > 0.0 {
            true => format!("At full speed: {}", time_left(forecast)),
            false => format!("The steps have taken {}", duration(forecast.seconds)),
        });
    }
    let managed = status.and_then(|status| Some((status, status.event_log.checks.last()?)));
    if let Some((status, check)) = managed {
        table(ui, status, check, queue);
        for IdleNode { name, reason } in &status.idle {
            ui.label(RichText::new(format!("{name} is idle: {}", plain(reason))).size(12.0));
        }
        efficiency(ui, status, check);
        ui.checkbox(shows_blocks, "Draw the blocks on the map");
    }
    let rules = status.map(|it| it.rules).unwrap_or_default();
    let heading =
        |title: &str| egui::CollapsingHeader::new(RichText::new(title).strong().size(14.5));
    heading("Where to run")
        .default_open(managed.is_none())
        .id_salt(managed.is_none())
        .show_unindented(ui, |ui| placement(ui, settings, queue));
    heading("Autonomic rules").default_open(true).show_unindented(ui, |ui| {
        form("rules").show(ui, |ui| {
            optional(ui, "Efficiency", &mut settings.efficiency, rules.efficiency(), 0.01..=1.0);
            optional(
                ui,
                "Minimum",
                &mut settings.minimum_efficiency,
                rules.minimum_efficiency(),
                0.01..=settings.efficiency.unwrap_or(1.0),
            );
            optional(
                ui,
                "Check every",
                &mut settings.check_every,
                rules.check_every().unwrap_or(100),
                1..=i32::MAX,
            );
            match settings.steps {
                Some(_) => optional(
                    ui,
                    "Deadline (s)",
                    &mut settings.deadline,
                    rules.deadline().unwrap_or(3600.0),
                    1.0..=1e9,
                ),
                None => settings.deadline = None,
            }
        })
    });
    let events = status
        .into_iter()
        .flat_map(|status| &status.event_log.events)
        .filter(|it| it.kind != Kind::Checkpoint);
    for (index, event) in events.rev().take(MOST_EVENTS).enumerate() {
        if index == 0 {
            section(ui, "Decisions");
        }
        ui.label(
            RichText::new(format!("Step {}, {}: {}", event.step, event.kind, plain(&event.reason)))
                .size(12.0),
        );
    }
}

fn table(ui: &mut Ui, status: &Status, check: &Check, queue: &mut Vec<Command>) {
    let size = &status.grid.world.size[..status.grid.model.dimension];
    Grid::new("nodes").num_columns(5).min_col_width(30.0).show(ui, |ui| {
        ["Node", "Share", "Free CPU", "Forecast", "Drain"]
            .into_iter()
            .for_each(|heading| drop(ui.weak(heading)));
        ui.end_row();
        for (index, node) in check.nodes.iter().enumerate() {
            let block = status.blocks.iter().find(|block| block.node == node.name);
            let rows = block.map_or(0, |block| camelot_runtime::rows_in(&block.cells, size));
            let share = rows as f32 / size[size.len() - 1] as f32;
            ui.colored_label(
                accent(ui, index),
                match block.map(|block| block.device) {
                    None | Some(Device::Cpu) => node.name.clone(),
                    Some(gpu) => format!("{} ({gpu})", node.name),
                },
            );
            let bar = ProgressBar::new(share)
                .desired_width(80.0)
                .corner_radius(2)
                .fill(accent(ui, index).gamma_multiply(0.5));
            ui.add(bar.text(
                RichText::new(format!("{:.0}%", 100.0 * share)).color(ui.visuals().text_color()),
            ))
            .accessible_name(format!("{} has {rows} rows", node.name));
            [node.cpu, node.forecast]
                .into_iter()
                .for_each(|cpu| drop(ui.label(format!("{:.0}%", 100.0 * cpu))));
            let mut is_drained = status.drained.contains(&node.name);
            let is_last = !is_drained && status.drained.len() + 1 == check.nodes.len();
            if ui
                .add_enabled(!is_last, egui::Checkbox::without_text(&mut is_drained))
                .accessible_name(format!("Drain {}", node.name))
                .changed()
            {
                queue.push(Command::Request(Request::Drain(node.name.clone(), is_drained)));
            }
            ui.end_row();
        }
    });
}

fn efficiency(ui: &mut Ui, status: &Status, last: &Check) {
    let (target, minimum) = (status.rules.efficiency(), status.rules.minimum_efficiency());
    ui.horizontal(|ui| {
        ui.colored_label(accent(ui, 0), format!("Efficiency {:.2}", last.efficiency));
        ui.colored_label(accent(ui, 2), format!("target {target:.2}"));
        ui.colored_label(accent(ui, 3), format!("minimum {minimum:.2}"));
    });
    let checks = &status.event_log.checks;
    let checks = &checks[checks.len().saturating_sub(MOST_CHECKS)..];
    let points: Vec<_> = checks.iter().map(|it| [it.seconds, it.efficiency]).collect();
    let events = status.event_log.events.iter();
    let decisions: Vec<_> = events
        .filter(|it| it.kind != Kind::Checkpoint && it.seconds >= checks[0].seconds)
        .collect();
    let marks = decisions.iter().map(|event| {
        let (shape, colour) = match event.kind {
            Kind::Grow | Kind::Recovery => (MarkerShape::Up, accent(ui, 2)),
            Kind::Shrink => (MarkerShape::Down, accent(ui, 1)),
            Kind::Failure | Kind::Warning => (MarkerShape::Cross, accent(ui, 3)),
            _ => (MarkerShape::Diamond, accent(ui, 4)),
        };
        let name = format!("Step {}, {}", event.step, event.kind);
        let stem =
            VLine::new("", event.seconds).color(colour.gamma_multiply(0.5)).allow_hover(false);
        (
            stem,
            Points::new(name, vec![[event.seconds, 1.1]])
                .shape(shape)
                .radius(4.5_f32)
                .color(colour),
        )
    });
    let marks: Vec<_> = marks.collect();
    let measured = Line::new("measured", points).color(accent(ui, 0)).width(1.5_f32);
    let levels = [("target", target, 2), ("minimum", minimum, 3)].map(|(name, level, index)| {
        HLine::new(name, level).color(accent(ui, index)).style(LineStyle::dashed_loose())
    });
    let label = |hovered: &HoverPosition| match hovered {
        HoverPosition::NearDataPoint { plot_name, .. } => Some(plot_name.to_string()),
        _ => None,
    };
    let plot = super::charts::plot(ui, ("efficiency", 0), "s")
        .height(120.0)
        .include_y(0.0)
        .include_y(1.15)
        .label_formatter(label);
    let shown = plot.show(ui, |plot| {
        plot.line(measured);
        levels.into_iter().for_each(|level| plot.hline(level));
        for (stem, mark) in marks {
            plot.vline(stem);
            plot.points(mark);
        }
    });
    let decisions = camelot_run::words::count(decisions.len(), "decision");
    shown.response.accessible_name(format!("Efficiency over time, with {decisions}"));
}
