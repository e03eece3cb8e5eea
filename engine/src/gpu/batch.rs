//! Launches that go to a device in one copy, and come back with their results in another.

use std::sync::Arc;

use camelot_codegen::gpu::launch::{FLAGS, GROUPS, HEADING, PLACE};

use super::drivers::Kernel;

pub struct Batch {
    /// The flags, and then the words of each launch.
    pub words: Vec<u64>,
    pub launches: Vec<Launch>,
}

pub struct Launch {
    pub kernel: Arc<Kernel>,
    /// Where its words start.
    pub place: usize,
}

impl Default for Batch {
    fn default() -> Batch {
        Batch { words: vec![0; FLAGS], launches: Vec::new() }
    }
}

impl Batch {
    /// Adds a launch with so many words of its own, and gives all of its words.
    pub fn add(&mut self, kernel: &Arc<Kernel>, groups: usize, own: usize) -> &mut [u64] {
        let place = self.words.len();
        self.launches.push(Launch { kernel: kernel.clone(), place });
        self.words.resize(place + HEADING + own, 0);
        let words = &mut self.words[place..];
        (words[PLACE], words[GROUPS]) = (place as u64, groups.max(1) as u64);
        words
    }

    /// The bytes that it takes on the device, with a place in a directory for each launch.
    pub fn bytes(&self) -> usize {
        8 * (self.words.len() + self.launches.len())
    }
}
