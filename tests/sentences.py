"""A population of plain texts, from which tests can draw as many as they like."""

import random

from corpus_sources import write_tree

WORDS = [f"word{number}" for number in range(30)]


def sentences(count, seed, lengths=(20, 40)):
    draw = random.Random(seed)
    return [" ".join(draw.choices(WORDS, k=draw.randint(*lengths))) for _ in range(count)]


def write_sentences(folder, count, seed):
    return write_tree(folder, {f"{n}.txt": text for n, text in enumerate(sentences(count, seed))})
