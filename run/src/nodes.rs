//! From the settings to running nodes.

use std::sync::Arc;

use camelot_runtime::{Options, Tuning};
use camelot_scheduler::{Nodes, Request, Rules, Scheduler, Transport};
use carpet_lang::World;
use carpet_lang::action::Autonomic;
use carpet_lang::ir::Model;

use crate::context::{Context, Message, WarmCluster};
use crate::error::{Error, Result};
use crate::settings::Settings;

/// Gives a grid of zeros, for a run that is at `step`.
pub fn launch(
    settings: &Settings,
    context: &mut Context,
    (model, world): (Arc<Model>, World),
    step: i32,
) -> Result<WarmCluster> {
    let mut warm_cluster = match context
        .warm_cluster
        .take()
        .filter(|it| it.simulation.world().size == world.size)
    {
        Some(mut warm_cluster) => {
            warm_cluster.scheduler.begin_again(step, settings.steps);
            warm_cluster.simulation.reset(model, world, options(settings).out)?;
            warm_cluster
        }
        None => {
            let (listener, mut request) = (context.listener.clone(), request(settings, &model)?);
            request.listener = Some(Box::new(move |event| listener(Message::Event(event))));
            (request.job, request.executable) = (context.job.take(), context.executable.clone());
            request.nodes = context.nodes.take().unwrap_or(request.nodes);
            if matches!(&request.nodes, Nodes::Listed(it) if it.iter().any(|it| it.host.is_some()))
            {
                request.transport.get_or_insert(Transport::Mpi);
            }
            let (scheduler, simulation) =
                Scheduler::launch(request, (model, world, options(settings)), step)?;
            WarmCluster { scheduler, simulation, inputs: None }
        }
    };
    context
        .console
        .take()
        .into_iter()
        .for_each(|console| warm_cluster.simulation.print_to(console));
    Ok(warm_cluster)
}

/// What the settings ask of the scheduler.
pub fn request(settings: &Settings, model: &Model) -> Result<Request> {
    let Settings { efficiency, minimum_efficiency, deadline, .. } = *settings;
    if settings.steps.is_none() && deadline.is_some() {
        return Err(Error::Usage(
            "`--deadline` needs `--steps`, to know what must be done by then".into(),
        ));
    }
    if efficiency.is_some() && minimum_efficiency > efficiency {
        return Err(Error::Usage("`--minimum-efficiency` is above `--efficiency`".into()));
    }
    let check_every = settings.check_every.map(f64::from);
    Ok(Request {
        nodes: match (&settings.grid, settings.nodes) {
            (Some(path), _) => Nodes::Grid(path.clone()),
            (_, Some(count)) => Nodes::Count(count),
            _ if settings.shares.is_empty() => Nodes::Unstated,
            _ => Nodes::Shares(settings.shares.clone()),
        },
        transport: settings.transport,
        threads: settings.threads,
        balance: settings.balance.unwrap_or_default(),
        rules: Rules::new(
            model.autonomic,
            Autonomic { efficiency, minimum_efficiency, check_every, deadline },
        ),
        steps: settings.steps,
        ..Request::default()
    })
}

/// What the settings ask of the engine.
pub fn options(settings: &Settings) -> Options {
    let (tile, usual) = (settings.tile.as_ref(), Options::default());
    Options {
        backend: settings.backend.unwrap_or(usual.backend),
        vectors: settings.vectors,
        without: settings.without.clone(),
        tuning: Tuning {
            fuse: settings.fuse,
            tile: tile.map(|tile| [tile.0[0], tile.0[tile.0.len() - 1]]),
        },
        out: settings.out.clone().unwrap_or(usual.out),
    }
}
