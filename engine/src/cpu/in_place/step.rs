//! One step: each process in turn, on all cells or on those that are awake.

use std::ops::Range;
use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use camelot_codegen::{Kernel, Program, Stencil};
use carpet_lang::ir::Boundary;
use carpet_lang::{Bits, FieldId};

use super::InPlaceExecutor;
use super::awake::{Found, Vectors};
use super::layout::Layout;
use super::pass::{Pass, Route};
use super::reductions::{Along, Kept};
use crate::effects::Report;
use crate::executor::{Advance, Executor};
use crate::reduce::Partial;
use crate::storage::Slab;

/// The fewest and the most steps between two looks at how many cells are awake.
const BETWEEN_LOOKS: [usize; 2] = [2, 128];
/// What following a vector costs, in instructions of a kernel.
const BOOKKEEPING: usize = 25;
/// Fewer instructions than this are done before another thread could help.
const WORTH_SHARING: usize = 20_000;
/// After so many steps in a row that woke every cell, following is given up.
const MOST_DISTURBED: usize = 4;
/// So many reductions go along with a step. Any more are made after it.
const MOST_ALONG: usize = 8;

/// What is known of a process before any step.
pub struct Process {
    /// The own slices, with the part of the halo that later processes read.
    slices: Range<usize>,
    with_ghosts: Vec<FieldId>,
    moved: Vec<FieldId>,
    /// By whether fields slide, and by whether the step is odd.
    routes: [[Route; 2]; 2],
    /// Which of its kernels a step of all cells calls.
    called_for_all: [bool; 2],
    /// For its single kernel and its dense one, with whether they are up to date.
    uniforms: [Vec<Bits>; 2],
    is_evaluated: [bool; 2],
}

/// What is known while most cells sleep.
pub struct Following {
    /// For each process.
    pub todo: Vec<Vectors>,
    pub kept: Mutex<Kept>,
    /// How many of the latest steps have woken every cell.
    disturbed: usize,
    /// The slices of the pass in hand, in the parts that threads take.
    parts: Vec<Range<usize>>,
}

impl Process {
    pub fn all(program: &Program, slab: &Slab, layout: &Layout) -> Vec<Process> {
        let fields = || FieldId::enumerate(&program.storage).map(|(field, _)| field);
        let moves =
            |field, kernels: &[Kernel]| kernels.iter().filter(|it| it.stencil.moves(field)).count();
        let process = |(index, kernel): (usize, &Kernel)| {
            let later = program.kernels[index + 1..].iter().map(|it| &it.stencil);
            let (margin, first) = (Stencil::joint_reach(later)[2], slab.held[2].start);
            let [start, end] = [slab.own[2].start, slab.own[2].end].map(|it| (it - first) as usize);
            let slices = start.saturating_sub(margin)..layout.counts[2].min(end + margin);
            let route = |slides: bool, is_odd: bool| {
                let positions = [index, index + 1].map(|done| {
                    let position = |field| {
                        let before = if is_odd { moves(field, &program.kernels) } else { 0 };
                        layout.position(
                            field,
                            before + moves(field, &program.kernels[..done]),
                            slides,
                        )
                    };
                    fields().map(position).collect::<Vec<_>>()
                });
                let tables = positions.each_ref().map(|positions| {
                    FieldId::enumerate(positions)
                        .map(|(field, &it)| layout.table(field, it))
                        .collect()
                });
                Route { positions, tables }
            };
            let is_grouped = |group: usize| {
                layout.bands.iter().all(|band| within(band, &slices).len().is_multiple_of(group))
            };
            let writes = kernel.stencil.writes.iter().copied();
            Process {
                with_ghosts: writes.clone().filter(|&it| layout.fields[it].has_ghosts).collect(),
                moved: writes.filter(|&field| kernel.stencil.moves(field)).collect(),
                routes: [false, layout.can_slide]
                    .map(|slides| [false, true].map(|odd| route(slides, odd))),
                called_for_all: match &kernel.dense {
                    Some(dense) => [!is_grouped(dense.slices), true],
                    None => [true, false],
                },
                slices,
                uniforms: Default::default(),
                is_evaluated: [false; 2],
            }
        };
        program.kernels.iter().enumerate().map(process).collect()
    }
}

impl Following {
    /// Some vectors have changed, or must have their next turn for another reason.
    #[inline]
    pub fn wake(&mut self, program: &Program, layout: &Layout, found: Found) {
        self.kept.get_mut().unwrap_or_else(|it| it.into_inner()).note_change(found);
        let (per_row, wraps) = (self.todo[0].per_row(), layout.boundary[0] == Boundary::Torus);
        Vectors::with_neighbours(per_row, wraps, found, |found| {
            for (todo, kernel) in self.todo.iter_mut().zip(&program.kernels) {
                todo.add_around(layout, kernel.stencil.reach, found);
            }
        });
    }

    /// Cuts the slices that a process has to do in parts of about equal work. Gives the threads
    /// that they are worth.
    fn share_out(
        &mut self,
        process: usize,
        slices: &Range<usize>,
        cost: usize,
        threads: usize,
    ) -> usize {
        let (todo, parts) = (&self.todo[process], &mut self.parts);
        let runs = || todo.runs().map(|run| within(&run, slices)).filter(|run| !run.is_empty());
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

impl InPlaceExecutor {
    pub(super) fn take_step(
        &mut self,
        advance: &Advance,
        step: i32,
        report: &Mutex<Report>,
        reduced: &mut Vec<Partial>,
    ) {
        self.changes.begin_step(
            &self.environment,
            &self.kernels.program,
            step,
            advance.shared_at(step),
        );
        self.choose_cells();
        let due = || advance.reductions_after(step);
        let along = || due().take(if self.following.is_none() { MOST_ALONG } else { 0 });
        if !self.along.iter().map(|it| it.accumulator.reduction).eq(along()) {
            let setting = (&self.kernels.program, &self.layout);
            self.along =
                along().map(|it| Along::new(&self.environment, setting, &self.slab, it)).collect();
        }
        let has_failed = AtomicBool::new(false);
        for process in 0..self.processes.len() {
            self.prepare(process);
            // What comes after a fault means nothing, but fields must end up where the next step looks.
            if !has_failed.load(Relaxed) {
                self.run_process(process, report, &has_failed);
            }
        }
        self.is_odd = !self.is_odd;
        reduced.extend(self.along.iter().map(Along::partial));
        let is_masked = self.environment.world.masked;
        reduced.extend(due().skip(self.along.len()).map(|it| self.reduce(it, is_masked)));
        self.judge_following();
    }

    /// Starts following what is awake if a look is due. Fields change their way only at home.
    fn choose_cells(&mut self) {
        let InPlaceExecutor { environment, kernels, layout, changes, .. } = self;
        let program = &kernels.program;
        self.steps_to_look = self.steps_to_look.saturating_sub(1);
        if !self.is_odd && self.following.is_none() {
            let looks = program.tracks && self.steps_to_look == 0;
            self.slides = !looks;
            if looks {
                changes.forget_watched();
                let todo = vec![Vectors::none(program, layout); program.kernels.len()];
                self.following = Some(Following {
                    todo,
                    kept: Mutex::default(),
                    disturbed: 0,
                    parts: Vec::new(),
                });
            }
        }
        let Some(following) = &mut self.following else { return };
        if changes.wakes_all(environment, program) {
            following.todo.iter_mut().for_each(Vectors::fill);
            following.disturbed += 1;
        } else {
            following.disturbed = 0;
        }
    }

    /// Gives up following if computing all cells would be quicker.
    fn judge_following(&mut self) {
        let Some(Following { todo, disturbed, .. }) = &self.following else { return };
        let (mut following, mut all) = (0, 0);
        for (todo, kernel) in todo.iter().zip(&self.kernels.program.kernels) {
            let [single, dense] = [&kernel.single, &kernel.dense].map(|it| Some(it.as_ref()?.cost));
            let awake: usize = todo.runs().map(|run| todo.count(&run)).sum();
            following += awake * (single.unwrap_or(0) + BOOKKEEPING);
            all += todo.per_row()
                * self.layout.counts[1]
                * self.layout.counts[2]
                * dense.or(single).unwrap_or(0);
        }
        if following * 5 <= all * 4 && *disturbed < MOST_DISTURBED {
            if *disturbed == 0 {
                self.between_looks = 0;
            }
            return;
        }
        self.between_looks = (2 * self.between_looks).clamp(BETWEEN_LOOKS[0], BETWEEN_LOOKS[1]);
        (self.following, self.steps_to_look) = (None, self.between_looks);
    }

    /// Works out a process's uniform values, and notes where it will leave the fields.
    fn prepare(&mut self, index: usize) {
        let (process, kernel) = (&mut self.processes[index], &self.kernels.program.kernels[index]);
        let called = if self.following.is_some() { [true, false] } else { process.called_for_all };
        for (kind, variant) in [&kernel.single, &kernel.dense].into_iter().enumerate() {
            let Some(variant) = variant else { continue };
            process.is_evaluated[kind] &= !self.changes.is_fresh && !variant.uniforms.reads_step();
            if called[kind] && !std::mem::replace(&mut process.is_evaluated[kind], true) {
                let inputs = self.changes.inputs(&self.environment);
                variant.uniforms.evaluate(&inputs, &mut process.uniforms[kind]);
            }
        }
        let route = &process.routes[usize::from(self.slides)][usize::from(self.is_odd)];
        for &field in &process.moved {
            if let Some(padded) = &mut self.slab.fields[field].planes[0].padded {
                padded.position = route.positions[1][field];
            }
        }
    }

    fn run_process(&mut self, index: usize, report: &Mutex<Report>, has_failed: &AtomicBool) {
        let InPlaceExecutor { environment, kernels, slab, layout, arguments, changes, .. } = self;
        let (environment, slab, layout, arguments) = (&*environment, &*slab, &*layout, &*arguments);
        let (process, program) = (&self.processes[index], &kernels.program);
        let pass = Pass {
            kernels,
            slab,
            layout,
            arguments,
            process: index,
            route: &process.routes[usize::from(self.slides)][usize::from(self.is_odd)],
            with_ghosts: &process.with_ghosts,
            inputs: changes.inputs(environment),
            uniforms: &process.uniforms,
            tables: &changes.tables,
            todo: None,
            report,
            has_failed,
        };
        let Some(following) = &mut self.following else {
            let goes_back = self.is_odd && layout.can_slide;
            let along = || self.along.iter().filter(|it| it.process == index);
            return environment.pool.for_each(layout.bands.len(), self.threads, |_, band| {
                let slices = within(&layout.bands[band], &process.slices);
                let mut so_far = [0; MOST_ALONG];
                along().zip(&mut so_far).for_each(|(along, it)| *it = along.accumulator.identity());
                for block in blocks(slices, layout.wave, goes_back) {
                    // SAFETY: each band goes to one thread, and its blocks come in order.
                    let computed = unsafe { pass.run(block) };
                    for (along, so_far) in along().zip(&mut so_far) {
                        *so_far = along.add(environment, slab, &computed, *so_far);
                    }
                }
                along().zip(so_far).for_each(|(along, so_far)| along.finish(band, so_far));
            });
        };
        let cost = program.kernels[index].cost + BOOKKEEPING;
        let threads = following.share_out(index, &process.slices, cost, self.threads);
        let parts = std::mem::take(&mut following.parts);
        let pass = Pass { todo: Some(&following.todo[index]), ..pass };
        environment.pool.for_each(parts.len(), threads, |_, part| {
            for block in blocks(parts[part].clone(), 4 * layout.wave, false) {
                // SAFETY: the parts do not overlap, and nothing slides while cells sleep.
                unsafe { pass.run(block) };
            }
        });
        following.todo[index].clear();
        for part in &parts {
            arguments
                .woken
                .each(&arguments.all, part, |found| following.wake(program, layout, found));
        }
        following.parts = parts;
    }
}

fn within(a: &Range<usize>, b: &Range<usize>) -> Range<usize> {
    let start = a.start.max(b.start);
    start..a.end.min(b.end).max(start)
}

fn blocks(all: Range<usize>, length: usize, goes_back: bool) -> impl Iterator<Item = Range<usize>> {
    let count = all.len().div_ceil(length);
    (0..count).map(move |index| {
        let start = all.start + length * if goes_back { count - 1 - index } else { index };
        start..all.end.min(start + length)
    })
}
