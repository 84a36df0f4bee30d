//! A stand-in for all that is outside the program. It records what it can see, and changes what it may, in a way that
//! depends only on the trial and on how many calls came before.

use std::hash::BuildHasher;
use std::rc::Rc;

use graver_eval::Datum;
use graver_ir::{FnAttrs, ParamFlags};
use rand::Rng;
use rustc_hash::FxBuildHasher;

use crate::inputs::{Region, Trial};
use crate::memory::{Byte, Memory};
use crate::{ExternalCall, Host, Stop};

const MAX_EVENTS: usize = 200;
const MAX_CAPTURED: usize = 16;

/// Something that the outside sees happen: a call, a volatile access, or the end of the run.
pub(crate) struct Event {
    pub what: String,
    pub values: Vec<Datum>,
    /// The contents of each object that could be read at the time.
    pub memory: Vec<Rc<Vec<Byte>>>,
}

pub(crate) struct World<'a> {
    pub trial: &'a Trial<'a>,
    /// The variables that other modules can name, and the buffers that came with the arguments.
    pub regions: Vec<Region>,
    /// The program's own objects that a call was allowed to keep a pointer to.
    pub captured: Vec<u64>,
    pub events: Vec<Event>,
}

/// An object that a call can reach.
#[derive(Clone, Copy)]
struct Reachable {
    start: u64,
    may_write: bool,
}

impl World<'_> {
    /// Those of the pointer arguments come first, in order.
    fn reach(&self, call: &ExternalCall, memory: &Memory) -> Vec<Reachable> {
        let pointers = call.args.iter().zip(call.arg_attrs).filter(|(arg, _)| arg.ty.is_ptr());
        let passed = pointers.map(|(arg, attrs)| {
            let start = arg.to_u64().and_then(|address| memory.bounds(address)).map_or(0, |(start, _)| start);
            Reachable { start, may_write: !attrs.flags.intersects(ParamFlags::READ_ONLY | ParamFlags::BY_VALUE) }
        });
        if call.attrs.contains(FnAttrs::ARG_MEMORY_ONLY) {
            return passed.collect();
        }
        let others = self.regions.iter().filter(|region| !region.is_restricted).map(|region| region.start);
        let others = others.chain(self.captured.iter().copied());
        passed.chain(others.map(|start| Reachable { start, may_write: true })).collect()
    }

    fn results(&self, call: &ExternalCall, purpose: u64) -> Vec<Datum> {
        let mut random = self.trial.random(purpose);
        let pointer = self.regions.last().map_or(0, |region| region.next);
        let result = |&ty: &graver_ir::Type| {
            if ty.is_ptr() { Datum::new(ty, pointer) } else { self.trial.value(ty, &mut random) }
        };
        call.results.iter().map(result).collect()
    }
}

impl Host for &mut World<'_> {
    fn call(&mut self, call: &ExternalCall, memory: &mut Memory) -> Result<Vec<Datum>, Stop> {
        let reach = self.reach(call, memory);
        let readable = if call.attrs.contains(FnAttrs::NO_READ) { &[] } else { &reach[..] };
        let seen: Vec<_> = readable.iter().map(|object| memory.snapshot(object.start)).collect();
        if call.attrs.contains(FnAttrs::NO_WRITE) && !call.attrs.contains(FnAttrs::NO_RETURN) {
            // Such a call may be merged with another or dropped, so only its results can tell of it.
            return Ok(self.results(call, FxBuildHasher.hash_one((call.name, call.args, &seen))));
        }
        if self.events.len() >= MAX_EVENTS {
            return Err(Stop::Limit);
        }
        let what = format!("a call of `{}`", String::from_utf8_lossy(call.name));
        self.events.push(Event { what, values: call.args.to_vec(), memory: seen });

        let purpose = self.events.len() as u64;
        let mut random = self.trial.random(purpose << 16);
        // Most calls change nothing, or the function would never get far.
        if random.random_ratio(1, 3) {
            for (index, &Reachable { start, .. }) in (1..).zip(&reach).filter(|(_, object)| object.may_write) {
                let known = self.regions.iter().find(|region| region.start == start);
                let next = known.or(self.regions.last()).map_or(0, |region| region.next);
                let region = Region { start, next, is_restricted: false };
                self.trial.overwrite(region, memory, &mut self.trial.random(purpose << 16 | index));
            }
        }
        let kept = call.args.iter().zip(call.arg_attrs).filter(|(arg, _)| arg.ty.is_ptr()).zip(&reach);
        for ((_, attrs), &Reachable { start, may_write }) in kept {
            if may_write && !attrs.flags.contains(ParamFlags::NO_ESCAPE) && self.captured.len() < MAX_CAPTURED {
                self.captured.push(start);
            }
        }
        if !call.attrs.contains(FnAttrs::NO_UNWIND) && self.trial.number % 4 == 3 && random.random_ratio(1, 3) {
            return Err(Stop::Unwind(purpose));
        }
        if call.attrs.contains(FnAttrs::NO_RETURN) { Err(Stop::Exit(0)) } else { Ok(self.results(call, purpose)) }
    }

    fn volatile_access(&mut self, operands: &[Datum]) {
        self.events.push(Event { what: "a volatile access".into(), values: operands.to_vec(), memory: Vec::new() });
    }
}
