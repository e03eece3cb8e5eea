//! Zeroed, aligned memory that several threads can write in separate places.

use std::ops::{Deref, DerefMut, Range};

use memmap2::{MmapMut, MmapRaw};

use crate::error::{Error, Result};
use crate::system::os;

const HUGE_PAGE: usize = 2 << 20;

pub struct Memory {
    map: MmapRaw,
    start: usize,
    length: usize,
}

impl Memory {
    /// `colour` staggers the start, so that like places in planes that are used together do not
    /// compete for the same cache sets.
    pub fn new(length: usize, colour: usize) -> Result<Memory> {
        let start = colour % 61 * 17 * 64;
        let map = MmapMut::map_anon(start + length.max(1))
            .map_err(|cause| Error::Memory { bytes: length, cause })?;
        // A tile touches a little of many rows, which with small pages is a page for each.

        if length >= HUGE_PAGE {
            os::prefer_huge_pages(&map);
        }
        Ok(Memory { map: map.into(), start, length })
    }

    pub fn address(&self, offset: usize) -> *mut u8 {
        self.map.as_mut_ptr().wrapping_add(self.start + offset)
    }

    /// These bytes alone, so that other threads may write the others meanwhile.
    #[inline]
    pub fn part(&self, range: Range<usize>) -> &[u8] {
        assert!(range.start <= range.end && range.end <= self.length);
        // SAFETY: the range is within the mapping; `part_mut` answers for its own overlaps.
        unsafe { std::slice::from_raw_parts(self.address(range.start), range.len()) }
    }

    /// # Safety
    /// Nothing else may use these bytes while the result lives.
    #[allow(clippy::mut_from_ref)]
    #[inline]
    pub unsafe fn part_mut(&self, range: Range<usize>) -> &mut [u8] {
        assert!(range.start <= range.end && range.end <= self.length);
        // SAFETY: the range is within the mapping, and the caller has it alone.
        unsafe { std::slice::from_raw_parts_mut(self.address(range.start), range.len()) }
    }

    /// Asks for the bytes to be brought near, without waiting for them.
    #[inline]
    #[cfg_attr(not(target_arch = "x86_64"), allow(unused_variables))]
    pub fn prefetch(&self, offset: usize) {
        #[cfg(target_arch = "x86_64")]
        // SAFETY: a prefetch has no effect, whatever the address.
        unsafe {
            use std::arch::x86_64::{_MM_HINT_T1, _mm_prefetch};
            _mm_prefetch::<_MM_HINT_T1>(self.address(offset).cast());
        }
    }
}

impl Deref for Memory {
    type Target = [u8];

    #[inline]
    fn deref(&self) -> &[u8] {
        // SAFETY: the mapping is ours and initialised; `part_mut` answers for its own overlaps.
        unsafe { std::slice::from_raw_parts(self.address(0), self.length) }
    }
}

impl DerefMut for Memory {
    #[inline]
    fn deref_mut(&mut self) -> &mut [u8] {
        // SAFETY: `self` is borrowed mutably.
        unsafe { self.part_mut(0..self.length) }
    }
}
