//! What becomes of a file that has been chosen for an open document.

use std::path::Path;

use camelot_runtime::files::{Appearance, gives_size};

use crate::chooser::Naming;
use crate::command::{Purpose, Tab};
use crate::engine::{Export, Request};
use crate::layer_file::{LayerFile, Role};
use crate::session::Session;
use crate::view::Pane;

/// An animation has about so many frames.
const FRAMES: i32 = 100;

pub fn naming(session: &Session) -> Naming {
    Naming {
        document: session.document.name(),
        step: session.live().map_or(0, |status| status.step),
        layers: session.view.panes.iter().map(|pane| pane.layer.clone()).collect(),
        dimension: session.dimension(),
    }
}

pub fn use_in(session: &mut Session, purpose: &Purpose, path: &Path) {
    let (dimension, view, path) = (session.dimension(), &session.view, path.to_owned());
    let (settings, keys) = (&mut session.document.settings, &mut session.document.keys);
    let pane = |index: &usize| {
        let pane = &view.panes[*index];
        ((pane.layer.clone(), path.clone()), view.appearance(pane, dimension))
    };
    let export = match purpose {
        Purpose::Layer(name) => {
            settings.load.retain(|load| load.0 != *name);
            settings.series.retain(|series| series.0 != *name);
            settings.size.take_if(|_| gives_size(&path));
            return settings.load.push((name.clone(), path));
        }
        Purpose::Like => {
            return (settings.like, settings.size, settings.cell_size) = (Some(path), None, None);
        }
        Purpose::Gauges => {
            let shown = view.panes[0].layer.clone();
            if settings.gauge.is_empty() {
                settings.gauge.push(shown);
            }
            return settings.gauges = Some(path);
        }
        Purpose::Series(name) => {
            settings.load.retain(|load| load.0 != *name);
            settings.series.retain(|series| series.0 != *name);
            return settings.series.push((name.clone(), path.display().to_string()));
        }
        Purpose::Output(name) => return settings.save.push((name.clone(), path)),
        Purpose::Grid => {
            return (settings.grid, settings.nodes, settings.shares) = (Some(path), None, vec![]);
        }
        Purpose::Overlay => {
            session.view.add_overlay(LayerFile::new(path, Role::Overlay));
            return session.tab = Tab::Layers;
        }
        Purpose::Baseline(layer) => {
            return session.view.add_pane(Pane::of_difference(layer.clone(), path));
        }
        Purpose::Footprint => {
            let Pane { layer, threshold, .. } = &view.panes[0];
            return keys.set(
                "match",
                [format!("{layer}>{}={}", threshold.unwrap_or(0.0), path.display())],
            );
        }
        Purpose::Observed(record) => {
            let others = keys
                .all("observed")
                .into_iter()
                .filter(|it| !it.starts_with(&format!("{record}=")));
            let all: Vec<_> =
                others.map(String::from).chain([format!("{record}={}", path.display())]).collect();
            return keys.set("observed", all);
        }
        Purpose::Profile => Export::Profile(path),
        Purpose::Totals => Export::Totals(path),
        Purpose::Checkpoint => Export::Checkpoint(path, settings.clone().into()),
        Purpose::Records => Export::Records(path),
        Purpose::Picture(index) if dimension == 1 && camelot_rasters::is_picture(&path) => {
            let (grid, appearance) = pane(index);
            Export::Diagram(grid, appearance)
        }
        Purpose::Picture(index) | Purpose::Raster(index) => {
            let (grid, appearance) = pane(index);
            let compression = settings.compress.unwrap_or_default();
            Export::Grids(vec![grid], Appearance { compression, ..appearance })
        }
        Purpose::Animation(index) => {
            let (steps, (grid, appearance)) =
                (session.status.as_ref().map_or(0, |it| it.step - it.first), pane(index));
            Export::Animation(grid, appearance, (steps / FRAMES).max(1))
        }
        Purpose::Open
        | Purpose::SaveAs
        | Purpose::RunFile
        | Purpose::Replay
        | Purpose::Pattern
        | Purpose::Figure(..) => {
            return;
        }
    };
    session.engine.request(Request::Export(export));
}
