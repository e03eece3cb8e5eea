//! How nodes send bytes to each other.

mod channels;
#[cfg(feature = "mpi")]
mod mpi;
mod traffic;

use std::collections::VecDeque;
use std::time::{Duration, Instant};

use serde::{Deserialize, Serialize};

pub use self::channels::Channels;
#[cfg(feature = "mpi")]
pub use self::mpi::{Mpi, Session};
pub use self::traffic::{Purpose, Traffic, TrafficMeter};
use crate::error::{NodeFailure, Result};

/// Messages from one node to another arrive in the order in which they were sent.
pub trait Transport: Send {
    fn rank(&self) -> usize;
    fn count(&self) -> usize;
    /// Does not wait for the other node.
    fn send(&mut self, to: usize, tag: Tag, bytes: Vec<u8>);
    /// Moves messages on, and gives one that has arrived or does so within this time.
    fn next(&mut self, patience: Duration) -> Option<Message>;
}

/// What a message is about, so that a node can wait for one kind while others arrive.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Tag {
    Cells,
    /// Parts of reductions, between replicas of steering.
    Reduced,
    Order,
    Reply,
    /// The reply to a piggybacked request, which is heard after the replies to a later order.
    Piggybacked,
    /// Why a node has given up. It ends every wait.
    Failure,
    /// Cells for a checkpoint in a buddy's memory, which travel between halos.
    Backup,
}

pub struct Message {
    pub from: usize,
    pub tag: Tag,
    pub bytes: Vec<u8>,
}

/// A node's end of the transport, with the messages that it has not yet asked for.
pub struct Endpoint {
    transport: Box<dyn Transport>,
    arrived: VecDeque<Message>,
    /// Backups wait apart, since there are many and every search would pass them.
    backups: VecDeque<Message>,
    paced: Option<PacedMessages>,
    pub meter: TrafficMeter,
    /// The failure of another node, once it has ended a wait.
    pub heard: Option<NodeFailure>,
}

/// Backups that go out little by little, so that halos do not queue behind them.
pub struct PacedMessages {
    pub to: usize,
    pub messages: VecDeque<Vec<u8>>,
    /// The bytes a second, and the time at which the next message may go.
    pub rate: f64,
    pub due: Instant,
}

impl Endpoint {
    pub fn new(transport: impl Transport + 'static) -> Endpoint {
        let (arrived, backups, meter) = Default::default();
        Endpoint {
            transport: Box::new(transport),
            arrived,
            backups,
            paced: None,
            meter,
            heard: None,
        }
    }

    pub fn rank(&self) -> usize {
        self.transport.rank()
    }

    pub fn count(&self) -> usize {
        self.transport.count()
    }

    pub fn send(&mut self, to: usize, tag: Tag, bytes: Vec<u8>) {
        self.meter.count(tag, bytes.len());
        self.transport.send(to, tag, bytes);
    }

    /// Large messages move only while this is called.
    pub fn poll(&mut self) {
        while let Some(message) = self.transport.next(Duration::ZERO) {
            self.hold(message);
        }
    }

    fn hold(&mut self, message: Message) {
        match message.tag {
            Tag::Backup => self.backups.push_back(message),
            _ => self.arrived.push_back(message),
        }
    }

    pub fn send_paced(&mut self, messages: PacedMessages) {
        self.paced = Some(messages);
    }

    /// Sends the paced messages that are due, or all that are left.
    pub fn release_paced(&mut self, all: bool) {
        let Some(PacedMessages { to, messages, rate, due }) = &mut self.paced else { return };
        let now = Instant::now();
        while let Some(bytes) = messages.pop_front_if(|_| all || *due <= now) {
            *due += Duration::from_secs_f64(bytes.len() as f64 / *rate);
            self.meter.count(Tag::Backup, bytes.len());
            self.transport.send(*to, Tag::Backup, bytes);
        }
        self.paced.take_if(|paced| paced.messages.is_empty());
    }

    /// Whether cells from all these nodes, each as often as it is named, come within this time,
    /// or else a failure.
    pub fn awaits(&mut self, senders: &[usize], patience: Duration) -> bool {
        let start = Instant::now();
        loop {
            let has_come = |&from: &usize| {
                let messages = self.arrived.iter();
                messages.filter(|message| (message.from, message.tag) == (from, Tag::Cells)).count()
                    >= senders.iter().filter(|&&sender| sender == from).count()
            };
            if senders.iter().all(has_come) || self.arrived.iter().any(|it| it.tag == Tag::Failure)
            {
                return true;
            }
            match self.transport.next(patience.saturating_sub(start.elapsed())) {
                Some(message) => self.hold(message),
                None => return false,
            }
        }
    }

    /// Waits for the next message with a tag, from one node or from any.
    pub fn receive(&mut self, from: Option<usize>, tag: Tag) -> Result<Message> {
        let matters = |message: &Message| {
            message.tag == Tag::Failure
                || message.tag == tag && from.is_none_or(|from| message.from == from)
        };
        let take = |held: &mut VecDeque<Message>| held.remove(held.iter().position(matters)?);
        let mut found = take(&mut self.arrived);
        if found.is_none() && tag == Tag::Backup {
            found = take(&mut self.backups);
        }
        loop {
            match found.take().or_else(|| self.transport.next(Duration::from_secs(3600))) {
                Some(Message { tag: Tag::Failure, bytes, .. }) => {
                    let failure = postcard::from_bytes(&bytes).unwrap_or(NodeFailure::OtherBuild);
                    return Err(self.heard.insert(failure).clone().into());
                }
                Some(message) if matters(&message) => {
                    self.meter.count(tag, message.bytes.len());
                    return Ok(message);
                }
                other => other.into_iter().for_each(|message| self.hold(message)),
            }
        }
    }

    /// Keeps the other nodes from waiting for this one.
    pub fn broadcast_failure(&mut self, failure: &NodeFailure) {
        let rank = self.rank();
        for other in (0..self.count()).filter(|&other| other != rank) {
            self.send_failure(other, failure);
        }
    }

    pub fn send_failure(&mut self, to: usize, failure: &NodeFailure) {
        self.send(to, Tag::Failure, postcard::to_stdvec(failure).expect("it is plain data"));
    }
}

impl Drop for Endpoint {
    fn drop(&mut self) {
        if std::thread::panicking() {
            self.broadcast_failure(&NodeFailure::Panicked);
        }
    }
}
