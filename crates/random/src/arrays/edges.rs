//! Loops that count past the memory that they may touch, and keep off it by a condition or an early exit. A lane that
//! is off faults if it is read or written.

use graver_ir::Type;

use super::access::Array;
use super::counting::Counting;
use super::{ARENAS, Kernel};
use crate::body::{Body, Val};
use crate::mappings::PAGE;

impl Body<'_> {
    pub(super) fn loop_at_edge(&mut self, most_trips: u32) {
        let mut kernel = self.kernel(|body, ty| body.array(ty, most_trips));
        let ty = kernel.arrays[0].ty;
        let length = 1 + self.below(most_trips);
        let bytes = length * ty.store_size();
        let is_reversed = self.one_in(5);
        let page = self.page_beside_hole(is_reversed);
        let lowest = self.offset_by(&page, if is_reversed { 0 } else { PAGE - bytes });
        self.effect(format_args!(
            "call void @llvm.memcpy.p0.p0.i64({lowest}, ptr {}, i64 {bytes}, i1 false)",
            ARENAS[0]
        ));
        let start = if is_reversed { self.offset_by(&lowest, bytes - ty.store_size()) } else { lowest.clone() };
        let array = Array::plain(start, ty, if is_reversed { -1 } else { 1 });

        let counting = self.counting(most_trips);
        match self.below(5) {
            0 | 1 => self.search_to_edge(&mut kernel, counting, &array, length),
            _ => self.masked_to_edge(&mut kernel, &counting, &array, length),
        }
        self.observe_kernel(&mut kernel);
        if bytes >= 8 {
            let aligned = self.offset_by(&lowest, if is_reversed { 0 } else { bytes % 8 });
            self.observe_words(&aligned, bytes / 8);
        }
        self.unmap(&page, PAGE);
    }

    fn page_beside_hole(&mut self, is_hole_below: bool) -> Val {
        let lower = self.map(&Val::new(Type::PTR, "null"), 2 * PAGE);
        let upper = self.offset_by(&lower, PAGE);
        let (page, hole) = if is_hole_below { (upper, lower) } else { (lower, upper) };
        let page = self.hidden(&page);
        self.unmap(&hole, PAGE);
        page
    }

    /// The last element is the one that is looked for.
    fn search_to_edge(&mut self, kernel: &mut Kernel, counting: Counting, array: &Array, length: u32) {
        let wanted = self.constant(Type::I8);
        let wanted = self.converted(&wanted, array.ty);
        kernel.indices.push(Val::splat(Type::I64, length - 1));
        self.set_element(kernel, array, &wanted);
        kernel.indices.pop();
        self.for_each_index(kernel, &Counting { counts_down: false, step: 1, ..counting }, |body, kernel, exit| {
            let element = body.element(kernel, array);
            let is_found = body.compare(if array.ty.is_float() { "fcmp oeq" } else { "icmp eq" }, &element, &wanted);
            body.leave_if(&is_found, exit);
            if body.one_in(4) {
                body.set_element(kernel, &kernel.arrays[0], &element);
            }
        });
    }

    fn masked_to_edge(&mut self, kernel: &mut Kernel, counting: &Counting, array: &Array, length: u32) {
        let length = self.hidden(&Val::splat(Type::I64, length));
        self.for_each_index(kernel, counting, |body, kernel, _| {
            // As `index < length`, but no pass can make it the loop's bound.
            let room = body.binary("sub", &kernel.index(), &length);
            let mut sign = body.binary("lshr", &room, &Val::splat(Type::I64, 62));
            if body.one_in(2) {
                let chosen = body.kernel_condition(kernel, 0);
                sign = body.select(&chosen, &sign, &Val::splat(Type::I64, 0));
            }
            let is_inside = body.compare("icmp eq", &sign, &Val::splat(Type::I64, 3));
            body.only_if(&is_inside, |body| {
                let value = if body.one_in(2) { body.element(kernel, array) } else { body.kernel_value(kernel, 1) };
                let target = if body.one_in(3) { &kernel.arrays[0] } else { array };
                let other = body.kernel_operand(kernel, 0);
                let value = body.converted(&value, kernel.ty);
                let sum = body.binary(if kernel.ty.is_float() { "fadd" } else { "add" }, &value, &other);
                body.set_element(kernel, target, &sum);
            });
        });
    }
}
