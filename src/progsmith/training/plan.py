"""Derives what training will do from the settings, the corpus, the model and the device type.

Nothing here looks at the clock, so the same inputs give the same run on a slow and a fast machine.
"""

import math
from dataclasses import dataclass, fields
from typing import NamedTuple, TypeVar

from progsmith.config import Settings, TrainingSettings
from progsmith.errors import TrainingError
from progsmith.models import ModelSpec
from progsmith.models.spec import PretrainedSpec
from progsmith.store import digest_of
from progsmith.tokens.store import TokenStore
from progsmith.training.devices import device_type

ALGORITHM_VERSION = 1
"""Raise this when the same recipe would give other weights, so that old runs are not continued."""

MOST_EPOCHS = 14
FEWEST_STEPS_PER_EPOCH = 64
LONGEST_WARMUP_STEPS = 200
FINAL_RATE_SHARE = 0.01
MOST_BATCH_TOKENS = {"cpu": 2048, "cuda": 32768}
FEWEST_TOKENS_TRAINED = {"cpu": 2_200_000, "cuda": 50_000_000}
TOKENS_PER_PARAMETER = {"cpu": 3, "cuda": 20}
RATE_AT_WIDTH_128 = {"muon": 8e-3, "adamw": 3e-3, "adam": 3e-3, "rmsprop": 2e-3}
# Decoupled weight decay makes the weights forget at a pace. One of two epochs keeps a small corpus
# from being memorised, and leaves a large one nearly alone.
DECAY_TIMESCALE_EPOCHS, MOST_WEIGHT_DECAY = 2, 1.0
ADAPTER_RATE, MOST_ADAPTER_EPOCHS = 5e-4, 3
ADAPTER_BATCH_TOKENS = {"cpu": 1024, "cuda": 4096}
ADAPTER_TOKENS_TRAINED = {"cpu": 50_000, "cuda": 5_000_000}


class FineTuning(NamedTuple):
    """Holds the defaults of a run that starts from a trained model."""

    up_to_tokens: float
    most_epochs: int
    rate_share: float
    """The share of the rate that a run from scratch has."""
    decay_share: float
    """The same for weight decay, which would fade what the model knew before."""


FINE_TUNING = (
    FineTuning(up_to_tokens=100_000, most_epochs=5, rate_share=0.08, decay_share=0.0),
    FineTuning(up_to_tokens=1_000_000, most_epochs=12, rate_share=0.5, decay_share=0.3),
    FineTuning(up_to_tokens=math.inf, most_epochs=5, rate_share=0.6, decay_share=1.0),
)

Value = TypeVar("Value")


@dataclass(frozen=True)
class TrainingRecipe:
    """Holds the choices that shape the weights, however long the run is."""

    optimizer: str
    batch_rows: int
    learning_rate: float
    weight_decay: float
    gradient_clip: float
    warmup_steps: int | None
    seed: int
    device_type: str
    decay_per_epoch: float | None = None
    """None for the linear schedule."""
    betas: tuple[float, float] = (0.9, 0.99)
    rho: float = 0.99
    shuffle: bool = True
    keeps_epochs: bool = False
    keeps_last: bool = False
    """Weights from before the rate has fallen may validate better, but their samples are worse."""

    def choices(self) -> dict[str, object]:
        """Leave out choices at their defaults, so that a new choice renames no earlier run."""
        values = ((field, getattr(self, field.name)) for field in fields(self))
        return {field.name: value for field, value in values if value != field.default}


@dataclass(frozen=True)
class TrainingPlan:
    recipe: TrainingRecipe
    epochs: int
    steps_per_epoch: int

    @property
    def steps(self) -> int:
        return self.epochs * self.steps_per_epoch

    def rate_share(self, step: int, warmup_start: int = 0) -> float:
        """Return the share of the peak learning rate for a step counted from 0."""
        warmup, decay = self.recipe.warmup_steps, self.recipe.decay_per_epoch
        if decay is not None:  # This schedule does not depend on how long the run will be.
            rising = (step + 1) / ((warmup or 0) + 1)
            return min(rising, 1.0) * (1 - decay) ** (step // self.steps_per_epoch)
        if warmup is None:
            warmup = min(self.steps // 20, LONGEST_WARMUP_STEPS)
        rising = (max(step - warmup_start, 0) + 1) / (warmup + 1)
        falling = (self.steps - step) / max(self.steps - warmup, 1)
        return min(rising, max(falling, FINAL_RATE_SHARE), 1.0)


def plan_training(
    store: TokenStore, spec: ModelSpec, settings: Settings, fine_tunes: bool = False
) -> TrainingPlan:
    if not store.train_rows or not store.train_tokens:
        raise TrainingError(f"{store.path} holds no tokens to train on")
    chosen, device = settings.training, device_type(settings.device)
    if isinstance(spec, PretrainedSpec):
        chosen, fine_tunes = _for_adapters(chosen, store, device), False
    batch_tokens = min(MOST_BATCH_TOKENS[device], store.train_tokens // FEWEST_STEPS_PER_EPOCH)
    batch_rows = chosen.batch_rows or max(round(batch_tokens / store.context), 1)
    rate = RATE_AT_WIDTH_128[chosen.optimizer] * math.sqrt(128 / spec.width)
    tuning = next(row for row in FINE_TUNING if store.train_tokens <= row.up_to_tokens)
    rate = _given_or(chosen.learning_rate, rate * (tuning.rate_share if fine_tunes else 1))
    batch_rows = min(batch_rows, store.train_rows)
    steps_per_epoch = (math.floor if store.is_stream else math.ceil)(store.train_rows / batch_rows)
    decay = 1 / max(rate * DECAY_TIMESCALE_EPOCHS * steps_per_epoch, 1 / MOST_WEIGHT_DECAY)
    epochs = _default_epochs(store.train_tokens, spec, device)
    if fine_tunes:
        decay *= tuning.decay_share
        epochs = min(
            math.ceil(FEWEST_TOKENS_TRAINED[device] / store.train_tokens), tuning.most_epochs
        )
    is_decoupled = chosen.optimizer in ("adamw", "muon")
    recipe = TrainingRecipe(
        optimizer=chosen.optimizer,
        batch_rows=batch_rows,
        learning_rate=rate,
        weight_decay=_given_or(chosen.weight_decay, decay if is_decoupled else 0.0),
        gradient_clip=chosen.gradient_clip,
        warmup_steps=chosen.warmup_steps,
        seed=settings.seed,
        device_type=device,
        decay_per_epoch=chosen.decay_per_epoch if _is_exponential(chosen) else None,
        betas=chosen.betas,
        rho=chosen.rho,
        shuffle=chosen.shuffle,
        keeps_epochs=chosen.keep == "every_epoch",
        keeps_last=fine_tunes and "keep" not in chosen.model_fields_set,
    )
    return TrainingPlan(recipe, chosen.epochs or epochs, steps_per_epoch)


def run_identity(
    store: TokenStore, spec: ModelSpec, settings: Settings, start_digest: str | None = None
) -> str:
    """Hash all that shapes the weights, except for how long training goes on."""
    recipe = plan_training(store, spec, settings, bool(start_digest)).recipe
    parts = [store.digest, spec.to_json(), recipe.choices(), *filter(None, [start_digest])]
    return digest_of(ALGORITHM_VERSION, *parts)


def _for_adapters(chosen: TrainingSettings, store: TokenStore, device: str) -> TrainingSettings:
    """Fill in what was left unset. A base model has little to learn, and each step is dear."""
    rows = max(ADAPTER_BATCH_TOKENS[device] // store.context, 1)
    epochs = math.ceil(ADAPTER_TOKENS_TRAINED[device] / store.train_tokens)
    defaults = {
        "optimizer": "adamw",
        "learning_rate": ADAPTER_RATE,
        "weight_decay": 0.0,
        "batch_rows": min(rows, max(store.train_rows // FEWEST_STEPS_PER_EPOCH, 1)),
        "epochs": min(epochs, MOST_ADAPTER_EPOCHS),
    }
    given = chosen.model_dump(exclude_unset=True, exclude_none=True)
    return chosen.model_copy(update=defaults | given)


def _is_exponential(chosen: TrainingSettings) -> bool:
    if chosen.schedule:
        return chosen.schedule == "exponential"
    return chosen.decay_per_epoch > 0 or chosen.keep == "every_epoch"


def _default_epochs(corpus_tokens: int, spec: ModelSpec, device: str) -> int:
    rough_parameters = 12 * spec.layers * spec.width**2
    tokens = max(FEWEST_TOKENS_TRAINED[device], TOKENS_PER_PARAMETER[device] * rough_parameters)
    return min(max(round(tokens / corpus_tokens), 1), MOST_EPOCHS)


def _given_or(given: Value | None, derived: Value) -> Value:
    return derived if given is None else given
