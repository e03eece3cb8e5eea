//! The files of a run. Grids pass through in bands, so none is ever held whole.

mod inputs;
mod model;
mod outputs;
mod series;
mod table;

use std::ops::Range;
use std::path::{Path, PathBuf};

use camelot_rasters::Kind;
use carpet_lang::Ty;
use carpet_lang::diagnostic::did_you_mean;
use carpet_lang::ir::Model;

pub use self::inputs::{Inputs, Nodata, NodataCounts};
pub(crate) use self::model::{as_sources, model_of, sources_of};
pub use self::model::{read_model, read_text};
pub use self::outputs::{Appearance, Outputs, numbered};
pub use self::series::{Clock, Series};
pub use self::table::Table;
use crate::error::{Result, refuse};

/// Bytes of one substate in a band.
const BAND: usize = 1 << 20;

/// A substate, or one element of an array, as the user names it.
#[derive(Clone, Debug)]
struct Layer {
    name: String,
    substate: usize,
    fields: Range<usize>,
    ty: Ty,
    /// Whether its files have a last axis for the elements.
    is_array: bool,
}

impl Layer {
    fn find(model: &Model, written: &str) -> Result<Layer> {
        let name = written.split('[').next().unwrap_or_default().trim();
        let Some(substate) = model.substate(name) else {
            let names: Vec<_> = model.substates.iter().map(|each| &*each.name).collect();
            let listed = format!("it has {}", names.join(", "));
            return refuse(format!(
                "the model has no substate `{name}`; {}",
                did_you_mean(name, names).unwrap_or(listed)
            ));
        };
        let whole = &model.substates[substate];
        let (fields, is_array) =
            (elements(written, whole.fields.clone())?, whole.is_array && !written.contains('['));
        Ok(Layer { name: written.into(), substate, fields, ty: whole.ty, is_array })
    }

    fn kind(&self) -> Kind {
        match self.ty {
            Ty::I8 => Kind::I8,
            Ty::U8 | Ty::Bool => Kind::U8,
            Ty::I16 => Kind::I16,
            Ty::U16 => Kind::U16,
            Ty::I32 => Kind::I32,
            Ty::U32 => Kind::U32,
            Ty::I64 => Kind::I64,
            Ty::U64 => Kind::U64,
            Ty::F32 => Kind::F32,
            Ty::F64 => Kind::F64,
        }
    }

    fn cell_bytes(&self) -> usize {
        self.fields.len() * self.ty.bytes()
    }
}

/// Those of `all` that `name` or `name[2]` means.
pub(crate) fn elements(written: &str, all: Range<usize>) -> Result<Range<usize>> {
    let Some((_, index)) = written.split_once('[') else { return Ok(all) };
    match index.trim().strip_suffix(']').and_then(|index| index.trim().parse::<usize>().ok()) {
        Some(index) if index < all.len() => Ok(all.start + index..all.start + index + 1),
        _ => refuse(format!("`{written}`: the index must be from 0 to {}", all.len() - 1)),
    }
}

/// One name for a file however it is reached, whether or not it exists yet.
pub fn real_path(path: &Path) -> PathBuf {
    let within_folder = || {
        let path = std::path::absolute(path).ok()?;
        Some(path.parent()?.canonicalize().ok()?.join(path.file_name()?))
    };
    path.canonicalize().ok().or_else(within_folder).unwrap_or(path.into())
}

fn bands(cells: usize, cell_bytes: usize) -> impl Iterator<Item = Range<usize>> {
    let length = (BAND / cell_bytes).max(1);
    (0..cells).step_by(length).map(move |first| first..cells.min(first + length))
}
