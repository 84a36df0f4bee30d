//! Writes a machine body, from its first instruction to its last.

use graver_ir::Loc;

use crate::*;

pub struct BodyBuilder {
    pub body: MachineBody,
    /// Both are for the blocks that are opened from now on.
    pub region: u32,
    pub frequency: f32,
    /// Source, target and arguments.
    edges: Vec<(u32, u32, Vec<VReg>)>,
}

/// A machine with this many general and vector registers, none of which is callee-saved.
pub fn registers(count: u8) -> Registers {
    let general = RegSet::span(Reg(0), Reg(count - 1));
    let vector = RegSet::span(Reg(16), Reg(16 + count - 1));
    Registers { allocatable: [general, vector, RegSet::EMPTY, RegSet::EMPTY], ..Registers::default() }
}

impl BodyBuilder {
    /// Opens the entry block.
    pub fn new() -> BodyBuilder {
        let mut builder = BodyBuilder { body: MachineBody::default(), region: 0, frequency: 1.0, edges: Vec::new() };
        builder.body.regions.push(AllocationRegion {
            blocks: Span::default(),
            parent: 0,
            is_loop: false,
            entries: 1.0,
        });
        builder.open_block(&[]);
        builder
    }

    pub fn value(&mut self, class: Class, remat: Option<Remat>) -> VReg {
        let width = if class == Class::General { 8 } else { 16 };
        self.body.vregs.push(VRegData { class, width, remat })
    }

    pub fn block(&self) -> u32 {
        self.body.blocks.len() as u32 - 1
    }

    pub fn open_block(&mut self, params: &[VReg]) -> u32 {
        let body = &mut self.body;
        let start = body.operands.len();
        body.operands.extend(params.iter().map(|&param| MachineOperand::def(param).or_memory()));
        body.blocks.push(MachineBlock {
            insts: Span::new(body.insts.len(), body.insts.len()),
            params: Span::new(start, body.operands.len()),
            frequency: self.frequency,
            region: self.region,
            ..MachineBlock::default()
        });
        self.block()
    }

    pub fn push(&mut self, traits: InstTraits, clobbers: RegSet, operands: &[MachineOperand]) {
        let body = &mut self.body;
        let span = Span::new(body.operands.len(), body.operands.len() + operands.len());
        body.operands.extend_from_slice(operands);
        body.insts.push(MachineInst { payload: 0, traits, loc: Loc::UNKNOWN, clobbers, operands: span });
        body.blocks.last_mut().expect("a block").insts.end += 1;
    }

    /// Adds an instruction that has only operands.
    pub fn plain(&mut self, operands: &[MachineOperand]) {
        self.push(InstTraits::empty(), RegSet::EMPTY, operands);
    }

    /// Adds an instruction that only overwrites registers.
    pub fn clobber(&mut self, regs: &[Reg]) {
        self.push(InstTraits::empty(), RegSet::of(regs), &[]);
    }

    /// Adds a terminator without operands, and returns the number of its block.
    pub fn terminate(&mut self, traits: InstTraits) -> u32 {
        self.push(traits, RegSet::EMPTY, &[]);
        self.block()
    }

    pub fn edge(&mut self, from: u32, to: u32, arguments: &[VReg]) {
        self.edges.push((from, to, arguments.to_vec()));
    }

    pub fn finish(self) -> MachineBody {
        let BodyBuilder { mut body, mut edges, .. } = self;
        body.regions[0].blocks = Span::new(0, body.blocks.len());
        edges.sort_by_key(|&(from, ..)| from);
        for (from, to, arguments) in edges {
            let args = Span::new(body.operands.len(), body.operands.len() + arguments.len());
            body.operands.extend(arguments.into_iter().map(MachineOperand::any));
            let frequency = body.block(from).frequency.min(body.block(to).frequency);
            let succs = &mut body.blocks[from as usize].succs;
            *succs = Span::new(body.edges.len() - succs.len(), body.edges.len() + 1);
            body.edges.push(MachineEdge { from, to, args, frequency });
        }
        body.link_preds();
        body
    }
}
