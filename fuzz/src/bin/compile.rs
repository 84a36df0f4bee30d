#![no_main]

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    graver_fuzz::compile(bytes);
});
