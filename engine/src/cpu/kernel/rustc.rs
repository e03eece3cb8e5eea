//! Runs the Rust compiler, and tells a fault of the machine's from one of the generated source.

use std::fs;
use std::io::{self, ErrorKind};
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Output};

use crate::system::os;

pub const FLAGS: &str = "--edition=2021 --crate-type=cdylib -Copt-level=2 -Cpanic=abort \
    -Ccodegen-units=1 -Cstrip=debuginfo -Cno-vectorize-loops -Cembed-bitcode=no --cap-lints=allow";
/// The minor version of the first Rust that has every intrinsic that kernels use.
const OLDEST_COMPLETE: u32 = 89;
/// Kernels never unwind. With this the linker leaves out all of Rust's standard library but the
/// arithmetic, so that a library is a tenth of the size and needs next to nothing of the system.
const NO_UNWINDING: &str = "--defsym=rust_eh_personality=0";
/// What Rust's standard library has the linker look for on Linux.
const SYSTEM_LIBRARIES: [&str; 7] = ["c", "dl", "gcc_s", "m", "pthread", "rt", "util"];

/// Each text is the cause, as a clause.
#[derive(Debug)]
pub enum BuildError {
    /// This machine cannot build or load kernels.
    Unavailable(String),
    /// The compiler may still do for narrower vectors.
    OldCompiler(String),
    /// The source is at fault, which is a bug in camelot.
    Rejected(String),
}

/// The shared library of this source. It is built in `folder`.
pub fn compile(source: &str, features: &str, folder: &Path) -> Result<Vec<u8>, BuildError> {
    let unwritable = |error: io::Error| {
        BuildError::Unavailable(format!("`rustc` cannot work in {} ({error})", folder.display()))
    };
    let attempt = |linker: &[&str]| {
        let mut command = rustc(folder);
        command.args(FLAGS.split(' ')).args(linker).args(["kernels.rs", "-o", "kernels.so"]);
        if !features.is_empty() {
            command.arg(format!("-Ctarget-feature={features}"));
        }
        command.output().map_err(|error| {
            BuildError::Unavailable(match error.kind() {
                ErrorKind::NotFound => "there is no `rustc`".into(),
                _ => format!("`rustc` cannot be started ({error})"),
            })
        })
    };
    fs::write(folder.join("kernels.rs"), source).map_err(unwritable)?;
    let through_cc = format!("-Clink-arg=-Wl,{NO_UNWINDING}");
    let outcome = if os::HAS_ELF { attempt(&[&through_cc]) } else { attempt(&[]) }?;
    if !outcome.status.success() {
        if !String::from_utf8_lossy(&outcome.stderr).contains("error: link") {
            return Err(diagnose(&outcome, folder));
        }
        // Rust's own linker needs no C compiler. Empty files stand in for the C library, since
        // the few functions that kernels call are in the process that loads them.
        for name in SYSTEM_LIBRARIES {
            fs::write(folder.join(format!("lib{name}.so")), "").map_err(unwritable)?;
        }
        let direct = format!("-Clink-arg={NO_UNWINDING}");
        if !attempt(&["-Clinker=rust-lld", "-L.", &direct])?.status.success() {
            return Err(BuildError::Unavailable(format!(
                "`rustc` can link with neither `cc` nor `rust-lld` ({})",
                complaint(&outcome)
            )));
        }
    }
    fs::read(folder.join("kernels.so")).map_err(|error| {
        BuildError::Unavailable(format!("`rustc` has written no library ({error})"))
    })
}

fn rustc(folder: &Path) -> Command {
    let mut program = PathBuf::from("rustc");
    if let Some(chosen) = std::env::var_os("RUSTC").filter(|chosen| !chosen.is_empty()) {
        program = chosen.into();
    }
    if program.components().count() > 1 {
        program = std::path::absolute(&program).unwrap_or(program);
    }
    let mut command = Command::new(program);
    // The linker's temporary files go with the folder.
    command.current_dir(folder).env("TMPDIR", folder);
    // Ctrl-C is for the run, which stops at a step.
    command.process_group(0);
    command
}

fn diagnose(outcome: &Output, folder: &Path) -> BuildError {
    let said = String::from_utf8_lossy(&outcome.stderr);
    match minor_version(folder) {
        Some(minor) if minor < OLDEST_COMPLETE => BuildError::OldCompiler(format!(
            "`rustc` is version 1.{minor}, and these kernels need 1.{OLDEST_COMPLETE}"
        )),
        _ if said.contains("--> kernels.rs:") => {
            BuildError::Rejected(said.lines().take(20).collect::<Vec<_>>().join("\n"))
        }
        _ => BuildError::Unavailable(format!("`rustc` does not work ({})", complaint(outcome))),
    }
}

/// 95 of "rustc 1.95.0".
fn minor_version(folder: &Path) -> Option<u32> {
    let said = String::from_utf8(rustc(folder).arg("--version").output().ok()?.stdout).ok()?;
    said.strip_prefix("rustc 1.")?.split('.').next()?.parse().ok()
}

/// The first error of a failed compiler, or else its last words or its status.
fn complaint(outcome: &Output) -> String {
    let said = String::from_utf8_lossy(&outcome.stderr);
    let first_error = said.lines().find(|line| line.starts_with("error"));
    match first_error.or_else(|| said.trim().lines().last()) {
        Some(line) => line.trim_start_matches("error: ").into(),
        None => outcome.status.to_string(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// If the interpreter took over, a bug in the emitter would pass every comparison with it.
    #[test]
    fn a_fault_in_the_source_is_not_blamed_on_the_machine() {
        let folder = tempfile::tempdir().unwrap();
        let error = compile("fn f() -> u8 { missing }", "", folder.path()).unwrap_err();
        assert!(matches!(&error, BuildError::Rejected(text) if text.contains("`missing`")));
    }
}
