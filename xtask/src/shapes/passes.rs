//! Shapes that give one pass many candidates, which it might compare in pairs or revisit.

use super::{alone, each, list};

/// A loop around `body`, with `%i` from 0 to a count that no pass knows.
fn counted_loop(body: &str) -> String {
    format!(
        "%count = and i64 %x, 63
        br label %loop
        loop:
        %i = phi i64 [ 0, %entry ], [ %next, %loop ]
        {body}%next = add nuw nsw i64 %i, 1
        %more = icmp ult i64 %next, %count
        br i1 %more, label %loop, label %done
        done:\n"
    )
}

/// For the loop vectorizer's dependences.
pub fn wide_loop(n: usize) -> [String; 2] {
    let step = "%p# = getelementptr inbounds i32, ptr @row#, i64 %i
        %q# = getelementptr inbounds i32, ptr @row^, i64 %i
        %old# = load i32, ptr %p#
        %new# = add i32 %old#, ^
        store i32 %new#, ptr %q#";
    let body = counted_loop(&each(n, step)) + &format!("call void @mix_from(ptr @row{n})\nret i64 0\n");
    [body, each(n + 1, "@row# = global [64 x i32] zeroinitializer")]
}

fn two_arrays(n: usize) -> String {
    format!("@from = global [{n} x i32] [{}]\n@to = global [{n} x i32] zeroinitializer\n", list(n, "i32 #"))
}

/// For the seeds of `slp`.
pub fn adjacent_stores(n: usize) -> [String; 2] {
    let step = "%old# = load i32, ptr getelementptr inbounds (i32, ptr @from, i64 #)
        %new# = mul i32 %old#, %low
        store i32 %new#, ptr getelementptr inbounds (i32, ptr @to, i64 #)";
    let body = format!("%low = trunc i64 %x to i32\n{}call void @mix_from(ptr @to)\nret i64 0\n", each(n, step));
    [body, two_arrays(n)]
}

/// For `reassociate`, and the reductions of `slp`.
pub fn long_sum(n: usize) -> [String; 2] {
    let step = "%term# = load i32, ptr getelementptr inbounds (i32, ptr @from, i64 #)\n%v^ = add i32 %v#, %term#";
    let body = format!("%v0 = trunc i64 %x to i32\n{}%last = zext i32 %v{n} to i64\nret i64 %last\n", each(n, step));
    [body, two_arrays(n)]
}

/// For interchange, fusion and tiling.
pub fn sibling_nests(n: usize) -> [String; 2] {
    let nest = "before#:
        br label %outer#
        outer#:
        %i# = phi i64 [ 0, %before# ], [ %next_i#, %latch# ]
        br label %inner#
        inner#:
        %j# = phi i64 [ 0, %outer# ], [ %next_j#, %inner# ]
        %p# = getelementptr inbounds [32 x i64], ptr @memory, i64 %j#, i64 %i#
        %old# = load i64, ptr %p#
        %new# = add i64 %old#, #
        store i64 %new#, ptr %p#
        %next_j# = add nuw nsw i64 %j#, 1
        %more_j# = icmp ult i64 %next_j#, 32
        br i1 %more_j#, label %inner#, label %latch#
        latch#:
        %next_i# = add nuw nsw i64 %i#, 1
        %more_i# = icmp ult i64 %next_i#, 32
        br i1 %more_i#, label %outer#, label %before^";
    alone(format!("br label %before0\n{}before{n}:\ncall void @mix_from(ptr @memory)\nret i64 0\n", each(n, nest)))
}

/// For the alias scopes that inlining makes.
pub fn noalias_calls(n: usize) -> [String; 2] {
    let step = "%from# = getelementptr i64, ptr %from, i64 #
        %to# = getelementptr i64, ptr %to, i64 #
        %old# = load i64, ptr %from#
        %new# = add i64 %old#, ^
        store i64 %new#, ptr %to#";
    let callee = format!(
        "define internal void @add(ptr noalias %from, ptr noalias %to) alwaysinline {{\n{}ret void\n}}\n",
        each(4, step)
    );
    let start = "%index = and i64 %x, 63\n%a = getelementptr i64, ptr @memory, i64 %index\n%b = getelementptr i64, ptr %a, i64 8";
    let calls = each(n, "call void @add(ptr %a, ptr %b)\ncall void @add(ptr %b, ptr %a)");
    [format!("{start}\n{calls}call void @mix_from(ptr %a)\nret i64 0\n"), callee]
}

/// For the splitting of coroutines. Each value lives across all later suspensions.
pub fn suspensions(n: usize) -> [String; 2] {
    let step = "b#:
        %v# = call i64 @mix(i64 #)
        %how# = call i8 @llvm.coro.suspend(token none, i1 false)
        switch i8 %how#, label %out [ i8 0, label %b^ i8 1, label %out ]";
    let body = format!("br label %b0\n{}b{n}:\n{}", each(n, step), each(n, "call i64 @mix(i64 %v#)"));
    let resumptions = each(n, "call void @llvm.coro.resume(ptr %frame) ; #");
    [format!("%frame = call ptr @steps()\n{resumptions}ret i64 0\n"), coroutine("", &body)]
}

/// For the same. Each variable's lifetime starts long before the one suspension.
pub fn coroutine_variables(n: usize) -> [String; 2] {
    let step = "b#:
        call void @llvm.lifetime.start.p0(ptr %a#)
        %v# = call i64 @mix(i64 #)
        store i64 %v#, ptr %a#
        %is_odd# = trunc i64 %v# to i1
        br i1 %is_odd#, label %odd#, label %b^
        odd#:
        call void @mix_from(ptr %a#)
        br label %b^";
    let body = format!(
        "br label %b0\n{}b{n}:
        %how = call i8 @llvm.coro.suspend(token none, i1 false)
        switch i8 %how, label %out [ i8 0, label %resumed i8 1, label %out ]
        resumed:\n",
        each(n, step)
    );
    ["%frame = call ptr @steps()\nret i64 0\n".to_owned(), coroutine(&each(n, "%a# = alloca i64"), &body)]
}

/// `@steps`, whose body leaves by the block `%out`.
fn coroutine(variables: &str, body: &str) -> String {
    format!(
        "declare ptr @malloc(i64)
        define internal ptr @steps() presplitcoroutine {{
        {variables}%id = call token @llvm.coro.id(i32 0, ptr null, ptr null, ptr null)
        %size = call i64 @llvm.coro.size.i64()
        %memory = call ptr @malloc(i64 %size)
        %frame = call ptr @llvm.coro.begin(token %id, ptr %memory)
        {body}br label %out
        out:
        call void @llvm.coro.end(ptr %frame, i1 false, token none)
        ret ptr %frame\n}}\n"
    )
}

/// For a function `!3`, whose one place is `!4`.
const DEBUG_INFO: &str = r#"!llvm.dbg.cu = !{!0}
    !llvm.module.flags = !{!2}
    !0 = distinct !DICompileUnit(language: DW_LANG_C11, file: !1, emissionKind: FullDebug)
    !1 = !DIFile(filename: "a.c", directory: "/")
    !2 = !{i32 2, !"Debug Info Version", i32 3}
    !3 = distinct !DISubprogram(name: "described", file: !1, line: 1, spFlags: DISPFlagDefinition, unit: !0)
    !4 = !DILocation(line: 1, scope: !3)
    !5 = !DIBasicType(name: "long", size: 64, encoding: DW_ATE_signed)"#;

/// For the locations of variables, all of which are in scope in all blocks.
pub fn debug_variables(n: usize) -> [String; 2] {
    let start = "%a# = alloca i64\n$dbg_declare(ptr %a#, !1#, !DIExpression(), !4)\nstore i64 #, ptr %a#, !dbg !4";
    let step = "b#:
        %v# = call i64 @mix(i64 #), !dbg !4
        %is_odd# = trunc i64 %v# to i1
        br i1 %is_odd#, label %odd#, label %b^
        odd#:
        %w# = call i64 @mix(i64 %v#), !dbg !4
        store i64 %w#, ptr %a#, !dbg !4
        br label %b^";
    let end = "%last# = load i64, ptr %a#, !dbg !4\ncall i64 @mix(i64 %last#), !dbg !4";
    let variable = r#"!1# = !DILocalVariable(name: "a#", scope: !3, file: !1, line: ^, type: !5)"#;
    let [start, steps, end, variables] = [start, step, end, variable].map(|template| each(n, template));
    let start = start.replace('$', "#");
    let others = format!(
        r#"define void @described() noinline !dbg !3 {{
        {start}br label %b0
        {steps}b{n}:
        {end}ret void
        }}
        {DEBUG_INFO}
        {variables}"#
    );
    ["call void @described()\nret i64 0\n".to_owned(), others]
}

/// For the same, where each statement spills a value that is then the argument of a call.
pub fn described_spills(n: usize) -> [String; 2] {
    spills_after("", n)
}

/// The same in a function whose slots are never shared.
pub fn spills_after_setjmp(n: usize) -> [String; 2] {
    spills_after("%buffer = alloca [64 x i64]\ncall i32 @_setjmp(ptr %buffer), !dbg !4\n", n)
}

fn spills_after(start: &str, n: usize) -> [String; 2] {
    let step = "%sum# = add i64 %v#, #, !dbg !4
        %inner# = call i64 @mix(i64 #), !dbg !4
        call i64 @mix(i64 %sum#), !dbg !4
        %v^ = call i64 @mix(i64 %inner#), !dbg !4";
    let steps = each(n, step);
    let others = format!(
        r#"define void @described(i64 %v0) noinline !dbg !3 {{
        {start}#dbg_value(i64 %v0, !6, !DIExpression(), !4)
        {steps}ret void
        }}
        declare i32 @_setjmp(ptr) returns_twice
        {DEBUG_INFO}
        !6 = !DILocalVariable(name: "first", arg: 1, scope: !3, file: !1, line: 1, type: !5)"#
    );
    ["call void @described(i64 %x)\nret i64 0\n".to_owned(), others]
}

/// For jump threading.
pub fn repeated_tests(n: usize) -> [String; 2] {
    let diamond = "b#:
        br i1 %is_odd, label %odd#, label %even#
        odd#:
        call i64 @mix(i64 #)
        br label %b^
        even#:
        store volatile i64 #, ptr @memory
        br label %b^";
    alone(format!("%is_odd = trunc i64 %x to i1\nbr label %b0\n{}b{n}:\nret i64 0\n", each(n, diamond)))
}

pub fn switch_tables(n: usize) -> [String; 2] {
    let step = "b#:
        %v# = call i64 @mix(i64 #)
        %key# = and i64 %v#, 7
        switch i64 %key#, label %join# [ i64 0, label %p# i64 1, label %q# i64 2, label %r# i64 3, label %s# ]
        p#:\nbr label %join#\nq#:\nbr label %join#\nr#:\nbr label %join#\ns#:\nbr label %join#
        join#:
        %w# = phi i64 [ #, %b# ], [ 1#, %p# ], [ 7, %q# ], [ ^, %r# ], [ -3, %s# ]
        call i64 @mix(i64 %w#)
        br label %b^";
    alone(format!("br label %b0\n{}b{n}:\nret i64 0\n", each(n, step)))
}

/// For dead stores and sinking: what kills each store lies behind all the branches.
pub fn overwritten_stores(n: usize) -> [String; 2] {
    let step = "b#:
        %v# = mul i64 %x, #1
        store i64 %v#, ptr getelementptr (i64, ptr @cells, i64 #)
        %is_small# = icmp ult i64 %v#, #
        br i1 %is_small#, label %small#, label %b^
        small#:
        store i64 #, ptr @memory
        br label %b^";
    let kills = each(n, "store i64 %x, ptr getelementptr (i64, ptr @cells, i64 #)");
    let body = format!("br label %b0\n{}b{n}:\n{kills}call void @mix_from(ptr @cells)\nret i64 0\n", each(n, step));
    [body, format!("@cells = global [{n} x i64] zeroinitializer\n")]
}

/// For `heap-to-stack`.
pub fn small_allocations(n: usize) -> [String; 2] {
    let start = "%p# = call ptr @malloc(i64 8)\n%v# = call i64 @mix(i64 #)\nstore i64 %v#, ptr %p#";
    let end = "%last# = load i64, ptr %p#\ncall i64 @mix(i64 %last#)\ncall void @free(ptr %p#)";
    [each(n, start) + &each(n, end) + "ret i64 0\n", "declare ptr @malloc(i64)\ndeclare void @free(ptr)\n".to_owned()]
}

/// For `memcpy-opt`.
pub fn copies(n: usize) -> [String; 2] {
    let variables = each(n + 1, "%a# = alloca [512 x i8], align 8");
    let copy =
        |to: &str, from: &str| format!("call void @llvm.memcpy.p0.p0.i64(ptr {to}, ptr {from}, i64 512, i1 false)");
    let first = copy("%a0", "@memory");
    alone(format!("{variables}{first}\n{}call void @mix_from(ptr %a{n})\nret i64 0\n", each(n, &copy("%a^", "%a#"))))
}

/// For the slices of `sroa`.
pub fn wide_struct(n: usize) -> [String; 2] {
    let write = "%p# = getelementptr i64, ptr %a, i64 #\n%v# = call i64 @mix(i64 #)\nstore i64 %v#, ptr %p#";
    let read = "%q# = getelementptr i64, ptr %b, i64 #\n%w# = load i64, ptr %q#\ncall i64 @mix(i64 %w#)";
    let copy = format!("call void @llvm.memcpy.p0.p0.i64(ptr %b, ptr %a, i64 {}, i1 false)", 8 * n);
    alone(format!(
        "%a = alloca [{n} x i64]\n%b = alloca [{n} x i64]\n{}{copy}\n{}ret i64 0\n",
        each(n, write),
        each(n, read)
    ))
}

/// For ranges and relations: each branch adds a fact about the same value.
pub fn bounds_checks(n: usize) -> [String; 2] {
    let step = "b#:
        %i# = add nuw i64 %start, #
        %fits# = icmp ult i64 %i#, %length
        br i1 %fits#, label %use#, label %fail
        use#:
        call i64 @mix(i64 %i#)
        br label %b^";
    let start = "%start = and i64 %x, 255\n%length = call i64 @mix(i64 %x)\nbr label %b0";
    alone(format!("{start}\n{}b{n}:\nret i64 0\nfail:\nret i64 1\n", each(n, step)))
}

/// For `merge-functions`: two functions are equal only once their callees have been merged.
pub fn twin_functions(n: usize) -> [String; 2] {
    let chain = |name: &str| {
        let head = |number: &str| format!("define internal i64 @{name}{number}(i64 %x) unnamed_addr noinline");
        let link =
            format!("{} {{\n%y = call i64 @{name}#(i64 %x)\n%z = call i64 @mix(i64 %y)\nret i64 %z\n}}", head("^"));
        format!("{} {{\nret i64 %x\n}}\n{}", head("0"), each(n, &link))
    };
    [format!("%y = call i64 @f{n}(i64 %x)\n%z = call i64 @g{n}(i64 %y)\nret i64 %z\n"), chain("f") + &chain("g")]
}

/// For `global-opt`: each variable is constant only once the one before it is.
pub fn private_globals(n: usize) -> [String; 2] {
    let step = "%v# = load i64, ptr @g#\ncall i64 @mix(i64 %v#)\nstore i64 %v#, ptr @g^";
    [each(n, step) + "ret i64 0\n", each(n + 1, "@g# = internal global i64 1")]
}

/// For `simplify-cfg`: each case of one switch changes an edge of that switch's block.
pub fn folding_cases(n: usize) -> [String; 2] {
    let cases = each(n, "i64 ^, label %case^");
    let bodies = each(n, "case^:\nstore volatile i64 #, ptr @memory\nbr i1 true, label %head, label %done");
    alone(format!(
        "store i64 {n}, ptr @memory
        br label %head
        head:
        %key = load volatile i64, ptr @memory
        switch i64 %key, label %done [{cases}]\n{bodies}done:\nret i64 %key\n"
    ))
}

/// A switch whose every arm runs `arm` and goes on to the block `%join`, which this opens.
fn wide_join(n: usize, arm: &str) -> String {
    let cases = each(n, "i64 #001, label %b#");
    let arms = each(n, &format!("b#:\n{arm}br label %join"));
    format!("switch i64 %x, label %join [\n{cases}]\n{arms}join:\n")
}

/// For the combiner: each link of a chain could move through a wide phi of constants.
pub fn chain_after_a_wide_phi(n: usize) -> [String; 2] {
    let join = wide_join(n, "");
    let incoming = list(n, "[ #, %b# ]");
    let chain = each(n, "%m# = mul i64 %v#, #3\n%v^ = xor i64 %m#, ^");
    alone(format!("{join}%v0 = phi i64 [ 1, %entry ], {incoming}\n{chain}ret i64 %v{n}\n"))
}

/// For object sizes: each question is about an offset from one wide phi. Any answer is above the bound that it meets.
pub fn size_questions(n: usize) -> [String; 2] {
    let join = wide_join(n, "call i64 @mix(i64 #)\n");
    let incoming = list(n, "[ getelementptr (i8, ptr @memory, i64 8), %b# ]");
    let question = "%p# = getelementptr i8, ptr %chosen, i64 16
        %size# = call i64 @llvm.objectsize.i64.p0(ptr %p#, i1 false, i1 true, i1 false)
        %bounded# = call i64 @llvm.umin.i64(i64 %size#, i64 8)
        call i64 @mix(i64 %bounded#)";
    let questions = each(n, question);
    alone(format!("{join}%chosen = phi ptr [ @memory, %entry ], {incoming}\n{questions}ret i64 0\n"))
}
