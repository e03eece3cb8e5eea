//! How nodes pass their edges to each other.

use std::sync::mpsc::{Receiver, Sender, channel};

use crate::error::{Error, Result};

/// Messages between two nodes arrive in the order in which they were sent.
pub trait Transport: Send {
    fn rank(&self) -> usize;
    /// Does not wait for the other node.
    fn send(&mut self, to: usize, message: Vec<u8>) -> Result<()>;
    fn receive(&mut self, from: usize) -> Result<Vec<u8>>;
}

/// Between nodes inside one process.
pub struct Channels {
    rank: usize,
    senders: Vec<Sender<Vec<u8>>>,
    receivers: Vec<Receiver<Vec<u8>>>,
}

impl Channels {
    /// One for each of `count` nodes.
    pub fn connect(count: usize) -> Vec<Channels> {
        let mut nodes: Vec<_> =
            (0..count).map(|rank| Channels { rank, senders: vec![], receivers: vec![] }).collect();
        for from in 0..count {
            for to in 0..count {
                let (sender, receiver) = channel();
                nodes[from].senders.push(sender);
                nodes[to].receivers.push(receiver);
            }
        }
        nodes
    }
}

impl Transport for Channels {
    fn rank(&self) -> usize {
        self.rank
    }

    fn send(&mut self, to: usize, message: Vec<u8>) -> Result<()> {
        self.senders[to].send(message).map_err(|_| gone(to))
    }

    fn receive(&mut self, from: usize) -> Result<Vec<u8>> {
        crate::pool::receive(&self.receivers[from]).ok_or_else(|| gone(from))
    }
}

pub fn gone(node: usize) -> Error {
    Error::Node(format!("node {node} has stopped"))
}
