//! The colours and the outlines that the overlays put on the cells of a frame.

use camelot_rasters::{Kind, Look, Scale, Summary};
use camelot_runtime::{Distribution, Stride};
use eframe::egui::{Color32, Painter, Shape, Stroke};

use crate::camera::Projection;
use crate::engine::Frame;
use crate::grid::GridInfo;
use crate::layer_file::{LayerCells, Role};
use crate::theme::rgb;
use crate::view::{Overlay, View};

/// Around cells of so many pixels, an outline is a line. Of smaller ones it colours the outermost.
const LINED: f64 = 2.5;
/// A mask whose outline has more sides than this is too ragged for lines.
const MOST_SIDES: usize = 30_000;

/// Marks that stand alone get a dot each, unless they are more than so many.
const MOST_DOTS: usize = 500;
/// Their radius, in points.
const DOT: f32 = 3.5;

type Side = [[f64; 2]; 2];

#[derive(Default)]
pub struct OverlayImages {
    /// All overlays together, for each cell of the frame. Empty if there is none.
    pub detail: Vec<Color32>,
    pub overview: Vec<Color32>,
    outlines: Vec<(Color32, Vec<Side>)>,
    dots: Vec<(Color32, [f64; 2])>,
    made_for: Option<Request>,
}

#[derive(PartialEq)]
struct Request {
    overlays: Vec<Overlay>,
    detail: [Stride; 3],
    overview: Option<[Stride; 3]>,
    has_lines: bool,
    has_dots: bool,
}

/// The cells of an overlay that is to be drawn on this grid.
pub fn shown_cells<'a>(overlay: &'a Overlay, grid: &GridInfo) -> Option<&'a LayerCells> {
    let cells = overlay.file.cells.as_deref()?;
    (overlay.style.is_shown && grid.model.dimension > 1 && cells.fits(grid.world.size))
        .then_some(cells)
}

/// That of an overlay that is shown and has values.
pub fn scale(overlay: &Overlay, grid: &GridInfo) -> Option<Scale> {
    let Distribution { min, max, .. } =
        shown_cells(overlay, grid).filter(|it| !it.is_mask())?.range;
    let look =
        Look { colours: overlay.style.colours, range: overlay.style.range, ..Look::default() };
    Some(Scale::new(&Summary { min, max, any_missing: false }, &look, Kind::F32))
}

impl OverlayImages {
    /// Says whether the images have changed. While a run goes on in one view, they do not.
    pub fn follow(
        &mut self,
        view: &View,
        grid: &GridInfo,
        frame: &Frame,
        cell_pixels: f64,
    ) -> bool {
        let (viewport, axes) = (&frame.viewport, frame.viewport.axes);
        let overview = frame.overview.as_ref().map(|coarse| coarse.layers[0].axes);
        let has_every_cell = axes.iter().all(|axis| axis.step == 1);
        let request = Request {
            overlays: view
                .overlays
                .iter()
                .filter(|it| shown_cells(it, grid).is_some())
                .cloned()
                .collect(),
            detail: viewport.cells(axes),
            overview: overview.map(|axes| viewport.cells(axes)),
            has_lines: has_every_cell && cell_pixels >= LINED && view.relief().is_none(),
            has_dots: cell_pixels < 2.0 * f64::from(DOT),
        };
        let is_same = |old: &Request| {
            *old == request || old.overlays.is_empty() && request.overlays.is_empty()
        };
        if self.made_for.as_ref().is_some_and(is_same) {
            return false;
        }
        *self = OverlayImages::default();
        for overlay in &request.overlays {
            let Some(cells) = shown_cells(overlay, grid) else { continue };
            let values = cells.sample_for_drawing(request.detail);
            let mut sides = None;
            if cells.is_mask() && request.has_lines {
                sides = Some(outline(&values, axes, grid)).filter(|it| it.len() <= MOST_SIDES);
            }
            lay(&mut self.detail, (overlay, grid), (&values, axes[0].count), sides.is_none());
            self.outlines.extend(sides.map(|sides| (overlay.style.colour, sides)));
            if cells.is_mask() && request.has_dots && overlay.file.role == Role::Overlay {
                let dots = lone_marks(&values, axes).into_iter();
                self.dots.extend(dots.map(|cell| (overlay.style.colour, grid.centre_of(cell))));
            }
            if let Some(axes) = overview {
                let values = cells.sample_for_drawing(viewport.cells(axes));
                lay(&mut self.overview, (overlay, grid), (&values, axes[0].count), false);
            }
        }
        self.made_for = Some(request);
        true
    }
}

/// Lays rows of values over an image. Where they are 0 or NODATA, it shows through.
fn lay(
    image: &mut Vec<Color32>,
    (overlay, grid): (&Overlay, &GridInfo),
    (values, width): (&[f64], usize),
    colours_rim: bool,
) {
    image.resize(values.len(), Color32::TRANSPARENT);
    let (scale, fill) = (scale(overlay, grid), overlay.style.faded(overlay.style.colour));
    let is_on_rim = |at: usize| {
        let column = at % width;
        let beside = [(column > 0).then(|| at - 1), (column + 1 < width).then_some(at + 1)];
        let around = beside.into_iter().chain([at.checked_sub(width), Some(at + width)]);
        around.flatten().any(|other| values.get(other) == Some(&0.0))
    };
    for (at, &value) in values.iter().enumerate().filter(|it| *it.1 != 0.0 && !it.1.is_nan()) {
        image[at] = image[at].blend(match &scale {
            Some(scale) => overlay.style.faded(rgb(scale.colour(value))),
            None if colours_rim && is_on_rim(at) => overlay.style.colour,
            None => fill,
        });
    }
}

/// The sides between marked cells and others.
fn outline(marks: &[f64], [across, down]: [Stride; 2], grid: &GridInfo) -> Vec<Side> {
    let is_unmarked = |[x, y]: [i64; 2]| {
        let [column, row] = [x - across.first as i64, y - down.first as i64].map(|it| it as usize);
        column < across.count && row < down.count && marks[row * across.count + column] == 0.0
    };
    let (corners, mut sides) = (grid.corners(), Vec::new());
    for (at, _) in marks.iter().enumerate().filter(|(_, mark)| **mark != 0.0) {
        let centre =
            grid.centre_of([across.first + at % across.count, down.first + at / across.count]);
        let place = |offset: [f64; 2]| [centre[0] + offset[0], centre[1] + offset[1]];
        for (&from, &to) in corners.iter().zip(corners.iter().cycle().skip(1)) {
            if is_unmarked(grid.cell_at(place([from[0] + to[0], from[1] + to[1]]))) {
                sides.push([place(from), place(to)]);
            }
        }
    }
    sides
}

/// The marked cells that have no other near them, as those of points have.
fn lone_marks(marks: &[f64], [across, down]: [Stride; 2]) -> Vec<[usize; 2]> {
    // A thinned mask can have one mark in two neighbouring samples.
    let near = |at: usize, count: usize| at.saturating_sub(2)..(at + 3).min(count);
    let is_marked = |column: usize, row: usize| marks[row * across.count + column] != 0.0;
    let samples = (0..down.count).flat_map(|row| (0..across.count).map(move |it| (it, row)));
    let lone = samples.filter(|&(column, row)| {
        let around =
            near(row, down.count).flat_map(|y| near(column, across.count).map(move |x| (x, y)));
        let is_far = |&(x, y): &(usize, usize)| x.abs_diff(column).max(y.abs_diff(row)) == 2;
        is_marked(column, row) && !around.filter(is_far).any(|(x, y)| is_marked(x, y))
    });
    let cells = lone.map(|(x, y)| [across.first + x * across.step, down.first + y * down.step]);
    Some(Vec::from_iter(cells.take(MOST_DOTS + 1)))
        .filter(|it| it.len() <= MOST_DOTS)
        .unwrap_or_default()
}

pub fn dots(painter: &Painter, images: &OverlayImages, locate: super::Locate) {
    for &(colour, place) in &images.dots {
        painter.circle(locate(place), DOT, colour, (1.0, Color32::BLACK));
    }
}

pub fn outlines(painter: &Painter, images: &OverlayImages, projection: &Projection) {
    for (colour, sides) in &images.outlines {
        let stroke = Stroke::new(1.4, *colour);
        painter.extend(sides.iter().map(|side| {
            // Each side reaches into the next, so that corners are closed.
            let [from, to] = side.map(|place| projection.screen(place));
            let reach = (to - from).normalized() * stroke.width / 2.0;
            Shape::line_segment([from - reach, to + reach], stroke)
        }));
    }
}
