//! Allocated memory whose type changes: as in C, each store gives the bytes its own `!tbaa`.
//!
//! A load with a type reads only what was last stored as that type, or with none.

use graver_ir::Type;

use crate::body::{Body, Val};
use crate::memory::OBJECT_SIZE;
use crate::places::TypedPlace;

/// With the lead of a view, this many of the widest elements fit the allocation.
const MAX_TRIPS: u32 = OBJECT_SIZE / 8 - MAX_LEAD;
const MAX_LEAD: u32 = 2;

/// The allocation as an array of one type.
struct TypedView {
    first: TypedPlace,
    /// Otherwise each iteration accesses the first element.
    advances: bool,
}

impl Body<'_> {
    /// A loop that stores to one allocation through several views.
    pub fn retyping(&mut self) {
        let memory = emit!(self, Type::PTR, "call noalias ptr @malloc(i64 {OBJECT_SIZE})");
        self.fill_buffer(&memory);
        let views: Vec<TypedView> = (0..self.pick(&[2, 2, 3])).map(|_| self.view(&memory)).collect();
        let zero = self.opaque_zero();
        let trips = Val::splat(Type::I64, 1 + self.below(MAX_TRIPS));
        let trips = self.binary("add", &zero, &trips);
        self.repeat(&trips, |body, index| {
            for view in &views {
                body.store_through(view, index);
            }
        });
        self.observe_words(&memory, OBJECT_SIZE / 8);
        self.effect(format_args!("call void @free({memory})"));
    }

    fn view(&mut self, memory: &Val) -> TypedView {
        let (ty, tag) = self.any_scalar_tag();
        let lead = self.pick(&[0, 0, 1, MAX_LEAD]);
        let address = self.offset_by(memory, lead * ty.store_size());
        let first = TypedPlace { address, ty, alignment: ty.store_size(), notes: vec![tag], is_lasting: true };
        TypedView { first: self.twin(&first), advances: !self.one_in(3) }
    }

    fn store_through(&mut self, view: &TypedView, index: &Val) {
        let mut place = view.first.clone();
        if view.advances {
            place.address = emit!(self, Type::PTR, "getelementptr inbounds {}, {}, {index}", place.ty, place.address);
        }
        let value = match self.below(4) {
            0 => Val::new(place.ty, "zeroinitializer"),
            1 => {
                let constant = self.constant(place.ty);
                self.without_nan(constant)
            }
            _ if place.ty.is_float() => self.cast("sitofp", index, place.ty),
            _ => self.resize("zext", index, place.ty),
        };
        self.write(&place, &value);
        if self.one_in(6) {
            let twin = self.twin(&place);
            let held = self.read(&twin);
            self.observe(&held);
        }
    }
}
