import gzip

import numpy as np
import pytest

from reeftwin.core.errors import ReeftwinError
from reeftwin.datasets import import_run, limits
from reeftwin.datasets.run import COLUMNS

POSE, PWM = list(COLUMNS["pose"]), list(COLUMNS["pwm"])


def with_cell(column, value):
    def edit(table):
        table = table.astype(object)
        table.loc[10, column] = value
        return table

    return edit


def csv(table):
    return table.to_csv(index=False, lineterminator="\n")


FAULTS = {
    "missing column pwm3": lambda table: table.drop(columns="pwm3"),
    "missing column time": lambda table: table.drop(columns="time"),
    "missing column r;": lambda table: table.drop(columns="r"),
    "no pose": lambda table: table.drop(columns=POSE),
    "no commands": lambda table: table.drop(columns=PWM),
    "no row has a whole pose": lambda table: table.assign(z=np.nan),
    "duplicate column x": lambda table: csv(table.assign(extra=0)).replace("extra", "x"),
    "line 12: time runs backwards, from 0.9 to 0.2": with_cell("time", 0.2),
    "line 12: time is empty": with_cell("time", ""),
    "line 12: pwm4 is 2500, out of range": with_cell("pwm4", 2500),
    "line 12: pwm4 is empty": with_cell("pwm4", ""),
    "line 12: voltage is 16000, out of range": with_cell("voltage", 16000),
    "line 12: the quaternion (qw qx qy qz) is not unit": with_cell("qw", 2.0),
    "line 12: y is 'oops', not a number": with_cell("y", "oops"),
    "line 12: y is inf, not finite": with_cell("y", np.inf),
    "line 12: y is '1,234', but another cell is": with_cell("y", "1,234"),
    "without thousands separators": with_cell("pwm1", "1,500.0"),
    "line 26: y is 'oops'": lambda t: (
        "Title\n\n"
        + csv(with_cell("y", "oops")(t)).replace("\n", "\n\n", 12).replace("time", "\ntime")
    ),
    "row 11: pwm4 is 0,": lambda t: with_cell("pwm4", 0.0)(t).astype(float).to_parquet(),
    "stick_forward is 50, out of range": lambda t: t.assign(**dict.fromkeys(COLUMNS["sticks"], 50)),
    "evidently not in seconds": lambda table: table.assign(time=table["time"] * 1000),
    "evidently not in metres": lambda table: table.assign(x=table["x"] * 1000),
    "most rows repeat the time": lambda table: table.assign(time=table["time"].round()),
    "not seconds or a date": lambda table: table.assign(time="12:30"),
    "column x holds bool": lambda table: table.assign(x=True).to_parquet(),
    "line 31: expected 23 cells, found 21": lambda table: csv(table)[:-28],
    "with decimal commas": lambda table: csv(table).replace(".", ","),
    "the file is empty": lambda table: "",
    "no rows under the header": lambda table: table[:0],
    "no header names a known column": lambda table: table.to_csv(header=False),
    "CSV in UTF-8": lambda table: csv(table).encode("utf-16"),
    "damaged, or not a table": lambda table: gzip.compress(csv(table).encode())[:-200],
    "damaged or cut off": lambda table: table.to_parquet()[:-200],
}


@pytest.mark.parametrize("cause", FAULTS)
def test_one_line_names_the_file_and_the_cause(table, imported, cause):
    with pytest.raises(ReeftwinError) as caught:
        imported(FAULTS[cause](table))
    message = str(caught.value)
    assert "log0.csv: " in message and cause in message and "\n" not in message


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("rate = ", "not valid UTF-8 TOML"),
        ("rates = 10", "rates: unknown key"),
        ("rate = 0", "rate: "),
        ("rate = 10\ncolumns.time = 't'", "either a rate or a time column"),
        ("world = 'up'", "choose from z-up, z-down"),
        ("body = 'forward-right-up'", "not a right-handed frame"),
        ("reversed_motors = [0]", "0 is not one of 1, 2"),
        ("negate = ['pwm1']", "'pwm1' is not one of"),
        ("columns.Bu = 'u'", "'Bu' is not one of"),
        ("columns.x = 'y'", "x and y both read 'y'"),
        ("columns.yaw = 'heading'", "need their order"),
        ("units.time = 'hours'", "units.time"),
    ],
)
def test_a_bad_map(table, imported, text, cause):
    with pytest.raises(ReeftwinError, match=rf"map\.toml: .*{cause}"):
        imported(table, map=text)


def test_an_optional_column_that_the_map_names_must_exist(table, imported):
    with pytest.raises(ReeftwinError, match="missing or empty column Vbat"):
        imported(table, map="columns.voltage = 'Vbat'")


def test_two_files_with_one_stream(table, imported):
    with pytest.raises(ReeftwinError, match=r"log1\.csv: gives pose, and so does .*log0\.csv"):
        imported(table, table)


def test_two_files_on_different_clocks(table, imported):
    with pytest.raises(ReeftwinError, match="must share a clock"):
        imported(table[["time", *POSE]], table[PWM].assign(time=table["time"] + 500))


def test_an_empty_row_of_poses_at_a_fixed_rate_is_ambiguous(table, imported):
    table.loc[10, POSE] = np.nan
    with pytest.raises(ReeftwinError, match="line 12: an empty row, at a fixed rate"):
        imported(table[POSE], table[PWM], map="rate = 10")


def test_a_folder_is_not_a_table(tmp_path):
    with pytest.raises(ReeftwinError, match="not a file"):
        import_run(tmp_path, tmp_path / "run")


@pytest.mark.parametrize("limit", ["MAX_BYTES", "MAX_ROWS"])
def test_a_file_past_the_limit(table, imported, monkeypatch, limit):
    monkeypatch.setattr(limits, limit, 20)
    for content in (table, table.to_parquet()):
        with pytest.raises(ReeftwinError, match="over the limit"):
            imported(content)
