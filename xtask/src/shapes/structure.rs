//! Shapes of blocks, loops and calls, which every pass meets.

use super::{alone, each, list};

pub fn one_block(n: usize) -> [String; 2] {
    let steps = "%i# = and i64 %v#, 1023
        %p# = getelementptr i64, ptr @memory, i64 %i#
        %old# = load i64, ptr %p#
        %m# = mul i64 %v#, #1
        store i64 %m#, ptr %p#
        %v^ = add i64 %m#, %old#";
    alone(format!("%v0 = or i64 %x, 1\n{}ret i64 %v{n}\n", each(n, steps)))
}

pub fn many_live(n: usize) -> [String; 2] {
    alone(each(n, "%v# = call i64 @mix(i64 #)") + &each(n, "call i64 @mix(i64 %v#)") + "ret i64 0\n")
}

pub fn nested_branches(n: usize) -> [String; 2] {
    let level = "in#:
        %v# = call i64 @mix(i64 #)
        %stops# = icmp ult i64 %v#, #
        br i1 %stops#, label %out#, label %in^
        back^:
        br label %out#
        out#:
        %inner# = phi i64 [ 0, %in# ], [ %r^, %back^ ]
        %r# = add i64 %inner#, %v#
        br label %back#";
    alone(format!(
        "br label %in0\n{}in{n}:\n%r{n} = add i64 %x, 1\nbr label %back{n}\nback0:\nret i64 %r0\n",
        each(n, level)
    ))
}

pub fn nested_loops(n: usize) -> [String; 2] {
    let level = "head#:
        call i64 @mix(i64 #)
        br label %head^
        tail^:
        %v# = call i64 @mix(i64 %x)
        %again# = icmp eq i64 %v#, #
        br i1 %again#, label %head#, label %tail#";
    alone(format!("br label %head0\n{}head{n}:\nbr label %tail{n}\ntail0:\nret i64 0\n", each(n, level)))
}

pub fn sibling_loops(n: usize) -> [String; 2] {
    let one = "before#:
        br label %loop#
        loop#:
        %i# = phi i64 [ 0, %before# ], [ %next#, %loop# ]
        %p# = getelementptr inbounds i32, ptr @memory, i64 %i#
        %old# = load i32, ptr %p#
        %new# = add i32 %old#, #
        store i32 %new#, ptr %p#
        %next# = add nuw nsw i64 %i#, 1
        %more# = icmp ult i64 %next#, %count
        br i1 %more#, label %loop#, label %before^";
    let end = "call void @mix_from(ptr @memory)\nret i64 0\n";
    alone(format!("%count = and i64 %x, 63\nbr label %before0\n{}before{n}:\n{end}", each(n, one)))
}

pub fn state_machine(n: usize) -> [String; 2] {
    let arrivals = list(n, "[ ^, %state# ]");
    let cases = each(n, "i64 #, label %state#");
    let states = each(n, "state#:\ncall i64 @mix(i64 #)\nbr label %head");
    alone(format!(
        "br label %head\nhead:\n%s = phi i64 [ 0, %entry ], {arrivals}
        switch i64 %s, label %done [{cases}]\n{states}done:\nret i64 %s\n"
    ))
}

pub fn computed_goto(n: usize) -> [String; 2] {
    let variables = each(n, "%a# = alloca i64\nstore i64 #, ptr %a#");
    let handler =
        "op#:\n%old# = load i64, ptr %a#\n%new# = call i64 @mix(i64 %old#)\nstore i64 %new#, ptr %a#\nbr label %next";
    let body = format!(
        "{variables}br label %next
        next:
        %pc = load volatile i64, ptr @memory
        %later = add i64 %pc, 1
        store volatile i64 %later, ptr @memory
        %slot = getelementptr ptr, ptr @ops, i64 %pc
        %op = load ptr, ptr %slot
        indirectbr ptr %op, [{}]\n{}op{n}:\nret i64 %pc\n",
        list(n + 1, "label %op#"),
        each(n, handler)
    );
    [body, format!("@ops = internal constant [{} x ptr] [{}]\n", n + 1, list(n + 1, "ptr blockaddress(@run, %op#)"))]
}

pub fn irreducible(n: usize) -> [String; 2] {
    let block = |i: usize| {
        let next = i + 1;
        let other = i * 7919 % n;
        format!(
            "b{i}:
            %old{i} = load i64, ptr %a
            %new{i} = call i64 @mix(i64 %old{i})
            store i64 %new{i}, ptr %a
            %jumps{i} = icmp ult i64 %new{i}, {i}
            br i1 %jumps{i}, label %b{other}, label %b{next}\n"
        )
    };
    let blocks: String = (0..n).map(block).collect();
    alone(format!("%a = alloca i64\nstore i64 %x, ptr %a\nbr label %b0\n{blocks}b{n}:\nret i64 0\n"))
}

pub fn variables_at_a_join(n: usize) -> [String; 2] {
    let step = "b#:
        %v# = call i64 @mix(i64 #)
        store i64 %v#, ptr %a#
        %stops# = icmp ult i64 %v#, 1000000000000000
        br i1 %stops#, label %join, label %b^";
    let start = "%a# = alloca i64\nstore i64 #, ptr %a#";
    let end = "%last# = load i64, ptr %a#\ncall i64 @mix(i64 %last#)";
    let [start, steps, end] = [start, step, end].map(|template| each(n, template));
    alone(format!("{start}br label %b0\n{steps}b{n}:\nbr label %join\njoin:\n{end}ret i64 0\n"))
}

pub fn lifetimes(n: usize) -> [String; 2] {
    let start = "%a# = alloca i64\ncall void @llvm.lifetime.start.p0(ptr %a#)\nstore i64 #, ptr %a#";
    let end = "call void @mix_from(ptr %a#)\ncall void @llvm.lifetime.end.p0(ptr %a#)";
    alone(each(n, start) + &each(n, end) + "ret i64 0\n")
}

pub fn cleanups(n: usize) -> [String; 2] {
    let scope = "b#:
        %v# = invoke i64 @mix(i64 #) to label %b^ unwind label %pad#
        pad#:
        landingpad { ptr, i32 } cleanup
        br label %undo#
        undo^:
        call i64 @mix(i64 %v#)
        br label %undo#";
    alone(format!("br label %b0\n{}b{n}:\nbr label %undo{n}\nundo0:\nret i64 0\n", each(n, scope)))
}

pub fn wide_landing_pad(n: usize) -> [String; 2] {
    let body = format!(
        "invoke i64 @mix(i64 %x) to label %second unwind label %pad
        second:
        invoke void @many_calls() to label %done unwind label %pad
        done:\nret i64 0\npad:\n{}landingpad {{ ptr, i32 }} cleanup\n{}ret i64 1\n",
        each(n, "%v# = phi i64 [ %x, %entry ], [ #, %second ]"),
        each(n, "call i64 @mix(i64 %v#)")
    );
    [
        body,
        format!(
            "define internal void @many_calls() alwaysinline {{\n{}ret void\n}}\n",
            each(n, "call i64 @mix(i64 #)")
        ),
    ]
}

pub fn catch_types(n: usize) -> [String; 2] {
    let calls = each(n, "b#:\ninvoke i64 @mix(i64 #) to label %b^ unwind label %pad");
    let clauses = each(n, "catch ptr @type#");
    let body = format!("br label %b0\n{calls}b{n}:\nret i64 0\npad:\nlandingpad {{ ptr, i32 }}\n{clauses}ret i64 1\n");
    [body, each(n, "@type# = constant i8 0")]
}

/// `calls` takes `%y` to `%z` through `@f#`.
fn chain(n: usize, attribute: &str, calls: &str) -> [String; 2] {
    let link = format!(
        "define internal i64 @f^(i64 %x) {attribute} {{\n%y = call i64 @mix(i64 %x)\n{calls}\n%r = add i64 %z, %y\nret i64 %r\n}}"
    );
    let first = "define internal i64 @f0(i64 %x) {\nret i64 %x\n}\n";
    [format!("%r = call i64 @f{n}(i64 %x)\nret i64 %r\n"), each(n, &link) + first]
}

pub fn call_chain(n: usize) -> [String; 2] {
    chain(n, "", "%z = call i64 @f#(i64 %y)")
}

pub fn forced_chain(n: usize) -> [String; 2] {
    chain(n, "alwaysinline", "%z = call i64 @f#(i64 %y)")
}

pub fn doubling_calls(n: usize) -> [String; 2] {
    let calls = "%is_odd = trunc i64 %y to i1
        br i1 %is_odd, label %odd, label %even
        odd:
        %w = call i64 @f#(i64 %x)
        ret i64 %w
        even:
        %z = call i64 @f#(i64 %y)";
    chain(n, "inlinehint", calls)
}

pub fn long_strings(n: usize) -> [String; 2] {
    let step = "%length# = call i64 @strlen(ptr getelementptr (i8, ptr @text, i64 #0))\ncall i64 @mix(i64 %length#)";
    let text = format!("@text = constant [{} x i8] c\"{}\\00\"\n", 10 * n + 1, "a".repeat(10 * n));
    [each(n, step) + "ret i64 0\n", text]
}
