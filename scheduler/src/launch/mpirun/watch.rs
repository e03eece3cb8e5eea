//! Runs `mpirun`, and ends it when a rank goes silent or the run is over.

use std::cell::RefCell;
use std::io;
use std::net::Shutdown;
use std::os::unix::net::{UnixListener, UnixStream};
use std::os::unix::process::ExitStatusExt;
use std::pin::pin;
use std::process::Command;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, OnceLock, mpsc};
use std::time::Duration;

use camelot_runtime::{Job, Loss, remove_abandoned_folders};
use rustix::process::{
    Pid, Signal, WaitId, WaitIdOptions, kill_process, kill_process_group, waitid,
};
use tokio::io::{AsyncBufReadExt, AsyncRead, BufReader};
use tokio::process::Child;
use tokio::time::{Instant, sleep, timeout};
use tokio::{join, select};

use super::command::{JobFiles, RankSpec};
use super::health::{Health, JobExit, JobExitKind};
use crate::launch::background::{Background, Stop};

/// How often the ranks' silences are compared with their limits.
const TICK: Duration = Duration::from_millis(100);
/// How long `mpirun` has to end unasked once the run is over, and then to obey SIGTERM.
const EXIT_GRACE: Duration = Duration::from_secs(2);
const SIGTERM_GRACE: Duration = Duration::from_millis(1500);
/// How long output is read after `mpirun` has gone. Its children may keep the pipes open.
const OUTPUT_GRACE: Duration = Duration::from_millis(200);

/// A running `mpirun`. Dropping it ends the job.
pub struct WatchedJob {
    watcher: Option<Background<io::Result<()>>>,
    status: Arc<JobStatus>,
    _files: JobFiles,
}

/// What the watcher shares with the launcher, which has handed the job itself to a cluster.
#[derive(Default)]
pub struct JobStatus {
    has_started: AtomicBool,
    ending: OnceLock<JobExit>,
}

impl WatchedJob {
    /// Runs `mpirun`, and blocks until the first rank has connected or the job has ended. The
    /// socket is shut down when the job ends, which wakes whoever is reading it.
    pub fn start(
        mpirun: Command,
        ranks: &[RankSpec],
        files: JobFiles,
    ) -> io::Result<(WatchedJob, Option<UnixStream>)> {
        let (connected, connection) = mpsc::channel();
        let status = Arc::new(JobStatus::default());
        let watcher =
            Watcher { health: RefCell::new(Health::new(ranks)), status: status.clone(), connected };
        let listener = UnixListener::bind(files.socket())?;
        let watcher = Background::spawn(async |stop| watcher.run(mpirun, listener, stop).await)?;
        let mut job = WatchedJob { watcher: Some(watcher), status, _files: files };
        let socket = connection.recv().ok();
        if socket.is_none()
            && let Some(watcher) = job.watcher.take()
        {
            watcher.wait()??;
        }
        Ok((job, socket))
    }

    pub fn status(&self) -> Arc<JobStatus> {
        self.status.clone()
    }

    /// Blocks until `mpirun` has gone.
    fn end(&mut self) {
        drop(self.watcher.take());
    }
}

impl Job for WatchedJob {
    fn loss(&mut self) -> Loss {
        self.end();
        self.status.ending().loss
    }
}

impl Drop for WatchedJob {
    fn drop(&mut self) {
        self.end();
        // Ranks that were killed have left their temporary folders behind.
        remove_abandoned_folders();
    }
}

impl JobStatus {
    /// Lifts the time limit for starting, since all ranks have answered.
    pub fn mark_started(&self) {
        self.has_started.store(true, Ordering::Relaxed);
    }

    /// Why the job ended. Call it only once the job has.
    pub fn ending(&self) -> JobExit {
        self.ending.get().expect("the watcher records an ending before it returns").clone()
    }
}

/// The async side of a [`WatchedJob`].
struct Watcher {
    health: RefCell<Health>,
    status: Arc<JobStatus>,
    /// Takes the first rank's connection to the launcher.
    connected: mpsc::Sender<UnixStream>,
}

impl Watcher {
    /// Returns once `mpirun` has gone, with the reason in the status.
    async fn run(self, mpirun: Command, listener: UnixListener, stop: Stop) -> io::Result<()> {
        listener.set_nonblocking(true)?;
        let listener = tokio::net::UnixListener::from_std(listener)?;
        let mut child = tokio::process::Command::from(mpirun).kill_on_drop(true).spawn()?;
        let stdout = child.stdout.take().expect("standard output is piped");
        let stderr = child.stderr.take().expect("standard error is piped");
        let (mut socket, mut interruption) = (None, None);
        let pid = child.id().and_then(|id| Pid::from_raw(id as i32));
        let reason = {
            // Output is read to the very end, or `mpirun` might block on a full pipe as it exits.
            let mut reading = pin!(async { join!(self.read(stdout), self.read(stderr)) });
            let mut running = pin!(async {
                let reason = select! {
                    status = child.wait() => {
                        let signal = status.ok().and_then(|status| status.signal());
                        interruption = signal.filter(|&it| it == Signal::KILL.as_raw()).map(|_| "killed");
                        return None;
                    }
                    loss = self.timeouts() => {
                        interruption = pid.is_some_and(is_stopped).then_some("stopped");
                        loss
                    }
                    Err(error) = self.accept(&listener, &mut socket) => Loss { nodes: vec![], is_lasting: false,
                        cause: format!("the first rank cannot connect: {error}"),
                    },
                    () = async { stop.requested().await; sleep(EXIT_GRACE).await } => {
                        self.health.borrow().unexplained_loss()
                    }
                };
                terminate(&mut child).await;
                Some(reason)
            });
            select! {
                reason = &mut running => {
                    let _ = timeout(OUTPUT_GRACE, reading).await;
                    reason
                }
                _ = &mut reading => running.await,
            }
        };
        self.status.ending.get_or_init(|| match interruption {
            Some(how) => JobExit {
                loss: Loss { cause: format!("`mpirun` was {how}"), ..Loss::default() },
                kind: JobExitKind::Interrupted,
            },
            None => self.health.borrow().ending(reason),
        });
        if let Some(socket) = socket {
            let _ = socket.shutdown(Shutdown::Both);
        }
        Ok(())
    }

    async fn read(&self, pipe: impl AsyncRead + Unpin) {
        let mut lines = BufReader::new(pipe).split(b'\n');
        while let Ok(Some(line)) = lines.next_segment().await {
            self.health.borrow_mut().read_line(&String::from_utf8_lossy(&line));
        }
    }

    /// Hands the first rank's connection to the launcher, and leaves a clone of it in `kept`.
    async fn accept(
        &self,
        listener: &tokio::net::UnixListener,
        kept: &mut Option<UnixStream>,
    ) -> io::Result<()> {
        let socket = listener.accept().await?.0.into_std()?;
        socket.set_nonblocking(false)?;
        *kept = Some(socket.try_clone()?);
        self.connected.send(socket).map_err(io::Error::other)
    }

    /// Completes when a rank has been silent for too long, or the job is too slow to start.
    async fn timeouts(&self) -> Loss {
        loop {
            let before = Instant::now();
            sleep(TICK).await;
            // Time for which this process was itself stopped counts against no rank.
            let elapsed = before.elapsed().min(2 * TICK);
            let has_started = self.status.has_started.load(Ordering::Relaxed);
            if let Some(loss) = self.health.borrow_mut().advance(elapsed, has_started) {
                return loss;
            }
        }
    }
}

/// A stopped `mpirun` forwards no heartbeats, which is no fault of the ranks.
fn is_stopped(mpirun: Pid) -> bool {
    let options = WaitIdOptions::STOPPED | WaitIdOptions::NOHANG | WaitIdOptions::NOWAIT;
    waitid(WaitId::Pid(mpirun), options).is_ok_and(|status| status.is_some())
}

/// On SIGTERM `mpirun` ends the ranks on every host and removes its files. SIGKILL is the fallback.
async fn terminate(mpirun: &mut Child) {
    let Some(pid) = mpirun.id().and_then(|id| Pid::from_raw(id as i32)) else { return };
    let _ = kill_process(pid, Signal::TERM);
    let _ = kill_process(pid, Signal::CONT);
    if timeout(SIGTERM_GRACE, mpirun.wait()).await.is_err() {
        let _ = kill_process_group(pid, Signal::KILL);
        let _ = mpirun.wait().await;
    }
}
