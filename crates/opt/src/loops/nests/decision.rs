//! Picks the transformation for a nest.

use graver_ir::Function;
use graver_ir::analysis::{Loop, Loops};

use super::accesses::Proof;
use super::cost::Estimator;
use super::interchange::Interchange;
use super::jam;
use super::nest::{Interleaving, Nest};
use super::obstacle::Obstacle;
use super::outer_vectors::OuterVectors;
use super::strips::{MIN_TOTAL_TRIPS, Strips};
use super::trace::Trace;
use super::version::Threshold;
use crate::analysis::cost::CostModel;
use crate::memory::alias::Aliases;

/// A new form must be expected to take at most this share of the time.
pub(super) const MAX_TIME_RATIO: f32 = 0.75;
/// The root of an interchange becomes the innermost loop, which must not be short.
const INTERCHANGE_THRESHOLD: Threshold = Threshold { root_trips: 16, total_trips: MIN_TOTAL_TRIPS };

pub(super) enum Transformation {
    Interchange(Interchange),
    Vectorize(Box<[OuterVectors; 2]>),
    Jam(u32),
}

pub(super) struct Candidate {
    pub transformation: Transformation,
    time: f32,
    pub threshold: Threshold,
    interleaving: Interleaving,
}

pub(super) struct Decision<'a> {
    pub nest: Nest<'a>,
    pub candidate: Candidate,
    pub proof: Proof,
    /// The expected time, as a share of the original's.
    pub time_ratio: f32,
}

impl Transformation {
    pub fn description(&self) -> String {
        match self {
            Transformation::Interchange(_) => "loops interchanged: this one is now the innermost".into(),
            Transformation::Vectorize(stages) => format!("outer loop vectorized, with {} lanes", stages[0].width),
            Transformation::Jam(width) => format!("loop unrolled {width} times and jammed"),
        }
    }
}

impl<'a> Decision<'a> {
    /// The fastest form that is legal. Otherwise, what forbids the fastest, or why there is none.
    pub fn of(
        f: &Function,
        costs: CostModel,
        loops: &'a Loops,
        root: Loop,
        aliases: &mut Aliases,
    ) -> Result<Decision<'a>, Obstacle> {
        let trace = Trace::of_loop(f, loops, root)?;
        if trace.loops.len() == 1 {
            return Err(Obstacle::Branches);
        }
        let nest = Nest::of(f, trace, aliases)?;
        let estimator = Estimator { f, costs, nest: &nest };
        let outcomes = [interchanged(estimator), vectorized(estimator), jammed(estimator)];
        // Jamming asks the least of a nest, so its obstacle stands for all.
        let mut obstacle = outcomes[2].as_ref().err().copied().unwrap_or(Obstacle::Unprofitable);
        let original = estimator.jammed(1);
        let pays = |it: &Candidate| it.time <= MAX_TIME_RATIO * original && it.threshold.may_be_met(&nest);
        let mut candidates: Vec<Candidate> = outcomes.into_iter().flatten().filter(pays).collect();
        candidates.sort_by(|first, second| first.time.total_cmp(&second.time));
        for (rank, candidate) in candidates.into_iter().enumerate() {
            match nest.prove(candidate.interleaving) {
                Ok(proof) => return Ok(Decision { time_ratio: candidate.time / original, nest, candidate, proof }),
                Err(found) if rank == 0 => obstacle = found,
                Err(_) => {}
            }
        }
        Err(obstacle)
    }
}

fn interchanged(estimator: Estimator) -> Result<Candidate, Obstacle> {
    Ok(Candidate {
        transformation: Transformation::Interchange(Interchange::of(estimator.f, estimator.nest)?),
        time: estimator.interchanged(),
        threshold: INTERCHANGE_THRESHOLD,
        interleaving: Interleaving::ByRun(None),
    })
}

fn vectorized(estimator: Estimator) -> Result<Candidate, Obstacle> {
    let Estimator { f, costs, nest } = estimator;
    let stages = OuterVectors::stages(f, costs, nest)?;
    let [wide, narrow] = &stages;
    let is_short = nest.control.known_lasts[0].is_some_and(|last| last + 1 < wide.width.into());
    let main = if is_short { narrow } else { wide };
    Ok(Candidate {
        time: estimator.vectorized(main.width, &main.work),
        threshold: Strips::of(f, nest).threshold(narrow.width),
        interleaving: Interleaving::Lockstep(wide.width),
        transformation: Transformation::Vectorize(Box::new(stages)),
    })
}

fn jammed(estimator: Estimator) -> Result<Candidate, Obstacle> {
    let width = jam::width(estimator)?;
    Ok(Candidate {
        transformation: Transformation::Jam(width),
        time: estimator.jammed(width),
        threshold: Strips::of(estimator.f, estimator.nest).threshold(width),
        interleaving: Interleaving::ByRun(Some(width)),
    })
}
