//! The rounding mode, and the rest of the floating-point environment.
//!
//! Whatever LLVM does without the mathematical library is inline assembly here, so that the same programs link.

use graver_ir::{Align, CallSite, FnAttrs, MemOperand, Op, RuntimeFn, StackShape, Type, Value};

use crate::import::{BodyImporter, KnownIntrinsic, Result};

#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub enum FloatState {
    Rounding,
    /// C's `femode_t`.
    Modes,
    /// C's `fenv_t`.
    Environment,
}

pub const NAMES: &[(&str, KnownIntrinsic)] = &[
    ("flt.rounds", KnownIntrinsic::GetFloatState(FloatState::Rounding)),
    ("get.fpenv", KnownIntrinsic::GetFloatState(FloatState::Environment)),
    ("get.fpmode", KnownIntrinsic::GetFloatState(FloatState::Modes)),
    ("get.rounding", KnownIntrinsic::GetFloatState(FloatState::Rounding)),
    ("reset.fpenv", KnownIntrinsic::ResetFloatState(FloatState::Environment)),
    ("reset.fpmode", KnownIntrinsic::ResetFloatState(FloatState::Modes)),
    ("set.fpenv", KnownIntrinsic::SetFloatState(FloatState::Environment)),
    ("set.fpmode", KnownIntrinsic::SetFloatState(FloatState::Modes)),
    ("set.rounding", KnownIntrinsic::SetFloatState(FloatState::Rounding)),
];

/// Room for the largest state: on x86-64, the x87's 28 bytes and then `mxcsr`.
const STATE_BYTES: u32 = 32;
const SLOT_ALIGN: Align = Align::new(8);
const X86_DEFAULT_ENVIRONMENT: [u64; 4] = [0x37f, 0, 0, 0x1f80 << 32];

/// Where each register has its two bits of rounding mode.
const X87_ROUNDING: i64 = 10;
const MXCSR_ROUNDING: i64 = 13;
const FPCR_ROUNDING: i64 = 22;
/// Tables of four entries of two bits. `FLT_ROUNDS` counts toward zero, to nearest, up, down; x86 counts to nearest,
/// down, up, toward zero.
const FROM_X86_ROUNDING: u64 = 0b00_10_11_01;
const TO_X86_ROUNDING: u64 = 0b01_10_00_11;
/// What a reset leaves of `fpcr`.
const FPCR_RESERVED: i64 = !0x07ff_bf07;

impl BodyImporter<'_> {
    pub(super) fn get_float_state(&mut self, state: FloatState, ty: Type) -> Result<Value> {
        self.check_state_type(ty)?;
        let value = match (state, self.module.is_for_x86_64()) {
            (FloatState::Rounding, true) => {
                let slot = self.state_slot();
                let control = self.read_control(slot, "fnstcw ($0)", Type::I16);
                let control = self.build().cast(Op::ZExt, control, Type::I32);
                let mode = self.build().binary_imm(Op::LShr, control, X87_ROUNDING);
                self.translate_rounding(FROM_X86_ROUNDING, mode)
            }
            (FloatState::Rounding, false) => {
                let control = self.read_fpcr();
                let mut b = self.build();
                let mode = b.binary_imm(Op::LShr, control, FPCR_ROUNDING);
                let mode = b.binary_imm(Op::Add, mode, 1);
                b.binary_imm(Op::And, mode, 3)
            }
            (FloatState::Modes, false) => self.read_fpcr(),
            (FloatState::Environment, true) => {
                let slot = self.state_slot();
                // `fnstenv` masks all exceptions, so `fldenv` must follow.
                self.read_control(slot, "fnstenv ($0); fldenv ($0); stmxcsr 28($0)", ty)
            }
            (FloatState::Modes, true) | (FloatState::Environment, false) => {
                let slot = self.state_slot();
                self.call_with_state(if state == FloatState::Modes { "fegetmode" } else { "fegetenv" }, slot);
                self.build().load(ty, slot, MemOperand::aligned(SLOT_ALIGN))
            }
        };
        Ok(self.build().resize(Op::ZExt, value, ty))
    }

    pub(super) fn set_float_state(&mut self, state: FloatState, value: Value) -> Result<()> {
        self.check_state_type(self.f.ty(value))?;
        match (state, self.module.is_for_x86_64()) {
            (FloatState::Rounding, true) => {
                let value = self.build().resize(Op::ZExt, value, Type::I32);
                let mode = self.translate_rounding(TO_X86_ROUNDING, value);
                let slot = self.state_slot();
                for (read, write, ty, position) in [
                    ("fnstcw ($0)", "fldcw ($0)", Type::I16, X87_ROUNDING),
                    ("stmxcsr ($0)", "ldmxcsr ($0)", Type::I32, MXCSR_ROUNDING),
                ] {
                    let control = self.read_control(slot, read, ty);
                    let control = self.with_rounding(control, position, mode);
                    self.write_control(slot, write, control);
                }
            }
            (FloatState::Rounding, false) => {
                let mode = self.build().binary_imm(Op::Sub, value, 1);
                let mode = self.build().binary_imm(Op::And, mode, 3);
                let control = self.read_fpcr();
                let control = self.with_rounding(control, FPCR_ROUNDING, mode);
                self.write_fpcr(control);
            }
            (FloatState::Modes, false) => self.write_fpcr(value),
            (FloatState::Environment, true) => {
                let slot = self.state_slot();
                self.write_control(slot, "fldenv ($0); ldmxcsr 28($0)", value);
            }
            (FloatState::Modes, true) | (FloatState::Environment, false) => {
                let slot = self.state_slot();
                self.build().store(slot, value, MemOperand::aligned(SLOT_ALIGN));
                self.call_with_state(setter(state), slot);
            }
        }
        Ok(())
    }

    pub(super) fn reset_float_state(&mut self, state: FloatState) -> Result<()> {
        let default = match (state, self.module.is_for_x86_64()) {
            (FloatState::Environment, true) => self.f.wide_constant(Type::int(256), &X86_DEFAULT_ENVIRONMENT),
            (FloatState::Modes, false) => {
                let control = self.read_fpcr();
                self.build().binary_imm(Op::And, control, FPCR_RESERVED)
            }
            _ => {
                // `FE_DFL_ENV` and `FE_DFL_MODE`.
                let default = self.f.constant(Type::PTR, u64::MAX);
                self.call_with_state(setter(state), default);
                return Ok(());
            }
        };
        self.set_float_state(state, default)
    }

    fn check_state_type(&self, ty: Type) -> Result<()> {
        if ty.is_scalar_int() && ty.store_size() <= STATE_BYTES { Ok(()) } else { Err(self.wrong_signature()) }
    }

    fn state_slot(&mut self) -> Value {
        self.f.add_alloca(StackShape::new(STATE_BYTES.into(), SLOT_ALIGN), self.loc)
    }

    fn read_control(&mut self, slot: Value, template: &str, ty: Type) -> Value {
        self.assembly(template, "r,~{memory}", FnAttrs::WILL_RETURN, &[slot], &[]);
        self.build().load(ty, slot, MemOperand::aligned(SLOT_ALIGN))
    }

    fn write_control(&mut self, slot: Value, template: &str, value: Value) {
        self.build().store(slot, value, MemOperand::aligned(SLOT_ALIGN));
        self.assembly(template, "r,~{memory}", FnAttrs::WILL_RETURN, &[slot], &[]);
    }

    fn read_fpcr(&mut self) -> Value {
        self.assembly("mrs $0, fpcr", "=r", FnAttrs::WILL_RETURN, &[], &[Type::I64])
    }

    fn write_fpcr(&mut self, value: Value) {
        let value = self.build().resize(Op::ZExt, value, Type::I64);
        self.assembly("msr fpcr, $0", "r,~{memory}", FnAttrs::WILL_RETURN, &[value], &[]);
    }

    fn call_with_state(&mut self, function: &str, state: Value) {
        let callee = self.f.runtime(RuntimeFn::named(function).expect("the library has it"));
        let site = CallSite { attrs: FnAttrs::NO_UNWIND | FnAttrs::STRICT_FP, ..CallSite::default() };
        self.build().call(callee, &[state], &[Type::I32], site, &[]);
    }

    /// Looks up the two lowest bits of `mode`, an `i32`.
    fn translate_rounding(&mut self, table: u64, mode: Value) -> Value {
        let table = self.f.constant(Type::I32, table);
        let mut b = self.build();
        let index = b.binary_imm(Op::And, mode, 3);
        let position = b.binary_imm(Op::Shl, index, 1);
        let entry = b.binary(Op::LShr, table, position);
        b.binary_imm(Op::And, entry, 3)
    }

    fn with_rounding(&mut self, control: Value, position: i64, mode: Value) -> Value {
        let ty = self.f.ty(control);
        let mut b = self.build();
        let others = b.binary_imm(Op::And, control, !(3 << position));
        let mode = b.resize(Op::ZExt, mode, ty);
        let field = b.binary_imm(Op::Shl, mode, position);
        b.binary(Op::Or, others, field)
    }
}

fn setter(state: FloatState) -> &'static str {
    if state == FloatState::Modes { "fesetmode" } else { "fesetenv" }
}
