//! Compiles the bitcode that rustc has written in place of an object, alone or in an archive.

use std::io::Cursor;
use std::path::{Path, PathBuf};

use ar_archive_writer::{ArchiveKind, DEFAULT_OBJECT_READER, NewArchiveMember, write_archive_to_stream};
use graver_driver::{ErrorKind, Input, Session, Settings, Source};
use graver_llvm::is_bitcode;
use graver_opt::Level;
use object::read::archive::ArchiveFile;

use crate::files::InputFile;
use crate::profile::ProfileRequest;
use crate::{Result, error, say};

/// Smaller bitcode is done before another thread would have started.
const BYTES_FOR_EACH_THREAD: usize = 100_000;

/// What rustc's options ask of a crate's code.
pub struct CodeRequest {
    pub opt_level: String,
    pub profile_generate: Option<PathBuf>,
    pub profile_use: Option<PathBuf>,
}

pub struct BitcodeCompiler {
    level: Level,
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
        let profile = ProfileRequest::new(request.profile_generate.as_deref(), request.profile_use.as_deref())?;
        Ok(BitcodeCompiler { level, profile, jobserver })
    }

    /// The object for a file of bitcode, or the archive with an object for each member of bitcode. `None` if there is
    /// no bitcode.
    pub fn compile_file(&self, path: &Path) -> Result<Option<Vec<u8>>> {
        let file = InputFile::open(path)?;
        if is_bitcode(file.bytes()) {
            return self.compile(file.source()).map(Some);
        }
        if !file.bytes().starts_with(&object::archive::MAGIC) {
            return Ok(None);
        }
        let damaged = |cause| error(ErrorKind::Invalid, format!("cannot read `{}`: {cause}", path.display()));
        let mut members = Vec::new();
        let mut has_bitcode = false;
        for member in ArchiveFile::parse(file.bytes()).map_err(damaged)?.members() {
            let member = member.map_err(damaged)?;
            let name = String::from_utf8_lossy(member.name()).into_owned();
            let bytes = member.data(file.bytes()).map_err(damaged)?;
            has_bitcode |= is_bitcode(bytes);
            members.push(if is_bitcode(bytes) {
                NewArchiveMember::new(self.compile(Source { name: &name, bytes })?, &DEFAULT_OBJECT_READER, name)
            } else {
                NewArchiveMember::new(bytes, &DEFAULT_OBJECT_READER, name)
            });
        }
        if !has_bitcode {
            return Ok(None);
        }
        let mut archive = Cursor::new(Vec::new());
        write_archive_to_stream(&mut archive, &members, ArchiveKind::Gnu, false, None)
            .map_err(|cause| error(ErrorKind::System, format!("cannot write `{}`: {cause}", path.display())))?;
        Ok(Some(archive.into_inner()))
    }

    fn compile(&self, source: Source) -> Result<Vec<u8>> {
        // One thread is this process's own; each other takes a token that cargo has to spare.
        let spare_token = || self.jobserver.as_ref()?.try_acquire().ok()?;
        let tokens: Vec<_> = std::iter::from_fn(spare_token).take(source.bytes.len() / BYTES_FOR_EACH_THREAD).collect();
        // As rustc has it, so that the linker drops what a program doesn't use of a library.
        let layout = graver_object::Options { function_sections: true, data_sections: true, ..Default::default() };
        let mut session = Session::new(Settings {
            level: self.level,
            threads: 1 + tokens.len(),
            layout,
            profiling: self.profile.profiling(),
            ..Settings::default()
        });
        let compiled = session.compile(Input::Source(source.bytes)).map_err(|failure| failure.locate(source))?;
        drop(tokens);
        if let Some(note) = session.profile_note(&compiled.module) {
            say(format_args!("note: {note}"));
        }
        let object = compiled.to_elf().map_err(|failure| failure.locate(source))?;
        // The process is about to end.
        std::mem::forget(compiled);
        Ok(object)
    }
}
