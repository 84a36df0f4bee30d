//! The functions of libc, libm and the compiler's support library that generated code may call without the module
//! having declared them.

/// An index into a fixed list of names.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Debug)]
pub struct RuntimeFn(pub(crate) u16);

macro_rules! names {
    (plain: $($plain:ident)*; math: $($math:ident)*;) => {
        const NAMES: &[&str] = &[
            $(stringify!($plain),)*
            $(stringify!($math), concat!(stringify!($math), "f"), concat!(stringify!($math), "l"),
              concat!(stringify!($math), "f128"),)*
        ];
    };
}

names! {
    plain: memcpy memmove memset __llvm_deoptimize memcmp strlen _Unwind_Resume __stack_chk_fail __stack_chk_guard __tls_get_addr
        __divti3 __udivti3 __modti3 __umodti3 __powisf2 __powidf2 __powixf2 __powitf2
        __fixsfti __fixdfti __fixxfti __fixunssfti __fixunsdfti __fixunsxfti
        __floattisf __floattidf __floattixf __floatuntisf __floatuntidf __floatuntixf
        __addtf3 __subtf3 __multf3 __divtf3 __eqtf2 __netf2 __lttf2 __letf2 __gttf2 __getf2 __unordtf2
        __extendhfsf2 __extendsftf2 __extenddftf2 __extendxftf2
        __truncsfhf2 __truncdfhf2 __truncxfhf2 __trunctfhf2 __trunctfsf2 __trunctfdf2 __trunctfxf2
        __fixtfdi __fixtfti __fixunstfdi __fixunstfti __floatditf __floattitf __floatunditf __floatuntitf
        __atomic_load __atomic_store __atomic_compare_exchange
        __atomic_load_16 __atomic_store_16 __atomic_compare_exchange_16 __clear_cache
        fegetenv fesetenv fegetmode fesetmode _tls_index _tlv_bootstrap;
    math: fmod sqrt fma floor ceil trunc round roundeven rint nearbyint fmin fmax sin cos tan asin acos atan atan2
        sinh cosh tanh sincos exp exp2 exp10 log log2 log10 pow ldexp frexp modf llround llrint;
}

impl RuntimeFn {
    pub const MEMCPY: RuntimeFn = RuntimeFn(0);
    pub const MEMMOVE: RuntimeFn = RuntimeFn(1);
    pub const MEMSET: RuntimeFn = RuntimeFn(2);
    pub const DEOPTIMIZE: RuntimeFn = RuntimeFn(3);

    pub fn named(name: &str) -> Option<RuntimeFn> {
        NAMES.iter().position(|known| *known == name).map(|index| RuntimeFn(index as u16))
    }

    pub fn name(self) -> &'static str {
        NAMES[usize::from(self.0)]
    }
}
