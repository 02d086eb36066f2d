"""Says on which testbeds a campaign runs its tests."""

from dataclasses import dataclass
from random import Random

from progsmith.formats.campaign import Case
from progsmith.fuzz.languages import FuzzedLanguage, fuzzed_language
from progsmith.fuzz.testbeds import Result, Testbed, run_on

PATIENCE = 3
"""A hang counts only if this many times the limit is not enough either."""
_SIZES = "typedef char probe[sizeof(long) == 8 && sizeof(void*) == 8 ? 1 : -1];\n"
_TESTBEDS_PER_COMPILER = 2  # for one test
_FIRST_RUN_SECONDS = 120  # Zig then builds its runtime library.


@dataclass(frozen=True)
class Plan:
    language_name: str
    testbeds: tuple[Testbed, ...]
    sanitizers: tuple[Testbed, ...]
    seconds: float
    """What a compiler may take for one test."""
    seed: int = 0

    @property
    def language(self) -> FuzzedLanguage:
        return fuzzed_language(self.language_name)

    def named(self, name: str) -> Testbed:
        return next(each for each in (*self.testbeds, *self.sanitizers) if each.name == name)

    def some_testbeds(self, random: Random) -> list[Testbed]:
        """A compiler's levels share most faults, so time is better spent on further tests."""
        chosen: list[Testbed] = []
        for compiler in dict.fromkeys(testbed.compiler for testbed in self.testbeds):
            own = [testbed for testbed in self.testbeds if testbed.compiler == compiler]
            chosen += random.sample(own, min(len(own), _TESTBEDS_PER_COMPILER))
        return chosen

    def run(self, testbed: Testbed, case: Case, patience: float = 1) -> Result:
        return run_on(testbed, self.language.files(case), self.seconds * patience)

    def has_other_sizes(self, testbed: Testbed) -> bool:
        probe = self.language.known_good().model_copy(update={"text": _SIZES})
        return self.run(testbed, probe, PATIENCE).kind == "refusal"

    def complaint(self, testbed: Testbed) -> str | None:
        """Say what a testbed does wrong on the program that is known to be good."""
        case = self.language.known_good()
        result = self.run(testbed, case, max(_FIRST_RUN_SECONDS / self.seconds, 1))
        if result.kind == "built" or (result.kind == "ran" and result.behaviour == case.expected):
            return None
        said = result.behaviour if result.kind == "ran" else result.quotation or result.messages
        verb = {"ran": "prints", "refusal": "refuses it", "crash": "crashes", "hang": "hangs"}
        return ": ".join(filter(None, [verb[result.kind], " ".join(said.split())[:300]]))
