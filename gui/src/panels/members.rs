//! A study's results against what it varies. A click opens the member under the pointer.

use camelot_run::words::number;
use eframe::egui::{ComboBox, Ui};
use egui_plot::{PlotPoint, Points};

use super::charts::{MOST_PLOTS, plot, title};
use crate::command::{Command, StudyCommand};
use crate::study::{Row, Study, Table, varied};
use crate::theme::accent;

/// In points.
const REACH: f32 = 12.0;

/// The column of the result that is plotted. By default it is the overlap, or else the last.
fn plotted(table: &Table, chosen: &str) -> Option<usize> {
    let named = |name: &str| table.results.iter().copied().find(|&it| table.headings[it] == name);
    named(chosen).or(named("overlap")).or(table.results.last().copied())
}

pub fn choose_result(ui: &mut Ui, table: &Table, chosen: &mut String) {
    let Some(column) = plotted(table, chosen) else { return };
    let list =
        ComboBox::from_id_salt("result").selected_text(&table.headings[column]).show_ui(ui, |ui| {
            for heading in table.results.iter().map(|&column| &table.headings[column]) {
                ui.selectable_value(chosen, heading.clone(), heading);
            }
        });
    list.response.accessible_name("Result to plot");
}

pub fn show(
    ui: &mut Ui,
    study: Option<&Study>,
    (chosen, first): (&str, usize),
    queue: &mut Vec<Command>,
) {
    let Some((study, table)) = study.and_then(|study| Some((study, study.table.as_deref()?)))
    else {
        return drop(ui.weak("Start a sweep or a fit under Study."));
    };
    // Without a result, the members are still there to be opened.
    let up = plotted(table, chosen).unwrap_or(0);
    let columns =
        if table.varied.is_empty() { &[0] } else { &table.varied[first % table.varied.len()..] };
    let ranges = varied(&study.folder.keys);
    ui.columns(columns.len().min(MOST_PLOTS), |plots| {
        for (ui, &across) in plots.iter_mut().zip(columns) {
            let range = ranges.iter().find(|it| it.name == table.headings[across]);
            let is_logarithmic =
                range.and_then(|it| it.values.span()).is_some_and(|it| it.is_logarithmic);
            if let Some(member) =
                scatter(ui, (table, study.folder.kind.noun()), [across, up], is_logarithmic)
            {
                queue.push(Command::Study(StudyCommand::Open(member)));
            }
        }
    });
}

/// Gives the member that has been clicked.
fn scatter(
    ui: &mut Ui,
    (table, noun): (&Table, &str),
    [across, up]: [usize; 2],
    is_logarithmic: bool,
) -> Option<usize> {
    let point = |row: &Row| {
        let x = row.number(across).filter(|_| !row.has_failed())?;
        Some([if is_logarithmic { x.log10() } else { x }, row.number(up)?])
    };
    let dots: Vec<_> =
        table.rows.iter().chain(&table.best).filter_map(|it| Some((it, point(it)?))).collect();
    let [x_name, y_name] = [across, up].map(|column| &table.headings[column]);
    let text = format!("{y_name} against {}{x_name}", if is_logarithmic { "log₁₀ " } else { "" });
    title(ui, &text, ui.visuals().text_color());
    let all = Points::new("", Vec::from_iter(dots.iter().map(|dot| dot.1))).color(accent(ui, 0));
    let best =
        Points::new("", Vec::from_iter(table.best.as_ref().and_then(point))).color(accent(ui, 1));
    let shown = plot(ui, (x_name, up), "").show_x(false).show_y(false).show(ui, |plot| {
        plot.points(all.radius(2.5_f32));
        plot.points(best.radius(4.5_f32));
    });
    let response = shown.response.accessible_name(format!("Plot of {text}"));
    let pointer = response.hover_pos()?;
    let placed = dots
        .iter()
        .map(|&(row, [x, y])| (row, shown.transform.position_from_point(&PlotPoint::new(x, y))));
    let nearest = placed.min_by(|a, b| a.1.distance(pointer).total_cmp(&b.1.distance(pointer)));
    let (row, place) = nearest.filter(|dot| dot.1.distance(pointer) < REACH)?;
    ui.painter().circle_stroke(place, 6.0, (1.5, ui.visuals().text_color()));
    let values = table.varied.iter().chain([&up]).filter_map(|&column| {
        Some(format!("\n{} = {}", table.headings[column], number(row.number(column)?)))
    });
    let text = format!("Open {noun} {}{}", row.member(), values.collect::<String>());
    response.on_hover_text_at_pointer(text).clicked().then(|| row.member())
}
