//! What front ends can ask about a run without a word to its nodes.

use std::sync::Arc;

use camelot_runtime::{Cells, Device, Record};
use carpet_lang::ir::Model;
use carpet_lang::{Bits, World};

use super::Run;

/// The part of the grid that one node has.
#[derive(Clone)]
pub struct Block {
    /// The node's name.
    pub node: String,
    /// What computes its cells.
    pub device: Device,
    /// Its cells along x, y and z, from 0.
    pub cells: Cells,
}

impl Run {
    /// The model in force, which a `rule` intervention replaces.
    pub fn model(&self) -> &Arc<Model> {
        self.simulation.model()
    }

    /// The size, edges and seed of the grid.
    pub fn world(&self) -> &World {
        self.simulation.world()
    }

    /// The number of cells, with those outside the domain.
    pub fn cell_count(&self) -> usize {
        self.simulation.cell_count()
    }

    /// Whether the model has called `cpt_abort`.
    pub fn is_aborted(&self) -> bool {
        self.simulation.is_aborted()
    }

    /// The values of the parameters and steering's variables, by slot.
    pub fn values(&self) -> &[Bits] {
        self.simulation.values()
    }

    /// Whether a series sets this parameter.
    pub fn is_driven(&self, parameter: &str) -> bool {
        self.simulation.is_driven(parameter)
    }

    /// Every recorded series, in the order of the model's `series`.
    pub fn records(&self) -> &[Record] {
        self.simulation.records()
    }

    /// The ends of a substate's colour bar, if the model has set them.
    pub fn colour_range(&self, substate: usize) -> Option<[f64; 2]> {
        self.simulation.colour_range(substate)
    }

    /// How many steps the nodes take in one pass over their cells, once that is chosen.
    pub fn fused_steps(&self) -> Option<usize> {
        self.simulation.fused_steps()
    }

    /// How the grid is shared out among the nodes.
    pub fn blocks(&mut self) -> Vec<Block> {
        let blocks = self.simulation.blocks().into_iter();
        let nodes = self.simulation.cluster().members();
        let block = |(rank, cells): (usize, Cells)| Block {
            node: nodes[rank].name.clone(),
            device: nodes[rank].device,
            cells,
        };
        blocks.map(block).collect()
    }
}
