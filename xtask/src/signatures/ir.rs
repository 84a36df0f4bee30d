//! Signatures in LLVM IR, with the types that clang would have turned into others and other front ends don't.

use std::fmt::Write;

use rand::rngs::SmallRng;
use rand::seq::IndexedRandom;
use rand::{Rng, SeedableRng};

use super::{KEPT_VALUES, Sides};
use crate::targets::Target;

const USUAL: [&str; 10] = ["i1", "i8", "i16", "i32", "i64", "ptr", "half", "bfloat", "float", "double"];
const UNUSUAL: [&str; 10] = ["i3", "i24", "i33", "i65", "i96", "i128", "i128", "i130", "i256", "fp128"];
const LANE_COUNTS: [u32; 16] = [1, 1, 2, 2, 2, 3, 3, 4, 4, 5, 7, 8, 12, 16, 32, 64];
const CONVENTIONS: [&str; 11] = [
    "",
    "",
    "",
    "fastcc",
    "coldcc",
    "tailcc",
    "preserve_mostcc",
    "preserve_nonecc",
    "preserve_allcc",
    "win64cc",
    "swiftcc",
];

const PRELUDE: &str = "
declare void @check(i32)
declare void @try_call(i32, ptr)
declare void @scramble()
@kept_integers = external global i64
@kept_doubles = external global double
";

/// A scalar, or a vector if it has a number of lanes.
#[derive(Clone, Copy)]
struct IrLeaf {
    element: &'static str,
    lanes: Option<u32>,
}

impl IrLeaf {
    fn name(self) -> String {
        self.with_element(self.element)
    }

    fn with_element(self, element: &str) -> String {
        match self.lanes {
            Some(lanes) => format!("<{lanes} x {element}>"),
            None => element.into(),
        }
    }

    /// The size of a type that only a library can compare. Outside Linux, compilers disagree on how to call that.
    fn soft_float_bits(self) -> Option<u32> {
        match self.element {
            "half" | "bfloat" => Some(16),
            "fp128" => Some(128),
            _ => None,
        }
    }

    fn integer_bits(self) -> Option<u32> {
        self.element.strip_prefix('i')?.parse().ok()
    }
}

/// A value that crosses a call.
struct KnownValue {
    ty: String,
    /// What goes with the type in a signature.
    extension: &'static str,
    constant: String,
    is_aggregate: bool,
    /// Each with its constant.
    leaves: Vec<(IrLeaf, String)>,
}

/// One side's module.
#[derive(Default)]
struct ModuleWriter {
    globals: String,
    code: String,
    names: usize,
}

impl ModuleWriter {
    fn line(&mut self, text: String) {
        writeln!(self.code, "{text}").unwrap();
    }

    /// Adds an instruction, and returns the name of its result.
    fn compute(&mut self, instruction: String) -> String {
        self.names += 1;
        writeln!(self.code, "  %v{} = {instruction}", self.names).unwrap();
        format!("%v{}", self.names)
    }

    /// A constant takes other paths through a compiler than a variable does.
    fn produce(&mut self, known: &KnownValue, is_loaded: bool) -> String {
        if !is_loaded {
            return known.constant.clone();
        }
        let global = format!("@g{}", self.names);
        writeln!(self.globals, "{global} = internal global {} {}", known.ty, known.constant).unwrap();
        self.compute(format!("load volatile {}, ptr {global}", known.ty))
    }

    /// Returns a flag that is set if `wrong` is, or if the value isn't the known one.
    fn compare(&mut self, value: &str, known: &KnownValue, mut wrong: String) -> String {
        for (index, (leaf, constant)) in known.leaves.iter().enumerate() {
            let own = if known.is_aggregate {
                self.compute(format!("extractvalue {} {value}, {index}", known.ty))
            } else {
                value.into()
            };
            let test = if leaf.integer_bits().is_some() || leaf.element == "ptr" { "icmp ne" } else { "fcmp une" };
            let mut differs = match leaf.soft_float_bits() {
                Some(bits) => {
                    let integer = leaf.with_element(&format!("i{bits}"));
                    let cast = |value: &str| format!("bitcast {} {value} to {integer}", leaf.name());
                    let [own, expected] = [&own, constant].map(|value| self.compute(cast(value)));
                    self.compute(format!("icmp ne {integer} {own}, {expected}"))
                }
                None => self.compute(format!("{test} {} {own}, {constant}", leaf.name())),
            };
            if let Some(lanes) = leaf.lanes {
                let bits = self.compute(format!("bitcast {} {differs} to i{lanes}", leaf.with_element("i1")));
                differs = self.compute(format!("icmp ne i{lanes} {bits}, 0"));
            }
            wrong = self.compute(format!("or i1 {wrong}, {differs}"));
        }
        wrong
    }

    fn report(&mut self, wrong: &str) {
        let wrong = self.compute(format!("zext i1 {wrong} to i32"));
        self.line(format!("  call void @check(i32 {wrong})"));
    }
}

struct IrGenerator {
    rng: SmallRng,
    target: Target,
    callees: ModuleWriter,
    callers: ModuleWriter,
}

/// The modules name no target, but name `cpu`, which decides how vectors are passed.
pub fn in_ir(seed: u64, functions: usize, target: Target, cpu: &str) -> Sides {
    let rng = SmallRng::seed_from_u64(seed);
    let mut generator = IrGenerator { rng, target, callees: ModuleWriter::default(), callers: ModuleWriter::default() };
    for number in 0..functions {
        generator.add_function(number);
    }
    let calls: String =
        (0..functions).map(|number| format!("  call void @try_call(i32 {number}, ptr @call{number})\n")).collect();
    generator.callers.line(format!("define void @call_all() #0 {{\n{calls}  ret void\n}}"));
    let finish = |ModuleWriter { globals, code, .. }| {
        format!("{PRELUDE}{globals}{code}attributes #0 = {{ noinline \"target-cpu\"=\"{cpu}\" }}\n")
    };
    Sides { extension: "ll", callees: finish(generator.callees), callers: finish(generator.callers) }
}

impl IrGenerator {
    fn choose<T: Copy>(&mut self, choices: &[T]) -> T {
        *choices.choose(&mut self.rng).expect("there are choices")
    }

    fn leaf(&mut self) -> IrLeaf {
        if !self.target.is_aarch64() && self.rng.random_bool(0.03) {
            return IrLeaf { element: "x86_fp80", lanes: None };
        }
        let is_usual = self.rng.random_bool(0.8);
        let element = self.choose(if is_usual { &USUAL } else { &UNUSUAL });
        let counts = if is_usual { &LANE_COUNTS[..] } else { &LANE_COUNTS[..9] };
        let lanes = self.choose(counts);
        IrLeaf { element, lanes: self.rng.random_bool(0.5).then_some(lanes) }
    }

    fn scalar_constant(&mut self, leaf: IrLeaf) -> String {
        let small: u64 = self.rng.random_range(1..250);
        match (leaf.element, leaf.integer_bits()) {
            (_, Some(bits)) => {
                let digits: String = (0..bits / 4).map(|_| format!("{:X}", self.rng.random_range(0..16))).collect();
                format!("u0x{:X}{digits}", small % (1 << (bits % 4)))
            }
            ("ptr", _) => format!("inttoptr (i64 {} to ptr)", self.rng.random::<i32>()),
            ("fp128", _) => format!("0xL{:016X}4000{small:012X}", self.rng.random::<u64>()),
            ("x86_fp80", _) => format!("0xK4000{:016X}", self.rng.random::<u64>() | 1 << 63),
            _ => format!("{small}.0"),
        }
    }

    fn constant(&mut self, leaf: IrLeaf) -> String {
        let Some(count) = leaf.lanes else { return self.scalar_constant(leaf) };
        let lanes: Vec<String> =
            (0..count).map(|_| format!("{} {}", leaf.element, self.scalar_constant(leaf))).collect();
        format!("<{}>", lanes.join(", "))
    }

    fn single(&mut self, leaf: IrLeaf) -> KnownValue {
        let constant = self.constant(leaf);
        let may_extend = leaf.lanes.is_none() && leaf.integer_bits().is_some();
        let extension = if may_extend { self.choose(&["", "zeroext", "signext"]) } else { "" };
        KnownValue {
            ty: leaf.name(),
            extension,
            constant: constant.clone(),
            is_aggregate: false,
            leaves: vec![(leaf, constant)],
        }
    }

    fn known(&mut self, aggregate_probability: f64) -> KnownValue {
        let first = self.leaf();
        if !self.rng.random_bool(aggregate_probability) {
            return self.single(first);
        }
        let is_array = self.rng.random_bool(0.4);
        let count = self.rng.random_range(2..=5);
        let mut leaves = Vec::new();
        for _ in 0..count {
            let mut leaf = if is_array { first } else { self.leaf() };
            // LLVM crashes on a struct with such a member.
            if self.target.is_aarch64() && !is_array && leaf.lanes == Some(3) {
                leaf.lanes = Some(5);
            }
            leaves.push((leaf, self.constant(leaf)));
        }
        let types: Vec<String> = leaves.iter().map(|(leaf, _)| leaf.name()).collect();
        let members: Vec<String> =
            leaves.iter().map(|(leaf, constant)| format!("{} {constant}", leaf.name())).collect();
        let members = members.join(", ");
        let (ty, constant) = if is_array {
            (format!("[{count} x {}]", first.name()), format!("[{members}]"))
        } else {
            (format!("{{ {} }}", types.join(", ")), format!("{{ {members} }}"))
        };
        KnownValue { ty, extension: "", constant, is_aggregate: true, leaves }
    }

    fn add_function(&mut self, number: usize) {
        let most = self.choose(&[2, 6, 14]);
        let params: Vec<KnownValue> = (0..self.rng.random_range(0..=most)).map(|_| self.known(0.15)).collect();
        let convention = match self.choose(&CONVENTIONS) {
            // LLVM has none there.
            "coldcc" if self.target.is_aarch64() => "",
            // graver refuses these there.
            "tailcc" | "preserve_nonecc" | "preserve_allcc" | "swiftcc" if self.target == Target::Windows => {
                "x86_64_sysvcc"
            }
            "preserve_nonecc" | "win64cc" if self.target == Target::MacosAarch64 => "",
            convention => convention,
        };
        // LLVM's `coldcc` restores registers that hold results, all but `rax`.
        let result = match convention {
            "coldcc" => self.single(IrLeaf { element: "i64", lanes: None }),
            _ => self.known(0.4),
        };
        let head = format!("{convention} {} {} @f{number}", result.extension, result.ty);
        let declared = params.iter().enumerate().map(|(index, it)| format!("{} {} %a{index}", it.ty, it.extension));
        let signature = format!("{head}({}) #0", declared.collect::<Vec<_>>().join(", "));

        let callee = &mut self.callees;
        callee.line(format!("define {signature} {{"));
        let mut wrong = "false".to_owned();
        for (index, param) in params.iter().enumerate() {
            wrong = callee.compare(&format!("%a{index}"), param, wrong);
        }
        callee.report(&wrong);
        callee.line("  call void @scramble()".into());
        let returned = callee.produce(&result, self.rng.random_bool(0.7));
        callee.line(format!("  ret {} {returned}\n}}", result.ty));

        let caller = &mut self.callers;
        caller.line(format!("declare {signature}\ndefine void @call{number}() #0 {{"));
        let mut tests = Vec::new();
        for index in 0..KEPT_VALUES {
            for (ty, array, test, fraction) in
                [("i64", "integers", "icmp ne", ""), ("double", "doubles", "fcmp une", ".0")]
            {
                let address = caller.compute(format!("getelementptr {ty}, ptr @kept_{array}, i64 {index}"));
                let kept = caller.compute(format!("load volatile {ty}, ptr {address}"));
                tests.push(format!("{test} {ty} {kept}, 10{index}{fraction}"));
            }
        }
        let mut arguments = Vec::new();
        for param in &params {
            let value = caller.produce(param, self.rng.random_bool(0.7));
            arguments.push(format!("{} {} {value}", param.ty, param.extension));
        }
        let returned = caller.compute(format!("call {head}({})", arguments.join(", ")));
        let mut wrong = caller.compare(&returned, &result, "false".into());
        for test in tests {
            let differs = caller.compute(test);
            wrong = caller.compute(format!("or i1 {wrong}, {differs}"));
        }
        caller.report(&wrong);
        caller.line("  ret void\n}".into());
    }
}
