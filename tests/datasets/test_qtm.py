import gzip
import re

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.transform import Rotation

from reeftwin.core.errors import ReeftwinError
from reeftwin.datasets import ColumnMap, limits
from reeftwin.datasets.importers import qtm, qtm_rows
from reeftwin.datasets.recording import Hints
from reeftwin.datasets.run import COLUMNS
from tests.datasets.qtm_files import write_qtm

POSE = list(COLUMNS["pose"])
TIMES = 1.32 + np.arange(12) / 100
CLOCKS = [("Frame", "Time"), ("Frame",), ("Time",), ()]
SPELLINGS = ["", "NaN", "nan", "NULL", "N/A", "0.00000", "-1", "-1.#IND0", " "]


def random_poses(seed=0, lost=(0, 5, 11)):
    random = np.random.default_rng(seed)
    attitude = Rotation.random(len(TIMES), rng=random).as_quat(scalar_first=True)
    poses = np.hstack([random.uniform(-3, 3, (len(TIMES), 3)), attitude])
    poses[list(lost)] = np.nan
    return poses


BODIES = {"Blue ROV": random_poses(), "bucket": random_poses(1, lost=(0, 1, 7))}


def assert_poses(table, expected):
    poses = table[POSE].to_numpy()
    np.testing.assert_allclose(poses[:, :3], expected[:, :3], atol=1e-7)
    sign = np.sign((poses[:, 3:] * expected[:, 3:]).sum(axis=1, keepdims=True))
    np.testing.assert_allclose(poses[:, 3:], sign * expected[:, 3:], atol=2e-5)
    assert (np.isnan(poses) == np.isnan(expected)).all()


def read(path, body="Blue ROV", **keys):
    assert qtm.recognises(path.read_bytes()[:4096])
    return qtm.read(path, Hints(ColumnMap(**keys), body))


def edited(path, change):
    content = change(path.read_bytes().decode())
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return path


@pytest.fixture(scope="module")
def path(tmp_path_factory):
    return tmp_path_factory.mktemp("qtm") / "dive_6D.tsv"


@pytest.mark.parametrize(
    ("name", "body", "frames", "lost", "others", "start", "skipped", "cell", "order"),
    [
        ("Measurement10_6D.tsv", "Drone", 3086, 7, 0, 1.32, 14, 2, "XYZ"),
        ("Trajectory3_6D.tsv", "Drone", 2516, 0, 1, 34.84, 14, 2, "XYZ"),
        ("Trajectory3_6D.tsv", "Origin", 2516, 0, 1, 34.84, 14, 19, "XYZ"),
        ("swing_6D.tsv", "Upper Leg IMU", 904, 0, 2, 0, 11, 0, "ZYX"),
        ("swing_6D.tsv", "Foot IMU", 904, 7, 2, 0, 11, 17, "ZYX"),
    ],
)
def test_real_exports_agree_with_their_own_euler_angles(
    real_data, name, body, frames, lost, others, start, skipped, cell, order
):
    recording = read(real_data / "qtm" / name, body)
    pose = recording.streams["pose"]
    assert (len(pose), pose.x.isna().sum(), recording.start) == (frames, lost, start)
    assert len(recording.streams.get("objects", [])) == others * frames
    assert recording.notes == ()

    cells = pd.read_csv(recording.path, sep="\t", skiprows=skipped, header=None)
    cells = cells[pose.x.notna()].to_numpy(copy=True)[:, cell : cell + 6]
    tracked = pose.dropna()[POSE].to_numpy(copy=True)
    np.testing.assert_allclose(tracked[:, :3] * 1000, cells[:, :3], atol=1e-9)
    expected = Rotation.from_euler(order, cells[:, 3:], degrees=True)
    error = Rotation.from_quat(tracked[:, 3:], scalar_first=True) * expected.inv()
    assert np.degrees(error.magnitude()).max() < 0.01


@pytest.mark.parametrize(
    ("name", "cause"),
    [
        ("TestHover.tsv", "markers only, with no rigid body"),
        ("getparameters_6d.xml", "settings"),
        ("getparameters_general.xml", "settings"),
    ],
)
def test_real_files_without_poses_say_why(real_data, name, cause):
    with pytest.raises(ReeftwinError, match=f"{name}: .*{cause}"):
        read(real_data / "qtm" / name)


@pytest.mark.parametrize("clock", CLOCKS)
@pytest.mark.parametrize("titles", [True, False])
@pytest.mark.parametrize("header", [True, False])
def test_each_part_is_optional(path, header, titles, clock):
    write_qtm(path, TIMES, BODIES, header=header, titles=titles, clock=clock)
    name = "bucket" if header or titles else "body2"
    if not header and "Time" not in clock:
        with pytest.raises(ReeftwinError, match="neither a Time column nor a FREQUENCY"):
            read(path, name)
    recording = read(path, name, rate=7.0 if header else 100.0)
    pose = recording.streams["pose"]
    np.testing.assert_allclose(pose.time + float(recording.origin), TIMES - (not clock) * 1.32)
    assert pose.raw_time.equals(pose.time)
    assert_poses(pose, BODIES["bucket"])
    assert_poses(recording.streams["objects"], BODIES["Blue ROV"])
    assert (recording.source, recording.body, recording.notes) == ("motion capture", name, ())


@given(
    seed=st.integers(0, 2**16),
    losses=st.lists(st.sets(st.integers(0, 11), max_size=10), min_size=1, max_size=3),
    clock=st.sampled_from(CLOCKS),
    titles=st.booleans(),
    spelling=st.sampled_from(SPELLINGS),
)
def test_poses_come_back_as_written(path, seed, losses, clock, titles, spelling):
    bodies = {f"b{index}": random_poses(seed + index, lost) for index, lost in enumerate(losses)}
    write_qtm(path, TIMES, bodies, clock=clock, titles=titles, lost=spelling)
    streams = read(path, "b0").streams
    assert_poses(streams["pose"], bodies.pop("b0"))
    for name, poses in bodies.items():
        assert streams["objects"].time.is_monotonic_increasing
        assert_poses(streams["objects"].query(f"name == {name!r}"), poses)


def with_decimal_commas(text):
    return re.sub(r"(\d)\.(\d)", r"\1,\2", text)


def padded(text):
    return "".join(line + "\t" * (36 - line.count("\t")) + "\n" for line in text.splitlines())


SAVED_FORMS = {
    "line feeds": lambda text: text.replace("\r", ""),
    "carriage returns": lambda text: text.replace("\n", ""),
    "byte-order mark": lambda text: "\ufeff" + text,
    "gzip": lambda text: gzip.compress(text.encode()),
    "no last line ending": lambda text: text.removesuffix("\r\n"),
    "empty lines": lambda text: text.replace("\r\n", "\r\n\r\n"),
    "a title": lambda text: "Dive 3, tank A\r\n" + text,
    "events": lambda text: text.replace("Frame\t", "EVENT\tgo\t135\t1.34\r\n" * 300 + "Frame\t"),
    "an unknown key": lambda text: "FILE_VERSION\t2.0.0\r\n" + text,
    "no trailing tabs": lambda text: re.sub(r"\t+\r", "\r", text),
    "padded": lambda text: padded(text.replace("Frame\t", "\nFrame\t") + "\n"),
    "short numbers": lambda text: re.sub(r"(\.\d*?)0+\t", r"\1\t", text),
    "decimal commas": with_decimal_commas,
    "semicolons": lambda text: with_decimal_commas(text).replace("\t", ";"),
    "commas": lambda text: text.replace("\t", ","),
    "quotes": lambda text: re.sub(r"[^\t\r\n]+", r'"\g<0>"', text),
    "spaces": lambda text: text.replace("\t", " \t "),
    "rounded times": lambda text: re.sub(r"(?m)^(\d+\t\d\.\d)\d+", r"\1", text),
}


@pytest.mark.parametrize("form", SAVED_FORMS)
def test_saved_forms_equal_the_export(path, form):
    expected = read(write_qtm(path, TIMES, BODIES))
    recording = read(edited(path, SAVED_FORMS[form]))
    for stream, table in expected.streams.items():
        pd.testing.assert_frame_equal(recording.streams[stream], table)
    assert recording.notes == ()


@given(st.data(), st.sampled_from(CLOCKS), st.sampled_from(["line feeds", "no trailing tabs"]))
def test_a_file_cut_anywhere_gives_its_whole_frames_or_a_clear_error(path, data, clock, form):
    bodies = {"bucket": random_poses(1, lost=[3]), "Blue ROV": random_poses(lost=[0, 5])}
    content = edited(write_qtm(path, TIMES, bodies, clock=clock), SAVED_FORMS[form]).read_bytes()
    kept = content[: data.draw(st.integers(0, len(content)))]
    path.write_bytes(kept)
    whole = kept.count(b"\n") - 9
    try:
        recording = qtm.read(path, Hints(body="Blue ROV"))
    except ReeftwinError as error:
        assert re.fullmatch(f"{re.escape(str(path))}: .+", str(error))
        assert whole < 2
    else:
        frames = len(recording.streams["pose"])
        assert frames in (whole, whole + 1)
        assert_poses(recording.streams["pose"], bodies["Blue ROV"][:frames])
        assert bool(recording.notes) == (frames < len(TIMES))


def test_blocks_join_up_and_count_lines(path, monkeypatch):
    monkeypatch.setattr(qtm_rows, "_BLOCK_CHARACTERS", 300)
    assert_poses(read(write_qtm(path, TIMES, BODIES)).streams["pose"], BODIES["Blue ROV"])
    with pytest.raises(ReeftwinError, match="line 20: time doesn't advance"):
        read(edited(path, lambda text: text.replace("143\t1.42", "1\t0.00")))


def test_one_body_needs_no_choice_and_several_are_listed(path):
    recording = read(write_qtm(path, TIMES, {"rov": random_poses()}), None)
    assert (recording.body, list(recording.streams)) == ("rov", ["pose"])
    assert read(write_qtm(path, TIMES, BODIES), "blue rov").body == "Blue ROV"
    for body in (None, "coral"):
        with pytest.raises(ReeftwinError, match="'Blue ROV', 'bucket'") as error:
            read(path, body)
        assert "--body" in str(error.value)


def test_a_body_that_is_never_seen_can_only_be_an_object(path):
    write_qtm(path, TIMES, BODIES | {"coral": random_poses(lost=range(12))})
    assert read(path).streams["objects"].query("name == 'coral'").x.isna().sum() == 12
    with pytest.raises(ReeftwinError, match="no whole frame has a pose of 'coral'"):
        read(path, "coral")


def test_a_filter_and_another_origin_are_noted(path):
    keys = {"BODY_FILTERS": ["Multi-purpose", "No filter"], "ROTATION_ORIGIN": ["Global", "Fixed"]}
    smoothed, moved = read(write_qtm(path, TIMES, BODIES, keys=keys)).notes
    assert "'Multi-purpose', which adds lag" in smoothed
    assert "attitude of 'bucket' has the origin 'Fixed'" in moved


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (lambda _: "NO_OF_MARKERS\t1\nMARKER_NAMES\ta\n1\t0\t1\t2\t3\n", "markers only"),
        (lambda _: "NO_OF_FRAMES\t0\nNO_OF_BODIES\t0\n", "no rigid body"),
        (lambda _: "<QTM_Parameters_Ver_1.25>\n<General/>", "settings"),
        (lambda text: text[: text.index("133\t")], "no frames"),
        (lambda text: text + text[text.index("133\t") :], "line 22: time doesn't advance"),
        (lambda text: text.replace("136\t1.35000", "136\t"), "line 13: .* no time"),
        (lambda text: text.replace("1.35000\t", "1.35000\t7\t"), "line 13: the cells don't fit"),
        (lambda text: re.sub(r"(1.35000\t)\S+", r"\g<1>5.009.304", text), "line 13: '5.009.304'"),
        (lambda text: re.sub(r"\t-([\d.]+)", r"\t(\1)", text), "line 11: .* not a number"),
        (lambda text: gzip.compress(text.encode())[:-40], "damaged"),
    ],
)
def test_bad_files_name_the_cause(path, change, cause):
    with pytest.raises(ReeftwinError, match=f"dive_6D.tsv: .*({cause})"):
        read(edited(write_qtm(path, TIMES, BODIES), change))


def test_a_matrix_that_is_no_rotation_is_refused(path):
    write_qtm(path, TIMES, {"Blue ROV": np.tile([0, 0, 0, 1.0, 0, 0, 0], (12, 1))})
    with pytest.raises(ReeftwinError, match=r"line 10: .* not a rotation"):
        read(edited(path, lambda text: text.replace("\t1.00000", "\t-1.00000")))


def test_an_empty_line_with_no_clock_is_ambiguous(path):
    write_qtm(path, TIMES, {"Blue ROV": random_poses(lost=[5])}, clock=())
    with pytest.raises(ReeftwinError, match=r"line 15: .* could be a lost frame"):
        read(edited(path, SAVED_FORMS["no trailing tabs"]))


def test_too_many_frames_are_refused(path, monkeypatch):
    monkeypatch.setattr(limits, "MAX_ROWS", 10)
    with pytest.raises(ReeftwinError, match="over the limit"):
        read(write_qtm(path, TIMES, BODIES))


def test_tables_are_left_to_their_own_importer(table):
    for separator in ",;\t":
        assert not qtm.recognises(table.to_csv(sep=separator, index=False).encode()[:4096])
    assert not qtm.recognises(b"")
