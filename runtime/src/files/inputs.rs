//! Opens the files that substates are loaded from, and checks that they go together.

use std::ops::Range;
use std::path::{Path, PathBuf};

use camelot_rasters::align::{self, MapGrid, Resampling, Target};
use camelot_rasters::{Band, Georef, Header, HeldGrid, Kind, Reader, file_and_part, misalignment};
use carpet_lang::World;
use carpet_lang::ir::Model;

use super::Layer;
use super::hexagons::Method;
use crate::error::{Result, refuse};
use crate::tables::PointTable;

/// The files to load, and what decides their grid.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct InputFiles {
    pub load: Vec<(String, PathBuf)>,
    /// The raster whose grid the others are brought onto.
    pub like: Option<PathBuf>,
    /// The coordinate system that the grid is reprojected to.
    pub crs: Option<String>,
    pub cell_size: Option<f64>,
    pub resample: Vec<(String, Resampling)>,
    /// The layer that outlines the domain.
    pub domain: Option<String>,
    /// The grid for vectors, if no raster gives one.
    pub plain_grid: Option<MapGrid>,
}

/// Files whose headers have been read and found to go together.
pub struct Inputs {
    pub(super) all: Vec<Input>,
    pub(super) files: InputFiles,
    /// The grid that every layer has been brought onto, and the file that it comes from.
    aligned_to: Option<(MapGrid, PathBuf)>,
}

pub(super) struct Input {
    pub layer: Layer,
    /// With its band, if one was chosen.
    pub path: PathBuf,
    pub reader: Reader,
    pub is_vector: bool,
    size: [usize; 3],
}

impl InputFiles {
    /// What a file for this layer is to become. It is aligned if there is a `grid`.
    pub fn target(&self, layer: &Layer, grid: Option<MapGrid>) -> Target {
        let resampling = self.resample.iter().rfind(|it| it.0 == layer.name).map(|it| it.1);
        Target {
            substate: layer.name.clone(),
            is_integer: layer.ty.is_integer(),
            grid,
            resampling,
            takes_all_cores: true,
        }
    }

    /// How a layer with this header comes onto hexagons. Bytes are nearly always classes.
    pub(super) fn method(&self, layer: &Layer, header: &Header) -> Method {
        match self.target(layer, None).resampling {
            Some(Resampling::Nearest) => Method::Nearest,
            None if matches!(header.stored, Some(Kind::U8 | Kind::I8)) => Method::Nearest,
            _ => Method::Mean,
        }
    }

    /// Whether rasters that lie elsewhere are brought onto the grid.
    pub fn aligns(&self) -> bool {
        self.like.is_some() || self.crs.is_some()
    }

    fn grid(&self, model: &Model) -> Result<Option<(MapGrid, PathBuf)>> {
        if !self.aligns() {
            return Ok(None);
        } else if model.dimension != 2 {
            return refuse("`--like` and `--crs` need a model of dimension 2");
        }
        let domain = self.domain.as_ref().or(model.domain.map(|it| &model.substates[it].name));
        let rasters = self.load.iter().filter(|it| gives_size(&it.1));
        let first = rasters.min_by_key(|(name, _)| Some(name) != domain).map(|it| &it.1);
        let Some(file) = self.like.as_ref().or(first) else {
            return refuse(
                "`--crs` needs a raster to reproject; `--load` one, or name it with `--like`",
            );
        };
        Ok(Some((MapGrid::of(file, self.crs.as_deref(), self.cell_size)?, file.clone())))
    }
}

/// Whether a file is a raster, and not a pattern or vectors.
pub fn gives_size(name: &Path) -> bool {
    !camelot_rasters::is_pattern(name) && !is_vector(name)
}

pub(super) fn is_vector(name: &Path) -> bool {
    PointTable::is_one(&file_and_part(name).0) || align::is_vector(name)
}

impl Inputs {
    pub fn open(model: &Model, files: &InputFiles) -> Result<Inputs> {
        let aligned_to = files.grid(model)?;
        let mut inputs = Inputs { all: Vec::new(), files: files.clone(), aligned_to };
        // Vectors are burnt onto the grid that the rasters have.
        let (vectors, rasters): (Vec<_>, Vec<_>) =
            files.load.iter().partition(|it| is_vector(&it.1));
        for (name, path) in rasters {
            let grid = inputs.aligned_to.as_ref().map(|it| it.0.clone());
            inputs.add(model, Input::of_raster(model, name, path, files, grid)?)?;
        }
        for (name, path) in vectors {
            inputs.add(model, Input::of_vectors(model, name, path, files, inputs.grid())?)?;
        }
        Ok(inputs)
    }

    /// Opens one file for a run whose grid is settled.
    pub fn open_on(
        model: &Model,
        (name, path): (&str, &Path),
        files: &InputFiles,
        grid: Extent,
    ) -> Result<Inputs> {
        let input = match is_vector(path) {
            true => Input::of_vectors(model, name, path, files, grid.map_grid())?,
            false => Input::of_raster(
                model,
                name,
                path,
                files,
                grid.map_grid().filter(|_| files.aligns()),
            )?,
        };
        let inputs = Inputs { all: vec![input], files: files.clone(), aligned_to: None };
        for input in inputs.rasters() {
            check_alignment(model, [grid, input.place(&path.display().to_string())])?;
        }
        inputs.check_fit(model, grid.size).map(|()| inputs)
    }

    fn add(&mut self, model: &Model, input: Input) -> Result<()> {
        let is_shared = |other: &&Input| {
            other.layer.fields.iter().any(|field| input.layer.fields.contains(field))
        };
        if let Some(other) = self.all.iter().find(is_shared) {
            let (name, first, second) =
                (&input.layer.name, other.path.display(), input.path.display());
            return refuse(format!("`{name}` would come from both {first} and {second}"));
        }
        if !input.reader.header().is_pattern {
            for other in self.rasters() {
                let names = [other, &input].map(|it| it.path.display().to_string());
                check_alignment(model, [other.place(&names[0]), input.place(&names[1])])?;
            }
        }
        self.all.push(input);
        Ok(())
    }

    fn grid(&self) -> Option<MapGrid> {
        let own = self.size().map(|size| Extent { name: "", size, georef: self.georef() });
        own.and_then(Extent::map_grid).or(self.files.plain_grid.clone())
    }

    pub(crate) fn reopen(model: &Model, files: &InputFiles) -> Result<Inputs> {
        match files
            .load
            .iter()
            .find(|(_, path)| !file_and_part(path).0.is_file() && !HeldGrid::is_one(path))
        {
            Some((_, path)) => refuse(format!("{} cannot be read again", path.display())),
            None => Inputs::open(model, files),
        }
    }

    fn rasters(&self) -> impl Iterator<Item = &Input> {
        self.all.iter().filter(|input| !input.reader.header().is_pattern)
    }

    /// That of the rasters, or else the least that holds every pattern.
    pub fn size(&self) -> Option<[usize; 3]> {
        let patterns = || {
            self.all
                .iter()
                .map(|input| input.size)
                .reduce(|a, b| [0, 1, 2].map(|axis| a[axis].max(b[axis])))
        };
        let aligned = self.aligned_to.as_ref().map(|(grid, _)| [grid.size[0], grid.size[1], 1]);
        aligned.or(self.rasters().next().map(|input| input.size)).or_else(patterns)
    }

    /// One with a coordinate system, if any has.
    pub fn georef(&self) -> Option<&Georef> {
        self.map().map(|(_, georef)| georef)
    }

    fn map(&self) -> Option<(&Path, &Georef)> {
        if let Some((grid, file)) = &self.aligned_to {
            return Some((file, &grid.georef));
        }
        let all =
            self.all.iter().filter_map(|it| Some((&*it.path, it.reader.header().georef.as_ref()?)));
        all.min_by_key(|(_, map)| {
            (map.crs_name().is_none(), map.crs.is_none(), map.geo_keys.is_none())
        })
    }

    /// The file whose cells or heights are not in metres, and why, if there is one.
    pub fn why_not_in_metres(&self) -> Option<(&Path, String)> {
        let of_cells = self
            .map()
            .and_then(|(file, georef)| Some((file, georef.why_not_in_metres(self.size()?)?)));
        of_cells.or_else(|| {
            self.all.iter().find_map(|input| {
                let unit = input.reader.header().unit()?;
                let cure = format!("gdal_translate -ot Float32 -scale 0 1 0 {}", metres_in(&unit)?);
                let cause = format!("its values are in {unit}. Convert them, as with `{cure}`");
                Some((&*input.path, cause))
            })
        })
    }

    /// Whether the file holds this layer as it is, and nothing else, so that saving over it loses no other.
    pub fn is_only_source(&self, layer: &str, is_file: impl Fn(&Path) -> bool) -> bool {
        let mut users = self.all.iter().filter(|input| is_file(&file_and_part(&input.path).0));
        users.clone().next().is_some()
            && users.all(|it| {
                it.layer.name == layer
                    && file_and_part(&it.path).1.is_none()
                    && it.reader.treatment().is_none()
            })
    }

    /// Tells the world what is loaded, if the files fit its size.
    pub fn describe(&self, model: &Model, world: &mut World) -> Result<()> {
        if let Some((grid, file)) = &self.aligned_to
            && grid.size != world.size[..2]
        {
            return refuse(format!("{} gives the grid, so leave out `--size`", file.display()));
        }
        self.all.iter().for_each(|input| world.loaded[input.layer.substate] = true);
        self.check_fit(model, world.size)
    }

    fn check_fit(&self, model: &Model, size: [usize; 3]) -> Result<()> {
        for input in &self.all {
            let fits = |axis: usize| {
                input.size[axis] == size[axis]
                    || input.reader.header().is_pattern && input.size[axis] < size[axis]
            };
            if !(0..3).all(fits) {
                let (theirs, ours) = (model.show_size(input.size), model.show_size(size));
                return refuse(format!(
                    "{} has {theirs} cells, but the grid has {ours}",
                    input.path.display()
                ));
            }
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

impl Extent<'_> {
    pub fn map_grid(self) -> Option<MapGrid> {
        let [columns, rows, 1] = self.size else { return None };
        Some(MapGrid { size: [columns, rows], georef: self.georef?.clone() })
    }
}

/// Refuses two layers unless each cell of one is the same piece of ground in the other.
pub fn check_alignment(model: &Model, [one, other]: [Extent; 2]) -> Result<()> {
    let sizes = [one, other].map(|it| format!("{} has {}", it.name, model.show_size(it.size)));
    let problem = match one.size == other.size {
        true => misalignment([one, other].map(|it| (it.name, it.georef)), one.size),
        false => Some(format!("the layers differ in size: {}, but {}", sizes[0], sizes[1])),
    };
    match problem {
        Some(problem) if one.georef.is_some() && other.georef.is_some() => refuse(format!(
            "{problem}. Name the raster whose grid the run is to have with `--like`"
        )),
        problem => problem.map_or(Ok(()), refuse),
    }
}

pub(super) fn grid_for_vectors(
    model: &Model,
    path: &Path,
    grid: Option<MapGrid>,
) -> Result<MapGrid> {
    match grid {
        Some(grid) if model.dimension == 2 => Ok(grid),
        _ => refuse(format!(
            "{} has points, lines or polygons, which need a map of dimension 2. Load one, name one \
             with `--like`, or give `--size` and `--cell-size`",
            path.display()
        )),
    }
}

/// The cells that a vector layer or a table of points covers.
pub(super) fn burn(path: &Path, grid: &MapGrid, target: &Target) -> Result<Reader> {
    let (file, column) = file_and_part(path);
    if !PointTable::is_one(&file) {
        return Ok(align::burn(path, grid, target)?);
    }
    let table = PointTable::read(&file)?;
    let points =
        table.places(Some(&grid.georef))?.into_iter().zip(table.values(column.as_deref())?);
    Ok(align::burn_points(&file, &points.collect::<Vec<_>>(), grid)?)
}

impl Input {
    fn of_vectors(
        model: &Model,
        name: &str,
        path: &Path,
        files: &InputFiles,
        grid: Option<MapGrid>,
    ) -> Result<Input> {
        let layer = Layer::single(model, name)?;
        let grid = grid_for_vectors(model, path, grid)?;
        let reader = burn(path, &grid, &files.target(&layer, None))?;
        Ok(Input {
            layer,
            path: path.into(),
            reader,
            is_vector: true,
            size: [grid.size[0], grid.size[1], 1],
        })
    }

    fn of_raster(
        model: &Model,
        name: &str,
        path: &Path,
        files: &InputFiles,
        grid: Option<MapGrid>,
    ) -> Result<Input> {
        let layer = Layer::find(model, name)?;
        let mut reader = align::open_aligned(path, &files.target(&layer, grid))?;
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
        Ok(Input { layer, path: path.into(), reader, is_vector: false, size })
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
