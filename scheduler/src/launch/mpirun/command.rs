//! The command line and the settings that make Open MPI 4 and 5 start the same job.

use std::io;
use std::os::unix::process::CommandExt;
use std::path::PathBuf;
use std::process::{Command, Stdio};

use camelot_runtime::{HWLOC_SETTING, MemoryFile, NodeConfig, TemporaryFolder, os};

use super::agent;
use crate::launch::slurm;

/// Open MPI's settings, where the user has none of their own. Those of `mpirun` itself have other
/// names in version 5, which starts jobs through PRRTE.
const SETTINGS: [(&str, &str); 10] = [
    HWLOC_SETTING,
    ("OMPI_MCA_orte_keep_fqdn_hostnames", "1"),
    ("PRTE_MCA_prte_keep_fqdn_hostnames", "1"),
    // Only this machine needs keys to the others.
    ("OMPI_MCA_plm_rsh_no_tree_spawn", "1"),
    ("PRTE_MCA_plm_ssh_no_tree_spawn", "1"),
    ("OMPI_MCA_odls_base_sigkill_timeout", "0"),
    // Ranks sleep when they wait. Yielding would give a busy machine's others whole turns.
    ("OMPI_MCA_mpi_yield_when_idle", "0"),
    // A packet then goes through shared memory without waiting for its receiver.
    ("OMPI_MCA_btl_vader_eager_limit", "61440"),
    ("OMPI_MCA_btl_vader_max_send_size", "61440"),
    ("OMPI_MCA_btl_vader_segment_size", "33554432"),
];
/// The ranks of one machine need nothing but shared memory, or loopback if the user wants TCP.
const LOCAL_SETTINGS: [(&str, &str); 4] = [
    ("OMPI_MCA_pml", "ob1"),
    ("OMPI_MCA_btl", "self,vader"),
    ("OMPI_MCA_oob_tcp_if_include", "lo"),
    ("OMPI_MCA_btl_tcp_if_include", "lo"),
];
/// Slurm ends a step when its task does, so Open MPI's daemons must stay in the foreground. Each
/// then keeps its agent for the whole job.
const SLURM_SETTINGS: [(&str, &str); 4] = [
    ("OMPI_MCA_orte_leave_session_attached", "1"),
    ("PRTE_MCA_prte_leave_session_attached", "1"),
    ("OMPI_MCA_plm_rsh_num_concurrent", "10000"),
    ("PRTE_MCA_plm_ssh_num_concurrent", "10000"),
];
/// The longest temporary folder that leaves room in the 104 bytes of a socket's path.
const LONGEST_PARENT: usize = 75;

/// Where a rank runs, and as which node.
pub struct RankSpec {
    pub config: NodeConfig,
    /// The host as ssh takes it, or `None` for this machine.
    pub host: Option<String>,
    /// The path of `camelot` on that host.
    pub program: String,
}

/// The files that a job needs for as long as it runs.
pub struct JobFiles {
    /// Holds the socket, the agent and Open MPI's own temporary files.
    folder: TemporaryFolder,
    preload: Option<MemoryFile>,
}

impl JobFiles {
    pub fn new() -> io::Result<JobFiles> {
        // Open MPI splits its settings at spaces, colons and commas.
        let is_plain = |byte: &u8| byte.is_ascii_alphanumeric() || b"/._-".contains(byte);
        let usual = std::env::temp_dir();
        let name = usual.as_os_str().as_encoded_bytes();
        let suits = name.len() <= LONGEST_PARENT && name.iter().all(is_plain);
        let parent =
            if suits && usual.is_absolute() && usual.is_dir() { usual } else { "/tmp".into() };
        Ok(JobFiles { folder: TemporaryFolder::inside(&parent)?, preload: None })
    }

    /// Where the first rank finds its supervisor.
    pub fn socket(&self) -> PathBuf {
        self.folder.path().join("line")
    }
}

pub fn mpirun(ranks: &[RankSpec], files: &mut JobFiles) -> io::Result<Command> {
    let mut command = Command::new("mpirun");
    leave_outer_job(&mut command);
    set_defaults(&mut command, &SETTINGS);
    command.env("TMPDIR", files.folder.path());
    if ranks.iter().all(|spec| spec.host.is_none()) {
        set_defaults(&mut command, &LOCAL_SETTINGS);
        if os::HAS_ELF {
            keep_to_loopback(&mut command, files)?;
        }
    } else {
        let script = files.folder.path().join("agent");
        std::fs::write(
            &script,
            agent::script(ranks.iter().filter_map(|spec| spec.host.as_deref()))?,
        )?;
        command.envs(agent::SETTINGS.map(|name| (name, format!("sh {}", script.display()))));
        if ranks.iter().flat_map(|spec| &spec.host).any(|it| slurm::remote_shell(it).is_some()) {
            set_defaults(&mut command, &SLURM_SETTINGS);
        }
    }
    command.args(["--oversubscribe", "--bind-to", "none", "--stdin", "none"]);
    for (rank, spec) in ranks.iter().enumerate() {
        if rank > 0 {
            command.arg(":");
        }
        command.args(["-np", "1", "--host"]);
        match &spec.host {
            // The current folder may not exist on another machine.
            Some(host) => command.args([&agent::node_name(host), "--wdir", "/"]),
            None => command.arg("localhost"),
        };
        if files.preload.is_some() {
            let users_own = std::env::var("LD_PRELOAD").unwrap_or_default();
            command.args(["-x", &format!("LD_PRELOAD={users_own}")]);
        }
        command.args([&spec.program, "node", &rank.to_string()]);
        if rank == 0 {
            command.arg(files.socket());
        }
    }
    // In a group of its own it is spared the terminal's Ctrl-C, so the run can save first.
    command.process_group(0).stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::piped());
    Ok(command)
}

fn set_defaults(command: &mut Command, settings: &[(&str, &str)]) {
    command.envs(settings.iter().copied().filter(|(name, _)| std::env::var_os(name).is_none()));
}

/// Within a Slurm job, `mpirun` would take only the job's machines, and under Slurm's names.
fn leave_outer_job(command: &mut Command) {
    for (name, _) in std::env::vars_os() {
        let starts = |prefix: &str| name.as_encoded_bytes().starts_with(prefix.as_bytes());
        let is_setting = starts("SLURM_CONF") || starts("PMIX_MCA_");
        if ["SLURM_", "PMI_", "PMIX_"].into_iter().any(starts) && !is_setting {
            command.env_remove(&name);
        }
    }
}

/// See `loopback_bind.rs`.
fn keep_to_loopback(command: &mut Command, files: &mut JobFiles) -> io::Result<()> {
    let library = MemoryFile::new(include_bytes!(concat!(env!("OUT_DIR"), "/loopback_bind.so")))?;
    let mut libraries = library.path().as_os_str().to_owned();
    libraries.push(" ");
    libraries.push(std::env::var_os("LD_PRELOAD").unwrap_or_default());
    command.env("LD_PRELOAD", libraries);
    files.preload = Some(library);
    Ok(())
}
