//! Makes the boxes of all workers one grid. It knows nothing of steering, and passes on the loss of
//! a node as an error.

mod backup;
mod capacity;
mod cells;
mod install;
mod options;
mod placement;
mod probe;
mod save;
mod stepping;
mod timing;

use std::ops::Range;
use std::sync::Arc;

use camelot_engine::geometry::{Grid, intersection};
use camelot_engine::reduce::region_area;
use carpet_lang::ir::Model;
use carpet_lang::{FieldId, World};

use self::backup::Backups;
pub use self::backup::{backup_cost, backup_interval};
pub use self::capacity::{GPU_COPIES, show_bytes};
use self::install::Installed;
pub use self::options::{Backend, Options};
pub use self::placement::{Cells, Placement, is_slab, moment, rows_in};
pub use self::probe::{Demand, guess_on_gpu};
use self::save::Saver;
pub use self::save::{Finished, Saved};
pub use self::stepping::Outcome;
pub use self::timing::{NodeTiming, Period, Timing};
use crate::cluster::{Cluster, Link, Order};
use crate::error::{Error, Result};
use crate::protocol::{Command, Partition, Reply, Work};

pub struct Coordinator {
    pub model: Arc<Model>,
    pub world: World,
    pub options: Options,
    pub cluster: Cluster,
    pub timing: Timing,
    pub backups: Backups,
    grid: Grid,
    partition: Partition,
    /// What the placement says of the halos and of the way to the nodes.
    depth: Option<usize>,
    link: Link,
    /// Whether steering has been leaving no steps to fuse.
    is_stepwise: bool,
    /// The steps that a single node fuses, if trials have chosen them.
    chosen_fused: Option<usize>,
    /// The processes, if they are installed.
    installed: Option<Installed>,
    /// What has been compiled, each after a key of all that went into it.
    compiled: Vec<(Vec<u8>, Installed)>,
    is_edited: bool,
    is_usage_unheard: bool,
    /// While it is there, it takes in all values that are written.
    write_hasher: Option<blake3::Hasher>,
    saver: Saver,
    notes: Vec<Note>,
}

/// Something that the user should be told.
#[derive(Clone, Debug, PartialEq)]
pub struct Note {
    pub text: String,
    /// Whether it is worth saying to one who has asked for silence.
    pub is_urgent: bool,
}

impl Coordinator {
    /// A grid of zeros.
    pub fn new(
        cluster: Cluster,
        placement: &Placement,
        model: Arc<Model>,
        world: World,
        options: Options,
    ) -> Result<Coordinator> {
        capacity::check_size(&world)?;
        let grid = Grid::new(&model, &world);
        let mut coordinator = Coordinator {
            partition: Partition::new(&grid, 0, []),
            is_stepwise: model.feedback().is_some(),
            model,
            world,
            options,
            grid,
            cluster,
            depth: None,
            chosen_fused: None,
            link: Link::SHARED,
            installed: None,
            compiled: Vec::new(),
            is_edited: false,
            is_usage_unheard: false,
            write_hasher: None,
            saver: Saver::default(),
            backups: Backups::new(),
            timing: Timing::default(),
            notes: Vec::new(),
        };
        coordinator.note_stray_regions();
        coordinator.begin(placement)?;
        Ok(coordinator)
    }

    /// Another grid of zeros on the same nodes. Kernels that still fit are not compiled again.
    pub fn clear(&mut self, model: Arc<Model>, world: World) -> Result<()> {
        capacity::check_size(&world)?;
        let placement = self.placement();
        if !Arc::ptr_eq(&model, &self.model) {
            self.compiled.clear();
        }
        (self.saver, self.timing, self.chosen_fused) = (Saver::default(), Timing::default(), None);
        (self.grid, self.is_stepwise) = (Grid::new(&model, &world), model.feedback().is_some());
        (self.model, self.world) = (model, world);
        self.begin(&placement)
    }

    fn note_stray_regions(&mut self) {
        for (index, region) in self.model.clone().regions.iter().enumerate() {
            let area = region_area(&self.model, &self.world, index);
            let inside = intersection(&area, &self.grid.whole());
            let is_empty = inside.iter().any(Range::is_empty);
            if is_empty || inside != area {
                let problem = if is_empty { "has no cell in" } else { "reaches beyond" };
                let text = format!("the region `{}` {problem} a grid of this size", region.name);
                self.note(text, false);
            }
        }
    }

    /// The notes added since the last call.
    pub fn take_notes(&mut self) -> Vec<Note> {
        std::mem::take(&mut self.notes)
    }

    pub fn note(&mut self, text: String, is_urgent: bool) {
        let note = Note { text, is_urgent };
        if !self.notes.contains(&note) {
            self.notes.push(note);
        }
    }

    pub fn cell_count(&self) -> usize {
        self.world.size.iter().product()
    }

    /// A field may have changed, so checkpoints and backups must take it afresh.
    fn touch(&mut self, field: FieldId) {
        self.saver.touch(field);
        self.backups.touch(field);
    }

    fn ask<T: TryFrom<Reply, Error = Error>>(
        &mut self,
        ranks: Vec<usize>,
        work: Work,
    ) -> Result<T> {
        self.cluster.ask(Order::new(ranks, Command::Work(work)))
    }

    fn tell(&mut self, ranks: Vec<usize>, work: Work) -> Result<()> {
        self.cluster.tell(Order::new(ranks, Command::Work(work)))
    }

    /// The ranks that have cells, in the order of their boxes.
    fn workers(&self) -> Vec<usize> {
        self.partition.boxes().into_iter().map(|(rank, _)| rank).collect()
    }

    fn owners(&self, cells: Range<usize>) -> Vec<usize> {
        self.partition.owners(&self.grid, cells)
    }
}
