//! Finds the one instruction, if there is one, that moves bytes as a shuffle asks.

use super::opcodes::*;
use crate::opcodes::Q;

/// Where a byte of the result comes from: which input, and which byte of it. `None` if any will do.
pub type ByteOrigin = Option<(usize, u32)>;

#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub enum Permutation {
    /// The input as it is.
    Same(usize),
    Unary(u32, usize),
    Binary(u32, [usize; 2]),
    /// Overwrites a lane of the first input with one of the second.
    Insertion(u32, [usize; 2]),
}

/// The inputs with which an instruction gives these bytes. `model` says which source and which byte it takes for each.
fn fit(wanted: &[ByteOrigin], model: impl Fn(u32) -> (usize, u32)) -> Option<[usize; 2]> {
    let mut inputs = [None; 2];
    for (at, origin) in (0..).zip(wanted) {
        let Some((input, byte)) = *origin else { continue };
        let (source, taken) = model(at);
        if byte != taken || *inputs[source].get_or_insert(input) != input {
            return None;
        }
    }
    let any = inputs[0].or(inputs[1]).unwrap_or(0);
    Some(inputs.map(|input| input.unwrap_or(any)))
}

pub fn find(wanted: &[ByteOrigin]) -> Option<Permutation> {
    let Some((at, (_, byte))) = (0u32..).zip(wanted).find_map(|(at, origin)| Some((at, (*origin)?))) else {
        return Some(Permutation::Same(0));
    };
    if let Some([input, _]) = fit(wanted, |at| (0, at)) {
        return Some(Permutation::Same(input));
    }
    for (bytes, q) in [(8, 0), (16, Q)] {
        if wanted.len() > bytes as usize {
            continue;
        }
        for lane in [8, 4, 2, 1].into_iter().filter(|&lane| lane < bytes) {
            let found = duplication(wanted, q, lane, byte / lane)
                .or_else(|| reversal(wanted, q, lane))
                .or_else(|| extraction(wanted, bytes, q, byte.wrapping_sub(at) % bytes))
                .or_else(|| interleaving(wanted, bytes, q, lane));
            if found.is_some() {
                return found;
            }
        }
    }
    [8, 4, 2, 1].into_iter().find_map(|lane| insertion(wanted, lane))
}

/// `dup` of the lane `number`.
fn duplication(wanted: &[ByteOrigin], q: u32, lane: u32, number: u32) -> Option<Permutation> {
    let [input, _] = fit(wanted, |at| (0, number * lane + at % lane))?;
    Some(Permutation::Unary(DUP_LANE | q | lane_field(lane, number), input))
}

/// `rev16`, `rev32` or `rev64`.
fn reversal(wanted: &[ByteOrigin], q: u32, lane: u32) -> Option<Permutation> {
    [2, 4, 8].into_iter().filter(|&group| group > lane).find_map(|group| {
        let [input, _] = fit(wanted, |at| (0, at ^ (group - lane)))?;
        Some(Permutation::Unary(reverse_within(group) | q | lanes_of(8 * lane), input))
    })
}

/// `ext`, from the byte `shift` of the two inputs laid end to end.
fn extraction(wanted: &[ByteOrigin], bytes: u32, q: u32, shift: u32) -> Option<Permutation> {
    let inputs = fit(wanted, |at| (((at + shift) / bytes) as usize, (at + shift) % bytes))?;
    Some(Permutation::Binary(EXT | q | shift << 11, inputs))
}

/// `zip`, `uzp` or `trn`.
fn interleaving(wanted: &[ByteOrigin], bytes: u32, q: u32, lane: u32) -> Option<Permutation> {
    let count = bytes / lane;
    [ZIP, UZP, TRN].into_iter().flat_map(|opcode| [(opcode, 0), (opcode, 1)]).find_map(|(opcode, part)| {
        let inputs = fit(wanted, |at| {
            let index = at / lane;
            let (source, taken) = match opcode {
                ZIP => (index % 2, part * count / 2 + index / 2),
                UZP => ((2 * index + part) / count, (2 * index + part) % count),
                _ => (index % 2, index & !1 | part),
            };
            (source as usize, taken * lane + at % lane)
        })?;
        Some(Permutation::Binary(opcode | (part * SECOND_PART) | q | lanes_of(8 * lane), inputs))
    })
}

fn insertion(wanted: &[ByteOrigin], lane: u32) -> Option<Permutation> {
    (0..).zip(wanted.chunks(lane as usize)).find_map(|(to, bytes)| {
        let &(_, byte) = bytes.iter().flatten().next()?;
        let from = byte / lane * lane;
        let inputs = fit(wanted, |at| if at / lane == to { (1, from + at % lane) } else { (0, at) })?;
        Some(Permutation::Insertion(INS_LANE | lane_field(lane, to) | from << 11, inputs))
    })
}
