//! Typed access to a node's payload. The opcode table says which kind each node has.

use std::sync::Arc;

use super::{Function, NodeData, Value};
use crate::{
    Align, CallSite, FloatPred, FnAttrs, InlineAsm, IntPred, MemOperand, Op, ParamAttrs, ParamFlags, Payload, SymbolId,
    Type, low_mask,
};

/// The memory of an `Alloca`, or one element of a `DynAlloca`.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub struct StackShape {
    pub size: u64,
    pub align: Align,
    pub contents: StackContents,
}

/// What a stack protector needs to know of a variable's type. The likeliest to overflow comes first.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Debug)]
pub enum StackContents {
    /// A large array of bytes, or a type that is not known.
    Buffer,
    /// A large array of anything else.
    LargeArray,
    SmallArray,
    NoArray,
}

impl StackContents {
    const ALL: [StackContents; 4] =
        [StackContents::Buffer, StackContents::LargeArray, StackContents::SmallArray, StackContents::NoArray];
}

impl StackShape {
    // From its low end, a payload holds the alignment's logarithm, the contents and the size.
    const CONTENTS_SHIFT: u32 = 6;
    const SIZE_SHIFT: u32 = 8;
    pub const MAX_SIZE: u64 = u64::MAX >> StackShape::SIZE_SHIFT;

    /// Memory whose type is not known.
    #[inline]
    pub fn new(size: u64, align: Align) -> StackShape {
        StackShape { size, align, contents: StackContents::Buffer }
    }
}

/// How to read a `LandingPad`'s operands: `catches` type descriptors (null catches all), then those of the filter.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub struct LandingClauses {
    pub catches: u32,
    pub has_filter: bool,
    pub is_cleanup: bool,
}

#[derive(Clone, Debug)]
pub(super) struct CallData {
    site: CallSite,
    first_arg: u32,
    /// Arguments past this many have no attributes.
    arg_count: u32,
}

impl NodeData {
    #[inline]
    #[must_use]
    pub fn with_number(self, payload: u64) -> NodeData {
        NodeData { payload, ..self }
    }

    /// `compared` is the type of the operands.
    #[inline]
    pub fn icmp(pred: IntPred, compared: Type) -> NodeData {
        NodeData::new(Op::ICmp, compared.with_element(Type::I1)).with_number(pred as u64)
    }

    #[inline]
    pub fn fcmp(pred: FloatPred, compared: Type) -> NodeData {
        NodeData::new(Op::FCmp, compared.with_element(Type::I1)).with_number(pred as u64)
    }

    #[inline]
    pub fn ptr_add(ty: Type, scale: u64) -> NodeData {
        NodeData::new(Op::PtrAdd, ty).with_number(scale)
    }

    #[inline]
    pub fn memory(op: Op, ty: Type, operand: MemOperand) -> NodeData {
        NodeData::new(op, ty).with_number(operand.0)
    }

    #[inline]
    pub fn stack(op: Op, shape: StackShape) -> NodeData {
        debug_assert!(shape.size <= StackShape::MAX_SIZE);
        let size = shape.size << StackShape::SIZE_SHIFT;
        let contents = (shape.contents as u64) << StackShape::CONTENTS_SHIFT;
        let bits = size | contents | u64::from(shape.align.log2());
        NodeData::new(op, Type::PTR).with_number(bits)
    }

    pub fn landing_pad(clauses: LandingClauses) -> NodeData {
        let bits = u64::from(clauses.catches) << 2 | u64::from(clauses.has_filter) << 1 | u64::from(clauses.is_cleanup);
        NodeData::new(Op::LandingPad, Type::PTR).with_number(bits)
    }
}

impl Function {
    #[inline]
    fn payload(&self, node: Value, kind: Payload) -> u64 {
        debug_assert_eq!(self.op(node).info().payload, kind);
        self.node(node).payload
    }

    /// The index of a `Param` or a `Result`, or the scope of a `ScopeStart`.
    #[inline]
    pub fn number(&self, node: Value) -> usize {
        self.payload(node, Payload::Number) as usize
    }

    #[inline]
    pub fn int_pred(&self, node: Value) -> IntPred {
        IntPred::ALL[self.payload(node, Payload::IntPred) as usize]
    }

    #[inline]
    pub fn float_pred(&self, node: Value) -> FloatPred {
        FloatPred::ALL[self.payload(node, Payload::FloatPred) as usize]
    }

    #[inline]
    pub fn scale(&self, node: Value) -> u64 {
        self.payload(node, Payload::Scale)
    }

    #[inline]
    pub fn mem(&self, node: Value) -> MemOperand {
        MemOperand(self.payload(node, Payload::Memory))
    }

    #[inline]
    pub fn set_mem(&mut self, node: Value, operand: MemOperand) {
        debug_assert_eq!(self.op(node).info().payload, Payload::Memory);
        self.node_mut(node).payload = operand.0;
    }

    #[inline]
    pub fn stack_shape(&self, node: Value) -> StackShape {
        let bits = self.payload(node, Payload::Stack);
        let contents = StackContents::ALL[(bits >> StackShape::CONTENTS_SHIFT) as usize % StackContents::ALL.len()];
        let align = Align::from_log2((bits & low_mask(StackShape::CONTENTS_SHIFT)) as u32);
        StackShape { size: bits >> StackShape::SIZE_SHIFT, align, contents }
    }

    pub fn landing_clauses(&self, node: Value) -> LandingClauses {
        let bits = self.payload(node, Payload::Landing);
        LandingClauses { catches: (bits >> 2) as u32, has_filter: bits & 2 != 0, is_cleanup: bits & 1 != 0 }
    }

    /// The data for one new call node. Arguments past the end of `args` have no attributes.
    pub fn call_data(&mut self, op: Op, mut site: CallSite, args: &[ParamAttrs]) -> NodeData {
        // The call itself copies such an argument, whatever its callee does.
        if args.iter().any(|attrs| attrs.flags.contains(ParamFlags::BY_VALUE)) {
            site.attrs -= FnAttrs::NO_READ;
        }
        let arg_count = args.iter().rposition(|attrs| *attrs != ParamAttrs::default()).map_or(0, |last| last + 1);
        self.calls.push(CallData { site, first_arg: self.arg_attrs.len() as u32, arg_count: arg_count as u32 });
        self.arg_attrs.extend_from_slice(&args[..arg_count]);
        NodeData::new(op, Type::VOID).with_number(self.calls.len() as u64 - 1)
    }

    /// The payload for a copy of a call of `source`.
    pub(super) fn import_call(&mut self, source: &Function, call: Value) -> u64 {
        let data = &source.calls[source.payload(call, Payload::Call) as usize];
        self.calls.push(CallData { first_arg: self.arg_attrs.len() as u32, ..data.clone() });
        self.arg_attrs.extend_from_slice(source.listed_arg_attrs(call));
        self.calls.len() as u64 - 1
    }

    pub(super) fn duplicate_call(&mut self, call: Value) -> u64 {
        self.calls.push(self.calls[self.payload(call, Payload::Call) as usize].clone());
        self.calls.len() as u64 - 1
    }

    #[inline]
    pub fn call_site(&self, call: Value) -> &CallSite {
        &self.calls[self.payload(call, Payload::Call) as usize].site
    }

    /// False only if no call has any of `attrs`. Much quicker than a walk over the nodes.
    pub fn may_have_call_with(&self, attrs: FnAttrs) -> bool {
        self.calls.iter().any(|call| call.site.attrs.intersects(attrs))
    }

    /// The same for a calling convention.
    pub fn may_have_call_by(&self, conv: crate::CallConv) -> bool {
        self.calls.iter().any(|call| call.site.conv == conv)
    }

    /// How many calls have been made, whether or not they are still there.
    #[inline]
    pub fn call_count(&self) -> usize {
        self.calls.len()
    }

    /// All inline assembly, and perhaps some that has been removed. Much quicker than a walk over the nodes.
    pub fn inline_assembly(&self) -> impl Iterator<Item = &Arc<InlineAsm>> {
        self.calls.iter().filter_map(|call| call.site.asm.as_ref())
    }

    /// The results of an `Asm` that tell whether it has jumped to each of its labels.
    pub fn label_flags(&self, statement: Value) -> impl Iterator<Item = Value> + use<> {
        let labels = self.call_site(statement).asm.as_ref().map_or(0, |asm| asm.label_count());
        self.results(statement).skip(self.result_count(statement).saturating_sub(labels))
    }

    #[inline]
    pub fn call_site_mut(&mut self, call: Value) -> &mut CallSite {
        let index = self.payload(call, Payload::Call) as usize;
        &mut self.calls[index].site
    }

    #[inline]
    pub fn call_args(&self, call: Value) -> &[Value] {
        let operands = self.operands(call);
        let in_state: usize = self.call_site(call).bundles().iter().map(|bundle| bundle.len as usize).sum();
        &operands[1..operands.len() - in_state]
    }

    /// The symbol that a call names directly.
    #[inline]
    pub fn callee(&self, call: Value) -> Option<SymbolId> {
        self.as_symbol(self.operand(call, 0)).and_then(|(symbol, offset)| (offset == 0).then_some(symbol))
    }

    /// The attributes of a call's arguments, up to the last that has any.
    #[inline]
    pub fn listed_arg_attrs(&self, call: Value) -> &[ParamAttrs] {
        let data = &self.calls[self.payload(call, Payload::Call) as usize];
        &self.arg_attrs[data.first_arg as usize..][..data.arg_count as usize]
    }

    /// The attributes of argument `index`, which is operand `index + 1`.
    #[inline]
    pub fn arg_attrs(&self, call: Value, index: usize) -> ParamAttrs {
        self.listed_arg_attrs(call).get(index).copied().unwrap_or_default()
    }

    pub fn set_arg_attrs(&mut self, call: Value, args: &[ParamAttrs]) {
        let site = self.call_site(call).clone();
        self.node_mut(call).payload = self.call_data(self.op(call), site, args).payload;
    }
}
