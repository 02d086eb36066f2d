"""A corpus and a network small enough to train in a fraction of a second."""

import resource
from contextlib import contextmanager

import numpy as np
import torch
from torch.nn.modules.module import register_module_forward_pre_hook

from progsmith.config import ModelSettings, Settings
from progsmith.errors import ProgsmithError
from progsmith.formats.token_store import Segment
from progsmith.models import Network, derive_spec
from progsmith.tokens.characters import CharacterVocabulary
from progsmith.tokens.store import TokenStore
from progsmith.tokens.vocabulary import PAD, SPECIAL_LABELS
from progsmith.training import train_network

CONTEXT = 16
LABELS = [*SPECIAL_LABELS, *"abcdefghijklmn \t\n"]


def counting_rows(count, stride=1, seed=0):
    """Rows that count through the vocabulary, each padded by another amount."""
    random = np.random.default_rng(seed)
    positions = np.arange(CONTEXT + 1)
    first = len(SPECIAL_LABELS)
    rows = first + (random.integers(99, size=(count, 1)) + stride * positions) % len(LABELS[first:])
    return np.where(positions < random.integers(3, CONTEXT + 2, size=(count, 1)), rows, PAD)


def make_store(path, train_rows=46, validation_rows=6, validation_stride=1):
    blocks = [
        ("train", counting_rows(train_rows)),
        ("validation", counting_rows(validation_rows, validation_stride, seed=1)),
    ]
    vocabulary = CharacterVocabulary(LABELS)
    return TokenStore.write_rows(path, vocabulary, CONTEXT, [b for b in blocks if len(b[1])], {})


def make_spec(**changes):
    shape = {"size": "tiny", "layers": 1, "context": CONTEXT, "dropout": 0.1} | changes
    return derive_spec(ModelSettings(**shape), len(LABELS), 1000, "cpu")


def make_stream(path, programs=40, context=CONTEXT):
    """Programs of 20 tokens, so that by default an epoch of 4 lanes has 12 steps."""
    first, random = len(SPECIAL_LABELS), np.random.default_rng(0)
    ids = first + (random.integers(99, size=(programs + 1, 1)) + np.arange(20)) % len(
        LABELS[first:]
    )
    splits = ["train"] * programs + ["validation"]
    segments = (Segment(split, row, [20]) for split, row in zip(splits, ids, strict=True))
    return TokenStore.write_stream(path, CharacterVocabulary(LABELS), context, segments, {})


def stream_spec(**changes):
    return make_spec(**{"architecture": "lstm"} | changes).model_copy(update={"delimited": False})


def make_settings(device="cpu", channels=("sqlite",), **training):
    training = {"epochs": 3, "batch_rows": 4} | training
    return Settings(device=device, training=training, metrics={"channels": channels})


def train(store, folder, *, spec=None, on_epoch=None, progress=lambda *_: None, **settings):
    spec, settings = spec or make_spec(), make_settings(**settings)
    return train_network(store, spec, settings, folder, on_epoch=on_epoch, progress=progress)


def train_and_tell(pipe, path, folder, file_limit, options):
    """For a process of its own. Sends the number of each step, and the message of an error."""
    if file_limit:
        resource.setrlimit(resource.RLIMIT_FSIZE, (file_limit, file_limit))
    try:
        train(
            TokenStore.open(path), folder, progress=lambda _, done, __: pipe.send(done), **options
        )
    except ProgsmithError as error:
        pipe.send(str(error))


def same_weights(one, other):
    pairs = zip(one.state_dict().values(), other.state_dict().values(), strict=True)
    return all(torch.equal(*pair) for pair in pairs)


@contextmanager
def fault_at(step, fault):
    """A progress callback that applies `fault` to the network in training, once, after a step."""
    networks, faults = [], [fault]

    def notice(module, inputs):
        if isinstance(module, Network):
            networks.append(module)

    def progress(label, done, total):
        if done == step and faults:
            faults.pop()(networks[-1])

    with register_module_forward_pre_hook(notice):
        yield progress
