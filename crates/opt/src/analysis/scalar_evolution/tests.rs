//! Checks scalar evolution against running the loop, for every loop of one form at three bits.

use graver_eval::{Choices, Datum, evaluate_one};
use graver_ir::analysis::{Analyses, LoopShape};
use graver_ir::{
    Block, Flags, FnAttrs, Function, IntPred, Loc, NodeData, Op, Signature, Type, Value, low_mask, sign_extend,
};

use super::{Conditions, ExitTest, LoopBounds, ScalarEvolution, loop_increment};

const BITS: u32 = 3;
const VALUES: u64 = 1 << BITS;

/// `phi = start; do { next = phi op step } while (tested pred bound)`.
#[derive(Clone, Copy, Debug)]
struct CountedLoop {
    start: u64,
    op: Op,
    flags: Flags,
    step: u64,
    tests_next: bool,
    pred: IntPred,
    bound: u64,
    /// Whether the start and the bound are hidden from the analysis.
    is_symbolic: bool,
}

/// One iteration of a [`CountedLoop`] as it really runs.
struct Iteration {
    phi: u64,
    /// The flags that the increment would violate.
    wraps: Flags,
    /// The latch branches on poison, which is undefined behaviour.
    is_undefined: bool,
    goes_on: bool,
}

fn all_loops() -> impl Iterator<Item = CountedLoop> {
    let mut forms = Vec::new();
    for op in [Op::Add, Op::Sub] {
        for flags in [Flags::NONE, Flags::NSW, Flags::NUW, Flags::WRAP] {
            for pred in IntPred::ALL {
                for tests_next in [false, true] {
                    for is_symbolic in [false, true] {
                        forms.push(CountedLoop {
                            start: 0,
                            op,
                            flags,
                            step: 0,
                            tests_next,
                            pred,
                            bound: 0,
                            is_symbolic,
                        });
                    }
                }
            }
        }
    }
    forms
        .into_iter()
        .flat_map(|form| (1..VALUES).map(move |step| CountedLoop { step, ..form }))
        .flat_map(|form| (0..VALUES).map(move |start| CountedLoop { start, ..form }))
        .flat_map(|form| (0..VALUES).map(move |bound| CountedLoop { bound, ..form }))
}

impl CountedLoop {
    /// The iterations up to the last one, or enough of them to show that there is no last.
    fn run(self) -> Vec<Iteration> {
        let direction = if self.op == Op::Add { 1 } else { -1 };
        let mut iterations = Vec::new();
        let mut phi = self.start;
        let mut is_phi_poison = false;
        for _ in 0..2 * VALUES {
            let unsigned = phi as i64 + direction * self.step as i64;
            let signed = sign_extend(phi, BITS) + direction * sign_extend(self.step, BITS);
            let next = unsigned as u64 & low_mask(BITS);
            let mut wraps = Flags::NONE;
            wraps.set(Flags::NUW, unsigned != next as i64);
            wraps.set(Flags::NSW, signed != sign_extend(next, BITS));
            let is_next_poison = is_phi_poison || wraps.intersects(self.flags);
            let is_undefined = if self.tests_next { is_next_poison } else { is_phi_poison };
            let goes_on = self.pred.holds(if self.tests_next { next } else { phi }, self.bound, BITS);
            iterations.push(Iteration { phi, wraps, is_undefined, goes_on });
            if is_undefined || !goes_on {
                break;
            }
            phi = next;
            is_phi_poison = is_next_poison;
        }
        iterations
    }

    /// Returns the function and its phi.
    fn build(self) -> (Function, Value) {
        let ty = Type::int(BITS);
        let mut f = Function::new(&Signature::default(), FnAttrs::empty());
        let body = f.add_block();
        let exit = f.add_block();
        let mut start = f.constant(ty, self.start);
        let mut bound = f.constant(ty, self.bound);
        let step = f.constant(ty, self.step);
        let mut b = f.at_end(Function::ENTRY, Loc::default());
        if self.is_symbolic {
            start = b.op(Op::Freeze, &[start]);
            bound = b.op(Op::Freeze, &[bound]);
        }
        b.jump(body);
        let phi = f.add_phi(body, ty, &[start]);
        let mut b = f.at_end(body, Loc::default());
        let next = b.node(NodeData::new(self.op, ty).with_flags(self.flags), &[phi, step]);
        let goes_on = b.icmp(self.pred, if self.tests_next { next } else { phi }, bound);
        b.branch(goes_on, body, exit);
        f.push_operand(phi, next);
        f.at_end(exit, Loc::default()).terminate(Op::Unreachable, &[], &[]);
        (f, phi)
    }
}

/// The value of an expression over constants.
fn evaluate(f: &Function, value: Value) -> u64 {
    if let Some(bits) = f.const_bits(value) {
        return bits;
    }
    let operands: Vec<Datum> =
        f.operands(value).iter().map(|&operand| Datum::new(f.ty(operand), evaluate(f, operand))).collect();
    let operands: Vec<&Datum> = operands.iter().collect();
    let result = evaluate_one(f.data(value), &operands, &mut Choices::new(0));
    result.ok().and_then(|datum| datum.to_u64()).expect("emitted code is defined")
}

fn evolution_at<'a>(f: &Function, analyses: &'a Analyses, header: Block) -> ScalarEvolution<'a> {
    let loops = analyses.loops(f);
    ScalarEvolution::of(f, LoopShape::of(f, loops, loops.headed_by(header).unwrap()).unwrap())
}

/// Calls `check` for every loop. It returns whether the analysis claimed anything; this counts how often.
fn count_claims(check: impl Fn(CountedLoop, &mut Function, &ScalarEvolution, Value) -> bool) -> usize {
    let mut analyses = Analyses::default();
    let mut claims = 0;
    for case in all_loops() {
        let (mut f, phi) = case.build();
        analyses.forget();
        analyses.need_loops(&f);
        let evolution = evolution_at(&f, &analyses, f.block(phi));
        claims += usize::from(check(case, &mut f, &evolution, phi));
    }
    claims
}

#[test]
fn trip_counts_are_exact_or_else_lower_bounds() {
    let computable = count_claims(|case, f, evolution, _| {
        let iterations = case.run();
        let last = iterations.last().unwrap();
        if last.is_undefined {
            return false;
        }
        let trip_count = (!last.goes_on).then_some(iterations.len() as u64);
        let test = ExitTest::of_latch(f, evolution).unwrap();
        let constant = test.constant_trip_count(2 * VALUES);
        assert_eq!(constant, if case.is_symbolic { None } else { trip_count }, "{case:?}");
        if !test.approaches_bound() {
            return false;
        }
        let is_computable = test.is_computable(f, evolution);
        let count = test.emit_backedge_count(&mut evolution.shape.in_preheader(f));
        let count = evaluate(f, count);
        if is_computable {
            assert_eq!(Some(count + 1), trip_count, "{case:?}");
        } else {
            assert!(trip_count.is_none_or(|trips| count < trips), "{case:?}");
        }
        is_computable
    });
    assert!(computable > 20_000, "{computable}");
}

#[test]
fn an_inferred_flag_is_violated_only_after_a_given_one() {
    let inferred = count_claims(|case, f, evolution, phi| {
        let no_wrap = loop_increment(f, &evolution.shape, phi).unwrap().no_wrap;
        for iteration in case.run().iter().take_while(|iteration| !iteration.wraps.intersects(case.flags)) {
            assert!(!iteration.wraps.intersects(no_wrap), "{case:?}");
        }
        no_wrap != case.flags
    });
    assert!(inferred > 1_000, "{inferred}");
}

#[test]
fn extremes_are_those_of_the_phi_if_their_conditions_hold() {
    let accepted = count_claims(|case, f, evolution, phi| {
        if !case.flags.is_empty() {
            return false;
        }
        let Some(bounds) = LoopBounds::of(f, evolution) else { return false };
        let start = evolution.shape.start_of(f, phi);
        let mut conditions = Conditions::new();
        let extremes = bounds.emit_extremes(&mut evolution.shape.in_preheader(f), start, &mut conditions);
        if conditions.iter().any(|&condition| evaluate(f, condition) == 0) {
            return false;
        }
        let iterations = case.run();
        let actual = [case.start, iterations.last().unwrap().phi].map(|value| sign_extend(value, BITS));
        assert_eq!(extremes.map(|value| sign_extend(evaluate(f, value), 2 * BITS)), actual, "{case:?}");
        assert!(iterations.iter().all(|iteration| !iteration.wraps.contains(Flags::NSW)), "{case:?}");
        true
    });
    assert!(accepted > 1_000, "{accepted}");
}

#[test]
fn what_an_outer_loop_computes_is_invariant_in_the_inner_one() {
    let source = "define void @f(ptr %matrix, i1 %more) {
        entry:
          br label %outer
        outer:
          %i = phi i64 [ 1, %entry ], [ %i.next, %latch ]
          %row = mul i64 %i, 10
          br label %inner
        inner:
          %j = phi i64 [ %i, %outer ], [ %j.next, %inner ]
          %index = add i64 %row, %j
          %address = getelementptr i32, ptr %matrix, i64 %index
          store i32 0, ptr %address
          %j.next = add i64 %j, 2
          br i1 %more, label %inner, label %latch
        latch:
          %i.next = add i64 %i, 1
          br i1 %more, label %outer, label %done
        done:
          ret void
        }";
    let (_, mut bodies) = graver_llvm::read(source.as_bytes()).unwrap();
    let (_, f) = graver_ir::defined_mut(&mut bodies).next().unwrap();
    let mut analyses = Analyses::default();
    analyses.need_loops(f);
    let store = f.values().find(|&node| f.op(node) == Op::Store).unwrap();

    let inner = evolution_at(f, &analyses, f.block(store));
    let along_row = inner.add_rec(f, f.operand(store, 0)).unwrap();
    assert_eq!(along_row.step, 2 * 4);
}
