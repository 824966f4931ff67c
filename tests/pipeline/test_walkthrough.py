import json
import re
import shlex
from pathlib import Path

import openpyxl
from tiny import make_model
from transformers import pipeline

WALKTHROUGH = (Path(__file__).parents[2] / "docs/walkthrough.md").read_text(encoding="utf-8")
# A random model solves nothing, so it trains on all that it writes, for a reward that it can earn.
TINY = [
    "sft.keep=all",
    "reward.function=toy.low_token_share",
    "reward.grade_truncated=true",
    "grpo.keep=last",
]
TINY += ["grpo.steps=2", "collect.max_problems=32", "styles.track=false"]


def test_the_commands_lead_from_a_sheet_to_a_model_that_answers(tmp_path, monkeypatch, command):
    monkeypatch.chdir(tmp_path)
    make_model(tmp_path / "tiny")
    book = openpyxl.Workbook()
    for row in [("Exercise", "Result"), *((f"Work out this sum: {n} + {2 * n} =", 3 * n) for n in range(60))]:
        book.active.append(row)
    book.save("sums.xlsx")
    Path("new.csv").write_text("Exercise\n14 + 38 =\n91 - 27 =\n")

    printed = {}
    for kind, block in re.findall(r"```(sh|yaml)\n(.*?)```", WALKTHROUGH, re.DOTALL):
        if kind == "yaml":
            Path("recipe.yaml").write_text(Path("recipe.yaml").read_text() + block)
            continue
        _, name, *arguments = shlex.split(re.sub(r"HuggingFaceTB/\S+", "tiny", block))
        status, printed[name] = command(name, *arguments, *(TINY if name in ("probe", "run") else ()))
        assert not status

    assert list(printed) == ["init", "probe", "run", "predict"]
    assert "sft+grpo" in printed["run"]
    assert printed["predict"].startswith("id,answer,finished,text")
    first = json.loads(command("predict", "runs/recipe", "new.csv")[1].partition("\n")[0])
    [served] = pipeline("text-generation", "runs/recipe/merged")([{"role": "user", "content": "14 + 38 ="}])
    assert served["generated_text"][-1]["content"].strip() == first["text"].strip()
