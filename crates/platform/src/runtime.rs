//! What differs among the libraries that generated code calls without being told to: libc, libm and the compiler's own.

use crate::{Arch, Platform};

#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub enum RuntimeLibrary {
    /// glibc or musl, with libgcc or compiler-rt.
    Linux,
    MinGw,
    Msvc,
    Apple,
}

/// The type that the functions of libm with the suffix `l` take.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub enum LongDouble {
    Double,
    X87,
    Quad,
}

impl Platform {
    pub fn long_double(&self) -> LongDouble {
        match (self.arch, self.library) {
            (_, RuntimeLibrary::Msvc) | (Arch::Aarch64, RuntimeLibrary::Apple) => LongDouble::Double,
            (Arch::X86_64, _) => LongDouble::X87,
            (Arch::Aarch64, _) => LongDouble::Quad,
        }
    }

    /// Whether there is a function that does what glibc's or libgcc's of this name does, and is called in the same way.
    pub fn has_runtime_function(&self, name: &str) -> bool {
        // Elsewhere libgcc and compiler-rt pass these types in different ways, and either may be linked.
        let converts_half = name.starts_with("__") && name.contains("hf");
        let is_for_quad = name.starts_with("__") && name.contains("tf") || name.ends_with("f128");
        // Each library has its own value for the default environment.
        let is_for_environment = name.starts_with("feget") || name.starts_with("feset");
        let is_missing = match self.library {
            RuntimeLibrary::Linux => return true,
            RuntimeLibrary::MinGw => is_for_quad || name.starts_with("exp10"),
            RuntimeLibrary::Msvc => {
                matches!(name, "ldexpf" | "frexpf")
                    || ["sincos", "exp10", "__powi"].iter().any(|it| name.starts_with(it))
                    || name.ends_with("f128")
            }
            RuntimeLibrary::Apple => name.starts_with("sincos") || name == "exp10l" || name.ends_with("f128"),
        };
        !(is_missing || name.starts_with("roundeven") || converts_half || is_for_environment)
    }

    /// What C calls that function here.
    pub fn runtime_name(&self, name: &'static str) -> &'static str {
        match (self.library, name) {
            (RuntimeLibrary::Apple, "exp10") => "__exp10",
            (RuntimeLibrary::Apple, "exp10f") => "__exp10f",
            _ => name,
        }
    }
}
