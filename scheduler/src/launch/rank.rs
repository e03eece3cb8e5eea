//! This process as a rank of a job that a supervisor has started.

use std::path::Path;

use camelot_runtime::Result;

/// The prefixes of the lines that a rank prints for its supervisor.
pub const HEARTBEAT: &str = "camelot is alive on rank ";
pub const REFUSAL: &str = "camelot cannot join: ";

/// Serves a supervisor, to whose socket the first rank connects.
#[cfg(feature = "mpi")]
pub fn serve(number: usize, socket: Option<&Path>) -> Result<()> {
    use std::io::{Write, stdout};
    use std::os::unix::net::UnixStream;
    use std::time::Duration;

    const BEAT: Duration = Duration::from_millis(500);

    camelot_runtime::os::end_with_parent();
    let _ = signal_hook::flag::register(signal_hook::consts::SIGUSR1, std::sync::Arc::default());
    // The heartbeat has a thread to itself, since the rank blocks in kernels and in MPI.
    std::thread::spawn(move || {
        while stdout().write_all(format!("{HEARTBEAT}{number}\n").as_bytes()).is_ok() {
            std::thread::sleep(BEAT);
        }
        std::process::exit(1);
    });
    let ranks = super::outer_job::OuterJob::detect().map_or(1, |job| job.ranks);
    let mut rank = camelot_runtime::Rank::join(ranks, true).inspect_err(|error| {
        let _ = stdout().write_all(format!("{REFUSAL}{error}\n").as_bytes());
    })?;
    match socket {
        Some(path) => {
            let stream = UnixStream::connect(path);
            rank.relay(stream.map_err(|cause| crate::error::file_error(path, cause))?)
        }
        None => rank.serve(),
    }
    Ok(())
}

#[cfg(not(feature = "mpi"))]
pub fn serve(_: usize, _: Option<&Path>) -> Result<()> {
    super::outer_job::require_mpi()
}
