//! The sections that tell linkers, loaders and other tools about the code.

use gimli::leb128::write::Leb128;
use graver_codegen::CompiledFunction;
use graver_ir::{Align, Diagnostic, Loc, Module, Protections, SymbolId};
use graver_platform::{Arch, SectionFlags, SectionKind};

use crate::layout::ObjectBuilder;
use crate::model::SectionId;

/// The property in `.note.gnu.property` that claims protections, and the bit of each.
fn protection_property(arch: Arch) -> (u32, &'static [(Protections, u32)]) {
    const GNU_PROPERTY_X86_FEATURE_1_AND: u32 = 0xc000_0002;
    const GNU_PROPERTY_AARCH64_FEATURE_1_AND: u32 = 0xc000_0000;
    match arch {
        Arch::X86_64 => {
            (GNU_PROPERTY_X86_FEATURE_1_AND, &[(Protections::BRANCH_TARGETS, 1), (Protections::SHADOW_STACK, 2)])
        }
        Arch::Aarch64 => (
            GNU_PROPERTY_AARCH64_FEATURE_1_AND,
            &[(Protections::BRANCH_TARGETS, 1), (Protections::SIGNED_RETURNS, 2), (Protections::SHADOW_STACK, 4)],
        ),
    }
}

/// The compilers that made the object: the front ends, and graver.
pub(crate) fn producers(module: &Module) -> Vec<Box<[u8]>> {
    const GRAVER: &str = concat!("graver version ", env!("CARGO_PKG_VERSION"));
    module.producers.iter().cloned().chain([GRAVER.as_bytes().into()]).collect()
}

impl ObjectBuilder<'_> {
    pub fn place_notes(&mut self) -> Result<(), Diagnostic> {
        let module = self.module;
        self.object.producers = self.place_strings(".comment", SectionKind::Bytes, b"\0", &producers(module))?;
        self.place_strings(".GCC.command.line", SectionKind::Bytes, b"\0", &module.command_lines)?;
        self.place_strings(".deplibs", SectionKind::Libraries, b"", &module.dependent_libraries)?;
        self.place_property_note()
    }

    fn place_strings(
        &mut self,
        name: &str,
        kind: SectionKind,
        opening: &[u8],
        strings: &[Box<[u8]>],
    ) -> Result<Option<SectionId>, Diagnostic> {
        if strings.is_empty() {
            return Ok(None);
        }
        let bytes = [opening, &strings.join(&0), b"\0"].concat();
        let section = self.object.add_section(name.into(), kind, SectionFlags::STRINGS, None);
        self.append(section, &bytes, bytes.len() as u64, Align::BYTE, Loc::UNKNOWN)?;
        Ok(Some(section))
    }

    /// A program gets a protection only if all its objects claim it here.
    fn place_property_note(&mut self) -> Result<(), Diagnostic> {
        let (property_type, feature_bits) = protection_property(self.object.platform.arch);
        let mut features = 0;
        for protection in self.module.options.protections {
            let Some(&(_, bit)) = feature_bits.iter().find(|(known, _)| *known == protection) else {
                return Err(Diagnostic::unsupported(Loc::UNKNOWN, "signing return addresses on this target"));
            };
            features |= bit;
        }
        if features == 0 {
            return Ok(());
        }
        const NT_GNU_PROPERTY_TYPE_0: u32 = 5;
        let owner = u32::from_le_bytes(*b"GNU\0");
        // Its type, the size of its value, the value, and padding to eight bytes.
        let property = [property_type, 4, features, 0];
        let header = [size_of_val(&owner) as u32, size_of_val(&property) as u32, NT_GNU_PROPERTY_TYPE_0, owner];
        let bytes: Vec<u8> = header.into_iter().chain(property).flat_map(u32::to_le_bytes).collect();
        let section =
            self.object.add_section(".note.gnu.property".into(), SectionKind::Notes, SectionFlags::LOADED, None);
        self.append(section, &bytes, bytes.len() as u64, Align::new(8), Loc::UNKNOWN)?;
        Ok(())
    }

    /// Lists a function in the `.stack_sizes` that goes with its section, unless its frame has no fixed size.
    pub fn record_stack_size(
        &mut self,
        text: SectionId,
        start: SymbolId,
        function: &CompiledFunction,
    ) -> Result<(), Diagnostic> {
        if function.has_dynamic_frame {
            return Ok(());
        }
        let section = match self.stack_sizes.get(&text) {
            Some(&section) => section,
            None => {
                let group = self.object.sections[text].comdat;
                let section =
                    self.object.add_section(".stack_sizes".into(), SectionKind::Bytes, SectionFlags::empty(), group);
                self.object.sections[section].link = Some(text);
                self.stack_sizes.insert(text, section);
                section
            }
        };
        let entry = [&[0; 8], Leb128::unsigned(function.frame_bytes).bytes()].concat();
        let offset = self.append(section, &entry, entry.len() as u64, Align::BYTE, Loc::UNKNOWN)?;
        self.store_address(section, offset, start);
        Ok(())
    }
}
