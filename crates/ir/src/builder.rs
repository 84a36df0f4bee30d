//! Makes instructions at a position in a function. It builds exactly what it is asked to, and checks nothing.

use smallvec::SmallVec;

use crate::{
    Block, CallSite, Flags, FloatPred, Function, IntPred, Loc, MemOperand, NodeData, Op, ParamAttrs, StackShape, Type,
    Value,
};

#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub enum Position {
    Before(Value),
    End(Block),
}

pub struct Builder<'f> {
    pub f: &'f mut Function,
    pub position: Position,
    pub loc: Loc,
}

impl Function {
    /// Builds in front of an instruction, with its source location.
    #[inline]
    pub fn before(&mut self, anchor: Value) -> Builder<'_> {
        Builder { loc: self.loc(anchor), position: Position::Before(anchor), f: self }
    }

    /// Builds at the end of a block that has no terminator yet.
    #[inline]
    pub fn at_end(&mut self, block: Block, loc: Loc) -> Builder<'_> {
        Builder { f: self, position: Position::End(block), loc }
    }

    /// Makes a phi. It may start with fewer operands than the block has predecessors.
    #[inline]
    pub fn add_phi(&mut self, block: Block, ty: Type, operands: &[Value]) -> Value {
        let loc = self.first_node(block).map_or(Loc::UNKNOWN, |node| self.loc(node));
        let phi = self.create(NodeData::new(Op::Phi, ty), operands, loc);
        self.prepend(block, phi);
        phi
    }

    pub fn add_alloca(&mut self, shape: StackShape, loc: Loc) -> Value {
        let alloca = self.create(NodeData::stack(Op::Alloca, shape), &[], loc);
        self.prepend(Function::ENTRY, alloca);
        alloca
    }
}

impl Builder<'_> {
    #[inline]
    pub fn place(&mut self, node: Value) -> Value {
        match self.position {
            Position::Before(anchor) => self.f.insert_before(anchor, node),
            Position::End(block) => self.f.append(block, node),
        }
        node
    }

    pub fn block(&self) -> Block {
        match self.position {
            Position::Before(anchor) => self.f.block(anchor),
            Position::End(block) => block,
        }
    }

    #[inline]
    pub fn node(&mut self, data: NodeData, operands: &[Value]) -> Value {
        let node = self.f.create(data, operands, self.loc);
        self.place(node)
    }

    pub fn node_with_results(&mut self, data: NodeData, operands: &[Value], results: &[Type]) -> Value {
        let node = self.f.create_with_results(data, operands, results, self.loc);
        self.place(node)
    }

    /// An operation without flags or payload, whose result has its first operand's type.
    #[inline]
    pub fn op(&mut self, op: Op, operands: &[Value]) -> Value {
        self.node(NodeData::new(op, self.f.ty(operands[0])), operands)
    }

    #[inline]
    pub fn binary(&mut self, op: Op, left: Value, right: Value) -> Value {
        self.op(op, &[left, right])
    }

    /// `left op right`, with `right` sign-extended or truncated to the type of `left`.
    #[inline]
    pub fn binary_imm(&mut self, op: Op, left: Value, right: i64) -> Value {
        let right = self.f.signed_constant(self.f.ty(left), right);
        self.binary(op, left, right)
    }

    /// One of the `*Overflow` operations: the wrapped result, and whether it overflowed.
    pub fn overflowing(&mut self, op: Op, left: Value, right: Value) -> (Value, Value) {
        let ty = self.f.ty(left);
        let node = self.node_with_results(NodeData::new(op, ty), &[left, right], &[ty, ty.with_element(Type::I1)]);
        (node, self.f.result(node, 1))
    }

    #[inline]
    pub fn cast(&mut self, op: Op, value: Value, to: Type) -> Value {
        self.node(NodeData::new(op, to), &[value])
    }

    /// Truncates an integer, extends it with `extend`, or leaves it, to give it the type `to`.
    pub fn resize(&mut self, extend: Op, value: Value, to: Type) -> Value {
        match self.f.ty(value).bits().cmp(&to.bits()) {
            std::cmp::Ordering::Less => self.cast(extend, value, to),
            std::cmp::Ordering::Equal => value,
            std::cmp::Ordering::Greater => self.cast(Op::Trunc, value, to),
        }
    }

    /// The same bits in another type of the same size, be either a pointer or not.
    pub fn reinterpret(&mut self, mut value: Value, to: Type) -> Value {
        let from = self.f.ty(value);
        if from == to {
            return value;
        }
        if from.is_ptr() {
            value = self.cast(Op::PtrToInt, value, from.with_element(Type::I64));
        }
        let plain = if to.is_ptr() { to.with_element(Type::I64) } else { to };
        if self.f.ty(value) != plain {
            value = self.cast(Op::Bitcast, value, plain);
        }
        if to.is_ptr() { self.cast(Op::IntToPtr, value, to) } else { value }
    }

    #[inline]
    pub fn icmp(&mut self, pred: IntPred, left: Value, right: Value) -> Value {
        self.node(NodeData::icmp(pred, self.f.ty(left)), &[left, right])
    }

    pub fn icmp_imm(&mut self, pred: IntPred, left: Value, right: i64) -> Value {
        let right = self.f.signed_constant(self.f.ty(left), right);
        self.icmp(pred, left, right)
    }

    pub fn fcmp(&mut self, pred: FloatPred, left: Value, right: Value) -> Value {
        self.node(NodeData::fcmp(pred, self.f.ty(left)), &[left, right])
    }

    #[inline]
    pub fn select(&mut self, condition: Value, if_true: Value, if_false: Value) -> Value {
        self.node(NodeData::new(Op::Select, self.f.ty(if_true)), &[condition, if_true, if_false])
    }

    /// `base + index * scale`.
    #[inline]
    pub fn ptr_add(&mut self, base: Value, index: Value, scale: u64, flags: Flags) -> Value {
        self.node(NodeData::ptr_add(self.f.ty(base), scale).with_flags(flags), &[base, index])
    }

    /// `base + bytes`, or `base` itself for zero.
    pub fn offset(&mut self, base: Value, bytes: i64, flags: Flags) -> Value {
        if bytes == 0 {
            return base;
        }
        let bytes = self.f.signed_constant(self.f.ty(base).with_element(Type::I64), bytes);
        self.ptr_add(base, bytes, 1, flags)
    }

    #[inline]
    pub fn load(&mut self, ty: Type, address: Value, operand: MemOperand) -> Value {
        self.node(NodeData::memory(Op::Load, ty, operand), &[address])
    }

    #[inline]
    pub fn store(&mut self, address: Value, value: Value, operand: MemOperand) -> Value {
        self.node(NodeData::memory(Op::Store, Type::VOID, operand), &[address, value])
    }

    pub fn extract_lane(&mut self, vector: Value, lane: u32) -> Value {
        let lane = self.f.constant(Type::I64, lane.into());
        self.node(NodeData::new(Op::ExtractElement, self.f.ty(vector).element()), &[vector, lane])
    }

    pub fn insert_lane(&mut self, vector: Value, element: Value, lane: u32) -> Value {
        let lane = self.f.constant(Type::I64, lane.into());
        self.op(Op::InsertElement, &[vector, element, lane])
    }

    pub fn shuffle(&mut self, sources: [Value; 2], indices: impl Iterator<Item = u32>) -> Value {
        let indices: SmallVec<[Value; 16]> = indices.map(|index| self.f.constant(Type::I32, index.into())).collect();
        let ty = self.f.ty(sources[0]).element().vector(indices.len() as u32);
        let indices = self.f.vector_constant(&indices);
        self.node(NodeData::new(Op::Shuffle, ty), &[sources[0], sources[1], indices])
    }

    /// A vector with `scalar` in every lane.
    pub fn splat(&mut self, scalar: Value, lanes: u32) -> Value {
        if matches!(self.f.op(scalar), Op::Const | Op::Undef | Op::Poison) {
            return self.f.vector_constant(&vec![scalar; lanes as usize]);
        }
        let poison = self.f.poison(self.f.ty(scalar).vector(lanes));
        let first = self.insert_lane(poison, scalar, 0);
        self.shuffle([first, poison], (0..lanes).map(|_| 0))
    }

    pub fn call(
        &mut self,
        callee: Value,
        args: &[Value],
        results: &[Type],
        site: CallSite,
        arg_attrs: &[ParamAttrs],
    ) -> Value {
        let operands: SmallVec<[Value; 8]> = std::iter::once(callee).chain(args.iter().copied()).collect();
        let data = self.f.call_data(Op::Call, site, arg_attrs);
        self.node_with_results(data, &operands, results)
    }

    /// Ends the block. The caller pushes an operand onto each phi of each successor.
    #[inline]
    pub fn terminate(&mut self, op: Op, operands: &[Value], succs: &[Block]) -> Value {
        let block = self.block();
        for &succ in succs {
            self.f.add_edge(block, succ);
        }
        self.node(NodeData::new(op, Type::VOID), operands)
    }

    pub fn jump(&mut self, to: Block) -> Value {
        self.terminate(Op::Jump, &[], &[to])
    }

    pub fn branch(&mut self, condition: Value, if_true: Block, if_false: Block) -> Value {
        self.terminate(Op::Branch, &[condition], &[if_true, if_false])
    }
}
