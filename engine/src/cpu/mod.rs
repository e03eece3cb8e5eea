//! The executors that run compiled SIMD kernels on this machine's threads.

mod in_place;
mod kernel;
mod schedule;
mod tiled;
mod traps;

use std::sync::Arc;

use self::in_place::InPlaceExecutor;
pub use self::kernel::{
    BuildError, Built, Kernels, Library, Processor, adopt, build, widest_vectors,
};
pub use self::schedule::Schedule;
pub(crate) use self::schedule::candidates;
use self::tiled::TiledExecutor;
use crate::error::Result;
use crate::executor::{Environment, Executor};
use crate::storage::Slab;

/// The executor that the schedule asks for.
pub(crate) fn start(
    environment: Environment,
    kernels: Arc<Kernels>,
    schedule: Schedule,
    halo_depth: [usize; 3],
    slab: Slab,
) -> Result<Box<dyn Executor>> {
    Ok(match schedule.in_place {
        true => Box::new(InPlaceExecutor::new(environment, kernels, &schedule, slab)?),
        false => Box::new(TiledExecutor::new(environment, kernels, schedule, halo_depth, slab)?),
    })
}
