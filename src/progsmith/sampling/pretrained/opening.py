"""Opens the batch that suits a pretrained model, here or on a server."""

from collections.abc import Iterator
from contextlib import contextmanager

import torch

from progsmith.config import Settings
from progsmith.errors import SettingsError
from progsmith.languages import Language
from progsmith.models.pretrained.prompted import PromptedModel
from progsmith.sampling.pretrained.endings import Endings
from progsmith.sampling.pretrained.examples import Preamble
from progsmith.sampling.pretrained.local import LocalBatch
from progsmith.sampling.pretrained.loop import PausingDrafts

_SLOTS = {"cpu": 32, "cuda": 64, "server": 8}
_TOKENS_PER_CHECK = {"cpu": 24, "cuda": 24, "server": 96}


def check_settings(settings: Settings) -> None:
    """Refuse what only our own networks can do."""
    sampling = settings.sampling
    asked = {
        "--cluster": settings.cluster,
        "--like": sampling.like,
        "a prompt with holes": sampling.has_holes,
        "sampling.stop_pairs": sampling.stop_pairs,
        "sampling.stop_length": sampling.stop_length,
    }
    for what in filter(asked.get, asked):
        raise SettingsError(f"{what} cannot be used in sampling a pretrained model")


@contextmanager
def open_batch(
    model: PromptedModel,
    language: Language,
    preamble: Preamble,
    settings: Settings,
    count: int | None,
    device: torch.device,
) -> Iterator[PausingDrafts]:
    sampling = settings.sampling
    place = "server" if isinstance(model.network, str) else device.type
    slots = sampling.batch_size or min(_SLOTS[place], 6 + 2 * (count or _SLOTS[place]))
    if (pause_every := settings.base.check_every) is None:
        pause_every = _TOKENS_PER_CHECK[place]
    endings = Endings(language, sampling.min_tokens, len(sampling.prompt.rstrip(" ")))
    if isinstance(model.network, str):
        from progsmith.models.pretrained.server import connect
        from progsmith.sampling.pretrained.served import ServedBatch

        with connect(settings.server) as connection:
            yield ServedBatch(
                connection, model.network, sampling, slots, preamble, endings, pause_every
            )
        return
    assert model.vocabulary
    with LocalBatch(
        model.network, model.vocabulary, sampling, slots, device, preamble, endings, pause_every
    ) as batch:
        yield batch
