//! The forms that a compiled module can take.

use graver_codegen::CodegenOptions;
use graver_ir::{Diagnostic, Loc, Module};
use graver_jit::{Details, Image, LinkError, Linker, Loaded};
use graver_object::{Attachment, ModuleCode, ObjectFile, OutputForm};
use graver_platform::{Platform, RuntimeLibrary};

use crate::failure::catching_panics;
use crate::system_assembler::assemble_module;
use crate::{Failure, targets};

pub struct Compiled {
    pub module: Module,
    pub code: ModuleCode,
    pub platform: Platform,
    pub attachments: Vec<Attachment>,
    pub(crate) layout: graver_object::Options,
    pub(crate) options: CodegenOptions,
}

impl Compiled {
    /// Calls `work` with the module's sections. Module-level assembly is not among them.
    fn laid_out<T>(
        &self,
        form: OutputForm,
        work: impl FnOnce(&ObjectFile) -> Result<T, Failure>,
    ) -> Result<T, Failure> {
        let options = graver_object::Options { form, ..self.layout };
        let write = |(): &mut ()| {
            let mut object = ObjectFile::new(&self.module, &self.code, self.platform, options)?;
            self.attachments.iter().for_each(|attachment| object.attach(attachment));
            work(&object)
        };
        catching_panics(&mut (), |()| "write", write)
    }

    /// Here and in what follows, the module must have been compiled for memory.
    pub fn link(&self, linker: &Linker) -> Result<Loaded<Image>, Failure> {
        self.link_by(|object, details| linker.link(object, details))
    }

    /// What [`crate::link_stored`] takes.
    pub fn to_stored(&self) -> Result<Vec<u8>, Failure> {
        if self.platform.library != RuntimeLibrary::Linux {
            let what = format_args!("for {}, stored code", self.platform.system_name());
            return Err(Diagnostic::unsupported(Loc::UNKNOWN, what).into());
        }
        let requirements = targets::requirements(&*targets::for_module(&self.module, &self.options)?, &self.module);
        self.link_by(|object, details| Ok(graver_jit::store(object, &details, &requirements)))
    }

    pub fn link_by<T>(&self, link: impl FnOnce(&ObjectFile, Details) -> Result<T, LinkError>) -> Result<T, Failure> {
        if self.module.has_assembly() {
            return Err(LinkError::Unsupported("module-level assembly".into()).into());
        }
        self.laid_out(OutputForm::Memory, |object| {
            link(object, Details::new(&self.module, &self.code)).map_err(|error| {
                let culprit = self.module.symbols.values().find(|symbol| Some(&*symbol.name) == error.symbol());
                let diagnostic = Diagnostic::new(culprit.map_or(Loc::UNKNOWN, |symbol| symbol.loc), error.to_string());
                Failure { diagnostic, ..error.into() }
            })
        })
    }

    pub fn to_object(&self) -> Result<Vec<u8>, Failure> {
        self.to_split_object().map(|(object, _)| object)
    }

    /// The object and, if its DWARF is split apart, the `.dwo` file.
    pub fn to_split_object(&self) -> Result<(Vec<u8>, Option<Vec<u8>>), Failure> {
        self.laid_out(OutputForm::File, |object| {
            let needs_assembler = self.module.has_assembly() || object.has_verbatim_statements();
            let bytes = if needs_assembler {
                assemble_module(object, self.layout.debug_compression)?
            } else {
                object.to_file()?
            };
            Ok((bytes, object.split_dwarf.clone()))
        })
    }
}

#[cfg(feature = "assembly")]
impl Compiled {
    /// A function's machine instructions, each with its label if it has one, and where it came from.
    pub fn listing(&self, function: graver_ir::SymbolId) -> Result<Vec<(Option<String>, String, Loc)>, Failure> {
        let origin = |offset| {
            let code = self.code[function].as_ref()?;
            let started = code.locations.partition_point(|&(start, _)| start <= offset);
            let &(_, loc) = code.locations[..started].last()?;
            Some(code.location_table.position(loc))
        };
        let rows = self.laid_out(OutputForm::File, |object| {
            Ok(object.listing(function, &mut *crate::disassembly::for_arch(self.platform.arch)))
        })?;
        Ok(rows.into_iter().map(|(offset, label, text)| (label, text, origin(offset).unwrap_or_default())).collect())
    }

    pub fn to_assembly(&self) -> Result<Vec<u8>, Failure> {
        self.laid_out(OutputForm::Assembly, |object| {
            Ok(object.to_assembly(Some(&mut *crate::disassembly::for_arch(self.platform.arch)))?)
        })
    }
}
