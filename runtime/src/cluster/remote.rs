//! Nodes in another process's MPI job, reached through a socket to its first rank.

use std::io::{self, Read, Write};
use std::net::Shutdown;
use std::os::unix::net::UnixStream;

use serde::Serialize;
use serde::de::DeserializeOwned;

use super::{Nodes, Order};
use crate::error::{Error, Loss, NodeFailure, Result};
use crate::protocol::Replies;

/// Whoever started the job. Dropping it ends whatever is left of that.
pub trait Job: Send {
    /// Called once the line has broken. A job that finds a rank dead or hung shuts the line down.
    fn loss(&mut self) -> Loss;
}

pub struct Remote {
    pub line: UnixStream,
    pub job: Box<dyn Job>,
}

/// An order, and the requests that are piggybacked on it.
pub type Request = (Order, Vec<Order>);
pub type Answer = Result<Replies, NodeFailure>;

impl Nodes for Remote {
    fn call(&mut self, order: Order, piggybacked: Vec<Order>) -> Result<Replies> {
        let sent = write_frame::<Request>(&mut self.line, &(order, piggybacked));
        match sent.and_then(|()| read_frame(&mut self.line)) {
            Ok(frame) => decode::<Answer>(&frame)?.map_err(Error::Node),
            Err(_) => Err(Error::Lost(self.job.loss())),
        }
    }
}

impl Drop for Remote {
    /// The first rank takes this for the end of the run.
    fn drop(&mut self) {
        let _ = self.line.shutdown(Shutdown::Both);
    }
}

pub fn decode<T: DeserializeOwned>(bytes: &[u8]) -> Result<T> {
    postcard::from_bytes(bytes).map_err(|_| NodeFailure::OtherBuild.into())
}

pub fn write_frame<T: Serialize>(line: &mut UnixStream, value: &T) -> io::Result<()> {
    let mut frame = postcard::to_extend(value, vec![0; 8]).map_err(io::Error::other)?;
    let length = frame.len() as u64 - 8;
    frame[..8].copy_from_slice(&length.to_le_bytes());
    line.write_all(&frame)
}

pub fn read_frame(line: &mut UnixStream) -> io::Result<Vec<u8>> {
    let mut length = [0; 8];
    line.read_exact(&mut length)?;
    let mut frame = vec![0; u64::from_le_bytes(length) as usize];
    line.read_exact(&mut frame).map(|()| frame)
}
