//! A node's part in a backup. Its copies are files in shared memory, so they outlive the process.
//!
//! A copy has each field in turn, in its declared type and in the order of a plain loop.

use std::fs::{self, File};
use std::io;
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};
use std::sync::mpsc::channel;
use std::time::Instant;

use camelot_engine::geometry::{Area, batches, runs_within, volume};
use camelot_engine::system::{LASTING_PREFIX, SHARED_MEMORY, temporary_folders_in};
use carpet_lang::FieldId;

use super::node::Node;
use crate::error::{Result, at};
use crate::protocol::{
    BackedUpBox, BackupCommand, BackupId, BackupPlan, HeldCopy, Reply, Transfer,
};
use crate::transport::{Endpoint, PacedMessages, Tag};

/// A message to a buddy takes about so many seconds of the link, within these numbers of cells.
const MESSAGE_SECONDS: f64 = 2e-3;
const MESSAGE_CELLS: [usize; 2] = [1 << 11, 1 << 17];
/// Each message ends with its place in the file. An empty one is the last.
const OFFSET_BYTES: usize = 8;
/// MPI's own shared memory must not run out, so backups leave this part free, and so many bytes.
const FREE_PART: f64 = 0.25;
const FREE_BYTES: f64 = 256e6;

#[derive(Default)]
pub struct BackupStore {
    /// Only a rank that a supervisor would replace has one.
    pub folder: Option<PathBuf>,
    /// The boxes that this node owns or is the buddy of.
    boxes: Vec<BackedUpBox>,
    /// The ranks whose cells are on their way, each with its file.
    awaited: Vec<(usize, Option<File>)>,
    /// The first thing that has gone wrong with the backup in hand.
    refusal: Option<String>,
}

impl BackupStore {
    pub fn execute(
        &mut self,
        command: &BackupCommand,
        node: Option<&mut Node>,
        endpoint: &mut Endpoint,
    ) -> Result<Reply> {
        match command {
            BackupCommand::Begin(plan) => self.begin(plan, node, endpoint)?,
            BackupCommand::Finish => {
                self.finish(endpoint)?;
                return Ok(Reply::Refusal(self.refusal.take()));
            }
            BackupCommand::Adopt(id) => return Ok(Reply::Copies(self.adopt(*id, endpoint.rank()))),
            BackupCommand::Restore { transfers, field_bytes } => {
                restore(transfers, field_bytes, node, endpoint)?
            }
            BackupCommand::Discard => self.keep_only(&[]),
        }
        Ok(Reply::Done)
    }

    /// A node that cannot keep its copies still sends and receives, so that no other waits for it.
    fn begin(
        &mut self,
        plan: &BackupPlan,
        node: Option<&mut Node>,
        endpoint: &mut Endpoint,
    ) -> Result<()> {
        let rank = endpoint.rank();
        if let Some(boxes) = &plan.boxes {
            let is_concerned = |it: &&BackedUpBox| it.owner == rank || it.buddy == Some(rank);
            self.boxes = boxes.iter().filter(is_concerned).cloned().collect();
        }
        let boxes = self.boxes.clone();
        let files: Vec<_> = boxes.iter().map(|it| self.open(plan, it)).collect();
        self.keep_only(&[Some(plan.id), plan.kept]);
        let mut own = None;
        for (each, file) in boxes.into_iter().zip(files) {
            let file = self.note(file);
            match each.owner == rank {
                true => own = Some((each, file)),
                false => self.awaited.push((each.owner, file)),
            }
        }
        let (Some((BackedUpBox { buddy, area, .. }, file)), Some(node)) = (own, node) else {
            return Ok(());
        };
        let cells = (plan.rate * MESSAGE_SECONDS / 4.0) as usize;
        let parts: Vec<_> =
            batches(&area, cells.clamp(MESSAGE_CELLS[0], MESSAGE_CELLS[1])).collect();
        let ((copied, results), executor) = (channel(), node.executor());
        node.environment.pool.for_each(parts.len() * plan.fields.len(), usize::MAX, |_, index| {
            let (field, part) = (plan.fields[index / parts.len()], &parts[index % parts.len()]);
            let bytes = plan.field_bytes[field.index()];
            let offset = offset(&plan.field_bytes, field, &area, runs_within(&area, part)[0].start);
            let mut values = Vec::with_capacity(volume(part) * bytes + OFFSET_BYTES);
            values.resize(volume(part) * bytes, 0);
            executor.read(field, part, &mut values);
            let written = file.iter().try_for_each(|file| file.write_all_at(&values, offset));
            values.extend(offset.to_le_bytes());
            let _ = copied.send(written.map(|()| buddy.map(|_| values)));
        });
        node.executor_mut().check()?;
        let messages = results.try_iter().filter_map(|result| self.note(result).flatten());
        let messages = messages.chain([Vec::new()]).collect();
        if let Some(to) = buddy {
            endpoint.send_paced(PacedMessages {
                to,
                messages,
                rate: plan.rate,
                due: Instant::now(),
            });
        }
        Ok(())
    }

    fn finish(&mut self, endpoint: &mut Endpoint) -> Result<()> {
        endpoint.release_paced(true);
        for (owner, file) in std::mem::take(&mut self.awaited) {
            while let Some((values, offset)) =
                endpoint.receive(Some(owner), Tag::Backup)?.bytes.split_last_chunk::<OFFSET_BYTES>()
            {
                let offset = u64::from_le_bytes(*offset);
                self.note(file.iter().try_for_each(|file| file.write_all_at(values, offset)));
            }
        }
        Ok(())
    }

    fn note<T>(&mut self, result: io::Result<T>) -> Option<T> {
        result.map_err(|cause| self.refusal.get_or_insert(format!("{SHARED_MEMORY}: {cause}"))).ok()
    }

    fn open(&self, plan: &BackupPlan, each: &BackedUpBox) -> io::Result<File> {
        let folder = self.folder.as_deref().ok_or(io::ErrorKind::NotFound)?;
        let path = |id: BackupId| folder.join(format!("{}{}", prefix(id), each.owner));
        let recycled = plan.recycled.map(|old| fs::rename(path(old), path(plan.id)));
        if plan.fields.len() < plan.field_bytes.len() {
            recycled.transpose()?;
        } else if recycled.is_none() || plan.boxes.is_some() {
            let room = rustix::fs::statvfs(folder)?;
            let [free, all] = [room.f_bavail, room.f_blocks].map(|it| (it * room.f_frsize) as f64);
            if free - plan.machine_bytes < FREE_BYTES.max(FREE_PART * all) {
                return Err(io::Error::other("it has too little room"));
            }
        }
        let file = File::options().write(true).create(true).truncate(false).open(path(plan.id))?;
        file.set_len((volume(&each.area) * plan.field_bytes.iter().sum::<usize>()) as u64)?;
        Ok(file)
    }

    fn keep_only(&self, ids: &[Option<BackupId>]) {
        for (path, name) in self.folder.iter().flat_map(|folder| copies_in(folder)) {
            if !ids.iter().flatten().any(|&id| name.starts_with(&prefix(id))) {
                let _ = fs::remove_file(path);
            }
        }
    }

    /// The run's other backups are of no more use, and are removed.
    fn adopt(&self, id: BackupId, holder: usize) -> Vec<HeldCopy> {
        let Some(folder) = &self.folder else { return Vec::new() };
        let found: Vec<_> =
            temporary_folders_in(SHARED_MEMORY.as_ref()).flat_map(|it| copies_in(&it)).collect();
        let of_run = found.into_iter().filter(|(_, name)| name.starts_with(&run_prefix(id)));
        let adopted = of_run.filter_map(|(old, name)| {
            let Some(owner) = name.strip_prefix(&prefix(id)) else {
                return fs::remove_file(old).ok().and(None);
            };
            let path = folder.join(&name);
            fs::rename(old, &path).ok()?;
            let bytes = path.metadata().ok()?.len() as usize;
            Some(HeldCopy { holder, owner: owner.parse().ok()?, path, bytes })
        });
        adopted.collect()
    }
}

fn run_prefix(id: BackupId) -> String {
    format!("{LASTING_PREFIX}{:x}-", id.run)
}

fn prefix(id: BackupId) -> String {
    format!("{}{}-", run_prefix(id), id.generation)
}

/// Each with its name.
fn copies_in(folder: &Path) -> impl Iterator<Item = (PathBuf, String)> + use<> {
    let entries = fs::read_dir(folder).into_iter().flatten().flatten();
    let named =
        entries.filter_map(|entry| Some((entry.path(), entry.file_name().into_string().ok()?)));
    named.filter(|(_, name)| name.starts_with(LASTING_PREFIX))
}

/// Where a copy of `whole` has a field's value for one of its cells.
fn offset(field_bytes: &[usize], field: FieldId, whole: &Area, cell: usize) -> u64 {
    let before: usize = field_bytes[..field.index()].iter().sum();
    (before * volume(whole) + cell * field_bytes[field.index()]) as u64
}

/// Every node first sends all that it must, so that none waits for one that is waiting.
fn restore(
    transfers: &[Transfer],
    field_bytes: &[usize],
    mut node: Option<&mut Node>,
    endpoint: &mut Endpoint,
) -> Result<()> {
    let rank = endpoint.rank();
    let pieces = |transfer: &Transfer| {
        let parts = batches(&transfer.part, MESSAGE_CELLS[1]);
        parts
            .flat_map(|part| FieldId::enumerate(field_bytes).map(move |(it, _)| (it, part.clone())))
    };
    let mut write = |field, part: &Area, values: &[u8]| {
        let node = node.as_mut().expect("a node with cells has begun");
        node.executor_mut().write(field, part, values);
    };
    for transfer in transfers.iter().filter(|it| it.from == rank) {
        let Transfer { to, path, whole, .. } = transfer;
        let file = File::open(path).map_err(at(path))?;
        for (field, part) in pieces(transfer) {
            let mut values = Vec::with_capacity(volume(&part) * field_bytes[field.index()]);
            for run in runs_within(whole, &part) {
                let start = values.len();
                values.resize(start + run.len() * field_bytes[field.index()], 0);
                let offset = offset(field_bytes, field, whole, run.start);
                file.read_exact_at(&mut values[start..], offset).map_err(at(path))?;
            }
            match *to == rank {
                true => write(field, &part, &values),
                false => endpoint.send(*to, Tag::Cells, values),
            }
        }
    }
    for transfer in transfers.iter().filter(|it| it.to == rank && it.from != rank) {
        for (field, part) in pieces(transfer) {
            write(field, &part, &endpoint.receive(Some(transfer.from), Tag::Cells)?.bytes);
        }
    }
    Ok(())
}
