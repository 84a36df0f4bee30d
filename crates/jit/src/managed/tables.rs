//! The stack maps of all code in memory, by return address.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::{Arc, Mutex, PoisonError, RwLock, Weak};

use graver_codegen::{StackMap, UnwindStep};
use graver_ir::{CallConv, Type};

use super::calls::Thunks;
use super::fault_sites::FaultSites;
use super::{RuntimeCall, machine};
use crate::details::ManagedCode;
use crate::entries::Entries;
use crate::machine::HOST;
use crate::{LinkError, lock};

#[derive(Default)]
pub(crate) struct Runtime {
    /// By their starts.
    functions: RwLock<BTreeMap<usize, Arc<ManagedFunction>>>,
    /// By the stack pointer of each frame whose return address was replaced. Dropping one may run the user's code, so
    /// that is never done under the lock.
    redirections: Mutex<BTreeMap<usize, Redirection>>,
    /// By their addresses.
    pub(super) calls: Mutex<BTreeMap<usize, Weak<Thunks>>>,
    pub(super) thunks: Arc<Entries>,
}

struct Redirection {
    call: RuntimeCall,
    original: usize,
}

pub(super) struct ManagedFunction {
    pub start: usize,
    /// By rising offset.
    pub sites: Vec<SafepointSite>,
    pub conv: CallConv,
    /// `None` if it has no result.
    pub result_register: Option<usize>,
    /// Its results are more than `Stack::set_result` can give.
    pub has_wide_results: bool,
}

pub(super) struct SafepointSite {
    pub map: StackMap,
    pub rule: Arc<UnwindRule>,
    /// The offset of the landing pad that an exception from the call would enter.
    pub handler: Option<u32>,
}

/// How to find the caller's frame. Registers have their places in a context.
#[derive(Clone, Default)]
pub(super) struct UnwindRule {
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
    fault_sites: Option<FaultSites>,
    pub counts: Counts,
}

impl Runtime {
    /// `functions` come with their addresses.
    pub fn register(
        self: &Arc<Self>,
        functions: impl Iterator<Item = (usize, ManagedCode)>,
    ) -> Result<Registration, LinkError> {
        let mut registration =
            Registration { runtime: self.clone(), starts: Vec::new(), fault_sites: None, counts: Counts::default() };
        let mut fault_sites = Vec::new();
        for (start, function) in functions {
            let tables = &function.tables;
            let counts = &mut registration.counts;
            counts.safepoints += tables.stack_maps.len();
            counts.exits += tables.exits as usize;
            counts.implicit_null_checks += tables.faults.len();
            counts.publication_barriers += tables.barriers as usize;
            for site in &tables.faults {
                fault_sites.push((start + site.offset as usize, start + site.handler as usize));
            }
            let known = Arc::new(ManagedFunction {
                start,
                sites: sites(&function)?,
                result_register: function.results.first().copied().map(result_register),
                has_wide_results: !fits_one_register(&function.results),
                conv: function.conv,
            });
            self.functions.write().unwrap_or_else(PoisonError::into_inner).insert(start, known);
            registration.starts.push(start);
        }
        if !fault_sites.is_empty() {
            registration.fault_sites = Some(FaultSites::register(fault_sites)?);
        }
        Ok(registration)
    }

    /// The function that a call with a stack map returns into, and the number of that call.
    pub(super) fn find(&self, return_address: usize) -> Option<(Arc<ManagedFunction>, usize)> {
        let functions = self.functions.read().unwrap_or_else(PoisonError::into_inner);
        let (start, function) = functions.range(..return_address).next_back()?;
        let offset = u32::try_from(return_address - start).ok()?;
        Some((function.clone(), function.sites.binary_search_by_key(&offset, |site| site.map.offset).ok()?))
    }

    /// Notes that the frame with this stack pointer returns to `call`, not to `original`. Gives the call that it
    /// would have returned to before.
    pub(super) fn add_redirection(
        &self,
        stack_pointer: usize,
        call: &RuntimeCall,
        original: usize,
    ) -> Option<RuntimeCall> {
        let replaced = lock(&self.redirections).insert(stack_pointer, Redirection { call: call.clone(), original });
        replaced.map(|redirection| redirection.call)
    }

    /// If the frame with this stack pointer was redirected to `address`, where it would have returned to.
    pub(super) fn original_return_address(&self, stack_pointer: usize, address: usize) -> Option<usize> {
        let redirections = lock(&self.redirections);
        let redirection = redirections.get(&stack_pointer)?;
        (redirection.call.return_address() == address).then_some(redirection.original)
    }

    /// Gives the original return address.
    pub(super) fn take_redirection(&self, stack_pointer: usize) -> usize {
        let taken = lock(&self.redirections).remove(&stack_pointer);
        taken.expect("only a redirected frame returns here").original
    }

    pub(super) fn remove_redirections(&self, stack_pointers: Range<usize>) {
        let removed: Vec<_> = lock(&self.redirections).extract_if(stack_pointers, |_, _| true).collect();
        drop(removed);
    }
}

fn result_register(ty: Type) -> usize {
    if ty.is_float() { machine::FLOAT_RESULT } else { machine::INTEGER_RESULT }
}

fn fits_one_register(results: &[Type]) -> bool {
    match results {
        [] => true,
        [ty] => !ty.is_vector() && ty.bits() <= 64,
        _ => false,
    }
}

impl Drop for Registration {
    fn drop(&mut self) {
        for start in &self.starts {
            self.runtime.functions.write().unwrap_or_else(PoisonError::into_inner).remove(start);
        }
    }
}

/// Plays the unwinding steps up to each call.
fn sites(function: &ManagedCode) -> Result<Vec<SafepointSite>, LinkError> {
    let on_entry = (machine::STACK_POINTER, if machine::LINK_REGISTER.is_some() { 0 } else { 8 });
    let mut rule = Arc::new(UnwindRule { frame_address: on_entry, saved: Vec::new() });
    let mut steps = function.unwind.iter().peekable();
    let site = |map: &StackMap| {
        while let Some(&(_, step)) = steps.next_if(|&&(offset, _)| offset < map.offset) {
            match step {
                UnwindStep::FrameAddress { register, offset } => {
                    Arc::make_mut(&mut rule).frame_address =
                        (machine::index_of(HOST.arch.dwarf_number(register)), offset);
                }
                UnwindStep::Saved { register, .. } | UnwindStep::Restored { register } => {
                    let saved = &mut Arc::make_mut(&mut rule).saved;
                    let register = machine::index_of(HOST.arch.dwarf_number(register));
                    saved.retain(|&(other, _)| other != register);
                    if let UnwindStep::Saved { offset, .. } = step {
                        saved.push((register, offset));
                    }
                }
                UnwindStep::Statement(_) => {
                    return Err(LinkError::Unsupported("a `.cfi` directive in managed code".into()));
                }
                // A walk could neither read nor replace the address.
                UnwindStep::ToggleSignedReturn => {
                    return Err(LinkError::Unsupported("a signed return address in managed code".into()));
                }
            }
        }
        let handlers = &function.handlers;
        let handler =
            handlers.get(handlers.partition_point(|it| it.end < map.offset)).filter(|it| it.start < map.offset);
        Ok(SafepointSite { map: map.clone(), rule: rule.clone(), handler: handler.map(|it| it.landing_pad) })
    };
    function.tables.stack_maps.iter().map(site).collect()
}
