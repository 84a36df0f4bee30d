//! A zero extension takes no instruction if the register's upper bits are already zero.

use graver_driver::{Input, Session, Settings};
use graver_opt::Level;

/// The code of a function that computes `definition`, truncates it, and extends it again.
fn listing(triple: &str, definition: &str) -> String {
    let source = format!(
        "define i64 @f(i64 %x, ptr %p) {{
          %wide = {definition}
          store i64 %wide, ptr %p
          %narrow = trunc i64 %wide to i32
          %again = zext i32 %narrow to i64
          ret i64 %again
        }}"
    );
    let settings = Settings { level: Level::O0, triple: Some(triple), ..Settings::default() };
    let compiled = Session::new(settings).compile(Input::Source(source.as_bytes())).unwrap();
    let function = compiled.module.symbols.keys().find(|&id| *compiled.module.symbols[id].name == *b"f").unwrap();
    compiled.listing(function).unwrap().into_iter().map(|(_, text, _)| text + "\n").collect()
}

#[test]
fn known_bits_spare_an_extension() {
    for (triple, low_half) in [("x86_64-linux-gnu", "%e"), ("aarch64-linux-gnu", " w")] {
        let fits = listing(triple, "lshr i64 %x, 32");
        assert!(!fits.contains(low_half), "{fits}");
        let has_one_more_bit = listing(triple, "lshr i64 %x, 31");
        assert!(has_one_more_bit.contains(low_half), "{has_one_more_bit}");
    }
}
