//! The view as a run file has it.

use std::path::Path;

use camelot_rasters::{ColourMap, Slice};
use camelot_run::words::exact;
use camelot_run::{ExtraKeys, Settings, coordinates};
use camelot_runtime::files::Appearance;

use super::{Arrows, MOST_PANES, Overlay, Pane, View};
use crate::camera::{Camera, Orbit};
use crate::grid::GridInfo;
use crate::layer_file::{LayerFile, Role};

/// In the order in which they are read.
const KEYS: [&str; 9] =
    ["pane", "terrain", "relief", "overlay", "style", "difference", "arrows", "profile", "region"];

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
        let usual_panes = keys.get("pane").map(|_| std::mem::take(&mut view.panes));
        let warnings = keys.iter().filter_map(|(key, value)| {
            let form = view.read_key(key, value).err()?;
            Some(format!("The run file has `{key} = \"{value}\"`, where {form} is expected"))
        });
        let warnings = warnings.collect();
        if view.panes.is_empty() {
            view.panes.extend(usual_panes.into_iter().flatten());
        }
        (view, warnings)
    }

    /// Gives the form that the value should have had, if it has not.
    fn read_key(&mut self, key: &str, value: &str) -> Result<(), &'static str> {
        let points = || {
            value.split_whitespace().map(coordinates).collect::<Option<Vec<_>>>().ok_or("`X,Y X,Y`")
        };
        match key {
            "overlay" => drop(self.add_overlay(LayerFile::new(value.into(), Role::Overlay))),
            "pane" => {
                self.add_pane(Pane::read(value, Pane::of).ok_or("a form like `h >0.01 log`")?)
            }
            "terrain" => self.terrain = Some(value.trim().to_owned()).filter(|it| !it.is_empty()),
            "relief" => self.orbit = Some(orbit(value).ok_or("`AZIMUTH ELEVATION`, in degrees,")?),
            "difference" => {
                let pane = value.rsplit_once('=').and_then(|(words, saved)| {
                    Pane::read(words, |layer| Pane::of_difference(layer, saved.into()))
                });
                self.add_pane(pane.ok_or("`SUBSTATE=FILE`")?);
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
                overlay.and_then(|overlay| overlay.read_style(words)).ok_or(FORM)?;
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
    pub fn write_keys(
        &self,
        (settings, grid): (&Settings, Option<&GridInfo>),
        keys: &mut ExtraKeys,
    ) {
        let stored = |keys: &ExtraKeys| {
            let (mut view, _) = View::new(settings, keys);
            grid.into_iter().for_each(|grid| view.fit_to(grid));
            view
        };
        for key in KEYS {
            let mut others = keys.clone();
            others.set(key, None);
            let usual = stored(&others);
            // An overlay that has been removed leaves its style behind.
            let is_left =
                |text: &&str| key == "style" && usual.clone().read_key(key, text).is_err();
            let values = self.values(key, &usual);
            if values != stored(keys).values(key, &usual) || keys.all(key).iter().any(is_left) {
                keys.set(key, values);
            }
        }
    }

    /// What a key must say to make this of the view that the other keys give.
    fn values(&self, key: &str, usual: &View) -> Vec<String> {
        let plain_panes = |view: &View| {
            let plain = view.panes.iter().filter(|pane| pane.baseline.is_none());
            plain.map(|pane| pane.words(&Pane::of(String::new()))).collect::<Vec<_>>()
        };
        let difference = |pane: &Pane| {
            let saved = &pane.baseline.as_ref()?.path;
            let new = Pane::of_difference(String::new(), saved.clone());
            Some(format!("{}={}", pane.words(&new), saved.display()))
        };
        let style = |new: &Overlay| {
            let own = self.overlays.iter().find(|own| own.file.path == new.file.path)?;
            let words = own.words(new);
            (!words.is_empty()).then(|| format!("{words}={}", own.file.path.display()))
        };
        let points = |points: &[[f64; 2]]| {
            let words: Vec<_> = points.iter().map(|point| point.map(exact).join(",")).collect();
            if words.is_empty() { vec![] } else { vec![words.join(" ")] }
        };
        match key {
            "pane" if plain_panes(self) != plain_panes(usual) => plain_panes(self),
            "terrain" if self.terrain != usual.terrain => {
                vec![self.terrain.clone().unwrap_or_default()]
            }
            "relief" => Vec::from_iter(self.relief().map(orbit_words)),
            "overlay" => {
                let own = self.overlays.iter().filter(|it| it.file.role == Role::Overlay);
                own.map(|overlay| overlay.file.path.display().to_string()).collect()
            }
            "style" => usual.overlays.iter().filter_map(style).collect(),
            "difference" => self.panes.iter().filter_map(difference).collect(),
            "arrows" => {
                Vec::from_iter(self.arrows.as_ref().map(|Arrows { layers, points_north }| {
                    layers.join(if *points_north { ",-" } else { "," })
                }))
            }
            "profile" => points(&self.line),
            "region" => points(&self.region),
            _ => Vec::new(),
        }
    }
}

/// Reads the azimuth and the elevation in degrees, and perhaps the exaggeration.
fn orbit(text: &str) -> Option<Orbit> {
    let number = |word: &str| word.parse().ok().filter(|it: &f64| it.is_finite());
    let numbers: Vec<_> = text.split_whitespace().map(number).collect::<Option<_>>()?;
    let (azimuth, elevation, exaggeration) = match numbers[..] {
        [azimuth, elevation @ 1.0..=90.0] => (azimuth, elevation, None),
        [azimuth, elevation @ 1.0..=90.0, factor @ 1e-9..=1e9] => {
            (azimuth, elevation, Some(factor))
        }
        _ => return None,
    };
    Some(Orbit { azimuth: azimuth.to_radians(), elevation: elevation.to_radians(), exaggeration })
}

fn orbit_words(Orbit { azimuth, elevation, exaggeration }: Orbit) -> String {
    let angles = [azimuth, elevation].map(|angle| format!("{:.1}", angle.to_degrees()));
    angles.into_iter().chain(exaggeration.map(exact)).collect::<Vec<_>>().join(" ")
}
