//! Says where the allocator has put the values of a safepoint.

use super::{Held, Root, Safepoint, StackMap, StackMapLocation};
use crate::{Emission, Encoder, Remat, VReg, ValueLocation};

/// For the safepoint that has just been encoded. `at` holds the locations of its reported operands.
pub(crate) fn describe(encoder: &impl Encoder, e: &Emission, safepoint: &Safepoint, at: &[ValueLocation]) -> StackMap {
    let place_of = |location: ValueLocation| match location {
        ValueLocation::Reg(reg) => StackMapLocation::Register(encoder.dwarf_register(reg)),
        _ => {
            let (reg, offset) = encoder.frame_address(e, location);
            StackMapLocation::Memory { register: encoder.dwarf_register(reg), offset }
        }
    };
    let place = |vreg: VReg| place_of(at[safepoint.reported.binary_search(&vreg).expect("it is an operand")]);
    let mut roots = Vec::with_capacity(safepoint.roots.len());
    for pointer in &safepoint.roots {
        let root = Root { place: place(pointer.vreg), base: place(pointer.base), ty: pointer.ty };
        roots.push(root);
        // An argument on the stack is never stored again, so it must be kept right while a register has it too.
        if let (Some(Remat::Argument(_)), StackMapLocation::Register(_)) =
            (e.body.vregs[pointer.vreg].remat, root.place)
        {
            let on_stack = place_of(ValueLocation::Remat(pointer.vreg));
            roots.push(Root { place: on_stack, base: on_stack, ..root });
        }
    }
    let state = safepoint.state.iter().map(|&(ty, held)| match held {
        Held::In(vreg) => (ty, place(vreg)),
        Held::Known(known) => (ty, known),
    });
    let offset = e.asm.here();
    let conv = safepoint.conv;
    let bundles = safepoint.bundles.clone();
    StackMap { offset, conv, roots, bundles, state: state.collect() }
}
