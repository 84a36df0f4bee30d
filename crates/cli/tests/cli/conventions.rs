//! The rarer calling conventions, forwarded arguments, prefix data, and code for the general registers only.

use crate::machine::{AARCH64, TARGETS, Target, X86_64};
use crate::{Scratch, assert_contains};

const LEVELS: [&str; 2] = ["-O0", "-O2"];

/// Links a module with some C++, and runs it.
fn run_at_each_level(target: Target, module: &str, partner: &str) {
    let scratch = Scratch::new().with("a.ll", module).with("partner.cpp", partner);
    for level in LEVELS {
        scratch.run(&format!("graver compile {level} {} a.ll", target.flag));
        scratch.run(&format!("graver c++ {} a.o partner.cpp; {} ./a.out", target.flag, target.runner));
    }
}

#[test]
fn attributes_of_c_agree_with_clang() {
    let scratch = Scratch::new().with("a.c", include_str!("conventions.c"));
    for target in TARGETS {
        let clang = format!("clang-22 {} -O2 -c a.c", target.flag);
        scratch.run(&format!("{clang} -o callers.o; {clang} -DCALLEES -o callees.o"));
        for level in LEVELS {
            scratch.build_and_run(target, &format!("{level} a.c callees.o"));
            scratch.build_and_run(target, &format!("{level} -DCALLEES a.c callers.o"));
        }
    }
}

#[test]
fn preserve_all_keeps_wide_vectors_whole() {
    let source = "void other(void); __attribute__((preserve_all)) void f(void) { other(); }";
    let code = Scratch::new().with("a.c", source).code(X86_64, "-O2 -mavx a.c");
    assert_eq!(code.matches("%ymm").count(), 32, "{code}");
}

#[test]
fn an_exception_passes_through_microsofts_convention() {
    let source = "volatile double real = 2; volatile long whole = 3;
        __attribute__((ms_abi, noinline)) void thrower(void) { throw 1; }
        int main() {
          double r = real; long a = whole, b = whole, c = whole, d = whole, e = whole, f = whole, g = whole;
          try { thrower(); } catch (int) { return r != 2 || a * b + c * d + e * f + g != 30; }
          return 2;
        }";
    Scratch::new().with("a.cpp", source).run("graver c++ -O2 a.cpp; ./a.out");
}

/// A loop of jumps, which would overflow the stack as calls, passes on a value in every register.
#[test]
fn ghc_agrees_with_llvm() {
    let types = [["i64"; 10].as_slice(), &["float", "double", "float", "double", "<4 x i32>"]].concat();
    let listed = |value: &dyn Fn(usize) -> String| {
        types.iter().enumerate().map(|(index, ty)| format!("{ty} {}", value(index))).collect::<Vec<_>>().join(", ")
    };
    let constant = |index: usize| match types[index] {
        "i64" => (3_000_000 + index).to_string(),
        "<4 x i32>" => "<i32 1, i32 2, i32 3, i32 4>".into(),
        _ => format!("{index}.0"),
    };
    let params = listed(&|index| format!("%a{index}"));
    let counted = listed(&|index| if index == 0 { "%less".into() } else { format!("%a{index}") });
    let ours = format!(
        "declare ghccc void @finish({params})
        define ghccc void @count({params}) nounwind {{
          %less = sub i64 %a0, 1
          %is_done = icmp eq i64 %less, 0
          %next = select i1 %is_done, ptr @finish, ptr @count
          tail call ghccc void %next({counted})
          ret void
        }}"
    );
    let mut checks = String::new();
    for (index, ty) in types.iter().enumerate().skip(1) {
        let (earlier, wanted) = (index - 1, constant(index));
        let bits = match *ty {
            "float" => "i32",
            "<4 x i32>" => "i128",
            _ => "i64",
        };
        checks += &format!(
            "%found{index} = bitcast {ty} %a{index} to {bits}
            %wanted{index} = bitcast {ty} {wanted} to {bits}
            %differs{index} = icmp ne {bits} %found{index}, %wanted{index}
            %wrong{index} = or i1 %wrong{earlier}, %differs{index}\n"
        );
    }
    let theirs = format!(
        "declare ghccc void @count({params})
        declare void @_exit(i32)
        define ghccc void @finish({params}) nounwind {{
          %wrong0 = icmp ne i64 %a0, 0
          {checks}
          %status = zext i1 %wrong14 to i32
          call void @_exit(i32 %status)
          unreachable
        }}
        define i32 @main() nounwind {{
          call ghccc void @count({})
          ret i32 2
        }}",
        listed(&constant)
    );
    let scratch = Scratch::new().with("ours.ll", ours).with("theirs.ll", theirs);
    for target in TARGETS {
        let clang = format!("clang-22 -w {} -O1 -fomit-frame-pointer", target.flag);
        for level in LEVELS {
            let graver = format!("graver compile {} {level} ours.ll", target.flag);
            scratch.run(&format!("{graver}; {clang} theirs.ll ours.o; {} ./a.out", target.runner));
        }
    }
}

#[test]
fn a_thunk_forwards_variable_arguments() {
    let source = "#include <stdarg.h>
        struct Large { double total; long pad[4]; };
        struct Other { long pad = 1; virtual ~Other() {} };
        struct Log { virtual Large sum(long, long, long, long, long, long, long, long, int pairs, ...) = 0; virtual long one(...) = 0; };
        struct Both : Other, Log {
          double bias = 0.5;
          Large sum(long, long, long, long, long, long, long, long, int pairs, ...) override;
          long one(...) override;
        };
        Large Both::sum(long, long, long, long, long, long, long, long last, int pairs, ...) {
          va_list list; va_start(list, pairs); double total = bias + last;
          while (pairs--) { total += va_arg(list, int); total += va_arg(list, double); }
          return {total};
        }
        long Both::one(...) { return pad; }
        int main() {
          Both both; Log *volatile log = &both;
          return log->one(1, 2.) != 1
              || log->sum(0, 0, 0, 0, 0, 0, 0, 8, 9, 1, 1., 1, 1., 1, 1., 1, 1., 1, 1., 1, 1., 1, 1., 1, 1., 1, 2.).total != 27.5;
        }";
    let scratch = Scratch::new().with("a.cpp", source);
    for target in TARGETS {
        for level in LEVELS {
            scratch.run(&format!("graver c++ {} {level} a.cpp; {} ./a.out", target.flag, target.runner));
        }
    }
    scratch.run("clang-22 -S -emit-llvm a.cpp; graver opt a.ll -o b.ll; clang++-22 -w b.ll; ./a.out");
}

/// As GHC's info tables, it holds a distance from the entry.
#[test]
fn prefix_data_lies_before_the_entry() {
    let module = "@answer = internal constant i32 42
        define internal void @f() align 8 prefix <{ i32, i64 }> <{
            i32 trunc (i64 sub (i64 ptrtoint (ptr @answer to i64), i64 ptrtoint (ptr @f to i64)) to i32), i64 0 }> {
          ret void
        }
        define i32 @main() {
          call void @f()
          %table = getelementptr i8, ptr @f, i64 -12
          %distance = load i32, ptr %table
          %address = getelementptr i8, ptr @f, i32 %distance
          %forgotten = ptrtoint ptr %address to i64
          %pointer = inttoptr i64 %forgotten to ptr
          %status = load volatile i32, ptr %pointer
          ret i32 %status
        }";
    let scratch = Scratch::new().with("a.ll", module);
    for (target, gcc) in [(X86_64, "gcc"), (AARCH64, "aarch64-linux-gnu-gcc")] {
        for form in ["-o a.o", "--emit asm -o a.s"] {
            let output = form.rsplit(' ').next().unwrap();
            let script =
                format!("graver compile {} a.ll {form}; {gcc} {output}; {} ./a.out", target.flag, target.runner);
            scratch.fail(42, &script);
        }
    }
    scratch.fail(42, "graver opt a.ll -o b.ll; llvm-as-22 b.ll; graver run b.bc");
}

const INTEGERS: &str = "#include <stdarg.h>
    #define APART __attribute__((noinline))
    typedef int lanes __attribute__((vector_size(16)));
    struct block { long at[50]; double real; } a = {{1, 2, [49] = 3}, 1.5}, b;
    struct small { long at[6]; } c = {{4}}, d;
    _Alignas(16) int cells[64];
    APART void copy(void) { d = c; c = (struct small){0}; b.real = cells[0] ? 2.5 : a.real; }
    APART void count(int n) { for (int i = 0; i < n; i++) cells[i] += i + __builtin_popcount(i); }
    APART void compare(lanes *v) { v[0] = (v[0] + v[1]) & (v[0] < v[1]); }
    APART long by_value(struct block x, struct small y) { return x.at[49] + y.at[0]; }
    APART long second(int n, ...) { va_list list; va_start(list, n); va_arg(list, int); return va_arg(list, long); }
    int main(void) {
      copy();
      count(64);
      compare((lanes *)cells);
      long bits;
      __builtin_memcpy(&bits, &b.real, 8);
      return by_value(a, d) != 7 || second(0, 1, 9L) != 9 || cells[1] != 9 || cells[63] != 69 || bits != 0x3ff8L << 48;
    }";

#[test]
fn general_registers_are_enough() {
    let scratch = Scratch::new().with("a.c", INTEGERS);
    for (target, flag) in [(X86_64, "-mgeneral-regs-only"), (X86_64, "-msoft-float"), (AARCH64, "-mgeneral-regs-only")]
    {
        for level in LEVELS {
            scratch.build_and_run(target, &format!("{level} {flag} a.c"));
            let code = scratch.code(target, &format!("{level} {flag} a.c"));
            let instructions = code.lines().filter_map(|line| line.split_once('\t')).map(|(_, rest)| rest);
            let is_vector = |word: &&str| {
                let numbered = word.strip_prefix(['q', 'd', 's', 'v']).is_some_and(|rest| rest.parse::<u8>().is_ok());
                numbered || word.starts_with("xmm")
            };
            let mut words = instructions.flat_map(|text| text.split(|c: char| !c.is_ascii_alphanumeric()));
            assert_eq!(words.find(is_vector), None, "{code}");
        }
    }
}

#[test]
fn arithmetic_on_floats_needs_their_registers() {
    let scratch = Scratch::new().with("a.c", "void f(double *p) { *p *= 3; }");
    let printed = scratch.fail(1, "graver cc -c -mgeneral-regs-only a.c");
    assert_contains(&printed, "for the general registers only, computing with or passing `double`");
}

#[test]
fn a_convention_is_refused_by_its_name() {
    let scratch = Scratch::new().with("a.c", "__attribute__((regcall)) void f(void) {}");
    assert_contains(&scratch.fail(1, "graver cc -c a.c"), "`x86_regcallcc` (the attribute `regcall`)");
}

/// So many values are live that every register is wanted, while the frame pointer leads to the arguments.
#[test]
fn a_variadic_win64_function_keeps_its_frame_pointer() {
    let loads: String = (0..27).map(|index| format!("%v{index} = load volatile i64, ptr @cell\n")).collect();
    let stores: String = (0..27).map(|index| format!("store volatile i64 %v{index}, ptr @cell\n")).collect();
    let module = format!(
        "@cell = global i64 0
        define win64cc i32 @second(i32 %first, ...) noinline {{
          %list = alloca ptr
          {loads}
          {stores}
          call void @llvm.va_start(ptr %list)
          %place = load ptr, ptr %list
          %second = load i32, ptr %place
          ret i32 %second
        }}
        define i32 @main() {{
          %status = call win64cc i32 (i32, ...) @second(i32 1, i32 0)
          ret i32 %status
        }}"
    );
    run_at_each_level(AARCH64, &module, "");
}

/// System V has the address come back in `rax`, and these two conventions don't.
#[test]
fn a_tail_call_does_not_lose_the_address_of_the_result() {
    for convention in ["preserve_mostcc", "swiftcc"] {
        let module = format!(
            "declare {convention} void @fill(ptr sret([4 x i64]))
            define void @forward(ptr sret([4 x i64]) %result) {{
              tail call {convention} void @fill(ptr sret([4 x i64]) %result)
              ret void
            }}"
        );
        let code = Scratch::new().with("a.ll", module).run("graver compile -O2 a.ll; llvm-objdump-22 -d a.o");
        assert_contains(&code, "callq");
    }
}

/// `few` jumps to `many` with more arguments than it was given, so their frames start at different places.
#[test]
fn an_exception_passes_a_tail_call_that_moved_the_stack() {
    let module = "declare void @thrower()
        declare i32 @__gxx_personality_v0(...)
        define tailcc void @many([16 x i64] %padding) noinline {
          call void @thrower()
          ret void
        }
        define tailcc void @few() noinline {
          musttail call tailcc void @many([16 x i64] zeroinitializer)
          ret void
        }
        define void @passes() noinline {
          call tailcc void @few()
          ret void
        }
        define i32 @catches() noinline personality ptr @__gxx_personality_v0 {
          %slot = alloca i32
          store volatile i32 7, ptr %slot
          invoke tailcc void @few() to label %returned unwind label %caught
        returned:
          ret i32 0
        caught:
          %exception = landingpad { ptr, i32 } catch ptr null
          %kept = load volatile i32, ptr %slot
          ret i32 %kept
        }";
    let partner = r#"extern "C" { void passes(); int catches(); void thrower() { throw 1; } }
        int main() {
          try { passes(); } catch (int) { return catches() != 7; }
          return 2;
        }"#;
    for target in TARGETS {
        run_at_each_level(target, module, partner);
    }
}

/// Four words come back in registers by `swiftcc`, and in memory by the C convention of x86-64.
#[test]
fn a_tail_call_may_return_by_another_convention() {
    let module = "define i256 @in_memory(i256 %x) noinline {
          %r = shl i256 %x, 200
          ret i256 %r
        }
        define swiftcc i256 @in_registers(i256 %x) noinline {
          %r = tail call i256 @in_memory(i256 %x)
          ret i256 %r
        }
        define i256 @in_memory_again(i256 %x) noinline {
          %r = tail call swiftcc i256 @in_registers(i256 %x)
          ret i256 %r
        }
        define i32 @main() {
          %r = call i256 @in_memory_again(i256 5)
          %top = lshr i256 %r, 200
          %is_wrong = icmp ne i256 %top, 5
          %status = zext i1 %is_wrong to i32
          ret i32 %status
        }";
    for target in TARGETS {
        run_at_each_level(target, module, "");
    }
}

/// `few` is entered at both alignments of the stack, and a jump would put the copy where its arguments end.
#[test]
fn a_tail_call_misaligns_no_copy() {
    let module = "@source = global [4 x i64] zeroinitializer, align 32
        define tailcc i64 @many(ptr byval([4 x i64]) align 32 %copy) noinline {
          %slot = alloca ptr
          store volatile ptr %copy, ptr %slot
          %address = load volatile i64, ptr %slot
          ret i64 %address
        }
        define tailcc i64 @few() noinline {
          %address = tail call tailcc i64 @many(ptr byval([4 x i64]) align 32 @source)
          ret i64 %address
        }
        define i64 @below(i64 %bytes) noinline {
          %gap = alloca i8, i64 %bytes
          store volatile i8 0, ptr %gap
          %address = call tailcc i64 @few()
          ret i64 %address
        }";
    let partner = r#"extern "C" long below(long); int main() { return (below(16) | below(32)) & 31; }"#;
    for target in TARGETS {
        run_at_each_level(target, module, partner);
    }
    let scratch = Scratch::new().with("a.ll", module.replace("= tail call", "= musttail call"));
    assert_contains(&scratch.fail(1, "graver compile -O0 a.ll"), "would lose its alignment");
}
