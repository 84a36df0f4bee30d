//! The fields and tags of all that stored code holds. A change to an existing one needs a new [`super::VERSION`].

use graver_codegen::{FaultSite, ManagedTables, Root, StackMap, StackMapLocation, UnwindStep};
use graver_ir::{Align, Bundle, BundleKind, CallConv, Kind, Structor, SymbolId, Type, Visibility};
use graver_object::{Definition, FunctionList, ListPart, Reloc, SectionId, SectionRole, SymbolBinding};
use graver_platform::{Arch, GotUse, MachineRegister, RelocKind, SectionFlags, SectionKind, SymbolType, TlsPart};

use super::Requirements;
use super::encoding::{Stored, stored_as, stored_enum, stored_struct};
use crate::details::{Details, Handler, ManagedCode};
use crate::lines::{LineTable, Place, Row};

stored_struct!(Requirements { arch, features });
stored_enum!(Arch { 0 X86_64, 1 Aarch64, });

// Sections and symbols.

stored_as!(SymbolId => u32, |it| it.as_u32(), |it| (it < u32::MAX).then(|| SymbolId::from_u32(it)));
stored_as!(SectionId => u32, |it| it.as_u32(), |it| (it < u32::MAX).then(|| SectionId::from_u32(it)));
stored_as!(Align => u32, |it| it.log2(), |it| (it < u64::BITS).then(|| Align::from_log2(it)));
stored_as!(SectionFlags => u8, |it| it.bits(), SectionFlags::from_bits);
stored_struct!(Structor { priority, function, key });
stored_struct!(ListPart { list, rank, is_reversed });
stored_struct!(Reloc { offset, kind, symbol, addend });
stored_enum!(FunctionList { 0 EarlyConstructors, 1 Constructors, 2 Destructors, });
stored_enum!(SectionRole {
    0 Plain, 1 UnwindTable, 2 RelocatedConstants, 3 DebugInfo, 4 FunctionList(part), 5 StartupFragment,
});
stored_enum!(SectionKind {
    0 Bytes, 1 Zeros, 2 Notes, 3 Constructors, 4 Destructors, 5 EarlyConstructors, 6 Libraries,
});
stored_enum!(Definition { 0 Undefined, 1 At(section, offset), 2 Common(align), });
stored_enum!(SymbolType { 0 Unknown, 1 Function, 2 Variable, 3 ThreadLocal, 4 IndirectFunction, 5 Section, });
stored_enum!(SymbolBinding { 0 Local, 1 Global, 2 Weak, });
stored_enum!(Visibility { 0 Default, 1 Hidden, 2 Protected, });
stored_enum!(RelocKind {
    0 Absolute { bytes }, 1 AbsoluteSigned32, 2 Relative { bytes }, 3 Callee32, 4 Call26, 5 Jump26, 6 Branch19,
    7 Branch14, 8 Literal19, 9 Address21, 10 Page, 11 PageOffset, 12 AccessOffset { scale }, 13 Got(usage),
    14 Tls(part), 15 Foreign(number), 16 ImageRelative32,
});
stored_enum!(GotUse { 0 Relative, 1 Relaxable, 2 RelaxableWithRex, 3 Page, 4 PageOffset, });
stored_enum!(TlsPart {
    0 VariableKey, 1 BlockKey, 2 OffsetInBlock { bytes }, 3 Descriptor, 4 DescriptorPage, 5 DescriptorLoad,
    6 DescriptorAdd, 7 DescriptorCall, 8 OffsetSlot, 9 OffsetSlotPage, 10 OffsetSlotLoad, 11 Offset32,
    12 OffsetHigh12, 13 OffsetLow12, 14 DescriptorSlot, 15 DescriptorSlotPage, 16 DescriptorSlotLoad,
});

// Managed code and source lines.

stored_struct!(Details { managed, lines });
stored_struct!(ManagedCode { symbol, conv, results, tables, unwind, handlers });
stored_struct!(Handler { start, end, landing_pad });
stored_struct!(ManagedTables { stack_maps, faults, barriers, exits, frame_bytes });
stored_struct!(StackMap { offset, conv, roots, bundles, state });
stored_struct!(Root { place, base, ty });
stored_struct!(FaultSite { offset, handler, is_store });
stored_struct!(Bundle { kind, len });
stored_struct!(LineTable { texts, places, rows });
stored_struct!(Place { function, file, line, column, call });
stored_struct!(Row { symbol, offset, place });
stored_enum!(BundleKind { 0 Deopt, 1 Frame, 2 Object, });
stored_enum!(StackMapLocation { 0 Register(number), 1 Memory { register, offset }, 2 Constant(bits), 3 Dead, });
stored_enum!(MachineRegister { 0 General(number), 1 Vector(number), });
stored_enum!(UnwindStep {
    0 FrameAddress { register, offset }, 1 Saved { register, offset }, 2 Restored { register }, 3 ToggleSignedReturn,
    4 Statement(index),
});
stored_enum!(CallConv {
    0 C, 1 Fast, 2 Cold, 3 Tail, 4 PreserveMost, 5 PreserveNone, 6 PreserveAll, 7 Win64, 8 Ghc, 9 Swift,
    10 SysV64, 11 FastTls,
});
stored_enum!(Kind { 0 Void, 1 Int, 2 Ptr, 3 Half, 4 BFloat, 5 Float, 6 Double, 7 X87, 8 Quad, });

/// Its kind, its width or address space, and its lanes if it is a vector.
impl Stored for Type {
    fn write(&self, out: &mut Vec<u8>) {
        self.kind().write(out);
        if self.is_ptr() { self.address_space() } else { self.bits() }.write(out);
        self.is_vector().then(|| self.lanes()).write(out);
    }

    fn read(input: &mut &[u8]) -> Option<Type> {
        let element = match (Kind::read(input)?, u32::read(input)?) {
            (Kind::Void, _) => Type::VOID,
            (Kind::Int, bits @ 1..=Type::MAX_INT_BITS) => Type::int(bits),
            (Kind::Ptr, space @ ..=Type::MAX_ADDRESS_SPACE) => Type::ptr(space),
            (Kind::Int | Kind::Ptr, _) => return None,
            (Kind::Half, _) => Type::F16,
            (Kind::BFloat, _) => Type::BF16,
            (Kind::Float, _) => Type::F32,
            (Kind::Double, _) => Type::F64,
            (Kind::X87, _) => Type::F80,
            (Kind::Quad, _) => Type::F128,
        };
        match Option::<u32>::read(input)? {
            None => Some(element),
            Some(lanes @ 1..=Type::MAX_LANES) => Some(element.vector(lanes)),
            Some(_) => None,
        }
    }
}
