//! Jobs under a real Slurm.

use crate::harness::REPOSITORY;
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
    let scratch = with_endless_model("slurm");
    if !has_namespaces(&scratch) {
        return;
    }
    let tasks = if cfg!(feature = "mpi") { "--ntasks=2" } else { "" };
    scratch.write("script", SCRIPT);
    let command = format!("TASKS={tasks} {REPOSITORY}/scripts/with-slurm slurm sh -ex script");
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
