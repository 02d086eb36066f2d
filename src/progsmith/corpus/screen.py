"""What must stay out of a corpus: secrets, and files under licences that were not chosen."""

from collections.abc import Callable
from dataclasses import replace
from functools import lru_cache

from progsmith.config import CorpusSettings
from progsmith.corpus.secrets import find_secret
from progsmith.corpus.spdx import LicenceChoice
from progsmith.corpus.units import SOURCE_ROOT
from progsmith.corpus.writer import Mined
from progsmith.formats.corpus_records import UNKNOWN_LICENCE
from progsmith.languages.protocol import Rejection, Unit


class Screen:
    def __init__(self, settings: CorpusSettings) -> None:
        self._choice = LicenceChoice(settings.licences)
        self._drops_secrets = settings.drop_secrets
        self._secret_in_header = lru_cache(maxsize=256)(find_secret)

    def objection(self, text: str, licence: str | None) -> Rejection | None:
        if not self._choice.allows(licence):
            return _wrong_licence(licence)
        if self._drops_secrets and (secret := find_secret(text)):
            return Rejection("holds a secret", secret)
        return None

    def without_dropped_headers(
        self, unit: Unit, licence_of: Callable[[str, str], str | None]
    ) -> Unit:
        """They are left empty, so that a file that does not need them still compiles."""
        headers = dict(unit.headers)
        for place, text in headers.items():
            root, _, name = place.partition("/")
            # The user's own folders of headers are not the corpus's to judge by licence.
            is_judged = root == SOURCE_ROOT and self._choice.is_limited
            is_barred = is_judged and not self._choice.allows(licence_of(name, text))
            if is_barred or (self._drops_secrets and self._secret_in_header(text)):
                headers[place] = ""
        return replace(unit, headers=headers)

    def licensed(self, file: Mined) -> Mined:
        """A file of a built corpus, dropped unless its licence is allowed."""
        record = file.record
        if record.outcome == "skipped" or self._choice.allows(record.licence):
            return file
        rejections = (_wrong_licence(record.licence),)
        return Mined(
            replace(record, outcome="rejected", rejections=rejections, repairs=(), duplicates=0)
        )


def _wrong_licence(licence: str | None) -> Rejection:
    return Rejection("licence not chosen", licence or UNKNOWN_LICENCE)
