//! What an operating system decides about generated code, and the terms in which the code generator, the object
//! writers and the JIT speak of relocations, sections and symbols.
//!
//! Everything here is plain data, named by its meaning. No object format's numbers appear.
//!
//! This crate is internal to graver and makes no promise of stability.

mod arch;
mod relocations;
mod sections;

pub use arch::{Arch, Dialect, MachineRegister};
pub use relocations::{GotUse, RelocKind, TlsPart};
pub use sections::{SectionFlags, SectionKind, SymbolType};

/// All that a target triple decides. The driver makes one for each module.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub struct Platform {
    pub arch: Arch,
    pub format: ObjectFormat,
    pub abi: AbiName,
    /// Where the stack protector finds its canary, unless the module says otherwise.
    pub canary: Canary,
    pub tls: TlsScheme,
    /// The registers that the system keeps for itself, which are never allocated.
    pub reserved: &'static [MachineRegister],
    /// How much of the stack below the stack pointer is safe from signal handlers.
    pub red_zone_bytes: u32,
    /// The smallest guard page below a stack, which a stack probe must not step over.
    pub guard_page_bytes: u32,
}

#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub enum ObjectFormat {
    Elf,
}

/// A family of calling conventions. A back end has the rules of those for its architecture.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub enum AbiName {
    SystemV,
    Aapcs64,
}

#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub enum Canary {
    /// In the variable `__stack_chk_guard`.
    Global,
    /// At this offset from the thread pointer.
    ThreadBlock { offset: i32 },
}

/// How code finds a thread-local variable whose place is not known until its module has been loaded.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub enum TlsScheme {
    /// It calls `__tls_get_addr`, by the C convention.
    GetAddress,
    /// It calls the routine in the variable's TLS descriptor, which preserves nearly all registers.
    Descriptors,
}

impl Platform {
    /// Linux, with glibc or musl.
    pub const fn linux(arch: Arch) -> Platform {
        let (abi, canary, tls, red_zone_bytes) = match arch {
            Arch::X86_64 => (AbiName::SystemV, Canary::ThreadBlock { offset: 0x28 }, TlsScheme::GetAddress, 128),
            Arch::Aarch64 => (AbiName::Aapcs64, Canary::Global, TlsScheme::Descriptors, 0),
        };
        let format = ObjectFormat::Elf;
        Platform { arch, format, abi, canary, tls, reserved: &[], red_zone_bytes, guard_page_bytes: 4096 }
    }
}
