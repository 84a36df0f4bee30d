//! Finds the managed pointers that are live across each safepoint, and makes them and its state its operands.
//!
//! A base is added wherever a pointer that is derived from it is live. On any path from the base to there, some link of
//! the chain between the two is live, so the base is reported all the way.

use graver_ir::SecondaryMap;

use super::{Held, Pointer};
use crate::{Constraint, MachineBody, MachineOperand, OperandRole, Span, VReg};

/// The point in a block just before an instruction, or at the block's end.
#[derive(Clone, Copy)]
struct ProgramPoint {
    block: u32,
    inst: u32,
}

#[derive(Clone, Default)]
struct DefAndUses {
    is_pointer: bool,
    def: Option<ProgramPoint>,
    uses: Vec<ProgramPoint>,
}

/// How much of a block has been marked, and for which pointer.
#[derive(Clone, Copy)]
struct Marked {
    pointer: u32,
    end: u32,
}

/// With `in_memory`, no value stays in a register.
pub(crate) fn add_operands(body: &mut MachineBody, in_memory: bool) {
    let values = find_defs_and_uses(body);
    let mut reached = vec![Marked { pointer: u32::MAX, end: 0 }; body.blocks.len()];
    for (number, pointer) in (0..).zip(std::mem::take(&mut body.managed.pointers)) {
        if let DefAndUses { def: Some(def), uses, .. } = &values[pointer.vreg] {
            mark_range(body, pointer, *def, uses.clone(), number, &mut reached);
        }
    }
    let constraint = if in_memory { Constraint::Memory } else { Constraint::Any };
    for safepoint in &mut body.managed.safepoints {
        safepoint.roots.sort_unstable_by_key(|root| (root.vreg != root.base, root.vreg));
        safepoint.roots.dedup_by_key(|root| root.vreg);
        for &(_, held) in &safepoint.state {
            if let Held::In(vreg) = held {
                safepoint.reported.push(vreg);
            }
        }
        safepoint.reported.extend(safepoint.roots.iter().map(|root| root.vreg));
        safepoint.reported.sort_unstable();
        safepoint.reported.dedup();

        let inst = &mut body.insts[safepoint.inst as usize];
        let start = body.operands.len();
        body.operands.extend_from_within(inst.operands.range());
        body.operands.extend(safepoint.reported.iter().map(|&vreg| {
            let role = if values[vreg].is_pointer { OperandRole::Updated } else { OperandRole::LateUse };
            MachineOperand { role, constraint, ..MachineOperand::reg(vreg) }
        }));
        inst.operands = Span::new(start, body.operands.len());
    }
}

fn find_defs_and_uses(body: &MachineBody) -> SecondaryMap<VReg, DefAndUses> {
    let mut values = SecondaryMap::<VReg, DefAndUses>::with_capacity(body.vregs.len());
    for pointer in &body.managed.pointers {
        values[pointer.vreg].is_pointer = true;
    }
    let mut note = |vreg: VReg, is_def: bool, block: u32, inst: u32| {
        if !values[vreg].is_pointer {
            return;
        }
        let point = ProgramPoint { block, inst };
        if is_def {
            values[vreg].def = Some(point);
        } else {
            values[vreg].uses.push(point);
        }
    };
    let mut safepoints = body.managed.safepoints.iter().peekable();
    for (number, block) in (0..).zip(&body.blocks) {
        for param in &body.operands[block.params.range()] {
            note(param.vreg, true, number, block.insts.start);
        }
        for inst in block.insts.start..block.insts.end {
            for operand in &body.operands[body.insts[inst as usize].operands.range()] {
                note(operand.vreg, operand.is_def(), number, inst + u32::from(operand.is_def()));
            }
            let Some(safepoint) = safepoints.next_if(|safepoint| safepoint.inst == inst) else { continue };
            for (_, held) in &safepoint.state {
                if let Held::In(vreg) = *held {
                    note(vreg, false, number, inst + 1);
                }
            }
        }
        let args = body.edges[block.succs.range()].iter().flat_map(|edge| &body.operands[edge.args.range()]);
        for arg in args {
            note(arg.vreg, false, number, block.insts.end);
        }
    }
    values
}

/// Walks back from the uses to the definition, and makes `pointer` a root of each safepoint on the way.
fn mark_range(
    body: &mut MachineBody,
    pointer: Pointer,
    def: ProgramPoint,
    mut ends: Vec<ProgramPoint>,
    id: u32,
    reached: &mut [Marked],
) {
    while let Some(ProgramPoint { block, inst: end }) = ends.pop() {
        let marked = &mut reached[block as usize];
        if marked.pointer != id {
            marked.pointer = id;
            if block == def.block {
                marked.end = def.inst;
            } else {
                marked.end = body.block(block).insts.start;
                let preds = body.preds_of(block).iter().map(|&edge| body.edge(edge).from);
                ends.extend(preds.map(|pred| ProgramPoint { block: pred, inst: body.block(pred).insts.end }));
            }
        }
        let start = marked.end;
        marked.end = start.max(end);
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
