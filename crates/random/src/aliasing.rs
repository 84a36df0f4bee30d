//! Metadata about aliasing that is true by construction: `!tbaa` with struct paths, and alias scopes.
//!
//! `@typed` is an array of two structs, each of which holds two smaller ones. A field is only ever accessed as its own
//! type, but by any of the paths that C could take to it.

use graver_ir::Type;
use rand::seq::SliceRandom;

use crate::body::{Body, Val, list};
use crate::memory::GLOBAL_BUFFERS;
use crate::places::TypedPlace;

/// The scalar types of the source language. Some differ only in name.
pub(crate) const SCALARS: [(Type, &str); 7] = [
    (Type::I16, "short"),
    (Type::I32, "int"),
    (Type::I32, "enum"),
    (Type::I64, "long"),
    (Type::I64, "long long"),
    (Type::F32, "float"),
    (Type::F64, "double"),
];
/// Every field has this much room.
const FIELD_SIZE: u32 = 8;
const OUTER_SIZE: u32 = 64;
/// Where the outer struct has its inner ones, and where its own scalars.
const INNER_OFFSETS: [u32; 2] = [8, 24];
const SCALAR_OFFSETS: [u32; 3] = [0, 40, 48];

/// The scalar type of each field, by its place in [`SCALARS`].
pub(crate) struct FieldTypes {
    pub inner: [usize; 2],
    pub outer: [usize; 3],
}

impl Body<'_> {
    fn char_type(&mut self) -> String {
        let root = self.shared.node("!\"root\"");
        self.shared.node(&format!("!\"char\", {root}, i64 0"))
    }

    fn scalar_type(&mut self, scalar: usize) -> String {
        let parent = self.char_type();
        let (_, name) = SCALARS[scalar];
        self.shared.node(&format!("!\"{name}\", {parent}, i64 0"))
    }

    fn struct_type(&mut self, name: &str, mut fields: Vec<(u32, String)>) -> String {
        fields.sort();
        let fields = list(fields.iter().map(|(offset, ty)| format!("{ty}, i64 {offset}")));
        self.shared.node(&format!("!\"{name}\", {fields}"))
    }

    fn inner_type(&mut self) -> String {
        let scalars = self.palette.field_types.inner.map(|scalar| self.scalar_type(scalar));
        self.struct_type("inner", [0, FIELD_SIZE].into_iter().zip(scalars).collect())
    }

    fn outer_type(&mut self) -> String {
        let scalars = self.palette.field_types.outer.map(|scalar| self.scalar_type(scalar));
        let mut fields: Vec<_> = SCALAR_OFFSETS.into_iter().zip(scalars).collect();
        fields.extend(INNER_OFFSETS.map(|offset| (offset, self.inner_type())));
        self.struct_type("outer", fields)
    }

    fn tag(&mut self, base: &str, accessed: &str, offset: u32) -> String {
        format!(", !tbaa {}", self.shared.node(&format!("{base}, {accessed}, i64 {offset}")))
    }

    /// A type, with the metadata of an access through a plain pointer to it.
    pub fn any_scalar_tag(&mut self) -> (Type, String) {
        let scalar = self.below(SCALARS.len() as u32) as usize;
        let node = self.scalar_type(scalar);
        let (ty, _) = SCALARS[scalar];
        (ty, self.tag(&node, &node, 0))
    }

    /// A field of `@typed`, through a pointer that says nothing about it.
    pub fn typed_field(&mut self) -> TypedPlace {
        let field_types = &self.palette.field_types;
        let field = self.below(7) as usize;
        let (scalar, offset, inner_offset) = match field.checked_sub(SCALAR_OFFSETS.len()) {
            None => (field_types.outer[field], SCALAR_OFFSETS[field], None),
            Some(nested) => {
                let inner_offset = (nested % 2) as u32 * FIELD_SIZE;
                (field_types.inner[nested % 2], INNER_OFFSETS[nested / 2] + inner_offset, Some(inner_offset))
            }
        };
        let accessed = self.scalar_type(scalar);
        let outer = self.outer_type();
        let mut notes = vec![self.tag(&outer, &accessed, offset), self.tag(&accessed, &accessed, 0)];
        if let Some(inner_offset) = inner_offset {
            let inner = self.inner_type();
            notes.push(self.tag(&inner, &accessed, inner_offset));
        }
        if self.one_in(4) {
            // This is how clang describes a member of a union.
            let char = self.char_type();
            notes.push(self.tag(&char, &char, 0));
        }
        if self.one_in(2) {
            notes = vec![self.pick(&notes)];
        }
        let start = emit!(self, Type::PTR, "load volatile ptr, ptr @typed.address");
        let offset = offset + self.pick(&[0, 0, 0, OUTER_SIZE]);
        let address = emit!(self, Type::PTR, "getelementptr inbounds i8, {start}, i64 {offset}");
        let (ty, _) = SCALARS[scalar];
        TypedPlace { address, ty, alignment: ty.store_size(), notes, is_lasting: true }
    }

    /// Statements over two buffers that are declared to be apart. Which is which may change from one time to the next,
    /// so the scopes hold only within one.
    pub fn alias_scopes(&mut self, nesting: u32) {
        let mut distinct = self.scope.exclusive.clone();
        distinct.extend(GLOBAL_BUFFERS.map(|name| Val::new(Type::PTR, name)));
        distinct.shuffle(self.random);
        let is_swapped = self.condition(Type::I1, 1);
        let buffers = [0, 1].map(|side| self.select(&is_swapped, &distinct[1 - side], &distinct[side]));
        let domain = self.shared.distinct_node("");
        let scopes = [0, 1].map(|_| self.declare_scope(&domain));
        self.nested(|body| {
            for (side, buffer) in buffers.iter().enumerate() {
                let own = &scopes[side];
                let other = &scopes[1 - side];
                body.scope.annotated.push((buffer.clone(), format!(", !alias.scope {own}, !noalias {other}")));
                body.keep(buffer.clone());
            }
            let places = buffers.iter().map(|buffer| body.place_in(buffer, Type::I32)).collect();
            let count = 2 + body.below(4);
            body.focus_on(places, |body| body.statements(count, nesting));
        });
    }

    /// Two places that are declared to be apart. They may be the same, but then a call fails before the second claim.
    pub fn scopes_across_failure(&mut self, nesting: u32) {
        if !self.can_fail() {
            return self.attempt(nesting, |body| body.scopes_across_failure(nesting));
        }
        let buffer = if self.one_in(4) { self.buffer() } else { self.local_buffer() };
        let indices = [(); 2].map(|()| Val::splat(Type::I64, self.below(2)));
        let indices = [indices[0].clone(), self.hidden(&indices[1])];
        let is_same = self.compare("icmp eq", &indices[0], &indices[1]);
        let [late, early] = indices.map(|index| {
            let address = emit!(self, Type::PTR, "getelementptr inbounds i32, {buffer}, {index}");
            TypedPlace { address, ty: Type::I32, alignment: 4, notes: vec![String::new()], is_lasting: false }
        });
        let domain = self.shared.distinct_node("");
        let scope = self.declare_scope(&domain);
        let mut claims = ["alias.scope", "noalias"].map(|kind| vec![format!(", !{kind} {scope}")]);
        claims.shuffle(self.random);
        let [late_claim, early_claim] = claims;

        self.overwrite(&late);
        let code = self.read(&TypedPlace { notes: early_claim, ..early.clone() });
        self.fail_if(&is_same, &code);
        self.overwrite(&TypedPlace { notes: late_claim, ..late });
        let last = self.read(&early);
        self.observe(&last);
    }

    /// Starts a new scope, and gives the list that holds only it.
    fn declare_scope(&mut self, domain: &str) -> String {
        let scope = self.shared.distinct_node(&format!(", {domain}"));
        let list = self.shared.node(&scope);
        self.effect(format_args!("call void @llvm.experimental.noalias.scope.decl(metadata {list})"));
        list
    }

    /// The metadata that an access to a buffer may end with.
    pub fn notes_on(&self, buffer: &Val) -> String {
        let found = self.scope.annotated.iter().find(|(annotated, _)| annotated == buffer);
        found.map(|(_, notes)| notes.clone()).unwrap_or_default()
    }
}
