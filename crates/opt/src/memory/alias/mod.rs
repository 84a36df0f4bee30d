//! Alias analysis: may this node read or change those bytes?
//!
//! A pass describes each node that touches memory once, as an [`Access`]; questions about two descriptions then take
//! a few comparisons. Addresses from one base are told apart by their offsets, others by the objects that they point
//! into, then by their alias scopes, and last by the types of the source language.
//!
//! In C a store may give memory a new type. So types show only that a load doesn't read what an *earlier* store wrote.
//! They never let two stores swap, or a load move down past a store: that takes [`Aliases::may_overwrite`].
//!
//! One value is taken to mean one address. So two accesses may be compared only if no input of an address that they
//! share is computed anew between them, as a loop would do.
//!
//! Scopes hold only within one instance. So the start of an instance is an access that conflicts with each location that
//! mentions the scope: a pass that asks about every access on the way never carries a promise past it.

mod lifetimes;
mod objects;
pub(crate) mod scopes;
mod types;

use graver_ir::{
    AliasTag, EntityRef, FnAttrs, Function, Module, Op, Ordering, PackedOption, ParamFlags, Props, ScopeSet,
    ScopeSetId, Value,
};

pub(crate) use self::objects::{ESCAPE_LIMITS, Object};
use crate::analysis::address::{Address, Base};

/// The size of an access that reaches an unknown number of bytes up from its address.
pub(crate) const UNKNOWN_SIZE: u64 = 1 << 62;

/// Some bytes of memory.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Location {
    pub address: Address,
    pub size: u64,
    pub object: Object,
    pub tag: PackedOption<AliasTag>,
    pub scopes: PackedOption<ScopeSetId>,
    /// Nothing changes the bytes while the function runs. Never so of a variable, whose life may start anew.
    pub is_constant: bool,
}

impl Location {
    fn anywhere(node: Value) -> Location {
        let address = Address::opaque(node);
        let object = Object::Unknown;
        Location { address, size: UNKNOWN_SIZE, object, tag: None.into(), scopes: None.into(), is_constant: false }
    }

    /// The same bytes, whatever their type.
    #[inline]
    pub fn untyped(&self) -> Location {
        Location { tag: None.into(), ..*self }
    }

    /// The same bytes, in any instance of any scope.
    #[inline]
    pub fn unscoped(&self) -> Location {
        Location { scopes: None.into(), ..*self }
    }

    /// If every byte of `inner` is one of these, how far in it starts.
    #[inline]
    pub fn offset_of(&self, inner: &Location) -> Option<u64> {
        let offset = u64::try_from(inner.address.distance_from(&self.address)?).ok()?;
        (self.size != UNKNOWN_SIZE && offset + inner.size <= self.size).then_some(offset)
    }

    #[inline]
    pub fn is_same(&self, other: &Location) -> bool {
        self.size == other.size && self.offset_of(other).is_some()
    }
}

#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub(crate) enum AccessKind {
    /// A `Load` that is neither volatile nor atomic; `Store`, `Fill` and `Copy` likewise.
    Load,
    Store,
    /// A `MemSet`.
    Fill,
    /// A `MemCopy` or a `MemMove`. The location is the destination.
    Copy,
    /// The contents become undefined: an object's life starts or ends.
    Discard,
    /// May read any of the location.
    Read,
    /// May read or write any of the location.
    Update,
    /// The location means nothing: the call's attributes and arguments decide.
    Call,
    /// A `ScopeStart`. The location means nothing.
    Restart,
}

/// What one node does to memory.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Access {
    pub node: Value,
    pub kind: AccessKind,
    pub writes: bool,
    pub location: Location,
}

/// The caches behind [`Aliases`], which outlive a pass for the sake of their memory.
#[derive(Default)]
pub(crate) struct AliasCache {
    objects: objects::Objects,
    types: types::TypeRules,
    calls_setjmp: Option<bool>,
    /// A copy of the function's, made once a location has scopes.
    scope_sets: Vec<ScopeSet>,
}

/// The analysis of one function during one pass, which must let no further object's address escape.
pub(crate) struct Aliases<'a> {
    pub module: &'a Module,
    cache: &'a mut AliasCache,
}

impl<'a> Aliases<'a> {
    pub fn new(module: &'a Module, cache: &'a mut AliasCache) -> Aliases<'a> {
        cache.objects.forget();
        cache.calls_setjmp = None;
        cache.scope_sets.clear();
        Aliases { module, cache }
    }

    /// `None` for a node that touches no memory.
    #[inline]
    pub fn access(&mut self, f: &Function, node: Value) -> Option<Access> {
        match f.op(node) {
            Op::Load | Op::Store if f.mem(node).is_simple() => Some(self.describe_plain(f, node)),
            op if op.has(Props::READS | Props::WRITES | Props::EFFECT) => self.describe(f, node),
            _ => None,
        }
    }

    /// What [`Aliases::describe`] would say of a simple load or store.
    fn describe_plain(&mut self, f: &Function, node: Value) -> Access {
        let operands = f.operands(node);
        let operand = f.mem(node);
        let writes = f.op(node) == Op::Store;
        let (kind, accessed) = if writes { (AccessKind::Store, operands[1]) } else { (AccessKind::Load, node) };
        let mut location = self.location_at(f, Address::of(f, operands[0]), f.ty(accessed).store_size().into());
        location.is_constant |= operand.is_invariant() && !writes && !location.object.is_on_stack(f);
        location.tag = operand.alias_tag().into();
        location.scopes = self.note_scopes(f, operand.scopes());
        Access { node, kind, writes, location }
    }

    #[inline]
    fn note_scopes(&mut self, f: &Function, id: Option<ScopeSetId>) -> PackedOption<ScopeSetId> {
        let known = self.cache.scope_sets.len();
        if id.is_some_and(|id| id.index() >= known) {
            self.cache.scope_sets.extend_from_slice(&f.scope_sets()[known..]);
        }
        id.into()
    }

    fn describe(&mut self, f: &Function, node: Value) -> Option<Access> {
        use AccessKind::*;
        let op = f.op(node);
        let operand_size = |index| u64::from(f.ty(f.operand(node, index)).store_size());
        let (kind, size) = match op {
            Op::Load => (Load, f.ty(node).store_size().into()),
            Op::Store => (Store, operand_size(1)),
            Op::MemSet => (Fill, byte_count(f, node)),
            Op::MemCopy | Op::MemMove if f.mem(node).is_simple() => (Copy, byte_count(f, node)),
            Op::MaskedLoad => (Read, operand_size(2)),
            Op::MaskedStore | Op::AtomicRmw | Op::CmpXchg => (Update, operand_size(1)),
            Op::LifetimeStart | Op::LifetimeEnd => {
                let object = f.operand(node, 0);
                let size = (f.op(object) == Op::Alloca).then(|| f.stack_shape(object).size)?;
                return Some(Access { node, kind: Discard, writes: true, location: self.location(f, object, size) });
            }
            Op::ScopeStart => return Some(Access { kind: Restart, ..anywhere(node, true) }),
            _ if op.is_call() => {
                let writes = f.may_write(node);
                let location =
                    Location { scopes: self.note_scopes(f, f.call_site(node).scopes), ..Location::anywhere(node) };
                return (writes || f.may_read(node)).then_some(Access { node, kind: Call, writes, location });
            }
            _ if !op.has(Props::READS | Props::WRITES) => return None,
            _ => return Some(anywhere(node, op.has(Props::WRITES))),
        };
        let operand = f.mem(node);
        let orders_others =
            |ordering| !matches!(ordering, Ordering::NotAtomic | Ordering::Unordered | Ordering::Monotonic);
        if orders_others(operand.ordering()) || orders_others(operand.failure_ordering()) {
            return Some(anywhere(node, true));
        }
        let kind = match kind {
            _ if operand.is_simple() => kind,
            Load | Read => Read,
            _ => Update,
        };
        let writes = !matches!(kind, Load | Read);
        let mut location = self.location(f, f.operand(node, 0), size);
        location.is_constant |= operand.is_invariant() && !writes && !location.object.is_on_stack(f);
        location.scopes = self.note_scopes(f, operand.scopes());
        // The tag of a copy or a fill may name a whole struct, which paths don't describe.
        if !matches!(op, Op::MemCopy | Op::MemMove | Op::MemSet) {
            location.tag = operand.alias_tag().into();
        }
        Some(Access { node, kind, writes, location })
    }

    pub fn location(&mut self, f: &Function, pointer: Value, size: u64) -> Location {
        self.location_at(f, Address::of(f, pointer), size)
    }

    #[inline(always)]
    pub fn location_at(&mut self, f: &Function, address: Address, size: u64) -> Location {
        let object = self.cache.objects.of(self.module, f, address.base);
        let is_constant = match object {
            Object::Global(symbol) => self.module.symbols[symbol].as_variable().is_some_and(|v| v.is_constant),
            Object::Private(root) | Object::Escaped(root) if f.op(root) == Op::Param => {
                objects::param_flags(f, root).contains(ParamFlags::NO_ALIAS | ParamFlags::READ_ONLY)
            }
            _ => false,
        };
        Location { address, size, object, tag: None.into(), scopes: None.into(), is_constant }
    }

    /// What a `MemCopy` or a `MemMove` reads.
    pub fn source(&mut self, f: &Function, copy: Value) -> Location {
        self.location(f, f.operand(copy, 1), byte_count(f, copy))
    }

    #[inline]
    pub fn may_overlap(&mut self, first: &Location, second: &Location) -> bool {
        if first.address.base != second.address.base {
            if !first.object.may_be(second.object) {
                return false;
            }
        } else if let Some(distance) = second.address.distance_from(&first.address) {
            return distance.unsigned_abs() < if distance >= 0 { first.size } else { second.size };
        } else if first.address.is_always_apart(first.size, &second.address, second.size) {
            return false;
        }
        !self.scopes_exclude(first, second) && self.types_may_overlap(first, second)
    }

    /// As [`Aliases::may_overlap`], for accesses that may be in different iterations of a loop that has no
    /// `ScopeStart`.
    pub fn may_ever_overlap(&mut self, first: &Location, second: &Location) -> bool {
        first.object.may_be(second.object)
            && !self.scopes_exclude(first, second)
            && self.types_may_overlap(first, second)
    }

    #[inline]
    fn scopes_exclude(&self, first: &Location, second: &Location) -> bool {
        let (Some(first), Some(second)) = (first.scopes.expand(), second.scopes.expand()) else { return false };
        self.cache.scope_sets[first.index()].excludes(self.cache.scope_sets[second.index()])
    }

    /// Whether the location mentions any of the scopes with these bits.
    #[inline]
    pub fn mentions(&self, location: &Location, scopes: u64) -> bool {
        location.scopes.expand().is_some_and(|id| self.cache.scope_sets[id.index()].mentioned() & scopes != 0)
    }

    #[inline]
    fn types_may_overlap(&mut self, first: &Location, second: &Location) -> bool {
        let (Some(first), Some(second)) = (first.tag.expand(), second.tag.expand()) else { return true };
        self.cache.types.may_overlap(&self.module.alias_tags, first, second)
    }

    /// Whether a load of the location, after `access`, may read what that wrote.
    #[inline]
    pub fn may_change(&mut self, f: &Function, access: &Access, location: &Location) -> bool {
        access.writes
            && !location.is_constant
            && match access.kind {
                AccessKind::Call => {
                    self.call_may_reach(f, access, location, ParamFlags::READ_ONLY | ParamFlags::BY_VALUE)
                }
                AccessKind::Restart => self.mentions(location, 1 << f.number(access.node)),
                _ => self.may_overlap(&access.location, location),
            }
    }

    /// Whether `later`, which follows a load or a store of the location, may write any of its bytes.
    #[inline]
    pub fn may_overwrite(&mut self, f: &Function, later: &Access, location: &Location) -> bool {
        later.writes && self.may_change(f, later, &location.untyped())
    }

    /// Whether `access`, which follows a store to the location, may read what that wrote.
    #[inline]
    pub fn may_observe(&mut self, f: &Function, access: &Access, location: &Location) -> bool {
        match access.kind {
            AccessKind::Store | AccessKind::Fill | AccessKind::Discard => false,
            AccessKind::Load | AccessKind::Read | AccessKind::Update => self.may_overlap(&access.location, location),
            AccessKind::Copy => {
                let source = Location { scopes: access.location.scopes, ..self.source(f, access.node) };
                self.may_overlap(&source, location)
            }
            AccessKind::Call => {
                f.has_state(access.node) || self.call_may_reach(f, access, location, ParamFlags::empty())
            }
            AccessKind::Restart => self.mentions(location, 1 << f.number(access.node)),
        }
    }

    /// Whether a store to the location must stay before `access`, which follows it.
    pub fn may_interfere(&mut self, f: &Function, access: &Access, location: &Location) -> bool {
        self.may_overwrite(f, access, location) || self.may_observe(f, access, location)
    }

    /// Whether a call may access the location. Arguments with any of the flags `harmless` don't count.
    fn call_may_reach(&mut self, f: &Function, access: &Access, location: &Location, harmless: ParamFlags) -> bool {
        let call = access.node;
        let attrs = f.call_site(call).attrs;
        // By its second return, the function's own code may have done anything.
        if attrs.contains(FnAttrs::RETURNS_TWICE) {
            return true;
        }
        if self.scopes_exclude(&access.location, location) {
            return false;
        }
        if location.object.is_reachable_by_others() && !attrs.contains(FnAttrs::ARG_MEMORY_ONLY) {
            return true;
        }
        f.call_args(call).iter().enumerate().any(|(index, &argument)| {
            let ty = f.ty(argument);
            ty.is_ptr()
                && !f.arg_attrs(call, index).flags.intersects(harmless)
                && (ty.is_vector() || self.location(f, argument, UNKNOWN_SIZE).object.may_be(location.object))
        })
    }

    /// Whether the bytes can be read anywhere in the function without a fault. Outside a lifetime they are poison.
    pub fn is_always_readable(&self, f: &Function, location: &Location) -> bool {
        let extent = self.readable_extent(f, location.address.base);
        let end = u64::try_from(location.address.offset).ok().map(|start| start + location.size);
        !location.address.has_terms() && end.zip(extent).is_some_and(|(end, extent)| end <= extent)
    }

    /// How many bytes from `base` on can be read anywhere in the function.
    pub fn readable_extent(&self, f: &Function, base: Base) -> Option<u64> {
        match base {
            Base::Symbol(symbol) => {
                let symbol = &self.module.symbols[symbol];
                symbol.as_variable().filter(|v| v.tls.is_none() && !symbol.linkage.is_interposable()).map(|v| v.size)
            }
            Base::Value(value) if f.op(value) == Op::Alloca => Some(f.stack_shape(value).size),
            Base::Value(value) if f.op(value) == Op::Param => {
                Some(f.signature.params[f.number(value)].attrs.bytes.into())
            }
            Base::Value(_) => None,
        }
    }
}

fn anywhere(node: Value, writes: bool) -> Access {
    let kind = if writes { AccessKind::Update } else { AccessKind::Read };
    Access { node, kind, writes, location: Location::anywhere(node) }
}

fn byte_count(f: &Function, node: Value) -> u64 {
    f.const_bits(f.operand(node, 2)).map_or(UNKNOWN_SIZE, |count| count.min(UNKNOWN_SIZE))
}
