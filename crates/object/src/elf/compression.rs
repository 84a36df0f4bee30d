//! Compressed debug sections.

use ruzstd::encoding::{CompressionLevel, compress_to_vec};

use crate::layout::Compression;
use crate::model::Section;

/// The contents of a section with `SHF_COMPRESSED`, if that makes it smaller.
pub(crate) fn compressed(section: &Section, compression: Compression) -> Option<Vec<u8>> {
    const ELFCOMPRESS_ZLIB: u64 = 1;
    const ELFCOMPRESS_ZSTD: u64 = 2;
    const ZLIB_LEVEL: u8 = 3;
    let (format, stream) = match compression {
        Compression::Zlib => (ELFCOMPRESS_ZLIB, miniz_oxide::deflate::compress_to_vec_zlib(&section.bytes, ZLIB_LEVEL)),
        Compression::Zstd => (ELFCOMPRESS_ZSTD, compress_to_vec(&section.bytes[..], CompressionLevel::Fastest)),
    };
    let header = [format, section.size, section.align.bytes()].map(u64::to_le_bytes);
    let contents = [header.as_flattened(), &stream].concat();
    (contents.len() < section.bytes.len()).then_some(contents)
}
