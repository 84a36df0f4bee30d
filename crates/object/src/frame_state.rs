//! What a frame looks like at one point of a function: the sum of the unwind steps so far.

use graver_codegen::{CompiledFunction, UnwindStep};
use graver_platform::MachineRegister;

/// The steps that lead from the entry to the whole frame.
pub(crate) fn prologue(function: &CompiledFunction) -> &[(u32, UnwindStep)] {
    &function.unwind[..function.unwind.partition_point(|&(at, _)| at <= function.prologue_end)]
}

#[derive(Default)]
pub(crate) struct FrameState {
    /// The register and the offset that give the frame's address. `None` if they are as on entry.
    pub address: Option<(MachineRegister, i32)>,
    /// Each with its offset from that address.
    pub saved: Vec<(MachineRegister, i32)>,
    pub is_return_signed: bool,
}

impl FrameState {
    /// None of the steps may be inline assembly's.
    pub fn after(steps: &[(u32, UnwindStep)]) -> FrameState {
        let mut state = FrameState::default();
        for &(_, step) in steps {
            match step {
                UnwindStep::FrameAddress { register, offset } => state.address = Some((register, offset)),
                UnwindStep::Saved { register, offset } => {
                    state.forget(register);
                    state.saved.push((register, offset));
                }
                UnwindStep::Restored { register } => state.forget(register),
                UnwindStep::ToggleSignedReturn => state.is_return_signed ^= true,
                UnwindStep::Statement(_) => unreachable!("a statement's directives are not summed up"),
            }
        }
        state
    }

    fn forget(&mut self, register: MachineRegister) {
        self.saved.retain(|&(saved, _)| saved != register);
    }

    /// The steps that lead from the entry to this state.
    pub fn steps(&self) -> Vec<UnwindStep> {
        let address = self.address.map(|(register, offset)| UnwindStep::FrameAddress { register, offset });
        let saves = self.saved.iter().map(|&(register, offset)| UnwindStep::Saved { register, offset });
        let signing = self.is_return_signed.then_some(UnwindStep::ToggleSignedReturn);
        address.into_iter().chain(saves).chain(signing).collect()
    }
}
