//! The fast forms against the paper's equations, computed naively.

use ndarray::linalg::kron;
use ndarray::{Array1, Array2, ArrayView1, array};

use super::attribute::AttributeKernel;
use super::basis::{Components, GRID, kernel, kronecker, line};
use super::canvas::Canvas;
use super::patches::PatchLayer;
use super::*;
use crate::camera::Intrinsics;
use crate::geometry::Vec2;
use crate::image::Region;
use crate::sim::{Body, Paint, Scene, Sensor};

const KINDS: [Kind; 6] =
    [Kind::Gradient, Kind::Color, Kind::Shape, Kind::DepthGradient, Kind::DepthShape, Kind::DepthSize];

fn views() -> Vec<View> {
    let shot = Scene::demo(0.0).shoot(1);
    (2..9).map(|body| View::cut(&shot.frame, &shot.mask(body).unwrap(), true)).collect()
}

fn unlabelled(views: &[View]) -> Vec<Labelled<'_>> {
    views.iter().map(|view| Labelled { view, class: 0 }).collect()
}

fn gaussian(gamma: f32, a: ArrayView1<f32>, b: ArrayView1<f32>) -> f32 {
    (-gamma * (&a - &b).pow2().sum()).exp()
}

/// A pixel's attribute and weight, as section 2.1 of the paper defines them.
fn attribute(kind: Kind, canvas: &Canvas, x: usize, y: usize) -> (Array1<f32>, f32) {
    let picture: &Image<f32> = if kind.needs_color() { &canvas.grey } else { &canvas.relief };
    let at = |dx: isize, dy: isize| {
        picture[(
            x.saturating_add_signed(dx).min(picture.width() - 1),
            y.saturating_add_signed(dy).min(picture.height() - 1),
        )]
    };
    match kind {
        Kind::Gradient | Kind::DepthGradient => {
            let gradient = Vec2::new(at(1, 0) - at(-1, 0), at(0, 1) - at(0, -1));
            (array![gradient.x, gradient.y] / gradient.norm().max(1e-12), gradient.norm())
        }
        Kind::Shape | Kind::DepthShape => {
            let window = Array1::from_iter((0..9).map(|i| at(i % 3 - 1, i / 3 - 1)));
            ([0, 1, 2, 3, 5, 6, 7, 8].iter().map(|&i| f32::from(window[i] >= window[4])).collect(), window.std(0.0))
        }
        Kind::Color => (canvas.color.iter().map(|channel| channel[(x, y)]).collect(), canvas.cover[(x, y)]),
        _ => (array![(canvas.depth[(x, y)] * canvas.angular_size / 0.5).sqrt().min(1.0)], canvas.cover[(x, y)]),
    }
}

/// The kernel between a place and each point of the 5 by 5 grid, x varying slowest.
fn position_kernel(gamma: f32, x: f32, y: f32) -> Array1<f32> {
    (0..GRID * GRID)
        .map(|j| gaussian(gamma, array![x, y].view(), array![(j / GRID) as f32 / 4.0, (j % GRID) as f32 / 4.0].view()))
        .collect()
}

fn outer(a: ArrayView1<f32>, b: ArrayView1<f32>) -> Array2<f32> {
    Array2::from_shape_fn((a.len(), b.len()), |(i, j)| a[i] * b[j])
}

fn relative_error(fast: &[f32], naive: &Array1<f32>) -> f32 {
    ((&ArrayView1::from(fast) - naive).pow2().sum() / naive.pow2().sum().max(1e-4)).sqrt()
}

#[test]
fn kronecker_components_are_the_joint_kernels_own() {
    let (attributes, grid) = (line(7), line(GRID));
    let joint = kron(
        &kernel(attributes.view(), attributes.view(), 4.0),
        &kron(&kernel(grid.view(), grid.view(), 3.0), &kernel(grid.view(), grid.view(), 3.0)),
    );
    let mut dense: Vec<f32> =
        nalgebra::DMatrix::from_fn(175, 175, |i, j| joint[[i, j]]).symmetric_eigenvalues().iter().copied().collect();
    dense.sort_by(|a, b| b.total_cmp(a));

    let (a, p) = (Components::of(attributes.view(), 4.0), Components::of(grid.view(), 3.0));
    for ((value, [i, j, k]), expected) in kronecker([&a.values, &p.values, &p.values]).into_iter().zip(dense).take(60) {
        let vector = Array1::from_iter(outer(
            a.vectors.column(i),
            Array1::from_iter(outer(p.vectors.column(j), p.vectors.column(k))).view(),
        ));
        assert!((value - expected).abs() < 1e-3);
        assert!((joint.dot(&vector) - &vector * value).abs().sum() < 1e-2);
    }
}

#[test]
fn the_first_layer_is_equation_4() {
    let settings = Settings { pixel_dimensions: 40, patch_dimensions: 120, ..Preset::Fast.settings() };
    let (mut buffers, patch) = (Buffers::default(), settings.patch);
    buffers.canvas.draw(&views()[0], &settings, &Variation::NONE);
    let position = Components::of(line(GRID).view(), settings.pixel_gamma).vectors;
    for kind in KINDS {
        let (layer, pixel_kernel) = (PatchLayer::new(kind, &settings), AttributeKernel::of(kind));
        let (mut basis, single) =
            (pixel_kernel.basis.clone(), Components::of(pixel_kernel.basis.view(), pixel_kernel.gamma));
        let mut alpha = single.vectors.clone();
        if kind == Kind::Color {
            basis = Array2::from_shape_fn((125, 3), |(point, channel)| {
                (point / 5usize.pow(2 - channel as u32) % 5) as f32 / 4.0
            });
            let order: Vec<usize> =
                kronecker([&single.values; 3]).into_iter().map(|(_, [i, j, k])| 25 * i + 5 * j + k).collect();
            alpha = kron(&alpha, &kron(&alpha, &alpha)).select(ndarray::Axis(1), &order);
        }
        buffers.pixels.read(kind, &buffers.canvas);
        layer.apply(&buffers.pixels, &mut buffers.patches, &mut buffers.map);

        for (index, fast) in buffers.map.descriptors().enumerate().step_by(5) {
            let (left, top) =
                (index % buffers.map.columns * settings.stride, index / buffers.map.columns * settings.stride);
            let (mut sums, mut weights) = (Array2::<f32>::zeros((basis.nrows(), GRID * GRID)), Vec::new());
            for (x, y) in Region::whole((patch, patch)).pixels() {
                let (value, weight) = attribute(kind, &buffers.canvas, left + x, top + y);
                let similarities: Array1<f32> =
                    basis.rows().into_iter().map(|point| gaussian(pixel_kernel.gamma, value.view(), point)).collect();
                let [u, v] = [x, y].map(|pixel| pixel as f32 / (patch - 1) as f32);
                sums.scaled_add(
                    weight,
                    &outer(similarities.view(), position_kernel(settings.pixel_gamma, u, v).view()),
                );
                weights.push(weight);
            }
            let weights = Array1::from(weights);
            sums /= (weights.pow2().sum() + pixel_kernel.epsilon).sqrt() * patch as f32;
            let project = |&[i, j, k]: &[usize; 3]| {
                alpha.column(i).dot(&sums).dot(&Array1::from_iter(outer(position.column(j), position.column(k))))
            };
            // Attributes are rounded to a byte.
            assert!(
                relative_error(fast, &layer.selection.iter().map(project).collect()) < 0.03,
                "{kind:?}, patch {index}"
            );
            assert!((buffers.map.weights[index] - weights.mean().unwrap()).abs() < 1e-3);
        }
    }
}

#[test]
fn the_second_layer_is_equation_10() {
    let (settings, views, mut buffers) =
        (Settings { words: 37, ..Preset::Fast.settings() }, views(), Buffers::default());
    for kind in KINDS {
        let hierarchy = Hierarchy::learn(&Part { kind, ..settings.descriptors[0] }, &settings, &unlabelled(&views), 0);
        buffers.canvas.draw(&views[5], &settings, &Variation::NONE);
        let fast = hierarchy.apply(&mut buffers).descriptors().next().unwrap().to_vec();

        let (layer, below) = (&hierarchy.layers[0], &buffers.spare_map);
        let mut sums = Array2::<f32>::zeros((settings.words, GRID * GRID));
        let total = (below.weights.iter().map(|weight| weight * weight).sum::<f32>() + words::EPSILON).sqrt();
        for (index, patch) in below.descriptors().enumerate() {
            let similarities: Array1<f32> =
                layer.words.rows().into_iter().map(|word| gaussian(layer.gammas[0], patch.into(), word)).collect();
            let (x, y) = (
                (index % below.columns) as f32 / (below.columns - 1) as f32,
                (index / below.columns) as f32 / (below.rows - 1) as f32,
            );
            sums.scaled_add(
                below.weights[index] / total,
                &outer(similarities.view(), position_kernel(layer.gammas[1], x, y).view()),
            );
        }
        let project = |&[i, j, k]: &[usize; 3]| {
            layer
                .projection
                .column(i)
                .dot(&sums)
                .dot(&Array1::from_iter(outer(layer.position.column(j), layer.position.column(k))))
        };
        assert!(relative_error(&fast, &layer.selection.iter().map(project).collect()) < 2e-3, "{kind:?}");
    }
}

#[test]
fn area_normalised_depth_follows_size_but_not_distance_or_resolution() {
    let view = |diameter: f32, distance: f32, width: usize| {
        let mut scene = Scene::table(Paint::wood());
        let ball = scene.add(Body::ellipsoid([diameter; 3], Paint::plain([0.8, 0.1, 0.1])));
        (scene.sensor, scene.size) = (Sensor::perfect(), (width, width * 3 / 4));
        scene.intrinsics = Intrinsics::centred(0.82 * width as f32, scene.size);
        scene.look_at(Vec2::zeros(), distance, 0.9, 0.0);
        let shot = scene.shoot(0);
        View::cut(&shot.frame, &shot.mask(ball).unwrap(), true)
    };
    let sizes: Vec<View> = [0.04, 0.06, 0.09, 0.13, 0.2].into_iter().map(|diameter| view(diameter, 1.0, 640)).collect();
    let describer = Describer::learn(
        Settings {
            descriptors: vec![Part { kind: Kind::DepthSize, ..Preset::Fast.settings().descriptors[0] }],
            ..Preset::Fast.settings()
        },
        &unlabelled(&sizes),
        0,
    );
    let cosine = |other: &View| {
        simd::dot(&describer.describe(&sizes[2], &Variation::NONE), &describer.describe(other, &Variation::NONE))
    };
    for (distance, width) in [(0.6, 640), (1.5, 640), (1.0, 320), (1.4, 1280)] {
        assert!(cosine(&view(0.09, distance, width)) > 0.95, "at {distance} m and {width} pixels");
    }
    // These two fill the same pixels as the first ball does.
    assert!(cosine(&view(0.135, 1.5, 640)) < 0.6 && cosine(&view(0.054, 0.6, 640)) < 0.6);
}
