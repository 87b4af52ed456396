"""Printing results on standard output."""

import json
from typing import Any


def print_json(result: dict[str, Any]) -> None:
    print(json.dumps(result, indent=2, allow_nan=False))


def print_table(table: Any) -> None:
    print("\n".join(line.rstrip() for line in table.to_string().splitlines()), end="\n\n")
