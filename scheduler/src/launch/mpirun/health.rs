//! Works out from the output of `mpirun` which rank has failed, and how.
//!
//! Every rank prints a heartbeat, which `mpirun` forwards on its standard output. That route needs
//! neither the first rank nor MPI's own messages, so it tells which rank has gone silent.

use std::time::Duration;

use camelot_runtime::Loss;

use super::command::RankSpec;
use crate::launch::rank::{HEARTBEAT, REFUSAL};

const SILENCE_LIMIT: Duration = Duration::from_secs(5);
/// The time that a job has to start, and what each rank adds to that.
const START_LIMIT: Duration = Duration::from_secs(15);
const START_LIMIT_PER_RANK: Duration = Duration::from_millis(20);
/// The most bytes that are kept of the output other than heartbeats.
const MOST_MESSAGE_BYTES: usize = 1 << 16;

/// What is known of a job's ranks. It has no clock: [`Health::advance`] tells it the time.
pub struct Health {
    ranks: Vec<RankHealth>,
    age: Duration,
    /// The output other than heartbeats, as one line.
    messages: String,
    /// Why a rank says that it cannot join the job.
    refusal: Option<String>,
    start_timed_out: bool,
}

struct RankHealth {
    name: String,
    host: Option<String>,
    /// The time since its last heartbeat, or `None` before its first.
    silence: Option<Duration>,
}

/// Why a job ended.
#[derive(Clone)]
pub struct JobExit {
    pub loss: Loss,
    pub kind: JobExitKind,
}

#[derive(Clone)]
pub enum JobExitKind {
    /// A process died or hung, which need not happen again.
    Died,
    /// `mpirun` was killed or stopped from outside, which says nothing of the job.
    Interrupted,
    /// The time to start ran out.
    StartTimedOut,
    /// A rank gave this reason why it cannot join the job.
    Refused(String),
}

impl Health {
    pub fn new(ranks: &[RankSpec]) -> Health {
        let ranks = ranks.iter().map(|rank| RankHealth {
            name: rank.config.name.clone(),
            host: rank.host.clone(),
            silence: None,
        });
        Health {
            ranks: ranks.collect(),
            age: Duration::ZERO,
            messages: String::new(),
            refusal: None,
            start_timed_out: false,
        }
    }

    /// Takes in a line that `mpirun` has printed.
    pub fn read_line(&mut self, line: &str) {
        if let Some(cause) = line.strip_prefix(REFUSAL) {
            self.refusal = Some(cause.into());
        }
        let rank = line.trim().strip_prefix(HEARTBEAT).and_then(|rank| rank.parse::<usize>().ok());
        if let Some(rank) = rank.and_then(|rank| self.ranks.get_mut(rank)) {
            rank.silence = Some(Duration::ZERO);
        } else if !line.starts_with("-----") && self.messages.len() <= MOST_MESSAGE_BYTES {
            self.messages.extend([line.trim(), " "]);
        }
    }

    /// Lets time pass, and returns a reason to end the job if there now is one.
    pub fn advance(&mut self, elapsed: Duration, has_started: bool) -> Option<Loss> {
        self.age += elapsed;
        for silence in self.ranks.iter_mut().filter_map(|rank| rank.silence.as_mut()) {
            *silence += elapsed;
        }
        if self.ranks.iter().any(|rank| rank.silence > Some(SILENCE_LIMIT)) {
            // Other ranks that fell silent at the same time may be a heartbeat behind.
            let silent = self.ranks.iter().filter(|rank| rank.silence > Some(SILENCE_LIMIT / 2));
            let what = format!("gave no sign of life for {} s", SILENCE_LIMIT.as_secs());
            return Some(loss_of(&silent.collect::<Vec<_>>(), &what));
        }
        if has_started || self.age <= START_LIMIT + START_LIMIT_PER_RANK * self.ranks.len() as u32 {
            return None;
        }
        self.start_timed_out = true;
        let advice = "Open MPI needs open TCP ports between all the machines";
        let unheard: Vec<_> = self.ranks.iter().filter(|rank| rank.silence.is_none()).collect();
        Some(if unheard.is_empty() {
            Loss {
                cause: format!("the nodes cannot reach each other; {advice}"),
                ..Loss::default()
            }
        } else {
            loss_of(&unheard, &format!("did not start; {advice}"))
        })
    }

    /// Explains a job that has ended. `reason` is why the watcher ended it, if it did.
    pub fn ending(&self, reason: Option<Loss>) -> JobExit {
        let death = self.reported_death();
        let kind = match &self.refusal {
            Some(cause) => JobExitKind::Refused(cause.clone()),
            None if self.start_timed_out && death.is_none() => JobExitKind::StartTimedOut,
            None => JobExitKind::Died,
        };
        JobExit { loss: death.or(reason).unwrap_or_else(|| self.unexplained_loss()), kind }
    }

    /// A loss that names no node, and quotes what `mpirun` has said.
    pub fn unexplained_loss(&self) -> Loss {
        let words: Vec<_> = self.messages.split_whitespace().take(100).collect();
        let cause = if words.is_empty() {
            "`mpirun` has ended".into()
        } else {
            format!("`mpirun` has ended: {}", words.join(" "))
        };
        Loss { cause, ..Loss::default() }
    }

    /// The loss of the rank that `mpirun` says has died.
    fn reported_death(&self) -> Option<Loss> {
        let (rank, rest) =
            self.messages.split_once("noticed that process rank ")?.1.split_once(' ')?;
        let signal = rest.split_once("exited on ")?.1.split('.').next()?;
        let rank = self.ranks.get(rank.parse::<usize>().ok()?)?;
        Some(loss_of(&[rank], &format!("died of {signal}")))
    }
}

/// `what` ends a sentence whose subject is these ranks.
fn loss_of(ranks: &[&RankHealth], what: &str) -> Loss {
    let described = ranks.iter().map(|RankHealth { name, host, .. }| match host {
        Some(host) => format!("node `{name}` on {host}"),
        None if name.is_empty() => "the first rank".into(),
        None => format!("node `{name}`"),
    });
    let cause = format!("{} {what}", described.collect::<Vec<_>>().join(" and "));
    Loss { nodes: ranks.iter().map(|rank| rank.name.clone()).collect(), cause, is_lasting: false }
}
