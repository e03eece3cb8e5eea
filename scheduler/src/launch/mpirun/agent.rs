//! The script through which `mpirun` reaches other machines.
//!
//! Open MPI takes fewer host names than ssh does. So it is given plain names, and the script turns
//! each back into its host.

use std::collections::BTreeMap;
use std::io;

use crate::config::grid_file::machine_of;
use crate::launch::{slurm, ssh};

/// The variables that name the agent, in Open MPI 4 and 5.
pub const SETTINGS: [&str; 2] = ["OMPI_MCA_plm_rsh_agent", "PRTE_MCA_plm_ssh_agent"];

/// The name by which Open MPI knows a host: without the user, and without underscores.
pub fn node_name(host: &str) -> String {
    machine_of(host).replace('_', "--")
}

/// The agent's text. It takes the user's options for ssh, if any, a node's name, and a command.
pub fn script<'a>(hosts: impl Iterator<Item = &'a str>) -> io::Result<String> {
    let hosts: BTreeMap<_, _> = hosts.map(|host| (node_name(host), host)).collect();
    let (mut by_srun, mut by_ssh) = (String::new(), String::new());
    for (name, host) in hosts {
        let name = quoted([name.as_str()])?;
        if let Some(shell) = slurm::remote_shell(host) {
            let shell = quoted(shell.iter().map(String::as_str))?;
            by_srun += &format!("  {name}) shift; exec {shell} \"$*\" ;;\n");
        }
        by_ssh += &format!("    {name}) word={} found=/ ;;\n", quoted([host])?);
    }
    // The user's own agent may be a list of alternatives.
    let agents = SETTINGS.iter().find_map(|name| std::env::var(name).ok());
    let agent = agents.as_deref().and_then(|list| list.split(':').next()).unwrap_or(ssh::SSH);
    let agent = quoted(agent.split_whitespace())?;
    // The job's temporary folder is on this machine alone.
    Ok(format!(
        r#"unset TMPDIR
case $1 in
{by_srun}esac
found=
for word; do
  shift
  case $found$word in
{by_ssh}  esac
  set -- "$@" "$word"
done
exec {agent} "$@"
"#
    ))
}

fn quoted<'a>(words: impl IntoIterator<Item = &'a str>) -> io::Result<String> {
    shlex::try_join(words).map_err(io::Error::other)
}
