"""Says what is wrong with a prompt, before any time is spent on it."""

import logging
import re

from progsmith.config import SamplingSettings, Settings
from progsmith.errors import SamplingError
from progsmith.languages import Language
from progsmith.languages.inspection import Review
from progsmith.languages.prompts import expand_prompt, lost_from_prompt
from progsmith.languages.protocol import Problem
from progsmith.languages.text.checked import Refusal
from progsmith.sampling.review import Reviewer
from progsmith.sampling.stop_pairs import StopPairs
from progsmith.tokens.vocabulary import Vocabulary

logger = logging.getLogger(__name__)

_WHOLE_PROGRAMS = {"opencl": "kernel", "java": "class"}  # In C, another function can follow.
_UNDECLARED = re.compile(r"(?:undeclared \w+|unknown type name) '(\w+)'")


def with_expanded_prompt(
    language: Language, vocabulary: Vocabulary, settings: Settings
) -> SamplingSettings:
    sampling = settings.sampling
    if _is_emitted_as_typed(vocabulary, sampling):
        return sampling
    prompt = expand_prompt(language, sampling.prompt, settings.corpus)
    return sampling if prompt == sampling.prompt else sampling.model_copy(update={"prompt": prompt})


def warn_about_prompt(
    language: Language, vocabulary: Vocabulary, settings: SamplingSettings
) -> None:
    if not _is_emitted_as_typed(vocabulary, settings):
        for remark in lost_from_prompt(language, settings.prompt):
            logger.warning("%s", remark)


def _is_emitted_as_typed(vocabulary: Vocabulary, settings: SamplingSettings) -> bool:
    if vocabulary.kind.startswith("typed") or not settings.verbatim:
        return False
    return not (settings.guided and "#" in settings.prompt)  # The filters refuse directives.


def check_prompt(
    vocabulary: Vocabulary, settings: SamplingSettings, reviewer: Reviewer, *, delimited: bool
) -> None:
    """Raise if the prompt or the stop tokens cannot work, or if the compiler does not.

    `delimited` is false for a model of a stream, which goes on after a whole program.
    """
    prompt, language = settings.prompt, reviewer.language
    vocabulary.prompt(settings)
    StopPairs(vocabulary, settings, slots=0)
    [review] = reviewer.submit([prompt])()
    if delimited and settings.compiles and (what := _whole_program(language, review)):
        message = f"the prompt is a whole {what}, which leaves nothing to write"
        if settings.guided:
            raise SamplingError(f"{message}; end it earlier, as before its last `}}`")
        logger.warning("%s", message)
    problem = review.problem
    if not (problem and settings.guided and settings.require_compile) or problem.compiles:
        return
    if _is_final(language, prompt, problem):
        place = prompt[problem.offset :].splitlines()[0][:40]
        raise SamplingError(f"the prompt can never compile: {problem.message}, at `{place}`")


def _whole_program(language: Language, review: Review) -> str | None:
    is_whole = review.entry_points and (review.compiles or isinstance(review.problem, Refusal))
    return _WHOLE_PROGRAMS.get(language.name) if is_whole else None


def _is_final(language: Language, prompt: str, problem: Problem) -> bool:
    """Say whether an error must stay. One in the last statement may go once that is finished."""
    last = len(prompt.rstrip()) - 1
    if name := _UNDECLARED.search(problem.message):
        return problem.offset + len(name[1]) <= last
    return 0 < problem.offset < min(language.statement_start(prompt, len(prompt)), last)
