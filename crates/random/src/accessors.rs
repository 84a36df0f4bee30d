//! Small functions that touch only one place, and say so or leave it to be inferred. Often every call passes the same
//! variable.

use graver_ir::Type;

use crate::body::{Body, Val};
use crate::memory::GLOBAL_BUFFERS;
use crate::places::TypedPlace;

impl Body<'_> {
    /// Calls of new functions, between other accesses to the place that they are given.
    pub fn accessor_calls(&mut self) {
        let ty = self.pick(&[Type::I8, Type::I16, Type::I32, Type::I64]);
        let place = self.accessed_place(ty);
        let accessors: Vec<String> = (0..=self.below(2)).map(|_| self.accessor(&place)).collect();
        self.focus_on(vec![place.clone()], |body| {
            for _ in 0..=body.below(3) {
                if body.one_in(2) {
                    body.overwrite(&place);
                }
                let accessor = body.pick(&accessors);
                let operand = body.operand(ty, 0);
                let result = emit!(body, ty, "call {ty} {accessor}({}, {operand})", place.address);
                body.touch();
                if !body.one_in(4) {
                    body.observe(&result);
                }
            }
            let last = body.read(&place);
            body.observe(&last);
        });
    }

    fn accessed_place(&mut self, ty: Type) -> TypedPlace {
        let name = match self.below(5) {
            0 => {
                let buffer = self.buffer();
                return self.place_in(&buffer, ty);
            }
            1 => format!("getelementptr inbounds (i8, ptr {}, i64 8)", self.pick(&GLOBAL_BUFFERS)),
            2 => self.pick(&GLOBAL_BUFFERS).into(),
            _ => {
                let linkage = self.pick(&["", "internal "]);
                let first = self.constant(ty);
                self.shared.variable(&format!("{linkage}global {first}"))
            }
        };
        let address = Val::new(Type::PTR, name);
        TypedPlace { address, ty, alignment: ty.store_size(), notes: vec![String::new()], is_lasting: true }
    }

    /// The name of a new function, which takes an address and a number, and returns a number.
    fn accessor(&mut self, given: &TypedPlace) -> String {
        let TypedPlace { ty, alignment, .. } = *given;
        let (effect, attribute) = self.pick(&[("read", "readonly "), ("write", "writeonly "), ("readwrite", "")]);
        let attribute = self.pick(&["", attribute]);
        let capture = self.pick(&["", "captures(none) "]);
        let inlining = self.pick(&["", "noinline ", "noinline ", "noinline "]);
        let returning = self.pick(&["", "nounwind ", "nounwind willreturn "]);
        let op = self.pick(&["add", "sub", "xor"]);
        let is_constant = !given.address.name.starts_with('%');
        let ignores_argument = is_constant && self.one_in(4);
        let location = if ignores_argument { "" } else { "argmem: " };
        let memory = if self.one_in(2) { format!("memory({location}{effect}) ") } else { String::new() };
        let address = if ignores_argument { given.address.clone() } else { Val::new(Type::PTR, "%address") };
        let place = TypedPlace { address, ty, alignment, notes: vec![String::new()], is_lasting: true };
        let operand = Val::new(ty, "%operand");
        let mut body = Body::new(self.palette, &[], self.shared, self.random);
        let old = if effect == "write" { body.constant(ty) } else { body.read(&place) };
        let new = body.binary(op, &old, &operand);
        if effect != "read" {
            body.write(&place, &new);
        }
        body.effect(format_args!("ret {new}"));
        let text = body.finish();
        let params = format!("ptr {attribute}{capture}%address, {operand}");
        self.shared.function(ty, &format!("({params}) {inlining}{returning}{memory}{{\n{text}}}"))
    }
}
