"""Take the user's own adapter as the first one, in place of training it."""

from pathlib import Path

from manymodes.engine.context import Context
from manymodes.engine.lora import ADAPTER_FOLDER, publish_adapter
from manymodes.engine.peft_adapter import PeftAdapter
from manymodes.engine.stage import Stage
from manymodes.errors import InputError
from manymodes.store.stage_folder import Inputs
from manymodes.store.summary import GivenResult


class GivenAdapter(Stage[GivenResult]):
    name, commands = "sft", ("sft", "grpo", "eval", "export")
    products, trains = f"{ADAPTER_FOLDER}/*", True

    def check(self, context: Context) -> str:
        given = _given(context)
        if given.folder.resolve().is_relative_to(context.folder.path.resolve()):
            raise InputError(
                f"adapter: {given.folder} is part of the run that it would replace. "
                "Choose another output, or score it with `manymodes eval`"
            )
        adapter = given.read()
        return f"the adapter {given.folder}, of rank {adapter.rank} on {len(adapter.factors)} layers"

    def inputs(self, context: Context) -> Inputs:
        return {"model": context.source.identity, "adapter": _given(context).digest}

    def run(self, context: Context, folder: Path) -> GivenResult:
        return {"weights": publish_adapter(_given(context).read(), context.source, folder), "given": True}


def _given(context: Context) -> PeftAdapter:
    assert context.given_adapter
    return context.given_adapter
