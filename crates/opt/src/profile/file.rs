//! The file of a profile, which `docs/profiles.md` describes. The instrumented program writes it, by `runtime.ll`.

use std::cmp::Reverse;
use std::fmt;

use graver_ir::{Guid, HOT_SHARE};
use rustc_hash::FxHashMap;

const MAGIC: u64 = u64::from_le_bytes(*b"\x89gravprf");
const VERSION: u64 = 1;
/// How many targets of one call are counted.
const TARGETS: usize = 4;
/// A target and a count for each.
pub(super) const CALL_WORDS: usize = 2 * TARGETS;

/// The counts of any number of runs, of any number of modules.
#[derive(Clone, Default, Debug)]
pub struct Profile {
    /// Local functions of several modules may have one name, and so may several versions of a function.
    pub(super) records: FxHashMap<Guid, Vec<Record>>,
    hot_count: Option<u64>,
}

/// One function's counts.
#[derive(Clone, Debug)]
pub(super) struct Record {
    pub fingerprint: u64,
    /// The number and the count of each edge that has a counter.
    pub edges: Vec<(u64, u64)>,
    /// For each indirect call.
    pub targets: Vec<Vec<(Guid, u64)>>,
}

#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub enum ProfileError {
    NotAProfile,
    Version(u64),
    /// In the section that starts at this byte.
    Damaged(usize),
}

impl fmt::Display for ProfileError {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            ProfileError::NotAProfile => write!(out, "this is not a profile of graver's"),
            ProfileError::Version(found) => {
                write!(out, "the profile has version {found}, and this graver reads version {VERSION}")
            }
            ProfileError::Damaged(offset) => write!(out, "the profile is damaged, in the section at byte {offset}"),
        }
    }
}

/// Takes words from the front of a slice.
struct Words<'a>(&'a [u64]);

impl<'a> Words<'a> {
    fn take(&mut self, count: u64) -> Option<&'a [u64]> {
        self.0.split_off(..usize::try_from(count).ok()?)
    }

    fn array<const N: usize>(&mut self) -> Option<[u64; N]> {
        self.take(N as u64)?.try_into().ok()
    }
}

impl Profile {
    pub fn read(bytes: &[u8]) -> Result<Profile, ProfileError> {
        let (words, rest) = bytes.as_chunks();
        let words: Vec<u64> = words.iter().map(|&word| u64::from_le_bytes(word)).collect();
        if words.first() != Some(&MAGIC) {
            return Err(ProfileError::NotAProfile);
        }
        let mut profile = Profile::default();
        let mut unread = Words(&words);
        while !unread.0.is_empty() || !rest.is_empty() {
            if let [MAGIC, version, ..] = *unread.0
                && version != VERSION
            {
                return Err(ProfileError::Version(version));
            }
            let offset = 8 * (words.len() - unread.0.len());
            profile.read_section(&mut unread).ok_or(ProfileError::Damaged(offset))?;
        }
        profile.hot_count = profile.least_hot_count();
        Ok(profile)
    }

    fn read_section(&mut self, words: &mut Words) -> Option<()> {
        let start = words.0;
        let [MAGIC, _version, _identity, table_words, edges, calls] = words.array()? else { return None };
        let mut table = Words(words.take(table_words)?);
        let mut edge_counts = Words(words.take(edges)?);
        let mut call_counts = Words(words.take(calls.checked_mul(CALL_WORDS as u64)?)?);
        let summed = &start[..start.len() - words.0.len()];
        if words.array()? != [checksum(summed)] {
            return None;
        }
        while !table.0.is_empty() {
            let [name, fingerprint, edges, calls] = table.array()?;
            let edges = table.take(edges)?.iter().copied().zip(edge_counts.take(edges)?.iter().copied()).collect();
            let calls = call_counts.take(calls.checked_mul(CALL_WORDS as u64)?)?;
            let targets = calls.chunks(CALL_WORDS).map(targets_in).collect();
            self.add(Guid(name), Record { fingerprint, edges, targets });
        }
        (edge_counts.0.is_empty() && call_counts.0.is_empty()).then_some(())
    }

    /// Copies of a function that were counted alike become one record.
    fn add(&mut self, name: Guid, record: Record) {
        let records = self.records.entry(name).or_default();
        let Some(twin) = records.iter_mut().find(|other| other.is_counted_like(&record)) else {
            return records.push(record);
        };
        for ((_, sum), (_, count)) in twin.edges.iter_mut().zip(record.edges) {
            *sum = sum.saturating_add(count);
        }
        for (all, more) in twin.targets.iter_mut().zip(record.targets) {
            all.extend(more);
        }
    }

    /// The least count that the profile takes for hot.
    pub fn hot_count(&self) -> Option<u64> {
        self.hot_count
    }

    fn least_hot_count(&self) -> Option<u64> {
        let edges = self.records.values().flatten().flat_map(|record| &record.edges);
        let mut counts: Vec<u64> = edges.map(|&(_, count)| count).filter(|&count| count > 0).collect();
        counts.sort_unstable_by_key(|&count| Reverse(count));
        let total: u128 = counts.iter().copied().map(u128::from).sum();
        let mut wanted = total * u128::from(HOT_SHARE) / 1_000_000;
        for count in counts {
            wanted = wanted.saturating_sub(count.into());
            if wanted == 0 {
                return Some(count);
            }
        }
        None
    }

    /// How often the functions of this name were called; `None` if there is none.
    pub fn entry_count(&self, name: &[u8]) -> Option<u64> {
        let entries = self.records.get(&Guid::of(name))?.iter().filter_map(|record| record.edges.first());
        Some(entries.fold(0, |sum, &(_, count)| sum.saturating_add(count)))
    }
}

impl Record {
    fn is_counted_like(&self, other: &Record) -> bool {
        self.fingerprint == other.fingerprint
            && self.targets.len() == other.targets.len()
            && self.edges.iter().map(|edge| edge.0).eq(other.edges.iter().map(|edge| edge.0))
    }
}

fn targets_in(words: &[u64]) -> Vec<(Guid, u64)> {
    words.as_chunks().0.iter().map(|&[target, count]| (Guid(target), count)).filter(|&(_, count)| count > 0).collect()
}

/// Each factor is odd, so a change to any one word shows.
fn checksum(words: &[u64]) -> u64 {
    words.iter().zip((1u64..).step_by(2)).fold(0, |sum, (word, factor)| sum.wrapping_add(word.wrapping_mul(factor)))
}

/// What an instrumented module would write to a new file, given the words of the variables of its
/// [`Runtime`](super::Runtime). `None` if they are not such variables.
pub fn section(description: &[u64], counters: &[u64], functions: &[u64]) -> Option<Vec<u8>> {
    let [MAGIC, _version, _identity, _table_words, edges, calls] = *description.first_chunk()? else { return None };
    let mut counters = Words(counters);
    let mut words = [description, counters.take(edges)?].concat();
    let names: FxHashMap<u64, u64> = functions.as_chunks().0.iter().map(|&[address, name]| (address, name)).collect();
    for &[address, count] in counters.take(calls.checked_mul(CALL_WORDS as u64)?)?.as_chunks().0 {
        words.extend([names.get(&address).copied().unwrap_or(0), count]);
    }
    words.push(checksum(&words));
    Some(words.into_iter().flat_map(u64::to_le_bytes).collect())
}

/// The part of a module's section that no run changes: its header and its table of functions.
#[derive(Default)]
pub(super) struct SectionWriter {
    table: Vec<u64>,
    pub edges: u64,
    pub calls: u64,
}

impl SectionWriter {
    pub fn add_function(&mut self, name: Guid, fingerprint: u64, counted_edges: &[u32], calls: usize) {
        self.table.extend([name.0, fingerprint, counted_edges.len() as u64, calls as u64]);
        self.table.extend(counted_edges.iter().copied().map(u64::from));
        self.edges += counted_edges.len() as u64;
        self.calls += calls as u64;
    }

    pub fn finish(&self) -> Vec<u8> {
        let table: Vec<u8> = self.table.iter().flat_map(|word| word.to_le_bytes()).collect();
        let header = [MAGIC, VERSION, Guid::of(&table).0, self.table.len() as u64, self.edges, self.calls];
        header.into_iter().flat_map(u64::to_le_bytes).chain(table).collect()
    }
}
