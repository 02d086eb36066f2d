"""Trains the ready-made model of OpenCL, starting from that of C.

    python recipes/opencl_model.py OUT

It learns first from people's kernels and C functions, and then from the reviews of its own drafts.
"""

import logging
import sys
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from random import Random

import torch
from augmentation import Kernel, index_of, kernels_of, readable, spellings, vocabulary_for
from functions import as_helpers
from reinforcement import Reinforcement, Round
from reviews import OPENCL

from progsmith import Corpus, Model, Settings, build_corpus
from progsmith.languages.typed.codec import is_mark
from progsmith.pipeline.starting import find_start, inherited_spec, inherited_weights
from progsmith.store import digest_of
from progsmith.tokens.marks import ALL_MARKS, EXEMPLARY
from progsmith.tokens.source_tokens import targets_per_source_token
from progsmith.tokens.store import write_store
from progsmith.training import train_network

RECIPES = Path(__file__).parent
PASSES_OVER_KERNELS, PASSES_OVER_C = 8, 2
# The second stage first practises requests, and then mostly polishes what is sampled by default.
PRACTICE, PRACTICE_ROUNDS = Round(3e-4, 0.3, 0.03, free_share=0.45), 80
POLISH, POLISH_ROUNDS = Round(2e-4, 0.3, 0.025, free_share=0.7), 45
# Factors on the vectors of marks. As trained, one only makes its trait likelier, and a longer one
# makes it usual. Some then overshoot, above all beside another, and give loops that never run.
EMPHASIS = dict.fromkeys(set(ALL_MARKS) - {EXEMPLARY}, 3.5)
RESTRAINT = {
    "<mark local-memory>": 0.55,
    "<mark barrier>": 0.6,
    "<mark reduction>": 0.3,
    "<mark loop>": 0.4,
    "<mark 2d>": 0.6,
    "<mark 3d>": 0.6,
}


def main(out: str) -> None:
    logging.basicConfig(level=logging.INFO, format="%(asctime)s %(message)s")
    settings = Settings.load(RECIPES / "opencl.toml")
    corpus, of_c = build_corpus((), settings), build_corpus((), Settings.load(RECIPES / "c.toml"))
    kernels = kernels_of(corpus, Random(settings.seed))
    reinforced(supervised(corpus, kernels, of_c, settings), kernels, settings.seed).save(out)


def supervised(
    corpus: Corpus, kernels: Sequence[Kernel], of_c: Corpus, settings: Settings
) -> Model:
    """Train on all the passes as one epoch, because each has other spellings."""
    random, start = Random(settings.seed), Model.load(find_start(settings, corpus.language))
    helpers = [as_helpers(OPENCL.condense(program.text)) for program in of_c.programs()]
    vocabulary = vocabulary_for([kernel.text for kernel in kernels], helpers)
    programs = [*spellings(kernels, PASSES_OVER_KERNELS, vocabulary, random)]
    programs += [*readable(helpers, vocabulary)] * PASSES_OVER_C
    random.shuffle(programs)
    (folder := settings.work_dir / "ready-made").mkdir(exist_ok=True)
    store = write_store(folder / "tokens.h5", vocabulary, start.network.spec.context, programs, ())
    spec = inherited_spec(start, store, settings.model)
    run = folder / digest_of(store.digest, start.digest, settings.to_toml())[:16]
    result = train_network(store, spec, settings, run, start=inherited_weights(start, store))
    training = {
        "validation_loss": result.validation_loss,
        "loss_per_source_token": result.validation_loss * targets_per_source_token(store, "train"),
        "held_out": False,
        "best_epoch": result.best_epoch,
        "epochs": result.epochs,
        "steps": result.steps,
        "stopped": result.stopped,
        "recoveries": result.recoveries,
        "corpus_tokens": store.train_tokens,
        "corpus": corpus.digest,
        "started_from": {"ready_made": True, "language": start.language, "digest": start.digest},
    }
    novelty = index_of(corpus, kernels, Random(settings.seed))
    return Model(result.network, vocabulary, corpus.language, novelty, training)


def reinforced(model: Model, kernels: Sequence[Kernel], seed: int) -> Model:
    torch.manual_seed(seed)
    scale_marks(model, EMPHASIS)
    fading = (min(2 * (1 - done / POLISH_ROUNDS), 1) for done in range(POLISH_ROUNDS))
    rounds = [PRACTICE] * PRACTICE_ROUNDS
    rounds += [replace(POLISH, learning_rate=POLISH.learning_rate * share) for share in fading]
    Reinforcement(model, kernels, Random(seed)).run(rounds)
    scale_marks(model, RESTRAINT)
    return replace(model, training={**model.training, "reinforcement_rounds": len(rounds)})


def scale_marks(model: Model, factors: Mapping[str, float]) -> None:
    for number, label in enumerate(filter(is_mark, model.vocabulary.labels)):
        model.network.embedding.marks.data[number] *= factors.get(label, 1)


if __name__ == "__main__":
    main(*sys.argv[1:])
