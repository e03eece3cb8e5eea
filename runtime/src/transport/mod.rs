//! How nodes send bytes to each other.

mod channels;
#[cfg(feature = "mpi")]
mod mpi;

use std::collections::VecDeque;
use std::time::{Duration, Instant};

use serde::{Deserialize, Serialize};

pub use self::channels::Channels;
#[cfg(feature = "mpi")]
pub use self::mpi::{Mpi, Session};
use crate::error::{Error, Result};

/// Letters from one node to another arrive in the order in which they were sent.
pub trait Transport: Send {
    fn rank(&self) -> usize;
    fn count(&self) -> usize;
    /// Does not wait for the other node.
    fn send(&mut self, to: usize, lane: Lane, bytes: Vec<u8>);
    /// Moves letters on, and gives one that has arrived or does so within this time.
    fn next(&mut self, patience: Duration) -> Option<Letter>;
}

/// What a letter is about, so that a node can wait for one kind while others arrive.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Lane {
    Cells,
    Order,
    Reply,
    /// The reply to an errand, which is heard after the replies to a later order.
    Errand,
    /// Why a node has given up. It ends every wait.
    Alarm,
}

pub struct Letter {
    pub from: usize,
    pub lane: Lane,
    pub bytes: Vec<u8>,
}

/// A node's end of the transport, with the letters that it has not yet asked for.
pub struct Post {
    transport: Box<dyn Transport>,
    arrived: VecDeque<Letter>,
}

impl Post {
    pub fn new(transport: impl Transport + 'static) -> Post {
        Post { transport: Box::new(transport), arrived: VecDeque::new() }
    }

    pub fn rank(&self) -> usize {
        self.transport.rank()
    }

    pub fn count(&self) -> usize {
        self.transport.count()
    }

    pub fn send(&mut self, to: usize, lane: Lane, bytes: Vec<u8>) {
        self.transport.send(to, lane, bytes);
    }

    /// Large letters move only while this is called.
    pub fn poll(&mut self) {
        self.arrived.extend(std::iter::from_fn(|| self.transport.next(Duration::ZERO)));
    }

    /// Whether cells from all these nodes, each as often as it is named, come within this time,
    /// or else an alarm.
    pub fn awaits(&mut self, senders: &[usize], patience: Duration) -> bool {
        let start = Instant::now();
        loop {
            let has_come = |&from: &usize| {
                let letters = self.arrived.iter();
                letters.filter(|letter| (letter.from, letter.lane) == (from, Lane::Cells)).count()
                    >= senders.iter().filter(|&&sender| sender == from).count()
            };
            if senders.iter().all(has_come) || self.arrived.iter().any(|it| it.lane == Lane::Alarm)
            {
                return true;
            }
            match self.transport.next(patience.saturating_sub(start.elapsed())) {
                Some(letter) => self.arrived.push_back(letter),
                None => return false,
            }
        }
    }

    /// Waits for the next letter in a lane, from one node or from any.
    pub fn receive(&mut self, from: Option<usize>, lane: Lane) -> Result<Letter> {
        let matters = |letter: &Letter| {
            letter.lane == Lane::Alarm
                || letter.lane == lane && from.is_none_or(|from| letter.from == from)
        };
        let mut found =
            self.arrived.iter().position(matters).and_then(|index| self.arrived.remove(index));
        loop {
            match found.take().or_else(|| self.transport.next(Duration::from_secs(3600))) {
                Some(Letter { lane: Lane::Alarm, bytes, .. }) => {
                    return Err(Error::Node(String::from_utf8_lossy(&bytes).into()));
                }
                Some(letter) if matters(&letter) => return Ok(letter),
                other => self.arrived.extend(other),
            }
        }
    }

    /// Keeps the other nodes from waiting for this one.
    pub fn raise_alarm(&mut self, cause: &str) {
        let rank = self.rank();
        for other in (0..self.count()).filter(|&other| other != rank) {
            self.send(other, Lane::Alarm, cause.into());
        }
    }
}

impl Drop for Post {
    fn drop(&mut self) {
        if std::thread::panicking() {
            self.raise_alarm("a node has stopped on a bug in camelot");
        }
    }
}
