//! Nodes that are the ranks of an MPI job.
//!
//! An order spreads from the first rank down a tree of the ranks that it concerns, and their
//! replies are joined on the way back up. A branch holds consecutive boxes, so it can fold its
//! part of each reduction.

use std::os::unix::net::UnixStream;
use std::process::Child;

use serde::Serialize;
use serde::de::DeserializeOwned;

use super::remote::{Answer, Request, decode, read_frame, write_frame};
use super::{BRANCHES, Cluster, Nodes, Order};
use crate::error::{Error, Result};
use crate::protocol::{Command, NodeConfig, Replies, Reply};
use crate::transport::{Endpoint, Mpi, Session, Tag};
use crate::worker::Worker;
use camelot_engine::system::{SHARED_MEMORY, TemporaryFolder, remove_abandoned_folders};

/// An order with the tag for its reply, or else the end of the run.
type Dispatch = Option<(Order, Tag)>;

/// This process's place in its job. Dropping the first rank ends the others.
pub struct Rank {
    worker: Worker,
    /// A job in which a node has failed cannot end in order, since others may wait for its cells.
    /// So this is forgotten then, and the launcher ends the job when a process leaves.
    session: Option<Session>,
    shared_memory: Option<TemporaryFolder>,
    /// Removes that folder, with the backups in it, if this process is killed.
    remover: Option<Child>,
}

impl Rank {
    /// `expected` is the number of ranks that the launcher says it has started. A rank that
    /// `is_replaceable` keeps backups for its successors.
    pub fn join(expected: usize, is_replaceable: bool) -> Result<Rank> {
        remove_abandoned_folders();
        let shared_memory = TemporaryFolder::inside(SHARED_MEMORY.as_ref()).ok();
        let folder = shared_memory.as_ref().map(TemporaryFolder::path);
        // Some of MPI's transports do not bear a fork once they have started.
        let remover = shared_memory
            .as_ref()
            .filter(|_| is_replaceable)
            .and_then(|it| it.start_remover().ok());
        let (session, transport) = Mpi::join(expected, folder)?;
        let mut worker = Worker::new(Endpoint::new(transport));
        worker.backups.folder = folder.filter(|_| remover.is_some()).map(Into::into);
        Ok(Rank { worker, session: Some(session), shared_memory, remover })
    }

    /// Gives every rank the first one's value. All must call it, before any order.
    pub fn broadcast<T: Serialize + DeserializeOwned>(&mut self, value: T) -> Result<T> {
        if self.number() > 0 {
            return decode(&self.worker.endpoint.receive(Some(0), Tag::Order)?.bytes);
        }
        for other in 1..self.count() {
            self.worker.endpoint.send(other, Tag::Order, encode(&value));
        }
        Ok(value)
    }

    /// Gives the first rank every rank's value, and the others none. All must call it, before any
    /// order.
    pub fn gather<T: Serialize + DeserializeOwned>(&mut self, value: T) -> Result<Vec<T>> {
        if self.number() > 0 {
            self.worker.endpoint.send(0, Tag::Reply, encode(&value));
            return Ok(Vec::new());
        }
        let others = (1..self.count()).map(|other| self.hear(other, Tag::Reply));
        std::iter::once(Ok(value)).chain(others).collect()
    }

    pub fn number(&self) -> usize {
        self.worker.endpoint.rank()
    }

    pub fn count(&self) -> usize {
        self.worker.endpoint.count()
    }

    /// For every rank but the first: carries out orders until the run ends.
    pub fn serve(mut self) {
        let mut turn = || -> Result<bool> {
            let message = self.worker.endpoint.receive(None, Tag::Order)?;
            let Some((order, tag)) = decode::<Dispatch>(&message.bytes)? else { return Ok(false) };
            let reply = self.carry_out(&order)?;
            self.worker.endpoint.send(message.from, tag, encode(&reply));
            self.count_traffic(&order, true);
            Ok(true)
        };
        loop {
            match turn() {
                Ok(true) => {}
                Ok(false) => return,
                Err(error) => {
                    // The first rank says why, and its end is the end of the job.
                    self.worker.endpoint.send_failure(0, &error.into_failure());
                    loop {
                        let _ = self.worker.endpoint.receive(None, Tag::Failure);
                    }
                }
            }
        }
    }

    /// For the first rank: the job as the nodes of a run in this process.
    pub fn lead(self, configs: &[NodeConfig]) -> Result<Cluster> {
        Cluster::greet(Box::new(self), configs)
    }

    /// For the first rank: lends the job to the process at the other end, until that hangs up.
    pub fn relay(&mut self, mut line: UnixStream) {
        while let Ok(frame) = read_frame(&mut line) {
            let reply = decode::<Request>(&frame).and_then(|(order, piggybacked)| {
                drop(frame);
                self.call(order, piggybacked)
            });
            if write_frame::<Answer>(&mut line, &reply.map_err(Error::into_failure)).is_err() {
                break;
            }
        }
    }

    fn carry_out(&mut self, order: &Order) -> Result<Reply> {
        let rank = self.number();
        let own = order.ranks.iter().position(|&each| each == rank);
        let length = (order.ranks.len() - usize::from(own.is_some())).div_ceil(BRANCHES).max(1);
        let sides = order.ranks.split(|&each| each == rank);
        let branches: Vec<Vec<_>> = sides.map(|side| side.chunks(length).collect()).collect();
        for &branch in branches.iter().flatten() {
            self.pass_on(branch, order, Tag::Reply);
        }
        let mut own = own.map(|_| self.worker.execute(&order.command)).transpose()?;
        let mut all = Reply::default();
        for side in branches {
            for branch in side {
                all.join(self.hear(branch[0], Tag::Reply)?);
            }
            all.join(own.take().unwrap_or_default());
        }
        Ok(all)
    }

    fn pass_on(&mut self, branch: &[usize], order: &Order, tag: Tag) {
        let order = Order { ranks: branch.into(), command: order.command.clone() };
        self.worker.endpoint.send(branch[0], Tag::Order, encode(&Some((order, tag))));
    }

    fn hear<T: DeserializeOwned>(&mut self, rank: usize, tag: Tag) -> Result<T> {
        decode(&self.worker.endpoint.receive(Some(rank), tag)?.bytes)
    }

    fn call_with(&mut self, order: &Order, piggybacked: &[Order]) -> Result<Replies> {
        for request in piggybacked {
            piggybacked_branches(request)
                .into_iter()
                .filter(|branch| branch != &[0])
                .for_each(|branch| self.pass_on(branch, request, Tag::Piggybacked));
            self.count_traffic(request, false);
        }
        let mut replies = Replies { own: self.carry_out(order)?, piggybacked: Vec::new() };
        self.count_traffic(order, true);
        for request in piggybacked {
            let mut all = Reply::Done;
            for branch in piggybacked_branches(request) {
                all.join(match branch {
                    [0] => self.worker.execute(&request.command)?,
                    _ => self.hear(branch[0], Tag::Piggybacked)?,
                });
            }
            replies.piggybacked.push(all);
            self.count_traffic(request, true);
        }
        Ok(replies)
    }

    /// Puts the latest messages down to this order.
    fn count_traffic(&mut self, order: &Order, is_done: bool) {
        let (meter, purpose) = (&mut self.worker.endpoint.meter, order.command.purpose());
        meter.attribute(purpose.map(|it| it.0));
        if let (Some((purpose, true)), true) = (purpose, is_done) {
            meter.count_occasion(purpose);
        }
    }
}

/// Idle nodes pass a request on as a tree. Those that have steps to take are asked one by one, since
/// they must not wait for each other, and so is the first rank.
fn piggybacked_branches(Order { ranks, command }: &Order) -> Vec<&[usize]> {
    let are_idle = matches!(**command, Command::Sense { .. });
    let length = if are_idle { ranks.len().div_ceil(BRANCHES).max(1) } else { 1 };
    ranks.chunk_by(|&a, &b| a != 0 && b != 0).flat_map(|others| others.chunks(length)).collect()
}

impl Nodes for Rank {
    fn call(&mut self, order: Order, piggybacked: Vec<Order>) -> Result<Replies> {
        self.call_with(&order, &piggybacked).inspect_err(|_| std::mem::forget(self.session.take()))
    }
}

impl Drop for Rank {
    fn drop(&mut self) {
        if std::thread::panicking() {
            std::mem::forget(self.session.take());
        } else if self.number() == 0 && self.session.is_some() {
            for other in 1..self.count() {
                self.worker.endpoint.send(other, Tag::Order, encode(&Dispatch::None));
            }
        }
        // After a failure the backups are wanted, and it is left to the remover to free them.
        if self.session.is_none() && self.remover.is_some() {
            std::mem::forget(self.shared_memory.take());
        }
    }
}

fn encode(value: &impl Serialize) -> Vec<u8> {
    postcard::to_stdvec(value).expect("every list knows its length")
}
