//! Both allocators against the checker.

mod builder;
mod random;

use self::builder::{BodyBuilder, registers};
use super::{Allocation, Allocator, checker};
use crate::*;

const SEEDS: u64 = 1500;

/// Allocates as the pipeline does, and checks the result.
#[track_caller]
fn allocate(body: &mut MachineBody, registers: &Registers, optimize: bool) -> Allocation {
    let mut allocation = Allocation::default();
    Allocator::default().run(body, registers, optimize, &mut allocation).expect("enough registers");
    assert_eq!(checker::check(body, registers, &allocation), Ok(()));
    allocation
}

#[test]
fn random_programs_are_allocated_correctly() {
    let mut allocator = Allocator::default();
    let mut allocation = Allocation::default();
    for (seed, optimize) in (0..SEEDS).flat_map(|seed| [(seed, true), (seed, false)]) {
        let (mut body, registers) = random::program(seed);
        let outcome = allocator.run_globally(&mut body, &registers, optimize, &mut allocation);
        outcome.unwrap_or_else(|fault| panic!("seed {seed}: {fault:?}"));
        assert_eq!(checker::check(&body, &registers, &allocation), Ok(()), "seed {seed}, {optimize}");
    }
}

#[test]
fn random_programs_are_allocated_correctly_in_one_walk() {
    let mut allocator = Allocator::default();
    let mut allocation = Allocation::default();
    for seed in 0..SEEDS {
        let (mut body, registers) = random::program(seed);
        let outcome = allocator.local.run(&mut body, &registers, &mut allocation);
        assert!(outcome.is_some(), "seed {seed}");
        assert_eq!(checker::check(&body, &registers, &allocation), Ok(()), "seed {seed}");
    }
}

#[test]
fn the_checker_notices_a_wrong_register() {
    for seed in 0..50 {
        let (mut body, registers) = random::program(seed);
        let mut allocation = allocate(&mut body, &registers, true);
        let arrival = ValueLocation::Reg(Reg(1));
        allocation.locations[0] = arrival;
        assert!(checker::check(&body, &registers, &allocation).is_err(), "seed {seed}");
    }
}

#[test]
fn the_checker_notices_lost_moves() {
    let is_large = |(body, _): &(MachineBody, Registers)| body.insts.len() > 100;
    let (mut body, registers) = (0..).map(random::program).find(is_large).expect("a large program");
    let mut allocation = allocate(&mut body, &registers, true);
    allocation.move_starts.fill(0);
    assert!(checker::check(&body, &registers, &allocation).is_err());
}

/// `old` and `new` are one web. From the second clobber to the definition of `new` it could only be in register 1, which
/// doesn't pay, as the likely side spills it. Right after that definition it is kept in register 0.
#[test]
fn a_result_that_is_wanted_back_at_once_avoids_its_slot() {
    let mut b = BodyBuilder::new();
    let [old, new] = [(); 2].map(|()| b.value(Class::General, None));
    b.plain(&[MachineOperand::def(old)]);
    b.clobber(&[Reg(1)]);
    b.plain(&[MachineOperand::reg(old)]);
    b.clobber(&[Reg(0)]);
    let entry = b.terminate(InstTraits::TESTS_REGISTER);

    b.frequency = 0.1;
    let unlikely = b.open_block(&[]);
    b.clobber(&[Reg(0)]);
    b.plain(&[MachineOperand::def(new), MachineOperand::reg(old).tied(Tie::Strong)]);
    b.clobber(&[Reg(1)]);
    b.plain(&[MachineOperand::reg(new)]);
    b.terminate(InstTraits::RETURN);

    b.frequency = 0.9;
    let likely = b.open_block(&[]);
    b.clobber(&[Reg(0), Reg(1)]);
    b.plain(&[MachineOperand::reg(old)]);
    b.terminate(InstTraits::RETURN);

    b.edge(entry, unlikely, &[]);
    b.edge(entry, likely, &[]);
    allocate(&mut b.finish(), &registers(2), true);
}

/// The value goes straight to its slot, and is later reloaded where it arrived. That may overwrite the rest of a vector.
#[test]
fn a_callee_saved_register_in_which_a_value_arrives_is_saved() {
    let mut b = BodyBuilder::new();
    let value = b.value(Class::Vector, None);
    b.push(InstTraits::ARRIVAL, RegSet::EMPTY, &[MachineOperand::def(value).fixed(Reg(16))]);
    let entry = b.terminate(InstTraits::JUMP);
    let header = b.open_block(&[]);
    b.plain(&[MachineOperand::reg(value)]);
    b.terminate(InstTraits::JUMP);
    b.edge(entry, header, &[]);
    b.edge(header, header, &[]);

    let registers = Registers { callee_saved: Reg(16).into(), ..registers(2) };
    assert_eq!(allocate(&mut b.finish(), &registers, false).saved, registers.callee_saved);
}

#[test]
fn a_copy_between_slots_saves_a_register_if_all_are_callee_saved() {
    for optimize in [true, false] {
        let mut b = BodyBuilder::new();
        let constant = b.value(Class::Memory, Some(Remat::Literal(0)));
        let phi = b.value(Class::Memory, None);
        let entry = b.terminate(InstTraits::JUMP);
        let join = b.open_block(&[phi]);
        b.plain(&[MachineOperand::any(phi)]);
        b.terminate(InstTraits::RETURN);
        b.edge(entry, join, &[constant]);

        let registers = Registers { callee_saved: RegSet::of(&[Reg(16), Reg(17)]), ..registers(2) };
        assert_eq!(allocate(&mut b.finish(), &registers, optimize).saved, Reg(16).into());
    }
}

#[test]
fn the_checker_notices_a_move_on_an_edge_that_overwrites_too_much() {
    let mut b = BodyBuilder::new();
    let exception = b.value(Class::General, None);
    let entry = b.terminate(InstTraits::CALL);
    let pad = b.open_block(&[]);
    b.push(InstTraits::ARRIVAL, RegSet::EMPTY, &[MachineOperand::def(exception).fixed(Reg(0))]);
    b.terminate(InstTraits::RETURN);
    b.edge(entry, pad, &[]);
    let mut body = b.finish();

    let [arrival, unsaved, idle, source] = [Reg(0), Reg(1), Reg(2), Reg(3)];
    let registers = Registers { callee_saved: unsaved.into(), ..registers(4) };
    for to in [arrival, unsaved, idle] {
        let mut allocation = allocate(&mut body, &registers, false);
        let copy =
            Move { from: ValueLocation::Reg(source), to: ValueLocation::Reg(to), class: Class::General, width: 8 };
        allocation.moves.push(copy);
        *allocation.move_starts.last_mut().expect("the end of the edge's moves") += 1;
        assert_eq!(checker::check(&body, &registers, &allocation).is_ok(), to == idle, "{to:?}");
    }
}

#[test]
fn a_naked_function_spills_nothing_while_registers_are_left() {
    let mut b = BodyBuilder::new();
    b.body.is_naked = true;
    let value = b.value(Class::General, None);
    b.plain(&[MachineOperand::def(value)]);
    b.plain(&[MachineOperand::reg(value).fixed(Reg(1))]);
    b.plain(&[MachineOperand::reg(value).fixed(Reg(1))]);
    b.terminate(InstTraits::empty());

    let mut body = b.finish();
    allocate(&mut body, &registers(2), false);
    assert!(body.slots.is_empty());
}

/// A loop in which one value after another must survive a call that ends a block.
fn successive_spills(count: usize) -> MachineBody {
    let mut b = BodyBuilder::new();
    let entry = b.terminate(InstTraits::JUMP);
    let header = b.open_block(&[]);
    b.edge(entry, header, &[]);
    for _ in 0..count {
        let value = b.value(Class::General, None);
        b.plain(&[MachineOperand::def(value)]);
        b.push(InstTraits::CALL, RegSet(u64::MAX), &[]);
        let call = b.block();
        let next = b.open_block(&[]);
        b.edge(call, next, &[]);
        b.plain(&[MachineOperand::reg(value)]);
    }
    let latch = b.terminate(InstTraits::JUMP);
    b.edge(latch, header, &[]);
    b.finish()
}

#[test]
fn successive_values_share_a_slot_unless_a_call_returns_twice() {
    for (calls_setjmp, slots) in [(false, 1), (true, 20)] {
        let mut body = successive_spills(20);
        body.calls_setjmp = calls_setjmp;
        allocate(&mut body, &registers(2), false);
        assert_eq!(body.slots.len(), slots);
    }
}
