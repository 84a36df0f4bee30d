//! The flags of a node. Each is a promise or a licence, so dropping one is always correct.

bitflags::bitflags! {
    #[derive(Clone, Copy, PartialEq, Eq, Hash, Debug, Default)]
    pub struct Flags: u16 {
        /// No unsigned wrap.
        const NUW = 1 << 0;
        /// No signed wrap. On `PtrAdd`, LLVM's `nusw`.
        const NSW = 1 << 1;
        /// A division leaves no remainder, or a shift to the right drops only zeros.
        const EXACT = 1 << 2;
        /// The operands of an `Or` share no set bit.
        const DISJOINT = 1 << 3;
        /// The operand is not negative.
        const NNEG = 1 << 4;
        /// The compared operands have the same sign.
        const SAMESIGN = 1 << 5;
        /// Always accompanied by `NSW`.
        const INBOUNDS = 1 << 6;
        /// Zero (`Ctlz`, `Cttz`) or the least integer (`Abs`) gives poison.
        const EDGE_POISON = 1 << 7;
        // The fast-math flags, under their names in LLVM.
        const NNAN = 1 << 8;
        const NINF = 1 << 9;
        const NSZ = 1 << 10;
        const ARCP = 1 << 11;
        const CONTRACT = 1 << 12;
        const AFN = 1 << 13;
        const REASSOC = 1 << 14;
        /// On a branch or a guard that tests for null: the runtime can turn a fault into the jump.
        const IMPLICIT = 1 << 15;
    }
}

impl Flags {
    pub const NONE: Flags = Flags::empty();
    pub const WRAP: Flags = Flags::NUW.union(Flags::NSW);
    pub const ADDRESS: Flags = Flags::WRAP.union(Flags::INBOUNDS);
    pub const FAST: Flags = Flags::NNAN
        .union(Flags::NINF)
        .union(Flags::NSZ)
        .union(Flags::ARCP)
        .union(Flags::CONTRACT)
        .union(Flags::AFN)
        .union(Flags::REASSOC);
    pub const CALL: Flags = Flags::FAST.union(Flags::IMPLICIT);
}
