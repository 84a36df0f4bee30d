//! Random C signatures, with graver on one side of each call and clang on the other.

use std::fmt::Write;

use graver::managed::Role;
use graver::{Attribute, Builder, CType, Callee, Compiler, Global, Module, OptLevel, Signature, Symbol, Type, Value};
use rand::rngs::SmallRng;
use rand::seq::IndexedRandom;
use rand::{Rng, SeedableRng};
use xtask::output;
use xtask::targets::{Target, words};

use crate::{build, new_jit};

/// Each value has a row of this many bytes in `given`, and its receiver copies it to the same row of `seen`.
const ROW: u64 = 256;

const PRELUDE: &str = "
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
typedef int short_vector __attribute__((vector_size(8)));
typedef float long_vector __attribute__((vector_size(16)));
_Alignas(64) unsigned char given[32][256], seen[32][256];
static void fill(void) {
    for (size_t i = 0; i < sizeof given; i++) given[i / 256][i % 256] = rand();
    memset(seen, 0, sizeof seen);
}
static void check(const char *call, int row, int offset, int size) {
    if (memcmp(&given[row][offset], &seen[row][offset], size)) printf(\"%s: value %d differs at %d\\n\", call, row, offset);
}
";

#[derive(Clone)]
struct Sample {
    name: String,
    ty: CType,
    scalar: Option<Type>,
    /// The offset and the size of each scalar in it.
    leaves: Vec<(u64, u64)>,
}

struct Generator {
    rng: SmallRng,
    target: Target,
    /// The C program so far.
    text: String,
    types: usize,
}

impl Generator {
    fn scalars(&self) -> Vec<Sample> {
        let long_double = match self.target {
            Target::Aarch64 => Type::F128,
            Target::MacosAarch64 => Type::F64,
            _ => Type::F80,
        };
        let short_vector = if self.target == Target::Windows {
            ("double", Type::F64)
        } else {
            ("short_vector", Type::I32.vector(2).unwrap())
        };
        let rows = [
            ("int", Type::I32),
            ("long long", Type::I64),
            ("void *", Type::PTR),
            ("double", Type::F64),
            ("__int128", Type::I128),
            ("long double", long_double),
            short_vector,
            ("long_vector", Type::F32.vector(4).unwrap()),
            // These are promoted if they are unnamed.
            ("float", Type::F32),
            ("signed char", Type::I8),
            ("unsigned short", Type::I16),
        ];
        let sample = |(name, ty): (&str, Type)| Sample {
            name: name.into(),
            ty: if name.starts_with("unsigned") { CType::unsigned(ty) } else { ty.into() },
            scalar: Some(ty),
            leaves: vec![(0, u64::from(ty.bits() / 8))],
        };
        rows.map(sample).into()
    }

    fn value(&mut self, is_unnamed: bool) -> Sample {
        let mut scalars = self.scalars();
        if self.rng.random_bool(0.35) {
            scalars.truncate(if is_unnamed { 8 } else { scalars.len() });
            return scalars.choose(&mut self.rng).unwrap().clone();
        }
        // Few kinds of members make homogeneous aggregates likely.
        let kinds = self.rng.random_range(1..4);
        let palette: Vec<Sample> = (0..kinds).map(|_| scalars.choose(&mut self.rng).unwrap().clone()).collect();
        loop {
            let record = self.record(&palette, 2);
            let is_unfit = match self.target {
                Target::MacosX86_64 => {
                    let may_have_x87 = palette.iter().any(|member| member.scalar == Some(Type::F80));
                    may_have_x87 && record.ty.size() == 16 && record.leaves.len() > 1
                }
                Target::MacosAarch64 => {
                    let is_float = |name: &str| ["float", "double", "vector"].iter().any(|it| name.ends_with(it));
                    let is_aligned = record.ty.align() > 8 && palette.iter().any(|member| is_float(&member.name));
                    // Only without optimization does clang align a packed struct of one vector, against its `va_arg`.
                    let may_be_one_vector = record.ty.size() == 16 && palette.iter().any(|it| it.name == "long_vector");
                    is_unnamed && (is_aligned || may_be_one_vector)
                }
                _ => false,
            };
            if !is_unfit && record.ty.size() <= if self.rng.random_bool(0.3) { ROW } else { 16 } {
                return record;
            }
        }
    }

    fn record(&mut self, palette: &[Sample], depth: u32) -> Sample {
        let mut members = Vec::new();
        let mut fields = String::new();
        for index in 0..self.rng.random_range(1..4) {
            let is_nested = depth > 0 && self.rng.random_bool(0.2);
            let mut member = if is_nested {
                self.record(palette, depth - 1)
            } else {
                palette.choose(&mut self.rng).unwrap().clone()
            };
            write!(fields, "{} m{index}", member.name).unwrap();
            if self.rng.random_bool(0.2) {
                let (length, stride) = (self.rng.random_range(1..4), member.ty.size());
                write!(fields, "[{length}]").unwrap();
                let leaves = std::mem::take(&mut member.leaves);
                member.leaves = (0..length).flat_map(|it| shifted(&leaves, it * stride)).collect();
                member.ty = member.ty.array(length);
            }
            fields += "; ";
            members.push(member);
        }
        let types = members.iter().map(|member| member.ty.clone());
        let (keywords, ty) = match self.rng.random_range(0..12) {
            0 | 1 => ("union", CType::union(types)),
            2 => ("struct __attribute__((packed))", CType::packed(types)),
            3 => ("struct __attribute__((aligned(16)))", CType::structure(types).aligned(16)),
            _ => ("struct", CType::structure(types)),
        };
        self.types += 1;
        let name = format!("t{}", self.types);
        writeln!(self.text, "typedef {keywords} {{ {fields}}} {name};").unwrap();
        writeln!(self.text, "_Static_assert(sizeof({name}) == {} && _Alignof({name}) == {});", ty.size(), ty.align())
            .unwrap();
        let leaves = members.iter().enumerate().flat_map(|(index, it)| shifted(&it.leaves, ty.offset(index).unwrap()));
        Sample { name, leaves: leaves.collect(), ty, scalar: None }
    }

    /// `clang_N` and `graver_N` receive values, and `test_N` has each called by the other's compiler.
    fn add_case(&mut self, number: usize, module: &mut Module, rows: [Symbol; 2]) {
        let named = self.rng.random_range(1..10);
        let unnamed = if self.rng.random_bool(0.4) { self.rng.random_range(1..10) } else { 0 };
        let args: Vec<Sample> = (0..named + unnamed).map(|index| self.value(index >= named)).collect();
        let result = self.value(false);
        self.write_case(number, &args, named, &result);

        let types: Vec<CType> = args.iter().map(|arg| arg.ty.clone()).collect();
        let signature = Signature::c(&types[..named], Some(result.ty.clone()));
        let signature = if unnamed > 0 { signature.variadic() } else { signature };
        let [given, seen] = rows;
        let receiver = module.declare_function(&format!("graver_{number}"), &signature).unwrap();
        let mut b = module.define(receiver);
        let list = (unnamed > 0).then(|| b.va_list());
        for (index, arg) in args.iter().enumerate() {
            let value = if index < named { b.param(index) } else { b.c_va_arg(list.unwrap(), &arg.ty) };
            write_row(&mut b, seen, index, arg, value);
        }
        let returned = read_row(&mut b, given, args.len(), &result);
        b.ret(&[returned]);
        b.finish().unwrap();

        let callee = module.declare_function(&format!("clang_{number}"), &signature).unwrap();
        let caller = module.declare_function(&format!("call_{number}"), &Signature::c(&[], None)).unwrap();
        let mut b = module.define(caller);
        let values: Vec<Value> =
            args.iter().enumerate().map(|(index, it)| read_row(&mut b, given, index, it)).collect();
        let returned = b.call(Callee::from(callee).with_unnamed(&types[named..]), &values)[0];
        write_row(&mut b, seen, args.len(), &result, returned);
        b.ret(&[]);
        b.finish().unwrap();
    }

    fn write_case(&mut self, number: usize, args: &[Sample], named: usize, result: &Sample) {
        let list = |items: Vec<String>| items.join(", ");
        let row = |table: &str, index: usize, value: &Sample| format!("*({} *){table}[{index}]", value.name);
        let mut params = list(args[..named].iter().enumerate().map(|(i, arg)| format!("{} a{i}", arg.name)).collect());
        let mut body = String::new();
        if named < args.len() {
            params += ", ...";
            body += "va_list list; va_start(list); ";
        }
        for (index, arg) in args.iter().enumerate() {
            let value = if index < named { format!("a{index}") } else { format!("va_arg(list, {})", arg.name) };
            write!(body, "{} = {value}; ", row("seen", index, arg)).unwrap();
        }
        let mut checks = String::new();
        for (index, value) in args.iter().chain([result]).enumerate() {
            for (offset, size) in &value.leaves {
                write!(checks, "check(call, {index}, {offset}, {size}); ").unwrap();
            }
        }
        let operands = list(args.iter().enumerate().map(|(index, arg)| row("given", index, arg)).collect());
        let (ty, given, seen) = (&result.name, row("given", args.len(), result), row("seen", args.len(), result));
        writeln!(
            self.text,
            "{ty} clang_{number}({params}) {{ {body}return {given}; }}
            {ty} graver_{number}({params});
            void call_{number}(void);
            static void check_{number}(const char *call) {{ {checks}}}
            __attribute__((constructor)) static void test_{number}(void) {{
                fill(); call_{number}(); check_{number}(\"clang_{number}\");
                fill(); {seen} = graver_{number}({operands}); check_{number}(\"graver_{number}\");
            }}"
        )
        .unwrap();
    }
}

fn shifted(leaves: &[(u64, u64)], distance: u64) -> Vec<(u64, u64)> {
    leaves.iter().map(|&(offset, size)| (offset + distance, size)).collect()
}

fn read_row(b: &mut Builder, table: Symbol, index: usize, sample: &Sample) -> Value {
    let table = b.address(table);
    let row = b.offset(table, index as i64 * ROW as i64);
    sample.scalar.map_or(row, |scalar| b.load(scalar, row))
}

fn write_row(b: &mut Builder, table: Symbol, index: usize, sample: &Sample, value: Value) {
    let table = b.address(table);
    let row = b.offset(table, index as i64 * ROW as i64);
    match sample.scalar {
        Some(_) => b.store(row, value),
        None => b.memcpy(row, value, b.int(Type::I64, sample.ty.size() as i64)),
    }
}

fn agrees_with_clang(target: Target, seed: u64) {
    let rng = SmallRng::seed_from_u64(seed);
    let mut generator = Generator { rng, target, text: PRELUDE.into(), types: 0 };
    let mut module = Module::for_target(target.triple()).unwrap();
    let rows = ["given", "seen"].map(|name| module.add_global(name, Global::imported()).unwrap());
    (0..150).for_each(|number| generator.add_case(number, &mut module, rows));
    generator.text += "int main(void) { puts(\"done\"); }\n";

    let folder = tempfile::tempdir().unwrap();
    let run = |line: &str| output(words(line).current_dir(&folder));
    std::fs::write(folder.path().join("peer.c"), &generator.text).unwrap();
    run(&format!("clang-22 {} -std=c23 -c peer.c", target.c_flags())).unwrap();
    for level in [OptLevel::O0, OptLevel::O2] {
        let object = Compiler::new().opt_level(level).object(module.clone()).unwrap();
        std::fs::write(folder.path().join("own.o"), object).unwrap();
        run(&target.linker("peer.o own.o", "program.exe").unwrap()).unwrap();
        let printed = run(&format!("{} ./program.exe", target.runner().unwrap()));
        if !printed.as_ref().is_ok_and(|printed| printed.trim_end() == "done") {
            panic!("seed {seed}, {level:?}: {printed:?}; see {}", folder.keep().display());
        }
    }
}

#[test]
fn x86_64_agrees_with_clang() {
    (0..xtask::effort()).for_each(|seed| agrees_with_clang(Target::X86_64, seed));
}

#[test]
fn aarch64_agrees_with_clang() {
    (0..xtask::effort()).for_each(|seed| agrees_with_clang(Target::Aarch64, seed));
}

#[test]
fn windows_agrees_with_clang() {
    (0..xtask::effort()).for_each(|seed| agrees_with_clang(Target::Windows, seed));
}

#[test]
fn macos_agrees_with_clang() {
    for target in Target::MACOS {
        (0..xtask::effort()).for_each(|seed| agrees_with_clang(target, seed));
    }
}

#[test]
fn a_struct_goes_to_the_host_and_back() {
    #[repr(C)]
    #[derive(PartialEq, Debug)]
    struct Mixed(f32, i32, f64);
    extern "C" fn scale(Mixed(a, b, c): Mixed, is_twice: bool) -> Mixed {
        if is_twice { Mixed(2.0 * a, 2 * b, 2.0 * c) } else { Mixed(a, b, c) }
    }
    let mixed = CType::structure([Type::F32, Type::I32, Type::F64].map(CType::from));
    let mut module = Module::new();
    let f = module.declare_function("f", &Signature::c(std::slice::from_ref(&mixed), Some(mixed.clone()))).unwrap();
    let mut b = module.define(f);
    let signature = Signature::c(&[mixed.clone(), Type::BOOL.into()], Some(mixed));
    let address = b.int(Type::PTR, scale as *const () as i64);
    let results = b.call((address, &signature), &[b.param(0), b.bool(true)]);
    b.ret(&results);
    b.finish().unwrap();
    let code = new_jit().add(module).unwrap();
    // SAFETY: That is its type.
    let f = unsafe { code.function::<extern "C" fn(Mixed) -> Mixed>("f") }.unwrap();
    assert_eq!(f(Mixed(1.5, -7, 0.25)), Mixed(3.0, -14, 0.5));
}

#[test]
fn what_c_cannot_pass_is_an_error() {
    let int = || CType::from(Type::I32);
    let mistakes = [
        (CType::structure([]), "from 1 to"),
        (CType::structure([Type::int(24).unwrap().into()]), "`i24`"),
        (int().array(2), "an array"),
        (CType::structure([int().array(u64::MAX)]), "from 1 to"),
        (CType::structure([int()]).aligned(3), "power of two"),
        ((0..100).fold(int(), |inner, _| CType::union([inner.clone(), inner])), "too deeply"),
    ];
    for (ty, complaint) in mistakes {
        let error = Module::new().declare_function("f", &Signature::c(&[ty], None)).unwrap_err();
        assert!(error.message().contains(complaint), "{error}");
    }
    let error = build(&[Type::PTR], &[], |b| {
        b.call((b.param(0), &Signature::c(&[], None).variadic()), &[b.f32(1.0)]);
        b.ret(&[]);
    });
    assert!(error.unwrap_err().message().contains("as a `double`"));
}

#[test]
fn a_module_stays_with_the_target_whose_rules_it_follows() {
    let mut module = Module::for_target("aarch64-linux-gnu").unwrap();
    module.declare_function("f", &Signature::c(&[], None)).unwrap();
    let optimized = Compiler::new().optimize(module).unwrap();
    let error = Compiler::new().target("x86_64-linux-gnu").object(optimized).unwrap_err();
    assert!(error.message().contains("built for aarch64"), "{error}");
}

#[test]
fn a_function_that_is_passed_a_copy_is_not_pure() {
    let triple = CType::structure([CType::from(Type::I64).array(3)]);
    let cases = [
        ("x86_64-linux-gnu", CType::from(Type::I128), true),
        ("x86_64-pc-windows-gnu", CType::from(Type::I128), false),
        ("x86_64-linux-gnu", triple, false),
    ];
    for (target, ty, is_pure) in cases {
        let mut module = Module::for_target(target).unwrap();
        let f = module.declare_function("f", &Signature::c(&[ty], Some(Type::I64.into()))).unwrap();
        module.add_attribute(f, Attribute::Pure).unwrap();
        module.set_role(f, Role::Pure).unwrap();
        let text = module.to_string();
        assert_eq!([text.contains("memory(none)"), text.contains("\"pure\"")], [is_pure; 2], "{text}");
    }
}
