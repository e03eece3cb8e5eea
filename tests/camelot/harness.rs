//! Runs `camelot`, and the C programs it is compared with, in a folder of the test's own.

use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};
use std::{fmt, thread};

pub const REPOSITORY: &str = env!("CARGO_MANIFEST_DIR");
const KERNEL_CACHE: &str = concat!(env!("CARGO_TARGET_TMPDIR"), "/kernels");
/// Turns a deadlock into a failure that names its command.
const TIME_LIMIT: Duration = Duration::from_secs(180);

/// A temporary folder that stays on disk if the test fails.
pub struct Scratch {
    label: String,
    folder: tempfile::TempDir,
}

impl Scratch {
    pub fn new(label: &str) -> Self {
        let folder = tempfile::TempDir::with_prefix_in(
            format!("{}-", label.replace(' ', "-")),
            env!("CARGO_TARGET_TMPDIR"),
        );
        Self { label: label.to_owned(), folder: folder.unwrap() }
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    pub fn write(&self, name: &str, contents: impl AsRef<[u8]>) {
        fs::write(self.path(name), contents).unwrap();
    }

    pub fn read(&self, name: &str) -> String {
        fs::read_to_string(self.path(name)).unwrap_or_else(|error| panic!("{name}: {error}"))
    }

    /// Runs `camelot` in this folder. The arguments are split at white space.
    pub fn camelot(&self, arguments: &str) -> Outcome {
        self.execute(env!("CARGO_BIN_EXE_camelot"), arguments)
    }

    /// Compiles `NAME.c` with the arithmetic that CARPET promises, and returns the executable.
    pub fn compile_c(&self, name: &str) -> PathBuf {
        let flags = "-w -fsigned-char -ffp-contract=off -fwrapv";
        self.execute("gcc", &format!("{flags} {name}.c -o {name} -lm")).succeeded();
        self.path(name)
    }

    pub fn execute(&self, program: impl AsRef<Path>, arguments: &str) -> Outcome {
        let (program, folder) = (program.as_ref(), self.folder.path());
        let command = format!("(cd {} && {} {arguments})", folder.display(), program.display());
        let mut child = Command::new(program)
            .args(arguments.split_whitespace())
            .current_dir(folder)
            .env("CAMELOT_CACHE", KERNEL_CACHE)
            .stdin(Stdio::null())
            .stdout(File::create(self.path("stdout")).unwrap())
            .stderr(File::create(self.path("stderr")).unwrap())
            .spawn()
            .unwrap_or_else(|error| panic!("{command}: {error}"));
        let started = Instant::now();
        while child.try_wait().unwrap().is_none() {
            if started.elapsed() > TIME_LIMIT {
                child.kill().unwrap();
            }
            thread::sleep(Duration::from_millis(2));
        }
        let code = child.wait().unwrap().code();
        Outcome { command, code, stdout: self.read("stdout"), stderr: self.read("stderr") }
    }
}

impl Drop for Scratch {
    fn drop(&mut self) {
        if thread::panicking() {
            self.folder.disable_cleanup(true);
            eprintln!("{} failed; its files are in {}", self.label, self.folder.path().display());
        }
    }
}

pub struct Outcome {
    /// A shell line that repeats the run.
    pub command: String,
    /// `None` after a signal or the time limit.
    pub code: Option<i32>,
    pub stdout: String,
    pub stderr: String,
}

impl Outcome {
    #[track_caller]
    pub fn succeeded(self) -> Self {
        self.exited_with(0)
    }

    #[track_caller]
    pub fn exited_with(self, code: i32) -> Self {
        assert!(self.code == Some(code), "expected exit status {code} of\n{self}");
        self
    }
}

impl fmt::Display for Outcome {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let status = self.code.map_or("killed or timed out".into(), |code| format!("exit {code}"));
        write!(f, "{}\n{status}\n{}{}", self.command, self.stdout, self.stderr)
    }
}
