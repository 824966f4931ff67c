import errno
import os
import shutil
from pathlib import Path

import pytest

from manymodes.store.stage_folder import Checkpoints

FILES = ("weights", "optimiser")


def save(stage_folder, step):
    with Checkpoints(stage_folder).saving(step) as folder:
        for name in FILES:
            (folder / name).write_text(str(step))


def resumable_step(stage_folder):
    """The step that a new process would go on from, or None if it would find no whole checkpoint."""
    checkpoints = Checkpoints(stage_folder)
    found = (
        {file.name: file.read_text() for file in checkpoints.latest.iterdir()} if checkpoints.latest else {}
    )
    return checkpoints.step if found == dict.fromkeys(FILES, str(checkpoints.step)) else None


def test_a_whole_checkpoint_is_the_latest_at_every_moment_of_a_save(tmp_path, monkeypatch):
    """A kill runs no clean-up, so it leaves exactly what is on the disk around each operation."""
    save(tmp_path, 1)
    seen = []

    def watched(operation):
        def call(*args, **kwargs):
            seen.append(resumable_step(tmp_path))
            result = operation(*args, **kwargs)
            seen.append(resumable_step(tmp_path))
            return result

        return call

    with monkeypatch.context() as patch:
        for owner, name in [(Path, "write_text"), (Path, "rename"), (os, "fsync"), (shutil, "rmtree")]:
            patch.setattr(owner, name, watched(getattr(owner, name)))
        save(tmp_path, 2)
    assert list(dict.fromkeys(seen)) == [1, 2]


@pytest.mark.parametrize(("owner", "name"), [(Path, "write_text"), (os, "fsync"), (Path, "rename")])
def test_a_full_disk_leaves_the_checkpoint_before(tmp_path, monkeypatch, owner, name):
    def full(*_):
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    save(tmp_path, 1)
    with monkeypatch.context() as patch, pytest.raises(OSError):
        patch.setattr(owner, name, full)
        save(tmp_path, 2)
    assert resumable_step(tmp_path) == 1
    save(tmp_path, 2)
    assert resumable_step(tmp_path) == 2
