"""Says what is wrong with a prompt, before any time is spent on it."""

import logging
import re
from collections.abc import Sequence

from progsmith.config import SamplingSettings, Settings
from progsmith.config.traits import OF_OPENCL, Trait
from progsmith.errors import SamplingError
from progsmith.languages import Language, is_text
from progsmith.languages.clike.outline import find_functions
from progsmith.languages.inspection import Review
from progsmith.languages.opencl.words import is_kernel
from progsmith.languages.prompts import expand_prompt, lost_from_prompt
from progsmith.languages.protocol import Problem
from progsmith.languages.text.checked import Refusal
from progsmith.languages.unfinished import is_conclusive
from progsmith.reviewing.beginnings import traits_of_beginning
from progsmith.sampling.infilling.prompts import UNKNOWN, PromptWithHoles, read_holes
from progsmith.sampling.review import Reviewer
from progsmith.sampling.stop_pairs import StopPairs
from progsmith.syntax.lexer import lex
from progsmith.syntax.lines import line_in
from progsmith.tidying import LANGUAGES
from progsmith.tokens.typed import TypedVocabulary
from progsmith.tokens.vocabulary import Vocabulary

logger = logging.getLogger(__name__)

_WHOLE_PROGRAMS = {"opencl": "kernel", "java": "class"}  # In C, another function can follow.
_UNDECLARED = re.compile(r"(?:undeclared \w+|unknown type name) '(\w+)'")


def with_expanded_prompt(
    language: Language, vocabulary: Vocabulary | None, settings: Settings
) -> SamplingSettings:
    sampling = settings.sampling
    if _is_emitted_as_typed(vocabulary, sampling):
        return sampling
    prompt = expand_prompt(language, sampling.prompt, settings.corpus)
    return sampling if prompt == sampling.prompt else sampling.model_copy(update={"prompt": prompt})


def warn_about_prompt(
    language: Language, vocabulary: Vocabulary | None, settings: SamplingSettings
) -> None:
    if not _is_emitted_as_typed(vocabulary, settings):
        for remark in lost_from_prompt(language, settings.prompt):
            logger.warning("%s", remark)


def _is_emitted_as_typed(vocabulary: Vocabulary | None, settings: SamplingSettings) -> bool:
    """A pretrained model, or a server with its unknown vocabulary, is told much by a comment."""
    kind = vocabulary.kind if vocabulary else "pretrained"
    if kind.startswith("typed") or not (settings.verbatim or kind == "pretrained"):
        return False
    return not (settings.guided and "#" in settings.prompt)  # The filters refuse directives.


def check_prompt(
    vocabulary: Vocabulary | None,
    settings: SamplingSettings,
    reviewer: Reviewer,
    as_typed: str,
    delimited: bool,
) -> PromptWithHoles | None:
    """Raise if the prompt, the traits or the stop tokens cannot work, or if the compiler does not.

    Give the prompt's holes, if it has any. `delimited` is false for a model of a stream, which goes
    on after a whole program.
    """
    if vocabulary:
        StopPairs(vocabulary, settings, slots=0)
    if holes := vocabulary and _holes(vocabulary, settings, as_typed):
        lexemes = holes.template.filled(holes.stand_ins)[0]
        _check_around_holes(holes, reviewer, as_typed)
    else:
        lexemes = lex(settings.prompt)
        _check_beginning(vocabulary, settings, reviewer, delimited)
    if settings.traits:
        _check_traits(settings, lexemes, reviewer, as_typed)
    return holes or None


def _holes(
    vocabulary: Vocabulary, settings: SamplingSettings, as_typed: str
) -> PromptWithHoles | None:
    if not settings.has_holes:
        return None
    if not isinstance(vocabulary, TypedVocabulary):
        raise SamplingError(
            f"holes need a model of OpenCL or C with typed tokens, and this has {vocabulary.kind}"
        )
    if not settings.guided or settings.like:
        other = "steered" if settings.like else "unguided"
        raise SamplingError(f"holes cannot be filled in {other} sampling")
    return read_holes(vocabulary, settings.prompt, as_typed)


def _check_around_holes(holes: PromptWithHoles, reviewer: Reviewer, as_typed: str) -> None:
    """Refuse an error of the compiler's that no fill has a part in."""
    template = holes.template
    lexemes, places = template.filled(holes.stand_ins)
    [review] = reviewer.submit([text := " ".join(lexemes)])()
    problem = review.problem
    if not problem or problem.compiles or isinstance(problem, Refusal):
        return
    at = len(lex(text[: problem.offset]))
    needed = {UNKNOWN, *(name for hole in template.holes for name in hole.declares)}
    if name := _UNDECLARED.search(problem.message):
        stays = name[1] not in needed
    else:
        is_plain = len(needed) == 1 and all(list(each) == [";"] for each in holes.stand_ins)
        first = len(" ".join(lexemes[: places[0].start]))
        is_early = problem.offset < reviewer.language.statement_start(text, first)
        stays = is_early or (is_plain and template.is_whole)
    if stays and 0 < at < len(lexemes) and not problem.message.startswith("--check"):
        line = line_in(as_typed, lexemes, at)
        raise SamplingError(f"line {line} of the prompt can never compile: {problem.message}")


def _check_traits(
    settings: SamplingSettings, lexemes: Sequence[str], reviewer: Reviewer, as_typed: str
) -> None:
    language = reviewer.language.name
    if language not in LANGUAGES:
        raise SamplingError(f"traits are known of OpenCL and C, and the model is of {language}")
    for trait in OF_OPENCL.intersection(settings.with_traits) if language != "opencl" else ():
        raise SamplingError(f"no program of {language} has the trait {trait}")
    if Trait.IMAGE in settings.with_traits and not settings.has_holes:
        # Only a parameter can be an image.
        for kernel in find_functions([*lexemes, *"}" * lexemes.count("{")]):
            head = lexemes[kernel.start : kernel.body]
            if is_kernel(head) and not any(
                "image" in each or each == "typedef" for each in lexemes
            ):
                line = line_in(as_typed, lexemes, kernel.start)
                raise SamplingError(f"line {line} of the prompt: the kernel takes no image")
    if settings.without_traits and lexemes:
        for trait, at in reviewer.call(traits_of_beginning, language, lexemes).items():
            if trait in settings.without_traits:
                line = line_in(as_typed, lexemes, at)
                raise SamplingError(
                    f"line {line} of the prompt has the trait {trait}, which programs are to lack"
                )


def _check_beginning(
    vocabulary: Vocabulary | None, settings: SamplingSettings, reviewer: Reviewer, delimited: bool
) -> None:
    prompt, language = settings.prompt, reviewer.language
    if vocabulary:
        vocabulary.prompt(settings)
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
    if is_text(language.name) and not is_conclusive(problem, prompt, language.conventions):
        return False
    if name := _UNDECLARED.search(problem.message):
        return problem.offset + len(name[1]) <= last
    return 0 < problem.offset < min(language.statement_start(prompt, len(prompt)), last)
