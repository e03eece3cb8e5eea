//! The one form in which halos travel.
//!
//! A message is a [`Heading`] and then, for each field that the heading lists, each plane's rows.
//! The heading names each field's stored form, so any executor can read any other's halo, and two
//! with the same form only copy.

use std::ops::Range;

use camelot_codegen::Stored;
use carpet_lang::FieldId;
use serde::{Deserialize, Serialize};

use super::slab::common_type;
use super::{Slab, copy_cells, decode};
use crate::error::{Error, Result};
use crate::geometry::Area;

/// Which fields a halo must have.
#[derive(Clone, Copy, PartialEq)]
pub enum HaloFields {
    All,
    /// The receiver has the halo of the sweep before, so only what a sweep writes can be new.
    Written,
}

/// For each row of a halo, the runs of its cells that are awake.
type AwakeRuns = Vec<Vec<Range<usize>>>;

#[derive(Serialize, Deserialize)]
struct Heading {
    /// Without it all cells are awake.
    awake: Option<AwakeRuns>,
    /// Any other field is as it was in the halo before.
    fields: Vec<(FieldId, Stored)>,
}

/// What a halo has said besides its cells.
pub(crate) struct Unpacked {
    /// Without it all cells are awake.
    pub awake: Option<AwakeRuns>,
    /// In the others, its cells are those of the halo before.
    pub fields: Vec<FieldId>,
}

impl Slab {
    pub(crate) fn pack_halo(
        &self,
        area: &Area,
        is_sent: impl Fn(FieldId) -> bool,
        awake: Option<AwakeRuns>,
    ) -> Vec<u8> {
        let sent = || FieldId::enumerate(&self.fields).filter(|(index, _)| is_sent(*index));
        let fields = sent().map(|(index, field)| (index, field.stored)).collect();
        let mut message =
            postcard::to_stdvec(&Heading { awake, fields }).expect("every list knows its length");
        let runs = self.runs(area);
        for plane in sent().flat_map(|(_, field)| &field.planes) {
            let (start, length) = (message.len(), row_bytes(area, plane.cell_bits));
            message.resize(start + length * runs.len(), 0);
            for (target, (line, cells)) in message[start..].chunks_mut(length).zip(&runs) {
                copy_cells(target, 0, plane.row(*line), cells.clone(), plane.cell_bits);
            }
        }
        message
    }

    /// Writes a halo into the current planes.
    pub(crate) fn unpack_halo(&mut self, area: &Area, message: &[u8]) -> Result<Unpacked> {
        let (Heading { awake, fields }, mut rest) =
            postcard::take_from_bytes(message).map_err(|_| Error::DamagedHalo)?;
        let listed = fields.iter().map(|sent| sent.0).collect();
        let (runs, mut sent) = (self.runs(area), fields.into_iter().peekable());
        for index in (0..self.fields.len()).map(FieldId::new) {
            let field = &mut self.fields[index];
            let Some((_, form)) = sent.next_if(|sent| sent.0 == index) else {
                for plane in field.planes.iter_mut().filter(|plane| plane.spare.is_some()) {
                    runs.iter().for_each(|(line, cells)| plane.take_back(*line, cells.clone()));
                }
                continue;
            };
            let length = row_bytes(area, form.cell_bits());
            let bytes =
                rest.split_off(..length * runs.len() * form.planes()).ok_or(Error::DamagedHalo)?;
            let row =
                |plane: usize, row: usize| &bytes[(plane * runs.len() + row) * length..][..length];
            if form == field.stored {
                for (position, plane) in field.planes.iter_mut().enumerate() {
                    for (at, (line, cells)) in runs.iter().enumerate() {
                        let (source, bits) = (row(position, at), plane.cell_bits);
                        copy_cells(plane.row_mut(*line), cells.start, source, 0..cells.len(), bits);
                    }
                }
                continue;
            }
            let (ty, width) = (common_type(form, field.stored), area[0].len());
            let mut values = vec![0; runs.len() * width * ty.bytes()];
            for (at, target) in values.chunks_mut(width * ty.bytes()).enumerate() {
                let planes: Vec<_> = (0..form.planes()).map(|plane| row(plane, at)).collect();
                decode(form, &planes, 0..width, ty, target);
            }
            self.write(index, area, &values, ty);
        }
        Ok(Unpacked { awake, fields: listed })
    }
}

/// A row of bits takes whole words.
fn row_bytes(area: &Area, cell_bits: usize) -> usize {
    match cell_bits {
        1 => area[0].len().div_ceil(64) * 8,
        _ => area[0].len() * cell_bits / 8,
    }
}
