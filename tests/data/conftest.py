import json

import pytest


@pytest.fixture
def write(tmp_path):
    """Write text, or rows as JSON Lines, and return the file's name."""

    def write_file(content, name="problems.jsonl"):
        if not isinstance(content, str):
            content = "".join(json.dumps(row) + "\n" for row in content)
        path = tmp_path / name
        path.write_bytes(content.encode())
        return str(path)

    return write_file
