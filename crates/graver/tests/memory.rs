//! Memory comes back. This test has a process to itself.

#![expect(unsafe_code, reason = "calling generated code is unsafe")]

use graver::{Compiler, Jit, Module, Signature, Type};

fn resident_pages() -> usize {
    std::fs::read_to_string("/proc/self/statm").unwrap().split(' ').nth(1).unwrap().parse().unwrap()
}

#[test]
fn resident_memory_stays_flat_over_100_000_functions() {
    let jit = Jit::new(Compiler::new());
    let mut settled = 0;
    for number in 0..100_000 {
        let mut module = Module::new();
        let name = format!("f{number}");
        let function = module.declare_function(&name, &Signature::new(&[Type::I64], &[Type::I64])).unwrap();
        let mut b = module.define(function);
        let x = b.param(0);
        let factor = b.int(Type::I64, number);
        let product = b.mul(x, factor);
        b.ret(&[product]);
        b.finish().unwrap();
        let code = jit.add(module).unwrap();
        // SAFETY: The type is the function's, and `code` outlives the call.
        assert_eq!(unsafe { code.function::<extern "C" fn(i64) -> i64>(&name) }.unwrap()(3), 3 * number);
        if number == 1000 {
            settled = resident_pages();
        }
    }
    // A leak of one small allocation for each function would be 390 pages.
    assert!(resident_pages() < settled + 128, "from {settled} to {} pages", resident_pages());
}
