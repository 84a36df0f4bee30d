//! Range propagation on random chains of guards and counted loops. The integers are so narrow that they often wrap, and
//! that the interpreter tries every input.

use std::fmt::Write;

use graver_interp::{Checker, Program};
use graver_llvm::print_module;
use rand::rngs::SmallRng;
use rand::seq::IndexedRandom;
use rand::{Rng, SeedableRng};

use crate::apply;

const PREDICATES: &[&str] = &["ult", "ult", "ule", "ule", "ugt", "uge", "ne", "ne", "eq", "slt", "sle", "sgt"];
const OPERATIONS: &[&str] = &["add", "add", "sub", "sub", "add nuw", "add nsw", "sub nuw", "sub nsw", "and", "mul"];
const INTRINSICS: &[&str] = &["umin", "umin", "umax", "smin", "smax", "usub.sat"];

struct Generator {
    random: SmallRng,
    text: String,
    values: Vec<String>,
    block: String,
    names: u32,
}

impl Generator {
    fn name(&mut self) -> String {
        self.names += 1;
        format!("n{}", self.names)
    }

    fn pick(&mut self, choices: &[&'static str]) -> &'static str {
        choices.choose(&mut self.random).unwrap()
    }

    fn value(&mut self) -> String {
        self.values.choose(&mut self.random).unwrap().clone()
    }

    fn operand(&mut self) -> String {
        if self.random.random_bool(0.3) { self.random.random_range(-2..4).to_string() } else { self.value() }
    }

    fn define(&mut self, instruction: String) -> String {
        let name = self.name();
        writeln!(self.text, "  %{name} = {instruction}").unwrap();
        format!("%{name}")
    }

    fn start_block(&mut self, name: String) {
        writeln!(self.text, "{name}:").unwrap();
        self.block = name;
    }

    fn compute(&mut self) {
        let a = self.value();
        let b = self.operand();
        let instruction = match self.random.random_range(0..8) {
            0 => format!("{} i3 {a}, 1", self.pick(&["shl", "lshr"])),
            1 | 2 => format!("call i3 @llvm.{}.i3(i3 {a}, i3 {b})", self.pick(INTRINSICS)),
            3 | 4 => format!("add i3 {a}, {}", self.pick(&["1", "2", "-1"])),
            _ => format!("{} i3 {a}, {b}", self.pick(OPERATIONS)),
        };
        let value = self.define(instruction);
        self.values.push(value);
    }

    fn compare(&mut self, a: &str) -> String {
        let b = self.operand();
        let pred = self.pick(PREDICATES);
        if self.random.random_bool(0.9) {
            return self.define(format!("icmp {pred} i3 {a}, {b}"));
        }
        let [a, b] = [a, &b].map(|narrow| {
            let extension = self.pick(&["zext", "sext"]);
            self.define(format!("{extension} i3 {narrow} to i5"))
        });
        self.define(format!("icmp {pred} i5 {a}, {b}"))
    }

    /// Returns a number that tells the place, and shows whether a value is poison.
    fn leave(&mut self) {
        let shown = self.value();
        let wide = self.define(format!("zext i3 {shown} to i16"));
        let result = self.define(format!("xor i16 {wide}, {}", 8 * self.names));
        writeln!(self.text, "  ret i16 {result}").unwrap();
    }

    fn guard(&mut self) {
        let tested = self.value();
        let condition = self.compare(&tested);
        let [passed, failed] = [self.name(), self.name()];
        writeln!(self.text, "  br i1 {condition}, label %{passed}, label %{failed}").unwrap();
        self.start_block(failed);
        self.leave();
        self.start_block(passed);
    }

    fn counted_loop(&mut self, depth: u32) {
        let [header, body, latch, after, counter, next] = [(); 6].map(|()| self.name());
        let start = self.operand();
        writeln!(self.text, "  br label %{header}").unwrap();
        writeln!(self.text, "{header}:\n  %{counter} = phi i3 [{start}, %{}], [%{next}, %{latch}]", self.block)
            .unwrap();
        let is_tested_at_top = self.random.random();
        if is_tested_at_top {
            let stays = self.compare(&format!("%{counter}"));
            writeln!(self.text, "  br i1 {stays}, label %{body}, label %{after}").unwrap();
        } else {
            writeln!(self.text, "  br label %{body}").unwrap();
        }
        self.start_block(body);
        self.values.extend(vec![format!("%{counter}"); 3]);
        let outer_values = self.values.len();
        self.statements(3, depth + 1);
        let step = self.pick(&["add", "add", "add nuw", "add nsw"]);
        let distance = self.pick(&["1", "1", "2", "-1"]);
        writeln!(self.text, "  br label %{latch}\n{latch}:\n  %{next} = {step} i3 %{counter}, {distance}").unwrap();
        if is_tested_at_top {
            writeln!(self.text, "  br label %{header}").unwrap();
        } else {
            let stays = self.compare(&format!("%{next}"));
            writeln!(self.text, "  br i1 {stays}, label %{header}, label %{after}").unwrap();
        }
        self.values.truncate(outer_values);
        self.start_block(after);
    }

    fn statements(&mut self, count: u32, depth: u32) {
        for _ in 0..count {
            match self.random.random_range(0..8) {
                0 if depth < 2 => self.counted_loop(depth),
                0..4 => self.compute(),
                _ => self.guard(),
            }
        }
    }
}

fn module(seed: u64) -> String {
    let mut generator = Generator {
        random: SmallRng::seed_from_u64(seed),
        text: "define i16 @f(i3 %a, i3 %b, i3 %c) {\nentry:\n".into(),
        values: ["%a", "%b", "%c"].map(String::from).into(),
        block: "entry".into(),
        names: 0,
    };
    generator.statements(8, 0);
    generator.leave();
    generator.text + "}\n"
}

#[test]
fn ranges_and_orders_hold_on_every_input() {
    let checker = Checker { trials: 8, step_limit: 300 };
    let seeds = 500 * xtask::effort();
    let mut with_fewer_branches = 0;
    for seed in 0..seeds {
        let source = module(seed);
        let old = graver_llvm::read(source.as_bytes()).unwrap_or_else(|error| panic!("{error:?}\n{source}"));
        let new = apply("sccp, sccp, thread-jumps, simplify-cfg", &old);
        let text = print_module(&new.0, &new.1);
        if let Err(mismatch) = checker.check_function(&Program::new(&old.0, &old.1), &Program::new(&new.0, &new.1), "f")
        {
            panic!("seed {seed}: {mismatch}\n{source}\n{text}");
        }
        with_fewer_branches += u64::from(text.matches("br i1").count() < source.matches("br i1").count());
    }
    assert!(2 * with_fewer_branches > seeds, "only {with_fewer_branches} functions lost a branch");
}
