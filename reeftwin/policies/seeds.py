"""`train_seeds`: one training from several seeds, here or on a cluster."""

import shutil
import tempfile
from pathlib import Path
from typing import Any

from reeftwin.core.cluster import mapping_on
from reeftwin.core.errors import ReeftwinError
from reeftwin.core.files import PathLike, check_output, writing
from reeftwin.core.progress import note, progress
from reeftwin.policies.learning.plans import Order, place_order
from reeftwin.policies.policy import POLICY_FILE, PolicyInfo
from reeftwin.policies.tasks import with_task
from reeftwin.policies.training import carry_out

_SEEDS_FILE = "seeds.json"


def train_seeds(
    task: str,
    out: PathLike,
    seeds: int,
    *,
    seed: int = 0,
    scheduler: str | None = None,
    device: str = "cpu",
    force: bool = False,
    **options: Any,
) -> list[Path]:
    """Train from `seeds` seeds, counting from `seed`, and return the folders `out/seed-N`.

    `options` are those of `train`. The same call goes on after an interruption, and trains only the
    seeds that are missing. With a Dask `scheduler`, each is a job for one of its workers.
    """
    if seeds < 1 or seed + seeds > 2**32:
        raise ReeftwinError(f"train at least one seed, and none past {2**32 - 1}")
    order, folder = place_order(task, seed=seed, **options), Path(out)
    folders = {each: folder / f"seed-{each}" for each in range(seed, seed + seeds)}
    with mapping_on(scheduler) as run:
        _claim(folder, order, force)
        missing = [each for each, path in folders.items() if not (path / POLICY_FILE).exists()]
        if scheduler is None:
            for each in missing:
                note(f"Seed {each}")
                carry_out(order.with_seed(each), folders[each], device, force)
        else:
            portable = order._replace(earlier_folder=None)
            job = with_task(task, lambda each: _files_of(portable.with_seed(each), device))
            with progress("Training", len(missing)) as advance:
                for each, files in zip(missing, run(job, missing), strict=True):
                    _save(files, folders[each])
                    advance(status=f"seed {each} is saved")
    return list(folders.values())


def _claim(folder: Path, order: Order, force: bool) -> None:
    """Make `folder` that of this training, whatever its seeds."""
    plan = order.with_seed(0).plan
    marker = folder / _SEEDS_FILE
    if marker.is_file() and PolicyInfo.read(marker).essence == plan.essence:
        return
    check_output(folder, force, _SEEDS_FILE)
    if order.earlier_folder and order.earlier_folder.resolve().is_relative_to(folder.resolve()):
        raise ReeftwinError(f"{order.earlier_folder}: would be replaced; choose another --out")
    with writing(folder, force, _SEEDS_FILE) as draft:
        plan.write(draft / _SEEDS_FILE)


def _files_of(order: Order, device: str) -> dict[str, bytes]:
    with tempfile.TemporaryDirectory() as scratch:
        carry_out(order, folder := Path(scratch, "policy"), device, force=False)
        files = filter(Path.is_file, folder.rglob("*"))
        return {file.relative_to(folder).as_posix(): file.read_bytes() for file in files}


def _save(files: dict[str, bytes], folder: Path) -> None:
    with writing(folder, False, POLICY_FILE) as draft:
        for name, contents in files.items():
            (draft / name).parent.mkdir(exist_ok=True)
            (draft / name).write_bytes(contents)
    shutil.rmtree(f"{folder}.partial", ignore_errors=True)
