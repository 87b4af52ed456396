"""Writing XML that people will read."""

from typing import Any
from xml.etree import ElementTree
from xml.etree.ElementTree import Element

import numpy as np


def add(parent: Element, tag: str, text: Any = None, /, **attributes: Any) -> Element:
    """Append an element. Its text and attributes may be strings, numbers or arrays."""
    values = {name: as_text(value) for name, value in attributes.items()}
    element = ElementTree.SubElement(parent, tag, values)
    element.text = None if text is None else as_text(text)
    return element


def add_each(parent: Element, /, **children: Any) -> None:
    for tag, text in children.items():
        add(parent, tag, text)


def remark(parent: Element, text: str) -> None:
    """Append a comment. Users' text doesn't belong in one, where nothing can be escaped."""
    parent.append(ElementTree.Comment(f" {text} "))


def as_text(value: Any) -> str:
    if isinstance(value, str):
        # XML has no escape for control characters.
        return "".join(
            each if each.isprintable() else "\N{REPLACEMENT CHARACTER}" for each in value
        )
    return " ".join(f"{number + 0.0:.10g}" for number in np.ravel(value))


def document(root: Element, heading: str = "") -> str:
    ElementTree.indent(root)
    comment = f"<!--\n{heading}\n-->\n" if heading else ""
    body = ElementTree.tostring(root, encoding="unicode")
    return f'<?xml version="1.0" encoding="UTF-8"?>\n{comment}{body}\n'
