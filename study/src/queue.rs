//! A thread for each team, which runs one member after another on the same nodes.

use std::collections::BTreeMap;
use std::sync::atomic::Ordering;
use std::sync::mpsc::{Receiver, RecvTimeoutError, Sender, channel};
use std::sync::{Arc, Mutex};
use std::thread::JoinHandle;
use std::time::Duration;

use camelot_run::{Error, Result};
use camelot_scheduler::Nodes;

use crate::member::{MeasureFn, Member};
use crate::outcome::Outcome;
use crate::study::{Study, StudyEvent};

/// A team gives up when its nodes have failed for so many members in a row.
const MOST_FAILURES_IN_A_ROW: usize = 2;
/// A member has failed when so many teams have been lost with it.
const MOST_LOSSES: usize = 4;
/// For each team, so many members may get ahead of the oldest that is not done. They wait on disk.
const MOST_AHEAD: usize = 500;

pub struct MemberQueue {
    study: Study,
    queue: Option<Sender<Member>>,
    reports: Receiver<(Member, Result<Outcome>)>,
    workers: Vec<JoinHandle<()>>,
    /// Whether members may be running.
    is_busy: bool,
}

impl MemberQueue {
    pub fn new(
        study: &Study,
        teams: Vec<Option<Nodes>>,
        measure_run: Arc<MeasureFn>,
        is_muted: bool,
    ) -> Result<MemberQueue> {
        let ((queue, waiting), (outbox, reports)) = (channel::<Member>(), channel());
        let waiting = Arc::new(Mutex::new(waiting));
        let mut study = study.clone();
        study.project.settings.threads.get_or_insert(1);
        let mut member_queue =
            MemberQueue { study, queue: Some(queue), reports, workers: Vec::new(), is_busy: false };
        for team in teams {
            let (study, waiting) = (member_queue.study.clone(), waiting.clone());
            let (outbox, measure_run) = (outbox.clone(), measure_run.clone());
            member_queue.workers.push(camelot_runtime::spawn(move || {
                let (mut warm_cluster, mut failures) = (None, 0);
                while failures < MOST_FAILURES_IN_A_ROW && !study.stop.load(Ordering::Relaxed) {
                    let Some(member) = waiting.lock().ok().and_then(|it| it.recv().ok()) else {
                        break;
                    };
                    let outcome =
                        member.run(&study, is_muted, &team, &mut warm_cluster, &*measure_run);
                    failures =
                        if matches!(outcome, Err(Error::Nodes(_))) { failures + 1 } else { 0 };
                    let _ = outbox.send((member, outcome));
                }
            })?);
        }
        Ok(member_queue)
    }

    /// Runs these members, and hands each outcome over as it comes. `receive` is also called, with
    /// none, a few times a second.
    pub fn run(
        &mut self,
        members: impl Iterator<Item = Member>,
        mut receive: impl FnMut(Option<(usize, Outcome)>) -> Result,
    ) -> Result {
        // For each pending member, the number of teams that have been lost with it.
        let (mut members, mut pending) = (members.peekable(), BTreeMap::new());
        let mut last_loss = String::new();
        self.is_busy = true;
        while !pending.is_empty() || members.peek().is_some() {
            if self.study.stop.load(Ordering::Relaxed) {
                self.queue = None;
            }
            // Enough wait for the teams to stay busy while this thread has no core.
            while let Some(member) = members.next_if(|next| {
                let is_near =
                    |oldest: &usize| next.number < oldest + MOST_AHEAD * self.workers.len();
                pending.len() < 8 * self.workers.len() && pending.keys().next().is_none_or(is_near)
            }) {
                pending.insert(member.number, 0);
                self.enqueue(member);
            }
            match self.reports.recv_timeout(Duration::from_millis(100)) {
                Ok((member, Ok(outcome))) => {
                    pending.remove(&member.number);
                    receive(Some((member.number, outcome)))?
                }
                Ok((member, Err(Error::Nodes(cause))))
                    if pending[&member.number] + 1 == MOST_LOSSES =>
                {
                    pending.remove(&member.number);
                    receive(Some((member.number, Outcome::failure(cause))))?
                }
                Ok((member, Err(Error::Nodes(cause)))) => {
                    (self.study.reporter)(StudyEvent::TeamLost(&format!(
                        "member {}: {cause}",
                        member.number
                    )));
                    pending.entry(member.number).and_modify(|losses| *losses += 1);
                    last_loss = cause;
                    self.enqueue(member);
                }
                Ok((member, Err(Error::System(cause)))) => {
                    return Err(Error::System(format!("member {}: {cause}", member.number)));
                }
                Ok((_, Err(_))) | Err(RecvTimeoutError::Timeout) => receive(None)?,
                Err(_) if self.study.stop.load(Ordering::Relaxed) => {
                    return Err(Error::Interrupted("the same command goes on from here".into()));
                }
                Err(_) => {
                    return Err(Error::Nodes(format!("no nodes are left; the last: {last_loss}")));
                }
            }
            // A worker that has panicked would leave its member pending for ever.
            for worker in self.workers.extract_if(.., |worker| worker.is_finished()) {
                worker.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic));
            }
        }
        self.is_busy = false;
        Ok(())
    }

    fn enqueue(&self, member: Member) {
        // If no team is left, the missing report says so.
        let _ = self.queue.as_ref().map(|queue| queue.send(member));
    }
}

impl Drop for MemberQueue {
    fn drop(&mut self) {
        self.study.stop.fetch_or(self.is_busy, Ordering::Relaxed);
        self.queue = None;
        self.workers.drain(..).for_each(|worker| drop(worker.join()));
    }
}
