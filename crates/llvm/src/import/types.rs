//! LLVM's types, and their layouts.

use std::fmt::Write;
use std::hash::BuildHasher;

use graver_ir::{Align, AllocSize, Diagnostic, Loc, Type};
use hashbrown::HashTable;
use rustc_hash::FxBuildHasher;

use super::data_layout::DataLayout;
use super::{Result, Span};
use crate::limits::{MAX_LEAVES, MAX_NESTING};

/// A type of the input. Equal types are equal values.
#[derive(Clone, Copy, PartialEq, Eq, Hash, Debug)]
pub enum LlvmType {
    /// A type that the graph has too, `void` included.
    Value(Type),
    Aggregate(u32),
    Function(u32),
    Label,
    Metadata,
}

impl Default for LlvmType {
    fn default() -> LlvmType {
        LlvmType::VOID
    }
}

impl LlvmType {
    pub const VOID: LlvmType = LlvmType::Value(Type::VOID);
    pub const PTR: LlvmType = LlvmType::Value(Type::PTR);
    /// What holds a `token`. Only intrinsics take those, and the ones that graver knows need just their identity.
    pub const TOKEN_BITS: Type = Type::I8;
    pub const TOKEN: LlvmType = LlvmType::Value(LlvmType::TOKEN_BITS);

    #[inline]
    pub fn int(bits: u64, loc: Loc) -> Result<LlvmType> {
        if (1..=Type::MAX_INT_BITS.into()).contains(&bits) {
            return Ok(LlvmType::Value(Type::int(bits as u32)));
        }
        match bits {
            0 => Err(Diagnostic::new(loc, "an integer must have at least one bit")),
            _ => Err(Diagnostic::unsupported(loc, format!("an integer of more than {} bits", Type::MAX_INT_BITS))),
        }
    }

    pub fn pointer(address_space: u64, loc: Loc) -> Result<LlvmType> {
        // On x86, pointers into these two spaces have 32 bits.
        if address_space > Type::MAX_ADDRESS_SPACE.into() || matches!(address_space, 270 | 271) {
            return Err(Diagnostic::unsupported(loc, format!("address space {address_space}")));
        }
        Ok(LlvmType::Value(Type::ptr(address_space as u32)))
    }

    /// The distance between the lanes of a vector. Unlike an array's elements, they have no padding.
    #[inline]
    pub fn lane_stride(self) -> Option<u64> {
        match self {
            LlvmType::Value(ty) if ty.is_vector() => Some(ty.element().store_size().into()),
            _ => None,
        }
    }

    pub fn vector(element: LlvmType, lanes: u64, loc: Loc) -> Result<LlvmType> {
        match element {
            _ if lanes == 0 => Err(Diagnostic::new(loc, "a vector must have at least one lane")),
            _ if lanes > Type::MAX_LANES.into() => {
                Err(Diagnostic::unsupported(loc, format!("a vector of more than {} lanes", Type::MAX_LANES)))
            }
            LlvmType::Value(ty) if ty != Type::VOID && !ty.is_vector() => Ok(LlvmType::Value(ty.vector(lanes as u32))),
            _ => Err(Diagnostic::new(loc, "a vector's lanes must be integers, floating-point numbers or pointers")),
        }
    }
}

/// What a compound type makes of its members.
#[derive(Clone, Copy, PartialEq, Eq, Hash, Debug)]
pub enum CompoundKind {
    Opaque,
    /// So many of its one member.
    Array(u64),
    Struct {
        is_packed: bool,
    },
    /// The result, then the parameters.
    Function {
        is_variadic: bool,
    },
}

#[derive(Clone, Copy, Debug)]
pub struct TypeLayout {
    /// With padding: the distance between two in an array.
    pub size: u64,
    pub align: Align,
    /// Saturates.
    pub leaves: u32,
    pub arrays: Arrays,
    depth: u32,
}

/// The sizes of the largest arrays in a type, by which a stack protector judges it. They saturate.
#[derive(Clone, Copy, Default, Debug)]
pub struct Arrays {
    pub of_anything: Option<u32>,
    pub of_bytes: Option<u32>,
}

impl Arrays {
    fn max(self, other: Arrays) -> Arrays {
        Arrays { of_anything: self.of_anything.max(other.of_anything), of_bytes: self.of_bytes.max(other.of_bytes) }
    }
}

#[derive(Clone, Copy)]
enum Measured {
    NotYet,
    Unsized,
    TooDeep,
    Sized(TypeLayout),
}

#[derive(Clone)]
struct Compound {
    form: CompoundKind,
    members: Span,
    layout: Measured,
}

#[derive(Clone, Copy)]
pub struct FunctionType<'t> {
    pub result: LlvmType,
    pub params: &'t [LlvmType],
    pub is_variadic: bool,
}

/// Where a member lies in its aggregate.
#[derive(Clone, Copy)]
pub struct AggregateMember {
    pub ty: LlvmType,
    pub offset: u64,
    pub first_leaf: u32,
}

#[derive(Clone, Default)]
pub struct Types {
    pub(super) data_layout: DataLayout,
    compounds: Vec<Compound>,
    members: Vec<LlvmType>,
    /// Parallel to `members`: each field's offset and first leaf.
    places: Vec<(u64, u32)>,
    literals: HashTable<u32>,
    /// Every named struct has its body, so layouts are known.
    is_sealed: bool,
}

impl Types {
    /// The type without a name that has this form and these members.
    pub fn literal(&mut self, form: CompoundKind, members: &[LlvmType]) -> LlvmType {
        let id = self.literal_id(form, members);
        if matches!(form, CompoundKind::Function { .. }) { LlvmType::Function(id) } else { LlvmType::Aggregate(id) }
    }

    pub fn literal_id(&mut self, form: CompoundKind, members: &[LlvmType]) -> u32 {
        let hash = FxBuildHasher.hash_one((form, members));
        if let Some(&id) = self.literals.find(hash, |&id| self.parts(id) == (form, members)) {
            return id;
        }
        let id = self.add_opaque();
        self.define(id, form, members);
        let Types { compounds, members, literals, .. } = self;
        literals.insert_unique(hash, id, |&other| {
            let compound = &compounds[other as usize];
            FxBuildHasher.hash_one((compound.form, compound.members.of(members)))
        });
        if self.is_sealed {
            self.compounds[id as usize].layout = self.measure(id);
        }
        id
    }

    /// A named struct, which differs from every other type.
    pub fn add_opaque(&mut self) -> u32 {
        self.compounds.push(Compound {
            form: CompoundKind::Opaque,
            members: Span::default(),
            layout: Measured::NotYet,
        });
        self.compounds.len() as u32 - 1
    }

    pub fn define(&mut self, id: u32, form: CompoundKind, members: &[LlvmType]) {
        let members = Span::append(&mut self.members, members);
        self.places.resize(self.members.len(), (0, 0));
        self.compounds[id as usize] = Compound { form, members, layout: Measured::NotYet };
    }

    /// Lays out every type. Those that are made later are laid out at once.
    pub fn seal(&mut self) {
        // Members first, without recursion. A type is entered, and then left once its members are measured.
        let mut stack: Vec<(u32, bool)> = (0..self.compounds.len() as u32).rev().map(|id| (id, false)).collect();
        while let Some((id, is_left)) = stack.pop() {
            if is_left {
                self.compounds[id as usize].layout = self.measure(id);
            } else if matches!(self.compounds[id as usize].layout, Measured::NotYet) {
                // A type that contains itself meets this mark, and so stays unsized.
                self.compounds[id as usize].layout = Measured::Unsized;
                stack.push((id, true));
                for &member in self.members_of(id) {
                    if let LlvmType::Aggregate(member) = member {
                        stack.push((member, false));
                    }
                }
            }
        }
        self.is_sealed = true;
    }

    /// Its members have been measured.
    fn measure(&mut self, id: u32) -> Measured {
        match self.lay_out(id) {
            Some(layout) if layout.depth <= MAX_NESTING => Measured::Sized(layout),
            Some(_) => Measured::TooDeep,
            None if self.members_of(id).iter().any(|&member| self.is_too_deep(member)) => Measured::TooDeep,
            None => Measured::Unsized,
        }
    }

    fn is_too_deep(&self, ty: LlvmType) -> bool {
        matches!(ty, LlvmType::Aggregate(id) if matches!(self.compounds[id as usize].layout, Measured::TooDeep))
    }

    fn lay_out(&mut self, id: u32) -> Option<TypeLayout> {
        let Compound { form, members, .. } = self.compounds[id as usize];
        match form {
            CompoundKind::Array(count) => {
                let element_type = self.members[members.start as usize];
                let element = self.known_layout(element_type)?;
                let size = element.size.checked_mul(count)?;
                let leaves = element.leaves.saturating_mul(count.try_into().unwrap_or(u32::MAX));
                let bytes = Some(size.try_into().unwrap_or(u32::MAX));
                let of_bytes = if element_type == LlvmType::Value(Type::I8) { bytes } else { None };
                let arrays = element.arrays.max(Arrays { of_anything: bytes, of_bytes });
                Some(TypeLayout { size, align: element.align, leaves, arrays, depth: element.depth + 1 })
            }
            CompoundKind::Struct { is_packed } => {
                let mut whole =
                    TypeLayout { size: 0, align: Align::BYTE, leaves: 0, arrays: Arrays::default(), depth: 1 };
                for index in members.range() {
                    let field = self.known_layout(self.members[index])?;
                    let align = if is_packed { Align::BYTE } else { field.align };
                    let offset = whole.size.checked_next_multiple_of(align.bytes())?;
                    self.places[index] = (offset, whole.leaves);
                    whole = TypeLayout {
                        size: offset.checked_add(field.size)?,
                        align: whole.align.max(align),
                        leaves: whole.leaves.saturating_add(field.leaves),
                        arrays: whole.arrays.max(field.arrays),
                        depth: whole.depth.max(field.depth + 1),
                    };
                }
                Some(TypeLayout { size: whole.size.checked_next_multiple_of(whole.align.bytes())?, ..whole })
            }
            CompoundKind::Opaque | CompoundKind::Function { .. } => None,
        }
    }

    #[inline]
    pub fn known_layout(&self, ty: LlvmType) -> Option<TypeLayout> {
        match ty {
            LlvmType::Value(ty) if ty != Type::VOID => {
                let align = self.data_layout.align_of(ty);
                let size = (u64::from(ty.store_size()) + align.bytes() - 1) & !(align.bytes() - 1);
                Some(TypeLayout { size, align, leaves: 1, arrays: Arrays::default(), depth: 0 })
            }
            LlvmType::Aggregate(id) => match self.compounds[id as usize].layout {
                Measured::Sized(layout) => Some(layout),
                _ => None,
            },
            _ => None,
        }
    }

    #[inline]
    pub fn layout(&self, ty: LlvmType, loc: Loc) -> Result<TypeLayout> {
        self.known_layout(ty).ok_or_else(|| self.has_no_size(ty, loc))
    }

    #[cold]
    fn has_no_size(&self, ty: LlvmType, loc: Loc) -> Diagnostic {
        if self.is_too_deep(ty) {
            return Diagnostic::unsupported(loc, format!("a type that nests more than {MAX_NESTING} deep"));
        }
        let error = Diagnostic::new(loc, format!("`{}` has no size", self.name(ty)));
        match ty {
            LlvmType::Aggregate(_) => {
                error.with_help("a type has none if it is opaque, contains itself or is too large")
            }
            _ => error,
        }
    }

    fn members_of(&self, id: u32) -> &[LlvmType] {
        self.compounds[id as usize].members.of(&self.members)
    }

    #[inline]
    fn parts(&self, id: u32) -> (CompoundKind, &[LlvmType]) {
        let compound = &self.compounds[id as usize];
        (compound.form, compound.members.of(&self.members))
    }

    #[inline]
    pub fn function(&self, id: u32) -> FunctionType<'_> {
        let (form, members) = self.parts(id);
        FunctionType {
            result: members[0],
            params: &members[1..],
            is_variadic: form == CompoundKind::Function { is_variadic: true },
        }
    }

    /// How many fields, elements or lanes a type has.
    pub fn member_count(&self, ty: LlvmType) -> Option<u64> {
        match ty {
            LlvmType::Value(ty) => ty.is_vector().then(|| ty.lanes().into()),
            LlvmType::Aggregate(id) => match self.parts(id) {
                (CompoundKind::Array(count), _) => Some(count),
                (CompoundKind::Struct { .. }, fields) => Some(fields.len() as u64),
                _ => None,
            },
            _ => None,
        }
    }

    /// A field or an element of a sized aggregate.
    #[inline]
    pub fn member(&self, ty: LlvmType, index: u64) -> Option<AggregateMember> {
        let LlvmType::Aggregate(id) = ty else { return None };
        let Compound { form, members, layout: Measured::Sized(_) } = self.compounds[id as usize] else { return None };
        match form {
            CompoundKind::Array(count) if index < count => {
                let ty = self.members[members.start as usize];
                let TypeLayout { size, leaves, .. } = self.known_layout(ty)?;
                Some(AggregateMember { ty, offset: size * index, first_leaf: leaves.saturating_mul(index as u32) })
            }
            CompoundKind::Struct { .. } if index < members.range().len() as u64 => {
                let at = members.start as usize + index as usize;
                let (offset, first_leaf) = self.places[at];
                Some(AggregateMember { ty: self.members[at], offset, first_leaf })
            }
            _ => None,
        }
    }

    /// What an index that need not be constant steps over in an array or a vector.
    #[inline]
    pub fn element(&self, ty: LlvmType) -> Option<LlvmType> {
        match ty {
            LlvmType::Value(ty) if ty.is_vector() => Some(LlvmType::Value(ty.element())),
            LlvmType::Aggregate(id) => match self.parts(id) {
                (CompoundKind::Array(_), &[element]) => Some(element),
                _ => None,
            },
            _ => None,
        }
    }

    /// How many values of the graph stand for one of this type.
    #[inline]
    pub fn leaf_count(&self, ty: LlvmType, loc: Loc) -> Result<usize> {
        match ty {
            LlvmType::Value(ty) => Ok(usize::from(ty != Type::VOID)),
            _ => match self.layout(ty, loc)?.leaves {
                leaves @ ..=MAX_LEAVES => Ok(leaves as usize),
                _ => Err(Diagnostic::unsupported(loc, format!("a value with more than {MAX_LEAVES} scalars in it"))),
            },
        }
    }

    /// Renumbers an `allocsize`, which counts the input's arguments, to count their leaves. `None` for too many.
    pub(super) fn alloc_size_in_leaves(&self, size: AllocSize, args: &[LlvmType]) -> Option<AllocSize> {
        let first_leaf = |position: u8| {
            let earlier = args.iter().take(position.into()).filter_map(|&ty| self.known_layout(ty));
            let leaves: u64 = earlier.map(|layout| u64::from(layout.leaves)).sum();
            u8::try_from(leaves).ok()
        };
        let count = match size.count {
            Some(position) => Some(first_leaf(position)?),
            None => None,
        };
        Some(AllocSize { bytes: first_leaf(size.bytes)?, count })
    }

    /// Visits each leaf's type and offset, in order.
    #[inline]
    pub fn for_each_leaf(&self, ty: LlvmType, loc: Loc, mut visit: impl FnMut(Type, u64)) -> Result<()> {
        match ty {
            LlvmType::VOID => {}
            LlvmType::Value(ty) => visit(ty, 0),
            _ => {
                self.leaf_count(ty, loc)?;
                self.visit_leaves(ty, 0, &mut visit);
            }
        }
        Ok(())
    }

    fn visit_leaves(&self, ty: LlvmType, offset: u64, visit: &mut dyn FnMut(Type, u64)) {
        if let LlvmType::Value(ty) = ty {
            visit(ty, offset);
        } else if self.known_layout(ty).is_some_and(|layout| layout.leaves > 0) {
            for member in (0..).map_while(|index| self.member(ty, index)) {
                self.visit_leaves(member.ty, offset + member.offset, visit);
            }
        }
    }

    /// The type as LLVM spells it, abridged.
    pub fn name(&self, ty: LlvmType) -> String {
        let mut name = String::new();
        self.write_name(&mut name, ty, 0).expect("a string takes any text");
        name
    }

    fn write_name(&self, out: &mut String, ty: LlvmType, depth: u32) -> std::fmt::Result {
        let id = match ty {
            LlvmType::Value(ty) => return write!(out, "{ty}"),
            LlvmType::Label => return out.write_str("label"),
            LlvmType::Metadata => return out.write_str("metadata"),
            _ if depth > 2 => return out.write_str("..."),
            LlvmType::Aggregate(id) | LlvmType::Function(id) => id,
        };
        let (open, members, close) = match self.parts(id) {
            (CompoundKind::Opaque, _) => return out.write_str("opaque"),
            (CompoundKind::Array(count), element) => (format!("[{count} x "), element, "]"),
            (CompoundKind::Struct { is_packed: true }, fields) => ("<{ ".into(), fields, " }>"),
            (CompoundKind::Struct { is_packed: false }, fields) => ("{ ".into(), fields, " }"),
            (CompoundKind::Function { .. }, members) => {
                self.write_name(out, members[0], depth + 1)?;
                (" (".into(), &members[1..], ")")
            }
        };
        out.write_str(&open)?;
        for (index, &member) in members.iter().enumerate() {
            out.write_str(if index == 0 { "" } else { ", " })?;
            if index == 6 {
                out.write_str("...")?;
                break;
            }
            self.write_name(out, member, depth + 1)?;
        }
        out.write_str(close)
    }

    #[cold]
    pub fn mismatch(&self, what: &str, found: LlvmType, expected: LlvmType, loc: Loc) -> Diagnostic {
        Diagnostic::new(loc, format!("{what} has type `{}`, not `{}`", self.name(found), self.name(expected)))
    }
}
