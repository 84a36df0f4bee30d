//! What a profile says of a function's loops.

use graver_ir::analysis::Analyses;
use graver_ir::{Block, Function, Module, Temperature};
use rustc_hash::FxHashMap;

/// By header. They are taken beforehand, since a pass changes the frequencies.
#[derive(Default)]
pub(super) struct MeasuredTrips(FxHashMap<Block, MeasuredLoop>);

struct MeasuredLoop {
    mean_trips: f32,
    is_hot: bool,
}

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
            let temperature = |frequency| f.count_at(frequency).map(|count| module.temperature(count));
            let never_ran = temperature(entries) == Some(Temperature::Cold);
            let mean_trips = if never_ran { 0.0 } else { frequencies.of(header) / entries };
            let is_hot = temperature(frequencies.of(header)) == Some(Temperature::Hot);
            trips.0.insert(header, MeasuredLoop { mean_trips, is_hot });
        }
        trips
    }

    /// `None` without a profile.
    pub fn mean(&self, header: Block) -> Option<f32> {
        self.0.get(&header).map(|measured| measured.mean_trips)
    }

    pub fn is_hot(&self, header: Block) -> bool {
        self.0.get(&header).is_some_and(|measured| measured.is_hot)
    }

    pub fn never_ran(&self, header: Block) -> bool {
        self.mean(header) == Some(0.0)
    }
}
