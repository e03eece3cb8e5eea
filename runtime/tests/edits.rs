//! Writing cells and parameters between steps, as a program that embeds the library does.

use std::sync::Arc;

use camelot_runtime::{Cluster, NodeConfig, Options, Placement, Simulation};
use carpet_lang::{FieldId, World};

const SIZE: [usize; 2] = [150, 40];

/// Each cell takes the greatest value around it, less `decay`.
const MODEL: &str =
    "cadef { dimension 2; state (int n); neighbor near = moore(1); parameter (int decay 1); }
    { int most = cell_n;
      for (int i = 0; i < 8; i++) most = max(most, near_n[i] - (decay > 0));
      update(cell_n, most); }";

fn plain_step(cells: &[i32], decay: i32) -> Vec<i32> {
    let [width, height] = SIZE;
    let next = (0..cells.len()).map(|cell| {
        let around = (0..9).filter(|&at| at != 4).map(|at| {
            let (x, y) = (cell % width + width + at % 3 - 1, cell / width + height + at / 3 - 1);
            cells[y % height * width + x % width] - decay
        });
        around.fold(cells[cell], i32::max)
    });
    next.collect()
}

/// The kernels start on one bit a cell, and the grid goes to sleep between the edits.
#[test]
fn an_edit_wakes_cells_and_may_leave_the_range_that_was_compiled_for() {
    let model = Arc::new(carpet_lang::check("m.cpt", MODEL, &|_| Err(String::new())).unwrap().0);
    let world = World::new(&model, [SIZE[0], SIZE[1], 1]);
    let cluster = Cluster::of_threads(&NodeConfig::numbered(2, Some(1))).unwrap();
    let placement = Placement::in_order(&model, &world, &[1.0, 2.0]);
    let mut simulation =
        Simulation::on(cluster, &placement, model, world, Options::default()).unwrap();
    simulation.start().unwrap();
    let mut expected = vec![0; SIZE[0] * SIZE[1]];
    for (cell, value, decay) in
        [(7, 1, 1), (3000, 1, 1), (5999, 9, 1), (40, -3, 1), (41, 3, 0), (2000, 70_000, 1)]
    {
        expected[cell] = value;
        simulation.write(FieldId::new(0), cell, &i32::to_ne_bytes(value)).unwrap();
        simulation.set("decay", &[decay.to_string()]).unwrap();
        simulation.run_to(simulation.step() + 21).unwrap();
        expected = (0..21).fold(expected, |cells, _| plain_step(&cells, decay));
        let bytes = simulation.read(FieldId::new(0), 0..expected.len()).unwrap();
        let found: Vec<_> =
            bytes.as_chunks().0.iter().map(|bytes| i32::from_ne_bytes(*bytes)).collect();
        assert!(found == expected, "after writing {value} to cell {cell}");
    }
}
