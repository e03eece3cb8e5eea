//! A run gives its result whatever state the compiler, the linker and the cache are in.

use std::fs;
use std::path::PathBuf;

use crate::harness::{Outcome, Scratch};
use crate::outputs::{has_namespaces, with_model};
use crate::tools::conda;

/// Without vectors for them, these functions are calls into a library.
const MODEL: &str = "#include <math.h>
    cadef { dimension 2; state (float h; double z); neighbor n[2] ([0,-1]N, [0,1]S); }
    init { update(cell_h, 9 * uniform()); update(cell_z, uniform()); }
    {
      update(cell_h, fmaf(floorf(N_h), 0.3f, sqrtf(S_h)) + rintf(cell_h) / 7 + cell_z);
      update(cell_z, exp(-ceil(N_z * 5)) + trunc(S_z * 3) / 9);
    }";
const RUN: &str = "$CAMELOT run m.cpt -q --size 70x9 --steps 5 --report r.json";

/// A folder with the model, the interpreter's result, and `bin/rustc` with no `cc` beside it.
fn with_reference(label: &str) -> Scratch {
    let scratch = with_model(label, MODEL);
    let script = format!(
        r#"{RUN} --backend interpreter --save h=expected.npy
        mkdir bin
        ln -s "$(rustc --print sysroot)/bin/rustc" bin"#
    );
    scratch.shell(&script).succeeded();
    scratch
}

/// The run, with these variables and a cache of its own.
fn command(variables: &str) -> String {
    format!("CAMELOT_CACHE=cache {variables} {RUN} --save h=found.npy")
}

#[track_caller]
fn assert_ran(scratch: &Scratch, outcome: Outcome, backend: &str) -> Outcome {
    let outcome = outcome.succeeded();
    assert_eq!(scratch.json("r.json")["backend"], backend, "{outcome}");
    assert!(scratch.bytes("found.npy") == scratch.bytes("expected.npy"), "{outcome}");
    fs::remove_file(scratch.path("found.npy")).unwrap();
    outcome
}

fn kernels(scratch: &Scratch) -> Vec<PathBuf> {
    let entries = fs::read_dir(scratch.path("cache/kernels")).unwrap();
    entries.map(|entry| entry.unwrap().path()).collect()
}

#[test]
fn kernels_need_no_c_compiler() {
    let scratch = with_reference("no cc");
    for vectors in ["avx512", "baseline"] {
        let run = command(&format!("PATH=$PWD/bin CAMELOT_VECTORS={vectors}"));
        assert_eq!(assert_ran(&scratch, scratch.shell(&run), "native").stderr, "");
    }
    // This is what `cc` does without the C library's files for developers.
    scratch.write_program("bin/cc", "echo 'ld: cannot find crti.o' >&2; exit 1");
    let run = format!("rm -r cache; {}", command("PATH=$PWD/bin"));
    assert_eq!(assert_ran(&scratch, scratch.shell(&run), "native").stderr, "");
}

#[test]
fn cranelift_needs_no_program_at_all() {
    let scratch = with_reference("no rustc");
    let transport = if cfg!(feature = "mpi") { "mpi" } else { "threads" };
    for vectors in ["avx512", "baseline"] {
        let run = command(&format!("PATH=/nonexistent CAMELOT_VECTORS={vectors}"));
        assert_ran(&scratch, scratch.shell(&run), "cranelift");
        let run = command(&format!("RUSTC=/nonexistent CAMELOT_VECTORS={vectors}"));
        assert_ran(
            &scratch,
            scratch.shell(&format!("{run} --nodes 2 --transport {transport}")),
            "cranelift",
        );
    }
}

#[test]
fn a_compiler_that_does_not_work_is_named_once_and_cranelift_compiles() {
    let scratch = with_reference("broken rustc");
    scratch.write_program("crashes", "kill -SEGV $$");
    scratch.write_program("no-linker", r#"exec rustc "$@" -Clinker=/nonexistent/cc"#);
    scratch.write_program("silent", "");
    let mut cases = vec![
        ("RUSTC=./crashes", "SIGSEGV"),
        ("RUSTC=./no-linker", "neither `cc` nor `rust-lld`"),
        ("RUSTC=./silent", "has written no library"),
        ("RUSTC=./m.cpt", "Permission denied"),
    ];
    if scratch.shell("command -v rustup").code == Some(0) {
        cases.push(("RUSTUP_HOME=$PWD/empty RUSTUP_TOOLCHAIN= RUSTUP_AUTO_INSTALL=0", "rustup"));
    }
    for (variables, cause) in cases {
        assert_ran(&scratch, scratch.shell(&command(variables)), "cranelift").mentions(&[
            cause,
            "built-in compiler",
            "install Rust",
        ]);
        assert_eq!(
            assert_ran(&scratch, scratch.shell(&command(variables)), "cranelift").stderr,
            ""
        );
    }
}

#[test]
fn rust_1_88_builds_kernels_without_avx512() {
    let Some(prefix) = conda("rust-1.88") else { return };
    let scratch = with_reference("rust 1.88");
    let run = command(&format!("RUSTC={prefix}/bin/rustc"));
    let outcome = assert_ran(&scratch, scratch.shell(&run), "native");
    let has_avx512 = camelot_runtime::widest_vectors() == camelot_codegen::Vectors::Avx512;
    assert_eq!(outcome.stderr.contains("version 1.88"), has_avx512, "{outcome}");
}

/// The first compiler stands for one that lacks this processor's vectors, whichever those are.
#[test]
fn an_old_compiler_gets_narrower_vectors_or_else_cranelift_compiles() {
    let scratch = with_reference("old rustc");
    let version = r#"[ "$1" != --version ] || exec echo rustc 1.70.0"#;
    let old = format!(r#"{version}; case "$*" in *target-feature*) exit 1; esac; exec rustc "$@""#);
    scratch.write_program("old", &old);
    let outcome = assert_ran(&scratch, scratch.shell(&command("RUSTC=./old")), "native");
    if camelot_runtime::widest_vectors() > camelot_codegen::Vectors::Baseline {
        outcome.mentions(&["version 1.70", "baseline vectors"]);
    }
    scratch.write_program("older", &format!("{version}; exit 1"));
    let run = format!("rm -r cache; {}", command("RUSTC=./older"));
    assert_ran(&scratch, scratch.shell(&run), "cranelift").mentions(&["version 1.70", "1.89"]);
}

#[test]
fn a_damaged_kernel_is_built_again() {
    let scratch = with_reference("damaged kernels");
    assert_ran(&scratch, scratch.shell(&command("")), "native");
    let damages: [fn(&mut Vec<u8>); 4] = [
        |file| file.truncate(file.len() / 2),
        |file| file.truncate(file.len() - 1),
        |file| file[1024..4096].fill(0xcc),
        Vec::clear,
    ];
    for damage in damages {
        for path in kernels(&scratch) {
            let mut file = fs::read(&path).unwrap();
            damage(&mut file);
            fs::write(path, file).unwrap();
        }
        assert_ran(&scratch, scratch.shell(&command("RUSTC=/nonexistent")), "cranelift");
        assert_eq!(assert_ran(&scratch, scratch.shell(&command("")), "native").stderr, "");
        assert_ran(&scratch, scratch.shell(&command("RUSTC=/nonexistent")), "native");
    }
}

#[test]
fn a_cache_that_cannot_be_used_is_named_and_passed_over() {
    let scratch = with_reference("unusable cache");
    scratch.write("cache", "");
    assert_ran(&scratch, scratch.shell(&command("")), "native").mentions(&[
        "not kept",
        "Not a directory",
        "CAMELOT_CACHE",
    ]);

    let run = format!("rm cache; {}; chmod 777 cache/kernels", command(""));
    assert_ran(&scratch, scratch.shell(&run), "native");
    assert_ran(&scratch, scratch.shell(&command("")), "native").mentions(&["other users"]);
    // The kernels there are intact, and still not run.
    assert_ran(&scratch, scratch.shell(&command("RUSTC=/nonexistent")), "cranelift");
}

#[test]
fn kernels_run_where_no_folder_allows_it() {
    let scratch = with_reference("noexec");
    if !has_namespaces(&scratch) {
        return;
    }
    let transport = if cfg!(feature = "mpi") { "mpi" } else { "threads" };
    let script = format!(
        "mkdir cache tmp
        mount -t tmpfs -o noexec,mode=700 none cache
        mount -t tmpfs -o noexec none tmp
        export TMPDIR=$PWD/tmp
        {} --nodes 2 --transport {transport}
        cmp found.npy expected.npy
        {} --nodes 2",
        command(""),
        command("RUSTC=/nonexistent")
    );
    let outcome = assert_ran(&scratch, scratch.isolated_shell(&script), "native");
    assert!(!outcome.stderr.contains("note:"), "{outcome}");
}
