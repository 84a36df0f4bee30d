//! What a caller needs to know of an optimized function without reading it: its size, and what could hinder inlining.

use std::ops::ControlFlow;

use graver_ir::analysis::Analyses;
use graver_ir::{Block, BundleKind, CostKind, FnAttrs, Function, Module, Op, Role, SymbolId, Type, Value};
use smallvec::SmallVec;

use super::effects::Effects;
use super::inline::stops_everything;
use crate::Level;
use crate::analysis::cost::{CALLEE_TIME, CostModel};
use crate::analysis::pointer::{PointerWalker, UseKind, UseLimits};

bitflags::bitflags! {
    #[derive(Clone, Copy, Default, Debug)]
    pub(crate) struct Traits: u16 {
        /// It depends on a frame or on addresses of its own.
        const NEVER_INLINE = 1 << 0;
        const HAS_CYCLE = 1 << 1;
        const HAS_CALLS = 1 << 2;
        const HAS_ALLOCAS = 1 << 3;
        const GROWS_STACK = 1 << 4;
        const HAS_LANDING_PAD = 1 << 5;
        /// One of its landing pads has a filter that lets some exceptions pass.
        const HAS_FILTER = 1 << 6;
        /// How one of its calls passes a vector depends on the processor's features.
        const PASSES_WIDE_VECTORS = 1 << 7;
        const CALLS_ITSELF = 1 << 8;
        const HAS_FRAMES = 1 << 9;
        const HAS_LLVM_STATES = 1 << 10;
        /// It carries words of unknown type in integers, which only code without references may do.
        const COPIES_WORDS = 1 << 11;
    }
}

bitflags::bitflags! {
    #[derive(Clone, Copy, Default, Debug)]
    pub(super) struct BlockTraits: u8 {
        const COLD = 1 << 0;
        const IN_LOOP = 1 << 1;
        const EXITS_LOOP = 1 << 2;
    }
}

/// A block that runs less often than this, for each call of its function, is cold.
pub(super) const COLD_FREQUENCY: f32 = 0.002;
/// A function with more code than this, besides the cold, is taken to be slow.
const MAX_TIMED_SIZE: u32 = 120;
/// All functions that take less time than this are alike to the inliner.
pub(super) const QUICK_TIME: f32 = 40.0;

#[derive(Clone, Copy, Default)]
struct BlockSize {
    size: u32,
    calls: u32,
}

type BlockSizes = SmallVec<[BlockSize; 32]>;

#[derive(Default)]
pub(crate) struct Summary {
    pub traits: Traits,
    /// In simple instructions.
    pub size: u32,
    /// The part of `size` that is in cold blocks.
    pub cold_size: u32,
    /// How many simple instructions one call is expected to run. Infinite beyond [`MAX_TIMED_SIZE`].
    pub time: f32,
    pub stack_bytes: u64,
    /// In reverse postorder.
    pub blocks: Vec<Block>,
    /// Parallel to `blocks`, or empty if no block has any.
    block_traits: Vec<BlockTraits>,
    /// The calls that a caller should judge once it has copied them.
    pub open_calls: Vec<Value>,
    /// The functions that it mentions, and that were optimized before it. Sorted.
    pub known_functions: Vec<SymbolId>,
    /// It is short enough to be examined at each call.
    pub is_estimated: bool,
    /// It has a loop or an indirect call.
    pub may_gain_from_constants: bool,
    /// One bit for each of the first parameters that is only the address of loads and stores, at fixed offsets.
    accessed_params: u32,
    /// One bit for each of the first parameters that is only stored, returned or passed on, so its value decides nothing.
    forwarded_params: u32,
    /// `None` if another definition may run instead.
    pub effects: Option<Effects>,
}

impl Summary {
    /// Says nothing but that the function must stay a function.
    pub fn opaque() -> Summary {
        Summary { traits: Traits::NEVER_INLINE, ..Summary::default() }
    }

    /// What copying the body takes: its blocks and its traits. It has no size, time or effects.
    pub fn of_structure(symbol: SymbolId, f: &Function, analyses: &mut Analyses) -> Summary {
        Summary::scan(symbol, f, analyses, |_| 0).0
    }

    /// Also gives what each of the summary's blocks holds.
    fn scan(
        symbol: SymbolId,
        f: &Function,
        analyses: &mut Analyses,
        size_of: impl Fn(Value) -> u32,
    ) -> (Summary, BlockSizes) {
        analyses.need_order(f);
        let order = analyses.order(f);
        let mut summary = Summary { time: f32::INFINITY, blocks: order.blocks().into(), ..Summary::default() };
        summary.traits.set(Traits::HAS_CYCLE, order.has_cycle());
        summary.may_gain_from_constants = order.has_cycle();
        let mut sizes = BlockSizes::with_capacity(order.blocks().len());
        for &block in order.blocks() {
            if f.label(block).is_some() {
                summary.traits |= Traits::NEVER_INLINE;
            }
            let mut own = BlockSize::default();
            for node in f.nodes(block) {
                own.size = own.size.saturating_add(size_of(node));
                own.calls += u32::from(matches!(f.op(node), Op::Call | Op::Invoke));
                summary.add_node(f, symbol, node);
            }
            summary.size = summary.size.saturating_add(own.size);
            sizes.push(own);
        }
        (summary, sizes)
    }

    pub fn new(
        module: &Module,
        symbol: SymbolId,
        f: &Function,
        analyses: &mut Analyses,
        costs: CostModel,
        level: Level,
    ) -> Summary {
        let (mut summary, sizes) = Summary::scan(symbol, f, analyses, |node| costs.of_node(f, node, CostKind::Size));
        let mut walker = PointerWalker::default();
        let is_simple = !summary.traits.intersects(Traits::HAS_CYCLE | Traits::HAS_CALLS);
        if is_simple && summary.size as f32 <= QUICK_TIME {
            summary.is_estimated = true;
            summary.time = summary.size as f32;
        } else if summary.size <= max_estimated_size(level) && !f.attrs.contains(FnAttrs::NO_INLINE) {
            summary.is_estimated = true;
            summary.weigh_blocks(f, &sizes, analyses);
            for (index, &param) in f.params().iter().take(32).enumerate() {
                summary.forwarded_params |= u32::from(is_only_forwarded(f, param)) << index;
            }
        }
        if summary.time.is_finite() {
            for (index, &param) in f.params().iter().take(32).enumerate() {
                if is_only_accessed(f, param, &mut walker) {
                    summary.accessed_params |= 1 << index;
                }
            }
        }
        // Its operations hide their effects, and its exits may return anything.
        if f.is_managed() {
            f.values().filter(|&node| f.has_state(node)).for_each(|call| summary.add_state(module, f, call));
            return summary;
        }
        if level >= Level::O1 && module.symbols[symbol].linkage.is_exact() && !f.attrs.contains(FnAttrs::OPT_NONE) {
            summary.effects = Some(Effects::infer(module, f, summary.traits.contains(Traits::HAS_CYCLE), &mut walker));
        }
        summary
    }

    /// Finds the traits of the blocks, and the time: the instructions that run, and [`CALLEE_TIME`] for each call.
    fn weigh_blocks(&mut self, f: &Function, sizes: &[BlockSize], analyses: &mut Analyses) {
        analyses.need_frequencies(f);
        let frequencies = analyses.frequencies(f);
        let loops = analyses.loops(f);
        // Of a function that always panics, no part is colder than the rest.
        let has_warm_path = !frequencies.is_cold(Function::ENTRY);
        let mut time = 0.0;
        self.block_traits.reserve_exact(self.blocks.len());
        for (&block, &BlockSize { size, calls }) in self.blocks.iter().zip(sizes) {
            time += frequencies.of(block) * (size + CALLEE_TIME * calls) as f32;
            let mut traits = BlockTraits::empty();
            if frequencies.of(block) < COLD_FREQUENCY || has_warm_path && frequencies.is_cold(block) {
                traits |= BlockTraits::COLD;
                self.cold_size += size;
            }
            if let Some(home) = loops.innermost(block) {
                let exits = |to: Block| !loops.contains(home, to) && !frequencies.is_cold(to);
                traits |= BlockTraits::IN_LOOP;
                traits.set(BlockTraits::EXITS_LOOP, f.succs(block).iter().any(|succ| exits(succ.block)));
            }
            self.block_traits.push(traits);
        }
        if self.size - self.cold_size <= MAX_TIMED_SIZE {
            self.time = time;
        }
    }

    /// For the block at `index` of [`Summary::blocks`].
    pub(super) fn block_traits(&self, index: usize) -> BlockTraits {
        self.block_traits.get(index).copied().unwrap_or_default()
    }

    fn add_state(&mut self, module: &Module, f: &Function, call: Value) {
        let has_frames = f.call_site(call).bundles()[0].kind == BundleKind::Frame;
        self.traits |= if has_frames { Traits::HAS_FRAMES } else { Traits::HAS_LLVM_STATES };
        // Until it is lowered, an exit looks like a call that returns.
        if module.operation(f, call).is_some_and(|operation| matches!(operation.role, Role::Guard | Role::Deoptimize)) {
            self.traits |= Traits::NEVER_INLINE;
        }
    }

    pub fn only_accesses(&self, param: usize) -> bool {
        param < 32 && self.accessed_params >> param & 1 != 0
    }

    /// Whether knowing the argument could make the function shorter.
    pub fn examines(&self, param: usize) -> bool {
        param >= 32 || self.forwarded_params >> param & 1 == 0
    }

    #[inline(always)]
    fn add_node(&mut self, f: &Function, symbol: SymbolId, node: Value) {
        match f.op(node) {
            Op::Alloca => {
                self.traits |= Traits::HAS_ALLOCAS;
                self.stack_bytes = self.stack_bytes.saturating_add(f.stack_shape(node).size);
            }
            Op::Load if f.mem(node).is_bytewise() && f.ty(node) == Type::I64 && !f.is_managed() => {
                self.traits |= Traits::COPIES_WORDS;
            }
            Op::DynAlloca => self.traits |= Traits::GROWS_STACK,
            Op::VaStart | Op::IndirectBranch => self.traits |= Traits::NEVER_INLINE,
            Op::LandingPad if f.landing_clauses(node).has_filter && !stops_everything(f, node) => {
                self.traits |= Traits::HAS_LANDING_PAD | Traits::HAS_FILTER;
            }
            Op::LandingPad => self.traits |= Traits::HAS_LANDING_PAD,
            Op::Call | Op::Invoke | Op::Asm => {
                let bound_to_frame = FnAttrs::RETURNS_TWICE | FnAttrs::MUST_TAIL | FnAttrs::NO_DUPLICATE;
                let mut passed = f.call_args(node).iter().copied().chain(f.results(node));
                self.traits |= Traits::HAS_CALLS;
                if f.call_site(node).attrs.intersects(bound_to_frame) {
                    self.traits |= Traits::NEVER_INLINE;
                }
                if f.op(node) != Op::Asm && passed.any(|value| f.ty(value).total_bits() > 128) {
                    self.traits |= Traits::PASSES_WIDE_VECTORS;
                }
                if f.callee(node) == Some(symbol) {
                    self.traits |= Traits::CALLS_ITSELF;
                } else if !f.is_constant(f.operand(node, 0)) {
                    self.open_calls.push(node);
                    self.may_gain_from_constants = true;
                } else if !f.call_site(node).attrs.intersects(FnAttrs::COLD | FnAttrs::NO_INLINE) {
                    self.open_calls.push(node);
                }
            }
            _ => {}
        }
    }
}

/// A longer function is not examined at each call: it would be copied whole before it shrank.
fn max_estimated_size(level: Level) -> u32 {
    if level == Level::O3 { 1500 } else { 400 }
}

fn is_only_forwarded(f: &Function, param: Value) -> bool {
    f.uses(param).all(|slot| match f.op(f.user(slot)) {
        // The first operand is the callee, or the address.
        Op::Call | Op::Invoke | Op::Store => f.operand_index(slot) > 0,
        op => op == Op::Return,
    })
}

/// Whether a pointer is used, and only for accesses of fixed sizes at fixed offsets.
fn is_only_accessed(f: &Function, pointer: Value, walker: &mut PointerWalker) -> bool {
    if !f.ty(pointer).is_ptr() || !f.has_uses(pointer) {
        return false;
    }
    let walk = walker.for_each_use(f, pointer, UseLimits::WITHOUT_MERGES, |used| {
        let is_fixed = match (used.kind, f.op(used.user)) {
            (UseKind::Offset, _) => used.offset.is_some(),
            (UseKind::Read | UseKind::Write, Op::Load | Op::Store) => true,
            (UseKind::Read | UseKind::Write, Op::MemCopy | Op::MemSet) => f.is_constant(f.operand(used.user, 2)),
            _ => false,
        };
        if is_fixed { ControlFlow::Continue(()) } else { ControlFlow::Break(()) }
    });
    walk.is_continue()
}
