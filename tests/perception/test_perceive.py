import json

import av
import numpy as np
import pandas as pd
import pytest
from PIL import Image

from reeftwin.core.errors import ReeftwinError
from reeftwin.core.video import VideoFile, writing_video
from reeftwin.perception import (
    Segmenter,
    evaluate_segmenter,
    load_segmenter,
    predict,
    train_segmenter,
)
from reeftwin.perception.coco import Labelled
from reeftwin.policies import evaluate, train
from reeftwin.policies.episodes import Episodes
from reeftwin.policies.perceiving import perceive_with
from reeftwin.twin.camera import CLASSES
from reeftwin.workflows import synthesize

SQUARE = [10, 10, 30, 10, 30, 20, 10, 20]


def labs_own(folder, change=lambda values: None, encoding="utf-8"):
    """As CVAT exports it: a 60 × 40 photograph with a Sea Star on the sand."""
    (folder / "images").mkdir()
    (folder / "annotations").mkdir()
    picture = np.full((40, 60, 3), (150, 140, 90), np.uint8)
    picture[10:20, 10:30] = 200, 40, 40
    Image.fromarray(picture).save(folder / "images/étoile 1.png")
    sand = {"size": [40, 60], "counts": [0, 40 * 45, 40 * 15]}
    values = {
        "images": [{"id": 7, "file_name": "étoile 1.png", "width": 60, "height": 40, "license": 0}],
        "categories": [
            {"id": 0, "name": "unused"},
            {"id": 5, "name": "Sea Star"},
            {"id": 9, "name": "sand"},
        ],
        "annotations": [
            {"id": 1, "image_id": 7, "category_id": 5, "segmentation": [SQUARE], "attributes": {}},
            {"id": 2, "image_id": 7, "category_id": 9, "segmentation": sand, "iscrowd": 1},
        ],
    }
    change(values)
    text = json.dumps(values, ensure_ascii=False)
    (folder / "annotations/instances_default.json").write_text(text, encoding=encoding)
    return folder


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_labs_polygons_and_runs_are_read(tmp_path, encoding):
    labelled = Labelled.open(labs_own(tmp_path, encoding=encoding))
    wanted = np.zeros((40, 60))
    wanted[:, :45], wanted[10:20, 10:30] = 2, 1
    assert labelled.classes == ("background", "sea_star", "sand") and not labelled.synthetic
    assert (next(iter(labelled))[1] == wanted).all()


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda v: v.pop("images"), "not COCO's format: images"),
        (
            lambda v: v["annotations"][0].update(segmentation=[]),
            "1 of its 2 annotations have no mask",
        ),
        (lambda v: v["annotations"][0].update(category_id=6), "has the id 6"),
        (
            lambda v: v["annotations"][1]["segmentation"].update(counts=[5]),
            "size is not the image's",
        ),
        (lambda v: v["annotations"].clear(), "labels 0 classes"),
        (lambda v: v["images"][0].update(width=40, height=60), "labelled at 40 × 60"),
        (lambda v: v["images"][0].update(file_name="lost.png"), "lost.png: No such file"),
    ],
)
def test_bad_labels_are_named(tmp_path, change, message):
    with pytest.raises(ReeftwinError, match=message):
        train_segmenter(labs_own(tmp_path, change), tmp_path / "model", steps=1)
    assert not (tmp_path / "model").exists()


def test_label_studios_paths_and_unlabelled_images(tmp_path):
    def as_it_exports(values):
        values["images"][0]["file_name"] = "../../media/upload/1/étoile 1.png"
        values["images"].append({"id": 8, "file_name": "b.png", "width": None, "height": None})

    assert [labels.max() for _, labels in Labelled.open(labs_own(tmp_path, as_it_exports))] == [2]


def test_a_damaged_packet_costs_only_its_frame(tmp_path):
    with av.open(tmp_path / "lossy.mkv", "w") as video:
        stream = video.add_stream("mjpeg", 10, width=64, height=48, pix_fmt="yuvj420p")
        for number in range(5):
            (packet,) = stream.encode(av.VideoFrame.from_ndarray(np.zeros((48, 64, 3), np.uint8)))
            packet.update(bytes(packet.size) if number == 2 else bytes(packet))
            video.mux(packet)
    assert [seconds for seconds, _ in VideoFile(tmp_path / "lossy.mkv")] == [0, 0.1, 0.3, 0.4]


def test_it_learns_and_carries_over_to_new_images(model, drawn, tmp_path):
    unseen = synthesize("cleanup", tmp_path / "unseen", images=20, pixels=64, seed=1)
    scores = evaluate_segmenter(model, unseen, plot=tmp_path / "examples.png")
    iou = scores.to_frame()["iou"]
    assert iou["floor"] > 0.85 and iou["gripper"] > 0.6
    assert (
        scores.synthetic and not scores.trained_on and evaluate_segmenter(model, drawn).trained_on
    )
    assert (tmp_path / "examples.png").read_bytes().startswith(b"\x89PNG")


def test_the_overlap_is_that_of_a_worked_example(model, tmp_path, monkeypatch):
    own = train_segmenter(labs_own(tmp_path), steps=1)
    found = np.zeros((40, 60), np.uint8)
    found[10:20, 20:50] = 1
    monkeypatch.setattr(Segmenter, "segment", lambda *_: found)
    # The star: 100 pixels in both, of 200 and 300. The background: 550, of 600 and 2,100.
    wanted = {"background": 550 / 2150, "sea_star": 100 / 400, "sand": 0}
    scores = evaluate_segmenter(own, tmp_path)
    assert scores.summary()["iou"] == pytest.approx(wanted)
    assert scores.mean_iou == pytest.approx(np.mean(list(wanted.values())))


def test_a_model_goes_on_with_a_labs_classes_and_keeps_its_own(model, drawn, tmp_path):
    earlier = load_segmenter(model)
    tuned = train_segmenter([drawn, labs_own(tmp_path)], start_from=model, steps=300)
    assert tuned.info.classes == (*earlier.info.classes, "sea_star", "sand")
    assert earlier.info.synthetic and not tuned.info.synthetic
    assert evaluate_segmenter(tuned, tmp_path).summary()["iou"]["sea_star"] > 0.6
    assert evaluate_segmenter(tuned, drawn).summary()["iou"]["floor"] > 0.85


def test_pictures_and_videos_are_drawn_on(model, drawn, tmp_path, reeftwin):
    first = drawn.parent / "images/000001.png"
    picture = np.asarray(Image.open(first).resize((161, 91)))
    exif = Image.Exif()
    exif[0x0112] = 6  # A phone held upright.
    Image.fromarray(np.rot90(picture)).save(tmp_path / "000001.JPG", exif=exif, quality=95)
    with writing_video(tmp_path / "dive.mp4", False) as add:
        for seconds in (0, 0.1, 0.2, 0.5):
            add(seconds, picture)
    files, out = (first, tmp_path / "000001.JPG", tmp_path / "dive.mp4"), tmp_path / "out"
    done = reeftwin("perceive", "predict", model, *files, "--out", out)
    assert done.returncode == 0, done.stderr

    wanted = load_segmenter(model).segment(np.asarray(Image.open(first)))
    assert (np.asarray(Image.open(out / "000001-classes.png")) == wanted).all()
    upright = Image.open(out / "000001-2-classes.png")
    assert (
        upright.size == (161, 91)
        and (np.asarray(upright.resize((64, 64), 0)) == wanted).mean() > 0.9
    )
    with av.open(out / "dive.mp4") as video:
        assert [frame.time for frame in video.decode(video=0)] == pytest.approx([0, 0.1, 0.2, 0.5])
    shares = pd.read_csv(out / "shares.csv", index_col=["file", "seconds"])
    assert shares.sum(axis=1).tolist() == pytest.approx([1] * 6, abs=1e-4)

    (tmp_path / "notes.txt").write_text("no picture")
    for bad, message in (
        (tmp_path / "notes.txt", "notes.txt: "),
        (out / "dive.mp4", "would be replaced"),
    ):
        with pytest.raises(ReeftwinError, match=message):
            predict(model, bad, out, force=True)
    assert (out / "dive.mp4").exists()


def test_a_policy_gets_the_networks_classes(model, tmp_path):
    policy = train("cleanup", steps=64, settings={"seconds": 2})
    rng = np.random.default_rng(0)
    worlds = Episodes.simulated(policy.info.setup, policy.twin, 8, rng)
    worlds.reset(np.arange(8), worlds.task.new_layouts(rng, 8, False))
    true = worlds.observe()
    perceive_with(worlds.sight, load_segmenter(model))
    seen = worlds.observe()
    assert (
        0.85 < (seen["classes"] == true["classes"]).mean() < 1
        and (seen["depth"] == true["depth"]).all()
    )
    assert (seen["classes"] == CLASSES.index("gripper")).any()
    paths = [
        evaluate(policy, episodes=1, perception=each).policy.tracks[0].poses
        for each in (None, model)
    ]
    assert (paths[0] != paths[1]).any()

    with pytest.raises(ReeftwinError, match="needs the class wall or obstacle or vehicle"):
        evaluate(policy, perception=train_segmenter(labs_own(tmp_path), steps=1))
    with pytest.raises(ReeftwinError, match="observes the state"):
        evaluate(train("coral", steps=32), perception=model)
