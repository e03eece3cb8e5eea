//! The nodes of a run inside one process. The first runs on the caller's thread.

use std::sync::Arc;
use std::sync::mpsc::{Receiver, Sender, channel};
use std::thread::JoinHandle;

use carpet_lang::World;
use carpet_lang::ir::Model;

use crate::command::{Command, Reply};
use crate::error::Result;
use crate::geometry::Partition;
use crate::node::Node;
use crate::pool::{receive, spawn};
use crate::transport::{Channels, gone};

pub struct Cluster {
    first: Option<Node>,
    others: Vec<Remote>,
}

struct Remote {
    commands: Sender<Arc<Command>>,
    replies: Receiver<Result<Reply>>,
    thread: JoinHandle<()>,
}

impl Cluster {
    pub fn start(
        model: &Arc<Model>,
        world: &World,
        partition: &Partition,
        threads: usize,
    ) -> Result<Cluster> {
        let mut cluster = Cluster { first: None, others: Vec::new() };
        for transport in Channels::connect(partition.parts().len()) {
            let mut node = Node::new(
                model.clone(),
                world.clone(),
                partition.clone(),
                threads,
                Box::new(transport),
            )?;
            if cluster.first.is_none() {
                cluster.first = Some(node);
                continue;
            }
            let ((commands, inbox), (outbox, replies)) = (channel::<Arc<Command>>(), channel());
            let thread = spawn(move || {
                // A node that fails goes away, so that none waits for its halos.
                while let Some(command) = receive(&inbox) {
                    let reply = node.execute(&command);
                    if (reply.is_err(), outbox.send(reply).is_err()) != (false, false) {
                        break;
                    }
                }
            })?;
            cluster.others.push(Remote { commands, replies, thread });
        }
        Ok(cluster)
    }

    /// Each node's reply, in order.
    pub fn call(&mut self, command: Command) -> Result<Vec<Reply>> {
        let command = Arc::new(command);
        for other in &self.others {
            // A node that is gone shows when its reply is missing.
            let _ = other.commands.send(command.clone());
        }
        let first = self.first.as_mut().ok_or(gone(0))?.execute(&command);
        if first.is_err() {
            self.first = None;
        }
        let others = self
            .others
            .iter()
            .zip(1..)
            .map(|(other, rank)| receive(&other.replies).ok_or_else(|| gone(rank))?);
        [first].into_iter().chain(others).collect::<Vec<_>>().into_iter().collect()
    }
}

impl Drop for Cluster {
    fn drop(&mut self) {
        self.first = None;
        let threads: Vec<_> = self.others.drain(..).map(|other| other.thread).collect();
        threads.into_iter().for_each(|thread| drop(thread.join()));
    }
}
