//! Counted loops over arrays, as a C compiler writes them: narrow elements of either sign are extended, computed with,
//! and truncated. The arrays may overlap in any way. Most such loops can be vectorized, and some are fills or copies.

use graver_ir::Type;

use crate::body::{Body, Val};
use crate::memory::OBJECT_SIZE;

/// Arrays that don't fit a buffer lie in these.
pub(crate) const ARENAS: [&str; 2] = ["@left", "@right"];
pub(crate) const ARENA_SIZE: u32 = 576;
/// An array starts up to this many elements into its object.
const MAX_LEAD: u32 = 7;
const INTS: [Type; 8] = [Type::I8, Type::I8, Type::I16, Type::I16, Type::I16, Type::I32, Type::I32, Type::I64];
const EXTREMA: [&str; 4] = ["smin", "smax", "umin", "umax"];

#[derive(Clone)]
struct Array {
    /// The element that the loop's index counts from.
    start: Val,
    ty: Type,
    stride: i32,
    extension: &'static str,
    notes: String,
}

/// What a loop's statements are made of.
struct Kernel {
    /// The type that it computes in.
    ty: Type,
    arrays: Vec<Array>,
    /// Each is extended to `ty` where it is used, unless it already has been.
    invariants: Vec<Val>,
    /// Variables of type `ty` that one iteration leaves to the next.
    carried: Vec<Val>,
    /// An `i64`.
    index: Val,
}

impl Body<'_> {
    pub fn array_loop(&mut self) {
        let most_trips = self.pick(&[15, 31, 31, 63]);
        let mut kernel = self.kernel(most_trips);
        let counter_type = self.pick(&[Type::I32, Type::I32, Type::I64]);
        let count = match self.below(4) {
            0 => Val::splat(counter_type, most_trips + 1 - self.pick(&[0, 0, 1, 5])),
            1 => self.masked(counter_type, most_trips, 0),
            _ => {
                let fewer = self.masked(counter_type, 7, 0);
                self.binary("sub", &Val::splat(counter_type, most_trips), &fewer)
            }
        };
        let zero = Val::splat(counter_type, 0);
        let one = Val::splat(counter_type, 1);
        let counts_down = self.one_in(6);
        let counter = self.variable(if counts_down { &count } else { &zero });

        let [header, body, exit] = ["for", "body", "end"].map(|name| self.fresh(name));
        self.effect(format_args!("br label %{header}"));
        self.start_block(&header);
        let current = self.get(&counter, counter_type);
        let test = self.pick(&["icmp slt", "icmp slt", "icmp ult", "icmp ne"]);
        let goes_on =
            if counts_down { self.compare(test, &zero, &current) } else { self.compare(test, &current, &count) };
        self.effect(format_args!("br {goes_on}, label %{body}, label %{exit}"));
        self.start_block(&body);
        let step = if counts_down { self.pick(&["sub nsw", "sub"]) } else { self.pick(&["add nsw", "add nsw", "add"]) };
        let next = self.binary(step, &current, &one);
        let extension = self.pick(&["sext", "zext"]);
        kernel.index = self.cast(extension, if counts_down { &next } else { &current }, Type::I64);
        let may_leave = self.can_fail() && self.one_in(2);
        if may_leave {
            let limit = Val::splat(Type::I64, self.below(2 * most_trips));
            let is_outside = self.compare("icmp ugt", &kernel.index, &limit);
            self.call_or_invoke(None, &format!("void @fail_if({is_outside})"), true);
        }
        let length = if may_leave && self.one_in(2) { 0 } else { self.pick(&[0, 1, 1, 1, 1, 2, 3]) };
        if length == 0 {
            self.fill_or_copy(&kernel);
        }
        for _ in 0..length {
            self.kernel_statement(&kernel, &exit);
        }
        self.set(&counter, &next);
        self.effect(format_args!("br label %{header}"));
        self.start_block(&exit);

        for variable in &kernel.carried {
            let last = self.get(variable, kernel.ty);
            self.observe(&last);
        }
        let last = self.get(&counter, counter_type);
        self.observe(&last);
        // The next loop may overwrite what this one stored.
        kernel.index = self.masked(Type::I64, 7, 0);
        for array in &kernel.arrays {
            let sample = self.element(&kernel, array);
            self.observe(&sample);
        }
    }

    fn kernel(&mut self, most_trips: u32) -> Kernel {
        let mut elements = [self.pick(&INTS); 2];
        if self.one_in(2) {
            elements[1] = self.pick(&INTS);
        }
        let widest = elements[0].bits().max(elements[1].bits());
        let mut ty = Type::int(self.pick(&[8, 32, 32, 32, 32, 64]).max(widest));
        if self.one_in(8) {
            ty = self.pick(&[Type::F32, Type::F64]);
            elements[0] = ty;
        }
        let mut arrays = vec![self.array(elements[0], most_trips)];
        for _ in 0..self.below(3) {
            let element = self.pick(&elements);
            arrays.push(self.array(element, most_trips));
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
        for _ in 0..self.pick(&[0, 0, 1, 2]) {
            let first = self.operand(ty, 0);
            carried.push(self.variable(&first));
        }
        Kernel { ty, arrays, invariants, carried, index: Val::splat(Type::I64, 0) }
    }

    /// It has an element for each index up to `most_trips`.
    fn array(&mut self, ty: Type, most_trips: u32) -> Array {
        let size = ty.store_size();
        let extent = |stride: i32| (most_trips * stride.unsigned_abs() + 1 + MAX_LEAD) * size;
        let stride = self.pick(&[1, 1, 1, 1, 1, 1, 1, 1, 1, -1, 2, 0]);
        let stride = if extent(stride) <= ARENA_SIZE { stride } else { 1 };
        let in_buffer = extent(stride) <= OBJECT_SIZE && self.one_in(2);
        let object = if in_buffer { self.buffer() } else { Val::new(Type::PTR, self.pick(&ARENAS)) };
        let room = if in_buffer { OBJECT_SIZE } else { ARENA_SIZE } - extent(stride);
        let mut offset = self.below(room / OBJECT_SIZE + 1) * OBJECT_SIZE;
        if stride < 0 {
            offset += most_trips * size;
        }
        let base = self.offset_by(&object, offset);
        let lead = match self.below(3) {
            0 => self.masked(Type::I64, MAX_LEAD, 0),
            _ => Val::splat(Type::I64, self.pick(&[0, 0, 0, 1, 2, MAX_LEAD])),
        };
        let start = emit!(self, Type::PTR, "getelementptr inbounds {ty}, {base}, {lead}");
        Array { start, ty, stride, extension: self.pick(&["sext", "zext"]), notes: self.notes_on(&object) }
    }

    fn element_address(&mut self, kernel: &Kernel, array: &Array) -> Val {
        let index = match array.stride {
            0 => return array.start.clone(),
            1 => kernel.index.clone(),
            stride => self.binary("mul nsw", &kernel.index, &Val::splat(Type::I64, stride)),
        };
        emit!(self, Type::PTR, "getelementptr inbounds {}, {}, {index}", array.ty, array.start)
    }

    fn element(&mut self, kernel: &Kernel, array: &Array) -> Val {
        let address = self.element_address(kernel, array);
        emit!(self, array.ty, "load {}, {address}{}", array.ty, array.notes)
    }

    fn set_element(&mut self, kernel: &Kernel, array: &Array, value: &Val) {
        let value = self.converted(value, array.ty);
        let value = self.without_nan(value);
        let address = self.element_address(kernel, array);
        self.effect(format_args!("store {value}, {address}{}", array.notes));
    }

    /// With either sign. A float stays one.
    fn converted(&mut self, value: &Val, to: Type) -> Val {
        let op = if to.is_float() { self.pick(&["sitofp", "uitofp"]) } else { self.pick(&["sext", "zext"]) };
        if to.is_float() { self.cast(op, value, to) } else { self.resize(op, value, to) }
    }

    fn kernel_statement(&mut self, kernel: &Kernel, exit: &str) {
        let target = if kernel.ty.is_float() { kernel.arrays[0].clone() } else { self.pick(&kernel.arrays) };
        match self.below(16) {
            0..=7 if !kernel.carried.is_empty() => self.carry(kernel),
            8 => self.fill_or_copy(kernel),
            10 if self.one_in(2) => {
                let condition = self.kernel_condition(kernel, 0);
                self.only_if(&condition, |body| {
                    let value = body.kernel_value(kernel, 1);
                    body.set_element(kernel, &target, &value);
                });
            }
            11 if self.one_in(2) => {
                let element = self.extended_element(kernel);
                let wanted = self.kernel_operand(kernel, 0);
                let test = if kernel.ty.is_float() { "fcmp oeq" } else { "icmp eq" };
                let is_found = self.compare(test, &element, &wanted);
                let onward = self.fresh("onward");
                self.effect(format_args!("br {is_found}, label %{exit}, label %{onward}"));
                self.start_block(&onward);
            }
            12..=15 if kernel.ty.is_int() => self.update_in_place(kernel, &target),
            _ => {
                let depth = self.pick(&[1, 1, 2, 3]);
                let value = self.kernel_value(kernel, depth);
                self.set_element(kernel, &target, &value);
            }
        }
    }

    fn fill_or_copy(&mut self, kernel: &Kernel) {
        let value = match self.below(4) {
            0 => self.pick(&kernel.invariants),
            1 => Val::splat(Type::I8, self.pick(&[0, 0, -1, 7])),
            // A copy onto itself, or between two types, would be no idiom.
            _ => match kernel.arrays[1..].iter().find(|source| source.ty == kernel.arrays[0].ty) {
                Some(source) => self.element(kernel, source),
                None => Val::splat(Type::I8, 0),
            },
        };
        self.set_element(kernel, &kernel.arrays[0], &value);
    }

    /// `a[i] = a[i] op x`, which passes try to do in the elements' own width.
    fn update_in_place(&mut self, kernel: &Kernel, array: &Array) {
        let element = self.element(kernel, array);
        let old = self.cast(array.extension, &element, kernel.ty);
        let invariant = self.pick(&kernel.invariants);
        let operand = self.converted(&invariant, kernel.ty);
        let new = match self.below(4) {
            0 | 1 => self.extremum(&old, &operand),
            _ => {
                let op = self.pick(&["add", "sub", "mul", "and", "or", "xor"]);
                let changed = self.binary(op, &old, &operand);
                let condition = self.kernel_condition(kernel, 0);
                self.either(&condition, &changed, &old)
            }
        };
        self.set_element(kernel, array, &new);
    }

    /// A reduction, or a value that is delayed by one iteration.
    fn carry(&mut self, kernel: &Kernel) {
        let variable = self.pick(&kernel.carried);
        let depth = self.below(3);
        let value = self.kernel_value(kernel, depth);
        let old = self.get(&variable, kernel.ty);
        let new = match self.below(6) {
            0 => {
                self.set_element(kernel, &kernel.arrays[0], &old);
                value
            }
            _ if kernel.ty.is_float() => self.binary("fadd", &old, &value),
            1 | 2 => self.extremum(&old, &value),
            _ => {
                let op = self.pick(&["add", "add", "add", "sub", "xor", "or", "and"]);
                self.binary(op, &old, &value)
            }
        };
        self.set(&variable, &new);
    }

    fn extended_element(&mut self, kernel: &Kernel) -> Val {
        let array = self.pick(&kernel.arrays);
        let element = self.element(kernel, &array);
        if kernel.ty.is_float() {
            self.converted(&element, kernel.ty)
        } else {
            self.cast(array.extension, &element, kernel.ty)
        }
    }

    /// A value that changes from one iteration to the next.
    fn kernel_value(&mut self, kernel: &Kernel, depth: u32) -> Val {
        let ty = kernel.ty;
        if depth == 0 {
            return if self.one_in(12) { self.converted(&kernel.index, ty) } else { self.extended_element(kernel) };
        }
        let x = self.kernel_value(kernel, depth - 1);
        match self.below(16) {
            0 | 1 => {
                let condition = self.kernel_condition(kernel, depth - 1);
                let other = self.kernel_operand(kernel, 0);
                self.either(&condition, &x, &other)
            }
            _ if ty.is_float() => {
                let op = self.pick(&["fadd", "fsub", "fmul", "fdiv"]);
                let y = self.kernel_operand(kernel, depth - 1);
                self.binary(op, &x, &y)
            }
            2..=6 => {
                let y = self.kernel_operand(kernel, depth - 1);
                self.extremum(&x, &y)
            }
            7 | 10 => {
                let op = self.pick(&["shl", "lshr", "ashr"]);
                let reach = self.pick(&[4, 8, ty.bits()]);
                let amount = Val::splat(ty, self.below(reach));
                self.binary(op, &x, &amount)
            }
            8 => {
                let narrow = self.pick(&[Type::I8, Type::I16]);
                let cut = self.converted(&x, narrow);
                self.converted(&cut, ty)
            }
            9 if self.one_in(2) => self.intrinsic(ty, "abs", &[x, Val::new(Type::I1, "false")]),
            9 => {
                let op = self.pick(&["udiv", "sdiv", "urem", "srem"]);
                let divisor = Val::splat(ty, self.pick(&[2, 3, 8, 10, 127]));
                self.binary(op, &x, &divisor)
            }
            _ => {
                let op = self.pick(&["add", "add", "sub", "sub", "mul", "and", "or", "xor"]);
                let y = self.kernel_operand(kernel, depth - 1);
                if self.one_in(4) { self.binary(op, &y, &x) } else { self.binary(op, &x, &y) }
            }
        }
    }

    /// Often an invariant, or a constant at the edge of a narrow type.
    fn kernel_operand(&mut self, kernel: &Kernel, depth: u32) -> Val {
        let narrow = match self.below(5) {
            0 | 1 => self.pick(&kernel.invariants),
            2 => {
                let ty = self.pick(&[Type::I8, Type::I8, Type::I16, kernel.ty]);
                self.constant(ty)
            }
            _ => return self.kernel_value(kernel, depth),
        };
        self.converted(&narrow, kernel.ty)
    }

    fn kernel_condition(&mut self, kernel: &Kernel, depth: u32) -> Val {
        let x = self.kernel_value(kernel, depth);
        let y = self.kernel_operand(kernel, 0);
        self.any_comparison(&x, &y)
    }

    fn extremum(&mut self, x: &Val, y: &Val) -> Val {
        if self.one_in(4) {
            let name = self.pick(&EXTREMA);
            return self.intrinsic(x.leaf(), name, &[x.clone(), y.clone()]);
        }
        let test = self.pick(&["icmp slt", "icmp sgt", "icmp slt", "icmp sgt", "icmp ult", "icmp ugt"]);
        let takes_x = self.compare(test, x, y);
        self.either(&takes_x, x, y)
    }

    /// By a `select`, or by the branch that `?:` starts as, which passes see through only late.
    fn either(&mut self, condition: &Val, x: &Val, y: &Val) -> Val {
        if self.one_in(3) {
            return self.select(condition, x, y);
        }
        let chosen = self.variable(y);
        self.only_if(condition, |body| body.set(&chosen, x));
        self.get(&chosen, x.leaf())
    }
}
