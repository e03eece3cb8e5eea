//! A worker's part in measuring a link.

use std::time::Instant;

use crate::error::{Result, refuse};
use crate::transport::{Endpoint, Tag};

/// The sender gets the time of each round trip.
pub fn ping(
    endpoint: &mut Endpoint,
    [sender, receiver]: [usize; 2],
    lengths: &[usize],
) -> Result<Vec<f64>> {
    // Its period is prime, so that no packet could pass for another.
    let pattern: Vec<u8> = (0..251).collect();
    let mut seconds = Vec::new();
    for &length in lengths {
        if endpoint.rank() == sender {
            let mut message = pattern.repeat(length.div_ceil(pattern.len()));
            message.truncate(length);
            let start = Instant::now();
            endpoint.send(receiver, Tag::Cells, message);
            endpoint.receive(Some(receiver), Tag::Cells)?;
            seconds.push(start.elapsed().as_secs_f64());
        } else {
            let message = endpoint.receive(Some(sender), Tag::Cells)?.bytes;
            endpoint.send(sender, Tag::Cells, Vec::new());
            let is_sound = message.chunks(pattern.len()).all(|part| pattern.starts_with(part));
            if message.len() != length || !is_sound {
                return refuse(format!("a message of {length} bytes arrived damaged"));
            }
        }
    }
    Ok(seconds)
}
