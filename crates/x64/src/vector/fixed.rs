//! Intrinsics that are a fixed run of bytes, with their operands in fixed registers.

use graver_codegen::{Class, InstTraits, MachineOperand, Reg, RegSet, representation};
use graver_ir::{Function, Value};
use smallvec::SmallVec;

use crate::Features;
use crate::inst::{Inst, SegmentRegister};
use crate::registers::{RAX, RCX, RDX, RSI, xmm};
use crate::select::Lowering;

pub(super) struct Fixed {
    needs: Features,
    code: &'static [u8],
    inputs: &'static [Reg],
    results: &'static [Reg],
    clobbers: RegSet,
}

macro_rules! fixed {
    ($needs:ident $inputs:tt -> $results:tt $(, $clobbers:expr)?; $($byte:literal)*) => {
        &const {
            let clobbers = RegSet(0 $(| $clobbers.0)?);
            Fixed { needs: Features::$needs, code: &[$($byte),*], inputs: &$inputs, results: &$results, clobbers }
        }
    };
}

const VECTORS: RegSet = RegSet::span(xmm(0), xmm(15));

pub(super) fn named(stem: &str) -> Option<&'static Fixed> {
    Some(match stem {
        "pause" => fixed!(SSE2 [] -> []; 0xf3 0x90),
        "lfence" => fixed!(SSE2 [] -> []; 0x0f 0xae 0xe8),
        "mfence" => fixed!(SSE2 [] -> []; 0x0f 0xae 0xf0),
        "sfence" => fixed!(SSE2 [] -> []; 0x0f 0xae 0xf8),
        "clflush" => fixed!(SSE2 [RAX] -> []; 0x0f 0xae 0x38),
        "clflushopt" => fixed!(SSE2 [RAX] -> []; 0x66 0x0f 0xae 0x38),
        "clwb" => fixed!(SSE2 [RAX] -> []; 0x66 0x0f 0xae 0x30),
        "ldmxcsr" => fixed!(SSE2 [RAX] -> []; 0x0f 0xae 0x10),
        "stmxcsr" => fixed!(SSE2 [RAX] -> []; 0x0f 0xae 0x18),
        "monitor" => fixed!(SSE3 [RAX, RCX, RDX] -> []; 0x0f 0x01 0xc8),
        "mwait" => fixed!(SSE3 [RCX, RAX] -> []; 0x0f 0x01 0xc9),
        "vzeroupper" => fixed!(AVX [] -> [], VECTORS; 0xc5 0xf8 0x77),
        "vzeroall" => fixed!(AVX [] -> [], VECTORS; 0xc5 0xfc 0x77),
        // Each is followed by `shl rdx, 32; or rax, rdx`.
        "rdtsc" => fixed!(SSE2 [] -> [RAX], RegSet::of(&[RDX]); 0x0f 0x31 0x48 0xc1 0xe2 0x20 0x48 0x09 0xd0),
        "rdtscp" => {
            fixed!(SSE2 [] -> [RAX, RCX], RegSet::of(&[RDX]); 0x0f 0x01 0xf9 0x48 0xc1 0xe2 0x20 0x48 0x09 0xd0)
        }
        "xgetbv" => fixed!(SSE2 [RCX] -> [RAX], RegSet::of(&[RDX]); 0x0f 0x01 0xd0 0x48 0xc1 0xe2 0x20 0x48 0x09 0xd0),
        // Each is followed by `setc cl; movzx ecx, cl`.
        "rdrand.16" | "rdrand.32" | "rdrand.64" => {
            fixed!(RDRND [] -> [RAX, RCX]; 0x48 0x0f 0xc7 0xf0 0x0f 0x92 0xc1 0x0f 0xb6 0xc9)
        }
        "rdseed.16" | "rdseed.32" | "rdseed.64" => {
            fixed!(RDSEED [] -> [RAX, RCX]; 0x48 0x0f 0xc7 0xf8 0x0f 0x92 0xc1 0x0f 0xb6 0xc9)
        }
        // `add al, -1`, then `adc` or `sbb`, then `setc al`.
        "addcarry.32" => fixed!(SSE2 [RAX, RDX, RSI] -> [RAX, RDX]; 0x04 0xff 0x11 0xf2 0x0f 0x92 0xc0),
        "addcarry.64" => fixed!(SSE2 [RAX, RDX, RSI] -> [RAX, RDX]; 0x04 0xff 0x48 0x11 0xf2 0x0f 0x92 0xc0),
        "subborrow.32" => fixed!(SSE2 [RAX, RDX, RSI] -> [RAX, RDX]; 0x04 0xff 0x19 0xf2 0x0f 0x92 0xc0),
        "subborrow.64" => fixed!(SSE2 [RAX, RDX, RSI] -> [RAX, RDX]; 0x04 0xff 0x48 0x19 0xf2 0x0f 0x92 0xc0),
        _ => return None,
    })
}

impl Fixed {
    pub fn fits(&self, features: Features, f: &Function, call: Value) -> bool {
        let mut values = f.call_args(call).iter().copied().chain(f.results(call));
        features.contains(self.needs)
            && (f.call_args(call).len(), f.result_count(call)) == (self.inputs.len(), self.results.len())
            && values.all(|value| {
                representation(f.ty(value)).class == Class::General && SegmentRegister::of(f.ty(value)).is_none()
            })
    }

    pub fn select(&self, lowering: &mut Lowering, call: Value) {
        let f = lowering.f;
        let results = f.results(call).zip(self.results).map(|(result, &reg)| lowering.result(result).fixed(reg));
        let mut operands: SmallVec<[MachineOperand; 6]> = results.collect();
        let inputs = f.call_args(call).iter().zip(self.inputs);
        operands.extend(inputs.map(|(&arg, &reg)| MachineOperand::reg(lowering.s.floating(arg)).fixed(reg)));
        lowering.push(Inst::Bytes(self.code), InstTraits::empty(), self.clobbers, &operands);
    }
}
