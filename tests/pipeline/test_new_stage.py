"""The example in docs/extending.md, applied to a copy of the package."""

import json
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import manymodes

GUIDE = Path(__file__).parents[2] / "docs/extending.md"


def test_a_stage_is_one_new_file_and_one_line_in_the_list(finished, copy, tmp_path):
    stage, line = re.findall(
        r"```\w+\n(.*?)```", GUIDE.read_text().partition("## Adding a stage")[2], re.DOTALL
    )
    package = shutil.copytree(Path(manymodes.__file__).parent, tmp_path / "src/manymodes")
    (package / "evaluation/longest.py").write_text(stage)
    styles = "        *(labeller and Styles"
    listing = (package / "pipeline/stages.py").read_text().replace(styles, f"        {line}{styles}")
    (package / "pipeline/stages.py").write_text(
        f"from manymodes.evaluation.longest import Longest\n{listing}"
    )

    def run(*options):
        arguments = [sys.executable, "-m", "manymodes", "run", copy, *options]
        return subprocess.check_output(
            arguments, env=os.environ | {"PYTHONPATH": str(package.parent)}, text=True
        )

    run()
    summary = json.loads((copy / "summary.json").read_text())
    assert summary.pop("longest")["tokens"] == 12
    assert summary == finished[1]
    assert re.search("^longest +reused$", run("--dry-run"), re.MULTILINE)
