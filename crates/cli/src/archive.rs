//! Static libraries.

use std::borrow::Cow;
use std::io::Cursor;
use std::path::Path;

use ar_archive_writer::{ArchiveKind, DEFAULT_OBJECT_READER, NewArchiveMember, write_archive_to_stream};
use graver_driver::ErrorKind;
use object::archive::{MAGIC, THIN_MAGIC};
use object::read::archive::ArchiveFile;

use crate::files::InputFile;
use crate::{Result, error};

pub struct Member<'a> {
    pub name: String,
    pub bytes: Cow<'a, [u8]>,
}

pub fn is_archive(bytes: &[u8]) -> bool {
    bytes.starts_with(&MAGIC) || bytes.starts_with(&THIN_MAGIC)
}

/// `bytes` are those of the file at `path`.
pub fn members<'a>(path: &Path, bytes: &'a [u8]) -> Result<Vec<Member<'a>>> {
    let damaged = |cause| error(ErrorKind::Invalid, format!("cannot read `{}`: {cause}", path.display()));
    let mut members = Vec::new();
    for member in ArchiveFile::parse(bytes).map_err(damaged)?.members() {
        let member = member.map_err(damaged)?;
        let name = String::from_utf8_lossy(member.name()).into_owned();
        let bytes = match member.is_thin() {
            true => InputFile::open(&path.with_file_name(&name))?.bytes().to_vec().into(),
            false => member.data(bytes).map_err(damaged)?.into(),
        };
        members.push(Member { name, bytes });
    }
    Ok(members)
}

/// An archive with an index, for the file at `path`.
pub fn write<'m>(path: &Path, members: impl IntoIterator<Item = &'m Member<'m>>) -> Result<Vec<u8>> {
    let new = |member: &'m Member| NewArchiveMember::new(&*member.bytes, &DEFAULT_OBJECT_READER, member.name.clone());
    let members: Vec<NewArchiveMember> = members.into_iter().map(new).collect();
    let mut archive = Cursor::new(Vec::new());
    write_archive_to_stream(&mut archive, &members, ArchiveKind::Gnu, false, None)
        .map_err(|cause| error(ErrorKind::System, format!("cannot write `{}`: {cause}", path.display())))?;
    Ok(archive.into_inner())
}
