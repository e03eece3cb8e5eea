//! The executor for GPUs, through CUDA or OpenCL. Only `drivers` knows which.
//!
//! | Module | Job |
//! | --- | --- |
//! | `name`, `drivers` | Which device is meant, and the few calls that differ between the two |
//! | `batch`, `pool` | A list of launches, and the memory that runs the lists of many executors together |
//! | `exactness`, `open` | A device that has passed its test, with its compiled kernels |
//! | `schedule` | How many steps a launch takes |
//! | `planes`, `launches` | Where the cells lie on the device, and the words that tell a kernel so |
//! | `executor`, `sweep`, `traps` | The [`crate::Executor`] |

mod batch;
mod drivers;
mod exactness;
mod executor;
mod launches;
mod name;
mod open;
mod planes;
mod pool;
mod schedule;
mod sweep;
mod traps;

pub use self::drivers::{GpuInfo, ptx};
pub(crate) use self::executor::GpuExecutor;
pub use self::name::Device;
pub use self::open::{Gpu, Kernels};
pub use self::schedule::Schedule;
pub(crate) use self::schedule::candidates;
