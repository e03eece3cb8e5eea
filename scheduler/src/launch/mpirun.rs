//! Starts an MPI job and watches over it.
//!
//! Every rank prints a heartbeat, which `mpirun` brings here on its standard output. That takes
//! nothing of the first rank or of MPI's own messages, so it tells which rank has gone quiet.

use std::fs::Permissions;
use std::io::{BufRead, BufReader, Read};
use std::net::Shutdown;
use std::os::unix::fs::PermissionsExt;
use std::os::unix::net::{UnixListener, UnixStream};
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::{Child, Command, Stdio};
use std::sync::{Arc, Mutex};
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};

use camelot_runtime::{Cluster, Error, Job, Loss, Result, Seat};
use rustix::process::{Pid, Signal, kill_process, kill_process_group};

use super::rank::HEARTBEAT;
use super::ssh;
use crate::lock;

const TICK: Duration = Duration::from_millis(20);
/// Silence is counted in ticks, so that a supervisor that was itself stopped blames nobody.
const LONGEST_SILENCE: Duration = Duration::from_secs(5);
const LONGEST_START: Duration = Duration::from_secs(15);

/// Open MPI's settings, where the user has none of their own.
const SETTINGS: [(&str, &str); 8] = [
    ("orte_keep_fqdn_hostnames", "1"),
    // Only this machine needs keys to the others.
    ("plm_rsh_no_tree_spawn", "1"),
    ("plm_rsh_args", ssh::OPTIONS),
    ("odls_base_sigkill_timeout", "0"),
    // Ranks sleep when they wait. Yielding would give a busy machine's others whole turns.
    ("mpi_yield_when_idle", "0"),
    // A packet then goes through shared memory without waiting for its receiver.
    ("btl_vader_eager_limit", "61440"),
    ("btl_vader_max_send_size", "61440"),
    ("btl_vader_segment_size", "33554432"),
];
/// On one machine, nothing but loopback need be listened to.
const LOCAL_SETTINGS: [(&str, &str); 3] =
    [("pml", "ob1"), ("btl", "self,vader"), ("oob_tcp_if_include", "lo")];

pub struct Place {
    pub seat: Seat,
    /// Without it, this machine.
    pub host: Option<String>,
    pub program: String,
}

/// The first place is on this machine.
pub fn launch(places: &[Place]) -> Result<Cluster> {
    let failed = |error: std::io::Error| Error::Refused(format!("cannot start `mpirun`: {error}"));
    let folder = tempfile::Builder::new()
        .prefix("camelot-")
        .permissions(Permissions::from_mode(0o700))
        .tempdir()
        .map_err(failed)?;
    let socket = folder.path().join("line");
    let listener = UnixListener::bind(&socket).map_err(failed)?;
    listener.set_nonblocking(true).map_err(failed)?;
    let mut command = command(places, &socket).map_err(failed)?;
    let mut job = Watched::start(command.spawn().map_err(failed)?, places);
    let line = loop {
        match listener.accept() {
            Ok((line, _)) => break line,
            Err(_) if job.watcher.is_finished() => return Err(Error::Lost(job.loss())),
            Err(_) => thread::sleep(Duration::from_millis(2)),
        }
    };
    drop(folder);
    line.set_nonblocking(false).map_err(failed)?;
    let [watched, greeted] = [line.try_clone(), line.try_clone()];
    let (state, greeted) = (job.state.clone(), greeted.map_err(failed)?);
    lock(&state).line = Some(watched.map_err(failed)?);
    if job.watcher.is_finished() {
        let _ = greeted.shutdown(Shutdown::Both);
    }
    let seats: Vec<_> = places.iter().map(|place| place.seat.clone()).collect();
    let cluster = Cluster::of_job(line, Box::new(job), &seats)?;
    lock(&state).has_started = true;
    Ok(cluster)
}

fn command(places: &[Place], socket: &Path) -> std::io::Result<Command> {
    let mut command = Command::new("mpirun");
    let is_local = places.iter().all(|place| place.host.is_none());
    for (name, value) in SETTINGS.iter().chain(LOCAL_SETTINGS.iter().filter(|_| is_local)) {
        let variable = format!("OMPI_MCA_{name}");
        if std::env::var_os(&variable).is_none() {
            command.env(variable, value);
        }
    }
    command.args(["--oversubscribe", "--bind-to", "none", "--stdin", "none"]);
    for (rank, place) in places.iter().enumerate() {
        command.args((rank > 0).then_some(":"));
        // `--host` takes no user's name.
        let hostfile = socket.with_file_name(format!("host-{rank}"));
        std::fs::write(&hostfile, format!("{}\n", place.host.as_deref().unwrap_or("localhost")))?;
        command.args(["-np", "1", "--hostfile"]).arg(hostfile);
        // The current folder may not exist on another machine.
        command.args(place.host.iter().flat_map(|_| ["--wdir", "/"]));
        command
            .args([&place.program, "node", &rank.to_string()])
            .args((rank == 0).then_some(socket));
    }
    // In a group of its own it is spared the terminal's Ctrl-C, so the run can save first.
    command.process_group(0).stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::piped());
    Ok(command)
}

struct Watched {
    state: Arc<Mutex<State>>,
    watcher: JoinHandle<()>,
}

#[derive(Default)]
struct State {
    /// For each rank, its node's name and its host.
    ranks: Vec<(String, Option<String>)>,
    /// For each rank, how long since it was heard, if it has been.
    silences: Vec<Option<Duration>>,
    complaints: String,
    line: Option<UnixStream>,
    has_started: bool,
    /// When the run hung up, or found the line dead.
    ended: Option<Instant>,
    loss: Option<Loss>,
}

impl Watched {
    fn start(mut child: Child, places: &[Place]) -> Watched {
        let ranks =
            places.iter().map(|place| (place.seat.name.clone(), place.host.clone())).collect();
        let state = Arc::new(Mutex::new(State {
            ranks,
            silences: vec![None; places.len()],
            ..State::default()
        }));
        let listen = |pipe: Box<dyn Read + Send>| {
            let state = state.clone();
            thread::spawn(move || {
                let lines = BufReader::new(pipe).split(b'\n').map_while(std::io::Result::ok);
                lines.for_each(|line| lock(&state).hear(&String::from_utf8_lossy(&line)));
            })
        };
        listen(Box::new(child.stdout.take().expect("it is piped")));
        let (errors, shared) =
            (listen(Box::new(child.stderr.take().expect("it is piped"))), state.clone());
        Watched { state, watcher: thread::spawn(move || watch(child, &shared, &errors)) }
    }

    fn end(&self) {
        lock(&self.state).ended.get_or_insert_with(Instant::now);
        while !self.watcher.is_finished() {
            self.watcher.thread().unpark();
            thread::sleep(Duration::from_millis(2));
        }
    }
}

impl Job for Watched {
    fn loss(&mut self) -> Loss {
        self.end();
        lock(&self.state).loss.clone().expect("the watcher leaves one")
    }
}

impl Drop for Watched {
    fn drop(&mut self) {
        self.end();
    }
}

/// Returns once `mpirun` has gone, with the reason in the state.
fn watch(mut child: Child, state: &Mutex<State>, errors: &JoinHandle<()>) {
    let (mut age, mut verdict) = (Duration::ZERO, None);
    while verdict.is_none() && matches!(child.try_wait(), Ok(None)) {
        let before = Instant::now();
        thread::park_timeout(TICK);
        let tick = before.elapsed().min(2 * TICK);
        age += tick;
        verdict = lock(state).judge(tick, age);
    }
    if verdict.is_some() {
        // It then ends the ranks on every host, and clears its files away.
        let pid = Pid::from_child(&child);
        let _ = (kill_process(pid, Signal::TERM), kill_process(pid, Signal::CONT));
        if !soon(Duration::from_millis(1500), || !matches!(child.try_wait(), Ok(None))) {
            let _ = (kill_process_group(pid, Signal::KILL), child.wait());
        }
    }
    soon(Duration::from_millis(200), || errors.is_finished());
    let mut state = lock(state);
    state.loss = state.blamed().or(verdict).or_else(|| Some(state.unexplained()));
    let _ = state.line.take().map(|line| line.shutdown(Shutdown::Both));
}

fn soon(patience: Duration, mut has_happened: impl FnMut() -> bool) -> bool {
    let start = Instant::now();
    while start.elapsed() < patience {
        if has_happened() {
            return true;
        }
        thread::sleep(Duration::from_millis(2));
    }
    false
}

impl State {
    fn hear(&mut self, line: &str) {
        let rank = line.trim().strip_prefix(HEARTBEAT).and_then(|rank| rank.parse::<usize>().ok());
        match rank.and_then(|rank| self.silences.get_mut(rank)) {
            Some(silence) => *silence = Some(Duration::ZERO),
            None if line.starts_with("-----") || self.complaints.len() > 1 << 16 => {}
            None => self.complaints.extend([line.trim(), " "]),
        }
    }

    /// A reason to end the job, if there is one.
    fn judge(&mut self, tick: Duration, age: Duration) -> Option<Loss> {
        self.silences.iter_mut().flatten().for_each(|silence| *silence += tick);
        let those = |is_meant: &dyn Fn(Option<Duration>) -> bool| -> Vec<usize> {
            (0..self.ranks.len()).filter(|&rank| is_meant(self.silences[rank])).collect()
        };
        if !those(&|silence| silence > Some(LONGEST_SILENCE)).is_empty() {
            // Others that fell silent with it are a beat behind.
            let silent = those(&|silence| silence > Some(LONGEST_SILENCE / 2));
            return Some(self.loss_of(
                &silent,
                &format!("gave no sign of life for {} s", LONGEST_SILENCE.as_secs()),
            ));
        }
        if !self.has_started && age > LONGEST_START + TICK * self.ranks.len() as u32 {
            let unheard = those(&|silence| silence.is_none());
            let advice = "Open MPI needs open TCP ports between all the machines";
            return Some(match unheard.is_empty() {
                true => Loss {
                    nodes: vec![],
                    cause: format!("the nodes cannot reach each other; {advice}"),
                },
                false => self.loss_of(&unheard, &format!("did not start; {advice}")),
            });
        }
        self.ended
            .filter(|ended| ended.elapsed() > Duration::from_secs(2))
            .map(|_| self.unexplained())
    }

    /// The rank that `mpirun` says has died.
    fn blamed(&self) -> Option<Loss> {
        let (rank, rest) =
            self.complaints.split_once("noticed that process rank ")?.1.split_once(' ')?;
        let signal = rest.split_once("exited on ")?.1.split('.').next()?;
        Some(self.loss_of(
            &[rank.parse().ok().filter(|&rank| rank < self.ranks.len())?],
            &format!("died of {signal}"),
        ))
    }

    fn unexplained(&self) -> Loss {
        let words: Vec<_> = self.complaints.split_whitespace().take(100).collect();
        let cause = if words.is_empty() {
            "`mpirun` has ended".into()
        } else {
            format!("`mpirun` has ended: {}", words.join(" "))
        };
        Loss { nodes: vec![], cause }
    }

    fn loss_of(&self, ranks: &[usize], what: &str) -> Loss {
        let described = ranks.iter().map(|&rank| match &self.ranks[rank] {
            (name, Some(host)) => format!("node `{name}` on {host}"),
            (name, None) if name.is_empty() => "the first rank".into(),
            (name, None) => format!("node `{name}`"),
        });
        let cause = format!("{} {what}", described.collect::<Vec<_>>().join(" and "));
        Loss { nodes: ranks.iter().map(|&rank| self.ranks[rank].0.clone()).collect(), cause }
    }
}
