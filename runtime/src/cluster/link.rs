//! Measures the link between two nodes, through the transport that their halos take.

use std::time::Instant;

use serde::{Deserialize, Serialize};

use super::{Cluster, Order};
use crate::command::Command;
use crate::error::{Result, refuse};
use crate::transport::{Lane, Post};

const LONGEST_PROBE: usize = 8 << 20;

/// A letter of n bytes takes `latency + n / bandwidth` seconds.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Link {
    pub latency: f64,
    pub bandwidth: f64,
}

impl Link {
    /// Between nodes that share their memory.
    pub const SHARED: Link = Link { latency: 20e-6, bandwidth: 3e9 };

    pub fn seconds(&self, bytes: f64) -> f64 {
        self.latency + bytes / self.bandwidth
    }

    /// The worse of each figure.
    pub fn worst(self, other: Link) -> Link {
        Link {
            latency: self.latency.max(other.latency),
            bandwidth: self.bandwidth.min(other.bandwidth),
        }
    }
}

impl Cluster {
    /// Half the quickest of a few round trips. The first may have to open the connection.
    pub fn measure_latency(&mut self, pair: [usize; 2]) -> Result<f64> {
        Ok(self.ping(pair, vec![0; 3])? / 2.0)
    }

    /// Sends ever longer letters, until they take long enough to tell or `seconds` are spent.
    pub fn measure_bandwidth(
        &mut self,
        pair: [usize; 2],
        latency: f64,
        seconds: f64,
    ) -> Result<f64> {
        let (start, mut length) = (Instant::now(), 1 << 17);
        loop {
            let transfer = self.time_transfer(pair, length, latency)?;
            let is_clear = transfer > (2.0 * latency).max(2e-3);
            let is_late = start.elapsed().as_secs_f64() + 4.0 * transfer > seconds;
            if is_clear || is_late || length >= LONGEST_PROBE {
                return Ok(length as f64 / transfer);
            }
            length *= 4;
        }
    }

    /// The seconds that a letter of this length takes beyond the latency.
    pub fn time_transfer(&mut self, pair: [usize; 2], length: usize, latency: f64) -> Result<f64> {
        // TCP starts slowly, so a short letter is sent twice.
        let seconds = self.ping(pair, vec![length; 1 + usize::from(length <= LONGEST_PROBE)])?;
        Ok((seconds - 2.0 * latency).max(seconds / 20.0))
    }

    fn ping(&mut self, pair: [usize; 2], lengths: Vec<usize>) -> Result<f64> {
        let reply = self.call(Order::new(pair.into(), Command::Ping { pair, lengths }), vec![])?;
        Ok(reply.seconds.into_iter().fold(f64::INFINITY, f64::min))
    }
}

/// One node's part. The sender gets the time of each round trip.
pub fn ping(
    post: &mut Post,
    [sender, receiver]: [usize; 2],
    lengths: &[usize],
) -> Result<Vec<f64>> {
    // Its period is prime, so that no packet could pass for another.
    let pattern: Vec<u8> = (0..251).collect();
    let mut seconds = Vec::new();
    for &length in lengths {
        if post.rank() == sender {
            let mut letter = pattern.repeat(length.div_ceil(pattern.len()));
            letter.truncate(length);
            let start = Instant::now();
            post.send(receiver, Lane::Cells, letter);
            post.receive(Some(receiver), Lane::Cells)?;
            seconds.push(start.elapsed().as_secs_f64());
        } else {
            let letter = post.receive(Some(sender), Lane::Cells)?.bytes;
            post.send(sender, Lane::Cells, Vec::new());
            let is_sound = letter.chunks(pattern.len()).all(|part| pattern.starts_with(part));
            if letter.len() != length || !is_sound {
                return refuse(format!("a message of {length} bytes arrived damaged"));
            }
        }
    }
    Ok(seconds)
}
