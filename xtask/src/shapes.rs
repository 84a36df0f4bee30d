//! Programs of any size, in the shapes that make compilers quadratic or exhaust their stacks. Each prints a checksum.

pub struct Shape {
    pub name: &'static str,
    /// A count of its repeated parts that is past the optimizer's budgets, and still compiles quickly.
    pub count: usize,
    /// The body of `@run`, and then any other definitions.
    text: fn(usize) -> [String; 2],
}

macro_rules! shapes {
    ($($shape:ident $count:literal)*) => {
        pub const SHAPES: &[Shape] = &[$(Shape { name: stringify!($shape), count: $count, text: $shape }),*];
    };
}

shapes! {
    one_block 3000  many_live 3000  nested_branches 1500  nested_loops 1000  sibling_loops 800  state_machine 1500
    computed_goto 1000  irreducible 1500  variables_at_a_join 1500  lifetimes 2000  cleanups 1000  wide_landing_pad 1000
    catch_types 2000  call_chain 2000  forced_chain 2000  doubling_calls 1500  long_strings 3000
    square_roots 1500  atomic_loops 2000  masked_loads 2000  wide_divisions 300
}

/// `@mix` adds to the checksum, and gives a value that no pass can know.
const FRAME: &str = r#"
@sum = global i64 1
@memory = global [1024 x i64] zeroinitializer
@format = constant [5 x i8] c"%lx\0A\00"
declare i32 @printf(ptr, ...)
declare i64 @strlen(ptr)
declare i32 @__gcc_personality_v0(...)
define weak i64 @mix(i64 %x) {
  %old = load i64, ptr @sum
  %product = mul i64 %old, 6364136223846793005
  %both = xor i64 %product, %x
  %new = call i64 @llvm.fshl.i64(i64 %both, i64 %both, i64 29)
  store i64 %new, ptr @sum
  ret i64 %new
}
define weak void @mix_from(ptr %p) {
  %x = load i64, ptr %p
  call i64 @mix(i64 %x)
  ret void
}
define i32 @main() {
  %x = call i64 @mix(i64 7)
  %result = call i64 @run(i64 %x)
  %sum = call i64 @mix(i64 %result)
  call i32 (ptr, ...) @printf(ptr @format, i64 %sum)
  ret i32 0
}
"#;

impl Shape {
    pub fn program(&self, count: usize) -> String {
        let [body, others] = (self.text)(count);
        format!(
            "{FRAME}define i64 @run(i64 %x) noinline personality ptr @__gcc_personality_v0 {{\nentry:\n{body}}}\n{others}"
        )
    }
}

/// Repeats a template, in which `#` stands for the number of the repetition and `^` for the next number.
fn each(count: usize, template: &str) -> String {
    (0..count).map(|i| template.replace('#', &i.to_string()).replace('^', &(i + 1).to_string()) + "\n").collect()
}

fn list(count: usize, template: &str) -> String {
    each(count, template).lines().collect::<Vec<_>>().join(", ")
}

fn alone(body: String) -> [String; 2] {
    [body, String::new()]
}

fn one_block(n: usize) -> [String; 2] {
    let steps = "%i# = and i64 %v#, 1023
        %p# = getelementptr i64, ptr @memory, i64 %i#
        %old# = load i64, ptr %p#
        %m# = mul i64 %v#, #1
        store i64 %m#, ptr %p#
        %v^ = add i64 %m#, %old#";
    alone(format!("%v0 = or i64 %x, 1\n{}ret i64 %v{n}\n", each(n, steps)))
}

fn many_live(n: usize) -> [String; 2] {
    alone(each(n, "%v# = call i64 @mix(i64 #)") + &each(n, "call i64 @mix(i64 %v#)") + "ret i64 0\n")
}

fn nested_branches(n: usize) -> [String; 2] {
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

fn nested_loops(n: usize) -> [String; 2] {
    let level = "head#:
        call i64 @mix(i64 #)
        br label %head^
        tail^:
        %v# = call i64 @mix(i64 %x)
        %again# = icmp eq i64 %v#, #
        br i1 %again#, label %head#, label %tail#";
    alone(format!("br label %head0\n{}head{n}:\nbr label %tail{n}\ntail0:\nret i64 0\n", each(n, level)))
}

fn sibling_loops(n: usize) -> [String; 2] {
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

fn state_machine(n: usize) -> [String; 2] {
    let arrivals = list(n, "[ ^, %state# ]");
    let cases = each(n, "i64 #, label %state#");
    let states = each(n, "state#:\ncall i64 @mix(i64 #)\nbr label %head");
    alone(format!(
        "br label %head\nhead:\n%s = phi i64 [ 0, %entry ], {arrivals}
        switch i64 %s, label %done [{cases}]\n{states}done:\nret i64 %s\n"
    ))
}

fn computed_goto(n: usize) -> [String; 2] {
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

fn irreducible(n: usize) -> [String; 2] {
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

fn variables_at_a_join(n: usize) -> [String; 2] {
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

fn lifetimes(n: usize) -> [String; 2] {
    let start = "%a# = alloca i64\ncall void @llvm.lifetime.start.p0(ptr %a#)\nstore i64 #, ptr %a#";
    let end = "call void @mix_from(ptr %a#)\ncall void @llvm.lifetime.end.p0(ptr %a#)";
    alone(each(n, start) + &each(n, end) + "ret i64 0\n")
}

fn cleanups(n: usize) -> [String; 2] {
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

fn wide_landing_pad(n: usize) -> [String; 2] {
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

fn catch_types(n: usize) -> [String; 2] {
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

fn call_chain(n: usize) -> [String; 2] {
    chain(n, "", "%z = call i64 @f#(i64 %y)")
}

fn forced_chain(n: usize) -> [String; 2] {
    chain(n, "alwaysinline", "%z = call i64 @f#(i64 %y)")
}

fn doubling_calls(n: usize) -> [String; 2] {
    let calls = "%is_odd = trunc i64 %y to i1
        br i1 %is_odd, label %odd, label %even
        odd:
        %w = call i64 @f#(i64 %x)
        ret i64 %w
        even:
        %z = call i64 @f#(i64 %y)";
    chain(n, "inlinehint", calls)
}

fn long_strings(n: usize) -> [String; 2] {
    let step = "%length# = call i64 @strlen(ptr getelementptr (i8, ptr @text, i64 #0))\ncall i64 @mix(i64 %length#)";
    let text = format!("@text = constant [{} x i8] c\"{}\\00\"\n", 10 * n + 1, "a".repeat(10 * n));
    [each(n, step) + "ret i64 0\n", text]
}

// Each step of the shapes below needs a branch, which splits the one long block.

fn square_roots(n: usize) -> [String; 2] {
    let step = "%sum# = fadd double %v#, #.0\n%v^ = call double @sqrt(double %sum#)";
    let end = format!("%bits = bitcast double %v{n} to i64\nret i64 %bits\n");
    [format!("%v0 = uitofp i64 %x to double\n{}{end}", each(n, step)), "declare double @sqrt(double)\n".to_owned()]
}

fn atomic_loops(n: usize) -> [String; 2] {
    let step = "%v^ = atomicrmw nand ptr @sum, i64 %v# seq_cst";
    alone(format!("%v0 = or i64 %x, 1\n{}ret i64 %v{n}\n", each(n, step)))
}

fn masked_loads(n: usize) -> [String; 2] {
    let start = "%bits = trunc i64 %x to i2\n%mask = bitcast i2 %bits to <2 x i1>\n%v0 = bitcast i64 %x to <2 x i32>";
    let step = "%v^ = call <2 x i32> @llvm.masked.load.v2i32.p0(ptr align 4 @sum, <2 x i1> %mask, <2 x i32> %v#)";
    alone(format!("{start}\n{}%last = bitcast <2 x i32> %v{n} to i64\nret i64 %last\n", each(n, step)))
}

fn wide_divisions(n: usize) -> [String; 2] {
    let step = "%divisor# = or i192 %v#, #1\n%v^ = udiv i192 -1, %divisor#";
    alone(format!("%v0 = zext i64 %x to i192\n{}%last = trunc i192 %v{n} to i64\nret i64 %last\n", each(n, step)))
}
