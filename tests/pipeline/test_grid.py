import json
import re

import pytest
from runs import Killed, fail_on_call, read_rows, write_rows

from manymodes.config.grid import grid_cells
from manymodes.config.loading import load_recipe
from manymodes.errors import InputError
from manymodes.evaluation.stage import Evaluation
from manymodes.models.source import ModelSource
from manymodes.sft.stage import Sft
from manymodes.store.stage_folder import Checkpoints


@pytest.fixture
def grid(recipe, tmp_path):
    problems = recipe.parent / "problems.jsonl"
    return [
        "run",
        recipe,
        f"output={tmp_path / 'grid'}",
        "data.train=null",
        f"grid.data={problems}",
        "grpo.steps=4",
    ]


def table_rows(output):
    return [
        [cell.strip() for cell in line.split("|")[1:-1]] for line in output.splitlines()[2:] if "|" in line
    ]


def test_cells_share_stages_equal_single_runs_and_are_reused(grid, command, finished, tmp_path, monkeypatch):
    trained = fail_on_call(monkeypatch, Sft, "run", 0)
    evaluated = fail_on_call(monkeypatch, Evaluation, "run", 0)
    settings = [*grid, "grid.methods=prompt,sft,sft+grpo", "grid.seeds=0,1", "eval.temperature=0"]
    command(*settings, "grid.methods=sft+grpo", "grid.seeds=1")
    code, table = command(*settings)
    assert (code, len(trained), len(evaluated)) == (0, 2, 1 + 2 * 2)
    cell = json.loads((tmp_path / "grid/problems/composite/sft+grpo/seed-0/summary.json").read_text())
    assert cell["sft"]["weights"] == finished[1]["sft"]["weights"]
    assert [row[0] for row in table_rows(table)] == ["prompt", "sft", "sft+grpo"]
    assert table_rows(table)[0][2] == "0.0 (0.0 to 11.4) ± 0.0"
    assert table.startswith((tmp_path / "grid/table.md").read_text())
    assert "mean of 2 seeds" in (tmp_path / "grid/problems/report.html").read_text()

    monkeypatch.delattr(ModelSource, "load")
    assert command(*settings) == (0, table)
    monkeypatch.undo()
    assert command("run", tmp_path / "grid/problems/composite/sft/seed-0", "stages=sft,grpo,eval")[0] == 0
    assert table_rows(command(*settings)[1]) == table_rows(table)


def test_a_failed_cell_stops_no_other_and_is_tried_again(grid, command, tmp_path, monkeypatch):
    fail_on_call(monkeypatch, Sft, "run", 1, MemoryError("out of memory"))
    message, table = command(*grid, "grid.methods=sft,prompt")
    assert "1 of 2 cells failed:\n  problems/composite/sft/seed-0: memory ran out" in message
    assert [row[2][:6] for row in table_rows(table)] == ["failed", "0.0 (0"]
    code, table = command(*grid, "grid.methods=sft,prompt")
    assert (code, "failed" in table) == (0, False)
    assert json.loads((tmp_path / "grid/grid.json").read_text())["failures"] == {}


def test_shared_work_goes_on_from_the_checkpoint_of_whichever_cell_began_it(
    grid, command, finished, tmp_path, monkeypatch
):
    saved = fail_on_call(monkeypatch, Checkpoints, "saving", 2)
    with pytest.raises(Killed):
        command(*grid, "grid.methods=sft+grpo")
    assert command(*grid, "grid.methods=sft,sft+grpo")[0] == 0
    assert [step for _, step in saved[:3]] == [7, 14, 14]
    for method in ("sft", "sft+grpo"):
        cell = tmp_path / "grid/problems/composite" / method / "seed-0"
        assert (
            json.loads((cell / "summary.json").read_text())["sft"]["weights"] == finished[1]["sft"]["weights"]
        )
        assert (cell / "sft/adapter").is_dir()


def test_bad_data_is_named_before_any_model_loads(grid, command, recipe, tmp_path, monkeypatch):
    monkeypatch.delattr(ModelSource, "load")
    bad = write_rows(
        tmp_path / "bad.jsonl", [*read_rows(recipe.parent / "problems.jsonl"), {"question": "?"}]
    )
    message, plan = command(
        *grid, f"grid.data={recipe.parent / 'problems.jsonl'},{bad}", "grid.seeds=0,1", "--dry-run"
    )
    assert re.search(r"8 of 16 cells failed:\n  bad/composite/prompt/seed-0, .*row 61", message)
    assert len(plan.splitlines()) == 8
    assert not (tmp_path / "grid").exists()


def test_the_papers_grid_has_the_cells_of_its_table():
    cells = {cell.name: cell.recipe for cell in grid_cells(load_recipe("paper_grid"))}
    assert len(cells) == 13 * 3
    assert "DeepSeek" in cells["medmcqa/standard/grpo/seed-0"].model
    assert "Qwen2.5" in cells["medmcqa/standard/sft+grpo/seed-0"].model
    assert cells["medxpertqa/cot/grpo/seed-0"].stages == ("grpo", "eval")
    assert {recipe.wandb.group for recipe in cells.values()} == {"paper_grid"}
    assert (
        len(grid_cells(load_recipe("paper_grid", ["grid.data.medxpertqa=null", "grid.seeds=1,2"]))) == 13 * 4
    )


@pytest.mark.parametrize(
    ("override", "message"),
    [
        ("data.train=mine.csv", "data.train and data.test must be null"),
        ("prompt={question}", "would replace the wording"),
        ("grid.data=a/train.csv,b/train.csv", "two sources have one name"),
        ("grid.data={../up: {train: x}}", "should match pattern"),
        ("grid.methods=ppo", "'ppo' is not one of prompt, sft"),
        ("grid.methods=few-shot", "needs the strategy typed"),
        ("strategy=cot", "set grid.strategies"),
        (
            "grid.settings={'*/cot/*': {epochs: 1}}",
            "grid cell arc_challenge/cot/prompt: unknown setting epochs",
        ),
    ],
)
def test_mistakes_name_their_cause(override, message):
    with pytest.raises(InputError, match=message):
        grid_cells(load_recipe("paper_grid", [override]))
