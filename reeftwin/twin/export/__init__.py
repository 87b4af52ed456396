"""`export`: a twin as models for plain MuJoCo and for Gazebo."""

from pathlib import Path

from reeftwin.core.files import Document, PathLike, Provenance, check_output, writing
from reeftwin.twin.export.gazebo import gazebo_files
from reeftwin.twin.export.mjcf import mjcf_text
from reeftwin.twin.twin import Twin, load_twin

EXPORT_FILE, MJCF_FILE, GAZEBO_FOLDER = "export.json", "mujoco.xml", "gazebo"


class ExportInfo(Document):
    """The contents of `export.json`."""

    KIND = "export"

    made_by: Provenance


def export_twin(twin: Twin | PathLike, out: PathLike, *, force: bool = False) -> Path:
    """Write the folder `out`, with `mujoco.xml` and a model and a world in `gazebo/`.

    None of them needs reeftwin, and each model opens with a list of what it can't express.
    """
    check_output(out, force, EXPORT_FILE)
    twin = load_twin(twin)
    made_by = Provenance(command="export", inputs={f"twin {twin.name}": twin.digest})
    with writing(out, force, EXPORT_FILE) as draft:
        ExportInfo(made_by=made_by).write(draft / EXPORT_FILE)
        (draft / MJCF_FILE).write_text(mjcf_text(twin), encoding="utf-8")
        (draft / GAZEBO_FOLDER).mkdir()
        for name, text in gazebo_files(twin).items():
            (draft / GAZEBO_FOLDER / name).write_text(text, encoding="utf-8")
    return Path(out)
