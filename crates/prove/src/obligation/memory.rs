//! The loads and stores that a rule replaces.
//!
//! They all meet one state of memory. That nothing between them touches their bytes is the rule's to check, and is not proved.

use graver_ir::{Function, Op, Type, Value};
use graver_opt::Rewrite;

use super::{Obligation, Side, Unmodelled};
use crate::semantics::{self, Lane, Symbolic};
use crate::terms::Term;

const BYTE_BITS: u32 = 8;

pub(super) struct Accesses {
    /// In the order in which they run.
    pub old_stores: Vec<Value>,
    new_stores: Vec<Value>,
    /// Otherwise loads are leaves.
    has_new_loads: bool,
    old_reads: Vec<Term>,
    new_reads: Vec<Term>,
}

impl Accesses {
    pub fn of(rewrite: &Rewrite) -> Accesses {
        let Rewrite { before, after, node, .. } = *rewrite;
        let made = || after.values().skip(before.value_count());
        let is_gone = |store: Value| after.op(store) == Op::Removed;
        let old_stores = before.nodes(before.block(node)).filter(|&it| before.op(it) == Op::Store);
        Accesses {
            old_stores: old_stores.filter(|&store| store == node || is_gone(store)).collect(),
            new_stores: made().chain([node]).filter(|&it| after.op(it) == Op::Store).collect(),
            has_new_loads: made().any(|it| after.op(it) == Op::Load),
            old_reads: Vec::new(),
            new_reads: Vec::new(),
        }
    }

    pub fn models(&self, f: &Function, node: Value) -> bool {
        self.old_stores.contains(&node) || self.has_new_loads && f.op(node) == Op::Load
    }
}

fn fills_bytes(ty: Type) -> bool {
    ty.bits().is_multiple_of(BYTE_BITS)
}

impl Obligation<'_> {
    /// The address of each byte of an access.
    fn addresses(&mut self, side: Side, access: Value) -> Result<Vec<Term>, Unmodelled> {
        let f = self.function(side);
        let start = self.value(side, (f.operand(access, 0), None))?.lanes[0];
        self.require_defined(side, start.poison);
        let mut addresses = Vec::new();
        for offset in 0..f.accessed_type(access).store_size() {
            let offset = self.t.number(64, offset);
            addresses.push(self.t.binary("bvadd", start.bits, offset));
        }
        Ok(addresses)
    }

    fn byte_at(&mut self, address: Term) -> Lane {
        self.t.uses_memory = true;
        let bits = self.t.define(BYTE_BITS, format!("(memory {address})"));
        Lane::new(bits, self.t.define(0, format!("(is_poison {address})")))
    }

    pub(super) fn load(&mut self, side: Side, load: Value) -> Result<Option<Symbolic>, Unmodelled> {
        let f = self.function(side);
        let ty = f.ty(load);
        if !fills_bytes(ty) || !f.mem(load).is_simple() {
            return Ok(None);
        }
        let addresses = self.addresses(side, load)?;
        let bytes: Vec<Lane> = addresses.iter().map(|&address| self.byte_at(address)).collect();
        let lanes = if f.mem(load).is_bytewise() {
            self.bytewise_lanes(&bytes, ty.bits())
        } else {
            semantics::regroup(&mut self.t, &bytes, ty.bits())
        };
        match side {
            Side::Old => self.memory.old_reads.extend(addresses),
            Side::New => self.memory.new_reads.extend(addresses),
        }
        Ok(Some(Symbolic { ty, lanes }))
    }

    /// A lane is poison only if all of its bytes are. In any other, a byte of poison reads as anything.
    fn bytewise_lanes(&mut self, bytes: &[Lane], lane_bits: u32) -> Vec<Lane> {
        let frozen: Vec<Lane> = bytes.iter().map(|&byte| semantics::freeze(&mut self.t, byte)).collect();
        let mut lanes = semantics::regroup(&mut self.t, &frozen, lane_bits);
        for (lane, own) in lanes.iter_mut().zip(bytes.chunks((lane_bits / BYTE_BITS) as usize)) {
            lane.poison = self.t.all(own.iter().map(|byte| byte.poison));
        }
        lanes
    }

    /// Other bytes might not exist.
    pub(super) fn claim_no_new_bytes_read(&mut self) {
        for &new in &self.memory.new_reads {
            let matches: Vec<Term> = self.memory.old_reads.iter().map(|&old| self.t.equal(old, new)).collect();
            self.claims.push(self.t.any(matches));
        }
    }

    /// Any one byte of memory ends up as it did.
    pub(super) fn claim_same_bytes(&mut self) -> Result<(), Unmodelled> {
        let probe = self.t.variable(64);
        let at_first = Lane::new(self.t.variable(BYTE_BITS), self.t.variable(0));
        let new = self.byte_after(Side::New, &self.memory.new_stores.clone(), probe, at_first)?;
        let old = self.byte_after(Side::Old, &self.memory.old_stores.clone(), probe, at_first)?;
        let refines = semantics::refines(&mut self.t, &old, &new);
        self.claims.push(refines);
        Ok(())
    }

    fn byte_after(
        &mut self,
        side: Side,
        stores: &[Value],
        probe: Term,
        mut byte: Lane,
    ) -> Result<Symbolic, Unmodelled> {
        for &store in stores {
            let stored = self.value(side, (self.function(side).operand(store, 1), None))?;
            let addresses = self.addresses(side, store)?;
            let bytes = if fills_bytes(stored.ty) {
                semantics::regroup(&mut self.t, &stored.lanes, BYTE_BITS)
            } else if stored.lanes.iter().all(|lane| lane.poison == Term::TRUE) {
                vec![Lane { poison: Term::TRUE, ..byte }; addresses.len()]
            } else {
                return Err("a store of part of a byte");
            };
            for (address, own) in addresses.into_iter().zip(bytes) {
                let is_probed = self.t.equal(address, probe);
                byte = semantics::choose(&mut self.t, is_probed, own, byte);
            }
        }
        Ok(Symbolic { ty: Type::I8, lanes: vec![byte] })
    }
}
