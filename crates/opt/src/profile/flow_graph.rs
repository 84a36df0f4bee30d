//! A function's control flow as a profile sees it: numbered edges, closed into a circulation by a vertex that stands for
//! the callers.
//!
//! Stored profiles depend on this numbering and on [`FlowGraph::fingerprint`], so neither may change within a version
//! of the format.

use graver_ir::analysis::refill;
use graver_ir::{Block, Edge, EntityRef, Function, Guid, Module, Op, Value};

/// The vertex outside the function. Blocks are numbered from 1, breadth first.
pub const OUTSIDE: u32 = 0;

#[derive(Clone, Copy)]
pub enum Passage {
    Entry,
    Branch(Edge),
    /// Out of a block without successors.
    Exit(Block),
}

#[derive(Clone, Copy)]
pub struct FlowEdge {
    pub from: u32,
    pub to: u32,
    pub passage: Passage,
}

#[derive(Default)]
pub struct FlowGraph {
    /// The entry, then those of each block in turn.
    pub edges: Vec<FlowEdge>,
    /// Those that can be reached.
    pub blocks: Vec<Block>,
    pub indirect_calls: Vec<Value>,
    vertices: Vec<u32>,
}

impl FlowGraph {
    pub fn build(&mut self, f: &Function) {
        refill(&mut self.vertices, f.block_count(), OUTSIDE);
        self.edges.clear();
        self.blocks.clear();
        self.indirect_calls.clear();
        let entry = self.vertex(Function::ENTRY);
        self.edges.push(FlowEdge { from: OUTSIDE, to: entry, passage: Passage::Entry });
        let mut visited = 0;
        while let Some(&block) = self.blocks.get(visited) {
            visited += 1;
            let from = visited as u32;
            for (index, succ) in f.succs(block).iter().enumerate() {
                let to = self.vertex(succ.block);
                self.edges.push(FlowEdge { from, to, passage: Passage::Branch(Edge::new(block, index)) });
            }
            if f.succs(block).is_empty() {
                self.edges.push(FlowEdge { from, to: OUTSIDE, passage: Passage::Exit(block) });
            }
            self.indirect_calls.extend(f.nodes(block).filter(|&node| is_indirect_call(f, node)));
        }
    }

    fn vertex(&mut self, block: Block) -> u32 {
        if self.vertices[block.index()] == OUTSIDE {
            self.blocks.push(block);
            self.vertices[block.index()] = self.blocks.len() as u32;
        }
        self.vertices[block.index()]
    }

    pub fn vertex_count(&self) -> usize {
        self.blocks.len() + 1
    }

    /// A digest of the edges, of what is compared with which constants, and of what is called.
    pub fn fingerprint(&self, module: &Module, f: &Function) -> u64 {
        let mut text = Vec::with_capacity(16 * self.edges.len());
        for edge in &self.edges {
            text.extend(edge.from.to_le_bytes());
            text.extend(edge.to.to_le_bytes());
        }
        for node in self.blocks.iter().flat_map(|&block| f.nodes(block)) {
            match f.op(node) {
                Op::ICmp => text.extend(f.int_pred(node).name().bytes()),
                Op::Switch => {}
                Op::Call | Op::Invoke => {
                    text.extend(f.callee(node).map_or(&b"*"[..], |callee| module.symbols[callee].profile_name()));
                    continue;
                }
                _ => continue,
            }
            let constants = f.operands(node).iter().filter_map(|&operand| f.const_bits(operand));
            text.extend(constants.flat_map(u64::to_le_bytes));
        }
        Guid::of(&text).0
    }

    /// The count of each edge, given those outside a spanning tree. Calls that never return, and counts that threads
    /// have lost, upset the balance; what would then be negative is zero.
    pub fn solve(&self, known: &[(u64, u64)]) -> Vec<u64> {
        /// The edges at a vertex whose counts are unknown, and the excess of the known flow in over the known flow out.
        #[derive(Clone, Copy, Default)]
        struct Vertex {
            unknown: u32,
            /// The exclusive or of their numbers, which is the number of the last.
            numbers: usize,
            excess: i128,
        }
        let mut counts = vec![None; self.edges.len()];
        for &(edge, count) in known {
            if let Some(slot) = counts.get_mut(edge as usize) {
                *slot = Some(count);
            }
        }
        let mut vertices = vec![Vertex::default(); self.vertex_count()];
        for (number, (edge, count)) in self.edges.iter().zip(&counts).enumerate() {
            for (end, sign) in [(edge.from, -1), (edge.to, 1)] {
                let vertex = &mut vertices[end as usize];
                match *count {
                    Some(count) => vertex.excess += sign * i128::from(count),
                    None => {
                        *vertex = Vertex { unknown: vertex.unknown + 1, numbers: vertex.numbers ^ number, ..*vertex }
                    }
                }
            }
        }
        // Strips the tree from its leaves.
        for start in 0..vertices.len() {
            let mut leaf = start;
            while let Vertex { unknown: 1, numbers: number, excess } = vertices[leaf] {
                let edge = self.edges[number];
                let (count, other) = if edge.from as usize == leaf { (excess, edge.to) } else { (-excess, edge.from) };
                counts[number] = Some(count.clamp(0, u64::MAX.into()) as u64);
                vertices[leaf].unknown = 0;
                leaf = other as usize;
                let next = &mut vertices[leaf];
                *next =
                    Vertex { unknown: next.unknown - 1, numbers: next.numbers ^ number, excess: next.excess + excess };
            }
        }
        counts.into_iter().map(|count| count.unwrap_or(0)).collect()
    }
}

fn is_indirect_call(f: &Function, node: Value) -> bool {
    matches!(f.op(node), Op::Call | Op::Invoke)
        && !f.is_constant(f.operand(node, 0))
        && f.ty(f.operand(node, 0)) == graver_ir::Type::PTR
}
