//! The view as a run file has it.

use std::path::{Path, PathBuf};

use camelot_rasters::{ColourMap, Slice};
use camelot_run::words::exact;
use camelot_run::{ExtraKeys, Settings, coordinates, named};
use camelot_runtime::files::Appearance;

use super::{Arrows, MOST_PANES, Pane, View};
use crate::camera::Camera;
use crate::layer_file::{LayerFile, Role};

impl View {
    /// What the settings would save, as they would draw it, with what the keys add. It also gives
    /// a warning for each key that it cannot read.
    pub fn new(settings: &Settings, keys: &ExtraKeys) -> (View, Vec<String>) {
        let mut layers: Vec<_> = settings.save.iter().map(|(name, _)| name.clone()).collect();
        layers.dedup();
        if layers.is_empty() {
            layers.push(String::new());
        }
        let panes = layers.into_iter().map(|layer| Pane {
            colours: settings.colours.unwrap_or_default(),
            range: settings.range.iter().find(|it| it.0 == layer).map(|it| it.1),
            threshold: settings.threshold.iter().find(|it| it.0 == layer).map(|it| it.1),
            is_logarithmic: settings.log_scale.contains(&layer),
            ..Pane::of(layer)
        });
        let mut view = View {
            panes: panes.take(MOST_PANES).collect(),
            terrain: settings.shade.clone(),
            plane: settings.slice.unwrap_or(Slice { axis: 2, index: usize::MAX }),
            camera: Camera::default(),
            orbit: None,
            shows_blocks: true,
            shows_result: true,
            overlays: Vec::new(),
            arrows: None,
            line: Vec::new(),
            region: Vec::new(),
        };
        view.show_footprint(keys);
        let warnings = keys.iter().filter_map(|(key, value)| {
            let form = view.read_key(key, value).err()?;
            Some(format!("The run file has `{key} = \"{value}\"`, where {form} is expected"))
        });
        let warnings = warnings.collect();
        (view, warnings)
    }

    /// Gives the form that the value should have had, if it has not.
    fn read_key(&mut self, key: &str, value: &str) -> Result<(), &'static str> {
        let points = || {
            value.split_whitespace().map(coordinates).collect::<Option<Vec<_>>>().ok_or("`X,Y X,Y`")
        };
        match key {
            "overlay" => drop(self.add_overlay(LayerFile::new(value.into(), Role::Overlay))),
            "difference" => {
                let (layer, saved) = named::<PathBuf>(value).or(Err("`SUBSTATE=FILE`"))?;
                self.add_pane(Pane::of_difference(layer, saved));
            }
            "arrows" => {
                let (across, down) = value.split_once(',').ok_or("`ACROSS,DOWN`")?;
                let north = down.trim().strip_prefix('-');
                let layers = [across, north.unwrap_or(down)].map(|name| name.trim().into());
                self.arrows = Some(Arrows { layers, points_north: north.is_some() });
            }
            "style" => {
                const FORM: &str = "a style and an overlay's file, as in `40% #ff0000=roads.shp`,";
                let (words, file) = value.rsplit_once('=').ok_or(FORM)?;
                let overlay = self.overlays.iter_mut().find(|it| it.file.path == Path::new(file));
                overlay.and_then(|overlay| overlay.style.read(words)).ok_or(FORM)?;
            }
            "profile" => self.line = points()?,
            "region" => self.region = points()?,
            _ => {}
        }
        Ok(())
    }

    /// It takes the place of the last if there is no room.
    pub fn add_pane(&mut self, pane: Pane) {
        self.panes.truncate(MOST_PANES - 1);
        self.panes.push(pane);
    }

    /// Has the settings' pictures look as the first pane does.
    pub fn write_look(&self, settings: &mut Settings, dimension: usize) {
        if !settings.save.iter().any(|(_, file)| camelot_rasters::is_picture(file)) {
            return;
        }
        let plain: Vec<_> = self.panes.iter().filter(|pane| pane.baseline.is_none()).collect();
        let Some(first) = plain.first() else { return };
        let Appearance { colours, ranges, thresholds, logarithmic, shade, slice, .. } =
            self.appearance(first, dimension);
        let is_unshown = |name: &String| plain.iter().all(|pane| pane.layer != *name);
        settings.colours =
            Some(colours).filter(|&it| settings.colours.is_some() || it != ColourMap::default());
        settings.range.retain(|range| is_unshown(&range.0));
        settings.range.extend(ranges);
        settings.threshold.retain(|threshold| is_unshown(&threshold.0));
        settings.threshold.extend(thresholds);
        settings.log_scale.retain(is_unshown);
        settings.log_scale.extend(logarithmic);
        (settings.shade, settings.slice) = (shade, slice);
    }

    /// Only keys that would now give another view change, so that the user's spelling stays.
    pub fn write_keys(&self, keys: &mut ExtraKeys) {
        let stored = |keys: &ExtraKeys| View::new(&Settings::default(), keys).0;
        for ((key, values), (_, old)) in self.keys().into_iter().zip(stored(keys).keys()) {
            if values != old {
                keys.set(key, values);
            }
        }
        let mut unstyled = keys.clone();
        unstyled.set("style", None);
        let usual = stored(&unstyled);
        let (styles, (old, warnings)) =
            (self.styles(&usual), View::new(&Settings::default(), keys));
        // A style that cannot be read may be that of an overlay that has been removed.
        if styles != old.styles(&usual) || !warnings.is_empty() {
            keys.set("style", styles);
        }
    }

    /// For each overlay that is drawn otherwise in the usual view.
    fn styles(&self, usual: &View) -> Vec<String> {
        let styles = usual.overlays.iter().filter_map(|usual| {
            let own = self.overlays.iter().find(|own| own.file.path == usual.file.path)?;
            let words = own.style.words(&usual.style);
            (!words.is_empty()).then(|| format!("{words}={}", own.file.path.display()))
        });
        styles.collect()
    }

    fn keys(&self) -> [(&'static str, Vec<String>); 5] {
        let overlays = self.overlays.iter().filter(|overlay| overlay.file.role == Role::Overlay);
        let differences = self.panes.iter().filter_map(|pane| {
            Some(format!("{}={}", pane.layer, pane.baseline.as_ref()?.path.display()))
        });
        let arrows = self.arrows.iter().map(|Arrows { layers: [across, down], points_north }| {
            format!("{across},{}{down}", if *points_north { "-" } else { "" })
        });
        let text = |points: &[[f64; 2]]| {
            let words: Vec<_> = points.iter().map(|point| point.map(exact).join(",")).collect();
            if words.is_empty() { vec![] } else { vec![words.join(" ")] }
        };
        [
            ("overlay", overlays.map(|it| it.file.path.display().to_string()).collect()),
            ("difference", differences.collect()),
            ("arrows", arrows.collect()),
            ("profile", text(&self.line)),
            ("region", text(&self.region)),
        ]
    }
}
