//! All that is known of a trace, and the test of whether its outer iterations may be interleaved.

use graver_ir::{Function, Op, Value};
use rustc_hash::FxHashSet;

use super::accesses::{Access, Accesses, Proof};
use super::control::Control;
use super::forms::{Carried, Forms};
use super::obstacle::Obstacle;
use super::trace::{Step, Trace};
use crate::analysis::dependence::Distances;
use crate::memory::alias::Aliases;

pub(super) struct Nest<'a> {
    pub trace: Trace<'a>,
    pub forms: Forms,
    pub control: Control,
    pub accesses: Accesses,
    /// The values, stores and branches that may differ between iterations of the root. The others are *uniform*.
    varying: FxHashSet<Value>,
}

/// How some neighbouring iterations of the root go through each run together.
#[derive(Clone, Copy)]
pub(super) enum Interleaving {
    /// This many, or all, take the run one after the other.
    ByRun(Option<u32>),
    /// This many take each step together.
    Lockstep(u32),
}

impl<'a> Nest<'a> {
    pub fn of(f: &Function, trace: Trace<'a>, aliases: &mut Aliases) -> Result<Nest<'a>, Obstacle> {
        let mut forms = Forms::of(f, &trace);
        let mut control = Control::of(f, &trace, &mut forms)?;
        let accesses = Accesses::of(f, &trace, &mut forms, &mut control, aliases)?;
        let mut nest = Nest { trace, forms, control, accesses, varying: FxHashSet::default() };
        nest.find_varying(f);
        Ok(nest)
    }

    fn find_varying(&mut self, f: &Function) {
        let mut is_conditional = false;
        for &step in &self.trace.steps {
            let varies = match step {
                Step::Enter(level) => {
                    let is_root = self.trace.loops[level].parent.is_none();
                    for carried in &self.forms.carried[level] {
                        if is_root || carried.step.is_none() || self.varying.contains(&carried.start) {
                            self.varying.insert(carried.phi);
                        }
                    }
                    continue;
                }
                Step::Fork(_) | Step::Join(..) => {
                    is_conditional = matches!(step, Step::Fork(_));
                    true
                }
                Step::Node(node) if f.op(node) == Op::Store => true,
                Step::Node(node) if self.accesses.of_node(node).is_some_and(|load| load.is_overwritten) => true,
                _ => is_conditional || self.trace.operands(f, step).iter().any(|it| self.varying.contains(it)),
            };
            if varies {
                self.varying.extend(self.trace.results(f, step));
                if let Step::Node(node) | Step::Fork(node) = step {
                    self.varying.insert(node);
                }
            }
        }
    }

    pub fn is_varying(&self, value: Value) -> bool {
        self.varying.contains(&value)
    }

    /// Looks through the phis that have only one operand on the trace.
    pub fn resolved(&self, mut value: Value) -> Value {
        for step in self.trace.steps.iter().rev() {
            if let Step::Copy { phi, source } = *step
                && phi == value
            {
                value = source;
            }
        }
        value
    }

    pub fn induction_variables(&self, level: usize) -> impl Iterator<Item = &Carried> {
        self.forms.carried[level].iter().filter(|carried| carried.step.is_some())
    }

    /// The phis of a loop that are not induction variables.
    pub fn recurrences(&self, level: usize) -> impl Iterator<Item = &Carried> {
        self.forms.carried[level].iter().filter(|carried| carried.step.is_none())
    }

    /// The branch of the root's latch, which has the loop's place in the source.
    pub fn anchor(&self, f: &Function) -> Value {
        f.terminator(self.trace.loops[0].shape.latch)
    }

    pub fn prove(&self, interleaving: Interleaving) -> Result<Proof, Obstacle> {
        self.accesses.prove(&self.control, |pair, distances| self.keeps_order(interleaving, pair, distances))
    }

    /// The old order is that of the root's iterations. In the new one, the inner loops count first.
    fn keeps_order(&self, interleaving: Interleaving, [first, second]: [&Access; 2], distances: &Distances) -> bool {
        let (width, is_lockstep) = match interleaving {
            Interleaving::ByRun(width) => (width, false),
            Interleaving::Lockstep(width) => (Some(width), true),
        };
        let is_never_interleaved = |outer: i64| outer == 0 || width.is_some_and(|width| outer.abs() >= width.into());
        if distances[0].is_some_and(is_never_interleaved) {
            return true;
        }
        let old_order = distances[0].map(i64::signum);
        for (traced, &distance) in self.trace.loops.iter().zip(distances).skip(1) {
            if traced.steps.contains(&first.position) && traced.steps.contains(&second.position) && distance != Some(0)
            {
                return distance.is_some_and(|distance| old_order == Some(distance.signum()));
            }
        }
        first.run == second.run && !is_lockstep || first.position < second.position && old_order == Some(1)
    }
}
