//! Writes random Java programs, full of checks and branches that seldom go the other way.

use std::fmt::Write;

use rand::rngs::SmallRng;
use rand::seq::IndexedRandom;
use rand::{Rng, SeedableRng};

const METHODS: usize = 6;
/// `rare()` is false until the methods have been compiled.
const PRELUDE: &str = "
    static class A { int i; long l; double d; byte b; A next = kept; int[] data = ints;
        A(int i) { this.i = i; }
        int f(int x) { return i += x; } }
    static class B extends A { final char c; B(int i) { super(i); c = (char) i; } int f(int x) { return c ^ x; } }
    static class C extends A { C(int i) { super(i); } int f(int x) { return next.i + x / i; } }
    static int turn, s, fuel;
    static long hash;
    static int[] ints = new int[24];
    static final byte[] bytes = new byte[40];
    static final A[] objects = new A[4];
    static A kept;
    static boolean rare(int key) { return turn > 60 && (turn * 7 + key) % 23 == 0; }
    public static void main(String[] args) {
        for (; turn < 200; turn++) {
            fuel = 12;
            kept = new A(turn);
            for (int k = 0; k < 4; k++) (objects[k] = k < 3 ? new A(k + turn) : new B(turn)).next = kept;
            kept.next = objects[1];
            for (int m = 0; m < 3; m++) try {
                hash = 31 * hash + (m == 0 ? m0(turn, hash, kept, ints) : m == 1 ? m1(s, turn, objects[2], new int[30])
                        : m2(3, -hash, new A(s), ints));
            } catch (RuntimeException e) {
                hash += e.getClass().getName().length();
            }
            for (A it : objects) if (it != null) hash = 31 * hash + it.i + it.l + it.b + Double.hashCode(it.d);
            hash += s + java.util.Arrays.hashCode(ints) + java.util.Arrays.hashCode(bytes);
            System.out.println(hash);
        }
    }
";

/// In a rule, a capital after `$` stands for a phrase of the grammar.
const INTS: &[&str] = &[
    "($I + $I)",
    "($I - $I)",
    "($I * $I)",
    "($I ^ $I)",
    "($I >> $I)",
    "($I >>> $N)",
    "($I << $N)",
    "($I / ($I | 1))",
    "($I % ($R ? 0 : $N + 1))",
    "(int) $L",
    "(int) $D",
    "(byte) $I",
    "(char) $I",
    "$O.i",
    "$O.b",
    "$A[$X]",
    "$A.length",
    "bytes[$X]",
    "($B ? $I : $I)",
    "Math.max($I, $I)",
    "Math.abs($I)",
    "$O.f($I)",
    "Long.compare($L, $L)",
    "((B) ($R ? $O : new B($I))).c",
    "((java.util.function.IntUnaryOperator) $F).applyAsInt($I)",
];
const LONGS: &[&str] = &["(long) $I", "($L + $L)", "($L * $I)", "($L >>> $I)", "($L % 1000003)", "$O.l", "(long) $D"];
const DOUBLES: &[&str] =
    &["(double) $I", "($D + $D)", "($D * 0.3f)", "($D / $L)", "$O.d", "Math.sqrt($D)", "(float) $D"];
const OBJECTS: &[&str] = &[
    "new A($I)",
    "new B($I)",
    "p",
    "q",
    "$O.next",
    "objects[$I & 3]",
    "($B ? $O : $O)",
    "($R ? null : $O)",
    "($R ? new C($I) : $O)",
];
const ARRAYS: &[&str] = &["a", "ints", "$O.data", "(new int[24 + $N])", "($R ? new int[$N - 2] : $A)", "$A.clone()"];
const CONDITIONS: &[&str] = &[
    "$I < $I",
    "$I == $N",
    "($I & 1) == 0",
    "$L >= $L",
    "$D > $D",
    "$O == $O",
    "$O instanceof B",
    "$R",
    "($B && $B)",
    "($B || $B)",
    "!($B)",
];
const INDICES: &[&str] = &["$K", "$K", "$K + 1", "$K + $N", "23 - $K", "2 * $K", "$I & 15", "$N", "$R ? $I : $K"];
const SIMPLE: &[&str] = &[
    "x += $I;",
    "y = $I;",
    "z ^= $L;",
    "w = $D;",
    "s += $I;",
    "p = $O;",
    "q = $O;",
    "a = $A;",
    "$O.i = $I;",
    "q.i += $I;",
    "$O.l += $L;",
    "q.d = $D;",
    "$O.b++;",
    "q.next = $O;",
    "$O.next = $O;",
    "$O.data = $A;",
    "$A[$X] = $I;",
    "a[$X] += $I;",
    "bytes[$X] ^= $I;",
    "objects[$I & 3] = $O;",
    "if ($R) kept = $O;",
    "if (fuel-- > 0) x += $M;",
    "if (fuel-- > 0) z += $M;",
    "if ($R) throw new IllegalStateException();",
    "if ($R) return $I;",
    "System.arraycopy($A, $N, $A, $N, $N);",
];
const COMPOUND: &[&str] = &[
    "if ($B) {$S} else {$S}",
    "if ($R) {$S}",
    "try {$S} catch (NullPointerException | ArithmeticException $E) {$S}",
    "try {$S} catch (RuntimeException $E) {$S}",
    "try {$S} finally {y++;}",
    "switch ($I & 7) { case 0: $S case 1: $S break; case 5: $S }",
];
/// `#` is the counter.
const LOOPS: &[&str] = &[
    "for (int # = 0; # < $N; #++) {$S}",
    "for (int # = 0, #n = $R ? 30 : 11; # < #n; #++) {$S}",
    "for (int # = $I & 7; # >= 0; #--) {$S if ($B) continue; $S}",
    "for (int # = 1; # <= ($I & 15); # += 3) {$S if ($B) break;}",
    "for (int # = 0; # < a.length; #++) a[#] += ints[#] * x + bytes[#];",
    "for (int # = 1; # < ints.length; #++) y += ints[#] = a[# - 1] + $N;",
];

struct Generator {
    random: SmallRng,
    out: String,
    counters: Vec<String>,
    method: usize,
}

impl Generator {
    fn choose(&mut self, rules: &[&str], depth: u32) {
        let rule = *rules.choose(&mut self.random).unwrap();
        self.expand(rule, depth);
    }

    fn expand(&mut self, rule: &str, depth: u32) {
        let mut pieces = rule.split('$');
        self.out += pieces.next().unwrap();
        for (phrase, text) in pieces.map(|piece| piece.split_at(1)) {
            self.phrase(phrase, depth);
            self.out += text;
        }
    }

    fn phrase(&mut self, phrase: &str, depth: u32) {
        let is_leaf = depth == 0 || self.random.random_bool(0.3);
        let number = self.random.random_range(0..8);
        let mut either =
            |leaves: &[&str], rules| self.choose(if is_leaf { leaves } else { rules }, depth.saturating_sub(1));
        match phrase {
            "I" => either(&["x", "y", "s", "$K", "$N", "turn", "0x7fffffff"], INTS),
            "L" => either(&["z", "-5000000000L"], LONGS),
            "D" => either(&["w", "1.5"], DOUBLES),
            "O" => either(&["p", "q", "q", "kept"], OBJECTS),
            "A" => either(&["a", "a", "ints"], ARRAYS),
            "B" => either(&["x > y", "$R"], CONDITIONS),
            "X" => either(&["$K"], INDICES),
            "F" => self.choose(&["v -> v * 3", "$O::f"], 0),
            "N" => write!(self.out, "{number}").unwrap(),
            "R" => write!(self.out, "rare({})", self.random.random_range(0..23)).unwrap(),
            "E" => self.out += &format!("e{}", self.out.len()),
            "K" => self.out += self.counters.choose(&mut self.random).map_or("2", |name| name),
            "M" => {
                let callee = self.random.random_range(self.method..METHODS);
                self.expand(&format!("m{callee}($I, $L, $O, $A)"), 1);
            }
            _ => (0..1 + number % 3).for_each(|_| self.statement(depth)),
        }
    }

    fn statement(&mut self, depth: u32) {
        match self.random.random_range(0..5) {
            0 if depth > 1 => self.choose(COMPOUND, depth - 1),
            1 if depth > 1 && self.counters.len() < 2 => {
                let counter = format!("k{}", self.out.len());
                let rule = LOOPS.choose(&mut self.random).unwrap();
                let (head, body) = rule.split_at(rule.find('{').unwrap_or(0));
                self.expand(&head.replace('#', &counter), 1);
                self.counters.push(counter.clone());
                self.expand(&body.replace('#', &counter), depth - 1);
                self.counters.pop();
            }
            _ => self.choose(SIMPLE, 2),
        }
        self.out.push('\n');
    }
}

/// The source of the class `name`.
pub fn generate(name: &str, seed: u64) -> String {
    let out = format!("public class {name} {{{PRELUDE}");
    let mut generator = Generator { random: SmallRng::seed_from_u64(seed), out, counters: Vec::new(), method: 0 };
    for method in 0..METHODS {
        generator.method = method;
        let head = format!("static int m{method}(int x, long z, A p, int[] a)");
        let locals = "int y = 1; double w = x; A q = new A(x); q.next = p;";
        generator.expand(&format!("{head} {{\n{locals}\n$S$S$S return x + y + (int) z + (int) w + q.i; }}\n"), 4);
    }
    generator.out + "}\n"
}
