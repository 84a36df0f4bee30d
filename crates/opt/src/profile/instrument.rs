//! Edge profiling with few counters (Knuth and Stevenson): only the edges outside a spanning tree are counted, and the
//! tree takes those that are expected to run most. An indirect call also tells the run-time code its target.
//!
//! Counters are plain memory, so that loops can keep them in registers. Threads may lose some of each other's counts.

use graver_ir::analysis::Analyses;
use graver_ir::{
    Align, Block, Bodies, CallSite, Data, DataReloc, EntitySet, FnAttrs, Function, Guid, MemOperand, Module, Op,
    SymbolId, SymbolKind, Type, Value, defined, defined_mut,
};

use super::file::{CALL_WORDS, SectionWriter};
use super::flow_graph::{FlowGraph, Passage};
use super::is_profiled;
use crate::interprocedural::for_each_static_reference;

const WORD: u64 = 8;
/// A counter on a critical edge costs a jump as well.
const CRITICAL_EDGE_COST: f32 = 1.5;

/// The run-time code's symbols in the instrumented module. Its variables are empty until [`Instrumenter::finish`].
pub struct Runtime {
    pub counters: SymbolId,
    /// The header and the table of the module's section.
    pub description: SymbolId,
    /// The address and the [`Guid`] of each function that a pointer may hold, and then a null.
    pub functions: SymbolId,
    /// Takes a call's counters, a target, and the number to add.
    pub count_target: SymbolId,
}

/// Decides where a module's counters go, before the run-time code joins it and may rename its local functions.
pub struct Instrumenter {
    section: SectionWriter,
    functions: Vec<Sites>,
    targets: Vec<(SymbolId, Guid)>,
}

struct Sites {
    symbol: SymbolId,
    /// The block at whose start each counter goes. `None` for an edge that can't have one, and so reads as never taken.
    edges: Vec<Option<Block>>,
    calls: Vec<Value>,
}

impl Instrumenter {
    /// Splits the edges that need a block for their counter.
    pub fn new(module: &Module, bodies: &mut Bodies) -> Instrumenter {
        let targets = possible_targets(module, bodies);
        let mut section = SectionWriter::default();
        let mut functions = Vec::new();
        let mut graph = FlowGraph::default();
        let mut analyses = Analyses::default();
        for (symbol, f) in defined_mut(bodies).filter(|(symbol, f)| is_profiled(module, *symbol, f)) {
            analyses.forget();
            analyses.remove_unreachable_blocks(f);
            graph.build(f);
            let counted = edges_outside_tree(f, &graph, &mut analyses);
            let name = Guid::of(module.symbols[symbol].profile_name());
            section.add_function(name, graph.fingerprint(module, f), &counted, graph.indirect_calls.len());
            let mut edges = Vec::with_capacity(counted.len());
            for number in counted {
                let passage = graph.edges[number as usize].passage;
                edges.push(match (block_on(f, passage), passage) {
                    (None, Passage::Branch(edge)) if f.can_redirect(edge) => Some(f.split_edge(edge)),
                    (block, _) => block,
                });
            }
            functions.push(Sites { symbol, edges, calls: graph.indirect_calls.clone() });
        }
        Instrumenter { section, functions, targets }
    }

    /// Adds the counting, and fills the run-time code's variables.
    pub fn finish(self, module: &mut Module, bodies: &mut Bodies, runtime: &Runtime) {
        let mut edge_offset = 0;
        let mut call_offset = WORD * self.section.edges;
        for Sites { symbol, edges, calls } in self.functions {
            let f = bodies[symbol].as_deref_mut().expect("it had a body");
            for block in edges {
                if let Some(block) = block {
                    let counter = f.symbol(runtime.counters, edge_offset as i32);
                    count_block(f, block, counter);
                }
                edge_offset += WORD;
            }
            for call in calls {
                let counters = f.symbol(runtime.counters, call_offset as i32);
                count_target(f, call, counters, runtime.count_target);
                call_offset += WORD * CALL_WORDS as u64;
            }
        }
        module.counters = Some(runtime.counters);
        fill(module, runtime.counters, call_offset, Data::default());
        let bytes = self.section.finish();
        fill(module, runtime.description, bytes.len() as u64, Data { bytes, relocs: Vec::new() });

        let mut table = Data::default();
        for (target, name) in self.targets {
            table.relocs.push(DataReloc { offset: table.bytes.len() as u64, size: 8, target, addend: 0, base: None });
            table.bytes.extend([0, name.0].into_iter().flat_map(u64::to_le_bytes));
        }
        fill(module, runtime.functions, table.bytes.len() as u64 + WORD, table);
    }
}

/// The block that runs exactly when control takes a passage, if there is one.
fn block_on(f: &Function, passage: Passage) -> Option<Block> {
    match passage {
        Passage::Entry => Some(Function::ENTRY),
        Passage::Exit(block) => Some(block),
        Passage::Branch(edge) if f.succs(edge.block).len() == 1 => Some(edge.block),
        Passage::Branch(edge) => Some(f.succ(edge).block).filter(|&target| f.preds(target).len() == 1),
    }
}

/// Kruskal's algorithm for a maximum spanning tree. The entry is always counted, so that it is right even for a
/// function that never returns.
fn edges_outside_tree(f: &Function, graph: &FlowGraph, analyses: &mut Analyses) -> Vec<u32> {
    analyses.need_frequencies(f);
    let frequencies = analyses.frequencies(f);
    let cost_of_counter = |passage| match passage {
        Passage::Entry => 1.0,
        Passage::Exit(block) => frequencies.of(block),
        Passage::Branch(edge) if block_on(f, passage).is_some() => frequencies.of_edge(edge),
        Passage::Branch(edge) if f.can_redirect(edge) => CRITICAL_EDGE_COST * frequencies.of_edge(edge),
        Passage::Branch(_) => f32::INFINITY,
    };
    let mut by_cost: Vec<(f32, u32)> =
        graph.edges.iter().map(|edge| cost_of_counter(edge.passage)).zip(0..).skip(1).collect();
    by_cost.sort_by(|first, second| second.0.total_cmp(&first.0));

    let mut parents: Vec<u32> = (0..graph.vertex_count() as u32).collect();
    let mut counted = vec![0];
    for (_, number) in by_cost {
        let edge = graph.edges[number as usize];
        let from = find_root(&mut parents, edge.from);
        let to = find_root(&mut parents, edge.to);
        if from == to {
            counted.push(number);
        } else {
            parents[from as usize] = to;
        }
    }
    counted.sort_unstable();
    counted
}

/// Union-find, with path halving.
fn find_root(parents: &mut [u32], mut vertex: u32) -> u32 {
    while parents[vertex as usize] != vertex {
        parents[vertex as usize] = parents[parents[vertex as usize] as usize];
        vertex = parents[vertex as usize];
    }
    vertex
}

/// The functions that the module defines, and whose address it or another module may take.
fn possible_targets(module: &Module, bodies: &Bodies) -> Vec<(SymbolId, Guid)> {
    let mut is_taken = EntitySet::with_capacity(module.symbols.len());
    for symbol in module.symbols.values() {
        for_each_static_reference(&symbol.kind, |target| _ = is_taken.insert(target));
    }
    for (_, f) in defined(bodies) {
        for (address, target) in f.symbols() {
            if f.uses(address).any(|slot| !f.is_direct_call(slot)) {
                is_taken.insert(target);
            }
        }
    }
    let may_be_listed = |&(id, f): &(SymbolId, &Function)| {
        let symbol = &module.symbols[id];
        // Nothing outside a group may name its local members, since the linker may drop them.
        let is_hidden_in_group = symbol.linkage.is_local() && symbol.comdat.is_some();
        let may_be_taken = is_taken.contains(id) || !symbol.linkage.is_discardable();
        may_be_taken && symbol.is_defined() && !is_hidden_in_group && is_profiled(module, id, f)
    };
    defined(bodies).filter(may_be_listed).map(|(id, _)| (id, Guid::of(module.symbols[id].profile_name()))).collect()
}

fn count_block(f: &mut Function, block: Block, counter: Value) {
    let access = MemOperand::aligned(Align::new(WORD));
    let mut b = f.before(f.first_ordinary_node(block));
    let old = b.load(Type::I64, counter, access);
    let new = b.binary_imm(Op::Add, old, 1);
    b.store(counter, new, access);
}

fn count_target(f: &mut Function, call: Value, counters: Value, function: SymbolId) {
    let attrs = FnAttrs::NO_UNWIND | FnAttrs::WILL_RETURN | FnAttrs::ARG_MEMORY_ONLY | FnAttrs::GC_LEAF;
    let function = f.symbol(function, 0);
    let one = f.constant(Type::I64, 1);
    let callee = f.operand(call, 0);
    let mut b = f.before(call);
    let target = b.cast(Op::PtrToInt, callee, Type::I64);
    b.call(function, &[counters, target, one], &[], CallSite { attrs, ..CallSite::default() }, &[]);
}

fn fill(module: &mut Module, variable: SymbolId, size: u64, mut data: Data) {
    let SymbolKind::Variable(variable) = &mut module.symbols[variable].kind else {
        unreachable!("the run-time code defines its variables");
    };
    data.trim();
    variable.size = size;
    variable.init = Some(data);
}
