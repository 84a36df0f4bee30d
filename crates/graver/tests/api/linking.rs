//! Linking modules, and profiles of code in memory.

use graver::{Compiler, ErrorKind, Linkage, Module, Profile, Signature, Type};

use crate::{build, call, new_jit, parse};

fn caller_of_twice() -> Module {
    let built = build(&[Type::I64], &[Type::I64], |b| {
        let twice = b.declare_function("twice", &Signature::new(&[Type::I64], &[Type::I64])).unwrap();
        let results = b.call(twice, &[b.param(0)]);
        b.ret(&results);
    });
    built.unwrap()
}

const RUNTIME: &str =
    "define i64 @twice(i64 %x) { %r = add i64 %x, %x\n ret i64 %r }\ndefine void @idle() { ret void }";

#[test]
fn a_built_module_inlines_a_runtime() {
    let own = caller_of_twice();
    let twice = own.symbol("twice").unwrap();
    let mut module = own.link(parse(RUNTIME)).unwrap();
    module.set_linkage(twice, Linkage::Internal).unwrap();
    assert_eq!(module.export_only(&["g"]).unwrap_err().kind(), ErrorKind::Link);
    module.export_only(&["f"]).unwrap();
    let code = new_jit().add(module).unwrap();
    assert_eq!(call(&code, "f", 21), 42);
    assert_eq!(code.symbols().len(), 1);
}

#[test]
fn errors_name_their_module_after_linking() {
    let linked = || caller_of_twice().link(Module::parse("runtime.ll", RUNTIME).unwrap()).unwrap();
    let clash = linked().link(Module::parse("other.ll", "\n@idle = global i8 0").unwrap()).unwrap_err();
    assert_eq!(clash.message(), "`idle` is defined in both `runtime.ll` and `other.ll`");
    assert_eq!(clash.location(), Some(("other.ll", 2, 1)));

    let mut module = linked();
    let (declared, line) = (module.declare_function("g", &Signature::new(&[], &[])), line!());
    module.set_linkage(declared.unwrap(), Linkage::Internal).unwrap();
    assert_eq!(module.verify().unwrap_err().location().map(|(_, line, _)| line), Some(line as usize));
}

#[test]
fn counts_are_read_from_running_code() {
    let text = "@step = global ptr @twice
        declare i64 @twice(i64)
        define i64 @f(i64 %x) { %step = load ptr, ptr @step\n %r = call i64 %step(i64 %x)\n ret i64 %r }";
    let module = parse(text).link(parse(RUNTIME)).unwrap();
    let counting = graver::Jit::new(Compiler::new().verify_each(true).count_in_memory());
    for code in [counting.add(module.clone()).unwrap(), counting.add_lazy(module.clone()).unwrap()] {
        assert_eq!((0..100).map(|x| call(&code, "f", x)).sum::<i64>(), 9900);
        let profile = code.profile().unwrap();
        assert_eq!([profile.entry_count("f"), profile.entry_count("twice")], [Some(100); 2]);
        let doubled = Profile::from_bytes(profile.as_bytes().repeat(2)).unwrap();
        assert_eq!(doubled.entry_count("f"), Some(200));
    }

    let code = counting.add(module.clone()).unwrap();
    assert_eq!(call(&code, "f", 1), 2);
    let informed = Compiler::new().use_profile(&code.profile().unwrap());
    assert!(informed.optimize(module.clone()).unwrap().to_string().contains("icmp eq ptr"));
    let plain = new_jit().add_with(&informed, module).unwrap();
    assert_eq!(call(&plain, "f", 4), 8);
    assert_eq!(plain.profile().unwrap_err().kind(), ErrorKind::Invalid);
}

#[test]
fn a_c_function_that_linking_gave_other_parameters_gets_no_body() {
    let mut built = Module::new();
    built.declare_function("f", &Signature::c(&[Type::I32.into()], None)).unwrap();
    let mut module = parse("declare void @f()").link(built).unwrap();
    let f = module.symbol("f").unwrap();
    let mut b = module.define(f);
    b.ret(&[]);
    let error = b.finish().unwrap_err();
    assert!(error.message().contains("different parameters"), "{error}");
}
