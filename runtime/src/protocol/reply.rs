//! What nodes answer, and how the answers of several are joined.

use camelot_engine::effects::{CellEffect, CellFault};
use camelot_engine::reduce::Partial;
use camelot_engine::{CellResults, Distribution, Readings};
use serde::{Deserialize, Serialize};
use serde_bytes::ByteBuf;

use super::{HeldCopy, NodeInfo, Usage};
use crate::checkpoint::Piece;
use crate::error::{Error, NodeFailure};
use crate::steering::Replicated;
use crate::system::LoadSample;
use crate::transport::Traffic;

/// The answer of one or more nodes to one command.
#[derive(Debug, Default, Serialize, Deserialize)]
pub enum Reply {
    /// The command has no answer, or it went to no node.
    #[default]
    Done,
    Values(ByteBuf),
    Reduced(Vec<Partial>),
    CellsReduced(Option<CellResults>),
    Distributions(Vec<Distribution>),
    Stepped(Stepped),
    Effects(EffectBatch),
    Usage(Vec<Usage>),
    Pieces(Vec<Piece>),
    Nodes(Vec<NodeInfo>),
    /// With the rank of each.
    Loads(Vec<(usize, LoadSample)>),
    Seconds(Vec<f64>),
    Copies(Vec<HeldCopy>),
    /// Why a node could not keep its part of a backup.
    Refusal(Option<String>),
    Traffic(Traffic),
}

/// The answers to an order, and to each of the requests that were piggybacked on it.
#[derive(Debug, Serialize, Deserialize)]
pub struct Replies {
    pub own: Reply,
    pub piggybacked: Vec<Reply>,
}

#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Stepped {
    pub reduced: Vec<Partial>,
    pub readings: Readings,
    /// From the first node, and from any that has stopped early on a fault.
    pub replicated: Option<Box<Replicated>>,
    /// The first. All that came before it has been done.
    pub fault: Option<CellFault>,
    pub effects: EffectBatch,
    pub usage: Vec<Usage>,
}

/// As much of what cells have asked for as suits one message.
#[derive(Debug, Default, Serialize, Deserialize)]
pub struct EffectBatch {
    pub effects: Vec<CellEffect>,
    pub ranks_with_more: Vec<usize>,
}

impl Reply {
    /// Adds what the nodes with the next cells said to the same command.
    pub fn join(&mut self, next: Reply) {
        match (self, next) {
            (_, Reply::Done) => {}
            (own @ Reply::Done, next) => *own = next,
            (Reply::Values(own), Reply::Values(next)) => own.extend_from_slice(&next),
            (Reply::Reduced(own), Reply::Reduced(next)) => join_partials(own, next),
            (Reply::CellsReduced(Some(own)), Reply::CellsReduced(Some(next))) => own.join(next),
            (Reply::Distributions(own), Reply::Distributions(next)) => own.extend(next),
            (Reply::Stepped(own), Reply::Stepped(next)) => own.join(next),
            (Reply::Effects(own), Reply::Effects(next)) => own.join(next),
            (Reply::Usage(own), Reply::Usage(next)) => own.extend(next),
            (Reply::Pieces(own), Reply::Pieces(next)) => own.extend(next),
            (Reply::Nodes(own), Reply::Nodes(next)) => own.extend(next),
            (Reply::Loads(own), Reply::Loads(next)) => own.extend(next),
            (Reply::Seconds(own), Reply::Seconds(next)) => own.extend(next),
            (Reply::Copies(own), Reply::Copies(next)) => own.extend(next),
            (Reply::Refusal(own), Reply::Refusal(next)) => *own = own.take().or(next),
            (Reply::Traffic(own), Reply::Traffic(next)) => own.join(next),
            _ => unreachable!("one command has one kind of reply"),
        }
    }
}

impl Stepped {
    fn join(&mut self, next: Stepped) {
        join_partials(&mut self.reduced, next.reduced);
        self.readings.join(next.readings);
        let reports = self.replicated.take().into_iter().chain(next.replicated);
        self.replicated = reports.min_by_key(|report| report.last_step);
        self.fault = CellFault::earlier(self.fault.take(), next.fault);
        self.effects.join(next.effects);
        self.usage.extend(next.usage);
    }
}

impl EffectBatch {
    fn join(&mut self, next: EffectBatch) {
        self.effects.extend(next.effects);
        self.ranks_with_more.extend(next.ranks_with_more);
    }
}

/// A node that has faulted has fewer, but it has all that are still of use.
fn join_partials(own: &mut Vec<Partial>, next: Vec<Partial>) {
    let mut next = next.into_iter();
    own.iter_mut().zip(&mut next).for_each(|(own, next)| own.join(next));
    own.extend(next);
}

/// Lets a caller ask for the content of the reply that its command has.
macro_rules! contents {
    ($($variant:ident($content:ty)),+) => {$(
        impl TryFrom<Reply> for $content {
            type Error = Error;

            fn try_from(reply: Reply) -> Result<$content, Error> {
                match reply {
                    Reply::$variant(content) => Ok(content),
                    Reply::Done => Ok(Default::default()),
                    _ => Err(NodeFailure::WrongReply.into()),
                }
            }
        }
    )+};
}

contents! {
    Values(ByteBuf), Reduced(Vec<Partial>), Distributions(Vec<Distribution>), Stepped(Stepped),
    Effects(EffectBatch), Usage(Vec<Usage>), Pieces(Vec<Piece>), Nodes(Vec<NodeInfo>),
    Loads(Vec<(usize, LoadSample)>), Seconds(Vec<f64>), Copies(Vec<HeldCopy>),
    Refusal(Option<String>), Traffic(Traffic), CellsReduced(Option<CellResults>)
}
