//! Immediate dominators by the Semi-NCA algorithm, which is near-linear on any graph.

use cranelift_entity::EntityRef;

use super::refill;
use crate::{Block, Function};

const UNREACHED: u32 = u32::MAX;

/// A block during construction. Blocks are named here by their place in the depth-first search.
#[derive(Clone, Copy)]
struct Vertex {
    block: Block,
    ancestor: u32,
    semi: u32,
    /// The least `semi` on the compressed path to `ancestor`.
    least: u32,
    idom: u32,
}

#[derive(Default)]
pub(super) struct SemiNca {
    vertices: Vec<Vertex>,
    numbers: Vec<u32>,
    path: Vec<u32>,
    pending: Vec<(Block, u32)>,
}

impl SemiNca {
    /// Each reachable block but the entry, with its immediate dominator.
    pub fn idoms(&mut self, f: &Function) -> impl Iterator<Item = (Block, Block)> + '_ {
        self.search(f);
        for number in (1..self.vertices.len()).rev() {
            let mut semi = self.vertices[number].idom;
            for pred in f.preds(self.vertices[number].block) {
                let pred = self.numbers[pred.block.index()];
                if pred != UNREACHED {
                    semi = semi.min(self.least_semi(pred, number as u32));
                }
            }
            let vertex = &mut self.vertices[number];
            vertex.semi = semi;
            vertex.least = semi;
        }
        for number in 1..self.vertices.len() {
            let Vertex { mut idom, semi, .. } = self.vertices[number];
            while idom > semi {
                idom = self.vertices[idom as usize].idom;
            }
            self.vertices[number].idom = idom;
        }
        self.vertices[1..].iter().map(|vertex| (vertex.block, self.vertices[vertex.idom as usize].block))
    }

    fn search(&mut self, f: &Function) {
        refill(&mut self.numbers, f.block_count(), UNREACHED);
        self.vertices.clear();
        self.pending.push((Function::ENTRY, 0));
        while let Some((block, parent)) = self.pending.pop() {
            if self.numbers[block.index()] == UNREACHED {
                let number = self.vertices.len() as u32;
                self.numbers[block.index()] = number;
                self.vertices.push(Vertex { block, ancestor: parent, semi: number, least: number, idom: parent });
                self.pending.extend(f.succs(block).iter().map(|succ| (succ.block, number)));
            }
        }
    }

    /// The least semidominator on the way up from `start` through the vertices numbered above `current`.
    #[inline]
    fn least_semi(&mut self, start: u32, current: u32) -> u32 {
        if start <= current {
            return start;
        }
        let mut top = start;
        while self.vertices[top as usize].ancestor > current {
            self.path.push(top);
            top = self.vertices[top as usize].ancestor;
        }
        let Vertex { ancestor, mut least, .. } = self.vertices[top as usize];
        while let Some(below) = self.path.pop() {
            let vertex = &mut self.vertices[below as usize];
            least = least.min(vertex.least);
            vertex.ancestor = ancestor;
            vertex.least = least;
        }
        least
    }
}
