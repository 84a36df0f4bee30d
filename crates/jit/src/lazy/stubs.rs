//! The stubs of lazy functions, which work as a procedure linkage table (PLT) does.
//!
//! A stub jumps through its slot. At first that leads to the table's header, which pushes the module and the stub's
//! index, and jumps to the trampoline. The trampoline keeps every register that any convention passes or preserves.

use std::arch::naked_asm;
use std::io;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use super::{LazyModule, first_call};
use crate::pages::{Pool, SealedPages};
use crate::system::memory::page_size;

const HEADER_BYTES: usize = 32;
const STUB_BYTES: usize = 16;
/// The writable words, which start on a page: the module, the trampoline, and then a slot for each stub.
const MODULE_WORD: usize = 0;
const TRAMPOLINE_WORD: usize = 1;
const FIRST_SLOT: usize = 2;

pub(super) struct Stubs {
    pages: SealedPages,
    words: usize,
    count: usize,
}

impl Stubs {
    pub fn new(pool: &Arc<Pool>, count: usize) -> io::Result<Stubs> {
        let code_bytes = (HEADER_BYTES + STUB_BYTES * count).next_multiple_of(page_size());
        let size = code_bytes + 8 * (FIRST_SLOT + count);
        if size > i32::MAX as usize {
            return Err(io::ErrorKind::OutOfMemory.into());
        }
        let mut pages = pool.take(size)?;
        let header = pages.start();
        let words = header + code_bytes;
        let (code, data) = pages.bytes().split_at_mut(code_bytes);
        let (header_code, stubs) = code.split_first_chunk_mut().expect("there is room for the header");
        let (data, _) = data.as_chunks_mut();
        *header_code = this::header(header, words);
        data[TRAMPOLINE_WORD] = this::prepare_trampoline().to_ne_bytes();
        for (index, stub) in stubs.as_chunks_mut().0[..count].iter_mut().enumerate() {
            let address = header + HEADER_BYTES + STUB_BYTES * index;
            *stub = this::stub(address, words + 8 * (FIRST_SLOT + index), header, index);
            data[FIRST_SLOT + index] = this::first_destination(address, header).to_ne_bytes();
        }
        Ok(Stubs { pages: pages.seal(code_bytes, code_bytes)?, words, count })
    }

    pub fn address(&self, index: usize) -> usize {
        self.pages.start() + HEADER_BYTES + STUB_BYTES * index
    }

    /// `module` must be the one that holds these stubs.
    pub fn set_module(&self, module: &Arc<LazyModule>) {
        self.set_word(MODULE_WORD, Arc::as_ptr(module).expose_provenance());
    }

    /// # Safety
    ///
    /// Whoever calls the stub must be able to call `destination` instead.
    pub unsafe fn redirect(&self, index: usize, destination: usize) {
        self.set_word(FIRST_SLOT + index, destination);
    }

    fn set_word(&self, word: usize, value: usize) {
        assert!(word < FIRST_SLOT + self.count);
        // SAFETY: The word is aligned, writable, and in our pages.
        unsafe { AtomicUsize::from_ptr((self.words + 8 * word) as *mut usize) }.store(value, Ordering::Release);
    }
}

#[cfg(target_arch = "x86_64")]
mod this {
    use super::*;

    /// What `xsave` needs, or zero if there is only `fxsave`.
    static XSAVE_BYTES: AtomicUsize = AtomicUsize::new(0);

    /// The operand of an instruction that ends at `end`.
    fn distance(end: usize, target: usize) -> [u8; 4] {
        (target.wrapping_sub(end) as u32).to_le_bytes()
    }

    /// `push module(%rip); jmp *trampoline(%rip)`
    pub fn header(address: usize, words: usize) -> [u8; HEADER_BYTES] {
        let [a, b, c, d] = distance(address + 6, words + 8 * MODULE_WORD);
        let [e, f, g, h] = distance(address + 12, words + 8 * TRAMPOLINE_WORD);
        let mut code = [0xcc; HEADER_BYTES];
        code[..12].copy_from_slice(&[0xff, 0x35, a, b, c, d, 0xff, 0x25, e, f, g, h]);
        code
    }

    /// `jmp *slot(%rip); push $index; jmp header`
    pub fn stub(address: usize, slot: usize, header: usize, index: usize) -> [u8; STUB_BYTES] {
        let [a, b, c, d] = distance(address + 6, slot);
        let [e, f, g, h] = (index as u32).to_le_bytes();
        let [i, j, k, l] = distance(address + STUB_BYTES, header);
        [0xff, 0x25, a, b, c, d, 0x68, e, f, g, h, 0xe9, i, j, k, l]
    }

    /// The stub's `push`.
    pub fn first_destination(stub: usize, _header: usize) -> usize {
        stub + 6
    }

    /// Gives its address.
    pub fn prepare_trampoline() -> usize {
        const XSAVE_LEAF: u32 = 0xd;
        if XSAVE_BYTES.load(Ordering::Relaxed) == 0 && std::arch::is_x86_feature_detected!("xsave") {
            XSAVE_BYTES.store(std::arch::x86_64::__cpuid_count(XSAVE_LEAF, 0).ebx as usize, Ordering::Relaxed);
        }
        trampoline as *const () as usize
    }

    /// # Safety
    ///
    /// Only a table's header may jump here.
    #[unsafe(naked)]
    unsafe extern "C" fn trampoline() {
        naked_asm!(
            ".cfi_startproc",
            ".cfi_def_cfa_offset 24",
            "push %rbp",
            ".cfi_def_cfa_offset 32",
            ".cfi_offset %rbp, -32",
            "mov %rsp, %rbp",
            ".cfi_def_cfa_register %rbp",
            ".irp r, rax,rcx,rdx,rsi,rdi,r8,r9,r10,r11\npush %\\r\n.endr",
            "mov {xsave_bytes}(%rip), %rax",
            "sub %rax, %rsp",
            "sub $512, %rsp",
            "and $-64, %rsp",
            "test %rax, %rax",
            "jz 2f",
            // `xrstor` needs zeros in the part of the header that `xsave` leaves alone.
            ".irp n, 0,1,2,3,4,5,6,7\nmovq $0, 512+8*\\n(%rsp)\n.endr",
            "mov ${components}, %eax",
            "xor %edx, %edx",
            "xsave (%rsp)",
            "jmp 3f",
            "2: fxsave (%rsp)",
            // The compiler counts on the default floating-point environment.
            "3: movl $0x1f80, -8(%rsp)",
            "ldmxcsr -8(%rsp)",
            "mov 8(%rbp), %rdi",
            "mov 16(%rbp), %rsi",
            "call {first_call}",
            "mov %rax, 16(%rbp)",
            "cmpq $0, {xsave_bytes}(%rip)",
            "je 4f",
            "mov ${components}, %eax",
            "xor %edx, %edx",
            "xrstor (%rsp)",
            "jmp 5f",
            "4: fxrstor (%rsp)",
            "5: lea -72(%rbp), %rsp",
            ".irp r, r11,r10,r9,r8,rdi,rsi,rdx,rcx,rax\npop %\\r\n.endr",
            "pop %rbp",
            ".cfi_def_cfa %rsp, 24",
            ".cfi_restore %rbp",
            "add $16, %rsp",
            ".cfi_def_cfa_offset 8",
            // No register is free, so the destination waits in the red zone.
            "jmp *-8(%rsp)",
            ".cfi_endproc",
            // The x87, SSE, AVX, and the three of AVX-512.
            components = const 0b1110_0111,
            xsave_bytes = sym XSAVE_BYTES,
            first_call = sym first_call,
            options(att_syntax),
        )
    }
}

#[cfg(target_arch = "aarch64")]
mod this {
    use super::*;

    const BR_X17: u32 = 0xd61f_0220;

    fn adrp(register: u32, address: usize, target: usize) -> u32 {
        let pages = (target >> 12).wrapping_sub(address >> 12) as u32;
        0x9000_0000 | (pages & 3) << 29 | (pages >> 2 & 0x7_ffff) << 5 | register
    }

    fn bytes<const N: usize>(words: &[u32]) -> [u8; N] {
        std::array::from_fn(|index| words.get(index / 4).map_or(0, |word| word.to_le_bytes()[index % 4]))
    }

    /// `adrp x17, words; stp x17, x16, [sp, -16]!; ldr x17, [x17, trampoline]; br x17`
    pub fn header(address: usize, words: usize) -> [u8; HEADER_BYTES] {
        let load = 0xf940_0231 | (TRAMPOLINE_WORD as u32) << 10;
        bytes(&[adrp(17, address, words), 0xa9bf_43f1, load, BR_X17])
    }

    /// `adrp x16, slot; add x16, x16, :lo12:slot; ldr x17, [x16]; br x17`
    pub fn stub(address: usize, slot: usize, _header: usize, _index: usize) -> [u8; STUB_BYTES] {
        let add = 0x9100_0210 | (slot as u32 & 0xfff) << 10;
        bytes(&[adrp(16, address, slot), add, 0xf940_0211, BR_X17])
    }

    pub fn first_destination(_stub: usize, header: usize) -> usize {
        header
    }

    /// Gives its address.
    pub fn prepare_trampoline() -> usize {
        trampoline as *const () as usize
    }

    /// Here the header has pushed the addresses of the table's words and of the stub's slot.
    ///
    /// # Safety
    ///
    /// Only a table's header may jump here.
    #[unsafe(naked)]
    unsafe extern "C" fn trampoline() {
        naked_asm!(
            ".cfi_startproc",
            ".cfi_def_cfa_offset 16",
            "stp x29, x30, [sp, -16]!",
            "mov x29, sp",
            ".cfi_def_cfa x29, 32",
            ".cfi_offset x29, -32",
            ".cfi_offset x30, -24",
            "sub sp, sp, 672",
            ".irp n, 0,1,2,3,4,5,6,7,8,9,10,11,12,13,14,15,18\nstr x\\n, [sp, 512+8*\\n]\n.endr",
            ".irp n, 0,1,2,3,4,5,6,7,8,9,10,11,12,13,14,15,16,17,18,19,20,21,22,23,24,25,26,27,28,29,30,31",
            "str q\\n, [sp, 16*\\n]",
            ".endr",
            // The compiler counts on the default floating-point environment.
            "mrs x0, fpcr",
            "mrs x1, fpsr",
            "str x0, [sp, 640]",
            "str x1, [sp, 648]",
            "msr fpcr, xzr",
            "ldp x0, x1, [x29, 16]",
            "sub x1, x1, x0",
            "lsr x1, x1, 3",
            "sub x1, x1, {first_slot}",
            "ldr x0, [x0, {module}]",
            "bl {first_call}",
            "mov x17, x0",
            "ldr x0, [sp, 640]",
            "ldr x1, [sp, 648]",
            "msr fpcr, x0",
            "msr fpsr, x1",
            ".irp n, 0,1,2,3,4,5,6,7,8,9,10,11,12,13,14,15,18\nldr x\\n, [sp, 512+8*\\n]\n.endr",
            ".irp n, 0,1,2,3,4,5,6,7,8,9,10,11,12,13,14,15,16,17,18,19,20,21,22,23,24,25,26,27,28,29,30,31",
            "ldr q\\n, [sp, 16*\\n]",
            ".endr",
            "mov sp, x29",
            "ldp x29, x30, [sp], 32",
            ".cfi_def_cfa sp, 0",
            ".cfi_restore x29",
            ".cfi_restore x30",
            "br x17",
            ".cfi_endproc",
            first_slot = const FIRST_SLOT,
            module = const 8 * MODULE_WORD,
            first_call = sym first_call,
        )
    }
}
