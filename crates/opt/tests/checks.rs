//! Bounds checks in random counted loops, with values at the edges of their type. A check may be removed only if it
//! can't fail, and a guard may stand in for it only if the guard fails whenever the check would.

mod support;

use graver_interp::{Datum, Machine, Program, Stop};
use graver_ir::Type;
use rand::rngs::SmallRng;
use rand::seq::IndexedRandom;
use rand::{Rng, SeedableRng};

use crate::support::Remat;

fn generate(random: &mut SmallRng, has_checkpoint: bool) -> String {
    let is_rising = random.random_bool(0.6);
    let mut pick = |choices: &[&'static str]| *choices.choose(random).unwrap();
    let low =
        pick(&["add i32 0, 0", "add i32 0, 0", "add i32 0, 1", "add i32 0, -1", "add i32 %a, 0", "lshr i32 %a, 1"]);
    let high = pick(&["%length, 0", "%length, -1", "%length, -1", "%length, -2", "%length, 1", "%b, 0"]);
    let length = pick(&["add i32 %c, 0", "and i32 %c, 2147483647"]);
    let (start, limit, pred, step) = if is_rising {
        ("%low", "%high", pick(&["slt", "slt", "sle", "ult", "ule", "ne"]), pick(&["1", "1", "2", "3"]))
    } else {
        ("%high", "%low", pick(&["sgt", "sge", "sge", "ugt", "uge", "ne"]), pick(&["-1", "-1", "-2"]))
    };
    let index = pick(&["add i32 %i, 0", "add i32 %i, 0", "add i32 %i, 1", "add i32 %i, -1", "sub i32 %b, %i"]);
    let entry = pick(&["%enters", "%enters", "%enters", "true"]);
    let tested = pick(&["%next", "%next", "%i"]);
    let checkpoint = if has_checkpoint { "call void (...) @graver.checkpoint() [ \"deopt\"(i32 -1) ]" } else { "" };
    format!(
        "declare void @llvm.experimental.guard(i1, ...)
        declare void @graver.checkpoint(...)
        define i32 @f(i32 %a, i32 %b, i32 %c) {{
        entry:
          %length = {length}
          %low = {low}
          %high = add i32 {high}
          {checkpoint}
          %enters = icmp {pred} i32 {start}, {limit}
          br i1 {entry}, label %body, label %done
        body:
          %i = phi i32 [ {start}, %entry ], [ %next, %body ]
          %sum = phi i32 [ 0, %entry ], [ %new, %body ]
          %index = {index}
          %inside = icmp ult i32 %index, %length
          call void (i1, ...) @llvm.experimental.guard(i1 %inside) [ \"deopt\"(i32 0, i32 %i) ]
          %scaled = mul i32 %sum, 3
          %new = xor i32 %scaled, %index
          %next = add i32 %i, {step}
          %more = icmp {pred} i32 {tested}, {limit}
          br i1 %more, label %body, label %done
        done:
          %result = phi i32 [ -1, %entry ], [ %new, %body ]
          ret i32 %result
        }}"
    )
}

#[test]
fn no_failing_check_is_lost() {
    let mut proved = 0;
    let mut hoisted = 0;
    let mut completed = 0;
    for seed in 0..400 * xtask::effort() {
        let mut random = SmallRng::seed_from_u64(seed);
        let has_checkpoint = seed % 3 == 0;
        let source = generate(&mut random, has_checkpoint);
        let old = graver_llvm::read(source.as_bytes()).unwrap();
        let new = Remat::parse("; level: O1").apply(old.0.clone(), old.1.clone());
        let text = graver_llvm::print_module(&new.0, &new.1);
        let is_gone = !text.contains("\"deopt\"(i32 0");
        if !is_gone {
            continue;
        }
        if has_checkpoint {
            hoisted += 1;
        } else {
            proved += 1;
        }

        let programs = [&old, &new].map(|(module, bodies)| Program::new(module, bodies));
        for _ in 0..40 {
            let near = [0, 0, i32::MAX].map(|edge| edge.wrapping_add(random.random_range(-4..9)));
            let args = [(); 3].map(|()| Datum::new(Type::I32, near.choose(&mut random).unwrap().cast_unsigned()));
            let [before, after] = programs.each_ref().map(|it| Machine::new(it).with_step_limit(300).call("f", &args));
            let left_early = matches!(&after, Err(Stop::Deoptimized(state)) if state.len() == 1);
            let is_unfinished = before == Err(Stop::Limit) || before.is_ok() && after == Err(Stop::Limit);
            assert!(before == after || left_early || is_unfinished, "seed {seed}, {args:?}\n{source}\n{text}");
            completed += usize::from(after.is_ok());
        }
    }
    assert!(proved >= 10 && hoisted >= 50 && completed >= 1000, "{proved} {hoisted} {completed}");
}
