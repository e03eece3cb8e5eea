//! The programs that `scripts/test` installs, and shell scripts that use them.

use std::io::{self, Write};
use std::path::{Path, PathBuf};

use crate::harness::{Outcome, Scratch};

/// The folder of an installation from conda-forge, or a note that the test is skipped.
pub fn conda(name: &str) -> Option<String> {
    installation(name, "complete")
}

/// The Python that has the packages of `tests/python`.
pub fn python() -> Option<String> {
    installation("python", "ready").map(|prefix| format!("{prefix}/bin/python"))
}

#[allow(clippy::explicit_write, reason = "the test runner would swallow `eprintln!`")]
pub fn installation(name: &str, sign: &str) -> Option<String> {
    let home = || Path::new(&std::env::var_os("HOME").unwrap()).join(".cache");
    let cache = std::env::var_os("XDG_CACHE_HOME").map_or_else(home, PathBuf::from);
    let prefix = cache.join("camelot-tests").join(name);
    if !prefix.join(sign).exists() {
        writeln!(io::stderr(), "skipped a test: `scripts/test`  installs {name}").unwrap();
        return None;
    }
    Some(prefix.display().to_string())
}

/// An installation of Open MPI. Versions 4 and 5 have one binary interface, so either runs camelot.
#[cfg(feature = "mpi")]
pub struct OpenMpi {
    /// `None` for the system's own.
    pub prefix: Option<String>,
}

#[cfg(feature = "mpi")]
impl OpenMpi {
    pub const SYSTEM: OpenMpi = OpenMpi { prefix: None };

    pub fn version_5() -> Option<OpenMpi> {
        Some(OpenMpi { prefix: Some(conda("openmpi-5")?) })
    }

    pub fn all() -> impl Iterator<Item = OpenMpi> {
        [OpenMpi::SYSTEM].into_iter().chain(OpenMpi::version_5())
    }

    /// The assignments that choose it, for `env` or `export`.
    pub fn variables(&self) -> String {
        let path = std::env::var("PATH").unwrap();
        match &self.prefix {
            Some(prefix) => format!("PATH={prefix}/bin:{path} LD_LIBRARY_PATH={prefix}/lib"),
            None => format!("PATH={path}"),
        }
    }
}

impl Scratch {
    /// Runs shell commands until one fails, with `$CAMELOT` for the program.
    pub fn shell(&self, script: &str) -> Outcome {
        self.write("script", script);
        self.execute("sh", "-e script")
    }

    /// As [`Self::shell`], with mounts and processes that no other test sees.
    pub fn isolated_shell(&self, script: &str) -> Outcome {
        self.write("script", script);
        self.execute("unshare", "--mount --pid --fork --kill-child --mount-proc sh -ex script")
    }

    /// Writes a shell script that can be run.
    pub fn write_program(&self, name: &str, script: &str) {
        self.write(name, format!("#!/bin/sh\n{script}\n"));
        self.execute("chmod", &format!("+x {name}")).succeeded();
    }
}
