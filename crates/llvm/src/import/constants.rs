//! Constants as the input states them, and what they come to: an address, or values in a function.

use graver_ir::{Diagnostic, Flags, Op, SymbolId, Type, Value, low_mask, sign_extend};
use smallvec::SmallVec;

use super::{BodyImporter, Global, GlobalId, Operand, Result, Span, Ty, Types};
use crate::limits::{MAX_EXPRESSION_SIZE, MAX_NESTING};

pub type ConstId = u32;

#[derive(Clone, Copy, Debug)]
pub enum Const {
    Zero,
    Undef,
    Poison,
    /// A scalar's bits, zero-extended. With a vector type, those of every lane; `Words` likewise.
    Bits(u64),
    Words(Span),
    Global(GlobalId),
    /// An index into the module's labels.
    Label(u32),
    /// The elements of an array or a vector, as they lie in memory.
    Bytes(Span),
    Elements(Span),
    Splat(ConstId),
    Expr {
        op: Op,
        flags: Flags,
        predicate: u8,
        operands: Span,
    },
    Gep {
        source: Ty,
        flags: Flags,
        operands: Span,
    },
}

/// A store of constants. They may refer to ones that are yet to come, so nothing is checked until one is used.
#[derive(Default)]
pub struct Constants {
    first_id: ConstId,
    items: Vec<(Ty, Const)>,
    lists: Vec<ConstId>,
    words: Vec<u64>,
    bytes: Vec<u8>,
}

impl Constants {
    /// Empties the store; its numbering goes on from `first_id`.
    #[inline]
    pub fn restart(&mut self, first_id: ConstId) {
        self.first_id = first_id;
        self.items.clear();
        self.lists.clear();
        self.words.clear();
        self.bytes.clear();
    }

    pub fn next_id(&self) -> ConstId {
        self.first_id + self.items.len() as u32
    }

    #[inline]
    pub fn add(&mut self, ty: Ty, constant: Const) -> ConstId {
        self.items.push((ty, constant));
        self.next_id() - 1
    }

    pub fn list(&mut self, items: &[ConstId]) -> Span {
        Span::append(&mut self.lists, items)
    }

    pub fn words(&mut self, words: &[u64]) -> Const {
        Const::Words(Span::append(&mut self.words, words))
    }

    /// An integer of type `ty`, sign-extended or truncated.
    #[inline]
    pub fn signed(&mut self, ty: Type, value: i64) -> Const {
        if ty.bits() <= 64 || value >= 0 {
            return Const::Bits(value as u64 & low_mask(ty.bits()));
        }
        let start = self.words.len();
        self.words.push(value as u64);
        self.words.resize(start + ty.bits().div_ceil(64) as usize, u64::MAX);
        Const::Words(Span::new(start, self.words.len()))
    }

    /// The `Bytes` that `write` appends.
    pub fn bytes(&mut self, write: impl FnOnce(&mut Vec<u8>)) -> Const {
        let start = self.bytes.len();
        write(&mut self.bytes);
        Const::Bytes(Span::new(start, self.bytes.len()))
    }
}

/// A module's constants, and those of one function, which are numbered after them.
#[derive(Clone, Copy)]
pub struct Pool<'a> {
    pub shared: &'a Constants,
    pub local: &'a Constants,
}

impl<'a> Pool<'a> {
    #[inline]
    pub fn of(constants: &'a Constants) -> Pool<'a> {
        Pool { shared: constants, local: constants }
    }

    #[inline]
    fn owner(self, id: ConstId) -> &'a Constants {
        if id < self.local.first_id { self.shared } else { self.local }
    }

    /// A constant that doesn't exist reads as one of type `void`, which fits nowhere.
    #[inline]
    pub fn get(self, id: ConstId) -> (Ty, Const) {
        let owner = self.owner(id);
        owner.items.get(id.wrapping_sub(owner.first_id) as usize).copied().unwrap_or((Ty::VOID, Const::Poison))
    }

    pub fn list(self, id: ConstId, span: Span) -> &'a [ConstId] {
        span.of(&self.owner(id).lists)
    }

    pub fn words(self, id: ConstId, span: Span) -> &'a [u64] {
        span.of(&self.owner(id).words)
    }

    pub fn bytes(self, id: ConstId, span: Span) -> &'a [u8] {
        span.of(&self.owner(id).bytes)
    }

    /// The members of an aggregate that lists them.
    pub fn elements(self, id: ConstId) -> Option<&'a [ConstId]> {
        if let (_, Const::Elements(span)) = self.get(id) { Some(self.list(id, span)) } else { None }
    }
}

/// `target - base + addend`: what a linker can compute.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub struct Address {
    pub target: Option<SymbolId>,
    pub base: Option<SymbolId>,
    /// Sign-extended from the width of its type.
    pub addend: i64,
}

impl Address {
    pub fn as_number(self) -> Option<i64> {
        (self.target.is_none() && self.base.is_none()).then_some(self.addend)
    }

    fn plus(self, other: Address) -> Option<Address> {
        let either = |a: Option<SymbolId>, b| if a.and(b).is_some() { None } else { Some(a.or(b)) };
        let (target, base) = (either(self.target, other.target)?, either(self.base, other.base)?);
        let addend = self.addend.wrapping_add(other.addend);
        Some(if target == base { Address { addend, ..Address::default() } } else { Address { target, base, addend } })
    }

    fn negated(self) -> Address {
        Address { target: self.base, base: self.target, addend: self.addend.wrapping_neg() }
    }
}

#[derive(Clone, Copy)]
pub struct Evaluator<'a> {
    pub pool: Pool<'a>,
    pub types: &'a Types,
    pub globals: &'a [Global],
    pub labels: &'a [SymbolId],
}

impl Evaluator<'_> {
    /// The value of a pointer, or of an integer of at most 64 bits.
    pub fn address(&self, id: ConstId) -> Option<Address> {
        self.evaluate(id, 0, &mut { MAX_EXPRESSION_SIZE })
    }

    /// The symbol that a constant is the very address of.
    pub fn symbol(&self, id: ConstId) -> Option<SymbolId> {
        self.address(id).filter(|address| address.addend == 0 && address.base.is_none())?.target
    }

    fn evaluate(&self, id: ConstId, depth: u32, fuel: &mut u32) -> Option<Address> {
        *fuel = fuel.checked_sub(1)?;
        let (Ty::Value(ty), constant) = self.pool.get(id) else { return None };
        if depth > MAX_NESTING || ty == Type::VOID || ty.is_vector() || ty.bits() > 64 {
            return None;
        }
        let number = |addend| Address { addend, ..Address::default() };
        let symbol = |symbol| Address { target: Some(symbol), ..Address::default() };
        let value = match constant {
            Const::Zero => number(0),
            Const::Bits(bits) => number(bits as i64),
            Const::Global(global) => match *self.globals.get(global as usize)? {
                Global::Symbol(id) => symbol(id),
                _ => return None,
            },
            Const::Label(label) => symbol(*self.labels.get(label as usize)?),
            Const::Gep { source, operands, .. } => {
                let (&base, indices) = self.pool.list(id, operands).split_first()?;
                self.evaluate(base, depth + 1, fuel)?.plus(number(self.offset(source, indices, depth + 1, fuel)?))?
            }
            Const::Expr { op, operands, .. } => {
                let (&first, rest) = self.pool.list(id, operands).split_first()?;
                let left = self.evaluate(first, depth + 1, fuel)?;
                let Ty::Value(from) = self.pool.get(first).0 else { return None };
                match (op, rest) {
                    (Op::Bitcast | Op::Trunc | Op::PtrToInt | Op::IntToPtr, []) if ty.bits() <= from.bits() => left,
                    (Op::ZExt | Op::IntToPtr, []) => number(left.as_number()? & low_mask(from.bits()) as i64),
                    (Op::SExt, []) => number(left.as_number()?),
                    (Op::Add | Op::Sub | Op::Mul, &[right])
                        if from == ty && self.pool.get(right).0 == Ty::Value(ty) =>
                    {
                        let right = self.evaluate(right, depth + 1, fuel)?;
                        match op {
                            Op::Add => left.plus(right)?,
                            Op::Sub => left.plus(right.negated())?,
                            _ => number(left.as_number()?.wrapping_mul(right.as_number()?)),
                        }
                    }
                    _ => return None,
                }
            }
            _ => return None,
        };
        Some(Address { addend: sign_extend(value.addend as u64, ty.bits()), ..value })
    }

    fn offset(&self, source: Ty, indices: &[ConstId], depth: u32, fuel: &mut u32) -> Option<i64> {
        let (mut offset, mut current) = (0i64, source);
        for (position, &index) in indices.iter().enumerate() {
            let index = self.evaluate(index, depth, fuel)?.as_number()?;
            let (ty, step) = match if position == 0 { Some(source) } else { self.types.element(current) } {
                Some(element) => (element, index.wrapping_mul(self.types.known_layout(element)?.size as i64)),
                None => self.types.member(current, index as u64).map(|field| (field.ty, field.offset as i64))?,
            };
            (current, offset) = (ty, offset.wrapping_add(step));
        }
        Some(offset)
    }
}

type Leaves = SmallVec<[Value; 16]>;

impl BodyImporter<'_> {
    /// A constant as an operand. An expression that is more than a symbol plus an offset becomes instructions.
    #[inline]
    pub fn constant(&mut self, pool: Pool<'_>, id: ConstId) -> Result<Operand> {
        match pool.get(id) {
            (Ty::Value(ty), Const::Bits(bits)) => Ok(Operand::Value(self.f.constant(ty, bits))),
            _ => self.materialize(pool, id, 0, &mut { MAX_EXPRESSION_SIZE }),
        }
    }

    #[inline]
    pub fn global(&mut self, global: GlobalId) -> Result<Value> {
        match self.declarations.globals[global as usize] {
            Global::Symbol(symbol) => Ok(self.symbol_address(symbol, 0)),
            _ => Err(self.error("the address of an `llvm.` name can't be taken")),
        }
    }

    /// A thread-local symbol is only ever the operand of `ThreadLocalAddress`, which older producers leave out.
    #[inline]
    fn symbol_address(&mut self, symbol: SymbolId, offset: i64) -> Value {
        let base = match i32::try_from(offset) {
            _ if self.declarations.thread_locals.contains(symbol) => {
                let symbol = self.f.symbol(symbol, 0);
                self.build().op(Op::ThreadLocalAddress, &[symbol])
            }
            Ok(offset) => return self.f.symbol(symbol, offset),
            Err(_) => self.f.symbol(symbol, 0),
        };
        self.build().offset(base, offset, Flags::NONE)
    }

    fn materialize(&mut self, pool: Pool<'_>, id: ConstId, depth: u32, fuel: &mut u32) -> Result<Operand> {
        if depth > MAX_NESTING || *fuel == 0 {
            return Err(self.error("the constant is too large or nests too deeply"));
        }
        *fuel -= 1;
        let (ty, constant) = pool.get(id);
        if let Some(value) = self.constant_pointer(pool, id) {
            return Ok(Operand::Value(value));
        }
        let mut members = Leaves::new();
        match (constant, ty) {
            (_, Ty::VOID) => return Err(self.error("a constant can't have type `void`")),
            (Const::Bits(bits), Ty::Value(ty)) => members.push(self.f.constant(ty, bits)),
            (Const::Words(words), Ty::Value(ty)) => members.push(self.f.wide_constant(ty, pool.words(id, words))),
            (Const::Global(global), Ty::PTR) => members.push(self.global(global)?),
            (Const::Zero | Const::Undef | Const::Poison, _) => {
                self.buffers.types.for_each_leaf(ty, self.loc, |leaf, _| {
                    members.push(match constant {
                        Const::Zero => self.f.constant(leaf, 0),
                        Const::Undef => self.f.undef(leaf),
                        _ => self.f.poison(leaf),
                    });
                })?;
            }
            (Const::Splat(lane), Ty::Value(vector)) if vector.is_vector() => {
                let lane = self.member(pool, lane, Ty::Value(vector.element()), depth, fuel)?;
                members.push(self.splat(self.scalar(lane)?, vector.lanes()));
            }
            (Const::Bytes(bytes), _) => self.unpack(ty, pool.bytes(id, bytes), &mut members)?,
            (Const::Elements(list), _) if self.types().member_count(ty) == Some(list.range().len() as u64) => {
                self.types().leaf_count(ty, self.loc)?;
                for (index, &element) in (0..).zip(pool.list(id, list)) {
                    let expected = self.types().element(ty).or_else(|| Some(self.types().member(ty, index)?.ty));
                    let element = self.member(pool, element, expected.unwrap_or(Ty::VOID), depth, fuel)?;
                    members.extend_from_slice(self.leaves(&element));
                }
            }
            (Const::Expr { operands, .. } | Const::Gep { operands, .. }, _) => {
                let mut values = SmallVec::<[Value; 4]>::new();
                for &operand in pool.list(id, operands) {
                    let operand = self.materialize(pool, operand, depth + 1, fuel)?;
                    values.push(self.scalar(operand)?);
                }
                let value = Operand::Value(self.expression(constant, ty, &values)?);
                return self.expect_type(value, ty, "the constant expression").map(|()| value);
            }
            _ => return Err(self.misfit(ty)),
        }
        Ok(match (ty, constant) {
            (Ty::Value(_), Const::Elements(_) | Const::Bytes(_)) => Operand::Value(self.vector(&members)),
            _ => self.operand_of(ty, &members),
        })
    }

    /// A pointer that needs no instruction of its own.
    fn constant_pointer(&mut self, pool: Pool<'_>, id: ConstId) -> Option<Value> {
        let (Ty::Value(ty), constant) = pool.get(id) else { return None };
        if !ty.is_ptr() || !matches!(constant, Const::Label(_) | Const::Gep { .. } | Const::Expr { .. }) {
            return None;
        }
        let (globals, labels) = (&self.declarations.globals, &self.declarations.labels);
        match (Evaluator { pool, types: self.types(), globals, labels }).address(id)? {
            Address { target: None, base: None, addend } => Some(self.f.constant(ty, addend as u64)),
            // A pointer made from an integer may point into another object.
            _ if matches!(constant, Const::Expr { op: Op::IntToPtr, .. }) || ty != Type::PTR => None,
            Address { target: Some(symbol), base: None, addend } => Some(self.symbol_address(symbol, addend)),
            _ => None,
        }
    }

    fn member(&mut self, pool: Pool<'_>, id: ConstId, ty: Ty, depth: u32, fuel: &mut u32) -> Result<Operand> {
        match pool.get(id).0 {
            found if found == ty => self.materialize(pool, id, depth + 1, fuel),
            found => Err(self.types().mismatch("a member of the constant", found, ty, self.loc)),
        }
    }

    fn unpack(&mut self, ty: Ty, bytes: &[u8], members: &mut Leaves) -> Result<()> {
        let (Some(Ty::Value(element)), Some(count)) = (self.types().element(ty), self.types().member_count(ty)) else {
            return Err(self.misfit(ty));
        };
        self.types().leaf_count(ty, self.loc)?;
        let size = element.store_size() as usize;
        if element.is_vector() || !matches!(size, 1..=8) || bytes.len() as u64 != count * size as u64 {
            return Err(self.misfit(ty));
        }
        for chunk in bytes.chunks_exact(size) {
            members.push(self.f.constant(element, chunk.iter().rev().fold(0, |bits, &b| bits << 8 | u64::from(b))));
        }
        Ok(())
    }

    fn expression(&mut self, constant: Const, ty: Ty, operands: &[Value]) -> Result<Value> {
        match (constant, operands) {
            (Const::Gep { source, flags, .. }, [base, indices @ ..]) => {
                self.element_address(source, *base, indices, flags)
            }
            (Const::Expr { op, flags, .. }, &[value]) if op != Op::FNeg => self.cast(op, flags, value, ty),
            (Const::Expr { op, flags, predicate, .. }, [_, ..]) => self.operation(op, flags, predicate, operands),
            _ => Err(self.misfit(ty)),
        }
    }

    fn vector(&mut self, lanes: &[Value]) -> Value {
        if lanes.iter().all(|&lane| self.f.is_constant(lane)) {
            return self.f.vector_constant(lanes);
        }
        let empty = self.f.poison(self.f.ty(lanes[0]).vector(lanes.len() as u32));
        (0..).zip(lanes).fold(empty, |vector, (index, &lane)| self.build().insert_lane(vector, lane, index))
    }

    #[cold]
    fn misfit(&self, ty: Ty) -> Diagnostic {
        self.error(format!("the constant doesn't fit the type `{}`", self.types().name(ty)))
    }
}
