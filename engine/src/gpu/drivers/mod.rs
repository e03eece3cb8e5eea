//! All that is asked of CUDA or of OpenCL. Both libraries are loaded when they are first needed.

mod cuda;
mod nvrtc;
mod opencl;
mod signals;

use std::any::Any;
use std::ops::Range;

use camelot_codegen::gpu::{Dialect, Features};
use serde::{Deserialize, Serialize};

pub use self::nvrtc::ptx;
use super::name::Device;
use crate::error::{Error, Result};

/// What a device is.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct GpuInfo {
    pub name: String,
    /// The version of its driver and its compiler.
    pub driver: String,
    pub dialect: Dialect,
    pub features: Features,
    /// Whether it is the machine's own processor, as PoCL's device is.
    pub is_processor: bool,
    /// The most bytes that one run can have.
    pub memory: usize,
    /// Its multiprocessors.
    pub units: usize,
    pub hertz: f64,
}

/// One kernel, in the form of the driver that has built it.
pub type Kernel = dyn Any + Send + Sync;

pub trait Driver: Send + Sync {
    fn info(&self) -> &GpuInfo;
    /// The kernels of these names, from source in its dialect.
    fn build(&self, source: &str, symbols: &[&str]) -> Result<Vec<Box<Kernel>>>;
    fn allocate(&self, bytes: usize) -> Result<Box<dyn Buffer>>;
}

/// Memory on a device. Its calls take effect in order.
pub trait Buffer: Send {
    fn write(&mut self, address: usize, bytes: &[u8]) -> Result<()>;
    fn read(&mut self, address: usize, bytes: &mut [u8]) -> Result<()>;
    fn clear(&mut self, addresses: Range<usize>) -> Result<()>;
    /// Starts so many groups for each of so many members.
    ///
    /// # Safety
    /// The launches that `directory` lists must keep the kernel within this buffer.
    unsafe fn launch(&mut self, kernel: &Kernel, directory: usize, size: [usize; 2]) -> Result<()>;
}

pub fn open(device: Device) -> Result<Box<dyn Driver>> {
    match device {
        Device::Cpu => Err(Error::Device("it is no GPU".into())),
        Device::Cuda(number) => Ok(Box::new(cuda::Cuda::open(number)?)),
        Device::OpenCl(number) => {
            Ok(Box::new(signals::keeping_handlers(|| opencl::OpenCl::open(number))?))
        }
    }
}

fn missing(api: &str, count: usize) -> Error {
    Error::Device(match count {
        0 => format!("this machine has no device for {api}"),
        1 => format!("this machine has only one device for {api}, whose number is 0"),
        _ => format!("this machine's devices for {api} are numbered from 0 to {}", count - 1),
    })
}
