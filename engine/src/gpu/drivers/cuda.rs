//! CUDA, for NVIDIA's GPUs.

use std::ops::Range;
use std::sync::Arc;

use camelot_codegen::gpu::launch::THREADS;
use camelot_codegen::gpu::{Dialect, Features};
use cudarc::driver::sys::CUdevice_attribute::*;
use cudarc::driver::{
    CudaContext, CudaFunction, CudaSlice, CudaStream, DriverError, LaunchConfig, PushKernelArg,
};
use cudarc::nvrtc::Ptx;

use super::{Buffer, Driver, GpuInfo, Kernel, missing, nvrtc};
use crate::error::{Error, Result};
use crate::system::kernel_cache;

pub struct Cuda {
    context: Arc<CudaContext>,
    info: GpuInfo,
}

struct Memory {
    bytes: CudaSlice<u8>,
    stream: Arc<CudaStream>,
}

impl From<DriverError> for Error {
    fn from(error: DriverError) -> Error {
        Error::Device(format!("CUDA reports {:?}", error.0))
    }
}

impl Cuda {
    pub fn open(number: usize) -> Result<Cuda> {
        // SAFETY: the driver's initialisers ask nothing of the caller.
        if !unsafe { cudarc::driver::sys::is_culib_present() } {
            return Err(Error::Device("NVIDIA's driver, libcuda, is not found".into()));
        }
        let count = CudaContext::device_count()? as usize;
        if number >= count {
            return Err(missing("CUDA", count));
        }
        let (driver, context) = (nvrtc::version()?, CudaContext::new(number)?);
        // SAFETY: each buffer is used on one stream only.
        unsafe { context.disable_event_tracking() };
        let shared_bytes =
            context.attribute(CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK)? as usize;
        let info = GpuInfo {
            name: context.name()?,
            driver,
            dialect: Dialect::Cuda,
            features: Features { has_exact_float: true, has_double: true, shared_bytes },
            is_processor: false,
            memory: context.mem_get_info()?.0,
            units: context.attribute(CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT)? as usize,
            hertz: 1e3 * f64::from(context.attribute(CU_DEVICE_ATTRIBUTE_CLOCK_RATE)?),
        };
        Ok(Cuda { context, info })
    }
}

impl Driver for Cuda {
    fn info(&self) -> &GpuInfo {
        &self.info
    }

    fn build(&self, source: &str, symbols: &[&str]) -> Result<Vec<Box<Kernel>>> {
        let capability = self.context.compute_capability()?;
        let key = format!("{} {capability:?} {source}", self.info.driver);
        let cubin = kernel_cache::remembered(&key, || nvrtc::cubin(source, capability))?;
        let module = self.context.load_module(Ptx::from_binary(cubin))?;
        let kernel =
            |symbol: &&str| -> Result<Box<Kernel>> { Ok(Box::new(module.load_function(symbol)?)) };
        symbols.iter().map(kernel).collect()
    }

    fn allocate(&self, bytes: usize) -> Result<Box<dyn Buffer>> {
        let stream = self.context.new_stream()?;
        // SAFETY: any bytes are valid values.
        Ok(Box::new(Memory { bytes: unsafe { stream.alloc(bytes) }?, stream }))
    }
}

impl Buffer for Memory {
    fn write(&mut self, address: usize, bytes: &[u8]) -> Result<()> {
        // The driver has copied memory that is not pinned by the time that it returns.
        Ok(self
            .stream
            .memcpy_htod(bytes, &mut self.bytes.slice_mut(address..address + bytes.len()))?)
    }

    fn read(&mut self, address: usize, bytes: &mut [u8]) -> Result<()> {
        self.stream.memcpy_dtoh(&self.bytes.slice(address..address + bytes.len()), bytes)?;
        Ok(self.stream.synchronize()?)
    }

    fn clear(&mut self, addresses: Range<usize>) -> Result<()> {
        Ok(self.stream.memset_zeros(&mut self.bytes.slice_mut(addresses))?)
    }

    unsafe fn launch(
        &mut self,
        kernel: &Kernel,
        directory: usize,
        [groups, members]: [usize; 2],
    ) -> Result<()> {
        let function = kernel.downcast_ref::<CudaFunction>().expect("CUDA has built it");
        let config = LaunchConfig {
            grid_dim: (groups as u32, members as u32, 1),
            block_dim: (THREADS as u32, 1, 1),
            shared_mem_bytes: 0,
        };
        let (mut launch, directory) = (self.stream.launch_builder(function), directory as u64);
        // SAFETY: these are the arguments of `KERNEL`, and the caller answers for the launches.
        unsafe { launch.arg(&self.bytes).arg(&self.bytes).arg(&directory).launch(config) }?;
        Ok(())
    }
}
