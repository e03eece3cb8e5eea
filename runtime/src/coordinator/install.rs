//! Compiles the model for each kind of processor and GPU, and sets the nodes up to run it.

use std::collections::hash_map::Entry;
use std::collections::{BTreeMap, HashMap};
use std::time::Instant;

use camelot_codegen::{MachineCode, Program, Range, Target, Vectors};
use camelot_engine::cpu::{self, BuildError};
use camelot_engine::geometry::volume;
use camelot_engine::{Code, Job, Plan};
use carpet_lang::action::Reducer;
use carpet_lang::{FieldId, World};

use super::{Backend, Coordinator};
use crate::error::{Error, Result};
use crate::protocol::{Arrangement, Partition, Work};

/// So many compiled programs are kept for later runs on the same nodes.
const MOST_KEPT: usize = 16;

/// Programs that differ only in their vectors or their device, so that their nodes can work together.
#[derive(Clone)]
pub struct Installed {
    builds: Vec<Build>,
    /// For each field, the values within which they are right.
    ranges: Vec<Range>,
    /// The plan of the slab that takes longest.
    slowest: Option<Plan>,
}

#[derive(Clone)]
struct Build {
    code: Code,
    ranks: Vec<usize>,
    /// The ranks that have not been sent it.
    lacking: Vec<usize>,
}

/// What is needed beside a program to give it a library.
enum Unbuilt {
    Source { features: String },
    MachineCode(Result<MachineCode, String>),
}

impl Installed {
    pub fn code(&self) -> &Code {
        &self.builds[0].code
    }

    fn has_work(&self) -> bool {
        self.code().has_work()
    }

    fn build_of(&self, rank: usize) -> usize {
        self.builds.iter().position(|build| build.ranks.contains(&rank)).expect("each has one")
    }
}

impl Coordinator {
    /// Installs `init`, unless it would do nothing, and says which.
    pub fn install_init(&mut self) -> Result<bool> {
        let Some(mut installed) = self.compile(None)? else { return Ok(false) };
        self.arrange(&mut installed, self.partition.clone())?;
        Ok(true)
    }

    /// Specialises the processes for the values that the grid holds, if that is still to do. Gives
    /// the plan of the slab that takes longest.
    pub fn prepare(&mut self) -> Result<Plan> {
        if self.installed.is_none() {
            let present = self.present_ranges()?;
            let mut installed = self.compile(Some(&present))?.expect("only init can be left out");
            self.arrange(&mut installed, self.partition.clone())?;
            self.installed = Some(installed);
        }
        Ok(*self.plan().expect("the cells have been arranged"))
    }

    /// The plan of the slab that takes longest, once the processes are installed.
    pub fn plan(&self) -> Option<&Plan> {
        self.installed.as_ref()?.slowest.as_ref()
    }

    /// If the stored form cannot hold these values, goes back to the declared types, until the
    /// next step specialises again.
    pub fn make_room_for(&mut self, field: FieldId, values: &[u8]) -> Result<()> {
        let ty = self.model.field_type(field);
        let is_beyond = |installed: &mut Installed| {
            let allowed = installed.ranges[field].low..=installed.ranges[field].high;
            let mut values = values.chunks(ty.bytes()).map(|value| ty.to_integer(ty.load(value)));
            ty.is_integer() && !values.all(|value| allowed.contains(&value))
        };
        match self.installed.take_if(is_beyond) {
            Some(_) => self.arrange(&mut self.interpreted(false), self.partition.clone()),
            None => Ok(()),
        }
    }

    fn present_ranges(&mut self) -> Result<Vec<Range>> {
        let mut present = Vec::new();
        for field in self.model.fields() {
            let mut range = Range::ZERO;
            if self.model.field_type(field).is_integer()
                && self.options.backend != Backend::Interpreter
            {
                let [low, high] = self
                    .reduce_all(field, [Reducer::Min, Reducer::Max])?
                    .map(|(ty, bits)| ty.to_integer(bits));
                range = Range::new(low.min(0), high.max(0));
            }
            present.push(range);
        }
        if self.world.masked {
            present.push(Range::new(0, 1));
        }
        Ok(present)
    }

    fn able_ranks(&self) -> Vec<usize> {
        let members = self.cluster.members();
        (0..members.len()).filter(|&rank| members[rank].is_able()).collect()
    }

    fn interpreted(&self, is_init: bool) -> Installed {
        let (code, ranks) =
            (Code::interpreted(&self.model, &self.world, is_init), self.able_ranks());
        let declared = self
            .model
            .fields_with_mask()
            .iter()
            .map(|field| Range::of(self.model.field_type(field)));
        let builds = vec![Build { code, lacking: ranks.clone(), ranks }];
        Installed { builds, ranges: declared.collect(), slowest: None }
    }

    /// The processes for the values that are `present`, or else `init` unless it does nothing.
    fn compile(&mut self, present: Option<&[Range]>) -> Result<Option<Installed>> {
        while self.options.backend != Backend::Interpreter {
            let start = Instant::now();
            let built = self.compile_natively(present);
            self.timing.compiling += start.elapsed().as_secs_f64();
            match built {
                Ok(installed) => return Ok(Some(installed).filter(Installed::has_work)),
                Err(error) => self.fall_back(error)?,
            }
        }
        Ok(Some(self.interpreted(present.is_none())).filter(Installed::has_work))
    }

    fn compile_natively(&mut self, present: Option<&[Range]>) -> Result<Installed, BuildError> {
        let members =
            self.cluster.members().iter().map(|it| (&it.processor, it.gpu(), it.is_able()));
        let key = (World { seed: 0, ..self.world.clone() }, present, members.collect::<Vec<_>>());
        let key = postcard::to_stdvec(&key).unwrap_or_default();
        if let Some((_, known)) = self.compiled.iter().find(|known| known.0 == key) {
            return Ok(known.clone());
        }
        let (mut installed, unbuilt) = self.generate(present, self.widest_allowed());
        if installed.has_work() {
            for (build, unbuilt) in installed.builds.iter_mut().zip(unbuilt) {
                let Code::Cpu(program, library) = &mut build.code else { continue };
                let features = match unbuilt {
                    Unbuilt::Source { features } => features,
                    Unbuilt::MachineCode(code) => {
                        *library = Some(cpu::adopt(code)?);
                        continue;
                    }
                };
                let built = cpu::build(&std::mem::take(&mut program.source), &features)?;
                *library = Some(built.library);
                if let Some(cause) = built.cache_failure {
                    let advice = "CAMELOT_CACHE can name another folder";
                    self.note(
                        format!("kernels are not kept for next time ({cause}); {advice}"),
                        true,
                    );
                }
            }
        }
        self.compiled.truncate(MOST_KEPT - 1);
        self.compiled.insert(0, (key, installed.clone()));
        Ok(installed)
    }

    fn widest_allowed(&self) -> Vectors {
        self.options.vectors.unwrap_or(Vectors::Avx512)
    }

    /// Changes the options to the next best way to run, and tells the user why.
    fn fall_back(&mut self, error: BuildError) -> Result<()> {
        let members = self.cluster.members().iter();
        let tried = members.map(|it| it.processor.vectors.min(self.widest_allowed())).max();
        let mut kinds = [Vectors::Avx2, Vectors::Baseline].into_iter();
        let note = match (error, kinds.find(|&kind| Some(kind) < tried)) {
            (BuildError::Rejected(complaint), _) => return Err(Error::Build(complaint)),
            (BuildError::OldCompiler(cause), Some(narrower)) => {
                self.options.vectors = Some(narrower);
                format!("{cause}, so {narrower} vectors are used: the same result, more slowly")
            }
            (BuildError::OldCompiler(cause) | BuildError::Unavailable(cause), _)
                if self.options.backend == Backend::Native =>
            {
                self.options.backend = Backend::Cranelift;
                if !camelot_engine::system::is_first_mention(&cause) {
                    return Ok(());
                }
                format!(
                    "{cause}, so the built-in compiler is used: the same result, at a quarter to a half of the speed. For full speed, install Rust 1.89 or later, from rustup.rs or with `conda install rust`"
                )
            }
            (BuildError::OldCompiler(cause) | BuildError::Unavailable(cause), _) => {
                self.options.backend = Backend::Interpreter;
                self.check_capacity()?;
                let has_gpu = self.cluster.members().iter().any(|member| member.gpu().is_some());
                let advice = if has_gpu {
                    ". It runs in place of the GPU too, which by itself needs no compiler"
                } else {
                    ""
                };
                format!(
                    "{cause}, so the interpreter runs: the same result, far more slowly{advice}"
                )
            }
        };
        self.note(note, true);
        Ok(())
    }

    /// The programs for each kind of processor and then of GPU, and what the first kind still need.
    fn generate(&self, present: Option<&[Range]>, widest: Vectors) -> (Installed, Vec<Unbuilt>) {
        let mut kinds: BTreeMap<_, Vec<_>> = BTreeMap::new();
        let (on_gpus, on_cpus): (Vec<_>, Vec<_>) = self
            .able_ranks()
            .into_iter()
            .partition(|&rank| self.cluster.members()[rank].device.is_gpu());
        for rank in on_cpus {
            kinds
                .entry(self.cluster.members()[rank].processor.within(widest))
                .or_default()
                .push(rank);
        }
        let (mut builds, mut ranges, mut terms) = (Vec::new(), Vec::new(), Vec::new());
        let mut unbuilt = Vec::new();
        for (&(vectors, features), ranks) in &kinds {
            let camelot_codegen::Compiled { program, machine_code, ranges: own, .. } =
                camelot_codegen::compile(
                    &self.model,
                    &self.world,
                    &self.options.target(vectors),
                    present,
                );
            unbuilt.push(machine_code.map_or_else(
                || Unbuilt::Source { features: features.into() },
                Unbuilt::MachineCode,
            ));
            if kinds.len() > 1 {
                terms.push(terms_of(&program));
            }
            let code = Code::Cpu(program.into(), None);
            builds.push(Build { code, ranks: ranks.clone(), lacking: ranks.clone() });
            ranges = own;
        }
        let narrowest = kinds.keys().next().map_or(Vectors::Avx2, |kind| kind.0);
        if terms.iter().any(|each| *each != terms[0]) && narrowest < widest {
            return self.generate(present, narrowest);
        }
        let target = Target::new(narrowest, self.options.without.clone());
        for rank in on_gpus {
            let info = self.cluster.members()[rank].gpu().expect("it is able");
            let like = builds
                .iter_mut()
                .find(|it| matches!(&it.code, Code::Gpu(_, other) if other == info));
            if let Some(build) = like {
                build.ranks.push(rank);
                build.lacking.push(rank);
                continue;
            }
            let (program, own) = camelot_codegen::compile_for_gpu(
                &self.model,
                &self.world,
                (&target, info.features),
                present,
            );
            builds.push(Build {
                code: Code::Gpu(program.into(), info.clone()),
                ranks: vec![rank],
                lacking: vec![rank],
            });
            ranges = own;
        }
        (Installed { builds, ranges, slowest: None }, unbuilt)
    }

    /// Sends each of these ranks its code, if it lacks that.
    pub fn load(&mut self, installed: &mut Installed, ranks: &[usize]) -> Result<()> {
        for Build { code, lacking, .. } in &mut installed.builds {
            let takers: Vec<_> = lacking.extract_if(.., |rank| ranks.contains(rank)).collect();
            if !takers.is_empty() {
                self.tell(takers, Work::Load(code.clone()))?;
            }
        }
        Ok(())
    }

    /// Moves the cells to `after`, into the form that the programs want.
    pub fn arrange(&mut self, installed: &mut Installed, after: Partition) -> Result<()> {
        self.collect_usage()?;
        let plans = self.plans(installed, &after)?;
        let mut ranks: Vec<_> =
            after.boxes().into_iter().map(|slab| slab.0).chain(self.workers()).collect();
        ranks.sort_unstable();
        ranks.dedup();
        self.load(installed, &ranks)?;
        installed.slowest = plans
            .iter()
            .flatten()
            .copied()
            .max_by(|a, b| a.step_seconds.total_cmp(&b.step_seconds));
        self.timing.place(self.cluster.members(), (&self.model, &self.world), &after);
        let before = std::mem::replace(&mut self.partition, after.clone());
        let arrangement = Arrangement::new(self.world.clone(), [before, after], &plans);
        self.tell(ranks, Work::Arrange(arrangement.into()))
    }

    /// For each rank with cells. The largest box decides how many steps they all fuse.
    fn plans(&self, installed: &Installed, partition: &Partition) -> Result<Vec<Option<Plan>>> {
        let (mut boxes, members) = (partition.boxes(), self.cluster.members());
        boxes.sort_by_key(|(_, area)| std::cmp::Reverse(volume(area)));
        let mut tuning = self.options.tuning_for(&self.model, installed.code(), self.is_stepwise);

        // Steps in place take halos of whole rows only.
        tuning.needs_tiles |= !partition.has_only_slabs(&self.grid);
        tuning.fuse =
            tuning.fuse.or(self.depth).or(if boxes.len() == 1 { self.chosen_fused } else { None });
        let (mut known, has_reductions) =
            (HashMap::new(), !self.model.reducers_in_sweeps().is_empty());
        'afresh: loop {
            let mut plans = vec![None; members.len()];
            for (index, (rank, area)) in boxes.iter().enumerate() {
                let extent = area.each_ref().map(|range| range.len());
                let (build, threads) = (installed.build_of(*rank), members[*rank].threads);
                let job = Job {
                    grid: &self.grid,
                    extent,
                    boxes: boxes.len(),
                    has_margins: boxes.len() > 1,
                    threads,
                    has_reductions,
                    tuning,
                };
                let best = match known.entry((build, threads, extent, tuning.fuse)) {
                    Entry::Occupied(known) => *known.get(),
                    Entry::Vacant(new) => {
                        *new.insert(installed.builds[build].code.best_plan(&job)?)
                    }
                };
                plans[*rank] = Some(best);
                let fused = best.fused();
                // Narrower vectors make narrower tiles, which may have room for fewer steps.
                if tuning.fuse.replace(fused) != Some(fused) && index > 0 {
                    continue 'afresh;
                }
            }
            return Ok(plans);
        }
    }
}

/// All that two programs must agree on to work on one grid.
fn terms_of(program: &Program) -> Vec<u8> {
    let kernels = program.kernels.iter().map(|kernel| (&kernel.stencil.writes, &kernel.watch));
    let terms =
        (&program.storage, program.step_reach(), program.tracks, kernels.collect::<Vec<_>>());
    postcard::to_stdvec(&terms).unwrap_or_default()
}
