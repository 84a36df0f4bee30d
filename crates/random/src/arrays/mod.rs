//! Counted loops over arrays, as a C compiler writes them: narrow elements of either sign are extended, computed with,
//! and truncated. The arrays may overlap in any way. Most such loops can be vectorized, and some are fills or copies.

mod access;
mod counting;
mod edges;
mod nests;
mod reductions;
mod side_counters;
mod skipping;
mod statements;
mod values;
mod walks;

use graver_ir::Type;

use self::access::{Array, Indexing};
use self::counting::Counting;
use crate::body::{Body, Val};

/// Arrays that don't fit a buffer lie in these.
pub(crate) const ARENAS: [&str; 2] = ["@left", "@right"];
pub(crate) const ARENA_SIZE: u32 = 2304;
const INTS: [Type; 8] = [Type::I8, Type::I8, Type::I16, Type::I16, Type::I16, Type::I32, Type::I32, Type::I64];

/// What a loop's statements are made of.
struct Kernel {
    /// The type that it computes in.
    ty: Type,
    arrays: Vec<Array>,
    /// Each is extended to `ty` where it is used, unless it already has been.
    invariants: Vec<Val>,
    /// Variables of type `ty` that one iteration leaves to the next.
    carried: Vec<Val>,
    /// An `i64` for each loop that is open, the innermost last.
    indices: Vec<Val>,
}

impl Kernel {
    fn index(&self) -> Val {
        self.indices.last().cloned().unwrap_or_else(|| Val::splat(Type::I64, 0))
    }

    /// One that can take a value of the kernel's type.
    fn target(&self, body: &mut Body) -> Array {
        let fit: Vec<_> = self.arrays.iter().filter(|array| array.ty.is_float() == self.ty.is_float()).collect();
        body.pick(&fit).clone()
    }
}

impl Body<'_> {
    pub fn array_loop(&mut self) {
        let most_trips = self.pick(&[15, 31, 31, 63, 63, 127, 255]);
        match self.below(20) {
            0 => self.loop_at_edge(most_trips),
            1 if self.one_in(2) => self.parallel_loop(most_trips),
            2 | 3 => self.idiom_loop(most_trips),
            4..=7 => self.walks(most_trips),
            8 => self.loop_with_promised_row(most_trips),
            9 => self.loop_with_rare_stores(most_trips),
            10 => self.loop_with_idle_reduction(most_trips),
            _ => self.loop_over_arrays(most_trips),
        }
    }

    fn loop_over_arrays(&mut self, most_trips: u32) {
        let mut kernel = self.kernel(|body, ty| body.array(ty, most_trips));
        let reductions: Vec<_> = (0..self.pick(&[0, 0, 0, 1, 1, 2])).map(|_| self.loop_reduction(&kernel)).collect();
        let side_counters: Vec<_> = (0..self.pick(&[0, 0, 0, 0, 1, 2])).map(|_| self.side_counter()).collect();
        let mut counting = self.counting(most_trips);
        // A hint to vectorize also permits to reorder a sum of floats.
        if kernel.ty.is_int() && self.one_in(5) {
            counting.hints = self.loop_hints();
        }
        self.for_each_index(&mut kernel, &counting, |body, kernel, exit| {
            if body.can_fail() && body.one_in(3) {
                body.check_bounds(&kernel.index(), most_trips);
            }
            let lengths: &[u32] = if reductions.is_empty() { &[1, 1, 1, 1, 2, 3] } else { &[0, 0, 1] };
            for _ in 0..body.pick(lengths) {
                body.kernel_statement(kernel, exit);
            }
            for reduction in &reductions {
                body.reduce(kernel, reduction);
            }
            for counter in &side_counters {
                body.step_side_counter(kernel, counter);
            }
        });
        for counter in &side_counters {
            self.observe_side_counter(counter);
        }
        for reduction in &reductions {
            self.observe_reduction(reduction);
        }
        self.observe_kernel(&mut kernel);
    }

    /// A fill or a copy, which a failure may cut short.
    fn idiom_loop(&mut self, most_trips: u32) {
        let mut kernel = self.kernel(|body, ty| body.array_with(ty, most_trips, Indexing::Stride(1)));
        let counting = Counting { step: 1, ..self.counting(most_trips) };
        self.for_each_index(&mut kernel, &counting, |body, kernel, _| {
            if body.can_fail() && body.one_in(2) {
                body.check_bounds(&kernel.index(), most_trips);
            }
            body.fill_or_copy(kernel);
        });
        self.observe_kernel(&mut kernel);
    }

    /// Its iterations are independent, which only its metadata says.
    fn parallel_loop(&mut self, most_trips: u32) {
        let group = self.shared.access_group();
        let mut arenas = [ARENAS[0], ARENAS[1], ARENAS[1], ARENAS[1]].into_iter();
        let mut kernel = self.kernel(|body, ty| {
            let arena = Val::new(Type::PTR, arenas.next().expect("a kernel has few arrays"));
            let start = body.hidden(&arena);
            Array { notes: format!(", !llvm.access.group {group}"), ..Array::plain(start, ty, 1) }
        });
        let mut counting = self.counting(most_trips);
        counting.hints = vec![format!("!\"llvm.loop.parallel_accesses\", {group}")];
        self.for_each_index(&mut kernel, &counting, |body, kernel, _| {
            let value = body.kernel_value(kernel, 2);
            body.set_element(kernel, &kernel.arrays[0], &value);
        });
        self.observe_kernel(&mut kernel);
    }

    /// Its arrays have no gaps, and mostly one type. Often the first overlaps none of the others.
    fn dense_kernel(&mut self, most_trips: u32, least_arrays: usize) -> Kernel {
        let is_apart = !self.one_in(3);
        let mut first_type = None;
        let mut array = |body: &mut Self, ty: Type| {
            let is_first = first_type.is_none();
            let ty = if !is_first && body.one_in(8) { ty } else { *first_type.get_or_insert(ty) };
            if is_apart {
                let lead = body.below(3) * ty.store_size();
                let start = body.offset_by(&Val::new(Type::PTR, ARENAS[usize::from(!is_first)]), lead);
                Array::plain(start, ty, 1)
            } else {
                body.array_with(ty, most_trips, Indexing::Stride(1))
            }
        };
        let mut kernel = self.kernel(&mut array);
        while kernel.arrays.len() < least_arrays {
            kernel.arrays.push(array(self, kernel.arrays[0].ty));
        }
        kernel
    }

    /// Its first array has elements of the kernel's kind, integer or float.
    fn kernel(&mut self, mut array: impl FnMut(&mut Self, Type) -> Array) -> Kernel {
        let mut elements = [self.pick(&INTS); 2];
        if self.one_in(2) {
            elements[1] = self.pick(&INTS);
        }
        let widest = elements[0].bits().max(elements[1].bits());
        let mut ty = Type::int(self.pick(&[8, 32, 32, 32, 32, 64]).max(widest));
        if self.one_in(6) {
            ty = self.pick(&[Type::F32, Type::F64]);
            elements[0] = ty;
        }
        let mut arrays = vec![array(self, elements[0])];
        for _ in 0..self.below(3) {
            let element = self.pick(&elements);
            arrays.push(array(self, element));
        }
        let mut invariants = Vec::new();
        for _ in 0..1 + self.below(2) {
            let narrow = self.pick(&[Type::I8, Type::I8, Type::I8, Type::I8, Type::I16, elements[0], ty]);
            let mut invariant = self.load(narrow, 0);
            if narrow.is_int() && self.one_in(2) {
                // Only then do the two extensions differ.
                invariant = self.binary("or", &invariant, &Val::splat(narrow, i64::MIN >> (64 - narrow.bits())));
            }
            invariants.push(if self.one_in(2) { self.converted(&invariant, ty) } else { invariant });
        }
        let mut carried = Vec::new();
        for _ in 0..self.pick(&[0, 0, 0, 1, 2]) {
            let first = self.operand(ty, 0);
            carried.push(self.variable(&first));
        }
        Kernel { ty, arrays, invariants, carried, indices: Vec::new() }
    }

    fn observe_kernel(&mut self, kernel: &mut Kernel) {
        for variable in &kernel.carried {
            let last = self.get(variable, kernel.ty);
            self.observe(&last);
        }
        // The next loop may overwrite what this one stored.
        kernel.indices = vec![self.masked(Type::I64, 7, 0)];
        for array in &kernel.arrays {
            let sample = self.element(kernel, array);
            self.observe(&sample);
        }
    }

    /// Fails about half the time, at some index below `most_trips`.
    fn check_bounds(&mut self, index: &Val, most_trips: u32) {
        let limit = Val::splat(Type::I64, self.below(2 * most_trips));
        let is_outside = self.compare("icmp ugt", index, &limit);
        self.fail_if(&is_outside, &Val::splat(Type::I32, 1));
    }
}
