//! Watches over an MPI job.
//!
//! Every rank prints a heartbeat, which `mpirun` brings here on its standard output. That takes
//! nothing of the first rank or of MPI's own messages, so it tells which rank has gone quiet.

use std::io::{BufRead, BufReader, Read};
use std::net::Shutdown;
use std::os::unix::net::UnixStream;
use std::process::Child;
use std::sync::{Arc, Mutex};
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};

use camelot_runtime::{Error, Job, Loss, remove_abandoned_folders};
use rustix::process::{Pid, Signal, kill_process, kill_process_group};

use super::Place;
use super::command::JobFiles;
use crate::launch::rank::{HEARTBEAT, REFUSAL};
use crate::sync::lock;

const TICK: Duration = Duration::from_millis(20);
/// Silence is counted in ticks, so that a supervisor that was itself stopped blames nobody.
const LONGEST_SILENCE: Duration = Duration::from_secs(5);
const LONGEST_START: Duration = Duration::from_secs(15);

/// A running `mpirun`. Dropping it ends the job.
pub struct Watched {
    state: Arc<Mutex<State>>,
    watcher: JoinHandle<()>,
    _files: JobFiles,
}

/// The launcher's view of a job that it has handed over.
pub struct Progress(Arc<Mutex<State>>);

/// Why a job did not start.
pub enum Ending {
    /// A process has died or hangs, which need not happen again.
    Died(Loss),
    /// Its time to start has run out.
    NeverStarted(Loss),
    Refused(Error),
}

#[derive(Default)]
struct State {
    /// For each rank, its node's name and its host.
    ranks: Vec<(String, Option<String>)>,
    /// For each rank, how long since it was heard, if it has been.
    silences: Vec<Option<Duration>>,
    complaints: String,
    line: Option<UnixStream>,
    /// Why a rank says that it cannot be one.
    refusal: Option<String>,
    has_started: bool,
    is_overdue: bool,
    /// When the run hung up, or found the line dead.
    ended: Option<Instant>,
    loss: Option<Loss>,
}

impl Watched {
    pub fn start(mut child: Child, places: &[Place], files: JobFiles) -> Watched {
        let ranks =
            places.iter().map(|place| (place.config.name.clone(), place.host.clone())).collect();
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
        let listeners = [
            listen(Box::new(child.stdout.take().expect("it is piped"))),
            listen(Box::new(child.stderr.take().expect("it is piped"))),
        ];
        let shared = state.clone();
        let watcher = thread::spawn(move || watch(child, &shared, &listeners));
        Watched { state, watcher, _files: files }
    }

    pub fn has_ended(&self) -> bool {
        self.watcher.is_finished()
    }

    pub fn ending(mut self) -> Ending {
        self.progress().classify(self.loss())
    }

    /// Wakes whoever waits on this line to the first rank, once the job has ended.
    pub fn shut_down_at_end(&self, line: UnixStream) {
        let mut state = lock(&self.state);
        match state.loss {
            Some(_) => drop(line.shutdown(Shutdown::Both)),
            None => state.line = Some(line),
        }
    }

    pub fn progress(&self) -> Progress {
        Progress(self.state.clone())
    }

    fn end(&self) {
        lock(&self.state).ended.get_or_insert_with(Instant::now);
        while !self.watcher.is_finished() {
            self.watcher.thread().unpark();
            thread::sleep(Duration::from_millis(2));
        }
    }
}

impl Progress {
    pub fn mark_started(&self) {
        lock(&self.0).has_started = true;
    }

    pub fn classify(&self, loss: Loss) -> Ending {
        let state = lock(&self.0);
        match &state.refusal {
            Some(cause) => Ending::Refused(Error::Refused(cause.clone())),
            None if state.is_overdue && state.blamed().is_none() => Ending::NeverStarted(loss),
            None => Ending::Died(loss),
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
        // Ranks that were killed have left theirs.
        remove_abandoned_folders();
    }
}

/// Returns once `mpirun` has gone, with the reason in the state.
fn watch(mut child: Child, state: &Mutex<State>, listeners: &[JoinHandle<()>]) {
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
    soon(Duration::from_millis(200), || listeners.iter().all(JoinHandle::is_finished));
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
        if let Some(cause) = line.strip_prefix(REFUSAL) {
            self.refusal = Some(cause.into());
        }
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
            self.is_overdue = true;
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
