//! Small functions that cover the opcode table, and a judge that holds any way of running them to the interpreter.
//! The back ends' tests use them too.

mod generate;
mod inputs;

use graver_interp::{Choices, Datum, Machine, Program, Stop};
use graver_ir::{
    Align, Bodies, CallSite, FnAttrs, Function, FunctionDecl, Loc, MemOperand, Module, Op, Signature, Symbol, SymbolId,
    SymbolKind, Type, Value,
};
use rand::SeedableRng;
use rand::rngs::SmallRng;

pub use generate::*;

/// How many bytes a case's first parameter points to.
const MEMORY_SIZE: usize = 1024;
const GUARD_SIZE: usize = 16;
/// How many ways of taking the choices that the IR leaves open are tried before a difference is believed.
const SEEDS: u64 = 12;

/// A function under test. Its first parameter points to memory of its own.
pub struct Case {
    pub name: String,
    pub body: Function,
}

/// A case in a module, with an entry function that takes one buffer: the memory, the arguments, then the results.
pub struct Harness {
    pub name: String,
    pub entry: SymbolId,
    args: Vec<(usize, Type)>,
    results: Vec<(usize, Type)>,
    size: usize,
    /// Numbers that the case mentions, and so may treat specially.
    numbers: Vec<Vec<u64>>,
}

fn define(module: &mut Module, bodies: &mut Bodies, body: Function) -> SymbolId {
    let decl = FunctionDecl {
        signature: body.signature.clone(),
        attrs: body.attrs,
        is_defined: true,
        ..FunctionDecl::default()
    };
    let name = format!("f{}", module.symbols.len());
    let symbol = module.symbols.push(Symbol::new(name.into_bytes(), SymbolKind::Function(decl)));
    bodies[symbol] = Some(Box::new(body));
    symbol
}

impl Harness {
    pub fn new(Case { name, body }: Case, module: &mut Module, bodies: &mut Bodies) -> Harness {
        let mut size = MEMORY_SIZE;
        let mut place = |ty: Type| {
            let start = size + GUARD_SIZE;
            size = start + (ty.store_size() as usize).next_multiple_of(GUARD_SIZE);
            (start, ty)
        };
        let args: Vec<_> = body.signature.params[1..].iter().map(|param| place(param.ty)).collect();
        let results: Vec<_> = body.signature.results.iter().map(|&ty| place(ty)).collect();
        let numbers = body.values().filter_map(|value| Some(body.const_words(value)?.to_vec())).collect();
        let result_types = body.signature.results.clone();
        let tested = define(module, bodies, body);

        let mut f =
            Function::new(&Signature { params: vec![Type::PTR.into()], ..Signature::default() }, FnAttrs::empty());
        let buffer = f.params()[0];
        let callee = f.symbol(tested, 0);
        let unaligned = MemOperand::aligned(Align::BYTE);
        let mut b = f.at_end(Function::ENTRY, Loc::UNKNOWN);
        let mut values: Vec<Value> = vec![buffer];
        for &(at, ty) in &args {
            let address = b.offset(buffer, at as i64, Default::default());
            values.push(b.load(ty, address, unaligned));
        }
        let call = b.call(callee, &values, &result_types, CallSite::default(), &[]);
        for (result, &(at, _)) in b.f.results(call).zip(&results) {
            let address = b.offset(buffer, at as i64, Default::default());
            b.store(address, result, unaligned);
        }
        b.terminate(Op::Return, &[], &[]);
        Harness { name, entry: define(module, bodies, f), args, results, size: size + GUARD_SIZE, numbers }
    }

    /// Runs the entry function in a machine, and gives the buffer afterwards. `None` is poison.
    pub fn interpret(&self, mut machine: Machine, input: &[u8]) -> Result<Vec<Option<u8>>, Stop> {
        let buffer = machine.memory.allocate(input);
        machine.call_symbol(self.entry, &[Datum::new(Type::PTR, buffer)])?;
        Ok(machine.memory.read(buffer, input.len() as u64)?.to_vec())
    }

    /// Checks that `run` turns buffers into what the interpreter allows for `original`.
    pub fn check(
        &self,
        original: &Program,
        trials: u64,
        mut run: impl FnMut(&[u8]) -> Result<Vec<Option<u8>>, Stop>,
    ) -> Result<(), String> {
        let mut compared = 0;
        for trial in 0..20 * trials {
            let input = inputs::buffer(self, &mut SmallRng::seed_from_u64(trial));
            let expect = |seed| self.interpret(Machine::new(original).with_choices(Choices::new(seed)), &input);
            let mut allowed = match expect(0) {
                Ok(output) => vec![self.observations(&output)],
                Err(Stop::Undefined(_)) => continue,
                Err(stop) => return Err(format!("{}: {stop}", self.name)),
            };
            let output = run(&input).map_err(|stop| format!("{}: {stop}", self.name))?;
            let found = self.observations(&output);
            if found != allowed[0] {
                allowed.extend((1..SEEDS).flat_map(expect).map(|output| self.observations(&output)));
            }
            let is_allowed = |&at: &usize| allowed.iter().any(|run| run[at].is_none() || run[at] == found[at]);
            if let Some(at) = (0..found.len()).find(|at| !is_allowed(at)) {
                let input: Vec<_> = input.into_iter().map(Some).collect();
                let args: Vec<_> = self.args.iter().map(|&(at, ty)| inputs::lanes(&input[at..], ty)).collect();
                let name = &self.name;
                let wanted = &allowed[0][at];
                let found = &found[at];
                return Err(format!("{name}: on {args:x?}, lane or byte {at} is {found:x?}, not {wanted:x?}"));
            }
            compared += 1;
            if compared == trials {
                break;
            }
        }
        if compared == 0 { Err(format!("{} is always undefined", self.name)) } else { Ok(()) }
    }

    /// The lanes of the results, with every NaN alike, and then all other bytes.
    fn observations(&self, buffer: &[Option<u8>]) -> Vec<Option<inputs::Bits>> {
        let mut seen = Vec::new();
        let mut others = buffer.to_vec();
        for &(at, ty) in &self.results {
            let lanes = inputs::lanes(&buffer[at..], ty).into_iter();
            seen.extend(lanes.map(|lane| lane.map(|bits| inputs::without_payload(bits, ty))));
            others[at..][..ty.store_size() as usize].fill(Some(0));
        }
        seen.extend(others.into_iter().map(|byte| Some(inputs::Bits::from_slice(&[byte?]))));
        seen
    }
}
