//! Decides when to follow what is awake and skip the rest, and keeps what is known meanwhile.

use std::ops::Range;
use std::sync::Mutex;
use std::sync::atomic::AtomicBool;

use camelot_codegen::{Kernel, Program};
use carpet_lang::ir::Boundary;

use super::InPlaceExecutor;
use super::awake::{Found, VectorSet};
use super::layout::Layout;
use super::pass::{Pass, Route};
use super::reductions::Kept;
use crate::geometry::overlap;

/// What following a vector costs, in instructions of a kernel.
const BOOKKEEPING: usize = 25;
/// The fewest and the most steps between two looks at how many cells are awake.
const BETWEEN_LOOKS: [usize; 2] = [2, 128];
/// A look tries up to so many rows, and no more than one in so many.
const SAMPLES: usize = 32;
const ROWS_PER_SAMPLE: usize = 12;
/// The part of a whole step's work below which following is begun, and above which it ends.
const WORTH_BEGINNING: f64 = 0.75;
const WORTH_KEEPING: f64 = 0.95;
/// Fewer instructions than this are done before another thread could help.
const WORTH_SHARING: usize = 20_000;
/// After so many steps in a row that woke every cell, following is given up.
const MOST_DISTURBED: usize = 4;

/// What is known while most cells sleep.
pub struct Following {
    /// For each process.
    pub todo: Vec<VectorSet>,
    pub kept: Mutex<Kept>,
    /// How many of the latest steps have woken every cell.
    disturbed: usize,
    /// The slices of the pass in hand, in the parts that threads take.
    pub parts: Vec<Range<usize>>,
}

impl Following {
    /// Some vectors have changed, or must have their next turn for another reason.
    #[inline(always)]
    pub fn wake(&mut self, program: &Program, layout: &Layout, found: Found) {
        self.kept.get_mut().unwrap_or_else(|it| it.into_inner()).note_change(found);
        let beside = self.todo[0].beside(layout.boundary[0] == Boundary::Torus, found);
        self.spread(program, layout, found);
        if beside != [None; 5] {
            beside.into_iter().flatten().for_each(|it| self.spread(program, layout, found.at(it)));
        }
    }

    #[inline(always)]
    fn spread(&mut self, program: &Program, layout: &Layout, found: Found) {
        for (todo, kernel) in self.todo.iter_mut().zip(&program.kernels) {
            todo.add_around(layout, kernel.stencil.reach, found);
        }
    }

    /// Cuts the slices that a process has to do in parts of about equal work. Gives the threads
    /// that they are worth.
    pub fn share_out(
        &mut self,
        process: usize,
        slices: &Range<usize>,
        cost: usize,
        threads: usize,
    ) -> usize {
        let (todo, parts) = (&self.todo[process], &mut self.parts);
        let runs = || todo.runs().map(|run| overlap(&run, slices)).filter(|run| !run.is_empty());
        parts.clear();
        let total: usize = if threads > 1 { runs().map(|run| todo.count(&run)).sum() } else { 0 };
        let threads = threads.min(total * cost / WORTH_SHARING).max(1);
        if threads == 1 {
            parts.extend(runs());
            return 1;
        }
        let share = total.div_ceil(4 * threads);
        for run in runs() {
            let (mut start, mut load) = (run.start, 0);
            for slice in run.clone() {
                load += todo.count(&(slice..slice + 1));
                if load >= share || slice + 1 == run.end {
                    parts.push(start..slice + 1);
                    (start, load) = (slice + 1, 0);
                }
            }
        }
        threads
    }
}

/// The cost of following one vector. Guesses at branches may flatter the single kernel, which also
/// tracks, so it counts for more than the dense one.
pub fn cost_of_following(kernel: &Kernel) -> usize {
    let dense = kernel.dense.as_ref().map_or(0, |it| it.cost * 6 / 5);
    kernel.single.as_ref().map_or(0, |it| it.cost).max(dense) + BOOKKEEPING
}

impl InPlaceExecutor {
    /// Starts following what is awake if a look is due. Fields change their way only at home.
    pub(super) fn choose_cells(&mut self) {
        self.steps_to_look = self.steps_to_look.saturating_sub(1);
        if !self.is_odd && self.following.is_none() {
            self.slides = true;
            if self.kernels.program.tracks && self.steps_to_look == 0 {
                self.look();
            }
        }
        let InPlaceExecutor { environment, kernels, changes, .. } = self;
        let program = &kernels.program;
        let Some(following) = &mut self.following else { return };
        if changes.wakes_all(environment, program) {
            following.todo.iter_mut().for_each(VectorSet::fill);
            following.disturbed += 1;
        } else {
            following.disturbed = 0;
        }
    }

    /// Gives up following if computing all cells would be quicker.
    pub(super) fn judge_following(&mut self) {
        let Some(Following { todo, disturbed, .. }) = &self.following else { return };
        let all = todo[0].per_row() * self.layout.counts[1] * self.layout.counts[2];
        let awake = todo.iter().map(|todo| todo.runs().map(|run| todo.count(&run)).sum::<usize>());
        if self.relative_cost(awake, all) > WORTH_KEEPING || *disturbed >= MOST_DISTURBED {
            self.following = None;
            self.look_later();
        } else if *disturbed == 0 {
            self.between_looks = 0;
        }
    }

    fn look_later(&mut self) {
        self.between_looks = (2 * self.between_looks).clamp(BETWEEN_LOOKS[0], BETWEEN_LOOKS[1]);
        self.steps_to_look = self.between_looks;
    }

    /// The cost of following so many vectors for each process, over that of computing `all`.
    fn relative_cost(&self, awake: impl Iterator<Item = usize>, all: usize) -> f64 {
        let program = &self.kernels.program;
        let costs = program
            .kernels
            .iter()
            .zip(awake)
            .map(|(kernel, awake)| awake * cost_of_following(kernel));
        costs.sum::<usize>() as f64 / (all * program.dense_cost()).max(1) as f64
    }

    /// Tries each process on a sample of rows, and starts following if few of their cells change.
    fn look(&mut self) {
        match self.can_sample.then(|| self.sampled_cost()).flatten() {
            Some(cost) if cost > WORTH_BEGINNING => return self.look_later(),
            Some(_) => {}
            None => self.can_sample = false,
        }
        let program = &self.kernels.program;
        self.changes.forget_watched();
        let todo = vec![VectorSet::none(program, &self.layout); program.kernels.len()];
        self.following =
            Some(Following { todo, kept: Mutex::default(), disturbed: 0, parts: Vec::new() });
        self.slides = false;
    }

    /// [`Self::relative_cost`] in a sample of rows. Later processes are tried on the step's first
    /// input too, on which a loop may not end. Then there is no answer.
    fn sampled_cost(&mut self) -> Option<f64> {
        let inputs = self.changes.inputs(&self.environment);
        for (process, kernel) in self.processes.iter_mut().zip(&self.kernels.program.kernels) {
            kernel
                .single
                .iter()
                .for_each(|it| it.uniforms.evaluate(&inputs, &mut process.uniforms[0]));
        }
        let ([_, rows, slices], all) = (self.layout.counts, &self.arguments.all);
        let samples = (rows * slices / ROWS_PER_SAMPLE).clamp(1, SAMPLES);
        let mut woken = vec![0; samples * all.strips()];
        let mut scratch = Vec::<u64>::with_capacity(self.layout.slice_cells());
        let table = vec![scratch.as_mut_ptr() as usize; slices];
        let at_home = self.processes[0].route(false, false).tables[0].clone();
        let outputs = vec![table.as_ptr() as usize; at_home.len()];
        let route = Route { tables: [at_home, outputs], positions: Default::default() };
        let (own, report, has_failed) =
            (self.slices_of(&self.slab.own), Mutex::default(), AtomicBool::default());
        for process in 0..self.processes.len() {
            let pass = Pass { route: &route, ..self.pass(process, &report, &has_failed) };
            for (sample, woken) in woken.chunks_mut(all.strips()).enumerate() {
                // An irrational stride spreads the samples over the rows too.
                let row = ((sample as f64 + 0.5) * 0.755).fract() * rows as f64;
                let slice = own.start + (2 * sample + 1) * own.len() / (2 * samples);
                // SAFETY: every field of every slice goes to the scratch, which has room for one.
                unsafe { pass.try_row(row as usize, slice, woken) }?;
            }
        }
        let awake = woken.iter().map(|word| word.count_ones() as usize).sum();
        Some(self.relative_cost(std::iter::repeat(awake), samples * all.per_row()))
    }
}
