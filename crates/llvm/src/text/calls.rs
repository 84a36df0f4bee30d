//! The syntax of `call`, `invoke` and `callbr`.

use std::sync::Arc;

use graver_ir::{FnAttrs, InlineAsm};

use super::body::BodyScope;
use super::cursor::Cursor;
use super::names::WrittenName;
use super::{Parser, undefined};
use crate::import::{
    Call, FunctionAttrs, GlobalMeaning, InputCallee, InputValue, KnownIntrinsic, LlvmType, MetadataHint, Result,
    predicate_named,
};

impl<'s> Parser<'s, BodyScope<'s>> {
    pub(super) fn marked_call(&mut self, marker: FnAttrs) -> Result<InputValue> {
        self.text.expect_word(b"call")?;
        self.call(marker, false)
    }

    pub(super) fn call(&mut self, marker: FnAttrs, is_invoke: bool) -> Result<InputValue> {
        let (callee, mut call) = self.callee_and_arguments(marker)?;
        if is_invoke {
            self.text.expect_word(b"to")?;
            let normal = self.successor()?;
            self.text.expect_word(b"unwind")?;
            call.successors = Some([normal, self.successor()?]);
        }
        self.scope.b.finish_call(callee, &call)
    }

    pub(super) fn asm_goto(&mut self) -> Result<InputValue> {
        let (callee, call) = self.callee_and_arguments(FnAttrs::empty())?;
        self.text.expect_word(b"to")?;
        let mut succs = vec![self.successor()?];
        self.text.expect(b'[')?;
        let mut is_first = true;
        while self.text.has_item(b']', &mut is_first)? {
            succs.push(self.successor()?);
        }
        self.scope.b.finish_asm_goto(callee, call, &succs)
    }

    #[inline(always)]
    fn callee_and_arguments(&mut self, marker: FnAttrs) -> Result<(InputCallee, Call)> {
        let (flags, conv, result_attrs) = if self.text.is_surely_at_type() {
            Default::default()
        } else {
            (self.text.flags(), self.text.convention()?, self.value_attrs()?)
        };
        if self.text.eat_word(b"addrspace") {
            self.text.default_address_space()?;
        }
        let ty = self.ty()?;
        let callee = self.callee()?;
        self.scope.b.start_call();
        if callee.takes_values() {
            self.arguments(&callee, marker)?;
        } else {
            let arguments = self.text;
            self.text.skip_group(b'(', b')')?;
            if let InputCallee::Intrinsic(KnownIntrinsic::Variable(role)) = callee {
                self.variable_record(role, arguments);
            } else if callee.starts_scopes() {
                let hint = self.sole_metadata(arguments).unwrap_or_default();
                self.scope.b.start_scopes(hint);
            }
        }
        let mut call = Call { conv, attrs: marker, flags, ty, result_attrs, ..Call::default() };
        self.call_attrs(&mut call)?;
        if self.text.peek() == b'[' {
            self.bundles(&callee)?;
        }
        Ok((callee, call))
    }

    fn sole_metadata(&mut self, mut arguments: Cursor<'_>) -> Option<MetadataHint> {
        arguments.expect(b'(').ok()?;
        arguments.expect_word(b"metadata").ok()?;
        self.named_hint(&mut arguments)
    }

    fn callee(&mut self) -> Result<InputCallee> {
        if self.text.peek() != b'@' {
            if self.text.eat_word(b"asm") {
                return self.inline_assembly();
            }
            let address = self.operand(LlvmType::PTR)?;
            return self.scope.b.scalar(address).map(InputCallee::Value);
        }
        let loc = self.text.loc();
        let name = self.text.name()?;
        let intrinsic = match self.scope.index.globals.get(name) {
            None => KnownIntrinsic::named(&name.text(), None).ok_or_else(|| undefined('@', name, loc))?,
            Some(entry) => match self.scope.index.declarations.globals[entry.meaning as usize] {
                GlobalMeaning::Intrinsic(intrinsic) => intrinsic,
                _ => return self.scope.b.global(entry.meaning).map(InputCallee::Value),
            },
        };
        if intrinsic == KnownIntrinsic::Unknown {
            return Err(crate::import::refusal(loc, "the intrinsic", &name.to_string()));
        }
        Ok(InputCallee::Intrinsic(intrinsic))
    }

    fn inline_assembly(&mut self) -> Result<InputCallee> {
        let text = &mut self.text;
        let has_side_effects = text.eat_word(b"sideeffect");
        let aligns_stack = text.eat_word(b"alignstack");
        let is_intel_syntax = text.eat_word(b"inteldialect");
        let may_unwind = text.eat_word(b"unwind");
        let template = text.string()?.into();
        text.expect(b',')?;
        let constraints = String::from_utf8_lossy(&text.string()?).into();
        let asm = Arc::new(InlineAsm { template, constraints, has_side_effects, aligns_stack, is_intel_syntax });
        Ok(InputCallee::Asm { asm, may_unwind })
    }

    fn arguments(&mut self, callee: &InputCallee, marker: FnAttrs) -> Result<()> {
        self.text.expect(b'(')?;
        let mut is_first = true;
        while self.text.has_item(b')', &mut is_first)? {
            if let Some(value) = self.quick_value(true) {
                self.scope.b.add_plain_argument(value);
                continue;
            }
            if callee.is_strict() && self.text.eat_word(b"metadata") {
                if let Some(predicate) = predicate_named(&self.text.name_after(b'!')?.text()) {
                    self.scope.b.add_predicate(predicate);
                }
                continue;
            }
            if callee.names_register() && self.text.eat_word(b"metadata") {
                let loc = self.text.loc();
                let name = self.text.name_after(b'!')?;
                let node = self.scope.index.nodes.get(name).ok_or_else(|| undefined('!', name, loc))?;
                self.scope.b.add_register_name(node.meaning);
                continue;
            }
            // Such a call forwards the unnamed arguments, whether it says so or not.
            if marker.contains(FnAttrs::MUST_TAIL) && self.text.eat_word(b"...") {
                return self.text.expect(b')');
            }
            let ty = self.ty()?;
            let attrs = self.value_attrs()?;
            let value = self.operand(ty)?;
            self.scope.b.add_argument(value, &attrs)?;
        }
        Ok(())
    }

    fn call_attrs(&mut self, call: &mut Call) -> Result<()> {
        loop {
            let loc = self.text.loc();
            if let Some(number) = self.text.group_number() {
                let group = self.scope.index.groups.get(&number);
                call.add_attrs(group.ok_or_else(|| undefined('#', WrittenName::Number(number), loc))?, loc)?;
                continue;
            }
            // A quick exit for what most often comes here: an attachment, a definition, `br`, `call` or `store`.
            if matches!(
                self.text.rest(),
                [b'%' | b',', ..] | [b'b', b'r', ..] | [b'c', b'a', ..] | [b's', b't', b'o', ..]
            ) {
                return Ok(());
            }
            let mut attrs = FunctionAttrs::default();
            if !self.text.function_attr(&mut attrs)? {
                return Ok(());
            }
            call.add_attrs(&attrs, loc)?;
        }
    }

    fn bundles(&mut self, callee: &InputCallee) -> Result<()> {
        if callee.ignores_bundles() {
            return self.text.skip_group(b'[', b']');
        }
        self.text.skip(1);
        let mut is_first_bundle = true;
        while self.text.has_item(b']', &mut is_first_bundle)? {
            let loc = self.text.loc();
            let tag = self.text.raw_string()?;
            self.scope.b.start_bundle(tag, loc)?;
            self.text.expect(b'(')?;
            let mut is_first = true;
            while self.text.has_item(b')', &mut is_first)? {
                let ty = self.ty()?;
                let value = self.operand(ty)?;
                self.scope.b.add_to_bundle(value)?;
            }
        }
        Ok(())
    }
}
