//! What cells ask for besides updates, such as `printf`. It is carried out in the order of a plain
//! loop, but tiles give it in any order, and there may be more than fits in memory. So this is an
//! external merge sort, whose runs lie in a temporary file.

use std::cmp::Reverse;
use std::collections::{BinaryHeap, VecDeque};
use std::fs::File;
use std::io;
use std::ops::Range;
use std::os::unix::fs::FileExt;

use carpet_lang::Bits;
use carpet_lang::interpret::Fault;
use serde::{Deserialize, Serialize};

use crate::error::{Error, Result};

/// The effects in a run, and in one read of it.
const RUN: usize = 1 << 16;
const PAGE: usize = 256;

/// One cell's turn. They are ordered as a plain loop would give them.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Turn {
    pub step: i32,
    pub process: usize,
    /// From 0, in a process that repeats until stable.
    pub repetition: u32,
    pub cell: usize,
}

/// A fault of a cell, with the turn in which it came.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct CellFault {
    pub turn: Turn,
    pub fault: Fault,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct CellEffect {
    pub turn: Turn,
    /// Its place among the model's actions.
    pub action: usize,
    pub values: Vec<Bits>,
}

#[derive(Default)]
pub struct Effects {
    held: Vec<CellEffect>,
    /// Where the pages of each run lie in the file.
    runs: Vec<VecDeque<Range<u64>>>,
    file: Option<File>,
    file_length: u64,
    count: usize,
    /// A tile cannot report it, so it waits for the reader.
    failure: Option<io::Error>,
}

pub struct SortedEffects {
    source: Effects,
    /// What has been read of each run. The last are those that never left memory.
    pages: Vec<VecDeque<CellEffect>>,
    /// The first turn of each page that has any.
    next: BinaryHeap<Reverse<(Turn, usize)>>,
}

/// What some cells have said in their turns.
#[derive(Default)]
pub struct Report {
    /// The first. All that came before it has been done; what comes after it means nothing.
    pub fault: Option<CellFault>,
    pub effects: Effects,
}

impl Turn {
    pub fn new(step: i32, process: usize, cell: usize) -> Turn {
        Turn { step, process, repetition: 0, cell }
    }
}

impl CellFault {
    pub fn earlier(one: Option<CellFault>, other: Option<CellFault>) -> Option<CellFault> {
        one.into_iter().chain(other).min_by_key(|fault| fault.turn)
    }
}

impl Report {
    /// Notes the actions of one turn, each with its values, and the fault that ended the turn.
    pub(crate) fn add(
        &mut self,
        turn: Turn,
        actions: Vec<(usize, Vec<Bits>)>,
        fault: Option<Fault>,
    ) {
        let effects =
            actions.into_iter().map(|(action, values)| CellEffect { turn, action, values });
        self.effects.extend(effects);
        self.fault =
            CellFault::earlier(self.fault.take(), fault.map(|fault| CellFault { turn, fault }));
    }

    /// Adds what cells have said in one phase of a step, which executors take for the whole step.
    pub fn add_phase(&mut self, mut phase: Report, process: usize, repetition: u32) -> Result<()> {
        let placed = |turn: Turn| Turn { process, repetition, ..turn };
        while !phase.effects.is_empty() {
            let batch = phase.effects.take_batch()?.into_iter();
            self.effects.extend(batch.map(|it| CellEffect { turn: placed(it.turn), ..it }));
        }
        let fault = phase.fault.map(|it| CellFault { turn: placed(it.turn), ..it });
        self.fault = CellFault::earlier(self.fault.take(), fault);
        Ok(())
    }

    /// Whether a fault makes this turn needless.
    pub(crate) fn has_fault_by(&self, turn: Turn) -> bool {
        self.fault.as_ref().is_some_and(|first| first.turn <= turn)
    }
}

impl Effects {
    /// How many have been added in all.
    pub fn len(&self) -> usize {
        self.count
    }

    pub fn is_empty(&self) -> bool {
        self.held.is_empty() && self.runs.is_empty()
    }

    /// All effects of one turn must come in one call, in their order.
    pub fn extend(&mut self, effects: impl IntoIterator<Item = CellEffect>) {
        let before = self.held.len();
        self.held.extend(effects);
        self.count += self.held.len() - before;
        if self.held.len() >= RUN
            && let Err(error) = self.spill()
        {
            self.failure = Some(error);
        }
    }

    fn spill(&mut self) -> io::Result<()> {
        let mut run = std::mem::take(&mut self.held);
        run.sort_by_key(|effect| effect.turn);
        let file = self.file.take().map_or_else(tempfile::tempfile, Ok)?;
        let (mut bytes, mut pages) = (Vec::new(), VecDeque::new());
        for page in run.chunks(PAGE) {
            let start = self.file_length + bytes.len() as u64;
            bytes = postcard::to_extend(page, bytes).map_err(io::Error::other)?;
            pages.push_back(start..self.file_length + bytes.len() as u64);
        }
        self.file.insert(file).write_all_at(&bytes, self.file_length)?;
        self.file_length += bytes.len() as u64;
        self.runs.push(pages);
        Ok(())
    }

    fn read(&self, page: Range<u64>) -> Result<Vec<CellEffect>> {
        let mut bytes = vec![0; (page.end - page.start) as usize];
        let file = self.file.as_ref().expect("a page lies in the file");
        file.read_exact_at(&mut bytes, page.start).map_err(Error::TemporaryFile)?;
        postcard::from_bytes(&bytes).map_err(|error| Error::TemporaryFile(io::Error::other(error)))
    }

    fn check(&mut self) -> Result<()> {
        self.failure.take().map_or(Ok(()), |error| Err(Error::TemporaryFile(error)))
    }

    /// Takes out as many as suit one message, in whole turns and any order.
    pub fn take_batch(&mut self) -> Result<Vec<CellEffect>> {
        self.check()?;
        let Some(run) = self.runs.pop() else { return Ok(std::mem::take(&mut self.held)) };
        let mut batch = Vec::new();
        for page in run {
            batch.extend(self.read(page)?);
        }
        Ok(batch)
    }

    pub fn sorted(mut self) -> Result<SortedEffects> {
        self.check()?;
        let (mut pages, mut next) = (Vec::new(), BinaryHeap::new());
        if !self.is_empty() {
            self.held.sort_by_key(|effect| effect.turn);
            pages.resize(self.runs.len(), VecDeque::new());
            pages.push(std::mem::take(&mut self.held).into());
            next.reserve(pages.len());
        }
        let mut sorted = SortedEffects { source: self, pages, next };
        (0..sorted.pages.len()).try_for_each(|run| sorted.queue(run))?;
        Ok(sorted)
    }
}

impl SortedEffects {
    /// The next one, if its turn is wanted.
    pub fn next_if(&mut self, is_wanted: impl Fn(Turn) -> bool) -> Result<Option<CellEffect>> {
        let Some(&Reverse((_, run))) = self.next.peek().filter(|next| is_wanted(next.0.0)) else {
            return Ok(None);
        };
        self.next.pop();
        let effect = self.pages[run].pop_front();
        self.queue(run)?;
        Ok(effect)
    }

    fn queue(&mut self, run: usize) -> Result<()> {
        if self.pages[run].is_empty()
            && let Some(page) = self.source.runs.get_mut(run).and_then(VecDeque::pop_front)
        {
            self.pages[run] = self.source.read(page)?.into();
        }
        self.next.extend(self.pages[run].front().map(|first| Reverse((first.turn, run))));
        Ok(())
    }
}
