//! Times the real kernels on a small grid of real cells, the same for every node.

use std::time::Instant;

use camelot_engine::geometry::Grid;
use camelot_engine::{Job, Tuning};
use carpet_lang::FieldId;

use super::node::Node;
use crate::error::Result;
use crate::protocol::{Arrangement, Beginning, Partition, Sample, Usage, Work};
use crate::system::thread_seconds;
use crate::transport::{Channels, Endpoint};

impl Node {
    /// `running` is the least that the sweep took of a processor, and `computing` what that comes
    /// to at the share of one that the node got.
    pub(super) fn time(&self, sample: &Sample, rank: usize) -> Result<Usage> {
        let start = Instant::now();
        let clock =
            || if self.gpu.is_some() { start.elapsed().as_secs_f64() } else { thread_seconds() };
        let started = clock();
        let (mut node, mut endpoint) = self.small_copy(sample)?;
        let advance = Work::Advance { advance: sample.advance.clone(), follows_edit: false };
        let mut least = f64::INFINITY;
        // The first sweep also has to get its memory.
        for sweep in 0.. {
            node.execute(&Work::AllowRewind, &mut endpoint)?;
            let before = clock();
            node.execute(&advance, &mut endpoint)?;
            least = least.min(clock() - before);
            node.execute(&Work::Rewind, &mut endpoint)?;
            if sweep > 0 && start.elapsed().as_secs_f64() > sample.seconds {
                break;
            }
        }
        let stretch = start.elapsed().as_secs_f64() / (clock() - started);
        Ok(Usage { rank, running: least, computing: least * stretch.max(1.0), ..Usage::default() })
    }

    fn small_copy(
        &self,
        Sample { world, cells, advance, .. }: &Sample,
    ) -> Result<(Node, Endpoint)> {
        let (model, threads) = (&self.environment.model, self.environment.pool.threads());
        let grid = Grid::new(model, world);
        let partition = Partition::new(&grid, 1, [(0, grid.whole())]);
        let beginning = Beginning {
            model: model.clone(),
            world: world.clone(),
            partition: partition.clone(),
            threads: vec![threads],
        };
        let mut node = Node::new(&beginning, 0, self.gpu.clone())?;
        for (field, cells) in FieldId::enumerate(cells) {
            let (bytes, count) =
                (model.field_type(field).bytes(), world.size.iter().product::<usize>());
            for first in (0..count).step_by(cells.len() / bytes) {
                node.write(field, first, &cells[..cells.len().min((count - first) * bytes)]);
            }
        }
        // Nodes are compared with every cell awake, and with margins as a slab has them.
        let code = self.loaded.0.clone().always_awake();
        let job = Job {
            grid: &grid,
            extent: grid.size.map(|cells| cells as usize),
            boxes: 1,
            has_margins: true,
            threads,
            has_reductions: false,
            tuning: Tuning { fuse: Some(advance.steps.len()), ..Tuning::default() },
        };
        // Where its tiles have room for fewer steps, it takes them in several sweeps.
        let plans = [Some(code.best_plan(&job)?)];
        let mut endpoint = Endpoint::new(Channels::connect(1).next().expect("one was asked for"));
        node.execute(&Work::Load(code), &mut endpoint)?;
        let arrangement = Arrangement::new(world.clone(), [partition.clone(), partition], &plans);
        node.arrange(&arrangement, &mut endpoint)?;
        Ok((node, endpoint))
    }
}
