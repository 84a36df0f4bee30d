//! Nests with bounds checks. Whatever was stored before a check failed must be there afterwards, and nothing more.

use std::panic::{AssertUnwindSafe, catch_unwind};

#[inline(never)]
fn product(c: &mut [f32], a: &[f32], b: &[f32], n: usize) {
    for i in 0..n {
        for j in 0..n {
            let mut sum = 0.0;
            for k in 0..n {
                sum += a[i * n + k] * b[k * n + j];
            }
            c[i * n + j] = sum;
        }
    }
}

#[inline(never)]
fn add_by_columns(c: &mut [f32], a: &[f32], _: &[f32], n: usize) {
    for x in 0..n {
        for y in 0..n {
            c[y * n + x] += a[y * n + x];
        }
    }
}

#[inline(never)]
fn dot_rows(c: &mut [f32], a: &[f32], b: &[f32], n: usize) {
    for i in 0..n {
        c[i] = a[i * n..][..n].iter().zip(&b[..n]).map(|(a, b)| a * b).sum();
    }
}

fn main() {
    std::panic::set_hook(Box::new(|_| {}));
    let numbers = |count: usize| -> Vec<f32> { (0..count).map(|i| (i * 7 % 23) as f32 / 23.0).collect() };
    for kernel in [product, add_by_columns, dot_rows] {
        for n in [3, 16, 37] {
            for [c, a, b] in [[0, 0, 0], [1, 0, 0], [0, 1, 0], [0, 0, 1], [0, n, 0]] {
                let [mut c, a, b] = [c, a, b].map(|missing| numbers(n * n - missing));
                let is_done = catch_unwind(AssertUnwindSafe(|| kernel(&mut c, &a, &b, n))).is_ok();
                let checksum = c.iter().fold(0u32, |sum, x| sum.wrapping_mul(31) ^ x.to_bits());
                println!("{n} {is_done} {checksum}");
            }
        }
    }
}
