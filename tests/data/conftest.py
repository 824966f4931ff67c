import json

import pytest


@pytest.fixture
def write(tmp_path):
    """Write text, or rows as JSON Lines, and return the file's name."""

    def write_file(content, name="problems.jsonl"):
        if not isinstance(content, str):
            content = "".join(json.dumps(row) + "\n" for row in content)
        path = tmp_path / name
        path.parent.mkdir(exist_ok=True)
        path.write_bytes(content.encode())
        return str(path)

    return write_file


@pytest.fixture
def hub(tmp_path, monkeypatch):
    """Publish splits in a folder with the hub name, where `datasets` looks before it goes online."""
    import datasets
    import huggingface_hub

    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(datasets.config, "HF_DATASETS_CACHE", tmp_path / "cache")
    monkeypatch.setattr(datasets.config, "HF_HUB_OFFLINE", True)
    monkeypatch.setattr(huggingface_hub.constants, "HF_HUB_OFFLINE", True)

    cards = {}

    def publish(hub_name, config, splits):
        folder = tmp_path / hub_name
        folder.mkdir(parents=True, exist_ok=True)
        files = [{"split": split, "path": f"{config}-{split}.parquet"} for split in splits]
        for file, rows in zip(files, splits.values(), strict=True):
            datasets.Dataset.from_list(rows).to_parquet(folder / file["path"])
        cards.setdefault(hub_name, []).append({"config_name": config, "data_files": files})
        (folder / "README.md").write_text(f"---\n{json.dumps({'configs': cards[hub_name]})}\n---\n")

    return publish
