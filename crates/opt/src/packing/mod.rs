//! Vectorizes straight-line code: stores to neighbouring places become one, along with what computes their values.
//!
//! A [`Stretch`] is a part of a block that nothing interrupts. Each run of neighbouring stores in it is the root of a
//! [`Tree`]. The vector store takes the place of the last scalar one, and a vector load that of the last load that it
//! covers. No lane is ever extracted: a scalar that has other users stays, and saves nothing.
//!
//! Keeps the CFG.

mod stretch;
mod tree;

use graver_ir::{CpuId, FnAttrs, Function, Op, TargetCosts, Type, Value};

use self::stretch::Stretch;
use self::tree::Tree;
use crate::edit::remove_if_dead;
use crate::lanes::is_lane_type;
use crate::memory::alias::{AliasCache, Aliases};
use crate::{Context, Pass, Rewrites};

/// A longer stretch is cut, which bounds every search.
const MAX_ACCESSES: usize = 128;
const MIN_VECTOR_BITS: u32 = 64;

#[derive(Default)]
pub(crate) struct Pack {
    aliases: AliasCache,
    /// The nodes of the current stretch that touch memory.
    nodes: Vec<Value>,
    stretch: Stretch,
    /// Values that lost a use.
    released: Vec<Value>,
}

#[derive(Clone, Copy)]
struct Machine<'a> {
    target: &'a dyn TargetCosts,
    cpu: Option<CpuId>,
    register_bits: u32,
}

impl Pass for Pack {
    fn run(&mut self, f: &mut Function, cx: &mut Context) {
        let cpu = cx.module.cpu_of(cx.symbol);
        let machine = Machine { target: cx.target, cpu, register_bits: cx.target.vector_bits(cpu) };
        if machine.register_bits == 0 || f.attrs.contains(FnAttrs::STRICT_FP) {
            return;
        }
        let mut aliases = Aliases::new(cx.module, &mut self.aliases);
        for block in f.all_blocks() {
            let mut cursor = f.first_node(block);
            let mut stores = 0;
            while let Some(node) = cursor {
                cursor = f.next(node);
                if f.op(node).is_pure() {
                    continue;
                }
                let is_plain = matches!(f.op(node), Op::Load | Op::Store) && f.mem(node).is_simple();
                if is_plain {
                    self.nodes.push(node);
                    stores += usize::from(stored_lane(f, node).is_some());
                }
                if !is_plain || self.nodes.len() == MAX_ACCESSES {
                    if std::mem::take(&mut stores) > 1 {
                        self.stretch.list(f, &mut aliases, &self.nodes);
                        pack_stretch(f, &mut aliases, &mut self.stretch, machine, &mut self.released, &mut cx.rewrites);
                    }
                    self.nodes.clear();
                }
            }
        }
        self.released.drain(..).for_each(|value| remove_if_dead(f, value));
    }
}

fn stored_lane(f: &Function, node: Value) -> Option<Type> {
    (f.op(node) == Op::Store).then(|| f.ty(f.operand(node, 1))).filter(|&ty| is_lane_type(ty))
}

fn pack_stretch(
    f: &mut Function,
    aliases: &mut Aliases,
    stretch: &mut Stretch,
    machine: Machine,
    released: &mut Vec<Value>,
    rewrites: &mut Rewrites,
) {
    for run in stretch.runs_of_stores(f) {
        let bits = f.ty(f.operand(run[0], 1)).bits();
        let mut rest = &run[..];
        while rest.len() > 1 {
            let most = (1 << rest.len().ilog2()).min(machine.register_bits / bits);
            let widths = std::iter::successors(Some(most), |lanes| Some(lanes / 2));
            let tree = widths.take_while(|lanes| *lanes > 1 && lanes * bits >= MIN_VECTOR_BITS).find_map(|lanes| {
                let stores = &rest[..lanes as usize];
                Tree::grow(f, aliases, stretch, machine, stores).filter(|_| stretch.can_gather(aliases, stores, &[]))
            });
            let packed = tree.filter(|_| rewrites.allow()).map(|tree| tree.emit(f, aliases, stretch, released));
            rest = &rest[packed.unwrap_or(1)..];
        }
    }
}
