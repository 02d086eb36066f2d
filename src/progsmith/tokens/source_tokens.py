"""Relates a vocabulary's tokens to those of the source, so that losses can be compared."""

from progsmith.formats.token_store import reading
from progsmith.syntax.lexer import lex
from progsmith.tokens.store import TokenStore

ENOUGH_TOKENS = 1 << 19


def targets_per_source_token(store: TokenStore, split: str) -> float:
    """Count the tokens that a network predicts for each lexical token of a split's text.

    A loss per token times this is a loss per source token. A large split is judged by its start.
    """
    tokens = lexemes = 0
    for ids in store.programs([split]):
        tokens += len(ids)
        lexemes += len(lex(store.vocabulary.decode(ids)))
        if tokens >= ENOUGH_TOKENS:
            break
    else:
        with reading(store.path) as file:  # The id that opens a row is not predicted.
            tokens = int(file[split].attrs["tokens"])
    return tokens / max(lexemes, 1)
