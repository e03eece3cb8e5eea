//! What a thread or a rank does with a command, before and during a run.

use std::thread::JoinHandle;

use super::machine::{self, LoadSample};
use super::{NodeInfo, available_memory, link};
use crate::command::{Command, Reply};
use crate::error::{Error, Result};
use crate::kernel::Processor;
use crate::node::Node;
use crate::pool::spawn;
use crate::transport::Post;

pub struct Station {
    pub post: Post,
    name: String,
    node: Option<Node>,
    sensing: Option<JoinHandle<LoadSample>>,
}

impl Station {
    pub fn new(post: Post) -> Station {
        Station { post, name: String::new(), node: None, sensing: None }
    }

    /// A failure becomes that of every node, in the same words.
    pub fn execute(&mut self, command: &Command) -> Result<Reply> {
        self.attempt(command).map_err(|error| match error {
            Error::Node(_) => error,
            _ if self.post.count() == 1 => error,
            _ => {
                let cause = format!("node `{}`: {error}", self.name);
                self.post.raise_alarm(&cause);
                Error::Node(cause)
            }
        })
    }

    fn attempt(&mut self, command: &Command) -> Result<Reply> {
        let (rank, mut reply) = (self.post.rank(), Reply::default());
        match command {
            Command::Greet(configs) => {
                self.name = configs[rank].name.clone();
                reply.members.push(NodeInfo {
                    name: self.name.clone(),
                    machine: machine::name(),
                    cpus: machine::keep_to(&configs[rank].cpus)?,
                    threads: std::thread::available_parallelism().map_or(1, usize::from),
                    memory: available_memory(),
                    processor: Processor::here(),
                });
            }
            Command::Ping { pair, lengths } => {
                reply.seconds = link::ping(&mut self.post, *pair, lengths)?
            }
            Command::Sense { threads, waits } => {
                let threads = threads[rank];
                let found = self.sensing.take_if(|sensing| sensing.is_finished());
                let mut found = found.and_then(|sensing| sensing.join().ok());
                if *waits {
                    found = Some(machine::sense(threads));
                } else if self.sensing.is_none() {
                    self.sensing = Some(spawn(move || machine::sense(threads))?);
                }
                reply.vitals.extend(found.map(|vitals| (rank, vitals)));
            }
            Command::Begin(beginning) => {
                self.node = None;
                self.node = Some(Node::new(beginning, rank)?);
            }
            Command::Work(work) => {
                let node = self.node.as_mut().expect("a run begins first");
                return node.execute(work, &mut self.post);
            }
        }
        Ok(reply)
    }
}
