//! Open MPI 4 and 5 start a run alike, and a launch that cannot be honoured is refused.

use crate::harness::{Outcome, Scratch, signal};
use crate::outputs::with_endless_model;
use crate::tools::{OpenMpi, conda};

const RUN: &str = "$CAMELOT run endless.cpt -q --size 60x50 --steps 30";
const MPIRUN: &str = "mpirun --oversubscribe";

#[track_caller]
fn assert_refused(scratch: &Scratch, script: &str, causes: &[&str]) -> Outcome {
    let outcome = scratch.shell(script).mentions(causes);
    assert!(outcome.code.is_some_and(|code| code != 0), "{outcome}");
    assert!(!scratch.path("h.npy").exists(), "{outcome}");
    outcome
}

#[test]
fn each_open_mpi_gives_the_bits_of_one_thread() {
    let scratch = with_endless_model("open mpi");
    let expected = scratch.shell(&format!("{RUN} --threads 1 --save h=one.npy")).succeeded();
    std::fs::create_dir(scratch.path("odd: a, b")).unwrap();
    for mpi in OpenMpi::all() {
        for launch in [
            format!("{RUN} --nodes 3 --transport mpi"),
            format!("TMPDIR=\"$PWD/odd: a, b\" {RUN} --nodes 3 --transport mpi"),
            format!("{MPIRUN} -np 3 {RUN}"),
        ] {
            let flags = "--balance random --check-every 7 --save h=h.npy --report r.json";
            let script = format!("export {}; rm -f h.npy; {launch} {flags}", mpi.variables());
            scratch.shell(&script).succeeded().printed(&expected.stdout);
            assert!(scratch.bytes("h.npy") == scratch.bytes("one.npy"), "{script}");
            assert_eq!(scratch.rows("r.json").len(), 3);
            assert_eq!(scratch.json("r.json")["transport"], "mpi");
        }
    }
}

#[test]
fn a_run_on_one_machine_listens_on_loopback_only() {
    for mpi in OpenMpi::all() {
        let scratch = with_endless_model("loopback");
        let run = "run endless.cpt --size 200x150 --steps 1000000000 --nodes 2 --transport mpi";
        let command = format!("{} {} {run}", mpi.variables(), env!("CARGO_BIN_EXE_camelot"));
        let mut running = scratch.spawn("env", &command);
        running.until(|| !scratch.read("stdout").is_empty());
        let mut ss = std::process::Command::new("ss");
        let sockets = ss.args(["--listening", "--tcp", "--udp", "--numeric", "--processes"]);
        let sockets = String::from_utf8(sockets.output().unwrap().stdout).unwrap();
        let processes = scratch.processes();
        let is_own =
            |line: &&str| processes.iter().any(|(id, _)| line.contains(&format!("pid={id},")));
        let own: Vec<_> = sockets.lines().filter(is_own).collect();
        let is_loopback = |line: &&str| line.contains(" 127.0.0.1:") || line.contains(" [::1]:");
        assert!(own.len() >= 2 && own.iter().all(is_loopback), "{own:#?}");
        signal(running.id(), "TERM");
        running.finish().exited_with(130);
    }
}

#[test]
fn ranks_whose_commands_differ_are_refused() {
    let scratch = with_endless_model("different commands");
    scratch.shell("mkdir 0 1; cp endless.cpt 0; cp endless.cpt 1").succeeded();
    let (run, rank) = (format!("{RUN} --save h=h.npy"), "$OMPI_COMM_WORLD_RANK");
    for mpi in OpenMpi::all() {
        let mpirun = format!("{} {MPIRUN}", mpi.variables());
        for (job, difference) in [
            (format!("-np 3 sh -c '{run} --seed {rank}'"), "--seed 1`, and rank 0 `run"),
            (format!("-np 2 sh -c 'cd {rank}; {run}'"), "/1, and rank 0 in"),
            (format!("-np 2 {run} : -np 1 {run} --no-such-flag"), "rank 2 has"),
            (format!("-np 1 {run} : -np 1 $CAMELOT sweep endless.cpt"), "rank 1 has `sweep"),
        ] {
            let causes = ["commands differ", difference];
            let outcome = assert_refused(&scratch, &format!("{mpirun} {job}"), &causes);
            assert_eq!(outcome.stderr.matches("error: ").count(), 1, "{outcome}");
        }
    }
    let typo = assert_refused(&scratch, &format!("{MPIRUN} -np 3 {run} --sed 1"), &["'--sed'"]);
    assert_eq!(typo.stderr.matches("error: ").count(), 1, "{typo}");
}

#[test]
fn work_that_every_rank_would_repeat_is_refused() {
    let scratch = with_endless_model("repeated work");
    let study = "endless.cpt --size 9x9 --steps 3 --out study";
    for command in [
        format!("$CAMELOT sweep {study} --replicates 2 --mean h=h.npy"),
        format!("$CAMELOT fit {study} --vary gain=0:1 --target sum=1"),
        "$CAMELOT probe --grid grid.toml".into(),
        format!("{RUN} --transport threads --save h=h.npy"),
    ] {
        assert_refused(&scratch, &format!("{MPIRUN} -np 2 {command}"), &["starts its own nodes"]);
        assert!(!scratch.path("study").exists());
    }
}

#[test]
fn processes_may_be_declared_independent() {
    let scratch = with_endless_model("independent");
    let script = format!(
        "CAMELOT_INDEPENDENT=1 {MPIRUN} -np 2 sh -c \
           '{RUN} --seed $OMPI_COMM_WORLD_RANK --save h=$OMPI_COMM_WORLD_RANK.npy'
        {RUN} --seed 1 --save h=direct.npy"
    );
    scratch.shell(&script).succeeded();
    assert!(scratch.bytes("1.npy") == scratch.bytes("direct.npy"));
    assert!(scratch.bytes("0.npy") != scratch.bytes("direct.npy"));
}

#[test]
fn mpichs_mpirun_is_refused() {
    let Some(mpich) = conda("mpich") else { return };
    let scratch = with_endless_model("mpich");
    let (mpirun, run) = (format!("{mpich}/bin/mpirun"), format!("{RUN} --save h=h.npy"));
    assert_refused(&scratch, &format!("{mpirun} -np 3 {run}"), &["MPICH", "Open MPI's `mpirun`"]);
    let sweep = "$CAMELOT sweep endless.cpt --size 9x9 --steps 3 --replicates 2 --mean h=h.npy";
    assert_refused(&scratch, &format!("{mpirun} -np 3 {sweep}"), &["starts its own nodes"]);
    let supervised = format!("PATH={mpich}/bin:$PATH {run} --nodes 2 --transport mpi");
    assert_refused(&scratch, &supervised, &["`mpirun` on the PATH is MPICH's"]);
    scratch.shell(&format!("{mpirun} -np 1 {run}")).succeeded();
}

/// Activating a conda environment changes the PATH, and not the library that camelot loads.
#[test]
fn an_mpirun_that_the_library_cannot_talk_to_is_refused() {
    let Some(prefix) = conda("openmpi-5") else { return };
    let scratch = with_endless_model("mixed mpi");
    if !scratch.execute("mpirun", "--version").stdout.contains(") 4.") {
        return;
    }
    let run = format!("{RUN} --save h=h.npy");
    for launch in [format!("{run} --nodes 2 --transport mpi"), format!("{MPIRUN} -np 2 {run}")] {
        let script = format!("PATH={prefix}/bin:$PATH {launch}");
        assert_refused(&scratch, &script, &["cannot find each other", "Open MPI v4."]);
    }
}

/// Each stand-in ssh waits until the other host's has begun the same stage, so one at a time fails.
#[test]
fn hosts_are_probed_and_staged_side_by_side() {
    let scratch = with_endless_model("side by side");
    let ssh = r#"#!/bin/sh
        while [ "$1" != -- ]; do shift; done
        case $3 in *mkdir*) stage=copy ;; *) stage=probe ;; esac
        touch $stage-$2
        for try in $(seq 600); do
          if [ -e $stage-a.test ] && [ -e $stage-b.test ]; then
            [ $stage = probe ] && exec sh -c "CAMELOT_CACHE=empty $3"
            echo "both copies began"
            exit 1
          fi
          sleep 0.1
        done
        echo "alone in $stage"
        exit 1"#;
    scratch.write("ssh", ssh);
    scratch
        .write("grid.toml", "[[node]]\nname='a'\nhost='a.test'\n[[node]]\nname='b'\nhost='b.test'");
    let script = format!("chmod +x ssh; PATH=\"$PWD:$PATH\" {RUN} --grid grid.toml");
    let causes =
        ["a.test cannot be used: both copies began", "b.test cannot be used: both copies began"];
    assert_refused(&scratch, &script, &causes);
}

#[test]
fn stored_timings_keep_their_form() {
    let scratch = Scratch::new("stored timings");
    scratch.write("grid.toml", "[[node]]\nname='here'\nthreads=1");
    let probe = "CAMELOT_CACHE=\"$PWD/cache\" $CAMELOT probe --grid grid.toml";
    scratch.shell(probe).succeeded();
    let link = serde_json::json!({"latency": [0.001, 0.002], "bandwidth": [1e8]});
    let readings = serde_json::json!({"cpu": [0.25, 0.5], "near": link, "far": link});
    let record = serde_json::json!({"readings": readings, "failures": 3, "seconds": 100.0});
    let sample = serde_json::json!({"here on localhost []": record, "k1 on k1.test [0]": record});
    scratch.write("cache/grid/nodes.json", sample.to_string());
    scratch.shell(probe).succeeded();
    let stored = scratch.json("cache/grid/nodes.json");
    assert_eq!(stored["k1 on k1.test [0]"], record);
    let here = &stored["here on localhost []"];
    assert_eq!(here["failures"], 3);
    assert_eq!(here["readings"]["cpu"].as_array().unwrap()[..2], [0.25, 0.5]);
}

/// A tokio runtime has an epoll descriptor, and leaves a pair of sockets open even after it ends.
#[test]
fn a_run_on_threads_starts_no_tokio_runtime() {
    let open_files = |process: u32| -> Vec<String> {
        let entries = std::fs::read_dir(format!("/proc/{process}/fd")).unwrap().flatten();
        let targets = entries.filter_map(|entry| std::fs::read_link(entry.path()).ok());
        targets.map(|target| target.display().to_string()).collect()
    };
    let inherited = open_files(std::process::id());
    for (nodes, has_runtime) in [("--grid grid.toml", false), ("--nodes 2 --transport mpi", true)] {
        let scratch = with_endless_model("no tokio");
        scratch.write("grid.toml", "[[node]]\nname='a'\n[[node]]\nname='b'");
        let mut running =
            scratch.start(&format!("run endless.cpt --size 200x150 --steps 1000000000 {nodes}"));
        running.until(|| !scratch.read("stdout").is_empty());
        let files = open_files(running.id());
        signal(running.id(), "TERM");
        running.finish().exited_with(130);
        let is_tokios = |file: &String| {
            file.contains("eventpoll") || file.starts_with("socket:") && !inherited.contains(file)
        };
        assert_eq!(files.iter().any(is_tokios), has_runtime, "{nodes}: {files:#?}");
    }
}
