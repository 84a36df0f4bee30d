//! The syntax of each instruction but calls.

use graver_ir::{Align, Block, Diagnostic, Flags, FnAttrs, Op, Ordering, Props, RmwOp, Value};
use smallvec::SmallVec;

use super::Parser;
use super::body::BodyScope;
use super::constants::operator;
use super::cursor::Cursor;
use crate::import::{Atomicity, InputValue, LandingClause, LlvmType, Result, alignment, shown};

impl Cursor<'_> {
    /// `, align N`, if that comes next.
    #[inline(always)]
    fn trailing_alignment(&mut self) -> Result<Option<Align>> {
        let mut after = *self;
        if !(after.eat_bytes(b", align ") || after.eat(b',') && after.eat_word(b"align")) {
            return Ok(None);
        }
        let align = alignment(after.number()?, self.loc())?;
        *self = after;
        Ok(Some(align))
    }

    fn ordering(&mut self) -> Result<Ordering> {
        let known = |word: &[u8]| Ordering::ALL[1..].iter().copied().find(|known| known.name().as_bytes() == word);
        self.keyword(known).ok_or_else(|| self.expected("an atomic ordering"))
    }

    /// Any scope but the thread's own is taken as the widest.
    fn atomicity(&mut self) -> Result<Atomicity> {
        let mut is_single_thread = false;
        if self.eat_word(b"syncscope") {
            self.expect(b'(')?;
            is_single_thread = self.raw_string()? == b"singlethread";
            self.expect(b')')?;
        }
        Ok(Atomicity { ordering: self.ordering()?, is_single_thread })
    }

    /// Whether a load or a store is atomic, and whether it is volatile.
    #[inline(always)]
    fn access_kind(&mut self) -> (bool, bool) {
        if matches!(self.peek(), b'a' | b'v') {
            (self.eat_word(b"atomic"), self.eat_word(b"volatile"))
        } else {
            (false, false)
        }
    }

    fn member_path(&mut self) -> Result<SmallVec<[u64; 4]>> {
        let mut path = SmallVec::new();
        while self.eat_operand_comma() {
            path.push(self.number()?);
        }
        Ok(path)
    }
}

impl<'s> Parser<'s, BodyScope<'s>> {
    #[inline(always)]
    pub(super) fn instruction(&mut self) -> Result<InputValue> {
        match self.text.peek() {
            b'l' if let Some(value) = self.quick_load() => Ok(InputValue::Value(value)),
            b's' if self.quick_store().is_some() => Ok(InputValue::Void),
            b'a' if self.text.eat_bytes(b"alloca ") => self.alloca(),
            b'i' if self.text.eat_bytes(b"icmp ") => self.operation(Op::ICmp),
            b'g' if self.text.eat_bytes(b"getelementptr ") => self.element_address(),
            b'b' if self.text.eat_bytes(b"br ") => self.branch(),
            b'c' if self.text.eat_bytes(b"call ") => self.call(FnAttrs::empty(), false),
            _ => self.any_instruction(),
        }
    }

    fn any_instruction(&mut self) -> Result<InputValue> {
        let start = self.text;
        match self.text.word() {
            b"load" => self.load(),
            b"store" => self.store(),
            b"getelementptr" => self.element_address(),
            b"alloca" => self.alloca(),
            b"phi" => self.phi(),
            b"br" => self.branch(),
            b"switch" => self.switch(),
            b"indirectbr" => self.indirect_branch(),
            b"ret" => self.leave(Op::Return),
            b"resume" => self.leave(Op::Resume),
            b"unreachable" => self.terminate(Op::Unreachable, &[], &[]),
            b"call" => self.call(FnAttrs::empty(), false),
            b"invoke" => self.call(FnAttrs::empty(), true),
            b"callbr" => self.asm_goto(),
            b"tail" => self.marked_call(FnAttrs::TAIL),
            b"musttail" => self.marked_call(FnAttrs::TAIL | FnAttrs::MUST_TAIL),
            b"notail" => self.marked_call(FnAttrs::NO_TAIL),
            b"landingpad" => self.landing_pad(),
            b"freeze" => {
                let operand = self.typed_operand()?;
                Ok(self.scope.b.freeze(operand))
            }
            b"extractvalue" => {
                let aggregate = self.typed_operand()?;
                self.scope.b.extract_value(aggregate, &self.text.member_path()?)
            }
            b"insertvalue" => {
                let aggregate = self.typed_operand()?;
                self.text.expect(b',')?;
                let member = self.typed_operand()?;
                self.scope.b.insert_value(aggregate, member, &self.text.member_path()?)
            }
            b"fence" => {
                self.scope.b.fence(self.text.atomicity()?);
                Ok(InputValue::Void)
            }
            b"atomicrmw" => self.atomic_rmw(),
            b"cmpxchg" => self.compare_exchange(),
            b"va_arg" => {
                let list = self.typed_value()?;
                self.text.expect(b',')?;
                let ty = self.ty()?;
                self.scope.b.va_arg(list, ty).map(InputValue::Value)
            }
            word => match operator(word) {
                Some(op) => self.operation(op),
                None => Err(not_an_instruction(start)),
            },
        }
    }

    fn operation(&mut self, op: Op) -> Result<InputValue> {
        let (flags, predicate) = self.text.flags_and_predicate(op)?;
        let first = self.typed_value()?;
        let result = match op {
            _ if op.has(Props::CAST) => {
                self.text.expect_word(b"to")?;
                let to = self.ty()?;
                self.scope.b.cast(op, flags, first, to)
            }
            Op::Select => {
                self.text.expect(b',')?;
                let if_true = self.typed_operand()?;
                self.text.expect(b',')?;
                let if_false = self.typed_operand()?;
                return self.scope.b.select(flags, first, if_true, if_false);
            }
            Op::FNeg => self.scope.b.operation(op, flags, 0, &[first]),
            Op::ExtractElement => {
                let operands = [first, self.next_value()?];
                self.scope.b.operation(op, flags, 0, &operands)
            }
            Op::InsertElement | Op::Shuffle => {
                let operands = [first, self.next_value()?, self.next_value()?];
                self.scope.b.operation(op, flags, 0, &operands)
            }
            _ => {
                self.text.expect(b',')?;
                let second = self.operand(LlvmType::Value(self.scope.b.f.ty(first)))?;
                let operands = [first, self.scope.b.scalar(second)?];
                self.scope.b.operation(op, flags, predicate, &operands)
            }
        };
        result.map(InputValue::Value)
    }

    fn alloca(&mut self) -> Result<InputValue> {
        if !self.text.is_surely_at_type() && matches!(self.text.peek_word(), b"inalloca" | b"swifterror") {
            return Err(self.text.unsupported(format!("`{}`", shown(self.text.peek_word()))));
        }
        let ty = self.ty()?;
        let mut count = None;
        let mut align = self.text.trailing_alignment()?;
        while self.text.eat_operand_comma() {
            if self.text.eat_word(b"align") {
                align = Some(self.text.alignment()?);
            } else if self.text.eat_word(b"addrspace") {
                self.text.default_address_space()?;
            } else {
                count = Some(self.typed_value()?);
            }
        }
        self.scope.b.alloca(ty, count, align).map(InputValue::Value)
    }

    fn load(&mut self) -> Result<InputValue> {
        let (is_atomic, is_volatile) = self.text.access_kind();
        let ty = self.ty()?;
        let address = self.next_value()?;
        let atomicity = if is_atomic { self.text.atomicity()? } else { Atomicity::default() };
        self.scope.b.load(ty, address, atomicity.operand(is_volatile), self.text.trailing_alignment()?)
    }

    fn store(&mut self) -> Result<InputValue> {
        let (is_atomic, is_volatile) = self.text.access_kind();
        let value = self.typed_operand()?;
        let address = self.next_value()?;
        let atomicity = if is_atomic { self.text.atomicity()? } else { Atomicity::default() };
        self.scope.b.store(value, address, atomicity.operand(is_volatile), self.text.trailing_alignment()?)?;
        Ok(InputValue::Void)
    }

    fn element_address(&mut self) -> Result<InputValue> {
        let is_field = self.text.eat_bytes(b"inbounds nuw ");
        let mut flags = if is_field { Flags::ADDRESS } else { Flags::NONE };
        flags |= self.text.flags();
        let source = self.ty()?;
        if is_field && let Some(address) = self.quick_field_address(source, flags) {
            return Ok(InputValue::Value(address));
        }
        let base = self.next_value()?;
        let mut indices = SmallVec::<[Value; 4]>::new();
        while self.text.eat_operand_comma() {
            indices.push(self.typed_value()?);
        }
        self.scope.b.element_address(source, base, &indices, flags).map(InputValue::Value)
    }

    fn atomic_rmw(&mut self) -> Result<InputValue> {
        let is_volatile = self.text.eat_word(b"volatile");
        let Some(op) = self.text.keyword(|word| RmwOp::ALL.into_iter().find(|op| op.name().as_bytes() == word)) else {
            return Err(self.text.unsupported(format!("`atomicrmw {}`", shown(self.text.peek_word()))));
        };
        let operands = [self.typed_value()?, self.next_value()?];
        let operand = self.text.atomicity()?.operand(is_volatile);
        Ok(InputValue::Value(self.scope.b.atomic_rmw(op, operands, operand, self.text.trailing_alignment()?)))
    }

    fn compare_exchange(&mut self) -> Result<InputValue> {
        let is_weak = self.text.eat_word(b"weak");
        let is_volatile = self.text.eat_word(b"volatile");
        let operands = [self.typed_value()?, self.next_value()?, self.next_value()?];
        let operand = self.text.atomicity()?.operand(is_volatile).with_weak(is_weak);
        let operand = operand.with_failure_ordering(self.text.ordering()?);
        Ok(self.scope.b.compare_exchange(operands, operand, self.text.trailing_alignment()?))
    }

    fn phi(&mut self) -> Result<InputValue> {
        let flags = self.text.flags();
        let ty = self.ty()?;
        self.scope.b.start_phi()?;
        let mut has_entry = self.text.peek() == b'[';
        while has_entry {
            self.text.expect(b'[')?;
            let value = self.operand(ty)?;
            self.text.expect(b',')?;
            let block = self.block()?;
            self.text.expect(b']')?;
            self.scope.b.add_phi_entry(value, block);
            has_entry = self.text.eat_operand_comma();
        }
        self.scope.b.finish_phi(ty, flags)
    }

    fn landing_pad(&mut self) -> Result<InputValue> {
        let ty = self.ty()?;
        let is_cleanup = self.text.eat_word(b"cleanup");
        let mut clauses = SmallVec::<[LandingClause; 4]>::new();
        while let Some(clause) = self.text.keyword(|word| matches!(word, b"catch" | b"filter").then_some(word)) {
            clauses.push(LandingClause { is_filter: clause == b"filter", operand: self.typed_operand()? });
        }
        self.scope.b.landing_pad(ty, is_cleanup, &clauses)
    }

    #[inline]
    fn terminate(&mut self, op: Op, operands: &[Value], succs: &[Block]) -> Result<InputValue> {
        self.scope.b.terminate(op, operands, succs);
        Ok(InputValue::Void)
    }

    fn next_successor(&mut self) -> Result<Block> {
        self.text.expect(b',')?;
        self.successor()
    }

    fn branch(&mut self) -> Result<InputValue> {
        if self.text.peek() == b'l' {
            let target = self.successor()?;
            return self.terminate(Op::Jump, &[], &[target]);
        }
        let condition = self.typed_value()?;
        let succs = [self.next_successor()?, self.next_successor()?];
        self.terminate(Op::Branch, &[condition], &succs)
    }

    fn switch(&mut self) -> Result<InputValue> {
        let mut operands = SmallVec::<[Value; 16]>::from_slice(&[self.typed_value()?]);
        let mut succs = SmallVec::<[Block; 16]>::from_slice(&[self.next_successor()?]);
        self.text.expect(b'[')?;
        while !self.text.eat(b']') {
            operands.push(self.typed_value()?);
            succs.push(self.next_successor()?);
        }
        self.terminate(Op::Switch, &operands, &succs)
    }

    fn indirect_branch(&mut self) -> Result<InputValue> {
        let address = self.typed_value()?;
        self.text.expect(b',')?;
        self.text.expect(b'[')?;
        let mut succs = Vec::new();
        let mut is_first = true;
        while self.text.has_item(b']', &mut is_first)? {
            succs.push(self.successor()?);
        }
        self.terminate(Op::IndirectBranch, &[address], &succs)
    }

    fn leave(&mut self, op: Op) -> Result<InputValue> {
        let operand = match self.ty()? {
            LlvmType::VOID => InputValue::Void,
            ty => self.operand(ty)?,
        };
        self.scope.b.leave(op, operand)
    }
}

#[cold]
fn not_an_instruction(text: Cursor<'_>) -> Diagnostic {
    let mut ahead = text;
    if text.peek() == b'}' || ahead.label().is_some() {
        return text.error("the block before this has no terminator");
    }
    match text.peek_word() {
        word @ (b"catchswitch" | b"catchpad" | b"catchret" | b"cleanuppad" | b"cleanupret" | b"uselistorder") => {
            text.unsupported(format!("`{}`", shown(word)))
        }
        _ => text.expected("an instruction"),
    }
}
