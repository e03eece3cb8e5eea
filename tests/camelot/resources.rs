//! What a run needs of its machine.

use std::os::unix::fs::symlink;

use crate::harness::Scratch;
use crate::outputs::with_model;

/// Runs its arguments and prints their peak resident memory in KiB.
pub const PEAK: &str = r#"
#include <stdio.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>
int main(int count, char **arguments) {
  int status;
  struct rusage usage;
  if (!fork()) _exit(execv(arguments[1], arguments + 1));
  wait4(-1, &status, 0, &usage);
  printf("%ld", usage.ru_maxrss);
  return status != 0;
}"#;

/// A model, and `./camelot` for other programs to start.
fn smoothing(label: &str) -> Scratch {
    let scratch = with_model(
        label,
        "cadef { dimension 2; state (float h); neighbor n[2] ([0,-1]N, [0,1]S); }
         init { update(cell_h, GetY); }
         { update(cell_h, (N_h + S_h) / 2); }",
    );
    symlink(env!("CARGO_BIN_EXE_camelot"), scratch.path("camelot")).unwrap();
    scratch
}

#[test]
fn without_rustc_cranelift_compiles() {
    let scratch = smoothing("no rustc");
    let run = "RUSTC=/nonexistent CAMELOT_CACHE=empty ./camelot run m.cpt --size 1x4 --steps 1 \
               --save h=h.csv --report r.json";
    scratch.execute("env", run).succeeded().mentions(&["rustc", "built-in compiler"]);
    assert_eq!(scratch.cells("h.csv"), [3.0, 2.0, 3.0, 2.0]);
    assert_eq!(scratch.json("r.json")["backend"], "cranelift");
}

#[test]
#[cfg(target_os = "linux")]
fn memory_stays_near_twice_the_state() {
    let scratch = smoothing("memory");
    scratch.write("peak.c", PEAK);
    let peak = scratch.compile_c("peak");
    // This also fills the cache, so that rustc's memory is not counted below.
    scratch.camelot("run m.cpt --size 8000x6000 --steps 0 --save h=in.npy").succeeded();
    let state = 8000.0 * 6000.0 * 4.0;
    for flags in ["--nodes 1 --save h=out.npy", "--nodes 3 --save h=out.tif"] {
        let run = format!("./camelot run m.cpt -q --load h=in.npy --steps 40 {flags}");
        let kibibytes: f64 = scratch.execute(&peak, &run).succeeded().stdout.parse().unwrap();
        let allowed = state..2.2 * state + 50e6;
        assert!(allowed.contains(&(kibibytes * 1024.0)), "{kibibytes} KiB with {flags}");
    }
}

#[test]
#[cfg(target_os = "linux")]
fn what_cells_print_does_not_pile_up() {
    let scratch = smoothing("prints");
    let model = "cadef { dimension 2; state (int n); }
                 { if (step >= 20000) printf(\"%d\", 7); update(cell_n, 0); }";
    scratch.write("m.cpt", model);
    scratch.write("peak.c", PEAK.replace("\"%ld\"", "\" %ld\""));
    let peak = scratch.compile_c("peak");
    scratch.camelot("run m.cpt --size 16x16 --steps 1").succeeded();
    let run = scratch.execute(&peak, "./camelot run m.cpt -q --size 16x16 --steps 26000");
    let output = run.succeeded().stdout;
    let (printed, kibibytes) = output.split_once(' ').unwrap();
    assert_eq!(printed.len(), 6000 * 256);
    assert!(kibibytes.parse::<u32>().unwrap() < 70_000, "{kibibytes} KiB");
}

#[test]
fn nodes_may_outnumber_rows_when_all_cells_wake() {
    let scratch = with_model(
        "idle nodes",
        "cadef { dimension 2; state (float h); neighbor n[2] ([0,-1]N, [0,1]S); }
         init { update(cell_h, 1); }
         { if (step < 2) update(cell_h, N_h + S_h); }",
    );
    scratch.camelot("run m.cpt --size 200x3 --steps 300 --nodes 5 --save h=h.csv").succeeded();
    assert_eq!(scratch.cells("h.csv"), [4.0; 600]);
}
