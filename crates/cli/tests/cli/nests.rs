//! The transformations of loop nests, and the remarks that report them.

use crate::{Scratch, assert_contains};

const COLUMN_SUMS: &str = "void observe(void);
void sums(float *restrict s, const float *m, long n) {
    for (long x = 0; x < n; x++) {
        s[x] = 0;
        for (long y = 0; y < n; y++) s[x] += m[y * n + x];
    }
}
void calls(long n) {
    for (long x = 0; x < n; x++)
        for (long y = 0; y < n; y++) observe();
}
";

#[track_caller]
fn assert_remark(remarks: &str, function: &str, what: &str) {
    let is_wanted = |line: &str| line.contains(function) && line.contains(what) && !line.contains(" not ");
    assert!(remarks.lines().any(is_wanted), "`{function}` was not {what}:\n{remarks}");
}

#[test]
fn nests_in_c_keep_their_results_bit_for_bit() {
    let scratch = Scratch::new().with("a.c", include_str!("optimizer/nests.c"));
    let expected = scratch.run("clang-22 -O0 -ffp-contract=off a.c && ./a.out");
    for flags in ["", "-march=native"] {
        let remarks = scratch.run(&format!("graver cc -O3 -ffp-contract=off {flags} -Rpass=interchange a.c 2>&1"));
        assert_eq!(scratch.run("./a.out"), expected, "{flags}");
        assert_remark(&remarks, "gemm_ijk", "vectorized");
        assert_remark(&remarks, "trmm", "vectorized");
        assert_remark(&remarks, "gesummv", "jammed");
        assert_remark(&remarks, "total_by_columns", "interchanged");
        assert_remark(&remarks, "passes", "3 loops fused");
    }
}

#[test]
fn nests_in_rust_fail_where_they_did() {
    let scratch = Scratch::new().with("a.rs", include_str!("optimizer/nests.rs"));
    let expected = scratch.run("rustc --edition 2021 a.rs && ./a");
    assert_contains(&expected, "false");
    scratch.run("rustc --edition 2021 -O -Cno-prepopulate-passes -Ccodegen-units=1 --emit llvm-ir a.rs");
    let remarks = scratch.run("graver compile -O3 --verify-each --remarks nests a.ll 2>&1");
    assert_remark(&remarks, "product", "vectorized");
    assert_remark(&remarks, "add_by_columns", "interchanged");
    assert_remark(&remarks, "dot_rows", "jammed");
    let link = r#"lib=$(rustc --print target-libdir); gcc a.o "$lib"/libstd-*.so -Wl,-rpath,"$lib""#;
    assert_eq!(scratch.run(&format!("{link} && ./a.out")), expected);
}

#[test]
fn clangs_flags_choose_remarks_and_leave_the_object_alone() {
    let scratch = Scratch::new().with("a.c", COLUMN_SUMS);
    let remarks = |flags: &str| scratch.run(&format!("graver cc -c a.c {flags} 2>&1"));
    assert_eq!(remarks("-O3 -o plain.o"), "");
    let done = remarks("-O3 -Rpass='loop-(fusion|interchange)'");
    assert!(done.starts_with("a.c:3:5: remark: outer loop vectorized") && done.lines().count() == 1, "{done}");
    scratch.run("cmp a.o plain.o");
    assert_contains(
        &remarks("-O3 -Rpass-missed=fusion"),
        "a.c:9:5: remark: loop nest not transformed: it holds a call",
    );
    assert_eq!(remarks("-O2 -Rpass=fusion"), "");
    assert_eq!(remarks("-O3 -Rpass=fusion -Rno-pass"), "");
    assert_contains(&scratch.fail(1, "graver cc -c a.c -Rpass='('"), "-Rpass=(");
}

#[test]
fn remarks_are_the_same_for_any_number_of_threads() {
    let scratch = Scratch::new().with("a.c", include_str!("optimizer/nests.c"));
    scratch.run("clang-22 -O2 -Xclang -disable-llvm-passes -S -emit-llvm a.c");
    let [one, four] =
        [1, 4].map(|threads| scratch.run(&format!("graver compile -O3 -j{threads} --remarks all a.ll 2>&1")));
    assert!(one.starts_with("a.ll:") && one == four, "{one}\n{four}");
}
