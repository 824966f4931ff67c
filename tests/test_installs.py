import tomllib
from pathlib import Path

import pytest
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from manymodes import api
from manymodes.errors import InputError

ROOT = Path(__file__).resolve().parents[1]


def test_the_locked_versions_are_within_the_ranges_of_every_extra():
    lines = (line.partition("#")[0].strip() for line in (ROOT / "constraints.txt").read_text().splitlines())
    locked = {canonicalize_name(name): version for name, version in (x.split("==") for x in lines if x)}
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    groups = [project["dependencies"], *project["optional-dependencies"].values()]
    assert {"trl", "transformers", "vllm"} <= set(locked)
    for wanted in (Requirement(line) for group in groups for line in group):
        if version := locked.get(canonicalize_name(wanted.name)):
            assert wanted.specifier.contains(version), f"{wanted} excludes the locked {version}"


@pytest.mark.parametrize(
    ("setting", "extra"),
    [("sampler.backend=vllm", "vllm"), ("load_in_4bit=true", "qlora"), ("sft.loader=unsloth", "unsloth")],
)
def test_a_missing_extra_is_named_by_the_plan(recipe, tmp_path, monkeypatch, setting, extra):
    monkeypatch.setattr("manymodes.errors.find_spec", lambda _: None)
    with pytest.raises(InputError, match=f"its `{extra}` extra"):
        api.run(recipe, f"output={tmp_path}", "dtype=bfloat16", setting, dry_run=True)
