//! Arithmetic, casts, aggregates and terminators. The verifier checks the types of what comes out, so only the types
//! that steer the translation are checked here.

use graver_ir::{Block, Flags, FloatPred, IntPred, LandingClauses, NodeData, Op, Type, Value};
use smallvec::SmallVec;

use super::{BodyImporter, InputValue, LlvmType, Result};

/// A `catch` of one type, or a `filter` with an array of them.
pub struct LandingClause {
    pub is_filter: bool,
    pub operand: InputValue,
}

impl BodyImporter<'_> {
    /// An instruction whose result type follows from its operands. Only a comparison has a `predicate`.
    #[inline]
    pub fn operation(&mut self, op: Op, flags: Flags, predicate: u8, operands: &[Value]) -> Result<Value> {
        let ty = self.f.ty(operands[0]);
        let predicate = usize::from(predicate);
        let data = match (op, operands) {
            (Op::ICmp, _) if predicate < IntPred::ALL.len() => NodeData::icmp(IntPred::ALL[predicate], ty),
            (Op::FCmp, _) if predicate < FloatPred::ALL.len() => NodeData::fcmp(FloatPred::ALL[predicate], ty),
            (Op::ICmp | Op::FCmp, _) => return Err(self.error("the comparison has no such predicate")),
            (Op::ExtractElement, _) => NodeData::new(op, ty.element()),
            (Op::Shuffle, &[_, _, mask]) => NodeData::new(op, self.f.ty(mask).with_element(ty)),
            (Op::Select, &[_, chosen, _]) => NodeData::new(op, self.f.ty(chosen)),
            _ => NodeData::new(op, ty),
        };
        Ok(self.build().node(data.with_flags(flags), operands))
    }

    pub fn cast(&mut self, op: Op, flags: Flags, value: Value, to: LlvmType) -> Result<Value> {
        let from = self.f.ty(value);
        let to = self.scalar_type(to)?;
        let words = from.with_element(Type::I64);
        if from.is_managed() || to.is_managed() {
            self.f.attrs |= graver_ir::FnAttrs::MANAGED;
        }
        Ok(match op {
            Op::Bitcast if from == to && from.is_int() && self.f.op(value) == Op::Const => {
                self.build().op(Op::Opaque, &[value])
            }
            Op::Bitcast if from == to => value,
            Op::PtrToInt if to.is_int() && to.with_element(Type::I64) == words => {
                let address = self.build().cast(op, value, words);
                self.build().resize(Op::ZExt, address, to)
            }
            Op::IntToPtr if from.is_int() => {
                let address = self.build().resize(Op::ZExt, value, words);
                self.build().cast(op, address, to)
            }
            _ => self.build().node(NodeData::new(op, to).with_flags(flags), &[value]),
        })
    }

    pub fn select(
        &mut self,
        flags: Flags,
        condition: Value,
        if_true: InputValue,
        if_false: InputValue,
    ) -> Result<InputValue> {
        let ty = self.type_of(if_true);
        self.expect_type(if_false, ty, "the last operand")?;
        let mut results = SmallVec::<[Value; 8]>::new();
        for index in 0..self.leaves(&if_true).len() {
            let operands = [condition, self.leaves(&if_true)[index], self.leaves(&if_false)[index]];
            let flags = if self.f.ty(operands[1]).is_float() { flags } else { Flags::NONE };
            results.push(self.operation(Op::Select, flags, 0, &operands)?);
        }
        Ok(self.operand_of(ty, &results))
    }

    pub fn freeze(&mut self, operand: InputValue) -> InputValue {
        let mut leaves = SmallVec::<[Value; 8]>::from_slice(self.leaves(&operand));
        for leaf in &mut leaves {
            *leaf = self.build().op(Op::Freeze, &[*leaf]);
        }
        self.operand_of(self.type_of(operand), &leaves)
    }

    /// The type of a member, and the range of its leaves in the whole.
    fn locate(&self, aggregate: InputValue, path: &[u64]) -> Result<(LlvmType, std::ops::Range<usize>)> {
        let mut ty = self.type_of(aggregate);
        let mut first = 0;
        if path.is_empty() {
            return Err(self.error("the instruction needs an index"));
        }
        for &index in path {
            let Some(member) = self.types().member(ty, index) else {
                return Err(self.error(format!("`{}` has no member {index}", self.types().name(ty))));
            };
            ty = member.ty;
            first += member.first_leaf as usize;
        }
        Ok((ty, first..first + self.types().leaf_count(ty, self.loc)?))
    }

    pub fn extract_value(&mut self, aggregate: InputValue, path: &[u64]) -> Result<InputValue> {
        let (ty, range) = self.locate(aggregate, path)?;
        Ok(match (ty, aggregate) {
            (LlvmType::Aggregate(id), InputValue::Aggregate { first, .. }) => {
                InputValue::Aggregate { id, first: first + range.start as u32 }
            }
            _ => InputValue::Value(self.leaves(&aggregate)[range.start]),
        })
    }

    pub fn insert_value(&mut self, aggregate: InputValue, member: InputValue, path: &[u64]) -> Result<InputValue> {
        let (ty, range) = self.locate(aggregate, path)?;
        self.expect_type(member, ty, "the inserted value")?;
        let mut leaves = SmallVec::<[Value; 8]>::from_slice(self.leaves(&aggregate));
        leaves[range].copy_from_slice(self.leaves(&member));
        Ok(self.operand_of(self.type_of(aggregate), &leaves))
    }

    pub fn landing_pad(&mut self, ty: LlvmType, is_cleanup: bool, clauses: &[LandingClause]) -> Result<InputValue> {
        let mut results = SmallVec::<[Type; 2]>::new();
        self.types().for_each_leaf(ty, self.loc, |leaf, _| results.push(leaf))?;
        if results[..] != [Type::PTR, Type::I32] {
            return Err(self.unsupported(format!("a `landingpad` of type `{}`", self.types().name(ty))));
        }
        let mut summary = LandingClauses { catches: 0, has_filter: false, is_cleanup };
        let mut operands = SmallVec::<[Value; 8]>::new();
        for clause in clauses {
            if summary.has_filter {
                // An empty filter takes every exception, so nothing after it counts.
                if operands.len() == summary.catches as usize {
                    break;
                }
                return Err(self.unsupported("a `landingpad` with a clause after its filter"));
            }
            if clause.is_filter {
                summary.has_filter = true;
                operands.extend_from_slice(self.leaves(&clause.operand));
            } else {
                summary.catches += 1;
                operands.push(self.scalar(clause.operand)?);
            }
        }
        let node = self.build().node_with_results(NodeData::landing_pad(summary), &operands, &results);
        Ok(self.adjacent_leaves(ty, node, 2))
    }

    #[inline]
    pub fn terminate(&mut self, op: Op, operands: &[Value], succs: &[Block]) {
        self.subject = Some(self.build().terminate(op, operands, succs));
        self.is_open = false;
    }

    /// `ret` or `resume`.
    pub fn leave(&mut self, op: Op, operand: InputValue) -> Result<InputValue> {
        let leaves = SmallVec::<[Value; 8]>::from_slice(self.leaves(&operand));
        if op == Op::Resume && !leaves.iter().map(|&leaf| self.f.ty(leaf)).eq([Type::PTR, Type::I32]) {
            return Err(self.unsupported(format!("a `resume` of type `{}`", self.types().name(self.type_of(operand)))));
        }
        self.terminate(op, &leaves, &[]);
        Ok(InputValue::Void)
    }
}
