#![no_main]

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| _ = graver_fuzz::profile(bytes));
