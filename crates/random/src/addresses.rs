//! Constants that hold addresses: alone, as integers, in vectors and aggregates, as operands and as initializers.
//!
//! Where a variable lies is open, so an address is observed as its distance from the buffer that it points into.

use graver_ir::Type;
use rand::seq::SliceRandom;

use crate::body::{Body, Val, list};
use crate::memory::{GLOBAL_BUFFERS, OBJECT_SIZE};
use crate::places::TypedPlace;

/// How many pointers `@cells` has.
pub(crate) const CELLS: u32 = 4;
/// The powers of two at which an offset outgrows some target's displacement, relocation or addend.
const OFFSET_LIMITS: [u32; 9] = [12, 20, 23, 24, 31, 31, 31, 32, 47];

/// A type whose leaves are addresses: `ptr`, `i64`, or vectors of them.
enum AddressShape {
    Leaf(Type),
    /// A number between the addresses, which may misalign them in a packed struct.
    Byte,
    Array(Box<AddressShape>, u32),
    Struct {
        fields: Vec<AddressShape>,
        is_packed: bool,
    },
}

impl AddressShape {
    fn members(&self) -> Vec<&AddressShape> {
        match self {
            AddressShape::Leaf(_) | AddressShape::Byte => Vec::new(),
            AddressShape::Array(element, count) => vec![element; *count as usize],
            AddressShape::Struct { fields, .. } => fields.iter().collect(),
        }
    }

    fn spelling(&self) -> String {
        match self {
            AddressShape::Leaf(ty) => ty.to_string(),
            AddressShape::Byte => "i8".into(),
            AddressShape::Array(element, count) => format!("[{count} x {}]", element.spelling()),
            AddressShape::Struct { fields, is_packed } => {
                braced(list(fields.iter().map(AddressShape::spelling)), *is_packed)
            }
        }
    }
}

fn braced(fields: String, is_packed: bool) -> String {
    if is_packed { format!("<{{ {fields} }}>") } else { format!("{{ {fields} }}") }
}

impl Body<'_> {
    /// Null, or an address in a global buffer.
    pub fn address_constant(&mut self) -> Val {
        let name = self.pick(&GLOBAL_BUFFERS);
        let text = match self.below(4) {
            0 => "null".into(),
            1 => format!("getelementptr inbounds (i8, ptr {name}, i64 {})", self.below(OBJECT_SIZE)),
            _ => name.into(),
        };
        Val::new(Type::PTR, text)
    }

    /// A place that holds an [`address_constant`](Self::address_constant).
    pub fn address_cell(&mut self) -> TypedPlace {
        let offset = 8 * self.below(CELLS);
        let address = self.offset_by(&Val::new(Type::PTR, "@cells"), offset);
        TypedPlace { address, ty: Type::PTR, alignment: 8, notes: vec![String::new()], is_lasting: true }
    }

    /// Accesses a global buffer by a constant that lies far from it, and an offset that leads back.
    pub fn distant_offset(&mut self) {
        let ty = self.pick(&[Type::I8, Type::I32, Type::I64]);
        let name = self.pick(&GLOBAL_BUFFERS);
        let offset = 8 * self.below(3);
        let limit = self.pick(&[1i64, -1]) << self.pick(&OFFSET_LIMITS);
        let distance = limit + self.pick(&[-4096, -8, -1, 0, 8]);
        let mut distant = Val::new(Type::PTR, format!("getelementptr (i8, ptr {name}, i64 {distance})"));
        let mut way_back = Val::splat(Type::I64, i64::from(offset) - distance);
        match self.below(4) {
            0 => distant = self.hidden(&distant),
            1 => {
                let zero = self.opaque_zero();
                distant = emit!(self, Type::PTR, "getelementptr {ty}, {distant}, {zero}");
            }
            _ => way_back = self.hidden(&way_back),
        }
        let returned = emit!(self, Type::PTR, "getelementptr i8, {distant}, {way_back}");
        let direct = self.offset_by(&Val::new(Type::PTR, name), offset);
        let mut addresses = [returned, direct];
        addresses.shuffle(self.random);
        let [written, read] = addresses;
        let value = self.operand(ty, 0);
        self.set(&written, &value);
        let loaded = self.get(&read, ty);
        self.observe(&loaded);
    }

    /// For an address, a number that is the same wherever the buffers lie. Any other value as it is.
    pub fn as_number(&mut self, value: Val) -> Val {
        if !value.leaf().is_ptr() {
            return value;
        }
        let bits = self.cast("ptrtoint", &value, Type::I64);
        self.distance_into_buffer(&bits)
    }

    fn distance_into_buffer(&mut self, bits: &Val) -> Val {
        let is_set = self.compare("icmp ne", bits, &Val::splat(Type::I64, 0));
        let mut number = self.cast("zext", &is_set, Type::I64);
        for (index, name) in (1..).zip(GLOBAL_BUFFERS) {
            let distance = self.binary("sub", bits, &Val::new(Type::I64, format!("ptrtoint (ptr {name} to i64)")));
            let is_inside = self.compare("icmp ult", &distance, &Val::splat(Type::I64, OBJECT_SIZE));
            let numbered = self.binary("add", &distance, &Val::splat(Type::I64, index * OBJECT_SIZE));
            number = self.select(&is_inside, &numbered, &number);
        }
        number
    }

    /// Makes a constant of addresses, takes it somewhere, and observes what arrives.
    pub fn constant_addresses(&mut self) {
        let shape = self.shape(2);
        let ty = shape.spelling();
        let constant = self.constant_of(&shape);
        let volatility = if self.one_in(2) { "volatile " } else { "" };
        let arrived = match self.below(5) {
            0 => constant,
            1 => {
                let condition = self.condition(Type::I1, 1);
                let other = self.constant_of(&shape);
                self.named(&format!("select {condition}, {ty} {constant}, {ty} {other}"))
            }
            2 => {
                let variable = self.alloca(&ty);
                self.effect(format_args!("store {volatility}{ty} {constant}, {variable}"));
                self.named(&format!("load {volatility}{ty}, {variable}"))
            }
            _ => {
                let kind = self.pick(&["global", "constant", "internal global", "private constant"]);
                let variable = self.shared.variable(&format!("{kind} {ty} {constant}"));
                self.named(&format!("load {volatility}{ty}, ptr {variable}"))
            }
        };
        self.observe_addresses(&shape, arrived);
    }

    fn shape(&mut self, depth: u32) -> AddressShape {
        let leaf = self.pick(&[Type::PTR, Type::PTR, Type::I64]);
        match self.below(if depth == 0 { 4 } else { 6 }) {
            0 | 1 => AddressShape::Leaf(leaf),
            2 | 3 => AddressShape::Leaf(leaf.vector(self.pick(&[1, 2, 2, 3, 4]))),
            4 => AddressShape::Array(Box::new(self.shape(depth - 1)), 1 + self.below(2)),
            _ => {
                let count = 1 + self.below(3);
                let fields =
                    (0..count).map(|_| if self.one_in(4) { AddressShape::Byte } else { self.shape(depth - 1) });
                AddressShape::Struct { fields: fields.collect(), is_packed: self.one_in(4) }
            }
        }
    }

    fn constant_of(&mut self, shape: &AddressShape) -> String {
        let mut members = Vec::new();
        for member in shape.members() {
            members.push(format!("{} {}", member.spelling(), self.constant_of(member)));
        }
        match *shape {
            AddressShape::Byte => self.int_literal(8),
            AddressShape::Leaf(ty) if !ty.is_vector() => self.address_as(ty).name,
            AddressShape::Leaf(ty) if self.one_in(4) => format!("splat ({})", self.address_as(ty.element())),
            AddressShape::Leaf(ty) => format!("<{}>", list((0..ty.lanes()).map(|_| self.address_as(ty.element())))),
            AddressShape::Array(..) => format!("[{}]", list(members)),
            AddressShape::Struct { is_packed, .. } => braced(list(members), is_packed),
        }
    }

    fn address_as(&mut self, ty: Type) -> Val {
        let address = self.address_constant();
        if ty.is_ptr() { address } else { Val::new(ty, format!("ptrtoint ({address} to i64)")) }
    }

    fn observe_addresses(&mut self, shape: &AddressShape, value: String) {
        match *shape {
            AddressShape::Byte => self.observe(&Val::new(Type::I8, value)),
            AddressShape::Leaf(ty) if ty.is_vector() => {
                for lane in 0..ty.lanes() {
                    let mut index = Val::splat(Type::I64, lane);
                    if self.one_in(3) {
                        let zero = self.opaque_zero();
                        index = self.binary("add", &zero, &index);
                    }
                    let element = self.named(&format!("extractelement {ty} {value}, {index}"));
                    self.observe_addresses(&AddressShape::Leaf(ty.element()), element);
                }
            }
            AddressShape::Leaf(ty) => {
                let bits = self.cast("ptrtoint", &Val::new(ty, value), Type::I64);
                let number = self.distance_into_buffer(&bits);
                self.observe(&number);
            }
            AddressShape::Array(..) | AddressShape::Struct { .. } => {
                for (position, member) in shape.members().into_iter().enumerate() {
                    let part = self.named(&format!("extractvalue {} {value}, {position}", shape.spelling()));
                    self.observe_addresses(member, part);
                }
            }
        }
    }
}
