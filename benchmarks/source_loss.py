"""Scores saved models on programs that they were not trained on, in nats per source token.

    python benchmarks/source_loss.py SOURCE MODEL...

This is the figure that `progsmith train --validate-on SOURCE` reports, for a model of any release.
"""

import argparse
import tempfile
from pathlib import Path

from progsmith import Corpus, Model, Settings, build_corpus
from progsmith.languages import get_language
from progsmith.tokens.selection import PROGRAM_TOKENS
from progsmith.tokens.source_tokens import targets_per_source_token
from progsmith.tokens.store import write_store
from progsmith.training import pick_device
from progsmith.training.batches import Batches
from progsmith.training.plan import plan_training
from progsmith.training.ranks import Ranks
from progsmith.training.trainer import Trainer


def source_loss(model: Model, corpus: Corpus, tokens: int = PROGRAM_TOKENS) -> tuple[float, float]:
    """Give the loss per token and per source token, on the first `tokens` of each program."""
    settings, spec, vocabulary = Settings(device="cpu"), model.network.spec, model.vocabulary
    condense = get_language(corpus.language, settings).condense
    programs = [vocabulary.encode(condense(each.text))[:tokens] for each in corpus.programs()]
    with tempfile.TemporaryDirectory() as folder:
        context = max(spec.context, tokens)
        store = write_store(Path(folder, "tokens.h5"), vocabulary, context, programs, programs)
        recipe = plan_training(store, spec, settings).recipe
        trainer = Trainer(spec, recipe, pick_device("cpu"), Ranks())
        trainer.network.load_state_dict(model.network.state_dict())
        loss = trainer.evaluate(Batches(store, recipe, spec.pointer).validation())
        return loss, loss * targets_per_source_token(store, "validation")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("source", help="a built corpus, or any other source")
    parser.add_argument("models", nargs="+", type=Path)
    parser.add_argument("--tokens", type=int, default=PROGRAM_TOKENS, help="of each program")
    arguments = parser.parse_args()
    print("| Model | Loss per token | Loss per source token |\n|---|---|---|")
    for folder in arguments.models:
        model = Model.load(folder)
        corpus = build_corpus(arguments.source, Settings(language=model.language))
        print(
            "| {} | {:.4f} | {:.4f} |".format(folder, *source_loss(model, corpus, arguments.tokens))
        )


if __name__ == "__main__":
    main()
