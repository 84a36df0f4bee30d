//! A state's values, as the runtime reads them.

use graver_ir::{Bundle, BundleKind, Type};

/// What the runtime needs to go on without a frame of generated code.
#[derive(Clone, PartialEq, Debug, Default)]
#[non_exhaustive]
pub struct State {
    /// The function's own frame, and then each that was inlined in the one before. An LLVM `"deopt"` bundle is one
    /// frame, whose method and position are zero.
    pub frames: Vec<VirtualFrame>,
    /// The objects that the optimizer never allocated, and the runtime now must.
    pub objects: Vec<VirtualObject>,
}

/// One activation of a method.
#[derive(Clone, PartialEq, Debug)]
#[non_exhaustive]
pub struct VirtualFrame {
    /// As the front end numbered it.
    pub method: u64,
    /// As the front end numbered it.
    pub position: u64,
    /// The value of each virtual register.
    pub registers: Vec<Slot>,
}

/// An object that is yet to be allocated.
#[derive(Clone, PartialEq, Debug)]
#[non_exhaustive]
pub struct VirtualObject {
    /// Those of the operation that would have allocated it.
    pub arguments: Vec<Slot>,
    /// The offset and the value of each field that may not be zero.
    pub fields: Vec<(u64, Slot)>,
}

/// A value in a state.
#[derive(Clone, Copy, PartialEq, Debug)]
#[non_exhaustive]
pub enum Slot {
    /// Nothing will read it.
    Dead,
    /// An integer, zero-extended.
    Int {
        /// Its width: 1, 8, 16, 32 or 64.
        bits: u32,
        /// Its value.
        value: u64,
    },
    /// A binary32.
    F32(f32),
    /// A binary64.
    F64(f64),
    /// An address that the collector doesn't know.
    Pointer(u64),
    /// The address of an object, or null.
    Reference(u64),
    /// A dynamic value.
    Dynamic(u64),
    /// A reference to this one of [`State::objects`].
    Object(usize),
}

impl Slot {
    fn new((ty, bits): (Type, Option<u64>)) -> Slot {
        let Some(bits) = bits else { return Slot::Dead };
        match ty {
            Type::F32 => Slot::F32(f32::from_bits(bits as u32)),
            Type::F64 => Slot::F64(f64::from_bits(bits)),
            Type::REFERENCE => Slot::Reference(bits),
            Type::DYNAMIC => Slot::Dynamic(bits),
            Type::VIRTUAL_OBJECT => Slot::Object(bits as usize),
            _ if ty.is_ptr() => Slot::Pointer(bits),
            _ => Slot::Int { bits: ty.bits(), value: bits & graver_ir::low_mask(ty.bits()) },
        }
    }

    /// The value's bits, zero-extended: zero if it is dead, and the number of an object that is yet to be allocated.
    pub fn bits(self) -> u64 {
        match self {
            Slot::Dead => 0,
            Slot::F32(value) => value.to_bits().into(),
            Slot::F64(value) => value.to_bits(),
            Slot::Int { value, .. } | Slot::Pointer(value) | Slot::Reference(value) | Slot::Dynamic(value) => value,
            Slot::Object(number) => number as u64,
        }
    }
}

impl State {
    pub(super) fn new(bundles: &[Bundle], values: impl Iterator<Item = (Type, Option<u64>)>) -> State {
        let mut state = State::default();
        let mut slots = values.map(Slot::new);
        for bundle in bundles {
            let mut own = slots.by_ref().take(bundle.len as usize);
            let mut number = || if bundle.kind == BundleKind::Deopt { 0 } else { own.next().map_or(0, Slot::bits) };
            if bundle.kind == BundleKind::Object {
                let count = number() as usize;
                let arguments = own.by_ref().take(count).collect();
                let mut fields = Vec::new();
                while let (Some(offset), Some(value)) = (own.next(), own.next()) {
                    fields.push((offset.bits(), value));
                }
                state.objects.push(VirtualObject { arguments, fields });
            } else {
                let method = number();
                let position = number();
                state.frames.push(VirtualFrame { method, position, registers: own.collect() });
            }
        }
        state
    }
}
