//! Runs a loop on symbolic bits, each the exclusive or of some bits of the loop's inputs. A counter's bits stay constant,
//! and so decide when the loop ends. Whatever is not linear ends the attempt.

use graver_ir::analysis::LoopShape;
use graver_ir::{Block, Edge, Function, IntPred, Op, Value};
use rustc_hash::FxHashMap;

const MAX_NODES: usize = 32;
const MAX_TRIPS: usize = 64;

/// The variables, one for each bit of an input, whose exclusive or a bit is. [`ONE`] stands for the constant.
type Bit = u128;
const ONE: Bit = 1 << (Bit::BITS - 1);

/// An integer of at most 64 bits, the lowest first.
#[derive(Clone)]
pub(super) struct Bits(Vec<Bit>);

impl Bits {
    fn from_fn(width: u32, bit: impl FnMut(usize) -> Bit) -> Bits {
        Bits((0..width as usize).map(bit).collect())
    }

    fn of_number(number: u64, width: u32) -> Bits {
        Bits::from_fn(width, |index| if number >> index & 1 == 1 { ONE } else { 0 })
    }

    fn width(&self) -> u32 {
        self.0.len() as u32
    }

    /// Zero past either end.
    fn get(&self, index: usize) -> Bit {
        self.0.get(index).copied().unwrap_or(0)
    }

    fn sign(&self) -> Bit {
        self.0[self.0.len() - 1]
    }

    /// The bits that a variable flips.
    pub fn column(&self, variable: u32) -> u64 {
        self.0.iter().rev().fold(0, |column, bit| column << 1 | (bit >> variable) as u64 & 1)
    }

    /// The value if all inputs are zero.
    pub fn constant_part(&self) -> u64 {
        self.column(ONE.ilog2())
    }

    fn number(&self) -> Option<u64> {
        self.0.iter().all(|bit| bit & !ONE == 0).then(|| self.constant_part())
    }

    fn zip_with(&self, other: &Bits, join: impl Fn(Bit, Bit) -> Option<Bit>) -> Option<Bits> {
        self.0.iter().zip(&other.0).map(|(&a, &b)| join(a, b)).collect::<Option<_>>().map(Bits)
    }

    /// Whether any of the bits from `first` on is set.
    fn any_from(&self, first: u32) -> Option<Bit> {
        self.0[first as usize..].iter().try_fold(0, |any, &bit| or(any, bit))
    }

    /// The value's lowest bit, if it has no other.
    fn as_bit(&self) -> Option<Bit> {
        self.0[1..].iter().all(|&bit| bit == 0).then_some(self.0[0])
    }

    fn select(condition: Bit, if_true: &Bits, if_false: &Bits) -> Option<Bits> {
        if_true.zip_with(if_false, |yes, no| Some(no ^ and(condition, yes ^ no)?))
    }
}

fn and(a: Bit, b: Bit) -> Option<Bit> {
    match (a, b) {
        (0, _) | (_, 0) => Some(0),
        (ONE, other) | (other, ONE) => Some(other),
        _ => (a == b).then_some(a),
    }
}

fn or(a: Bit, b: Bit) -> Option<Bit> {
    Some(a ^ b ^ and(a, b)?)
}

fn compare(pred: IntPred, a: &Bits, b: &Bits) -> Option<Bit> {
    let width = a.width();
    let all_ones = graver_ir::low_mask(width);
    let differs = || a.zip_with(b, |a, b| Some(a ^ b))?.any_from(0);
    match (pred, a.number(), b.number()) {
        (_, Some(x), Some(y)) => Some(if pred.holds(x, y, width) { ONE } else { 0 }),
        (IntPred::Ne, ..) => differs(),
        (IntPred::Eq, ..) => Some(differs()? ^ ONE),
        (IntPred::Slt, _, Some(0)) => Some(a.sign()),
        (IntPred::Sgt, _, Some(bound)) if bound == all_ones => Some(a.sign() ^ ONE),
        (IntPred::Ugt, _, Some(bound)) if bound & bound.wrapping_add(1) == 0 => a.any_from(bound.count_ones()),
        (IntPred::Ult, _, Some(bound)) if bound.is_power_of_two() => Some(a.any_from(bound.ilog2())? ^ ONE),
        _ => None,
    }
}

/// What a loop has computed when it ends.
pub(super) struct Trace {
    /// The values from before the loop that it reads, each with the variable of its lowest bit.
    pub inputs: Vec<(Value, u32)>,
    pub trips: usize,
    pub exit: Edge,
    variables: u32,
    values: FxHashMap<Value, Bits>,
}

impl Trace {
    pub fn of(f: &Function, shape: &LoopShape) -> Option<Trace> {
        let is_harmless = |node: Value| match f.op(node) {
            Op::Jump | Op::Branch => true,
            op => (op == Op::Phi || op.is_pure()) && f.ty(node).is_scalar_int() && f.result_count(node) == 1,
        };
        if !shape.own_nodes(f).enumerate().all(|(count, node)| count < MAX_NODES && is_harmless(node)) {
            return None;
        }
        let entry = Edge::new(shape.preheader, 0);
        let mut trace = Trace { inputs: Vec::new(), trips: 0, exit: entry, variables: 0, values: FxHashMap::default() };
        let mut block = trace.take_edges(f, ONE, [entry; 2])?;
        for _ in 0..MAX_TRIPS * MAX_NODES {
            trace.run_block(f, block)?;
            let terminator = f.terminator(block);
            let condition = match f.op(terminator) {
                Op::Branch => trace.read(f, f.operand(terminator, 0))?.sign(),
                _ => ONE,
            };
            let edges = if condition & !ONE == 0 {
                [Edge::new(block, usize::from(condition == 0)); 2]
            } else {
                [trace.run_arm(f, shape, Edge::new(block, 0))?, trace.run_arm(f, shape, Edge::new(block, 1))?]
            };
            if !shape.contains(f.succ(edges[0]).block) {
                trace.exit = edges[0];
                return (edges[0] == edges[1] && trace.trips <= MAX_TRIPS).then_some(trace);
            }
            block = trace.take_edges(f, condition, edges)?;
            trace.trips += usize::from(block == shape.header);
        }
        None
    }

    /// The last value of an instruction of the loop.
    pub fn bits_of(&self, value: Value) -> Option<&Bits> {
        self.values.get(&value)
    }

    fn read(&mut self, f: &Function, value: Value) -> Option<Bits> {
        let width = Some(f.ty(value)).filter(|ty| ty.is_scalar_int() && ty.bits() <= 64)?.bits();
        if f.is_constant(value) {
            return Some(Bits::of_number(f.const_bits(value)?, width));
        }
        if !self.values.contains_key(&value) {
            let first = self.variables;
            self.variables = Some(first + width).filter(|&count| count < Bit::BITS)?;
            self.inputs.push((value, first));
            self.values.insert(value, Bits::from_fn(width, |index| 1 << (first as usize + index)));
        }
        self.values.get(&value).cloned()
    }

    /// Runs the block that only this edge enters, if it is one, and returns the edge that then leads on.
    fn run_arm(&mut self, f: &Function, shape: &LoopShape, edge: Edge) -> Option<Edge> {
        let arm = f.succ(edge).block;
        if !shape.contains(arm) || f.preds(arm).len() > 1 {
            return Some(edge);
        }
        if f.has_phis(arm) || f.op(f.terminator(arm)) != Op::Jump {
            return None;
        }
        self.run_block(f, arm)?;
        Some(Edge::new(arm, 0))
    }

    /// Enters the block that both edges lead to: by the first if `condition` is set.
    fn take_edges(&mut self, f: &Function, condition: Bit, edges: [Edge; 2]) -> Option<Block> {
        let [first, second] = edges.map(|edge| f.succ(edge));
        if first.block != second.block {
            return None;
        }
        let mut merged = Vec::new();
        for phi in f.phis(first.block) {
            let if_true = self.read(f, f.operand(phi, first.pred_index as usize))?;
            let if_false = self.read(f, f.operand(phi, second.pred_index as usize))?;
            merged.push((phi, Bits::select(condition, &if_true, &if_false)?));
        }
        self.values.extend(merged);
        Some(first.block)
    }

    fn run_block(&mut self, f: &Function, block: Block) -> Option<()> {
        for node in f.nodes(block).filter(|&node| f.op(node).is_pure()) {
            let operands: Vec<Bits> =
                f.operands(node).iter().map(|&value| self.read(f, value)).collect::<Option<_>>()?;
            self.values.insert(node, evaluate(f, node, &operands)?);
        }
        Some(())
    }
}

fn evaluate(f: &Function, node: Value, operands: &[Bits]) -> Option<Bits> {
    let width = Some(f.ty(node).bits()).filter(|&width| width <= 64)?;
    let amount = |by: &Bits| by.number().filter(|&by| by < width.into()).map(|by| by as usize);
    let extended = |a: &Bits, index: usize| a.0.get(index).copied().unwrap_or(a.sign());
    let zero = Bits::of_number(0, width);
    match (f.op(node), operands) {
        (Op::Xor, [a, b]) => a.zip_with(b, |a, b| Some(a ^ b)),
        (Op::And, [a, b]) => a.zip_with(b, and),
        (Op::Or, [a, b]) => a.zip_with(b, or),
        (Op::Shl, [a, by]) => amount(by).map(|by| Bits::from_fn(width, |index| a.get(index.wrapping_sub(by)))),
        (Op::LShr, [a, by]) => amount(by).map(|by| Bits::from_fn(width, |index| a.get(index + by))),
        (Op::AShr, [a, by]) => amount(by).map(|by| Bits::from_fn(width, |index| extended(a, index + by))),
        (Op::Trunc | Op::ZExt, [a]) => Some(Bits::from_fn(width, |index| a.get(index))),
        (Op::SExt, [a]) => Some(Bits::from_fn(width, |index| extended(a, index))),
        (Op::ICmp, [a, b]) => Some(Bits(vec![compare(f.int_pred(node), a, b)?])),
        (Op::Select, [condition, a, b]) => Bits::select(condition.sign(), a, b),
        (Op::Add, [a, b]) if let (Some(x), Some(y)) = (a.number(), b.number()) => {
            Some(Bits::of_number(x.wrapping_add(y), width))
        }
        (Op::Sub, [a, b]) if let (Some(x), Some(y)) = (a.number(), b.number()) => {
            Some(Bits::of_number(x.wrapping_sub(y), width))
        }
        // The ways to spread one bit into a mask.
        (Op::Sub, [a, b]) if a.number() == Some(0) => b.as_bit().map(|bit| Bits::from_fn(width, |_| bit)),
        (Op::Add, [a, b]) if b.0.iter().all(|&bit| bit == ONE) => {
            a.as_bit().map(|bit| Bits::from_fn(width, |_| bit ^ ONE))
        }
        (Op::Mul, [a, b]) => Bits::select(a.as_bit()?, b, &zero),
        _ => None,
    }
}
