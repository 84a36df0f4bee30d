//! Lists the bytes of an alloca that each of its users touches.

use std::ops::ControlFlow;

use graver_ir::{Function, Op, Type, Value};

use crate::analysis::pointer::{PointerUse, PointerWalker, UseKind, UseLimits};

#[derive(Clone, Copy)]
pub(super) struct Slice {
    pub node: Value,
    pub start: u64,
    pub end: u64,
    pub is_write: bool,
    /// `None` for a copy or a fill, which can be cut anywhere.
    pub ty: Option<Type>,
}

#[derive(Default)]
pub(super) struct Slices {
    /// By rising start.
    pub accesses: Vec<Slice>,
    pub markers: Vec<Value>,
    /// Bytes that are only copied may be those of references.
    pub may_hide_references: bool,
    /// The alloca and the addresses within it, each after its base, with their offsets.
    pub addresses: Vec<(Value, u64)>,
    /// Phis and selects of such addresses.
    pub choices: Vec<Value>,
    walker: PointerWalker,
}

impl Slices {
    /// Returns false if the address escapes, or if some access has no fixed place within the alloca.
    pub fn collect(&mut self, f: &Function, alloca: Value) -> bool {
        self.accesses.clear();
        self.markers.clear();
        self.choices.clear();
        self.addresses.clear();
        self.addresses.push((alloca, 0));
        let size = f.stack_shape(alloca).size;
        let mut walker = std::mem::take(&mut self.walker);
        let walk =
            walker.for_each_use(f, alloca, UseLimits::WITHOUT_MERGES, |used| match self.add_use(f, used, size) {
                Some(()) => ControlFlow::Continue(()),
                None => ControlFlow::Break(()),
            });
        self.walker = walker;
        if walk.is_break() {
            return false;
        }
        // A copy within the alloca is listed twice.
        self.accesses.sort_unstable_by_key(|access| access.node);
        if self.accesses.windows(2).any(|pair| pair[0].node == pair[1].node) {
            return false;
        }
        self.accesses.sort_unstable_by_key(|access| (access.start, access.node));
        self.may_hide_references = self.accesses.iter().any(|access| f.may_copy_references(access.node));
        true
    }

    /// `None` if the use keeps the alloca, of `size` bytes, in memory.
    #[inline]
    fn add_use(&mut self, f: &Function, used: PointerUse, size: u64) -> Option<()> {
        let node = used.user;
        let start = used.offset? as u64;
        match used.kind {
            UseKind::Offset => self.addresses.push((node, start)),
            UseKind::Lifetime => self.markers.push(node),
            UseKind::UnfollowedMerge => self.choices.push(node),
            UseKind::Read | UseKind::Write if f.mem(node).is_simple() => {
                let ty = match f.op(node) {
                    Op::Load | Op::Store => Some(f.accessed_type(node)),
                    Op::MemCopy | Op::MemMove => None,
                    Op::MemSet if f.op(f.operand(node, 1)) == Op::Const => None,
                    _ => return None,
                };
                let bytes = match ty {
                    Some(ty) => ty.store_size().into(),
                    None => f.const_bits(f.operand(node, 2))?,
                };
                let end = start.checked_add(bytes).filter(|&end| end <= size)?;
                self.accesses.push(Slice { node, start, end, is_write: used.kind == UseKind::Write, ty });
            }
            _ => return None,
        }
        Some(())
    }
}
