//! Follows the run on behalf of the window, and makes the frames that it draws.

use std::sync::Arc;
use std::time::Instant;

use camelot_run::{Result, Run};
use camelot_runtime::files::Layer;
use camelot_runtime::{Distribution, Stride};
use carpet_lang::ir::Model;

use super::curve::{Curve, Envelope};
use super::diagram::{Diagram, Row, TIME_ROWS};
use super::figures::{Figures, Statistics};
use super::probe::Probe;
use super::viewport::{Cells, Frame, SampledLayer, SampledLayers, Viewport, spread};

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
    viewport: Option<Viewport>,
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
    /// For each recorded series.
    envelopes: Vec<Envelope>,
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
            envelopes: Vec::new(),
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
        if !Arc::ptr_eq(&self.model, run.model()) {
            self.model = run.model().clone();
            self.layers = watched_layers(&self.model, self.viewport.as_ref());
            self.envelopes.clear();
        }
        for (envelope, series) in self.envelopes.iter_mut().zip(run.records()) {
            envelope.cut_back(series.len());
        }
        (self.is_drawn, self.changed) = (false, Some(Instant::now()));
        self.statistics.invalidate();
        self.record(run)
    }

    /// Gives the probe and the diagram the present state.
    pub fn record(&mut self, run: &mut Run) -> Result {
        let (step, xs) = (run.step(), self.kept_cells(run));
        if let Some(probe) = &mut self.probe {
            probe.record(step, read_cell(run, &self.layers, probe.cell)?);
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

    pub fn records(&mut self, run: &mut Run) -> Vec<Curve> {
        let series = self.model.series.iter().zip(run.records());
        self.envelopes.resize_with(series.len(), Envelope::default);
        series
            .zip(&mut self.envelopes)
            .map(|((name, all), it)| it.curve(name, all.points()))
            .collect()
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
        let names = viewport.layers.iter().chain(&viewport.terrain);
        let Ok(wanted) =
            names.map(|name| Layer::single(&self.model, name)).collect::<Result<Vec<_>, _>>()
        else {
            return Ok(None);
        };
        let mut extent = Viewport::axes_of(viewport.plane).map(|axis| run.size()[axis]);
        let is_long_line = self.diagram.is_some() && extent[0] > WHOLE_LINE;
        if self.diagram.is_some() {
            extent[1] = TIME_ROWS;
        }
        let is_whole =
            (0..2).all(|axis| viewport.axes[axis].count * viewport.axes[axis].step >= extent[axis]);
        let overview = match is_whole || is_long_line {
            true => None,
            false => Some(self.sampled_layers(
                run,
                &viewport,
                &wanted,
                extent.map(|it| spread(it, OVERVIEW)),
            )?),
        };
        let detail = self.sampled_layers(run, &viewport, &wanted, viewport.axes)?;
        let panes = wanted.iter().zip(&detail.layers);
        self.is_exact = true;
        let figures = panes.map(|(layer, sampled)| self.figures(run, &viewport, layer, sampled));
        let figures = figures.collect::<Result<_>>()?;
        let row_steps = self.diagram.as_ref().map(Diagram::steps).unwrap_or_default();
        self.is_drawn = true;
        Ok(Some(Frame { viewport, detail, overview, figures, row_steps }))
    }

    /// `wanted` ends with the terrain, if the viewport has one.
    fn sampled_layers(
        &self,
        run: &mut Run,
        viewport: &Viewport,
        wanted: &[Layer],
        axes: [Stride; 2],
    ) -> Result<SampledLayers> {
        if let Some(diagram) = &self.diagram {
            let layers = viewport.layers.iter().map(|name| diagram.sampled(name, axes)).collect();
            return Ok(SampledLayers { layers, heights: Vec::new() });
        }
        let Cells { mut layers, outside } = Cells::fetch(run, wanted, viewport.cells(axes))?;
        let heights = layers.pop_if(|_| viewport.terrain.is_some()).unwrap_or_default();
        let sampled = |values| SampledLayer { axes, values, outside: outside.clone() };
        Ok(SampledLayers { layers: layers.into_iter().map(sampled).collect(), heights })
    }

    fn figures(
        &mut self,
        run: &mut Run,
        viewport: &Viewport,
        layer: &Layer,
        drawn: &SampledLayer,
    ) -> Result<Figures> {
        let extent = Viewport::axes_of(viewport.plane).map(|axis| run.size()[axis]);
        let mut range =
            self.statistics.range(run, layer, viewport.cells(extent.map(Stride::all)))?;
        if !range.is_exact {
            range.distribution.join(&Distribution::of(&drawn.values, &drawn.outside, None));
        }
        let mut histogram = None;
        if viewport.has_histograms {
            // In one dimension, that leaves the present state of the cells in view.
            let in_view = [0, 1].map(|axis| {
                let Stride { first, step, count } = viewport.axes[axis];
                let first = first.min(extent[axis] - 1);
                Stride { first, step: 1, count: (step * count).min(extent[axis] - first) }
            });
            let cells = viewport.cells(in_view);
            histogram = self.statistics.histogram(run, (layer, &range.distribution), cells)?;
        }
        self.is_exact &= range.is_exact && histogram.iter().all(|it| it.1.is_exact);
        if let Some(diagram) = &self.diagram {
            range.distribution.join(&diagram.range(&layer.name));
            range.is_exact &= extent[0] <= WHOLE_LINE || diagram.steps() == [run.step()];
        }
        Ok(Figures { range, histogram })
    }
}

fn watched_layers(model: &Model, viewport: Option<&Viewport>) -> Arc<[Layer]> {
    let is_shown =
        |layer: &Layer| viewport.is_some_and(|viewport| viewport.layers.contains(&layer.name));
    let layers = Layer::all(model).into_iter();
    layers.filter(|layer| layer.fields.first.index() < MOST_LAYERS || is_shown(layer)).collect()
}

/// Each layer's value, or none outside the domain.
fn read_cell(run: &mut Run, layers: &[Layer], cell: [usize; 3]) -> Result<Vec<(String, f64)>> {
    let cells = Cells::fetch(run, layers, cell.map(Stride::one))?;
    Ok(if cells.outside == [1] { Vec::new() } else { cells.named(layers, 0) })
}
