//! Gives every node the results of reductions, with no word from the coordinator.
//!
//! Nodes swap their parts in pairs, then pairs with pairs, and so on. A group always has
//! consecutive boxes, so that their parts fold into few.

use camelot_engine::reduce::Partial;

use crate::error::{NodeFailure, Result};
use crate::transport::{Endpoint, Tag};

/// `None` stands for the parts of a node whose cells have faulted, and for any that include them.
pub type Parts = Option<Vec<Partial>>;

/// `ranks` are those with cells, in the order of their boxes. All must call it.
pub fn all_reduce(endpoint: &mut Endpoint, ranks: &[usize], own: Parts) -> Result<Parts> {
    if ranks.len() < 2 {
        return Ok(own);
    }
    let (low, high) = ranks.split_at(ranks.len().div_ceil(2));
    let is_low = low.contains(&endpoint.rank());
    let (group, others) = if is_low { (low, high) } else { (high, low) };
    let joined = all_reduce(endpoint, group, own)?;
    // If the groups differ in size, the last of the smaller one serves two.
    let partner = |place: usize, group: &[usize]| group[place.min(group.len() - 1)];
    for (place, &other) in others.iter().enumerate() {
        if partner(place, group) == endpoint.rank() {
            let bytes = postcard::to_stdvec(&joined).expect("every list knows its length");
            endpoint.send(other, Tag::Reduced, bytes);
        }
    }
    let place = group.iter().position(|&rank| rank == endpoint.rank()).unwrap_or_default();
    let message = endpoint.receive(Some(partner(place, others)), Tag::Reduced)?;
    let theirs: Parts =
        postcard::from_bytes(&message.bytes).map_err(|_| NodeFailure::OtherBuild)?;
    let pair = if is_low { joined.zip(theirs) } else { theirs.zip(joined) };
    Ok(pair.map(|(mut low, high)| {
        low.iter_mut().zip(high).for_each(|(low, high)| low.join(high));
        low
    }))
}
