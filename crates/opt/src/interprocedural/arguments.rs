//! Interprocedural constant propagation: replaces a parameter by the constant that every call passes for it.
//!
//! A parameter starts unknown and can only fall in the lattice: to one constant, then to overdefined. One that is
//! passed on meets the parameter that it is passed for, so constants travel down chains of calls and around recursion.

use std::ops::Range;

use graver_ir::{
    Bodies, EntitySet, FnAttrs, Function, Module, Op, ParamFlags, SecondaryMap, SymbolId, SymbolKind, Type, Value,
    defined, defined_mut,
};

use super::liveness::{for_each_static_reference, roots};
use crate::Rewrites;
use crate::edit::{call_fits, direct_calls};

#[derive(Clone, Copy, PartialEq, Eq)]
enum Lattice {
    Nothing,
    Bits(Type, u64),
    Address(SymbolId, i32),
    Overdefined,
}

#[derive(Default)]
struct Solver {
    /// The places of the parameters of each function whose calls may all be known.
    params: SecondaryMap<SymbolId, Range<usize>>,
    passed: Vec<Lattice>,
    /// A parameter, and one that it is passed for.
    flows: Vec<(usize, usize)>,
    passed_functions: Vec<FunctionArgument>,
}

/// An operand of a call that is the address of a function.
struct FunctionArgument {
    caller: SymbolId,
    call: Value,
    operand: usize,
    /// The place of the parameter that it is passed for.
    place: usize,
}

pub(super) fn run(module: &mut Module, bodies: &mut Bodies, rewrites: &mut Rewrites) {
    let mut solver = Solver::default();

    for (symbol, f) in defined(bodies) {
        if module.symbols[symbol].linkage.is_local() {
            solver.add(symbol, f);
        }
    }
    roots(module).for_each(|root| solver.give_up(root));
    for symbol in module.symbols.values().filter(|symbol| !symbol.is_dead) {
        for_each_static_reference(&symbol.kind, |target| solver.give_up(target));
    }
    defined(bodies).for_each(|(symbol, f)| solver.scan(module, bodies, symbol, f));
    solver.propagate();
    let mut given_addresses = EntitySet::new();
    for (symbol, f) in defined_mut(bodies) {
        for (index, &passed) in solver.passed[solver.params[symbol].clone()].iter().enumerate() {
            let param = f.params()[index];
            let constant = match passed {
                Lattice::Bits(ty, bits) if f.has_uses(param) && rewrites.allow_in(symbol) => f.constant(ty, bits),
                Lattice::Address(id, offset) if f.has_uses(param) && rewrites.allow_in(symbol) => f.symbol(id, offset),
                _ => continue,
            };
            f.replace_uses(param, constant);
            if f.ty(param).is_ptr() {
                given_addresses.insert(symbol);
            }
        }
    }
    allow_any_memory(module, bodies, &given_addresses);
    // A function that is no longer passed may be left with one call, and move there.
    for &FunctionArgument { caller, call, operand, place } in &solver.passed_functions {
        if matches!(solver.passed[place], Lattice::Address(..)) && rewrites.allow_in(caller) {
            let f = bodies[caller].as_deref_mut().expect("it was scanned");
            let nothing = f.undef(f.ty(f.operand(call, operand)));
            f.set_operand(call, operand, nothing);
        }
    }
}

/// These functions now reach by a constant what they reached through a parameter, so neither they nor their calls can
/// promise to touch only the arguments' memory.
fn allow_any_memory(module: &mut Module, bodies: &mut Bodies, functions: &EntitySet<SymbolId>) {
    let mut calls = Vec::new();
    for (symbol, f) in defined_mut(bodies) {
        if functions.contains(symbol) {
            f.attrs -= FnAttrs::ARG_MEMORY_ONLY;
            if let SymbolKind::Function(declaration) = &mut module.symbols[symbol].kind {
                declaration.attrs -= FnAttrs::ARG_MEMORY_ONLY;
            }
        }
        for (address, _) in f.symbols().filter(|&(_, callee)| functions.contains(callee)) {
            calls.extend(direct_calls(f, address));
        }
        for call in calls.drain(..) {
            f.call_site_mut(call).attrs -= FnAttrs::ARG_MEMORY_ONLY;
        }
    }
}

/// Whether the address is gone once the linker drops a comdat group, so that no code outside the group may name it.
fn is_hidden_in_group(module: &Module, id: SymbolId) -> bool {
    let symbol = &module.symbols[id];
    match symbol.kind {
        SymbolKind::Label { function } => module.symbols[function].comdat.is_some(),
        _ => symbol.linkage.is_local() && symbol.comdat.is_some(),
    }
}

impl Solver {
    fn add(&mut self, symbol: SymbolId, f: &Function) {
        let first = self.passed.len();
        self.passed.extend(f.signature.params.iter().map(|param| {
            let is_fixed = param.attrs.flags.contains(ParamFlags::BY_VALUE) || f.attrs.contains(FnAttrs::OPT_NONE);
            if is_fixed { Lattice::Overdefined } else { Lattice::Nothing }
        }));
        self.params[symbol] = first..self.passed.len();
    }

    fn places(&self, symbol: SymbolId) -> Range<usize> {
        self.params[symbol].clone()
    }

    fn give_up(&mut self, symbol: SymbolId) {
        let places = self.places(symbol);
        self.passed[places].fill(Lattice::Overdefined);
    }

    fn scan(&mut self, module: &Module, bodies: &Bodies, caller: SymbolId, f: &Function) {
        for (address, symbol) in f.symbols() {
            for slot in f.uses(address) {
                if self.passed[self.places(symbol)].iter().all(|&passed| passed == Lattice::Overdefined) {
                    break;
                }
                let call = f.user(slot);
                let callee = bodies[symbol].as_deref().expect("it has parameters");
                if !f.is_direct_call(slot) || !call_fits(f, call, &callee.signature) {
                    self.give_up(symbol);
                    break;
                }
                for (index, (to, &arg)) in self.places(symbol).zip(f.call_args(call)).enumerate() {
                    self.pass(module, caller, f, arg, to);
                    if f.as_symbol(arg).is_some_and(|(id, _)| bodies[id].is_some()) {
                        self.passed_functions.push(FunctionArgument { caller, call, operand: index + 1, place: to });
                    }
                }
            }
        }
    }

    fn pass(&mut self, module: &Module, caller: SymbolId, f: &Function, arg: Value, to: usize) {
        let passed = match (f.op(arg), f.const_bits(arg), f.as_symbol(arg)) {
            (Op::Param, ..) if !self.places(caller).is_empty() => {
                return self.flows.push((self.places(caller).start + f.number(arg), to));
            }
            (Op::Undef | Op::Poison, ..) => Lattice::Nothing,
            (_, Some(bits), _) => Lattice::Bits(f.ty(arg), bits),
            (_, _, Some((symbol, offset))) if !is_hidden_in_group(module, symbol) => Lattice::Address(symbol, offset),
            _ => Lattice::Overdefined,
        };
        self.meet(to, passed);
    }

    /// Returns whether the parameter fell.
    fn meet(&mut self, place: usize, passed: Lattice) -> bool {
        let old = self.passed[place];
        if passed != Lattice::Nothing && passed != old {
            self.passed[place] = if old == Lattice::Nothing { passed } else { Lattice::Overdefined };
        }
        self.passed[place] != old
    }

    fn propagate(&mut self) {
        let mut flows = std::mem::take(&mut self.flows);
        flows.sort_unstable();
        flows.dedup();
        let mut pending: Vec<usize> = (0..self.passed.len()).collect();
        while let Some(from) = pending.pop() {
            let first = flows.partition_point(|&(source, _)| source < from);
            for &(_, to) in flows[first..].iter().take_while(|&&(source, _)| source == from) {
                if self.meet(to, self.passed[from]) {
                    pending.push(to);
                }
            }
        }
    }
}
