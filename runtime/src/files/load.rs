//! Copies the inputs into the grid, and settles which cells lie outside the domain.

use std::ops::Range;
use std::sync::Arc;

use camelot_rasters::Band;
use carpet_lang::ir::Model;
use carpet_lang::{Bits, Ty, World};

use super::hexagons::Regridding;
use super::inputs::{Input, Inputs};
use super::{Layer, bands, outside};
use crate::coordinator::Coordinator;
use crate::error::{Result, refuse};
use crate::simulation::Simulation;

const METRES: [&str; 5] = ["m", "metre", "meter", "metres", "meters"];

/// What the user has said about NODATA.
#[derive(Clone, Debug, Default)]
pub struct Nodata {
    /// The layer whose NODATA cells lie outside the domain.
    pub domain: Option<String>,
    /// Layers whose NODATA cells are ordinary ones, with their value.
    pub values: Vec<(String, String)>,
}

/// What loading has found, for people.
#[derive(Clone, Debug, Default)]
pub struct LoadReport {
    /// How the files were understood.
    pub notes: Vec<String>,
    /// What is probably not as the user wants it.
    pub warnings: Vec<String>,
}

/// What a layer's NODATA cells mean.
#[derive(Clone, Copy, PartialEq)]
enum Role {
    Domain,
    /// Nobody has said. They lie outside if all such layers agree.
    Unstated,
    /// Another layer outlines the domain, and within it they read 0.
    Zero,
    Filled(Bits),
}

/// Within the domain, the values of a layer that were NODATA, and those that are NaN.
#[derive(Clone, Copy, Default)]
struct Counts {
    filled: usize,
    nan: usize,
}

impl Inputs {
    pub fn load(self, simulation: &mut Simulation, nodata: &Nodata) -> Result<LoadReport> {
        let (files, own_nodata) = (self.files.clone(), nodata.clone());
        let reload =
            move |to: &mut Coordinator| Inputs::reopen(&to.model, &files)?.copy(to, &own_nodata);
        let (origin, mut unread) = (reload.clone(), Some(self));
        simulation.nodes.fill(Some(Arc::new(move |to| origin(to).map(drop))), |to| {
            match unread.take() {
                Some(inputs) => inputs.copy(to, nodata),
                None => reload(to),
            }
        })
    }

    /// Sets the cells of a run that is under way, apart from those that are NODATA in the files or
    /// outside the domain. Gives the number that it has set.
    pub fn overlay(mut self, simulation: &mut Simulation) -> Result<usize> {
        let (size, mut written) = (simulation.world().file_size(), 0);
        let regriddings = self.regriddings(simulation.world());
        for (input, mut regridding) in self.all.iter_mut().zip(regriddings) {
            let (layer, bytes) = (input.layer.clone(), input.layer.ty.bytes());
            for cells in bands(size.iter().product(), layer.cell_bytes()) {
                let mut band = input.read(cells.clone(), size)?;
                band.missing = missing_or_nan(layer.ty, &band);
                let (first, band) = regridding.pass(cells.start, band);
                let cells = first..first + band.values.len() / layer.cell_bytes();
                if cells.is_empty() {
                    continue;
                }
                let (gaps, outside) = (input.gaps(&band), outside(simulation, cells.clone())?);
                let set: Vec<_> = (0..cells.len())
                    .filter(|&at| !gaps[at] && outside.get(at) != Some(&1))
                    .collect();
                for (element, field) in layer.fields.iter().enumerate().filter(|_| !set.is_empty())
                {
                    let mut values = simulation.read(field, cells.clone())?;
                    for &at in &set {
                        let new =
                            &band.values[(at * layer.fields.count + element) * bytes..][..bytes];
                        values[at * bytes..][..bytes].copy_from_slice(new);
                    }
                    simulation.write(field, cells.start, &values)?;
                }
                written += set.len();
            }
        }
        Ok(written)
    }

    fn regriddings(&self, world: &World) -> Vec<Regridding> {
        let of = |Input { layer, reader, .. }: &Input| {
            let method = self.files.method(layer, reader.header());
            Regridding::from_file(world, (layer.kind(), layer.fields.count), method)
        };
        self.all.iter().map(of).collect()
    }

    fn copy(mut self, coordinator: &mut Coordinator, nodata: &Nodata) -> Result<LoadReport> {
        let (model, size) = (coordinator.model.clone(), coordinator.world.file_size());
        let roles = self.roles(&model, nodata)?;
        let (mut outside_count, mut counts) = (0, vec![Counts::default(); self.all.len()]);
        let widest = self.all.iter().map(|input| input.layer.cell_bytes()).sum();
        let cell_count = if self.all.is_empty() { 0 } else { size.iter().product() };
        let mut regriddings = self.regriddings(&coordinator.world);
        for cells in bands(cell_count, usize::max(widest, 1)) {
            let mut read = Vec::new();
            for (input, role) in self.all.iter_mut().zip(&roles) {
                let band = read.push_mut(input.read(cells.clone(), size)?);
                // A .npy has no marker, so its NaN is NODATA once the user has spoken of that.
                if matches!(role, Role::Domain | Role::Filled(_)) && has_nan(input.layer.ty, band) {
                    band.missing = missing_or_nan(input.layer.ty, band);
                    let values = band.values.chunks_mut(input.layer.ty.bytes()).zip(&band.missing);
                    values
                        .filter(|(_, is_missing)| **is_missing)
                        .for_each(|(value, _)| value.fill(0));
                }
            }
            let outside = self.outside(&read, &roles, &cells, size)?;
            for (index, mut band) in read.into_iter().enumerate() {
                let layer = &self.all[index].layer;
                settle(layer, &mut band, roles[index].filling(), &outside, &mut counts[index]);
                band.missing = repeated(&outside, layer.fields.count);
                let (first, band) = regriddings[index].pass(cells.start, band);
                // All layers lack the same cells.
                if index == 0 && band.missing.contains(&true) {
                    coordinator.world.masked = true;
                    let flags =
                        band.missing.iter().step_by(layer.fields.count).map(|&it| u8::from(it));
                    coordinator.write(model.mask_field(), first, &flags.collect::<Vec<_>>())?;
                }
                if !band.values.is_empty() {
                    write(coordinator, layer, first, band.values)?;
                }
            }
            outside_count += outside.iter().filter(|&&outside| outside).count();
        }
        if outside_count == size.iter().product::<usize>() {
            return refuse("every cell is NODATA, so the domain is empty");
        }
        let mut report = LoadReport::default();
        if coordinator.world.squares.is_some() {
            let (squares, hexagons) =
                (model.show_size(size), model.show_size(coordinator.world.size));
            report
                .notes
                .push(format!("lattice: the map's {squares} cells become {hexagons} hexagons"));
        }
        if outside_count > 0 {
            let (outside, within) = (cells(outside_count), cell_count - outside_count);
            report.notes.push(format!("NODATA: {outside} outside the domain, {within} within"));
        }
        for ((input, counts), role) in self.all.iter().zip(counts).zip(roles) {
            input.report(counts, role, &mut report);
        }
        Ok(report)
    }

    fn roles(&self, model: &Model, nodata: &Nodata) -> Result<Vec<Role>> {
        let loaded = |name: &str, flag: &str| {
            let fields = Layer::find(model, name)?.fields;
            let found = self.all.iter().position(|input| input.layer.fields == fields);
            found.map_or_else(
                || refuse(format!("`{flag}` names `{name}`, which is not loaded from a file")),
                Ok,
            )
        };
        let of_model = self.all.iter().position(|input| Some(input.layer.substate) == model.domain);
        let domain =
            nodata.domain.as_ref().map(|name| loaded(name, "--domain")).transpose()?.or(of_model);
        let roles = self.all.iter().enumerate().map(|(index, input)| match domain {
            Some(domain) if domain == index => Role::Domain,
            None if !input.reader.header().is_pattern && !input.is_vector => Role::Unstated,
            _ => Role::Zero,
        });
        let mut roles: Vec<_> = roles.collect();
        for (name, value) in &nodata.values {
            let index = loaded(name, "--nodata")?;
            if nodata.domain.is_some() && domain == Some(index) {
                return refuse(format!("`--domain` and `--nodata` both name `{name}`"));
            }
            let value = self.all[index].layer.ty.parse(value);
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
        let layers = self.all.iter().zip(read).zip(roles);
        let deciding: Vec<_> =
            layers.filter(|(_, role)| matches!(role, Role::Domain | Role::Unstated)).collect();
        if deciding.iter().all(|((_, band), _)| band.missing.is_empty()) {
            return Ok(Vec::new());
        }
        let ask = |at: usize, input: &Input, problem: String| {
            let (cell, name) = (cells.start + at, &input.layer.name);
            refuse(format!(
                "in row {}, column {}, `{name}` ({}) {problem}. Say which layer outlines the map, \
                 as in `--domain {name}`, or what NODATA stands for, as in `--nodata {name}=0`",
                cell / size[0] % size[1] + 1,
                cell % size[0] + 1,
                input.path.display(),
            ))
        };
        let mut agreed: Option<(&Input, Vec<bool>)> = None;
        for ((input, band), &role) in deciding {
            let gaps = input.gaps(band);
            if role == Role::Unstated
                && input.reader.header().nodata == Some(0.0)
                && let Some(at) = gaps.iter().position(|&is_gap| is_gap)
            {
                let problem = "has the NODATA marker 0, which may mean \"off the map\" or simply 0";
                return ask(at, input, problem.into());
            }
            let (first, outside) = agreed.get_or_insert_with(|| (input, gaps.clone()));
            if *outside != gaps
                && let Some(at) = outside.iter().zip(&gaps).position(|(a, b)| a != b)
            {
                let (lacks, has) = if outside[at] { (*first, input) } else { (input, *first) };
                let (name, path) = (&has.layer.name, has.path.display());
                return ask(at, lacks, format!("is NODATA but `{name}` ({path}) is not"));
            }
        }
        Ok(agreed.map(|(_, outside)| outside).unwrap_or_default())
    }
}

impl Role {
    fn filling(self) -> Bits {
        if let Role::Filled(value) = self { value } else { 0 }
    }
}

impl Input {
    /// The cells that lack a value, or one of their several.
    fn gaps(&self, band: &Band) -> Vec<bool> {
        let lacking = missing_or_nan(self.layer.ty, band);
        match self.layer.fields.count {
            1 => lacking,
            count => lacking.chunks(count).map(|cell| cell.contains(&true)).collect(),
        }
    }

    fn report(&self, Counts { filled, nan }: Counts, role: Role, report: &mut LoadReport) {
        let name = &self.layer.name;
        if let Some(treatment) = self.reader.treatment() {
            report.notes.push(format!("{name}: {treatment}"));
        }
        if filled > 0 && !self.is_vector {
            let (count, value) = (cells(filled), self.layer.ty.show(role.filling()));
            report.notes.push(format!("NODATA: {count} of {name} read as {value}"));
        }
        if let Some(unit) = self.reader.header().unit()
            && !METRES.contains(&&*unit.to_lowercase())
        {
            report.notes.push(format!("unit: {name} is in {unit}"));
        }
        if nan > 0 {
            report.warnings.push(format!(
                "{}: NaN is loaded into {}. If it means NODATA, give `--domain {name}` or \
                 `--nodata {name}=0`",
                self.path.display(),
                cells(nan)
            ));
        }
        report.warnings.extend(self.reader.warnings());
    }
}

/// Gives NODATA cells within the domain their value, and makes those outside it 0.
fn settle(layer: &Layer, band: &mut Band, filling: Bits, outside: &[bool], counts: &mut Counts) {
    // Missing values are 0 already, so a layer that is missing just outside the domain is done.
    if band.missing != outside || layer.fields.count > 1 {
        let is_outside = |value: usize| outside.get(value / layer.fields.count) == Some(&true);
        for value in (0..band.missing.len()).filter(|&it| band.missing[it] && !is_outside(it)) {
            layer.ty.store(filling, &mut band.values[value * layer.ty.bytes()..]);
            counts.filled += 1;
        }
        let cells = band.values.chunks_mut(layer.cell_bytes()).zip(outside);
        cells.filter(|(_, outside)| **outside).for_each(|(cell, _)| cell.fill(0));
    }
    counts.nan += count_nan(layer.ty, &band.values);
}

/// A flag for each value, from one for each cell.
pub(super) fn repeated(flags: &[bool], elements: usize) -> Vec<bool> {
    match elements {
        1 => flags.into(),
        _ => flags.iter().flat_map(|&flag| std::iter::repeat_n(flag, elements)).collect(),
    }
}

fn write(
    coordinator: &mut Coordinator,
    layer: &Layer,
    first: usize,
    values: Vec<u8>,
) -> Result<()> {
    if layer.fields.count == 1 {
        return coordinator.write(layer.fields.first, first, &values);
    }
    fn pick<const N: usize>(values: &[u8], element: usize, count: usize) -> Vec<u8> {
        let own = values.as_chunks::<N>().0.iter().skip(element).step_by(count);
        own.copied().collect::<Vec<_>>().into_flattened()
    }
    let pick = [pick::<1>, pick::<2>, pick::<4>, pick::<8>][layer.ty.bytes().ilog2() as usize];
    for (element, field) in layer.fields.iter().enumerate() {
        coordinator.write(field, first, &pick(&values, element, layer.fields.count))?;
    }
    Ok(())
}

pub(super) fn count_nan(ty: Ty, values: &[u8]) -> usize {
    match ty {
        Ty::F32 => {
            values.as_chunks().0.iter().filter(|it| f32::from_le_bytes(**it).is_nan()).count()
        }
        Ty::F64 => {
            values.as_chunks().0.iter().filter(|it| f64::from_le_bytes(**it).is_nan()).count()
        }
        _ => 0,
    }
}

fn has_nan(ty: Ty, band: &Band) -> bool {
    count_nan(ty, &band.values) > 0
}

/// A flag for each value.
pub(super) fn missing_or_nan(ty: Ty, band: &Band) -> Vec<bool> {
    let mut flags = band.missing.clone();
    flags.resize(band.values.len() / ty.bytes(), false);
    if has_nan(ty, band) {
        let values = flags.iter_mut().zip(band.values.chunks(ty.bytes()));
        values.for_each(|(flag, value)| *flag |= count_nan(ty, value) > 0);
    }
    flags
}

fn cells(count: usize) -> String {
    format!("{count} cell{}", if count == 1 { "" } else { "s" })
}
