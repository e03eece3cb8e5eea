//! Measures the link between two nodes, through the transport that their halos take.

use std::time::Instant;

use serde::{Deserialize, Serialize};

use super::{Cluster, Order};
use crate::error::Result;
use crate::protocol::Command;

const LONGEST_PROBE: usize = 8 << 20;

/// A message of n bytes takes `latency + n / bandwidth` seconds.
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

    /// Sends ever longer messages, until they take long enough to tell or `seconds` are spent.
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

    /// The seconds that a message of this length takes beyond the latency.
    pub fn time_transfer(&mut self, pair: [usize; 2], length: usize, latency: f64) -> Result<f64> {
        // TCP starts slowly, so a short message is sent twice.
        let seconds = self.ping(pair, vec![length; 1 + usize::from(length <= LONGEST_PROBE)])?;
        Ok((seconds - 2.0 * latency).max(seconds / 20.0))
    }

    fn ping(&mut self, pair: [usize; 2], lengths: Vec<usize>) -> Result<f64> {
        let seconds: Vec<f64> =
            self.ask(Order::new(pair.into(), Command::Ping { pair, lengths }))?;
        Ok(seconds.into_iter().fold(f64::INFINITY, f64::min))
    }
}
