//! Guards, states and barriers.

use graver_ir::{self as ir, Bundle, BundleKind, CallSite, Edge, Flags, FnAttrs, NodeData, Op, RuntimeFn, SymbolKind};

use super::{Block, Builder, Value};
use crate::managed::{AliasClass, FrameState};
use crate::{IntCmp, Type};

/// # Managed code
///
/// See [`managed`](crate::managed). A call gets a state by [`Callee::with_state`](crate::Callee::with_state).
impl Builder<'_> {
    /// Unless `condition` holds, [deoptimizes](Self::deoptimize).
    #[track_caller]
    pub fn guard(&mut self, condition: Value, args: &[Value], state: &FrameState) {
        self.built_in("graver.guard", &[&[condition], args].concat(), state);
    }

    /// A guard that `pointer` isn't null. If an access through it follows, and the JIT
    /// [catches faults](crate::Jit::catch_null_faults), it takes no instruction.
    #[track_caller]
    pub fn guard_non_null(&mut self, pointer: Value, args: &[Value], state: &FrameState) {
        let is_object = self.compare_with_null(IntCmp::Ne, pointer);
        let guard = self.built_in("graver.guard", &[&[is_object], args].concat(), state);
        self.f.set_flags(guard, Flags::IMPLICIT);
    }

    /// A branch that is hardly ever to `if_null`, and may be implicit in the same way.
    #[track_caller]
    pub fn branch_if_null(&mut self, pointer: Value, if_null: Block, otherwise: Block) {
        let is_null = self.compare_with_null(IntCmp::Eq, pointer);
        self.weighted_branch(is_null, (if_null, 1), (otherwise, 1 << 20));
        self.f.set_flags(self.f.terminator(self.current), Flags::IMPLICIT);
        self.f.attrs |= FnAttrs::MANAGED;
    }

    /// A branch whose sides are taken in the ratio of their weights.
    #[track_caller]
    pub fn weighted_branch(&mut self, condition: Value, if_true: (Block, u32), if_false: (Block, u32)) {
        let (true_block, true_weight) = if_true;
        let (false_block, false_weight) = if_false;
        self.branch(condition, true_block, false_block);
        let edges = self.f.succs(self.current).len();
        for (index, weight) in [true_weight, false_weight].into_iter().enumerate().take(edges) {
            self.f.set_weight(Edge::new(self.current, index), weight.max(1));
        }
    }

    /// Ends the block by calling [`DEOPTIMIZE`](crate::managed::DEOPTIMIZE) with `args`, such as a reason. The runtime
    /// finishes the work of the whole frame, inlined callers included, and gives its result.
    #[track_caller]
    pub fn deoptimize(&mut self, args: &[Value], state: &FrameState) {
        let callee = self.f.runtime(RuntimeFn::DEOPTIMIZE);
        self.call_with_state(self.wrap(callee), None, args, state);
        self.unreachable();
    }

    /// Lets the optimizer put guards here that stand for the checks of the loop that follows. One may fail although no
    /// check would have; the runtime should then compile the method without this checkpoint.
    #[track_caller]
    pub fn checkpoint(&mut self, args: &[Value], state: &FrameState) {
        self.built_in("graver.checkpoint", args, state);
    }

    /// Makes the stores so far to `object` visible to any thread that later sees it, as final fields need.
    #[track_caller]
    pub fn publish(&mut self, object: Value) {
        self.emit(NodeData::new(Op::Publish, ir::Type::VOID), &[object]);
    }

    /// The value of the thread register. See [`Attribute::SetsThread`](crate::Attribute::SetsThread).
    #[track_caller]
    pub fn thread(&mut self) -> Value {
        self.emit(NodeData::new(Op::Thread, ir::Type::PTR), &[])
    }

    /// As [`Module::alias_class`](crate::Module::alias_class), for a need that arises while building.
    pub fn alias_class(&mut self, name: &str) -> AliasClass {
        self.module.alias_class(name)
    }

    #[track_caller]
    fn compare_with_null(&mut self, comparison: IntCmp, pointer: Value) -> Value {
        let ty = self.type_of(pointer);
        let null = self.int(ty, 0);
        self.icmp(comparison, pointer, null)
    }

    #[track_caller]
    fn built_in(&mut self, name: &str, args: &[Value], state: &FrameState) -> ir::Value {
        let role = ir::Role::of_name(name.as_bytes()).expect("a built-in operation");
        let params = if role == ir::Role::Guard { vec![ir::Param::from(ir::Type::I1)] } else { Vec::new() };
        let named = params.len() as u32;
        if self.module.symbol(name).is_none() {
            let signature = ir::Signature { params, is_variadic: true, ..Default::default() };
            let operation = Some(Box::new(ir::Operation::new(role)));
            let function = ir::FunctionDecl { signature, operation, ..Default::default() };
            self.module.add_unchecked(name, SymbolKind::Function(function));
        }
        let callee = self.address(self.module.symbol(name).expect("it is declared"));
        self.call_with_state(callee, Some(named), args, state)
    }

    #[track_caller]
    fn call_with_state(&mut self, callee: Value, named: Option<u32>, args: &[Value], state: &FrameState) -> ir::Value {
        let data = self.f.call_data(Op::Call, CallSite { fixed_args: named, ..CallSite::default() }, &[]);
        let call = self.emit(data, &[&[callee], args].concat());
        let call = self.own(call);
        self.attach_state(call, state);
        call
    }

    #[track_caller]
    pub(super) fn attach_state(&mut self, call: ir::Value, state: &FrameState) {
        let mut bundles = Vec::new();
        let mut values = Vec::new();
        let dead = self.poison(Type::I32);
        for (place, registers) in &state.frames {
            bundles.push(Bundle { kind: BundleKind::Frame, len: 2 + registers.len() as u32 });
            values.extend(place.map(|number| self.f.constant(ir::Type::I64, number)));
            for register in registers {
                values.push(self.own(register.unwrap_or(dead)));
            }
        }
        self.f.set_state(call, &bundles, &values);
    }
}
