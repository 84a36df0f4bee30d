//! `-fzero-call-used-regs`: which registers a function zeroes before it returns, so that none keeps a secret or serves
//! an attack that chains returns.

use graver_ir::FnAttrs;

use crate::{Convention, Emission, InstTraits, RegSet};

/// `all` are the registers that the function may overwrite, be it after saving them, and `general` the general ones. A
/// return must still spare its own operands.
pub fn registers_to_zero(
    e: &Emission,
    attrs: FnAttrs,
    convention: &Convention,
    all: RegSet,
    general: RegSet,
) -> RegSet {
    if !attrs.contains(FnAttrs::ZERO_REGISTERS) {
        return RegSet::EMPTY;
    }
    let mut chosen = all - convention.callee_saved;
    if attrs.contains(FnAttrs::ZERO_ONLY_GENERAL) {
        chosen &= general;
    }
    if attrs.contains(FnAttrs::ZERO_ONLY_ARGUMENTS) {
        chosen &= convention.argument_registers();
    }
    if attrs.contains(FnAttrs::ZERO_UNUSED) { chosen } else { chosen & used_registers(e) }
}

/// Those that the function's own instructions read or write. What a callee leaves behind is the callee's affair.
fn used_registers(e: &Emission) -> RegSet {
    let moved = e.allocation.all_moves().iter().flat_map(|copy| [copy.from, copy.to]);
    let named = e.allocation.locations.iter().copied().chain(moved).filter_map(|location| location.as_reg());
    let own = e.body.insts.iter().filter(|inst| !inst.traits.contains(InstTraits::CALL));
    own.fold(named.collect(), |used: RegSet, inst| used | inst.clobbers)
}
