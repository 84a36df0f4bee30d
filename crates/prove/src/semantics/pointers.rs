//! Pointer arithmetic. A pointer is its address, and the bounds of the object that `inbounds` keeps it in.

use graver_ir::{Flags, NodeData, Op};

use super::Lane;
use super::integers::wraps;
use crate::terms::{Term, Terms};

/// The first address of an object, and the one after its last.
#[derive(Clone, Copy)]
pub struct Object {
    pub start: Term,
    pub end: Term,
}

impl Object {
    /// Of which nothing is known.
    pub fn any(t: &mut Terms) -> Object {
        Object { start: t.variable(64), end: t.variable(64) }
    }

    /// No object is larger than half of memory, and only the empty one is at null.
    fn admits(self, t: &mut Terms, address: Term) -> Term {
        let size = t.binary("bvsub", self.end, self.start);
        let is_huge = t.is_negative(size);
        let fits = t.not(is_huge);
        let starts_at_null = t.equal_to(self.start, 0);
        let is_empty = t.equal_to(size, 0);
        let avoids_null = t.implies(starts_at_null, is_empty);
        let from_start = t.test("bvule", self.start, address);
        let to_end = t.test("bvule", address, self.end);
        t.all([fits, avoids_null, from_start, to_end])
    }
}

pub(super) fn add(t: &mut Terms, data: NodeData, base: Lane, index: Lane) -> Lane {
    let scale = t.number(64, data.payload);
    let is_scaled = data.payload != 1;
    let offset = if is_scaled { t.binary("bvmul", index.bits, scale) } else { index.bits };
    let address = t.binary("bvadd", base.bits, offset);
    let mut faults = vec![base.poison, index.poison];
    if data.flags.contains(Flags::NUW) {
        if is_scaled {
            faults.push(wraps(t, Op::Mul, false, index.bits, scale));
        }
        faults.push(t.test("bvult", address, base.bits));
    }
    if data.flags.contains(Flags::NSW) {
        if is_scaled {
            faults.push(wraps(t, Op::Mul, true, index.bits, scale));
        }
        let goes_down = t.is_negative(offset);
        let ends_lower = t.test("bvult", address, base.bits);
        faults.push(t.differ(goes_down, ends_lower));
    }
    let object = base.object.unwrap_or_else(|| Object::any(t));
    if data.flags.contains(Flags::INBOUNDS) {
        let [starts_inside, ends_inside] = [base.bits, address].map(|it| object.admits(t, it));
        let stays_inside = t.and(starts_inside, ends_inside);
        let stays_put = t.equal_to(offset, 0);
        let is_allowed = t.or(stays_put, stays_inside);
        faults.push(t.not(is_allowed));
    }
    Lane { bits: address, poison: t.any(faults), object: Some(object) }
}
