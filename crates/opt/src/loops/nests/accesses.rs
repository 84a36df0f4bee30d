//! The loads and stores of a trace, the pairs of them that may conflict, and the proof that a new order keeps those.

use graver_ir::{Function, Op, Value};

use super::control::Control;
use super::forms::Forms;
use super::obstacle::Obstacle;
use super::trace::{Piece, Step, Trace};
use crate::analysis::dependence::{
    self, Distances, Finding, Footprint, LastIterations, Polynomial, Requirements, Variable,
};
use crate::memory::alias::{Aliases, Location};

const MAX_ACCESSES: usize = 32;
const MAX_REQUIREMENTS: usize = 32;

pub(super) struct Access {
    pub node: Value,
    pub writes: bool,
    pub position: usize,
    /// The position at which its run starts.
    pub run: usize,
    /// `None` if its address is not affine.
    pub footprint: Option<Footprint>,
    /// A store of the trace may touch the same bytes, even if all checks pass.
    pub is_overwritten: bool,
}

impl Access {
    pub fn stride(&self, level: usize) -> Option<Polynomial> {
        Some(self.footprint.as_ref()?.address.stride(Variable::iteration(level)))
    }

    pub fn constant_stride(&self, level: usize) -> Option<i64> {
        self.stride(level)?.as_constant()
    }
}

/// Two accesses, by their numbers, of which one writes. The first is no later in the trace than the second.
pub(super) struct Conflict {
    pub pair: [usize; 2],
    /// Empty if their addresses come from different pointers, which only a check can tell apart.
    pub findings: Vec<Finding>,
}

pub(super) struct Accesses {
    pub list: Vec<Access>,
    pub conflicts: Vec<Conflict>,
}

/// What makes a new order right.
pub(super) struct Proof {
    pub requirements: Requirements,
    /// The pairs that the requirements keep wholly apart.
    pub separated: Vec<[usize; 2]>,
}

impl Accesses {
    pub fn of(
        f: &Function,
        trace: &Trace,
        forms: &mut Forms,
        control: &mut Control,
        aliases: &mut Aliases,
    ) -> Result<Accesses, Obstacle> {
        let mut accesses = Accesses { list: Vec::new(), conflicts: Vec::new() };
        let mut locations = Vec::new();
        for piece in trace.pieces() {
            let Piece::Run(run) = piece else { continue };
            for position in run.clone() {
                let Step::Node(node) = trace.steps[position] else { continue };
                let Some(described) = aliases.access(f, node) else { continue };
                let form = forms.form(f, f.operand(node, 0));
                if let Some(form) = &form {
                    forms.rely_on(form, &mut control.requirements)?;
                }
                let size = f.accessed_type(node).store_size().into();
                let footprint = form.map(|form| Footprint { address: form.polynomial, size });
                let writes = f.op(node) == Op::Store;
                accesses.list.push(Access { node, writes, position, run: run.start, footprint, is_overwritten: false });
                // Loads move both up and down past stores, so types prove nothing. Scopes end at their markers.
                let location = described.location.untyped();
                locations.push(if trace.markers.is_empty() { location } else { location.unscoped() });
            }
        }
        if accesses.list.len() > MAX_ACCESSES {
            return Err(Obstacle::TooLarge);
        }
        accesses.find_conflicts(f, forms, control.known_lasts, aliases, &locations)?;
        Ok(accesses)
    }

    fn find_conflicts(
        &mut self,
        f: &Function,
        forms: &Forms,
        lasts: LastIterations,
        aliases: &mut Aliases,
        locations: &[Location],
    ) -> Result<(), Obstacle> {
        for pair in (0..self.list.len()).flat_map(|second| (0..=second).map(move |first| [first, second])) {
            let [first, second] = pair.map(|number| &locations[number]);
            let has_store = pair.iter().any(|&number| self.list[number].writes);
            if !has_store || first.is_constant || second.is_constant || !aliases.may_ever_overlap(first, second) {
                continue;
            }
            let [first, second] = self.footprints(pair).ok_or(Obstacle::UnknownAddress)?;
            let mut findings = Vec::new();
            if !forms.has_pointer(f, &second.address.clone().plus(&first.address, -1)) {
                findings = dependence::analyze(first, second, lasts);
                pair.into_iter().for_each(|number| self.list[number].is_overwritten = true);
            }
            self.conflicts.push(Conflict { pair, findings });
        }
        Ok(())
    }

    fn footprints(&self, [first, second]: [usize; 2]) -> Option<[&Footprint; 2]> {
        Some([self.list[first].footprint.as_ref()?, self.list[second].footprint.as_ref()?])
    }

    pub fn of_node(&self, node: Value) -> Option<&Access> {
        self.list.iter().find(|access| access.node == node)
    }

    /// The distances of the conflicts that no check rules out, as far as they can be known.
    pub fn dependences(&self) -> impl Iterator<Item = ([&Access; 2], Distances)> {
        self.conflicts.iter().filter_map(|conflict| {
            Some((conflict.pair.map(|number| &self.list[number]), conflict.findings.last()?.distances?))
        })
    }

    /// `keeps_order` says whether two accesses that meet at these distances still run in their old order.
    pub fn prove(
        &self,
        control: &Control,
        keeps_order: impl Fn([&Access; 2], &Distances) -> bool,
    ) -> Result<Proof, Obstacle> {
        let mut proof = Proof { requirements: control.requirements.clone(), separated: Vec::new() };
        for &Conflict { pair, ref findings } in &self.conflicts {
            let accesses = pair.map(|number| &self.list[number]);
            let suffices = |finding: &&Finding| finding.distances.is_none_or(|it| keeps_order(accesses, &it));
            if let Some(finding) = findings.iter().find(suffices) {
                proof.requirements.extend(&finding.requirements)?;
                continue;
            }
            // Accesses at a known distance are sure to meet, unless the loops are too short to matter.
            if findings.last().and_then(|last| last.distances).is_some_and(|it| it.iter().any(Option::is_some)) {
                return Err(Obstacle::Dependence);
            }
            let [first, second] = self.footprints(pair).ok_or(Obstacle::UnknownAddress)?;
            let separation = dependence::separation(first, second, control.known_lasts);
            proof.requirements.extend(&separation.map_err(|_| Obstacle::Dependence)?)?;
            proof.separated.push(pair);
        }
        if proof.requirements.list().len() > MAX_REQUIREMENTS {
            return Err(Obstacle::Unchecked);
        }
        Ok(proof)
    }
}
