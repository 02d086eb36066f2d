"""Refuses a prompt that no program could begin with, before any time is spent on it."""

from progsmith.config import SamplingSettings
from progsmith.errors import SamplingError
from progsmith.sampling.balance import Balance
from progsmith.sampling.review import Reviewer
from progsmith.tokens.vocabulary import Vocabulary


def check_prompt(vocabulary: Vocabulary, settings: SamplingSettings, reviewer: Reviewer) -> None:
    """This tries the stop tokens too. Even without a prompt, it shows that the compiler works."""
    prompt = settings.prompt
    vocabulary.prompt(settings)
    Balance(vocabulary, settings, slots=0)
    problem = reviewer.submit([prompt])()[0].problem
    if not (problem and settings.guided and settings.require_compile) or problem.compiles:
        return
    # An error in the last statement may only be due to its being unfinished.
    language, last = reviewer.language, len(prompt.rstrip()) - 1
    if 0 < problem.offset < min(language.statement_start(prompt, len(prompt)), last):
        place = prompt[problem.offset :].splitlines()[0][:40]
        raise SamplingError(f"the prompt can never compile: {problem.message}, at `{place}`")
