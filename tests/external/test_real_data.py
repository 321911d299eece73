"""Accuracy on real recordings, by an outside scorer."""

import json

import numpy as np
import pytest
from conftest import DATA, replay, run, tool
from pycocotools import mask as coco_mask


def score(scenes, *words):
    lines = run("replay", DATA / scenes, "--json", "--masks", *words)
    figures = json.loads(tool("score.py", DATA / scenes, "-", input=lines))
    print(scenes, figures)
    return figures


def test_hots_objects_are_found_and_named(hots_model):
    figures = score("hots-test", "--stills", "--model", hots_model)
    assert figures["found_f1"] >= 90 and figures["named_f1"] >= 80


def test_hots_accuracy_on_true_masks(hots_model):
    report = json.loads(run("evaluate", DATA / "hots-test", "--model", hots_model, "--json"))
    assert report["views"] == 267 and report["accuracy"] >= 88


def test_touching_and_stacked_objects_are_split():
    # The built-in weights have seen these frames; docs/results.md has the cross-validated figures.
    figures = score("mosd-learn", "--stills")
    assert figures["overlap_f"] >= 92 and figures["found_f1"] >= 92


def test_objects_keep_their_tracks_under_a_moving_camera():
    figures = score("washington-table_1")
    assert figures["found_recall"] >= 92 and figures["same_track"] >= 90 and figures["found_precision"] >= 39.5


def test_compressed_run_lengths_are_read_as_pycocotools_reads_them(tmp_path, hots_model):
    coco = json.loads((DATA / "hots-train/annotations.json").read_text())
    for annotation in coco["annotations"]:
        pixels = np.r_[0, coco_mask.decode(annotation["segmentation"]).ravel(order="F")]
        annotation["segmentation"]["counts"] = np.diff([0, *np.flatnonzero(np.diff(pixels)), pixels.size - 1]).tolist()
    (tmp_path / "annotations.json").write_text(json.dumps(coco))
    for name in ("color", "depth", "camera.yaml"):
        (tmp_path / name).symlink_to(DATA / "hots-train" / name)
    run("train", tmp_path, "--out", tmp_path / "model")
    assert (tmp_path / "model").read_bytes() == hots_model.read_bytes()


def test_a_real_point_cloud_shows_its_three_bottles():
    (frame,) = replay(DATA / "formats/pcd/milk_cartoon_all_small_clorox.pcd")
    assert sum(0.15 < found["box"]["size"]["z"] < 0.3 for found in frame["detections"]) == 3


@pytest.mark.parametrize(
    "name", ["bop_camera.json", "cam_K.txt", "open3d_camera_primesense.json", "rgb_PS1080_PrimeSense.yaml"]
)
def test_real_calibration_files_are_read(name):
    (frame,) = replay(DATA / "hots-test", "--frames", 1, "--calibration", DATA / "formats/calibration" / name)
    assert len(frame["detections"]) >= 8


@pytest.mark.parametrize("scenes", ["hots-train", "mosd-learn", "washington-table_1"])
def test_the_doctor_finds_no_fault_in_good_recordings(scenes):
    assert "FAULT" not in run("doctor", "--source", DATA / scenes)
