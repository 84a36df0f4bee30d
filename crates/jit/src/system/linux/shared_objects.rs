//! Reads what the dynamic linker has loaded.

use std::ffi::{CStr, c_char, c_int, c_void};
use std::io;
use std::ops::Range;

use libc::{Elf64_Phdr, Elf64_Rela, Elf64_Sym};
use object::elf;

use crate::system::memory::page_size;

/// The executable or a library, while the dynamic linker keeps it from being unloaded.
pub(crate) struct SharedObject<'a> {
    info: &'a libc::dl_phdr_info,
}

/// A word of a shared object that holds the address of a symbol, or another fact about it.
pub(crate) struct Reference<'a> {
    pub name: &'a [u8],
    kind: elf::RelocationType,
    pub place: usize,
    pub addend: isize,
}

impl Reference<'_> {
    /// Whether the word is the symbol's address, plus the addend.
    pub fn holds_address(&self) -> bool {
        let kinds = if cfg!(target_arch = "aarch64") {
            [elf::R_AARCH64_ABS64, elf::R_AARCH64_GLOB_DAT, elf::R_AARCH64_JUMP_SLOT]
        } else {
            [elf::R_X86_64_64, elf::R_X86_64_GLOB_DAT, elf::R_X86_64_JUMP_SLOT]
        };
        kinds.contains(&self.kind)
    }
}

/// Visits the executable, and then each library.
pub(crate) fn for_each(mut visit: &mut dyn FnMut(SharedObject)) {
    unsafe extern "C" fn forward(info: *mut libc::dl_phdr_info, _: usize, visit: *mut c_void) -> c_int {
        // SAFETY: The dynamic linker passes a valid description, and the pointer that it was given below.
        unsafe { (*visit.cast::<&mut dyn FnMut(SharedObject)>())(SharedObject { info: &*info }) };
        0
    }
    // SAFETY: The callback has the right type.
    unsafe { libc::dl_iterate_phdr(Some(forward), (&raw mut visit).cast()) };
}

/// If `address` is the running thread's instance of a library's variable: the library's number, and the offset.
pub(crate) fn thread_local_at(address: usize) -> Option<(usize, usize)> {
    let mut found = None;
    for_each(&mut |object| {
        let block = object.info.dlpi_tls_data as usize;
        if block != 0
            && let Some(segment) = object.segment(libc::PT_TLS)
            && (block..block + segment.len()).contains(&address)
        {
            found = Some((object.info.dlpi_tls_modid, address - block));
        }
    });
    found
}

impl<'a> SharedObject<'a> {
    /// Without its folder. The executable's is empty.
    pub fn file_name(&self) -> &'a [u8] {
        // SAFETY: The dynamic linker gives a string.
        let path = unsafe { CStr::from_ptr(self.info.dlpi_name) }.to_bytes();
        path.rsplit(|&byte| byte == b'/').next().unwrap_or(path)
    }

    pub fn has_thread_locals(&self) -> bool {
        self.segment(libc::PT_TLS).is_some()
    }

    /// Whether it has any but the one that the compiler's start-up file adds.
    pub fn has_constructors(&self) -> bool {
        self.dynamic(elf::DT_INIT_ARRAYSZ).is_some_and(|bytes| bytes > size_of::<usize>())
    }

    fn headers(&self) -> &'a [Elf64_Phdr] {
        // SAFETY: The dynamic linker gives so many headers.
        unsafe { std::slice::from_raw_parts(self.info.dlpi_phdr, self.info.dlpi_phnum.into()) }
    }

    fn addresses(&self, header: &Elf64_Phdr) -> Range<usize> {
        let start = self.info.dlpi_addr.wrapping_add(header.p_vaddr) as usize;
        start..start + header.p_memsz as usize
    }

    fn segment(&self, kind: u32) -> Option<Range<usize>> {
        self.headers().iter().find(|header| header.p_type == kind).map(|header| self.addresses(header))
    }

    /// The value of an entry of the dynamic section.
    fn dynamic(&self, tag: elf::DynamicTag) -> Option<usize> {
        let segment = self.segment(libc::PT_DYNAMIC)?;
        // SAFETY: The segment is loaded, and holds pairs of a tag and a value.
        let entries = unsafe { std::slice::from_raw_parts(segment.start as *const [i64; 2], segment.len() / 16) };
        let mut entries = entries.iter().take_while(|&&[key, _]| key != elf::DT_NULL.0);
        entries.find(|&&[key, _]| key == tag.0).map(|&[_, value]| value as usize)
    }

    /// The dynamic linker relocates such an entry only if the section is writable.
    fn dynamic_address(&self, tag: elf::DynamicTag) -> Option<usize> {
        let base = self.info.dlpi_addr as usize;
        self.dynamic(tag).map(|value| if value < base { base + value } else { value })
    }

    /// Its relocations that name a symbol.
    pub fn references(&self) -> Vec<Reference<'a>> {
        let mut references = Vec::new();
        let Some(symbols) = self.dynamic_address(elf::DT_SYMTAB) else { return references };
        let Some(strings) = self.dynamic_address(elf::DT_STRTAB) else { return references };
        for (start, size) in [(elf::DT_RELA, elf::DT_RELASZ), (elf::DT_JMPREL, elf::DT_PLTRELSZ)] {
            let (Some(start), Some(size)) = (self.dynamic_address(start), self.dynamic(size)) else { continue };
            // SAFETY: The dynamic linker has read the same table.
            let table =
                unsafe { std::slice::from_raw_parts(start as *const Elf64_Rela, size / size_of::<Elf64_Rela>()) };
            for relocation in table {
                let symbol_index = (relocation.r_info >> 32) as usize;
                if symbol_index == 0 {
                    continue;
                }
                // SAFETY: It has also read this symbol and its name.
                let name = unsafe {
                    let symbol = &*(symbols as *const Elf64_Sym).add(symbol_index);
                    CStr::from_ptr((strings + symbol.st_name as usize) as *const c_char)
                };
                references.push(Reference {
                    name: name.to_bytes(),
                    kind: elf::RelocationType(relocation.r_info as u32),
                    place: self.info.dlpi_addr.wrapping_add(relocation.r_offset) as usize,
                    addend: relocation.r_addend as isize,
                });
            }
        }
        references
    }

    /// Changes a word that the dynamic linker has relocated, even if it has protected that since.
    ///
    /// # Safety
    ///
    /// The object's code must work with the new value.
    pub unsafe fn overwrite(&self, place: usize, value: usize) -> io::Result<()> {
        let is_data = |header: &Elf64_Phdr| header.p_type == libc::PT_LOAD && header.p_flags & libc::PF_W != 0;
        if !self.headers().iter().any(|header| is_data(header) && self.addresses(header).contains(&place)) {
            return Err(io::Error::other("a library has a relocation in its code"));
        }
        let page_of = |address: usize| address - address % page_size();
        let protected = self.segment(libc::PT_GNU_RELRO).map_or(0..0, |range| page_of(range.start)..page_of(range.end));
        let protect = |protection| {
            // SAFETY: The pages stay readable.
            let has_failed = protected.contains(&place)
                && unsafe { libc::mprotect(protected.start as *mut _, protected.len(), protection) } != 0;
            if has_failed { Err(io::Error::last_os_error()) } else { Ok(()) }
        };
        protect(libc::PROT_READ | libc::PROT_WRITE)?;
        // SAFETY: The word is writable now, and the caller vouches for the value.
        unsafe { (place as *mut usize).write_unaligned(value) };
        protect(libc::PROT_READ)
    }
}
