//! Built code calls parsed functions whose results lie in memory otherwise than a plain struct's would.

use graver::{Compiler, Jit, OptLevel, Signature, Type};

use crate::{call, parse};

/// More leaves than any target returns in registers.
const LEAVES: usize = 11;

/// `@make` returns `constant`, a `ty` whose leaves count from 1.
#[track_caller]
fn check_leaves(ty: &str, constant: &str) {
    // A weak function is neither inlined nor rewritten, so the call stays.
    let mut module = parse(&format!("define weak {ty} @make() {{ ret {ty} {constant} }}"));
    let make = module.symbol("make").unwrap();
    let signature = Signature::new(&[Type::I64], &[Type::I64]);
    for index in 0..LEAVES {
        let function = module.declare_function(&format!("leaf{index}"), &signature).unwrap();
        let mut b = module.define(function);
        let leaves = b.call(make, &[]);
        assert_eq!(leaves.len(), LEAVES);
        let wide = b.zext(leaves[index], Type::I64);
        b.ret(&[wide]);
        b.finish().unwrap();
    }
    for level in [OptLevel::O0, OptLevel::O2] {
        let jit = Jit::new(Compiler::new().opt_level(level).verify_each(true));
        let code = jit.add(module.clone()).unwrap();
        for (index, expected) in (0..LEAVES).zip(1..) {
            assert_eq!(call(&code, &format!("leaf{index}"), 0), expected, "leaf {index} at {level:?}");
        }
    }
}

const ARRAY: &str = "[7 x i32] [i32 5, i32 6, i32 7, i32 8, i32 9, i32 10, i32 11]";

#[test]
fn a_nested_struct_is_read_with_its_padding() {
    let constant = format!("{{ i8 1, {{ i8, i32 }} {{ i8 2, i32 3 }}, i16 4, {ARRAY} }}");
    check_leaves("{ i8, { i8, i32 }, i16, [7 x i32] }", &constant);
}

#[test]
fn a_packed_struct_is_read_without_padding() {
    let constant = format!("<{{ i8 1, i32 2, i8 3, i16 4, {ARRAY} }}>");
    check_leaves("<{ i8, i32, i8, i16, [7 x i32] }>", &constant);
}
