//! A run counts the limits of its control group, however deep that lies.
//!
//! Making real groups would change the machine, so the kernel's files are laid out in a folder, and
//! the process's own lists of groups and of mounts point there.

use crate::harness::Outcome;
use crate::outputs::{has_namespaces, with_model};

/// Starts a run that needs 400 MB, once `setup` has written `cgroup`, `mountinfo` and `tree/`.
fn run_within(setup: &str) -> Option<Outcome> {
    let scratch = with_model("cgroup", "cadef { dimension 2; state (double z); } { }");
    let script = format!(
        "mkdir -p tree/job/step/task tree/other
        {setup}
        mount --bind cgroup /proc/$$/cgroup
        mount --bind mountinfo /proc/$$/mountinfo
        exec $CAMELOT run m.cpt --size 10000x5000 --steps 0 --backend interpreter"
    );
    has_namespaces(&scratch).then(|| scratch.isolated_shell(&script))
}

#[test]
fn a_limit_of_version_2_counts_from_any_level_above() {
    let with_usage = |anonymous: u32| {
        run_within(&format!(
            r#"echo 0::/job/step/task >cgroup
            echo "30 1 0:26 / $PWD/tree rw shared:4 - cgroup2 cgroup2 rw" >mountinfo
            echo 1000000 >tree/other/memory.max
            echo max >tree/job/step/task/memory.max
            echo 900000000 >tree/job/step/memory.max
            echo 500000000 >tree/job/memory.max
            echo $((250000000 + {anonymous})) >tree/job/memory.current
            printf 'active_file 50000000\ninactive_file 200000000\n' >tree/job/memory.stat"#
        ))
    };
    let Some(crowded) = with_usage(200_000_000) else { return };
    crowded.exited_with(1).mentions(&["needs 400.0 MB", "300.0 MB is available"]);
    with_usage(0).unwrap().succeeded();
}

#[test]
fn a_limit_of_version_1_counts_where_only_a_branch_is_mounted() {
    let setup = r#"printf '5:cpu,cpuacct:/\n4:memory:/slurm/job/step/task\n0::/\n' >cgroup
        echo "31 1 0:27 /slurm $PWD/tree rw - cgroup cgroup rw,memory" >mountinfo
        echo 9223372036854771712 >tree/job/step/task/memory.limit_in_bytes
        echo 350000000 >tree/job/memory.limit_in_bytes
        echo 80000000 >tree/job/memory.usage_in_bytes
        echo total_inactive_file 30000000 >tree/job/memory.stat"#;
    let Some(outcome) = run_within(setup) else { return };
    outcome.exited_with(1).mentions(&["300.0 MB is available"]);
}

/// The address space has room for the first copy of the cells, but not for the second.
#[test]
fn a_passing_shortage_of_memory_is_no_result_of_a_member() {
    let model = "cadef { dimension 2; state (double z); parameter (p 0); }
        { update(cell_z, cell_z + p); } steering { record(\"top\", region_max(All, z)); }";
    let scratch = with_model("shortage", model);
    let sweep = "$CAMELOT sweep m.cpt --size 8000x8000 --steps 1 --threads 1 --vary p=3 --out s";
    scratch.camelot("run m.cpt --size 8x8 --steps 1").succeeded();
    let short = scratch.shell(&format!("ulimit -d 900000; {sweep}"));
    short.exited_with(1).mentions(&["cannot get", "memory"]);
    scratch.shell(sweep).succeeded();
    assert_eq!(scratch.column("s/members.csv", "top"), [3.0]);
}
