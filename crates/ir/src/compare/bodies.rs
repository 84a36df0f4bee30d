//! Compares two bodies. The left is walked in reverse postorder, so each reachable block has its partner, and each
//! operand too, by the time that it is met. A phi's entries are compared with the edges that they arrive over.

use super::{Agreement, ModuleComparison, Pairing, same};
use crate::analysis::BlockOrder;
use crate::{Block, CallSite, Function, Loc, MemOperand, NodeData, Op, Payload, Value};

/// How the bodies differ, and at which nodes.
type BodyMismatch = (String, [Value; 2]);

struct BodyComparison<'c, 'a> {
    context: &'c mut ModuleComparison<'a>,
    left: &'c Function,
    right: &'c Function,
    blocks: Pairing<Block>,
    values: Pairing<Value>,
    /// For each scope of either side, those of the other that it may still stand for.
    scopes: [[u64; Function::MAX_SCOPES]; 2],
}

impl ModuleComparison<'_> {
    pub(super) fn function_bodies(&mut self, [left, right]: [&Function; 2]) -> Result<(), (String, [Loc; 2])> {
        let mut walk = BodyComparison {
            context: self,
            left,
            right,
            blocks: Pairing::default(),
            values: Pairing::default(),
            scopes: [[u64::MAX; Function::MAX_SCOPES]; 2],
        };
        walk.run().map_err(|(message, [node, twin])| {
            (message, [left.locations.position(left.loc(node)), right.locations.position(right.loc(twin))])
        })
    }
}

impl BodyComparison<'_, '_> {
    fn run(&mut self) -> Result<(), BodyMismatch> {
        let [left_order, right_order] = [self.left, self.right].map(|f| {
            let mut order = BlockOrder::default();
            order.compute(f);
            order.with_unreachable(f)
        });
        let last = [
            self.left.terminator(left_order[left_order.len() - 1]),
            self.right.terminator(right_order[right_order.len() - 1]),
        ];
        let uneven = || ("the numbers of unreachable blocks differ".to_string(), last);
        let mut spare = right_order.iter().copied();
        for &block in &left_order {
            let partner = self.blocks.partner(0, block);
            let partner = partner.or_else(|| spare.find(|&other| self.blocks.partner(1, other).is_none()));
            let partner = partner.ok_or_else(uneven)?;
            self.blocks.pair(block, partner);
            self.block(block, partner)?;
        }
        if left_order.len() == right_order.len() { Ok(()) } else { Err(uneven()) }
    }

    fn block(&mut self, block: Block, partner: Block) -> Result<(), BodyMismatch> {
        let left = self.left;
        let right = self.right;
        // If one block is longer, the other's terminator meets something else.
        for pair in left.nodes(block).zip(right.nodes(partner)).map(<[Value; 2]>::from) {
            self.node(pair).map_err(|message| (message, pair))?;
        }
        let ends = [left.terminator(block), right.terminator(partner)];
        let at_end = |message| (message, ends);
        let succs = left.succs(block);
        let others = right.succs(partner);
        same(self.context.same_optional_symbol(left.label(block), right.label(partner)), "blocks' addresses")
            .map_err(at_end)?;
        same(succs.len() == others.len(), "numbers of successors").map_err(at_end)?;
        for (succ, other) in succs.iter().zip(others) {
            same(self.blocks.pair(succ.block, other.block), "successors").map_err(at_end)?;
            same(succ.weight == other.weight, "branch weights").map_err(at_end)?;
            for (phi, twin) in left.phis(succ.block).zip(right.phis(other.block)) {
                let value = left.operand(phi, succ.pred_index as usize);
                let other_value = right.operand(twin, other.pred_index as usize);
                same(self.same_value(value, other_value), "incoming values")
                    .map_err(|message| (message, [phi, twin]))?;
            }
        }
        Ok(())
    }

    fn node(&mut self, [node, twin]: [Value; 2]) -> Agreement {
        let left = self.left;
        let right = self.right;
        self.data(node, twin)?;
        let sets = [left.scopes(node), right.scopes(twin)];
        same(self.same_scopes(sets.map(|set| set.within)), "alias scopes")?;
        same(self.same_scopes(sets.map(|set| set.apart)), "alias scopes")?;
        same(left.results(node).map(|it| left.ty(it)).eq(right.results(twin).map(|it| right.ty(it))), "types")?;
        // Only unreachable code can have used them already.
        same(left.results(node).zip(right.results(twin)).all(|(a, b)| self.values.pair(a, b)), "uses of the results")?;
        if left.op(node) == Op::Phi {
            return Ok(());
        }
        let operands = left.operands(node);
        let others = right.operands(twin);
        same(operands.len() == others.len(), "numbers of operands")?;
        match operands.iter().zip(others).position(|(&operand, &other)| !self.same_value(operand, other)) {
            Some(0) if left.op(node).is_call() => same(false, "callees"),
            Some(_) => same(false, "operands"),
            None => Ok(()),
        }
    }

    /// The two functions may number their scopes differently.
    fn same_scopes(&mut self, [left, right]: [u64; 2]) -> bool {
        if self.context.twins.is_some() {
            return left == right;
        }
        for (side, mut own, other) in [(0, left, right), (1, right, left)] {
            while own != 0 {
                let partners = &mut self.scopes[side][own.trailing_zeros() as usize];
                *partners &= other;
                if *partners == 0 {
                    return false;
                }
                own &= own - 1;
            }
        }
        left.count_ones() == right.count_ones()
    }

    fn same_value(&mut self, value: Value, other: Value) -> bool {
        let left = self.left;
        let right = self.right;
        if left.defining_block(value).is_some() && right.defining_block(other).is_some() {
            return self.values.pair(value, other);
        }
        // A vector's lanes are scalars, so this goes one level deep.
        self.data(value, other).is_ok()
            && left.operands(value).iter().zip(right.operands(other)).all(|(&a, &b)| self.same_value(a, b))
    }

    fn data(&mut self, node: Value, twin: Value) -> Agreement {
        let left = self.left;
        let right = self.right;
        let NodeData { op, flags, ty, payload } = left.data(node);
        let other = right.data(twin);
        same(op == other.op, "operations")?;
        same(ty == other.ty, "types")?;
        same(flags == other.flags, "flags")?;
        let plainly = |what| same(payload == other.payload, what);
        match op.info().payload {
            Payload::None => Ok(()),
            Payload::Number if op == Op::ScopeStart => {
                same(self.same_scopes([1 << payload, 1 << other.payload]), "alias scopes")
            }
            Payload::Number => plainly("numbers"),
            Payload::IntPred | Payload::FloatPred => plainly("predicates"),
            Payload::Scale => plainly("sizes of the elements"),
            Payload::Stack if self.context.twins.is_some() => {
                same(left.stack_shape(node) == right.stack_shape(twin), "stack slots")
            }
            // Its contents only say where a stack protector places it.
            Payload::Stack => {
                let [own, other] = [left.stack_shape(node), right.stack_shape(twin)];
                same(own.size == other.size && own.align == other.align, "sizes or alignments")
            }
            Payload::Landing => plainly("clauses"),
            Payload::Bits => same(left.const_words(node) == right.const_words(twin), "constants"),
            Payload::Symbol => {
                let (symbol, offset) = left.as_symbol(node).expect("it is a symbol");
                let (other_symbol, other_offset) = right.as_symbol(twin).expect("the operations are the same");
                same(offset == other_offset && self.context.same_symbol(symbol, other_symbol), "symbols")
            }
            Payload::Memory => self.memory([left.mem(node), right.mem(twin)]),
            Payload::Call => {
                let unscoped = |site: &CallSite| CallSite { scopes: None, ..site.clone() };
                same(
                    unscoped(left.call_site(node)) == unscoped(right.call_site(twin)),
                    "calls' conventions, attributes, states or assembly",
                )?;
                same(left.listed_arg_attrs(node) == right.listed_arg_attrs(twin), "arguments' attributes")
            }
        }
    }

    fn memory(&self, operands: [MemOperand; 2]) -> Agreement {
        let [(plain, range, tag), (other_plain, other_range, other_tag)] = [0, 1].map(|side| {
            let operand = operands[side];
            let module = self.context.modules[side];
            let types = &self.context.alias_types[side];
            let tag = operand.alias_tag().map(|tag| module.alias_tags.tags[tag]);
            (
                operand.with_range(None).with_alias_tag(None).with_scopes(None),
                operand.range().map(|range| module.ranges[range]),
                tag.map(|(base, access, offset)| (types[base], types[access], offset)),
            )
        });
        same(plain.align() == other_plain.align(), "alignments")?;
        same(plain == other_plain, "kinds of access")?;
        same(range == other_range, "ranges")?;
        let is_same_id = operands[0].alias_tag() == operands[1].alias_tag();
        same(if self.context.twins.is_some() { is_same_id } else { tag == other_tag }, "alias tags")
    }
}
