//! Proves one rewrite, with the smallest cone that will do. Small cones are quick to decide, and recur often.

use std::hash::BuildHasher;

use anyhow::Result;
use graver_ir::{Flags, Function, Op, Value};
use graver_opt::Rewrite;
use rustc_hash::FxBuildHasher;

use crate::semantics::LICENCES;
use crate::{Answer, Solver, obligation};

const DEPTHS: [u32; 7] = [1, 2, 3, 4, 6, 9, 14];

#[derive(Clone, PartialEq, Eq, Debug)]
pub enum Verdict {
    Proved,
    /// With a description of the rewrite.
    Refuted(String),
    /// With the reason.
    Unproved(String),
}

impl Verdict {
    pub fn timed_out() -> Verdict {
        Verdict::Unproved("time ran out".into())
    }
}

pub struct Prover {
    pub solver: Solver,
    /// Take what value tracking has told the rules as true. Otherwise that is proved along with each rewrite.
    pub trusts_analyses: bool,
}

impl Prover {
    /// Also gives a digest, which is the same for rewrites that have the same proof.
    pub fn prove(&mut self, rewrite: &Rewrite) -> Result<(Verdict, u64)> {
        let mut digest = 0;
        for depth in DEPTHS {
            let query = match obligation::query(rewrite, depth, self.trusts_analyses) {
                Ok(query) => query,
                Err(what) => {
                    return Ok((Verdict::Unproved(format!("not modelled: {what}")), FxBuildHasher.hash_one(what)));
                }
            };
            digest = FxBuildHasher.hash_one(&query.text);
            match self.solver.solve(&query)? {
                Answer::NoCounterexample => return Ok((Verdict::Proved, digest)),
                Answer::Unknown => return Ok((Verdict::timed_out(), digest)),
                // It may rest on a value that a leaf can't have.
                Answer::Counterexample => {}
            }
        }
        if has_licence(rewrite.before, rewrite.node) {
            return Ok((Verdict::Unproved("it rests on a fast-math licence".into()), digest));
        }
        Ok((Verdict::Refuted(describe(rewrite)), digest))
    }
}

/// `nsz` lets each user of a zero take either sign for it, where the semantics choose one sign for them all.
fn has_licence(f: &Function, node: Value) -> bool {
    let is_shared_zero = |&operand: &Value| f.flags(operand).contains(Flags::NSZ) && !f.has_one_use(operand);
    f.flags(node).intersects(LICENCES) || f.operands(node).iter().any(is_shared_zero)
}

fn describe(rewrite: &Rewrite) -> String {
    const DEPTH: u32 = 4;
    let show = |&(old, new): &(Value, Value)| {
        format!("{} => {}", expression(rewrite.before, old, DEPTH), expression(rewrite.after, new, DEPTH))
    };
    rewrite.replaced.iter().map(show).collect::<Vec<_>>().join("; ")
}

/// In the notation of the patterns, with types, flags and payloads.
pub(crate) fn expression(f: &Function, value: Value, depth: u32) -> String {
    let data = f.data(value);
    if let Some(number) = f.const_signed(value) {
        return format!("{number}:{}", data.ty);
    }
    if f.operands(value).is_empty() || depth == 0 && !f.is_constant(value) {
        return format!("{}.{value}:{}", data.op.name(), data.ty);
    }
    let mut words = vec![format!("{}:{}", data.op.name(), data.ty)];
    words.extend(data.flags.iter_names().map(|(name, _)| name.to_lowercase()));
    match data.op {
        Op::ICmp => words.push(f.int_pred(value).name().into()),
        Op::FCmp => words.push(f.float_pred(value).name().into()),
        Op::PtrAdd => words.push(format!("scale={}", f.scale(value))),
        _ => {}
    }
    words.extend(f.operands(value).iter().map(|&operand| expression(f, operand, depth.saturating_sub(1))));
    format!("({})", words.join(" "))
}
