//! Operations that move or combine lanes.

use graver_ir::Type;

use crate::body::{Body, Val, list};

const REDUCTIONS: [&str; 9] = ["add", "mul", "and", "or", "xor", "smin", "smax", "umin", "umax"];

impl Body<'_> {
    /// `None` if the program has no vectors.
    pub fn across_lanes(&mut self, ty: Type, depth: u32) -> Option<Val> {
        if self.palette.lanes.is_empty() {
            return None;
        }
        let other = ty.vector(self.pick(&self.palette.lanes));
        Some(match (ty.is_vector(), self.below(5)) {
            (false, 0 | 1) => self.reduction(other, depth),
            (false, _) => {
                let vector = self.value(other, depth);
                let lane = self.lane_of(other);
                emit!(self, ty, "extractelement {vector}, {lane}")
            }
            (true, 0) => {
                let vector = self.value(ty, depth);
                let scalar = self.operand(ty.element(), depth);
                let lane = self.lane_of(ty);
                emit!(self, ty, "insertelement {vector}, {scalar}, {lane}")
            }
            (true, 1) => {
                let scalar = self.value(ty.element(), depth);
                let first = emit!(self, ty, "insertelement {ty} poison, {scalar}, i64 0");
                emit!(self, ty, "shufflevector {first}, {ty} poison, {} zeroinitializer", ty.with_element(Type::I32))
            }
            (true, 2) => self.shuffle(other, ty, depth),
            _ => self.shuffle(ty, ty, depth),
        })
    }

    fn lane_of(&mut self, vector: Type) -> Val {
        if !self.one_in(4) {
            return Val::splat(Type::I32, self.below(vector.lanes()));
        }
        let any = self.value(Type::I32, 0);
        self.binary("urem", &any, &Val::splat(Type::I32, vector.lanes()))
    }

    fn reduction(&mut self, ty: Type, depth: u32) -> Val {
        let vector = self.value(ty, depth);
        let element = ty.element();
        if ty.is_float() {
            let op = self.pick(&["fadd", "fmul"]);
            let start = self.operand(element, 0);
            let suffix = crate::body::mangled(ty);
            return emit!(self, element, "call {element} @llvm.vector.reduce.{op}.{suffix}({start}, {vector})");
        }
        let op = self.pick(&REDUCTIONS);
        self.intrinsic(element, &format!("vector.reduce.{op}"), &[vector])
    }

    /// Mostly with the kinds of mask that targets have instructions for.
    fn shuffle(&mut self, from: Type, to: Type, depth: u32) -> Val {
        let a = self.value(from, depth);
        let b = self.operand(from, depth);
        let count = from.lanes();
        let kind = self.below(9);
        let start = self.below(count);
        let mut index = |lane: u32| match kind {
            0 => lane + start,
            1 => lane / 2 + lane % 2 * count + start % 2 * (count / 2),
            2 => 2 * lane + start % 2,
            3 => lane + self.below(2) * count,
            4 => lane ^ start,
            5 => lane + start % 2 * (count / 2),
            6 => self.below(count),
            _ => self.below(2 * count),
        };
        let mask = list((0..to.lanes()).map(|lane| format!("i32 {}", index(lane) % (2 * count))));
        emit!(self, to, "shufflevector {a}, {b}, {} <{mask}>", to.with_element(Type::I32))
    }
}
