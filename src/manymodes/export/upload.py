"""Sends an export to the Hugging Face hub. Only its own command calls this."""

import json
import logging
from fnmatch import fnmatch
from pathlib import Path

from huggingface_hub import CommitOperationAdd, CommitOperationDelete, HfApi
from huggingface_hub.errors import HfHubHTTPError, HTTPError, OfflineModeIsEnabled  # type: ignore[attr-defined]

from manymodes.errors import InputError, ManymodesError
from manymodes.store.jsonl import read_json
from manymodes.store.stage_folder import STAGE_FILE, UNFINISHED

# Left from an earlier upload, these would be loaded in place of the new weights, or beside them.
WEIGHT_FILES = ("model*.safetensors*", "adapter_model.safetensors", "adapter_config.json", "gguf/*")

log = logging.getLogger(__name__)


def upload(export: Path, repository: str, public: bool) -> str:
    """Gives the repository's address."""
    hub, files = HfApi(), _contents(export)
    try:
        address = hub.create_repo(repository, private=not public, exist_ok=True)
        existing = hub.model_info(address.repo_id)
        if not public and not existing.private:
            raise InputError(f"{address.repo_id} exists and is public; add --public, or choose another name")
        if public and existing.private:
            log.warning(
                "%s exists and stays private; its settings on the hub can change that", address.repo_id
            )
        others = {each.rfilename for each in existing.siblings or ()} - files.keys()
        stale = [name for name in sorted(others) if any(fnmatch(name, each) for each in WEIGHT_FILES)]
        log.info("Uploading %s", ", ".join(files))
        hub.create_commit(
            address.repo_id,
            [*map(CommitOperationDelete, stale), *map(CommitOperationAdd, files, files.values())],
            commit_message="Upload a model trained with manymodes",
        )
    except (HTTPError, OfflineModeIsEnabled, ValueError) as error:
        refused = isinstance(error, HfHubHTTPError) and error.response.status_code in (401, 403)
        advice = "\nLog in with `hf auth login`, with a token that may write there" if refused else ""
        raise ManymodesError(f"cannot upload to {repository}: {error}{advice}") from error
    return str(address)


def _contents(export: Path) -> dict[str, Path | bytes]:
    names = (file.relative_to(export) for file in sorted(export.rglob("*")) if file.is_file())
    files: dict[str, Path | bytes] = {
        name.as_posix(): export / name
        for name in names
        if name.parts[0] not in (STAGE_FILE, UNFINISHED) and not any(part[0] == "." for part in name.parts)
    }
    if (name := "adapter_config.json") in files and not (config := read_json(export / name)).get("revision"):
        # A base model without a hub commit is a folder, whose path is private.
        files[name] = json.dumps(config | {"base_model_name_or_path": None}, indent=2).encode()
    return files
