//! One suite for every executor. The expected cells come from a plain loop in this file.

use std::collections::VecDeque;
use std::ops::Range;
use std::sync::Arc;
use std::time::Duration;

use camelot_codegen::{Target, Technique, Vectors};
use camelot_engine::cpu::{self, Processor};
use camelot_engine::geometry::{Area, Grid, Stride, batches, lines, volume};
use camelot_engine::gpu::{Device, Gpu};
use camelot_engine::system::ThreadPool;
use camelot_engine::{
    Advance, Code, Environment, Executor, HaloFields, HaloSource, Job, Result, Results, Slab,
    Tiling, Tuning,
};
use carpet_lang::action::{Reducer, Reduction};
use carpet_lang::ir::{Boundary, Model};
use carpet_lang::{FieldId, Ty, World};

const WIDTH: usize = 70;
const HEIGHT: usize = 12;

/// Two processes, so that a step reaches two rows. In tiles, its cells are bit planes.
const PARITY: &str = "cadef { dimension 2; state (char v); neighbor n[3] ([0,-1], [1,0], [-1,1]); }
    process first { update(cell_v, n[0]_v ^ n[1]_v); }
    process second { update(cell_v, cell_v ^ n[2]_v); }";

#[derive(Clone, Copy, Debug)]
enum Kind {
    Interpreter,
    Tiled,
    InPlace,
    Gpu,
}

/// With a GPU if OpenCL has a device, as it does with PoCL.
fn kinds() -> Vec<Kind> {
    let gpu =
        Gpu::open(Device::OpenCl(0)).inspect_err(|cause| eprintln!("skipped the GPU: {cause}"));
    [Kind::Interpreter, Kind::Tiled, Kind::InPlace]
        .into_iter()
        .chain(gpu.map(|_| Kind::Gpu))
        .collect()
}

struct Halos(VecDeque<(Area, Vec<u8>)>);

impl HaloSource for Halos {
    fn wait(&mut self, _: Duration) -> bool {
        true
    }

    fn receive(&mut self) -> Result<Option<(Area, Vec<u8>)>> {
        Ok(self.0.pop_front())
    }

    fn poll(&mut self) {}
}

fn rows(rows: Range<isize>) -> Area {
    [0..WIDTH as isize, 0..1, rows]
}

fn first_cells() -> Vec<u8> {
    (0..WIDTH * HEIGHT).map(|at| u8::from(at * at % 7 < 3 || at % 31 == 5)).collect()
}

fn plain_step(cells: &[u8], boundary: Boundary) -> Vec<u8> {
    let process = |cells: &[u8], offsets: [[isize; 2]; 2]| {
        let read = |at: usize, [dx, dy]: [isize; 2]| {
            let along = |at: isize, size: usize| match boundary {
                Boundary::Torus => Some(at.rem_euclid(size as isize) as usize),
                Boundary::Clamp => Some(at.clamp(0, size as isize - 1) as usize),
                Boundary::Fixed => usize::try_from(at).ok().filter(|&at| at < size),
            };
            let x = along((at % WIDTH) as isize + dx, WIDTH);
            let y = along((at / WIDTH) as isize + dy, HEIGHT);
            x.zip(y).map_or(0, |(x, y)| cells[y * WIDTH + x])
        };
        (0..cells.len()).map(|at| read(at, offsets[0]) ^ read(at, offsets[1])).collect::<Vec<_>>()
    };
    process(&process(cells, [[0, -1], [1, 0]]), [[0, 0], [-1, 1]])
}

fn model(source: &str) -> Arc<Model> {
    let checked = carpet_lang::check("m.cpt", source, &|_| Err(String::new()));
    Arc::new(checked.expect("the model is sound").0)
}

/// An executor with its rows of the first cells, which takes one step in a sweep.
fn start(
    kind: Kind,
    model: &Arc<Model>,
    boundary: Boundary,
    own: Range<isize>,
) -> Box<dyn Executor> {
    let mut world = World::new(model, [WIDTH, HEIGHT, 1]);
    world.boundary[..2].fill(boundary);
    let gpu = matches!(kind, Kind::Gpu).then(|| Gpu::open(Device::OpenCl(0)).unwrap());
    let present = camelot_codegen::Range::new(0, 1);
    let code = match kind {
        Kind::Gpu => {
            let (target, info) = (Target::new(Vectors::Avx2, vec![]), gpu.as_ref().unwrap().info());
            let compiled = camelot_codegen::compile_for_gpu(
                model,
                &world,
                (&target, info.features),
                Some(&[present]),
            );
            Code::Gpu(compiled.0.into(), info.clone())
        }
        Kind::Interpreter => Code::interpreted(model, &world, false),
        Kind::Tiled | Kind::InPlace => {
            let in_place = matches!(kind, Kind::InPlace);
            let without = if in_place { vec![Technique::BitPlanes] } else { vec![] };
            let processor = Processor::here();
            let (vectors, features) = processor.within(processor.vectors);
            let target = Target::new(vectors, without);
            let program =
                camelot_codegen::compile(model, &world, &target, Some(&[present])).program;
            let built = cpu::build(&program.source, features).expect("rustc is there");
            Code::Cpu(program.into(), Some(built.library))
        }
    };
    let grid = Grid::new(model, &world);
    let job = Job {
        grid: &grid,
        extent: [WIDTH, 1, own.len()],
        boxes: if own.len() == HEIGHT { 1 } else { 2 },
        threads: 2,
        has_margins: false,
        has_reductions: true,
        tuning: Tuning {
            fuse: Some(1),
            tile: Some([WIDTH, 1]),
            needs_tiles: matches!(kind, Kind::Tiled),
        },
    };
    let (plan, area) = (code.best_plan(&job).unwrap(), rows(own.clone()));
    let in_place = matches!(plan.tiling, Tiling::Cpu(schedule) if schedule.in_place);
    assert_eq!(in_place, matches!(kind, Kind::InPlace));
    let mut slab = Slab::zeros(grid, area.clone(), [Ty::I8].into_iter()).unwrap();
    slab.reform(area.clone(), code.storage(), plan.halo_depth).unwrap();
    let environment = Environment::new(model.clone(), world, ThreadPool::new(2).unwrap().into());
    let mut executor =
        code.load(gpu.as_ref()).unwrap().start(environment, slab, Some(&plan)).unwrap();
    executor.write(
        FIELD,
        &area,
        &first_cells()[own.start as usize * WIDTH..own.end as usize * WIDTH],
    );
    executor
}

fn read(executor: &dyn Executor, area: &Area) -> Vec<u8> {
    let mut values = vec![0; volume(area)];
    executor.read(FIELD, area, &mut values);
    values
}

const FIELD: FieldId = FieldId::new(0);
const SUM: Reduction = Reduction { reducer: Reducer::Sum, region: 0, field: FIELD };

fn sweep(
    executor: &mut dyn Executor,
    model: &Model,
    step: i32,
    halos: Vec<(Area, Vec<u8>)>,
) -> Results {
    let mut advance = Advance::plain(step..step + 1, model.initial_values().into());
    advance.reductions.push((step, SUM));
    let mut results = Results::default();
    executor.sweep(&advance, step..step + 1, &mut Halos(halos.into()), &mut results).unwrap();
    results
}

fn sum(cells: &[u8]) -> u64 {
    cells.iter().map(|&cell| u64::from(cell)).sum()
}

#[test]
fn steps_reductions_and_rewinding_follow_a_plain_loop() {
    let (model, whole) = (model(PARITY), rows(0..HEIGHT as isize));
    for kind in kinds() {
        for boundary in [Boundary::Torus, Boundary::Fixed, Boundary::Clamp] {
            let mut executor = start(kind, &model, boundary, whole[2].clone());
            let mut expected = first_cells();
            for step in 0..5 {
                executor.allow_rewind();
                sweep(&mut *executor, &model, step, vec![]);
                executor.rewind();
                assert_eq!(read(&*executor, &whole), expected, "{kind:?} {boundary:?} {step}");
                let results = sweep(&mut *executor, &model, step, vec![]);
                expected = plain_step(&expected, boundary);
                assert_eq!(read(&*executor, &whole), expected, "{kind:?} {boundary:?} {step}");
                assert_eq!(results.reduced[0].result(), sum(&expected));
                assert_eq!(executor.reduce(SUM, false).result(), sum(&expected));
            }
        }
    }
}

#[test]
fn boxes_are_written_read_and_sampled() {
    for kind in kinds() {
        let mut executor = start(kind, &model(PARITY), Boundary::Torus, 0..HEIGHT as isize);
        let (area, mut expected) = ([61..67, 0..1, 3..5], first_cells());
        executor.write(FIELD, &area, &[1; 12]);
        (3..5).for_each(|y| expected[y * WIDTH + 61..y * WIDTH + 67].fill(1));
        assert_eq!(read(&*executor, &area), [1; 12]);
        let lattice = [Stride { first: 2, step: 30, count: 3 }, Stride::one(0), Stride::one(4)];
        assert_eq!(executor.sample(FIELD, lattice), [2, 32, 62].map(|x| expected[4 * WIDTH + x]));
        assert_eq!(
            executor.into_slab().unwrap().read(FIELD, &rows(0..HEIGHT as isize), Ty::I8),
            expected
        );
    }
}

#[test]
fn any_executor_reads_the_halos_of_any_other() {
    let model = model(PARITY);
    for kinds in
        kinds().into_iter().flat_map(|upper| kinds().into_iter().map(move |lower| [upper, lower]))
    {
        let mut upper = start(kinds[0], &model, Boundary::Torus, 0..5);
        let mut lower = start(kinds[1], &model, Boundary::Torus, 5..12);
        let mut expected = first_cells();
        for step in 0..6 {
            let fields = if step == 0 { HaloFields::All } else { HaloFields::Written };
            let halo = |from: &dyn Executor, first: isize, to: isize| {
                (rows(to..to + 2), from.pack_halo(&rows(first..first + 2), fields))
            };
            let for_upper = vec![halo(&*lower, 10, -2), halo(&*lower, 5, 5)];
            let for_lower = vec![halo(&*upper, 3, 3), halo(&*upper, 0, 12)];
            let mut total = sweep(&mut *upper, &model, step, for_upper).reduced.remove(0);
            total.join(sweep(&mut *lower, &model, step, for_lower).reduced.remove(0));
            expected = plain_step(&expected, Boundary::Torus);
            let found = [read(&*upper, &rows(0..5)), read(&*lower, &rows(5..12))].concat();
            assert_eq!(found, expected, "{kinds:?} at step {step}");
            assert_eq!(total.result(), sum(&expected));
        }
    }
}

#[test]
fn the_first_fault_and_what_cells_print_before_it_are_those_of_a_plain_loop() {
    let model = model(
        r#"cadef { dimension 2; state (char v); }
        { if (GetX == 3) printf("%d", GetY); assert(GetY < 4 || GetX < 9); }"#,
    );
    for kind in kinds() {
        let mut executor = start(kind, &model, Boundary::Torus, 0..HEIGHT as isize);
        let report = sweep(&mut *executor, &model, 0, vec![]).report;
        let fault = report.fault.expect("the assertion fails").turn;
        assert_eq!(fault.cell, 3 * WIDTH + 8, "{kind:?}");
        let mut effects = report.effects.sorted().unwrap();
        let printed = std::iter::from_fn(|| effects.next_if(|turn| turn <= fault).unwrap());
        assert_eq!(printed.map(|effect| effect.values[0]).collect::<Vec<_>>(), [1, 2, 3, 4]);
    }
}

#[test]
fn boxes_and_batches_keep_the_order_of_cells() {
    let grid = Grid { size: [4, 3, 3], boundary: [Boundary::Fixed; 3], cut: 2 };
    let numbers = |area: Area| {
        let xs = area[0].clone();
        lines(&area)
            .flat_map(move |(row, slice)| xs.clone().map(move |x| grid.index([x, row, slice])))
    };
    for (first, end) in (0..=36).flat_map(|end| (0..=end).map(move |first| (first, end))) {
        assert!(grid.boxes(first..end).count() <= 5);
        assert!(grid.boxes(first..end).flat_map(numbers).eq(first..end), "{first}..{end}");
    }
    for most in 1..40 {
        assert!(batches(&grid.whole(), most).all(|area| volume(&area) <= most));
        assert!(batches(&grid.whole(), most).flat_map(numbers).eq(0..36), "{most}");
    }
}
