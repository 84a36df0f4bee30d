//! What must hold for any bytes. Each function panics if it doesn't, and otherwise says whether the bytes were accepted.

use graver_driver::{ErrorKind, Input, Profiling, Session, Settings};
use graver_ir::{Function, Op, Symbol, Verifier};
use graver_opt::Level;
use graver_opt::profile::Profile;

/// A few bytes can rightly ask for a gigabyte of data, or of padding.
const MAX_DATA_BYTES: u64 = 1 << 16;
const PROFILED_MODULE: &[u8] = include_bytes!("../../crates/cli/tests/profiles/sample.ll");

/// Text or bitcode is refused, or it gives a sound graph that prints as text that can be read again.
pub fn read(source: &[u8]) -> bool {
    let Ok((module, bodies)) = graver_llvm::read(source) else { return false };
    let mut verifier = Verifier::default();
    for f in bodies.values().flatten() {
        verifier.check_all(&module, f).unwrap();
    }
    if module.symbols.values().all(is_small) {
        graver_llvm::read(graver_llvm::print_module(&module, &bodies).as_bytes()).unwrap();
    }
    true
}

/// Whatever can be read is compiled or refused, and never ends in an internal error.
pub fn compile(source: &[u8]) -> bool {
    let Ok(unit) = Session::read(source) else { return false };
    // Made-up assembly must not reach the system's assembler.
    let has_assembly = |f: &Function| f.values().any(|node| f.op(node) == Op::Asm);
    let has_assembly = !unit.module.assembly.is_empty() || unit.bodies.values().flatten().any(|f| has_assembly(f));
    if has_assembly || !unit.module.symbols.values().all(is_small) {
        return false;
    }
    for (level, triple) in [(Level::O0, None), (Level::O3, None), (Level::O2, Some("aarch64-linux-gnu"))] {
        let mut session = Session::new(Settings { level, triple, verify_each: true, ..Settings::default() });
        let compiled = session.compile(Input::Unit(Box::new(unit.clone())));
        if let Err(failure) = compiled.and_then(|compiled| compiled.to_object()) {
            assert_ne!(failure.kind, ErrorKind::Internal, "{}", failure.diagnostic);
        }
    }
    true
}

/// A profile is refused, or a module compiles with it, whatever its counts.
pub fn profile(bytes: &[u8]) -> bool {
    // Nearly every mutation would end at the checksum, so the last word becomes that of the others.
    let mut bytes = bytes.to_vec();
    if let Some((checksum, words)) = bytes.as_chunks_mut().0.split_last_mut() {
        let terms =
            words.iter().zip((1..).step_by(2)).map(|(&word, factor)| u64::from_le_bytes(word).wrapping_mul(factor));
        *checksum = terms.fold(0, u64::wrapping_add).to_le_bytes();
    }
    let Ok(profile) = Profile::read(&bytes) else { return false };
    let settings =
        Settings { level: Level::O3, profiling: Profiling::Use(&profile), verify_each: true, ..Settings::default() };
    let unit = Session::read(PROFILED_MODULE).unwrap();
    Session::new(settings).compile(Input::Unit(Box::new(unit))).unwrap();
    true
}

/// Stored code is refused or decoded. It is not linked, since any machine code can do anything.
pub fn stored(bytes: &[u8]) -> bool {
    let mut bytes = bytes.to_vec();
    if let Some((header, rest)) = bytes.split_first_chunk_mut::<16>() {
        header[12..].copy_from_slice(&crc32fast::hash(rest).to_le_bytes());
    }
    graver_jit::with_stored(&bytes, |_, _, _| ()).is_ok()
}

fn is_small(symbol: &Symbol) -> bool {
    symbol.align.is_none_or(|align| align.bytes() < MAX_DATA_BYTES)
        && symbol.as_variable().is_none_or(|variable| variable.size < MAX_DATA_BYTES)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn accepted_with_one_byte_changed(seed: &[u8], target: fn(&[u8]) -> bool) -> usize {
        let changed = |index: usize| [&seed[..index], &[!seed[index]], &seed[index + 1..]].concat();
        (0..seed.len()).filter(|&index| target(&changed(index))).count()
    }

    #[test]
    fn a_module_is_accepted() {
        assert!(read(PROFILED_MODULE));
        assert!(compile(PROFILED_MODULE));
    }

    #[test]
    fn mutations_get_past_the_checksums() {
        let counts = include_bytes!("../../crates/cli/tests/profiles/version-1.graverprof");
        assert!(accepted_with_one_byte_changed(counts, profile) > counts.len() / 4);
        let code = include_bytes!("../../crates/graver/tests/api/stored/version-1-x86_64.bin");
        assert!(accepted_with_one_byte_changed(code, stored) > code.len() / 4);
    }
}
