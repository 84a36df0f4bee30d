//! A whole program: its variables, and functions that call only those before them.

use std::fmt::Write;

use graver_ir::Type;
use rand::Rng;
use rand::rngs::SmallRng;

use crate::body::{Body, Val, list};
use crate::memory::{GLOBAL_BUFFERS, OBJECT_SIZE};
use crate::palette::{Palette, Ty};

pub(crate) struct Callee {
    pub name: String,
    pub convention: &'static str,
    /// Each with its attributes.
    pub params: Vec<(Ty, String)>,
    pub result: Ty,
}

impl Callee {
    fn new(number: usize, palette: &Palette, random: &mut SmallRng) -> Callee {
        let count = if random.random_ratio(1, 4) { random.random_range(6..14) } else { random.random_range(1..5) };
        let param = |_| {
            let ty = if random.random_ratio(1, 6) { Type::PTR.into() } else { palette.any(random) };
            let attributes = match (ty, random.random_range(0..4)) {
                (Ty::Leaf(Type::PTR), 0) => format!("byval([{OBJECT_SIZE} x i8]) align 16 "),
                (Ty::Leaf(Type::I8 | Type::I16), 0) => "signext ".into(),
                (Ty::Leaf(Type::I1 | Type::I8 | Type::I16), 1) => "zeroext ".into(),
                _ => String::new(),
            };
            (ty, attributes)
        };
        let params = (0..count).map(param).collect();
        let convention = if random.random_ratio(1, 4) { "fastcc " } else { "" };
        Callee { name: format!("@f{number}"), convention, params, result: palette.any(random) }
    }

    /// The name and the arguments, as both a definition and a call write them.
    pub fn applied_to(&self, args: &[Val]) -> String {
        let args = self.params.iter().zip(args).map(|((ty, attributes), arg)| format!("{ty} {attributes}{arg:#}"));
        format!("{}{} {}({})", self.convention, self.result, self.name, list(args))
    }
}

pub(crate) fn generate(random: &mut SmallRng) -> String {
    let palette = Palette::new(random);
    let mut text = String::new();
    for (index, fields) in palette.records.iter().enumerate() {
        _ = writeln!(text, "{} = type {{ {} }}", Ty::Record(index), list(fields));
    }
    for name in GLOBAL_BUFFERS {
        let bytes: String = (0..OBJECT_SIZE).map(|_| format!("\\{:02X}", random_byte(random))).collect();
        _ = writeln!(text, "{name} = global [{OBJECT_SIZE} x i8] c\"{bytes}\", align 16");
    }
    text += "@checksum = global i64 0\n";
    let mut callees = Vec::new();
    for number in 0..random.random_range(1..=1 + palette.size.min(24) / 8) {
        let callee = Callee::new(number, &palette, random);
        let linkage = if random.random() { "internal " } else { "" };
        let inlining = if random.random() { "noinline " } else { "" };
        let mut body = Body::new(&palette, &callees, random);
        let params: Vec<Val> = callee.params.iter().map(|&(ty, _)| body.param(ty)).collect();
        body.control_flow(callee.result);
        _ = write!(text, "\ndefine {linkage}{} {inlining}{{\n{}}}\n", callee.applied_to(&params), body.finish());
        callees.push(callee);
    }
    let mut body = Body::new(&palette, &[], random);
    body.call_each(&callees);
    _ = write!(text, "\ndefine i64 @run() noinline {{\n{}}}\n", body.finish());
    text
}

/// Runs of zeros and ones make edge values of every width.
fn random_byte(random: &mut SmallRng) -> u8 {
    [0, 0, 0xff, 0x80, 1, 0x7f].get(random.random_range(0..12)).copied().unwrap_or_else(|| random.random())
}
