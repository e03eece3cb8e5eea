//! Opens the files that substates are loaded from, and checks that they go together.

use std::ops::Range;
use std::path::{Path, PathBuf};

use camelot_rasters::{Band, Georef, Reader, file_and_part, misalignment};
use carpet_lang::World;
use carpet_lang::ir::Model;

use super::Layer;
use crate::error::{Result, refuse};

/// Files whose headers have been read and found to go together.
pub struct Inputs(pub(super) Vec<Input>);

pub(super) struct Input {
    pub layer: Layer,
    /// With its band, if one was chosen.
    pub path: PathBuf,
    pub reader: Reader,
    size: [usize; 3],
}

impl Inputs {
    pub fn open(model: &Model, files: &[(String, PathBuf)]) -> Result<Inputs> {
        let mut inputs = Inputs(Vec::new());
        for (name, path) in files {
            let input = Input::open(model, name, path)?;
            let is_shared = |other: &&Input| {
                other.layer.fields.iter().any(|field| input.layer.fields.contains(field))
            };
            if let Some(other) = inputs.0.iter().find(is_shared) {
                return refuse(format!(
                    "`{name}` would come from both {} and {}",
                    other.path.display(),
                    path.display()
                ));
            }
            if !input.reader.header().is_pattern {
                for other in inputs.rasters() {
                    let names = [other, &input].map(|it| it.path.display().to_string());
                    check_alignment(model, [other.place(&names[0]), input.place(&names[1])])?;
                }
            }
            inputs.0.push(input);
        }
        Ok(inputs)
    }

    pub(crate) fn reopen(model: &Model, files: &[(String, PathBuf)]) -> Result<Inputs> {
        match files.iter().find(|(_, path)| !file_and_part(path).0.is_file()) {
            Some((_, path)) => refuse(format!("{} cannot be read again", path.display())),
            None => Inputs::open(model, files),
        }
    }

    fn rasters(&self) -> impl Iterator<Item = &Input> {
        self.0.iter().filter(|input| !input.reader.header().is_pattern)
    }

    /// That of the rasters, or else the least that holds every pattern.
    pub fn size(&self) -> Option<[usize; 3]> {
        let patterns = || {
            self.0
                .iter()
                .map(|input| input.size)
                .reduce(|a, b| [0, 1, 2].map(|axis| a[axis].max(b[axis])))
        };
        self.rasters().next().map(|input| input.size).or_else(patterns)
    }

    /// One with a coordinate system, if any has.
    pub fn georef(&self) -> Option<&Georef> {
        self.map().map(|(_, georef)| georef)
    }

    fn map(&self) -> Option<(&Input, &Georef)> {
        let all = self.0.iter().filter_map(|it| Some((it, it.reader.header().georef.as_ref()?)));
        all.min_by_key(|(_, map)| {
            (map.crs_name().is_none(), map.crs.is_none(), map.geo_keys.is_none())
        })
    }

    /// The file whose cells or heights are not in metres, and why, if there is one.
    pub fn why_not_in_metres(&self) -> Option<(&Path, String)> {
        let of_cells = self.map().and_then(|(input, georef)| {
            Some((&*input.path, georef.why_not_in_metres(input.size)?))
        });
        of_cells.or_else(|| {
            self.0.iter().find_map(|input| {
                let unit = input.reader.header().unit()?;
                let cure = format!("gdal_translate -ot Float32 -scale 0 1 0 {}", metres_in(&unit)?);
                let cause = format!("its values are in {unit}. Convert them, as with `{cure}`");
                Some((&*input.path, cause))
            })
        })
    }

    /// Whether the file holds this layer and nothing else, so that saving over it loses no other.
    pub fn is_only_source(&self, layer: &str, is_file: impl Fn(&Path) -> bool) -> bool {
        let mut users = self.0.iter().filter(|input| is_file(&file_and_part(&input.path).0));
        users.clone().next().is_some()
            && users.all(|it| it.layer.name == layer && file_and_part(&it.path).1.is_none())
    }

    /// Tells the world what is loaded, if the files fit its size.
    pub fn describe(&self, model: &Model, world: &mut World) -> Result<()> {
        for input in &self.0 {
            let fits = |axis: usize| {
                input.size[axis] == world.size[axis]
                    || input.reader.header().is_pattern && input.size[axis] < world.size[axis]
            };
            if !(0..3).all(fits) {
                let (theirs, ours) = (model.show_size(input.size), model.show_size(world.size));
                return refuse(format!(
                    "{} has {theirs} cells, but the grid has {ours}",
                    input.path.display()
                ));
            }
            world.loaded[input.layer.substate] = true;
        }
        Ok(())
    }
}

/// The length of a unit of heights other than the metre. Millimetres and inches measure rain.
fn metres_in(unit: &str) -> Option<f64> {
    let unit = unit.trim().to_lowercase().replace("meter", "metre").replace("metres", "metre");
    match unit.as_str() {
        "cm" | "centimetre" => Some(0.01),
        "dm" | "decimetre" => Some(0.1),
        "km" | "kilometre" => Some(1000.0),
        _ => ["ft", "foot", "feet"].iter().any(|it| unit.contains(it)).then_some(0.3048),
    }
}

/// Where the cells of a layer lie, with a name for messages.
#[derive(Clone, Copy)]
pub struct Extent<'a> {
    pub name: &'a str,
    pub size: [usize; 3],
    pub georef: Option<&'a Georef>,
}

/// Refuses two layers unless each cell of one is the same piece of ground in the other.
pub fn check_alignment(model: &Model, [one, other]: [Extent; 2]) -> Result<()> {
    if one.size != other.size {
        let sizes = [one, other].map(|it| format!("{} has {}", it.name, model.show_size(it.size)));
        return refuse(format!("the layers differ in size: {}, but {}", sizes[0], sizes[1]));
    }
    misalignment([one, other].map(|it| (it.name, it.georef)), one.size).map_or(Ok(()), refuse)
}

impl Input {
    fn open(model: &Model, name: &str, path: &Path) -> Result<Input> {
        let (layer, mut reader) = (Layer::find(model, name)?, camelot_rasters::open(path)?);
        let (mut shape, elements) = (reader.header().shape.clone(), layer.fields.count);
        let wrong = |problem: String| {
            refuse(format!("{} has shape {:?}, {problem}", path.display(), reader.header().shape))
        };
        let has_bands = layer.is_array
            && reader.header().bands == elements
            && (elements > 1 || shape.len() <= model.dimension);
        if layer.is_array
            && !has_bands
            && (shape.pop() != Some(elements) || reader.header().georef.is_some())
        {
            return wrong(format!(
                "but `{name}` needs a last axis of {elements}; `{name}[0]` loads one element"
            ));
        }
        let (spare, used) = shape.split_at(shape.len().saturating_sub(model.dimension));
        if spare.iter().any(|&extent| extent > 1) {
            return wrong(format!("but the model has dimension {}", model.dimension));
        }
        let size = camelot_rasters::xyz(used);
        if has_bands {
            reader.all_bands();
        }
        reader.check_band()?;
        Ok(Input { layer, path: path.into(), reader, size })
    }

    fn place<'a>(&'a self, name: &'a str) -> Extent<'a> {
        Extent { name, size: self.size, georef: self.reader.header().georef.as_ref() }
    }

    /// The next cells of a grid of this size. A smaller pattern lies in the middle of it.
    pub fn read(&mut self, cells: Range<usize>, grid: [usize; 3]) -> Result<Band> {
        let (kind, elements, bytes) =
            (self.layer.kind(), self.layer.fields.count, self.layer.cell_bytes());
        if self.size == grid {
            return Ok(self.reader.read(cells.len() * elements, kind)?);
        }
        let [xs, ys, zs] = [0, 1, 2]
            .map(|axis| (grid[axis] - self.size[axis]) / 2..(grid[axis] + self.size[axis]) / 2);
        let mut values = vec![0; cells.len() * bytes];
        for line in cells.start / grid[0]..cells.end.div_ceil(grid[0]) {
            let run =
                cells.start.max(line * grid[0] + xs.start)..cells.end.min(line * grid[0] + xs.end);
            if ys.contains(&(line % grid[1])) && zs.contains(&(line / grid[1])) && !run.is_empty() {
                let part = self.reader.read(run.len() * elements, kind)?.values;
                values[(run.start - cells.start) * bytes..][..part.len()].copy_from_slice(&part);
            }
        }
        Ok(Band { values, missing: Vec::new() })
    }
}
