//! Builds the small library that keeps `mpirun` to loopback, for the program to carry.

use std::env;
use std::path::Path;
use std::process::Command;

const SOURCE: &str = "src/launch/mpirun/loopback_bind.rs";
const FLAGS: &str =
    "--edition=2024 --crate-type=cdylib -Copt-level=s -Cpanic=abort -Cstrip=symbols";

fn main() {
    println!("cargo::rerun-if-changed={SOURCE}");
    let variable = |name: &str| env::var(name).expect("Cargo sets it");
    let library = Path::new(&variable("OUT_DIR")).join("loopback_bind.so");
    if variable("CARGO_CFG_TARGET_OS") != "linux" {
        return std::fs::write(library, "").expect("Cargo's folder can be written");
    }
    let mut rustc = Command::new(variable("RUSTC"));
    rustc.args(FLAGS.split(' ')).args(["--target", &variable("TARGET"), SOURCE, "-o"]);
    rustc.arg(library);
    if let Ok(linker) = env::var("RUSTC_LINKER") {
        rustc.arg(format!("-Clinker={linker}"));
    }
    // Targets that link statically by default have no shared libraries otherwise.
    rustc.arg("-Ctarget-feature=-crt-static");
    assert!(rustc.status().is_ok_and(|status| status.success()), "{SOURCE} does not compile");
}
