//! The study of an open document: what it starts from, and how its results come onto the screen.

use camelot_study::preview_map;

use super::{Session, start_with};
use crate::command::PlotTab;
use crate::document::Document;
use crate::engine::MessageKind;
use crate::layer_file::{LayerFile, Reading, Role};
use crate::study::Study;

impl Session {
    /// The run as it has gone, but with the sliders where they are from the first step on.
    pub fn as_study(&mut self) -> Document {
        let (mut document, moves) = (self.whole(), self.slider_moves());
        start_with(&moves, &mut document.settings);
        self.view.write_look(&mut document.settings, self.dimension());
        document.history.iter_mut().for_each(|(_, log)| log.retain(|each| !moves.contains(each)));
        document
    }

    pub fn show_study(&mut self, study: Study) {
        self.view.overlays.retain(|overlay| overlay.file.role != Role::StudyMap);
        self.view.shows_result = true;
        (self.study_panel.kind, self.plots.tab) = (study.folder.kind, Some(PlotTab::Members));
        (self.study, self.maps_put_aside) = (Some(study), None);
        self.show_study_maps();
    }

    pub(super) fn follow_study(&mut self) {
        let Some(news) = self.study.as_mut().map(Study::poll) else { return };
        for text in news.warnings {
            self.messages.add((MessageKind::Warning, text));
        }
        if news.has_new_preview {
            self.show_study_maps();
        }
    }

    /// The first takes the place of the run's own result. The others wait under Layers.
    fn show_study_maps(&mut self) {
        let Some(Study { folder, table: Some(_), .. }) = &self.study else { return };
        let is_map = |file: &&mut LayerFile| file.role == Role::StudyMap;
        if self.view.files().filter(is_map).map(|file| file.state = Reading::Due).count() > 0 {
            return;
        }
        for (index, map) in folder.maps().into_iter().enumerate() {
            let overlay = self
                .view
                .add_overlay(LayerFile::new(preview_map(&folder.path, index), Role::StudyMap));
            (overlay.title, overlay.style.is_shown) = (map.title(), index == 0);
            overlay.style.range = map.measure.is_condition().then_some([0.0, 1.0]);
            self.view.shows_result = self.dimension() == 1;
        }
    }

    /// Shows the run's own result again, in place of the study's maps.
    pub(super) fn show_result(&mut self) {
        let maps = self.view.overlays.iter_mut().filter(|it| it.file.role == Role::StudyMap);
        let shown = maps.map(|overlay| std::mem::take(&mut overlay.style.is_shown)).collect();
        let shows_result = std::mem::replace(&mut self.view.shows_result, true);
        self.maps_put_aside.get_or_insert((shows_result, shown));
    }

    /// Takes back [`Self::show_result`].
    pub(super) fn show_maps_again(&mut self) {
        let Some((shows_result, shown)) = self.maps_put_aside.take() else { return };
        let maps = self.view.overlays.iter_mut().filter(|it| it.file.role == Role::StudyMap);
        maps.zip(shown).for_each(|(overlay, is_shown)| overlay.style.is_shown = is_shown);
        self.view.shows_result = shows_result;
    }
}
