//! Reduction kernels, from one element to more than the caches hold.

#![allow(unsafe_code)]

// Kernels are private to the library, and their module depends on no other.
#[allow(dead_code, unused_imports, reason = "only a part of the module is measured")]
#[path = "../src/op/mod.rs"]
mod op;

use std::hint::black_box;

use bytemuck::Pod;
use criterion::{BenchmarkId, Criterion, Throughput, criterion_group, criterion_main};
use num_complex::Complex;

const SIZES: [usize; 4] = [8, 1 << 10, 64 << 10, 16 << 20];

/// Times `into = into ⊕ right`. `value ⊕ value` must stay clear of the slow subnormal floats.
fn in_place<T: Pod>(criterion: &mut Criterion, name: &str, op: impl op::Operator<T>, value: T) {
    let kernel = op::erase(op);
    let mut group = criterion.benchmark_group(name);
    for size in SIZES {
        let right = vec![value; size.div_ceil(size_of::<T>())];
        let mut into = right.clone();
        let bytes = size_of_val(right.as_slice());
        let (right, into) = (right.as_ptr().cast::<u8>(), into.as_mut_ptr().cast::<u8>());
        group.throughput(Throughput::Bytes(bytes as u64));
        group.bench_function(BenchmarkId::from_parameter(bytes), |bencher| {
            // SAFETY: two separate vectors of `bytes` bytes, which live to the end of the loop body.
            bencher.iter(|| unsafe { black_box(&kernel).apply(into, right, into, bytes) });
        });
    }
    group.finish();
}

fn kernels(criterion: &mut Criterion) {
    criterion.bench_function("erase", |bencher| bencher.iter(|| op::erase::<f64, _>(op::Sum)));
    in_place(criterion, "sum-f64", op::Sum, 1.0f64);
    in_place(criterion, "sum-i32", op::Sum, 1i32);
    in_place(criterion, "max-f32", op::Max, 1.0f32);
    in_place(criterion, "logical-or-u8", op::LogicalOr, 1u8);
    in_place(criterion, "product-complex-f64", op::Product, Complex::new(0.0f64, 1.0));
    in_place(criterion, "minloc-f64", op::MinLoc, op::Located::new(1.0f64, 3));
    in_place(criterion, "closure-u16", op::commutative(u16::saturating_add), 1);
}

criterion_group!(benches, kernels);
criterion_main!(benches);
