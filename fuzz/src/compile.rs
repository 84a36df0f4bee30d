//! Whatever can be read is compiled or refused, and never ends in an internal error.

#![no_main]

use graver_driver::{ErrorKind, Input, Session, Settings};
use graver_opt::Level;

libfuzzer_sys::fuzz_target!(|source: &[u8]| {
    let Ok(unit) = Session::read(source) else { return };
    // A few bytes can rightly ask for a gigabyte of data, or of padding.
    let is_small = |symbol: &graver_ir::Symbol| {
        symbol.align.is_none_or(|align| align.bytes() < 1 << 16)
            && symbol.as_variable().is_none_or(|variable| variable.size < 1 << 16)
    };
    // Made-up assembly must not reach the system's assembler.
    let has_assembly = |f: &graver_ir::Function| f.values().any(|node| f.op(node) == graver_ir::Op::Asm);
    let has_assembly = !unit.module.assembly.is_empty() || unit.bodies.values().flatten().any(|f| has_assembly(f));
    if has_assembly || !unit.module.symbols.values().all(is_small) {
        return;
    }
    for (level, triple) in [(Level::O0, None), (Level::O2, None), (Level::O2, Some("aarch64-linux-gnu"))] {
        let mut session = Session::new(Settings { level, triple, verify_each: true, ..Settings::default() });
        let compiled = session.compile(Input::Unit(Box::new(unit.clone())));
        if let Err(failure) = compiled.and_then(|compiled| compiled.to_elf()) {
            assert_ne!(failure.kind, ErrorKind::Internal, "{}", failure.diagnostic);
        }
    }
});
