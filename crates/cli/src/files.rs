//! Input and output, where `-` is the standard stream.

use std::fs::{self, File};
use std::io::{self, Read, Write};
use std::path::Path;

use graver_driver::{Error, ErrorKind, Failure, Source};
use memmap2::Mmap;

use crate::system::DeferredSignals;
use crate::{Result, error};

pub struct InputFile {
    name: String,
    contents: FileBytes,
}

enum FileBytes {
    Mapped(Mmap),
    Owned(Vec<u8>),
}

impl InputFile {
    pub fn open(path: &Path) -> Result<InputFile> {
        let name = if path == "-" { "<stdin>".into() } else { path.display().to_string() };
        let contents = if path == "-" { read_all(io::stdin()) } else { File::open(path).and_then(map_or_read) };
        let contents = contents.map_err(|cause| error(ErrorKind::System, format!("cannot read `{name}`: {cause}")))?;
        Ok(InputFile { name, contents })
    }

    pub fn bytes(&self) -> &[u8] {
        match &self.contents {
            FileBytes::Mapped(map) => map,
            FileBytes::Owned(bytes) => bytes,
        }
    }

    pub fn source(&self) -> Source<'_> {
        Source { name: &self.name, bytes: self.bytes() }
    }

    /// Gives a mapping's pages back to the system's cache. The bytes can still be read.
    #[cfg_attr(unix, expect(unsafe_code))]
    pub fn release(&self) {
        #[cfg(unix)]
        if let FileBytes::Mapped(map) = &self.contents {
            // SAFETY: The mapping is read-only, so its pages come back from the file as they were.
            _ = unsafe { map.unchecked_advise(memmap2::UncheckedAdvice::DontNeed) };
        }
    }

    /// For `map_err`.
    pub fn blame(&self) -> impl Fn(Failure) -> Error + '_ {
        |failure| failure.locate(self.source())
    }
}

/// Mapping saves a copy, and most of the page faults.
#[expect(unsafe_code)]
fn map_or_read(file: File) -> io::Result<FileBytes> {
    let metadata = file.metadata()?;
    if metadata.is_file() && metadata.len() > 0 {
        // SAFETY: As with other compilers and linkers, nobody may change the input while it is being compiled. Our own
        // output replaces a file, and never writes into it.
        if let Ok(map) = unsafe { Mmap::map(&file) } {
            return Ok(FileBytes::Mapped(map));
        }
    }
    read_all(file)
}

fn read_all(stream: impl Read) -> io::Result<FileBytes> {
    let mut bytes = Vec::new();
    // One byte more than the reader takes, so that it refuses an endless stream.
    stream.take(graver_llvm::limits::MAX_INPUT_SIZE as u64 + 1).read_to_end(&mut bytes)?;
    Ok(FileBytes::Owned(bytes))
}

/// For `map_err`.
pub fn no_room(cause: io::Error) -> Error {
    error(ErrorKind::System, format!("cannot write a temporary file: {cause}"))
}

/// A file is either replaced whole or left as it was.
pub fn write(path: &Path, bytes: &[u8]) -> Result {
    let outcome = if path == "-" { write_all(io::stdout(), bytes) } else { write_through_links(path, bytes) };
    outcome.map_err(|cause| error(ErrorKind::System, format!("cannot write `{}`: {cause}", path.display())))
}

fn write_all(mut stream: impl Write, bytes: &[u8]) -> io::Result<()> {
    stream.write_all(bytes)?;
    stream.flush()
}

/// Follows symbolic links one by one, since the last may dangle, or stand for an open file as `/dev/stdout` does.
fn write_through_links(path: &Path, bytes: &[u8]) -> io::Result<()> {
    const MAX_LINKS: usize = 40;
    let mut path = path.to_owned();
    for _ in 0..MAX_LINKS {
        let Ok(target) = fs::read_link(&path) else {
            let is_device_or_pipe = fs::metadata(&path).is_ok_and(|metadata| !metadata.is_file());
            return if is_device_or_pipe { fs::write(path, bytes) } else { replace(&path, bytes) };
        };
        let folder = fs::canonicalize(folder_of(&path))?;
        if folder.starts_with("/proc") && folder.ends_with("fd") {
            let is_ours = folder.starts_with(format!("/proc/{}", std::process::id()));
            return match path.file_name().and_then(|name| name.to_str()) {
                Some("1") if is_ours => write_all(io::stdout(), bytes),
                Some("2") if is_ours => write_all(io::stderr(), bytes),
                _ => write_all(File::options().append(true).open(path)?, bytes),
            };
        }
        path = folder.join(target);
    }
    Err(io::Error::other("Too many levels of symbolic links"))
}

fn folder_of(path: &Path) -> &Path {
    path.parent().filter(|folder| !folder.as_os_str().is_empty()).unwrap_or(".".as_ref())
}

fn replace(path: &Path, bytes: &[u8]) -> io::Result<()> {
    let _undisturbed = DeferredSignals::new();
    // Opened so, the draft has the permissions of any new file, and an error doesn't name it.
    let create = |draft: &Path| File::options().write(true).create_new(true).open(draft);
    let mut draft = tempfile::Builder::new().prefix(".graver").make_in(folder_of(path), create)?;
    draft.as_file_mut().write_all(bytes)?;
    draft.persist(path)?;
    Ok(())
}
