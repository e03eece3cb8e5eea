//! A device that has passed its test. A process opens each once, for all its nodes and runs.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, Weak};

use camelot_codegen::gpu::GpuProgram;

use super::drivers::{self, Driver, GpuInfo, Kernel};
use super::exactness;
use super::name::Device;
use super::pool::{Allocation, Pool};
use crate::error::{Error, Result};
use crate::system::lock;

/// An executor of up to so many bytes gets a pool with room for so many like it.
const SMALL: usize = 32 << 20;
const MEMBERS: usize = 32;
/// So many programs are kept for later runs.
const MOST_KEPT: usize = 16;

pub struct Gpu {
    driver: Box<dyn Driver>,
    /// The latest last.
    built: Mutex<Vec<(blake3::Hash, Arc<Symbols>)>>,
    pools: Mutex<Vec<Weak<Pool>>>,
}

type Symbols = HashMap<String, Arc<Kernel>>;

/// A program, built for one device.
pub struct Kernels {
    pub(super) gpu: Arc<Gpu>,
    pub(super) program: GpuProgram,
    symbols: Arc<Symbols>,
}

impl Gpu {
    pub fn open(device: Device) -> Result<Arc<Gpu>> {
        static OPEN: Mutex<Vec<(Device, Arc<Gpu>)>> = Mutex::new(Vec::new());
        let mut open = lock(&OPEN);
        if let Some((_, gpu)) = open.iter().find(|each| each.0 == device) {
            return Ok(gpu.clone());
        }
        let driver = drivers::open(device)?;
        exactness::check(&*driver)?;
        let gpu = Arc::new(Gpu { driver, built: Mutex::default(), pools: Mutex::default() });
        open.push((device, gpu.clone()));
        Ok(gpu)
    }

    pub fn info(&self) -> &GpuInfo {
        self.driver.info()
    }

    pub(crate) fn load(self: &Arc<Gpu>, program: &GpuProgram) -> Result<Kernels> {
        if let Some(lack) = program.lack(self.info().features) {
            return Err(Error::Device(format!("{} {lack}", self.info().name)));
        }
        let (source, mut built) = (&program.program.source, lock(&self.built));
        let digest = blake3::hash(source.as_bytes());
        let symbols = match built.iter().position(|each| each.0 == digest) {
            Some(index) => built.remove(index).1,
            None => {
                let names = program.symbols();
                let kernels = self.driver.build(&self.info().dialect.complete(source), &names)?;
                Arc::new(
                    names
                        .into_iter()
                        .map(String::from)
                        .zip(kernels.into_iter().map(Arc::from))
                        .collect(),
                )
            }
        };
        if built.len() == MOST_KEPT {
            built.remove(0);
        }
        built.push((digest, symbols.clone()));
        Ok(Kernels { gpu: self.clone(), program: program.clone(), symbols })
    }

    /// So many bytes, in a pool that can run batches of `batch_bytes`.
    pub(super) fn allocate(&self, batch_bytes: usize, bytes: usize) -> Result<Allocation> {
        let (mut pools, GpuInfo { name, memory, .. }) = (lock(&self.pools), self.info());
        pools.retain(|pool| pool.strong_count() > 0);
        let mut shared = pools.iter().filter_map(Weak::upgrade);
        if let Some(allocation) = shared.find_map(|pool| pool.allocate(batch_bytes, bytes)) {
            return Ok(allocation);
        }
        let needed = batch_bytes + bytes;
        let new = |members: usize| Pool::new(&*self.driver, members * batch_bytes, members * bytes);
        let is_small = needed <= SMALL && needed * MEMBERS <= memory / 4;
        let pool = is_small.then(|| new(MEMBERS).ok()).flatten().map_or_else(|| new(1), Ok);
        let pool = pool.map_err(|cause| {
            let [needed, memory] = [needed, *memory].map(|bytes| bytes.div_ceil(1_000_000));
            Error::Device(format!("{name} cannot give {needed} MB of its {memory} MB: {cause}"))
        })?;
        pools.push(Arc::downgrade(&pool));
        Ok(pool.allocate(batch_bytes, bytes).expect("the pool is empty"))
    }
}

impl Kernels {
    pub(super) fn named(&self, symbol: &str) -> &Arc<Kernel> {
        &self.symbols[symbol]
    }
}
