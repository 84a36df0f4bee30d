//! Runs of accesses to the same few places, which is what the memory passes feed on.
//!
//! While a [`Focus`] is set, most statements access one of its places, in whatever branches, loops and handlers they
//! come to lie. Some loads make promises that may be false, and some accesses never run.

use graver_ir::Type;

use crate::body::{Body, Val};
use crate::memory::suits_buffers;
use crate::palette::Feature;

/// Initialized memory that may be read and written as `ty`.
#[derive(Clone)]
pub(crate) struct TypedPlace {
    pub address: Val,
    pub ty: Type,
    pub alignment: u32,
    /// An access ends with any one of these lists of metadata.
    pub notes: Vec<String>,
    /// It is certainly outside this function's frame.
    pub is_lasting: bool,
}

#[derive(Clone, Copy)]
enum Touch {
    Load,
    Store,
    Update,
    PromisingLoad,
    Borrow,
}

#[derive(Clone)]
pub(crate) struct Focus {
    pub places: Vec<TypedPlace>,
    /// The kinds of access to choose from, some of them many times over.
    touches: Vec<Touch>,
    /// The `!range` of most loads that have one.
    range: (i32, i32),
}

impl Body<'_> {
    /// A few statements about new places.
    pub fn revisit(&mut self, nesting: u32) {
        let places = (0..self.pick(&[1, 1, 2, 3])).map(|_| self.any_place()).collect();
        self.focus_on(places, |body| {
            for _ in 0..3 + body.below(4) {
                body.statement(nesting);
            }
        });
    }

    pub fn focus_on(&mut self, places: Vec<TypedPlace>, inside: impl FnOnce(&mut Self)) {
        let mut touches = vec![Touch::Load];
        for touch in [Touch::Load, Touch::Store, Touch::Update] {
            touches.extend(std::iter::repeat_n(touch, self.pick(&[0, 0, 1, 2])));
        }
        if self.palette.has(Feature::Promises) {
            touches.extend(std::iter::repeat_n(Touch::PromisingLoad, self.pick(&[0, 2, 4])));
        }
        if self.one_in(if self.palette.has(Feature::AliasTypes) { 2 } else { 3 }) {
            touches.push(Touch::Borrow);
        }
        let range = self.any_range();
        self.nested(|body| {
            body.scope.focus = Some(Focus { places, touches, range });
            inside(body);
        });
    }

    pub fn any_place(&mut self) -> TypedPlace {
        if self.palette.has(Feature::AliasTypes) && !self.one_in(3) {
            return self.typed_field();
        }
        if self.palette.has(Feature::Promises) && self.one_in(5) {
            return self.address_cell();
        }
        let ty = if self.one_in(4) { self.palette.leaf(self.random) } else { self.palette.int(self.random) };
        let buffer = self.buffer();
        self.place_in(&buffer, if suits_buffers(ty) { ty } else { Type::I32 })
    }

    pub fn place_in(&mut self, buffer: &Val, ty: Type) -> TypedPlace {
        let (address, alignment) = self.address_in(buffer, ty.store_size(), 1);
        TypedPlace {
            address,
            ty,
            alignment,
            notes: vec![self.notes_on(buffer)],
            is_lasting: self.scope.is_lasting(buffer),
        }
    }

    /// One access to a place of the focus, if there is one.
    pub fn touch(&mut self) {
        let Some(focus) = self.scope.focus.clone() else { return };
        let mut place = if self.one_in(2) { focus.places[0].clone() } else { self.pick(&focus.places) };
        if self.one_in(5) {
            place = self.twin(&place);
        }
        match self.pick(&focus.touches) {
            Touch::PromisingLoad if !place.ty.is_float() => self.load_with_promise(&place, focus.range),
            Touch::Load | Touch::PromisingLoad => self.observe_place(&place, focus.range),
            Touch::Update if place.ty.is_int() => self.update(&place),
            Touch::Borrow if place.ty.is_scalar_int() => self.borrow(&place),
            Touch::Store | Touch::Update | Touch::Borrow => self.overwrite(&place),
        }
    }

    /// The same place, by an address that no analysis can relate to it.
    pub fn twin(&mut self, place: &TypedPlace) -> TypedPlace {
        let zero = self.opaque_zero();
        let address = emit!(self, Type::PTR, "getelementptr inbounds i8, {}, {zero}", place.address);
        TypedPlace { address, ..place.clone() }
    }

    pub fn read(&mut self, place: &TypedPlace) -> Val {
        let loaded = self.read_with(place, "");
        self.without_nan(loaded)
    }

    fn read_with(&mut self, place: &TypedPlace, promise: &str) -> Val {
        let TypedPlace { address, ty, alignment, .. } = place;
        let notes = self.pick(&place.notes);
        emit!(self, *ty, "load {ty}, {address}, align {alignment}{notes}{promise}")
    }

    /// `value` must be no NaN.
    pub fn write(&mut self, place: &TypedPlace, value: &Val) {
        let notes = self.pick(&place.notes);
        self.effect(format_args!("store {value}, {}, align {}{notes}", place.address, place.alignment));
    }

    pub fn overwrite(&mut self, place: &TypedPlace) {
        let value = if place.ty.is_ptr() { self.address_constant() } else { self.operand(place.ty, 1) };
        let value = self.without_nan(value);
        self.write(place, &value);
    }

    fn update(&mut self, place: &TypedPlace) {
        let op = self.pick(&["add", "add", "xor", "sub"]);
        let operand = self.operand(place.ty, 0);
        let old = self.read(place);
        let new = self.binary(op, &old, &operand);
        self.write(place, &new);
    }

    /// Uses a place as another type, and puts back what it held, which gives it its own type again.
    fn borrow(&mut self, place: &TypedPlace) {
        let (ty, tag) = if self.palette.has(Feature::AliasTypes) && !self.one_in(4) {
            self.any_scalar_tag()
        } else {
            (self.pick(&[Type::I8, Type::I16, Type::F32, Type::F64]), String::new())
        };
        if ty.store_size() > place.ty.store_size() {
            return;
        }
        let value = self.operand(ty, 0);
        let value = self.without_nan(value);
        let borrowed =
            TypedPlace { ty, alignment: place.alignment.min(ty.store_size()), notes: vec![tag], ..self.twin(place) };
        let saved = self.read(place);
        self.write(&borrowed, &value);
        if self.one_in(2) {
            let again = self.twin(&borrowed);
            let held = self.read(&again);
            self.observe(&held);
        }
        self.write(place, &saved);
        if self.one_in(2) {
            let twin = self.twin(place);
            let restored = self.read(&twin);
            self.observe(&restored);
        }
    }

    /// Also asks what a promise of another load would answer.
    fn observe_place(&mut self, place: &TypedPlace, range: (i32, i32)) {
        let loaded = self.read(place);
        if !place.ty.is_float() && self.palette.has(Feature::Promises) {
            let answer = self.keeps_promise(&loaded, range);
            self.observe(&answer);
        }
        let number = self.as_number(loaded);
        self.observe(&number);
        self.keep(number);
    }

    /// Its bounds fit any type of a byte or more. It may wrap around.
    fn any_range(&mut self) -> (i32, i32) {
        let start = self.pick(&[0, 0, 0, 1, -1, -8, 100]);
        let end = self.pick(&[2, 2, 4, 16, 127, -100]);
        (start, end)
    }

    fn keeps_promise(&mut self, value: &Val, (start, end): (i32, i32)) -> Val {
        let ty = value.leaf();
        if ty.is_ptr() {
            return self.compare("icmp ne", value, &Val::new(ty, "null"));
        }
        let distance = self.binary("sub", value, &Val::splat(ty, start));
        let length = self.binary("sub", &Val::splat(ty, end), &Val::splat(ty, start));
        self.compare("icmp ult", &distance, &length)
    }

    /// A load with `!range` or `!nonnull`. It is often poison, so its value is unused or shielded.
    fn load_with_promise(&mut self, place: &TypedPlace, range: (i32, i32)) {
        let range = if self.one_in(8) { self.any_range() } else { range };
        let (start, end) = range;
        let element = place.ty.element();
        let promise = match element {
            Type::PTR => format!(", !nonnull {}", self.shared.node("")),
            _ => format!(", !range {}", self.shared.node(&format!("{element} {start}, {element} {end}"))),
        };
        let promised = self.read_with(place, &promise);
        let is_safe = match self.below(8) {
            0 => return,
            1 | 2 => {
                let witness = if self.one_in(2) { self.twin(place) } else { place.clone() };
                let plain = self.read(&witness);
                self.keeps_promise(&plain, range)
            }
            _ => self.never(),
        };
        let promised = self.as_number(promised);
        let other = self.constant(promised.leaf());
        let shielded = self.select(&is_safe, &promised, &other);
        self.observe(&shielded);
    }

    /// The same value, of which no analysis knows anything.
    pub fn hidden(&mut self, value: &Val) -> Val {
        let slot = self.variable(value);
        emit!(self, value.ty, "load volatile {}, {slot}", value.ty)
    }

    /// An `i64` that only running the program shows to be zero.
    pub fn opaque_zero(&mut self) -> Val {
        let volatility = if self.one_in(2) { "volatile " } else { "" };
        emit!(self, Type::I64, "load {volatility}i64, ptr @zero")
    }

    /// A condition that only running the program shows to be false.
    pub fn never(&mut self) -> Val {
        let mut zero = self.opaque_zero();
        if self.one_in(2) {
            let varying = self.checksum.clone();
            zero = self.binary("and", &zero, &varying);
        }
        self.compare("icmp ne", &zero, &Val::splat(Type::I64, 0))
    }

    /// An access that would be undefined, on a path that is never taken.
    pub fn forbidden_access(&mut self) {
        if self.scope.forbidden.is_empty() || self.one_in(12) {
            let buffer = self.buffer();
            let address = emit!(self, Type::PTR, "getelementptr i8, {buffer}, i64 {}", (1u64 << 46) + 1);
            let nowhere =
                TypedPlace { address, ty: Type::I32, alignment: 16, notes: vec![String::new()], is_lasting: true };
            self.scope.forbidden.push(nowhere);
        }
        let forbidden = self.scope.forbidden.clone();
        let place = if self.one_in(2) { self.pick(&forbidden) } else { forbidden[forbidden.len() - 1].clone() };
        let condition = self.never();
        self.only_if(&condition, |body| {
            if place.ty.is_int() && body.one_in(2) { body.update(&place) } else { body.overwrite(&place) }
        });
    }
}
