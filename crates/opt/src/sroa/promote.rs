//! Promotion (mem2reg): builds SSA form for allocas that are only loaded and stored whole, one variable at a time.
//!
//! A load after a store in its block takes the stored value. For the other loads, the *exposed* ones, the variable's
//! *scope* is the deepest store or start of life that dominates them all; no phi outside it can matter. Within the
//! scope, the joins are the iterated dominance frontier of the stores, found by Sreedhar and Gao's walk, which here
//! skips the subtrees that no edge leaves. A join gets its phi only when a load turns out to depend on it.
//!
//! Many variables that meet at many edges would need phis of quadratic size, so joins are paid for from a budget. A
//! variable that can't afford its own stays in memory.
//!
//! Blocks are named by their place in the dominator tree's preorder, where a subtree is a range.

use std::collections::BinaryHeap;

use graver_ir::analysis::Dominators;
use graver_ir::{EntityRef, Function, Op, Type, Value};
use smallvec::SmallVec;

use crate::Context;

/// The blocks that may be walked and the operands that phis may get: for a function, and for each access.
const FREE_WORK: usize = 1 << 18;
const WORK_PER_ACCESS: usize = 32;

#[derive(Clone, Copy)]
struct TreeNode {
    depth: u32,
    /// Where its subtree ends.
    end: u32,
    /// The least depth that an edge from its subtree leads to.
    reach: u32,
    /// The last variables for which it was walked, and was a join.
    walked_for: u32,
    join_for: u32,
}

/// Where the variable gets a new value: at the start of a join, or at a block's last store.
#[derive(Clone, Copy)]
struct DefinitionSite {
    place: u32,
    is_store: bool,
    /// The store, start of life or phi. `None` for a phi that is not made yet, and for the undefined initial value.
    node: Option<Value>,
}

#[derive(Default)]
pub(super) struct Promoter {
    /// Each instruction's rank, by block in preorder and then within the block.
    ranks: Vec<u32>,
    tree: Vec<TreeNode>,
    variable: u32,
    ty: Type,
    /// The variable's loads, stores and markers, with their ranks.
    accesses: Vec<(u32, Value)>,
    /// Loads with no store before them in their block, with its place.
    exposed: Vec<(u32, Value)>,
    sites: Vec<DefinitionSite>,
    /// From each of these places up to the next, the site whose value holds at the end of a block.
    spans: Vec<(u32, u32)>,
    open_sites: Vec<u32>,
    /// Depth and place of the blocks whose frontier is still to be found.
    roots: BinaryHeap<(u32, u32)>,
    empty_phis: Vec<Value>,
    budget: usize,
}

impl Promoter {
    pub fn start_function(&mut self) {
        self.budget = FREE_WORK;
    }

    /// Promotes those of `allocas` that it can, and leaves in the list those that may yet be split.
    pub fn promote_all(&mut self, f: &mut Function, cx: &mut Context, allocas: &mut Vec<Value>) {
        let mut is_prepared = false;
        allocas.retain(|&alloca| {
            if !self.collect(f, alloca) || !cx.rewrites.allow() {
                return true;
            }
            if !is_prepared {
                is_prepared = true;
                cx.analyses.need_dominators(f);
                self.prepare(f, cx.analyses.dominators(f));
            }
            if self.promote(f, cx.analyses.dominators(f), alloca).is_some() {
                f.remove(alloca);
            }
            false
        });
    }

    /// Lists the accesses, if they all are whole and of one type.
    fn collect(&mut self, f: &Function, alloca: Value) -> bool {
        self.accesses.clear();
        self.ty = Type::VOID;
        for user in f.users(alloca) {
            self.accesses.push((0, user));
            let ty = match f.op(user) {
                Op::Load => f.ty(user),
                Op::Store if f.operand(user, 1) != alloca => f.ty(f.operand(user, 1)),
                Op::LifetimeStart | Op::LifetimeEnd => continue,
                _ => return false,
            };
            if !f.mem(user).is_simple() || ty != self.ty && self.ty != Type::VOID {
                return false;
            }
            self.ty = ty;
        }
        true
    }

    fn prepare(&mut self, f: &Function, dominators: &Dominators) {
        self.ranks.resize(self.ranks.len().max(f.value_count()), 0);
        self.tree.clear();
        self.variable = 0;
        let mut rank = 0;
        for (place, &block) in (0..).zip(dominators.preorder()) {
            for node in f.nodes(block) {
                self.ranks[node.index()] = rank;
                rank += 1;
            }
            self.tree.push(TreeNode {
                depth: dominators.depth(block),
                end: place + dominators.subtree(block).len() as u32,
                reach: f.succs(block).iter().map(|succ| dominators.depth(succ.block)).min().unwrap_or(u32::MAX),
                walked_for: 0,
                join_for: 0,
            });
        }
        for (place, &block) in dominators.preorder().iter().enumerate().rev() {
            if let Some(parent) = dominators.idom(block).map(|parent| dominators.place(parent) as usize) {
                self.tree[parent].reach = self.tree[parent].reach.min(self.tree[place].reach);
            }
        }
    }

    /// `None` if the budget runs out. Some loads may have gone by then, but no store.
    fn promote(&mut self, f: &mut Function, dominators: &Dominators, alloca: Value) -> Option<()> {
        self.budget += WORK_PER_ACCESS * self.accesses.len();
        // A use list runs from the newest use to the oldest, so this is nearly sorted already.
        self.accesses.reverse();
        for (rank, node) in &mut self.accesses {
            *rank = self.ranks[node.index()];
        }
        self.accesses.sort_unstable_by_key(|&(rank, _)| rank);
        self.forward_within_blocks(f, dominators);
        if !self.exposed.is_empty() {
            self.narrow_to_scope();
            if self.sites.len() > 1 {
                self.find_joins(f, dominators)?;
            }
            self.find_spans();
            self.resolve_exposed_loads(f, dominators);
        }
        if f.bindings().is_some() {
            self.bind_variables(f, alloca);
        }
        for &(_, node) in &self.accesses {
            if f.op(node) != Op::Removed {
                f.remove(node);
            }
        }
        Some(())
    }

    fn bind_variables(&self, f: &mut Function, alloca: Value) {
        let stores = self.accesses.iter().map(|&(_, node)| node).filter(|&node| f.op(node) == Op::Store);
        let phis = self.sites.iter().filter(|site| !site.is_store).filter_map(|site| site.node);
        let definitions: SmallVec<[Value; 8]> = stores.chain(phis).collect();
        f.promote_variables(alloca, self.ty, definitions.iter().copied());
    }

    /// Leaves each block's last store in `sites`, and the loads that it can't resolve in `exposed`.
    fn forward_within_blocks(&mut self, f: &mut Function, dominators: &Dominators) {
        self.exposed.clear();
        self.sites.clear();
        self.sites.push(DefinitionSite { place: 0, is_store: true, node: None });
        for &(_, node) in &self.accesses {
            let place = dominators.place(f.block(node));
            let last = self.sites.last_mut().expect("the entry's site");
            match f.op(node) {
                Op::Load if last.place == place => {
                    let value = stored_value(f, last.node, self.ty);
                    f.replace(node, value);
                }
                Op::Load if f.has_uses(node) => self.exposed.push((place, node)),
                Op::Load | Op::LifetimeEnd => {}
                _ if last.place == place => last.node = Some(node),
                _ => self.sites.push(DefinitionSite { place, is_store: true, node: Some(node) }),
            }
        }
    }

    /// Keeps only the scope's site, which comes first, and those that it dominates.
    fn narrow_to_scope(&mut self) {
        let (first, _) = self.exposed[0];
        let (last, _) = self.exposed[self.exposed.len() - 1];
        let end_of = |site: &DefinitionSite| self.tree[site.place as usize].end;
        let scope = self.sites.iter().rposition(|site| site.place < first && last < end_of(site));
        self.sites.drain(..scope.expect("the entry dominates every exposed load"));
        let end = end_of(&self.sites[0]);
        self.sites.truncate(self.sites.partition_point(|site| site.place < end));
    }

    fn find_joins(&mut self, f: &Function, dominators: &Dominators) -> Option<()> {
        self.variable += 1;
        self.roots.clear();
        let scope_depth = self.tree[self.sites[0].place as usize].depth;
        self.roots.extend(self.sites[1..].iter().map(|site| (self.tree[site.place as usize].depth, site.place)));
        while let Some((root_depth, root)) = self.roots.pop() {
            let mut place = root as usize;
            let end = self.tree[root as usize].end as usize;
            while place < end {
                let node = &mut self.tree[place];
                if node.reach > root_depth || node.walked_for == self.variable {
                    place = node.end as usize;
                    continue;
                }
                node.walked_for = self.variable;
                let succs = f.succs(dominators.preorder()[place]);
                self.budget = self.budget.checked_sub(succs.len())?;
                for succ in succs {
                    let place = dominators.place(succ.block);
                    let target = &mut self.tree[place as usize];
                    if target.depth <= root_depth && target.depth > scope_depth && target.join_for != self.variable {
                        target.join_for = self.variable;
                        self.budget = self.budget.checked_sub(f.preds(succ.block).len())?;
                        self.roots.push((target.depth, place));
                        self.sites.push(DefinitionSite { place, is_store: false, node: None });
                    }
                }
                place += 1;
            }
        }
        // By place, and a block's phi before its store.
        self.sites.sort_unstable_by_key(|site| 2 * u64::from(site.place) + u64::from(site.is_store));
        Some(())
    }

    fn find_spans(&mut self) {
        self.spans.clear();
        self.open_sites.clear();
        for index in 0..=self.sites.len() {
            let start = self.sites.get(index).map_or(u32::MAX, |site| site.place);
            while let [.., outer, inner] = self.open_sites[..] {
                let end = self.tree[self.sites[inner as usize].place as usize].end;
                if end > start {
                    break;
                }
                self.spans.push((end, outer));
                self.open_sites.pop();
            }
            self.spans.push((start, index as u32));
            self.open_sites.push(index as u32);
        }
    }

    fn resolve_exposed_loads(&mut self, f: &mut Function, dominators: &Dominators) {
        for index in 0..self.exposed.len() {
            let (place, load) = self.exposed[index];
            let site = self.site_at_start(dominators, place);
            let value = self.value_of(f, dominators, site);
            f.replace(load, value);
        }
        while let Some(phi) = self.empty_phis.pop() {
            let join = f.block(phi);
            f.reserve_operands(phi, f.preds(join).len());
            for index in 0..f.preds(join).len() {
                let site = self.site_at_end(dominators.place(f.preds(join)[index].block));
                let value = self.value_of(f, dominators, site);
                f.push_operand(phi, value);
            }
        }
    }

    #[inline]
    fn site_at_end(&self, place: u32) -> usize {
        let span = self.spans.partition_point(|&(start, _)| start <= place) - 1;
        let (_, site) = self.spans[span];
        site as usize
    }

    #[inline]
    fn site_at_start(&self, dominators: &Dominators, place: u32) -> usize {
        let site = self.site_at_end(place);
        if self.sites[site].place != place || !self.sites[site].is_store {
            site
        } else if self.sites[site - 1].place == place {
            site - 1
        } else {
            let parent = dominators.idom(dominators.preorder()[place as usize]).expect("the scope lies above");
            self.site_at_end(dominators.place(parent))
        }
    }

    #[inline]
    fn value_of(&mut self, f: &mut Function, dominators: &Dominators, site: usize) -> Value {
        let site = &mut self.sites[site];
        if site.is_store {
            return stored_value(f, site.node, self.ty);
        }
        *site.node.get_or_insert_with(|| {
            let phi = f.add_phi(dominators.preorder()[site.place as usize], self.ty, &[]);
            self.empty_phis.push(phi);
            phi
        })
    }
}

/// Read from the store only now, since it may have stored a load that has since been replaced.
#[inline]
fn stored_value(f: &mut Function, definition: Option<Value>, ty: Type) -> Value {
    match definition {
        Some(store) if f.op(store) == Op::Store => f.operand(store, 1),
        _ => f.undef(ty),
    }
}
