//! Selection's part in stack maps, the thread register and implicit null checks. No target needs to know of these.

use graver_ir::{Diagnostic, EntityRef, Flags, FnAttrs, IntPred, Op, Role, SecondaryMap, Type, Value};

use super::{Selection, Selector};
use crate::managed::{Held, NullCheck, Pointer, Safepoint, StackMapLocation};
use crate::{InstTraits, MachineOperand, Reg, RegSet, Remat, Tie, VReg};

/// For each derived pointer, its base.
pub(super) type Bases = SecondaryMap<Value, Option<Value>>;

impl Selection<'_> {
    pub(super) fn find_bases(&mut self) {
        let f = self.f;
        let bases = &mut self.buffers.bases;
        bases.clear();
        for node in self.buffers.plan.order.iter().flat_map(|&block| f.nodes(block)) {
            if f.op(node) == Op::PtrAdd && f.ty(node).is_managed() {
                bases[node] = bases[f.operand(node, 0)].or(Some(f.operand(node, 0)));
            }
        }
    }

    /// Takes the place of [`Selector::node`] in a managed function.
    pub(super) fn managed_node<S: Selector>(&mut self, selector: &mut S, node: Value) -> Result<(), Diagnostic> {
        let f = self.f;
        match f.op(node) {
            Op::Thread if !f.attrs.contains(FnAttrs::GC) => {
                return Err(Diagnostic::new(self.loc, "only a function with `gc \"graver\"` has a thread register"));
            }
            Op::Thread => {
                let pinned = self.with_remat(Remat::Pinned(S::THREAD_REGISTER), Type::PTR);
                self.rename(node, pinned);
                return Ok(());
            }
            // The two must be different registers, since the collector is told of only one.
            Op::RefToInt | Op::IntToRef => {
                let to = self.def(node);
                let from = self.reg(f.operand(node, 0));
                self.copy(to, from);
                return Ok(());
            }
            Op::Publish => self.body.managed.barriers += 1,
            Op::PtrAdd => {
                // Stack maps name the base, so it needs a register even if no instruction reads it.
                if let Some(base) = self.buffers.bases[node]
                    && !f.is_constant(base)
                {
                    self.def(base);
                }
            }
            Op::Branch if f.flags(node).contains(Flags::IMPLICIT) => self.note_null_check(node),
            _ if f.is_safepoint(node) => return self.safepoint(selector, node),
            _ => {}
        }
        selector.node(self, node)
    }

    fn copy(&mut self, to: VReg, from: VReg) {
        self.push(
            0,
            InstTraits::COPY,
            RegSet::EMPTY,
            &[MachineOperand::def(to), MachineOperand::reg(from).tied(Tie::Strong)],
        );
    }

    /// Follows the definition of the parameters.
    pub(super) fn set_thread(&mut self, register: Reg) {
        // The legalizer may have put the address of the results first.
        let is_hidden =
            crate::convention::struct_return(&self.f.signature.params) == Some(0) && self.f.params().len() > 1;
        let thread = self.def(self.f.params()[usize::from(is_hidden)]);
        self.push(0, InstTraits::COPY, RegSet::EMPTY, &[MachineOperand::reg(thread).fixed(register)]);
    }

    /// `implicit-null-checks` has left the flag only on a test for null that an access follows.
    fn note_null_check(&mut self, branch: Value) {
        let f = self.f;
        let test = self.f.operand(branch, 0);
        if f.op(test) == Op::ICmp && f.is_zero(f.operand(test, 1)) && self.remat(f.operand(test, 0)).is_none() {
            let side = u32::from(f.int_pred(test) == IntPred::Eq);
            let mut following = f.nodes(f.succs(self.block)[side as usize].block);
            let is_store = following
                .find(|&node| !f.is_speculatable(node))
                .is_some_and(|it| matches!(f.op(it), Op::Store | Op::StorePair));
            let block = self.buffers.plan.numbers[self.block.index()];
            let pointer = self.def(f.operand(test, 0));
            self.body.managed.null_checks.push(NullCheck { block, side, pointer, is_store });
        }
    }

    fn safepoint(&mut self, selector: &mut impl Selector, call: Value) -> Result<(), Diagnostic> {
        let f = self.f;
        let site = self.f.call_site(call);
        let state = f.state_values(call).iter().map(|&value| (f.ty(value), self.hold(value))).collect();
        selector.node(self, call)?;
        let is_exit = site.attrs.contains(FnAttrs::NO_RETURN) || self.module.role(f, call) == Some(Role::Deoptimize);
        self.body.managed.exits += u32::from(is_exit);
        // The group will be reversed, and then all the code.
        let group = &self.body.insts[self.group_start..];
        let from_end = group.iter().rev().position(|inst| inst.traits.contains(InstTraits::CALL)).expect("a call");
        let inst = (self.group_start + from_end) as u32;
        let conv = site.conv;
        let bundles = site.state.clone();
        self.body.managed.safepoints.push(Safepoint {
            inst,
            conv,
            bundles,
            state,
            roots: Vec::new(),
            reported: Vec::new(),
        });
        Ok(())
    }

    fn hold(&mut self, value: Value) -> Held {
        match self.f.op(value) {
            Op::Undef | Op::Poison => Held::Known(StackMapLocation::Dead),
            Op::Const => {
                Held::Known(StackMapLocation::Constant(self.f.const_bits(value).expect("a state holds only words")))
            }
            // These are rematerialized wherever they are needed, so they have no place until they are copied.
            op if op.is_constant() || self.may_be_rematerialized(value) => {
                let to = self.temp(self.f.ty(value));
                let from = self.reg(value);
                self.copy(to, from);
                Held::In(to)
            }
            _ => Held::In(self.def(value)),
        }
    }

    fn may_be_rematerialized(&mut self, value: Value) -> bool {
        let f = self.f;
        let op = self.f.op(value);
        let may_be_renamed = op.has(graver_ir::Props::CAST) || matches!(op, Op::Freeze | Op::Opaque | Op::EhTypeId);
        let source = if may_be_renamed { f.operands(value).first().copied() } else { None };
        !f.ty(value).is_managed()
            && (op == Op::Thread
                || self.remat(value).is_some()
                || source.is_some_and(|it| self.may_come_from_remat(it)))
    }

    fn may_come_from_remat(&self, value: Value) -> bool {
        let op = self.f.op(value);
        op.is_constant()
            || op.has(graver_ir::Props::CAST)
            || matches!(op, Op::Alloca | Op::PtrAdd | Op::Thread | Op::Freeze | Op::Opaque)
    }

    /// Once the code is in its final order, and renames have been applied to its operands.
    pub(super) fn finish_managed(&mut self) {
        let f = self.f;
        let buffers = &*self.buffers;
        let total = self.body.insts.len() as u32;
        let named = |vreg: VReg| if buffers.renames.is_empty() { vreg } else { buffers.new_names[vreg.index()] };
        let managed = &mut self.body.managed;
        let vregs = &self.body.vregs;
        managed.null_checks.reverse();
        for check in &mut managed.null_checks {
            check.pointer = named(check.pointer);
        }
        managed.safepoints.reverse();
        for safepoint in &mut managed.safepoints {
            safepoint.inst = total - 1 - safepoint.inst;
            for (_, held) in &mut safepoint.state {
                if let Held::In(vreg) = *held {
                    *held = match vregs[named(vreg)].remat {
                        Some(Remat::Bits(bits)) => Held::Known(StackMapLocation::Constant(bits)),
                        _ => Held::In(named(vreg)),
                    };
                }
            }
        }
        // A constant is no object's address, and neither is what is derived from one.
        let movable = |value: Value| {
            let vreg = named(buffers.vregs[value.index()].expand()?);
            matches!(vregs[vreg].remat, None | Some(Remat::Argument(_))).then_some(vreg)
        };
        for value in f.values().filter(|&value| f.ty(value).is_managed() && f.attrs.intersects(FnAttrs::COLLECTED)) {
            if let (Some(vreg), Some(base)) = (movable(value), movable(buffers.bases[value].unwrap_or(value))) {
                managed.pointers.push(Pointer { vreg, base, ty: f.ty(value) });
            }
        }
    }
}
