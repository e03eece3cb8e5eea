//! Takes a checkpoint. The run waits only while its nodes pack their blocks. Those are fetched a
//! few at a time along with the next steps, and written meanwhile.

use std::ops::Range;
use std::path::PathBuf;
use std::sync::Arc;
use std::sync::mpsc::{SyncSender, TrySendError, sync_channel};
use std::thread::JoinHandle;
use std::time::Instant;

use carpet_lang::FieldId;

use super::Coordinator;
use crate::checkpoint::writer::{self, Content, Delivery, Destination, Written, stopped};
use crate::checkpoint::{BAND_CELLS, Header, Label, Layout, Packing, Piece, Stored};
use crate::cluster::Order;
use crate::error::Result;
use crate::protocol::{Command, Partition, Work};
use crate::system::{spawn, thread_seconds};

/// The most bytes of cells that are fetched at once.
const WINDOW: f64 = 16e6;

/// A checkpoint that is whole on the disk.
#[derive(Clone, Debug)]
pub struct Saved {
    pub step: i32,
    pub path: PathBuf,
    /// The seconds for which the run waited, and those for which the writer had a processor.
    pub cost: f64,
}

/// A checkpoint that is whole, and its cells.
pub struct Finished {
    pub saved: Saved,
    pub cells: Stored,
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
    /// The first block that is still to fetch.
    next: usize,
    /// One for which the writer had no room.
    held: Option<Delivery>,
    deliveries: Option<SyncSender<Delivery>>,
    writer: JoinHandle<(Result<Option<Written>>, f64)>,
}

impl Saver {
    pub fn touch(&mut self, field: FieldId) {
        self.touched.get_mut(field.index()).into_iter().for_each(|touched| *touched = true);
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

impl Coordinator {
    /// Writes a checkpoint at once.
    pub fn save(&mut self, to: &Destination, header: &Header, label: &Label) -> Result<Finished> {
        loop {
            self.open(to, header.clone(), label)?;
            // Otherwise the last one was found damaged, and this time nothing is taken from it.
            if let Some(finished) = self.finish_saving()? {
                return Ok(finished);
            }
        }
    }

    /// Has the nodes pack a checkpoint, which is then written during the next steps.
    pub fn begin_saving(&mut self, to: &Destination, header: &Header, label: &Label) -> Result<()> {
        let start = Instant::now();
        self.open(to, header.clone(), label)?;
        self.pack(0..usize::MAX)?;
        let saving = self.saver.current.as_mut().ok_or_else(stopped)?;
        (saving.is_packed, saving.saved.cost) = (true, start.elapsed().as_secs_f64());
        Ok(())
    }

    /// The checkpoint in hand, if it is whole by now.
    pub fn poll_saving(&mut self) -> Result<Option<Finished>> {
        match &self.saver.current {
            Some(saving) if saving.writer.is_finished() => self.conclude(),
            _ => Ok(None),
        }
    }

    pub fn is_saving(&self) -> bool {
        self.saver.current.is_some()
    }

    fn open(&mut self, destination: &Destination, header: Header, label: &Label) -> Result<()> {
        self.saver.abandon();
        let step = header.step();
        let fields = self.world.fields(&self.model).count;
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
            saved: Saved { step, path, cost: 0.0 },
            layout,
            partition: self.partition.clone(),
            last,
            is_untouched,
            is_packed: false,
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
        self.tell(ranks, Work::Pack(packing))
    }

    /// Waits for the checkpoint in hand, if there is one.
    pub fn finish_saving(&mut self) -> Result<Option<Finished>> {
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
            let pieces = self.cluster.ask(self.fetching(blocks.clone()))?;
            self.deliver(blocks, pieces);
        }
        let mut finished = self.conclude()?;
        if let Some(Finished { saved, .. }) = &mut finished {
            saved.cost += start.elapsed().as_secs_f64();
        }
        Ok(finished)
    }

    /// The request that is to be piggybacked on steps that take this long, and its blocks.
    pub fn next_fetch(&mut self, seconds: f64) -> Option<(Order, Range<usize>)> {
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
        Order::new(owners, Command::Work(Work::Fetch(blocks)))
    }

    pub fn deliver(&mut self, blocks: Range<usize>, pieces: Vec<Piece>) {
        if let Some(saving) = &mut self.saver.current {
            (saving.next, saving.held) = (blocks.end, Some((blocks, pieces)));
            saving.offer();
        }
    }

    fn conclude(&mut self) -> Result<Option<Finished>> {
        let Some(Saving { saved, deliveries, writer, .. }) = self.saver.current.take() else {
            return Ok(None);
        };
        drop(deliveries);
        let (written, seconds) = writer.join().map_err(|_| stopped())?;
        let Some(written) = written? else { return Ok(None) };
        let cells = written.stored.clone();
        self.saver.last = Some(written.into());
        Ok(Some(Finished { saved: Saved { cost: saved.cost + seconds, ..saved }, cells }))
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
