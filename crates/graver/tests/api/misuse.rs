//! Misuse is an error that says where, and never a panic.

use graver::{
    Builder, Compiler, ErrorKind, Flag, Global, IntCmp, Linkage, Module, Ordering, Passing, Signature, Type, Value,
};

use crate::build;

const I64: Type = Type::I64;

#[test]
fn an_error_names_the_line_that_made_the_instruction() {
    let mut line = 0;
    let error = build(&[I64, Type::I32], &[I64], |b| {
        let x = b.param(0);
        let y = b.param(1);
        line = line!() as usize + 1;
        let sum = b.add(x, y);
        b.ret(&[sum]);
    })
    .unwrap_err();
    assert_eq!((error.kind(), error.function()), (ErrorKind::Invalid, Some("f")));
    assert_eq!(error.location().map(|(file, line, _)| (file, line)), Some((file!(), line)));
}

#[test]
fn mistakes_in_a_body() {
    let mut foreign = None;
    _ = build(&[I64], &[], |b| foreign = Some((b.param(0), b.block())));
    let (foreign_value, foreign_block) = foreign.unwrap();
    let expect = |complaint: &str, body: &dyn Fn(&mut Builder, Value)| {
        let error = build(&[I64], &[I64], |b| {
            let x = b.param(0);
            body(b, x);
            b.ret(&[x]);
        });
        let error = error.unwrap_err();
        assert!(error.message().contains(complaint) && error.location().is_some_and(|at| at.0 == file!()), "{error}");
    };
    expect("no parameter 1", &|b, _| _ = b.param(1));
    expect("another function", &|b, x| _ = b.add(x, foreign_value));
    expect("another function", &|b, _| b.jump(foreign_block));
    expect("follows the end", &|b, x| b.ret(&[x]));
    expect("power of two", &|b, _| _ = b.stack_slot(8, 3));
    expect("can't have the flag", &|b, x| b.set_flag(x, Flag::Exact));
    expect("can't hold", &|b, x| {
        let variable = b.variable(Type::F32);
        b.set(variable, x);
    });
    expect("takes 2 arguments", &|b, x| {
        let g = b.declare_function("g", &Signature::new(&[I64, I64], &[])).unwrap();
        b.call(g, &[x]);
    });
    expect("a plain `ptr`", &|b, _| {
        let object = b.int(Type::REF, 0);
        b.call((object, &Signature::new(&[], &[])), &[]);
    });
    expect("doesn't end", &|b, x| {
        let open = b.block();
        let other = b.block();
        let condition = b.icmp(IntCmp::Eq, x, x);
        b.branch(condition, open, other);
        b.switch_to(other);
    });
    expect("one value for each edge", &|b, _| {
        let next = b.block();
        b.jump(next);
        b.switch_to(next);
        b.phi(I64);
    });
}

#[test]
fn mistakes_in_a_module() {
    let mut module = Module::new();
    let signature = Signature::new(&[I64], &[]);
    let f = module.declare_function("f", &signature).unwrap();
    let table = module.add_global("table", Global::zeroed(12)).unwrap();
    assert_eq!(module.declare_function("f", &signature).unwrap(), f);
    assert!(module.declare_function("f", &Signature::new(&[], &[])).is_err());
    assert!(module.declare_function("llvm.trap", &signature).is_err());
    assert!(module.declare_function("g", &signature.param(0, Passing::NonNull)).is_err());
    assert!(module.initialize_pointer(table, 8, f).is_err());
    assert!(module.define(table).finish().is_err());
    assert!(Module::new().define(f).finish().is_err());
    module.set_linkage(f, Linkage::Internal).unwrap();
    assert!(Compiler::new().object(module).unwrap_err().message().contains("needs a definition"));
    assert_eq!(Compiler::new().cpu("abacus").object(Module::new()).unwrap_err().kind(), ErrorKind::Invalid);
    assert_eq!(Compiler::new().target("vax-dec-vms").object(Module::new()).unwrap_err().kind(), ErrorKind::Unsupported);
}

/// Whatever the builder accepts, the compiler compiles or refuses.
#[test]
fn random_calls_never_panic() {
    let vector = |ty: Type, lanes| ty.vector(lanes).unwrap();
    let types = [
        I64,
        Type::BOOL,
        Type::I8,
        Type::I128,
        Type::F64,
        Type::PTR,
        vector(I64, 2),
        vector(Type::BOOL, 2),
        vector(Type::PTR, 2),
    ];
    let mut state = 1u64;
    let mut accepted = 0;
    let mut below = |bound: usize| {
        state = state.wrapping_mul(6364136223846793005).wrapping_add(1442695040888963407);
        (state >> 33) as usize % bound
    };
    for _ in 0..6000 {
        let module = build(&types, &[], |b| {
            let mut values: Vec<Value> = (0..types.len()).map(|index| b.param(index)).collect();
            values.extend(types.map(|ty| b.bits(ty, &[3])));
            let [x, y, z] = [(); 3].map(|()| values[below(values.len())]);
            let ty = types[below(types.len())];
            let result = match below(20) {
                0 => b.add(x, y),
                1 => b.umul_overflow(x, y).1,
                2 => b.icmp(IntCmp::Slt, x, y),
                3 => b.select(x, y, z),
                4 => b.bitcast(x, ty),
                5 => b.zext(x, ty),
                6 => b.fptoui_sat(x, ty),
                7 => b.index(x, y, 24),
                8 => b.offset(x, -5),
                9 => b.load(ty, x),
                10 => b.masked_load(x, y, z),
                11 => b.compare_exchange(x, y, z, Ordering::SeqCst).0,
                12 => b.shuffle(x, y, &[3, 0, 1]),
                13 => b.splat(x, 3),
                14 => b.extract_lane(x, y),
                15 => b.reduce_fadd(x, y),
                16 => b.stack_allocate(x, 64),
                17 => b.expect(x, y),
                18 => b.opaque(x),
                _ => b.fshl(x, y, z),
            };
            b.store(values[5], result);
            b.ret(&[]);
        });
        if let Ok(module) = module {
            accepted += 1;
            let outcome = Compiler::new().verify_each(true).object(module.clone());
            assert!(
                outcome.as_ref().err().is_none_or(|error| error.kind() == ErrorKind::Unsupported),
                "{outcome:?}\n{module}"
            );
        }
    }
    assert!(accepted > 500, "{accepted}");
}

#[test]
fn a_clone_knows_only_the_symbols_and_classes_from_before() {
    let signature = Signature::new(&[Type::PTR], &[]);
    let mut original = Module::new();
    let shared = original.declare_function("shared", &signature).unwrap();
    let mut clone = original.clone();
    let later = original.declare_function("later", &signature).unwrap();
    let class = original.alias_class("later");
    clone.declare_function("other", &signature).unwrap();
    clone.alias_class("other");
    assert!(clone.add_attribute(later, graver::Attribute::Cold).is_err());

    let mut b = clone.define(shared);
    let address = b.param(0);
    b.load_with(Type::I64, address, graver::Access::new().class(class));
    b.ret(&[]);
    assert!(b.finish().unwrap_err().to_string().contains("the alias class belongs to another module"));
}

#[test]
fn an_intrinsic_has_one_signature_and_no_body() {
    const PAUSE: &str = "llvm.x86.sse2.pause";
    let pause = |results: &[Type]| {
        crate::build(&[], &[], |b| {
            b.intrinsic(PAUSE, &Signature::new(&[], &[]), &[]);
            b.intrinsic(PAUSE, &Signature::new(&[], results), &[]);
            b.ret(&[]);
        })
    };
    assert!(pause(&[Type::I32]).unwrap_err().to_string().contains("with other results"));
    let mut module = pause(&[]).unwrap();
    let mut b = module.define(module.symbol(PAUSE).unwrap());
    b.ret(&[]);
    assert!(b.finish().unwrap_err().to_string().contains("can't have a body"));
}

#[test]
fn a_body_that_becomes_managed_must_keep_the_rules() {
    let mut module = crate::parse("declare tailcc void @g()\ndefine void @f() { call tailcc void @g()\n ret void }");
    let f = module.symbol("f").unwrap();
    let error = module.add_attribute(f, graver::Attribute::Managed).unwrap_err();
    assert!(error.message().contains("can't use `tailcc`"), "{error}");
    assert!(!module.to_string().contains("gc \"graver\""));

    let mut module = build(&[], &[], |b| b.ret(&[])).unwrap();
    let f = module.symbol("f").unwrap();
    let error = module.add_attribute(f, graver::Attribute::SetsThread).unwrap_err();
    assert!(error.message().contains("a first `ptr` parameter"), "{error}");
    module.add_attribute(f, graver::Attribute::Managed).unwrap();
}

#[test]
fn a_role_must_come_before_the_calls() {
    let mut module = crate::parse(
        "declare void @called()\ndeclare void @idle()\ndefine void @f() { call void @called()\n ret void }",
    );
    let [called, idle] = ["called", "idle"].map(|name| module.symbol(name).unwrap());
    let error = module.set_role(called, graver::managed::Role::Poll).unwrap_err();
    assert!(error.message().contains("before its calls"), "{error}");
    module.set_role(idle, graver::managed::Role::Poll).unwrap();
}
