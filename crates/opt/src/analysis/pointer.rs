//! Where a pointer goes (capture tracking, or escape analysis), and where it comes from (its underlying objects).
//!
//! Both searches look through offsets, phis and selects. Whatever they don't positively know counts against the
//! pointer: an unknown use is an escape, and a search that reaches its limit gives no answer.

use std::ops::ControlFlow;

use graver_ir::{Function, Op, ParamFlags, Value};
use smallvec::{SmallVec, smallvec};

use super::address::constant_step;

/// How many values the search for underlying objects may visit.
const MAX_ORIGIN_STEPS: usize = 24;

/// What a node does with a pointer.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub(crate) enum UseKind {
    /// An access through it. This and the next two may be atomic or masked, but are never volatile.
    Read,
    Write,
    ReadWrite,
    /// A `PtrAdd`, whose uses are visited in turn.
    Offset,
    /// A phi or a select, whose uses are visited in turn.
    Merge,
    /// A phi or a select beyond [`UseLimits::merges`]. Anything may happen to its result.
    UnfollowedMerge,
    /// A comparison, a prefetch or a question of size, which neither touches the memory nor keeps the pointer.
    Inspect,
    /// The start or the end of the object's lifetime.
    Lifetime,
    /// An argument that the callee keeps no copy of.
    Borrow {
        may_write: bool,
    },
    Return,
    /// The pointer may come back out of memory, a call or an integer.
    Escape,
}

#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub(crate) struct PointerUse {
    pub user: Value,
    /// Which of the user's operands the pointer is.
    pub position: usize,
    pub kind: UseKind,
    /// How many bytes above the root the used pointer is, if that is a constant. For [`UseKind::Offset`], how many
    /// the user's result is.
    pub offset: Option<i64>,
}

impl PointerUse {
    /// Whether the use may tell the pointer's object from another with the same contents.
    pub fn observes_address(self, f: &Function) -> bool {
        match self.kind {
            UseKind::Read | UseKind::Write | UseKind::ReadWrite => false,
            UseKind::Offset | UseKind::Merge | UseKind::Lifetime => false,
            UseKind::Inspect => f.op(self.user) != Op::ICmp || !f.is_zero(f.operand(self.user, 1)),
            UseKind::Borrow { .. } => {
                let flags = f.arg_attrs(self.user, self.position - 1).flags;
                !flags.contains(ParamFlags::NO_CAPTURE) && !flags.contains(ParamFlags::BY_VALUE)
            }
            UseKind::UnfollowedMerge | UseKind::Return | UseKind::Escape => true,
        }
    }
}

/// How far a walk goes.
#[derive(Clone, Copy)]
pub(crate) struct UseLimits {
    pub uses: usize,
    /// How many phis and selects it looks through.
    pub merges: usize,
}

impl UseLimits {
    /// Every use of the pointers that can point into nothing but the root's object.
    pub const WITHOUT_MERGES: UseLimits = UseLimits { uses: usize::MAX, merges: 0 };
}

/// The buffers for walks over the uses of pointers.
#[derive(Default)]
pub(crate) struct PointerWalker {
    /// The pointers whose uses are yet to be visited, with their offsets.
    pending: Vec<(Value, Option<i64>)>,
    merges: Vec<Value>,
}

impl PointerWalker {
    /// Visits each use of `root` and of the pointers derived from it, each pointer's after the use that derives it.
    /// Breaks if `visit` does, or if there are too many uses.
    #[inline]
    pub fn for_each_use(
        &mut self,
        f: &Function,
        root: Value,
        limits: UseLimits,
        mut visit: impl FnMut(PointerUse) -> ControlFlow<()>,
    ) -> ControlFlow<()> {
        let mut budget = limits.uses;
        self.merges.clear();
        self.pending.clear();
        self.pending.push((root, Some(0)));
        while let Some((pointer, pointer_offset)) = self.pending.pop() {
            for slot in f.uses(pointer) {
                if budget == 0 {
                    return ControlFlow::Break(());
                }
                budget -= 1;
                let user = f.user(slot);
                let position = f.operand_index(slot);
                let mut offset = pointer_offset;
                let kind = match f.op(user) {
                    Op::PtrAdd => {
                        offset = offset.and_then(|offset| Some(offset.wrapping_add(constant_step(f, user)?)));
                        self.pending.push((user, offset));
                        UseKind::Offset
                    }
                    Op::Phi | Op::Select => self.follow_merge(user, limits),
                    _ => classify(f, user, position),
                };
                visit(PointerUse { user, position, kind, offset })?;
            }
        }
        ControlFlow::Continue(())
    }

    fn follow_merge(&mut self, merge: Value, limits: UseLimits) -> UseKind {
        if !self.merges.contains(&merge) {
            if self.merges.len() == limits.merges {
                return UseKind::UnfollowedMerge;
            }
            self.merges.push(merge);
            self.pending.push((merge, None));
        }
        UseKind::Merge
    }
}

/// What `user`, which derives no pointer, does with its operand at `position`.
#[inline(always)]
fn classify(f: &Function, user: Value, position: usize) -> UseKind {
    let access = match (f.op(user), position) {
        (Op::Load | Op::MaskedLoad, 0) | (Op::MemCopy | Op::MemMove, 1) => UseKind::Read,
        (Op::Store | Op::MaskedStore | Op::MemCopy | Op::MemMove | Op::MemSet, 0) => UseKind::Write,
        (Op::AtomicRmw | Op::CmpXchg, 0) => UseKind::ReadWrite,
        (Op::ICmp | Op::Prefetch | Op::ObjectSize, _) => return UseKind::Inspect,
        (Op::LifetimeStart | Op::LifetimeEnd, _) => return UseKind::Lifetime,
        (Op::Return, _) => return UseKind::Return,
        (op, 1..) if op.is_call() => return classify_argument(f, user, position - 1),
        _ => return UseKind::Escape,
    };
    // The address of a volatile access can be observed.
    if f.mem(user).is_volatile() { UseKind::Escape } else { access }
}

fn classify_argument(f: &Function, call: Value, index: usize) -> UseKind {
    let flags = f.arg_attrs(call, index).flags;
    if !flags.intersects(ParamFlags::NO_ESCAPE | ParamFlags::BY_VALUE) {
        return UseKind::Escape;
    }
    UseKind::Borrow { may_write: f.may_write(call) && !flags.intersects(ParamFlags::READ_ONLY | ParamFlags::BY_VALUE) }
}

/// The values that `pointer` may be derived from by offsets, phis and selects; `None` if there are too many. A phi or
/// a select for which `stops_at` holds is listed instead of searched.
#[inline]
pub(crate) fn underlying_objects(
    f: &Function,
    pointer: Value,
    stops_at: impl Fn(Value) -> bool,
) -> Option<SmallVec<[Value; 8]>> {
    let mut objects = SmallVec::new();
    let mut visited: SmallVec<[Value; MAX_ORIGIN_STEPS]> = smallvec![pointer];
    let mut next = 0;
    while let Some(&value) = visited.get(next) {
        next += 1;
        let sources = match f.op(value) {
            Op::PtrAdd => &f.operands(value)[..1],
            Op::Select if !stops_at(value) => &f.operands(value)[1..],
            Op::Phi if !stops_at(value) => f.operands(value),
            Op::Undef | Op::Poison => continue,
            _ => {
                objects.push(value);
                continue;
            }
        };
        if sources.len() > MAX_ORIGIN_STEPS {
            return None;
        }
        for &source in sources {
            if !visited.contains(&source) {
                if visited.len() == MAX_ORIGIN_STEPS {
                    return None;
                }
                visited.push(source);
            }
        }
    }
    Some(objects)
}

#[cfg(test)]
mod tests {
    use super::UseKind::*;
    use super::*;

    const GENEROUS: UseLimits = UseLimits { uses: 100, merges: 10 };

    fn function(body: &str) -> Function {
        let source = format!(
            "declare void @g(ptr)
             declare void @llvm.memcpy.p0.p0.i64(ptr, ptr, i64, i1)
             define ptr @f(ptr %p, ptr %q, i64 %i, i1 %c) {{\nentry:\n{body}\n}}"
        );
        let (_, bodies) = graver_llvm::read(source.as_bytes()).unwrap();
        Function::clone(bodies.values().flatten().next().unwrap())
    }

    /// The uses of `%p` in the order of their nodes, unless the walk gave up.
    fn uses(body: &str, limits: UseLimits) -> Option<Vec<(UseKind, Option<i64>)>> {
        let f = function(body);
        let mut found = Vec::new();
        let walk = PointerWalker::default().for_each_use(&f, f.params()[0], limits, |used| {
            found.push(used);
            ControlFlow::Continue(())
        });
        let nodes: Vec<Value> = f.blocks().flat_map(|block| f.nodes(block)).collect();
        found.sort_by_key(|used| (nodes.iter().position(|&node| node == used.user), used.position));
        walk.is_continue().then(|| found.iter().map(|used| (used.kind, used.offset)).collect())
    }

    #[test]
    fn each_use_has_its_kind() {
        let cases = [
            ("load i8, ptr %p", Read),
            ("load volatile i8, ptr %p", Escape),
            ("store ptr %q, ptr %p", Write),
            ("store ptr %p, ptr %q", Escape),
            ("atomicrmw add ptr %p, i64 1 seq_cst", ReadWrite),
            ("atomicrmw xchg ptr %q, ptr %p seq_cst", Escape),
            ("cmpxchg ptr %q, ptr null, ptr %p seq_cst seq_cst", Escape),
            ("call void @llvm.memcpy.p0.p0.i64(ptr %p, ptr %q, i64 %i, i1 false)", Write),
            ("call void @llvm.memcpy.p0.p0.i64(ptr %q, ptr %p, i64 %i, i1 false)", Read),
            ("icmp eq ptr %p, %q", Inspect),
            ("ptrtoint ptr %p to i64", Escape),
            ("call void %p()", Escape),
            ("call void @g(ptr %p)", Escape),
            ("call void @g(ptr captures(none) %p)", Borrow { may_write: true }),
            ("call void @g(ptr captures(none) readonly %p)", Borrow { may_write: false }),
            ("call void @g(ptr byval(i64) %p)", Borrow { may_write: false }),
        ];
        for (line, kind) in cases {
            assert_eq!(uses(&format!("{line}\nret ptr null"), GENEROUS).unwrap(), [(kind, Some(0))], "{line}");
        }
    }

    #[test]
    fn offsets_add_up_until_one_is_variable() {
        let body = "%a = getelementptr i32, ptr %p, i64 3
            %b = getelementptr i8, ptr %a, i64 -2
            store i8 0, ptr %b
            %d = getelementptr i8, ptr %b, i64 %i
            ret ptr %d";
        let expected = [(Offset, Some(12)), (Offset, Some(10)), (Write, Some(10)), (Offset, None), (Return, None)];
        assert_eq!(uses(body, GENEROUS).unwrap(), expected);
        assert_eq!(uses(body, UseLimits { uses: 4, merges: 0 }), None);
    }

    const CYCLE: &str = "%start = select i1 %c, ptr %p, ptr %q
        br label %loop
      loop:
        %at = phi ptr [%start, %entry], [%next, %loop]
        %next = getelementptr i8, ptr %at, i64 1
        br i1 %c, label %loop, label %exit
      exit:
        ret ptr %next";

    #[test]
    fn a_cycle_is_followed_once_or_not_at_all() {
        let expected = [(Merge, Some(0)), (Merge, None), (Merge, None), (Offset, None), (Return, None)];
        assert_eq!(uses(CYCLE, GENEROUS).unwrap(), expected);
        assert_eq!(uses(CYCLE, UseLimits::WITHOUT_MERGES).unwrap(), [(UnfollowedMerge, Some(0))]);
    }

    #[test]
    fn underlying_objects_are_found_through_a_cycle() {
        let f = function(CYCLE);
        let returned = f.values().find(|&node| f.op(node) == Op::Return).map(|node| f.operand(node, 0)).unwrap();
        let select = f.first_node(Function::ENTRY).unwrap();
        assert_eq!(underlying_objects(&f, returned, |_| false).unwrap()[..], f.params()[..2]);
        assert_eq!(underlying_objects(&f, returned, |merge| merge == select).unwrap()[..], [select]);
    }
}
