//! OpenCL, for the GPUs of AMD and Intel, and for PoCL.

use std::ops::Range;
use std::ptr::{null, null_mut};
use std::sync::{Arc, Mutex};

use camelot_codegen::gpu::launch::THREADS;
use camelot_codegen::gpu::{Dialect, Features};
use opencl3::command_queue::CommandQueue;
use opencl3::context::Context;
use opencl3::device::{
    CL_DEVICE_TYPE_ALL, CL_DEVICE_TYPE_GPU, CL_FP_CORRECTLY_ROUNDED_DIVIDE_SQRT, CL_FP_DENORM,
    Device,
};
use opencl3::error_codes::ClError;
use opencl3::memory::{CL_MEM_READ_WRITE, ClMem};
use opencl3::platform::get_platforms;
use opencl3::program::Program;
use opencl3::types::CL_BLOCKING;

use super::signals::keeping_handlers;
use super::{Buffer, Driver, GpuInfo, Kernel, missing};
use crate::error::{Error, Result};
use crate::system::lock;

const EXACT_FLOAT: u64 = CL_FP_DENORM | CL_FP_CORRECTLY_ROUNDED_DIVIDE_SQRT;

pub struct OpenCl {
    context: Arc<Context>,
    info: GpuInfo,
}

struct Memory {
    buffer: opencl3::memory::Buffer<u8>,
    queue: CommandQueue,
}

/// A kernel's arguments are part of it, so one thread at a time may launch it.
type Shared = Mutex<opencl3::kernel::Kernel>;

impl From<ClError> for Error {
    fn from(error: ClError) -> Error {
        Error::Device(format!("OpenCL reports {error}"))
    }
}

impl OpenCl {
    /// GPUs come first in the numbering.
    pub fn open(number: usize) -> Result<OpenCl> {
        let platforms = get_platforms().map_err(|_| {
            Error::Device("OpenCL is not installed, or has no driver for this machine's GPU".into())
        })?;
        let ids = platforms.iter().flat_map(|it| it.get_devices(CL_DEVICE_TYPE_ALL)).flatten();
        let is_gpu = |it: &Device| it.dev_type().is_ok_and(|kind| kind & CL_DEVICE_TYPE_GPU != 0);
        let mut devices: Vec<_> = ids.map(Device::new).collect();
        devices.sort_by_key(|device| !is_gpu(device));
        let device = devices.get(number).ok_or_else(|| missing("OpenCL", devices.len()))?;
        let (name, floats) = (device.name()?.trim().to_owned(), device.single_fp_config()?);
        for (is_there, need) in [
            (device.endian_little()?, "little-endian memory"),
            (device.max_work_group_size()? >= THREADS, "groups of 256 threads"),
        ] {
            if !is_there {
                return Err(Error::Device(format!("{name} has no {need}")));
            }
        }
        let info = GpuInfo {
            name,
            driver: device.driver_version()?,
            dialect: Dialect::OpenCl,
            features: Features {
                has_exact_float: floats & EXACT_FLOAT == EXACT_FLOAT,
                has_double: device.double_fp_config().is_ok_and(|it| it != 0),
                shared_bytes: device.local_mem_size()? as usize,
            },
            is_processor: !is_gpu(device),
            memory: device.max_mem_alloc_size()? as usize,
            units: device.max_compute_units()?.max(1) as usize,
            hertz: 1e6 * f64::from(device.max_clock_frequency()?.max(500)),
        };
        Ok(OpenCl { context: Context::from_device(device)?.into(), info })
    }
}

impl Driver for OpenCl {
    fn info(&self) -> &GpuInfo {
        &self.info
    }

    fn build(&self, source: &str, symbols: &[&str]) -> Result<Vec<Box<Kernel>>> {
        let options = match self.info.features.has_exact_float {
            true => "-w -cl-fp32-correctly-rounded-divide-sqrt",
            false => "-w",
        };
        let program = keeping_handlers(|| {
            Program::create_and_build_from_source(&self.context, source, options)
        })
        .map_err(|log| Error::Device(format!("OpenCL cannot build the kernels: {log:.2000}")))?;
        let kernel = |symbol: &&str| -> Result<Box<Kernel>> {
            Ok(Box::new(Shared::new(opencl3::kernel::Kernel::create(&program, symbol)?)))
        };
        symbols.iter().map(kernel).collect()
    }

    fn allocate(&self, bytes: usize) -> Result<Box<dyn Buffer>> {
        // SAFETY: no memory of the host's is named.
        let buffer = unsafe {
            opencl3::memory::Buffer::create(&self.context, CL_MEM_READ_WRITE, bytes, null_mut())?
        };
        Ok(Box::new(Memory { buffer, queue: CommandQueue::create_default(&self.context, 0)? }))
    }
}

impl Buffer for Memory {
    fn write(&mut self, address: usize, bytes: &[u8]) -> Result<()> {
        // SAFETY: the call blocks until it is done with `bytes`, and OpenCL checks the range.
        unsafe {
            self.queue.enqueue_write_buffer(&mut self.buffer, CL_BLOCKING, address, bytes, &[])?
        };
        Ok(())
    }

    fn read(&mut self, address: usize, bytes: &mut [u8]) -> Result<()> {
        // SAFETY: as for `write`.
        unsafe { self.queue.enqueue_read_buffer(&self.buffer, CL_BLOCKING, address, bytes, &[])? };
        Ok(())
    }

    fn clear(&mut self, addresses: Range<usize>) -> Result<()> {
        let (buffer, length) = (&mut self.buffer, addresses.len());
        // SAFETY: the pattern is copied at once, and OpenCL checks the range.
        unsafe { self.queue.enqueue_fill_buffer(buffer, &[0], addresses.start, length, &[])? };
        Ok(())
    }

    unsafe fn launch(
        &mut self,
        kernel: &Kernel,
        directory: usize,
        [groups, members]: [usize; 2],
    ) -> Result<()> {
        let kernel = lock(kernel.downcast_ref::<Shared>().expect("OpenCL has built it"));
        let (all, group) = ([groups * THREADS, members], [THREADS, 1]);
        // SAFETY: these are the arguments of `KERNEL`, and the caller answers for the launches.
        unsafe {
            kernel.set_arg(0, &self.buffer.get())?;
            kernel.set_arg(1, &self.buffer.get())?;
            kernel.set_arg(2, &(directory as u64))?;
            self.queue.enqueue_nd_range_kernel(
                kernel.get(),
                2,
                null(),
                all.as_ptr(),
                group.as_ptr(),
                &[],
            )?;
        }
        Ok(())
    }
}
