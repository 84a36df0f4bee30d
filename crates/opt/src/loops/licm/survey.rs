//! What one scan of a loop finds: its accesses, the nodes that are guaranteed to execute, and its register pressure.

use graver_ir::analysis::{Loop, Loops, Snapshot, refill};
use graver_ir::{Block, EntityRef, Function, Op, PackedOption, TargetCosts, Type, Value};

use crate::memory::alias::{Access, Aliases};

/// The registers that a loop's short-lived values are taken to need.
const TEMPORARIES: i32 = 3;
/// A block that runs in at least this share of the iterations is hot.
const HOT_SHARE: f32 = 0.4;

#[derive(Clone, Copy, Default)]
struct ValueMarks {
    /// The last loop that was seen to use the value from outside.
    live_into: PackedOption<Loop>,
    /// The last loop in whose first iteration the node is guaranteed to execute.
    guaranteed_in: PackedOption<Loop>,
}

pub(super) struct LoopSurvey {
    pub id: Loop,
    pub preheader: Block,
    /// Block by block, in order.
    pub accesses: Vec<Access>,
    /// The indices in `accesses` of those that write.
    pub writers: Vec<usize>,
    /// Some node may unwind, exit or never end.
    pub may_stop: bool,
    /// A bit for each alias scope that starts anew in the loop, and so says nothing across its iterations.
    pub restarted_scopes: u64,
    hot_frequency: f32,
    /// How many general registers are free, and how many vector ones.
    spare: [i32; 2],
    marks: Vec<ValueMarks>,
}

impl Default for LoopSurvey {
    fn default() -> LoopSurvey {
        LoopSurvey {
            id: Loop::new(0),
            preheader: Function::ENTRY,
            accesses: Vec::new(),
            writers: Vec::new(),
            may_stop: false,
            restarted_scopes: 0,
            hot_frequency: 0.0,
            spare: [0; 2],
            marks: Vec::new(),
        }
    }
}

/// An index into [`LoopSurvey::spare`].
fn register_class(ty: Type) -> usize {
    usize::from(ty.is_float() || ty.is_vector())
}

impl LoopSurvey {
    /// Call this whenever the loops have been numbered anew.
    pub fn reset(&mut self, f: &Function) {
        refill(&mut self.marks, f.value_count(), ValueMarks::default());
    }

    pub fn scan(
        &mut self,
        f: &Function,
        aliases: &mut Aliases,
        analyses: Snapshot,
        target: &dyn TargetCosts,
        id: Loop,
        preheader: Block,
    ) {
        let loops = analyses.loops();
        let frequencies = analyses.frequencies();
        self.id = id;
        self.preheader = preheader;
        self.may_stop = false;
        self.restarted_scopes = 0;
        self.hot_frequency = HOT_SHARE * frequencies.of(loops.header(id));
        self.marks.resize(f.value_count(), ValueMarks::default());
        self.accesses.clear();
        self.writers.clear();
        self.spare = [0; 2];
        let mut call_frequency = 0.0;
        for &block in loops.blocks(id) {
            for node in f.nodes(block) {
                if f.op(node) != Op::Phi {
                    self.count_inputs(f, loops, node);
                } else if block == loops.header(id) {
                    self.take_register(f.ty(node));
                }
                if f.op(node) == Op::ScopeStart {
                    self.restarted_scopes |= 1 << f.number(node);
                }
                if let Some(access) = aliases.access(f, node) {
                    if access.writes {
                        self.writers.push(self.accesses.len());
                    }
                    self.accesses.push(access);
                }
                self.may_stop |= f.may_not_continue(node);
                if matches!(f.op(node), Op::Call | Op::Invoke) {
                    call_frequency += frequencies.of(block);
                }
            }
        }
        // Under the usual conventions, a call preserves two in five general registers and no vector register.
        let registers = target.integer_registers() as i32;
        let usable =
            if call_frequency >= self.hot_frequency { [registers * 2 / 5, 0] } else { [registers - TEMPORARIES; 2] };
        self.spare = [self.spare[0] + usable[0], self.spare[1] + usable[1]];
        self.mark_guaranteed_nodes(f, analyses);
    }

    #[inline]
    fn count_inputs(&mut self, f: &Function, loops: &Loops, node: Value) {
        for &operand in f.operands(node) {
            if !f.is_constant(operand)
                && f.op(operand) != Op::Alloca
                && self.marks[operand.index()].live_into != self.id.into()
                && self.is_outside(f, loops, operand)
            {
                self.marks[operand.index()].live_into = self.id.into();
                self.take_register(f.ty(operand));
            }
        }
    }

    /// A block is guaranteed to execute if every edge out of the blocks before it leads to one of those, or to it. An
    /// exit, a back edge or an edge into an inner loop stays open for good, since no later block takes it in.
    fn mark_guaranteed_nodes(&mut self, f: &Function, analyses: Snapshot) {
        let loops = analyses.loops();
        let order = analyses.order();
        let mut open_edges = 0;
        for &block in loops.own_blocks(self.id) {
            let is_earlier =
                |pred: Block| loops.innermost(pred) == Some(self.id) && order.position(pred) < order.position(block);
            open_edges -= f.preds(block).iter().filter(|edge| is_earlier(edge.block)).count();
            for node in f.nodes(block) {
                if open_edges == 0 {
                    self.marks[node.index()].guaranteed_in = self.id.into();
                }
                if f.may_not_continue(node) {
                    return;
                }
            }
            open_edges += f.succs(block).len();
        }
    }

    #[inline]
    pub fn is_outside(&self, f: &Function, loops: &Loops, value: Value) -> bool {
        !f.defining_block(value).is_some_and(|block| loops.contains(self.id, block))
    }

    /// Whether the node runs whenever the loop is entered, before anything can leave it.
    pub fn is_guaranteed_to_execute(&self, node: Value) -> bool {
        self.marks.get(node.index()).is_some_and(|marks| marks.guaranteed_in == self.id.into())
    }

    pub fn is_hot(&self, frequency: f32) -> bool {
        frequency >= self.hot_frequency
    }

    pub fn has_register(&self, ty: Type) -> bool {
        self.spare[register_class(ty)] > 0
    }

    pub fn take_register(&mut self, ty: Type) {
        self.spare[register_class(ty)] -= 1;
    }
}
