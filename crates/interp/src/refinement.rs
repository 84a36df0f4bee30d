//! Checks, by trying inputs, that a function after a pass does nothing that it could not do before.
//!
//! Where the original has undefined behaviour, anything goes; where it gives poison, any value does. What the IR leaves
//! open (`undef`, the bits of a NaN, the address of an `alloca`) is found by running the original again with other
//! [`Choices`]: a lane or a byte that then changes may be anything but poison.

use std::fmt;

use graver_eval::{Choices, Datum, is_nan};
use graver_ir::{Function, SymbolId};

use crate::inputs::{Region, Trial, constants_of, exhaustive_count};
use crate::world::{Event, World};
use crate::{Machine, Program, Stop};

/// How many ways to take the open choices are tried before a difference is believed.
const SEEDS: u64 = 8;

/// How many inputs were compared, and on how many the original was undefined or too slow.
#[derive(Clone, Copy, Default, Debug)]
pub struct Coverage {
    pub compared: u64,
    pub skipped: u64,
}

#[derive(Clone)]
pub struct Mismatch {
    pub function: String,
    pub description: String,
}

impl fmt::Display for Mismatch {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "`{}` {}", self.function, self.description)
    }
}

impl fmt::Debug for Mismatch {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, out)
    }
}

impl std::error::Error for Mismatch {}

/// How hard to try.
#[derive(Clone, Copy, Debug)]
pub struct Checker {
    /// Random inputs for each function. Few enough arguments are also tried in all combinations.
    pub trials: u64,
    /// For one run of the original. The changed function gets far more.
    pub step_limit: u64,
}

impl Default for Checker {
    fn default() -> Checker {
        Checker { trials: 128, step_limit: 5_000 }
    }
}

pub fn check_refinement(before: &Program, after: &Program, function: &str) -> Result<Coverage, Mismatch> {
    Checker::default().check_function(before, after, function)
}

pub fn check_module(before: &Program, after: &Program) -> Result<Coverage, Mismatch> {
    Checker::default().check_module(before, after)
}

/// One of the two versions of a function.
struct Side<'a> {
    program: &'a Program<'a>,
    symbol: SymbolId,
    body: &'a Function,
    step_limit: u64,
}

struct Run {
    args: Vec<Datum>,
    /// The last is the end of the run.
    events: Vec<Event>,
    stop: Option<Stop>,
}

impl Checker {
    /// Checks each function that another module could call. One that no input suits is an error.
    pub fn check_module(&self, before: &Program, after: &Program) -> Result<Coverage, Mismatch> {
        let after = after.placed_like(before);
        let mut total = Coverage::default();
        for (id, symbol) in before.module.symbols.iter() {
            if before.body(id).is_some() && !symbol.linkage.is_discardable() {
                let function = String::from_utf8_lossy(&symbol.name).into_owned();
                let coverage = self.check_placed(before, &after, &function)?;
                if coverage.compared == 0 {
                    return Err(Mismatch { function, description: "is undefined or endless on every input".into() });
                }
                total.compared += coverage.compared;
                total.skipped += coverage.skipped;
            }
        }
        Ok(total)
    }

    pub fn check_function(&self, before: &Program, after: &Program, function: &str) -> Result<Coverage, Mismatch> {
        self.check_placed(before, &after.placed_like(before), function)
    }

    fn check_placed(&self, before: &Program, after: &Program, function: &str) -> Result<Coverage, Mismatch> {
        let fail = |description: String| Mismatch { function: function.into(), description };
        let missing = || fail("has no body".into());
        let old = Side::of(before, function, self.step_limit).ok_or_else(missing)?;
        let new = Side::of(after, function, 100 * self.step_limit).ok_or_else(missing)?;
        let f = old.body;
        let params = &f.signature.params[..];
        let constants = constants_of(f);
        let variables = visible_variables(before);
        let trials = match exhaustive_count(params) {
            Some(count) if is_closed(f) => count + count.min(self.trials),
            count => count.unwrap_or(0) + self.trials,
        };
        let mut coverage = Coverage::default();
        let mut endless = 0;
        for number in 0..trials {
            // The buffers have no declared type, so sharing one could break the rules of type-based aliasing.
            let may_alias = before.module.alias_tags.tags.is_empty();
            let trial = Trial { params, constants: &constants, number, may_alias };
            let step_limit = if endless < 8 { old.step_limit } else { old.step_limit / 10 };
            let run_old = |seed: u64| Side { step_limit, ..old }.run(&trial, &variables, seed);
            let mut originals = vec![run_old(0)];
            if !originals[0].is_comparable().map_err(&fail)? {
                endless += u32::from(originals[0].stop == Some(Stop::Limit));
                coverage.skipped += 1;
                continue;
            }
            let changed = new.run(&trial, &variables, number % 3);
            if difference(&originals, &changed).is_some() {
                originals.extend((1..SEEDS).map(run_old));
                if !originals.iter().all(|other| other.has_outline_of(&originals[0])) {
                    coverage.skipped += 1;
                    continue;
                }
            }
            if let Some(difference) = difference(&originals, &changed) {
                return Err(fail(format!("differs in trial {number}, on {:?}: {difference}", changed.args)));
            }
            coverage.compared += 1;
        }
        Ok(coverage)
    }
}

/// Whether only its arguments matter to a function.
fn is_closed(f: &Function) -> bool {
    f.blocks().flat_map(|block| f.nodes(block)).all(|node| !f.may_read(node) && !f.op(node).is_call())
}

/// The variables that another module could change.
fn visible_variables(program: &Program) -> Vec<u64> {
    let visible = program.module.symbols.iter().filter(|(_, symbol)| {
        !symbol.linkage.is_discardable() && symbol.as_variable().is_some_and(|variable| !variable.is_constant)
    });
    visible.map(|(id, _)| program.address(id)).collect()
}

impl<'a> Side<'a> {
    fn of(program: &'a Program<'a>, function: &str, step_limit: u64) -> Option<Side<'a>> {
        let symbol = program.find(function.as_bytes())?;
        Some(Side { program, symbol, body: program.body(symbol)?, step_limit })
    }

    fn run(&self, trial: &Trial, variables: &[u64], seed: u64) -> Run {
        let mut memory = self.program.initial_memory.clone();
        let mut regions = Vec::new();
        let args = trial.set_up(&mut memory, &mut regions);
        // This last buffer is what external functions return pointers to.
        let next = memory.allocate(&[0; 256]);
        regions.extend(variables.iter().chain([&next]).map(|&start| Region { start, next, is_restricted: false }));
        if trial.number % 3 == 2 {
            for (index, &start) in (1..).zip(variables) {
                trial.overwrite(Region { start, next, is_restricted: false }, &mut memory, &mut trial.random(index));
            }
        }

        let mut world = World { trial, regions, captured: Vec::new(), events: Vec::new() };
        let machine = Machine::new(self.program).with_choices(Choices::new(seed)).with_step_limit(self.step_limit);
        let mut machine = machine.with_host(&mut world);
        machine.memory = memory;
        let outcome = machine.call_symbol(self.symbol, &args);
        let memory = std::mem::take(&mut machine.memory);
        drop(machine);

        let World { regions, mut events, .. } = world;
        let is_visible = matches!(outcome, Ok(_) | Err(Stop::Unwind(_) | Stop::Deoptimized(_)));
        let visible = if is_visible { &regions[..] } else { &[] };
        let memory = visible.iter().map(|region| memory.snapshot(region.start)).collect();
        let what = outcome.as_ref().map_or_else(Stop::to_string, |_| "the return".into());
        let values = match &outcome {
            Ok(values) | Err(Stop::Deoptimized(values)) => values.clone(),
            Err(_) => Vec::new(),
        };
        events.push(Event { what, values, memory });
        Run { args, events, stop: outcome.err() }
    }
}

impl Run {
    fn is_comparable(&self) -> Result<bool, String> {
        match &self.stop {
            Some(stop @ Stop::Unsupported(_)) => Err(format!("can't be checked: {stop}")),
            stop => Ok(!matches!(stop, Some(Stop::Undefined(_) | Stop::Limit))),
        }
    }

    fn has_outline_of(&self, other: &Run) -> bool {
        self.events.iter().map(|event| &event.what).eq(other.events.iter().map(|event| &event.what))
    }
}

/// Whether `new` is allowed where runs of the original gave `olds`. `None` is poison.
fn is_allowed<T: PartialEq>(olds: impl Iterator<Item = Option<T>> + Clone, new: Option<T>) -> bool {
    let first = olds.clone().next().flatten();
    olds.into_iter().any(|old| old.is_none() || new.is_some() && (old == new || old != first))
}

/// The first thing that `changed` does and the runs of the original, all with one outline, don't allow.
fn difference(originals: &[Run], changed: &Run) -> Option<String> {
    for (index, (old, new)) in originals[0].events.iter().zip(&changed.events).enumerate() {
        let types = |event: &Event| event.values.iter().map(|value| value.ty).collect::<Vec<_>>();
        if old.what != new.what || types(old) != types(new) {
            return Some(format!("{} {:?} became {} {:?}", old.what, old.values, new.what, new.values));
        }
        let olds = || originals.iter().map(|run| &run.events[index]);
        for (position, value) in new.values.iter().enumerate() {
            // Any NaN will do for another, so all compare as one.
            let key = |datum: &Datum, lane: usize| {
                let bits = datum.lanes[lane].as_ref()?;
                Some((!value.ty.is_float() || !is_nan(value.ty, bits)).then(|| bits.clone()))
            };
            let is_kept = |lane| is_allowed(olds().map(|old| key(&old.values[position], lane)), key(value, lane));
            if !(0..value.lanes.len()).all(is_kept) {
                return Some(format!("at {}, {:?} became {value:?}", old.what, old.values[position]));
            }
        }
        // A call may come to see less than it did, once more is known of it; then its view can't be compared.
        let comparable = if old.memory.len() == new.memory.len() { &old.memory[..] } else { &[] };
        let views = comparable.iter().zip(&new.memory).enumerate();
        for (object, (old_bytes, new_bytes)) in views.filter(|(_, (old, new))| old != new) {
            let old_byte = |event: &Event, offset: usize| event.memory.get(object)?.get(offset).copied().flatten();
            let is_changed = |&at: &usize| !is_allowed(olds().map(|old| old_byte(old, at)), new_bytes[at]);
            if let Some(at) = (0..new_bytes.len()).find(is_changed) {
                let from = old_bytes[at];
                let to = new_bytes[at];
                return Some(format!("at {}, byte {at} of object {object} was {from:?} and is {to:?}", old.what));
            }
        }
    }
    None
}
