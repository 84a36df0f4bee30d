//! The dependence test against brute force.

use rand::rngs::SmallRng;
use rand::seq::IndexedRandom;
use rand::{Rng, SeedableRng};

use super::*;

const LEVELS: usize = 3;
type Point = [i64; LEVELS];

/// The values of everything that is unknown at compile time.
struct World {
    parameters: [i64; 3],
    lasts: Point,
}

impl World {
    fn evaluate(&self, form: &Polynomial, first: Point, second: Point) -> i64 {
        let value = |variable: Variable| match (variable.level(), variable.parameter_number()) {
            (Some(level), _) if variable == Variable::iteration(level) => first[level],
            (Some(level), _) => second[level],
            (None, number) => self.parameters[number.unwrap()],
        };
        let terms =
            form.terms().map(|(monomial, factor)| monomial.variables().map(value).fold(factor, i64::wrapping_mul));
        terms.fold(0, i64::wrapping_add)
    }

    fn points(&self) -> Vec<Point> {
        let [a, b, c] = self.lasts;
        (0..=a).flat_map(|i| (0..=b).flat_map(move |j| (0..=c).map(move |k| [i, j, k]))).collect()
    }

    /// As the checks do it, from the strides.
    fn meets(&self, requirements: &Requirements) -> bool {
        let at_start = |form: &Polynomial| i128::from(self.evaluate(form, [0; LEVELS], [0; LEVELS]));
        requirements.list().iter().all(|requirement| {
            let span = |(iteration, stride): &(Variable, Polynomial)| {
                at_start(stride) * i128::from(self.lasts[iteration.level().unwrap()])
            };
            let strides = requirement.form.strides();
            let lowest = at_start(&requirement.form) + strides.iter().map(|it| span(it).min(0)).sum::<i128>();
            let highest = at_start(&requirement.form) + strides.iter().map(|it| span(it).max(0)).sum::<i128>();
            matches!((lowest.try_into(), highest.try_into()), (Ok(low), Ok(high)) if requirement.admits(low, high))
        })
    }

    /// The distances of all pairs of iterations that touch a common byte.
    fn overlaps(&self, first: &Footprint, second: &Footprint) -> Vec<Point> {
        let points = self.points();
        let addresses = |access: &Footprint| -> Vec<i64> {
            points.iter().map(|&point| self.evaluate(&access.address, point, point)).collect()
        };
        let second_addresses = addresses(second);
        let mut found = Vec::new();
        for (from, address) in points.iter().zip(addresses(first)) {
            for (to, other) in points.iter().zip(&second_addresses) {
                if (1 - second.size..first.size).contains(&other.wrapping_sub(address)) {
                    found.push(std::array::from_fn(|level| to[level] - from[level]));
                }
            }
        }
        found
    }
}

fn parameter(number: usize) -> Polynomial {
    Variable::parameter(number).unwrap().into()
}

fn iteration(level: usize) -> Polynomial {
    Variable::iteration(level).into()
}

/// The strides of an array of three dimensions, in elements.
fn any_layout(random: &mut SmallRng) -> [Polynomial; 3] {
    let rows = [5.into(), 8.into(), parameter(0), parameter(0).offset(2), parameter(0).scaled(-1)];
    let row = rows.choose(random).unwrap().clone();
    let planes = [row.scaled(6), row.times(&parameter(1)).unwrap(), parameter(1)];
    [planes.choose(random).unwrap().clone(), row, (*[1, 1, 1, 2, -1].choose(random).unwrap()).into()]
}

fn any_subscript(random: &mut SmallRng) -> Polynomial {
    let index = iteration(random.random_range(0..LEVELS));
    match random.random_range(0..12) {
        0 | 1 => 0.into(),
        2 => index.scaled(-1),
        3 => index.scaled(2),
        4 => index.plus(&iteration(0), 1),
        5 => index.plus(&parameter(2), 1),
        _ => index,
    }
}

fn any_access(random: &mut SmallRng, layout: &[Polynomial; 3], subscripts: &[Polynomial; 3]) -> Footprint {
    let mut address = Polynomial::from(*[0, 0, 0, 0, 0, 0, 1, 2].choose(random).unwrap());
    for (stride, usual) in layout.iter().zip(subscripts) {
        let subscript = if random.random_ratio(1, 8) { any_subscript(random) } else { usual.clone() };
        let shifted = subscript.offset(*[0, 0, 0, 1, -1, 2].choose(random).unwrap());
        address = address.plus(&shifted.times(stride).unwrap(), 4);
    }
    Footprint { address, size: *[4, 4, 4, 4, 1, 2, 8].choose(random).unwrap() }
}

#[test]
fn findings_agree_with_brute_force() {
    let mut random = SmallRng::seed_from_u64(1);
    let mut independent = 0;
    let mut exact = 0;
    let mut separate = 0;
    for _ in 0..4000 * xtask::effort() {
        let layout = any_layout(&mut random);
        let subscripts = std::array::from_fn(|_| any_subscript(&mut random));
        let first = any_access(&mut random, &layout, &subscripts);
        let second = any_access(&mut random, &layout, &subscripts);
        let values = [0, 1, 2, 3, 4, 5, 6, 9, 9, 40, 40, -1, -7, 1 << 62, (1 << 62) + 4, i64::MIN];
        let world = World {
            parameters: std::array::from_fn(|_| *values.choose(&mut random).unwrap()),
            lasts: std::array::from_fn(|_| random.random_range(0..4)),
        };
        let lasts = std::array::from_fn(|level| world.lasts.get(level).copied().filter(|_| random.random()));
        let overlaps = world.overlaps(&first, &second);
        let case = || format!("{first:?}\n{second:?}\n{:?} {:?}", world.parameters, world.lasts);

        for finding in analyze(&first, &second, lasts).iter().filter(|finding| world.meets(&finding.requirements)) {
            let Some(distances) = finding.distances else {
                assert!(overlaps.is_empty(), "{}", case());
                independent += 1;
                continue;
            };
            for level in 0..LEVELS {
                let Some(distance) = distances[level] else { continue };
                assert!(overlaps.iter().all(|overlap| overlap[level] == distance), "{}", case());
                exact += u32::from(!overlaps.is_empty());
            }
        }
        if separation(&first, &second, lasts).is_ok_and(|requirements| world.meets(&requirements)) {
            assert!(overlaps.is_empty(), "{}", case());
            separate += 1;
        }
    }
    assert!(independent > 100 && exact > 100 && separate > 100, "{independent}, {exact}, {separate}");
}

#[test]
fn a_flat_stencil_has_exact_distances_if_its_rows_are_long_enough() {
    let element = |row: i64, column: i64| {
        let index = iteration(1).offset(row).times(&parameter(0)).unwrap().plus(&iteration(0).offset(column), 1);
        Footprint { address: index.scaled(4), size: 4 }
    };
    let finding = analyze(&element(0, 0), &element(-1, 1), [None; MAX_LOOPS]).pop().unwrap();
    assert_eq!(finding.distances, Some([Some(-1), Some(1), None, None]));
    let with_row_length = |length| World { parameters: [length, 0, 0], lasts: [8, 8, 0] };
    assert!(with_row_length(10).meets(&finding.requirements));
    assert!(!with_row_length(9).meets(&finding.requirements));
}
