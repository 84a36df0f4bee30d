//! Small structs that are copied whole right after stores to their fields. A pass may do that field by field.

use graver_ir::Type;
use rand::seq::SliceRandom;

use crate::body::{Body, Val};
use crate::places::TypedPlace;

const FIELD_TYPES: [Type; 8] = [Type::I8, Type::I16, Type::I32, Type::I32, Type::I64, Type::I64, Type::F32, Type::F64];

struct Field {
    offset: u32,
    /// What is stored to it.
    value: Val,
}

impl Body<'_> {
    /// At least one end of the copy is a new object, so the two never overlap.
    pub fn struct_copy(&mut self) {
        let (mut fields, size) = self.fields();
        let source_is_new = !self.one_in(3);
        let source = self.room_for_struct(size, source_is_new);
        // A new object's other bytes are undefined, and must not get into a buffer.
        let is_cleared = source_is_new && self.one_in(3);
        let is_defined = !source_is_new || is_cleared;
        let is_dense = fields.iter().map(|field| field.value.leaf().store_size()).sum::<u32>() == size;
        let target_is_buffer = source_is_new && (is_defined || is_dense) && self.one_in(2);
        let target = self.room_for_struct(size, !target_is_buffer);
        let view = if self.one_in(2) { self.twin(&target) } else { target.clone() };
        let other_name = (!source_is_new && self.one_in(2)).then(|| self.twin(&source));

        if is_cleared {
            self.effect(format_args!("call void @llvm.memset.p0.i64({}, i8 0, i64 {size}, i1 false)", source.address));
        }
        fields.shuffle(self.random);
        let skipped = usize::from(is_defined && self.one_in(2));
        for field in &fields[skipped..] {
            let place = self.field_of(&source, field);
            self.write(&place, &field.value);
        }
        if let Some(other_name) = other_name {
            self.change_byte(&other_name, size);
        }
        let [to, from] = [&target, &source].map(|end| format!("ptr align {} {:#}", end.alignment, end.address));
        self.effect(format_args!("call void @llvm.memcpy.p0.p0.i64({to}, {from}, i64 {size}, i1 false)"));
        if self.one_in(3) {
            self.change_byte(&source, size);
        }

        if is_defined && self.one_in(2) {
            let whole = self.read(&TypedPlace { ty: Type::int(8 * size), ..view });
            return self.observe(&whole);
        }
        for field in &fields {
            let place = self.field_of(&view, field);
            let copied = self.read(&place);
            self.observe(&copied);
        }
    }

    /// The fields of a struct with C's layout, and its size.
    fn fields(&mut self) -> (Vec<Field>, u32) {
        let mut fields = Vec::new();
        let mut end = 0u32;
        let mut alignment = 1;
        for _ in 0..2 + self.below(3) {
            let ty = self.pick(&FIELD_TYPES);
            let value = self.operand(ty, 0);
            let offset = end.next_multiple_of(ty.store_size());
            fields.push(Field { offset, value: self.without_nan(value) });
            end = offset + ty.store_size();
            alignment = alignment.max(ty.store_size());
        }
        (fields, end.next_multiple_of(alignment))
    }

    /// A new object, or a part of a buffer.
    fn room_for_struct(&mut self, size: u32, is_new: bool) -> TypedPlace {
        let ty = Type::I8.vector(size);
        if !is_new {
            let buffer = self.buffer();
            return self.place_in(&buffer, ty);
        }
        let address = self.alloca(format_args!("[{size} x i8], align 8"));
        TypedPlace { address, ty, alignment: 8, notes: vec![String::new()], is_lasting: false }
    }

    fn field_of(&mut self, whole: &TypedPlace, field: &Field) -> TypedPlace {
        let ty = field.value.leaf();
        let address = self.offset_by(&whole.address, field.offset);
        TypedPlace { address, ty, alignment: whole.alignment.min(ty.store_size()), ..whole.clone() }
    }

    fn change_byte(&mut self, whole: &TypedPlace, size: u32) {
        let byte = Field { offset: self.below(size), value: self.constant(Type::I8) };
        let place = self.field_of(whole, &byte);
        self.write(&place, &byte.value);
    }
}
