//! Hands a command to Slurm, as a job that saves itself before its time is up and queues again.

use std::ffi::{OsStr, OsString};
use std::io::Write;
use std::os::unix::ffi::OsStrExt;
use std::process::{Command, Stdio};

use camelot_run::{Error, Project, Result, Settings};

use crate::messages::print;

/// The first `wait` ends at the signal, and the last when camelot has saved. `sh` starts a
/// background command with Ctrl-C ignored, which does no harm here.
const SCRIPT: &str = r#" &
work=$! late=
trap 'late=1; kill -USR2 $work' USR2
wait $work
status=$?
if [ -n "$late" ] && [ $status -gt 130 ]; then wait $work; status=$?; fi
if [ -n "$late" ] && [ $status = 130 ]; then exec scontrol requeue "$SLURM_JOB_ID"; fi
exit $status
"#;
/// Each task is a node: a rank over several machines, and threads on one. Slurm counts the tasks
/// only if it was told how many, and else there is one on each machine.
const RUN: &str = r#"tasks=${SLURM_NTASKS:-${SLURM_NTASKS_PER_NODE:-1}} nodes=
if [ "${SLURM_JOB_NUM_NODES:-1}" = 1 ]; then
  [ "$tasks" = 1 ] || nodes=--nodes=$tasks
elif [ -n "$SLURM_NTASKS$SLURM_NTASKS_PER_NODE" ]; then
  set -- mpirun --bind-to none
else
  set -- mpirun --bind-to none --map-by ppr:1:node
fi
"$@" "#;

/// A job inherits the environment, where these would describe the job that it was submitted from.
const OUTER_JOB: [&str; 7] = [
    "SLURM_NTASKS",
    "SLURM_NTASKS_PER_NODE",
    "SLURM_STEP_NUM_TASKS",
    "PMIX_RANK",
    "SLURM_MEM_PER_NODE",
    "PMI_SIZE",
    "CAMELOT_INDEPENDENT",
];

#[derive(clap::Args)]
pub struct Slurm {
    /// Submit it with sbatch and these options; near its time limit it saves and queues again
    #[arg(long, value_name = "OPTIONS", num_args = 0..=1, require_equals = true, default_missing_value = "")]
    slurm: Option<String>,
}

impl Slurm {
    pub fn is_asked_for(&self) -> bool {
        self.slurm.is_some()
    }

    pub fn submit_run(&self, project: &Project) -> Result {
        let Settings { grid, nodes, shares, restart_file, .. } = &project.settings;
        let mut flags = String::new();
        if restart_file.is_none() {
            flags += r#" --restart-file "camelot-$SLURM_JOB_ID.ckpt""#;
        }
        if grid.is_none() && nodes.is_none() && shares.is_empty() {
            flags += " $nodes";
        }
        self.submit(project, if grid.is_none() { RUN } else { "" }, &flags)
    }

    /// A study keeps its progress in its own folder.
    pub fn submit_study(&self, project: &Project) -> Result {
        self.submit(project, "", "")
    }

    /// The job runs this very command line. `before` and `flags` are shell, not text.
    fn submit(&self, project: &Project, before: &str, flags: &str) -> Result {
        let options = shlex::split(self.slurm.as_deref().unwrap_or_default());
        let options =
            options.ok_or_else(|| Error::Usage("`--slurm`: a quote is not closed".into()))?;
        let is_own =
            |word: &OsString| word == "--slurm" || word.as_bytes().starts_with(b"--slurm=");
        let mut words: Vec<_> = std::env::args_os().filter(|word| !is_own(word)).collect();
        words[0] = std::env::current_exe()?.into();
        let quoted = |words: &[OsString]| {
            let joined = shlex::bytes::try_join(words.iter().map(|word| word.as_bytes()));
            joined.map_err(|error| Error::Usage(error.to_string()))
        };
        // After a `--`, a flag would be taken for a file.
        let end_of_flags = words.iter().position(|word| word == "--").unwrap_or(words.len());
        let (head, tail) = (quoted(&words[..end_of_flags])?, quoted(&words[end_of_flags..])?);
        let script = [
            b"#!/bin/sh\n",
            before.as_bytes(),
            &head,
            flags.as_bytes(),
            b" ",
            &tail,
            SCRIPT.as_bytes(),
        ];

        let failed = |error| Error::Fault(format!("cannot start `sbatch`: {error}"));
        let mut sbatch = Command::new("sbatch");
        for name in OUTER_JOB {
            sbatch.env_remove(name);
        }
        let mut sbatch = sbatch
            .args(["--parsable", "--requeue", "--open-mode=append", "--signal=B:USR2@60"])
            .args(["--output=camelot-%j.log", "--job-name"])
            .arg(project.path.file_stem().unwrap_or(OsStr::new("camelot")))
            .args(options)
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .spawn()
            .map_err(failed)?;
        // If it has refused its options, its status says so.
        let _ = sbatch.stdin.take().map(|mut input| input.write_all(&script.concat()));
        let output = sbatch.wait_with_output().map_err(failed)?;
        let said = String::from_utf8_lossy(&output.stdout);
        let job = said.trim().split(';').next().unwrap_or_default();
        match output.status.success() {
            true => print(&format!("submitted job {job}\n")),
            false if job.is_empty() => Err(Error::Fault("`sbatch` has refused the job".into())),
            false => Err(Error::Fault(format!("job {job} has failed"))),
        }
    }
}
