//! The instructions that vector idioms become.

use graver_driver::{Input, Session, Settings};
use graver_opt::Level;

/// The function's instructions, without their operands, and its whole text.
fn select(cpu: &str, source: &str) -> (String, String) {
    let settings =
        Settings { level: Level::O2, cpu: Some(cpu), triple: Some("x86_64-linux-gnu"), ..Settings::default() };
    let compiled = Session::new(settings).compile(Input::Source(source.as_bytes())).unwrap();
    let function = compiled.module.symbols.keys().find(|&id| *compiled.module.symbols[id].name == *b"f").unwrap();
    let lines: Vec<String> = compiled.listing(function).unwrap().into_iter().map(|(_, text, _)| text).collect();
    let names = lines.iter().filter_map(|line| line.split_whitespace().next());
    (names.filter(|name| !matches!(*name, "ret" | "vzeroupper")).collect::<Vec<_>>().join(" "), lines.join("\n"))
}

#[test]
fn a_struct_of_accumulators_stays_in_registers() {
    let source = "%pair = type { <16 x float>, <16 x float> }
        define void @f(ptr %p, i64 %n) {
        entry:
          br label %loop
        loop:
          %sums = phi %pair [zeroinitializer, %entry], [%both, %loop]
          %i = phi i64 [0, %entry], [%next, %loop]
          %at = getelementptr <16 x float>, ptr %p, i64 %i
          %x = load <16 x float>, ptr %at
          %a = extractvalue %pair %sums, 0
          %b = extractvalue %pair %sums, 1
          %c = fadd <16 x float> %a, %x
          %d = fsub <16 x float> %b, %x
          %one = insertvalue %pair poison, <16 x float> %c, 0
          %both = insertvalue %pair %one, <16 x float> %d, 1
          %next = add i64 %i, 1
          %more = icmp ult i64 %next, %n
          br i1 %more, label %loop, label %done
        done:
          store %pair %both, ptr %p
          ret void
        }";
    for cpu in ["x86-64", "x86-64-v3", "x86-64-v4"] {
        let (names, text) = select(cpu, source);
        assert!(names.contains("addps") && !names.contains("movaps") && !text.contains("%rsp"), "{cpu}:\n{text}");
    }
}

#[test]
fn masks_take_in_extension_truncation_and_arithmetic() {
    let source = "define void @f(ptr %p, ptr %q, i16 %bits) {
          %m = bitcast i16 %bits to <16 x i1>
          %narrow = call <16 x i8> @llvm.masked.load(ptr %p, <16 x i1> %m, <16 x i8> zeroinitializer)
          %wide = sext <16 x i8> %narrow to <16 x i32>
          %other = load <16 x i32>, ptr %q
          %product = mul <16 x i32> %wide, %other
          %chosen = select <16 x i1> %m, <16 x i32> %product, <16 x i32> %wide
          %short = trunc <16 x i32> %chosen to <16 x i16>
          call void @llvm.masked.store(<16 x i16> %short, ptr %q, <16 x i1> %m)
          ret void
        }";
    let (names, text) = select("x86-64-v4", source);
    let work: Vec<&str> = names.split(' ').filter(|name| name.starts_with('v')).collect();
    assert_eq!(work, ["vpmovsxbd", "vpmulld", "vpmovdw"], "{text}");
}

#[test]
fn a_long_splat_is_broadcast_once() {
    let source = "define void @f(ptr %p, ptr %q) {
          store <4 x i64> <i64 4294967297, i64 poison, i64 4294967297, i64 4294967297>, ptr %p
          store <8 x i32> splat (i32 1), ptr %q
          ret void
        }";
    let (names, _) = select("x86-64-v3", source);
    assert_eq!(names, "vbroadcastss vmovups vmovups");
}

#[test]
fn a_lane_goes_straight_to_and_from_memory() {
    let source = "define void @f(ptr %p) {
          %x = load i32, ptr %p
          %first = insertelement <4 x i32> <i32 poison, i32 0, i32 0, i32 0>, i32 %x, i32 0
          %bytes = bitcast <4 x i32> %first to <16 x i8>
          %sums = call <2 x i64> @llvm.x86.sse2.psad.bw(<16 x i8> %bytes, <16 x i8> zeroinitializer)
          %sum = extractelement <2 x i64> %sums, i32 0
          store i64 %sum, ptr %p
          ret void
        }
        declare <2 x i64> @llvm.x86.sse2.psad.bw(<16 x i8>, <16 x i8>)";
    let (names, _) = select("x86-64", source);
    assert_eq!(names, "movd xorps psadbw movq");
}
