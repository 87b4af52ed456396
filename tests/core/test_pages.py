import base64
import html
import re

import pandas as pd
from matplotlib.figure import Figure

from reeftwin.core.pages import Section, write_page
from reeftwin.core.progress import note

TEXT = '<b>dive "7"</b> & {{ 1 + 1 }} [red]Blå[/red] :fish:'


def test_a_page_keeps_text_as_text_and_holds_its_own_figures(tmp_path):
    table = pd.DataFrame({TEXT: [TEXT]}, index=[TEXT])
    section = Section(TEXT, TEXT, table, Figure(figsize=(1, 1)))
    write_page(tmp_path / "page.html", TEXT, [section], force=False)
    page = (tmp_path / "page.html").read_text(encoding="utf-8")
    assert "<b>" not in page
    assert '"7"' not in page
    # Title, heading, section, text, column, row, cell and the figure's description.
    assert html.unescape(page).count(TEXT) == 8
    (image,) = re.findall(r'src="data:image/png;base64,([^"]+)"', page)
    assert base64.b64decode(image).startswith(b"\x89PNG")


def test_a_note_goes_to_standard_error_as_written(capsys):
    note(TEXT)
    assert tuple(capsys.readouterr()) == ("", TEXT + "\n")
