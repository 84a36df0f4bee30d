//! The stack maps of all code in memory, by return address.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, PoisonError, RwLock};

use graver_codegen::{CompiledFunction, StackMap, UnwindStep};

use super::{faults, machine};
use crate::entries::Entries;
use crate::lock;

#[derive(Default)]
pub(crate) struct Runtime {
    /// By their starts.
    functions: RwLock<BTreeMap<usize, Arc<Function>>>,
    /// For the stack pointer of each frame whose return address was replaced: the replacement, and the original.
    pub(super) redirections: Mutex<BTreeMap<usize, [usize; 2]>>,
    pub(super) thunks: Arc<Entries>,
}

pub(super) struct Function {
    pub start: usize,
    /// By rising offset.
    pub sites: Vec<Site>,
}

pub(super) struct Site {
    pub map: StackMap,
    pub rule: Arc<Rule>,
    /// The offset of the landing pad that an exception from the call would enter.
    pub handler: Option<u32>,
}

/// How to find the caller's frame. Registers have their places in a context.
#[derive(Clone, Default)]
pub(super) struct Rule {
    /// A register and an offset, whose sum is the caller's stack pointer.
    pub frame_address: (usize, i32),
    /// Registers, and where they are saved relative to that.
    pub saved: Vec<(usize, i32)>,
}

/// What is left of a module's managed operations in its machine code.
#[derive(Clone, Copy, PartialEq, Eq, Debug, Default)]
#[non_exhaustive]
pub struct Counts {
    /// Calls with a stack map.
    pub safepoints: usize,
    /// Those of them that deoptimize or never return: about one for each check.
    pub exits: usize,
    /// Null checks that take no instruction.
    pub implicit_null_checks: usize,
    /// Publication barriers, whether or not the target needs an instruction for one.
    pub publication_barriers: usize,
}

/// Keeps the functions of one image known.
pub(crate) struct Registration {
    runtime: Arc<Runtime>,
    starts: Vec<usize>,
    fault_sites: Vec<usize>,
    pub counts: Counts,
}

impl Runtime {
    /// `functions` are each function's address and code.
    pub fn register<'c>(
        self: &Arc<Self>,
        functions: impl Iterator<Item = (usize, &'c CompiledFunction)>,
    ) -> Registration {
        let (mut starts, mut jumps, mut counts) = (Vec::new(), Vec::new(), Counts::default());
        for (start, function) in functions {
            let Some(tables) = &function.managed else { continue };
            counts.safepoints += tables.stack_maps.len();
            counts.exits += tables.exits as usize;
            counts.implicit_null_checks += tables.faults.len();
            counts.publication_barriers += tables.barriers as usize;
            jumps
                .extend(tables.faults.iter().map(|site| (start + site.offset as usize, start + site.handler as usize)));
            let known = Arc::new(Function { start, sites: sites(function, &tables.stack_maps) });
            self.functions.write().unwrap_or_else(PoisonError::into_inner).insert(start, known);
            starts.push(start);
        }
        if !jumps.is_empty() {
            faults::change_sites(|sites| sites.extend(jumps.iter().copied()));
        }
        Registration { runtime: self.clone(), starts, fault_sites: jumps.iter().map(|jump| jump.0).collect(), counts }
    }

    /// The function that a call with a stack map returns into, and the number of that call.
    pub(super) fn find(&self, return_address: usize) -> Option<(Arc<Function>, usize)> {
        let functions = self.functions.read().unwrap_or_else(PoisonError::into_inner);
        let (start, function) = functions.range(..return_address).next_back()?;
        let offset = u32::try_from(return_address - start).ok()?;
        Some((function.clone(), function.sites.binary_search_by_key(&offset, |site| site.map.offset).ok()?))
    }

    pub(super) fn take_redirection(&self, stack_pointer: usize) -> usize {
        lock(&self.redirections).remove(&stack_pointer).expect("only a redirected frame returns here")[1]
    }
}

impl Drop for Registration {
    fn drop(&mut self) {
        for start in &self.starts {
            self.runtime.functions.write().unwrap_or_else(PoisonError::into_inner).remove(start);
        }
        if !self.fault_sites.is_empty() {
            faults::change_sites(|sites| self.fault_sites.iter().for_each(|site| _ = sites.remove(site)));
        }
    }
}

/// Plays the unwinding steps up to each call.
fn sites(function: &CompiledFunction, maps: &[StackMap]) -> Vec<Site> {
    let on_entry = (machine::STACK_POINTER, if machine::LINK_REGISTER.is_some() { 0 } else { 8 });
    let (mut rule, mut remembered) = (Arc::new(Rule { frame_address: on_entry, saved: Vec::new() }), Vec::new());
    let mut steps = function.unwind.iter().peekable();
    let site = |map: &StackMap| {
        while let Some(&(_, step)) = steps.next_if(|step| step.0 < map.offset) {
            match step {
                UnwindStep::FrameAddress { register, offset } => {
                    Arc::make_mut(&mut rule).frame_address = (machine::index_of(register), offset);
                }
                UnwindStep::Saved { register, .. } | UnwindStep::Restored { register } => {
                    let (saved, register) = (&mut Arc::make_mut(&mut rule).saved, machine::index_of(register));
                    saved.retain(|entry| entry.0 != register);
                    if let UnwindStep::Saved { offset, .. } = step {
                        saved.push((register, offset));
                    }
                }
                UnwindStep::ToggleSignedReturn => {}
                UnwindStep::RememberState => remembered.push(rule.clone()),
                UnwindStep::RestoreState => rule = remembered.pop().expect("a state was remembered"),
            }
        }
        let handlers = &function.handlers;
        let handler =
            handlers.get(handlers.partition_point(|it| it.end < map.offset)).filter(|it| it.start < map.offset);
        Site { map: map.clone(), rule: rule.clone(), handler: handler.map(|it| it.landing_pad) }
    };
    maps.iter().map(site).collect()
}
