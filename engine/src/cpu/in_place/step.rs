//! One step: each process in turn, on all cells or on those that are awake.

use std::ops::Range;
use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use camelot_codegen::{Evaluated, Kernel, Program, Stencil};

use carpet_lang::FieldId;

use super::InPlaceExecutor;
use super::following::{Following, cost_of_following};
use super::layout::Layout;
use super::pass::{Pass, Route};
use super::reductions::Along;
use crate::effects::Report;
use crate::executor::{Advance, Executor};
use crate::geometry::overlap;
use crate::reduce::Partial;
use crate::storage::Slab;

/// So many reductions go along with a step. Any more are made after it.
const MOST_ALONG: usize = 8;

/// What is known of a process before any step.
pub struct Process {
    /// The own slices, with the part of the halo that the later processes of a step read.
    slices: Range<usize>,
    with_ghosts: Vec<FieldId>,
    moved: Vec<FieldId>,
    /// By whether fields slide, and by whether the step is odd.
    routes: [[Route; 2]; 2],
    /// Which of its kernels a step of all cells calls.
    called_for_all: [bool; 2],
    /// For its single kernel and its dense one, with whether they are up to date.
    pub uniforms: [Evaluated; 2],
    is_evaluated: [bool; 2],
}

impl Process {
    /// Its route in a step in which fields slide or not, and which is odd or not.
    pub fn route(&self, slides: bool, is_odd: bool) -> &Route {
        &self.routes[usize::from(slides)][usize::from(is_odd)]
    }

    pub fn all(program: &Program, slab: &Slab, layout: &Layout, fused: usize) -> Vec<Process> {
        let fields = || FieldId::enumerate(&program.storage).map(|(field, _)| field);
        let process = |(index, kernel): (usize, &Kernel)| {
            let later = program.kernels[index + 1..].iter().map(|it| &it.stencil);
            let (margin, first) = (Stencil::joint_reach(later)[2], slab.held[2].start);
            let [start, end] = [slab.own[2].start, slab.own[2].end].map(|it| (it - first) as usize);
            let slices = start.saturating_sub(margin)..layout.counts[2].min(end + margin);
            let route = |slides: bool, is_odd: bool| {
                let positions = [index, index + 1].map(|done| {
                    let position = |field| {
                        let before =
                            if is_odd { program.moves(field, program.kernels.len()) } else { 0 };
                        layout.position(field, before + program.moves(field, done), slides)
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
                let fits = |band| overlap(band, &slices).len().is_multiple_of(group);
                group == 1 || fused == 1 && layout.bands.iter().all(fits)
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

impl InPlaceExecutor {
    pub(super) fn take_step(
        &mut self,
        advance: &Advance,
        step: i32,
        (report, has_failed): (&Mutex<Report>, &AtomicBool),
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

        for process in 0..self.processes.len() {
            self.prepare(process);
            // What comes after a fault means nothing, but fields must end up where the next step looks.
            if !has_failed.load(Relaxed) {
                let mut following = self.following.take();
                let pass = self.pass(process, report, has_failed);
                match &mut following {
                    Some(following) => self.run_on_awake(pass, following),
                    None => self.run_on_all(&pass),
                }
                self.following = following;
            }
        }
        self.is_odd = !self.is_odd;
        reduced.extend(self.along.iter().map(Along::partial));
        let is_masked = self.environment.world.masked;
        reduced.extend(due().skip(self.along.len()).map(|it| self.reduce(it, is_masked)));
        self.judge_following();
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
        let route = process.route(self.slides, self.is_odd);
        for &field in &process.moved {
            if let Some(padded) = &mut self.slab.fields[field].planes[0].padded {
                padded.position = route.positions[1][field];
            }
        }
    }

    /// A process's pass over all cells in the step in hand.
    pub(super) fn pass<'a>(
        &'a self,
        index: usize,
        report: &'a Mutex<Report>,
        has_failed: &'a AtomicBool,
    ) -> Pass<'a> {
        let process = &self.processes[index];
        Pass {
            kernels: &self.kernels,
            slab: &self.slab,
            layout: &self.layout,
            arguments: &self.arguments,
            process: index,
            route: process.route(self.slides, self.is_odd),
            with_ghosts: &process.with_ghosts,
            inputs: self.changes.inputs(&self.environment),
            uniforms: &process.uniforms,
            tables: &self.changes.tables,
            todo: None,
            report,
            has_failed,
        }
    }

    fn computed_slices(&self, process: usize) -> Range<usize> {
        let Range { start, end } = self.processes[process].slices;
        start.saturating_sub(self.margin)..self.layout.counts[2].min(end + self.margin)
    }

    fn run_on_all(&self, pass: &Pass) {
        let InPlaceExecutor { environment, slab, layout, .. } = self;
        let (index, computed) = (pass.process, self.computed_slices(pass.process));
        let goes_back = self.is_odd && layout.can_slide;
        let along = || self.along.iter().filter(|it| it.process == index);
        environment.pool.for_each(layout.bands.len(), self.threads, |_, band| {
            let slices = overlap(&layout.bands[band], &computed);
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
    }

    fn run_on_awake(&self, pass: Pass, following: &mut Following) {
        let (InPlaceExecutor { environment, layout, arguments, .. }, index) = (self, pass.process);
        let program = &self.kernels.program;
        let cost = cost_of_following(&program.kernels[index]);
        let threads = following.share_out(index, &self.computed_slices(index), cost, self.threads);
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

fn blocks(all: Range<usize>, length: usize, goes_back: bool) -> impl Iterator<Item = Range<usize>> {
    let count = all.len().div_ceil(length);
    (0..count).map(move |index| {
        let start = all.start + length * if goes_back { count - 1 - index } else { index };
        start..all.end.min(start + length)
    })
}
