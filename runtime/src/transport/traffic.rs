//! Counts the messages that a node sends and receives, by what they are for.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::Tag;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Purpose {
    /// The halos and reductions of one sweep.
    Sweep,
    /// The order for a batch of steps, and the reply with the timings that a check goes by.
    Batch,
    /// Asking idle nodes for their load.
    Sensing,
    Rebalance,
    /// The order to pack a checkpoint. Its cells are those of a file.
    Checkpoint,
    Backup,
}

#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub struct Count {
    pub messages: f64,
    pub bytes: f64,
}

/// For each purpose, the most that any node has handled in the mean for one occasion.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Traffic(BTreeMap<Purpose, Count>);

#[derive(Default)]
pub struct TrafficMeter {
    /// What has not been put down to a purpose yet: orders and replies, and what goes between nodes.
    orders: Count,
    data: Count,
    /// Each with its number of occasions.
    totals: BTreeMap<Purpose, (Count, usize)>,
}

impl Count {
    fn add(&mut self, other: Count) {
        self.messages += other.messages;
        self.bytes += other.bytes;
    }
}

impl TrafficMeter {
    pub fn count(&mut self, tag: Tag, bytes: usize) {
        let count = match tag {
            Tag::Backup => &mut self.totals.entry(Purpose::Backup).or_default().0,
            Tag::Cells | Tag::Reduced => &mut self.data,
            _ => &mut self.orders,
        };
        count.add(Count { messages: 1.0, bytes: bytes as f64 });
    }

    pub fn count_occasion(&mut self, purpose: Purpose) {
        self.totals.entry(purpose).or_default().1 += 1;
    }

    /// Puts the messages since the last call down to a purpose, or else to none that is counted.
    #[cfg(feature = "mpi")]
    pub fn attribute(&mut self, purpose: Option<Purpose>) {
        let (orders, data) = (std::mem::take(&mut self.orders), std::mem::take(&mut self.data));
        let Some(purpose) = purpose else { return };
        let of_data = if purpose == Purpose::Batch { Purpose::Sweep } else { purpose };
        self.totals.entry(purpose).or_default().0.add(orders);
        self.totals.entry(of_data).or_default().0.add(data);
    }

    pub fn traffic(&self) -> Traffic {
        let seen = self.totals.iter().filter(|(_, (_, occasions))| *occasions > 0);
        let means = seen.map(|(&purpose, &(Count { messages, bytes }, occasions))| {
            (
                purpose,
                Count { messages: messages / occasions as f64, bytes: bytes / occasions as f64 },
            )
        });
        Traffic(means.collect())
    }
}

impl Traffic {
    pub fn join(&mut self, other: Traffic) {
        for (purpose, Count { messages, bytes }) in other.0 {
            let own = self.0.entry(purpose).or_default();
            *own = Count { messages: own.messages.max(messages), bytes: own.bytes.max(bytes) };
        }
    }
}
