//! Nodes inside one process.

use std::sync::Arc;
use std::sync::mpsc::{Receiver, Sender, channel};
use std::thread::JoinHandle;

use super::{Nodes, Order};
use crate::error::{NodeFailure, Result};
use crate::protocol::{Command, Replies, Reply};
use crate::transport::{Channels, Endpoint};
use crate::worker::Worker;
use camelot_engine::system::{receive, spawn};

pub struct Threads(Vec<Place>);

enum Place {
    /// On the caller's thread, which saves a small grid two wake-ups on every call.
    Here(Box<Worker>),
    Apart {
        commands: Sender<Arc<Command>>,
        replies: Receiver<Result<Reply>>,
        thread: JoinHandle<()>,
    },
}

impl Threads {
    pub fn start(count: usize, first_is_caller: bool) -> Result<Threads> {
        let mut threads = Threads(Vec::new());
        for transport in Channels::connect(count) {
            let mut worker = Worker::new(Endpoint::new(transport));
            if first_is_caller && threads.0.is_empty() {
                threads.0.push(Place::Here(worker.into()));
                continue;
            }
            let ((commands, inbox), (outbox, replies)) = (channel::<Arc<Command>>(), channel());
            let thread = spawn(move || {
                while let Some(command) = receive(&inbox) {
                    let _ = outbox.send(worker.execute(&command));
                }
            })?;
            threads.0.push(Place::Apart { commands, replies, thread });
        }
        Ok(threads)
    }
}

impl Nodes for Threads {
    fn here(&mut self, rank: usize) -> Option<&mut Worker> {
        if let Place::Here(worker) = &mut self.0[rank] { Some(worker) } else { None }
    }

    fn call(&mut self, order: Order, piggybacked: Vec<Order>) -> Result<Replies> {
        let tasks = || {
            let orders = piggybacked.iter().chain([&order]);
            orders.flat_map(|order| order.ranks.iter().map(|&rank| (rank, &order.command)))
        };
        for (rank, command) in tasks() {
            if let Place::Apart { commands, .. } = &self.0[rank] {
                // A node that is gone shows when its reply is missing.
                let _ = commands.send(command.clone());
            }
        }
        let mut own = Vec::new();
        if let Some(Place::Here(worker)) = self.0.first_mut() {
            own.extend(tasks().filter(|task| task.0 == 0).map(|task| worker.execute(task.1)));
        }
        let mut own = own.into_iter();
        let mut joined = |order: &Order| {
            let mut all = Reply::Done;
            for &rank in &order.ranks {
                let reply = match &self.0[rank] {
                    Place::Here(_) => own.next(),
                    Place::Apart { replies, .. } => receive(replies),
                };
                all.join(reply.ok_or(NodeFailure::Stopped { rank })??);
            }
            Ok(all)
        };
        let piggybacked = piggybacked.iter().map(&mut joined).collect::<Result<_>>()?;
        Ok(Replies { piggybacked, own: joined(&order)? })
    }
}

impl Drop for Threads {
    fn drop(&mut self) {
        let threads = self.0.drain(..).filter_map(|place| match place {
            Place::Here(_) => None,
            Place::Apart { thread, .. } => Some(thread),
        });
        threads.collect::<Vec<_>>().into_iter().for_each(|thread| drop(thread.join()));
    }
}
