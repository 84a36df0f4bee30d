use graver_ir::{Bodies, Edge, Function, Module, Op, Position, Type, Value};
use rand::rngs::SmallRng;
use rand::{Rng, SeedableRng};

use crate::cases::{Case, Harness, case};
use crate::mock::SCALAR;

/// Sends each number to one of `targets` blocks, or, for 0, straight to the phi that gives the block's number.
fn switch(ty: Type, arms: &[(i128, u64, u32)], targets: u64, has_default: bool, mask: i64) -> Case {
    case(format!("switch {ty} & {mask} {arms:?}"), &[ty], |b, _, args| {
        let entry = b.block();
        let join = b.f.add_block();
        let blocks: Vec<_> = std::iter::once(join).chain((0..=targets).map(|_| b.f.add_block())).collect();
        let default = blocks[targets as usize + 1];
        let mut operands = vec![b.binary_imm(Op::And, args[0], mask)];
        let mut succs = vec![(default, 0)];
        for &(number, target, weight) in arms {
            let constant = b.f.wide_constant(ty, &[number as u64, (number >> 64) as u64, number as u64 & 1]);
            if !operands.contains(&constant) {
                operands.push(constant);
                succs.push((blocks[target as usize], weight));
            }
        }
        b.terminate(Op::Switch, &operands, &succs.iter().map(|&(block, _)| block).collect::<Vec<_>>());
        for (index, &(_, weight)) in succs.iter().enumerate() {
            b.f.set_weight(Edge::new(entry, index), weight);
        }
        for &block in &blocks[1..] {
            b.position = Position::End(block);
            if block == default && !has_default {
                b.terminate(Op::Unreachable, &[], &[])
            } else {
                b.jump(join)
            };
        }
        let preds = b.f.preds(join).to_vec();
        let numbers: Vec<Value> =
            preds.iter().map(|pred| b.f.constant(Type::I32, pred.block.as_u32().into())).collect();
        b.position = Position::End(join);
        vec![b.f.add_phi(join, Type::I32, &numbers)]
    })
}

fn random_switch(seed: u64) -> Case {
    let random = &mut SmallRng::seed_from_u64(seed);
    let ty = Type::int([1, 3, 8, 8, 16, 24, 32, 32, 64, 64, 70, 128, 130][seed as usize % 13]);
    let targets = 1 << random.random_range(0..4);
    let is_weighted = random.random_ratio(1, 3);
    let mut arms = Vec::new();
    for _ in 0..random.random_range(1..6) {
        let mut number = match random.random_range(0..4) {
            0 => random.random_range(-9..9),
            1 => random.random_range(0..200),
            2 => (1i128 << (ty.bits() - 1).min(126)) - random.random_range(0..9),
            _ => random.random::<i128>() >> random.random_range(1..128),
        };
        let stride = 1 << random.random_range(0..5);
        for _ in 0..random.random_range(1..12) {
            let weight = if is_weighted { 1 << random.random_range(0..24) } else { 0 };
            arms.push((number, random.random_range(0..=targets), weight));
            number += random.random_range(1..=stride);
        }
    }
    let has_default = random.random_ratio(3, 4);
    let is_masked = random.random_ratio(1, 4);
    switch(ty, &arms, targets, has_default, if has_default && is_masked { 31 } else { -1 })
}

#[test]
fn random_switches() {
    SCALAR.check((0..400).map(random_switch), 100);
}

/// Where the clusters span all the values that can occur, the last needs no test. The gaps in the others still do.
#[test]
fn gaps_in_a_bit_test_lead_to_the_default() {
    let spanning = |(few_weight, has_one_target): (u32, bool)| {
        let few = [0, 2, 3].map(|number| (number, 1, few_weight));
        let rest = (4..128).map(|number| (number, if has_one_target { 1 } else { 2 }, 1));
        switch(Type::I32, &few.into_iter().chain(rest).collect::<Vec<_>>(), 2, true, 127)
    };
    SCALAR.check([(1, false), (900, false), (900, true)].into_iter().map(spanning), 1000);
}

fn lowered(case: Case) -> Function {
    let mut module = Module::default();
    let mut bodies = Bodies::default();
    Harness::new(case, &mut module, &mut bodies);
    SCALAR.legalize(&mut module, &mut bodies).unwrap();
    *bodies.values().flatten().next().unwrap().clone()
}

fn count(f: &Function, op: Op) -> usize {
    f.blocks().flat_map(|block| f.nodes(block)).filter(|&node| f.op(node) == op).count()
}

#[test]
fn dense_cases_become_one_table_that_lists_every_index() {
    let arms: Vec<_> = (0..20).map(|index| (100 + 2 * index, index as u64 % 8, 0)).collect();
    let f = lowered(switch(Type::I32, &arms, 8, true, -1));
    assert_eq!((count(&f, Op::Switch), count(&f, Op::Branch)), (1, 0));
    let indices = f.operands(f.terminator(Function::ENTRY))[1..].iter().map(|&index| f.const_bits(index).unwrap());
    assert!(indices.eq(0..39));
}

#[test]
fn a_table_of_all_possible_values_needs_no_check() {
    let arms: Vec<_> = (3..25).map(|index| (index, index as u64 % 8, 0)).collect();
    let f = lowered(switch(Type::I32, &arms, 8, true, 31));
    assert_eq!(f.op(f.terminator(f.succs(Function::ENTRY)[0].block)), Op::Unreachable);
}

#[test]
fn a_set_of_characters_becomes_a_bit_test() {
    let f = lowered(switch(Type::I32, &[9, 10, 13, 32].map(|number| (number, 1, 0)), 1, true, -1));
    assert_eq!((count(&f, Op::Switch), count(&f, Op::Branch), count(&f, Op::LShr)), (0, 2, 1));
}

#[test]
fn the_likely_case_is_tested_first() {
    let arms: Vec<_> = (0..9).map(|index| (1000 * index, index as u64, if index == 5 { 900 } else { 1 })).collect();
    let f = lowered(switch(Type::I32, &arms, 8, true, -1));
    let condition = f.operand(f.terminator(Function::ENTRY), 0);
    assert_eq!(f.const_bits(f.operand(condition, 1)), Some(5000));
}

#[test]
fn a_function_can_forbid_tables() {
    let arms: Vec<_> = (0..20).map(|index| (100 + 2 * index, index as u64 % 8, 0)).collect();
    let without_tables = || {
        let mut case = switch(Type::I32, &arms, 8, true, -1);
        case.body.attrs |= graver_ir::FnAttrs::NO_JUMP_TABLES;
        case
    };
    assert_eq!(count(&lowered(without_tables()), Op::Switch), 0);
    SCALAR.check([without_tables()], 100);
}
