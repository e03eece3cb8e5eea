//! The numbers that go with the map: extremes, histograms, totals, and counts of cells that are not
//! finite.
//!
//! Every cell is counted. Only while a large grid is changing is a sample taken instead, and the
//! figures then say so.

use std::time::Instant;

use camelot_rasters::{Kind, Slice};
use camelot_run::{Result, Run};
use camelot_runtime::files::Layer;
use camelot_runtime::{Bins, Distribution, Stride};
use camelot_study::Measure;

use super::overlap::Overlap;
use super::sampling::{Known, Sample};
use super::totals::Totals;
use super::viewport::{Subject, Viewport, bands_of_planes};
use crate::layer_file::SharedCells;

const BINS: usize = 48;
/// While the run goes on, the steps get so many times what a search for NaN costs.
const STEPS_PER_SEARCH: f64 = 100.0;
/// What that search is taken to cost for each byte until one has been timed.
const SECONDS_A_BYTE: f64 = 3e-10;

/// The distribution of some cells, or of a sample of them.
#[derive(Clone)]
pub struct Measurement {
    pub distribution: Distribution,
    pub is_exact: bool,
    /// The cells that each counted one stands for.
    pub weight: f64,
}

/// The figures of one pane.
#[derive(Clone)]
pub struct Figures {
    /// The measurement of the whole plane.
    pub range: Measurement,
    /// The measurement of the cells in view.
    pub histogram: Option<(Bins, Measurement)>,
    pub kind: Kind,
    /// The ends of the colour bar, if the model has set them.
    pub model_range: Option<[f64; 2]>,
}

/// A substate with values that are not finite.
#[derive(Clone)]
pub struct NotFinite {
    pub substate: String,
    pub step: i32,
    pub nans: u64,
    pub infinities: u64,
}

/// Takes measurements, and keeps the exact ones for as long as the cells stay the same.
#[derive(Default)]
pub struct Statistics {
    /// Whether there is time to count every cell of a large grid.
    pub has_time: bool,
    ranges: Known<(Subject, [Stride; 3]), Measurement>,
    totals: Known<(Subject, Slice, Vec<[f64; 2]>), Totals>,
    overlaps: Known<(Measure, SharedCells), Overlap>,
    pub not_finite: Vec<NotFinite>,
    is_searched: bool,
    /// When the last search for NaN ended, and the seconds that it took.
    search: Option<(Instant, f64)>,
}

impl Statistics {
    /// To be called whenever the cells have changed.
    pub fn invalidate(&mut self) {
        (self.ranges, self.totals, self.overlaps) = Default::default();
        (self.has_time, self.is_searched) = (false, false);
    }

    pub fn range(
        &mut self,
        run: &mut Run,
        subject: &Subject,
        cells: [Stride; 3],
    ) -> Result<Measurement> {
        let key = (Subject { threshold: None, ..subject.clone() }, cells);
        if let Some(known) = self.ranges.get(&key) {
            return Ok(known);
        }
        let measured = self.measure(run, subject, cells, None)?;
        if measured.is_exact {
            self.ranges.keep(key, &measured);
        }
        Ok(measured)
    }

    pub fn totals(
        &mut self,
        run: &mut Run,
        viewport: &Viewport,
        subject: &Subject,
    ) -> Result<Totals> {
        let key = (subject.clone(), viewport.plane, viewport.region.clone());
        if let Some(known) = self.totals.get(&key) {
            return Ok(known);
        }
        let totals = Totals::measure(run, viewport, subject, self.has_time)?;
        if totals.is_exact {
            self.totals.keep(key, &totals);
        }
        Ok(totals)
    }

    pub fn overlap(
        &mut self,
        run: &mut Run,
        footprint: &(Measure, SharedCells),
    ) -> Result<Overlap> {
        if let Some(known) = self.overlaps.get(footprint) {
            return Ok(known);
        }
        let overlap = Overlap::measure(run, footprint, self.has_time)?;
        if overlap.is_exact {
            self.overlaps.keep(footprint.clone(), &overlap);
        }
        Ok(overlap)
    }

    /// In bins that span `range`. `None` if that has no finite value.
    pub fn histogram(
        &self,
        run: &mut Run,
        (subject, kind, range): (&Subject, Kind, &Distribution),
        cells: [Stride; 3],
    ) -> Result<Option<(Bins, Measurement)>> {
        let Distribution { min, max, .. } = *range;
        let width = max / BINS as f64 - min / BINS as f64;
        let bins = match kind.is_float() {
            _ if min > max => return Ok(None),
            true if width > 0.0 => Bins { start: min, width, count: BINS },
            // Each bin has as many whole numbers as the next.
            _ => {
                let width = ((max - min + 1.0) / BINS as f64).ceil();
                Bins { start: min - 0.5, width, count: ((max - min) / width) as usize + 1 }
            }
        };
        Ok(Some((bins, self.measure(run, subject, cells, Some(bins))?)))
    }

    fn measure(
        &self,
        run: &mut Run,
        subject: &Subject,
        all: [Stride; 3],
        bins: Option<Bins>,
    ) -> Result<Measurement> {
        let Sample { cells, is_exact, weight } = Sample::of(all, self.has_time);
        let mut distribution = Distribution::new(bins);
        if subject.baseline.is_none() {
            let field = Layer::single(run.model(), &subject.layer)?.fields.first;
            distribution = run.distribution(field, cells, bins)?;
        } else {
            // The nodes do not have the baseline.
            for band in bands_of_planes(cells) {
                let (values, outside) = subject.fetch(run, band)?;
                distribution.join(&Distribution::of(&values, &outside, bins));
            }
        }
        Ok(Measurement { distribution, is_exact, weight })
    }

    /// Counts what is not finite in every substate, unless that would hold up the steps.
    pub fn search_for_nan(&mut self, run: &mut Run) -> Result {
        let (start, step, cells) = (Instant::now(), run.step(), run.size().map(Stride::all));
        let model = run.model().clone();
        let guess = (model.cell_bytes() * run.cell_count()) as f64 * SECONDS_A_BYTE;
        let (last, cost) = *self.search.get_or_insert((start, guess));
        let is_due = self.has_time || last.elapsed().as_secs_f64() > STEPS_PER_SEARCH * cost;
        if self.is_searched || !is_due {
            return Ok(());
        }
        self.not_finite.clear();
        for substate in model.own_substates().filter(|substate| substate.ty.is_float()) {
            let mut all = Distribution::new(None);
            for field in substate.fields {
                all.join(&run.distribution(field, cells, None)?);
            }
            let (substate, Distribution { nans, infinities, .. }) = (substate.name.clone(), all);
            if nans + infinities > 0 {
                self.not_finite.push(NotFinite { substate, step, nans, infinities });
            }
        }
        self.search = Some((Instant::now(), start.elapsed().as_secs_f64()));
        self.is_searched = true;
        Ok(())
    }
}
