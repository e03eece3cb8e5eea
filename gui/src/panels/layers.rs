//! What the result is seen with: observations, other layers, a saved run, and arrows.

use camelot_run::ExtraKeys;
use camelot_run::words::number;
use camelot_runtime::files::Layer;
use carpet_lang::ir::Model;
use eframe::egui::{Label, RichText, Slider, TextWrapMode, Ui};

use super::forms::{form, layer_list};
use super::{colours, observations};
use crate::command::{Command, Purpose};
use crate::engine::{Overlap, Status};
use crate::layer_file::{LayerFile, Role};
use crate::scene::Pictures;
use crate::theme::{plain, section};
use crate::view::{Arrows, Overlay, View};

pub struct Layers<'a> {
    pub view: &'a mut View,
    pub keys: &'a mut ExtraKeys,
    pub status: &'a Status,
    pub pictures: &'a Pictures,
}

pub fn show(
    ui: &mut Ui,
    Layers { view, keys, status, pictures }: Layers,
    queue: &mut Vec<Command>,
) {
    let model = &*status.grid.model;
    section(ui, "Result");
    for (index, pane) in view.panes.iter_mut().enumerate() {
        let subject = pictures.frame.as_ref().and_then(|frame| frame.viewport.panes.get(index));
        ui.monospace(subject.map_or(&pane.layer, |subject| &subject.title));
        pane.baseline.iter().for_each(|file| state(ui, file));
        colours::threshold_and_scale(
            ui,
            pane,
            pictures.panes.get(index).map(|it| it.scale.range()),
        );
    }
    if model.dimension == 1 {
        return;
    }
    ui.horizontal_wrapped(|ui| {
        ui.checkbox(&mut view.shows_result, "Draw it");
        if ui.button("Difference from a saved run…").clicked() {
            queue.push(Command::Choose(Purpose::Baseline(view.panes[0].layer.clone())));
        }
    });
    section(ui, "Observed");
    observations::footprint(ui, keys, model, queue);
    if let Some(overlap) = pictures.frame.as_ref().and_then(|frame| frame.overlap) {
        counts(ui, overlap);
    }
    let records: Vec<_> = status.records.iter().map(|record| &*record.name).collect();
    observations::series(ui, keys, &records, queue);
    section(ui, "Over the map");
    let mut removed = None;
    for (index, each) in view.overlays.iter_mut().enumerate().rev() {
        if ui.push_id(index, |ui| overlay(ui, each)).inner {
            removed = Some(index);
        }
    }
    removed.into_iter().for_each(|index| drop(view.overlays.remove(index)));
    if ui.button("Add a layer…").on_hover_text("A raster, vectors or a table of points").clicked()
    {
        queue.push(Command::Choose(Purpose::Overlay));
    }
    section(ui, "Arrows");
    arrows(ui, &mut view.arrows, model);
}

fn counts(ui: &mut Ui, overlap: Overlap) {
    let Overlap { both, only_observed, only_simulated, .. } = overlap;
    let [both, observed, simulated] =
        [both, only_observed, only_simulated].map(|it| number(it.round()));
    let text = format!(
        "{overlap}: {both} cells in both, {observed} only observed, {simulated} only simulated"
    );
    ui.add(Label::new(text).wrap());
}

/// Says whether it is to be removed.
fn overlay(ui: &mut Ui, overlay: &mut Overlay) -> bool {
    let title = overlay.title.clone();
    let is_removed = ui.horizontal(|ui| {
        let is_own = overlay.file.role == Role::Overlay;
        let is_removed =
            is_own && ui.small_button("✕").accessible_name(format!("Remove {title}")).clicked();
        ui.style_mut().wrap_mode = Some(TextWrapMode::Truncate);
        ui.checkbox(&mut overlay.style.is_shown, &title)
            .on_hover_text(overlay.file.path.display().to_string());
        is_removed
    });
    state(ui, &overlay.file);
    if let Some(cells) = &overlay.file.cells {
        ui.horizontal(|ui| {
            ui.add_space(18.0);
            if cells.is_mask() {
                let mut colour =
                    [overlay.style.colour.r(), overlay.style.colour.g(), overlay.style.colour.b()];
                ui.color_edit_button_srgb(&mut colour)
                    .accessible_name(format!("Colour of {title}"));
                overlay.style.colour = crate::theme::rgb(colour);
            } else {
                let own = (cells.range.finite > 0).then_some([cells.range.min, cells.range.max]);
                colours::menu(
                    ui,
                    (&mut overlay.style.colours, &mut overlay.style.range),
                    own,
                    |_| {},
                );
            }
            ui.weak("Opacity");
            let slider = Slider::new(&mut overlay.style.opacity, 0..=100).show_value(false);
            ui.add(slider).accessible_name(format!("Opacity of {title}"));
        });
    }
    is_removed.inner
}

fn state(ui: &mut Ui, file: &LayerFile) {
    if let Some(cause) = file.failure() {
        ui.add(Label::new(RichText::new(plain(cause)).color(ui.visuals().error_fg_color)).wrap());
    } else if file.cells.is_none() {
        ui.weak("Reading…");
    }
}

fn arrows(ui: &mut Ui, arrows: &mut Option<Arrows>, model: &Model) {
    let mut is_on = arrows.is_some();
    ui.checkbox(&mut is_on, "Arrows for a pair of substates");
    if !is_on {
        *arrows = None;
        return;
    }
    let arrows =
        arrows.get_or_insert_with(|| Arrows { layers: likely_pair(model), points_north: false });
    form("arrows").show(ui, |ui| {
        for (layer, name) in arrows.layers.iter_mut().zip(["Across", "Down"]) {
            ui.label(name);
            layer_list(ui, &format!("Arrows {}", name.to_lowercase()), layer, model);
            ui.end_row();
        }
    });
    ui.checkbox(&mut arrows.points_north, "The second counts northwards");
}

/// Two layers that are named like the parts of a vector, or else the last two.
fn likely_pair(model: &Model) -> [String; 2] {
    const ENDINGS: [[&str; 2]; 4] = [["x", "y"], ["u", "v"], ["east", "south"], ["right", "down"]];
    let names: Vec<_> = Layer::all(model).into_iter().map(|layer| layer.name).collect();
    let pairs = names.iter().flat_map(|name| {
        ENDINGS.map(|[first, second]| {
            Some([name.clone(), name.strip_suffix(first)?.to_owned() + second])
        })
    });
    let found = pairs.flatten().find(|pair| names.contains(&pair[1]));
    found.unwrap_or([2, 1].map(|back| names[names.len().saturating_sub(back)].clone()))
}
