"""Tables as people save them give the clean file's run."""

import contextlib
import csv
import gzip

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from reeftwin.core.errors import ReeftwinError
from reeftwin.datasets.importers import delimited


def header(edit):
    return lambda text: edit(text[: text.index("\n")]) + text[text.index("\n") :]


TEXT_FORMS = {
    "semicolons": lambda text: text.replace(",", ";"),
    "decimal commas": lambda text: text.replace(",", ";").replace(".", ","),
    "tabs": lambda text: text.replace(",", "\t"),
    "title": lambda text: 'Dive 3, "tank; time\n\nOperator: Åsa,,,\n' + text,
    "Excel's separator line": lambda text: "sep=;\n" + text.replace(",", ";"),
    "capitals": header(str.upper),
    "spaces in names": header(lambda line: line.replace("pwm", "PWM ")),
    "NumPy's header": header(lambda line: "# " + line),
    "stray spaces": lambda text: text.replace(",", " ,\u00a0"),
    "empty rows": lambda text: text.replace("\n", "\n\n  \n,,\n" + "," * 22 + "\n"),
    "comments": lambda text: text.replace("\n1.0,", "\n# paused, briefly\n1.0,"),
    "trailing separators": lambda text: text.replace("\n", ",\n"),
    "trailing separators in rows": lambda text: text.replace("\n", ",\n").replace(",\n", "\n", 1),
    "byte-order mark": lambda text: "\ufeff" + text,
    "CRLF": lambda text: "Dive 3\r\n\r\n" + text.replace("\n", "\r\n"),
    "CR": lambda text: text.replace("\n", "\r"),
    "no last newline": str.rstrip,
    "typeset minus": lambda text: text.replace("-", "−"),
    "Latin-1 in a comment": lambda text: (text + "# 18 °C\n").encode("latin-1"),
    "gzip": lambda text: gzip.compress(text.encode()),
}
TABLE_FORMS = {
    "index": lambda table: table.to_csv(),
    "quoted decimal commas": lambda table: table.to_csv(decimal=",", quoting=csv.QUOTE_ALL),
    "other order": lambda table: table[table.columns[::-1]],
    "notes": lambda table: table.assign(note='a, "b"\nc'),
    "Parquet with a time index": lambda table: table.set_index("time").to_parquet(),
    "Parquet of text": lambda table: table.astype(str).to_parquet(),
}


@pytest.mark.parametrize("form", TEXT_FORMS)
def test_text_forms(table, imported, form):
    text = table.to_csv(index=False, lineterminator="\n")
    assert imported(TEXT_FORMS[form](text)).digest == imported(text).digest


@pytest.mark.parametrize("form", TABLE_FORMS)
def test_table_forms(table, imported, form):
    assert imported(TABLE_FORMS[form](table)).digest == imported(table).digest


def test_a_table_longer_than_a_block(table, imported, monkeypatch):
    digest = imported(table).digest
    monkeypatch.setattr(delimited, "_BLOCK_CHARACTERS", 1000)
    table = table.assign(note="two\nlines").astype(object)
    assert imported(table).digest == digest
    table.loc[25, "x"] = "oops"
    with pytest.raises(ReeftwinError, match="line 52: x is 'oops'"):
        imported(table)


def dates(table, start="2024-01-02 12:59:59"):
    return pd.Timestamp(start) + pd.to_timedelta(table.index * 100, unit="ms")


@pytest.mark.parametrize(
    "style",
    [
        "%Y-%m-%d %H:%M:%S.%f",
        "%Y-%m-%dT%H:%M:%S,%f+02:00",
        "%d.%m.%Y %H:%M:%S,%f",
        "%m/%d/%Y %I:%M:%S.%f %p",
        "%d %b %Y %H:%M:%S.%f",
        "%H:%M:%S.%f",
    ],
)
def test_dates_as_text(table, imported, style):
    run = imported(table.assign(time=dates(table).strftime(style)))
    assert run.digest == imported(table).digest
    assert run.streams["pose"]["raw_time"][0] == dates(table)[0].strftime(style)


@pytest.mark.parametrize(
    "typed", [lambda d: d, lambda d: d.tz_localize("CET"), lambda d: d - d[0], lambda d: d.time]
)
def test_dates_in_parquet(table, imported, typed):
    run = imported(table.assign(time=typed(dates(table))).to_parquet())
    assert run.digest == imported(table).digest


def test_dates_across_midnight_must_be_unambiguous(table, imported):
    stamps = dates(table, "2024-01-02 23:59:59")
    assert imported(table.assign(time=stamps)).digest == imported(table).digest
    with pytest.raises(ReeftwinError, match="day or the month first"):
        imported(table.assign(time=stamps.strftime("%d/%m/%Y %H:%M:%S.%f")))


def test_dates_and_unix_time_are_one_clock(table, imported):
    pose, rest = table.iloc[:, :8], table.drop(columns=table.columns[1:8])
    unix = dates(table)[0].timestamp() + 1 + table["time"]
    run = imported(pose.assign(time=dates(table)), rest.assign(time=unix))
    np.testing.assert_allclose(run.samples("pwm")[0], table["time"] + 1, atol=1e-6)


@given(share=st.floats(0, 1), form=st.sampled_from(["text", "gzip", "parquet"]))
def test_a_file_cut_anywhere_gives_its_rows_or_a_clear_error(make_table, imported, share, form):
    table = make_table(rows=8)
    text = table.to_csv(index=False).encode()
    whole = {"text": text, "gzip": gzip.compress(text), "parquet": table.to_parquet()}[form]
    with contextlib.suppress(ReeftwinError):
        _, pose = imported(whole[: round(share * len(whole))]).samples("pose")
        np.testing.assert_array_equal(pose[:, 0], table["x"][: len(pose)])
