"""Words of any script, free of the case, punctuation and hesitations on which recognisers differ."""

import unicodedata
from collections.abc import Iterable

import regex

UNSPACED = r"\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}"
_RUN = regex.compile(r"[\p{L}\p{M}\p{N}]+(?:'\p{L}+)*")
_WORD = regex.compile(rf"[{UNSPACED}]\p{{M}}*|[^\s{UNSPACED}]+")
_UNSPACED = regex.compile(rf"[{UNSPACED}]")
_TIGHT = regex.compile(rf"[{UNSPACED}\u3000-\u303f\u30fc\uff00-\uff65]")
_SENTENCE_END = regex.compile(
    r"(?<!\b(?:Mr|Mrs|Ms|Dr|Prof|St|vs|e\.g|i\.e))\p{Sentence_Terminal}[\p{Pe}\p{Pf}\"']*\s*$"
)
_SPELLED = regex.compile(rf"\s*(?:[{UNSPACED}][^\w\s]{{0,8}}|[^\s{UNSPACED}]{{1,100}})")
_HESITATIONS = frozenset({"uh", "um", "uhm", "erm", "mm", "hmm", "mhm", "呃", "嗯"})


def plain(text: str) -> str:
    """The text as the model reads it."""
    folded = unicodedata.normalize("NFKC", text).replace("’", "'").lower()
    return " ".join(run for run in _RUN.findall(folded) if run not in _HESITATIONS)


def words(text: str) -> list[str]:
    """Plain words. In a script without spaces, each character counts as one."""
    return _WORD.findall(plain(text))


def spelled(text: str) -> list[str]:
    """Words as they are written, each with the space before it and its punctuation."""
    return _SPELLED.findall(text)


def is_unspaced(text: str) -> bool:
    """Whether the text is mostly in a script that puts no spaces between words."""
    return not text.isascii() and 3 * len(_UNSPACED.findall(text)) > len(text)


def joined(texts: Iterable[str]) -> str:
    """Running text: with a space between the parts, except inside a script without spaces."""
    parts: list[str] = []
    for text in texts:
        if parts and not (_TIGHT.match(parts[-1][-1:]) and _TIGHT.match(text)):
            parts.append(" ")
        parts.append(text)
    return "".join(parts)


def ends_sentence(text: str) -> bool:
    return bool(_SENTENCE_END.search(text[-12:]))
