//! Times the real kernels on a small grid of real cells, the same for every node.

use std::sync::Arc;
use std::time::Instant;

use carpet_lang::World;
use serde::{Deserialize, Serialize};
use serde_bytes::ByteBuf;

use super::{Code, Node, Usage};
use crate::cluster::thread_seconds;
use crate::command::{Advance, Arrangement, Beginning, Work};
use crate::error::{Result, refuse};
use crate::geometry::{Grid, Partition};
use crate::schedule::{Job, Tuning, schedule};
use crate::transport::{Channels, Post};

#[derive(Debug, Serialize, Deserialize)]
pub struct Sample {
    /// With the size of the small grid.
    pub world: World,
    /// For each field, some cells that are repeated to fill it.
    pub cells: Vec<ByteBuf>,
    /// One sweep.
    pub advance: Advance,
    /// For how long to repeat that.
    pub seconds: f64,
}

impl Node {
    /// `running` is the least that the sweep took of a processor, and `computing` what that comes
    /// to at the share of one that the node got.
    pub(super) fn time(&self, sample: &Sample, rank: usize) -> Result<Usage> {
        let (start, started) = (Instant::now(), thread_seconds());
        let (mut node, mut post) = self.small_copy(sample)?;
        let (advance, mut least) = (Work::Advance(sample.advance.clone()), f64::INFINITY);
        // The first sweep also has to get its memory.
        for sweep in 0.. {
            let before = thread_seconds();
            node.execute(&advance, &mut post)?;
            least = least.min(thread_seconds() - before);
            node.execute(&Work::Rewind, &mut post)?;
            if sweep > 0 && start.elapsed().as_secs_f64() > sample.seconds {
                break;
            }
        }
        let stretch = start.elapsed().as_secs_f64() / (thread_seconds() - started);
        Ok(Usage { rank, running: least, computing: least * stretch.max(1.0), ..Usage::default() })
    }

    fn small_copy(&self, Sample { world, cells, advance, .. }: &Sample) -> Result<(Node, Post)> {
        let (grid, threads) = (Grid::new(&self.model, world), self.workspaces.len());
        let partition = Partition::new(&grid, 1, &[(0, 1.0)]);
        let beginning = Beginning {
            model: self.model.clone(),
            world: world.clone(),
            partition: partition.clone(),
            threads: vec![threads],
        };
        let mut node = Node::new(&beginning, 0)?;
        for (field, cells) in cells.iter().enumerate() {
            let (ty, count) = (self.model.field_type(field), node.slab.own_cells().end);
            for first in (0..count).step_by(cells.len() / ty.bytes()) {
                let length = cells.len().min((count - first) * ty.bytes());
                node.slab.write(field, first, &cells[..length], ty);
            }
        }
        let Code { program, native } = &**self.code.as_ref().expect("code is loaded first");
        // Nodes are compared with every cell awake, and with margins as a slab has them.
        let mut program = program.clone();
        program.tracks = false;
        let job = Job {
            program: &program,
            grid: &grid,
            thickness: grid.size[grid.cut] as usize,
            slabs: 2,
            threads,
            has_reductions: false,
            tuning: Tuning { fuse: Some(advance.steps.len()), tile: None },
        };
        let Some((_, schedule)) = schedule(&job).filter(|best| best.1.fused == advance.steps.len())
        else {
            return refuse("its tiles cannot take as many steps as the others'");
        };
        node.code = Some(Arc::new(Code { program, native: native.clone() }));
        let mut post = Post::new(Channels::connect(1).next().expect("one was asked for"));
        let (before, after, schedules) = (partition.clone(), partition, vec![Some(schedule)]);
        node.arrange(&Arrangement { world: world.clone(), before, after, schedules }, &mut post)?;
        Ok((node, post))
    }
}
