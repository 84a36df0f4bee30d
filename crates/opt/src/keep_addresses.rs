//! Keeps in the frame the addresses of variables that lie outside it, so that unoptimized code can show them throughout.
//!
//! Those are arrays of variable length, and arguments that arrive by reference. Debug information must not change the
//! code, so this goes by the graph alone: a front end stores each other parameter itself.
//!
//! At `-Og` it also drops lifetime markers, so that no variable gives its slot to another.

use graver_ir::debug::ExpressionStep;
use graver_ir::{Align, EntityRef, FnAttrs, Function, Loc, MemOperand, Op, StackShape, Type, Value};

use crate::{Context, Level, Pass};

const WORD: Align = Align::new(8);

#[derive(Default)]
pub(crate) struct KeepAddresses;

impl Pass for KeepAddresses {
    fn run(&mut self, f: &mut Function, cx: &mut Context) {
        // A collector would not update the copies.
        if f.attrs.intersects(FnAttrs::NAKED | FnAttrs::COLLECTED | FnAttrs::MANAGED) {
            return;
        }
        // The parameters are the first values.
        let has_other_work = cx.level == Level::Og || f.may_have(Op::DynAlloca);
        let searched =
            if has_other_work { f.value_count() } else { f.params().last().map_or(0, |last| last.index() + 1) };
        for value in f.values().take(searched) {
            if cx.level == Level::Og
                && matches!(f.op(value), Op::LifetimeStart | Op::LifetimeEnd)
                && cx.rewrites.allow()
            {
                f.remove(value);
            }
            let next = match f.op(value) {
                Op::DynAlloca => f.next(value),
                Op::Param if is_reference(f, value) => f.first_node(Function::ENTRY),
                _ => None,
            };
            if let Some(next) = next
                && cx.rewrites.allow()
            {
                let slot = f.add_alloca(StackShape::new(8, WORD), Loc::UNKNOWN);
                let store = f.before(next).store(slot, value, MemOperand::aligned(WORD));
                f.set_loc(store, f.loc(value));
                f.move_variables(value, slot, &[ExpressionStep::Load]);
            }
        }
    }
}

fn is_reference(f: &Function, param: Value) -> bool {
    let is_saved = |user: Value| f.op(user) == Op::Store && f.operand(user, 1) == param;
    f.ty(param) == Type::PTR && !f.users(param).any(is_saved)
}
