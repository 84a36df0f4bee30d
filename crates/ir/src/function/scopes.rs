//! Alias scopes: promises that two groups of accesses touch no common byte, unless both only read it.
//!
//! A function numbers its own scopes. A promise holds within one *instance* of its scope. The first instance begins
//! with the function, and each `ScopeStart` that runs begins another. So code may be copied as it is, markers included,
//! but an access that moves across a marker of one of its scopes must lose them.

use cranelift_entity::{EntityRef, entity_impl};

use super::{Function, Value};
use crate::{NodeData, Op, Payload, Type};

/// What one access promises, with a bit for each scope.
#[derive(Clone, Copy, PartialEq, Eq, Debug, Default)]
pub struct ScopeSet {
    /// The scopes that it belongs to: `!alias.scope`.
    pub within: u64,
    /// The scopes whose accesses it keeps clear of: `!noalias`.
    pub apart: u64,
}

impl ScopeSet {
    #[inline]
    pub fn excludes(self, other: ScopeSet) -> bool {
        self.within & other.apart != 0 || self.apart & other.within != 0
    }

    #[inline]
    pub fn mentioned(self) -> u64 {
        self.within | self.apart
    }
}

/// A [`ScopeSet`] of one function.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct ScopeSetId(u32);
entity_impl!(ScopeSetId, "scopes");

impl ScopeSetId {
    /// A memory operand can name this many sets. They are hints, so the rest are dropped.
    const LIMIT: usize = (1 << 10) - 1;
}

#[derive(Clone, Default, Debug)]
pub(super) struct ScopeTable {
    sets: Vec<ScopeSet>,
    count: u32,
    /// The scopes that are not forgotten.
    live: u64,
}

impl NodeData {
    pub fn scope_start(scope: usize) -> NodeData {
        NodeData::new(Op::ScopeStart, Type::VOID).with_number(scope as u64)
    }
}

impl Function {
    pub const MAX_SCOPES: usize = 64;

    /// False only if no node has scopes.
    #[inline]
    pub fn may_have_scopes(&self) -> bool {
        self.scopes.count != 0
    }

    /// A bit for each scope that a node may mention.
    pub fn live_scopes(&self) -> u64 {
        self.scopes.live
    }

    /// The number of a new scope, if there is room for one.
    pub fn add_scope(&mut self) -> Option<usize> {
        let scope = self.scopes.count as usize;
        if scope == Function::MAX_SCOPES {
            return None;
        }
        self.scopes.count += 1;
        self.scopes.live |= 1 << scope;
        Some(scope)
    }

    /// Withdraws all promises about a scope, whose markers may then be removed.
    pub fn forget_scope(&mut self, scope: usize) {
        self.keep_scopes(!(1 << scope));
    }

    pub fn forget_all_scopes(&mut self) {
        self.keep_scopes(0);
    }

    fn keep_scopes(&mut self, kept: u64) {
        self.scopes.live &= kept;
        for set in &mut self.scopes.sets {
            set.within &= kept;
            set.apart &= kept;
        }
    }

    /// Indexed by [`ScopeSetId`].
    pub fn scope_sets(&self) -> &[ScopeSet] {
        &self.scopes.sets
    }

    /// Whether [`Function::set_scopes`] applies to the node.
    pub fn can_have_scopes(&self, node: Value) -> bool {
        use Op::*;
        matches!(self.op(node), Load | Store | MaskedLoad | MaskedStore | MemCopy | MemMove | MemSet | Call | Invoke)
    }

    #[inline]
    pub fn scope_set_id(&self, node: Value) -> Option<ScopeSetId> {
        match self.op(node).info().payload {
            Payload::Memory => self.mem(node).scopes(),
            Payload::Call => self.call_site(node).scopes,
            _ => None,
        }
    }

    /// What a node promises. A call speaks for all that its callee does, and a copy for both its ends.
    #[inline]
    pub fn scopes(&self, node: Value) -> ScopeSet {
        self.scope_set_id(node).map_or(ScopeSet::default(), |id| self.scopes.sets[id.index()])
    }

    pub fn set_scopes(&mut self, node: Value, set: ScopeSet) {
        debug_assert!(self.can_have_scopes(node) && set.mentioned() & !self.scopes.live == 0);
        let id = self.intern_scopes(set);
        self.set_scope_set_id(node, id);
    }

    /// For a node that leaves its instance, or comes to touch other memory.
    #[inline]
    pub fn clear_scopes(&mut self, node: Value) {
        self.set_scope_set_id(node, None);
    }

    fn set_scope_set_id(&mut self, node: Value, id: Option<ScopeSetId>) {
        match self.op(node).info().payload {
            Payload::Memory => self.set_mem(node, self.mem(node).with_scopes(id)),
            Payload::Call => self.call_site_mut(node).scopes = id,
            _ => {}
        }
    }

    fn intern_scopes(&mut self, set: ScopeSet) -> Option<ScopeSetId> {
        if set.mentioned() == 0 {
            return None;
        }
        let sets = &mut self.scopes.sets;
        if let Some(index) = sets.iter().rposition(|&known| known == set) {
            return Some(ScopeSetId::new(index));
        }
        if sets.len() == ScopeSetId::LIMIT {
            return None;
        }
        sets.push(set);
        Some(ScopeSetId::new(sets.len() - 1))
    }
}
