//! What a profile says of a function's loops.

use graver_ir::analysis::Analyses;
use graver_ir::{Block, Function, Module, Temperature};
use rustc_hash::FxHashMap;

/// The mean trip counts, by header. They are taken beforehand, since a pass changes the frequencies.
#[derive(Default)]
pub(super) struct MeasuredTrips(FxHashMap<Block, f32>);

impl MeasuredTrips {
    pub fn of(f: &Function, module: &Module, analyses: &mut Analyses) -> MeasuredTrips {
        let mut trips = MeasuredTrips::default();
        if f.entry_count.is_none() {
            return trips;
        }
        analyses.need_frequencies(f);
        let (loops, frequencies) = (analyses.loops(f), analyses.frequencies(f));
        for id in loops.iter() {
            let Some(preheader) = loops.preheader(f, id) else { continue };
            let header = loops.header(id);
            let entries = frequencies.of(preheader);
            let never_ran = f.count_at(entries).is_some_and(|count| module.temperature(count) == Temperature::Cold);
            trips.0.insert(header, if never_ran { 0.0 } else { frequencies.of(header) / entries });
        }
        trips
    }

    /// `None` without a profile.
    pub fn mean(&self, header: Block) -> Option<f32> {
        self.0.get(&header).copied()
    }

    pub fn never_ran(&self, header: Block) -> bool {
        self.mean(header) == Some(0.0)
    }
}
