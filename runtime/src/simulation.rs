//! A run of a model, as every front end drives it.

use std::ops::Range;
use std::path::PathBuf;
use std::sync::Arc;

use camelot_codegen::{Technique, Vectors};
use carpet_lang::action::{Reducer, Reduction};
use carpet_lang::ir::Model;
use carpet_lang::{Bits, Ty, World};
use serde::{Deserialize, Serialize};

use crate::checkpoint::Saver;
use crate::cluster::{Cluster, Link, NodeConfig, Order};
use crate::command::{Command, Reply, Work};
use crate::error::Result;
use crate::geometry::{Grid, Partition, overlap};
use crate::install::Installed;
use crate::placement::Placement;
use crate::recovery::{Entry, Journal, RecoveryPolicy};
use crate::reduce::{self, Partial};
use crate::schedule::Tuning;
use crate::steering::Helm;
use crate::timing::Timing;

/// How a run is carried out. None of it changes the result.
#[derive(Clone, Debug)]
pub struct Options {
    pub backend: Backend,
    /// The widest to use. By default each node uses its own widest.
    pub vectors: Option<Vectors>,
    pub without: Vec<Technique>,
    pub tuning: Tuning,
    /// The only folder in which the model can write.
    pub out: PathBuf,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Backend {
    Native,
    Interpreter,
}

impl Default for Options {
    fn default() -> Options {
        Options {
            backend: Backend::Native,
            vectors: None,
            without: Vec::new(),
            tuning: Tuning::default(),
            out: ".".into(),
        }
    }
}

pub struct Simulation {
    pub(crate) model: Arc<Model>,
    pub(crate) world: World,
    pub(crate) options: Options,
    pub(crate) grid: Grid,
    pub(crate) cluster: Cluster,
    pub(crate) partition: Partition,
    /// What the placement says of the halos and of the way to the nodes.
    pub(crate) depth: Option<usize>,
    pub(crate) link: Link,
    /// The processes, if they are installed.
    pub(crate) installed: Option<Installed>,
    /// Those that have been compiled, each after all that went into it.
    pub(crate) compiled: Vec<(Vec<u8>, Installed)>,
    pub(crate) is_edited: bool,
    pub(crate) helm: Helm,
    pub(crate) saver: Saver,
    pub(crate) journal: Journal,
    pub(crate) healer: Option<Box<dyn RecoveryPolicy>>,
    pub(crate) timing: Timing,
    notes: Vec<Note>,
}

/// Something that the user should be told.
#[derive(Clone, Debug, PartialEq)]
pub struct Note {
    pub text: String,
    /// Whether it is worth saying to one who has asked for silence.
    pub is_urgent: bool,
}

/// Of the cells within the domain. The least and the greatest ignore NaN.
#[derive(Clone, Copy, Debug)]
pub struct Statistics {
    pub min: f64,
    pub max: f64,
    pub sum: f64,
}

impl Simulation {
    /// A grid of zeros on one node with all the cores. Set parameters and load files, then
    /// [`Self::start`].
    pub fn new(model: Arc<Model>, world: World, options: Options) -> Result<Simulation> {
        let cluster = Cluster::of_threads(&NodeConfig::numbered(1, None))?;
        Simulation::on(cluster, &Placement::in_order(&[1.0]), model, world, options)
    }

    /// As [`Self::new`], on these nodes.
    pub fn on(
        cluster: Cluster,
        placement: &Placement,
        model: Arc<Model>,
        world: World,
        options: Options,
    ) -> Result<Simulation> {
        crate::capacity::check_size(&world)?;
        let grid = Grid::new(&model, &world);
        let notes = model.regions.iter().enumerate().filter_map(|(index, region)| {
            let (area, whole) = (reduce::region_area(&model, &world, index), grid.whole());
            let inside = [0, 1, 2].map(|axis| overlap(&area[axis], &whole[axis]));
            let problem = if inside.iter().any(Range::is_empty) {
                "has no cell in"
            } else {
                "reaches beyond"
            };
            (inside != area || area.iter().any(Range::is_empty))
                .then(|| format!("the region `{}` {problem} a grid of this size", region.name))
        });
        let notes = notes.map(|text| Note { text, is_urgent: false }).collect();
        let mut simulation = Simulation {
            helm: Helm::new(&model, options.out.clone()),
            partition: Partition::new(&grid, 0, &[]),
            model,
            world,
            options,
            grid,
            cluster,
            depth: None,
            link: Link::SHARED,
            installed: None,
            compiled: Vec::new(),
            is_edited: false,
            saver: Saver::default(),
            journal: Journal::default(),
            healer: None,
            timing: Timing::default(),
            notes,
        };
        simulation.begin(placement)?;
        Ok(simulation)
    }

    pub fn model(&self) -> &Arc<Model> {
        &self.model
    }

    pub fn world(&self) -> &World {
        &self.world
    }

    /// The one that runs, which is the interpreter where there is no `rustc`.
    pub fn backend(&self) -> Backend {
        self.options.backend
    }

    pub fn timing(&self) -> &Timing {
        &self.timing
    }

    /// Those since this was last called.
    pub fn take_notes(&mut self) -> Vec<Note> {
        std::mem::take(&mut self.notes)
    }

    pub(crate) fn note(&mut self, text: String, is_urgent: bool) {
        let note = Note { text, is_urgent };
        self.notes.extend((!self.notes.contains(&note)).then_some(note));
    }

    pub fn cell_count(&self) -> usize {
        self.world.size.iter().product()
    }

    /// The values of one field, in its declared type. Cells are numbered x fastest, from 0.
    pub fn read(&mut self, field: usize, cells: Range<usize>) -> Result<Vec<u8>> {
        self.healing(|this| {
            let work = Work::Read { field, cells: cells.clone() };
            Ok(this.call(this.owners(cells.clone()), work)?.values)
        })
    }

    /// Sets cells from `first` on. Those outside the domain must stay 0.
    pub fn write(&mut self, field: usize, first: usize, values: Vec<u8>) -> Result<()> {
        let ty = self.model.field_type(field);
        self.healing(|this| {
            this.make_room_for(field, &values)?;
            let cells = first..first + values.len() / ty.bytes();
            for (rank, own) in this.partition.owners(&this.grid, cells) {
                let values =
                    values[(own.start - first) * ty.bytes()..(own.end - first) * ty.bytes()].into();
                this.call(vec![rank], Work::Write { field, first: own.start, values })?;
            }
            Ok(())
        })?;
        self.is_edited = true;
        self.saver.touch(field);
        self.journal.add(|| Entry::Write { field, first, values });
        Ok(())
    }

    pub fn reduce(&mut self, reductions: &[Reduction]) -> Result<Vec<Bits>> {
        let reply = self.healing(|this| {
            let work =
                Work::Reduce { reductions: reductions.to_vec(), is_masked: this.world.masked };
            this.call(this.workers(), work)
        })?;
        Ok(reply.reduced.iter().map(Partial::result).collect())
    }

    /// The results of some reducers over the whole of a field, each with its type.
    pub(crate) fn reduce_all<const N: usize>(
        &mut self,
        field: usize,
        reducers: [Reducer; N],
    ) -> Result<[(Ty, Bits); N]> {
        let results =
            self.reduce(&reducers.map(|reducer| Reduction { reducer, region: 0, field }))?;
        let ty = self.model.field_type(field);
        Ok(std::array::from_fn(|at| {
            (if ty == Ty::U64 { ty } else { reducers[at].ty(ty) }, results[at])
        }))
    }

    pub fn statistics(&mut self, fields: Range<usize>) -> Result<Statistics> {
        let mut all = Statistics { min: f64::INFINITY, max: f64::NEG_INFINITY, sum: 0.0 };
        for field in fields {
            let results = self.reduce_all(field, [Reducer::Min, Reducer::Max, Reducer::Sum])?;
            let [min, max, sum] = results.map(|(ty, bits)| ty.to_f64(bits));
            all = Statistics { min: all.min.min(min), max: all.max.max(max), sum: all.sum + sum };
        }
        Ok(all)
    }

    pub(crate) fn call(&mut self, ranks: Vec<usize>, work: Work) -> Result<Reply> {
        self.cluster.call(Order::new(ranks, Command::Work(work)), vec![])
    }

    /// The ranks that have cells, in the order of their slabs.
    pub(crate) fn workers(&self) -> Vec<usize> {
        self.owners(0..self.cell_count())
    }

    pub(crate) fn owners(&self, cells: Range<usize>) -> Vec<usize> {
        self.partition.owners(&self.grid, cells).into_iter().map(|(rank, _)| rank).collect()
    }
}
