//! Runs the tests in `tests/python`, which compare the program with NumPy, xarray, GDAL and Landlab.

use std::io::{self, Write};
use std::path::Path;
use std::process::Command;

use crate::harness::{KERNEL_CACHE, REPOSITORY, Scratch};
use crate::tools::python;

fn pytest(file: &str) {
    pytest_with(file, &[])
}

/// With `camelot_ca` made of its sources and the extension that `cargo build --workspace` has left.
fn pytest_with_package(file: &str) {
    let built = Path::new(env!("CARGO_BIN_EXE_camelot")).parent().unwrap();
    if !built.join("lib_core.so").exists() {
        return io::stderr()
            .write_all(b"skipped a test: `cargo build --workspace` makes the extension\n")
            .unwrap();
    }
    let scratch = Scratch::new("package");
    scratch.execute("cp", &format!("-r {REPOSITORY}/python/camelot_ca .")).succeeded();
    std::fs::copy(built.join("lib_core.so"), scratch.path("camelot_ca/_core.abi3.so")).unwrap();
    let path = format!("{}:{}", built.display(), std::env::var("PATH").unwrap());
    pytest_with(file, &[("PYTHONPATH", scratch.path("").display().to_string()), ("PATH", path)]);
}

fn pytest_with(file: &str, variables: &[(&str, String)]) {
    let Some(python) = python() else { return };
    let output = Command::new(python)
        .args(["-B", "-m", "pytest", "-q", "-rfEs", "-p", "no:cacheprovider", file])
        .current_dir(format!("{REPOSITORY}/tests/python"))
        .envs(variables.iter().cloned())
        .env("CAMELOT", env!("CARGO_BIN_EXE_camelot"))
        .env("CAMELOT_CACHE", KERNEL_CACHE)
        .env("CAMELOT_HAS_MPI", if cfg!(feature = "mpi") { "1" } else { "" })
        .output()
        .unwrap();
    let said = String::from_utf8_lossy(&output.stdout);
    assert!(output.status.success(), "{said}{}", String::from_utf8_lossy(&output.stderr));
    // The test runner would swallow `eprintln!`.
    let mut skipped = said.lines().filter(|line| line.starts_with("SKIPPED"));
    skipped.try_for_each(|line| io::stderr().write_all(format!("{line}\n").as_bytes())).unwrap();
}

#[test]
fn aligning() {
    pytest("test_aligning.py");
}

#[test]
fn clocks() {
    pytest("test_clocks.py");
}

#[test]
fn ensembles() {
    pytest("test_ensembles.py");
}

#[test]
fn flood() {
    pytest("test_flood.py");
}

#[test]
fn gauges() {
    pytest("test_gauges.py");
}

#[test]
fn raster_series() {
    pytest("test_raster_series.py");
}

#[test]
fn time_stacks() {
    pytest("test_time_stacks.py");
}

#[test]
fn package() {
    pytest_with_package("test_package.py");
}

#[test]
fn package_studies() {
    pytest_with_package("test_package_studies.py");
}

#[test]
fn hexagons() {
    pytest("test_hexagons.py");
}

#[test]
fn language_server() {
    pytest("test_language_server.py");
}

#[test]
fn reductions() {
    pytest("test_reductions.py");
}

#[test]
fn standard_library() {
    pytest("test_standard_library.py");
}

#[test]
fn until_stable() {
    pytest("test_until_stable.py");
}
