//! Buffers, which are accessed at any offset and as any type that fills its bytes, and variables of one type.

use graver_ir::Type;

use crate::body::{Body, Val, mangled};
use crate::palette::Ty;

pub(crate) const OBJECT_SIZE: u32 = 128;
pub(crate) const GLOBAL_BUFFERS: [&str; 2] = ["@first", "@second"];

/// Whether every pattern of the type's bytes is a value, and a buffer has room for it.
fn suits_buffers(ty: Type) -> bool {
    ty.bits().is_multiple_of(8) && ty.element() != Type::F80 && ty.store_size() <= OBJECT_SIZE
}

impl Body<'_> {
    pub fn declare_locals(&mut self) {
        while self.one_in(3) {
            let alignment = self.pick(&[16, 16, 16, 64]);
            let (buffer, source) =
                (emit!(self, Type::PTR, "alloca [{OBJECT_SIZE} x i8], align {alignment}"), self.buffer());
            self.effect(format_args!(
                "call void @llvm.memcpy.p0.p0.i64({buffer}, {source}, i64 {OBJECT_SIZE}, i1 false)"
            ));
            self.keep(buffer);
        }
        while self.one_in(2) {
            let ty = self.palette.any(self.random);
            let (variable, first) = (emit!(self, Type::PTR, "alloca {ty}"), self.value(ty, 0));
            self.effect(format_args!("store {first}, {variable}"));
            self.variables.push((variable, ty));
        }
    }

    pub fn buffer(&mut self) -> Val {
        let local = self.pooled(Type::PTR.into()).filter(|_| !self.one_in(4));
        local.unwrap_or_else(|| Val::new(Type::PTR, self.pick(&GLOBAL_BUFFERS)))
    }

    /// A place with room for `size` bytes, and its alignment. Most lie near the start, so that accesses overlap.
    fn address(&mut self, size: u32, depth: u32) -> (Val, u32) {
        let (mut address, mut room) = (self.buffer(), OBJECT_SIZE - size);
        let alignment = if self.one_in(4) { 1 } else { 1 << size.clamp(1, 16).ilog2() };
        if depth > 0 && room >= alignment && self.one_in(2) {
            let mask = (1 << self.below((room / alignment + 1).ilog2()) << 1) - 1;
            let ty = self.pick(&[Type::I32, Type::I64]);
            let any = self.value(ty, depth - 1);
            let index = self.binary("and", &any, &Val::splat(ty, mask));
            address = emit!(self, Type::PTR, "getelementptr inbounds [{alignment} x i8], {address}, {index}");
            room -= mask * alignment;
        }
        let reach = if self.one_in(3) { room } else { room.min(16) };
        let offset = self.below(reach / alignment + 1) * alignment;
        if offset > 0 {
            address = emit!(self, Type::PTR, "getelementptr inbounds i8, {address}, i64 {offset}");
        }
        (address, alignment)
    }

    fn volatility(&mut self) -> &'static str {
        if self.one_in(16) { "volatile " } else { "" }
    }

    pub fn load(&mut self, ty: Type, depth: u32) -> Val {
        if !suits_buffers(ty) || ty.is_float() && self.one_in(2) {
            let element = if ty.is_float() || ty.lanes() * ty.bits() > 256 { 8 } else { ty.bits().next_multiple_of(8) };
            let x = self.load(ty.with_element(Type::int(element)), depth);
            return if ty.is_float() { self.cast("sitofp", &x, ty) } else { self.resize("sext", &x, ty) };
        }
        let (address, alignment) = self.address(ty.store_size(), depth);
        let loaded = if depth > 0 && ty.is_vector() && ty.bits().is_power_of_two() && self.one_in(3) {
            let (mask, rest) = (self.value(ty.with_element(Type::I1), depth), self.operand(ty, 0));
            let name = format!("@llvm.masked.load.{}.p0", mangled(ty));
            emit!(self, ty, "call {ty} {name}(ptr align {alignment} {address:#}, {mask}, {rest})")
        } else {
            let volatility = self.volatility();
            emit!(self, ty, "load {volatility}{ty}, {address}, align {alignment}")
        };
        self.without_nan(loaded)
    }

    pub fn load_variable(&mut self, ty: Ty) -> Option<Val> {
        let (variable, _) = self.variables.iter().find(|&&(_, held)| held == ty)?.clone();
        let volatility = self.volatility();
        Some(emit!(self, ty, "load {volatility}{ty}, {variable}"))
    }

    pub fn store(&mut self) {
        if !self.variables.is_empty() && self.one_in(3) {
            let (variable, ty) = self.pick(&self.variables.clone());
            let value = self.value(ty, 2);
            return self.effect(format_args!("store {value}, {variable}"));
        }
        let ty = Some(self.palette.leaf(self.random)).filter(|&ty| suits_buffers(ty)).unwrap_or(Type::I8);
        let value = self.operand(ty, 2);
        let (value, (address, alignment)) = (self.without_nan(value), self.address(ty.store_size(), 2));
        if ty.is_vector() && ty.bits().is_power_of_two() && self.one_in(3) {
            let (mask, name) =
                (self.value(ty.with_element(Type::I1), 1), format!("@llvm.masked.store.{}.p0", mangled(ty)));
            self.effect(format_args!("call void {name}({value}, ptr align {alignment} {address:#}, {mask})"));
        } else if matches!(ty, Type::I8 | Type::I16 | Type::I32 | Type::I64)
            && alignment == ty.store_size()
            && self.one_in(8)
        {
            let op = self.pick(&["xchg", "add", "sub", "and", "or", "xor", "nand", "min", "max", "umin", "umax"]);
            let old = emit!(self, ty, "atomicrmw {op} {address}, {value} seq_cst");
            self.keep(old);
        } else {
            let volatility = self.volatility();
            self.effect(format_args!("store {volatility}{value}, {address}, align {alignment}"));
        }
    }

    /// Fills or copies a few bytes. The two ends of a copy often overlap.
    pub fn move_bytes(&mut self) {
        let size = if self.one_in(2) { 1 << self.below(7) } else { self.below(70) };
        let (to, _) = self.address(size, 1);
        let mut length = Val::splat(Type::I64, size);
        if self.one_in(4) {
            let any = self.value(Type::I64, 0);
            length = self.binary("and", &any, &length);
        }
        let (name, source) = match self.one_in(3) {
            true => ("memset.p0", self.operand(Type::I8, 0)),
            false => ("memmove.p0.p0", self.address(size, 1).0),
        };
        self.effect(format_args!("call void @llvm.{name}.i64({to}, {source}, {length}, i1 false)"));
    }

    /// Observes the first words of a buffer, where most accesses go, or else all of it.
    pub fn observe_buffer(&mut self, buffer: &Val, is_whole: bool) {
        self.repeat(&Val::splat(Type::I64, if is_whole { OBJECT_SIZE / 8 } else { 3 }), |body, index| {
            let address = emit!(body, Type::PTR, "getelementptr inbounds i64, {buffer}, {index}");
            let word = emit!(body, Type::I64, "load i64, {address}");
            body.observe(&word);
        });
    }
}
