"""Reads a base model through `transformers`: safetensors only, and no code from its files."""

import copy
from collections.abc import Iterator
from contextlib import contextmanager
from functools import lru_cache
from typing import Any

import torch

from progsmith.errors import ModelError, ProgsmithError
from progsmith.extras import needing
from progsmith.models.gpus import has_bfloat16
from progsmith.models.pretrained.files import BaseFiles
from progsmith.models.pretrained.memory import require_room
from progsmith.tokens.pretrained import PretrainedVocabulary

with needing("pretrained", "a base model"):
    import transformers

USE_A_SERVER = "serve it with vLLM or llama.cpp, and give --server"
_OWN_FILES_ONLY: dict[str, Any] = {"trust_remote_code": False, "local_files_only": True}
# A configuration could name others, which would be code from the hub.
_NO_HUB_KERNELS = {"attn_implementation": "sdpa", "experts_implementation": "eager"}


@lru_cache(maxsize=1)
def read_config(files: BaseFiles) -> Any:
    """Read a model's configuration, and refuse one that we would not load."""
    folder = files.described()
    with _reading(files):
        given, _ = transformers.PreTrainedConfig.get_config_dict(folder)
        if "auto_map" in given and given.get("model_type") not in transformers.CONFIG_MAPPING:
            raise ModelError(f"{files} brings its own code, which is never run; {USE_A_SERVER}")
        # Either would make `transformers` read other files than the safetensors, pickles too.
        if "transformers_weights" in given or (folder / "adapter_config.json").exists():
            raise ModelError(f"{files} takes weights from elsewhere; name a whole model")
        if "quantization_config" in given:
            raise ModelError(f"{files} is quantised; {USE_A_SERVER}")
        config = transformers.AutoConfig.from_pretrained(folder, **_OWN_FILES_ONLY)
        kind: Any = transformers.MODEL_FOR_CAUSAL_LM_MAPPING.get(type(config), None)
    names = config.architectures or ["CausalLM"]
    if not kind or not (kind.__name__ in names or any("CausalLM" in name for name in names)):
        raise ModelError(f"{files} is a {names[0]}, and not a causal language model")
    if not kind.is_backend_compatible():
        raise ModelError(
            f"a {config.model_type} such as {files} cannot be run here; {USE_A_SERVER}"
        )
    return config


@lru_cache(maxsize=1)
def read_tokenizer(files: BaseFiles) -> tuple[PretrainedVocabulary, int, int]:
    """Give the vocabulary, and the model's own tokens for the start and the end of a text."""
    config = read_config(files)
    with _reading(files):
        tokenizer = transformers.AutoTokenizer.from_pretrained(
            files.described(), config=config, **_OWN_FILES_ONLY
        )
        vocabulary = PretrainedVocabulary(tokenizer.backend_tokenizer.to_str())
    end, start = tokenizer.eos_token_id, tokenizer.bos_token_id
    if end is None or not vocabulary.base_ids:
        raise ModelError(f"{files} has no tokeniser, or one without a token for the end of a text")
    if max(end, start or 0, vocabulary.base_ids[-1]) >= config.get_text_config().vocab_size:
        raise ModelError(f"the tokeniser of {files} has more tokens than its network")
    return vocabulary, end if start is None else start, end


def weight_type(device: torch.device) -> torch.dtype:
    """Most CPUs are many times slower in bfloat16, and many models overflow float16."""
    return torch.bfloat16 if has_bfloat16(device) else torch.float32


def without_weights(files: BaseFiles) -> Any:
    """Build a model's modules, in no memory."""
    config = copy.deepcopy(read_config(files))
    with _reading(files), torch.device("meta"):
        return transformers.AutoModelForCausalLM.from_config(
            config, trust_remote_code=False, **_NO_HUB_KERNELS
        )


def require_room_for(files: BaseFiles, device: torch.device) -> None:
    """Refuse a model that is too large, before its weights are fetched."""
    needed = without_weights(files).num_parameters() * weight_type(device).itemsize
    require_room(needed, device, str(files), f"choose a smaller model, or {USE_A_SERVER}")


@lru_cache(maxsize=1)
def read_weights(files: BaseFiles, device: torch.device) -> Any:
    """Load the frozen network, once. Whoever wants to change it takes a `shallow_copy`."""
    require_room_for(files, device)
    folder = files.whole()
    with _reading(files):
        loaded: Any = transformers.AutoModelForCausalLM.from_pretrained(
            folder,
            config=copy.deepcopy(read_config(files)),
            use_safetensors=True,
            dtype=weight_type(device),
            device_map=device,
            output_loading_info=True,
            **_NO_HUB_KERNELS,
            **_OWN_FILES_ONLY,
        )
    model, report = loaded
    if missing := sorted(report["missing_keys"]):
        raise ModelError(f"the weights of {files} lack {missing[0]}")
    for module in model.modules() if device.type == "cpu" else ():
        if isinstance(module, torch.nn.Linear):  # By columns, a few rows multiply twice as fast.
            module.weight.data = module.weight.data.T.contiguous().T
    return model.requires_grad_(False)


def shallow_copy(model: Any) -> Any:
    """Copy a network's modules and configuration, and share its weights."""
    return copy.deepcopy(model, {id(weight): weight for weight in model.parameters()})


@contextmanager
def _reading(files: BaseFiles) -> Iterator[None]:
    """Keep the library quiet, and turn whatever it raises into one line."""
    logs, verbosity = transformers.logging, transformers.logging.get_verbosity()
    logs.set_verbosity_error()
    hook = logs.set_tqdm_hook(lambda bar, given, named: bar(*given, **named | {"disable": True}))
    try:
        yield
    except ProgsmithError:
        raise
    except Exception as error:  # noqa: BLE001 - damaged files raise all kinds, in several libraries
        cause = str(error).strip().partition("\n")[0] or type(error).__name__
        raise ModelError(f"cannot load {files}: {cause}") from None
    finally:
        logs.set_verbosity(verbosity)
        logs.set_tqdm_hook(hook)
