//! The inner loops and the stages, each at a small and a large size: `cargo bench --bench kernels`.

use std::hint::black_box;

use criterion::{Criterion, Throughput, criterion_group, criterion_main};
use ndarray::Array2;
use tablesight::Model;
use tablesight::compact::Compact;
use tablesight::describe::Variation;
use tablesight::segment::Segmenter;
use tablesight::sim::Scene;
use tablesight::simd::{self, Finish, LANES, Packed, Pair, Rows, Target, Term};
use tablesight::view::View;

/// As in the binary.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

/// Throughput is in multiplications.
fn products<T: Term>(criterion: &mut Criterion) {
    let mut group = criterion.benchmark_group(format!("product of {}", std::any::type_name::<T>()));
    // A row of a convolution, a crop's patches against the paper's words, and a frame's objects against 1,000 labels.
    for (rows, terms, columns) in [(160, 144, 16), (121, 200, 1000), (12, 2860, 1000)] {
        let (left, right) = (
            T::convert(vec![0.5; rows * terms], terms).0,
            Packed::<T>::new(Array2::ones((terms, columns)).view(), &[]),
        );
        let (left, right) = (Rows::dense(&left, left.len() / rows), right.panels());
        let mut result = vec![[0.0f32; LANES]; rows * right.count];
        group.throughput(Throughput::Elements((rows * terms * columns) as u64));
        group.bench_function(format!("{rows}x{terms}x{columns}"), |bencher| {
            bencher.iter(|| simd::product(black_box(left), right, Finish::Relu, Target::rows(&mut result, right.count)))
        });
    }
}

fn dots(criterion: &mut Criterion) {
    let mut group = criterion.benchmark_group("dot of bytes and floats");
    for length in [256, 2860, 43_008] {
        let vector = vec![0.5; length];
        let compact = Compact::new(&vector);
        group.throughput(Throughput::Elements(length as u64));
        group.bench_function(length.to_string(), |bencher| bencher.iter(|| compact.dot(black_box(&vector))));
    }
}

fn stages(criterion: &mut Criterion) {
    let model = Model::built_in();
    for (size, count) in [((320, 240), 4), ((640, 480), 12), ((1280, 720), 30)] {
        let (frame, mut segmenter) = (Scene::laid_out(size, count).shoot(0).frame, Segmenter::default());
        let objects = segmenter.segment(&frame).expect("the scene has a table").objects;
        let describe = || -> Vec<_> {
            objects
                .iter()
                .map(|object| model.describer.describe(&View::cut(&frame, &object.mask, true), &Variation::NONE))
                .collect()
        };
        let (mut group, vectors) =
            (criterion.benchmark_group(format!("{}x{}, {count} objects", size.0, size.1)), describe());
        group.bench_function("segment", |bencher| bencher.iter(|| segmenter.segment(&frame)));
        group.bench_function("describe, one thread", |bencher| bencher.iter(describe));
        group.bench_function("classify", |bencher| bencher.iter(|| model.classify(&vectors)));
    }
}

criterion_group!(benches, products::<f32>, products::<Pair>, dots, stages);
criterion_main!(benches);
