//! Refuses, before anything is allocated, a run that its machines cannot hold.

use std::collections::BTreeMap;

use camelot_engine::Code;
use carpet_lang::World;
use carpet_lang::ir::Model;
use carpet_lang::limits::AXIS_LENGTH;

use super::{Backend, Coordinator};
use crate::error::{Error, Result, refuse};
use crate::protocol::NodeInfo;

/// A GPU holds a third copy of the fields that are updated, so it needs up to this many times as much.
pub const GPU_COPIES: f64 = 1.5;

pub fn check_size(world: &World) -> Result<()> {
    match world.size.iter().all(|size| (1..=AXIS_LENGTH).contains(size)) {
        true => Ok(()),
        false => refuse(format!("a grid has from 1 to {AXIS_LENGTH} cells along each axis")),
    }
}

impl Coordinator {
    pub fn check_capacity(&self) -> Result<()> {
        let members = self.cluster.members();
        if let Some(vectors) = self.options.vectors
            && members.iter().all(|member| member.processor.vectors < vectors)
        {
            return refuse(format!("this processor has no {vectors}"));
        }
        self.check_gpu_capacity()?;
        let Some((member, needed)) =
            self.overfull(needed_bytes(&self.model, &self.world, self.options.backend))
        else {
            return Ok(());
        };
        let (size, needed, available) =
            (self.model.show_size(self.world.size), show_bytes(needed), show_bytes(member.memory));
        let place = if self.cluster.is_in_process() {
            String::new()
        } else {
            format!(" on {}", member.machine)
        };
        Err(Error::Shortage(format!(
            "a grid of {size} needs {needed} of memory{place}, and {available} is available"
        )))
    }

    fn check_gpu_capacity(&self) -> Result<()> {
        let row_bytes = needed_bytes(&self.model, &self.world, Backend::Native)
            / self.grid.size[self.grid.cut] as f64;
        for (rank, block) in self.blocks() {
            let rows = &block[self.model.dimension - 1];
            let (member, needed) =
                (&self.cluster.members()[rank], GPU_COPIES * row_bytes * rows.len() as f64);
            if let Some(gpu) = member.gpu().filter(|gpu| needed > gpu.memory as f64) {
                let [needed, available] = [needed, gpu.memory as f64].map(show_bytes);
                return Err(Error::Shortage(format!(
                    "{} rows of the grid need {needed} of memory on {}, and {available} is available",
                    rows.len(),
                    member.show_device()
                )));
            }
        }
        Ok(())
    }

    pub(super) fn bytes_per_cell(&self) -> f64 {
        needed_bytes(&self.model, &self.world, self.options.backend) / self.cell_count() as f64
    }

    /// Whether every field could be there once more, with as much to spare.
    pub fn has_room_for_copy(&self) -> bool {
        self.overfull(needed_bytes(&self.model, &self.world, self.options.backend) * 3.0).is_none()
    }

    /// A node whose machine cannot hold its part of so many bytes, and that part.
    fn overfull(&self, bytes: f64) -> Option<(&NodeInfo, f64)> {
        let mut machines = BTreeMap::new();
        for (rank, area) in self.partition.boxes() {
            let member = &self.cluster.members()[rank];
            machines.entry(&member.machine).or_insert((member, 0.0)).1 += bytes
                * (0..3)
                    .map(|axis| area[axis].len() as f64 / self.grid.size[axis] as f64)
                    .product::<f64>();
        }
        machines.into_values().find(|(member, needed)| *needed > member.memory)
    }
}

/// Every field once, and those that are updated twice. The interpreter needs a third copy of a
/// field that several processes update.
pub fn needed_bytes(model: &Model, world: &World, backend: Backend) -> f64 {
    let [init, step] = [true, false].map(|is_init| Code::interpreted(model, world, is_init));
    let most_spares = if backend == Backend::Interpreter { 2 } else { 1 };
    let bytes = model.fields().iter().map(|field| {
        let writers = |code: &Code| code.written().filter(|&it| it == field).count();
        let spares = writers(&init).max(writers(&step)).min(most_spares);
        model.field_type(field).bytes() * (1 + spares)
    });
    world.size.iter().fold(bytes.sum::<usize>() as f64, |bytes, &size| bytes * size as f64)
}

pub fn show_bytes(bytes: f64) -> String {
    let units = ["MB", "GB", "TB", "PB"];
    let unit = ((bytes.log10() / 3.0) as usize).clamp(2, 5);
    format!("{:.1} {}", bytes / 1000f64.powi(unit as i32), units[unit - 2])
}
