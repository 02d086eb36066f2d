"""From sources to a corpus: one normalised program for each entry point, without duplicates."""

from progsmith.corpus.build import build_corpus
from progsmith.formats.corpus import Corpus, is_corpus
from progsmith.formats.corpus_records import CorpusProgram, FileRecord, RejectionGroup, Summary

__all__ = [
    "Corpus",
    "CorpusProgram",
    "FileRecord",
    "RejectionGroup",
    "Summary",
    "build_corpus",
    "is_corpus",
]
