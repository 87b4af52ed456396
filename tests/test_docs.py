"""The manual's commands are ones that the product takes."""

import re
import shlex
from pathlib import Path

import pytest
import typer

from reeftwin.cli import app

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]


def commands_in(page):
    text = page.read_text(encoding="utf-8").replace("\\\n", " ")
    stand_ins = dict(re.findall(r'(?m)^([A-Z]+)="(.*)"$', text))
    stand_ins.setdefault("LINKS", "--vehicle URL --mocap ADDRESS")
    for block in re.findall(r"(?s)```sh\n(.*?)```", text):
        for line in re.findall(r"(?m)^reeftwin (.*)$", block):
            yield shlex.split(
                re.sub(r"\$(\w+)", lambda name: stand_ins[name[1]], line), comments=True
            )


def parse(words):
    command, context = typer.main.get_command(app), None
    words = words[2:] if words[0] == "--tasks" else words
    while hasattr(command, "commands"):
        context, command, words = (
            typer.Context(command, context),
            command.commands[words[0]],
            words[1:],
        )
    return command.make_context("reeftwin", words, context).params


@pytest.mark.parametrize(
    "page", [page for page in PAGES if any(commands_in(page))], ids=lambda page: page.name
)
def test_each_command_has_its_options_and_arguments(page):
    for words in commands_in(page):
        assert parse(words)


def test_a_wrong_option_would_show():
    with pytest.raises(Exception, match="--pixel"):
        parse(["count", "a.mp4", "--model", "m", "--pixel", "3"])
