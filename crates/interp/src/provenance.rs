//! Checks what `noalias` and `readonly` parameters promise, by following which pointers are based on them. The
//! parameters of a function with `memory(argmem: ...)` are followed too.
//!
//! Each value has an [`Origin`], which passes through address arithmetic, selects, phis, arguments and results. A
//! pointer that goes anywhere else, such as into memory or an integer, is *exposed*, and whatever comes back from there
//! may or may not be based on it. Such doubt is settled in the program's favour, so each report is a true one.

use std::ops::Range;

use graver_eval::Datum;
use graver_ir::{EntityRef, FnAttrs, Function, Op, ParamFlags, Value};
use rustc_hash::FxHashMap;

use crate::{Machine, Stop};

#[derive(Clone, Copy, PartialEq, Eq, Default)]
pub(crate) enum Origin {
    /// Based on none of the parameters that are followed.
    #[default]
    Unrelated,
    /// May be based on any that was exposed.
    Exposed,
    /// Based on the parameter with this place in [`Provenance::promises`], and on whatever its argument was based on.
    Param(usize),
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Direction {
    Read,
    Write,
}

/// How a byte has been accessed since a function was entered.
#[derive(Default)]
struct ByteHistory {
    through_param: bool,
    otherwise: bool,
    is_written: bool,
}

/// A parameter of a running function that is followed.
struct Promise {
    flags: ParamFlags,
    argument: Origin,
    is_exposed: bool,
    /// The object that it points into. It can reach no other.
    object: Range<u64>,
    bytes: FxHashMap<u64, ByteHistory>,
}

#[derive(Default)]
pub(crate) struct Provenance {
    /// The outermost function's come first.
    promises: Vec<Promise>,
}

impl Provenance {
    pub fn depth(&self) -> usize {
        self.promises.len()
    }

    /// What a value is based on among the first `depth` promises.
    pub fn seen_from(&self, depth: usize, mut origin: Origin) -> Origin {
        while let Origin::Param(index) = origin
            && index >= depth
        {
            origin = self.promises[index].argument;
        }
        origin
    }

    /// Whether a value may be based on any of the parameters with these places.
    pub fn may_be_based_on(&self, origin: Origin, params: Range<usize>) -> bool {
        match self.seen_from(params.end, origin) {
            Origin::Unrelated => false,
            Origin::Exposed => self.promises[params].iter().any(|promise| promise.is_exposed),
            Origin::Param(index) => params.contains(&index),
        }
    }

    pub fn truncate(&mut self, depth: usize) {
        self.promises.truncate(depth);
    }

    pub fn expose(&mut self, mut origin: Origin) {
        while let Origin::Param(index) = origin {
            self.promises[index].is_exposed = true;
            origin = self.promises[index].argument;
        }
    }

    pub fn check_access(
        &mut self,
        mut origin: Origin,
        address: u64,
        size: u64,
        direction: Direction,
    ) -> Result<(), Stop> {
        for (index, promise) in self.promises.iter_mut().enumerate().rev() {
            let is_based = origin == Origin::Param(index);
            if is_based {
                origin = promise.argument;
            }
            let is_in_doubt = !is_based && origin == Origin::Exposed && promise.is_exposed;
            if !is_in_doubt && promise.object.contains(&address) {
                promise.record(is_based, address, size, direction)?;
            }
        }
        Ok(())
    }
}

impl Promise {
    fn record(&mut self, is_based: bool, address: u64, size: u64, direction: Direction) -> Result<(), Stop> {
        if is_based && direction == Direction::Write && self.flags.contains(ParamFlags::READ_ONLY) {
            return Err(Stop::Undefined("a write through a `readonly` parameter"));
        }
        if !self.flags.contains(ParamFlags::NO_ALIAS) {
            return Ok(());
        }
        for byte in address..address + size {
            let history = self.bytes.entry(byte).or_default();
            history.through_param |= is_based;
            history.otherwise |= !is_based;
            history.is_written |= direction == Direction::Write;
            if history.through_param && history.otherwise && history.is_written {
                return Err(Stop::Undefined(
                    "memory that changes is accessed through a `noalias` parameter and otherwise",
                ));
            }
        }
        Ok(())
    }
}

impl Machine<'_> {
    pub(crate) fn origin(&self, value: Value) -> Origin {
        self.frames.last().expect("a running function").origins[value.index()]
    }

    /// The origin of a parameter that is given `datum`, whose own origin is `argument`. `attrs` are those of the call.
    pub(crate) fn bind_param(&mut self, flags: ParamFlags, attrs: FnAttrs, datum: &Datum, argument: Origin) -> Origin {
        if flags.contains(ParamFlags::BY_VALUE) {
            return Origin::Unrelated;
        }
        let is_followed =
            flags.intersects(ParamFlags::NO_ALIAS | ParamFlags::READ_ONLY) || attrs.contains(FnAttrs::ARG_MEMORY_ONLY);
        if !datum.ty.is_ptr() || !is_followed {
            return argument;
        }
        let (start, end) = datum.to_u64().and_then(|address| self.memory.bounds(address)).unwrap_or_default();
        let promise = Promise { flags, argument, is_exposed: false, object: start..end, bytes: FxHashMap::default() };
        self.provenance.promises.push(promise);
        Origin::Param(self.provenance.depth() - 1)
    }

    /// Gives the results of a node that is about to run their origins, and exposes the pointers that it lets go of.
    pub(crate) fn trace_origins(&mut self, f: &Function, node: Value, args: &[Datum]) {
        if self.provenance.promises.is_empty() {
            return;
        }
        let operands = f.operands(node);
        let (origin, exposed): (Origin, &[Value]) = match f.op(node) {
            Op::PtrAdd | Op::PtrMask | Op::Freeze => (self.origin(operands[0]), &[]),
            Op::Select if !f.ty(node).is_vector() => {
                let chosen = if args[0].to_u64() == Some(0) { operands[2] } else { operands[1] };
                (self.origin(chosen), &[])
            }
            Op::Alloca | Op::DynAlloca | Op::ICmp | Op::ObjectSize | Op::Prefetch => (Origin::Unrelated, &[]),
            Op::MemCopy | Op::MemMove | Op::MemSet => (Origin::Unrelated, &[]),
            Op::Load | Op::LoadPair | Op::MaskedLoad => (Origin::Exposed, &operands[1..]),
            Op::Store | Op::StorePair | Op::MaskedStore => (Origin::Exposed, &operands[1..]),
            Op::AtomicRmw | Op::CmpXchg | Op::CmpXchgPair => (Origin::Exposed, &operands[1..]),
            // These hand their operands' origins on, or expose them, as they run.
            op if op.is_call() || op == Op::Return => (Origin::Exposed, &[]),
            _ => (Origin::Exposed, operands),
        };
        self.expose(exposed);
        for result in f.results(node) {
            self.frame().origins[result.index()] = origin;
        }
    }

    pub(crate) fn expose(&mut self, values: &[Value]) {
        for &value in values {
            self.provenance.expose(self.origin(value));
        }
    }
}
