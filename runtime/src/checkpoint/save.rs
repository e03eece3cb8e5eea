//! Takes a checkpoint. The run waits only while its nodes pack their blocks. Those are fetched a
//! few at a time along with the next steps, and written meanwhile.

use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::mpsc::{SyncSender, TrySendError, sync_channel};
use std::thread::JoinHandle;
use std::time::Instant;

use camelot_rasters::Georef;

use super::blocks::Layout;
use super::pack::{Packing, Piece};
use super::writer::{self, Content, Delivery, Destination, Written, stopped};
use super::{BAND_CELLS, Header, Snapshot};
use crate::cluster::{Order, thread_seconds};
use crate::command::{Command, Work};
use crate::error::Result;
use crate::files::{AnimationState, sources_of};
use crate::geometry::Partition;
use crate::pool::spawn;
use crate::simulation::Simulation;
use crate::steering::FileJournal;

/// The most bytes of cells that are fetched at once.
const WINDOW: f64 = 16e6;

/// What a checkpoint holds for the front end.
#[derive(Clone, Default)]
pub struct Label {
    pub georef: Option<Georef>,
    pub settings: serde_json::Value,
    /// What is too large for `settings`.
    pub attachments: Vec<Arc<Vec<u8>>>,
    pub animations: Vec<AnimationState>,
    pub journal: Option<FileJournal>,
}

/// A checkpoint that is whole on the disk.
#[derive(Clone, Debug)]
pub struct Saved {
    pub step: i32,
    pub path: PathBuf,
    /// The seconds for which the run waited, and those for which the writer had a processor.
    pub cost: f64,
}

#[derive(Default)]
pub struct Saver {
    last: Option<Arc<Written>>,
    /// For each field, whether it may have changed since that was packed.
    touched: Vec<bool>,
    current: Option<Saving>,
}

struct Saving {
    saved: Saved,
    layout: Layout,
    /// As they were when it began.
    partition: Partition,
    last: Option<Arc<Written>>,
    is_untouched: Vec<bool>,
    is_packed: bool,
    /// The entries of the journal that it makes needless.
    entries: usize,
    /// The first block that is still to fetch.
    next: usize,
    /// One for which the writer had no room.
    held: Option<Delivery>,
    deliveries: Option<SyncSender<Delivery>>,
    writer: JoinHandle<(Result<Option<Written>>, f64)>,
}

impl Saver {
    pub fn touch(&mut self, field: usize) {
        self.touched.get_mut(field).into_iter().for_each(|touched| *touched = true);
    }

    /// Gives up the one in hand, whose pieces were lost with the nodes.
    pub fn abandon(&mut self) {
        if let Some(Saving { deliveries, writer, .. }) = self.current.take() {
            drop(deliveries);
            let _ = writer.join();
        }
    }
}

impl Drop for Saver {
    fn drop(&mut self) {
        self.abandon();
    }
}

impl Simulation {
    /// Replaces the file whole or not at all. The one that it replaces gets `.previous` added.
    /// None may be in hand.
    pub fn save_checkpoint(&mut self, path: &Path, label: &Label) -> Result<Saved> {
        self.save_to(&Destination::Named(path.into()), label)
    }

    /// As [`Self::save_checkpoint`], but it is written during the next steps. If the nodes have no
    /// room for a copy of their cells, it is done at once.
    pub fn begin_checkpoint(&mut self, path: &Path, label: &Label) -> Result<Option<Saved>> {
        if !self.has_room_for_copy() {
            return self.save_checkpoint(path, label).map(Some);
        }
        self.healing(|simulation| {
            let start = Instant::now();
            simulation.open(&Destination::Named(path.into()), label)?;
            simulation.pack(0..usize::MAX)?;
            let saving = simulation.saver.current.as_mut().ok_or_else(stopped)?;
            (saving.is_packed, saving.saved.cost) = (true, start.elapsed().as_secs_f64());
            Ok(None)
        })
    }

    /// The checkpoint in hand, if it is whole by now.
    pub fn poll_checkpoint(&mut self) -> Result<Option<Saved>> {
        match &self.saver.current {
            Some(saving) if saving.writer.is_finished() => self.conclude(),
            _ => Ok(None),
        }
    }

    pub fn is_checkpointing(&self) -> bool {
        self.saver.current.is_some()
    }

    /// Waits for the checkpoint in hand. There is none to give if a node was lost meanwhile.
    pub fn finish_checkpoint(&mut self) -> Result<Option<Saved>> {
        self.healing(Simulation::complete)
    }

    /// Keeps the cells where [`Self::rebuild`] finds them.
    pub(crate) fn save_scratch(&mut self) -> Result<()> {
        self.snapshot(&self.options.out.clone()).map(drop)
    }

    /// What [`Self::return_to`] takes, in a file in this folder. No checkpoint may be in hand.
    pub fn snapshot(&mut self, folder: &Path) -> Result<Snapshot> {
        self.save_to(&Destination::Scratch(folder.into()), &Label::default())?;
        let blocks = self.saver.last.as_ref().ok_or_else(stopped)?.stored.blocks.clone();
        Ok(Snapshot { blocks, model: self.model.clone() })
    }

    fn save_to(&mut self, destination: &Destination, label: &Label) -> Result<Saved> {
        loop {
            let saved = self.healing(|simulation| {
                simulation.open(destination, label)?;
                simulation.complete()
            })?;
            // Otherwise the last one was found damaged, and this time nothing is taken from it.
            if let Some(saved) = saved {
                return Ok(saved);
            }
        }
    }

    fn open(&mut self, destination: &Destination, label: &Label) -> Result<()> {
        self.saver.abandon();
        if let Destination::Named(_) = destination {
            self.sync_files()?;
        }
        let header = Header {
            sources: sources_of(&self.model),
            world: self.world.clone(),
            georef: label.georef.clone(),
            logbook: self.helm.logbook(&self.model)?,
            settings: label.settings.clone(),
            band_cells: BAND_CELLS,
            animations: label.animations.clone(),
            journal: label.journal.clone(),
            records: Vec::new(),
            attachments: Vec::new(),
        };
        let fields = self.model.field_count() + usize::from(self.world.masked);
        let layout = Layout { cells: self.cell_count(), band_cells: BAND_CELLS, fields };
        // If this one fails, the next starts afresh.
        let last = self.saver.last.take();
        let touched = std::mem::replace(&mut self.saver.touched, vec![false; fields]);
        let is_untouched = (0..fields).map(|field| last.is_some() && !touched[field]).collect();
        let (deliveries, inbox) = sync_channel(1);
        let (target, earlier) = (destination.clone(), last.clone());
        let content = Content { header, attachments: label.attachments.clone(), layout };
        let writer = spawn(move || {
            let written = writer::write(&target, content, earlier.as_deref(), inbox.into_iter());
            (written, thread_seconds())
        })?;
        let (Destination::Named(path) | Destination::Scratch(path)) = destination.clone();
        self.saver.current = Some(Saving {
            saved: Saved { step: self.step(), path, cost: 0.0 },
            layout,
            partition: self.partition.clone(),
            last,
            is_untouched,
            is_packed: false,
            entries: self.journal.length(),
            next: 0,
            held: None,
            deliveries: Some(deliveries),
            writer,
        });
        Ok(())
    }

    fn pack(&mut self, blocks: Range<usize>) -> Result<()> {
        let Saving { layout, last, is_untouched, .. } =
            self.saver.current.as_ref().ok_or_else(stopped)?;
        let blocks = blocks.start..blocks.end.min(layout.count());
        let fingerprints =
            last.iter().flat_map(|last| &last.fingerprints[blocks.clone()]).copied().collect();
        let ranks = self.owners(layout.span(&blocks));
        let packing =
            Packing { layout: *layout, blocks, fingerprints, is_untouched: is_untouched.clone() };
        self.call(ranks, Work::Pack(packing)).map(drop)
    }

    fn complete(&mut self) -> Result<Option<Saved>> {
        let start = Instant::now();
        while let Some(saving) = &mut self.saver.current {
            // A writer that has failed takes no more, and says why when it is joined.
            let Some(deliveries) = &saving.deliveries else { break };
            if saving.held.take().is_some_and(|held| deliveries.send(held).is_err()) {
                break;
            }
            let is_packed = saving.is_packed;
            let Some(blocks) = self.next_blocks(WINDOW) else { break };
            if !is_packed {
                self.pack(blocks.clone())?;
            }
            let pieces = self.cluster.call(self.fetching(blocks.clone()), vec![])?.pieces;
            self.deliver(blocks, pieces);
        }
        let saved = self.conclude()?;
        Ok(saved.map(|saved| Saved { cost: saved.cost + start.elapsed().as_secs_f64(), ..saved }))
    }

    /// The errand that is to go with steps that take this long, and its blocks.
    pub(crate) fn next_fetch(&mut self, seconds: f64) -> Option<(Order, Range<usize>)> {
        self.saver.current.as_mut()?.offer()?;
        // Within a process the pieces are only handed over. On a link they hold up the halos.
        let bytes = if self.cluster.is_in_process() {
            f64::INFINITY
        } else {
            WINDOW.min(self.link.bandwidth * seconds / 2.0)
        };
        let blocks = self.next_blocks(bytes)?;
        Some((self.fetching(blocks.clone()), blocks))
    }

    /// At least one, unless all have been fetched.
    fn next_blocks(&self, mut bytes: f64) -> Option<Range<usize>> {
        let Saving { layout, next, is_untouched, .. } = self.saver.current.as_ref()?;
        let count = (*next..layout.count()).take_while(|&block| {
            let (has_room, (field, cells)) = (bytes > 0.0, layout.content(block));
            if !is_untouched[field] {
                bytes -= (cells.len() * self.model.field_type(field).bytes()) as f64;
            }
            has_room
        });
        Some(*next..next + count.count()).filter(|blocks| !blocks.is_empty())
    }

    /// Rows may have moved since they were packed, so this goes by where they were then.
    fn fetching(&self, blocks: Range<usize>) -> Order {
        let saving = self.saver.current.as_ref().expect("there are blocks to fetch");
        let owners = saving.partition.owners(&self.grid, saving.layout.span(&blocks));
        Order::new(
            owners.into_iter().map(|owner| owner.0).collect(),
            Command::Work(Work::Fetch(blocks)),
        )
    }

    pub(crate) fn deliver(&mut self, blocks: Range<usize>, pieces: Vec<Piece>) {
        if let Some(saving) = &mut self.saver.current {
            (saving.next, saving.held) = (blocks.end, Some((blocks, pieces)));
            saving.offer();
        }
    }

    fn conclude(&mut self) -> Result<Option<Saved>> {
        let Some(Saving { saved, entries, deliveries, writer, .. }) = self.saver.current.take()
        else {
            return Ok(None);
        };
        drop(deliveries);
        let (written, seconds) = writer.join().map_err(|_| stopped())?;
        let Some(written) = written? else { return Ok(None) };
        self.journal.restart(written.stored.clone(), entries);
        self.saver.last = Some(written.into());
        Ok(Some(Saved { cost: saved.cost + seconds, ..saved }))
    }
}

impl Saving {
    /// Hands on what is held. `None` if the writer is behind, or needs no more.
    fn offer(&mut self) -> Option<()> {
        match self.held.take().map(|held| self.deliveries.as_ref().map(|to| to.try_send(held))) {
            Some(Some(Err(TrySendError::Full(held)))) => self.held = Some(held),
            Some(Some(Err(TrySendError::Disconnected(_)))) => self.deliveries = None,
            _ if self.next == self.layout.count() => self.deliveries = None,
            _ => return self.deliveries.as_ref().map(drop),
        }
        None
    }
}
