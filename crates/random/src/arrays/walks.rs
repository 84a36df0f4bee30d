//! Loops that test at the bottom, as iterators leave them: pointers and lengths move in step, and any may end the loop.

use graver_ir::Type;

use super::Kernel;
use super::access::{Array, Indexing};
use crate::body::{Body, Val};

/// What a loop's latch tests.
#[derive(Clone)]
enum Latch {
    /// The index, in this type.
    Index(Type),
    /// The first array's pointer.
    Pointer,
    /// How many bytes of the first array are left.
    Length,
    /// The condition that an earlier loop ended on, so that this one runs once.
    Earlier(Val),
}

/// The last values of a loop.
struct Ending {
    trips: Val,
    goes_on: Val,
}

impl Body<'_> {
    /// One loop, or neighbours of which each may test a value of the one before.
    pub(super) fn walks(&mut self, most_trips: u32) {
        let has_pointers = self.one_in(3);
        let mut kernel = self.dense_kernel(most_trips, if has_pointers { 3 } else { 1 });
        let trips = Val::splat(Type::I64, 1 + self.below(most_trips));
        let mut trips = if self.one_in(6) { trips } else { self.hidden(&trips) };
        let mut latch = self.pick(&[Latch::Index(Type::I32), Latch::Index(Type::I64), Latch::Length]);
        if has_pointers && self.one_in(3) {
            latch = Latch::Pointer;
        }
        let count = self.pick(&[1, 1, 1, 2, 2, 3]);
        for _ in 0..count {
            let side_counters = if count == 1 { self.pick(&[0, 1, 2, 3]) } else { 0 };
            let ending = self.walk(&mut kernel, &trips, &latch, has_pointers, side_counters);
            match self.below(3) {
                0 => trips = ending.trips,
                1 => latch = Latch::Earlier(ending.goes_on),
                _ => {}
            }
        }
        self.observe_kernel(&mut kernel);
    }

    fn walk(&mut self, kernel: &mut Kernel, trips: &Val, latch: &Latch, has_pointers: bool, counters: u32) -> Ending {
        let number = |number: u32| Val::splat(Type::I64, number);
        let arrays = kernel.arrays.clone();
        let size = arrays[0].ty.store_size();
        let bytes = self.binary("mul", trips, &number(size));
        let end = emit!(self, Type::PTR, "getelementptr inbounds i8, {}, {bytes}", arrays[0].start);
        let side_counters: Vec<_> = (0..counters).map(|_| self.side_counter()).collect();
        let length = self.variable(&bytes);
        let counter = self.variable(&number(0));
        if has_pointers {
            for array in &mut kernel.arrays {
                array.indexing = Indexing::Pointer(self.variable(&array.start));
            }
        }
        let [header, exit] = ["walk", "walked"].map(|name| self.fresh(name));
        self.effect(format_args!("br label %{header}"));
        self.start_block(&header);
        let index = self.get(&counter, Type::I64);
        kernel.indices.push(index.clone());
        for _ in 0..self.pick(&[1, 1, 2]) {
            self.assignment(kernel);
        }
        for side_counter in &side_counters {
            self.step_side_counter(kernel, side_counter);
        }
        kernel.indices.pop();
        let pointers: Vec<Val> = kernel.arrays.iter().filter_map(|array| self.step_pointer(array)).collect();
        let next = self.step_variable(&counter, "add", 1);
        let left = self.step_variable(&length, "sub", size);
        let goes_on = match latch {
            &Latch::Index(ty) => {
                let [next, trips] = [&next, trips].map(|value| self.cast("trunc", value, ty));
                let test = self.pick(&["icmp ne", "icmp ne", "icmp ult"]);
                self.compare(test, &next, &trips)
            }
            Latch::Pointer => self.compare("icmp ne", &pointers[0], &end),
            Latch::Length if self.one_in(2) => self.compare("icmp ne", &left, &number(0)),
            Latch::Length => self.compare("icmp ugt", &left, &number(size - 1)),
            Latch::Earlier(condition) => condition.clone(),
        };
        self.branch_on(&goes_on, &header, &exit);
        self.start_block(&exit);
        for side_counter in &side_counters {
            self.observe_side_counter(side_counter);
        }
        kernel.arrays = arrays;
        Ending { trips: next, goes_on }
    }

    fn step_variable(&mut self, variable: &Val, op: &str, step: u32) -> Val {
        let current = self.get(variable, Type::I64);
        let flags = self.pick(&["", "", " nuw", " nsw"]);
        let next = self.binary(&format!("{op}{flags}"), &current, &Val::splat(Type::I64, step));
        self.set(variable, &next);
        next
    }

    /// `None` if the array has no pointer of its own.
    fn step_pointer(&mut self, array: &Array) -> Option<Val> {
        let Indexing::Pointer(variable) = &array.indexing else { return None };
        let current = self.get(variable, Type::PTR);
        let next = self.offset_by(&current, array.ty.store_size());
        self.set(variable, &next);
        Some(next)
    }
}
