//! One buffer on a device, which small executors share so that they can share launches too.
//!
//! An executor leaves its batch in a queue. Whichever gets the buffer next runs all that wait, so
//! the members of a study join up while the device is busy, and none ever waits for another to come.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::mpsc::{Sender, channel};
use std::sync::{Arc, Mutex, MutexGuard};

use camelot_codegen::gpu::launch::GROUPS;

use super::batch::Batch;
use super::drivers::{Buffer, Driver, Kernel};
use crate::error::{Error, Result};
use crate::system::lock;

/// Planes start at multiples of this, which suits the widest loads.
pub const ALIGNMENT: usize = 256;

pub struct Pool {
    buffer: Mutex<Box<dyn Buffer>>,
    /// Batches lie at the start of the buffer, in so many bytes.
    batch_bytes: usize,
    bytes: usize,
    /// The end of each allocation, by its start.
    taken: Mutex<BTreeMap<usize, usize>>,
    waiting: Mutex<Vec<Request>>,
}

struct Request {
    batch: Batch,
    reply: Sender<Result<Vec<u64>, String>>,
}

/// Some bytes of a pool, which are free again once this is dropped.
pub struct Allocation {
    pool: Arc<Pool>,
    pub addresses: Range<usize>,
}

impl Pool {
    /// With so many bytes to give out.
    pub fn new(driver: &dyn Driver, batch_bytes: usize, bytes: usize) -> Result<Arc<Pool>> {
        let batch_bytes = batch_bytes.next_multiple_of(ALIGNMENT);
        let bytes = batch_bytes + bytes.next_multiple_of(ALIGNMENT);
        let (buffer, (taken, waiting)) = (driver.allocate(bytes)?.into(), Default::default());
        Ok(Arc::new(Pool { buffer, batch_bytes, bytes, taken, waiting }))
    }

    /// The first gap that is large enough, if the pool can run batches of this size.
    pub fn allocate(self: &Arc<Pool>, batch_bytes: usize, bytes: usize) -> Option<Allocation> {
        let (mut taken, bytes) = (lock(&self.taken), bytes.max(1).next_multiple_of(ALIGNMENT));
        let starts = [self.batch_bytes].into_iter().chain(taken.values().copied());
        let mut gaps = starts.zip(taken.keys().copied().chain([self.bytes]));
        let (start, _) =
            gaps.find(|(start, end)| end - start >= bytes && batch_bytes <= self.batch_bytes)?;
        taken.insert(start, start + bytes);
        Some(Allocation { pool: self.clone(), addresses: start..start + bytes })
    }

    /// As many of the batches that wait as there is room for.
    fn next_requests(&self) -> Vec<Request> {
        let (mut waiting, mut bytes) = (lock(&self.waiting), 0);
        let fitting = waiting.iter().take_while(|request| {
            bytes += request.batch.bytes();
            bytes <= self.batch_bytes
        });
        let count = fitting.count();
        waiting.drain(..count).collect()
    }
}

impl Allocation {
    pub fn buffer(&self) -> MutexGuard<'_, Box<dyn Buffer>> {
        lock(&self.pool.buffer)
    }

    /// Runs the launches in order, and gives the batch's words as they have left them.
    ///
    /// # Safety
    /// Each launch must keep its kernel within its own words and this allocation.
    pub unsafe fn run(&self, batch: Batch) -> Result<Vec<u64>> {
        assert!(
            batch.bytes() <= self.pool.batch_bytes,
            "an executor says how large its batches are"
        );
        let (reply, replies) = channel();
        lock(&self.pool.waiting).push(Request { batch, reply });
        loop {
            let mut buffer = self.buffer();
            if let Ok(outcome) = replies.try_recv() {
                return outcome.map_err(Error::Device);
            }
            let requests = self.pool.next_requests();
            let batches: Vec<_> = requests.iter().map(|request| &request.batch).collect();
            // SAFETY: whoever has left each batch has made this function's promise.
            let outcome = unsafe { run_together(&mut **buffer, &batches) };
            let mut start = 0;
            for Request { batch, reply } in &requests {
                let own =
                    outcome.as_ref().map(|words| words[start..][..batch.words.len()].to_vec());
                let _ = reply.send(own.map_err(Error::to_string));
                start += batch.words.len();
            }
        }
    }
}

impl Drop for Allocation {
    fn drop(&mut self) {
        lock(&self.pool.taken).remove(&self.addresses.start);
    }
}

/// Takes the first launch of each batch, then the second, and so on. Those of one kernel become one.
///
/// # Safety
/// As for [`Allocation::run`].
unsafe fn run_together(buffer: &mut dyn Buffer, batches: &[&Batch]) -> Result<Vec<u64>> {
    let (mut words, mut starts) = (Vec::new(), Vec::new());
    for batch in batches {
        starts.push(words.len());
        words.extend_from_slice(&batch.words);
    }
    let (length, mut launches) = (words.len(), Vec::<(&Kernel, usize, [usize; 2])>::new());
    for round in 0..batches.iter().map(|batch| batch.launches.len()).max().unwrap_or(0) {
        let due = batches.iter().zip(&starts).filter_map(|(batch, start)| {
            batch.launches.get(round).map(|launch| (&launch.kernel, start + launch.place))
        });
        let mut due: Vec<_> = due.collect();
        due.sort_by_key(|(kernel, _)| Arc::as_ptr(kernel).addr());
        for members in due.chunk_by(|a, b| Arc::ptr_eq(a.0, b.0)) {
            let groups = members.iter().map(|(_, place)| words[place + GROUPS]).max().unwrap_or(1);
            launches.push((&**members[0].0, 8 * words.len(), [groups as usize, members.len()]));
            words.extend(members.iter().map(|(_, place)| 8 * *place as u64));
        }
    }
    buffer.write(0, bytemuck::cast_slice(&words))?;
    for (kernel, directory, size) in launches {
        // SAFETY: by the caller's promise.
        unsafe { buffer.launch(kernel, directory, size) }?;
    }
    words.truncate(length);
    buffer.read(0, bytemuck::cast_slice_mut(&mut words)).map(|()| words)
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Keeps what was written, and each launch's directory and size.
    #[derive(Default)]
    struct Recorder(Vec<u64>, Vec<(usize, [usize; 2])>);

    impl Buffer for Recorder {
        fn write(&mut self, _: usize, bytes: &[u8]) -> Result<()> {
            self.0 = bytemuck::pod_collect_to_vec(bytes);
            Ok(())
        }

        fn read(&mut self, _: usize, _: &mut [u8]) -> Result<()> {
            Ok(())
        }

        fn clear(&mut self, _: Range<usize>) -> Result<()> {
            Ok(())
        }

        unsafe fn launch(&mut self, _: &Kernel, directory: usize, size: [usize; 2]) -> Result<()> {
            self.1.push((directory / 8, size));
            Ok(())
        }
    }

    #[test]
    fn members_with_the_same_kernel_share_a_launch() {
        let [step, sum]: [Arc<Kernel>; 2] = [Arc::new(1), Arc::new(2)];
        let (mut one, mut other, mut device) =
            (Batch::default(), Batch::default(), Recorder::default());
        one.add(&step, 4, 0);
        other.add(&step, 9, 1);
        other.add(&sum, 2, 0);
        // SAFETY: nothing runs.
        unsafe { run_together(&mut device, &[&one, &other]) }.unwrap();
        assert_eq!(device.1, [(103, [9, 2]), (105, [2, 1])]);
        assert_eq!(device.0[103..], [8 * 3, 8 * 38, 8 * 71]);
    }
}
