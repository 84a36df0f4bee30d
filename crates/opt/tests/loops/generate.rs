//! Writes random functions full of loops and memory accesses, in the form that a C compiler's front end gives them.

use std::fmt::Write;

use rand::rngs::SmallRng;
use rand::seq::{IndexedRandom, SliceRandom};
use rand::{Rng, SeedableRng};

/// The variables that statements assign. Each lives in an `alloca`.
const VARIABLES: &[(&str, &str)] = &[("%x", "i32"), ("%y", "i32"), ("%z", "i64"), ("%h", "i16"), ("%r", "float")];
const ARRAYS: &[&str] = &["%p", "%p", "%q", "%q", "%own", "%global", "%local"];
const INTEGERS: &[&str] = &["i8", "i16", "i32", "i32", "i32", "i64"];
const PREDICATES: &[&str] = &["eq", "ne", "slt", "sle", "sgt", "sge", "ult", "ule", "ugt", "uge"];
const EXTREMES: &[&str] = &["smin", "smax", "umin", "umax"];
const MAX_DEPTH: usize = 3;

#[derive(Clone)]
struct Counter {
    slot: String,
    ty: &'static str,
    /// The slot of a pointer that moves along with it, and the type of its elements.
    cursor: String,
    element: &'static str,
    exit: String,
}

struct Generator {
    random: SmallRng,
    allocas: String,
    body: String,
    names: usize,
    counters: Vec<Counter>,
    /// Loop bodies are single blocks that favour this type, as the vectorizer likes them.
    plain_type: Option<&'static str>,
}

pub fn module(seed: u64) -> String {
    let mut random = SmallRng::seed_from_u64(seed);
    let plain_type =
        random.random::<bool>().then(|| *["i8", "i16", "i32", "i64", "float"].choose(&mut random).unwrap());

    let mut g =
        Generator { random, allocas: String::new(), body: String::new(), names: 0, counters: Vec::new(), plain_type };
    for &(slot, ty) in VARIABLES {
        writeln!(g.allocas, "  {slot} = alloca {ty}").unwrap();
        let start = g.convert("%a".into(), "i32", ty);
        g.line(format!("store {ty} {start}, ptr {slot}"));
    }
    for _ in 0..g.random.random_range(1..3) {
        g.counted_loop();
        g.statement();
    }
    if g.random.random() {
        g.neighbours();
    }
    for (place, &(slot, ty)) in VARIABLES.iter().enumerate() {
        if g.random.random() {
            let value = g.value(format!("load {ty}, ptr {slot}"));
            g.line(format!("store {ty} {value}, ptr getelementptr (i64, ptr @results, i64 {place})"));
        }
    }
    let mut declarations = String::new();
    for ty in ["i8", "i16", "i32", "i64"] {
        writeln!(declarations, "declare {ty} @llvm.abs.{ty}({ty}, i1)").unwrap();
        for name in EXTREMES {
            writeln!(declarations, "declare {ty} @llvm.{name}.{ty}({ty}, {ty})").unwrap();
        }
    }
    format!(
        "@array = global [512 x i8] zeroinitializer, align 8
@copy = global [512 x i8] zeroinitializer, align 8
@results = global [8 x i64] zeroinitializer
declare void @observe(i32)
define void @f(ptr %p, ptr %q, ptr noalias %own, i32 %a, i32 %b) {{
{}  %frame = alloca [512 x i8], align 8
  call void @llvm.memcpy.p0.p0.i64(ptr %frame, ptr @array, i64 512, i1 false)
  %local = getelementptr i8, ptr %frame, i64 128
  %global = getelementptr i8, ptr @array, i64 128
{}  call void @llvm.memcpy.p0.p0.i64(ptr @copy, ptr %frame, i64 512, i1 false)
  ret void
}}
declare void @llvm.memcpy.p0.p0.i64(ptr, ptr, i64, i1)
declare void @llvm.memmove.p0.p0.i64(ptr, ptr, i64, i1)
declare void @llvm.memset.p0.i64(ptr, i8, i64, i1)
{declarations}",
        g.allocas, g.body
    )
}

fn bits(ty: &str) -> u32 {
    ty[1..].parse().expect("an integer type")
}

impl Generator {
    fn pick<T: Clone>(&mut self, choices: &[T]) -> T {
        choices.choose(&mut self.random).unwrap().clone()
    }

    fn name(&mut self) -> String {
        self.names += 1;
        format!("%v{}", self.names)
    }

    fn line(&mut self, instruction: String) {
        writeln!(self.body, "  {instruction}").unwrap();
    }

    fn value(&mut self, instruction: String) -> String {
        let name = self.name();
        self.line(format!("{name} = {instruction}"));
        name
    }

    fn variable(&mut self, ty: &str, start: &str) -> String {
        let slot = self.name();
        writeln!(self.allocas, "  {slot} = alloca {ty}").unwrap();
        self.line(format!("store {ty} {start}, ptr {slot}"));
        slot
    }

    /// Ends the block with `terminator`, and starts the one named `label`.
    fn block(&mut self, terminator: String, label: &str) {
        writeln!(self.body, "  {terminator}\n{}:", &label[1..]).unwrap();
    }

    fn convert(&mut self, value: String, from: &str, to: &str) -> String {
        let cast = match (from, to) {
            _ if from == to => return value,
            (_, "float") => "sitofp",
            _ if bits(from) > bits(to) => "trunc",
            _ => self.pick(&["sext", "sext", "zext"]),
        };
        self.value(format!("{cast} {from} {value} to {to}"))
    }

    fn any_type(&mut self) -> &'static str {
        match self.plain_type {
            Some(ty) if self.random.random_ratio(3, 4) => ty,
            _ => self.pick(INTEGERS),
        }
    }

    fn counter(&mut self) -> Option<Counter> {
        match self.counters.last() {
            Some(innermost) if self.random.random_ratio(3, 4) => Some(innermost.clone()),
            _ => self.counters.choose(&mut self.random).cloned(),
        }
    }

    fn address(&mut self, ty: &str) -> String {
        let array = self.pick(ARRAYS);
        let offset = self.pick(&[0, 0, 0, 0, 1, 1, -1, 2, 4, 9]);
        let counter = match self.counter() {
            Some(counter) if self.random.random_ratio(4, 5) => counter,
            _ => return self.value(format!("getelementptr inbounds {ty}, ptr {array}, i64 {offset}")),
        };
        if counter.element == ty && self.random.random_ratio(1, 3) {
            let cursor = self.value(format!("load ptr, ptr {}", counter.cursor));
            return self.value(format!("getelementptr {ty}, ptr {cursor}, i64 {offset}"));
        }
        let index_type = counter.ty;
        let flag = self.pick(&["nsw", "nsw", "nsw", ""]);
        let mut index = self.value(format!("load {index_type}, ptr {}", counter.slot));
        index = match self.random.random_range(0..12) {
            0 => self.value(format!("mul {flag} {index_type} {index}, 2")),
            1 => self.value(format!("sub {flag} {index_type} 30, {index}")),
            2 => {
                let term = self.small(index_type, 3);
                self.value(format!("add {flag} {index_type} {index}, {term}"))
            }
            3 if self.plain_type.is_none() => {
                let stride = self.small(index_type, 3);
                self.value(format!("mul {flag} {index_type} {index}, {stride}"))
            }
            _ => index,
        };
        if offset != 0 {
            index = self.value(format!("add {flag} {index_type} {index}, {offset}"));
        }
        let index = self.convert(index, index_type, "i64");
        self.value(format!("getelementptr inbounds {ty}, ptr {array}, i64 {index}"))
    }

    /// A number from 0 to `mask` that is not known at compile time.
    fn small(&mut self, ty: &str, mask: u32) -> String {
        let source = self.pick(&["%a", "%b"]);
        let value = self.value(format!("and i32 {source}, {mask}"));
        self.convert(value, "i32", ty)
    }

    fn expression(&mut self, ty: &'static str, depth: u32) -> String {
        let is_float = ty == "float";
        match self.random.random_range(0..if depth == 0 { 7 } else { 14 }) {
            0 if is_float => "2.5".into(),
            0 => self.pick(&["0", "1", "-1", "7"]).into(),
            1 => self.small(ty, 63),
            2 => {
                let counter = self.counter().map(|counter| (counter.slot, counter.ty));
                let (slot, from) = counter.unwrap_or(("%y".into(), "i32"));
                let value = self.value(format!("load {from}, ptr {slot}"));
                self.convert(value, from, ty)
            }
            3 => {
                let (slot, from) = self.pick(&VARIABLES[..4]);
                let value = self.value(format!("load {from}, ptr {slot}"));
                self.convert(value, from, ty)
            }
            4..=6 => {
                let address = self.address(ty);
                self.value(format!("load {ty}, ptr {address}, align 1"))
            }
            7 => {
                let from = self.pick(INTEGERS);
                let value =
                    if self.random.random() { self.expression(from, depth - 1) } else { self.promoted(from, 2) };
                self.convert(value, from, ty)
            }
            8 => {
                let condition = self.condition();
                let [left, right] = [(); 2].map(|()| self.expression(ty, depth - 1));
                self.value(format!("select i1 {condition}, {ty} {left}, {ty} {right}"))
            }
            9 if !is_float => {
                let op = self.pick(&["shl", "lshr", "ashr"]);
                let value = self.expression(ty, depth - 1);
                self.value(format!("{op} {ty} {value}, 3"))
            }
            10 if !is_float && self.plain_type.is_some() => {
                let op = self.pick(&["udiv", "sdiv", "urem", "srem"]);
                let value = self.expression(ty, depth - 1);
                let divisor = self.pick(&[3, 4, -7]);
                self.value(format!("{op} {ty} {value}, {divisor}"))
            }
            10 if !is_float => {
                let value = self.expression(ty, depth - 1);
                let divisor = self.small(ty, 7);
                self.value(format!("udiv {ty} {value}, {divisor}"))
            }
            _ => {
                let op = self.operation(ty);
                let [left, right] = [(); 2].map(|()| self.expression(ty, depth - 1));
                self.value(format!("{op} {ty} {left}, {right}"))
            }
        }
    }

    /// Arithmetic on narrow elements in a wider type, as C does it.
    fn promoted(&mut self, ty: &'static str, depth: u32) -> String {
        if depth == 0 && self.random.random_ratio(1, 4) {
            return self.pick(&["1", "3", "77", "127", "-1", "-100"]).into();
        } else if depth == 0 {
            let from = self.plain_type.filter(|&ty| ty == "i16").unwrap_or("i8");
            let address = self.address(from);
            let value = self.value(format!("load {from}, ptr {address}, align 1"));
            return self.convert(value, from, ty);
        }
        let left = self.promoted(ty, depth - 1);
        let kind = self.random.random_range(0..8);
        if kind < 2 {
            let op = self.pick(&["shl", "lshr", "ashr"]);
            let count = self.pick(&[1, 2, 7, 8, 9, 17]) % bits(ty);
            return self.value(format!("{op} {ty} {left}, {count}"));
        } else if kind == 2 {
            return self.value(format!("call {ty} @llvm.abs.{ty}({ty} {left}, i1 false)"));
        }
        let right = self.promoted(ty, depth - 1);
        let instruction = match kind {
            3 => format!("call {ty} @llvm.{}.{ty}({ty} {left}, {ty} {right})", self.pick(EXTREMES)),
            4 => {
                let pred = self.pick(PREDICATES);
                let condition = self.value(format!("icmp {pred} {ty} {left}, {right}"));
                format!("select i1 {condition}, {ty} {right}, {ty} 5")
            }
            _ => format!("{} {ty} {left}, {right}", self.operation(ty)),
        };
        self.value(instruction)
    }

    fn operation(&mut self, ty: &str) -> &'static str {
        match ty {
            "float" => self.pick(&["fadd", "fsub", "fmul"]),
            _ => self.pick(&["add", "add", "add nsw", "sub", "mul", "and", "or", "xor"]),
        }
    }

    fn condition(&mut self) -> String {
        let ty = self.any_type();
        let pred = self.pick(PREDICATES);
        let [left, right] = [(); 2].map(|()| self.expression(ty, 0));
        self.value(if ty == "float" {
            format!("fcmp olt {ty} {left}, {right}")
        } else {
            format!("icmp {pred} {ty} {left}, {right}")
        })
    }

    fn statement(&mut self) {
        let is_plain = self.plain_type.is_some() && !self.counters.is_empty();
        if !self.counters.is_empty() && self.random.random_ratio(1, 8) {
            self.bounds_check();
        }
        match self.random.random_range(0..if is_plain { 7 } else { 14 }) {
            0 if is_plain => {
                let wide = self.pick(&["i32", "i32", "i64"]);
                let ty = self.any_type();
                let value = self.promoted(wide, 2);
                let value = self.convert(value, wide, ty);
                let address = self.address(ty);
                self.line(format!("store {ty} {value}, ptr {address}, align 1"));
            }
            0..=3 => {
                let ty = self.any_type();
                let depth = self.random.random_range(0..3);
                let value = self.expression(ty, depth);
                let address = self.address(ty);
                self.line(format!("store {ty} {value}, ptr {address}, align 1"));
            }
            4 => {
                let (slot, ty) = self.pick(VARIABLES);
                let value = self.expression(ty, 1);
                self.line(format!("store {ty} {value}, ptr {slot}"));
            }
            5 | 6 => {
                let (slot, ty) = self.pick(VARIABLES);
                self.accumulate(slot, ty);
            }
            7 => {
                let array = self.pick(ARRAYS);
                let ty = self.pick(INTEGERS);
                self.accumulate(array, ty);
            }
            8 | 9 if self.names < 200 => self.choice(),
            10 if self.counters.len() < MAX_DEPTH && self.names < 200 => self.counted_loop(),
            11 => {
                if let Some(counter) = self.counter() {
                    let condition = self.condition();
                    let onward = self.name();
                    self.block(format!("br i1 {condition}, label {}, label {onward}", counter.exit), &onward);
                }
            }
            12 => {
                let [to, from] = [(); 2].map(|()| self.address("i32"));
                let count = self.pick(&[3, 4, 16, 24]);
                let call = if self.random.random() {
                    format!("memmove.p0.p0.i64(ptr {to}, ptr {from}")
                } else {
                    format!("memset.p0.i64(ptr {to}, i8 3")
                };
                self.line(format!("call void @llvm.{call}, i64 {count}, i1 false)"));
            }
            _ => {
                let value = self.expression("i32", 0);
                self.line(format!("call void @observe(i32 {value})"));
            }
        }
    }

    /// Leaves a loop unless its counter, or an invariant, compares well with a bound.
    fn bounds_check(&mut self) {
        let Counter { slot, ty, exit, .. } = self.counter().expect("a loop");
        let tested = if self.random.random_ratio(1, 4) {
            self.small(ty, 3)
        } else {
            self.value(format!("load {ty}, ptr {slot}"))
        };
        let pred = self.pick(&["ult", "ult", "sle", "ne", "sgt"]);
        let bound = self.small(ty, 63);
        let onward = self.name();
        let passes = self.value(format!("icmp {pred} {ty} {tested}, {bound}"));
        self.block(format!("br i1 {passes}, label {onward}, label {exit}"), &onward);
    }

    fn accumulate(&mut self, address: &str, ty: &'static str) {
        let op = self.operation(ty);
        let term = self.expression(ty, 1);
        let old = self.value(format!("load {ty}, ptr {address}, align 1"));
        let new = match self.pick(&["smax", "umin", "", "", ""]) {
            name if ty == "i32" && !name.is_empty() => {
                self.value(format!("call i32 @llvm.{name}.i32(i32 {old}, i32 {term})"))
            }
            _ => self.value(format!("{op} {ty} {old}, {term}")),
        };
        self.line(format!("store {ty} {new}, ptr {address}, align 1"));
    }

    /// Stores to neighbouring places, in any order, of values that are computed nearly alike.
    fn neighbours(&mut self) {
        let ty = self.pick(&["i16", "i32", "i64", "float"]);
        let count = self.pick(&[2, 4, 5, 8]);
        let [to, from] = [(); 2].map(|()| self.address(ty));
        let op = self.operation(ty);
        let term = self.expression(ty, 0);
        let mut lanes: Vec<i32> = (0..count).collect();
        let is_reversed = self.random.random_ratio(1, 4);
        if self.random.random() {
            lanes.shuffle(&mut self.random);
        }
        for lane in lanes {
            let source =
                self.value(format!("getelementptr {ty}, ptr {from}, i64 {}", if is_reversed { -lane } else { lane }));
            let mut operands = [self.value(format!("load {ty}, ptr {source}, align 1")), term.clone()];
            if self.random.random_ratio(1, 8) {
                operands.reverse();
            }
            let value = self.value(format!("{op} {ty} {}", operands.join(", ")));
            let target = self.value(format!("getelementptr {ty}, ptr {to}, i64 {lane}"));
            self.line(format!("store {ty} {value}, ptr {target}, align 1"));
            if self.random.random_ratio(1, 12) {
                self.accumulate(&from, ty);
            }
        }
    }

    fn choice(&mut self) {
        let condition = self.condition();
        let [yes, no, join] = [(); 3].map(|()| self.name());
        self.block(format!("br i1 {condition}, label {yes}, label {no}"), &yes);
        self.statement();
        self.block(format!("br label {join}"), &no);
        if self.random.random() {
            self.statement();
        }
        self.block(format!("br label {join}"), &join);
    }

    fn counted_loop(&mut self) {
        let ty = self.pick(&["i32", "i32", "i32", "i64", "i64", "i8"]);
        let step = self.pick(&[1, 1, 1, 1, -1, -1, 2, -2, 3]);
        let mask = if self.counters.is_empty() { 31 } else { 7 };
        let low =
            if self.random.random_ratio(1, 4) { self.small(ty, 3) } else { self.pick(&["0", "0", "1", "-2"]).into() };
        let high = if self.random.random_ratio(2, 3) {
            self.small(ty, mask)
        } else {
            (self.pick(&[1, 4, 6, 16, 27]) & mask).to_string()
        };
        let (start, bound) = if step > 0 { (low, high) } else { (high, low) };
        let preds = if step > 0 {
            ["slt", "slt", "ult", "sle", "ule", "ne"]
        } else {
            ["sgt", "sgt", "sge", "ugt", "uge", "ne"]
        };
        let pred = self.pick(&preds);
        let array = self.pick(ARRAYS);
        let element = self.any_type();
        let slot = self.variable(ty, &start);
        let cursor = self.variable("ptr", array);
        let [test, body, exit] = [(); 3].map(|()| self.name());
        self.counters.push(Counter { slot: slot.clone(), ty, cursor: cursor.clone(), element, exit: exit.clone() });

        let first = if self.random.random_ratio(1, 5) { &body } else { &test };
        self.block(format!("br label {first}"), &body);
        for _ in 0..self.random.random_range(1..4) {
            self.statement();
        }
        let flags = self.pick(if step > 0 { &["nsw", "nsw", "", "nuw"] } else { &["nsw", "nsw", "", ""] });
        for (slot, ty, op, by) in [
            (&slot, ty, format!("add {flags}"), step.to_string()),
            (&cursor, "ptr", format!("getelementptr {element},"), format!("i64 {}", self.pick(&[1, 1, -1]))),
        ] {
            let old = self.value(format!("load {ty}, ptr {slot}"));
            let new = self.value(format!("{op} {ty} {old}, {by}"));
            self.line(format!("store {ty} {new}, ptr {slot}"));
        }
        self.block(format!("br label {test}"), &test);
        let now = self.value(format!("load {ty}, ptr {slot}"));
        let goes_on = self.value(format!("icmp {pred} {ty} {now}, {bound}"));
        self.block(format!("br i1 {goes_on}, label {body}, label {exit}"), &exit);
        if self.random.random_ratio(1, 3) {
            let last = self.value(format!("load {ty}, ptr {slot}"));
            let last = self.convert(last, ty, "i64");
            self.line(format!("store i64 {last}, ptr %z"));
        }
        self.counters.pop();
    }
}
