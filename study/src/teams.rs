//! Shares the cores out among members that run at once.

use camelot_run::{Error, Project, Result};
use camelot_runtime::{Demand, GPU_COPIES, GpuInfo, NodeInfo, guess_on_gpu};
use camelot_scheduler::{
    Availability, Node, NodeSpec, Nodes, Resource, Transport, Workload, team_size,
};

use crate::study::{Study, StudyEvent};

/// Members are added to a GPU until it has so many cells for each multiprocessor, or so many members.
const CELLS_TO_FILL_A_UNIT: usize = 1 << 17;
const MOST_ON_A_GPU: usize = 64;

/// What a study can have.
struct Free {
    /// Each with its node. The cores of a machine are side by side.
    cores: Vec<(NodeSpec, Resource)>,
    gpus: Vec<(NodeSpec, GpuInfo)>,
}

/// For each team its nodes, unless the settings say which those are. `typical` is one of so many
/// `members` that can run side by side.
pub fn teams(study: &Study, typical: &Project, members: usize) -> Result<Vec<Option<Nodes>>> {
    let settings = &typical.settings;
    let stated = settings
        .nodes
        .or(Some(settings.shares.len()).filter(|&count| count > 0))
        .or(settings.block_count().filter(|_| settings.grid.is_none()));
    let Free { cores, gpus } = free(study, typical)?;
    let mut teams = if stated.is_none() { gpu_teams(study, typical, &gpus)? } else { Vec::new() };
    let threads = if settings.grid.is_none() { settings.threads } else { None };
    let size = match (stated, threads) {
        (None, _) if cores.is_empty() => 1,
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
    teams.truncate(members);
    let on_gpus = teams.len();
    teams.extend(cores.chunks_exact(size).map(team));
    // The processor keeps a team, in case a GPU fails.
    teams.truncate(members.max(on_gpus + 1));
    if teams.is_empty() {
        teams.push(None);
    }
    (study.reporter)(StudyEvent::Packed {
        teams: teams.len().min(members.max(1)),
        on_gpus,
        cores: size,
    });
    Ok(teams)
}

/// A team for each member that a GPU runs at once. Those of one process share their launches.
fn gpu_teams(
    study: &Study,
    typical: &Project,
    gpus: &[(NodeSpec, GpuInfo)],
) -> Result<Vec<Option<Nodes>>> {
    let mut teams = Vec::new();
    for (spec, gpu) in gpus {
        let options = camelot_run::options(&typical.settings);
        let world = typical.geometry()?.world;
        if let Err(why) = guess_on_gpu(gpu, &typical.model, &world, &options) {
            (study.reporter)(StudyEvent::TeamLost(&format!(
                "{} cannot be used: {why}",
                spec.device
            )));
            continue;
        }
        let demand = Demand::guess(&typical.model, &world, &options)?;
        let fitting = gpu.memory as f64 / (2.0 * GPU_COPIES * demand.memory_bytes * demand.cells());
        let filling = gpu.units * CELLS_TO_FILL_A_UNIT / demand.cells() as usize;
        let is_here = spec.host.is_none() && typical.settings.transport != Some(Transport::Mpi);
        let count = if is_here { filling.min(fitting as usize).clamp(1, MOST_ON_A_GPU) } else { 1 };
        teams.extend(std::iter::repeat_n(Some(Nodes::Listed(vec![spec.clone()])), count));
    }
    Ok(teams)
}

fn free(study: &Study, project: &Project) -> Result<Free> {
    let (mut nodes, mut gpus) = (Vec::new(), Vec::new());
    let mut request = camelot_run::request(&project.settings, &project.model)?;
    let has_gpu = request.devices.iter().any(|device| device.is_gpu());
    if request.use_allocation() || project.settings.grid.is_some() || has_gpu {
        for probed in camelot_scheduler::probe(request, None)? {
            match (probed.member, &probed.node.availability) {
                (_, Availability::Barred(why)) => (study.reporter)(StudyEvent::TeamLost(&format!(
                    "node `{}`: {why}",
                    probed.spec.name
                ))),
                (Some(_), _) if probed.node.is_wanted_by_owner() => {}
                (Some(NodeInfo { gpu: Some(Ok(gpu)), .. }), _) => gpus.push((probed.spec, gpu)),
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
    if cores.is_empty() && gpus.is_empty() {
        Err(Error::Nodes("no node of the grid is free".into()))
    } else {
        Ok(Free { cores, gpus })
    }
}
