//! Runs `camelot`, and the C programs it is compared with, in a folder of the test's own.

use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};
use std::{fmt, thread};

pub const REPOSITORY: &str = env!("CARGO_MANIFEST_DIR");
pub const KERNEL_CACHE: &str = concat!(env!("CARGO_TARGET_TMPDIR"), "/kernels");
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
        self.spawn(program, arguments).finish()
    }

    /// As [`Self::camelot`], without waiting.
    pub fn start(&self, arguments: &str) -> Running<'_> {
        self.spawn(env!("CARGO_BIN_EXE_camelot"), arguments)
    }

    pub fn spawn(&self, program: impl AsRef<Path>, arguments: &str) -> Running<'_> {
        let (program, folder) = (program.as_ref(), self.folder.path());
        let command = format!("(cd {} && {} {arguments})", folder.display(), program.display());
        let child = Command::new(program)
            .args(arguments.split_whitespace())
            .current_dir(folder)
            .env("CAMELOT_CACHE", KERNEL_CACHE)
            .env("CAMELOT", env!("CARGO_BIN_EXE_camelot"))
            .envs([("OMPI_ALLOW_RUN_AS_ROOT", "1"), ("OMPI_ALLOW_RUN_AS_ROOT_CONFIRM", "1")])
            .stdin(Stdio::null())
            .stdout(File::create(self.path("stdout")).unwrap())
            .stderr(File::create(self.path("stderr")).unwrap())
            .spawn()
            .unwrap_or_else(|error| panic!("{command}: {error}"));
        Running { scratch: self, command, child }
    }

    /// The processes that have this as their current folder, each with its command line.
    pub fn processes(&self) -> Vec<(u32, String)> {
        let found = fs::read_dir("/proc").unwrap().flatten().filter_map(|entry| {
            let id = entry.file_name().to_str()?.parse().ok()?;
            let words = fs::read_to_string(entry.path().join("cmdline")).ok()?;
            let is_here = fs::read_link(entry.path().join("cwd")).ok()?
                == self.folder.path().canonicalize().ok()?;
            is_here.then(|| (id, words.replace('\0', " ")))
        });
        found.collect()
    }
}

/// It is killed if it is dropped.
pub struct Running<'a> {
    scratch: &'a Scratch,
    command: String,
    child: Child,
}

impl Running<'_> {
    pub fn id(&self) -> u32 {
        self.child.id()
    }

    pub fn is_over(&mut self) -> bool {
        self.child.try_wait().unwrap().is_some()
    }

    /// Waits for something that must happen while it runs.
    #[track_caller]
    pub fn until(&mut self, has_happened: impl Fn() -> bool) {
        let happened = soon(|| has_happened() || self.is_over()) && has_happened();
        assert!(happened, "waited in vain for {}\n{}", self.command, self.scratch.read("stderr"));
    }

    #[track_caller]
    pub fn until_it_says(&mut self, words: &str) {
        let scratch = self.scratch;
        self.until(|| scratch.read("stderr").contains(words));
    }

    pub fn finish(mut self) -> Outcome {
        if !soon(|| self.is_over()) {
            self.child.kill().unwrap();
        }
        let (code, command) = (self.child.wait().unwrap().code(), self.command.clone());
        Outcome {
            command,
            code,
            stdout: self.scratch.read("stdout"),
            stderr: self.scratch.read("stderr"),
        }
    }
}

impl Drop for Running<'_> {
    fn drop(&mut self) {
        let _ = (self.child.kill(), self.child.wait());
    }
}

/// Whether it happens within the time limit.
pub fn soon(mut has_happened: impl FnMut() -> bool) -> bool {
    let started = Instant::now();
    while !has_happened() {
        if started.elapsed() > TIME_LIMIT {
            return false;
        }
        thread::sleep(Duration::from_millis(2));
    }
    true
}

/// `name` is as `kill` takes it, such as `KILL`.
pub fn signal(process: u32, name: &str) {
    let mut kill = Command::new("sh");
    assert!(kill.args(["-c", &format!("kill -{name} {process}")]).status().unwrap().success());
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
