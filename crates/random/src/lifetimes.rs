//! Stack slots that live for a few statements at a time, so that the back end can lay them over each other.

use graver_ir::Type;

use crate::body::{Body, Val};
use crate::memory::OBJECT_SIZE;
use crate::palette::Feature;
use crate::places::TypedPlace;

struct ScopedSlot {
    object: Val,
    /// The one part of it that each lifetime initializes.
    place: TypedPlace,
    /// A variable that takes the place's value from one lifetime to the next.
    carried: Val,
    /// Its start, as a type that it may never hold.
    other_view: TypedPlace,
}

impl Body<'_> {
    /// Several slots, which take turns.
    pub fn lifetimes(&mut self, nesting: u32) {
        let slots: Vec<ScopedSlot> = (0..self.pick(&[2, 2, 3])).map(|_| self.slot()).collect();
        let turns = |body: &mut Self| {
            let mut leftovers = Vec::new();
            for turn in 0..2 + body.below(3) as usize {
                let slot = &slots[turn % slots.len()];
                let inner = body.one_in(8).then(|| &slots[(turn + 1) % slots.len()]);
                leftovers.push(body.lifetime(slot, inner, nesting));
            }
            for bytes in leftovers {
                body.observe_joined(&bytes);
            }
        };
        if self.one_in(3) {
            let rounds = Val::splat(Type::I32, 2 + self.below(2));
            self.repeat(&rounds, |body, _| turns(body));
        } else {
            turns(self);
        }
    }

    fn slot(&mut self) -> ScopedSlot {
        let object = self.alloca(format_args!("[{OBJECT_SIZE} x i8], align 16"));
        let mut place = self.first_of(&object);
        if !self.one_in(8) {
            // An index that is not known keeps the slot in memory.
            let index = if self.one_in(4) { self.masked(Type::I64, 1, 0) } else { self.opaque_zero() };
            place.address = emit!(self, Type::PTR, "getelementptr inbounds {}, {object}, {index}", place.ty);
        }
        let other_view = self.first_of(&object);
        self.scope.forbidden.push(other_view.clone());
        let first = self.operand(place.ty, 0);
        let first = self.without_nan(first);
        let carried = self.variable(&first);
        ScopedSlot { object, place, carried, other_view }
    }

    /// The first element of an object, taken for an array of some type.
    fn first_of(&mut self, object: &Val) -> TypedPlace {
        let (ty, notes) = if self.palette.has(Feature::AliasTypes) {
            self.any_scalar_tag()
        } else {
            (self.pick(&[Type::I8, Type::I16, Type::I32, Type::I64]), String::new())
        };
        TypedPlace { address: object.clone(), ty, alignment: ty.store_size(), notes: vec![notes], is_lasting: false }
    }

    /// `inner` lives for a part of that time. Gives some bytes that were loaded last, to be used when the slot is gone.
    fn lifetime(&mut self, slot: &ScopedSlot, inner: Option<&ScopedSlot>, nesting: u32) -> Vec<Val> {
        let ScopedSlot { object, place, carried, other_view } = slot;
        let mut bytes = Vec::new();
        self.mark_lifetime("start", object);
        self.focus_on(vec![place.clone()], |body| {
            if body.palette.has(Feature::AliasTypes) {
                body.scope.forbidden.push(other_view.clone());
            }
            let is_filled = body.one_in(3);
            if is_filled {
                body.fill_buffer(object);
            }
            if is_filled && body.one_in(2) {
                body.scope.add_exclusive(object);
            }
            if !is_filled || body.one_in(2) {
                let value = body.get(carried, place.ty);
                body.write(place, &value);
            }
            let twin = body.twin(place);
            if body.one_in(2) {
                let early = body.read(&twin);
                body.observe(&early);
            }
            match body.below(4) {
                0 => body.counted_loop(nesting),
                1 => body.overwrite(&twin),
                _ => {
                    let count = body.below(3);
                    body.statements(count, nesting);
                }
            }
            if let Some(inner) = inner {
                body.lifetime(inner, None, 0);
            }
            let late = body.read(&twin);
            body.observe(&late);
            let last = body.read(place);
            body.set(carried, &last);
            if body.one_in(4) {
                let start = body.twin(place).address;
                for offset in 0..place.ty.store_size().min(4) {
                    let address = body.offset_by(&start, offset);
                    bytes.push(body.get(&address, Type::I8));
                }
            }
        });
        let ending = self.below(4);
        if ending > 1 {
            self.mark_lifetime("end", object);
            return bytes;
        }
        // Either marker discards the contents, so the load can't follow its use past one.
        let skips = if self.one_in(4) { self.condition(Type::I1, 0) } else { self.never() };
        let twin = self.twin(place);
        let last = self.read(&twin);
        let starts_again = ending == 0;
        self.mark_lifetime(if starts_again { "start" } else { "end" }, object);
        self.observe_unless(&skips, &last);
        if starts_again {
            self.mark_lifetime("end", object);
        }
        bytes
    }

    /// Observes bytes as one number, which a pass may want to load at once.
    fn observe_joined(&mut self, bytes: &[Val]) {
        let Some((first, rest)) = bytes.split_first() else { return };
        let mut number = self.cast("zext", first, Type::I32);
        for (position, byte) in (1..).zip(rest) {
            let wide = self.cast("zext", byte, Type::I32);
            let placed = self.binary("shl", &wide, &Val::splat(Type::I32, 8 * position));
            number = self.binary("or", &number, &placed);
        }
        self.observe(&number);
    }

    pub fn mark_lifetime(&mut self, marker: &str, object: &Val) {
        self.effect(format_args!("call void @llvm.lifetime.{marker}.p0({object})"));
    }
}
