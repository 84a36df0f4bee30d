//! Signatures in C.

use std::fmt::Write;

use rand::rngs::SmallRng;
use rand::seq::IndexedRandom;
use rand::{Rng, SeedableRng};

use super::{KEPT_VALUES, Sides};

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Dialect {
    /// Only what the platform's ABI defines, and gcc has too.
    Common,
    Clang,
}

const RECORDS: usize = 60;
const VECTORS: usize = 30;

/// Variable arguments of these types are promoted.
const NARROW: [&str; 6] = ["_Bool", "signed char", "unsigned char", "short", "unsigned short", "float"];
const WIDE: [&str; 7] = ["int", "unsigned", "long", "double", "long double", "__int128", "void *"];
const COMPLEX: [&str; 3] = ["_Complex float", "_Complex double", "_Complex long double"];
const CLANG_SCALARS: [&str; 11] = [
    "_Float16",
    "__bf16",
    "_Complex _Float16",
    "_Complex int",
    "quad",
    "_BitInt(7)",
    "unsigned _BitInt(24)",
    "_BitInt(45)",
    "unsigned _BitInt(65)",
    "_BitInt(128)",
    "longest_BitInt",
];
const LANES: [&str; 9] = ["signed char", "short", "int", "long", "float", "double", "_Float16", "__bf16", "_Bool"];
const LANE_COUNTS: [usize; 14] = [1, 2, 2, 3, 3, 4, 4, 5, 6, 7, 8, 12, 16, 32];
const CONVENTIONS: [&str; 2] = ["preserve_most", "preserve_none"];

const PRELUDE: &str = "
#include <stdarg.h>
#ifdef __SIZEOF_FLOAT128__
typedef __float128 quad;
#else
typedef long double quad;
#endif
#ifdef __x86_64__
#define longest_BitInt _BitInt(200)
#else
#define longest_BitInt _BitInt(100)
#endif
void check(int is_wrong);
void try_call(int number, void (*caller)(void));
void scramble(void);
extern volatile long long kept_integers[];
extern volatile double kept_doubles[];
";

/// A scalar or a vector within a type.
#[derive(Clone)]
struct CLeaf {
    path: String,
    ty: &'static str,
    /// The width of a bit-field.
    bits: Option<u32>,
    /// A vector's name and its number of lanes, each a `ty`.
    vector: Option<(String, usize)>,
}

#[derive(Clone)]
struct GeneratedType {
    name: String,
    leaves: Vec<CLeaf>,
}

impl GeneratedType {
    fn scalar(name: &'static str) -> GeneratedType {
        GeneratedType {
            name: name.into(),
            leaves: vec![CLeaf { path: String::new(), ty: name, bits: None, vector: None }],
        }
    }

    fn scalars(&self) -> usize {
        self.leaves.iter().map(|leaf| leaf.vector.as_ref().map_or(1, |&(_, lanes)| lanes)).sum()
    }

    fn is_floats(&self) -> bool {
        self.leaves.iter().all(|leaf| matches!(leaf.ty, "float" | "double" | "_Float16" | "__bf16"))
    }
}

/// The statements that fill some variables, and those that check them.
#[derive(Default)]
struct FillAndCheck {
    fill: String,
    check: String,
}

struct CGenerator {
    rng: SmallRng,
    dialect: Dialect,
    types: Vec<GeneratedType>,
    header: String,
    callees: String,
    callers: String,
}

pub fn in_c(seed: u64, functions: usize, dialect: Dialect) -> Sides {
    let mut generator = CGenerator {
        rng: SmallRng::seed_from_u64(seed),
        dialect,
        types: NARROW.into_iter().chain(WIDE).chain(COMPLEX).map(GeneratedType::scalar).collect(),
        header: PRELUDE.into(),
        callees: String::new(),
        callers: String::new(),
    };
    generator.add_vector("float", 2);
    generator.add_vector("int", 4);
    if dialect == Dialect::Clang {
        generator.types.extend(CLANG_SCALARS.map(GeneratedType::scalar));
        for _ in 0..VECTORS {
            let lane = generator.choose(&LANES);
            let count = generator.choose(&LANE_COUNTS);
            generator.add_vector(lane, count);
        }
    }
    for _ in 0..RECORDS {
        generator.add_record();
    }
    for number in 0..functions {
        generator.add_function(number);
    }
    let CGenerator { header, callees, callers, .. } = generator;
    let calls: String = (0..functions).map(|number| format!("try_call({number}, call{number}); ")).collect();
    let callers = format!("{header}{callers}void call_all(void) {{ {calls}}}\n");
    Sides { extension: "c", callees: header + &callees, callers }
}

impl CGenerator {
    fn choose<T: Copy>(&mut self, choices: &[T]) -> T {
        *choices.choose(&mut self.rng).expect("there are choices")
    }

    /// Whether to use an extension that is rare to this degree.
    fn extends(&mut self, probability: f64) -> bool {
        self.dialect == Dialect::Clang && self.rng.random_bool(probability)
    }

    /// Half of all types are floats, which fill their own registers and make homogeneous records.
    fn pick(&mut self, most_scalars: usize) -> GeneratedType {
        let wants_floats = self.rng.random_bool(0.5);
        let suits = |ty: &&GeneratedType| ty.scalars() <= most_scalars && ty.is_floats() == wants_floats;
        let suitable: Vec<&GeneratedType> = self.types.iter().filter(suits).collect();
        GeneratedType::clone(suitable.choose(&mut self.rng).expect("scalars suit"))
    }

    fn add_vector(&mut self, lane: &'static str, count: usize) {
        let name = format!("vector{}", self.types.len());
        let attribute = if count.is_power_of_two() && lane != "_Bool" {
            format!("vector_size({count} * sizeof({lane}))")
        } else {
            format!("ext_vector_type({count})")
        };
        writeln!(self.header, "typedef {lane} {name} __attribute__(({attribute}));").unwrap();
        let leaf = CLeaf { path: String::new(), ty: lane, bits: None, vector: Some((name.clone(), count)) };
        self.types.push(GeneratedType { name, leaves: vec![leaf] });
    }

    fn add_record(&mut self) {
        let is_union = self.rng.random_bool(0.15);
        let is_homogeneous = self.rng.random_bool(0.2);
        let count = if self.extends(0.05) { 0 } else { self.rng.random_range(1..=4) };
        let mut member = self.pick(4);
        let mut fields = String::new();
        let mut leaves = Vec::new();
        for field in 0..count {
            let own = if !is_homogeneous && self.extends(0.15) {
                self.add_bit_field(field, &mut fields)
            } else {
                if !is_homogeneous {
                    let most_scalars = self.choose(&[1, 1, 2, 4]);
                    member = self.pick(most_scalars);
                }
                self.add_member(field, &member, &mut fields)
            };
            if !is_union || leaves.is_empty() {
                leaves.extend(own);
            }
        }
        let attribute = match self.rng.random_range(0..16) {
            0 => "__attribute__((packed))",
            1 => "__attribute__((aligned(16)))",
            2 => "__attribute__((aligned(32)))",
            _ => "",
        };
        let keyword = if is_union { "union" } else { "struct" };
        let name = format!("record{}", self.types.len());
        writeln!(self.header, "typedef {keyword} {attribute} {{ {fields}}} {name};").unwrap();
        self.types.push(GeneratedType { name, leaves });
    }

    fn add_bit_field(&mut self, field: usize, fields: &mut String) -> Vec<CLeaf> {
        let (ty, most) = self.choose(&[("unsigned char", 8), ("unsigned", 32), ("unsigned long long", 64)]);
        let bits = self.rng.random_range(0..most);
        if bits == 0 {
            write!(fields, "{ty} : 0; ").unwrap();
            return Vec::new();
        }
        write!(fields, "{ty} m{field} : {bits}; ").unwrap();
        vec![CLeaf { path: format!(".m{field}"), ty, bits: Some(bits), vector: None }]
    }

    fn add_member(&mut self, field: usize, ty: &GeneratedType, fields: &mut String) -> Vec<CLeaf> {
        let length = self.choose(&[1, 1, 1, 2, 3]);
        write!(fields, "{} m{field}[{length}]; ", ty.name).unwrap();
        let mut leaves = Vec::new();
        for index in 0..length {
            let within = |leaf: &CLeaf| CLeaf { path: format!(".m{field}[{index}]{}", leaf.path), ..leaf.clone() };
            leaves.extend(ty.leaves.iter().map(within));
        }
        leaves
    }

    fn value(&mut self, leaf: &CLeaf) -> String {
        let number: i64 = self.rng.random();
        let ty = leaf.ty;
        match (ty, leaf.bits) {
            (_, Some(bits)) => format!("{}ul", number as u64 >> (64 - bits)),
            ("_Bool", _) => format!("{}", number & 1),
            ("_Float16" | "__bf16", _) => format!("({ty}){}.0f", number % 250),
            _ if ty.starts_with("_Complex") => format!("({ty})({} + {}.0i)", number % 1000, number % 999),
            _ if ty == "__int128" || ty.contains("_BitInt") => {
                format!("({ty})((__int128){number} * {})", self.rng.random::<i64>())
            }
            _ => format!("({ty}){number}"),
        }
    }

    fn add_variable(&mut self, variable: &str, ty: &GeneratedType, contents: &mut FillAndCheck) {
        write!(contents.fill, "{} {variable}; ", ty.name).unwrap();
        for leaf in &ty.leaves {
            let place = format!("{variable}{}", leaf.path);
            let value = if let Some((name, count)) = &leaf.vector {
                let lanes: Vec<String> = (0..*count).map(|_| self.value(leaf)).collect();
                for (index, lane) in lanes.iter().enumerate() {
                    write!(contents.check, "wrong |= {place}[{index}] != {lane}; ").unwrap();
                }
                format!("({name}){{{}}}", lanes.join(", "))
            } else {
                let value = self.value(leaf);
                write!(contents.check, "wrong |= {place} != {value}; ").unwrap();
                value
            };
            write!(contents.fill, "{place} = {value}; ").unwrap();
        }
    }

    fn add_function(&mut self, number: usize) {
        let count = self.rng.random_range(1..20);
        let named = if self.rng.random_bool(0.3) { self.rng.random_range(1..=count) } else { count };
        let mut params = Vec::new();
        let mut arguments = Vec::new();
        let mut passed = FillAndCheck::default();
        for index in 0..count {
            let most_scalars = self.choose(&[1, 1, 4, 4, 32]);
            let mut ty = self.pick(most_scalars);
            if named < count && index + 1 >= named && NARROW.contains(&ty.name.as_str()) {
                ty = GeneratedType::scalar(if ty.name == "float" { "double" } else { "int" });
            }
            let variable = format!("a{index}");
            if index == named {
                params.push("...".into());
                write!(passed.check, "va_list rest; va_start(rest, a{}); ", named - 1).unwrap();
            }
            if index < named {
                params.push(format!("{} {variable}", ty.name));
            } else {
                write!(passed.check, "{0} {variable} = va_arg(rest, {0}); ", ty.name).unwrap();
            }
            self.add_variable(&variable, &ty, &mut passed);
            arguments.push(variable);
        }
        let most_scalars = self.choose(&[4, 8, 32]);
        let result = self.pick(most_scalars);
        let mut returned = FillAndCheck::default();
        self.add_variable("result", &result, &mut returned);

        let mut signature = format!("{} f{number}({})", result.name, params.join(", "));
        if named == count && self.extends(0.2) {
            signature = format!("__attribute__(({})) {signature}", self.choose(&CONVENTIONS));
        }
        writeln!(self.header, "{signature};").unwrap();
        let body = format!("{}\ncheck(wrong); scramble();\n{}", passed.check, returned.fill);
        writeln!(self.callees, "{signature} {{ int wrong = 0;\n{body} return result; }}").unwrap();

        for index in 0..KEPT_VALUES {
            write!(
                passed.fill,
                "long long i{index} = kept_integers[{index}]; double d{index} = kept_doubles[{index}]; "
            )
            .unwrap();
            write!(returned.check, "wrong |= i{index} != 10{index} | d{index} != 10{index}; ").unwrap();
        }
        let call = format!("{} result = f{number}({});", result.name, arguments.join(", "));
        let body = format!("{}\n{call}\n{}check(wrong);", passed.fill, returned.check);
        writeln!(self.callers, "__attribute__((noinline)) void call{number}(void) {{ int wrong = 0;\n{body} }}")
            .unwrap();
    }
}
