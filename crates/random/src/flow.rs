//! Control flow: an arbitrary graph of regions, each of which may hold structured branches and counted loops.
//!
//! Every region has an edge from an earlier one, so its dominators are written before it. An edge to an earlier
//! region, which often makes a loop irreducible, is taken only while there is fuel.

use graver_ir::Type;

use crate::body::{Body, Val, list};
use crate::palette::{Feature, Ty};
use crate::scope::Scope;

const FUEL: u32 = 4;

/// A phi whose operands arrive later.
pub(crate) struct OpenPhi {
    pub value: Val,
    line: usize,
    incoming: Vec<String>,
}

/// The regions that dominate each one, as a set of bits.
fn dominators(succs: &[Vec<usize>]) -> Vec<u32> {
    let mut sets = vec![u32::MAX; succs.len()];
    sets[0] = 1;
    for _ in 0..succs.len() {
        for (from, targets) in succs.iter().enumerate() {
            for &to in targets {
                sets[to] &= sets[from] | 1 << to;
            }
        }
    }
    sets
}

impl Body<'_> {
    pub fn control_flow(&mut self, result: Option<Ty>) {
        self.declare_locals();
        let count = 1 + self.below(self.palette.size.min(12) as u32) as usize;
        let succs = self.random_graph(count);
        let dominators = dominators(&succs);
        // The first two phis of a region are the checksum and the fuel.
        let mut phis: Vec<Vec<OpenPhi>> = (0..count).map(|_| self.phis_of_region()).collect();
        let mut scopes: Vec<Scope> = Vec::new();
        let mut fuel = Val::splat(Type::I32, FUEL);
        for region in 0..count {
            if region > 0 {
                let strict_dominators = dominators[region] & !(1 << region);
                let immediate_dominator = strict_dominators.ilog2() as usize;
                self.scope = scopes[immediate_dominator].clone();
                self.start_block(&format!("region{region}"));
                for phi in &mut phis[region] {
                    self.place(phi);
                }
                self.checksum = phis[region][0].value.clone();
                fuel = phis[region][1].value.clone();
                self.scope.pool.extend(phis[region][2..].iter().map(|phi| phi.value.clone()));
            }
            if region == 0 {
                self.opening();
            }
            for _ in 0..self.below((2 * self.palette.size / count + 2) as u32) {
                self.statement(2);
            }
            if succs[region].is_empty() {
                self.leave(result)
            } else {
                self.branch(region, &succs[region], &fuel, &mut phis)
            }
            scopes.push(std::mem::take(&mut self.scope));
        }
        for phi in phis.iter().skip(1).flatten() {
            self.close(phi);
        }
    }

    /// Each region's successors, of which the first is a later one.
    fn random_graph(&mut self, count: usize) -> Vec<Vec<usize>> {
        let mut succs = vec![Vec::new(); count];
        for to in 1..count {
            succs[to - 1 - self.below(to.min(3) as u32) as usize].push(to);
        }
        for (from, targets) in succs.iter_mut().enumerate().take(count - 1) {
            if targets.is_empty() && !self.one_in(6) {
                targets.push(from + 1 + self.below((count - from - 1) as u32) as usize);
            }
            let extra = if targets.is_empty() { 0 } else { self.pick(&[0, 0, 1, 1, 1, 2, 6]) };
            targets.extend((0..extra).map(|_| 1 + self.below(count as u32 - 1) as usize));
        }
        succs
    }

    pub fn open_phi(&mut self, ty: impl Into<Ty>) -> OpenPhi {
        OpenPhi { value: Val::new(ty, self.fresh("%v")), line: 0, incoming: Vec::new() }
    }

    fn phis_of_region(&mut self) -> Vec<OpenPhi> {
        let mut phis = vec![self.open_phi(Type::I64), self.open_phi(Type::I32)];
        for _ in 0..self.pick(&[0, 1, 2, 3, 8]) {
            let ty = if self.one_in(8) { Type::PTR.into() } else { self.palette.any(self.random) };
            phis.push(self.open_phi(ty));
        }
        phis
    }

    pub fn arrive(&self, phi: &mut OpenPhi, value: &Val) {
        phi.incoming.push(format!("[ {value:#}, %{} ]", self.label));
    }

    fn close(&mut self, phi: &OpenPhi) {
        self.lines[phi.line] = format!("  {:#} = phi {} {}", phi.value, phi.value.ty, list(&phi.incoming));
    }

    fn branch(&mut self, region: usize, targets: &[usize], fuel: &Val, phis: &mut [Vec<OpenPhi>]) {
        let may_loop = targets.iter().any(|&target| target <= region);
        let fuel = if may_loop { self.binary("add nsw", fuel, &Val::splat(Type::I32, -1)) } else { fuel.clone() };
        for (position, &target) in targets.iter().enumerate() {
            if targets[..position].contains(&target) {
                continue;
            }
            for (index, phi) in phis[target].iter_mut().enumerate() {
                let value = match (index, phi.value.ty) {
                    (0, _) => self.checksum.clone(),
                    (1, _) => fuel.clone(),
                    (_, Ty::Leaf(ty)) if !ty.is_ptr() => self.operand(ty, 1),
                    (_, ty) => self.value(ty, 1),
                };
                // A phi has an operand for each edge.
                for _ in targets.iter().filter(|&&other| other == target) {
                    self.arrive(phi, &value);
                }
            }
        }
        let has_fuel = may_loop.then(|| self.compare("icmp sgt", &fuel, &Val::splat(Type::I32, 0)));
        match *targets {
            [only] => self.effect(format_args!("br label %region{only}")),
            [onward, other] => {
                let mut condition = self.condition(Type::I1, 2);
                if let Some(has_fuel) = has_fuel {
                    condition = self.binary("and", &has_fuel, &condition);
                }
                self.branch_on(&condition, &format!("region{other}"), &format!("region{onward}"));
            }
            _ => self.switch(targets, has_fuel),
        }
    }

    fn switch(&mut self, targets: &[usize], has_fuel: Option<Val>) {
        let wanted = self.palette.int(self.random);
        let ty = if wanted.bits() >= 8 { wanted } else { Type::I32 };
        let any = self.value(ty, 2);
        let step = self.pick(&[1, 1, 1, 2, 16]);
        let mask = step * ((targets.len() as u32).next_power_of_two() - 1).min(7);
        let mut key = self.binary("and", &any, &Val::splat(ty, mask));
        if let Some(has_fuel) = has_fuel {
            key = self.select(&has_fuel, &key, &Val::splat(ty, -1));
        }
        let case = |(index, target): (u32, &usize)| format!(" {ty} {}, label %region{target}", index * step);
        let cases: String = (0..).zip(&targets[1..]).map(case).collect();
        self.effect(format_args!("switch {key}, label %region{} [{cases} ]", targets[0]));
    }

    /// A profile need not be true, so any weights will do.
    pub fn branch_on(&mut self, condition: &Val, if_true: &str, if_false: &str) {
        let mut weights = String::new();
        if self.palette.has(Feature::Profile) {
            let [taken, other] = [(); 2].map(|()| self.pick(&[0, 1, 700, 1000, 1000, 1_000_000]));
            weights =
                format!(", !prof {}", self.shared.node(&format!("!\"branch_weights\", i32 {taken}, i32 {other}")));
        }
        self.effect(format_args!("br {condition}, label %{if_true}, label %{if_false}{weights}"));
    }

    pub fn diamond(&mut self, nesting: u32) {
        let condition = self.condition(Type::I1, 2);
        let ty = self.palette.any(self.random);
        let [yes, no, join] = ["yes", "no", "join"].map(|name| self.fresh(name));
        self.branch_on(&condition, &yes, &no);
        let mut checksum = self.open_phi(Type::I64);
        let mut result = self.open_phi(ty);
        let lengths = if self.scope.focus.is_some() { [0, 1, 1, 2] } else { [0, 0, 1, 2] };
        for arm in [yes, no] {
            self.aside(&arm, |body| {
                for _ in 0..body.pick(&lengths) {
                    body.statement(nesting);
                }
                let value = body.value(ty, 1);
                body.arrive(&mut result, &value);
                body.arrive(&mut checksum, &body.checksum);
                body.effect(format_args!("br label %{join}"));
            });
        }
        self.start_block(&join);
        self.checksum = self.finish_phi(checksum);
        let result = self.finish_phi(result);
        self.keep(result);
    }

    /// Writes blocks that don't dominate what follows. `inside` must end the last of them.
    pub fn aside(&mut self, label: &str, inside: impl FnOnce(&mut Self)) {
        let scope = self.scope.clone();
        let checksum = self.checksum.clone();
        self.start_block(label);
        inside(self);
        self.scope = scope;
        self.checksum = checksum;
    }

    /// What `inside` observes is lost.
    pub fn only_if(&mut self, condition: &Val, inside: impl FnOnce(&mut Self)) {
        let [then, join] = ["then", "join"].map(|name| self.fresh(name));
        self.branch_on(condition, &then, &join);
        self.aside(&then, |body| {
            inside(body);
            body.effect(format_args!("br label %{join}"));
        });
        self.start_block(&join);
    }

    /// Writes a phi whose operands have all arrived.
    pub fn finish_phi(&mut self, mut phi: OpenPhi) -> Val {
        self.place(&mut phi);
        self.close(&phi);
        phi.value
    }

    fn place(&mut self, phi: &mut OpenPhi) {
        phi.line = self.lines.len();
        self.lines.push(String::new());
    }

    pub fn counted_loop(&mut self, nesting: u32) {
        let ty = self.pick(&[Type::I8, Type::I32, Type::I32, Type::I64]);
        let any = self.operand(ty, 1);
        let count = self.binary("and", &any, &Val::splat(ty, 7));
        let calls_left = std::mem::take(&mut self.calls_left);
        self.repeat(&count, |body, index| {
            body.keep(index.clone());
            body.touch();
            if !body.scope.forbidden.is_empty() && body.one_in(2) {
                body.forbidden_access();
            }
            for _ in 0..=body.below(3) {
                body.statement(nesting);
            }
        });
        self.calls_left = calls_left;
    }

    /// A loop that runs `count` times, but at least once.
    pub fn repeat(&mut self, count: &Val, inside: impl FnOnce(&mut Self, &Val)) {
        let [header, exit] = ["loop", "done"].map(|name| self.fresh(name));
        let mut index = self.open_phi(count.ty);
        let mut checksum = self.open_phi(Type::I64);
        self.arrive(&mut index, &Val::splat(count.leaf(), 0));
        self.arrive(&mut checksum, &self.checksum);
        self.effect(format_args!("br label %{header}"));
        self.start_block(&header);
        self.place(&mut index);
        self.place(&mut checksum);
        self.checksum = checksum.value.clone();
        inside(self, &index.value);
        let next = self.binary("add nuw nsw", &index.value, &Val::splat(count.leaf(), 1));
        let again = self.compare("icmp slt", &next, count);
        self.arrive(&mut index, &next);
        self.arrive(&mut checksum, &self.checksum);
        self.branch_on(&again, &header, &exit);
        self.close(&index);
        self.close(&checksum);
        self.start_block(&exit);
    }
}
