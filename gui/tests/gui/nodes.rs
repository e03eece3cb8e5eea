//! What the window says of the nodes.

use crate::desk::{Desk, soon};

const BUSY: &str =
    "cadef { dimension 2; state (float h); } { update(cell_h, sinf(cell_h + uniform())); }";

#[test]
fn blocks_decisions_and_the_finish_are_shown_and_a_deadline_is_judged() {
    let mut desk = Desk::running(
        BUSY,
        "size = '512x512'\nsteps = 100000000\nnodes = 2\nthreads = 1\ndeadline = 1e9",
    );
    assert!(desk.shows("Block of node 0 on cpu") && desk.shows("Block of node 1 on cpu"));
    desk.click("Nodes");
    desk.tap("▶ Play");
    desk.until_it_shows("At full speed: ");
    desk.until_it_shows("Drain 1");
    assert!(desk.text("At full speed: ").contains(" left (") && !desk.shows("cannot be met"));
    desk.tap("Drain 1");
    soon("a decision on the plot", || {
        desk.harness.step();
        !desk.shows("with 0 decisions") && !desk.shows("Block of node 1")
    });
    desk.click("❚❚ Pause");
    desk.enter("Deadline (s) value", "5");
    assert!(desk.shows("The deadline of 5.00 s cannot be met: the steps take about"));
}

#[test]
fn a_gpu_is_named_on_its_block() {
    let desk = Desk::running(
        crate::desk::COUNTER,
        "size = '64x64'\ndevice = 'cpu,opencl:0'\nbalance = 'off'",
    );
    assert!(desk.shows("on cpu") && desk.shows("on opencl:0"));
}
