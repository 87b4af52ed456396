import pytest

from reeftwin.core.errors import ReeftwinError
from reeftwin.core.files import unused_path, writing

either_kind = pytest.mark.parametrize("marker", [None, "run.json"], ids=["file", "folder"])


def inside(path, marker):
    return path / marker if marker else path


def write(path, text, force=False, marker=None):
    with writing(path, force, marker) as draft:
        inside(draft, marker).write_text(text)


@either_kind
def test_a_result_appears_only_once_it_is_whole(tmp_path, marker):
    path = tmp_path / "new" / "result"
    with writing(path, False, marker) as draft:
        inside(draft, marker).write_text("whole")
        assert not path.exists()
    assert inside(path, marker).read_text() == "whole"
    assert list(path.parent.iterdir()) == [path]


@either_kind
def test_only_force_replaces_a_result(tmp_path, marker):
    path = tmp_path / "result"
    write(path, "old", marker=marker)
    with pytest.raises(ReeftwinError, match=r"result: exists.*--force"):
        write(path, "new", marker=marker)
    assert inside(path, marker).read_text() == "old"
    write(path, "new", force=True, marker=marker)
    assert inside(path, marker).read_text() == "new"


@either_kind
def test_an_interrupted_write_keeps_the_old_result_and_leaves_no_litter(tmp_path, marker):
    path = tmp_path / "result"
    write(path, "old", marker=marker)
    with pytest.raises(KeyboardInterrupt), writing(path, True, marker) as draft:
        inside(draft, marker).write_text("half")
        raise KeyboardInterrupt
    assert inside(path, marker).read_text() == "old"
    assert list(tmp_path.iterdir()) == [path]


def test_a_result_that_appears_meanwhile_is_kept(tmp_path):
    path = tmp_path / "result"
    with pytest.raises(ReeftwinError, match="exists"), writing(path, False) as draft:
        draft.write_text("ours")
        path.write_text("theirs")
    assert path.read_text() == "theirs"


@pytest.mark.parametrize(
    ("name", "marker", "cause"),
    [
        ("", None, "is a folder"),
        ("", "run.json", r"holds no run\.json"),
        ("notes.txt", "run.json", r"holds no run\.json"),
        ("notes.txt/result", None, "not a writable folder"),
    ],
)
def test_force_never_destroys_something_of_another_kind(tmp_path, name, marker, cause):
    (tmp_path / "notes.txt").write_text("precious")
    with pytest.raises(ReeftwinError, match=cause):
        write(tmp_path / name, "new", force=True, marker=marker)
    assert (tmp_path / "notes.txt").read_text() == "precious"


def test_unused_path_counts_up(tmp_path):
    for _ in range(3):
        unused_path(tmp_path / "a.json").touch()
    assert {path.name for path in tmp_path.iterdir()} == {"a.json", "a-2.json", "a-3.json"}
