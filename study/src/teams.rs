//! Shares the cores out among members that run at once.

use camelot_run::{Error, Project, Result};
use camelot_runtime::Demand;
use camelot_scheduler::{Availability, Node, NodeSpec, Nodes, Resource, Workload, team_size};

use crate::study::{Study, StudyEvent};

/// For each team its nodes, unless the settings say which those are. `typical` is one of so many
/// `members` that can run side by side.
pub fn teams(study: &Study, typical: &Project, members: usize) -> Result<Vec<Option<Nodes>>> {
    let settings = &typical.settings;
    let stated = settings.nodes.or(Some(settings.shares.len()).filter(|&count| count > 0));
    let cores = cores(study, typical)?;
    let threads = if settings.grid.is_none() { settings.threads } else { None };
    let size = match (stated, threads) {
        (None, None) => {
            let options = camelot_run::options(settings);
            let work = Workload::dense(Demand::guess(
                &typical.model,
                &typical.geometry()?.world,
                &options,
            )?);
            let resources: Vec<_> = cores.iter().map(|core| core.1.clone()).collect();
            // If all are too few, each member says how much memory it lacks.
            team_size(&work, &resources, members).unwrap_or(cores.len())
        }
        (nodes, threads) => nodes.unwrap_or(1).saturating_mul(threads.unwrap_or(1)),
    };
    let team = |cores: &[(NodeSpec, Resource)]| {
        let nodes = cores.chunk_by(|a, b| a.0.name == b.0.name);
        let nodes = nodes.map(|node| NodeSpec { threads: Some(node.len()), ..node[0].0.clone() });
        stated.is_none().then(|| Nodes::Listed(nodes.collect()))
    };
    let mut teams: Vec<_> = cores.chunks_exact(size).map(team).take(members).collect();
    if teams.is_empty() {
        teams.push(None);
    }
    (study.reporter)(StudyEvent::Packed { teams: teams.len(), cores: size });
    Ok(teams)
}

/// Every free core with its node. The cores of a machine are side by side.
fn cores(study: &Study, project: &Project) -> Result<Vec<(NodeSpec, Resource)>> {
    let mut nodes = Vec::new();
    let mut request = camelot_run::request(&project.settings, &project.model)?;
    if request.use_allocation() || project.settings.grid.is_some() {
        for probed in camelot_scheduler::probe(request, None)? {
            match (probed.member, &probed.node.availability) {
                (_, Availability::Barred(why)) => (study.reporter)(StudyEvent::TeamLost(&format!(
                    "node `{}`: {why}",
                    probed.spec.name
                ))),
                (Some(_), _) if probed.node.is_wanted_by_owner() => {}
                (Some(member), _) => nodes.push((probed.spec, probed.node, member.threads)),
                (None, _) => {}
            }
        }
    } else {
        let node = Node { memory: camelot_runtime::available_memory(), ..Node::named("0".into()) };
        let spec = NodeSpec { name: node.name.clone(), ..NodeSpec::default() };
        nodes.push((spec, node, std::thread::available_parallelism().map_or(1, usize::from)));
    }
    nodes.sort_by_key(|(_, node, _)| (node.site, node.machine));
    let cores = nodes.iter().flat_map(|(spec, node, threads)| {
        let mates = nodes.iter().filter(|other| other.1.machine == node.machine);
        let memory = node.resource().memory / mates.map(|other| other.2).sum::<usize>() as f64;
        std::iter::repeat_n(
            (spec.clone(), Resource { memory, rate: node.cpu(), ..node.resource() }),
            *threads,
        )
    });
    let cores: Vec<_> = cores.collect();
    if cores.is_empty() {
        Err(Error::Nodes("no node of the grid is free".into()))
    } else {
        Ok(cores)
    }
}
