import itertools

import numpy as np
import pandas as pd
import pytest
from scipy.spatial.transform import Rotation

from reeftwin.datasets import import_run
from reeftwin.datasets.run import COLUMNS


@pytest.fixture(scope="session")
def make_table():
    """Random rows at 10 Hz, in the layout that needs no map."""

    def make(seed=0, rows=30):
        random = np.random.default_rng(seed)
        attitude = Rotation.random(rows, rng=random).as_quat(scalar_first=True)
        values = {
            "pose": np.hstack([random.uniform(-1, 1, (rows, 3)), attitude]),
            "velocity": random.normal(0, 0.3, (rows, 6)),
            "pwm": random.integers(1100, 1901, (rows, 8)).astype(float),
            "battery": random.uniform(14, 16, (rows, 1)),
        }
        parts = [pd.DataFrame(array, columns=COLUMNS[name]) for name, array in values.items()]
        return pd.concat([pd.DataFrame({"time": np.arange(rows) / 10}), *parts], axis=1)

    return make


@pytest.fixture
def table(make_table):
    return make_table()


@pytest.fixture(scope="session")
def imported(tmp_path_factory):
    """Write tables, text or bytes as `log0.csv` and so on, and import them."""
    root, count = tmp_path_factory.mktemp("imports"), itertools.count()

    def write_and_import(*contents, map=None):
        folder = root / str(next(count))
        folder.mkdir()
        files = [folder / f"log{index}.csv" for index in range(len(contents))]
        for file, content in zip(files, contents, strict=True):
            if isinstance(content, pd.DataFrame):
                content = content.to_csv(index=False, lineterminator="\n")
            file.write_bytes(content.encode() if isinstance(content, str) else content)
        if isinstance(map, str):
            (folder / "map.toml").write_text(map, encoding="utf-8")
            map = folder / "map.toml"
        return import_run(files, folder / "run", map=map)

    return write_and_import
