//! The other machines of the Slurm job that this process runs in. They are reached by `srun`,
//! which needs no login and keeps to what the job has been given.

use std::env;
use std::process::Command;
use std::sync::LazyLock;

use super::outer_job::OuterJob;
use crate::config::grid_file::NodeSpec;

/// One task that may use all of the job's part of a machine, beside any others.
const SRUN: &str = "srun --nodes=1 --ntasks=1 --overlap --whole --cpu-bind=none --mpi=none \
    --export=ALL --chdir=/ --quiet";

struct Allocation {
    job: String,
    this_machine: String,
    other_machines: Vec<String>,
}

static ALLOCATION: LazyLock<Option<Allocation>> = LazyLock::new(|| {
    let (job, this_machine) = (env::var("SLURM_JOB_ID").ok()?, env::var("SLURMD_NODENAME").ok()?);
    let list = env::var("SLURM_JOB_NODELIST").ok().filter(|list| *list != this_machine)?;
    let names = Command::new("scontrol").args(["show", "hostnames", &list]).output().ok()?.stdout;
    let names = String::from_utf8(names).ok()?;
    let other_machines = names.lines().filter(|name| *name != this_machine).map(String::from);
    Some(Allocation { job, other_machines: other_machines.collect(), this_machine })
});

/// A node for each machine, if this process has a job of several to itself and can use MPI.
pub fn allocated_nodes() -> Option<Vec<NodeSpec>> {
    if !cfg!(feature = "mpi") || OuterJob::detect().is_some() || OuterJob::is_independent() {
        return None;
    }
    let Allocation { this_machine, other_machines, .. } = ALLOCATION.as_ref()?;
    let node = |name: &String, host| NodeSpec { name: name.clone(), host, ..NodeSpec::default() };
    let others = other_machines.iter().map(|name| node(name, Some(name.clone())));
    Some([node(this_machine, None)].into_iter().chain(others).collect())
}

/// The words that have this host run the shell command after them, if it is one of the job's.
pub fn remote_shell(host: &str) -> Option<Vec<String>> {
    let allocation = ALLOCATION.as_ref()?;
    if !allocation.other_machines.iter().any(|machine| machine == host) {
        return None;
    }
    let place = [format!("--jobid={}", allocation.job), format!("--nodelist={host}")];
    let words = SRUN.split(' ').map(String::from).chain(place);
    Some(words.chain(["sh".into(), "-c".into()]).collect())
}
