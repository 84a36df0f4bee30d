//! Compares two modules by structure, in near-linear time and without recursion.
//!
//! Symbols pair by name, except that private ones pair where they are first used. Blocks pair along edges, from the
//! entry, and nodes by their place in a block. Every pairing is one to one. So local names, source locations, and the
//! order of symbols, of reachable blocks and of phi entries don't count; all else does.
//!
//! Nothing here lists attributes: a node is compared as the opcode table describes it, and each structure is taken
//! apart in full, so that a new field fails to compile until it is compared.

mod bodies;
mod symbols;

use cranelift_entity::{EntityRef, SecondaryMap};
use rustc_hash::FxHashMap;

use crate::{AliasType, Bodies, Linkage, Loc, Module, SymbolId};

/// The first way in which a symbol differs, or a way in which the modules as a whole do.
#[derive(Clone, PartialEq, Eq, Debug)]
pub struct Difference {
    /// `None` for the modules as a whole.
    pub symbol: Option<Box<[u8]>>,
    pub message: String,
    /// In the left module and in the right. Unknown in one that lacks the symbol.
    pub locs: [Loc; 2],
}

impl std::fmt::Display for Difference {
    fn fmt(&self, out: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match &self.symbol {
            Some(name) => write!(out, "`{}`: {}", String::from_utf8_lossy(name), self.message),
            None => out.write_str(&self.message),
        }
    }
}

/// The differences, by the names of their symbols. With `only`, just those of that symbol and of the private ones that
/// it leads to; none if neither module has it.
pub fn modules(left: (&Module, &Bodies), right: (&Module, &Bodies), only: Option<&[u8]>) -> Vec<Difference> {
    let mut comparison = ModuleComparison {
        modules: [left.0, right.0],
        bodies: [left.1, right.1],
        symbols: Pairing::default(),
        pending: Vec::new(),
        alias_types: number_alias_types([left.0, right.0]),
        differences: Vec::new(),
        twins: None,
    };
    match only {
        Some(name) => comparison.pair_by_name(|other, _| other == name),
        None => comparison.pair_by_name(|_, is_private| !is_private),
    }
    comparison.compare_pending();
    if only.is_none() {
        if let Err(message) = comparison.module_properties() {
            comparison.differences.push(Difference { symbol: None, message, locs: [Loc::UNKNOWN; 2] });
        }
        comparison.compare_pending();
        comparison.compare_unused();
    }
    comparison.differences.sort_by(|a, b| a.symbol.cmp(&b.symbol));
    comparison.differences
}

/// Whether either of two functions of one module could be called in the other's place. Neither may have a prefix.
pub fn are_interchangeable(module: &Module, bodies: &Bodies, twins: [SymbolId; 2]) -> bool {
    let mut comparison = ModuleComparison {
        modules: [module; 2],
        bodies: [bodies; 2],
        symbols: Pairing::default(),
        pending: Vec::new(),
        alias_types: Default::default(),
        differences: Vec::new(),
        twins: Some(twins),
    };
    comparison.definitions(twins).is_ok()
}

/// How two things differ, if they do.
type Agreement = Result<(), String>;

fn same(is_same: bool, what: &str) -> Agreement {
    if is_same { Ok(()) } else { Err(format!("the {what} differ")) }
}

/// A one-to-one relation between the two sides' items.
struct Pairing<T: EntityRef> {
    partners: [SecondaryMap<T, Option<T>>; 2],
}

impl<T: EntityRef> Default for Pairing<T> {
    fn default() -> Self {
        Pairing { partners: [SecondaryMap::new(), SecondaryMap::new()] }
    }
}

impl<T: EntityRef> Pairing<T> {
    fn partner(&self, side: usize, item: T) -> Option<T> {
        self.partners[side][item]
    }

    /// Pairs two items, unless either has another partner. Says whether they are a pair now.
    fn pair(&mut self, left: T, right: T) -> bool {
        if self.partner(0, left).is_none() && self.partner(1, right).is_none() {
            self.partners[0][left] = Some(right);
            self.partners[1][right] = Some(left);
        }
        self.partner(0, left) == Some(right)
    }
}

struct ModuleComparison<'a> {
    modules: [&'a Module; 2],
    bodies: [&'a Bodies; 2],
    symbols: Pairing<SymbolId>,
    /// The pairs that are yet to be compared.
    pending: Vec<[SymbolId; 2]>,
    /// Equal types have equal numbers, across both modules.
    alias_types: [SecondaryMap<AliasType, usize>; 2],
    differences: Vec<Difference>,
    /// The two functions that are compared, if both sides are one module. All ids must then be the same but theirs.
    twins: Option<[SymbolId; 2]>,
}

impl<'a> ModuleComparison<'a> {
    /// The live symbols of one side that have no partner yet.
    fn unpaired(&self, side: usize) -> Vec<SymbolId> {
        let symbols = &self.modules[side].symbols;
        symbols.keys().filter(|&id| !symbols[id].is_dead && self.symbols.partner(side, id).is_none()).collect()
    }

    fn name(&self, side: usize, symbol: SymbolId) -> &'a [u8] {
        &self.modules[side].symbols[symbol].name
    }

    fn is_private(&self, side: usize, symbol: SymbolId) -> bool {
        self.modules[side].symbols[symbol].linkage == Linkage::Private
    }

    /// `is_wanted` gets a symbol's name, and whether it is private.
    fn pair_by_name(&mut self, is_wanted: impl Fn(&[u8], bool) -> bool) {
        let mut named = std::collections::BTreeMap::<&[u8], [Option<SymbolId>; 2]>::new();
        for side in 0..2 {
            for id in self.unpaired(side) {
                if is_wanted(self.name(side, id), self.is_private(side, id)) {
                    named.entry(self.name(side, id)).or_default()[side] = Some(id);
                }
            }
        }
        for pair in named.into_values().rev() {
            self.add_pair(pair);
        }
    }

    fn add_pair(&mut self, pair: [Option<SymbolId>; 2]) {
        if let [Some(left), Some(right)] = pair {
            self.symbols.pair(left, right);
            self.pending.push([left, right]);
            return;
        }
        let locs = [0, 1].map(|side| pair[side].map_or(Loc::UNKNOWN, |id| self.modules[side].symbols[id].loc));
        let side = usize::from(pair[0].is_none());
        let message = format!("only the {} module has it", ["first", "second"][side]);
        self.differences.push(Difference { symbol: pair[side].map(|id| self.name(side, id).into()), message, locs });
    }

    fn compare_pending(&mut self) {
        while let Some(pair) = self.pending.pop() {
            if let Err((message, locs)) = self.definitions(pair) {
                self.differences.push(Difference { symbol: Some(self.name(0, pair[0]).into()), message, locs });
            }
        }
    }

    /// Private symbols that nothing public leads to pair by name if they can, and else in order.
    fn compare_unused(&mut self) {
        // After a difference, they may be ones whose use the comparison didn't reach.
        if !self.differences.is_empty() {
            return;
        }
        let [left, right] = [0, 1].map(|side| self.unpaired(side));
        let by_name: FxHashMap<_, _> = right.iter().map(|&id| (self.name(1, id), id)).collect();
        let mut in_order = right.into_iter();
        for id in left {
            if self.symbols.partner(0, id).is_none() {
                let is_free = |&other: &SymbolId| self.symbols.partner(1, other).is_none();
                let other = by_name.get(self.name(0, id)).copied().filter(is_free).or_else(|| in_order.find(is_free));
                self.add_pair([Some(id), other]);
                self.compare_pending();
            }
        }
        for id in self.unpaired(1) {
            self.add_pair([None, Some(id)]);
        }
    }

    /// Whether two uses mean the same symbol.
    fn same_symbol(&mut self, left: SymbolId, right: SymbolId) -> bool {
        if let Some(twins) = self.twins {
            return left == right || [left, right] == twins;
        }
        if !(self.is_private(0, left) && self.is_private(1, right)) {
            return self.name(0, left) == self.name(1, right) && self.is_private(0, left) == self.is_private(1, right);
        }
        if self.symbols.partner(0, left).is_none() && self.symbols.partner(1, right).is_none() {
            self.add_pair([Some(left), Some(right)]);
        }
        self.symbols.partner(0, left) == Some(right)
    }

    fn same_optional_symbol(&mut self, left: Option<SymbolId>, right: Option<SymbolId>) -> bool {
        match (left, right) {
            (Some(left), Some(right)) => self.same_symbol(left, right),
            _ => left == right,
        }
    }
}

fn number_alias_types(modules: [&Module; 2]) -> [SecondaryMap<AliasType, usize>; 2] {
    let mut known = FxHashMap::default();
    modules.map(|module| {
        let mut numbers = SecondaryMap::<AliasType, usize>::new();
        for (ty, (name, fields)) in module.alias_tags.types.iter() {
            let fields: Vec<_> = fields.iter().map(|&(offset, field)| (offset, numbers[field])).collect();
            let next = known.len();
            numbers[ty] = *known.entry((name, fields)).or_insert(next);
        }
        numbers
    })
}
