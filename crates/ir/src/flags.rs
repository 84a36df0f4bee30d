//! The flags of a node. Each is a promise or a licence, so dropping one is always correct.

bitflags::bitflags! {
    #[derive(Clone, Copy, PartialEq, Eq, Hash, Debug, Default)]
    pub struct Flags: u16 {
        const NUW = 1 << 0;
        /// On `PtrAdd`, LLVM's `nusw`.
        const NSW = 1 << 1;
        const EXACT = 1 << 2;
        const DISJOINT = 1 << 3;
        const NNEG = 1 << 4;
        const SAMESIGN = 1 << 5;
        /// Always accompanied by `NSW`.
        const INBOUNDS = 1 << 6;
        /// Zero (`Ctlz`, `Cttz`) or the least integer (`Abs`) gives poison.
        const EDGE_POISON = 1 << 7;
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
    pub const FAST: Flags = Flags::from_bits_retain(0x7f00);
    pub const CALL: Flags = Flags::FAST.union(Flags::IMPLICIT);
}
