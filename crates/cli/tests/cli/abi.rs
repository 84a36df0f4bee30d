//! The C ABI, against gcc in both directions. Random signatures are called with known values, which both sides check.

use std::fmt::Write;

use rand::rngs::SmallRng;
use rand::seq::IndexedRandom;
use rand::{Rng, SeedableRng};

use crate::Scratch;

/// gcc and clang themselves disagree on a few rare signatures. This seed makes none of them.
const SEED: u64 = 2;
const RECORDS: usize = 60;
const FUNCTIONS: usize = 150;

/// Variable arguments of these types are promoted.
const NARROW: [&str; 6] = ["_Bool", "signed char", "unsigned char", "short", "unsigned short", "float"];
const WIDE: [&str; 7] = ["int", "unsigned", "long", "double", "long double", "__int128", "void *"];

const PRELUDE: &str = r#"
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#define CHECK(x) if (!(x)) printf("%s: %s\n", __func__, #x), exit(1)
typedef float floats2 __attribute__((vector_size(8)));
typedef int ints4 __attribute__((vector_size(16)));
"#;

#[derive(Clone)]
struct Type {
    name: String,
    /// The path to each scalar in it, and that scalar's type.
    leaves: Vec<(String, &'static str)>,
}

impl Type {
    fn scalar(name: &'static str) -> Type {
        Type { name: name.into(), leaves: vec![(String::new(), name)] }
    }

    fn vector(name: &str, lane: &'static str, lanes: usize) -> Type {
        Type { name: name.into(), leaves: (0..lanes).map(|index| (format!("[{index}]"), lane)).collect() }
    }
}

struct Matrix {
    rng: SmallRng,
    types: Vec<Type>,
    header: String,
    callees: String,
    callers: String,
}

impl Matrix {
    fn new(seed: u64) -> Matrix {
        let mut types: Vec<Type> = NARROW.into_iter().chain(WIDE).map(Type::scalar).collect();
        types.extend(["_Complex float", "_Complex double", "_Complex long double"].map(Type::scalar));
        types.extend([Type::vector("floats2", "float", 2), Type::vector("ints4", "int", 4)]);
        let (callees, callers) = Default::default();
        let mut matrix = Matrix { rng: SmallRng::seed_from_u64(seed), types, header: PRELUDE.into(), callees, callers };
        (0..RECORDS).for_each(|number| matrix.add_record(number));
        (0..FUNCTIONS).for_each(|number| matrix.add_function(number));
        let calls: String = (0..FUNCTIONS).map(|number| format!("call{number}({number}, 0.5 * {number});")).collect();
        writeln!(matrix.callers, "int main(void) {{ {calls} puts(\"agreed\"); }}").unwrap();
        matrix
    }

    /// Half of all types are floats, which fill their own registers and make homogeneous records.
    fn pick(&mut self, most_leaves: usize) -> Type {
        let wants_floats = self.rng.random_bool(0.5);
        let is_floats = |ty: &Type| ty.leaves.iter().all(|leaf| matches!(leaf.1, "float" | "double"));
        let suitable = self.types.iter().filter(|ty| ty.leaves.len() <= most_leaves && is_floats(ty) == wants_floats);
        Type::clone(suitable.collect::<Vec<_>>().choose(&mut self.rng).unwrap())
    }

    fn add_record(&mut self, number: usize) {
        let (mut fields, mut leaves) = (String::new(), Vec::new());
        let is_union = self.rng.random_bool(0.15);
        for field in 0..self.rng.random_range(1..=4) {
            let most_leaves = self.rng.random_range(1..=2);
            let (ty, length) = (self.pick(most_leaves), *[1, 1, 1, 2, 3].choose(&mut self.rng).unwrap());
            write!(fields, "{} m{field}[{length}]; ", ty.name).unwrap();
            for index in (0..length).filter(|_| !is_union || field == 0) {
                leaves.extend(ty.leaves.iter().map(|(path, leaf)| (format!(".m{field}[{index}]{path}"), *leaf)));
            }
        }
        let attribute = match self.rng.random_range(0..12) {
            0 => "__attribute__((packed))",
            1 => "__attribute__((aligned(32)))",
            _ => "",
        };
        let keyword = if is_union { "union" } else { "struct" };
        writeln!(self.header, "typedef {keyword} {attribute} {{ {fields}}} record{number};").unwrap();
        self.types.push(Type { name: format!("record{number}"), leaves });
    }

    /// Returns the statements that fill a variable, and those that check it.
    fn contents(&mut self, variable: &str, ty: &Type) -> (String, String) {
        let (mut fill, mut check) = (format!("{} {variable}; ", ty.name), String::new());
        for (path, leaf) in &ty.leaves {
            let number: i64 = self.rng.random();
            let value = match *leaf {
                "__int128" => format!("(__int128){number} * {}", self.rng.random::<i64>()),
                _ if leaf.starts_with("_Complex") => format!("({leaf})({number} + {}.0i)", number % 1000),
                _ => format!("({leaf}){number}"),
            };
            write!(fill, "{variable}{path} = {value}; ").unwrap();
            write!(check, "CHECK({variable}{path} == {value}); ").unwrap();
        }
        (fill, check)
    }

    fn add_function(&mut self, number: usize) {
        let count = self.rng.random_range(1..20);
        let fixed = if self.rng.random_bool(0.3) { self.rng.random_range(1..=count) } else { count };
        let (mut params, mut arguments, mut fills, mut checks) = (Vec::new(), Vec::new(), String::new(), String::new());
        for index in 0..count {
            let most_leaves = *[1, 1, 4, 30].choose(&mut self.rng).unwrap();
            let (mut ty, variable) = (self.pick(most_leaves), format!("a{index}"));
            if fixed < count && index + 1 >= fixed && NARROW.contains(&ty.name.as_str()) {
                ty = Type::scalar(if ty.name == "float" { "double" } else { "int" });
            }
            if index < fixed {
                params.push(format!("{} {variable}", ty.name));
            } else {
                if index == fixed {
                    params.push("...".into());
                    write!(checks, "va_list rest; va_start(rest, a{}); ", fixed - 1).unwrap();
                }
                write!(checks, "{0} {variable} = va_arg(rest, {0}); ", ty.name).unwrap();
            }
            let (fill, check) = self.contents(&variable, &ty);
            fills += &fill;
            checks += &check;
            arguments.push(variable);
        }
        let result = self.pick(8);
        let (fill, check) = self.contents("result", &result);
        let signature = format!("{} f{number}({})", result.name, params.join(", "));
        writeln!(self.header, "{signature};").unwrap();
        writeln!(self.callees, "{signature} {{\n{checks}\n{fill}return result; }}").unwrap();
        // Two values live across the call, in registers that the callee must keep.
        let call = format!("{} result = f{number}({});", result.name, arguments.join(", "));
        let kept = format!("CHECK(kept == 2 * half && kept == {number});");
        let caller = format!("__attribute__((noinline)) void call{number}(long kept, double half)");
        writeln!(self.callers, "{caller} {{\n{fills}\n{call}\n{check}{kept} }}").unwrap();
    }
}

fn check_against(gcc: &str, target: &str, runner: &str) {
    let Matrix { header, callees, callers, .. } = Matrix::new(SEED);
    let scratch = Scratch::new().with("callees.c", header.clone() + &callees).with("callers.c", header + &callers);
    scratch.run(&format!("{gcc} -O1 -w -Wno-psabi -c callees.c callers.c"));
    for level in ["-O0", "-O2"] {
        for (ours, theirs) in [("callees", "callers"), ("callers", "callees")] {
            let compile = format!("graver cc --target={target} {level} -w -c {ours}.c -o ours.o");
            assert_eq!(scratch.run(&format!("{compile}; {gcc} ours.o {theirs}.o; {runner} ./a.out")), "agreed\n");
        }
    }
}

#[test]
fn system_v() {
    check_against("gcc", "x86_64-linux-gnu", "");
}

#[test]
fn aapcs64() {
    check_against("aarch64-linux-gnu-gcc", "aarch64-linux-gnu", "qemu-aarch64 -L /usr/aarch64-linux-gnu");
}
