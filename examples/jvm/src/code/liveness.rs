//! Finds the live registers and the loops.
//!
//! Each use says what kind it expects, so liveness alone tells the collector which registers hold references.

use super::Body;
use crate::kind::Kind;

pub fn analyze(body: &mut Body) {
    let targets = |op: &mut super::Op| op.targets_mut().into_iter().map(|target| *target).collect();
    let targets: Vec<Vec<usize>> = body.instructions.iter_mut().map(|it| targets(&mut it.op)).collect();
    body.instructions.iter_mut().for_each(|it| it.live = vec![Kind::Void; body.registers].into());
    let mut has_changed = true;
    while std::mem::take(&mut has_changed) {
        for position in (0..body.instructions.len()).rev() {
            let instruction = &body.instructions[position];
            let mut live = instruction.live.clone();
            let mut add = |from: usize, except: Option<usize>| {
                for (register, (own, &theirs)) in live.iter_mut().zip(&body.instructions[from].live).enumerate() {
                    if *own == Kind::Void && Some(register) != except {
                        *own = theirs;
                    }
                }
            };
            let next = instruction.op.falls_through().then_some(position + 1);
            targets[position].iter().chain(&next).for_each(|&to| add(to, instruction.output.map(|it| it.0)));
            if !instruction.op.is_trivial() {
                body.handlers_at(position).for_each(|handler| add(handler.start, Some(body.exception_register)));
            }
            instruction.inputs.iter().for_each(|&(register, kind)| live[register] = kind);
            has_changed |= live != instruction.live;
            body.instructions[position].live = live;
        }
    }
    find_loops(body, &targets);
}

fn find_loops(body: &mut Body, targets: &[Vec<usize>]) {
    let jumps = targets.iter().enumerate().flat_map(|(from, targets)| targets.iter().map(move |&to| to..from + 1));
    let throws = body.handlers.iter().map(|handler| handler.start..handler.covers.end);
    let mut spans: Vec<_> = jumps.chain(throws).filter(|span| !span.is_empty()).collect();
    spans.sort_by_key(|span| span.start);
    for (index, span) in spans.iter().enumerate().rev() {
        // A loop that starts inside another is all part of it, even if it ends later.
        let later = spans[index..].iter();
        let end = later.fold(span.end, |end, inner| if inner.start < end { end.max(inner.end) } else { end });
        body.instructions[span.start].loop_span = Some(span.start..end);
    }
}
