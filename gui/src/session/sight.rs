//! Tells the engine what is in view and what the run is compared with, and exports that view.

use std::path::PathBuf;

use camelot_run::Result;
use camelot_study::Score;

use super::Session;
use crate::engine::{Export, Request};
use crate::figure::{FigureSettings, Page, figure};
use crate::layer_file::{Reading, SharedCells};
use crate::panels::map::Sight;

/// What the engine has been told of the observations.
#[derive(Default, PartialEq)]
pub struct Comparisons {
    series: (Vec<String>, Score),
    files: Vec<PathBuf>,
}

impl Session {
    /// `density` is the pixels to a point.
    pub fn look(&mut self, sight: Sight, density: f32) {
        self.view.show_footprint(&self.document.keys);
        // A run that is being started again may have another size.
        let Some(status) = self.live() else { return };
        let viewport =
            self.view.viewport(&status.grid, (&sight.projection, density), self.plots.measured());
        if self.viewport.as_ref() != Some(&viewport) {
            self.engine.request(Request::Look(viewport.clone().into()));
        }
        if self.pointer != sight.pointer {
            self.engine.request(Request::Point(sight.pointer));
        }
        (self.viewport, self.pointer, self.sight) = (Some(viewport), sight.pointer, Some(sight));
        self.compare();
    }

    fn compare(&mut self) {
        let keys = &self.document.keys;
        let tables: Vec<_> = keys.all("observed").into_iter().map(String::from).collect();
        let score =
            keys.get("score").and_then(|word| camelot_run::word(word).ok()).unwrap_or_default();
        let mut files: Vec<_> = self.view.files().map(|file| file.path.clone()).collect();
        keys.clone().map_paths(|file| files.push_mut(file.into()).clone(), |file| file.into());
        let compared = Comparisons { series: (tables, score), files };
        if compared.series != self.compared.series {
            self.engine.request(Request::Observe(compared.series.0.clone(), score));
        }
        if compared.files != self.compared.files {
            self.engine.request(Request::Protect(compared.files.clone()));
        }
        self.compared = compared;
    }

    /// Gives the cause of a failure, unless that file is no longer wanted.
    pub fn take_layer(
        &mut self,
        reading: usize,
        cells: Result<SharedCells, String>,
    ) -> Option<String> {
        let file = self.view.files().find(|file| file.state == Reading::Begun(reading))?;
        (file.cells, file.state) = match cells {
            Ok(cells) => (Some(cells), Reading::Done),
            Err(cause) => (None, Reading::Failed(cause)),
        };
        file.failure().map(String::from)
    }

    /// How a figure of what is in view would be laid out.
    pub fn page(&self, settings: FigureSettings) -> Option<Page> {
        let Sight { projection, columns, .. } = self.sight?;
        Some(Page::new(&self.view, &self.live()?.grid, (projection, columns), settings))
    }

    pub fn export_figure(&mut self, settings: FigureSettings, file: (PathBuf, bool)) -> Result {
        if let Some((page, status)) = self.page(settings).zip(self.live()) {
            let figure = figure(&self.view, &status.grid, page, file)?;
            self.engine.request(Request::Export(Export::Figure(figure.into())));
        }
        Ok(())
    }
}
