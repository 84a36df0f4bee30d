//! Pointers that are compared with a constant address. Even where the two are equal, only the pointer reaches its object.

use graver_ir::Type;

use crate::body::{Body, Val};
use crate::mappings::PAGE;

/// Most systems leave this free. Where one doesn't, the comparison fails, which changes no result.
const FIXED_ADDRESS: u32 = 0x3000_0000;
const COMPARED_PARAM: &str = "ptr noalias %compared";

/// Whether LLVM 22's optimizer may break a program: it puts a constant in the place of a `noalias` pointer that equals it.
pub fn is_miscompiled_by_llvm(program: &str) -> bool {
    program.contains(COMPARED_PARAM)
}

impl Body<'_> {
    pub fn pointer_equal_to_constant(&mut self) {
        let ty = self.pick(&[Type::I8, Type::I32, Type::I64]);
        let fixed = Val::new(Type::PTR, format!("inttoptr (i64 {FIXED_ADDRESS} to ptr)"));
        let operand = self.operand(ty, 0);
        let found = match self.below(4) {
            0 => {
                let slot = self.alloca(ty);
                self.mark_lifetime("start", &slot);
                self.read_if_equal(&slot, &fixed, &operand, |body| body.mark_lifetime("end", &slot))
            }
            1 => {
                let linkage = self.pick(&["", "internal "]);
                let variable = Val::new(Type::PTR, self.shared.variable(&format!("{linkage}global {ty} 0")));
                let pointer = self.hidden(&variable);
                self.call_comparer(&pointer, &variable, &operand)
            }
            _ => {
                let page = self.map(&fixed, PAGE);
                let found = self.call_comparer(&page, &fixed, &operand);
                self.unmap(&page, PAGE);
                found
            }
        };
        self.observe(&found);
    }

    /// Calls a new function, which takes the pointer as `noalias`.
    fn call_comparer(&mut self, pointer: &Val, constant: &Val, operand: &Val) -> Val {
        let ty = operand.leaf();
        let inlining = self.pick(&["", "noinline ", "noinline "]);
        let address = Val::new(Type::PTR, "%compared");
        let value = Val::new(ty, "%value");
        let mut body = Body::new(self.palette, &[], self.shared, self.random);
        let found = body.read_if_equal(&address, constant, &value, |body| body.set(&address, &Val::splat(ty, 0)));
        body.effect(format_args!("ret {found}"));
        let text = body.finish();
        let name = self.shared.function(ty, &format!("({COMPARED_PARAM}, {value}) {inlining}{{\n{text}}}"));
        emit!(self, ty, "call {ty} {name}({pointer}, {operand})")
    }

    /// Stores `value`, and gives it again: from memory if the pointer equals the constant. `discard` ends both paths.
    fn read_if_equal(&mut self, pointer: &Val, constant: &Val, value: &Val, discard: impl Fn(&mut Self)) -> Val {
        let [equal, unequal, join] = ["equal", "unequal", "join"].map(|name| self.fresh(name));
        let mut found = self.open_phi(value.ty);
        let zero = self.opaque_zero();
        self.set(pointer, value);
        let is_equal = self.compare("icmp eq", pointer, constant);
        self.branch_on(&is_equal, &equal, &unequal);

        self.start_block(&equal);
        let address = emit!(self, Type::PTR, "getelementptr {}, {pointer}, {zero}", value.ty);
        let loaded = self.get(&address, value.leaf());
        discard(self);
        self.arrive(&mut found, &loaded);
        self.effect(format_args!("br label %{join}"));

        self.start_block(&unequal);
        discard(self);
        self.arrive(&mut found, value);
        self.effect(format_args!("br label %{join}"));

        self.start_block(&join);
        self.finish_phi(found)
    }
}
