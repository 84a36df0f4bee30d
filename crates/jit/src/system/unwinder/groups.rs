//! Registers neighbouring unwind tables as one, for the libgcc of GCC 12 and earlier.
//!
//! That unwinder walks a list of all that is registered, for each frame of each exception and for each withdrawal. A
//! group is one entry of the list, and is searched by bisection. It is registered anew whenever its members change.
//!
//! The unwinder searches only the entry that starts last before an address, so no two groups may interleave, and no
//! group may leave its reservation, between which another compiler may have code.

use std::collections::{BTreeMap, VecDeque};
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::{Duration, Instant};

unsafe extern "C" {
    fn __register_frame_info_table(tables: *const usize, record: *const Record);
    fn __deregister_frame_info(tables: *const usize) -> *const Record;
}

/// Up to this many groups, a table gets a group of its own.
const FEW_GROUPS: usize = 32;
/// The unwinder sorts a group again after each change, so a larger one is split.
const MAX_GROUP_BYTES: usize = 32 << 10;
/// How long a record is kept that an unwinding thread may have found. See [`Groups::retire`].
const GRACE_PERIOD: Duration = Duration::from_secs(10);
/// So many are kept however old they are, since the clock goes on while a process is stopped.
const MIN_RETIRED: usize = 256;

/// libgcc's `struct object`, of six words. The first is all ones until the unwinder has looked at the tables.
#[derive(Default)]
#[repr(C)]
struct Record([AtomicUsize; 8]);

#[derive(Clone, Copy)]
pub(super) struct Table {
    pub start: usize,
    pub size: usize,
}

struct Group {
    reservation: usize,
    /// By rising address.
    members: Vec<Table>,
    /// The members' addresses and a zero, as the unwinder reads them.
    list: Vec<usize>,
    record: Box<Record>,
}

#[derive(Default)]
pub(super) struct Groups {
    by_start: BTreeMap<usize, Group>,
    retired: VecDeque<(Instant, Box<Record>)>,
}

impl Groups {
    /// # Safety
    ///
    /// The table is well-formed, lies among the pages of its code, and stays until it is removed.
    pub unsafe fn insert(&mut self, table: Table, reservation: usize) {
        let mut old = self.group_for(table, reservation).and_then(|start| self.by_start.remove(&start));
        let mut members = match &mut old {
            Some(old) => std::mem::take(&mut old.members),
            None => Vec::new(),
        };
        members.insert(members.partition_point(|member| member.start < table.start), table);
        self.replace(old, members, reservation);
    }

    pub fn remove(&mut self, table: usize) {
        let (&start, _) = self.by_start.range(..=table).next_back().expect("the table is in a group");
        let old = self.by_start.remove(&start).expect("it was just found");
        let members = old.members.iter().copied().filter(|member| member.start != table).collect();
        let reservation = old.reservation;
        self.replace(Some(old), members, reservation);
    }

    /// The start of the group that a new table should join.
    fn group_for(&self, table: Table, reservation: usize) -> Option<usize> {
        let before = self.by_start.range(..table.start).next_back();
        if let Some((&start, group)) = before
            && group.members.last().is_some_and(|last| last.start > table.start)
        {
            return Some(start);
        }
        if self.by_start.len() < FEW_GROUPS {
            return None;
        }
        let after = self.by_start.range(table.start..).next();
        let has_room = |group: &Group| bytes(&group.members) + table.size <= MAX_GROUP_BYTES;
        let mut neighbours = before.into_iter().chain(after);
        neighbours.find(|(_, group)| group.reservation == reservation && has_room(group)).map(|(&start, _)| start)
    }

    /// Other threads may be unwinding, so each member is known at every moment: the new groups come before the old one
    /// goes, and the higher come first, lest a lower one hide the old.
    fn replace(&mut self, old: Option<Group>, members: Vec<Table>, reservation: usize) {
        let mut pending = vec![members];
        while let Some(mut members) = pending.pop() {
            if members.len() > 1 && bytes(&members) > MAX_GROUP_BYTES {
                let upper = members.split_off(members.len() / 2);
                pending.extend([members, upper]);
            } else if let Some(first) = members.first() {
                let start = first.start;
                let list = members.iter().map(|member| member.start).chain([0]).collect();
                let group = Group { reservation, members, list, record: Box::default() };
                // SAFETY: The caller of `insert` vouches for the tables. The list and the record stay until `retire`.
                unsafe { __register_frame_info_table(group.list.as_ptr(), &*group.record) };
                self.by_start.insert(start, group);
            }
        }
        if let Some(old) = old {
            self.retire(old);
        }
    }

    /// A thread that has found a frame reads the record once more, a few instructions after it has given up the
    /// unwinder's lock. Nothing tells when it is done, so a record that may have been found gets a grace period.
    fn retire(&mut self, group: Group) {
        // SAFETY: `replace` has registered the list.
        unsafe { __deregister_frame_info(group.list.as_ptr()) };
        if group.record.0[0].load(Ordering::Relaxed) == usize::MAX {
            return;
        }
        let now = Instant::now();
        self.retired.push_back((now, group.record));
        while self.retired.len() > MIN_RETIRED && now - self.retired[0].0 > GRACE_PERIOD {
            self.retired.pop_front();
        }
    }
}

fn bytes(tables: &[Table]) -> usize {
    tables.iter().map(|table| table.size).sum()
}

#[cfg(test)]
mod tests {
    use super::super::{Probe, is_known};
    use super::*;

    #[test]
    fn many_tables_make_few_groups_and_each_is_found() {
        let mut probes: Vec<Probe> = (0..2000).map(|_| Probe::default()).collect();
        probes.iter_mut().for_each(Probe::describe_itself);
        let mut groups = Groups::default();
        let mut is_registered = vec![false; probes.len()];
        // First all in a scattered order, and then some of them in and out.
        let scattered = (0..probes.len()).map(|step| step * 37 % probes.len());
        for index in scattered.chain((0..3000).map(|step| step * step % probes.len())) {
            let probe = &probes[index];
            if is_registered[index] {
                groups.remove(probe.start());
            } else {
                // SAFETY: The probes outlive their registration, and describe no address where code runs.
                unsafe { groups.insert(Table { start: probe.start(), size: size_of::<Probe>() }, 0) };
            }
            is_registered[index] ^= true;
            assert_eq!(is_known(probe.described(1)), is_registered[index]);
        }
        assert!(groups.by_start.len() <= 2 * FEW_GROUPS, "{}", groups.by_start.len());
        for (probe, &is_registered) in probes.iter().zip(&is_registered) {
            assert_eq!(is_known(probe.described(0)), is_registered);
        }
        for (probe, _) in probes.iter().zip(is_registered).filter(|&(_, is_registered)| is_registered) {
            groups.remove(probe.start());
        }
        assert!(groups.by_start.is_empty());
    }
}
