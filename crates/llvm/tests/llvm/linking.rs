//! What is decided of a module's symbols as a whole.

use graver_ir::Linkage;

use crate::read;

#[test]
fn assembly_for_macos_keeps_a_symbol_by_its_prefixed_name() {
    let text = r#"target triple = "arm64-apple-macosx" module asm "b _named"
        define void @named() { ret void } define void @unnamed() { ret void }"#;
    let (mut module, bodies) = read(text);
    graver_ir::internalize(&mut module, &bodies, |_| false);
    let linkages: Vec<Linkage> = module.symbols.values().map(|symbol| symbol.linkage).collect();
    assert_eq!(linkages, [Linkage::External, Linkage::Internal]);
}
