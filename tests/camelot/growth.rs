//! Costs grow no faster than the job. They are counted in bytes, since time is too noisy to test.
#![cfg(target_os = "linux")]

use crate::harness::Scratch;
use crate::outputs::{PLACEMENTS, with_inputs, with_model};

/// Runs its arguments, and leaves their peak resident memory and the bytes that they wrote.
const MEASURE: &str = r#"
#include <stdio.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>
int main(int count, char **arguments) {
  int status;
  long written;
  struct rusage usage;
  if (!fork()) _exit(execv(arguments[1], arguments + 1));
  wait4(-1, &status, 0, &usage);
  fscanf(fopen("/proc/self/io", "r"), "rchar: %*ld wchar: %ld", &written);
  fprintf(fopen("usage", "w"), "%ld %ld", usage.ru_maxrss * 1024, written);
  return status != 0;
}"#;

struct Usage {
    memory: f64,
    written: f64,
}

/// The kernels must be in the cache, or the compiler is measured too.
#[track_caller]
fn measure(scratch: &Scratch, arguments: &str) -> Usage {
    scratch.write("measure.c", MEASURE);
    scratch.compile_c("measure");
    scratch.shell(&format!("./measure $CAMELOT {arguments}")).succeeded();
    let numbers: Vec<f64> =
        scratch.read("usage").split(' ').map(|it| it.parse().unwrap()).collect();
    Usage { memory: numbers[0], written: numbers[1] }
}

#[test]
fn records_take_twelve_bytes_each_and_are_not_written_again_at_every_checkpoint() {
    let scratch = with_inputs("records");
    let model = "cadef { dimension 1; state (int n); } { }
        steering { for (int i = 0; i < 100; i++) record(\"x\", uniform()); record(\"y\", step); }";
    scratch.write("m.cpt", model);
    let run =
        "run m.cpt -q --size 16 --threads 1 --checkpoint c.ckpt --checkpoint-every 100 --steps";
    scratch.camelot(&format!("{run} 1")).succeeded();
    let [short, long] = [10_000, 40_000].map(|steps| measure(&scratch, &format!("{run} {steps}")));
    assert!(long.written < 5.0 * short.written, "{} and {} bytes", short.written, long.written);
    let each = (long.memory - short.memory) / (30_000.0 * 101.0);
    assert!(each < 14.0, "{each} bytes a point");

    // The last checkpoint has been appended to many times.
    scratch.camelot(&format!("{run} 1050")).succeeded();
    scratch.camelot("resume c.ckpt --steps 1100 --records resumed.csv").succeeded();
    scratch.camelot(&format!("{run} 1100 --records whole.csv")).succeeded();
    assert!(scratch.bytes("resumed.csv") == scratch.bytes("whole.csv"));
}

#[test]
fn a_line_from_every_cell_needs_little_memory_and_keeps_its_order() {
    let model = "cadef { dimension 2; state (float h); } { printf(\"%d \", GetX); printf(\"%d\\n\", GetY); }";
    let scratch = with_model("prints", model);
    let run = "run m.cpt -q --size 1500x800 --steps 1";
    scratch.camelot("run m.cpt --size 9x9 --steps 1").succeeded();
    let expected: String =
        (1..=800).flat_map(|y| (1..=1500).map(move |x| format!("{x} {y}\n"))).collect();
    for placement in ["--threads 2 --tile 256x64", "--nodes 2 --threads 1"] {
        let memory = measure(&scratch, &format!("{run} {placement} > printed.txt")).memory;
        assert!(memory < 2.2 * 4.0 * 1500.0 * 800.0 + 70e6, "{memory} bytes with {placement}");
        assert!(scratch.read("printed.txt") == expected, "{placement}");
    }
}

#[test]
fn a_stamp_that_waits_in_a_checkpoint_costs_about_what_loading_it_does() {
    let scratch = with_inputs("large stamp");
    let run = "run busy.cpt -q --size 2000x2000";
    scratch.camelot(&format!("{run} --steps 1 --save t=t.npy")).succeeded();
    scratch.camelot(&format!("{run} --steps 0 --load t=t.npy")).succeeded();
    let loading = measure(&scratch, &format!("{run} --steps 0 --load t=t.npy --checkpoint l.ckpt"));
    let stamping =
        format!("{run} --steps 0 --seed 2 --at '1 stamp t 1,1 t.npy' --checkpoint c.ckpt");
    let resuming = "resume c.ckpt -q --steps 1 --save t=stamped.npy";
    for arguments in [&stamping, resuming] {
        let memory = measure(&scratch, arguments).memory;
        assert!(memory < loading.memory + 3.0 * 16e6, "{memory} bytes, against {}", loading.memory);
    }
    assert!(scratch.bytes("stamped.npy") == scratch.bytes("t.npy"));
}

#[test]
fn more_fused_steps_than_fit_are_only_an_upper_bound() {
    let model = "cadef { dimension 3; state (double h); neighbor far[2] ([5,5,5]A, [-5,-5,-5]B); }
        init { update(cell_h, uniform()); } { update(cell_h, (A_h + B_h) / 2); }";
    let scratch = with_model("deep fusion", model);
    let run = "run m.cpt -q --size 40x1x7 --steps 64 --nodes 2 --threads 1";
    scratch.camelot(&format!("{run} --fuse 1 --save h=single.npy")).succeeded();
    let memory = measure(&scratch, &format!("{run} --fuse 32 --save h=fused.npy")).memory;
    assert!(memory < 100e6, "{memory} bytes");
    assert!(scratch.bytes("fused.npy") == scratch.bytes("single.npy"));
}

/// The grid sleeps between the edits, which fall on the edges of vectors, pieces, slabs and the
/// torus. The interpreter never sleeps.
#[test]
fn small_edits_of_a_sleeping_grid_give_the_interpreter_s_cells_and_sums() {
    let model = "cadef { dimension 2; state (float h, wall, flow); neighbor near = moore(2); }
        process give { update(cell_flow, cell_h > 1 && near_wall[0] == 0 ? floorf(cell_h / 3) : 0); }
        process take { update(cell_h, cell_h - cell_flow + near_flow[3] / 2 + near_flow[22] / 2); }
        steering { if (step % 3) { record(\"h\", region_sum(All, h)); record(\"wall\", region_max(All, wall)); } }";
    let scratch = with_model("edits", model);
    let mut random = fastrand::Rng::with_seed(3);
    let edits = (0..60).map(|index| {
        let x = [1, 8, 9, 256, 257, 600, random.u32(1..=600)][random.usize(..7)];
        let (name, value) =
            (["h", "h", "wall", "flow"][index % 4], [0.5, 40.0, 2.0, 0.0][random.usize(..4)]);
        format!("'{} fill {name}={value} {x},{}',", 7 * index, random.u32(1..=36))
    });
    scratch.write(
        "r.toml",
        format!(
            "model = 'm.cpt'\nsize = '600x36'\nsteps = 440\nat = [{}]",
            edits.collect::<String>()
        ),
    );
    let outcome = |placement: &str| {
        scratch
            .camelot(&format!("run r.toml --save h=h.npy --records r.csv {placement}"))
            .succeeded();
        (scratch.bytes("h.npy"), scratch.read("r.csv"))
    };
    let expected = outcome("--backend interpreter");
    for placement in PLACEMENTS {
        assert!(outcome(placement) == expected, "{placement}");
    }
}

/// The report has the node timed on a few slices, far fewer than a halo of that depth would be.
#[test]
fn the_bound_on_halos_does_not_keep_a_large_grid_from_being_timed() {
    let scratch = with_model("timed in 3-D", include_str!("../../examples/heat3d.cpt"));
    let run = "run m.cpt --size 256x256x256 --boundary fixed --steps 96 --threads 1";
    scratch.camelot(&format!("{run} --fuse 16 --report r.json")).succeeded();
    let report: serde_json::Value = serde_json::from_str(&scratch.read("r.json")).unwrap();
    assert_eq!(report["schedule"]["fused"], 16);
}
