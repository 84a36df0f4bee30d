//! What an operating system decides about generated code, and the terms in which the code generator, the object
//! writers and the JIT speak of relocations, sections and symbols.
//!
//! Everything here is plain data, named by its meaning. No object format's numbers appear.
//!
//! This crate is internal to graver and makes no promise of stability.

mod arch;
mod relocations;
mod runtime;
mod sections;
mod triples;

pub use arch::{Arch, Dialect, MachineRegister};
pub use relocations::{GotUse, RelocKind, TlsPart};
pub use runtime::{LongDouble, RuntimeLibrary};
pub use sections::{SectionFlags, SectionKind, SymbolType};

/// All that a target triple decides.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub struct Platform {
    pub arch: Arch,
    pub format: ObjectFormat,
    pub abi: AbiName,
    pub library: RuntimeLibrary,
    /// Where the stack protector finds its canary, unless the module says otherwise.
    pub canary: Canary,
    pub tls: TlsScheme,
    /// The registers that the system keeps for itself, which are never allocated.
    pub reserved: &'static [MachineRegister],
    /// How much of the stack below the stack pointer is safe from signal handlers.
    pub red_zone_bytes: u32,
    /// The smallest guard page below a stack, which a stack probe must not step over.
    pub guard_page_bytes: u32,
    /// A stack grows only if its pages are touched in order, so every large frame needs probes.
    pub requires_probes: bool,
    pub unwinding: UnwindFormat,
    /// The oldest release of the system that the code is for, if objects record that.
    pub minimum_release: Option<[u8; 3]>,
}

#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub enum ObjectFormat {
    Elf,
    Coff,
    MachO,
}

impl ObjectFormat {
    /// What an object puts in front of a name of C's.
    pub fn symbol_prefix(self) -> &'static [u8] {
        match self {
            ObjectFormat::Elf | ObjectFormat::Coff => b"",
            ObjectFormat::MachO => b"_",
        }
    }
}

/// A family of calling conventions. A back end has the rules of those for its architecture.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub enum AbiName {
    SystemV,
    Win64,
    Aapcs64,
    AppleArm64,
}

#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub enum Canary {
    /// In the variable `__stack_chk_guard`.
    Global,
    /// At this offset from the thread pointer.
    ThreadBlock { offset: i32 },
    /// Microsoft's `__security_cookie`, which graver doesn't check.
    Cookie,
}

/// How code finds a thread-local variable whose place is not known until its module has been loaded.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub enum TlsScheme {
    /// It calls `__tls_get_addr`, by the C convention.
    GetAddress,
    /// It calls the routine in the variable's TLS descriptor, which preserves nearly all registers and gives an offset
    /// from the thread pointer.
    Descriptors,
    /// The same, but the routine gives the address, and there is no other way.
    Thunks,
    /// It looks up its module's block in the thread's array, by `_tls_index`. There is no other way.
    Index,
}

/// How the system's unwinder is told about frames. That decides which frames there can be.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub enum UnwindFormat {
    /// DWARF's call frame information, which describes any frame at any instruction.
    Dwarf,
    /// Apple's compact unwind: one word for a frame of the usual shape, and DWARF for any other.
    Compact,
    /// Windows' unwind codes, which describe one prologue at the entry. Epilogues are recognized by their instructions.
    Prologue,
}

impl Platform {
    /// Linux, with glibc or musl.
    pub const fn linux(arch: Arch) -> Platform {
        let (abi, canary, tls, red_zone_bytes) = match arch {
            Arch::X86_64 => (AbiName::SystemV, Canary::ThreadBlock { offset: 0x28 }, TlsScheme::GetAddress, 128),
            Arch::Aarch64 => (AbiName::Aapcs64, Canary::Global, TlsScheme::Descriptors, 0),
        };
        Platform {
            arch,
            format: ObjectFormat::Elf,
            abi,
            library: RuntimeLibrary::Linux,
            canary,
            tls,
            reserved: &[],
            red_zone_bytes,
            guard_page_bytes: 4096,
            requires_probes: false,
            unwinding: UnwindFormat::Dwarf,
            minimum_release: None,
        }
    }

    const fn windows(library: RuntimeLibrary) -> Platform {
        Platform {
            arch: Arch::X86_64,
            format: ObjectFormat::Coff,
            abi: AbiName::Win64,
            library,
            canary: if matches!(library, RuntimeLibrary::Msvc) { Canary::Cookie } else { Canary::Global },
            tls: TlsScheme::Index,
            reserved: &[],
            red_zone_bytes: 0,
            guard_page_bytes: 4096,
            requires_probes: true,
            unwinding: UnwindFormat::Prologue,
            minimum_release: None,
        }
    }

    const fn macos(arch: Arch, minimum_release: [u8; 3]) -> Platform {
        let (abi, reserved): (_, &[MachineRegister]) = match arch {
            Arch::X86_64 => (AbiName::SystemV, &[]),
            Arch::Aarch64 => (AbiName::AppleArm64, &[MachineRegister::General(18)]),
        };
        Platform {
            arch,
            format: ObjectFormat::MachO,
            abi,
            library: RuntimeLibrary::Apple,
            canary: Canary::Global,
            tls: TlsScheme::Thunks,
            reserved,
            red_zone_bytes: 128,
            guard_page_bytes: 4096,
            requires_probes: false,
            unwinding: UnwindFormat::Compact,
            minimum_release: Some(minimum_release),
        }
    }

    /// For code that graver links itself. Its linker knows only ELF's sections, names and ways to thread-local variables.
    pub fn in_memory(self) -> Platform {
        let Platform { format, tls, .. } = Platform::linux(self.arch);
        let unwinding = if self.unwinding == UnwindFormat::Compact { UnwindFormat::Dwarf } else { self.unwinding };
        Platform { format, tls, unwinding, ..self }
    }

    /// Whether code for the two can be part of one program.
    pub fn is_compatible_with(self, other: Platform) -> bool {
        self == Platform { minimum_release: self.minimum_release, tls: self.tls, ..other }
    }

    /// For messages.
    pub fn system_name(&self) -> &'static str {
        match self.library {
            RuntimeLibrary::Linux => "Linux",
            RuntimeLibrary::MinGw | RuntimeLibrary::Msvc => "Windows",
            RuntimeLibrary::Apple => "macOS",
        }
    }
}

impl std::fmt::Display for Platform {
    fn fmt(&self, out: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(out, "{} {}", self.arch.name(), self.system_name())
    }
}
