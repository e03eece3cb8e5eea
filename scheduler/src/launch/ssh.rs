//! Stages hosts: checks that each is fit to be a node, and copies the program to it.

use std::collections::HashMap;
use std::fs::File;
use std::io::{self, Read, Seek};
use std::path::Path;
use std::process::Stdio;
use std::sync::Arc;
use std::time::Duration;

use tokio::process::Command;
use tokio::select;
use tokio::sync::Semaphore;
use tokio::task::JoinSet;
use tokio::time::sleep;

use super::background::{Background, Stop};
use super::slurm;

/// Nothing may ask for a password, and a host that goes quiet must not hold up the run.
pub const SSH: &str = "ssh -x -o BatchMode=yes -o ConnectTimeout=5 -o ServerAliveInterval=3";
/// The time that a host has to describe itself. Copying the program may take any time.
const PROBE_LIMIT: Duration = Duration::from_secs(15);
/// The most hosts that are staged at the same time.
const MOST_AT_ONCE: usize = 64;

/// The scripts have no single quote, `!` or line break, so any login shell hands them to `sh`.
const FOLDER: &str = r#"d="${CAMELOT_CACHE:-${XDG_CACHE_HOME:-$HOME/.cache}/camelot}/programs"; "#;
const DESCRIBE: &str = r#"echo; echo "camelot kind $(uname -sm)"; echo "camelot mpi $(mpirun --version 2>&1 | head -n 1)"; "#;
const FIND_PROGRAM: &str = r#"[ -O "$d" ] && [ -f "$d/$p" ] && "$d/$p" --version >/dev/null && echo "camelot program $d/$p"; true"#;
const COPY_PROGRAM: &str = r#"umask 077; mkdir -p "$d" && t="$d/.part-$$" && cat >"$t" && [ $(wc -c <"$t") -eq $n ] && chmod 700 "$t" && mv "$t" "$d/$p"; rm -f "$t"; find "$d" -type f -atime +30 -exec rm -f {} +; "#;

/// For each host, the program's path there or why the host cannot be used.
pub type StagedHosts = HashMap<String, Result<String, HostError>>;

/// Why a host cannot be used. Each message follows "HOST cannot be used: ".
#[derive(Clone, Debug, thiserror::Error)]
pub enum HostError {
    /// ssh or a script failed, with this message.
    #[error("{0}")]
    Command(String),
    #[error("it has not answered in {} s", PROBE_LIMIT.as_secs())]
    TimedOut,
    #[error("it was not looked at")]
    NotStaged,
    #[error("it is {theirs}, and this program is for {ours}")]
    OtherPlatform { theirs: String, ours: String },
    #[error("it has no Open MPI on the PATH that ssh gives it")]
    NoMpi,
    #[error("it has Open MPI {theirs}, and this machine has {ours}")]
    OtherMpi { theirs: String, ours: String },
    #[error("camelot cannot be copied there and run: {0}")]
    CopyFailed(String),
}

/// The program that nodes run, and what it needs of their hosts.
pub struct Program {
    path: Box<Path>,
    /// Shell assignments of the program's name in the cache, `p`, and its length, `n`.
    variables: String,
    /// What `uname -sm` and `mpirun --version` print on this machine.
    platform: String,
    mpi: String,
}

impl Program {
    pub fn new(path: &Path) -> Result<Program, String> {
        let unreadable = |error| format!("{}: {error}", path.display());
        let mut hasher = blake3::Hasher::new();
        hasher.update_mmap(path).map_err(unreadable)?;
        let variables =
            format!("p=camelot-{}; n={}; ", &hasher.finalize().to_hex()[..32], hasher.count());
        let describe =
            async |stop| output(Command::new("sh").args(["-c", DESCRIBE]), None, &stop).await;
        let here = Background::spawn(describe)
            .and_then(Background::wait)
            .map_err(|error| format!("sh: {error}"))?
            .map_err(|error| error.to_string())?;
        let [platform, mpi] =
            ["kind", "mpi"].map(|key| field(&here, key).unwrap_or_default().to_owned());
        Ok(Program { path: path.into(), variables, platform, mpi })
    }

    /// Stages these hosts side by side.
    pub async fn stage_all(self: Arc<Self>, hosts: Vec<String>, stop: Stop) -> StagedHosts {
        let permits = Arc::new(Semaphore::new(MOST_AT_ONCE));
        let mut tasks = JoinSet::new();
        for host in hosts {
            let permit = select! {
                biased;
                () = stop.requested() => break,
                permit = permits.clone().acquire_owned() => permit,
            };
            let (program, stop) = (self.clone(), stop.clone());
            tasks.spawn(async move {
                let path = program.stage(&host, &stop).await;
                drop(permit);
                (host, path)
            });
        }
        tasks.join_all().await.into_iter().collect()
    }

    /// Returns the program's path on the host, after copying it there if need be.
    async fn stage(&self, host: &str, stop: &Stop) -> Result<String, HostError> {
        let shell = slurm::remote_shell(host)
            .unwrap_or_else(|| SSH.split(' ').chain(["--", host]).map(String::from).collect());
        let ssh = |script: &[&str]| {
            let mut command = Command::new(&shell[0]);
            command.args(&shell[1..]);
            command.arg(format!("sh -c '{}{FOLDER}{}'", self.variables, script.concat()));
            command
        };
        let found = output(&mut ssh(&[DESCRIBE, FIND_PROGRAM]), None, stop).await?;
        self.check_fit(&found)?;
        if let Some(path) = field(&found, "program") {
            return Ok(path.into());
        }
        let program =
            File::open(&self.path).map_err(|error| HostError::Command(error.to_string()))?;
        let mut copy = ssh(&[COPY_PROGRAM, "echo; ", FIND_PROGRAM]);
        let copied = output(&mut copy, Some(program), stop).await?;
        let failure = || HostError::CopyFailed(last_line(&copied).into());
        field(&copied, "program").map(String::from).ok_or_else(failure)
    }

    /// Compares what [`DESCRIBE`] printed on a host with what it printed on this machine.
    fn check_fit(&self, description: &str) -> Result<(), HostError> {
        let [platform, mpi] =
            ["kind", "mpi"].map(|key| field(description, key).unwrap_or_default());
        if platform != self.platform {
            let (theirs, ours) = (platform.into(), self.platform.clone());
            return Err(HostError::OtherPlatform { theirs, ours });
        }
        match (release(mpi), release(&self.mpi)) {
            (None, _) => Err(HostError::NoMpi),
            (Some(theirs), Some(ours)) if theirs != ours => {
                Err(HostError::OtherMpi { theirs: theirs.into(), ours: ours.into() })
            }
            _ => Ok(()),
        }
    }
}

/// Runs a command, and returns all that it printed. One without `input` has [`PROBE_LIMIT`] to end.
async fn output(
    command: &mut Command,
    input: Option<File>,
    stop: &Stop,
) -> Result<String, HostError> {
    let name = command.as_std().get_program().to_string_lossy().into_owned();
    let failed = |error: io::Error| HostError::Command(format!("{name}: {error}"));
    // Output goes to a file, since a login script may leave a process that holds a pipe open.
    let mut log = tempfile::tempfile().map_err(failed)?;
    let has_time_limit = input.is_none();
    command
        .stdin(input.map_or(Stdio::null(), Stdio::from))
        .stdout(log.try_clone().map_err(failed)?)
        .stderr(log.try_clone().map_err(failed)?);
    let mut child = command.kill_on_drop(true).spawn().map_err(failed)?;
    let status = select! {
        biased;
        status = child.wait() => status.map_err(failed),
        () = stop.requested() => Err(HostError::NotStaged),
        () = sleep(PROBE_LIMIT), if has_time_limit => Err(HostError::TimedOut),
    };
    if status.is_err() {
        // This also reaps the child, which dropping it would leave for later.
        let _ = child.kill().await;
    }
    let succeeded = status?.success();
    let mut printed = Vec::new();
    log.rewind().and_then(|()| log.read_to_end(&mut printed)).map_err(failed)?;
    let text = String::from_utf8_lossy(&printed).into_owned();
    if succeeded { Ok(text) } else { Err(HostError::Command(last_line(&text).into())) }
}

/// The value in the line "camelot KEY VALUE". Login scripts may print other lines.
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
