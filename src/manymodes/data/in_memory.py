"""A data set from Python as a file in the run's folder, so that later commands can read it too."""

import io
from collections.abc import Iterable, Mapping
from hashlib import sha256
from typing import Any

from manymodes.data.hub import dataset_rows
from manymodes.errors import InputError
from manymodes.runtime.files import write_bytes
from manymodes.store.run_folder import RunFolder

Table = Iterable[Mapping[str, Any]]
"""A `datasets.Dataset`, or a list of rows."""


def stored_table(table: Table, name: str, folder: RunFolder) -> str:
    """The file is named by its content, so that other rows never take the place of those trained on."""
    import datasets
    import pyarrow
    import pyarrow.parquet

    if isinstance(table, Mapping | str):
        raise InputError(f"{name} takes a datasets.Dataset or a list of rows; of a DatasetDict, pick a split")
    content = io.BytesIO()
    try:
        rows = (
            [row.cells for row in dataset_rows(table)] if isinstance(table, datasets.Dataset) else list(table)
        )
        columns = {
            key: [row.get(key) for row in rows] for key in dict.fromkeys(k for row in rows for k in row)
        }
        pyarrow.parquet.write_table(pyarrow.table(columns), content)
    except (pyarrow.ArrowException, AttributeError, TypeError) as error:
        raise InputError(f"{name}: expected rows whose columns each have one type ({error})") from error
    file = folder.path / "data" / f"{name}-{sha256(content.getvalue()).hexdigest()[:8]}.parquet"
    with folder.writing():
        file.parent.mkdir(exist_ok=True)
        write_bytes(file, content.getvalue())
    return str(file.resolve())
