//! Intrinsics that are a fixed run of bytes, with their operands in fixed registers.

use graver_codegen::{Class, InstTraits, MachineOperand, Reg, RegSet, representation};
use graver_ir::{Function, Value, low_mask};
use smallvec::SmallVec;

use crate::Features;
use crate::inst::{Inst, SegmentRegister};
use crate::registers::{RAX, RCX, RDI, RDX, RSI, mask, xmm};
use crate::select::Lowering;

pub(super) struct Fixed {
    needs: Features,
    code: &'static [u8],
    inputs: &'static [Reg],
    /// The arguments after those are constants, which lie side by side from the byte `start` on. These are their bits.
    immediates: &'static [u32],
    start: u8,
    results: &'static [Reg],
    clobbers: RegSet,
}

macro_rules! fixed {
    ($needs:ident $inputs:tt $(@ $start:literal [$($bits:literal),*])? -> $results:tt $(, $clobbers:expr)?; $($byte:literal)*) => {
        &const {
            Fixed {
                needs: Features::$needs,
                code: &[$($byte),*],
                inputs: &$inputs,
                immediates: &[$($($bits),*)?],
                start: 0 $(+ $start)?,
                results: &$results,
                clobbers: RegSet(0 $(| $clobbers.0)?),
            }
        }
    };
}

/// `vp2intersect`, with these bytes of its prefix, then `kmovw eax, k2; kmovw ecx, k3`.
macro_rules! intersection {
    ($width:literal $length:literal) => {
        fixed!(AVX512VP2INTERSECT [X0, X1] -> [RAX, RCX], RegSet::of(&[mask(2), mask(3)]);
            0x62 0xf2 $width $length 0x68 0xd1 0xc5 0xf8 0x93 0xc2 0xc5 0xf8 0x93 0xcb)
    };
}

const X0: Reg = xmm(0);
const X1: Reg = xmm(1);
const X2: Reg = xmm(2);
const X3: Reg = xmm(3);
const X4: Reg = xmm(4);
const X5: Reg = xmm(5);
const X6: Reg = xmm(6);
const WIDE_KEYED: [Reg; 9] = [RAX, X0, X1, X2, X3, X4, X5, X6, xmm(7)];
const VECTORS: RegSet = RegSet::span(xmm(0), xmm(15));
const STATE: RegSet = RegSet::span(xmm(0), mask(7));
const RCX_RDX: RegSet = RegSet::of(&[RCX, RDX]);

/// Most need no feature: nothing depends on one, and the program has asked for the instruction.
pub(super) fn named(stem: &str) -> Option<&'static Fixed> {
    Some(match stem {
        "pause" => fixed!(NONE [] -> []; 0xf3 0x90),
        "lfence" => fixed!(NONE [] -> []; 0x0f 0xae 0xe8),
        "mfence" => fixed!(NONE [] -> []; 0x0f 0xae 0xf0),
        "sfence" => fixed!(NONE [] -> []; 0x0f 0xae 0xf8),
        "clflush" => fixed!(NONE [RAX] -> []; 0x0f 0xae 0x38),
        "clflushopt" => fixed!(NONE [RAX] -> []; 0x66 0x0f 0xae 0x38),
        "clwb" => fixed!(NONE [RAX] -> []; 0x66 0x0f 0xae 0x30),
        "ldmxcsr" => fixed!(NONE [RAX] -> []; 0x0f 0xae 0x10),
        "stmxcsr" => fixed!(NONE [RAX] -> []; 0x0f 0xae 0x18),
        "monitor" => fixed!(SSE3 [RAX, RCX, RDX] -> []; 0x0f 0x01 0xc8),
        "mwait" => fixed!(SSE3 [RCX, RAX] -> []; 0x0f 0x01 0xc9),
        "vzeroupper" => fixed!(AVX [] -> [], VECTORS; 0xc5 0xf8 0x77),
        "vzeroall" => fixed!(AVX [] -> [], VECTORS; 0xc5 0xfc 0x77),
        // Each is followed by `shl rdx, 32; or rax, rdx`.
        "rdtsc" => fixed!(NONE [] -> [RAX], RegSet::of(&[RDX]); 0x0f 0x31 0x48 0xc1 0xe2 0x20 0x48 0x09 0xd0),
        "rdtscp" => {
            fixed!(NONE [] -> [RAX, RCX], RegSet::of(&[RDX]); 0x0f 0x01 0xf9 0x48 0xc1 0xe2 0x20 0x48 0x09 0xd0)
        }
        "rdpmc" => fixed!(NONE [RCX] -> [RAX], RegSet::of(&[RDX]); 0x0f 0x33 0x48 0xc1 0xe2 0x20 0x48 0x09 0xd0),
        "rdpru" => fixed!(NONE [RCX] -> [RAX], RegSet::of(&[RDX]); 0x0f 0x01 0xfd 0x48 0xc1 0xe2 0x20 0x48 0x09 0xd0),
        "xgetbv" => fixed!(NONE [RCX] -> [RAX], RegSet::of(&[RDX]); 0x0f 0x01 0xd0 0x48 0xc1 0xe2 0x20 0x48 0x09 0xd0),
        // Each is followed by `setc cl; movzx ecx, cl`.
        "rdrand.16" | "rdrand.32" | "rdrand.64" => {
            fixed!(RDRND [] -> [RAX, RCX]; 0x48 0x0f 0xc7 0xf0 0x0f 0x92 0xc1 0x0f 0xb6 0xc9)
        }
        "rdseed.16" | "rdseed.32" | "rdseed.64" => {
            fixed!(RDSEED [] -> [RAX, RCX]; 0x48 0x0f 0xc7 0xf8 0x0f 0x92 0xc1 0x0f 0xb6 0xc9)
        }
        // `add al, -1`, then `adc` or `sbb`, then `setc al`.
        "addcarry.32" => fixed!(NONE [RAX, RDX, RSI] -> [RAX, RDX]; 0x04 0xff 0x11 0xf2 0x0f 0x92 0xc0),
        "addcarry.64" => fixed!(NONE [RAX, RDX, RSI] -> [RAX, RDX]; 0x04 0xff 0x48 0x11 0xf2 0x0f 0x92 0xc0),
        "subborrow.32" => fixed!(NONE [RAX, RDX, RSI] -> [RAX, RDX]; 0x04 0xff 0x19 0xf2 0x0f 0x92 0xc0),
        "subborrow.64" => fixed!(NONE [RAX, RDX, RSI] -> [RAX, RDX]; 0x04 0xff 0x48 0x19 0xf2 0x0f 0x92 0xc0),
        // Without operands.
        "mmx.emms" => fixed!(NONE [] -> []; 0x0f 0x77),
        "serialize" => fixed!(NONE [] -> []; 0x0f 0x01 0xe8),
        "wbinvd" => fixed!(NONE [] -> []; 0x0f 0x09),
        "wbnoinvd" => fixed!(NONE [] -> []; 0xf3 0x0f 0x09),
        "xend" => fixed!(NONE [] -> []; 0x0f 0x01 0xd5),
        "xsusldtrk" => fixed!(NONE [] -> []; 0xf2 0x0f 0x01 0xe8),
        "xresldtrk" => fixed!(NONE [] -> []; 0xf2 0x0f 0x01 0xe9),
        "clui" => fixed!(NONE [] -> []; 0xf3 0x0f 0x01 0xee),
        "stui" => fixed!(NONE [] -> []; 0xf3 0x0f 0x01 0xef),
        "saveprevssp" => fixed!(NONE [] -> []; 0xf3 0x0f 0x01 0xea),
        "setssbsy" => fixed!(NONE [] -> []; 0xf3 0x0f 0x01 0xe8),
        // One register, or the memory that it points to.
        "cldemote" => fixed!(NONE [RAX] -> []; 0x0f 0x1c 0x00),
        "clzero" => fixed!(NONE [RAX] -> []; 0x0f 0x01 0xfc),
        "prefetchrs" => fixed!(NONE [RAX] -> []; 0x0f 0x18 0x20),
        "umonitor" => fixed!(NONE [RAX] -> []; 0xf3 0x0f 0xae 0xf0),
        "senduipi" => fixed!(NONE [RAX] -> []; 0xf3 0x0f 0xc7 0xf0),
        "ptwrite32" => fixed!(NONE [RAX] -> []; 0xf3 0x0f 0xae 0xe0),
        "ptwrite64" => fixed!(NONE [RAX] -> []; 0xf3 0x48 0x0f 0xae 0xe0),
        "incsspd" => fixed!(NONE [RAX] -> []; 0xf3 0x0f 0xae 0xe8),
        "incsspq" => fixed!(NONE [RAX] -> []; 0xf3 0x48 0x0f 0xae 0xe8),
        "rstorssp" => fixed!(NONE [RAX] -> []; 0xf3 0x0f 0x01 0x28),
        "clrssbsy" => fixed!(NONE [RAX] -> []; 0xf3 0x0f 0xae 0x30),
        "wrfsbase.32" => fixed!(NONE [RAX] -> []; 0xf3 0x0f 0xae 0xd0),
        "wrfsbase.64" => fixed!(NONE [RAX] -> []; 0xf3 0x48 0x0f 0xae 0xd0),
        "wrgsbase.32" => fixed!(NONE [RAX] -> []; 0xf3 0x0f 0xae 0xd8),
        "wrgsbase.64" => fixed!(NONE [RAX] -> []; 0xf3 0x48 0x0f 0xae 0xd8),
        "rdfsbase.32" => fixed!(NONE [] -> [RAX]; 0xf3 0x0f 0xae 0xc0),
        "rdfsbase.64" => fixed!(NONE [] -> [RAX]; 0xf3 0x48 0x0f 0xae 0xc0),
        "rdgsbase.32" => fixed!(NONE [] -> [RAX]; 0xf3 0x0f 0xae 0xc8),
        "rdgsbase.64" => fixed!(NONE [] -> [RAX]; 0xf3 0x48 0x0f 0xae 0xc8),
        "rdpid" => fixed!(NONE [] -> [RAX]; 0xf3 0x0f 0xc7 0xf8),
        "rdsspd" => fixed!(NONE [RAX] -> [RAX]; 0xf3 0x0f 0x1e 0xc8),
        "rdsspq" => fixed!(NONE [RAX] -> [RAX]; 0xf3 0x48 0x0f 0x1e 0xc8),
        "urdmsr" => fixed!(NONE [RAX] -> [RAX]; 0xf2 0x0f 0x38 0xf8 0xc0),
        "movrsqi" => fixed!(NONE [RAX] -> [RAX]; 0x0f 0x38 0x8a 0x00),
        "movrshi" => fixed!(NONE [RAX] -> [RAX]; 0x66 0x0f 0x38 0x8b 0x00),
        "movrssi" => fixed!(NONE [RAX] -> [RAX]; 0x0f 0x38 0x8b 0x00),
        "movrsdi" => fixed!(NONE [RAX] -> [RAX]; 0x48 0x0f 0x38 0x8b 0x00),
        // `rax` is an address, and `rcx` a value.
        "directstore32" => fixed!(NONE [RAX, RCX] -> []; 0x0f 0x38 0xf9 0x08),
        "directstore64" => fixed!(NONE [RAX, RCX] -> []; 0x48 0x0f 0x38 0xf9 0x08),
        "aadd32" => fixed!(NONE [RAX, RCX] -> []; 0x0f 0x38 0xfc 0x08),
        "aadd64" => fixed!(NONE [RAX, RCX] -> []; 0x48 0x0f 0x38 0xfc 0x08),
        "aand32" => fixed!(NONE [RAX, RCX] -> []; 0x66 0x0f 0x38 0xfc 0x08),
        "aand64" => fixed!(NONE [RAX, RCX] -> []; 0x66 0x48 0x0f 0x38 0xfc 0x08),
        "aor32" => fixed!(NONE [RAX, RCX] -> []; 0xf2 0x0f 0x38 0xfc 0x08),
        "aor64" => fixed!(NONE [RAX, RCX] -> []; 0xf2 0x48 0x0f 0x38 0xfc 0x08),
        "axor32" => fixed!(NONE [RAX, RCX] -> []; 0xf3 0x0f 0x38 0xfc 0x08),
        "axor64" => fixed!(NONE [RAX, RCX] -> []; 0xf3 0x48 0x0f 0x38 0xfc 0x08),
        "uwrmsr" => fixed!(NONE [RAX, RCX] -> []; 0xf3 0x0f 0x38 0xf8 0xc1),
        "movdir64b" => fixed!(NONE [RCX, RAX] -> []; 0x66 0x0f 0x38 0xf8 0x08),
        "invpcid" => fixed!(NONE [RCX, RAX] -> []; 0x66 0x0f 0x38 0x82 0x08),
        "wrssd" => fixed!(NONE [RCX, RAX] -> []; 0x0f 0x38 0xf6 0x08),
        "wrssq" => fixed!(NONE [RCX, RAX] -> []; 0x48 0x0f 0x38 0xf6 0x08),
        "wrussd" => fixed!(NONE [RCX, RAX] -> []; 0x66 0x0f 0x38 0xf5 0x08),
        "wrussq" => fixed!(NONE [RCX, RAX] -> []; 0x66 0x48 0x0f 0x38 0xf5 0x08),
        "monitorx" => fixed!(NONE [RAX, RCX, RDX] -> []; 0x0f 0x01 0xfa),
        // `xchg rbx, rsi` lies on both sides, since the frame may need `rbx`.
        "mwaitx" => fixed!(NONE [RCX, RAX, RSI] -> []; 0x48 0x87 0xf3 0x0f 0x01 0xfb 0x48 0x87 0xf3),
        // The state of the processor.
        "xsetbv" => fixed!(NONE [RCX, RDX, RAX] -> []; 0x0f 0x01 0xd1),
        "fxsave" => fixed!(NONE [RDI] -> []; 0x0f 0xae 0x07),
        "fxsave64" => fixed!(NONE [RDI] -> []; 0x48 0x0f 0xae 0x07),
        "fxrstor" => fixed!(NONE [RDI] -> [], STATE; 0x0f 0xae 0x0f),
        "fxrstor64" => fixed!(NONE [RDI] -> [], STATE; 0x48 0x0f 0xae 0x0f),
        "xsave" => fixed!(NONE [RDI, RDX, RAX] -> []; 0x0f 0xae 0x27),
        "xsave64" => fixed!(NONE [RDI, RDX, RAX] -> []; 0x48 0x0f 0xae 0x27),
        "xsaveopt" => fixed!(NONE [RDI, RDX, RAX] -> []; 0x0f 0xae 0x37),
        "xsaveopt64" => fixed!(NONE [RDI, RDX, RAX] -> []; 0x48 0x0f 0xae 0x37),
        "xsavec" => fixed!(NONE [RDI, RDX, RAX] -> []; 0x0f 0xc7 0x27),
        "xsavec64" => fixed!(NONE [RDI, RDX, RAX] -> []; 0x48 0x0f 0xc7 0x27),
        "xsaves" => fixed!(NONE [RDI, RDX, RAX] -> []; 0x0f 0xc7 0x2f),
        "xsaves64" => fixed!(NONE [RDI, RDX, RAX] -> []; 0x48 0x0f 0xc7 0x2f),
        "xrstor" => fixed!(NONE [RDI, RDX, RAX] -> [], STATE; 0x0f 0xae 0x2f),
        "xrstor64" => fixed!(NONE [RDI, RDX, RAX] -> [], STATE; 0x48 0x0f 0xae 0x2f),
        "xrstors" => fixed!(NONE [RDI, RDX, RAX] -> [], STATE; 0x0f 0xc7 0x1f),
        "xrstors64" => fixed!(NONE [RDI, RDX, RAX] -> [], STATE; 0x48 0x0f 0xc7 0x1f),
        // `xor ecx, ecx` comes first, and for a write `xor edx, edx`.
        "rdpkru" => fixed!(NONE [] -> [RAX], RCX_RDX; 0x31 0xc9 0x0f 0x01 0xee),
        "wrpkru" => fixed!(NONE [RAX] -> [], RCX_RDX; 0x31 0xc9 0x31 0xd2 0x0f 0x01 0xef),
        // The stack pointer steps over the red zone, and back.
        "flags.read.u64" => fixed!(NONE [] -> [RAX]; 0x48 0x8d 0x64 0x24 0x80 0x9c 0x58 0x48 0x83 0xec 0x80),
        "flags.write.u64" => {
            fixed!(NONE [RAX] -> []; 0x48 0x8d 0x64 0x24 0x80 0x50 0x9d 0x48 0x8d 0xa4 0x24 0x80 0x00 0x00 0x00)
        }
        // `mov eax, -1` comes first. An abort goes on behind the instruction, with its reason.
        "xbegin" => fixed!(NONE [] -> [RAX]; 0xb8 0xff 0xff 0xff 0xff 0xc7 0xf8 0x00 0x00 0x00 0x00),
        // Each is followed by `setcc al`.
        "xtest" => fixed!(NONE [] -> [RAX]; 0x0f 0x01 0xd6 0x0f 0x95 0xc0 0x0f 0xb6 0xc0),
        "testui" => fixed!(NONE [] -> [RAX]; 0xf3 0x0f 0x01 0xed 0x0f 0x92 0xc0),
        "umwait" => fixed!(NONE [RCX, RDX, RAX] -> [RAX]; 0xf2 0x0f 0xae 0xf1 0x0f 0x92 0xc0),
        "tpause" => fixed!(NONE [RCX, RDX, RAX] -> [RAX]; 0x66 0x0f 0xae 0xf1 0x0f 0x92 0xc0),
        "enqcmd" => fixed!(NONE [RCX, RAX] -> [RAX]; 0xf2 0x0f 0x38 0xf8 0x08 0x0f 0x94 0xc0),
        "enqcmds" => fixed!(NONE [RCX, RAX] -> [RAX]; 0xf3 0x0f 0x38 0xf8 0x08 0x0f 0x94 0xc0),
        "aesenc128kl" => fixed!(NONE [X0, RAX] -> [RAX, X0]; 0xf3 0x0f 0x38 0xdc 0x00 0x0f 0x94 0xc0),
        "aesdec128kl" => fixed!(NONE [X0, RAX] -> [RAX, X0]; 0xf3 0x0f 0x38 0xdd 0x00 0x0f 0x94 0xc0),
        "aesenc256kl" => fixed!(NONE [X0, RAX] -> [RAX, X0]; 0xf3 0x0f 0x38 0xde 0x00 0x0f 0x94 0xc0),
        "aesdec256kl" => fixed!(NONE [X0, RAX] -> [RAX, X0]; 0xf3 0x0f 0x38 0xdf 0x00 0x0f 0x94 0xc0),
        "aesencwide128kl" => fixed!(NONE WIDE_KEYED -> WIDE_KEYED; 0xf3 0x0f 0x38 0xd8 0x00 0x0f 0x94 0xc0),
        "aesdecwide128kl" => fixed!(NONE WIDE_KEYED -> WIDE_KEYED; 0xf3 0x0f 0x38 0xd8 0x08 0x0f 0x94 0xc0),
        "aesencwide256kl" => fixed!(NONE WIDE_KEYED -> WIDE_KEYED; 0xf3 0x0f 0x38 0xd8 0x10 0x0f 0x94 0xc0),
        "aesdecwide256kl" => fixed!(NONE WIDE_KEYED -> WIDE_KEYED; 0xf3 0x0f 0x38 0xd8 0x18 0x0f 0x94 0xc0),
        // Key Locker's keys.
        "loadiwkey" => fixed!(NONE [X0, X1, X2, RAX] -> []; 0xf3 0x0f 0x38 0xdc 0xca),
        "encodekey128" => fixed!(NONE [RAX, X0] -> [RAX, X0, X1, X2, X4, X5, X6]; 0xf3 0x0f 0x38 0xfa 0xc0),
        "encodekey256" => fixed!(NONE [RAX, X0, X1] -> [RAX, X0, X1, X2, X3, X4, X5, X6]; 0xf3 0x0f 0x38 0xfb 0xc0),
        // Constants, for the field that starts at a byte and has so many bits of each.
        "xabort" => fixed!(NONE [] @ 2 [8] -> []; 0xc6 0xf8 0x00),
        "int" => fixed!(NONE [] @ 1 [8] -> []; 0xcd 0x00),
        "extrqi" => fixed!(SSE4A [X0] @ 4 [8, 8] -> [X0]; 0x66 0x0f 0x78 0xc0 0x00 0x00),
        "insertqi" => fixed!(SSE4A [X0, X1] @ 4 [8, 8] -> [X0]; 0xf2 0x0f 0x78 0xc1 0x00 0x00),
        "tbm.bextri.u32" => fixed!(NONE [RAX] @ 5 [32] -> [RAX]; 0x8f 0xea 0x78 0x10 0xc0 0x00 0x00 0x00 0x00),
        "tbm.bextri.u64" => fixed!(NONE [RAX] @ 5 [32] -> [RAX]; 0x8f 0xea 0xf8 0x10 0xc0 0x00 0x00 0x00 0x00),
        "cmpccxadd32" => fixed!(NONE [RDI, RAX, RCX] @ 3 [4] -> [RAX]; 0xc4 0xe2 0x71 0xe0 0x07),
        "cmpccxadd64" => fixed!(NONE [RDI, RAX, RCX] @ 3 [4] -> [RAX]; 0xc4 0xe2 0xf1 0xe0 0x07),
        "avx512.vp2intersect.d.128" => intersection!(0x7f 0x08),
        "avx512.vp2intersect.d.256" => intersection!(0x7f 0x28),
        "avx512.vp2intersect.d.512" => intersection!(0x7f 0x48),
        "avx512.vp2intersect.q.128" => intersection!(0xff 0x08),
        "avx512.vp2intersect.q.256" => intersection!(0xff 0x28),
        "avx512.vp2intersect.q.512" => intersection!(0xff 0x48),
        _ => return None,
    })
}

impl Fixed {
    pub fn fits(&self, features: Features, f: &Function, call: Value) -> bool {
        let args = f.call_args(call);
        let fits = |value: Value, &reg: &Reg| {
            let class = if reg < X0 { Class::General } else { Class::Vector };
            representation(f.ty(value)).class == class && SegmentRegister::of(f.ty(value)).is_none()
        };
        features.contains(self.needs)
            && args.len() == self.inputs.len() + self.immediates.len()
            && f.result_count(call) == self.results.len()
            && args.iter().zip(self.inputs).all(|(&arg, reg)| fits(arg, reg))
            && f.results(call).zip(self.results).all(|(result, reg)| fits(result, reg))
            && self.immediate(f, call).is_some()
    }

    fn immediate(&self, f: &Function, call: Value) -> Option<u32> {
        let constants = f.call_args(call)[self.inputs.len()..].iter().zip(self.immediates);
        let mut field = 0;
        for (&constant, &bits) in constants.rev() {
            field = field << bits | f.const_bits(constant)? & low_mask(bits);
        }
        Some(field as u32)
    }

    pub fn select(&self, lowering: &mut Lowering, call: Value) {
        let f = lowering.f;
        let results = f.results(call).zip(self.results).map(|(result, &reg)| lowering.result(result).fixed(reg));
        let mut operands: SmallVec<[MachineOperand; 6]> = results.collect();
        let inputs = f.call_args(call).iter().zip(self.inputs);
        operands.extend(inputs.map(|(&arg, &reg)| MachineOperand::reg(lowering.s.floating(arg)).fixed(reg)));
        let immediate = self.immediate(f, call).expect("it fits");
        let inst = Inst::BytesWithImmediate { bytes: self.code, start: self.start, immediate };
        lowering.push(inst, InstTraits::empty(), self.clobbers, &operands);
    }
}
