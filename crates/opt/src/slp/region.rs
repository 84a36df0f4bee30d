//! A scheduling region: the loads and stores of a part of a block, in order, and which of them can be done together.

use graver_ir::{Builder, Function, MemOperand, Value};
use smallvec::SmallVec;

use super::stored_lane;
use crate::memory::alias::{Access, Aliases};

/// One value for each lane.
pub(super) type Lanes = SmallVec<[Value; 8]>;

#[derive(Default)]
pub(super) struct SchedulingRegion {
    accesses: Vec<Access>,
}

impl SchedulingRegion {
    pub fn list(&mut self, f: &Function, aliases: &mut Aliases, nodes: &[Value]) {
        self.accesses.clear();
        self.accesses.extend(nodes.iter().filter_map(|&node| aliases.access(f, node)));
    }

    fn place(&self, node: Value) -> Option<usize> {
        self.accesses.iter().position(|access| access.node == node)
    }

    /// How many bytes above `origin` an access is, if both are listed and that is a constant.
    pub fn distance(&self, origin: Value, node: Value) -> Option<i64> {
        let [origin, node] = [self.place(origin)?, self.place(node)?].map(|place| &self.accesses[place].location);
        node.address.distance_from(&origin.address)
    }

    /// The stores of one type that follow each other in memory, by rising address.
    pub fn store_chains(&self, f: &Function) -> Vec<Lanes> {
        let stores = self.accesses.iter().filter_map(|access| Some((access, stored_lane(f, access.node)?)));
        let mut stores: SmallVec<[_; 16]> = stores.collect();
        stores.sort_by_key(|(store, _)| {
            let address = &store.location.address;
            (address.base, address.terms.map(|term| (term.index.expand(), term.scale)), address.offset)
        });
        let runs = stores.chunk_by(|(first, ty), (second, other)| {
            ty == other
                && second.location.address.distance_from(&first.location.address) == Some(ty.store_size().into())
        });
        runs.filter(|run| run.len() > 1).map(|run| run.iter().map(|(store, _)| store.node).collect()).collect()
    }

    fn last_place(&self, nodes: &[Value]) -> usize {
        self.accesses.iter().rposition(|access| nodes.contains(&access.node)).expect("they are listed")
    }

    /// Whether listed loads, or listed stores, may all wait for the last of them. `stores` go later still.
    pub fn can_schedule(&self, f: &Function, aliases: &mut Aliases, nodes: &[Value], stores: &[Value]) -> bool {
        let accesses = &self.accesses[..self.last_place(nodes)];
        for (place, moved) in accesses.iter().enumerate().filter(|(_, access)| nodes.contains(&access.node)) {
            for crossed in &accesses[place + 1..] {
                let depends = if moved.writes {
                    aliases.may_interfere(f, crossed, &moved.location)
                } else {
                    aliases.may_overwrite(f, crossed, &moved.location)
                };
                if depends && !stores.contains(&crossed.node) {
                    return false;
                }
            }
        }
        true
    }

    /// Lets `build` make, in front of the last of `nodes`, one access of all their bytes from the address of the first.
    pub fn schedule(
        &mut self,
        f: &mut Function,
        aliases: &mut Aliases,
        nodes: &[Value],
        build: impl FnOnce(&mut Builder, Value, MemOperand) -> Value,
    ) -> Value {
        let place = self.last_place(nodes);
        let address = f.operand(nodes[0], 0);
        let operand = f.joint_operand(nodes.iter().copied(), f.mem(nodes[0]).align());
        let wide = build(&mut f.before(self.accesses[place].node), address, operand);
        self.accesses.insert(place, aliases.access(f, wide).expect("a load or a store"));
        wide
    }

    pub fn remove(&mut self, nodes: &[Value]) {
        self.accesses.retain(|access| !nodes.contains(&access.node));
    }
}
