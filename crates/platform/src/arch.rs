//! The architectures, and the few facts about each that are needed outside its back end.

#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub enum Arch {
    X86_64,
    Aarch64,
}

/// A register, by the number with which instructions encode it.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub enum MachineRegister {
    General(u8),
    Vector(u8),
}

/// What a reader of text for the GNU assembler must know of the architecture.
#[derive(Debug)]
pub struct Dialect {
    /// Starts a comment anywhere in a line.
    pub line_comment: &'static str,
    /// The directives that change how later instructions are read.
    pub mode_directives: &'static [&'static str],
    /// Undoes all of those.
    pub initial_modes: &'static str,
    /// Undoes a choice of processor, if a directive can.
    pub initial_processor: &'static str,
    /// If `=value` asks for a literal pool, the mnemonic that jumps over one.
    pub jump_over_pool: Option<&'static str>,
    /// Whether `.req` gives a register another name.
    pub has_register_aliases: bool,
}

impl Arch {
    /// As a triple starts.
    pub fn name(self) -> &'static str {
        match self {
            Arch::X86_64 => "x86_64",
            Arch::Aarch64 => "aarch64",
        }
    }

    pub fn dialect(self) -> &'static Dialect {
        match self {
            Arch::X86_64 => &Dialect {
                line_comment: "#",
                mode_directives: &[".att_syntax", ".intel_syntax", ".code16", ".code32", ".code64"],
                initial_modes: ".att_syntax prefix\n.code64\n",
                initial_processor: ".arch default\n",
                jump_over_pool: None,
                has_register_aliases: false,
            },
            Arch::Aarch64 => &Dialect {
                line_comment: "//",
                mode_directives: &[],
                initial_modes: "",
                initial_processor: "",
                jump_over_pool: Some("b"),
                has_register_aliases: true,
            },
        }
    }

    /// A register's number in DWARF, and in LLVM's stack maps.
    #[inline]
    pub fn dwarf_number(self, register: MachineRegister) -> u16 {
        const X86_64_GENERAL: [u16; 16] = [0, 2, 1, 3, 7, 6, 4, 5, 8, 9, 10, 11, 12, 13, 14, 15];
        match (self, register) {
            (Arch::X86_64, MachineRegister::General(number)) => X86_64_GENERAL[usize::from(number)],
            (Arch::X86_64, MachineRegister::Vector(number @ ..16)) => 17 + u16::from(number),
            (Arch::X86_64, MachineRegister::Vector(number)) => 67 + u16::from(number - 16),
            (Arch::Aarch64, MachineRegister::General(number)) => u16::from(number),
            (Arch::Aarch64, MachineRegister::Vector(number)) => 64 + u16::from(number),
        }
    }
}
