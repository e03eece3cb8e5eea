//! Line charts, in panels, as PNG or SVG.

use std::path::Path;

use camelot_run::words::number;
use camelot_run::{Error, Result};
use plotters::coord::Shift;
use plotters::element::DashedPathElement;
use plotters::prelude::*;

/// A value that is missing breaks the line.
pub type Points = Vec<(f64, Option<f64>)>;

type Drawn<B> = Result<(), DrawingAreaErrorKind<<B as DrawingBackend>::ErrorType>>;

pub struct Panel {
    pub title: String,
    pub across: String,
    pub lines: Vec<Line>,
    /// Values that the axis is to hold whatever the lines do.
    pub holds: Vec<f64>,
}

pub struct Line {
    /// For the legend, which leaves it out if this is empty.
    pub name: String,
    pub points: Points,
    /// Among [`INKS`].
    pub ink: usize,
    pub style: Style,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Style {
    Solid,
    Dashed,
    Dots,
}

/// Along these only whole numbers are labelled.
const COUNTED: [&str; 4] = ["step", "nodes", "member", "evaluation"];
const PANEL: (u32, u32) = (900, 300);
const LEGEND: u32 = 150;
const INKS: [RGBColor; 8] = [
    RGBColor(31, 104, 165),
    RGBColor(224, 123, 16),
    RGBColor(38, 140, 82),
    RGBColor(196, 52, 58),
    RGBColor(126, 87, 180),
    RGBColor(30, 160, 175),
    RGBColor(200, 90, 165),
    RGBColor(105, 105, 105),
];

impl Line {
    pub fn new(
        name: &str,
        ink: usize,
        style: Style,
        points: impl Iterator<Item = (f64, f64)>,
    ) -> Line {
        Line { name: name.into(), ink, style, points: points.map(|(x, y)| (x, Some(y))).collect() }
    }
}

/// Writes the file.
pub fn save(path: &Path, panels: &[Panel]) -> Result {
    plotters::style::register_font("sans-serif", FontStyle::Normal, camelot_rasters::font())
        .map_err(|_| Error::Fault("the built-in font cannot be read".into()))?;
    let columns = if panels.len() > 4 { 2 } else { 1 };
    let size = (PANEL.0 * columns as u32, PANEL.1 * panels.len().div_ceil(columns) as u32);
    let mut file = Vec::new();
    match path
        .extension()
        .and_then(|extension| extension.to_str())
        .map(str::to_lowercase)
        .as_deref()
    {
        Some("svg") => {
            let mut text = String::new();
            draw(SVGBackend::with_string(&mut text, size).into_drawing_area(), panels, columns)
                .map_err(Error::at(path))?;
            file = text.into_bytes();
        }
        Some("png") => {
            let mut pixels = vec![0; 3 * size.0 as usize * size.1 as usize];
            draw(
                BitMapBackend::with_buffer(&mut pixels, size).into_drawing_area(),
                panels,
                columns,
            )
            .map_err(Error::at(path))?;
            let mut encoder = png::Encoder::new(&mut file, size.0, size.1);
            encoder.set_color(png::ColorType::Rgb);
            let written = encoder.write_header().and_then(|mut it| it.write_image_data(&pixels));
            written.map_err(Error::at(path))?;
        }
        _ => {
            return Err(Error::Usage(format!("{}: a chart is a .png or an .svg", path.display())));
        }
    }
    Ok(camelot_rasters::write_file(path, |out| out.write_all(&file))?)
}

fn draw<B: DrawingBackend>(
    page: DrawingArea<B, Shift>,
    panels: &[Panel],
    columns: usize,
) -> Drawn<B> {
    page.fill(&WHITE)?;
    let has_legend = panels.iter().flat_map(|panel| &panel.lines).any(|line| !line.name.is_empty());
    for (area, panel) in
        page.split_evenly((panels.len().div_ceil(columns), columns)).iter().zip(panels)
    {
        let (area, legend) = area.split_horizontally(PANEL.0 - if has_legend { LEGEND } else { 0 });
        draw_lines(&area, panel)?;
        for (line, y) in
            panel.lines.iter().filter(|line| !line.name.is_empty()).zip((50..250).step_by(20))
        {
            let ink = INKS[line.ink % INKS.len()];
            match line.style {
                Style::Solid => {
                    legend.draw(&PathElement::new([(0, y), (22, y)], ink.stroke_width(2)))?
                }
                Style::Dashed => {
                    legend.draw(&DashedPathElement::new([(0, y), (22, y)], 6, 4, ink))?
                }
                Style::Dots => legend.draw(&Circle::new((11, y), 2, ink.filled()))?,
            }
            legend.draw_text(&line.name, &("sans-serif", 15).into(), (30, y - 7))?;
        }
    }
    page.present()
}

fn draw_lines<B: DrawingBackend>(area: &DrawingArea<B, Shift>, panel: &Panel) -> Drawn<B> {
    // Beyond this the width of an axis would overflow.
    let finite = |&(x, value): &(f64, Option<f64>)| {
        Some((x, value.filter(|value| value.abs() < 1e300 && x.abs() < 1e300)?))
    };
    let points = || panel.lines.iter().flat_map(|line| &line.points).filter_map(finite);
    let values = axis(points().map(|point| point.1).chain(panel.holds.iter().copied()), 0.05);
    // Powers of ten keep large values short.
    let label = |value: &f64| {
        if value.abs() < 1e7 {
            number(*value)
        } else {
            format!("{:e}", format!("{value:.6e}").parse().unwrap_or(*value))
        }
    };
    let is_scatter = panel.lines.iter().all(|line| line.style == Style::Dots);
    let mut chart = ChartBuilder::on(area)
        .caption(&panel.title, ("sans-serif", 20))
        .margin(12)
        .margin_right(30)
        .x_label_area_size(42)
        .y_label_area_size(110)
        .build_cartesian_2d(
            axis(points().map(|point| point.0), if is_scatter { 0.03 } else { 0.0 }),
            values,
        )?;
    chart
        .configure_mesh()
        .x_desc(&panel.across)
        .x_label_formatter(&|x| {
            if x.fract() == 0.0 || !COUNTED.contains(&&*panel.across) {
                number(*x)
            } else {
                String::new()
            }
        })
        .y_label_formatter(&label)
        .y_labels(6)
        .label_style(("sans-serif", 15))
        .max_light_lines(0)
        .bold_line_style(BLACK.mix(0.08))
        .draw()?;
    for Line { points, ink, style, .. } in &panel.lines {
        let ink = INKS[ink % INKS.len()];
        for stretch in points.split(|point| finite(point).is_none()) {
            let dot = if points.len() <= 60 && panel.lines.len() == 1 || stretch.len() == 1 {
                3
            } else {
                0
            };
            let line = thinned(stretch.iter().filter_map(finite).collect());
            match style {
                Style::Solid => {
                    // Each segment stands alone, since the mitre of a sharp turn would be a spike.
                    let segments =
                        line.windows(2).map(|ends| PathElement::new(ends, ink.stroke_width(2)));
                    chart.draw_series(segments)?;
                    chart.draw_series(
                        line.iter()
                            .filter(|_| dot > 0)
                            .map(|&at| Circle::new(at, dot, ink.filled())),
                    )
                }
                Style::Dashed => chart.draw_series(DashedLineSeries::new(line, 6, 4, ink.into())),
                Style::Dots => {
                    chart.draw_series(line.into_iter().map(|at| Circle::new(at, 2, ink.filled())))
                }
            }?;
        }
    }
    Ok(())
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
