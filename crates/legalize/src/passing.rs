//! The pieces in which a value crosses a call.
//!
//! No ABI document covers odd integers and odd vectors, so the rules are those that LLVM's back ends follow. They have
//! nothing to do with [`ValueLayout`], which is graver's own choice: a `<3 x i16>` is held in one register, but on x86-64
//! it is passed as three integers.

use graver_ir::{Kind, Op, Param, ParamAttrs, ParamFlags, Type, Value};

use crate::build::extension;
use crate::layout::{ValueLayout, WORD_BITS};
use crate::rewriter::{Rewriter, Values};

pub(crate) const EXTENSIONS: ParamFlags = ParamFlags::ZERO_EXT.union(ParamFlags::SIGN_EXT);

/// One step from a type towards its pieces.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
enum Breakdown {
    Whole,
    /// An integer in the low bits of a wider one.
    Extended(Type),
    /// An integer in this many `i64`, low word first.
    Words(u32),
    /// A vector as one with wider lanes.
    Promoted(Type),
    /// A vector as the first lanes of a longer one.
    Widened(Type),
    /// A vector as several shorter ones.
    Split(Type),
    /// Each lane of a vector as a scalar of this type.
    Lanes(Type),
}

impl Rewriter<'_> {
    #[inline]
    pub fn is_passed_whole(&self, ty: Type) -> bool {
        self.is_legal(ty) && (!ty.is_vector() || self.passing_of_vector(ty) == Breakdown::Whole)
    }

    fn passing(&self, ty: Type) -> Breakdown {
        if ty.is_vector() {
            return self.passing_of_vector(ty);
        }
        match self.layout(ty) {
            ValueLayout::Legal | ValueLayout::Unsupported => Breakdown::Whole,
            ValueLayout::Promoted(wider) => {
                Breakdown::Extended(Type::int(wider.bits().max(self.legality.passing_rules().narrowest_piece)))
            }
            ValueLayout::Words(count) => Breakdown::Words(count),
            ValueLayout::Registers(_) | ValueLayout::Scalars | ValueLayout::Mask => {
                unreachable!("only vectors are held so")
            }
        }
    }

    fn passing_of_vector(&self, ty: Type) -> Breakdown {
        let rules = self.legality.passing_rules();
        let fills_register =
            |ty: Type| (rules.shortest_bits..=rules.longest_bits).contains(&ty.total_bits()) && self.is_legal(ty);
        if fills_register(ty) {
            return Breakdown::Whole;
        }
        let lanes = ty.lanes();
        let in_shortest = ty.vector((rules.shortest_bits / ty.bits()).max(1));
        let is_short = ty.total_bits() < rules.shortest_bits && fills_register(in_shortest);
        let widened = if self.is_legal(ty) { Breakdown::Whole } else { Breakdown::Widened(in_shortest) };
        let is_half = matches!(ty.kind(), Kind::Half | Kind::BFloat);
        if is_short && is_half && rules.widens_any_halves {
            return widened;
        }
        if lanes == 1 {
            let is_widened = is_short && !is_half && rules.shortest_bits == WORD_BITS;
            return if is_widened { widened } else { self.passing_by_lanes(ty) };
        }
        if !lanes.is_power_of_two() {
            let rounded = ty.vector(lanes.next_power_of_two());
            return if fills_register(rounded) { Breakdown::Widened(rounded) } else { self.passing_by_lanes(ty) };
        }
        let may_promote = ty.is_int() && (rules.promotes_lanes || !is_short);
        if may_promote && (ty.bits() > 1 || lanes <= rules.longest_mask) {
            let wider = [Type::I8, Type::I16, Type::I32, Type::I64].map(|lane| ty.with_element(lane));
            if let Some(&wider) = wider.iter().find(|&&wider| wider.bits() > ty.bits() && fills_register(wider)) {
                return Breakdown::Promoted(wider);
            }
        }
        let in_longest = ty.vector((rules.longest_bits / ty.bits()).max(1));
        if is_short {
            widened
        } else if ty.total_bits() > rules.longest_bits && fills_register(in_longest) {
            Breakdown::Split(in_longest)
        } else {
            self.passing_by_lanes(ty)
        }
    }

    fn passing_by_lanes(&self, ty: Type) -> Breakdown {
        let rules = self.legality.passing_rules();
        // Where one word makes a vector, such a lane travels in a vector register. The collector must see a reference.
        let is_vector = ty.bits() == rules.shortest_bits && ty.bits() == WORD_BITS;
        if is_vector && !ty.is_managed() {
            Breakdown::Lanes(Type::F64)
        } else if ty.is_int() && ty.bits() > WORD_BITS {
            Breakdown::Lanes(Type::int(ty.bits().next_power_of_two()))
        } else if ty.is_int() {
            Breakdown::Lanes(Type::int(ty.bits().max(rules.narrowest_piece)))
        } else {
            Breakdown::Lanes(ty.element())
        }
    }

    /// Appends the types of a value's pieces.
    pub fn piece_types(&self, ty: Type, pieces: &mut Vec<Type>) {
        let (piece, count) = match self.passing(ty) {
            Breakdown::Whole => return pieces.push(ty),
            Breakdown::Extended(piece) | Breakdown::Promoted(piece) | Breakdown::Widened(piece) => (piece, 1),
            Breakdown::Words(count) => (Type::I64, count),
            Breakdown::Split(piece) | Breakdown::Lanes(piece) => (piece, ty.lanes() / piece.lanes()),
        };
        for _ in 0..count {
            self.piece_types(piece, pieces);
        }
    }

    /// Appends the pieces of a parameter, with the flags that tell the convention which of them belong together.
    pub fn flatten(&self, param: Param, pieces: &mut Vec<Param>) {
        let mut types = Vec::new();
        self.piece_types(param.ty, &mut types);
        if let [ty] = types[..] {
            return pieces.push(Param { ty, ..param });
        }
        let continues = |param: &Param| param.attrs.flags.contains(ParamFlags::CONTINUES);
        let is_element = continues(&param) || pieces.last().is_some_and(continues);
        let is_pair = param.ty == Type::I128 && !param.attrs.flags.contains(ParamFlags::MEMBER);
        let stays_together = is_element || is_pair;
        for (index, &ty) in types.iter().enumerate() {
            let is_last = index + 1 == types.len();
            // Of any other value in several words, only the first is placed like a wide integer's.
            let is_int_piece = ty == Type::I64 && !is_element && (index == 0 || is_pair);
            let mut attrs = param.attrs;
            attrs.flags.remove(EXTENSIONS);
            attrs.flags.set(ParamFlags::INT_PIECE, is_int_piece);
            attrs.flags.set(ParamFlags::CONTINUES, continues(&param) || stays_together && !is_last);
            if is_element {
                attrs.align = attrs.align.max(param.ty.natural_align());
            }
            pieces.push(Param { ty, attrs });
        }
    }

    /// Appends the pieces of an argument or a returned value.
    pub fn send(&mut self, value: Value, attrs: ParamAttrs, pieces: &mut Values) {
        let ty = self.ty(value);
        match self.passing(ty) {
            Breakdown::Whole => pieces.push(value),
            Breakdown::Extended(wider) => {
                let extended = if attrs.flags.intersects(EXTENSIONS) || !self.has_parts(value) {
                    self.cast(extension(attrs.flags.contains(ParamFlags::SIGN_EXT)), value, wider)
                } else {
                    let part = self.parts(value)[0];
                    self.cast(Op::ZExt, part, wider)
                };
                self.send(extended, attrs, pieces);
            }
            Breakdown::Words(_) if self.has_parts(value) => pieces.extend(self.parts(value)),
            Breakdown::Words(count) => {
                for index in 0..count {
                    let shifted = self.lshr(value, index * WORD_BITS);
                    pieces.push(self.cast(Op::Trunc, shifted, Type::I64));
                }
            }
            // The upper bits are arbitrary, and a mask is held with its sign extended.
            Breakdown::Promoted(wider) => pieces.push(self.cast(extension(ty.bits() == 1), value, wider)),
            Breakdown::Widened(longer) => pieces.push(self.slice(value, 0, longer.lanes())),
            Breakdown::Split(piece) => {
                for start in (0..ty.lanes()).step_by(piece.lanes() as usize) {
                    pieces.push(self.slice(value, start, piece.lanes()));
                }
            }
            Breakdown::Lanes(scalar) => {
                for index in 0..ty.lanes() {
                    let lane = self.lane(value, index);
                    let lane = self.convert_lane(lane, scalar);
                    self.send(lane, attrs, pieces);
                }
            }
        }
    }

    /// The value of the type `ty` that arrives in the next pieces.
    pub fn receive(&mut self, ty: Type, pieces: &mut dyn Iterator<Item = Value>) -> Value {
        match self.passing(ty) {
            Breakdown::Whole => pieces.next().expect("as many pieces as `piece_types` gave"),
            Breakdown::Extended(wider) => {
                let extended = self.receive(wider, pieces);
                let part = self.cast(Op::Trunc, extended, self.layout(ty).part_type(ty));
                self.bundle(ty, &[part])
            }
            Breakdown::Words(count) => {
                let words: Values = pieces.take(count as usize).collect();
                self.bundle(ty, &words)
            }
            Breakdown::Promoted(wider) => {
                let promoted = self.receive(wider, pieces);
                self.cast(Op::Trunc, promoted, ty)
            }
            Breakdown::Widened(longer) => {
                let widened = self.receive(longer, pieces);
                self.slice(widened, 0, ty.lanes())
            }
            Breakdown::Split(piece) => {
                let chunks = pieces.take((ty.lanes() / piece.lanes()) as usize).collect();
                self.concatenate(ty, chunks)
            }
            Breakdown::Lanes(scalar) => {
                let mut lanes = Vec::new();
                for _ in 0..ty.lanes() {
                    let lane = self.receive(scalar, pieces);
                    lanes.push(self.convert_lane(lane, ty.element()));
                }
                self.build_vector(ty, &lanes)
            }
        }
    }

    /// Turns a lane into the scalar that it is passed as, or back.
    fn convert_lane(&mut self, lane: Value, to: Type) -> Value {
        if self.ty(lane).bits() == to.bits() { self.reinterpret(lane, to) } else { self.resize(Op::ZExt, lane, to) }
    }
}
