//! Targets that exist only for the tests, and the check of cases against them.

use graver_eval::{Choices, Datum, evaluate, evaluate_one};
use graver_interp::{ExternalCall, Machine, Memory, Program, Stop};
use graver_ir::analysis::Analyses;
use graver_ir::{
    Bodies, CallConv, Diagnostic, FloatPred, Function, Module, NodeData, Op, Props, RmwOp, SymbolKind, Type, Value,
    Verifier,
};
use graver_legalize::{Legality, Legalizer, PassingRules, WideAtomics};
use graver_platform::{Arch, Platform};

use crate::cases::{Case, Harness};

/// Selects little more than a target must, so that nearly every rule runs.
#[derive(Clone, Copy, Debug)]
pub struct Mock {
    /// The least and the greatest size of a vector, in bits.
    pub vector_bits: (u32, u32),
    pub computes_on_vectors: bool,
}

pub const SCALAR: Mock = Mock { vector_bits: (0, 0), computes_on_vectors: false };
pub const MOVES_VECTORS: Mock = Mock { vector_bits: (128, 128), ..SCALAR };
pub const SIMD: Mock = Mock { vector_bits: (16, 128), computes_on_vectors: true };
/// Calls pass its longest vectors in halves, and it turns words into masks itself.
pub const LONG_SIMD: Mock = Mock { vector_bits: (16, 256), ..SIMD };

impl Legality for Mock {
    fn platform(&self) -> &Platform {
        const { &Platform::linux(Arch::X86_64) }
    }

    fn is_legal_type(&self, ty: Type) -> bool {
        let is_basic = matches!(ty.bits(), 8 | 16 | 32 | 64);
        match ty.lanes() {
            1 => !ty.is_vector() && (is_basic || ty.is_float() || ty == Type::I1),
            lanes if !lanes.is_power_of_two() => false,
            _ => is_basic && (self.vector_bits.0..=self.vector_bits.1).contains(&ty.total_bits()),
        }
    }

    fn can_select(&self, f: &Function, node: Value) -> bool {
        use Op::*;
        assert!(f.value_count() < 200_000, "the rules go round in a circle");
        let op = f.op(node);
        let ty = f.ty(node);
        let operands = f.operands(node);
        let input = operands.last().map_or(Type::VOID, |&last| f.ty(last));
        let is_word = |ty: Type| matches!(ty.element(), Type::I32 | Type::I64);
        let is_hard = |ty: Type| matches!(ty.element(), Type::F32 | Type::F64 | Type::F80);
        let is_vector = ty.is_vector() || operands.iter().any(|&operand| f.ty(operand).is_vector());
        let is_mask = |ty: Type| ty.is_vector() && ty.bits() == 1;
        match op {
            _ if op.is_terminator() || matches!(op, Call | Alloca | Freeze | PtrToInt | IntToPtr) => true,
            Load | Store => f.mem(node).is_simple() || !ty.is_float(),
            Bitcast => true,
            ExtractElement | InsertElement => {
                f.is_constant(operands[operands.len() - 1]) && f.ty(operands[0]).bits() > 1
            }
            _ if is_vector && !self.computes_on_vectors => false,
            // A mask's bits, in the pattern for them.
            ZExt if f.op(operands[0]) == Bitcast && f.ty(f.operand(operands[0], 0)).is_vector() => {
                self.computes_on_vectors || self.is_legal_type(input)
            }
            SExt if is_mask(input) && f.op(operands[0]) == Bitcast => self.vector_bits.1 == 256,
            And | Or | Xor | Trunc | ZExt | SExt => true,
            Select => is_vector || ty.bits() <= 64 && ty.bits() != 16,
            Shuffle => ty.bits() != 16,
            MaskedLoad | MaskedStore | Gather => f.ty(operands[if op == MaskedStore { 1 } else { 2 }]).bits() >= 32,
            // Only on short vectors, so that longer ones are split.
            Mul if is_vector => matches!(ty.bits(), 16 | 32) && ty.total_bits() <= 128,
            Shl | LShr | AShr if is_vector => ty.bits() > 8,
            Add | Sub if is_vector => ty.bits() > 1,
            ICmp if is_vector => matches!(input.bits(), 8 | 16 | 32),
            Add | Sub | Mul | Shl | LShr | AShr | ICmp => is_word(input),
            UDiv | SDiv => is_word(ty) && !is_vector,
            UMulHigh | SMulHigh => ty == Type::I64,
            FAdd | FSub | FMul | FDiv => is_hard(ty),
            FCmp => is_hard(input) && !matches!(f.float_pred(node), FloatPred::One | FloatPred::Ueq | FloatPred::True),
            RoundToZero => ty == Type::F64,
            FpExt | FpTrunc => is_hard(ty) && is_hard(input),
            FpToSi => is_hard(input) && is_word(ty) && !(is_vector && ty.bits() == 64),
            SiToFp => is_hard(ty) && is_word(input) && !(is_vector && input.bits() == 64),
            PtrAdd | CmpXchg => !is_vector,
            AtomicRmw => matches!(f.mem(node).rmw_op(), RmwOp::Add | RmwOp::Xchg) && ty.is_int(),
            _ => false,
        }
    }

    /// One target has AArch64's rules, and the others those of x86-64.
    fn passing_rules(&self) -> PassingRules {
        let is_neon = self.vector_bits == SIMD.vector_bits;
        PassingRules {
            shortest_bits: if is_neon { 64 } else { 128 },
            longest_bits: 128,
            promotes_lanes: is_neon,
            widens_any_halves: !is_neon,
            longest_mask: 16,
            narrowest_piece: if is_neon { 32 } else { 1 },
        }
    }

    fn place_results(&self, _: CallConv, pieces: &mut [Type]) -> bool {
        for piece in pieces.iter_mut().skip(2).filter(|piece| matches!(**piece, Type::F32 | Type::F64)) {
            *piece = Type::F80;
        }
        pieces.len() <= 4
    }

    fn wide_atomics(&self) -> WideAtomics {
        WideAtomics::Library
    }

    fn widest_copy(&self) -> Type {
        if self.vector_bits.1 == 0 { Type::I64 } else { Type::I64.vector(self.vector_bits.1 / 64) }
    }

    fn va_list_size(&self) -> u64 {
        24
    }
}

impl Mock {
    pub fn legalize(&self, module: &mut Module, bodies: &mut Bodies) -> Result<(), Diagnostic> {
        let mut legalizer = Legalizer::default();
        for (symbol, body) in bodies.iter_mut() {
            let Some(f) = body else { continue };
            legalizer.run(module, f, self, &mut Analyses::default(), true)?;
            if let SymbolKind::Function(decl) = &mut module.symbols[symbol].kind {
                decl.signature = f.signature.clone();
            }
            Verifier::default().check_all(module, f)?;
            f.blocks().flat_map(|block| f.nodes(block)).for_each(|node| self.assert_legal(f, node));
        }
        Ok(())
    }

    fn assert_legal(&self, f: &Function, node: Value) {
        let op = f.op(node);
        let is_in_pattern = |value: Value| {
            let ty = f.ty(value);
            let is_mask = |ty: Type| ty.is_vector() && ty.bits() == 1;
            match f.op(value) {
                Op::Trunc if !ty.is_vector() => {
                    f.users(value).all(|user| f.op(user) == Op::Bitcast && is_mask(f.ty(user)))
                }
                Op::ICmp | Op::FCmp | Op::Trunc => is_mask(ty) && f.has_one_use(value),
                Op::Bitcast => (is_mask(ty) || is_mask(f.ty(f.operand(value, 0)))) && f.has_one_use(value),
                _ => false,
            }
        };
        for value in
            f.operands(node).iter().copied().take(if op == Op::Shuffle { 2 } else { usize::MAX }).chain(f.results(node))
        {
            assert!(f.op(value) != Op::Removed, "{op:?} uses a removed value");
            assert!(self.is_legal_type(f.ty(value)) || is_in_pattern(value), "{op:?} has a {}", f.ty(value));
        }
        let is_part = is_in_pattern(node);
        assert!(op == Op::Phi || is_part || self.can_select(f, node), "{op:?} on {} remains", f.ty(node));
    }

    /// Legalizes each case, and compares it with the original.
    pub fn check(&self, cases: impl IntoIterator<Item = Case>, trials: u64) {
        let check = |case: Case| {
            let mut module = Module::default();
            let mut bodies = Bodies::default();
            let name = case.name.clone();
            let harness = Harness::new(case, &mut module, &mut bodies);
            let mut new_module = module.clone();
            let mut new_bodies = bodies.clone();
            let legalize = std::panic::AssertUnwindSafe(|| self.legalize(&mut new_module, &mut new_bodies));
            std::panic::catch_unwind(legalize)
                .map_err(|_| format!("{name}: panic"))?
                .map_err(|e| format!("{name}: {e}"))?;
            let before = Program::new(&module, &bodies);
            let after = Program::new(&new_module, &new_bodies);
            harness.check(&before, trials, |input| harness.interpret(Machine::new(&after).with_host(library), input))
        };
        let failures: Vec<String> = cases.into_iter().filter_map(|case| check(case).err()).collect();
        let shown = failures.iter().take(12).map(|failure| format!("{failure:.400}")).collect::<Vec<_>>().join("\n");
        assert!(failures.is_empty(), "{} cases fail on {self:?}:\n{shown}", failures.len());
    }
}

/// The library functions that the interpreter doesn't have.
fn library(call: &ExternalCall, memory: &mut Memory) -> Result<Vec<Datum>, Stop> {
    let name = String::from_utf8_lossy(call.name);
    let address = |index: usize| call.args[index].to_u64().ok_or(Stop::Undefined("a poison address"));
    let wide =
        |at: usize| Datum::from_lanes(Type::I64.vector(2), call.args[at..at + 2].iter().map(|x| x.lanes[0].clone()));
    let holds = |pred| {
        let data = NodeData::fcmp(pred, Type::F128);
        let args = [&call.args[0], &call.args[1]];
        evaluate_one(data, &args, &mut Choices::default()).is_ok_and(|holds| holds.to_u64() == Some(1))
    };
    let with_two_results = Op::ALL.iter().find(|op| op.has(Props::LIBM) && name.starts_with(op.name()));
    match (&*name, with_two_results) {
        ("__atomic_load_16", _) => {
            let words = memory.load(address(0)?, Type::I64.vector(2))?;
            Ok(vec![words.lane(0), words.lane(1)])
        }
        ("__atomic_store_16", _) => memory.store(address(0)?, &wide(1)).map(|()| Vec::new()),
        ("__atomic_compare_exchange_16", _) => {
            let found = memory.load(address(0)?, Type::I128)?;
            let is_expected = found == memory.load(address(1)?, Type::I128)?;
            if is_expected {
                memory.store(address(0)?, &wide(2))?
            } else {
                memory.store(address(1)?, &found)?
            }
            Ok(vec![Datum::new(Type::I8, u8::from(is_expected))])
        }
        ("__unordtf2", _) => Ok(vec![Datum::new(Type::I32, u8::from(holds(FloatPred::Uno)))]),
        ("__eqtf2" | "__lttf2" | "__letf2" | "__gttf2" | "__getf2", _) => {
            let order = i32::from(holds(FloatPred::Ogt)) - i32::from(holds(FloatPred::Olt));
            let for_nan = if name.starts_with("__g") { -1 } else { 1 };
            Ok(vec![Datum::new(Type::I32, if holds(FloatPred::Uno) { for_nan } else { order })])
        }
        (_, Some(_)) if name.starts_with("sincos") => {
            let convert = |x: &Datum, ty| evaluate_one(NodeData::new(Op::FpExt, ty), &[x], &mut Choices::default());
            let angle = convert(&call.args[0], Type::F64).ok().and_then(|x| x.to_u64()).map_or(0.0, f64::from_bits);
            for (index, result) in [(1, angle.sin()), (2, angle.cos())] {
                let result = convert(&Datum::new(Type::F64, result.to_bits()), call.args[0].ty);
                memory.store(address(index)?, &result.expect("a total operation"))?;
            }
            Ok(Vec::new())
        }
        (_, Some(&op)) => {
            let ty = call.args[0].ty;
            let second = if op == Op::Frexp { Type::I32 } else { ty };
            let results = evaluate(NodeData::new(op, ty), second, &[&call.args[0]], &mut Choices::default());
            let mut results = results.map_err(|_| Stop::Unsupported(name.to_string()))?;
            memory.store(address(1)?, &results[1])?;
            Ok(vec![results.swap_remove(0)])
        }
        _ => Err(Stop::Unsupported(name.into_owned())),
    }
}
