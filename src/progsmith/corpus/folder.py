from progsmith.formats.corpus import MANIFEST, VERSION, Corpus, is_corpus

FORMAT = "progsmith corpus"
__all__ = ["FORMAT", "MANIFEST", "VERSION", "Corpus", "is_corpus"]
