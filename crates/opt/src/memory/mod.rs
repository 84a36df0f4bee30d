//! Alias analysis, and the passes that rely on it.

pub(crate) mod alias;
mod dead_stores;
mod gvn;
mod heap_to_stack;
pub(crate) mod library;
mod memcpy_opt;
mod pairs;
mod sink;

use crate::PassInfo;

pub(crate) const PASSES: &[PassInfo] = &[
    PassInfo::new::<gvn::Gvn>("gvn", "Remove repeated computations, and loads of what is already known"),
    PassInfo::new::<dead_stores::DeadStores>("dead-stores", "Remove stores that nothing can read"),
    PassInfo::new::<memcpy_opt::MemcpyOpt>("memcpy-opt", "Simplify copies and fills of memory, and bypass temporaries"),
    PassInfo::new::<heap_to_stack::HeapToStack>(
        "heap-to-stack",
        "Make stack slots of small allocations that stay local",
    ),
    PassInfo::new::<library::LibraryCalls>("library-calls", "Fold, expand or describe calls of the C library"),
    PassInfo::new::<pairs::PairAccesses>("pair-accesses", "Join neighbouring loads, and stores, into pairs"),
    PassInfo::new::<alias::scopes::RetireScopes>("retire-scopes", "Remove the starts of alias scopes that only hinder"),
    PassInfo::new::<sink::Sink>("sink", "Move instructions down to the colder blocks that use them"),
];
