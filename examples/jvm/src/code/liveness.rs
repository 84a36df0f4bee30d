//! Finds the live registers and the loops.
//!
//! Each use says what kind it expects, so liveness alone tells the collector which registers hold references.

use super::MethodBody;
use crate::kind::Kind;

pub fn analyze(body: &mut MethodBody) {
    let targets = |op: &mut super::Op| op.targets_mut().into_iter().map(|target| *target).collect();
    let targets: Vec<Vec<usize>> = body.instructions.iter_mut().map(|it| targets(&mut it.op)).collect();
    for instruction in &mut body.instructions {
        instruction.live = vec![Kind::Void; body.registers].into();
    }
    let mut has_changed = true;
    while has_changed {
        has_changed = false;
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
            let written = instruction.output.map(|(register, _)| register);
            let next = instruction.op.falls_through().then_some(position + 1);
            for &to in targets[position].iter().chain(&next) {
                add(to, written);
            }
            if !instruction.op.is_trivial() {
                for handler in body.handlers_at(position) {
                    add(handler.start, Some(body.exception_register));
                }
            }
            for &(register, kind) in &instruction.inputs {
                live[register] = kind;
            }
            has_changed |= live != instruction.live;
            body.instructions[position].live = live;
        }
    }
    find_loops(body, &targets);
}

fn find_loops(body: &mut MethodBody, targets: &[Vec<usize>]) {
    let jumps = targets.iter().enumerate().flat_map(|(from, targets)| targets.iter().map(move |&to| to..from + 1));
    let throws = body.handlers.iter().map(|handler| handler.start..handler.covers.end);
    let mut spans: Vec<_> = jumps.chain(throws).filter(|span| !span.is_empty()).collect();
    spans.sort_by_key(|span| span.start);
    for (index, span) in spans.iter().enumerate().rev() {
        // A loop that starts inside another is all part of it, even if it ends later.
        let mut end = span.end;
        for inner in &spans[index..] {
            if inner.start < end {
                end = end.max(inner.end);
            }
        }
        body.instructions[span.start].loop_span = Some(span.start..end);
    }
}
