import numpy as np
import pytest
from PIL import Image
from pycocotools.coco import COCO

from reeftwin.core.errors import ReeftwinError
from reeftwin.twin.camera import CLASSES, Camera
from reeftwin.workflows import synthesis, synthesize

pytestmark = pytest.mark.filterwarnings("ignore::DeprecationWarning:pycocotools")


@pytest.mark.parametrize("task", ["cleanup", "coral", "nursery"])
def test_pycocotools_reads_masks_that_equal_the_cameras_classes(task, tmp_path, monkeypatch):
    truths, vary, draw = [], synthesis.vary, Camera.from_vehicles
    labelled = []

    def noting(*arguments):
        labelled.append(vary(*arguments))
        return labelled[-1].copy()

    def also_by_class(camera, *view):
        truths.append(draw(Camera(labelled[-1], camera.settings), *view))
        return draw(camera, *view)

    monkeypatch.setattr(synthesis, "vary", noting)
    monkeypatch.setattr(Camera, "from_vehicles", also_by_class)
    coco = COCO(synthesize(task, tmp_path / "set", images=20, pixels=48))
    assert len(coco.imgs) == 20 and {each["name"] for each in coco.cats.values()} == set(
        CLASSES[1:]
    )
    for image, truth in zip(coco.imgs.values(), truths, strict=True):
        files = (image[key] for key in ("file_name", "depth_file_name", "classes_file_name"))
        colour, depth, classes = (np.asarray(Image.open(tmp_path / "set" / name)) for name in files)
        viewer = next(at for at, each in enumerate(truth.colour[0]) if (each == colour).all())
        masks = np.zeros((48, 48), dtype=int)
        for each in coco.imgToAnns[image["id"]]:
            mask = coco.annToMask(each)
            masks += mask * CLASSES.index(coco.cats[each["category_id"]]["name"])
            rows, columns = mask.nonzero()
            assert each["bbox"] == [
                columns.min(),
                rows.min(),
                np.ptp(columns) + 1,
                np.ptp(rows) + 1,
            ]
            assert each["area"] == mask.sum()
        assert (masks == truth.classes[0, viewer]).all() and (classes == masks).all()
        assert depth / 1000 == pytest.approx(
            np.nan_to_num(truth.depth[0, viewer], posinf=0), abs=1e-3
        )


def test_each_thing_has_its_own_annotation_and_each_image_its_own_colours(drawn):
    coco = COCO(drawn)
    bottles = [len(coco.getAnnIds(image, CLASSES.index("bottle"))) for image in coco.imgs]
    assert max(bottles) == 2
    corners = [np.asarray(Image.open(path))[-1, 0] for path in (drawn.parent / "images").iterdir()]
    assert np.std(corners, axis=0).min() > 15


def test_a_seed_repeats_and_nothing_is_replaced_unasked(tmp_path):
    texts = [
        synthesize("cleanup", tmp_path / name, images=3, pixels=32, seed=seed).read_text()
        for name, seed in (("a", 0), ("b", 0), ("c", 1))
    ]
    assert (
        texts[0] == texts[1] and texts[0].partition("images")[2] != texts[2].partition("images")[2]
    )
    with pytest.raises(ReeftwinError, match="--force"):
        synthesize("cleanup", tmp_path / "a")
    (tmp_path / "annotations.json").write_text("{}")
    with pytest.raises(ReeftwinError, match="didn't make"):
        synthesize("cleanup", tmp_path, force=True)
