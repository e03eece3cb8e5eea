//! The transport between the processes of an MPI job.
//!
//! A message travels in packets, so its length is not bound by MPI's 32-bit counts. They are small
//! enough for Open MPI to send over TCP without first asking the receiver, which on a slow link
//! would triple the delay.

use std::collections::{HashMap, VecDeque};
use std::path::Path;
use std::sync::Arc;
use std::thread::ThreadId;
use std::time::{Duration, Instant};

use mpi::environment::Universe;
use mpi::request::{Request, StaticScope};
use mpi::topology::SimpleCommunicator;
use mpi::traits::{Communicator, Destination, Equivalence, Source};

use super::{Message, Tag, Transport};
use crate::error::{Result, refuse};
use crate::system::HWLOC_SETTING;

const PACKET: usize = 60_000;
/// The packets to one node that MPI has in hand at a time.
const WINDOW: usize = 64;
const TAGS: [Tag; 7] =
    [Tag::Cells, Tag::Reduced, Tag::Order, Tag::Reply, Tag::Piggybacked, Tag::Failure, Tag::Backup];

/// Open MPI's setting for the folder of shared memory. Version 5 takes either name.
const BACKING_DIRECTORY: [&str; 2] =
    ["OMPI_MCA_btl_vader_backing_directory", "OMPI_MCA_btl_sm_backing_directory"];

/// A waiting rank polls without a break for this long. Then it sleeps for a part of the time that
/// it has waited, and so leaves the processor to others at a small cost in delay.
const SPINS: Duration = Duration::from_micros(60);
const LONGEST_SLEEP: Duration = Duration::from_millis(20);

/// This process's membership of the job. Dropping it waits for every other rank to do so.
pub struct Session {
    universe: Option<Universe>,
    initialised_on: ThreadId,
}

// SAFETY: nothing is done with the universe but to drop it, and only on its own thread.
unsafe impl Send for Session {}

impl Drop for Session {
    /// MPI may be finalised only by the thread that initialised it. On any other it is left open,
    /// and the launcher ends the job when this process leaves.
    fn drop(&mut self) {
        if std::thread::current().id() != self.initialised_on {
            std::mem::forget(self.universe.take());
        }
    }
}

pub struct Mpi {
    rank: usize,
    count: usize,
    outgoing: HashMap<usize, Queue>,
    /// From each node, the message whose last packet is still to come.
    incoming: HashMap<usize, Vec<u8>>,
}

#[derive(Default)]
struct Queue {
    /// Each message, with how many of its bytes have been handed to MPI.
    waiting: VecDeque<(Tag, Arc<Vec<u8>>, usize)>,
    travelling: VecDeque<Packet>,
}

struct Packet {
    request: Request<'static, [u8], StaticScope>,
    message: Arc<Vec<u8>>,
}

// SAFETY: MPI is initialised for calls from any one thread at a time, and a request is only ever
// used through the `&mut` of the one `Mpi`.
unsafe impl Send for Packet {}

impl Mpi {
    /// Joins a job of `expected` ranks. This rank's shared memory goes in `folder`, unless the user
    /// has chosen another. The transport must be dropped before the session.
    pub fn join(expected: usize, folder: Option<&Path>) -> Result<(Session, Mpi)> {
        if let Some(folder) = folder
            && BACKING_DIRECTORY.iter().all(|name| std::env::var_os(name).is_none())
        {
            // SAFETY: no other thread may use the environment now in any case, since Open MPI
            // changes it as it starts.
            unsafe { std::env::set_var(BACKING_DIRECTORY[0], folder) };
        }
        if std::env::var_os(HWLOC_SETTING.0).is_none() {
            // SAFETY: as above.
            unsafe { std::env::set_var(HWLOC_SETTING.0, HWLOC_SETTING.1) };
        }
        let wanted = mpi::Threading::Serialized;
        let joined = mpi::initialize_with_threading(wanted);
        let Some((universe, _)) = joined.filter(|&(_, granted)| granted >= wanted) else {
            return refuse("this MPI cannot be called from several threads in turn");
        };
        let world = universe.world();
        let (rank, count) = (world.rank() as usize, world.size() as usize);
        if count != expected {
            let version = mpi::environment::library_version().unwrap_or_default();
            return refuse(format!(
                "the {expected} ranks cannot find each other, since camelot has loaded {} and the \
                 launcher is of another MPI. Put the `mpirun` of that library first on the PATH, \
                 or the launcher's library on LD_LIBRARY_PATH",
                version.split([',', '\n']).next().unwrap_or_default()
            ));
        }
        let (outgoing, incoming) = Default::default();
        let session =
            Session { universe: Some(universe), initialised_on: std::thread::current().id() };
        Ok((session, Mpi { rank, count, outgoing, incoming }))
    }

    fn push(&mut self) {
        self.outgoing.retain(|&to, queue| {
            while let Some(Packet { request, message }) = queue.travelling.pop_front() {
                if let Err(request) = request.test() {
                    queue.travelling.push_front(Packet { request, message });
                    break;
                }
            }
            while queue.travelling.len() < WINDOW {
                let Some((tag, message, sent)) = queue.waiting.pop_front() else { break };
                let end = message.len().min(sent + PACKET);
                // SAFETY: the packet keeps the message, which nothing changes, until MPI has done
                // with it, or for ever.
                let bytes: &'static [u8] = unsafe { &*std::ptr::from_ref(&message[sent..end]) };
                let mpi_tag = 2 * tag as i32 + i32::from(end == message.len());
                let request = SimpleCommunicator::world()
                    .process_at_rank(to as i32)
                    .immediate_send_with_tag(StaticScope, bytes, mpi_tag);
                if end < message.len() {
                    queue.waiting.push_front((tag, message.clone(), end));
                }
                queue.travelling.push_back(Packet { request, message });
            }
            !queue.travelling.is_empty()
        });
    }

    fn pull(&mut self) -> Option<Message> {
        let world = SimpleCommunicator::world();
        // A probe that finds nothing only then looks at the network.
        let probe = || world.any_process().immediate_matched_probe();
        while let Some((packet, status)) = probe().or_else(probe) {
            let (from, tag) = (status.source_rank() as usize, status.tag() as usize);
            let message = self.incoming.entry(from).or_default();
            let start = message.len();
            message.resize(start + status.count(u8::equivalent_datatype()) as usize, 0);
            packet.matched_receive_into(&mut message[start..]);
            if tag % 2 == 1 {
                let bytes = self.incoming.remove(&from)?;
                return Some(Message { from, tag: TAGS[tag / 2], bytes });
            }
        }
        None
    }
}

impl Transport for Mpi {
    fn rank(&self) -> usize {
        self.rank
    }

    fn count(&self) -> usize {
        self.count
    }

    fn send(&mut self, to: usize, tag: Tag, bytes: Vec<u8>) {
        self.outgoing.entry(to).or_default().waiting.push_back((tag, bytes.into(), 0));
        self.push();
    }

    fn next(&mut self, patience: Duration) -> Option<Message> {
        let start = Instant::now();
        loop {
            self.push();
            let (message, waited) = (self.pull(), start.elapsed());
            if message.is_some() || waited >= patience {
                return message;
            }
            if waited > SPINS {
                let is_moving = !self.outgoing.is_empty() || !self.incoming.is_empty();
                let pause = if is_moving { waited / 256 } else { waited / 32 };
                std::thread::sleep(pause.min(LONGEST_SLEEP).min(patience - waited));
            }
        }
    }
}

impl Drop for Mpi {
    /// Gives the last messages a moment to leave. A rank that has failed never takes its own.
    fn drop(&mut self) {
        let start = Instant::now();
        while !self.outgoing.is_empty() && start.elapsed() < Duration::from_secs(1) {
            self.next(Duration::from_micros(100));
        }
        std::mem::forget(std::mem::take(&mut self.outgoing));
    }
}
