//! Names, and tables keyed by them. Most names are small numbers, which index an array.

use std::borrow::Cow;
use std::hash::BuildHasher;

use hashbrown::HashTable;
use rustc_hash::{FxBuildHasher, FxHashMap};

use super::cursor::unescape;
use crate::import::{Span, shown};

/// A name as written, without its sigil and quotes.
#[derive(Clone, Copy)]
pub enum WrittenName<'s> {
    Number(u32),
    Plain(&'s [u8]),
    Escaped(&'s [u8]),
}

impl<'s> WrittenName<'s> {
    /// Empty for a number.
    #[inline]
    pub fn text(self) -> Cow<'s, [u8]> {
        match self {
            WrittenName::Number(_) => Cow::Borrowed(&[]),
            WrittenName::Plain(text) => Cow::Borrowed(text),
            WrittenName::Escaped(text) => {
                let mut bytes = Vec::new();
                unescape(text, &mut bytes);
                Cow::Owned(bytes)
            }
        }
    }
}

impl std::fmt::Display for WrittenName<'_> {
    fn fmt(&self, out: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            WrittenName::Number(number) => write!(out, "{number}"),
            WrittenName::Plain(text) | WrittenName::Escaped(text) => out.write_str(&shown(text)),
        }
    }
}

/// Maps every name to a `T`, which is the default until it is set.
#[derive(Default)]
pub struct NameTable<T> {
    /// Numbers from here up are in `sparse`, so that a huge one costs no memory.
    dense_limit: usize,
    dense: Vec<T>,
    sparse: FxHashMap<u32, T>,
    named: HashTable<(Span, T)>,
    text: Vec<u8>,
}

impl<T: Copy + Default> NameTable<T> {
    pub fn new(input_size: usize) -> NameTable<T> {
        let mut table = NameTable::default();
        table.reset(input_size);
        table
    }

    /// Empties the table, for the names in so many bytes of input.
    pub fn reset(&mut self, input_size: usize) {
        self.dense_limit = input_size / 8 + 64;
        self.dense.clear();
        self.text.clear();
        // Clearing takes time in proportion to capacity, which one huge function must not leave to all the others.
        if self.named.capacity() + self.sparse.capacity() > 4 * input_size + 1024 {
            self.named = HashTable::new();
            self.sparse = FxHashMap::default();
        }
        self.named.clear();
        self.sparse.clear();
    }

    #[inline(always)]
    pub fn get(&self, name: WrittenName<'_>) -> T {
        match name {
            WrittenName::Number(number) if (number as usize) < self.dense.len() => self.dense[number as usize],
            _ => self.look_up(name),
        }
    }

    fn look_up(&self, name: WrittenName<'_>) -> T {
        match name {
            WrittenName::Plain(text) => self.look_up_text(text),
            WrittenName::Escaped(_) => self.look_up_text(&name.text()),
            WrittenName::Number(number) => self.sparse.get(&number).copied().unwrap_or_default(),
        }
    }

    #[inline(always)]
    fn look_up_text(&self, text: &[u8]) -> T {
        let found = self.named.find(FxBuildHasher.hash_one(text), |(key, _)| key.of(&self.text) == text);
        found.map(|&(_, value)| value).unwrap_or_default()
    }

    #[inline(always)]
    pub fn slot(&mut self, name: WrittenName<'_>) -> &mut T {
        match name {
            WrittenName::Number(number) if (number as usize) < self.dense.len() => &mut self.dense[number as usize],
            _ => self.find_slot(name),
        }
    }

    fn find_slot(&mut self, name: WrittenName<'_>) -> &mut T {
        match name {
            WrittenName::Number(number) if (number as usize) < self.dense_limit => {
                self.dense.resize((number as usize + 64).min(self.dense_limit), T::default());
                &mut self.dense[number as usize]
            }
            WrittenName::Number(number) => self.sparse.entry(number).or_default(),
            _ => {
                let key = name.text();
                let NameTable { named, text, .. } = self;
                let rehash = |(other, _): &(Span, T)| FxBuildHasher.hash_one(other.of(text));
                let entry = named.entry(FxBuildHasher.hash_one(&*key), |(other, _)| other.of(text) == &*key, rehash);
                let (_, value) = entry.or_insert_with(|| (Span::append(text, &key), T::default())).into_mut();
                value
            }
        }
    }
}
