use rand::rngs::SmallRng;
use rand::seq::SliceRandom;
use rand::{Rng, SeedableRng};

use crate::{differences, line_at, read};

/// `‹a|b›` is `a`, which a mutation turns into `b`.
const TEMPLATE: &str = r#"
@text = private ‹constant|global› [3 x i8] c"‹abc|abd›", align ‹1|2›
@spare = private constant [3 x i8] c"xyz"
@table = ‹global|weak global|hidden global› [2 x ptr] [ptr ‹@text|@spare|null›, ptr ‹@one|@two›]‹|, section "s"›
@local = ‹thread_local|thread_local(initialexec)|› global i32 0
@labels = constant [2 x ptr] [ptr blockaddress(@jumps, %‹x|y›), ptr blockaddress(@jumps, %y)]
declare i32 @one(i32)
declare i32 @two(i32)
declare void @wide(i128, double, <2 x i8>, ptr) ‹|nounwind›

define ‹|fastcc› i32 @f(i32 %a, i32 %b, ptr ‹|noalias› %p, i8 ‹zeroext|signext› %c) ‹|"target-cpu"="znver2"› {
entry:
  %slot = alloca ‹i64|i32›, align ‹8|16›
  br label %head

head:
  %i = phi i32 [ ‹0|1|%a›, %entry ], [ ‹%next|%i|%sum›, %latch ]
  %sum = ‹add nsw|add|add nuw|sub nsw› i32 %i, ‹%a|%b›
  %q = getelementptr ‹inbounds|› ‹i32|i64›, ptr ‹%p|%slot›, i32 %i
  %v = load ‹|volatile› i32, ptr %q, align ‹4|2›‹, !tbaa !2|, !tbaa !3|›‹, !range !5|, !range !6›
  switch i32 %v, label %latch [ i32 ‹1|3›, label %‹left|latch› i32 2, label %right ]

left:
  %r = ‹|tail› call i32 ‹@one|@two|%p›(i32 ‹|signext› %sum) ‹|cold›‹, !noalias !102|›
  %m = call i32 @llvm.‹smin|umin›.i32(i32 %r, i32 %b)
  %pair = call { i32, i1 } @llvm.uadd.with.overflow.i32(i32 %m, i32 %r)
  %carry = extractvalue { i32, i1 } %pair, 1
  call void @llvm.experimental.noalias.scope.decl(metadata !‹102|104›)
  store i1 ‹%carry|true›, ptr %slot‹, !alias.scope !102|, !noalias !102|›
  br label %latch

right:
  %old = atomicrmw ‹add|xor› ptr %p, i32 1 ‹|syncscope("singlethread")› ‹acquire|seq_cst›
  call void @wide(i128 ‹1|18446744073709551617›, double ‹0.0|-0.0›, <2 x i8> <i8 1, i8 ‹2|3|poison›>, ptr ‹@text|@spare|getelementptr (i8, ptr @text, i64 1)›)
  %resumed = call i32 @two(i32 %a) [ "deopt"(‹i32 %a, i32 %b|i32 %b, i32 %a|i32 %a›, i32 ‹7|8›) ]
  call void asm ‹sideeffect|› "‹nop|pause›", ""()
  br label %latch

latch:
  %next = add i32 %i, ‹1|2|undef›
  %go = icmp ‹slt|sle|ult› i32 %next, %b
  br i1 %go, ‹label %head, label %exit|label %exit, label %head›

exit:
  ret i32 ‹%sum|%next›

unreachable:
  ret i32 ‹7|8›
‹|another: ret i32 7›
}

define i32 @jumps(ptr %to) {
  indirectbr ptr %to, [label %x, label %y]
x: ret i32 1
y: ret i32 2
}

!0 = !{!"root"}
!1 = !{!"‹int|long›", !0, i64 0}
!100 = distinct !{!100}
!101 = distinct !{!101, !100}
!102 = !{!101}
!103 = distinct !{!103, !100}
!104 = !{!103}
!2 = !{!1, !1, i64 0}
!3 = !{!4, !4, i64 0}
!4 = !{!"float", !0, i64 0}
!5 = !{i32 0, i32 ‹4|5›}
!6 = !{i32 0, i32 9}
"#;

/// The original, and then each single mutation of it.
fn variants() -> Vec<String> {
    let pieces: Vec<Vec<&str>> = TEMPLATE.split(['‹', '›']).map(|piece| piece.split('|').collect()).collect();
    let mutations = pieces.iter().enumerate().flat_map(|(at, choices)| (1..choices.len()).map(move |it| (at, it)));
    let spell = |(at, choice)| pieces.iter().enumerate().map(|(i, it)| it[if i == at { choice } else { 0 }]).collect();
    std::iter::once((0, 0)).chain(mutations).map(spell).collect()
}

/// Renames the locals and the private globals, and reorders the reachable blocks of `@f` and the declarations.
fn disguise(text: &str, rng: &mut SmallRng) -> String {
    let mut paragraphs: Vec<&str> = text.split("\n\n").collect();
    paragraphs[2..7].shuffle(rng);
    let mut globals: Vec<&str> = paragraphs.remove(0).lines().collect();
    globals.shuffle(rng);
    let mut text = format!("{}\n; a comment\n{}", paragraphs.join("\n"), globals.join("\n"));
    for name in ["head", "latch", "sum", "%next", "left", "slot", "text", "spare"] {
        text = text.replace(name, &format!("{name}{}", rng.random::<u16>()));
    }
    text
}

#[test]
fn every_mutation_is_seen_and_no_disguise() {
    let variants = variants();
    let mut rng = SmallRng::seed_from_u64(1);
    assert!(variants.len() > 50);
    for (index, variant) in variants.iter().enumerate() {
        let disguised = disguise(variant, &mut rng);
        assert_eq!(differences(variant, &disguised), [], "{disguised}");
        assert_eq!(differences(&variants[0], &disguised).is_empty(), index == 0, "{variant}");
        assert_eq!(differences(&disguised, &variants[0]).is_empty(), index == 0, "{variant}");
    }
}

#[test]
fn phi_entries_pair_by_edge() {
    let with = |entries| {
        format!(
            "define i8 @f(i1 %c) {{ e: br i1 %c, label %a, label %b a: br label %b b: %p = phi i8 {entries} ret i8 %p }}"
        )
    };
    assert_eq!(differences(with("[1, %e], [2, %a]"), with("[2, %a], [1, %e]")), []);
    assert_eq!(differences(with("[1, %e], [2, %a]"), with("[1, %a], [2, %e]")).len(), 1);
}

#[test]
fn reports_the_first_difference_of_each_function() {
    let left = "define i8 @f(i8 %a) {\n%b = add i8 %a, 1\n%c = mul i8 %b, 3\nret i8 %b\n}\ndeclare void @g()";
    let right = "define i8 @f(i8 %x) {\n%y = add i8 %x, 1\n%z = shl i8 %y, 3\nret i8 %z\n}";
    let found = differences(left, right);
    let messages: Vec<String> = found.iter().map(ToString::to_string).collect();
    assert_eq!(messages, ["`f`: the operations differ", "`g`: only the first module has it"]);
    assert_eq!(line_at(left.as_bytes(), found[0].locs[0]), "%c = mul i8 %b, 3");
    assert_eq!(line_at(right.as_bytes(), found[0].locs[1]), "%z = shl i8 %y, 3");
    let left = read(left);
    let right = read(right);
    assert_eq!(graver_ir::compare::modules((&left.0, &left.1), (&right.0, &right.1), Some(b"g")), found[1..]);
}

#[test]
fn long_chains_need_no_stack() {
    let chain = |name: &str, end: u8| {
        let links = (0..50_000).map(|i| format!("@{name}{i} = private global ptr @{name}{}\n", i + 1));
        format!("@root = global ptr @{name}0\n{}@{name}50000 = private global i8 {end}", links.collect::<String>())
    };
    assert_eq!(differences(chain("a", 1), chain("b", 2)).len(), 1);
}
