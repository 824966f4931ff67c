"""Any model whose tokens meet only in attention, run flat through transformers' attention interface."""

from functools import partial
from typing import Any

from torch import Tensor, nn
from transformers import AttentionInterface

from manymodes.models.flat import Attend, AttentionRule, Head, has_fixed_positions

IMPLEMENTATION = "manymodes"


def is_attention_only(model: Any) -> bool:
    """It needs no weights."""
    config = model.config.get_text_config()
    return (
        model._supports_attention_backend
        and set(getattr(config, "layer_types", None) or ()) <= {"full_attention", "sliding_attention"}
        and has_fixed_positions(config)
        and not hasattr(config, "kv_lora_rank")  # Its values are narrower than its keys.
        and not any(isinstance(module, nn.Conv1d) for module in model.get_decoder().modules())
    )


class StockLayers:
    def __init__(self, model: Any) -> None:
        """The model, with any adapters on it, goes on working as before when it is called directly."""
        self._decoder = model.get_decoder()
        softcap = getattr(self._decoder.config, "final_logit_softcapping", None)
        self.head = Head(model.get_output_embeddings().weight, softcap)
        switch = partial(_choose_attention, self._decoder.config, self._decoder.config._attn_implementation)
        # A multimodal wrapper builds the masks, and checkpointing calls each layer again by itself.
        for module in {model.base_model, self._decoder, *self._decoder.layers}:
            module.register_forward_pre_hook(switch, with_kwargs=True)

    def __call__(
        self, tokens: Tensor, positions: Tensor, attend: Attend, wanted: Tensor | None = None
    ) -> Tensor:
        # transformers builds no mask when it is given one of four dimensions.
        unused_mask = self.head.weight.new_zeros(1, 1, 1, 1)
        hidden = self._decoder(
            input_ids=tokens[None],
            position_ids=positions[None],
            attention_mask=unused_mask,
            use_cache=False,
            attend=attend,
        ).last_hidden_state[0]
        return hidden if wanted is None else hidden.index_select(0, wanted)


def _choose_attention(config: Any, own: str, _module: Any, _args: Any, kwargs: dict[str, Any]) -> None:
    config._attn_implementation_internal = IMPLEMENTATION if "attend" in kwargs else own


def _attention(
    module: Any, query: Tensor, key: Tensor, value: Tensor, _mask: Any, *, attend: Attend, **options: Any
) -> tuple[Tensor, None]:
    config, scale = module.config, options.get("scaling")
    # Not every model passes its window on, since transformers usually puts it in the mask.
    kinds = getattr(config, "layer_types", None)
    slides = kinds[module.layer_idx] == "sliding_attention" if kinds else True
    rule = AttentionRule(
        None if scale == query.shape[-1] ** -0.5 else scale,
        getattr(config, "sliding_window", None) if slides else None,
        options.get("softcap"),
        options.get("s_aux"),
    )
    query, key, value = (each[0].transpose(0, 1) for each in (query, key, value))
    output = attend(module.layer_idx, query, key, value, rule)
    return output.view(1, len(output), query.shape[1], -1), None


AttentionInterface.register(IMPLEMENTATION, _attention)
