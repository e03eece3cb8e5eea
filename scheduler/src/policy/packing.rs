//! How many cores each member of a study should have.

use super::cost::{Resource, Workload};
use super::planner::Planner;

/// The part of the time that each doubling of the cores adds in synchronisation and serial work.
const DOUBLING_OVERHEAD: f64 = 0.2;

/// The number of consecutive `cores` in a team, for which so many members end soonest. Each core's
/// memory is its own part of its machine's. `None` if all together cannot hold one member.
pub fn team_size(work: &Workload, cores: &[Resource], members: usize) -> Option<usize> {
    // Only the largest size for each number of teams leaves no core idle without need.
    let mut sizes: Vec<_> = (1..=cores.len()).map(|teams| cores.len() / teams).collect();
    sizes.dedup();
    let times = sizes.into_iter().filter_map(|size| {
        let teams = cores.chunks_exact(size).map(|team| step_seconds(work, team));
        let mut teams = teams.collect::<Option<Vec<_>>>()?;
        teams.sort_by(f64::total_cmp);
        Some((size, makespan(&teams, members) * (1.0 + DOUBLING_OVERHEAD * (size as f64).log2())))
    });
    times.min_by(|a, b| a.1.total_cmp(&b.1)).map(|best| best.0)
}

fn step_seconds(work: &Workload, team: &[Resource]) -> Option<f64> {
    let machines = team.chunk_by(|a, b| a.machine == b.machine).flat_map(|cores| {
        let memory = cores.iter().map(|core| core.memory).sum();
        cores.iter().map(move |core| Resource { memory, ..core.clone() })
    });
    let (nodes, all): (Vec<_>, Vec<_>) = machines.zip(0..).unzip();
    Some(Planner { work, nodes: &nodes }.share(&all)?.step_seconds)
}

/// The time to run all members, given each team's time for one, if a free team takes the next.
fn makespan(teams: &[f64], members: usize) -> f64 {
    let rate: f64 = teams.iter().map(|seconds| 1.0 / seconds).sum();
    // Up to here every team is surely busy, which spares going through all members.
    let sure = members.saturating_sub(teams.len()) as f64 / rate;
    let mut done: Vec<_> = teams.iter().map(|seconds| (sure / seconds).floor()).collect();
    let end = |done: &[f64], team: usize| done[team] * teams[team];
    for _ in done.iter().sum::<f64>() as usize..members {
        let free = (0..teams.len()).min_by(|&a, &b| end(&done, a).total_cmp(&end(&done, b)));
        done[free.expect("there is a team")] += 1.0;
    }
    (0..teams.len()).map(|team| end(&done, team)).fold(0.0, f64::max)
}
