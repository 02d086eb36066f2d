"""All that a sampling loop is made from, in this process or on a node of a cluster."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from functools import partial

import torch

from progsmith.config import Settings
from progsmith.contracts.proving import PROVERS
from progsmith.languages import Language, get_language
from progsmith.languages.inspection import Inspector, inspect
from progsmith.languages.text.checked import with_check_command
from progsmith.languages.text.parsed import ParsedText
from progsmith.models.bundle import Model
from progsmith.models.pretrained.prompted import PromptedModel
from progsmith.reviewing.inspector import TreeInspector
from progsmith.reviewing.originals import with_ir
from progsmith.reviewing.slices import SlicingInspector
from progsmith.sampling.batch import Batch, length_limit
from progsmith.sampling.filters import Filters
from progsmith.sampling.infilling.batch import InfillingBatch
from progsmith.sampling.infilling.variants import Variation
from progsmith.sampling.loop import SamplingLoop
from progsmith.sampling.pretrained.examples import preamble
from progsmith.sampling.pretrained.loop import PausingLoop
from progsmith.sampling.pretrained.opening import open_batch
from progsmith.sampling.prompts import check_prompt
from progsmith.sampling.review import Reviewer
from progsmith.sampling.running import OpenRunCheck, RunCheck
from progsmith.sampling.steering import FeatureBias, Targets, TargetSearch
from progsmith.tokens.typed import TypedVocabulary

DEFAULT_SLOTS = {"cpu": 256, "cuda": 2048}
_MOST_TOKENS_PER_SLOT = 8192  # on average: with a higher limit there are fewer slots


@dataclass(frozen=True)
class LoopFactory:
    settings: Settings
    count: int | None
    """About how many programs this loop is to give."""
    targets: Targets | None
    open_run_check: OpenRunCheck | None
    prompt_as_typed: str = ""
    variation: Variation | None = None

    @contextmanager
    def open_loop(self, model: Model, device: torch.device) -> Iterator[SamplingLoop]:
        settings, targets, vocabulary = self.settings, self.targets, model.vocabulary
        sampling, language = settings.sampling, get_language(model.language, settings)
        slots, network = self.slots(model, device.type), model.network
        originals = {each.ir for each in self.variation.originals} if self.variation else ()
        copied = targets.functions if targets else ()
        filters = Filters(language, model.novelty, sampling, copied, originals)
        is_biased = targets and vocabulary.kind == "typed"
        bias = FeatureBias(vocabulary.labels, slots, sampling.proves) if is_biased else None
        with ExitStack() as stack:
            enter = stack.enter_context
            run_check = enter(self.open_run_check(settings)) if self.open_run_check else None
            reviewer = enter(self._reviewer(language, run_check))
            holes = check_prompt(
                vocabulary, sampling, reviewer, self.prompt_as_typed, network.spec.delimited
            )
            batch: Batch
            if templates := self.variation or holes:
                assert isinstance(vocabulary, TypedVocabulary)
                batch = InfillingBatch(network, vocabulary, sampling, slots, device, templates)
            else:
                batch = Batch(network, vocabulary, sampling, slots, device, bias)
            enter(batch)
            search = None
            if targets:
                search = TargetSearch(targets, sampling, batch, bias, vocabulary, language)
            yield SamplingLoop(batch, reviewer, filters, settings, search, run_check)

    @contextmanager
    def open_pausing_loop(
        self, model: PromptedModel, device: torch.device
    ) -> Iterator[SamplingLoop]:
        settings, language = self.settings, get_language(model.language, self.settings)
        filters = Filters(language, model.novelty, settings.sampling)
        before = partial(preamble, model.examples, language.conventions)
        with ExitStack() as stack:
            enter = stack.enter_context
            run_check = enter(self.open_run_check(settings)) if self.open_run_check else None
            reviewer = enter(self._reviewer(language, run_check, renames=False))
            check_prompt(None, settings.sampling, reviewer, self.prompt_as_typed, delimited=True)
            batch = enter(open_batch(model, language, before, settings, self.count, device))
            yield PausingLoop(batch, reviewer, filters, settings, None, run_check, preamble=before)

    def slots(self, model: Model, device_type: str) -> int:
        sampling, most = self.settings.sampling, DEFAULT_SLOTS[device_type]
        limit = length_limit(model.network, model.vocabulary, sampling)
        room = most * _MOST_TOKENS_PER_SLOT // limit
        return sampling.batch_size or max(min(most, room, 32 + 2 * (self.count or 0)), 1)

    def _reviewer(
        self, language: Language, run_check: RunCheck | None, renames: bool = True
    ) -> Reviewer:
        settings, sampling = self.settings, self.settings.sampling
        prover = PROVERS.get(language.name) if sampling.proves else None
        probes = list(run_check.probes) if run_check and not prover else []
        if self.targets:
            from progsmith.analysis.features.profiles import with_profile

            is_whole = self.targets.need_a_compiler
            probes.append(partial(with_profile, clang=settings.corpus.clang, is_whole=is_whole))
        if self.variation:
            probes.append(partial(with_ir, language=language.name, clang=settings.corpus.clang))
        is_filled = self.variation or sampling.has_holes
        inspector: Inspector = inspect
        if isinstance(language, ParsedText):
            # What a prompt defines is wanted, whether or not the model uses it.
            inspector = (
                SlicingInspector(language) if sampling.tidies and not sampling.prompt else inspect
            )
        elif sampling.tidies or sampling.refuses_flaws or sampling.traits or prover or is_filled:
            is_the_users = is_filled or sampling.prompt
            prove = (prover.prove if is_the_users else prover.prove_draft) if prover else None
            inspector = TreeInspector(sampling, prove, renames)
        checked = with_check_command(language, settings)
        return Reviewer(checked, settings.workers, probes, sampling.compiles, inspector)
