//! Tells `perf` about generated code, by a map of names or by a jitdump file.
//!
//! A jitdump file also has the code and its source lines, and says when each function came, so addresses may be reused.
//! `perf record` learns of the file because the process maps it as executable.

use std::fs::File;
use std::io::{self, Write};
use std::os::fd::AsRawFd;
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};
use std::sync::Mutex;

use graver_platform::Arch;

use crate::lock;
use crate::machine::HOST;
use crate::symbol_map::{MappedSymbol, SymbolMap};
use crate::system::memory::page_size;

/// Appends the functions to the file where `perf` looks for their names.
pub(crate) fn extend_map(map: &SymbolMap) -> io::Result<()> {
    let line = |it: &MappedSymbol| format!("{:x} {:x} {}\n", it.address, it.size, map.name(it).escape_ascii());
    let mut options = File::options();
    let options = options.create(true).append(true).mode(0o600).custom_flags(libc::O_NOFOLLOW);
    let mut file = options.open(format!("/tmp/perf-{}.map", std::process::id()))?;
    let text: String = map.functions().map(line).collect();
    file.write_all(text.as_bytes())
}

const CODE_LOAD: u32 = 0;
const DEBUG_INFO: u32 = 2;

/// A file is named after its process, so all linkers that write to one folder share it.
static DUMPS: Mutex<Dumps> = Mutex::new(Dumps { files: Vec::new(), functions: 0 });

struct Dumps {
    files: Vec<(PathBuf, File)>,
    /// How many have been written, which gives each a number of its own.
    functions: u64,
}

/// Appends the functions to `jit-PID.dump` in a folder.
///
/// # Safety
///
/// The code of the map's functions must be readable.
pub(crate) unsafe fn extend_dump(folder: &Path, map: &SymbolMap) -> io::Result<()> {
    let path = folder.canonicalize()?.join(format!("jit-{}.dump", std::process::id()));
    let mut dumps = lock(&DUMPS);
    let mut records = Vec::new();
    let index = match dumps.files.iter().position(|(known, _)| *known == path) {
        Some(index) => index,
        None => {
            let file = create_dump(&path)?;
            dumps.files.push((path, file));
            dumps.files.len() - 1
        }
    };
    for function in map.functions() {
        add_lines(&mut records, map, function);
        // SAFETY: By this function's contract.
        let code = unsafe { std::slice::from_raw_parts(function.address as *const u8, function.size) };
        // SAFETY: `gettid` has no preconditions.
        let thread = unsafe { libc::syscall(libc::SYS_gettid) } as u32;
        let ids = [std::process::id(), thread].map(u32::to_ne_bytes);
        let (address, size) = (function.address as u64, function.size as u64);
        let numbers = [address, address, size, dumps.functions].map(u64::to_ne_bytes);
        add_record(
            &mut records,
            CODE_LOAD,
            &[ids.as_flattened(), numbers.as_flattened(), map.name(function), &[0], code],
        );
        dumps.functions += 1;
    }
    dumps.files[index].1.write_all(&records)
}

fn create_dump(path: &Path) -> io::Result<File> {
    const MAGIC: u32 = 0x4a69_5444;
    const VERSION: u32 = 1;
    const HEADER_BYTES: u32 = 40;
    let machine = match HOST.arch {
        Arch::X86_64 => libc::EM_X86_64,
        Arch::Aarch64 => libc::EM_AARCH64,
    };
    let mut options = File::options();
    let options = options.read(true).write(true).create(true).truncate(true).mode(0o600);
    let mut file = options.custom_flags(libc::O_NOFOLLOW).open(path)?;
    let words = [MAGIC, VERSION, HEADER_BYTES, machine.into(), 0, std::process::id()].map(u32::to_ne_bytes);
    let flags = 0;
    file.write_all(&[words.as_flattened(), [timestamp(), flags].map(u64::to_ne_bytes).as_flattened()].concat())?;
    let protection = libc::PROT_READ | libc::PROT_EXEC;
    // SAFETY: The mapping is new, and is never used.
    let marker =
        unsafe { libc::mmap(std::ptr::null_mut(), page_size(), protection, libc::MAP_PRIVATE, file.as_raw_fd(), 0) };
    if marker == libc::MAP_FAILED {
        return Err(io::Error::last_os_error());
    }
    Ok(file)
}

/// They must precede their function.
fn add_lines(records: &mut Vec<u8>, map: &SymbolMap, function: &MappedSymbol) {
    let rows = map.lines.rows_of(function.id);
    let Some(last) = rows.last() else { return };
    // `perf` ends the function's lines at the last entry, so the last place is repeated at the function's end.
    let starts = rows.iter().map(|row| (row.offset as usize, row.place)).chain([(function.size, last.place)]);
    let mut entries = Vec::new();
    for (offset, place) in starts {
        let place = map.lines.places[place as usize];
        let discriminator = 0;
        entries.extend(((function.address + offset) as u64).to_ne_bytes());
        entries.extend([place.line, discriminator].map(u32::to_ne_bytes).as_flattened());
        entries.extend(map.lines.text(place.file).bytes().chain([0]));
    }
    let numbers = [function.address as u64, rows.len() as u64 + 1].map(u64::to_ne_bytes);
    add_record(records, DEBUG_INFO, &[numbers.as_flattened(), &entries]);
}

fn add_record(records: &mut Vec<u8>, kind: u32, parts: &[&[u8]]) {
    const PREFIX_BYTES: usize = 16;
    let size = PREFIX_BYTES + parts.iter().map(|part| part.len()).sum::<usize>();
    records.extend([kind, size as u32].map(u32::to_ne_bytes).as_flattened());
    records.extend(timestamp().to_ne_bytes());
    parts.iter().for_each(|part| records.extend_from_slice(part));
}

/// In nanoseconds, by the clock of `perf record -k 1`.
fn timestamp() -> u64 {
    let mut now = libc::timespec { tv_sec: 0, tv_nsec: 0 };
    // SAFETY: The pointer is to a `timespec`.
    unsafe { libc::clock_gettime(libc::CLOCK_MONOTONIC, &mut now) };
    now.tv_sec as u64 * 1_000_000_000 + now.tv_nsec as u64
}
