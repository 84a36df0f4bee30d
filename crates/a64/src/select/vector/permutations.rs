//! Finds the one instruction, if there is one, that moves bytes as a shuffle asks.

use super::opcodes::*;
use crate::opcodes::Q;

/// Where a byte of the result comes from: which input, and which byte of it. `None` if any will do.
pub type Origin = Option<(usize, u32)>;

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
fn fit(wanted: &[Origin], model: impl Fn(u32) -> (usize, u32)) -> Option<[usize; 2]> {
    let mut inputs = [None; 2];
    for (at, origin) in (0..).zip(wanted) {
        let (Some((input, byte)), (source, taken)) = (*origin, model(at)) else { continue };
        if byte != taken || *inputs[source].get_or_insert(input) != input {
            return None;
        }
    }
    let any = inputs[0].or(inputs[1]).unwrap_or(0);
    Some(inputs.map(|input| input.unwrap_or(any)))
}

pub fn find(wanted: &[Origin]) -> Option<Permutation> {
    let Some((at, (_, byte))) = (0u32..).zip(wanted).find_map(|(at, origin)| Some((at, (*origin)?))) else {
        return Some(Permutation::Same(0));
    };
    let lengths = [(8, 0), (16, Q)].into_iter().filter(|&(bytes, _)| bytes as usize >= wanted.len());
    let mut shapes = lengths.flat_map(|(bytes, q)| {
        [8, 4, 2, 1].into_iter().filter(move |&lane| lane < bytes).map(move |lane| (bytes, q, lane))
    });
    let same = fit(wanted, |at| (0, at)).map(|[input, _]| Permutation::Same(input));
    let single = || {
        shapes.find_map(|(bytes, q, lane)| {
            let unary = |word: u32, [input, _]: [usize; 2]| Permutation::Unary(word | q, input);
            let repeated = || {
                Some(unary(
                    DUP_LANE | lane_field(lane, byte / lane),
                    fit(wanted, |at| (0, byte / lane * lane + at % lane))?,
                ))
            };
            let reversed = |group: u32| {
                Some(unary(reverse_within(group) | lanes_of(8 * lane), fit(wanted, |at| (0, at ^ (group - lane)))?))
            };
            let shift = byte.wrapping_sub(at) % bytes;
            let shifted = || {
                Some(Permutation::Binary(
                    EXT | q | shift << 11,
                    fit(wanted, |at| (((at + shift) / bytes) as usize, (at + shift) % bytes))?,
                ))
            };
            repeated()
                .or_else(|| [2, 4, 8].into_iter().filter(|&group| group > lane).find_map(reversed))
                .or_else(shifted)
                .or_else(|| interleaving(wanted, bytes, q, lane))
        })
    };
    same.or_else(single).or_else(|| [8, 4, 2, 1].into_iter().find_map(|lane| insertion(wanted, lane)))
}

fn interleaving(wanted: &[Origin], bytes: u32, q: u32, lane: u32) -> Option<Permutation> {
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

fn insertion(wanted: &[Origin], lane: u32) -> Option<Permutation> {
    (0..).zip(wanted.chunks(lane as usize)).find_map(|(to, bytes)| {
        let from = bytes.iter().flatten().next()?.1 / lane * lane;
        let inputs = fit(wanted, |at| if at / lane == to { (1, from + at % lane) } else { (0, at) })?;
        Some(Permutation::Insertion(INS_LANE | lane_field(lane, to) | from << 11, inputs))
    })
}
