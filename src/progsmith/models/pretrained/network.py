"""A frozen base model with LoRA adapters, as a network over our own ids."""

import math
from collections.abc import Mapping
from typing import Any

import torch
from torch import Tensor, nn

from progsmith.errors import FormatError
from progsmith.extras import needing
from progsmith.models.network import Network
from progsmith.models.pretrained.files import BaseFiles
from progsmith.models.spec import PretrainedSpec
from progsmith.tokens.vocabulary import END, PAD, START

NEVER = -1e4  # a logit that any type of weight can hold
_MOST_ACTIVATIONS_KEPT = 1 << 15  # layers x width; a step then takes several gigabytes


def spec_of(files: BaseFiles, rank: int, context: int) -> PretrainedSpec:
    from progsmith.models.pretrained.loading import read_config, read_tokenizer

    config = read_config(files).get_text_config()
    return PretrainedSpec(
        base=files.name,
        revision=files.revision,
        rank=rank,
        vocabulary_size=len(read_tokenizer(files)[0]),
        layers=config.num_hidden_layers,
        width=config.hidden_size,
        heads=config.num_attention_heads,
        context=context,
        cues=0,
        dropout=0,
    )


class PretrainedNetwork(Network):
    """Its only parameters are the adapters, so those are all that is trained, moved and saved.

    The base is loaded when it is first needed, on the device where it is needed.
    """

    spec: PretrainedSpec

    def __init__(self, spec: PretrainedSpec, weights: Mapping[str, Tensor] | None = None) -> None:
        """`weights` are those of `state_dict`. Without them, the adapters change nothing yet."""
        nn.Module.__init__(self)
        self.spec, self.files = spec, BaseFiles(spec.base, spec.revision)
        self._loaded: dict[torch.device, tuple[Any, Tensor]] = {}
        for name, weight in sorted((weights or self._fresh_adapters()).items()):
            self.register_parameter(name, nn.Parameter(weight))

    @property
    def longest_text(self) -> int | None:
        """How many tokens the base can read at once, if it has a limit."""
        from progsmith.models.pretrained.loading import read_config

        return getattr(read_config(self.files).get_text_config(), "max_position_embeddings", None)

    def forward(self, inputs: Tensor) -> Tensor:
        if inputs.device not in self._loaded:
            self._loaded[inputs.device] = self.load(inputs.device)
        model, base_ids = self._loaded[inputs.device]
        # Training mode is what turns on the recomputation of activations.
        model.train(self.training and model.is_activation_checkpointing)
        logits = own_logits(model(base_ids[inputs], use_cache=False).logits, base_ids)
        logits[..., START] = torch.where(inputs == END, -NEVER, NEVER)  # as programs are packed
        return logits

    def load(self, device: torch.device) -> tuple[Any, Tensor]:
        """Give the base with these very adapters in it, and its id for each of ours."""
        from progsmith.models.pretrained.loading import read_tokenizer, read_weights, shallow_copy

        model = shallow_copy(read_weights(self.files, device))
        if self.spec.rank:
            with torch.random.fork_rng(devices=[]):
                _with_adapters(model, self.spec.rank)
            adapters = {
                name.replace("/", "."): weight if weight.device == device else weight.to(device)
                for name, weight in self.named_parameters()
            }
            loaded = model.load_state_dict(adapters, strict=False, assign=True)
            for name in loaded.unexpected_keys:
                raise FormatError(f"this version of peft has no place for the adapter {name}")
        is_large = self.spec.layers * self.spec.width > _MOST_ACTIVATIONS_KEPT
        if (is_large or device.type == "cuda") and model.supports_gradient_checkpointing:
            model.activation_checkpointing_enable({"use_reentrant": False})
        vocabulary, start, end = read_tokenizer(self.files)
        special = {PAD: end, START: start, END: end}
        base_ids = [*map(special.__getitem__, sorted(special)), *vocabulary.base_ids]
        return model.eval(), torch.tensor(base_ids, device=device)

    def _fresh_adapters(self) -> dict[str, Tensor]:
        if not self.spec.rank:
            return {}
        from progsmith.models.pretrained.loading import without_weights

        model = _with_adapters(without_weights(self.files), self.spec.rank)
        shapes = {name: each.shape for name, each in model.named_parameters() if "lora_" in name}
        return {
            name.replace(".", "/"): (
                nn.init.kaiming_uniform_(torch.empty(shape), a=math.sqrt(5))
                if "lora_A" in name
                else torch.zeros(shape)
            )
            for name, shape in shapes.items()
        }


def own_logits(logits: Tensor, base_ids: Tensor) -> Tensor:
    own = logits.index_select(-1, base_ids)
    own[..., [PAD, START]] = NEVER
    return own


def _with_adapters(model: Any, rank: int) -> Any:
    with needing("pretrained", "LoRA"):
        import peft

    is_transposed = any(type(module).__name__ == "Conv1D" for module in model.modules())  # GPT-2
    config = peft.LoraConfig(
        r=rank, lora_alpha=rank, target_modules="all-linear", fan_in_fan_out=is_transposed
    )
    return peft.inject_adapter_in_model(config, model)
