//! Random programs, on machines with few registers, against the checker.

use rand::rngs::SmallRng;
use rand::seq::IndexedRandom;
use rand::{Rng, SeedableRng};

use super::{Allocation, Allocator, checker};
use crate::*;

/// Enough for the most demanding instruction below: three inputs and a result, all held at once.
const FEWEST_REGISTERS: u8 = 4;

struct RandomBody {
    rng: SmallRng,
    registers: Registers,
    body: MachineBody,
    /// The values that dominate the point being written.
    values: Vec<VReg>,
    /// This many of them come from outside the innermost conditional, and must stay.
    inherited: usize,
    region: u32,
    frequency: f32,
    /// Source, target and arguments.
    edges: Vec<(u32, u32, Vec<VReg>)>,
}

impl RandomBody {
    fn random(seed: u64) -> RandomBody {
        let mut rng = SmallRng::seed_from_u64(seed);
        let count = rng.random_range(FEWEST_REGISTERS..12);
        let general = RegSet::span(Reg(0), Reg(count - 1));
        let allocatable = [general, RegSet::span(Reg(16), Reg(16 + count - 1)), RegSet::EMPTY, RegSet::EMPTY];
        let registers = Registers {
            allocatable,
            callee_saved: general - RegSet::span(Reg(0), Reg(count / 2)),
            half_saved: RegSet::EMPTY,
            extended: RegSet::EMPTY,
        };
        let mut program = RandomBody {
            rng,
            registers,
            body: MachineBody::default(),
            values: Vec::new(),
            inherited: 0,
            region: 0,
            frequency: 1.0,
            edges: Vec::new(),
        };
        program.body.regions.push(AllocationRegion {
            blocks: Span::default(),
            parent: 0,
            is_loop: false,
            entries: 1.0,
        });
        program.open_block(&[]);
        let arrivals = [(Class::General, Reg(0)), (Class::Vector, Reg(16))];
        let arrivals = arrivals.map(|(class, reg)| MachineOperand::def(program.new_value(class, None)).fixed(reg));
        program.push(InstTraits::ARRIVAL, RegSet::EMPTY, &arrivals);
        program.statements(3);
        program.push(InstTraits::RETURN, RegSet::EMPTY, &[]);
        program.finish();
        program
    }

    fn new_value(&mut self, class: Class, remat: Option<Remat>) -> VReg {
        let width = if class == Class::General { 8 } else { 16 };
        self.body.vregs.push(VRegData { class, width, remat })
    }

    fn pick(&mut self, class: Class) -> VReg {
        let of_class: Vec<VReg> =
            self.values.iter().copied().filter(|&value| self.body.vregs[value].class == class).collect();
        *of_class.choose(&mut self.rng).expect("one of each class arrives")
    }

    fn class(&mut self) -> Class {
        if self.rng.random_bool(0.8) { Class::General } else { Class::Vector }
    }

    fn block(&self) -> u32 {
        self.body.blocks.len() as u32 - 1
    }

    fn open_block(&mut self, params: &[Class]) -> u32 {
        let start = self.body.operands.len();
        let first = self.body.insts.len();
        for &class in params {
            let value = self.new_value(class, None);
            self.body.operands.push(MachineOperand::def(value).or_memory());
            self.values.push(value);
        }
        let insts = Span::new(first, first);
        let params = Span::new(start, self.body.operands.len());
        self.body.blocks.push(MachineBlock {
            insts,
            params,
            frequency: self.frequency,
            region: self.region,
            ..MachineBlock::default()
        });
        self.block()
    }

    fn push(&mut self, traits: InstTraits, clobbers: RegSet, operands: &[MachineOperand]) {
        let span = Span::new(self.body.operands.len(), self.body.operands.len() + operands.len());
        self.body.operands.extend_from_slice(operands);
        self.body.insts.push(MachineInst {
            payload: 0,
            traits,
            loc: graver_ir::Loc::UNKNOWN,
            clobbers,
            operands: span,
        });
        self.body.blocks.last_mut().expect("a block").insts.end += 1;
        self.values.extend(operands.iter().filter(|operand| operand.is_def()).map(|operand| operand.vreg));
    }

    fn arguments(&mut self, params: &[Class]) -> Vec<VReg> {
        let argument = |&class: &Class| {
            if self.rng.random_bool(0.15) { self.new_value(class, Some(Remat::Bits(7))) } else { self.pick(class) }
        };
        params.iter().map(argument).collect()
    }

    /// Ends the block with a comparison and a branch, and returns its number.
    fn branch(&mut self) -> u32 {
        let compared = [MachineOperand::reg(self.pick(Class::General)), MachineOperand::any(self.pick(Class::General))];
        self.push(InstTraits::empty(), RegSet::EMPTY, &compared);
        self.push(InstTraits::READS_FLAGS, RegSet::EMPTY, &[]);
        self.block()
    }

    fn statements(&mut self, depth: u32) {
        for _ in 0..self.rng.random_range(1..7) {
            let params: Vec<Class> = (0..self.rng.random_range(0..7)).map(|_| self.class()).collect();
            match self.rng.random_range(0..if depth == 0 { 6 } else { 9 }) {
                0 => self.call(),
                1 => {
                    let remat = *[Remat::Bits(1), Remat::Literal(0)].choose(&mut self.rng).expect("a remat");
                    let value = self.new_value(Class::General, Some(remat));
                    self.push(InstTraits::MATERIALIZE, RegSet::EMPTY, &[MachineOperand::def(value).or_memory()]);
                }
                2 | 3 => self.operation(),
                4 | 5 => (0..params.len()).for_each(|_| self.update()),
                6 | 7 => self.conditional(depth, &params),
                _ => self.repetition(depth, &params),
            }
        }
    }

    fn operation(&mut self) {
        let class = self.class();
        let result = self.new_value(class, None);
        let mut operands = vec![
            [MachineOperand::def(result), MachineOperand::def(result), MachineOperand::early_def(result)]
                [self.rng.random_range(0..3)],
        ];
        for _ in 0..self.rng.random_range(0..4) {
            let input = MachineOperand::reg(self.pick(class));
            let variants =
                [input, input.or_memory(), input.late(), input.tied(Tie::Strong), input.or_memory().tied(Tie::Weak)];
            operands.push(*variants.choose(&mut self.rng).expect("a variant"));
        }
        self.push(InstTraits::empty(), RegSet::EMPTY, &operands);
    }

    /// Replaces a value by one that would share its register, as a loop does with its variables.
    fn update(&mut self) {
        let index = self.rng.random_range(0..self.values.len());
        let other = self.pick(Class::General);
        let old = self.values[index];
        let new = self.new_value(self.body.vregs[old].class, None);
        let other = if self.rng.random_bool(0.1) {
            MachineOperand::reg(other).fixed(Reg(1)).late()
        } else {
            MachineOperand::any(other)
        };
        self.push(
            InstTraits::empty(),
            RegSet::EMPTY,
            &[MachineOperand::def(new), MachineOperand::any(old).tied(Tie::Strong), other],
        );
        if index >= self.inherited {
            self.values.swap_remove(index);
        }
    }

    fn call(&mut self) {
        let mut operands = vec![MachineOperand::def(self.new_value(Class::General, None)).fixed(Reg(0))];
        for (reg, argument) in (0..).zip(self.arguments(&[Class::General; 3])) {
            operands.push(MachineOperand::reg(argument).fixed(Reg(reg)));
        }
        operands.push(MachineOperand::any(self.pick(Class::General)));
        self.push(InstTraits::CALL, RegSet(u64::MAX) - self.registers.callee_saved, &operands);
    }

    fn conditional(&mut self, depth: u32, params: &[Class]) {
        let start = self.branch();
        let skipping = self.arguments(params);
        let known = self.values.len();
        let frequency = self.frequency;
        self.frequency *= self.rng.random_range(0.01..1.0);
        let arm = self.open_block(&[]);
        let inherited = std::mem::replace(&mut self.inherited, known);
        self.statements(depth - 1);
        self.inherited = inherited;
        self.push(InstTraits::JUMP, RegSet::EMPTY, &[]);
        let end = self.block();
        let arguments = self.arguments(params);
        self.values.truncate(known);
        self.frequency = frequency;
        let join = self.open_block(params);
        self.edges.extend([(start, arm, Vec::new()), (start, join, skipping), (end, join, arguments)]);
    }

    fn repetition(&mut self, depth: u32, params: &[Class]) {
        self.push(InstTraits::JUMP, RegSet::EMPTY, &[]);
        let before = self.block();
        let initial = self.arguments(params);
        let parent = self.region;
        let entries = self.frequency;
        let region = self.body.regions.len();
        self.body.regions.push(AllocationRegion { blocks: Span::default(), parent, is_loop: true, entries });
        self.region = region as u32;
        self.frequency = entries * 10.0;
        let header = self.open_block(params);
        self.statements(depth - 1);
        let latch = self.branch();
        let next = self.arguments(params);
        self.body.regions[region].blocks = Span { start: header, end: latch + 1 };
        self.region = parent;
        self.frequency = entries;
        let exit = self.open_block(&[]);
        self.edges.extend([(before, header, initial), (latch, header, next), (latch, exit, Vec::new())]);
    }

    fn finish(&mut self) {
        let body = &mut self.body;
        body.regions[0].blocks = Span::new(0, body.blocks.len());
        self.edges.sort_by_key(|&(from, ..)| from);
        for (from, to, arguments) in self.edges.drain(..) {
            let args = Span::new(body.operands.len(), body.operands.len() + arguments.len());
            body.operands.extend(arguments.into_iter().map(MachineOperand::any));
            let frequency = body.block(from).frequency.min(body.block(to).frequency);
            let succs = &mut body.blocks[from as usize].succs;
            *succs = Span::new(body.edges.len() - succs.len(), body.edges.len() + 1);
            body.edges.push(MachineEdge { from, to, args, frequency });
        }
        body.link_preds();
    }
}

fn allocate(allocator: &mut Allocator, seed: u64, optimize: bool) -> (RandomBody, Allocation) {
    let mut program = RandomBody::random(seed);
    let mut allocation = Allocation::default();
    let outcome = allocator.run_globally(&mut program.body, &program.registers, optimize, &mut allocation);
    outcome.unwrap_or_else(|fault| panic!("seed {seed}: {fault:?}"));
    (program, allocation)
}

#[test]
fn random_programs_are_allocated_correctly() {
    let mut allocator = Allocator::default();
    let result_wanted_back_at_once = 14928;
    for (seed, optimize) in (0..1500).chain([result_wanted_back_at_once]).flat_map(|seed| [(seed, true), (seed, false)])
    {
        let (program, allocation) = allocate(&mut allocator, seed, optimize);
        assert_eq!(checker::check(&program.body, &program.registers, &allocation), Ok(()), "seed {seed}, {optimize}");
    }
}

#[test]
fn random_programs_are_allocated_correctly_in_one_walk() {
    let mut allocator = Allocator::default();
    let mut allocation = Allocation::default();
    for seed in 0..1500 {
        let mut program = RandomBody::random(seed);
        let outcome = allocator.local.run(&mut program.body, &program.registers, &mut allocation);
        assert!(outcome.is_some(), "seed {seed}");
        assert_eq!(checker::check(&program.body, &program.registers, &allocation), Ok(()), "seed {seed}");
    }
}

#[test]
fn the_checker_notices_a_wrong_register() {
    let mut allocator = Allocator::default();
    for seed in 0..50 {
        let (program, mut allocation) = allocate(&mut allocator, seed, true);
        let arrival = ValueLocation::Reg(Reg(1));
        allocation.locations[0] = arrival;
        assert!(checker::check(&program.body, &program.registers, &allocation).is_err(), "seed {seed}");
    }
}

#[test]
fn the_checker_notices_lost_moves() {
    let (program, mut allocation) = (0..)
        .map(|seed| allocate(&mut Allocator::default(), seed, true))
        .find(|(_, allocation)| allocation.moves.len() > 50)
        .expect("a large program");
    allocation.move_starts.fill(0);
    assert!(checker::check(&program.body, &program.registers, &allocation).is_err());
}
