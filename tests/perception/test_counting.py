import json

import av
import numpy as np
import pandas as pd
import pytest
from PIL import Image, ImageDraw
from pycocotools.coco import COCO

from reeftwin.core.errors import ReeftwinError
from reeftwin.core.video import VideoFile, writing_video
from reeftwin.perception import count, counting, evaluate_detector, load_detector, train_detector
from reeftwin.twin.camera import CLASSES
from reeftwin.workflows import synthesize


def blobs(rng, number):
    """A 96 × 64 picture with so many bright ovals, and their boxes."""
    image, boxes = Image.new("RGB", (96, 64), (20, 70, 90)), []
    for cell in rng.permutation(12)[:number].tolist():
        x, y = 24 * (cell % 4) + rng.integers(6), 21 * (cell // 4) + rng.integers(10)
        ImageDraw.Draw(image).ellipse((x, y, x + 15, y + 7), "white")
        boxes.append([int(x), int(y), 16, 8])
    return np.asarray(image), boxes


def boxes_only(folder, images, seed):
    folder.mkdir()
    rng, file = (
        np.random.default_rng(seed),
        {"categories": [{"id": 3, "name": "Fish"}], "images": [], "annotations": []},
    )
    for number in range(images):
        picture, boxes = blobs(rng, number % 10)
        Image.fromarray(picture).save(folder / f"{number}.png")
        file["images"].append(
            {"id": number, "file_name": f"{number}.png", "width": 96, "height": 64}
        )
        file["annotations"] += [
            {"image_id": number, "category_id": 3, "bbox": box} for box in boxes
        ]
    (folder / "labels.json").write_text(json.dumps(file))
    return folder


@pytest.fixture(scope="module")
def detector(tmp_path_factory):
    folder = tmp_path_factory.mktemp("detector")
    train_detector(boxes_only(folder / "set", 40, 0), folder / "model", steps=400, pixels=64)
    return folder / "model"


def test_it_finds_each_thing_where_it_is(detector, tmp_path):
    picture, boxes = blobs(np.random.default_rng(5), 6)
    found = load_detector(detector).detect(picture)[:, :4] * (96, 64, 96, 64)
    assert len(found) == 6
    for x, y, width, height in boxes:
        assert np.abs(found - (x + width / 2, y + height / 2, width, height)).max(axis=1).min() < 4
    scores = evaluate_detector(
        detector, boxes_only(tmp_path / "unseen", 20, 1), plot=tmp_path / "a.png"
    )
    assert scores.summary()["mean_labelled"] == 4.5 and scores.summary()["mean_error"] < 0.05


def test_count_gives_each_frame_of_a_noisy_video(detector, tmp_path, reeftwin):
    rng, wanted = np.random.default_rng(2), [3] * 8 + [7] * 8 + [0] * 8
    pictures = {number: blobs(rng, number)[0] for number in set(wanted)}
    with writing_video(tmp_path / "cage.mp4", False) as add:
        for frame, number in enumerate(wanted):
            add(
                frame / 25,
                (pictures[number] + rng.normal(0, 6, (64, 96, 1))).clip(0, 255).astype(np.uint8),
            )
    done = reeftwin("count", tmp_path / "cage.mp4", "--model", detector)
    assert "in 24 frames, from 0 to 7" in done.stdout, done.stderr
    table = pd.read_csv(tmp_path / "cage-count/counts.csv")
    assert table["count"].tolist() == wanted and table["seconds"].tolist() == pytest.approx(
        np.arange(24) / 25
    )
    with av.open(tmp_path / "cage-count/counted.mp4") as video:
        assert video.streams.video[0].frames == 24

    raw, denoised = (
        list(VideoFile(tmp_path / "cage.mp4", each))[20][1] for each in (None, counting._DENOISING)
    )
    assert denoised[..., 1].std() < 0.75 * raw[..., 1].std()


def test_the_wrong_model_or_class_is_named(model, drawn, tmp_path):
    with pytest.raises(ReeftwinError, match="not a detector"):
        count(tmp_path / "cage.mp4", model, tmp_path / "out")
    with pytest.raises(ReeftwinError, match="labels no fish, only floor"):
        train_detector(drawn, steps=1)


def test_fish_scenes_have_up_to_seventy_each_with_its_own_mask(tmp_path):
    settings = {"agents": 400, "species": ["salmon", "sea_bream"]}
    coco = COCO(synthesize("school", tmp_path / "set", images=40, pixels=96, settings=settings))
    counts = [len(coco.getAnnIds(image, CLASSES.index("fish"))) for image in coco.imgs]
    assert 40 < max(counts) <= 70 and min(counts) < 10


def test_a_video_may_change_its_size(detector, tmp_path):
    with (tmp_path / "joined.ts").open("wb") as file:
        for side in (64, 96):
            with av.open(file, "w", "mpegts") as video:
                stream = video.add_stream("h264", 10, width=side, height=side)
                for _ in range(10):
                    video.mux(
                        stream.encode(
                            av.VideoFrame.from_ndarray(np.zeros((side, side, 3), np.uint8))
                        )
                    )
                video.mux(stream.encode())
    assert len(count(tmp_path / "joined.ts", detector, tmp_path / "out")) == 20
