//! The `llvm.aarch64` intrinsics: what `arm_neon.h` and `arm_acle.h` can't say in plain IR.

mod signature;
mod table;

use graver_codegen::{Class, InstTraits, MachineOperand, OperandList, RegSet, Tie, VReg, representation};
use graver_ir::{Function, Module, Op, SecondaryMap, SymbolId, Type, Value};
use smallvec::SmallVec;

use self::signature::{Instruction, Operand, Row};
use self::table::TABLE;
use super::opcodes::{DUP_LANE, SCALAR_DUP, lane_field};
use super::{Lowering, PendingInst};
use crate::inst::{Inst, RegFields};
use crate::opcodes::{Q, to_vector};
use crate::registers::{v, x};

/// Where the registers of a list start. They must be consecutive.
const LIST: u8 = 16;
const GENERAL_LIST: u8 = 8;

/// The rows of each intrinsic that a module declares.
pub struct TargetIntrinsics(SecondaryMap<SymbolId, &'static [Row]>);

/// A name without its group and its overloaded types.
fn stem(name: &str) -> &str {
    let mut stem = ["neon.", "sisd.", "crypto."].iter().find_map(|group| name.strip_prefix(group)).unwrap_or(name);
    while let Some((rest, last)) = stem.rsplit_once('.')
        && matches!(last.as_bytes(), [b'v' | b'i' | b'f' | b'p', b'0'..=b'9', ..])
    {
        stem = rest;
    }
    stem
}

impl TargetIntrinsics {
    pub fn of(module: &Module) -> TargetIntrinsics {
        let mut known = SecondaryMap::new();
        for (id, symbol) in &module.symbols {
            if let Some(name) = symbol.name.strip_prefix(b"llvm.aarch64.")
                && let Ok(stem) = str::from_utf8(name).map(stem)
                && let Some(rows) = TABLE.chunk_by(|a, b| a.name == b.name).find(|rows| rows[0].name == stem)
            {
                known[id] = rows;
            }
        }
        TargetIntrinsics(known)
    }

    fn instruction(&self, f: &Function, call: Value) -> Option<Instruction> {
        self.0[f.callee(call)?].iter().find_map(|row| row.instruction(f, call))
    }

    pub fn can_select(&self, f: &Function, call: Value) -> bool {
        self.instruction(f, call).is_some()
    }
}

/// The operands of an instruction in the making.
struct Operands {
    word: u32,
    /// Those that have a field. They come first.
    named: OperandList,
    fields: RegFields,
    fixed: OperandList,
    clobbers: RegSet,
    /// How many of `Rn`, `Rm` and `Ra` are taken, and how many registers of a list.
    sources: usize,
    listed: u8,
}

impl Operands {
    fn name(&mut self, operand: MachineOperand, position: u32) {
        self.fields.set(self.named.len(), position);
        self.named.push(operand);
    }

    fn add(&mut self, kind: Operand, operand: MachineOperand) {
        match kind {
            Operand::W(position) | Operand::X(position) | Operand::Ptr(position) => self.name(operand, position),
            Operand::In(number) => {
                self.fixed.push(operand.fixed(x(number)));
                self.clobbers |= x(number);
            }
            Operand::Listed | Operand::Table | Operand::ListedX => {
                let (first, reg) = match kind {
                    Operand::ListedX => (GENERAL_LIST, x(GENERAL_LIST + self.listed)),
                    _ => (LIST, v(LIST + self.listed)),
                };
                self.word |= u32::from(first) << if kind == Operand::Table { RegFields::RN } else { RegFields::RD };
                self.fixed.push(operand.fixed(reg));
                self.listed += 1;
                self.sources = usize::from(kind == Operand::Table);
            }
            _ if operand.is_def() => self.name(operand, RegFields::RD),
            Operand::Old => self.name(operand.tied(Tie::Strong), RegFields::RD),
            _ => {
                for _ in 0..if kind == Operand::Twice { 2 } else { 1 } {
                    self.name(operand, RegFields::SOURCES[self.sources]);
                    self.sources += 1;
                }
            }
        }
    }
}

fn is_general(kind: Operand) -> bool {
    matches!(kind, Operand::W(_) | Operand::X(_) | Operand::Ptr(_) | Operand::In(_) | Operand::ListedX)
}

impl Lowering<'_, '_> {
    pub fn intrinsic(&mut self, call: Value) {
        let f = self.f;
        let Instruction { row, arrangement, word } = self.intrinsics.instruction(f, call).expect("a legal intrinsic");
        let mut operands = Operands {
            word,
            named: OperandList::new(),
            fields: RegFields::default(),
            fixed: OperandList::new(),
            clobbers: RegSet::EMPTY,
            sources: 0,
            listed: 0,
        };
        let mut unfinished = SmallVec::<[_; 4]>::new();
        for (&kind, result) in row.results.iter().zip(f.results(call)) {
            let is_in_vector = representation(f.ty(result)).class == Class::Vector;
            let is_direct = is_general(kind) || is_in_vector && kind != Operand::FloatSum;
            let vreg = if is_direct { self.s.def(result) } else { self.s.temp(Type::F128) };
            if !is_direct {
                unfinished.push((kind, result, vreg));
            }
            operands.add(kind, MachineOperand::def(vreg));
        }
        operands.listed = 0;

        let args = f.call_args(call);
        let is_in_place = row.args.first() == Some(&Operand::Old);
        for (index, (&kind, &arg)) in row.args.iter().zip(args).enumerate() {
            let vreg = match kind {
                Operand::Imm(..) | Operand::Left | Operand::Right | Operand::SpreadIndex | Operand::Index => continue,
                Operand::Spread => {
                    let lane = f.const_bits(args[index + 1]).expect("a legal index") as u32;
                    let spread = self.inst_on(DUP_LANE | Q | lane_field(arrangement.bits / 8, lane), &[arg]);
                    self.emit_temp(spread)
                }
                _ if is_general(if kind == Operand::Old { row.results[0] } else { kind }) => self.s.reg(arg),
                _ => self.in_vector_register(arg),
            };
            let operand = MachineOperand::reg(vreg);
            // A store's status can't share a register with its other operands.
            let has_status = row.results == [Operand::W(RegFields::RM)] || row.results == [Operand::X(RegFields::RM)];
            operands.add(kind, if is_in_place && index > 0 || has_status { operand.late() } else { operand });
        }

        let Operands { word, mut named, fields, fixed, mut clobbers, .. } = operands;
        for operand in fixed.iter().filter(|operand| operand.is_def()) {
            if let graver_codegen::Constraint::Fixed(reg) = operand.constraint {
                clobbers = clobbers - reg;
            }
        }
        let inst = Inst::WithList { word, fields, named: named.len() as u8, is_in_place, rest: &row.words[1..] };
        named.extend(fixed);
        self.push(inst, InstTraits::empty(), clobbers, &named);
        for (kind, result, vreg) in unfinished {
            let word = last_step(kind, arrangement.bits, f.ty(result));
            self.finish(result, PendingInst::unary(word, vreg));
        }
    }

    /// A vector register with the value at its bottom.
    fn in_vector_register(&mut self, value: Value) -> VReg {
        let f = self.f;
        let ty = f.ty(value);
        if representation(ty).class == Class::Vector {
            return self.s.reg(value);
        }
        let lane = match f.op(value) {
            Op::ExtractElement => f.const_bits(f.operand(value, 1)),
            Op::Bitcast => Some(0),
            _ => None,
        };
        let inst = match lane.filter(|_| f.ty(f.operand(value, 0)).bits() > 1) {
            Some(0) => return self.s.reg(f.operand(value, 0)),
            Some(lane) => self.inst_on(SCALAR_DUP | lane_field(ty.bits() / 8, lane as u32), &[f.operand(value, 0)]),
            None => self.inst_on(to_vector(64), &[value]),
        };
        self.emit_temp(inst)
    }
}

/// The instruction that makes a result of the type `ty` from the vector register that an intrinsic leaves.
fn last_step(kind: Operand, bits: u32, ty: Type) -> u32 {
    const SMOV: u32 = 0x0e00_2c00;
    const SCALAR_FADDP: u32 = 0x7e30_d800;
    match kind {
        Operand::FloatSum => SCALAR_FADDP,
        Operand::SignedLane(growth) if growth * bits < ty.bits() => {
            SMOV | lane_field(growth * bits / 8, 0) | if ty == Type::I64 { Q } else { 0 }
        }
        Operand::Lane(growth) | Operand::SignedLane(growth) => Lowering::to_general(Type::int(growth * bits), 0),
        _ => Lowering::to_general(ty, 0),
    }
}
