//! Follows the run on behalf of the window, and makes the frames that it draws.

use std::sync::Arc;
use std::time::Instant;

use camelot_rasters::Kind;
use camelot_run::{Result, Run};
use camelot_runtime::files::Layer;
use camelot_runtime::{Distribution, Stride};
use carpet_lang::ir::Model;

use super::arrows::longest_vectors;
use super::diagram::{Diagram, Row, TIME_ROWS};
use super::figures::{Figures, Statistics};
use super::probe::Probe;
use super::profile::Profile;
use super::records::Records;
use super::viewport::{Cells, Frame, Plot, SampledLayer, SampledLayers, Subject, Viewport, spread};
use crate::grid::axes_of;

/// Of a grid of one dimension, so many cells are kept whole; of a longer one, those in view.
const WHOLE_LINE: usize = 4096;
/// The whole plane is fetched with up to so many cells along each axis.
const OVERVIEW: usize = 160;
/// So many layers, and those in the panes, are read under the pointer, probed, or kept in rows.
const MOST_LAYERS: usize = 24;
/// The diagram keeps its interval while batches of steps stay within this factor of it.
const INTERVAL_TOLERANCE: i32 = 8;

pub struct Watcher {
    model: Arc<Model>,
    layers: Arc<[Layer]>,
    pub viewport: Option<Viewport>,
    /// Whether the window has the frame of this viewport and state, and whether it has no estimate.
    is_drawn: bool,
    is_exact: bool,
    /// When the cells or the viewport last changed, unless [`Self::make_exact`] came later.
    pub changed: Option<Instant>,
    /// In one dimension, its y is a row of the diagram.
    pub pointer: Option<[usize; 3]>,
    pub probe: Option<Probe>,
    /// In one dimension.
    pub diagram: Option<Diagram>,
    pub statistics: Statistics,
    pub records: Records,
}

/// The cell under the pointer.
pub struct Pointed {
    pub cell: [usize; 3],
    /// The step of its row in a diagram.
    pub step: Option<i32>,
    /// Each layer's value, or none outside the domain.
    pub values: Vec<(String, f64)>,
}

impl Watcher {
    pub fn new(run: &mut Run) -> Result<Watcher> {
        let model = run.model().clone();
        let mut watcher = Watcher {
            layers: watched_layers(&model, None),
            diagram: (model.dimension == 1).then(Diagram::default),
            model,
            viewport: None,
            is_drawn: false,
            is_exact: false,
            changed: None,
            pointer: None,
            probe: None,
            statistics: Statistics::default(),
            records: Records::default(),
        };
        watcher.follow(run)?;
        Ok(watcher)
    }

    pub fn look(&mut self, viewport: Viewport, run: &mut Run) -> Result {
        let (layers, xs) = (watched_layers(&self.model, Some(&viewport)), self.kept_cells(run));
        let is_new = |layer: &Layer| self.layers.iter().all(|old| old.name != layer.name);
        let has_new_layer = layers.iter().any(is_new);
        (self.viewport, self.layers) = (Some(viewport), layers);
        (self.is_drawn, self.changed) = (false, Some(Instant::now()));
        self.statistics.has_time = false;
        if has_new_layer || xs != self.kept_cells(run) {
            self.diagram.iter_mut().for_each(Diagram::invalidate);
            self.record(run)?;
        }
        Ok(())
    }

    /// To be called whenever the cells have changed.
    pub fn follow(&mut self, run: &mut Run) -> Result {
        let has_new_model = !Arc::ptr_eq(&self.model, run.model());
        if has_new_model {
            self.model = run.model().clone();
            self.layers = watched_layers(&self.model, self.viewport.as_ref());
        }
        self.records.follow(run, has_new_model);
        (self.is_drawn, self.changed) = (false, Some(Instant::now()));
        self.statistics.invalidate();
        self.record(run)
    }

    /// Gives the probe and the diagram the present state.
    pub fn record(&mut self, run: &mut Run) -> Result {
        let (step, xs) = (run.step(), self.kept_cells(run));
        if let Some(probe) = &mut self.probe {
            // It is drawn against the same axis as the records.
            let time = if self.model.time_series().is_some() { run.time() } else { step.into() };
            probe.record((step, time), read_cell(run, &self.layers, probe.cell)?);
        }
        if let Some(diagram) = &mut self.diagram {
            diagram.cut_back(step);
            if step % diagram.interval() == 0 {
                let cells = Cells::fetch(run, &self.layers, [xs, Stride::one(0), Stride::one(0)])?;
                diagram.push(Row::new(step, xs, self.layers.clone(), cells));
            }
        }
        Ok(())
    }

    /// The cells of a line that a row of the diagram keeps.
    pub fn kept_cells(&self, run: &Run) -> Stride {
        match &self.viewport {
            Some(viewport) if self.diagram.is_some() && run.size()[0] > WHOLE_LINE => {
                viewport.axes[0]
            }
            _ => spread(run.size()[0], WHOLE_LINE),
        }
    }

    /// The first step that the picture of this one shows.
    pub fn first_shown(&self, step: i32) -> i32 {
        if self.diagram.is_some() { step - (TIME_ROWS as i32 - 1) } else { step }
    }

    /// Whether the diagram lacks a row from this step on.
    pub fn lacks_rows_from(&self, step: i32) -> bool {
        self.diagram.as_ref().is_some_and(|diagram| !diagram.reaches_back_to(step))
    }

    /// Has the diagram take a row at every step if `batch` is 1, and otherwise about one a batch.
    pub fn space_rows(&mut self, batch: i32, run: &mut Run) -> Result {
        let Some(diagram) = &mut self.diagram else { return Ok(()) };
        let interval = diagram.interval();
        let is_near = batch.max(interval) / batch.min(interval) < INTERVAL_TOLERANCE;
        if batch == interval || batch > 1 && is_near {
            return Ok(());
        }
        diagram.set_interval(1 << batch.ilog2());
        self.record(run)
    }

    /// The next step after this one whose state it must see.
    pub fn next_stop(&self, step: i32) -> i32 {
        match self.diagram.as_ref().map(Diagram::interval) {
            _ if self.probe.is_some() => step + 1,
            Some(interval) => (step / interval + 1).saturating_mul(interval),
            None => i32::MAX,
        }
    }

    /// The run stands still, so the next frame has exact figures whatever they cost.
    pub fn make_exact(&mut self) {
        (self.changed, self.statistics.has_time) = (None, true);
        self.is_drawn &= self.is_exact;
    }

    pub fn pointed(&self, run: &mut Run) -> Result<Option<Pointed>> {
        let Some(mut cell) = self.pointer else { return Ok(None) };
        let mut step = None;
        if let Some(diagram) = &self.diagram
            && let Some(row) = diagram.row(std::mem::take(&mut cell[1]))
        {
            // Between the cells that were kept of a long line, the nearest one is drawn.
            let xs = self.kept_cells(run);
            cell[0] -= cell[0].saturating_sub(xs.first) % xs.step;
            if let Some(values) = row.values(cell[0]) {
                return Ok(Some(Pointed { cell, step: Some(row.step), values }));
            }
            step = Some(run.step());
        }
        Ok(Some(Pointed { cell, step, values: read_cell(run, &self.layers, cell)? }))
    }

    /// `None` if nothing has changed, or what is asked for is not in this model.
    pub fn frame(&mut self, run: &mut Run) -> Result<Option<Frame>> {
        let (Some(viewport), false) = (self.viewport.clone(), self.is_drawn) else {
            return Ok(None);
        };
        let Some(frame) = self.frame_of(run, viewport)? else { return Ok(None) };
        let figures = frame.figures.iter();
        let measurements =
            figures.flat_map(|it| it.histogram.iter().map(|it| &it.1).chain([&it.range]));
        let mut exact = (measurements.map(|it| it.is_exact))
            .chain(frame.totals.iter().map(|it| it.is_exact))
            .chain(frame.overlap.map(|it| it.is_exact))
            .chain(frame.profile.as_ref().map(|it| it.is_exact));
        (self.is_drawn, self.is_exact) = (true, exact.all(|is_exact| is_exact));
        drop(exact);
        Ok(Some(frame))
    }

    /// `None` if what is asked for is not in this model.
    pub fn frame_of(&mut self, run: &mut Run, viewport: Viewport) -> Result<Option<Frame>> {
        if viewport.layers().any(|name| Layer::single(&self.model, name).is_err()) {
            return Ok(None);
        }
        let mut extent = axes_of(viewport.plane).map(|axis| run.size()[axis]);
        let is_long_line = self.diagram.is_some() && extent[0] > WHOLE_LINE;
        if self.diagram.is_some() {
            extent[1] = TIME_ROWS;
        }
        let is_whole =
            (0..2).all(|axis| viewport.axes[axis].count * viewport.axes[axis].step >= extent[axis]);
        let overview = match is_whole || is_long_line {
            true => None,
            false => {
                Some(self.sampled_layers(run, &viewport, extent.map(|it| spread(it, OVERVIEW)))?)
            }
        };
        let detail = self.sampled_layers(run, &viewport, viewport.axes)?;
        let panes = viewport.panes.iter().zip(&detail.layers);
        let figures =
            panes.map(|(subject, sampled)| self.figures(run, &viewport, subject, sampled));
        let figures = figures.collect::<Result<_>>()?;
        let arrows = longest_vectors(run, &viewport)?;
        let (statistics, mut profile, mut totals) = (&mut self.statistics, None, Vec::new());
        match viewport.plot {
            Some(Plot::Profile) => {
                profile = Some(Profile::measure(run, &viewport, statistics.has_time)?)
            }
            Some(Plot::Totals) => {
                for subject in &viewport.panes {
                    totals.push(statistics.totals(run, &viewport, subject)?);
                }
            }
            _ => {}
        }
        // A later rule may lack the substate of the condition.
        let overlap = viewport.footprint.as_ref().and_then(|it| statistics.overlap(run, it).ok());
        let row_steps = self.diagram.as_ref().map(Diagram::steps).unwrap_or_default();
        let stamp = run.time_stamp();
        Ok(Some(Frame {
            viewport,
            stamp,
            detail,
            overview,
            figures,
            row_steps,
            arrows,
            overlap,
            profile,
            totals,
        }))
    }

    fn sampled_layers(
        &self,
        run: &mut Run,
        viewport: &Viewport,
        axes: [Stride; 2],
    ) -> Result<SampledLayers> {
        if let Some(diagram) = &self.diagram {
            let layers = viewport.panes.iter().map(|it| diagram.sampled(&it.layer, axes)).collect();
            return Ok(SampledLayers { layers, heights: Vec::new() });
        }
        let mut fetch = |subject: &Subject| {
            let (values, outside) = subject.fetch(run, viewport.cells(axes))?;
            Ok(SampledLayer { axes, values, outside })
        };
        let layers = viewport.panes.iter().map(&mut fetch).collect::<Result<_>>()?;
        let terrain =
            viewport.terrain.as_deref().map(|name| fetch(&Subject::of(name))).transpose()?;
        Ok(SampledLayers { layers, heights: terrain.map(|it| it.values).unwrap_or_default() })
    }

    fn figures(
        &mut self,
        run: &mut Run,
        viewport: &Viewport,
        subject: &Subject,
        drawn: &SampledLayer,
    ) -> Result<Figures> {
        let layer = Layer::single(&self.model, &subject.layer)?;
        let (kind, model_range) = match subject.baseline {
            Some(_) => (Kind::F64, None),
            None => (layer.kind(), run.colour_range(layer.substate)),
        };
        let extent = axes_of(viewport.plane).map(|axis| run.size()[axis]);
        let mut range =
            self.statistics.range(run, subject, viewport.cells(extent.map(Stride::all)))?;
        if !range.is_exact {
            range.distribution.join(&Distribution::of(&drawn.values, &drawn.outside, None));
        }
        let mut histogram = None;
        if viewport.plot == Some(Plot::Histogram) {
            // In one dimension, that leaves the present state of the cells in view.
            let in_view = [0, 1].map(|axis| {
                let Stride { first, step, count } = viewport.axes[axis];
                let first = first.min(extent[axis] - 1);
                Stride { first, step: 1, count: (step * count).min(extent[axis] - first) }
            });
            let cells = viewport.cells(in_view);
            histogram =
                self.statistics.histogram(run, (subject, kind, &range.distribution), cells)?;
        }
        if let Some(diagram) = &self.diagram {
            range.distribution.join(&diagram.range(&layer.name));
            range.is_exact &= extent[0] <= WHOLE_LINE || diagram.steps() == [run.step()];
        }
        Ok(Figures { range, histogram, kind, model_range })
    }
}

fn watched_layers(model: &Model, viewport: Option<&Viewport>) -> Arc<[Layer]> {
    let is_shown = |layer: &Layer| {
        viewport.is_some_and(|viewport| viewport.panes.iter().any(|it| it.layer == layer.name))
    };
    let layers = Layer::all(model).into_iter();
    layers.filter(|layer| layer.fields.first.index() < MOST_LAYERS || is_shown(layer)).collect()
}

/// Each layer's value, or none outside the domain.
fn read_cell(run: &mut Run, layers: &[Layer], cell: [usize; 3]) -> Result<Vec<(String, f64)>> {
    let cells = Cells::fetch(run, layers, cell.map(Stride::one))?;
    Ok(if cells.outside == [1] { Vec::new() } else { cells.named(layers, 0) })
}
