//! Keeps what `noalias` parameters promise when their function is inlined, and retires the scopes that are in the way.
//!
//! A callee is simplified before it is inlined, so scopes matter only to the later passes: those on loops, and SLP. A
//! callee with nothing for them gets none. A call that can run only once needs no marker.

use graver_ir::{Block, FnAttrs, Function, Module, NodeData, Op, ParamFlags, ScopeSet, Value};
use smallvec::{SmallVec, smallvec};

use super::{Access, AccessKind, AliasCache, Aliases, Location, UNKNOWN_SIZE};
use crate::{Context, Pass};

/// With this many stores, straight-line code is worth scopes for SLP's sake.
const MIN_STORES: usize = 4;
const MAX_SURVEYED_NODES: usize = 512;
const MAX_PARAMS: usize = 8;
/// How many edges the search for a cycle may follow.
const MAX_EDGES: usize = 256;

/// Carries scopes over from a callee to its copy. The buffers are reused.
#[derive(Default)]
pub(crate) struct ScopeInliner {
    aliases: AliasCache,
    /// For each access of the callee, its promises about the parameters, with a bit for each.
    promises: Vec<(Value, ScopeSet)>,
    /// The caller's number for each of the callee's scopes that it keeps.
    inherited: SmallVec<[(usize, usize); 4]>,
    /// The same for the callee's parameters.
    params: SmallVec<[(usize, usize); 4]>,
}

impl ScopeInliner {
    /// Call this just before `call` is inlined, and [`ScopeInliner::annotate`] just after.
    #[inline]
    pub fn prepare(&mut self, module: &Module, f: &mut Function, call: Value, callee: &Function, has_cycle: bool) {
        self.promises.clear();
        self.params.clear();
        self.inherited.clear();
        let has_promises = callee.live_scopes() != 0 || callee.signature.has_param_with(ParamFlags::NO_ALIAS);
        if has_promises && (has_cycle || has_many_stores(callee, callee.values())) {
            self.add_scopes(module, f, call, callee);
        }
    }

    fn add_scopes(&mut self, module: &Module, f: &mut Function, call: Value, callee: &Function) {
        let useful = self.find_promises(module, callee);
        for (numbers, bits) in [(&mut self.params, useful), (&mut self.inherited, callee.live_scopes())] {
            for old in (0..Function::MAX_SCOPES).filter(|scope| bits >> scope & 1 != 0) {
                let Some(new) = f.add_scope() else { break };
                numbers.push((old, new));
            }
        }
        if self.params.is_empty() && self.inherited.is_empty() {
            self.promises.clear();
        } else if may_repeat(f, f.block(call)) {
            for &(_, scope) in self.params.iter().chain(&self.inherited) {
                f.before(call).node(NodeData::scope_start(scope), &[]);
            }
        }
    }

    /// Fills `promises`, and gives a bit for each parameter that tells a write from some other access.
    fn find_promises(&mut self, module: &Module, callee: &Function) -> u64 {
        let mut aliases = Aliases::new(module, &mut self.aliases);
        let mut pointees: SmallVec<[Location; 4]> = SmallVec::new();
        for (param, &value) in callee.signature.params.iter().zip(callee.params()) {
            let is_unique = param.attrs.flags.contains(ParamFlags::NO_ALIAS) && !param.ty.is_vector();
            if is_unique && callee.has_uses(value) && pointees.len() < MAX_PARAMS {
                pointees.push(aliases.location(callee, value, UNKNOWN_SIZE));
            }
        }
        let mut all = ScopeSet::default();
        let mut written = 0;
        for node in callee.values().filter(|&node| callee.can_have_scopes(node)) {
            let Some(access) = aliases.access(callee, node) else { continue };
            let set = promise(callee, &mut aliases, &access, &pointees);
            self.promises.push((node, set));
            all.within |= set.within;
            all.apart |= set.apart;
            if access.writes {
                written |= set.mentioned();
            }
        }
        all.within & all.apart & written
    }

    /// Gives the copies their scopes. `copy_of` tells what became of a node of the callee.
    pub fn annotate(&self, f: &mut Function, callee: &Function, copy_of: impl Fn(Value) -> Option<Value>) {
        for &(node, about_params) in &self.promises {
            let Some(copy) = copy_of(node).filter(|&copy| f.can_have_scopes(copy)) else { continue };
            let own = callee.scopes(node);
            let within = renumber(about_params.within, &self.params) | renumber(own.within, &self.inherited);
            let apart = renumber(about_params.apart, &self.params) | renumber(own.apart, &self.inherited);
            f.set_scopes(copy, ScopeSet { within, apart });
        }
        for marker in markers(callee) {
            let Some(copy) = copy_of(marker) else { continue };
            match self.inherited.iter().find(|&&(old, _)| old == callee.number(marker)) {
                Some(&(_, scope)) => f.set_data(copy, NodeData::scope_start(scope)),
                None => f.remove(copy),
            }
        }
    }
}

/// How an access stands to what each `noalias` parameter points to.
fn promise(f: &Function, aliases: &mut Aliases, access: &Access, pointees: &[Location]) -> ScopeSet {
    let mut set = ScopeSet::default();
    let is_call = access.kind == AccessKind::Call;
    if is_call && f.call_site(access.node).attrs.contains(FnAttrs::RETURNS_TWICE) {
        return set;
    }
    let mut objects: SmallVec<[_; 2]> = smallvec![access.location.object];
    if matches!(f.op(access.node), Op::MemCopy | Op::MemMove) {
        objects.push(aliases.source(f, access.node).object);
    }
    for (index, pointee) in pointees.iter().enumerate() {
        let may_reach = match is_call {
            true => aliases.call_may_reach(f, access, pointee, ParamFlags::empty()),
            false => objects.iter().any(|object| object.may_be(pointee.object)),
        };
        if objects.iter().all(|&object| object == pointee.object) {
            set.within |= 1 << index;
        } else if !may_reach || pointee.is_constant && access.writes {
            set.apart |= 1 << index;
        }
    }
    set
}

fn renumber(bits: u64, numbers: &[(usize, usize)]) -> u64 {
    numbers.iter().fold(0, |renumbered, &(old, new)| renumbered | (bits >> old & 1) << new)
}

fn markers(f: &Function) -> impl Iterator<Item = Value> {
    let searched = if f.may_have_scopes() { f.value_count() } else { 0 };
    f.values().take(searched).filter(|&node| f.op(node) == Op::ScopeStart)
}

fn has_many_stores(f: &Function, nodes: impl Iterator<Item = Value>) -> bool {
    nodes.filter(|&node| f.op(node) == Op::Store).nth(MIN_STORES - 1).is_some()
}

/// False only if the block runs at most once in a call of the function.
fn may_repeat(f: &Function, block: Block) -> bool {
    let mut ancestors: SmallVec<[Block; 32]> = smallvec![block];
    let mut next = 0;
    let mut edges = 0;
    while let Some(&ancestor) = ancestors.get(next) {
        next += 1;
        for pred in f.preds(ancestor) {
            edges += 1;
            if pred.block == block || edges > MAX_EDGES {
                return true;
            }
            if !ancestors.contains(&pred.block) {
                ancestors.push(pred.block);
            }
        }
    }
    f.may_call_setjmp()
}

/// Removes the markers that say nothing. Those in innermost loops would keep the loops from being transformed, so they
/// go too, with their scopes, unless SLP has work there.
#[derive(Default)]
pub(crate) struct RetireScopes;

impl Pass for RetireScopes {
    fn run(&mut self, f: &mut Function, cx: &mut Context) {
        let markers: Vec<Value> = markers(f).collect();
        if markers.is_empty() {
            return;
        }
        cx.analyses.need_loops(f);
        let loops = cx.analyses.loops(f);
        let mut counts = [0_usize; Function::MAX_SCOPES];
        let mut hindering = 0_u64;
        let mut surveyed = None;
        for &marker in &markers {
            let scope = f.number(marker);
            counts[scope] += 1;
            let block = f.block(marker);
            if !loops.innermost(block).is_some_and(|id| loops.is_innermost(id)) {
                continue;
            }
            let is_for_slp = match surveyed {
                Some((same, answer)) if same == block => answer,
                _ => has_many_stores(f, f.nodes(block).take(MAX_SURVEYED_NODES)),
            };
            surveyed = Some((block, is_for_slp));
            if !is_for_slp {
                hindering |= 1 << scope;
            }
        }
        for marker in markers {
            let scope = f.number(marker);
            let is_retired = (hindering | !f.live_scopes()) >> scope & 1 != 0;
            let is_needless = is_retired || counts[scope] == 1 && !may_repeat(f, f.block(marker));
            if is_needless && cx.rewrites.allow() {
                if is_retired && f.live_scopes() >> scope & 1 != 0 {
                    f.forget_scope(scope);
                }
                f.remove(marker);
            }
        }
    }
}
