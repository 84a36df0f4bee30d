//! Buffers, which are accessed at any offset and as any type that fills its bytes, and variables of one type.

use graver_ir::Type;

use crate::body::{Body, Val, mangled};
use crate::palette::{Feature, Ty};

pub(crate) const OBJECT_SIZE: u32 = 128;
pub(crate) const GLOBAL_BUFFERS: [&str; 2] = ["@first", "@second"];

/// Whether every pattern of the type's bytes is a value, and a buffer has room for it.
pub(crate) fn suits_buffers(ty: Type) -> bool {
    ty.bits().is_multiple_of(8) && ty.element() != Type::F80 && ty.store_size() <= OBJECT_SIZE
}

impl Body<'_> {
    pub fn declare_locals(&mut self) {
        while self.one_in(3) {
            let buffer = self.local_buffer();
            self.scope.add_exclusive(&buffer);
        }
        if self.palette.has(Feature::Heap) && !self.one_in(4) {
            let buffer = emit!(self, Type::PTR, "call noalias ptr @malloc(i64 {OBJECT_SIZE})");
            self.fill_buffer(&buffer);
            self.scope.add_exclusive(&buffer);
            self.scope.lasting.push(buffer.clone());
            self.allocations.push(buffer);
        }
        while self.one_in(2) {
            let ty = self.palette.any(self.random);
            let first = self.value(ty, 0);
            let variable = self.variable(&first);
            self.scope.variables.push((variable, ty));
        }
    }

    /// A new `alloca` of one type, with its first value.
    pub fn variable(&mut self, first: &Val) -> Val {
        let variable = self.alloca(first.ty);
        self.set(&variable, first);
        variable
    }

    pub fn get(&mut self, variable: &Val, ty: Type) -> Val {
        emit!(self, ty, "load {ty}, {variable}")
    }

    pub fn set(&mut self, variable: &Val, value: &Val) {
        self.effect(format_args!("store {value}, {variable}"));
    }

    /// A new buffer on the stack, filled.
    pub fn local_buffer(&mut self) -> Val {
        let alignment = self.pick(&[16, 16, 16, 64]);
        let buffer = self.alloca(format_args!("[{OBJECT_SIZE} x i8], align {alignment}"));
        self.fill_buffer(&buffer);
        buffer
    }

    /// Initializes a buffer that is not yet in scope.
    pub fn fill_buffer(&mut self, buffer: &Val) {
        if self.one_in(5) {
            let byte = self.constant(Type::I8);
            return self
                .effect(format_args!("call void @llvm.memset.p0.i64({buffer}, {byte}, i64 {OBJECT_SIZE}, i1 false)"));
        }
        let source = self.readable_buffer();
        self.copy_buffer(buffer, &source);
    }

    pub fn copy_buffer(&mut self, to: &Val, from: &Val) {
        self.effect(format_args!(
            "call void @llvm.memcpy.p0.p0.i64(ptr align 16 {to:#}, ptr align 16 {from:#}, i64 {OBJECT_SIZE}, i1 false)"
        ));
    }

    /// One that may be written.
    pub fn buffer(&mut self) -> Val {
        if let Some(local) = self.pooled(Type::PTR.into())
            && !self.one_in(4)
        {
            return local;
        }
        Val::new(Type::PTR, self.pick(&GLOBAL_BUFFERS))
    }

    fn readable_buffer(&mut self) -> Val {
        if !self.scope.read_only.is_empty() && self.one_in(3) {
            self.pick(&self.scope.read_only.clone())
        } else {
            self.buffer()
        }
    }

    pub fn offset_by(&mut self, address: &Val, offset: u32) -> Val {
        if offset == 0 {
            return address.clone();
        }
        emit!(self, Type::PTR, "getelementptr inbounds i8, {address}, i64 {offset}")
    }

    /// An address with room for `size` bytes, and its alignment. Most lie near the start, so that accesses overlap.
    pub fn address_in(&mut self, buffer: &Val, size: u32, depth: u32) -> (Val, u32) {
        let mut address = buffer.clone();
        let mut room = OBJECT_SIZE - size;
        let alignment = if self.one_in(4) { 1 } else { 1 << size.clamp(1, 16).ilog2() };
        if depth > 0 && room >= alignment && self.one_in(2) {
            let index_bits = 1 + self.below((room / alignment + 1).ilog2());
            let mask = (1 << index_bits) - 1;
            let ty = self.pick(&[Type::I32, Type::I64]);
            let index = self.masked(ty, mask, depth - 1);
            address = emit!(self, Type::PTR, "getelementptr inbounds [{alignment} x i8], {address}, {index}");
            room -= mask * alignment;
        }
        let reach = if self.one_in(3) { room } else { room.min(16) };
        let offset = self.below(reach / alignment + 1) * alignment;
        (self.offset_by(&address, offset), alignment)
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
        let buffer = self.readable_buffer();
        let (address, alignment) = self.address_in(&buffer, ty.store_size(), depth);
        let notes = self.notes_on(&buffer);
        let loaded = if depth > 0 && ty.is_vector() && ty.bits().is_power_of_two() && self.one_in(3) {
            let mask = self.value(ty.with_element(Type::I1), depth);
            let rest = self.operand(ty, 0);
            let name = format!("@llvm.masked.load.{}.p0", mangled(ty));
            emit!(self, ty, "call {ty} {name}(ptr align {alignment} {address:#}, {mask}, {rest})")
        } else {
            let volatility = self.volatility();
            emit!(self, ty, "load {volatility}{ty}, {address}, align {alignment}{notes}")
        };
        self.without_nan(loaded)
    }

    pub fn load_variable(&mut self, ty: Ty) -> Option<Val> {
        let (variable, _) = self.scope.variables.iter().find(|&&(_, held)| held == ty)?.clone();
        let volatility = self.volatility();
        Some(emit!(self, ty, "load {volatility}{ty}, {variable}"))
    }

    pub fn store(&mut self) {
        if !self.scope.variables.is_empty() && self.one_in(3) {
            let (variable, ty) = self.pick(&self.scope.variables.clone());
            let value = self.value(ty, 2);
            return self.set(&variable, &value);
        }
        let wanted = self.palette.leaf(self.random);
        let ty = if suits_buffers(wanted) { wanted } else { Type::I8 };
        let value = self.operand(ty, 2);
        let value = self.without_nan(value);
        let buffer = self.buffer();
        let (address, alignment) = self.address_in(&buffer, ty.store_size(), 2);
        if ty.is_vector() && ty.bits().is_power_of_two() && self.one_in(3) {
            let mask = self.value(ty.with_element(Type::I1), 1);
            let name = format!("@llvm.masked.store.{}.p0", mangled(ty));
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
            let notes = self.notes_on(&buffer);
            self.effect(format_args!("store {volatility}{value}, {address}, align {alignment}{notes}"));
        }
    }

    /// Fills or copies a few bytes. The two ends of a copy often overlap.
    pub fn move_bytes(&mut self) {
        let size = if self.one_in(2) { 1 << self.below(7) } else { self.below(70) };
        let target = self.buffer();
        let (to, _) = self.address_in(&target, size, 1);
        let mut length = Val::splat(Type::I64, size);
        if self.one_in(4) {
            let any = self.value(Type::I64, 0);
            length = self.binary("and", &any, &length);
        }
        let (name, source) = if self.one_in(3) {
            ("memset.p0", self.operand(Type::I8, 0))
        } else {
            let origin = self.readable_buffer();
            let (from, _) = self.address_in(&origin, size, 1);
            ("memmove.p0.p0", from)
        };
        self.effect(format_args!("call void @llvm.{name}.i64({to}, {source}, {length}, i1 false)"));
    }

    /// Observes the first words of an object.
    pub fn observe_words(&mut self, buffer: &Val, count: u32) {
        self.repeat(&Val::splat(Type::I64, count), |body, index| {
            let address = emit!(body, Type::PTR, "getelementptr inbounds i64, {buffer}, {index}");
            let word = emit!(body, Type::I64, "load i64, {address}");
            body.observe(&word);
        });
    }
}
