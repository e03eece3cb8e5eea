//! Loads substates, and settles which cells lie outside the domain.

use std::ops::Range;
use std::path::{Path, PathBuf};

use camelot_rasters::{Band, Georef, Reader};
use carpet_lang::ir::Model;
use carpet_lang::{Bits, World};

use super::{Layer, bands};
use crate::error::{Result, refuse};
use crate::recovery::Origin;
use crate::simulation::Simulation;

/// Files whose headers have been read and found to go together.
pub struct Inputs(Vec<Input>);

struct Input {
    layer: Layer,
    path: PathBuf,
    reader: Reader,
    size: [usize; 3],
}

/// What the user has said about NODATA.
#[derive(Clone, Debug, Default)]
pub struct Nodata {
    /// The layer whose NODATA cells lie outside the domain.
    pub domain: Option<String>,
    /// Layers whose NODATA cells are ordinary ones, with their value.
    pub values: Vec<(String, String)>,
}

#[derive(Clone, Debug, Default)]
pub struct NodataCounts {
    pub outside: usize,
    /// For each layer that has any, the NODATA cells within the domain, and the value they got.
    pub filled: Vec<(String, usize, String)>,
}

/// What a layer's NODATA cells mean.
#[derive(Clone, Copy, PartialEq)]
enum Role {
    Domain,
    /// They lie outside if all such layers agree.
    Voter,
    /// A voter whose marker is 0, which is simply that value.
    Zero,
    Filled(Bits),
}

impl Inputs {
    pub fn open(model: &Model, files: &[(String, PathBuf)]) -> Result<Inputs> {
        let mut inputs = Inputs(Vec::new());
        for (name, path) in files {
            let input = Input::open(model, name, path)?;
            let is_shared = |other: &&Input| {
                other.layer.fields.clone().any(|field| input.layer.fields.contains(&field))
            };
            if let Some(other) = inputs.0.iter().find(is_shared) {
                return refuse(format!(
                    "`{name}` would come from both {} and {}",
                    other.path.display(),
                    path.display()
                ));
            }
            let differ = |other: &Input, what: &str, theirs: String, ours: String| {
                refuse(format!(
                    "the layers differ in {what}: {} has {theirs}, {} has {ours}",
                    other.path.display(),
                    path.display()
                ))
            };
            for other in inputs.rasters().filter(|_| !input.reader.header().is_pattern) {
                if other.size != input.size {
                    return differ(
                        other,
                        "size",
                        model.show_size(other.size),
                        model.show_size(input.size),
                    );
                }
                if let (Some(theirs), Some(ours)) =
                    (&other.reader.header().georef, &input.reader.header().georef)
                    && !theirs.agrees_with(ours)
                {
                    return differ(
                        other,
                        "origin or cell size",
                        theirs.to_string(),
                        ours.to_string(),
                    );
                }
            }
            inputs.0.push(input);
        }
        Ok(inputs)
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
        let all = self.0.iter().filter_map(|input| input.reader.header().georef.as_ref());
        all.min_by_key(|georef| (georef.crs.is_none(), georef.geo_keys.is_none()))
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

    pub fn load(self, simulation: &mut Simulation, nodata: &Nodata) -> Result<NodataCounts> {
        let files = self.0.iter().map(|input| (input.layer.name.clone(), input.path.clone()));
        let (files, mut unread) = (files.collect::<Vec<_>>(), Some(self));
        simulation.fill(Origin::Files(files.clone(), nodata.clone()), |simulation| {
            let inputs =
                unread.take().map_or_else(|| Inputs::reopen(&simulation.model, &files), Ok);
            inputs?.copy(simulation, nodata)
        })
    }

    pub(crate) fn reopen(model: &Model, files: &[(String, PathBuf)]) -> Result<Inputs> {
        match files.iter().find(|(_, path)| !path.is_file()) {
            Some((_, path)) => refuse(format!("{} cannot be read again", path.display())),
            None => Inputs::open(model, files),
        }
    }

    pub(crate) fn copy(
        mut self,
        simulation: &mut Simulation,
        nodata: &Nodata,
    ) -> Result<NodataCounts> {
        let (model, size) = (simulation.model.clone(), simulation.world.size);
        let roles = self.roles(&model, nodata)?;
        let (mut outside_count, mut filled) = (0, vec![0; self.0.len()]);
        let widest = self.0.iter().map(|input| input.layer.cell_bytes()).sum();
        for cells in bands(
            if self.0.is_empty() { 0 } else { simulation.cell_count() },
            usize::max(widest, 1),
        ) {
            let read = self
                .0
                .iter_mut()
                .map(|input| input.read(cells.clone(), size))
                .collect::<Result<Vec<_>>>()?;
            let outside = self.outside(&read, &roles, &cells, size)?;
            for (((input, mut band), role), filled) in
                self.0.iter().zip(read).zip(&roles).zip(&mut filled)
            {
                let (layer, bytes) = (&input.layer, input.layer.ty.bytes());
                let is_outside =
                    |value: usize| outside.get(value / layer.fields.len()) == Some(&true);
                for value in (0..band.missing.len())
                    .filter(|&value| band.missing[value] && !is_outside(value))
                {
                    layer.ty.store(role.filling(), &mut band.values[value * bytes..]);
                    *filled += 1;
                }
                let cells_of_band = band.values.chunks_mut(layer.cell_bytes()).zip(&outside);
                cells_of_band.filter(|(_, outside)| **outside).for_each(|(cell, _)| cell.fill(0));
                if layer.fields.len() == 1 {
                    simulation.write(layer.fields.start, cells.start, band.values)?;
                    continue;
                }
                for (element, field) in layer.fields.clone().enumerate() {
                    let values = band
                        .values
                        .chunks(layer.cell_bytes())
                        .flat_map(|cell| &cell[element * bytes..][..bytes]);
                    simulation.write(field, cells.start, values.copied().collect())?;
                }
            }
            if outside.contains(&true) {
                outside_count += outside.iter().filter(|&&outside| outside).count();
                simulation.world.masked = true;
                simulation.write(
                    model.field_count(),
                    cells.start,
                    outside.into_iter().map(u8::from).collect(),
                )?;
            }
        }
        if outside_count == simulation.cell_count() {
            return refuse("every cell is NODATA, so the domain is empty");
        }
        let layers = self.0.iter().zip(filled).zip(roles).filter(|((_, count), _)| *count > 0);
        let filled = layers.map(|((input, count), role)| {
            (input.layer.name.clone(), count, input.layer.ty.show(role.filling()))
        });
        Ok(NodataCounts { outside: outside_count, filled: filled.collect() })
    }

    fn roles(&self, model: &Model, nodata: &Nodata) -> Result<Vec<Role>> {
        let loaded = |name: &str, flag: &str| {
            let fields = Layer::find(model, name)?.fields;
            let found = self.0.iter().position(|input| input.layer.fields == fields);
            found.map_or_else(
                || refuse(format!("`{flag}` names `{name}`, which is not loaded from a file")),
                Ok,
            )
        };
        let of_model = self.0.iter().position(|input| Some(input.layer.substate) == model.domain);
        let domain =
            nodata.domain.as_ref().map(|name| loaded(name, "--domain")).transpose()?.or(of_model);
        let roles =
            self.0.iter().enumerate().map(|(index, input)| match (domain, input.reader.header()) {
                (Some(domain), _) if domain == index => Role::Domain,
                (None, header) if header.nodata == Some(0.0) => Role::Zero,
                (None, header) if !header.is_pattern => Role::Voter,
                _ => Role::Filled(0),
            });
        let mut roles: Vec<_> = roles.collect();
        for (name, value) in &nodata.values {
            let index = loaded(name, "--nodata")?;
            if nodata.domain.is_some() && domain == Some(index) {
                return refuse(format!("`--domain` and `--nodata` both name `{name}`"));
            }
            let value = self.0[index].layer.ty.parse(value);
            roles[index] =
                Role::Filled(value.or_else(|cause| refuse(format!("`--nodata {name}`: {cause}")))?);
        }
        Ok(roles)
    }

    /// A flag for each cell of the band, or none if all lie within the domain.
    fn outside(
        &self,
        read: &[Band],
        roles: &[Role],
        cells: &Range<usize>,
        size: [usize; 3],
    ) -> Result<Vec<bool>> {
        let deciding = || {
            self.0.iter().zip(read).zip(roles).filter(|(_, role)| !matches!(role, Role::Filled(_)))
        };
        if deciding().all(|((_, band), &role)| {
            role == Role::Zero || role == Role::Voter && band.missing.is_empty()
        }) {
            return Ok(Vec::new());
        }
        let mut votes =
            deciding().map(|((input, band), &role)| (input, input.gaps(band, role, cells.len())));
        let Some((first, outside)) = votes.next() else { return Ok(Vec::new()) };
        for (other, gaps) in votes {
            if let Some(at) = outside.iter().zip(&gaps).position(|(a, b)| a != b) {
                let (lacks, has) = if outside[at] { (first, other) } else { (other, first) };
                let (cell, name) = (cells.start + at, &lacks.layer.name);
                return refuse(format!(
                    "in row {}, column {}, `{name}` ({}) is NODATA but `{}` ({}) is not. Say which layer outlines the \
                     map, as in `--domain {name}`, or what NODATA stands for, as in `--nodata {name}=0`",
                    cell / size[0] % size[1] + 1,
                    cell % size[0] + 1,
                    lacks.path.display(),
                    has.layer.name,
                    has.path.display(),
                ));
            }
        }
        Ok(outside)
    }
}

impl Role {
    fn filling(self) -> Bits {
        if let Role::Filled(value) = self { value } else { 0 }
    }
}

impl Input {
    fn open(model: &Model, name: &str, path: &Path) -> Result<Input> {
        let (layer, mut reader) = (Layer::find(model, name)?, camelot_rasters::open(path)?);
        let (mut shape, elements) = (reader.header().shape.clone(), layer.fields.len());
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
        Ok(Input { layer, path: path.into(), reader, size })
    }

    /// The next cells of a grid of this size. A smaller pattern lies in the middle of it.
    fn read(&mut self, cells: Range<usize>, grid: [usize; 3]) -> Result<Band> {
        let (kind, elements, bytes) =
            (self.layer.kind(), self.layer.fields.len(), self.layer.cell_bytes());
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

    /// The cells that the layer has no value for. NaN is how `.npy` files say so.
    fn gaps(&self, band: &Band, role: Role, count: usize) -> Vec<bool> {
        let (ty, elements) = (self.layer.ty, self.layer.fields.len());
        let is_gap = |value: usize| {
            band.missing.get(value) == Some(&true)
                || ty.is_float() && ty.to_f64(ty.load(&band.values[value * ty.bytes()..])).is_nan()
        };
        (0..count)
            .map(|cell| role != Role::Zero && (cell * elements..(cell + 1) * elements).all(is_gap))
            .collect()
    }
}
