//! Starts the nodes of a run, or takes over those of an earlier one.

use std::sync::Arc;

use camelot_scheduler::{Nodes, Scheduler, Transport};
use carpet_lang::World;
use carpet_lang::ir::Model;

use crate::config::Config;
use crate::context::{Context, Message, WarmCluster};
use crate::error::Result;

/// Gives nodes that hold a grid of zeros, for a run that is at `step`.
pub fn launch(
    Config { steps, placement, tuning, outputs, .. }: &Config,
    context: &mut Context,
    model: Arc<Model>,
    world: World,
    step: i32,
) -> Result<WarmCluster> {
    let options = tuning.options(outputs.folder.as_deref());
    let earlier = context.warm_cluster.take();
    let mut cluster = match earlier.filter(|it| it.simulation.world().size == world.size) {
        Some(mut cluster) => {
            cluster.scheduler.reset_for_run(step, *steps);
            cluster.simulation.reset(model, world, options.out)?;
            cluster
        }
        None => {
            let (listener, mut request) =
                (context.listener.clone(), placement.request(&model, *steps)?);
            placement.check_blocks(world.size)?;
            request.listener = Some(Box::new(move |event| listener(Message::Event(event))));
            (request.job, request.executable) = (context.job.take(), context.executable.clone());
            request.nodes = context.nodes.take().unwrap_or(request.nodes);
            if matches!(&request.nodes, Nodes::Listed(it) if it.iter().any(|it| it.host.is_some()))
            {
                request.transport.get_or_insert(Transport::Mpi);
            }
            let (scheduler, simulation) =
                Scheduler::launch(request, (model, world, options), step)?;
            WarmCluster { scheduler, simulation, inputs: None }
        }
    };
    if let Some(console) = context.console.take() {
        cluster.simulation.print_to(console);
    }
    Ok(cluster)
}
