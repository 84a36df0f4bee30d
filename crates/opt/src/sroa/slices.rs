//! Lists the bytes of an alloca that each of its users touches.

use graver_ir::{Function, Op, Type, Value};

#[derive(Clone, Copy)]
pub(super) struct Access {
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
    pub accesses: Vec<Access>,
    pub markers: Vec<Value>,
    /// Bytes that are only copied may be those of references.
    pub may_hide_references: bool,
    /// The alloca and the addresses within it, each after its base, with their offsets.
    pub addresses: Vec<(Value, u64)>,
    /// Phis and selects of such addresses.
    pub choices: Vec<Value>,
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
        let mut visited = 0;
        while let Some(&(address, offset)) = self.addresses.get(visited) {
            for slot in f.uses(address) {
                if self.add_use(f, f.user(slot), f.operand_index(slot), offset, size).is_none() {
                    return false;
                }
            }
            visited += 1;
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

    fn add_use(&mut self, f: &Function, node: Value, operand: usize, start: u64, size: u64) -> Option<()> {
        let (is_write, ty) = match (f.op(node), operand) {
            (Op::Load, _) => (false, Some(f.ty(node))),
            (Op::Store, 0) => (true, Some(f.ty(f.operand(node, 1)))),
            (Op::MemCopy | Op::MemMove, _) => (operand == 0, None),
            (Op::MemSet, _) if f.op(f.operand(node, 1)) == Op::Const => (true, None),
            (Op::PtrAdd, _) => {
                let step = f.const_bits(f.operand(node, 1))?.wrapping_mul(f.scale(node));
                self.addresses.push((node, start.wrapping_add(step)));
                return Some(());
            }
            (Op::LifetimeStart | Op::LifetimeEnd, _) => {
                self.markers.push(node);
                return Some(());
            }
            (Op::Phi | Op::Select, _) => {
                self.choices.push(node);
                return Some(());
            }
            _ => return None,
        };
        let bytes = ty.map_or_else(|| f.const_bits(f.operand(node, 2)), |ty| Some(ty.store_size().into()))?;
        let end = start.checked_add(bytes).filter(|&end| end <= size && f.mem(node).is_simple())?;
        self.accesses.push(Access { node, start, end, is_write, ty });
        Some(())
    }
}
