//! The coordinates along a map's edges, and its scale bar.

use super::scale::round_up;
use super::view::View;
use crate::geo::crs::Unit;
use crate::geo::georef::Georef;
use crate::grid::Layout;

/// In pixels and words.
pub struct MapAxes {
    /// Along the bottom from the left, and down the side from the top.
    pub ticks: [Vec<(usize, String)>; 2],
    pub bar_length: usize,
    pub bar_label: String,
}

impl MapAxes {
    /// There are none unless the picture looks down on a map.
    pub(super) fn of(layout: &Layout, view: &View) -> Option<MapAxes> {
        let is_plan = layout.shape.len() > 1 && view.slice.is_none_or(|slice| slice.axis == 2);
        let map = layout.georef.as_ref().filter(|_| is_plan)?;
        let cells = view.cells.map(|cells| [0.0, (cells * view.thinning) as f64]);
        let pixels = view.pixels.map(|pixels| pixels as f64);
        let longest = pixels[0].max(pixels[1]);
        Some(MapAxes::new(map, cells, pixels, [longest / 5.5, longest / 8.0]))
    }

    /// For the cells between two places across and two down, drawn on so many pixels. Ticks lie at
    /// least `gaps` pixels apart.
    pub fn new(map: &Georef, cells: [[f64; 2]; 2], pixels: [f64; 2], gaps: [f64; 2]) -> MapAxes {
        let unit = map.unit();
        let counts = cells.map(|[from, to]| to - from);
        let sides = [
            (map.west + cells[0][0] * map.cell_width, counts[0] * map.cell_width),
            (map.north - cells[1][0] * map.cell_height, -counts[1] * map.cell_height),
        ];
        let ticks = [0, 1].map(|axis| {
            let ((edge, span), pixels) = (sides[axis], pixels[axis]);
            let step = round_up(span.abs() / pixels * gaps[axis]);
            let decimals = (-step.log10().floor()).max(0.0) as usize;
            let first = (edge.min(edge + span) / step).ceil();
            let values = (0..=(pixels / gaps[axis]) as u32)
                .map(|count| (first + f64::from(count)) * step + 0.0);
            let placed = values.map(|value| ((value - edge) / span * pixels, value));
            let sign = if unit == Some(Unit::Degrees) { "°" } else { "" };
            let shown = placed.filter(|(at, _)| (0.0..pixels).contains(at));
            shown
                .map(|(at, value)| {
                    (at as usize, format!("{value:.decimals$}{sign}").replace('-', "−"))
                })
                .collect()
        });
        let width = counts[0] * map.cell_sides((cells[1][0] + cells[1][1]) / 2.0)[0];
        let length = round_up(width / 8.0);
        let short = |number: f64| format!("{number:.0e}").parse::<f64>().unwrap_or(number);
        let bar_label = match unit {
            // Nothing says what the unit is, though it is nearly always the metre.
            None => short(length).to_string(),
            _ if length >= 1000.0 => format!("{} km", short(length / 1000.0)),
            _ => format!("{} m", short(length)),
        };
        MapAxes { ticks, bar_length: (length / width * pixels[0]).round() as usize, bar_label }
    }
}
