//! The bitstream container: nested blocks of records, whose fields abbreviations may compress.
//!
//! A block states its length, so a reader hands out a nested block unopened and steps over it. Reading past the end
//! gives zeros, which end a block in the wrong place: one check there covers all truncation.

use graver_ir::{Diagnostic, Loc};

use super::codes::block;
use super::malformed;
use crate::import::Result;

/// A record needs no bits for a literal, so without a limit a small file could hold huge ones.
const MAX_ABBREVIATION: u64 = 64;

#[derive(Clone, Copy)]
pub struct BitReader<'s> {
    bytes: &'s [u8],
    position: usize,
}

impl<'s> BitReader<'s> {
    pub fn new(bytes: &'s [u8]) -> BitReader<'s> {
        BitReader { bytes, position: 0 }
    }

    /// At least the next 57 bits.
    #[inline(always)]
    fn peek(&self) -> u64 {
        let start = self.position / 8;
        let word = match self.bytes.get(start..start + 8) {
            Some(bytes) => u64::from_le_bytes(bytes.try_into().expect("eight bytes")),
            None => last_word(self.bytes, start),
        };
        word >> (self.position % 8)
    }

    /// `width` is at most 32.
    #[inline(always)]
    fn fixed(&mut self, width: u32) -> u64 {
        let value = self.peek() & ((1 << width) - 1);
        self.position += width as usize;
        value
    }

    /// A VBR number: chunks of `width` bits, from 2 to 32, whose top bit says that another follows.
    #[inline(always)]
    pub fn variable(&mut self, width: u32) -> u64 {
        let more = 1 << (width - 1);
        let mut chunk = self.fixed(width);
        if chunk < more {
            return chunk;
        }
        let mut value = chunk & (more - 1);
        let mut shift = 0;
        while chunk & more != 0 && shift < 64 {
            chunk = self.fixed(width);
            shift += width - 1;
            value |= (chunk & (more - 1)).wrapping_shl(shift);
        }
        value
    }

    #[inline(always)]
    fn field(&mut self, encoding: AbbrevEncoding) -> u64 {
        const CHARACTERS: &[u8; 64] = b"abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789._";
        match encoding {
            AbbrevEncoding::Literal(value) => value,
            AbbrevEncoding::Fixed(width) => self.fixed(width),
            AbbrevEncoding::Variable(width) => self.variable(width),
            AbbrevEncoding::Character => CHARACTERS[self.fixed(6) as usize].into(),
        }
    }

    fn align(&mut self) {
        self.position = self.position.next_multiple_of(32);
    }
}

#[cold]
fn last_word(bytes: &[u8], start: usize) -> u64 {
    bytes.get(start..).unwrap_or_default().iter().rev().fold(0, |word, &byte| word << 8 | u64::from(byte))
}

#[derive(Clone, Copy)]
enum AbbrevEncoding {
    Literal(u64),
    Fixed(u32),
    Variable(u32),
    Character,
}

enum AbbreviationTail {
    None,
    Array(AbbrevEncoding),
    Blob,
    /// An array or a blob is not at the end. That is an error only once a record has this abbreviation.
    Misplaced,
}

struct Abbreviation {
    code: AbbrevEncoding,
    fields: Vec<AbbrevEncoding>,
    tail: AbbreviationTail,
}

/// Where a block lies, in bits.
#[derive(Clone, Copy, Default)]
pub struct BlockExtent {
    pub id: u64,
    id_width: u32,
    start: usize,
    end: usize,
}

impl BlockExtent {
    pub fn bits(self) -> usize {
        self.end - self.start
    }

    pub fn loc(self) -> Loc {
        Loc::at(self.start / 8)
    }
}

pub enum StreamEntry {
    /// Its code. The fields are in the buffer.
    Record(u64),
    Block(BlockExtent),
    End,
}

/// A file, and the abbreviations that it declares for all blocks of a kind.
pub struct Bitstream<'s> {
    bytes: &'s [u8],
    /// Where each BLOCKINFO block starts, and what it declares. That holds from there until the next.
    shared: Vec<(usize, [Vec<Abbreviation>; block::COUNT])>,
}

impl<'s> Bitstream<'s> {
    pub fn new(bytes: &'s [u8]) -> Bitstream<'s> {
        Bitstream { bytes, shared: Default::default() }
    }

    /// The outermost blocks.
    pub fn top_level(&self) -> impl Iterator<Item = Result<BlockExtent>> {
        let mut file = self.open(BlockExtent { id: u64::MAX, id_width: 2, start: 32, end: 8 * self.bytes.len() });
        // Padding may follow them.
        std::iter::from_fn(move || if file.bits.fixed(2) == ENTER_BLOCK { Some(file.nested()) } else { None })
    }

    pub fn open(&self, extent: BlockExtent) -> BlockReader<'_, 's> {
        let earlier = &self.shared[..self.shared.partition_point(|&(start, _)| start < extent.start)];
        BlockReader {
            bits: BitReader { bytes: self.bytes, position: extent.start },
            extent,
            record_start: extent.start,
            shared: earlier.last().and_then(|(_, lists)| lists.get(extent.id as usize)).map_or(&[], Vec::as_slice),
            own: Vec::new(),
            blob: &[],
        }
    }

    /// Reads the next BLOCKINFO block.
    pub fn take_block_info(&mut self, extent: BlockExtent) -> Result<()> {
        let blank = Bitstream::new(self.bytes);
        let mut reader = blank.open(extent);
        let mut fields = Vec::new();
        let mut subject = u64::MAX;
        let mut lists: [Vec<Abbreviation>; block::COUNT] = Default::default();
        loop {
            let entry = reader.next(&mut fields)?;
            let defined = reader.own.drain(..);
            if let Some(list) = lists.get_mut(subject as usize) {
                list.extend(defined);
            }
            match (entry, &fields[..]) {
                (StreamEntry::End, _) => break,
                (StreamEntry::Record(SET_SUBJECT), &[id]) => subject = id,
                _ => {}
            }
        }
        self.shared.push((extent.start, lists));
        Ok(())
    }
}

const END_BLOCK: u64 = 0;
const ENTER_BLOCK: u64 = 1;
const DEFINE_ABBREVIATION: u64 = 2;
const UNABBREVIATED: u64 = 3;
const SET_SUBJECT: u64 = 1;

pub struct BlockReader<'a, 's> {
    bits: BitReader<'s>,
    extent: BlockExtent,
    record_start: usize,
    shared: &'a [Abbreviation],
    own: Vec<Abbreviation>,
    /// Of the last record that had one.
    pub blob: &'s [u8],
}

impl BlockReader<'_, '_> {
    /// Of the last entry.
    #[inline]
    pub fn loc(&self) -> Loc {
        Loc::at(self.record_start / 8)
    }

    #[cold]
    fn damaged(&self) -> Diagnostic {
        malformed(self.loc(), "a block is damaged or cut short")
    }

    /// The next record's code and fields, passing over nested blocks.
    #[inline]
    pub fn next_record<'f>(&mut self, buffer: &'f mut Vec<u64>) -> Result<Option<(u64, RecordFields<'f>)>> {
        loop {
            match self.next(buffer)? {
                StreamEntry::Record(code) => return Ok(Some((code, RecordFields { rest: buffer, loc: self.loc() }))),
                StreamEntry::Block(_) => {}
                StreamEntry::End => return Ok(None),
            }
        }
    }

    #[inline(always)]
    pub fn next(&mut self, fields: &mut Vec<u64>) -> Result<StreamEntry> {
        fields.clear();
        loop {
            self.record_start = self.bits.position;
            if self.record_start >= self.extent.end {
                return Err(self.damaged());
            }
            match self.bits.fixed(self.extent.id_width) {
                END_BLOCK if self.bits.position.next_multiple_of(32) == self.extent.end => return Ok(StreamEntry::End),
                END_BLOCK => return Err(self.damaged()),
                ENTER_BLOCK => return self.nested().map(StreamEntry::Block),
                DEFINE_ABBREVIATION => self.define_abbreviation()?,
                UNABBREVIATED => {
                    let code = self.bits.variable(6);
                    self.array(AbbrevEncoding::Variable(6), fields)?;
                    return Ok(StreamEntry::Record(code));
                }
                id => return self.abbreviated((id - UNABBREVIATED - 1) as usize, fields).map(StreamEntry::Record),
            }
        }
    }

    fn nested(&mut self) -> Result<BlockExtent> {
        let id = self.bits.variable(8);
        let id_width = self.bits.variable(4);
        self.bits.align();
        let words = self.bits.fixed(32) as usize;
        let start = self.bits.position;
        self.bits.position += 32 * words;
        if self.bits.position > self.extent.end || !(2..=32).contains(&id_width) {
            return Err(self.damaged());
        }
        Ok(BlockExtent { id, id_width: id_width as u32, start, end: self.bits.position })
    }

    #[inline(always)]
    fn abbreviated(&mut self, index: usize, fields: &mut Vec<u64>) -> Result<u64> {
        let abbreviation = self.shared.get(index).or_else(|| self.own.get(index - self.shared.len()));
        let Some(abbreviation) = abbreviation else { return Err(self.damaged()) };
        let mut bits = self.bits;
        let code = bits.field(abbreviation.code);
        for &encoding in &abbreviation.fields {
            fields.push(bits.field(encoding));
        }
        self.bits = bits;
        match abbreviation.tail {
            AbbreviationTail::None => {}
            AbbreviationTail::Array(encoding) => self.array(encoding, fields)?,
            AbbreviationTail::Blob => self.take_blob()?,
            AbbreviationTail::Misplaced => return Err(self.damaged()),
        }
        Ok(code)
    }

    #[inline(always)]
    fn array(&mut self, encoding: AbbrevEncoding, fields: &mut Vec<u64>) -> Result<()> {
        let mut bits = self.bits;
        let length = bits.variable(6);
        if length > self.extent.end.saturating_sub(bits.position) as u64 {
            return Err(self.damaged());
        }
        match encoding {
            AbbrevEncoding::Variable(6) => {
                for _ in 0..length {
                    fields.push(bits.variable(6));
                }
            }
            _ => {
                for _ in 0..length {
                    fields.push(bits.field(encoding));
                }
            }
        }
        self.bits = bits;
        Ok(())
    }

    fn take_blob(&mut self) -> Result<()> {
        let length = self.bits.variable(6) as usize;
        self.bits.align();
        let rest = self.bits.bytes.get(self.bits.position / 8..self.extent.end / 8);
        self.blob = rest.and_then(|rest| rest.get(..length)).ok_or_else(|| self.damaged())?;
        self.bits.position += 8 * length;
        self.bits.align();
        Ok(())
    }

    #[cold]
    fn define_abbreviation(&mut self) -> Result<()> {
        const ARRAY: u64 = 3;
        const BLOB: u64 = 5;
        let count = self.bits.variable(5);
        let mut fields = Vec::new();
        let mut tail = AbbreviationTail::None;
        for remaining in (0..count.min(MAX_ABBREVIATION)).rev() {
            let is_sound = !matches!(tail, AbbreviationTail::Misplaced);
            match (self.encoding(), remaining) {
                (Ok(encoding), _) => fields.push(encoding),
                (Err(BLOB), 0) if is_sound => tail = AbbreviationTail::Blob,
                (Err(ARRAY), 1) if is_sound => {
                    let element = self.encoding().ok().filter(|element| !matches!(element, AbbrevEncoding::Literal(_)));
                    tail = AbbreviationTail::Array(element.ok_or_else(|| self.damaged())?);
                    break;
                }
                (Err(ARRAY | BLOB), _) => tail = AbbreviationTail::Misplaced,
                _ => return Err(self.damaged()),
            }
        }
        if fields.is_empty() || count > MAX_ABBREVIATION {
            return Err(self.damaged());
        }
        self.own.push(Abbreviation { code: fields.remove(0), fields, tail });
        Ok(())
    }

    /// The encoding of a single field, or else the number of what came.
    fn encoding(&mut self) -> Result<AbbrevEncoding, u64> {
        if self.bits.fixed(1) == 1 {
            return Ok(AbbrevEncoding::Literal(self.bits.variable(8)));
        }
        const FIXED: u64 = 1;
        const VARIABLE: u64 = 2;
        const CHARACTER: u64 = 4;
        match self.bits.fixed(3) {
            kind @ (FIXED | VARIABLE) => match (kind, self.bits.variable(5)) {
                (_, 0) => Ok(AbbrevEncoding::Literal(0)),
                (FIXED, width @ ..=32) => Ok(AbbrevEncoding::Fixed(width as u32)),
                (_, width @ 2..=32) => Ok(AbbrevEncoding::Variable(width as u32)),
                _ => Err(kind),
            },
            CHARACTER => Ok(AbbrevEncoding::Character),
            kind => Err(kind),
        }
    }
}

/// The fields of a record that have not been taken yet.
#[derive(Clone, Copy)]
pub struct RecordFields<'f> {
    pub rest: &'f [u64],
    pub loc: Loc,
}

impl<'f> RecordFields<'f> {
    #[inline(always)]
    pub fn next(&mut self) -> Result<u64> {
        self.take().map(|[field]| field)
    }

    #[inline(always)]
    pub fn take<const N: usize>(&mut self) -> Result<[u64; N]> {
        let Some((first, rest)) = self.rest.split_first_chunk() else { return Err(self.too_short()) };
        self.rest = rest;
        Ok(*first)
    }

    pub fn take_slice(&mut self, count: u64) -> Result<&'f [u64]> {
        self.rest.split_off(..count as usize).ok_or_else(|| self.too_short())
    }

    /// Fields that a writer may leave out when they are zero.
    #[inline(always)]
    pub fn optional<const N: usize>(&mut self) -> [u64; N] {
        std::array::from_fn(|_| self.rest.split_off_first().copied().unwrap_or(0))
    }

    #[cold]
    fn too_short(&self) -> Diagnostic {
        malformed(self.loc, "a record is too short")
    }

    #[cold]
    pub fn invalid(&self, what: &str) -> Diagnostic {
        malformed(self.loc, &format!("a record has an invalid {what}"))
    }
}

/// Fields that are characters.
pub fn text(fields: &[u64]) -> Vec<u8> {
    fields.iter().map(|&field| field as u8).collect()
}

/// The sign is in the lowest bit.
#[inline]
pub fn signed(field: u64) -> i64 {
    match field {
        1 => i64::MIN,
        _ if field & 1 == 1 => -((field >> 1) as i64),
        _ => (field >> 1) as i64,
    }
}
