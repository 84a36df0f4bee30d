//! Scalar code that does the same for several lanes, as the SLP vectorizer looks for, with the flaws that should stop it.
//!
//! A recipe is drawn once, and written out for each lane. Its results are stored, reduced, put in a vector or carried
//! round a loop. The buffers may be one and the same, so the order of loads and stores matters.

use graver_ir::Type;
use rand::seq::SliceRandom;

use crate::body::{Body, Val};
use crate::memory::OBJECT_SIZE;

const INTEGERS: [Type; 4] = [Type::I8, Type::I16, Type::I32, Type::I64];
const REDUCTIONS: [&str; 10] = ["add", "add", "add", "mul", "and", "or", "xor", "smin", "smax", "umax"];

/// How each lane is computed.
enum Recipe {
    /// A value for each lane.
    Given(Vec<Val>),
    /// For each lane, the index of its element.
    Load {
        buffer: Val,
        ty: Type,
        indices: Vec<u32>,
    },
    Cast(&'static str, Box<Recipe>, Type),
    /// The lanes take the two operations by turns.
    Binary([&'static str; 2], Box<[Recipe; 2]>),
    Abs(Box<Recipe>),
    Select(&'static str, Box<[Recipe; 4]>),
}

impl Body<'_> {
    pub fn alike_lanes(&mut self) {
        let floats = [Type::F32, Type::F64];
        let ty = if self.one_in(3) { self.pick(&floats) } else { self.pick(&INTEGERS) };
        let lanes = self.pick(&[2, 2, 3, 4, 4, 4, 6, 8, 8, 16]);
        let depth = self.below(4);
        let recipe = if ty.is_int() && self.one_in(3) { self.idiom(ty, lanes) } else { self.recipe(ty, lanes, depth) };
        match self.below(8) {
            0 | 1 if ty.is_int() => self.reduce_lanes(&recipe, lanes),
            2 => self.insert_lanes(&recipe, ty, lanes),
            3 => self.carry_lanes(&recipe, ty, lanes),
            4 => self.butterfly(&recipe, ty, lanes),
            _ => self.store_lanes(&recipe, ty, lanes),
        }
    }

    fn element_indices(&mut self, ty: Type, lanes: u32, strides: &[u32]) -> Vec<u32> {
        let room = OBJECT_SIZE / ty.store_size();
        let stride = self.pick(strides);
        let start = self.below(4);
        let mut indices: Vec<u32> = (0..lanes).map(|lane| (start + lane * stride) % room).collect();
        match self.below(12) {
            0 => indices.reverse(),
            1 => indices.shuffle(self.random),
            _ => {}
        }
        indices
    }

    fn lane_loads(&mut self, ty: Type, lanes: u32) -> Recipe {
        let buffer = self.buffer();
        Recipe::Load { buffer, ty, indices: self.element_indices(ty, lanes, &[1, 1, 1, 1, 1, 2, 0]) }
    }

    fn numbers(&mut self, ty: Type, lanes: u32, number: i64) -> Recipe {
        Recipe::Given(vec![Val::splat(ty, number); lanes as usize])
    }

    fn recipe(&mut self, ty: Type, lanes: u32, depth: u32) -> Recipe {
        if depth == 0 {
            return match self.below(8) {
                0 => Recipe::Given((0..lanes).map(|_| self.constant(ty)).collect()),
                1 => Recipe::Given(vec![self.value(ty, 1); lanes as usize]),
                2 if self.one_in(3) => Recipe::Given((0..lanes).map(|_| self.operand(ty, 0)).collect()),
                _ => self.lane_loads(ty, lanes),
            };
        }
        let inner = |body: &mut Self| {
            let depth = body.below(depth);
            body.recipe(ty, lanes, depth)
        };
        let other = self.pick(&INTEGERS);
        match self.below(10) {
            0 => {
                let test = self.pick(if ty.is_float() { &["fcmp olt", "fcmp uge"] } else { &["icmp slt", "icmp ugt"] });
                Recipe::Select(test, Box::new([(); 4].map(|()| inner(self))))
            }
            1 | 2 if other != ty => {
                let extension = self.pick(&["zext", "sext"]);
                let op = if ty.is_float() {
                    "sitofp"
                } else if other.bits() > ty.bits() {
                    "trunc"
                } else {
                    extension
                };
                Recipe::Cast(op, Box::new(self.recipe(other, lanes, depth - 1)), ty)
            }
            3 if ty.is_int() => {
                let most = self.pick(&[1, 3, 8]);
                let least = self.below(9 - most);
                let counts = (0..lanes).map(|_| Val::splat(ty, least + self.below(most))).collect();
                let op = self.pick(&["shl", "lshr", "ashr", "add", "mul"]);
                Recipe::Binary([op; 2], Box::new([inner(self), Recipe::Given(counts)]))
            }
            _ => {
                let choices: &[_] = if ty.is_float() {
                    &["fadd", "fsub", "fmul"]
                } else {
                    &["add", "sub", "mul", "xor", "and", "smax", "umin"]
                };
                let op = self.pick(choices);
                let second = if self.one_in(4) { self.pick(choices) } else { op };
                Recipe::Binary([op, second], Box::new([inner(self), inner(self)]))
            }
        }
    }

    /// What targets have instructions for: distances, widening products, averages and saturation.
    fn idiom(&mut self, ty: Type, lanes: u32) -> Recipe {
        let binary = |op, left, right| Recipe::Binary([op; 2], Box::new([left, right]));
        let extend = |body: &mut Self, from: Type, to: Type| {
            let op = body.pick(if from == Type::I8 {
                &["zext", "zext", "zext", "sext"]
            } else {
                &["sext", "sext", "sext", "zext"]
            });
            Recipe::Cast(op, Box::new(body.lane_loads(from, lanes)), to)
        };
        if ty.bits() >= 32 || ty == Type::I16 && self.one_in(3) {
            let narrow = if ty == Type::I16 { Type::I8 } else { self.pick(&[Type::I8, Type::I8, Type::I16]) };
            let [x, y] = [(); 2].map(|()| extend(self, narrow, ty));
            return match self.below(4) {
                0 => x,
                1 => binary("mul", x, y),
                _ => Recipe::Abs(Box::new(binary("sub", x, y))),
            };
        }
        let wide = Type::I32;
        let bits = ty.bits();
        let [x, y] = [(); 2].map(|()| extend(self, ty, wide));
        let exact = match self.below(4) {
            0 => {
                let rounding = self.below(2).into();
                let sum = binary("add", binary("add", x, y), self.numbers(wide, lanes, rounding));
                binary("lshr", sum, self.numbers(wide, lanes, 1))
            }
            1 => binary("lshr", binary("mul", x, y), self.numbers(wide, lanes, bits.into())),
            _ => {
                let least = self.pick(&[0, -1 << (bits - 1)]);
                let greatest = least + (1 << bits) - self.pick(&[1, 1, 1, 0]);
                let raised =
                    binary("smax", binary(self.pick(&["add", "sub", "mul"]), x, y), self.numbers(wide, lanes, least));
                binary("smin", raised, self.numbers(wide, lanes, greatest))
            }
        };
        Recipe::Cast("trunc", Box::new(exact), ty)
    }

    fn combine(&mut self, op: &str, left: Val, right: Val) -> Val {
        let is_intrinsic = op.ends_with("min") || op.ends_with("max");
        if is_intrinsic { self.intrinsic(left.leaf(), op, &[left, right]) } else { self.binary(op, &left, &right) }
    }

    fn follow(&mut self, recipe: &Recipe, lane: u32) -> Val {
        let value = match recipe {
            Recipe::Given(values) => return values[lane as usize].clone(),
            Recipe::Load { buffer, ty, indices } => {
                let address = self.offset_by(buffer, indices[lane as usize] * ty.store_size());
                let notes = self.notes_on(buffer);
                emit!(self, *ty, "load {ty}, {address}, align {}{notes}", ty.store_size())
            }
            Recipe::Cast(op, inner, to) => {
                let inner = self.follow(inner, lane);
                self.cast(op, &inner, *to)
            }
            Recipe::Binary(ops, operands) => {
                let op = ops[lane as usize % 2];
                let [mut left, mut right] = operands.each_ref().map(|operand| self.follow(operand, lane));
                if matches!(op, "add" | "mul" | "xor" | "fadd" | "fmul") && self.one_in(3) {
                    std::mem::swap(&mut left, &mut right);
                }
                self.combine(op, left, right)
            }
            Recipe::Abs(inner) => {
                let inner = self.follow(inner, lane);
                self.intrinsic(inner.leaf(), "abs", &[inner, Val::new(Type::I1, "false")])
            }
            Recipe::Select(test, operands) => {
                let [left, right, if_true, if_false] = operands.each_ref().map(|operand| self.follow(operand, lane));
                let condition = self.compare(test, &left, &right);
                self.select(&condition, &if_true, &if_false)
            }
        };
        match self.below(60) {
            0 => self.observe(&value),
            1 => return self.keep(value),
            _ => {}
        }
        value
    }

    fn store_element(&mut self, buffer: &Val, index: u32, value: Val) {
        let size = value.leaf().store_size();
        let value = self.without_nan(value);
        let address = self.offset_by(buffer, index * size % OBJECT_SIZE);
        let notes = self.notes_on(buffer);
        self.effect(format_args!("store {value}, {address}, align {size}{notes}"));
    }

    fn store_lanes(&mut self, recipe: &Recipe, ty: Type, lanes: u32) {
        let buffer = self.buffer();
        let indices = self.element_indices(ty, lanes, &[1]);
        let mut order: Vec<u32> = (0..lanes).collect();
        if self.one_in(4) {
            order.shuffle(self.random);
        }
        let batch = self.pick(&[1, 2, lanes, lanes]) as usize;
        for lanes in order.chunks(batch) {
            let values: Vec<Val> = lanes.iter().map(|&lane| self.follow(recipe, lane)).collect();
            for (&lane, value) in lanes.iter().zip(values) {
                self.store_element(&buffer, indices[lane as usize], value);
                if self.one_in(30) {
                    self.store();
                }
            }
        }
        self.observe_soon(&buffer);
    }

    /// Through a pointer that hides the stores, so that they stay.
    fn observe_soon(&mut self, buffer: &Val) {
        let zero = self.opaque_zero();
        let ty = Type::I64;
        for word in 0..4 {
            let index = self.binary("add", &zero, &Val::splat(zero.leaf(), word));
            let address = emit!(self, Type::PTR, "getelementptr inbounds {ty}, {buffer}, {index}");
            let loaded = emit!(self, ty, "load {ty}, {address}");
            self.observe(&loaded);
        }
    }

    /// Sums and differences of the same values, side by side or by turns.
    fn butterfly(&mut self, recipe: &Recipe, ty: Type, lanes: u32) {
        let other = self.recipe(ty, lanes, 1);
        let buffer = self.buffer();
        let is_interleaved = self.one_in(2);
        let pairs: Vec<[Val; 2]> =
            (0..lanes).map(|lane| [self.follow(recipe, lane), self.follow(&other, lane)]).collect();
        for (lane, [x, y]) in (0..).zip(pairs) {
            for (side, op) in (0..).zip(if ty.is_float() { ["fsub", "fadd"] } else { ["sub", "add"] }) {
                let value = self.binary(op, &x, &y);
                self.store_element(&buffer, if is_interleaved { 2 * lane + side } else { lane + side * lanes }, value);
            }
        }
        self.observe_soon(&buffer);
    }

    fn reduce_lanes(&mut self, recipe: &Recipe, lanes: u32) {
        let op = self.pick(&REDUCTIONS);
        let mut terms: Vec<Val> = (0..lanes).map(|lane| self.follow(recipe, lane)).collect();
        if self.one_in(2) {
            terms.push(self.value(terms[0].ty, 0));
        }
        while terms.len() > 1 {
            let first = terms.swap_remove(self.below(terms.len() as u32) as usize);
            let second = terms.swap_remove(self.below(terms.len() as u32) as usize);
            terms.push(self.combine(op, first, second));
        }
        self.observe(&terms[0]);
    }

    fn insert_lanes(&mut self, recipe: &Recipe, ty: Type, lanes: u32) {
        let mut vector = Val::new(ty.vector(lanes), "poison");
        for lane in 0..lanes {
            let scalar = self.follow(recipe, lane);
            vector = emit!(self, vector.ty, "insertelement {vector}, {scalar}, i32 {lane}");
        }
        self.observe(&vector);
    }

    /// Variables that a loop updates alike, on every trip or only on some.
    fn carry_lanes(&mut self, recipe: &Recipe, ty: Type, lanes: u32) {
        let first = self.recipe(ty, lanes, 0);
        let mut variables = Vec::new();
        for lane in 0..lanes {
            let start = self.follow(&first, lane);
            variables.push(self.variable(&start));
        }
        let op = self.pick(if ty.is_float() { &["fadd", "fmul"] } else { &["add", "xor"] });
        let count = self.masked(Type::I32, 3, 0);
        let buffer = self.buffer();
        self.repeat(&count, |body, index| {
            let update = |body: &mut Self| {
                for (lane, variable) in (0..).zip(&variables) {
                    let old = body.get(variable, ty);
                    let term = body.follow(recipe, lane);
                    let new = body.binary(op, &old, &term);
                    body.set(variable, &new);
                }
            };
            if body.one_in(3) {
                let is_later = body.compare("icmp ne", index, &Val::splat(Type::I32, 1));
                body.only_if(&is_later, update);
            } else {
                body.nested(update);
            }
            body.store_element(&buffer, 5, index.clone());
        });
        let is_stored = self.one_in(2);
        for (lane, variable) in (0..).zip(&variables) {
            let value = self.get(variable, ty);
            if is_stored { self.store_element(&buffer, lane, value) } else { self.observe(&value) }
        }
        self.observe_soon(&buffer);
    }
}
