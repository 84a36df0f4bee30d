//! A whole program: its variables, and functions that call only those before them.

use std::fmt::Write;

use graver_ir::Type;
use rand::Rng;
use rand::rngs::SmallRng;
use rand::seq::IndexedRandom;

use crate::addresses::CELLS;
use crate::arrays::{ARENA_SIZE, ARENAS};
use crate::body::{Body, Val, list};
use crate::calls::Callee;
use crate::failures;
use crate::mappings::MAPPING_FUNCTIONS;
use crate::memory::{GLOBAL_BUFFERS, OBJECT_SIZE};
use crate::palette::{Escape, Feature, Palette, Ty};

/// What bodies add to the module.
#[derive(Default)]
pub(crate) struct Shared {
    variables: Vec<String>,
    functions: Vec<String>,
    metadata: Vec<String>,
}

impl Shared {
    /// The name of a new variable.
    pub fn variable(&mut self, definition: &str) -> String {
        let name = format!("@table{}", self.variables.len());
        self.variables.push(format!("{name} = {definition}"));
        name
    }

    /// The name of a new internal function. `definition` starts with its parameters.
    pub fn function(&mut self, result: Type, definition: &str) -> String {
        let name = format!("@helper{}", self.functions.len());
        self.functions.push(format!("define internal {result} {name}{definition}\n"));
        name
    }

    /// The name of the metadata node with these operands.
    pub fn node(&mut self, operands: &str) -> String {
        let text = format!("!{{{operands}}}");
        let number = self.metadata.iter().position(|known| *known == text).unwrap_or(self.metadata.len());
        if number == self.metadata.len() {
            self.metadata.push(text);
        }
        format!("!{number}")
    }

    /// The name of a new node without operands.
    pub fn access_group(&mut self) -> String {
        self.metadata.push("distinct !{}".into());
        format!("!{}", self.metadata.len() - 1)
    }

    /// The name of a new node, whose first operand is itself.
    pub fn distinct_node(&mut self, more_operands: &str) -> String {
        let name = format!("!{}", self.metadata.len());
        self.metadata.push(format!("distinct !{{{name}{more_operands}}}"));
        name
    }
}

/// The variables that start with random bytes and end in the checksum, with their sizes.
pub(crate) fn observed_variables(palette: &Palette) -> Vec<(&'static str, u32)> {
    let mut variables = GLOBAL_BUFFERS.map(|name| (name, OBJECT_SIZE)).to_vec();
    if palette.has(Feature::Arrays) || palette.has(Feature::Nests) {
        variables.extend(ARENAS.map(|name| (name, ARENA_SIZE)));
    }
    if palette.has(Feature::AliasTypes) {
        variables.push(("@typed", OBJECT_SIZE));
    }
    variables
}

pub(crate) fn generate(palette: &Palette, random: &mut SmallRng) -> String {
    let mut text = preamble(palette, random);
    let mut shared = Shared::default();
    let personality = if palette.escape == Some(Escape::Throw) { "personality ptr @__gxx_personality_v0 " } else { "" };
    let least = if palette.has(Feature::Results) { 2 } else { 1 };
    let mut callees = Vec::new();
    for number in 0..random.random_range(least..=least + palette.size.min(24) / 8) {
        let callee = Callee::new(number, palette, random);
        let linkage = if random.random() { "internal " } else { "" };
        let inlining = if random.random() { "noinline " } else { "" };
        let may_throw = callee.may_fail && palette.escape == Some(Escape::Throw);
        let unwinding = if !may_throw && random.random() { "nounwind " } else { "" };
        let count = entry_count(palette, &mut shared, random);
        let mut body = Body::new(palette, &callees, &mut shared, random);
        body.may_fail = callee.may_fail;
        let params: Vec<Val> = callee.params.iter().map(|param| body.param(param)).collect();
        body.control_flow(callee.result);
        let head = callee.applied_to(&params);
        _ = write!(text, "\ndefine {linkage}{head} {inlining}{unwinding}{personality}{count}{{\n{}}}\n", body.finish());
        callees.push(callee);
    }
    let mut body = Body::new(palette, &[], &mut shared, random);
    body.call_each(&callees);
    _ = write!(text, "\ndefine i64 @run() noinline {personality}{{\n{}}}\n\n", body.finish());
    for definition in shared.functions.iter().chain(&shared.variables) {
        _ = writeln!(text, "{definition}");
    }
    for (number, node) in shared.metadata.iter().enumerate() {
        _ = writeln!(text, "!{number} = {node}");
    }
    text
}

fn entry_count(palette: &Palette, shared: &mut Shared, random: &mut SmallRng) -> String {
    if !palette.has(Feature::Profile) {
        return String::new();
    }
    let count = [0, 1, 1000, 1_000_000].choose(random).expect("a choice");
    format!("!prof {} ", shared.node(&format!("!\"function_entry_count\", i64 {count}")))
}

/// The types, variables and functions that bodies count on.
fn preamble(palette: &Palette, random: &mut SmallRng) -> String {
    let mut text = String::new();
    for (index, fields) in palette.records.iter().enumerate() {
        _ = writeln!(text, "{} = type {{ {} }}", Ty::Record(index), list(fields));
    }
    for (name, size) in observed_variables(palette) {
        let bytes: String = (0..size).map(|_| format!("\\{:02X}", random_byte(random))).collect();
        _ = writeln!(text, "{name} = global [{size} x i8] c\"{bytes}\", align 16");
    }
    text += "@checksum = global i64 0\n@zero = global i64 0\n";
    if palette.has(Feature::AliasTypes) {
        text += "@typed.address = global ptr @typed\n";
    }
    if palette.has(Feature::Promises) {
        let cells = (0..CELLS).map(|_| if random.random() { "ptr null" } else { "ptr @first" });
        _ = writeln!(text, "@cells = global [{CELLS} x ptr] [{}]", list(cells));
    }
    if palette.has(Feature::Heap) || palette.has(Feature::Retyping) {
        text += "declare noalias ptr @malloc(i64) nounwind\ndeclare void @free(ptr captures(none)) nounwind\n";
    }
    if palette.has(Feature::Addresses) || palette.has(Feature::Arrays) {
        text += MAPPING_FUNCTIONS;
    }
    if let Some(escape) = palette.escape {
        let (declarations, body) = failures::support(escape);
        let attributes = ["", "noinline ", "noinline noreturn ", "cold noreturn "].choose(random).expect("a choice");
        _ = write!(text, "{declarations}\ndefine internal void @fail(i32 %code) {attributes}{{\n{body}}}\n");
        text += &failures::conditional(escape);
    }
    text
}

/// Runs of zeros and ones make edge values of every width.
fn random_byte(random: &mut SmallRng) -> u8 {
    [0, 0, 0xff, 0x80, 1, 0x7f].get(random.random_range(0..12)).copied().unwrap_or_else(|| random.random())
}
