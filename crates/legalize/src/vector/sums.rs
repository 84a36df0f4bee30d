//! Sums of which only the total counts.
//!
//! Where additions and phis of vectors lead to nothing but `ReduceAdd`, it doesn't matter which lane a term goes to.
//! So widened bytes, their distances and products of 16-bit numbers can be summed by the instructions that add
//! neighbouring lanes, and the whole *web* of additions gets fewer lanes.

use graver_ir::{Flags, NodeData, Op, Type, Value};
use smallvec::{SmallVec, smallvec};

use super::idioms::REGISTER_BITS;
use crate::rewriter::Rewriter;

const MAX_WEB: usize = 64;
/// Fewer bytes than this are widened as they are.
const MIN_BYTES: u32 = 8;

#[derive(Clone, Copy)]
enum PartialSum {
    /// The distances between two vectors of bytes, or between one and zero, summed in lanes of this many bits.
    Distance(Value, Option<Value>, u32),
    /// The products of two vectors whose lanes fit in 16 bits, or of one and 1.
    Products(Value, Option<Value>),
}

impl Rewriter<'_> {
    pub(super) fn narrow_sum(&mut self, reduction: Value) {
        let ty = self.ty(self.f.operand(reduction, 0));
        if !matches!(ty.bits(), 16 | 32 | 64) || !ty.lanes().is_power_of_two() || ty.lanes() < 4 {
            return;
        }
        let Some(web) = self.web_of(reduction) else { return };
        let mut terms: SmallVec<[(Value, usize, Option<PartialSum>); 8]> = SmallVec::new();
        for &node in &web {
            for index in 0..self.f.operands(node).len() {
                let term = self.f.operand(node, index);
                if !web.contains(&term) {
                    terms.push((node, index, self.as_partial_sum(term)));
                }
            }
        }
        // Distances alone are best added in the lanes that they come in.
        let own_bits = |&(.., sum): &(Value, usize, Option<PartialSum>)| match sum {
            Some(PartialSum::Distance(_, _, bits)) => bits,
            _ => 0,
        };
        let total = ty.element();
        let ty = ty.with_element(Type::int(terms.iter().map(own_bits).min().unwrap_or(0).max(ty.bits())));
        let lanes = terms.iter().filter_map(|&(.., sum)| Some(partial_lanes(sum?, ty))).max();
        let Some(lanes) = lanes.filter(|&lanes| lanes <= ty.lanes()) else { return };
        let narrow = ty.vector(lanes);
        for (user, index, sum) in terms {
            let term = self.f.operand(user, index);
            let is_phi = self.f.op(user) == Op::Phi;
            self.move_before(if is_phi {
                self.f.terminator(self.f.preds(self.f.block(user))[index].block)
            } else {
                user
            });
            let partial = sum.map_or(term, |sum| self.emit_partial_sum(sum, ty));
            let fitted = self.fit_lanes(partial, lanes);
            self.f.set_operand(user, index, fitted);
            self.f.remove_if_dead(term);
        }
        for node in web {
            let op = self.f.op(node);
            if op != Op::ReduceAdd {
                self.f.redefine(node, NodeData::new(op, narrow));
            } else if narrow.element() != total {
                self.move_before(node);
                let wide = self.node(NodeData::new(op, narrow.element()), &[self.f.operand(node, 0)]);
                let truncated = self.cast(Op::Trunc, wide, total);
                self.f.replace(node, truncated);
            }
        }
    }

    /// The additions, subtractions, phis and reductions that are joined to a reduction, unless one has another user.
    fn web_of(&self, reduction: Value) -> Option<SmallVec<[Value; 8]>> {
        let f = &*self.f;
        let is_link = |node: Value| match f.op(node) {
            Op::Add | Op::Sub => true,
            // Parallel edges would need one value for both.
            Op::Phi => matches!(f.preds(f.block(node)), [first, second] if first.block != second.block),
            _ => false,
        };
        let is_summed = |user: Value| is_link(user) || f.op(user) == Op::ReduceAdd;
        let mut web: SmallVec<[Value; 8]> = smallvec![reduction];
        let mut next = 0;
        while let Some(&node) = web.get(next) {
            next += 1;
            let users = f.users(node).take(if f.op(node) == Op::ReduceAdd { 0 } else { MAX_WEB });
            let is_inner = |&operand: &Value| is_link(operand) && f.users(operand).take(MAX_WEB).all(is_summed);
            for neighbour in f.operands(node).iter().copied().filter(is_inner).chain(users) {
                if !is_summed(neighbour) || web.len() == MAX_WEB {
                    return None;
                }
                if !web.contains(&neighbour) {
                    web.push(neighbour);
                }
            }
            if f.op(node) != Op::ReduceAdd && f.users(node).nth(MAX_WEB).is_some() {
                return None;
            }
        }
        Some(web)
    }

    fn extended(&self, op: Op, value: Value, bits: u32) -> Option<Value> {
        (self.f.op(value) == op && self.ty(self.f.operand(value, 0)).bits() == bits).then(|| self.f.operand(value, 0))
    }

    fn is_extended_byte(&self, value: Value) -> bool {
        self.extended(Op::ZExt, value, 8).or(self.extended(Op::SExt, value, 8)).is_some()
    }

    /// The bytes between which `value`, in whatever width, is the distance.
    fn as_distance(&self, value: Value) -> Option<(Value, Option<Value>)> {
        let f = &*self.f;
        let both = |op: Op, value: Value| (f.op(value) == op).then(|| f.args::<2>(value));
        if let Some(bytes) = self.extended(Op::ZExt, value, 8) {
            let ordered = both(Op::Sub, bytes).and_then(|[high, low]| both(Op::UMax, high).zip(both(Op::UMin, low)));
            return Some(match ordered {
                Some(([x, y], other)) if other == [x, y] || other == [y, x] => (x, Some(y)),
                _ => (bytes, None),
            });
        }
        let magnitude = if matches!(f.op(value), Op::ZExt | Op::SExt) { f.operand(value, 0) } else { value };
        let difference = (f.op(magnitude) == Op::Abs).then(|| f.operand(magnitude, 0))?;
        let difference = if f.op(difference) == Op::SExt { f.operand(difference, 0) } else { difference };
        let [x, y] = both(Op::Sub, difference)?;
        Some((self.extended(Op::ZExt, x, 8)?, Some(self.extended(Op::ZExt, y, 8)?)))
    }

    /// Whether each lane is a signed number of 16 bits, which [`Rewriter::as_words`] can compute in that width.
    fn fits_words(&self, value: Value) -> bool {
        match self.f.op(value) {
            Op::SExt if self.extended(Op::SExt, value, 16).is_some() => true,
            Op::ZExt if self.extended(Op::ZExt, value, 16).is_some() => self.f.flags(value).contains(Flags::NNEG),
            Op::Add | Op::Sub => self.f.operands(value).iter().all(|&operand| self.is_extended_byte(operand)),
            Op::Const | Op::ConstVector => {
                let lanes = if self.f.op(value) == Op::Const { &[value] } else { self.f.operands(value) };
                lanes.iter().all(|&lane| self.f.const_signed(lane).is_some_and(|number| i16::try_from(number).is_ok()))
            }
            _ => self.is_extended_byte(value),
        }
    }

    fn as_words(&mut self, value: Value) -> Value {
        let words = self.ty(value).with_element(Type::I16);
        match self.f.op(value) {
            _ if self.ty(value) == words => value,
            op @ (Op::ZExt | Op::SExt) => self.cast(op, self.f.operand(value, 0), words),
            op @ (Op::Add | Op::Sub) => {
                let operands = self.f.args::<2>(value).map(|operand| self.as_words(operand));
                self.op(op, &operands)
            }
            _ => {
                let narrow = |lane: u32| {
                    let lane = self.f.constant_lane(value, lane as usize);
                    self.cast(Op::Trunc, lane, Type::I16)
                };
                let lanes: SmallVec<[Value; 16]> = (0..words.lanes()).map(narrow).collect();
                self.f.vector_constant(&lanes)
            }
        }
    }

    fn as_products(&self, term: Value) -> Option<PartialSum> {
        let f = &*self.f;
        let factors = |product: Value| (f.op(product) == Op::Mul).then(|| f.args::<2>(product));
        if let Some([x, y]) = factors(term) {
            return (self.fits_words(x) && self.fits_words(y)).then_some(PartialSum::Products(x, Some(y)));
        }
        // The product of two bytes may have been computed in 16 bits.
        if let Some([x, y]) = self.extended(Op::ZExt, term, 16).and_then(factors)
            && [x, y].iter().all(|&factor| self.extended(Op::ZExt, factor, 8).is_some())
        {
            return Some(PartialSum::Products(x, Some(y)));
        }
        let is_extension = matches!(f.op(term), Op::ZExt | Op::SExt);
        (is_extension && self.fits_words(term)).then_some(PartialSum::Products(term, None))
    }

    fn as_partial_sum(&mut self, term: Value) -> Option<PartialSum> {
        let ty = self.ty(term);
        if self.f.is_constant(term) || !self.f.has_one_use(term) {
            return None;
        }
        if let Some((x, y)) = self.as_distance(term).filter(|_| ty.lanes() >= MIN_BYTES) {
            let bits = [64, 32].into_iter().find(|&bits| self.has_operation(Op::ByteDistance, bits))?;
            return Some(PartialSum::Distance(x, y, bits));
        }
        self.as_products(term).filter(|_| ty.bits() == 32 && self.has_operation(Op::PairProduct, 32))
    }

    /// A vector with the lane type of `ty`, and the same total as the term.
    fn emit_partial_sum(&mut self, sum: PartialSum, ty: Type) -> Value {
        let result = ty.vector(partial_lanes(sum, ty));
        match sum {
            PartialSum::Distance(x, y, bits) => {
                let bytes = ty.lanes().max(REGISTER_BITS / 8);
                let groups = Type::int(bits).vector(8 * bytes / bits);
                let operands = [Some(x), y].map(|operand| match operand {
                    Some(operand) => {
                        let padded = self.fit_lanes(operand, bytes);
                        self.cast(Op::Bitcast, padded, groups)
                    }
                    None => self.constant(groups, 0),
                });
                let sums = self.op(Op::ByteDistance, &operands);
                // A sum fits in 16 bits, so as narrower lanes it is itself and zeros.
                self.cast(if ty.bits() > bits { Op::ZExt } else { Op::Bitcast }, sums, result)
            }
            PartialSum::Products(x, y) => {
                let x = self.as_words(x);
                let y = match y {
                    Some(y) => self.as_words(y),
                    None => self.constant(self.ty(x), 1),
                };
                let pairs = [x, y].map(|words| self.cast(Op::Bitcast, words, result));
                self.op(Op::PairProduct, &pairs)
            }
        }
    }

    /// A vector of `lanes` lanes with the same total: padded with zeros, or with its halves added.
    fn fit_lanes(&mut self, mut vector: Value, lanes: u32) -> Value {
        if self.f.is_zero(vector) {
            return self.constant(self.ty(vector).vector(lanes), 0);
        }
        while self.ty(vector).lanes() > lanes {
            let half = self.ty(vector).lanes() / 2;
            let nothing = self.f.poison(self.ty(vector));
            let halves = [0, half].map(|start| self.shuffle(vector, nothing, (start..start + half).map(Some)));
            vector = self.op(Op::Add, &halves);
        }
        if self.ty(vector).lanes() < lanes { self.slice_or_zeros(vector, 0, lanes) } else { vector }
    }
}

/// How many lanes a term of type `ty` has once it is partly summed.
fn partial_lanes(sum: PartialSum, ty: Type) -> u32 {
    match sum {
        PartialSum::Distance(_, _, bits) => (8 * ty.lanes()).max(REGISTER_BITS) / bits.min(ty.bits()),
        PartialSum::Products(..) => ty.lanes() / 2,
    }
}
