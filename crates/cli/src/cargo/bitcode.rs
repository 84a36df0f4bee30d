//! Compiles the bitcode that rustc has written in place of an object, alone or in an archive.

use std::path::Path;

use graver_driver::{ErrorKind, Input, Session, Settings, Source};
use graver_llvm::is_bitcode;
use graver_opt::Level;
use graver_platform::ObjectFormat;

use crate::files::InputFile;
use crate::profile::{ProfileFiles, ProfileRequest};
use crate::{Result, archive, error, lto, say};

/// Smaller bitcode is done before another thread would have started.
const BYTES_FOR_EACH_THREAD: usize = 100_000;

/// What rustc's options ask of a crate's code.
pub struct CodeRequest {
    pub opt_level: String,
    pub has_lto: bool,
    pub profile: ProfileFiles,
}

pub struct BitcodeCompiler {
    recipe: lto::Recipe,
    has_lto: bool,
    profile: ProfileRequest,
    jobserver: Option<jobserver::Client>,
}

impl BitcodeCompiler {
    #[expect(unsafe_code)]
    pub fn new(request: &CodeRequest) -> Result<BitcodeCompiler> {
        let level = match &*request.opt_level {
            "0" => Level::O0,
            "1" => Level::O1,
            "3" => Level::O3,
            // For `s` and `z`, rustc has given each function `optsize` or `minsize`.
            _ => Level::O2,
        };
        // SAFETY: The descriptors that the environment names were inherited, so nothing else here owns them. They are
        // checked to be pipes, and this process has no other pipe open.
        let jobserver = unsafe { jobserver::Client::from_env_ext(true) }.client.ok();
        // As rustc has it, so that the linker drops what a program doesn't use of a library.
        let layout = graver_object::Options { function_sections: true, data_sections: true, ..Default::default() };
        let recipe = lto::Recipe { level, layout, uses_tls_descriptors: false, profile: request.profile.clone() };
        Ok(BitcodeCompiler { recipe, has_lto: request.has_lto, profile: request.profile.open()?, jobserver })
    }

    /// The object for a file of bitcode, or the archive with an object for each member of bitcode. `None` if there is
    /// no bitcode.
    pub fn compile_file(&self, path: &Path) -> Result<Option<Vec<u8>>> {
        let file = InputFile::open(path)?;
        if is_bitcode(file.bytes()) {
            return self.compile(file.source()).map(Some);
        }
        if !archive::is_archive(file.bytes()) {
            return Ok(None);
        }
        let mut members = archive::members(path, file.bytes())?;
        if !members.iter().any(|member| is_bitcode(&member.bytes)) {
            return Ok(None);
        }
        for member in members.iter_mut().filter(|member| is_bitcode(&member.bytes)) {
            member.bytes = self.compile(Source { name: &member.name, bytes: &member.bytes })?.into();
        }
        archive::write(path, &members).map(Some)
    }

    /// One thread is this process's own; each other takes a token that cargo has to spare.
    pub fn spare_tokens(&self, most: usize) -> Vec<jobserver::Acquired> {
        std::iter::from_fn(|| self.jobserver.as_ref()?.try_acquire().ok()?).take(most).collect()
    }

    fn compile(&self, source: Source) -> Result<Vec<u8>> {
        let tokens = self.spare_tokens(source.bytes.len() / BYTES_FOR_EACH_THREAD);
        let mut session = Session::new(Settings {
            level: self.recipe.level,
            threads: 1 + tokens.len(),
            layout: self.recipe.layout,
            profiling: self.profile.profiling(),
            ..Settings::default()
        });
        let mut compiled = session.compile(Input::Source(source.bytes)).map_err(|failure| failure.locate(source))?;
        drop(tokens);
        // Only the command of a linker for ELF is understood.
        if compiled.platform.format != ObjectFormat::Elf {
            let message = format!("`cargo graver` for {} is not supported", compiled.platform.system_name());
            return Err(error(ErrorKind::Unsupported, message));
        }
        if let Some(note) = session.profile_note(&compiled.module) {
            say(format_args!("note: {note}"));
        }
        if self.has_lto {
            lto::embed(&mut compiled, &self.recipe, source.bytes).map_err(|failure| failure.locate(source))?;
        }
        let object = compiled.to_object().map_err(|failure| failure.locate(source))?;
        // The process is about to end.
        std::mem::forget(compiled);
        Ok(object)
    }
}
