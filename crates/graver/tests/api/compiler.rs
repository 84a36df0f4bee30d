//! A compiler keeps its buffers from one module to the next, and nothing else.

use graver::Compiler;

use crate::parse;

/// The two accesses have the same tags in each module. They may overlap only if `parent` is `!1`.
fn with_types(parent: &str) -> String {
    format!(
        r#"define i32 @f(ptr %p, ptr %q) {{
          store i32 1, ptr %p, !tbaa !3
          store i32 2, ptr %q, !tbaa !4
          %x = load i32, ptr %p, !tbaa !3
          ret i32 %x
        }}
        !0 = !{{!"root"}}
        !1 = !{{!"first", !0, i64 0}}
        !2 = !{{!"second", {parent}, i64 0}}
        !3 = !{{!1, !1, i64 0}}
        !4 = !{{!2, !2, i64 0}}"#
    )
}

#[test]
fn earlier_modules_change_nothing() {
    let used = Compiler::new();
    for text in [with_types("!0"), with_types("!1")].into_iter().chain((0..8).map(graver_random::program)) {
        for triple in ["x86_64-linux-gnu", "aarch64-linux-gnu"] {
            let object = |compiler: Compiler| compiler.target(triple).object(parse(&text)).map_err(|e| e.to_string());
            assert!(object(used.clone()) == object(Compiler::new()), "{triple}\n{text}");
        }
    }
    assert_ne!(used.object(parse(&with_types("!0"))).unwrap(), used.object(parse(&with_types("!1"))).unwrap());
}
