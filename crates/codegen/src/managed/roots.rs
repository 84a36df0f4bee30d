//! Finds the managed pointers that are live across each safepoint, and makes them and its state its operands.
//!
//! A base is added wherever a pointer that is derived from it is live. On any path from the base to there, some link of
//! the chain between the two is live, so the base is reported all the way.

use graver_ir::SecondaryMap;

use super::{Held, Pointer};
use crate::{Body, Constraint, Operand, Role, Span, VReg};

/// A place in the code: a block, and the first of its instructions that is not before the place.
type Point = (u32, u32);

#[derive(Clone, Default)]
struct Life {
    is_pointer: bool,
    def: Option<Point>,
    uses: Vec<Point>,
}

/// With `in_memory`, no value stays in a register.
pub(crate) fn add_operands(body: &mut Body, in_memory: bool) {
    let lives = find_lives(body);
    let mut reached = vec![(u32::MAX, 0); body.blocks.len()];
    for (number, pointer) in (0..).zip(std::mem::take(&mut body.managed.pointers)) {
        if let Life { def: Some(def), uses, .. } = &lives[pointer.vreg] {
            mark_range(body, pointer, *def, uses.clone(), number, &mut reached);
        }
    }
    let constraint = if in_memory { Constraint::Memory } else { Constraint::Any };
    for safepoint in &mut body.managed.safepoints {
        safepoint.roots.sort_unstable_by_key(|root| (root.vreg != root.base, root.vreg));
        safepoint.roots.dedup_by_key(|root| root.vreg);
        let held = safepoint.state.iter().filter_map(|it| if let Held::In(vreg) = it.1 { Some(vreg) } else { None });
        safepoint.reported.extend(held.chain(safepoint.roots.iter().map(|root| root.vreg)));
        safepoint.reported.sort_unstable();
        safepoint.reported.dedup();

        let inst = &mut body.insts[safepoint.inst as usize];
        let start = body.operands.len();
        body.operands.extend_from_within(inst.operands.range());
        body.operands.extend(safepoint.reported.iter().map(|&vreg| {
            let role = if lives[vreg].is_pointer { Role::Updated } else { Role::LateUse };
            Operand { role, constraint, ..Operand::reg(vreg) }
        }));
        inst.operands = Span::new(start, body.operands.len());
    }
}

fn find_lives(body: &Body) -> SecondaryMap<VReg, Life> {
    let mut lives = SecondaryMap::<VReg, Life>::with_capacity(body.vregs.len());
    body.managed.pointers.iter().for_each(|pointer| lives[pointer.vreg].is_pointer = true);
    let mut note = |vreg: VReg, is_def: bool, point: Point| match (lives[vreg].is_pointer, is_def) {
        (true, true) => lives[vreg].def = Some(point),
        (true, false) => lives[vreg].uses.push(point),
        (false, _) => {}
    };
    let mut safepoints = body.managed.safepoints.iter().peekable();
    for (number, block) in (0..).zip(&body.blocks) {
        body.operands[block.params.range()]
            .iter()
            .for_each(|param| note(param.vreg, true, (number, block.insts.start)));
        for inst in block.insts.start..block.insts.end {
            for operand in &body.operands[body.insts[inst as usize].operands.range()] {
                note(operand.vreg, operand.is_def(), (number, inst + u32::from(operand.is_def())));
            }
            for (_, held) in safepoints.next_if(|it| it.inst == inst).iter().flat_map(|it| &it.state) {
                if let Held::In(vreg) = *held {
                    note(vreg, false, (number, inst + 1));
                }
            }
        }
        let args = body.edges[block.succs.range()].iter().flat_map(|edge| &body.operands[edge.args.range()]);
        args.for_each(|arg| note(arg.vreg, false, (number, block.insts.end)));
    }
    lives
}

/// Walks back from the uses to the definition. `reached` says up to where each block is marked, and for which pointer.
fn mark_range(
    body: &mut Body,
    pointer: Pointer,
    def: Point,
    mut ends: Vec<Point>,
    id: u32,
    reached: &mut [(u32, u32)],
) {
    while let Some((block, end)) = ends.pop() {
        let known = &mut reached[block as usize];
        if known.0 != id {
            *known = (id, if block == def.0 { def.1 } else { body.block(block).insts.start });
            let preds = body.preds_of(block).iter().map(|&edge| body.edge(edge).from).filter(|_| block != def.0);
            ends.extend(preds.map(|pred| (pred, body.block(pred).insts.end)));
        }
        let start = known.1;
        known.1 = start.max(end);
        let safepoints = &mut body.managed.safepoints;
        let first = safepoints.partition_point(|safepoint| safepoint.inst < start);
        for safepoint in safepoints[first..].iter_mut().take_while(|safepoint| safepoint.inst < end) {
            safepoint.roots.push(pointer);
            if pointer.base != pointer.vreg {
                safepoint.roots.push(Pointer { vreg: pointer.base, ..pointer });
            }
        }
    }
}
