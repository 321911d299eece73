//! The solver against LIBLINEAR itself.

use std::fmt::Write;

use tablesight::Model;
use tablesight::compact::Compact;
use tablesight::dataset::{lessons_of, simulated};
use tablesight::svm::{Hyperplane, Solver};

#[test]
#[ignore = "needs liblinear-train, from Debian's liblinear-tools"]
fn weights_match_liblinears_on_real_descriptors() {
    let (model, folder) = (Model::blank(), tempfile::tempdir().unwrap());
    let classes: Vec<Vec<Compact>> = lessons_of(&simulated::demo(), Default::default())
        .unwrap()
        .iter()
        .map(|lesson| model.lesson_vectors(&lesson.views))
        .collect();
    let examples: Vec<(&Compact, bool)> = classes
        .iter()
        .enumerate()
        .flat_map(|(class, vectors)| vectors.iter().map(move |vector| (vector, class == 0)))
        .collect();
    let mut text = String::new();
    for (vector, positive) in &examples {
        text += if *positive { "+1" } else { "-1" };
        (1..).zip(vector.to_vec()).for_each(|(index, value)| write!(text, " {index}:{value}").unwrap());
        text += "\n";
    }
    std::fs::write(folder.path().join("data"), text).unwrap();

    for cost in [0.1, 1.0, 10.0] {
        let arguments = format!("-q -s 1 -B 1 -e 0.0001 -c {cost} data model");
        assert!(
            std::process::Command::new("liblinear-train")
                .args(arguments.split(' '))
                .current_dir(&folder)
                .status()
                .unwrap()
                .success()
        );
        let theirs = std::fs::read_to_string(folder.path().join("model")).unwrap();
        let theirs: Vec<f32> =
            theirs.split_once("\nw\n").unwrap().1.split_whitespace().map(|weight| weight.parse().unwrap()).collect();
        let ours = Solver { cost, tolerance: 0.0001 }.fit(&examples, Hyperplane::zero(model.describer.dimensions()));
        assert_eq!(theirs.len(), ours.weights.len() + 1);
        let distance =
            ours.weights.iter().chain([&ours.bias]).zip(&theirs).map(|(a, b)| (a - b).powi(2)).sum::<f32>().sqrt();
        assert!(distance < 0.002, "C = {cost}: the solutions are {distance} apart");
    }
}
