//! Random programs, on machines with few registers.

use rand::rngs::SmallRng;
use rand::seq::{IndexedRandom, SliceRandom};
use rand::{Rng, SeedableRng};

use super::builder::{self, BodyBuilder};
use crate::*;

/// Enough for the most demanding instruction below: three inputs and a result, all held at once.
const FEWEST_REGISTERS: u8 = 4;
/// A call takes its arguments in these, and gives its results in some of them. None is callee-saved.
const CALL_REGISTERS: [Reg; 3] = [Reg(0), Reg(1), Reg(2)];

struct RandomBody {
    rng: SmallRng,
    registers: Registers,
    out: BodyBuilder,
    /// The values that dominate the point being written.
    values: Vec<VReg>,
    /// This many of them come from outside the innermost conditional, and must stay.
    inherited: usize,
}

pub fn program(seed: u64) -> (MachineBody, Registers) {
    let mut rng = SmallRng::seed_from_u64(seed);
    let count = rng.random_range(FEWEST_REGISTERS..12);
    let callee_saved = RegSet::span(Reg(count / 2 + 1), Reg(count - 1));
    let registers = Registers { callee_saved, ..builder::registers(count) };
    let mut program = RandomBody { rng, registers, out: BodyBuilder::new(), values: Vec::new(), inherited: 0 };
    let arrivals = [(Class::General, Reg(0)), (Class::Vector, Reg(16))];
    let arrivals = arrivals.map(|(class, reg)| MachineOperand::def(program.out.value(class, None)).fixed(reg));
    program.push(InstTraits::ARRIVAL, RegSet::EMPTY, &arrivals);
    program.statements(3);
    program.out.terminate(InstTraits::RETURN);
    (program.out.finish(), registers)
}

impl RandomBody {
    fn pick(&mut self, class: Class) -> VReg {
        let of_class: Vec<VReg> =
            self.values.iter().copied().filter(|&value| self.out.body.vregs[value].class == class).collect();
        *of_class.choose(&mut self.rng).expect("one of each class arrives")
    }

    fn class(&mut self) -> Class {
        if self.rng.random_bool(0.8) { Class::General } else { Class::Vector }
    }

    fn open_block(&mut self, params: &[Class]) -> u32 {
        let params: Vec<VReg> = params.iter().map(|&class| self.out.value(class, None)).collect();
        self.values.extend(&params);
        self.out.open_block(&params)
    }

    fn push(&mut self, traits: InstTraits, clobbers: RegSet, operands: &[MachineOperand]) {
        self.out.push(traits, clobbers, operands);
        self.values.extend(operands.iter().filter(|operand| operand.is_def()).map(|operand| operand.vreg));
    }

    fn arguments(&mut self, params: &[Class]) -> Vec<VReg> {
        let argument = |&class: &Class| {
            if self.rng.random_bool(0.15) { self.out.value(class, Some(Remat::Bits(7))) } else { self.pick(class) }
        };
        params.iter().map(argument).collect()
    }

    /// Ends the block with a comparison and a branch, which may overwrite a register. Returns the block's number.
    fn branch(&mut self) -> u32 {
        let compared = [MachineOperand::reg(self.pick(Class::General)), MachineOperand::any(self.pick(Class::General))];
        self.out.plain(&compared);
        let scratch = Reg(self.rng.random_range(0..FEWEST_REGISTERS));
        let clobbers = if self.rng.random_bool(0.2) { scratch.into() } else { RegSet::EMPTY };
        self.push(InstTraits::READS_FLAGS, clobbers, &[]);
        self.out.block()
    }

    fn statements(&mut self, depth: u32) {
        for _ in 0..self.rng.random_range(1..7) {
            let params: Vec<Class> = (0..self.rng.random_range(0..7)).map(|_| self.class()).collect();
            match self.rng.random_range(0..if depth == 0 { 7 } else { 11 }) {
                0 => {
                    let results = self.fixed_results();
                    self.call(results);
                }
                1 => {
                    let remat = *[Remat::Bits(1), Remat::Literal(0)].choose(&mut self.rng).expect("a remat");
                    let value = self.out.value(Class::General, Some(remat));
                    self.push(InstTraits::MATERIALIZE, RegSet::EMPTY, &[MachineOperand::def(value).or_memory()]);
                }
                2 | 3 => self.operation(),
                4 | 5 => (0..params.len()).for_each(|_| self.update()),
                6 => self.crossing(),
                7 | 8 => self.conditional(depth, &params),
                9 => self.invokes(depth, &params),
                _ => self.repetition(depth, &params),
            }
        }
    }

    fn operation(&mut self) {
        let class = self.class();
        let result = self.out.value(class, None);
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
        let new = self.out.value(self.out.body.vregs[old].class, None);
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

    fn shuffled_registers(&mut self) -> [Reg; 3] {
        let mut regs = CALL_REGISTERS;
        regs.shuffle(&mut self.rng);
        regs
    }

    /// One to three new values, each in a register of its own.
    fn fixed_results(&mut self) -> Vec<MachineOperand> {
        let count = self.rng.random_range(1..=CALL_REGISTERS.len());
        let regs = self.shuffled_registers().into_iter().take(count);
        regs.map(|reg| MachineOperand::def(self.out.value(Class::General, None)).fixed(reg)).collect()
    }

    /// Results, most of them fixed, which the next instruction wants in one another's registers.
    fn crossing(&mut self) {
        let mut results = self.fixed_results();
        // Beside two fixed results, and the two registers in which those are wanted, none might be left.
        if results.len() <= 2 && self.rng.random_bool(0.3) {
            results[0].constraint = Constraint::Reg;
        }
        let input = MachineOperand::any(self.pick(Class::General));
        self.push(InstTraits::empty(), RegSet::EMPTY, &[&results[..], &[input]].concat());
        let wanted = results.iter().zip(self.shuffled_registers());
        let uses: Vec<MachineOperand> =
            wanted.map(|(result, reg)| MachineOperand::reg(result.vreg).fixed(reg)).collect();
        self.out.plain(&uses);
    }

    /// `operands` are its results.
    fn call(&mut self, mut operands: Vec<MachineOperand>) {
        for (reg, argument) in CALL_REGISTERS.into_iter().zip(self.arguments(&[Class::General; 3])) {
            operands.push(MachineOperand::reg(argument).fixed(reg));
        }
        operands.push(MachineOperand::any(self.pick(Class::General)));
        self.push(InstTraits::CALL, RegSet(u64::MAX) - self.registers.callee_saved, &operands);
    }

    /// Opens a block at whose start some results arrive.
    fn open_arrival(&mut self, params: &[Class]) -> u32 {
        let block = self.open_block(params);
        let results = self.fixed_results();
        self.push(InstTraits::ARRIVAL, RegSet::EMPTY, &results);
        block
    }

    /// Statements that not every path runs. They leave the first `known` values alone.
    fn optional_statements(&mut self, depth: u32, known: usize) {
        let inherited = std::mem::replace(&mut self.inherited, known);
        self.statements(depth - 1);
        self.inherited = inherited;
    }

    fn conditional(&mut self, depth: u32, params: &[Class]) {
        let start = self.branch();
        let skipping = self.arguments(params);
        let known = self.values.len();
        let frequency = self.out.frequency;
        self.out.frequency *= self.rng.random_range(0.01..1.0);
        let arm = self.open_block(&[]);
        self.optional_statements(depth, known);
        let end = self.out.terminate(InstTraits::JUMP);
        let arguments = self.arguments(params);
        self.values.truncate(known);
        self.out.frequency = frequency;
        let join = self.open_block(params);
        self.out.edge(start, arm, &[]);
        self.out.edge(start, join, &skipping);
        self.out.edge(end, join, &arguments);
    }

    /// Two calls that end their blocks, and unwind to one landing pad with phis.
    fn invokes(&mut self, depth: u32, params: &[Class]) {
        let known = self.values.len();
        let mut unwinding = Vec::new();
        for _ in 0..2 {
            self.call(Vec::new());
            let invoke = self.out.block();
            unwinding.push((invoke, self.arguments(params)));
            let returned = self.open_arrival(&[]);
            self.out.edge(invoke, returned, &[]);
            self.optional_statements(depth, known);
        }
        let end = self.out.terminate(InstTraits::JUMP);
        let normal_arguments = self.arguments(params);
        self.values.truncate(known);

        let pad = self.open_arrival(params);
        for (invoke, arguments) in unwinding {
            self.out.edge(invoke, pad, &arguments);
        }
        self.out.terminate(InstTraits::JUMP);
        let caught_arguments = self.arguments(params);
        self.values.truncate(known);

        let join = self.open_block(params);
        self.out.edge(end, join, &normal_arguments);
        self.out.edge(pad, join, &caught_arguments);
    }

    fn repetition(&mut self, depth: u32, params: &[Class]) {
        let before = self.out.terminate(InstTraits::JUMP);
        let initial = self.arguments(params);
        let parent = self.out.region;
        let entries = self.out.frequency;
        let region = self.out.body.regions.len();
        self.out.body.regions.push(AllocationRegion { blocks: Span::default(), parent, is_loop: true, entries });
        self.out.region = region as u32;
        self.out.frequency = entries * 10.0;
        let header = self.open_block(params);
        self.statements(depth - 1);
        let latch = self.branch();
        let next = self.arguments(params);
        self.out.body.regions[region].blocks = Span { start: header, end: latch + 1 };
        self.out.region = parent;
        self.out.frequency = entries;
        let exit = self.open_block(&[]);
        self.out.edge(before, header, &initial);
        self.out.edge(latch, header, &next);
        self.out.edge(latch, exit, &[]);
    }
}
