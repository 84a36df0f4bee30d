//! Small programs, each of which is fast only with one optimization, which its first line names.

use crate::programs::Program;

type Flags = &'static [&'static str];

const AVX2: Flags = &["-march=x86-64-v3"];
const AVX2_FAST_MATH: Flags = &["-march=x86-64-v3", "-ffast-math"];
const AVX2_WRAPPING: Flags = &["-march=x86-64-v3", "-fwrapv"];

pub struct KernelSet {
    pub name: &'static str,
    /// The level of graver that has these optimizations.
    pub level: &'static str,
    sources: &'static [(&'static str, Flags)],
}

pub const KERNEL_SETS: [KernelSet; 3] = [
    KernelSet { name: "scalar", level: "-O2", sources: SCALAR },
    KernelSet { name: "loops", level: "-O2", sources: LOOPS },
    KernelSet { name: "nests", level: "-O3", sources: NESTS },
];

impl KernelSet {
    pub fn programs(&self) -> impl Iterator<Item = Program> {
        self.sources.iter().map(|&(source, flags)| Program::of_one_file(source, flags))
    }
}

const SCALAR: &[(&str, Flags)] = &[
    ("kernels/scalar/avx2-inlining.rs", &[]),
    ("kernels/scalar/carry-chain.rs", &[]),
    ("kernels/scalar/chunks-exact-zip.rs", &[]),
    ("kernels/scalar/const-table.rs", &[]),
    ("kernels/scalar/crc-idiom.c", &[]),
    ("kernels/scalar/divide-64.c", &[]),
    ("kernels/scalar/inline-callback.c", &[]),
    ("kernels/scalar/inline-constant-trips.c", &[]),
    ("kernels/scalar/mem-swap.rs", &[]),
    ("kernels/scalar/result-shifts.rs", &[]),
    ("kernels/scalar/self-pointer.cpp", &[]),
    ("kernels/scalar/sign-branch.rs", &[]),
    ("kernels/scalar/small-const-loop.rs", &[]),
    ("kernels/scalar/str-match.rs", &[]),
    ("kernels/scalar/unwritten-global.c", &[]),
];

const LOOPS: &[(&str, Flags)] = &[
    ("kernels/loops/alias-scopes.c", &[]),
    ("kernels/loops/branchy-bytes.rs", &[]),
    ("kernels/loops/broadcast-index.c", AVX2_WRAPPING),
    ("kernels/loops/carried-store-forward.c", &[]),
    ("kernels/loops/column-load.c", &[]),
    ("kernels/loops/conditional-sum.c", AVX2_FAST_MATH),
    ("kernels/loops/dependence-distance.c", &[]),
    ("kernels/loops/early-exit.c", &[]),
    ("kernels/loops/fast-math-library.c", AVX2_FAST_MATH),
    ("kernels/loops/find-last.c", AVX2),
    ("kernels/loops/float-max.c", AVX2_FAST_MATH),
    ("kernels/loops/float-select.c", &[]),
    ("kernels/loops/fma.c", AVX2_FAST_MATH),
    ("kernels/loops/if-else.c", &[]),
    ("kernels/loops/interleave-sum.c", AVX2_FAST_MATH),
    ("kernels/loops/invariant-reassociation.c", &[]),
    ("kernels/loops/masked-store.c", AVX2),
    ("kernels/loops/reversed.c", &[]),
    ("kernels/loops/short-trips.c", AVX2),
    ("kernels/loops/slp-matrix4.c", &[]),
    ("kernels/loops/slp-reduction.c", &[]),
    ("kernels/loops/stride-three.c", AVX2),
    ("kernels/loops/strided-store.c", &[]),
    ("kernels/loops/sum-in-memory.c", AVX2_FAST_MATH),
    ("kernels/loops/unknown-stride.c", &[]),
    ("kernels/loops/wrapped-index.c", AVX2_WRAPPING),
];

const NESTS: &[(&str, Flags)] = &[
    ("kernels/nests/column-sums.c", &[]),
    ("kernels/nests/fusion.c", &[]),
    ("kernels/nests/interchange.c", &[]),
    ("kernels/nests/matrix-product.c", &[]),
    ("kernels/nests/transposed-stencil.c", &[]),
    ("kernels/nests/unroll-and-jam.c", &[]),
];
