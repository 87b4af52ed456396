"""Parquet tables."""

from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq

from reeftwin.core.errors import ReeftwinError
from reeftwin.datasets.limits import check_size
from reeftwin.datasets.recording import Hints, Recording
from reeftwin.datasets.tables.cells import Source, read_cells
from reeftwin.datasets.tables.header import find_columns
from reeftwin.datasets.tables.streams import to_recording


def recognises(head: bytes) -> bool:
    return head.startswith(b"PAR1")


def read(path: Path, hints: Hints) -> Recording:
    column_map = hints.column_map
    try:
        with pq.ParquetFile(path) as file:
            check_size(path, rows=file.metadata.num_rows)
            header = file.schema_arrow.names
            found = find_columns(path, header, column_map)
            names = {quantity: header[index] for quantity, index in found.items()}
            source = Source(path, names, place=lambda row: f"row {row + 1}")
            columns = list(names.values())
            batches = (
                batch.select(columns).rename_columns(list(names))
                for batch in file.iter_batches(columns=columns)
            )
            cells = read_cells(source, batches)
    except OSError, UnicodeError, pa.ArrowException:
        raise ReeftwinError(f"{path}: the Parquet file is damaged or cut off") from None
    return to_recording(cells, column_map)
