//! A later run removes the temporary files of a killed one, and never those of a live one.

use crate::harness::Scratch;
use crate::outputs::{has_namespaces, with_endless_model};

/// The places for temporary files are empty at first. `list FILE` writes down what is in them, and
/// `later` is a run that needs neither the compiler nor MPI.
const PROLOGUE: &str = r#"
    mkdir -p tmp cache/kernels
    chmod 700 cache/kernels
    mount -t tmpfs none /dev/shm
    export TMPDIR=$PWD/tmp CAMELOT_CACHE=cache CAMELOT_BACKUPS=0
    list() { find tmp /dev/shm cache/kernels -mindepth 1 ! -name '*.so' | sort >"$1"; }
    later() { $CAMELOT run endless.cpt --size 9x9 --steps 1 --backend interpreter >/dev/null; }
    kill_tree() {
      kill -STOP $1
      for child in $(cat /proc/$1/task/*/children); do kill_tree $child; done
      kill -KILL $1
    }
    kill_run() {
      kill_tree $1
      wait $1 || true
      until later && list after && [ ! -s after ]; do [ $((tries += 1)) -lt 50 ]; sleep 0.1; done
    }
"#;

/// Runs a script that lists the files of a live run as `before`, has a later run, and lists them as
/// `alive`. It then kills the run, and the files must go.
fn leftovers(scratch: &Scratch, start: &str) -> Option<String> {
    if !has_namespaces(scratch) {
        return None;
    }
    let script = format!("{PROLOGUE}{start}\nlist before; later; list alive; kill_run $!");
    scratch.isolated_shell(&script).succeeded();
    assert_eq!(scratch.read("alive"), scratch.read("before"));
    assert_eq!(scratch.read("after"), "");
    Some(scratch.read("before"))
}

#[test]
fn those_of_a_compile() {
    let scratch = with_endless_model("killed compile");
    // The real compiler stops at its linker, which has made a temporary file as gcc does.
    std::fs::create_dir(scratch.path("bin")).unwrap();
    let linking = scratch.path("linking");
    scratch.write_program("bin/cc", &format!("mktemp >{}; exec sleep 1000", linking.display()));
    let start = "PATH=$PWD/bin:$PATH $CAMELOT run endless.cpt --size 9x9 --steps 1 &
        until [ -s linking ]; do kill -0 $!; sleep 0.05; done";
    let Some(files) = leftovers(&scratch, start) else { return };
    assert!(files.contains("kernels.rs") && files.contains("/tmp."), "{files}");
}

#[test]
#[cfg(feature = "mpi")]
fn those_of_an_mpi_run() {
    for mpi in crate::tools::OpenMpi::all() {
        let scratch = with_endless_model("killed mpi");
        let start = format!(
            "{} $CAMELOT run endless.cpt --size 200x150 --steps 1000000000 --nodes 2 \
               --transport mpi --balance off >printed &
            until [ -s printed ]; do kill -0 $!; sleep 0.05; done",
            mpi.variables()
        );
        let Some(files) = leftovers(&scratch, &start) else { return };
        assert!(files.contains("/ompi.") && files.matches("_segment.").count() == 2, "{files}");
    }
}
