//! Real MPI processes on this machine give what one thread gives, and end cleanly.

use fastrand::Rng;

use crate::generator::{Flavour, seeds};
use crate::grid::Saved;
use crate::harness::{Scratch, signal, soon};
use crate::outputs::{with_endless_model, with_model};
use crate::scenario::{Edges, Scenario};
use crate::variations::REFERENCE;

const RANKS: [usize; 5] = [1, 2, 3, 4, 7];

fn shuffled(ranks: usize) -> String {
    format!("--transport mpi --nodes {ranks} --balance random --check-every 3")
}

#[test]
fn random_programs_give_the_same_bits_on_any_ranks() {
    let flavours = [Flavour::General, Flavour::FewStates, Flavour::Sparse];
    for seed in seeds(6) {
        let (scratch, rng) = (Scratch::new(&format!("mpi seed {seed}")), &mut Rng::with_seed(seed));
        let subject = flavours[seed as usize % 3].generate(seed, false).install(&scratch);
        let edges = Edges::in_turn(seed, subject.dimension, rng);
        let [.., scenario, long_rows] = Scenario::awkward(&subject, &edges, rng);
        let scenario = if subject.dimension == 1 { long_rows } else { scenario };
        let run = scenario.prepare(&scratch, &subject, rng);
        let saved =
            |command: String, prefix| Saved::run(&scratch, &command, prefix, &subject.substates);
        let expected = saved(format!("{run} {REFERENCE}"), "expected");
        for ranks in
            RANKS.into_iter().skip(seed as usize % 2).step_by(if seed == 0 { 1 } else { 2 })
        {
            expected.assert_same_bits(
                &saved(format!("{run} {}", shuffled(ranks)), "found"),
                subject.dimension,
            );
        }
        let (steps, turn) = (scenario.steps, seed as usize);
        let early = run
            .replace(&format!("--steps {steps}"), &format!("--steps {}", [0, 1, steps][turn % 3]));
        scratch
            .camelot(&format!("{early} --checkpoint c.ckpt {}", shuffled(RANKS[turn % 5])))
            .succeeded();
        let resumed = saved(
            format!("resume c.ckpt --steps {steps} {}", shuffled(RANKS[(turn + 2) % 5])),
            "found",
        );
        expected.assert_same_bits(&resumed, subject.dimension);
    }
}

#[test]
fn a_steered_model_prints_the_same_on_any_ranks_and_when_resumed() {
    let model = include_str!("samples/steered.cpt").replace(
        "  update(cell_wet",
        "  if (cell_h > 0.97f) printf(\"%d: %d,%d %g\\n\", step, GetX, GetY, mean);\n  update(cell_wet",
    );
    let scratch = with_model("mpi steered", model);
    let (run, outputs) =
        ("run m.cpt -q --size 300x41 --set rain=0.02", "--save h=h.npy --records records.csv");
    let results = || ["h.npy", "records.csv", "diary300.txt"].map(|name| scratch.bytes(name));
    let printed =
        scratch.camelot(&format!("{run} --steps 30 {outputs} {REFERENCE}")).succeeded().stdout;
    let expected = results();
    assert!(printed.lines().count() > 100);
    for ranks in RANKS {
        scratch
            .camelot(&format!("{run} --steps 30 {outputs} {}", shuffled(ranks)))
            .succeeded()
            .printed(&printed);
        assert!(results() == expected, "on {ranks} ranks");
    }
    let camelot = env!("CARGO_BIN_EXE_camelot");
    let own = format!(
        "--oversubscribe -np 4 {camelot} {run} --steps 30 {outputs} --balance random --report r.json"
    );
    scratch.execute("mpirun", &own).succeeded().printed(&printed);
    assert!(
        results() == expected
            && scratch.rows("r.json").len() == 4
            && scratch.json("r.json")["transport"] == "mpi"
    );
    for (step, before, after) in [(0, 7, 2), (1, 3, 4), (30, 2, 7)] {
        let early = scratch
            .camelot(&format!("{run} --steps {step} --checkpoint c.ckpt {}", shuffled(before)))
            .succeeded();
        let rest = printed.strip_prefix(&early.stdout).unwrap();
        scratch
            .camelot(&format!("resume c.ckpt -q --steps 30 {outputs} {}", shuffled(after)))
            .succeeded()
            .printed(rest);
        assert!(results() == expected, "from step {step}");
    }
}

#[test]
fn a_fault_on_one_rank_is_said_once_and_leaves_no_process() {
    let scratch = with_model(
        "mpi fault",
        "cadef { dimension 2; state (int n); neighbor near = moore(1); }
         { update(cell_n, near_n[0] + 9 / (step - 5 + (GetY != 37) * 9)); }",
    );
    let (run, camelot) = ("run m.cpt --size 50x40 --steps 100", env!("CARGO_BIN_EXE_camelot"));
    let message = scratch.camelot(run).exited_with(1).mentions(&["at step 5, cell (1, 37)"]).stderr;
    let supervised = scratch.camelot(&format!("{run} --nodes 3 --transport mpi")).exited_with(1);
    assert_eq!((supervised.stderr, scratch.processes()), (message.clone(), vec![]));
    let own =
        scratch.execute("mpirun", &format!("--oversubscribe -np 3 {camelot} {run}")).exited_with(1);
    assert_eq!(own.stderr.matches(&message).count(), 1, "{own}");
    assert!(soon(|| scratch.processes().is_empty()));
}

/// The second rank may not map its part of the cells.
#[test]
fn a_rank_that_fails_ends_the_run_by_name() {
    let scratch = with_model("mpi no memory", "cadef { dimension 2; state (double z); } { }");
    scratch.write_program("limited", r#"ulimit -d 500000; exec "$@""#);
    let run = format!("{} run m.cpt --size 20000x12000 --steps 1", env!("CARGO_BIN_EXE_camelot"));
    let job = format!("--oversubscribe -np 1 {run} : -np 1 ./limited {run} : -np 1 {run}");
    let outcome =
        scratch.execute("mpirun", &job).exited_with(1).mentions(&["error: node `1`", "memory"]);
    assert_eq!(outcome.stderr.matches("error: ").count(), 1, "{outcome}");
    assert!(soon(|| scratch.processes().is_empty()));
}

#[test]
fn a_signal_leaves_a_checkpoint_and_no_process() {
    let scratch = with_endless_model("mpi signals");
    let run = "run endless.cpt -q --size 200x150 --steps 1000000000 --nodes 3 --transport mpi --balance off";
    let mut running = scratch.start(run);
    running.until(|| !scratch.read("stdout").is_empty());
    signal(running.id(), "TERM");
    let interrupted = running.finish();
    assert_eq!(scratch.processes(), []);
    scratch.assert_as_if_unbroken(interrupted, "200x150");

    let mut running = scratch.start(run);
    running.until(|| !scratch.read("stdout").is_empty());
    drop(running);
    assert!(soon(|| scratch.processes().is_empty()), "{:?}", scratch.processes());
}

#[test]
fn under_the_users_mpirun_sigusr1_asks_for_a_checkpoint() {
    let scratch = with_endless_model("mpi usr1");
    let run = "run endless.cpt --size 200x150 --steps 1000000000";
    let mut running = scratch
        .spawn("mpirun", &format!("--oversubscribe -np 2 {} {run}", env!("CARGO_BIN_EXE_camelot")));
    running.until(|| !scratch.read("stdout").is_empty());
    signal(running.id(), "USR1");
    running.until(|| scratch.path("endless.ckpt").exists());
    let printed = scratch.read("stdout").len();
    running.until(|| scratch.read("stdout").len() > printed);
    signal(running.id(), "TERM");
    running.finish();
    scratch.camelot("info endless.ckpt").succeeded();
}

/// Four ranks share 400 MB of state that no step writes.
#[test]
fn no_process_holds_the_whole_grid() {
    let scratch = with_model("mpi memory", "cadef { dimension 2; state (double z); } { }");
    scratch.write("peak.c", crate::resources::PEAK);
    let peak = scratch.compile_c("peak");
    scratch.write(
        "fill.cpt",
        "cadef { dimension 2; state (double z); } init { update(cell_z, uniform()); } { }",
    );
    scratch.camelot("run fill.cpt --size 5000x10000 --steps 0 --save z=in.npy").succeeded();
    // Each rank is a child of mpirun, whose peak counts with that of camelot.
    let flags = "-q --nodes 4 --transport mpi --balance off";
    for command in [
        "run m.cpt --load z=in.npy --steps 0 --checkpoint c.ckpt",
        "resume c.ckpt --save z=out.npy",
    ] {
        let run = format!("{} {command} {flags}", env!("CARGO_BIN_EXE_camelot"));
        let bytes =
            scratch.execute(&peak, &run).succeeded().stdout.parse::<f64>().unwrap() * 1024.0;
        assert!((100e6..250e6).contains(&bytes), "{bytes} bytes for {command}");
    }
    assert!(scratch.bytes("in.npy") == scratch.bytes("out.npy"));
}

#[test]
fn a_message_may_be_longer_than_two_gibibytes() {
    let scratch = Scratch::new("mpi message");
    scratch.write("grid.toml", "[[node]]\nname = 'a'\n[[node]]\nname = 'b'\n");
    let outcome =
        scratch.camelot("probe --grid grid.toml --transport mpi --message 2200").succeeded();
    assert!(outcome.stdout.contains("the message reached b whole"), "{outcome}");
}
