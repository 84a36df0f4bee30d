//! What the builder makes runs as it should, and prints as LLVM IR that reads back.

use graver::{
    Access, AtomicOp, Attribute, Builder, Compiler, Flag, FloatCmp, Global, IntCmp, Linkage, Module, OptLevel,
    Ordering, Passing, Signature, Type, Value,
};

use crate::{build, call, new_jit, parse};

const I64: Type = Type::I64;

#[track_caller]
fn check_module(module: Module, cases: &[(i64, i64)]) {
    assert_eq!(module.differences(&parse(&module.to_string())), [""; 0], "{module}");
    for level in [OptLevel::O0, OptLevel::O2] {
        let code = new_jit().add_with(&Compiler::new().opt_level(level).verify_each(true), module.clone()).unwrap();
        for &(argument, expected) in cases {
            assert_eq!(call(&code, "f", argument), expected, "{level:?} of {argument}\n{module}");
        }
    }
}

#[track_caller]
fn check(cases: &[(i64, i64)], body: impl FnOnce(&mut Builder, Value) -> Value) {
    let module = build(&[I64], &[I64], |b| {
        let x = b.param(0);
        let result = body(b, x);
        b.ret(&[result]);
    });
    check_module(module.unwrap(), cases);
}

#[test]
fn integers() {
    check(&[(3, 21), (i64::MAX, -1)], |b, x| {
        let seven = b.int(I64, 7);
        let failure = b.int(I64, -1);
        let (product, overflowed) = b.smul_overflow(x, seven);
        b.select(overflowed, failure, product)
    });
    check(&[(1 << 40, 1 << 16), (-1, 0)], |b, x| {
        let wide = b.sext(x, Type::I128);
        let square = b.mul(wide, wide);
        let shift = b.int(Type::I128, 64);
        b.set_flag(square, Flag::NoSignedWrap);
        let high = b.lshr(square, shift);
        b.trunc(high, I64)
    });
}

#[test]
fn floats() {
    check(&[(49, 7), (-4, 0)], |b, x| {
        let float = b.sitofp(x, Type::F64);
        let zero = b.f64(0.0);
        let root = b.sqrt(float);
        let is_nan = b.fcmp(FloatCmp::Uno, root, zero);
        let chosen = b.select(is_nan, zero, root);
        b.fptosi_sat(chosen, I64)
    });
}

#[test]
fn vectors() {
    check(&[(5, 5 + 5 + 9)], |b, x| {
        let all = b.splat(x, 4);
        let nine = b.int(I64, 9);
        let lane = b.int(I64, 2);
        let changed = b.insert_lane(all, nine, lane);
        let three = b.shuffle(changed, all, &[2, 0, 7]);
        b.reduce_add(three)
    });
}

#[test]
fn switches_and_phis() {
    check(&[(-2, 10), (7, 10), (0, 20), (1, 1)], |b, x| {
        let entry = b.current_block();
        let first = b.block();
        let second = b.block();
        let join = b.block();
        b.switch(x, &[(-2, first), (7, first), (0, second), (1, join), (2, join)], join);
        b.switch_to(join);
        let phi = b.phi(I64);
        b.incoming(phi, entry, x);
        for (block, number) in [(first, 10), (second, 20)] {
            b.switch_to(block);
            let value = b.int(I64, number);
            b.incoming(phi, block, value);
            b.jump(join);
        }
        b.switch_to(join);
        phi
    });
}

#[test]
fn computed_goto_and_variables_that_start_at_zero() {
    check(&[(0, 0), (3, 3)], |b, x| {
        let result = b.variable(I64);
        let assign = b.block();
        let done = b.block();
        let zero = b.int(I64, 0);
        let is_zero = b.icmp(IntCmp::Eq, x, zero);
        let short = b.block_address(done);
        let long = b.block_address(assign);
        let address = b.select(is_zero, short, long);
        b.jump_indirect(address, &[assign, done]);
        b.switch_to(assign);
        b.set(result, x);
        b.jump(done);
        b.switch_to(done);
        b.get(result)
    });
}

#[test]
fn a_variable_is_in_memory_only_across_calls_and_blocks() {
    // The numbers of loads and stores, when `between` runs after the first `set`.
    let accesses = |between: &dyn Fn(&mut Builder)| {
        let module = build(&[I64], &[I64], |b| {
            let x = b.param(0);
            let variable = b.variable(I64);
            b.set(variable, x);
            between(b);
            let (first, second) = (b.get(variable), b.get(variable));
            let sum = b.add(first, second);
            b.set(variable, sum);
            let result = b.get(variable);
            b.ret(&[result]);
        });
        let module = module.unwrap();
        let text = module.to_string();
        check_module(module, &[(3, 6)]);
        ["load i64", "store i64"].map(|access| text.matches(access).count())
    };
    assert_eq!(accesses(&|_| {}), [0, 1]);
    let call_labs = |b: &mut Builder| {
        let labs = b.declare_function("labs", &Signature::new(&[I64], &[I64])).unwrap();
        b.call(labs, &[b.param(0)]);
    };
    assert_eq!(accesses(&call_labs), [1, 2]);
    let go_on = |b: &mut Builder| {
        let next = b.block();
        b.jump(next);
        b.switch_to(next);
    };
    assert_eq!(accesses(&go_on), [1, 2]);
}

#[test]
fn variables_in_blocks_that_are_filled_in_turns() {
    check(&[(3, 12)], |b, x| {
        let (entry, last) = (b.current_block(), b.block());
        let early = b.variable(I64);
        b.set(early, b.int(I64, 100));

        b.switch_to(last);
        let late = b.variable(I64);
        let (first, second) = (b.get(early), b.get(late));
        let sum = b.add(first, second);
        b.set(early, sum);

        b.switch_to(entry);
        let (hundred, zero) = (b.get(early), b.get(late));
        let three = b.sub(hundred, b.int(I64, 97));
        let three = b.add(three, zero);
        b.set(early, x);
        b.set(late, three);
        b.jump(last);

        b.switch_to(last);
        let sum = b.get(early);
        b.add(sum, sum)
    });
}

#[test]
fn memory_and_atomics() {
    check(&[(1, 0x0101_0101_0101_0102)], |b, x| {
        let slot = b.stack_slot(32, 16);
        let one = b.int(Type::I8, 1);
        let size = b.int(I64, 32);
        b.memset(slot, one, size);
        let element = b.index(slot, x, 8);
        let old = b.atomic_rmw(AtomicOp::Add, element, x, Ordering::SeqCst);
        let (current, _) = b.compare_exchange(element, old, size, Ordering::AcqRel);
        let odd = b.offset(slot, 17);
        b.store_with(odd, current, Access::new().align(1).volatile());
        b.load_with(I64, odd, Access::new().align(1))
    });
}

#[test]
fn variadic_calls_and_strings() {
    check(&[(-12345, 6)], |b, x| {
        let signature = Signature::new(&[Type::PTR, I64, Type::PTR], &[Type::I32]).variadic();
        let snprintf = b.declare_function("snprintf", &signature).unwrap();
        let format = b.add_global("format", Global::new(*b"%ld\0").constant()).unwrap();
        let args = [b.int(Type::PTR, 0), b.int(I64, 0), b.address(format), x];
        let length = b.call(snprintf, &args)[0];
        b.sext(length, I64)
    });
}

#[test]
fn tables_of_functions_and_tail_calls() {
    let mut module = Module::new();
    let signature = Signature::new(&[I64], &[I64]);
    let [f, count_down] = ["f", "count_down"].map(|name| module.declare_function(name, &signature).unwrap());
    let table = module.add_global("table", Global::zeroed(16)).unwrap();
    module.initialize_pointer(table, 8, count_down).unwrap();
    module.set_linkage(count_down, Linkage::Internal).unwrap();
    module.add_attribute(count_down, Attribute::NoInline).unwrap();

    let mut b = module.define(f);
    let x = b.param(0);
    let table = b.address(table);
    let slot = b.offset(table, 8);
    let target = b.load(Type::PTR, slot);
    b.tail_call((target, &signature), &[x]);
    b.finish().unwrap();

    let mut b = module.define(count_down);
    let x = b.param(0);
    let one = b.int(I64, 1);
    let again = b.block();
    let done = b.block();
    let is_large = b.icmp(IntCmp::Sgt, x, one);
    b.branch(is_large, again, done);
    b.switch_to(again);
    let less = b.sub(x, one);
    b.tail_call(f, &[less]);
    b.switch_to(done);
    b.ret(&[x]);
    b.finish().unwrap();
    check_module(module, &[(5_000_000, 1)]);
}

#[test]
fn a_module_that_was_read_can_be_extended() {
    let mut module = parse(
        "define internal {i64, i8} @pair(i8 signext %x) { %r = insertvalue {i64, i8} {i64 40, i8 0}, i8 %x, 1\n ret {i64, i8} %r }",
    );
    let signature = Signature::new(&[Type::I8], &[I64, Type::I8]).param(0, Passing::SignExtended);
    let pair = module.declare_function("pair", &signature).unwrap();
    let f = module.declare_function("f", &Signature::new(&[I64], &[I64])).unwrap();
    let mut b = module.define(f);
    let x = b.param(0);
    let byte = b.trunc(x, Type::I8);
    let results = b.call(pair, &[byte]);
    let second = b.sext(results[1], I64);
    let sum = b.add(results[0], second);
    b.ret(&[sum]);
    b.finish().unwrap();
    assert!(Compiler::new().optimize(module.clone()).unwrap().symbol("pair").is_none());
    check_module(module, &[(2, 42), (255, 39)]);
}

#[test]
fn a_landing_pad_cleans_up_after_a_panic() {
    extern "C-unwind" fn fail(_: i64) -> i64 {
        std::panic::resume_unwind(Box::new("expected"))
    }
    let module = build(&[I64], &[I64], |b| {
        let fail = b.declare_function("fail", &Signature::new(&[I64], &[I64])).unwrap();
        let personality =
            b.declare_function("__gcc_personality_v0", &Signature::new(&[], &[Type::I32]).variadic()).unwrap();
        let witness = b.add_global("witness", Global::zeroed(8)).unwrap();
        let x = b.param(0);
        let handler = b.block();
        let results = b.invoke(fail, &[x], handler);
        b.ret(&results);
        b.switch_to(handler);
        let (exception, selector) = b.landing_pad(personality, &[]);
        let witness = b.address(witness);
        b.store(witness, x);
        b.resume(exception, selector);
    });
    let jit = new_jit();
    jit.define("fail", fail as *const u8);
    let code = jit.add(module.unwrap()).unwrap();
    let panic = std::panic::catch_unwind(|| call(&code, "f", 77)).unwrap_err();
    assert_eq!(panic.downcast_ref(), Some(&"expected"));
    // SAFETY: It is an `i64` of `code`.
    assert_eq!(unsafe { *code.address("witness").unwrap().cast::<i64>() }, 77);
}
