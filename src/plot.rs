//! `camelot plot`.

use std::collections::BTreeMap;
use std::path::PathBuf;

use plotters::coord::Shift;
use plotters::prelude::*;
use serde::Deserialize;

use crate::messages::{Failure, Outcome, number, print};

/// Draw the series that a run recorded
#[derive(clap::Args)]
#[command(
    after_help = "Example:\n  camelot run model.toml --report run.json && camelot plot run.json"
)]
pub struct Arguments {
    /// What `run --report` wrote
    report: PathBuf,
    /// A .png or .svg file, or a folder for one [default: the report's name with .png]
    #[arg(long, short)]
    out: Option<PathBuf>,
    /// Draw only these series
    #[arg(long, value_delimiter = ',', value_name = "NAMES")]
    only: Vec<String>,
}

/// JSON has `null` for a value that is not finite.
type Points = Vec<(f64, Option<f64>)>;

#[derive(Deserialize)]
struct Report {
    records: BTreeMap<String, Points>,
}

const PANEL: (u32, u32) = (900, 300);
const MOST_PANELS: usize = 48;
const INK: RGBColor = RGBColor(31, 104, 165);

pub fn plot(arguments: &Arguments) -> Outcome {
    let fault = |cause: String| Failure::Fault(format!("{}: {cause}", arguments.report.display()));
    let bytes = std::fs::read(&arguments.report).map_err(|error| fault(error.to_string()))?;
    let report: Report = serde_json::from_slice(&bytes)
        .map_err(|error| fault(format!("not a report of a run: {error}")))?;
    if let Some(name) = arguments.only.iter().find(|name| !report.records.contains_key(*name)) {
        let known: Vec<_> = report.records.keys().map(String::as_str).collect();
        return Err(fault(format!("no series `{name}`; it has {}", known.join(", "))));
    }
    let series: Vec<_> = report
        .records
        .iter()
        .filter(|(name, _)| arguments.only.is_empty() || arguments.only.contains(name))
        .collect();
    match series.len() {
        0 => {
            return Err(fault(
                "the run recorded nothing; steering can, with `record(\"name\", value)`".into(),
            ));
        }
        1..=MOST_PANELS => {}
        _ => return Err(fault(format!("choose up to {MOST_PANELS} series with `--only`"))),
    }
    let beside = arguments.report.with_extension("png");
    let path = match arguments.out.clone() {
        Some(folder) if folder.is_dir() => folder.join(beside.file_name().unwrap_or_default()),
        chosen => chosen.unwrap_or(beside),
    };
    plotters::style::register_font("sans-serif", FontStyle::Normal, camelot_rasters::font())
        .map_err(|_| Failure::Bug)?;
    let columns = if series.len() > 4 { 2 } else { 1 };
    let size = (PANEL.0 * columns as u32, PANEL.1 * series.len().div_ceil(columns) as u32);
    let mut file = Vec::new();
    match path
        .extension()
        .and_then(|extension| extension.to_str())
        .map(str::to_lowercase)
        .as_deref()
    {
        Some("svg") => {
            let mut text = String::new();
            draw(SVGBackend::with_string(&mut text, size).into_drawing_area(), &series, columns)?;
            file = text.into_bytes();
        }
        Some("png") => {
            let mut pixels = vec![0; 3 * size.0 as usize * size.1 as usize];
            draw(
                BitMapBackend::with_buffer(&mut pixels, size).into_drawing_area(),
                &series,
                columns,
            )?;
            let mut encoder = png::Encoder::new(&mut file, size.0, size.1);
            encoder.set_color(png::ColorType::Rgb);
            encoder.write_header()?.write_image_data(&pixels)?;
        }
        _ => {
            return Err(Failure::Usage(format!(
                "{}: a chart is a .png or an .svg",
                path.display()
            )));
        }
    }
    camelot_rasters::write_file(&path, |out| out.write_all(&file))?;
    print(&format!("wrote {}\n", path.display()))
}

fn draw<B: DrawingBackend>(
    page: DrawingArea<B, Shift>,
    series: &[(&String, &Points)],
    columns: usize,
) -> Outcome {
    page.fill(&WHITE)?;
    for (panel, (name, points)) in
        page.split_evenly((series.len().div_ceil(columns), columns)).iter().zip(series)
    {
        // Beyond this the width of an axis would overflow.
        let finite = |&(step, value): &(f64, Option<f64>)| {
            Some((step, value.filter(|value| value.abs() < 1e300)?))
        };
        let [steps, values] = [|p: (f64, f64)| p.0, |p: (f64, f64)| p.1]
            .map(|part| points.iter().filter_map(finite).map(part));
        let values = axis(values, 0.05);
        // Powers of ten keep large values short.
        let label = |value: &f64| {
            if value.abs() < 1e7 {
                number(*value)
            } else {
                format!("{:e}", format!("{value:.6e}").parse().unwrap_or(*value))
            }
        };
        let mut chart = ChartBuilder::on(panel)
            .caption(name, ("sans-serif", 20))
            .margin(12)
            .margin_right(30)
            .x_label_area_size(42)
            .y_label_area_size(110)
            .build_cartesian_2d(axis(steps, 0.0), values)?;
        chart
            .configure_mesh()
            .x_desc("step")
            .x_label_formatter(&|step| {
                if step.fract() == 0.0 { number(*step) } else { String::new() }
            })
            .y_label_formatter(&label)
            .y_labels(6)
            .label_style(("sans-serif", 15))
            .max_light_lines(0)
            .bold_line_style(BLACK.mix(0.08))
            .draw()?;
        for stretch in points.split(|point| finite(point).is_none()) {
            let dot = if points.len() <= 60 || stretch.len() == 1 { 3 } else { 0 };
            let line = thinned(stretch.iter().filter_map(finite).collect());
            chart
                .draw_series(LineSeries::new(line, INK.filled().stroke_width(2)).point_size(dot))?;
        }
    }
    Ok(page.present()?)
}

/// A range that holds the values with a margin, and is wide enough to label.
fn axis(values: impl Iterator<Item = f64>, margin: f64) -> std::ops::Range<f64> {
    let (low, high) = values
        .map(|value| (value, value))
        .reduce(|a, b| (a.0.min(b.0), a.1.max(b.1)))
        .unwrap_or((0.0, 1.0));
    let least = low.abs().max(high.abs()) * 1e-5;
    let margin = if high - low < 1e-290 {
        (least * 1e4).max(1.0)
    } else {
        ((high - low) * margin).max(least - (high - low))
    };
    low - margin..high + margin
}

/// The lowest and highest point of each pixel's worth of a long series.
fn thinned(points: Vec<(f64, f64)>) -> Vec<(f64, f64)> {
    let ends = points.chunks(points.len().div_ceil(PANEL.0 as usize).max(1)).flat_map(|part| {
        let by_value = |a: &&(f64, f64), b: &&(f64, f64)| a.1.total_cmp(&b.1);
        let mut ends: Vec<_> = part
            .iter()
            .min_by(by_value)
            .into_iter()
            .chain(part.iter().max_by(by_value))
            .copied()
            .collect();
        ends.sort_by(|a, b| a.0.total_cmp(&b.0));
        ends.dedup();
        ends
    });
    ends.collect()
}
