//! This process as a rank of a job that a supervisor has started.

use std::path::Path;

use camelot_runtime::{Error, Result};

/// How the lines start that a rank prints for its supervisor.
pub const HEARTBEAT: &str = "camelot is alive on rank ";
pub const REFUSAL: &str = "camelot cannot join: ";

pub fn require_mpi() -> Result<()> {
    if cfg!(feature = "mpi") {
        return Ok(());
    }
    Err(Error::Refused(
        "this camelot was built without MPI. Install Open MPI's headers and libclang (on Debian, \
         libopenmpi-dev and libclang-dev), and add `--features mpi` to `cargo install`"
            .into(),
    ))
}

/// Serves a supervisor, to whose socket the first rank connects.
#[cfg(feature = "mpi")]
pub fn serve(number: usize, socket: Option<&Path>) -> Result<()> {
    use std::io::{Write, stdout};
    use std::os::unix::net::UnixStream;
    use std::time::Duration;

    const BEAT: Duration = Duration::from_millis(500);

    #[cfg(target_os = "linux")]
    let _ = rustix::process::set_parent_process_death_signal(Some(rustix::process::Signal::KILL));
    let _ = signal_hook::flag::register(signal_hook::consts::SIGUSR1, std::sync::Arc::default());
    std::thread::spawn(move || {
        while stdout().write_all(format!("{HEARTBEAT}{number}\n").as_bytes()).is_ok() {
            std::thread::sleep(BEAT);
        }
        std::process::exit(1);
    });
    let ranks = super::outer_job::OuterJob::detect().map_or(1, |job| job.ranks);
    let mut rank = camelot_runtime::Rank::join(ranks).inspect_err(|error| {
        let _ = stdout().write_all(format!("{REFUSAL}{error}\n").as_bytes());
    })?;
    match socket {
        Some(path) => {
            let line = UnixStream::connect(path);
            rank.relay(line.map_err(|cause| Error::File { path: path.into(), cause })?)
        }
        None => rank.serve(),
    }
    Ok(())
}

#[cfg(not(feature = "mpi"))]
pub fn serve(_: usize, _: Option<&Path>) -> Result<()> {
    require_mpi()
}
