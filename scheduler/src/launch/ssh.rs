//! Sees whether a host is fit to be a node, and gives it the program.

use std::fs::File;
use std::io::{Read, Seek};
use std::path::Path;
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use super::slurm;

/// Nothing may ask for a password, and a host that goes quiet must not hold up the run.
pub const SSH: &str = "ssh -x -o BatchMode=yes -o ConnectTimeout=5 -o ServerAliveInterval=3";
const LONGEST_LOOK: Duration = Duration::from_secs(15);

/// The scripts have no single quote, `!` or line break, so any login shell hands them to `sh`.
const FOLDER: &str = r#"d="${CAMELOT_CACHE:-${XDG_CACHE_HOME:-$HOME/.cache}/camelot}/programs"; "#;
const LOOK: &str = r#"echo; echo "camelot kind $(uname -sm)"; echo "camelot mpi $(mpirun --version 2>&1 | head -n 1)"; "#;
const TRY: &str = r#"[ -O "$d" ] && [ -f "$d/$p" ] && "$d/$p" --version >/dev/null && echo "camelot program $d/$p"; true"#;
const COPY: &str = r#"umask 077; mkdir -p "$d" && t="$d/.part-$$" && cat >"$t" && [ $(wc -c <"$t") -eq $n ] && chmod 700 "$t" && mv "$t" "$d/$p"; rm -f "$t"; find "$d" -type f -atime +30 -exec rm -f {} +; "#;

/// The program that nodes run, and what it needs of them.
#[derive(Clone)]
pub struct Program {
    path: Box<Path>,
    /// Gives a script its name in the cache and its length.
    settings: String,
    kind: String,
    mpi: String,
}

impl Program {
    pub fn new(path: &Path) -> Result<Program, String> {
        let unreadable = |error| format!("{}: {error}", path.display());
        let mut hasher = blake3::Hasher::new();
        hasher.update_mmap(path).map_err(unreadable)?;
        let settings =
            format!("p=camelot-{}; n={}; ", &hasher.finalize().to_hex()[..32], hasher.count());
        let here = output(Command::new("sh").args(["-c", LOOK]), None)?;
        let [kind, mpi] =
            ["kind", "mpi"].map(|key| field(&here, key).unwrap_or_default().to_owned());
        Ok(Program { path: path.into(), settings, kind, mpi })
    }

    /// Gives the program's path on the host, or why that cannot be used.
    pub fn install_on(&self, host: &str) -> Result<String, String> {
        let shell = slurm::remote_shell(host)
            .unwrap_or_else(|| SSH.split(' ').chain(["--", host]).map(String::from).collect());
        let ssh = |script: &[&str]| {
            let mut command = Command::new(&shell[0]);
            command.args(&shell[1..]);
            command.arg(format!("sh -c '{}{FOLDER}{}'", self.settings, script.concat()));
            command
        };
        let found = output(&mut ssh(&[LOOK, TRY]), None)?;
        let [kind, mpi] = ["kind", "mpi"].map(|key| field(&found, key).unwrap_or_default());
        if kind != self.kind {
            return Err(format!("it is {kind}, and this program is for {}", self.kind));
        }
        match (release(mpi), release(&self.mpi)) {
            (None, _) => return Err("it has no Open MPI on the PATH that ssh gives it".into()),
            (Some(theirs), Some(ours)) if theirs != ours => {
                return Err(format!("it has Open MPI {theirs}, and this machine has {ours}"));
            }
            _ => {}
        }
        if let Some(path) = field(&found, "program") {
            return Ok(path.into());
        }
        let program = File::open(&self.path).map_err(|error| error.to_string())?;
        let copied = output(&mut ssh(&[COPY, "echo; ", TRY]), Some(program))?;
        let failure = || format!("camelot cannot be copied there and run: {}", last_line(&copied));
        field(&copied, "program").map(String::from).ok_or_else(failure)
    }
}

/// Standard output and then standard error.
fn output(command: &mut Command, input: Option<File>) -> Result<String, String> {
    let name = command.get_program().to_string_lossy().into_owned();
    let failed = |error: std::io::Error| format!("{name}: {error}");
    // A file, since a login script may say more than a pipe holds, or leave a process on it.
    let mut log = tempfile::tempfile().map_err(failed)?;
    let (start, is_brief) = (Instant::now(), input.is_none());
    command
        .stdin(input.map_or(Stdio::null(), Stdio::from))
        .stdout(log.try_clone().map_err(failed)?)
        .stderr(log.try_clone().map_err(failed)?);
    let mut child = command.spawn().map_err(failed)?;
    let status = loop {
        match child.try_wait().map_err(failed)? {
            Some(status) => break status,
            None if is_brief && start.elapsed() > LONGEST_LOOK => {
                let _ = (child.kill(), child.wait());
                return Err(format!("it has not answered in {} s", LONGEST_LOOK.as_secs()));
            }
            None => std::thread::sleep(Duration::from_millis(3)),
        }
    };
    let mut said = Vec::new();
    log.rewind().and_then(|()| log.read_to_end(&mut said)).map_err(failed)?;
    let text = String::from_utf8_lossy(&said).into_owned();
    if status.success() { Ok(text) } else { Err(last_line(&text).into()) }
}

/// Login scripts may print things of their own.
fn field<'a>(text: &'a str, key: &str) -> Option<&'a str> {
    text.lines().find_map(|line| line.strip_prefix(&format!("camelot {key} ")))
}

fn last_line(text: &str) -> &str {
    text.lines().map(str::trim).rfind(|line| !line.is_empty()).unwrap_or("ssh gave no reason")
}

/// "4.1" of "mpirun (Open MPI) 4.1.4". Only the same two numbers work together.
pub fn release(version: &str) -> Option<&str> {
    Some(version.split_once("(Open MPI) ")?.1.rsplit_once('.')?.0)
}
