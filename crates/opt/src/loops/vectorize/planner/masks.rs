//! If-conversion: a mask says which lanes run a block, and a join blends the values of its paths.
//!
//! A mask is never poison in a lane that is off, although the conditions of the blocks that the lane skips may be.

use graver_ir::{Edge, Flags, IntPred, NodeData, Op, Type, Value};
use smallvec::SmallVec;

use super::{Planned, Planner};
use crate::vector_plan::StepId;

impl Planner<'_> {
    pub(super) fn constant_mask(&mut self, is_on: bool) -> StepId {
        let ty = Type::I1.vector(self.out.lanes);
        self.plan().constant(ty, is_on.into())
    }

    /// Of the lanes that run block `from`, those that go on to `block`, which it dominates.
    pub(super) fn reach(&mut self, from: usize, block: usize) -> Planned {
        let body = &self.candidate.body;
        if body.leads_to(from, block) {
            return Ok(self.constant_mask(true));
        }
        let dominator = body.immediate_dominator(block);
        if body.leads_to(dominator, block) {
            return self.reach(from, dominator);
        }
        if let Some(&mask) = self.masks.get(&(from, block)) {
            return Ok(mask);
        }
        let mut mask = self.constant_mask(false);
        for &edge in self.f.preds(body.shape.own_blocks()[block]) {
            let arriving = self.take(from, edge)?;
            mask = self.plan().binary(Op::Or, arriving, mask);
        }
        self.masks.insert((from, block), mask);
        Ok(mask)
    }

    /// Of the lanes that run block `from`, those that take an edge within the loop.
    fn take(&mut self, from: usize, edge: Edge) -> Planned {
        let f = self.f;
        let body = &self.candidate.body;
        let source = body.number(edge.block);
        let running = self.reach(from, source)?;
        if f.succs(edge.block).iter().filter(|succ| body.shape.contains(succ.block)).count() == 1 {
            return Ok(running);
        }
        let terminator = f.terminator(edge.block);
        let index = edge.succ_index as usize;
        let condition = match (f.op(terminator), index) {
            (Op::Branch, _) => self.condition(f.operand(terminator, 0), index == 0)?,
            (_, 0) => {
                let is_case = self.is_case(terminator, &f.operands(terminator)[1..])?;
                self.plan().not(is_case)
            }
            _ => self.is_case(terminator, &f.operands(terminator)[index..=index])?,
        };
        let none = self.constant_mask(false);
        Ok(self.plan().blend(running, condition, none))
    }

    /// The lanes in which a condition has this outcome.
    pub(super) fn condition(&mut self, condition: Value, outcome: bool) -> Planned {
        let holds = self.vector(condition)?;
        Ok(if outcome { holds } else { self.plan().not(holds) })
    }

    fn is_case(&mut self, switch: Value, cases: &[Value]) -> Planned {
        let tested = self.f.operand(switch, 0);
        let mut any = self.constant_mask(false);
        for &case in cases {
            let operands = [self.vector(tested)?, self.vector(case)?];
            let equal = self.out.plan.widen(NodeData::icmp(IntPred::Eq, self.f.ty(tested)), &operands);
            any = self.plan().binary(Op::Or, equal, any);
        }
        Ok(any)
    }

    /// Blends what `step_of` makes of the values that a select or a join chooses among.
    pub(super) fn choose(&mut self, node: Value, mut step_of: impl FnMut(&mut Self, Value) -> Planned) -> Planned {
        let f = self.f;
        let body = &self.candidate.body;
        let reduction = self.candidate.recurrences.reduction_of(body, node);
        let lost_flags = reduction.map(|number| self.flags_lost_by_masking(number, node));
        let blend = |planner: &mut Self, mask, if_on, if_off| {
            let masked = lost_flags.and_then(|lost| planner.mask_contribution(mask, if_on, if_off, lost));
            masked.unwrap_or_else(|| planner.plan().blend(mask, if_on, if_off))
        };
        if let Some([condition, if_true, if_false]) = body.as_select(f, node) {
            let mask = self.vector(condition)?;
            let choices = [step_of(self, if_true)?, step_of(self, if_false)?];
            return Ok(blend(self, mask, choices[0], choices[1]));
        }
        let join = f.block(node);
        let fork = body.immediate_dominator(body.number(join));
        let choices = f.operands(node);
        // The commonest value needs no mask.
        let count = |&&choice: &&Value| choices.iter().filter(|&&other| other == choice).count();
        let default = *choices.iter().max_by_key(count).expect("a join has a predecessor");
        let mut blended = step_of(self, default)?;
        let mut seen: SmallVec<[Value; 4]> = SmallVec::from_elem(default, 1);
        for &choice in choices {
            if seen.contains(&choice) {
                continue;
            }
            seen.push(choice);
            let mut mask = self.constant_mask(false);
            for (&edge, _) in f.preds(join).iter().zip(choices).filter(|&(_, &other)| other == choice) {
                let arriving = self.take(fork, edge)?;
                mask = self.plan().binary(Op::Or, arriving, mask);
            }
            let chosen = step_of(self, choice)?;
            blended = blend(self, mask, chosen, blended);
        }
        Ok(blended)
    }

    pub(super) fn plan_early_exits(&mut self) -> Planned<()> {
        let exits = &self.candidate.exits.early;
        if exits.is_empty() {
            return Ok(());
        }
        let mut leaving = self.constant_mask(false);
        for exit in exits {
            let running = self.reach(0, self.candidate.body.number(exit.edge.block))?;
            let fails = self.condition(exit.condition, !exit.stays_if)?;
            // The lanes after one that leaves may hold anything.
            let [running, fails] = [running, fails].map(|mask| self.plan().freeze_mask(mask));
            let leaves = self.plan().binary(Op::And, fails, running);
            leaving = self.plan().binary(Op::Or, leaves, leaving);
        }
        let any = self.plan().reduce(Op::ReduceOr, Flags::NONE, &[leaving]);
        self.plan().exit_if(any);
        Ok(())
    }
}
