//! Arguments in whose place Microsoft's conventions pass something else: the address of a copy, or an integer.
//!
//! This comes after values have been taken into pieces, as in LLVM.

use graver_ir::{Align, CallConv, MemOperand, NodeData, Op, Param, ParamFlags, StackShape, Type, Value};

use crate::Substitute;
use crate::rewriter::Rewriter;

/// A copy is aligned to at least this, and a vector's is at least this long.
const COPY_ALIGN: Align = Align::new(16);

impl Substitute {
    pub(crate) fn param(self, piece: Param) -> Param {
        Param::from(if self == Substitute::Address { Type::PTR } else { Type::int(piece.ty.bits()) })
    }
}

impl Rewriter<'_> {
    #[inline]
    pub fn is_win64(&self, conv: CallConv) -> bool {
        conv.is_win64_on(self.legality.platform())
    }

    #[inline]
    pub fn substitute(&self, conv: CallConv, is_variadic: bool, piece: Param) -> Option<Substitute> {
        if self.is_win64(conv) { self.legality.win64_substitute(piece, is_variadic) } else { None }
    }

    #[inline]
    pub fn call_has_substitutes(&self, call: Value) -> bool {
        let site = self.f.call_site(call);
        let is_replaced = |(index, &arg): (usize, &Value)| {
            let piece = Param { ty: self.ty(arg), attrs: self.f.arg_attrs(call, index) };
            self.substitute(site.conv, site.fixed_args.is_some(), piece).is_some()
        };
        self.is_win64(site.conv) && self.f.call_args(call).iter().enumerate().any(is_replaced)
    }

    /// Whether a call will pass the address of a copy that its caller makes.
    pub fn passes_copies(&self, call: Value) -> bool {
        let site = self.f.call_site(call);
        if !self.is_win64(site.conv) {
            return false;
        }
        let mut pieces = Vec::new();
        for (index, &arg) in self.f.call_args(call).iter().enumerate() {
            self.flatten(Param { ty: self.ty(arg), attrs: self.f.arg_attrs(call, index) }, &mut pieces);
        }
        let is_variadic = site.fixed_args.is_some();
        pieces.into_iter().any(|piece| self.substitute(site.conv, is_variadic, piece) == Some(Substitute::Address))
    }

    pub fn send_substitute(&mut self, substitute: Substitute, Param { ty, attrs }: Param, piece: Value) -> Value {
        if substitute == Substitute::Bits {
            return self.as_integer(piece);
        }
        if !attrs.flags.contains(ParamFlags::BY_VALUE) {
            let align = ty.natural_align().max(COPY_ALIGN);
            let copy = self.f.add_alloca(StackShape::new(align.bytes(), align), self.loc);
            self.store(copy, 0, piece, MemOperand::aligned(align));
            return copy;
        }
        let copy = self.f.add_alloca(StackShape::new(attrs.bytes.into(), attrs.align.max(COPY_ALIGN)), self.loc);
        let size = self.constant(Type::I64, attrs.bytes);
        self.node(NodeData::memory(Op::MemCopy, Type::VOID, MemOperand::aligned(attrs.align)), &[copy, piece, size]);
        copy
    }

    /// The piece that `arrived` stands for.
    pub fn receive_substitute(&mut self, substitute: Substitute, Param { ty, attrs }: Param, arrived: Value) -> Value {
        match substitute {
            Substitute::Bits => self.reinterpret(arrived, ty),
            Substitute::Address if attrs.flags.contains(ParamFlags::BY_VALUE) => arrived,
            Substitute::Address => self.load(ty, arrived, 0, MemOperand::aligned(Align::new(8))),
        }
    }
}
