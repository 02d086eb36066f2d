"""Keeps out of a corpus the secrets, and the files under licences that were not chosen."""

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


class ContentFilter:
    def __init__(self, settings: CorpusSettings) -> None:
        self._choice = LicenceChoice(settings.licences)
        self._drops_secrets = settings.drop_secrets
        self._secret_in_header = lru_cache(maxsize=256)(find_secret)

    def rejection(self, text: str, licence: str | None) -> Rejection | None:
        if not self._choice.allows(licence):
            return _wrong_licence(licence)
        if self._drops_secrets and (secret := find_secret(text)):
            return Rejection("holds a secret", secret)
        return None

    def without_dropped_headers(
        self, unit: Unit, licence_of: Callable[[str, str], str | None]
    ) -> Unit:
        """Empty the headers that must stay out, so that a file that needs none still compiles."""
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
        """Return a file of a built corpus, as rejected unless its licence is allowed."""
        record = file.record
        if record.outcome == "skipped" or self._choice.allows(record.licence):
            return file
        rejections = (_wrong_licence(record.licence),)
        return Mined(
            replace(record, outcome="rejected", rejections=rejections, repairs=(), duplicates=0)
        )


def _wrong_licence(licence: str | None) -> Rejection:
    return Rejection("licence not chosen", licence or UNKNOWN_LICENCE)
