//! The interpreter reports a broken promise, and lets a kept one pass.

use graver_interp::{Machine, Program, Stop};

/// What `@main` returns; `None` is poison. Uninitialized memory counts as poison.
fn run(text: &str) -> Result<Option<u64>, Stop> {
    let (module, bodies) = graver_llvm::read(text.as_bytes()).unwrap_or_else(|error| panic!("{error:?}\n{text}"));
    let program = Program::new(&module, &bodies);
    let results = Machine::new(&program).with_undef_as_poison().call("main", &[])?;
    Ok(results[0].to_u64())
}

#[track_caller]
fn assert_undefined(outcome: Result<Option<u64>, Stop>, subject: &str) {
    assert!(matches!(outcome, Err(Stop::Undefined(what)) if what.contains(subject)), "{outcome:?}");
}

/// Runs `body` in a function whose parameters both point to `@g`. `%p` has the attributes given.
fn with_two_pointers(attributes: &str, body: &str) -> Result<Option<u64>, Stop> {
    run(&format!(
        "@g = global [2 x i32] [i32 1, i32 2]
        @kept = global ptr @g
        define ptr @same(ptr noalias %r) {{
          store i32 3, ptr %r
          ret ptr %r
        }}
        define void @f(ptr {attributes} %p, ptr %q) {{
        entry:
          {body}
          ret void
        }}
        define i32 @main() {{
          call void @f(ptr @g, ptr @g)
          store i32 0, ptr @g
          ret i32 0
        }}"
    ))
}

#[test]
fn broken_noalias_is_reported() {
    for body in [
        "store i32 5, ptr %p \n load i32, ptr %q",
        "load i32, ptr %q \n store i32 5, ptr %p",
        "load i32, ptr %p \n store i8 5, ptr @g",
        "store i32 5, ptr %p \n %r = load ptr, ptr @kept \n load i32, ptr %r",
        "%r = select i1 false, ptr %p, ptr %q \n store i32 5, ptr %r \n load i32, ptr %p",
        "br label %next \n next: %r = phi ptr [%p, %entry] \n store i32 5, ptr %r \n load i32, ptr %q",
        "call ptr @same(ptr %p) \n load i32, ptr %q",
        "%r = getelementptr i8, ptr %q, i64 4 \n load i32, ptr %r
         call void @llvm.memset.p0.i64(ptr %p, i8 0, i64 5, i1 false)",
        "call void @llvm.memmove.p0.p0.i64(ptr %p, ptr %q, i64 4, i1 false)",
    ] {
        assert_undefined(with_two_pointers("noalias", body), "`noalias`");
        assert_eq!(with_two_pointers("", body), Ok(Some(0)), "{body}");
    }
}

#[test]
fn kept_noalias_passes() {
    for body in [
        "load i32, ptr %p \n load i32, ptr %q",
        "%r = getelementptr i8, ptr %q, i64 4 \n store i32 5, ptr %r \n store i32 6, ptr %p",
        "%r = call ptr @same(ptr %p) \n store i32 5, ptr %r \n load i32, ptr %p",
        "store ptr %p, ptr @kept \n %r = load ptr, ptr @kept \n store i32 5, ptr %r \n load i32, ptr %p",
        "%n = ptrtoint ptr %p to i64 \n %r = inttoptr i64 %n to ptr \n store i32 5, ptr %r \n load i32, ptr %p",
    ] {
        assert_eq!(with_two_pointers("noalias", body), Ok(Some(0)), "{body}");
    }
}

#[test]
fn readonly_forbids_only_writes_through_it() {
    assert_undefined(with_two_pointers("readonly", "call ptr @same(ptr %p)"), "`readonly`");
    assert_eq!(with_two_pointers("readonly", "store i32 5, ptr %q \n load i32, ptr %p"), Ok(Some(0)));
}

#[test]
fn a_slot_holds_its_contents_for_one_lifetime() {
    const START: &str = "call void @llvm.lifetime.start.p0(ptr %slot)";
    const END: &str = "call void @llvm.lifetime.end.p0(ptr %slot)";
    const STORE: &str = "store i32 7, ptr %slot";
    let load_after = |steps: &[&str]| {
        let steps = steps.join("\n");
        run(&format!("define i32 @main() {{ %slot = alloca i32 \n {steps} \n %x = load i32, ptr %slot ret i32 %x }}"))
    };
    assert_eq!(load_after(&[START, STORE]), Ok(Some(7)));
    assert_eq!(load_after(&[START, STORE, END]), Ok(None));
    assert_eq!(load_after(&[START, STORE, START]), Ok(None));
    assert_eq!(load_after(&[START, STORE, END, START]), Ok(None));
    assert_undefined(load_after(&[STORE, START]), "lifetime");
    assert_undefined(load_after(&[START, END, STORE]), "lifetime");
}

#[test]
fn poison_stays_in_its_own_bytes() {
    let load = |ty: &str, offset: u32| {
        run(&format!(
            "define {ty} @main() {{
              %from = alloca i64
              %to = alloca i64
              store <4 x i16> <i16 1, i16 poison, i16 3, i16 undef>, ptr %from
              call void @llvm.memcpy.p0.p0.i64(ptr %to, ptr %from, i64 8, i1 false)
              %at = getelementptr i8, ptr %to, i64 {offset}
              %x = load {ty}, ptr %at, align 1
              ret {ty} %x
            }}"
        ))
    };
    assert_eq!(load("i8", 4), Ok(Some(3)));
    assert_eq!(load("i16", 1), Ok(None));
    assert_eq!(load("i8", 6), Ok(None));
}

#[test]
fn a_load_must_suit_the_type_that_was_stored() {
    let load_after = |stores: &[&str], tag: &str| {
        let stores: String = stores.iter().map(|tag| format!("store i32 7, ptr @g, !tbaa {tag}\n")).collect();
        run(&format!(
            r#"@g = global i32 0
            define i32 @main() {{
              {stores}
              %x = load i32, ptr @g, !tbaa {tag}
              ret i32 %x
            }}
            !0 = !{{!"root"}}
            !1 = !{{!"char", !0, i64 0}}
            !2 = !{{!"int", !1, i64 0}}
            !3 = !{{!"float", !1, i64 0}}
            !4 = !{{!"pair", !2, i64 0, !2, i64 4}}
            !10 = !{{!1, !1, i64 0}}
            !11 = !{{!2, !2, i64 0}}
            !12 = !{{!3, !3, i64 0}}
            !13 = !{{!4, !2, i64 0}}
            !14 = !{{!4, !2, i64 4}}"#
        ))
    };
    let [char, int, float, first_field, second_field] = ["!10", "!11", "!12", "!13", "!14"];
    assert_eq!(load_after(&[int], char), Ok(Some(7)));
    assert_eq!(load_after(&[second_field], int), Ok(Some(7)));
    assert_eq!(load_after(&[int, float], float), Ok(Some(7)));
    assert_undefined(load_after(&[float, int], float), "`!tbaa`");
    assert_undefined(load_after(&[first_field], second_field), "`!tbaa`");
}

#[test]
fn a_result_survives_an_exception_unless_it_is_dead_on_unwind() {
    let caught = |attribute: &str, clause: &str| {
        run(&format!(
            "@_ZTIi = external constant ptr
            @_ZTIl = external constant ptr
            declare ptr @__cxa_allocate_exception(i64)
            declare void @__cxa_throw(ptr, ptr, ptr)
            declare i32 @__gxx_personality_v0(...)
            define void @f(ptr {attribute} sret(i32) %out) {{
              store i32 7, ptr %out
              %exception = call ptr @__cxa_allocate_exception(i64 4)
              call void @__cxa_throw(ptr %exception, ptr @_ZTIi, ptr null)
              unreachable
            }}
            define i32 @main() personality ptr @__gxx_personality_v0 {{
              %result = alloca i32
              invoke void @f(ptr sret(i32) %result) to label %returned unwind label %pad
            returned:
              ret i32 0
            pad:
              landingpad {{ ptr, i32 }} catch ptr {clause}
              %x = load i32, ptr %result
              ret i32 %x
            }}"
        ))
    };
    assert_eq!(caught("", "@_ZTIi"), Ok(Some(7)));
    assert_eq!(caught("dead_on_unwind", "null"), Ok(None));
    assert!(matches!(caught("", "@_ZTIl"), Err(Stop::Unsupported(_))));
}

#[test]
fn longjmp_returns_to_a_running_function() {
    let main = |body: &str| {
        run(&format!(
            "@buffer = global [64 x i64] zeroinitializer
            declare i32 @_setjmp(ptr) returns_twice
            declare void @longjmp(ptr, i32) noreturn
            define void @set() {{
              call i32 @_setjmp(ptr @buffer)
              ret void
            }}
            define void @jump(i32 %value) {{
              call void @longjmp(ptr @buffer, i32 %value)
              unreachable
            }}
            define i32 @main() {{
              %value = call i32 @_setjmp(ptr @buffer)
              %is_first = icmp eq i32 %value, 0
              br i1 %is_first, label %first, label %again
            first:
              {body}
              unreachable
            again:
              ret i32 %value
            }}"
        ))
    };
    assert_eq!(main("call void @jump(i32 7)"), Ok(Some(7)));
    assert_eq!(main("call void @jump(i32 0)"), Ok(Some(1)));
    assert_undefined(main("call void @set() \n call void @jump(i32 7)"), "`longjmp`");
}

#[test]
fn only_a_live_allocation_can_be_freed() {
    let main = |body: &str| {
        run(&format!(
            "declare ptr @malloc(i64)
            declare void @free(ptr)
            define i32 @main() {{
              %slot = alloca i32
              %block = call ptr @malloc(i64 8)
              call void @free(ptr %block)
              {body}
              ret i32 0
            }}"
        ))
    };
    assert_eq!(main("call void @free(ptr null)"), Ok(Some(0)));
    assert_undefined(main("call void @free(ptr %block)"), "`free`");
    assert_undefined(main("call void @free(ptr %slot)"), "`free`");
}

#[test]
fn alias_scopes_hold_within_one_instance() {
    let between = |code: &str| {
        run(&format!(
            "@g = global i32 1
            define void @write() {{
              store i32 2, ptr @g
              ret void
            }}
            define i32 @main() {{
              load i32, ptr @g, !alias.scope !2
              {code}
              ret i32 0
            }}
            !0 = distinct !{{!0}}
            !1 = distinct !{{!1, !0}}
            !2 = !{{!1}}"
        ))
    };
    let restart = "call void @llvm.experimental.noalias.scope.decl(metadata !2)";
    for write in ["store i8 2, ptr @g, !noalias !2", "call void @write(), !noalias !2"] {
        assert_undefined(between(write), "alias scope");
        assert_eq!(between(&format!("{restart}\n{write}")), Ok(Some(0)));
    }
    assert_eq!(between("load i32, ptr @g, !noalias !2"), Ok(Some(0)));
}

/// Runs `body` in a function that is given `@g`, once with `memory(effects)` on it and once with that on its call.
fn with_effects(effects: &str, body: &str) -> Result<Option<u64>, Stop> {
    let attribute = format!("memory({effects})");
    let [defined, called] = [(&*attribute, ""), ("", &*attribute)].map(|(on_function, on_call)| {
        run(&format!(
            "@g = global i32 1
            @fixed = constant i32 2
            @kept = global ptr @g
            @callee = global ptr @f
            declare ptr @malloc(i64)
            declare void @free(ptr)
            declare i64 @strlen(ptr)
            declare ptr @memcpy(ptr, ptr, i64)
            define void @set(ptr noalias %r) {{
              store i32 3, ptr %r
              ret void
            }}
            define void @take(ptr byval(i32) %copy) memory(argmem: readwrite) {{
              store i32 3, ptr %copy
              ret void
            }}
            define void @f(ptr %p, ptr %local) {on_function} {{
              %slot = alloca ptr
              {body}
              ret void
            }}
            define i32 @main() {{
              %local = alloca i32
              %callee = load ptr, ptr @callee
              call void %callee(ptr @g, ptr %local) {on_call}
              store i32 0, ptr @g
              %status = load i32, ptr @g
              ret i32 %status
            }}"
        ))
    });
    assert_eq!(defined, called, "{body}");
    defined
}

#[test]
fn broken_memory_effects_are_reported() {
    for (effects, body) in [
        ("none", "load i32, ptr %p"),
        ("none", "call i64 @strlen(ptr %p)"),
        ("none", "call void @take(ptr byval(i32) %p)"),
        ("read", "store i32 1, ptr @g"),
        ("read", "store i32 1, ptr %local"),
        ("read", "call void @set(ptr %p)"),
        ("read", "atomicrmw add ptr %p, i32 0 monotonic"),
        ("read", "call void @llvm.memset.p0.i64(ptr %p, i8 0, i64 1, i1 false)"),
        ("read", "call ptr @memcpy(ptr %p, ptr @fixed, i64 4)"),
        ("argmem: read", "load i32, ptr @g"),
        ("argmem: readwrite", "call void @set(ptr @g)"),
        ("argmem: readwrite", "store ptr @g, ptr %slot \n %r = load ptr, ptr %slot \n load i32, ptr %r"),
    ] {
        assert_undefined(with_effects(effects, body), "`memory(...)`");
        assert_eq!(with_effects("readwrite", body), Ok(Some(0)), "{body}");
    }
}

#[test]
fn kept_memory_effects_pass() {
    for (effects, body) in [
        ("none", "call void @set(ptr %slot) \n load i32, ptr %slot"),
        ("none", "load i32, ptr @fixed"),
        ("none", "call void @take(ptr byval(i32) @fixed)"),
        ("none", "call ptr @memcpy(ptr %p, ptr %local, i64 0)"),
        (
            "inaccessiblemem: readwrite",
            "%r = call ptr @malloc(i64 4) \n store i32 1, ptr %r \n call void @free(ptr %r)",
        ),
        ("read", "%r = load ptr, ptr @kept \n call void @take(ptr byval(i32) %r)"),
        ("write", "load i32, ptr %p"),
        ("argmem: read", "%r = getelementptr i8, ptr %p, i64 1 \n call i64 @strlen(ptr %r)"),
        ("argmem: write", "call void @set(ptr %p) \n call void @set(ptr %local)"),
        ("argmem: readwrite", "store ptr %p, ptr %slot \n %r = load ptr, ptr %slot \n call void @set(ptr %r)"),
    ] {
        assert_eq!(with_effects(effects, body), Ok(Some(0)), "{body}");
    }
}

#[test]
fn a_call_that_only_writes_reads_poison_where_it_has_not_written() {
    let assume_one = |ty: &str| {
        let body = format!(
            "store i8 1, ptr %p
            %x = load {ty}, ptr @g
            %is_one = icmp eq {ty} %x, 1
            call void @llvm.assume(i1 %is_one)"
        );
        with_effects("write", &body)
    };
    assert_eq!(assume_one("i8"), Ok(Some(0)));
    assert_undefined(assume_one("i32"), "poison");
}

#[test]
fn readonly_holds_for_one_call_too() {
    assert_undefined(with_two_pointers("", "call ptr @same(ptr readonly %p)"), "`readonly`");
}

#[test]
fn a_mapping_lies_where_it_asks_unless_that_is_taken() {
    const MAP: &str = "call ptr @mmap(ptr inttoptr (i64 65536 to ptr), i64 4096, i32 3, i32 34, i32 -1, i64 0)";
    let address_after = |earlier: &str| {
        run(&format!(
            "declare ptr @mmap(ptr, i64, i32, i32, i32, i64)
            define ptr @main() {{
              {earlier}
              %start = {MAP}
              store i8 1, ptr %start
              ret ptr %start
            }}"
        ))
    };
    assert_eq!(address_after(""), Ok(Some(65536)));
    assert!(matches!(address_after(MAP), Ok(Some(start)) if start != 65536));
}
