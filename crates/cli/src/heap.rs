//! Huge pages for the heap. Page faults and misses of the TLB are otherwise about a tenth of a compilation.

/// Asks for them for the part of the heap that compiling so many bytes of IR is likely to fill. Only what is touched
/// becomes resident. It is advice: nothing depends on it.
#[cfg(all(target_os = "linux", target_env = "gnu"))]
#[expect(unsafe_code)]
pub fn prepare_for(input_bytes: usize) {
    const HUGE_PAGE: usize = 2 << 20;
    const HEAP_PER_INPUT_BYTE: usize = 16;
    /// With less, clearing whole huge pages would cost more than they save.
    const LEAST: usize = 2 * HUGE_PAGE;
    const MOST: usize = 1 << 30;
    /// glibc's default.
    const MAX_MAPPINGS: libc::c_int = 65536;

    let size = input_bytes.saturating_mul(HEAP_PER_INPUT_BYTE).min(MOST);
    if size < LEAST {
        return;
    }
    // One allocation grows the heap, which is told not to shrink again when that is freed.
    // SAFETY: The settings only steer `malloc`, and the advice changes no contents. It covers whole pages of the block.
    unsafe {
        libc::mallopt(libc::M_TRIM_THRESHOLD, libc::c_int::MAX);
        libc::mallopt(libc::M_MMAP_MAX, 0);
        let block = libc::malloc(size);
        libc::mallopt(libc::M_MMAP_MAX, MAX_MAPPINGS);
        if !block.is_null() {
            let skipped = block.align_offset(HUGE_PAGE);
            let advised = (size - skipped) / HUGE_PAGE * HUGE_PAGE;
            libc::madvise(block.byte_add(skipped), advised, libc::MADV_HUGEPAGE);
            libc::free(block);
        }
    }
}

#[cfg(not(all(target_os = "linux", target_env = "gnu")))]
pub fn prepare_for(_input_bytes: usize) {}
