//! Hands a command to Slurm, as a job that saves itself before its time is up and queues again.

use std::ffi::{OsStr, OsString};
use std::io::Write;
use std::os::unix::ffi::OsStrExt;
use std::process::{Command, Stdio};

use camelot_run::{Error, Project, Result};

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
/// With several tasks, each is a rank.
const RANKS: &str = r#"[ "${SLURM_NTASKS:-1}" = 1 ] || set -- mpirun --bind-to none
"$@" "#;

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
        let restart = match project.settings.restart_file {
            Some(_) => "",
            None => r#" --restart-file "camelot-$SLURM_JOB_ID.ckpt""#,
        };
        self.submit(project, if project.settings.grid.is_none() { RANKS } else { "" }, restart)
    }

    /// A study keeps its progress in its own folder.
    pub fn submit_study(&self, project: &Project) -> Result {
        self.submit(project, "", "")
    }

    /// The job runs this very command line, with these pieces of shell before and after it.
    fn submit(&self, project: &Project, before: &str, after: &str) -> Result {
        let options = shlex::split(self.slurm.as_deref().unwrap_or_default());
        let options =
            options.ok_or_else(|| Error::Usage("`--slurm`: a quote is not closed".into()))?;
        let is_own =
            |word: &OsString| word == "--slurm" || word.as_bytes().starts_with(b"--slurm=");
        let mut words: Vec<_> = std::env::args_os().filter(|word| !is_own(word)).collect();
        words[0] = std::env::current_exe()?.into();
        let command = shlex::bytes::try_join(words.iter().map(|word| word.as_bytes()));
        let command = command.map_err(|error| Error::Usage(error.to_string()))?;
        let script =
            [b"#!/bin/sh\n", before.as_bytes(), &command, after.as_bytes(), SCRIPT.as_bytes()];

        let failed = |error| Error::Fault(format!("cannot start `sbatch`: {error}"));
        let mut sbatch = Command::new("sbatch")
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
