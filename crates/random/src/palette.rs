//! The types and the features that one program works with.

use std::fmt;

use graver_ir::Type;
use rand::Rng;
use rand::rngs::SmallRng;
use rand::seq::IndexedRandom;

use crate::aliasing::{FieldTypes, SCALARS};

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Ty {
    Leaf(Type),
    /// A struct, by its place in [`Palette::records`].
    Record(usize),
}

impl From<Type> for Ty {
    fn from(ty: Type) -> Ty {
        Ty::Leaf(ty)
    }
}

impl fmt::Display for Ty {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Ty::Leaf(ty) => ty.fmt(out),
            Ty::Record(index) => write!(out, "%record{index}"),
        }
    }
}

/// Something that only some programs have.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Feature {
    /// Functions whose `memory(...)` is stated or can be inferred.
    Accessors,
    Addresses,
    AliasScopes,
    AliasTypes,
    Arrays,
    /// Of small structs.
    Copies,
    /// The program has an [`Escape`].
    Failures,
    Heap,
    /// Scalar code that does the same for several lanes.
    Lanes,
    Lifetimes,
    /// Switches over constants.
    Lookups,
    /// Phis that are only tested.
    Merges,
    /// Accesses that may be paired.
    Neighbours,
    /// Loop nests over matrices.
    Nests,
    NoAlias,
    /// Entry counts and branch weights.
    Profile,
    /// `!range` and `!nonnull`.
    Promises,
    /// `sret`.
    Results,
    /// Allocated memory whose type changes.
    Retyping,
    /// `undef` and poison, in memory and as operands.
    Undefined,
}

/// Each feature, and how many programs in a hundred have it.
const FEATURES: [(Feature, u32); 20] = [
    (Feature::Accessors, 15),
    (Feature::Addresses, 20),
    (Feature::AliasScopes, 10),
    (Feature::AliasTypes, 30),
    (Feature::Arrays, 35),
    (Feature::Copies, 20),
    (Feature::Failures, 30),
    (Feature::Heap, 30),
    (Feature::Lanes, 30),
    (Feature::Lifetimes, 30),
    (Feature::Lookups, 15),
    (Feature::Merges, 15),
    (Feature::Neighbours, 15),
    (Feature::Nests, 20),
    (Feature::NoAlias, 25),
    (Feature::Profile, 20),
    (Feature::Promises, 25),
    (Feature::Results, 30),
    (Feature::Retyping, 10),
    (Feature::Undefined, 30),
];

/// How a function fails.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Escape {
    Throw,
    Jump,
}

pub(crate) struct Palette {
    pub features: Vec<Feature>,
    pub escape: Option<Escape>,
    /// Of the structs that type-based aliasing knows.
    pub field_types: FieldTypes,
    pub ints: Vec<Type>,
    pub floats: Vec<Type>,
    /// The lengths of vectors.
    pub lanes: Vec<u32>,
    /// The fields of each struct.
    pub records: Vec<Vec<Ty>>,
    /// About how many statements a function has.
    pub size: usize,
}

/// One to `most` of the choices, `times` in ten; otherwise none.
fn some_of<T: Copy>(random: &mut SmallRng, times: u32, most: usize, choices: &[T]) -> Vec<T> {
    let count = if random.random_ratio(times, 10) { random.random_range(1..=most) } else { 0 };
    (0..count).filter_map(|_| choices.choose(random).copied()).collect()
}

impl Palette {
    pub fn new(random: &mut SmallRng) -> Palette {
        let mut widths = some_of(random, 10, 3, &[8, 16, 32, 32, 64, 64]);
        widths.extend(some_of(random, 3, 2, &[2, 3, 7, 9, 17, 24, 31, 33, 48, 63, 65, 96, 127, 128, 128, 129, 256]));
        let mut floats = some_of(random, 4, 2, &[Type::F32, Type::F64]);
        floats.extend(some_of(random, 1, 2, &[Type::F16, Type::F80, Type::F128]));
        let mut features = Vec::new();
        for (feature, share) in FEATURES {
            if random.random_ratio(share, 100) {
                features.push(feature);
            }
        }
        // These matter most when a call fails.
        for companion in [Feature::Arrays, Feature::Heap, Feature::Results] {
            if features.contains(&Feature::Failures) && !features.contains(&companion) && random.random() {
                features.push(companion);
            }
        }
        let escape = if random.random() { Escape::Throw } else { Escape::Jump };
        let mut scalar = |_| random.random_range(0..SCALARS.len());
        let field_types =
            FieldTypes { inner: std::array::from_fn(&mut scalar), outer: std::array::from_fn(&mut scalar) };
        let mut palette = Palette {
            escape: features.contains(&Feature::Failures).then_some(escape),
            features,
            field_types,
            ints: widths.into_iter().map(Type::int).collect(),
            floats,
            lanes: some_of(random, 4, 2, &[1, 2, 2, 3, 4, 4, 4, 5, 8, 8, 12, 16, 16, 32]),
            records: Vec::new(),
            size: 2 << random.random_range(0..6),
        };
        while palette.records.len() < 3 && random.random_ratio(1, 3) {
            let fields = (0..random.random_range(1..5)).map(|_| palette.any(random)).collect();
            palette.records.push(fields);
        }
        palette
    }

    /// A feature that is listed several times is shown as often.
    pub fn for_loops(random: &mut SmallRng) -> Palette {
        let usual = Palette::new(random);
        let mut features = vec![Feature::Arrays; 2];
        features.extend([Feature::Nests; 5]);
        features.extend(usual.escape.map(|_| Feature::Failures));
        Palette {
            features,
            size: 2,
            ints: vec![Type::I32],
            floats: Vec::new(),
            lanes: Vec::new(),
            records: Vec::new(),
            ..usual
        }
    }

    pub fn has(&self, feature: Feature) -> bool {
        self.features.contains(&feature)
    }

    pub fn scalar(&self, random: &mut SmallRng) -> Type {
        match self.floats.choose(random) {
            Some(&float) if random.random_ratio(2, 5) => float,
            _ => self.int(random),
        }
    }

    pub fn int(&self, random: &mut SmallRng) -> Type {
        if random.random_ratio(1, 16) { Type::I1 } else { self.ints[random.random_range(0..self.ints.len())] }
    }

    pub fn leaf(&self, random: &mut SmallRng) -> Type {
        let element = self.scalar(random);
        match self.lanes.choose(random) {
            Some(&lanes) if random.random_ratio(3, 5) => element.vector(lanes),
            _ => element,
        }
    }

    pub fn any(&self, random: &mut SmallRng) -> Ty {
        if !self.records.is_empty() && random.random_ratio(1, 6) {
            return Ty::Record(random.random_range(0..self.records.len()));
        }
        self.leaf(random).into()
    }
}
