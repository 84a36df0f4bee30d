//! Splits each coroutine into three ordinary functions, by LLVM's switched-resume convention, which is C++'s.
//!
//! The *ramp* keeps the coroutine's name: it makes the frame and runs to the first suspension. The *resume* and
//! *destroy* functions take the frame, and switch on the number of the suspension that it holds. All three start as
//! clones of one body, so a value or a block names the same thing in each.
//!
//! Only `sroa` may run before the split, since no other pass knows that a suspension can change threads or free the
//! frame. Nothing has been inlined either, so what `await_suspend` computes never lands in the frame.

mod frame;
mod outline;
mod parts;
mod variables;

use graver_ir::analysis::Analyses;
use graver_ir::{
    Align, Bodies, Copier, Data, DataReloc, FnAttrs, Function, FunctionDecl, Linkage, Loc, Module, Op, ParamFlags,
    Signature, Symbol, SymbolId, SymbolKind, Type, Value, Variable, defined,
};
use rustc_hash::FxHashSet;

use frame::Frame;
use outline::Outline;
use parts::{Part, Role};

/// What a coroutine may promise of its ramp, but not of what runs later.
const ONLY_OF_RAMP: FnAttrs = FnAttrs::INHERITED.difference(FnAttrs::COLD).union(FnAttrs::ALWAYS_INLINE);

/// Returns the functions that are new or have changed.
pub(crate) fn split_all(module: &mut Module, bodies: &mut Bodies) -> Vec<SymbolId> {
    let coroutines: Vec<SymbolId> =
        defined(bodies).filter(|(_, f)| f.attrs.contains(FnAttrs::COROUTINE)).map(|(symbol, _)| symbol).collect();
    if coroutines.is_empty() {
        return coroutines;
    }
    let names = module.symbols.values().filter(|it| it.name.contains(&b'.')).map(|it| it.name.clone()).collect();
    let mut splitter = Splitter { module, bodies, names, noop_frame: None, changed: Vec::new() };
    for symbol in coroutines {
        splitter.split(symbol);
    }
    splitter.changed
}

struct Splitter<'a> {
    module: &'a mut Module,
    bodies: &'a mut Bodies,
    /// The names that one of ours could collide with.
    names: FxHashSet<Box<[u8]>>,
    noop_frame: Option<SymbolId>,
    changed: Vec<SymbolId>,
}

impl Splitter<'_> {
    fn split(&mut self, symbol: SymbolId) {
        let mut f = *self.bodies[symbol].take().expect("a coroutine has a body");
        f.attrs -= FnAttrs::COROUTINE;
        for node in nodes_with(&f, Op::CoroNoop) {
            let frame = f.symbol(self.noop_frame(symbol, f.attrs), 0);
            f.replace(node, frame);
        }
        let Some(outline) = Outline::prepare(&mut f) else { return self.define(symbol, f) };
        // Whoever resumes the coroutine while the ramp runs may touch the same memory.
        for param in &mut f.signature.params {
            param.attrs.flags -= ParamFlags::NO_ALIAS;
        }

        let resume = self.declare_part(symbol, "resume", f.attrs);
        let destroy = self.declare_part(symbol, "destroy", f.attrs);
        let mut parts = [
            Part::new(f.clone(), Role::Ramp, &outline),
            Part::new(f.clone(), Role::Resume, &outline),
            Part::new(f.clone(), Role::Destroy, &outline),
        ];
        let frame = Frame::lay_out(&f, &outline, &parts);
        for part in &mut parts {
            frame.rewrite(part, &outline, self.module.debug.is_some());
        }
        frame.create(&mut parts[Role::Ramp as usize], &outline, [resume, destroy]);
        for (symbol, part) in [symbol, resume, destroy].into_iter().zip(parts) {
            self.define(symbol, part.finish());
        }
    }

    fn define(&mut self, symbol: SymbolId, f: Function) {
        let mut analyses = Analyses::default();
        analyses.need_order(&f);
        self.bodies[symbol] = Some(Box::new(Copier::default().compacted(&f, analyses.order(&f))));
        self.changed.push(symbol);
    }

    /// The function is in no comdat, since a caller in another may inline the ramp that refers to it.
    fn declare_part(&mut self, coroutine: SymbolId, suffix: &str, attrs: FnAttrs) -> SymbolId {
        let original = &self.module.symbols[coroutine];
        let mut declaration = original.as_function().expect("a coroutine is a function").clone();
        declaration.signature = part_signature();
        declaration.attrs = attrs - ONLY_OF_RAMP;
        declaration.options.alloc_size = None;
        declaration.options.call_complaint = None;
        let name = [&original.name, suffix.as_bytes()].join(&b'.');
        let section = original.section.clone();
        let part = self.declare(name, SymbolKind::Function(declaration), original.loc);
        self.module.symbols[part].section = section;
        part
    }

    fn declare(&mut self, mut name: Vec<u8>, kind: SymbolKind, loc: Loc) -> SymbolId {
        while !self.names.insert(name.as_slice().into()) {
            name.push(b'.');
        }
        let symbol = Symbol { linkage: Linkage::Internal, is_dso_local: true, loc, ..Symbol::new(name, kind) };
        self.module.symbols.push(symbol)
    }

    /// The frame of the coroutine that does nothing. Its function is hardened like the first that asks for it.
    fn noop_frame(&mut self, user: SymbolId, user_attrs: FnAttrs) -> SymbolId {
        if let Some(frame) = self.noop_frame {
            return frame;
        }
        let loc = self.module.symbols[user].loc;
        let attrs = (user_attrs & FnAttrs::MARK_BRANCH_TARGETS) | FnAttrs::NO_UNWIND;
        let declaration = FunctionDecl { signature: part_signature(), attrs, is_defined: true, ..Default::default() };
        let mut body = Function::new(&declaration.signature, attrs);
        body.at_end(Function::ENTRY, loc).terminate(Op::Return, &[], &[]);
        let target = self.declare(b"noop_coroutine.resume".into(), SymbolKind::Function(declaration), loc);
        self.define(target, body);

        let pointer = |offset| DataReloc { offset, size: 8, target, addend: 0, base: None };
        let init = Data { bytes: Vec::new(), relocs: frame::FUNCTIONS.map(pointer).into() };
        let variable =
            Variable { size: frame::HEADER_BYTES, init: Some(init), is_constant: true, ..Variable::default() };
        let frame = self.declare(b"noop_coroutine.frame".into(), SymbolKind::Variable(variable), loc);
        self.module.symbols[frame].align = Some(Align::new(8));
        *self.noop_frame.insert(frame)
    }
}

/// That of a resume or a destroy function.
fn part_signature() -> Signature {
    Signature { params: vec![Type::PTR.into()], ..Signature::default() }
}

fn nodes_with(f: &Function, op: Op) -> Vec<Value> {
    f.values().filter(|&node| f.op(node) == op).collect()
}

/// The instruction before which a use reads its value: for a phi, the end of the predecessor.
fn point_of(f: &Function, slot: graver_ir::Use) -> Value {
    let user = f.user(slot);
    if f.op(user) == Op::Phi { f.terminator(f.use_block(slot)) } else { user }
}
