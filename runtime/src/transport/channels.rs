//! The transport between nodes inside one process.

use std::sync::Arc;
use std::sync::mpsc::{Receiver, Sender, channel};
use std::time::Duration;

use super::{Message, Tag, Transport};

pub struct Channels {
    rank: usize,
    inboxes: Arc<[Sender<Message>]>,
    inbox: Receiver<Message>,
}

impl Channels {
    /// One for each of `count` nodes.
    pub fn connect(count: usize) -> impl Iterator<Item = Channels> {
        let (senders, receivers): (Vec<_>, Vec<_>) = (0..count).map(|_| channel()).unzip();
        let inboxes: Arc<[_]> = senders.into();
        let nodes = receivers.into_iter().enumerate();
        nodes.map(move |(rank, inbox)| Channels { rank, inboxes: inboxes.clone(), inbox })
    }
}

impl Transport for Channels {
    fn rank(&self) -> usize {
        self.rank
    }

    fn count(&self) -> usize {
        self.inboxes.len()
    }

    fn send(&mut self, to: usize, tag: Tag, bytes: Vec<u8>) {
        // A node that is gone has broadcast its failure.
        let _ = self.inboxes[to].send(Message { from: self.rank, tag, bytes });
    }

    fn next(&mut self, patience: Duration) -> Option<Message> {
        camelot_engine::system::receive_within(&self.inbox, patience)
    }
}
