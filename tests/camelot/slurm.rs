//! Jobs under a real Slurm.

use crate::harness::{REPOSITORY, Scratch};
use crate::outputs::{has_namespaces, with_endless_model};

/// Each job gets the signal of its time limit once it has printed or finished something.
const SCRIPT: &str = r#"
    finish() {
      job=$(cut -d' ' -f3 submitted)
      until [ -s "$1" ]; do squeue -h -j $job | grep -q .; sleep 0.05; done
      scancel --batch --signal USR2 $job
      until scontrol show job $job | grep -q Restarts=1; do squeue -h -j $job | grep -q .; sleep 0.1; done
      while squeue -h -j $job | grep -q .; do sleep 0.1; done
      scontrol show job $job | grep -q JobState=COMPLETED
    }
    run="$CAMELOT run endless.cpt --size 60x50 --steps 400 --backend interpreter"
    $run --save 'h=it'\''s $(here).npy' --slurm="--time 30 $TASKS" >submitted
    finish camelot-1.log
    $run --save h=direct.npy >direct.txt
    sweep="$CAMELOT sweep endless.cpt --size 40x30 --steps 100 --backend interpreter --replicates 20"
    $sweep --mean h=queued.npy --out queued --slurm >submitted
    finish queued/5/printed.txt
    $sweep --mean h=mean.npy --out direct
    if $run --slurm=--partition=none 2>refused; then exit 1; fi"#;

#[test]
fn jobs_save_at_their_time_limit_and_queue_again() {
    #[cfg(feature = "mpi")]
    crate::tools::OpenMpi::all()
        .for_each(|mpi| requeue(&format!("{} TASKS=--nodes=2", mpi.variables())));
    #[cfg(not(feature = "mpi"))]
    requeue("TASKS=");
}

fn requeue(variables: &str) {
    let scratch = with_endless_model("slurm");
    if !has_namespaces(&scratch) {
        return;
    }
    scratch.write("script", SCRIPT);
    let command = format!("{variables} {REPOSITORY}/scripts/with-slurm slurm sh -ex script");
    scratch.execute("env", &command).succeeded();

    let log = scratch.read("camelot-1.log");
    assert!(log.contains("interrupted: at step") && log.contains("going on from step"), "{log}");
    assert!(scratch.bytes("it's $(here).npy") == scratch.bytes("direct.npy"));
    assert!(!scratch.path("camelot-1.ckpt").exists());
    assert!(scratch.read("camelot-2.log").contains("going on after"));
    assert!(scratch.bytes("queued.npy") == scratch.bytes("mean.npy"));
    assert_eq!(scratch.read("queued/members.csv"), scratch.read("direct/members.csv"));
    assert!(scratch.read("refused").contains("`sbatch` has refused the job"));
}

/// Runs a shell script beside Slurm, with `$run` for a short run and `direct.npy` for its result.
fn beside_slurm(label: &str, script: &str) -> Option<Scratch> {
    let scratch = with_endless_model(label);
    if !has_namespaces(&scratch) {
        return None;
    }
    let prologue = r#"run="$CAMELOT run endless.cpt -q --size 60x50 --steps 30"
        $run --save h=direct.npy >direct.txt"#;
    scratch.write("script", format!("{prologue}\n{script}"));
    scratch.execute(format!("{REPOSITORY}/scripts/with-slurm"), "slurm sh -ex script").succeeded();
    Some(scratch)
}

#[test]
#[cfg(feature = "mpi")]
fn a_job_uses_all_its_machines_and_tasks() {
    let jobs = [
        ("--nodes 2", 2, "mpi"),
        ("--nodes 2 --exclusive", 2, "mpi"),
        ("--nodes 2 --ntasks-per-node 2", 4, "mpi"),
        ("--nodes 1 --ntasks 2", 2, "threads"),
    ];
    for mpi in crate::tools::OpenMpi::all() {
        let mut script = format!("export {}\n", mpi.variables());
        for (index, (options, ..)) in jobs.iter().enumerate() {
            script += &format!(
                "$run --balance off --save h={index}.npy --report {index}.json --slurm='{options}'
                while squeue -h | grep -q .; do sleep 0.1; done\n"
            );
        }
        script += "$CAMELOT run endless.cpt --size 60x50 --steps 1000000000 --slurm='--nodes 2'
            until grep -q '^15 ' camelot-5.log; do squeue -h | grep -q .; sleep 0.1; done
            for node in n1 n2; do
              for id in $(ip netns pids $node); do cat /proc/$id/comm || true; done >$node
            done";
        let Some(scratch) = beside_slurm("slurm nodes", &script) else { return };
        assert_eq!(["n1", "n2"].map(|node| scratch.read(node).matches("camelot").count()), [1, 1]);
        for (index, (options, nodes, transport)) in jobs.into_iter().enumerate() {
            let report = format!("{index}.json");
            assert_eq!(
                scratch.read(&format!("camelot-{}.log", index + 1)),
                scratch.read("direct.txt")
            );
            assert!(scratch.bytes(&format!("{index}.npy")) == scratch.bytes("direct.npy"));
            let rows = scratch.rows(&report);
            assert!(rows.len() == nodes && rows.values().all(|&rows| rows > 0), "{options}");
            assert_eq!(scratch.json(&report)["transport"], transport, "{options}");
        }
    }
}

#[test]
#[cfg(feature = "mpi")]
fn a_study_uses_all_the_machines_of_its_job() {
    for mpi in crate::tools::OpenMpi::all() {
        let script = format!(
            r#"export CAMELOT_CACHE=$PWD/cache {}
            sweep="$CAMELOT sweep endless.cpt --size 60x50 --steps 200 --replicates 12 --threads 1"
            $sweep --mean h=queued.npy --out queued --slurm='--nodes 2 --exclusive'
            while squeue -h | grep -q .; do sleep 0.1; done
            $sweep --mean h=mean.npy --out direct"#,
            mpi.variables()
        );
        let Some(scratch) = beside_slurm("slurm study", &script) else { return };
        let log = scratch.read("camelot-1.log");
        let cores = 2 * std::thread::available_parallelism().unwrap().get();
        let packed = format!("{} members at a time", cores.min(12));
        assert!(log.contains(&packed) && !log.contains("warning"), "{log}");
        // The look at the host, the copy, the probe, and then the members' ranks.
        assert!(scratch.read("slurm/n2.log").matches("launch task").count() > 3);
        assert!(scratch.bytes("queued.npy") == scratch.bytes("mean.npy"));
    }
}

#[test]
fn srun_without_pmix_is_refused() {
    let script = r#"
        for plugin in none pmi2; do
          if srun --mpi=$plugin --ntasks 3 $run --save h=h.npy 2>$plugin; then exit 1; fi
        done
        if srun --ntasks 2 $CAMELOT sweep endless.cpt --size 9x9 --steps 3 --replicates 2 \
          --mean h=h.npy 2>sweep; then exit 1; fi
        srun --ntasks 1 $run --save h=single.npy >/dev/null
        echo "[ ! -t 0 ] || $run --save h=typed.npy" >typed
        script --quiet --return --command 'srun --ntasks 2 --pty sh typed' /dev/null"#;
    let Some(scratch) = beside_slurm("srun", script) else { return };
    for plugin in ["none", "pmi2"] {
        assert!(scratch.read(plugin).contains("`srun` without PMIx"), "{}", scratch.read(plugin));
    }
    assert!(scratch.read("sweep").contains("starts its own nodes"));
    assert!(!scratch.path("h.npy").exists());
    for file in ["single.npy", "typed.npy"] {
        assert!(scratch.bytes(file) == scratch.bytes("direct.npy"));
    }
}

#[test]
#[cfg(feature = "mpi")]
fn srun_with_pmix_shares_a_run_and_a_single_task_may_start_its_own_ranks() {
    let script = r#"
        srun --mpi=pmix --ntasks 3 $run --save h=shared.npy --report shared.json >printed
        srun --ntasks 1 $run --nodes 3 --transport mpi --save h=own.npy --report own.json >>printed
        if srun --mpi=pmix --ntasks 2 sh -c "$run --seed \$SLURM_PROCID" 2>refused; then exit 1; fi"#;
    let Some(scratch) = beside_slurm("srun pmix", script) else { return };
    for name in ["shared", "own"] {
        assert!(scratch.bytes(&format!("{name}.npy")) == scratch.bytes("direct.npy"));
        assert_eq!(scratch.rows(&format!("{name}.json")).len(), 3);
    }
    assert_eq!(scratch.read("printed"), scratch.read("direct.txt").repeat(2));
    assert!(scratch.read("refused").contains("commands differ"));
}

#[test]
fn a_grid_beyond_the_jobs_memory_is_refused() {
    let script = r#"
        $CAMELOT run endless.cpt --size 9000x9000 --steps 1 --slurm='--mem 200M'
        while squeue -h | grep -q .; do sleep 0.1; done"#;
    let Some(scratch) = beside_slurm("slurm memory", script) else { return };
    let log = scratch.read("camelot-1.log");
    assert!(log.contains("209.7 MB is available"), "{log}");
}
