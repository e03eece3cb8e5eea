//! Compares each run of a study with all that was observed.

use std::path::PathBuf;

use camelot_rasters::file_and_part;
use camelot_run::{Context, Project, Result, Run};

use crate::maps::MapGrid;
use crate::measure::MapRequest;
use crate::observed_area::ObservedArea;
use crate::observed_series::{ObservedSeries, Score, SeriesRequest};

/// The files of what was observed.
#[derive(Clone, Debug, Default)]
pub struct Observations {
    /// The condition, and the file of the observed footprint.
    pub footprint: Option<MapRequest>,
    pub series: Vec<SeriesRequest>,
    pub score: Score,
}

/// Those files, once they are read.
pub struct Comparison {
    pub footprint: Option<(MapRequest, ObservedArea)>,
    pub series: Vec<ObservedSeries>,
    score: Score,
    map_grid: MapGrid,
}

impl Observations {
    /// The project with all the series that its runs will record.
    pub(crate) fn extend(&self, project: &Project) -> Result<Project> {
        let mut project = project.clone();
        project.records_time = !self.series.is_empty();
        let project = project.extended()?;
        self.footprint.iter().try_for_each(|it| it.measure.check(&project.model).map(drop))?;
        self.series
            .iter()
            .try_for_each(|it| camelot_run::series(&project.model, &it.record).map(drop))?;
        Ok(project)
    }

    pub(crate) fn files(&self) -> impl Iterator<Item = PathBuf> {
        let series = self.series.iter().map(|it| file_and_part(&it.file).0);
        self.footprint.iter().map(|it| it.file.clone()).chain(series)
    }

    /// The name of each of [`Comparison::scores`].
    pub fn headings(&self) -> Vec<String> {
        let scores = self.series.iter().map(|it| format!("{} {}", self.score, it.record));
        self.footprint.iter().map(|_| "overlap".into()).chain(scores).collect()
    }

    /// 0 if all match perfectly.
    pub(crate) fn misfit(&self, scores: &[f64]) -> f64 {
        let (overlaps, others) = scores.split_at(scores.len().min(self.footprint.iter().len()));
        overlaps
            .iter()
            .map(|it| 1.0 - it)
            .chain(others.iter().map(|&it| self.score.misfit(it)))
            .sum()
    }

    pub(crate) fn read(&self, typical: &Project, map_grid: &MapGrid) -> Result<Comparison> {
        let footprint = self.footprint.as_ref().map(|it| {
            let grid = (&*typical.model, &map_grid.world, map_grid.georef.as_ref());
            ObservedArea::read(&it.measure, &it.file, grid, map_grid.aligns())
                .map(|area| (it.clone(), area))
        });
        let mut series = Vec::new();
        if !self.series.is_empty() {
            let calendar = typical.check(&Context::default())?;
            for request in &self.series {
                series.push(ObservedSeries::read(
                    request,
                    &calendar,
                    typical.settings.series_every,
                )?);
            }
        }
        Ok(Comparison {
            footprint: footprint.transpose()?,
            series,
            score: self.score,
            map_grid: map_grid.clone(),
        })
    }
}

impl Comparison {
    /// The overlap with any footprint, and then the score of each series.
    pub fn scores(&self, run: &mut Run) -> Result<Vec<f64>> {
        let mut scores = Vec::new();
        if let Some((request, observed)) = &self.footprint {
            scores.push(observed.overlap(&request.measure.take(run, self.map_grid.extent())?));
        }
        for series in &self.series {
            scores.push(series.score(run, self.score)?);
        }
        Ok(scores)
    }
}
