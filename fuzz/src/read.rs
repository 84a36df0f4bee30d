//! Text or bitcode is refused, or it gives a sound graph that prints as text that can be read again.

#![no_main]

libfuzzer_sys::fuzz_target!(|source: &[u8]| {
    let Ok((module, bodies)) = graver_llvm::read(source) else { return };
    let mut verifier = graver_ir::Verifier::default();
    bodies.values().flatten().for_each(|f| verifier.check_all(&module, f).unwrap());
    // A few bytes can rightly ask for a gigabyte of data.
    if module.symbols.values().filter_map(|symbol| symbol.as_variable()).all(|variable| variable.size < 1 << 16) {
        graver_llvm::read(graver_llvm::print_module(&module, &bodies).as_bytes()).unwrap();
    }
});
