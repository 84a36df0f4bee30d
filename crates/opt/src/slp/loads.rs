//! Bundles of loads. Their lanes are picked from *windows*: vectors of neighbouring memory, all of which the program loads.

use graver_ir::Value;
use smallvec::SmallVec;

use super::Lanes;
use super::bundles::{Bundled, MAX_SOURCES};
use super::graph::{Graph, Home, JointAccess, Surroundings};
use super::schedule::{ChainLink, Slot};
use crate::vector_plan::StepId;

/// The shortest window, in bytes.
const MIN_WINDOW: usize = 4;
const MIN_BULK_LOADS: usize = 8;

impl Graph<'_, '_> {
    pub fn loads(&mut self, lanes: &[Value]) -> Option<Bundled> {
        let f = self.f;
        let Surroundings { schedule, aliases, model, .. } = &mut *self.around;
        let links: SmallVec<[ChainLink; 8]> =
            lanes.iter().map(|&load| schedule.link(f, aliases, load)).collect::<Option<_>>()?;
        let size = f.ty(lanes[0]).store_size() as usize;
        let longest = (model.vector_bits() as usize / 8 / size).min(lanes.len());
        let (length, starts) = choose_windows(&links, longest)?;
        if length * size < MIN_WINDOW.min(lanes.len() * size) {
            return None;
        }
        self.loads_in_bulk |= links[0].chain.len() >= MIN_BULK_LOADS;
        let mut balance = 0;
        let mut windows: SmallVec<[(usize, StepId); MAX_SOURCES]> = SmallVec::new();
        let mut places: SmallVec<[(StepId, u32); 8]> = SmallVec::new();
        for (link, start) in links.iter().zip(starts) {
            let step = match windows.iter().find(|&&(known, _)| known == start) {
                Some(&(_, step)) => step,
                None => {
                    let loads = Lanes::from(&self.around.schedule.chained[start..start + length]);
                    let window = self.window(&loads)?;
                    balance += window.balance;
                    windows.push((start, window.step));
                    window.step
                }
            };
            places.push((step, (link.index - start) as u32));
        }
        let picked = self.pick(&places)?;
        let saved: i32 = lanes.iter().map(|&load| self.scalar_cost(load)).sum();
        Some(Bundled { step: picked.step, balance: balance + picked.balance - saved })
    }

    /// The vector of these neighbours, by rising address.
    fn window(&mut self, loads: &[Value]) -> Option<Bundled> {
        let f = self.f;
        if let Some(step) = self.loaded_already(loads) {
            return Some(Bundled { step, balance: 0 });
        }
        if loads.iter().any(|&load| self.around.schedule.is_retired(load)) {
            return None;
        }
        let region = self.common_region(loads)?;
        let slots = loads.iter().map(|&load| self.around.schedule.before(f, load));
        let (earliest, first) = slots.enumerate().min_by_key(|(_, slot)| slot.index)?;
        let last = self.last_slot(loads);
        let slot = [last, first].into_iter().find(|&slot| self.can_load_at(loads, region, slot))?;

        let ty = f.ty(loads[0]);
        self.plan.origin = loads[0];
        let named = if slot == last { 0 } else { earliest };
        let base = self.plan.input(f, f.operand(loads[named], 0));
        let address = self.plan.address(base, None, -(named as i64) * i64::from(ty.store_size()));
        let operand = f.joint_operand(loads.iter().copied(), f.mem(loads[0]).align());
        let step = self.plan.load(ty.vector(loads.len() as u32), address, None, operand);
        self.homes.insert(step, Home { slot, is_fixed: true });
        self.accesses.push(JointAccess { step, scalars: loads.into(), region });
        self.bundles.push((loads.into(), step));
        for (lane, &load) in (0..).zip(loads) {
            self.add_member(load, step, lane);
        }
        self.priced(step)
    }

    fn loaded_already(&mut self, loads: &[Value]) -> Option<StepId> {
        if let Some(&(_, step)) = self.bundles.iter().find(|(known, _)| known[..] == *loads) {
            return Some(step);
        }
        let (step, _) = self.locate(loads[0])?;
        let is_whole = self.plan.ty(step).lanes() as usize == loads.len();
        (is_whole && (0..).zip(loads).all(|(lane, &load)| self.locate(load) == Some((step, lane)))).then_some(step)
    }

    /// A first guess, which takes the seeds' stores to wait for every load. [`Graph::keeps_order`] has the last word.
    fn can_load_at(&mut self, loads: &[Value], region: usize, slot: Slot) -> bool {
        let Surroundings { schedule, aliases, .. } = &mut *self.around;
        let accesses = &schedule.regions[region].accesses;
        let time = slot.time();
        accesses.iter().filter(|timed| timed.is_scalar() && loads.contains(&timed.access.node)).all(|load| {
            let location = &load.access.location;
            accesses.iter().filter(|other| other.access.writes).all(|other| {
                let sinks_past =
                    load.time < other.time && other.time <= time && !self.absorbed.contains(&other.access.node);
                let rises_past = time < other.time && other.time < load.time;
                !(sinks_past && aliases.may_overwrite(self.f, &other.access, location)
                    || rises_past && aliases.may_change(self.f, &other.access, location))
            })
        })
    }
}

/// The length of the windows that take the fewest loads, and where the window of each lane starts.
fn choose_windows(links: &[ChainLink], longest: usize) -> Option<(usize, SmallVec<[usize; 8]>)> {
    let shortest_chain = links.iter().map(|link| link.chain.len()).min()?;
    let lengths = (1..=longest.min(shortest_chain).ilog2()).map(|log2| 1 << log2);
    let choices = lengths
        .flat_map(|length| [(length, tight_starts(links, length)), (length, Some(aligned_starts(links, length)))]);
    let window_count =
        |starts: &[usize]| (0..starts.len()).filter(|&lane| !starts[..lane].contains(&starts[lane])).count();
    let (length, starts) = choices
        .filter_map(|(length, starts)| Some((length, starts?)))
        .min_by_key(|(_, starts)| window_count(starts))?;
    (window_count(&starts) <= MAX_SOURCES).then_some((length, starts))
}

/// Windows that hold nothing but lanes, if there are such.
fn tight_starts(links: &[ChainLink], length: usize) -> Option<SmallVec<[usize; 8]>> {
    let mut sorted: SmallVec<[&ChainLink; 8]> = links.iter().collect();
    sorted.sort_by_key(|link| link.index);
    sorted.dedup_by_key(|link| link.index);
    let is_tight = |run: &[&ChainLink]| {
        run.len() == length
            && run[length - 1].index == run[0].index + length - 1
            && run[0].chain == run[length - 1].chain
    };
    if !sorted.chunks(length).all(is_tight) {
        return None;
    }
    let start =
        |link: &ChainLink| sorted[sorted.partition_point(|other| other.index < link.index) / length * length].index;
    Some(links.iter().map(start).collect())
}

/// Windows that tile each chain, so that other bundles find them again.
fn aligned_starts(links: &[ChainLink], length: usize) -> SmallVec<[usize; 8]> {
    let start = |link: &ChainLink| (link.index - (link.index - link.chain.start) % length).min(link.chain.end - length);
    links.iter().map(start).collect()
}
