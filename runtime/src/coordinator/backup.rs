//! Takes checkpoints in the nodes' memory, called backups, and restores the cells from them.
//!
//! The run waits while each node copies its box. The copies travel to their buddies during the next
//! steps. Two backups take turns, so that one is always whole.

use std::collections::{BTreeMap, BTreeSet};
use std::hash::{BuildHasher, RandomState};
use std::time::Instant;

use camelot_engine::geometry::volume;
use carpet_lang::FieldId;

use super::Coordinator;
use crate::cluster::Order;
use crate::error::Result;
use crate::protocol::{
    BackedUpBox, BackupCommand, BackupId, BackupPlan, Command, HeldCopy, NodeInfo, Transfer,
};

/// Set to 0, it leaves recovery to the checkpoints on disk.
const SWITCH: &str = "CAMELOT_BACKUPS";
/// A loss is to undo no more than so many seconds of steps.
const MOST_LOST: f64 = 1.9;
/// Backups may take this part of a run's time, and come less often if they must.
const BUDGET: f64 = 0.028;
/// The bytes a second at which cells are taken to be copied, and to pass through a network stack.
const COPYING_RATE: f64 = 2e9;
/// Backups take this part of a link's bandwidth.
const LINK_SHARE: f64 = 0.5;
/// Memory that is written for the first time takes this many times as long.
const FIRST_TOUCH: f64 = 2.0;

pub struct Backups {
    run: u64,
    /// The generation of the latest that was begun.
    generation: u64,
    is_possible: bool,
    /// When that was, and the seconds that the last one cost.
    began: Instant,
    cost: Option<f64>,
    in_hand: Option<Backup>,
    whole: Option<Backup>,
    /// The one before, if the present nodes have made it.
    older: Option<Backup>,
    /// For each field, the generation after which it last changed.
    changed_after: BTreeMap<usize, u64>,
    /// The ranks that may have copies, and the boxes that they were last told of.
    holders: BTreeSet<usize>,
    announced: Vec<BackedUpBox>,
}

struct Backup {
    id: BackupId,
    boxes: Vec<BackedUpBox>,
    field_bytes: Vec<usize>,
    /// Whether its copies are where the present nodes put them.
    is_recyclable: bool,
    /// The seconds that its copies need to reach their buddies, and that it has cost so far.
    travelling: f64,
    cost: f64,
}

/// A guess at the seconds that a backup costs a node which copies so many bytes, and sends so many.
pub fn backup_cost(copied: f64, sent: f64) -> f64 {
    (copied + sent) / COPYING_RATE
}

/// The seconds between backups that each have this cost, and are whole after this delay.
pub fn backup_interval(cost: f64, delay: f64) -> f64 {
    (MOST_LOST - delay).max(MOST_LOST / 4.0).max(cost / BUDGET)
}

impl Backups {
    pub fn new() -> Backups {
        Backups {
            run: RandomState::new().hash_one(()),
            generation: 0,
            is_possible: std::env::var_os(SWITCH).is_none_or(|value| value != "0"),
            began: Instant::now(),
            cost: None,
            in_hand: None,
            whole: None,
            older: None,
            changed_after: BTreeMap::new(),
            holders: BTreeSet::new(),
            announced: Vec::new(),
        }
    }

    pub fn touch(&mut self, field: FieldId) {
        if self.generation > 0 {
            self.changed_after.insert(field.index(), self.generation);
        }
    }

    /// The nodes have been replaced by others, which know nothing of any backup.
    pub fn forget_nodes(&mut self) {
        (self.in_hand, self.holders, self.announced) = Default::default();
    }

    /// The generation of the backup that the cells can be restored from.
    pub fn whole_generation(&self) -> Option<u64> {
        self.whole.as_ref().map(|backup| backup.id.generation)
    }
}

impl Coordinator {
    /// Finishes or begins a backup if that is due. Gives the generation of one that it has begun.
    pub fn back_up_if_due(&mut self) -> Result<Option<u64>> {
        let Backups { is_possible, began, cost, in_hand, whole, .. } = &self.backups;
        if !is_possible || self.cluster.is_in_process() {
            return Ok(None);
        }
        let waited = began.elapsed().as_secs_f64();
        if let Some(backup) = in_hand {
            return if waited < backup.travelling {
                Ok(None)
            } else {
                self.finish_backup().map(|()| None)
            };
        }
        let travelling = whole.as_ref().map_or(0.0, |backup| backup.travelling);
        let cost = cost.unwrap_or_else(|| {
            let largest = self.partition.boxes().iter().map(|(_, area)| volume(area)).max();
            backup_cost((largest.unwrap_or(0) * self.model.cell_bytes()) as f64, 0.0)
        });
        // Both the start of a backup and its end wait for a batch of steps.
        let delay = travelling + 4.0 * self.moment();
        if waited < backup_interval(cost, delay) { Ok(None) } else { self.begin_backup() }
    }

    fn begin_backup(&mut self) -> Result<Option<u64>> {
        let (start, boxes) = (Instant::now(), self.boxes_with_buddies());
        let fields = self.world.fields(&self.model);
        let field_bytes: Vec<_> =
            fields.iter().map(|it| self.model.field_type(it).bytes()).collect();
        let Some(machine_bytes) = self.room_for_backups(&boxes, field_bytes.iter().sum()) else {
            return self.give_up_backups("a machine has too little memory for them").map(|()| None);
        };
        let backups = &mut self.backups;
        backups.generation += 1;
        let id = BackupId { run: backups.run, generation: backups.generation };
        let older = backups.older.take().filter(|older| older.is_recyclable);
        let alike = older.as_ref().filter(|it| it.boxes == boxes && it.field_bytes == field_bytes);
        let has_changed = |field: &FieldId| {
            let after = backups.changed_after.get(&field.index());
            alike.is_none_or(|older| after >= Some(&older.id.generation))
        };
        let fields: Vec<_> = fields.iter().filter(has_changed).collect();
        let sent = boxes.iter().filter(|it| it.buddy.is_some()).map(|it| volume(&it.area)).max();
        let sent =
            sent.unwrap_or(0) * fields.iter().map(|it| field_bytes[it.index()]).sum::<usize>();
        let rate = LINK_SHARE * self.link.bandwidth.min(COPYING_RATE);
        let plan = BackupPlan {
            id,
            kept: backups.whole.as_ref().map(|backup| backup.id),
            recycled: older.as_ref().map(|backup| backup.id),
            boxes: (backups.announced != boxes).then(|| boxes.clone()),
            field_bytes: field_bytes.clone(),
            fields,
            rate,
            machine_bytes,
        };
        backups.holders.extend(holders(boxes.iter()));
        (backups.announced, backups.began) = (boxes.clone(), start);
        self.cluster.tell(self.to_holders(BackupCommand::Begin(plan)))?;
        let copying =
            start.elapsed().as_secs_f64() / if older.is_some() { 1.0 } else { FIRST_TOUCH };
        let (travelling, cost) = (sent as f64 / rate, copying + backup_cost(0.0, sent as f64));
        self.backups.in_hand =
            Some(Backup { id, boxes, field_bytes, is_recyclable: true, travelling, cost });
        if sent == 0 {
            self.finish_backup()?;
        }
        Ok(Some(id.generation))
    }

    fn finish_backup(&mut self) -> Result<()> {
        let (start, Some(backup)) = (Instant::now(), self.backups.in_hand.take()) else {
            return Ok(());
        };
        if let Some(why) =
            self.cluster.ask::<Option<String>>(self.to_holders(BackupCommand::Finish))?
        {
            return self.give_up_backups(&why);
        }
        let cost = backup.cost + start.elapsed().as_secs_f64();
        self.timing.backing_up += cost;
        let backups = &mut self.backups;
        // One hiccup must not put the next backup off for long.
        backups.cost = Some(backups.cost.map_or(cost, |before| cost.min(2.0 * before)));
        backups.older = backups.whole.replace(backup);
        // A rank that had copies is told of backups until it has freed them.
        if let (Some(whole), Some(older)) = (&backups.whole, &backups.older)
            && older.is_recyclable
        {
            backups.holders = holders(whole.boxes.iter().chain(&older.boxes)).collect();
        }
        Ok(())
    }

    /// The cells are about to be replaced, so no copy can be written over in part.
    pub(super) fn settle_backups(&mut self) -> Result<()> {
        self.finish_backup()?;
        self.backups.older = None;
        self.backups.whole.iter_mut().for_each(|backup| backup.is_recyclable = false);
        Ok(())
    }

    fn give_up_backups(&mut self, why: &str) -> Result<()> {
        (self.backups.is_possible, self.backups.whole) = (false, None);
        self.note(format!("the run keeps no checkpoints in memory: {why}"), false);
        self.cluster.tell(self.to_holders(BackupCommand::Discard))
    }

    fn to_holders(&self, command: BackupCommand) -> Order {
        Order::new(self.backups.holders.iter().copied().collect(), Command::Backup(command))
    }

    /// The nodes of each machine have their buddies among those of the machine before, which is
    /// near since boxes are ordered by site.
    fn boxes_with_buddies(&self) -> Vec<BackedUpBox> {
        let (members, boxes) = (self.cluster.members(), self.partition.boxes());
        let ranks: Vec<_> = boxes.iter().map(|it| it.0).collect();
        let buddies = buddies(members, &ranks);
        let paired = boxes.into_iter().map(|(owner, area)| BackedUpBox {
            owner,
            buddy: buddies.get(&owner).copied(),
            area,
        });
        paired.collect()
    }

    /// The most bytes that the copies take on a machine, if every machine has room for them.
    fn room_for_backups(&self, boxes: &[BackedUpBox], cell_bytes: usize) -> Option<f64> {
        let (members, mut machines) = (self.cluster.members(), BTreeMap::new());
        let running = self.bytes_per_cell();
        for BackedUpBox { owner, buddy, area } in boxes {
            for (rank, own) in [(Some(*owner), running), (*buddy, 0.0)] {
                let Some(NodeInfo { machine, memory, .. }) = rank.map(|it| &members[it]) else {
                    continue;
                };
                let (copies, free) = machines.entry(machine).or_insert((0.0, *memory));
                let copy = (volume(area) * cell_bytes) as f64;
                *copies += copy;
                // Two backups, and one more on its way.
                *free -= 3.0 * copy + own * volume(area) as f64;
            }
        }
        let most = machines.values().map(|it| it.0).fold(0.0, f64::max);
        machines.values().all(|it| it.1 > 0.0).then_some(most)
    }

    /// Writes the whole backup into a grid that has just begun, if every box still has a copy.
    /// A node takes what it can from its own machine, and only the rest travels.
    pub fn restore_backup(&mut self) -> Result<bool> {
        let Some(Backup { id, boxes, field_bytes, .. }) = &self.backups.whole else {
            return Ok(false);
        };
        let machines = self.cluster.members().iter().map(|member| member.machine.clone());
        let machines: Vec<_> = machines.collect();
        let firsts: BTreeMap<_, _> =
            machines.iter().enumerate().rev().map(|(rank, it)| (it, rank)).collect();
        let adoption = Command::Backup(BackupCommand::Adopt(*id));
        let found: Vec<HeldCopy> =
            self.cluster.ask(Order::new(firsts.into_values().collect(), adoption))?;
        self.backups.holders.extend(found.iter().map(|copy| copy.holder));
        // Whoever has not heard the boxes yet must do so.
        self.backups.announced.clear();
        let mut transfers = Vec::new();
        for BackedUpBox { owner, area, .. } in boxes {
            let bytes = volume(area) * field_bytes.iter().sum::<usize>();
            let copies: Vec<_> =
                found.iter().filter(|it| (it.owner, it.bytes) == (*owner, bytes)).collect();
            let Some(&any) = copies.first() else { return Ok(false) };
            for (to, part) in self.partition.split(area) {
                let near = copies.iter().find(|copy| machines[copy.holder] == machines[to]);
                let (from, copy) = near.map_or((any.holder, any), |&copy| (to, copy));
                transfers.push(Transfer {
                    from,
                    to,
                    path: copy.path.clone(),
                    whole: area.clone(),
                    part,
                });
            }
        }
        let ranks: BTreeSet<_> = transfers.iter().flat_map(|it| [it.from, it.to]).collect();
        let command = BackupCommand::Restore { transfers, field_bytes: field_bytes.clone() };
        self.cluster.tell(Order::new(ranks.into_iter().collect(), Command::Backup(command)))?;
        self.is_edited = true;
        Ok(true)
    }
}

fn holders<'a>(boxes: impl Iterator<Item = &'a BackedUpBox>) -> impl Iterator<Item = usize> {
    boxes.flat_map(|it| [Some(it.owner), it.buddy]).flatten()
}

/// The buddy of each of these ranks that is not on the first rank's machine.
fn buddies(members: &[NodeInfo], ranks: &[usize]) -> BTreeMap<usize, usize> {
    let mut machines = Vec::<Vec<usize>>::new();
    for &rank in ranks {
        let machine = &members[rank].machine;
        match machines.iter_mut().rev().find(|it| members[it[0]].machine == *machine) {
            Some(neighbours) => neighbours.push(rank),
            None => machines.push(vec![rank]),
        }
    }
    let away =
        machines.iter().enumerate().filter(|it| members[it.1[0]].machine != members[0].machine);
    let pairs = away.flat_map(|(index, own)| {
        let other = machines.get(index.checked_sub(1).unwrap_or(1)).map_or(&[0][..], |it| it);
        own.iter().copied().zip(other.iter().copied().cycle())
    });
    pairs.collect()
}
