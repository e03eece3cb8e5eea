//! The isoefficiency curve: how large a grid must be to keep so many nodes efficient.

use super::cost::{Resource, Workload};
use super::planner::Planner;
use super::profile::Profile;

/// Each axis is scaled by no more than this, up or down.
const LARGEST_SCALE: f64 = 4096.0;

/// By how much each axis of the grid must be scaled for `set` to reach `efficiency`, if the cells
/// cost what they do now on average and memory is no object. `None` if no size will do.
pub fn scale_for(
    work: &Workload,
    nodes: &[Resource],
    set: &[usize],
    efficiency: f64,
) -> Option<f64> {
    let nodes: Vec<_> =
        nodes.iter().map(|node| Resource { memory: 1e30, ..node.clone() }).collect();
    let suffices = |scale: f64| {
        let mut scaled = work.clone();
        let axes = &mut scaled.demand.size[..work.demand.dimension];
        axes.iter_mut().for_each(|cells| *cells = ((*cells as f64 * scale) as usize).max(1));
        let growth = scaled.demand.cells() / work.demand.cells();
        scaled.profile = Profile::even(scaled.demand.size, work.profile.total() * growth);
        // Friction belongs to the size at which it was measured.
        scaled.friction = 0.0;
        let plan = Planner { work: &scaled, nodes: &nodes }.share(set);
        plan.is_some_and(|plan| plan.blocks.len() == set.len() && plan.efficiency >= efficiency)
    };
    if !suffices(LARGEST_SCALE) {
        return None;
    }
    let (mut low, mut high) = (1.0 / LARGEST_SCALE, LARGEST_SCALE);
    while high > low * 1.01 {
        let middle = (low * high).sqrt();
        if suffices(middle) { high = middle } else { low = middle }
    }
    Some(high)
}
