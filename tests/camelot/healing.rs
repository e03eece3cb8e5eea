//! A run that loses ranks goes on by itself, to the same bits and the same printed text.

use std::time::Duration;

use crate::harness::{Running, Scratch, signal};
use crate::outputs::{with_endless_model, with_model};
use crate::tools::OpenMpi;

const RUN: &str =
    "run endless.cpt --size 200x150 --steps 1000000000 --transport mpi --report r.json";

fn start_under<'a>(mpi: &OpenMpi, scratch: &'a Scratch, flags: &str) -> Running<'a> {
    let camelot = env!("CARGO_BIN_EXE_camelot");
    scratch.spawn("env", &format!("{} {camelot} {RUN} {flags}", mpi.variables()))
}

/// The process with these words in its command line. That of `mpirun` has those of its ranks too.
fn process(scratch: &Scratch, part: &str) -> Option<u32> {
    let is_mpirun = |words: &str| words.contains("--oversubscribe");
    let is_it = |words: &str| words.contains(part) && is_mpirun(words) == is_mpirun(part);
    scratch.processes().into_iter().find(|(_, words)| is_it(words)).map(|(id, _)| id)
}

fn signal_rank(scratch: &Scratch, rank: usize, name: &str) {
    signal(process(scratch, &format!("camelot node {rank} ")).unwrap(), name);
}

/// Waits until the run has printed something new.
fn goes_on(scratch: &Scratch, running: &mut Running) {
    let printed = scratch.read("stdout").len();
    running.until(|| scratch.read("stdout").len() > printed);
}

#[test]
fn ranks_that_are_killed_or_stopped_are_left_behind() {
    OpenMpi::all().for_each(|mpi| lose_three_ranks(&mpi));
}

fn lose_three_ranks(mpi: &OpenMpi) {
    let scratch = with_endless_model("healing");
    let mut running = start_under(mpi, &scratch, "--nodes 4 --balance off --checkpoint-every 700");
    for (losses, (rank, how)) in (1..).zip([(2, "KILL"), (0, "KILL"), (0, "STOP")]) {
        goes_on(&scratch, &mut running);
        signal_rank(&scratch, rank, how);
        running.until(|| scratch.read("stderr").matches("recovery at").count() == losses);
    }
    goes_on(&scratch, &mut running);
    signal(running.id(), "INT");
    let interrupted = running.finish();
    let failures = scratch.events("r.json", "failure");
    for (failure, expected) in
        failures.iter().zip(["`2` died of signal 9", "`0` died", "`1` gave no sign of life"])
    {
        assert!(failure.contains(expected), "{failures:?}");
    }
    assert_eq!(scratch.rows("r.json").into_values().collect::<Vec<_>>(), [0, 0, 0, 150]);
    assert_eq!((failures.len(), scratch.processes()), (3, vec![]));
    scratch.assert_as_if_unbroken(interrupted, "200x150");
}

#[test]
fn the_only_node_is_started_again() {
    let scratch = with_endless_model("healing alone");
    let mut running = scratch.start(RUN);
    goes_on(&scratch, &mut running);
    signal_rank(&scratch, 0, "KILL");
    running.until_it_says("recovery at");
    goes_on(&scratch, &mut running);
    signal(running.id(), "INT");
    scratch.assert_as_if_unbroken(running.finish(), "200x150");
}

#[test]
fn nodes_that_steer_for_themselves_are_replaced_too() {
    let scratch = with_endless_model("healing replicas");
    let mut running = scratch.start(&format!("{RUN} --nodes 3 --balance off --fuse 1"));
    (0..3).for_each(|_| goes_on(&scratch, &mut running));
    signal_rank(&scratch, 1, "KILL");
    running.until_it_says("recovery at");
    goes_on(&scratch, &mut running);
    signal(running.id(), "INT");
    scratch.assert_as_if_unbroken(running.finish(), "200x150");
}

/// No checkpoint is taken after the start, since the run's folder takes none and backups are off.
#[test]
fn before_the_first_checkpoint_the_inputs_are_read_again() {
    let scratch = with_model(
        "healing from inputs",
        "cadef { dimension 1; boundary clamp; state (int n); }
         { update(cell_n, cell_n + 1); }
         steering { if (step % 9 == 0) printf(\"%d\\n\", (int)region_min(All, n) - step); }",
    );
    std::fs::create_dir(scratch.path(".m.ckpt.part")).unwrap();
    scratch.write("n.csv", vec!["5"; 600].join(","));
    let run = "run m.cpt --load n=n.csv --steps 2000000000 --nodes 3 --transport mpi --balance off";
    let camelot = env!("CARGO_BIN_EXE_camelot");
    let mut running = scratch.spawn("env", &format!("CAMELOT_BACKUPS=0 {camelot} {run}"));
    goes_on(&scratch, &mut running);
    signal_rank(&scratch, 1, "KILL");
    running.until_it_says("goes on from step 0");
    goes_on(&scratch, &mut running);
    scratch.write("n.csv", vec!["7"; 600].join(","));
    signal_rank(&scratch, 1, "KILL");
    let outcome = running.finish().exited_with(1).mentions(&["inputs have changed"]);
    assert!(outcome.stdout.lines().all(|line| line == "6"), "{outcome}");
}

#[test]
fn an_mpirun_that_is_killed_again_and_again_or_stopped_costs_no_node() {
    let scratch = with_endless_model("healing mpirun");
    let mut running = scratch.start(&format!("{RUN} --nodes 2 --balance off"));
    let (mpirun, mut last) = (|| process(&scratch, " --oversubscribe "), None);
    for _ in 0..5 {
        running.until(|| mpirun().is_some_and(|id| Some(id) != last));
        last = mpirun();
        signal(last.unwrap(), "KILL");
    }
    running.until(|| mpirun().is_some_and(|id| Some(id) != last));
    goes_on(&scratch, &mut running);
    signal(mpirun().unwrap(), "STOP");
    running.until_it_says("`mpirun` was stopped");
    goes_on(&scratch, &mut running);
    signal(running.id(), "INT");
    let interrupted = running.finish();
    assert_eq!(scratch.rows("r.json").into_values().collect::<Vec<_>>(), [75, 75]);
    scratch.assert_as_if_unbroken(interrupted, "200x150");
}

/// The delays only spread the kills over the stages of a start. The run must survive any.
#[test]
fn a_process_that_is_killed_while_the_run_starts_is_started_again() {
    for mpi in OpenMpi::all() {
        let cases = [
            ("--nodes 1", "camelot node 0 ", 0),
            ("--nodes 3 --balance off", "camelot node 2 ", 0),
            ("--nodes 3 --balance off", "camelot node 0 ", 100),
            ("--nodes 2", "camelot node 1 ", 300),
            ("--nodes 2", " --oversubscribe ", 20),
        ];
        for (nodes, victim, milliseconds) in cases {
            let scratch = with_endless_model("healing early");
            let mut running = start_under(&mpi, &scratch, nodes);
            running.until(|| process(&scratch, victim).is_some());
            std::thread::sleep(Duration::from_millis(milliseconds));
            signal(process(&scratch, victim).unwrap(), "KILL");
            let has_recovered =
                |said: String| said.contains("started again") || said.contains("failure at step");
            running.until(|| has_recovered(scratch.read("stderr")));
            goes_on(&scratch, &mut running);
            signal(running.id(), "INT");
            scratch.assert_as_if_unbroken(running.finish(), "200x150");
        }
    }
}
