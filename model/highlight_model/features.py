"""Utterances as numbers: a row for each, then the network's inputs for a window of rows."""

import math
from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple
from zlib import crc32

import numpy as np
import torch
from numpy.typing import NDArray

from highlight_model.cohesion import COHESION_WIDTH, cohesion
from highlight_model.threads import one_numpy_thread
from highlight_model.utterance import PATTERN_SIZE, TEXT_WIDTH, Utterance
from highlight_model.vocabulary import Vocabulary, cues
from highlight_model.words import is_unspaced, words

MAX_CUES = 56
MAX_TERMS = 24
STEM_LETTERS = 6
SPEAKER_IDS = 4  # unknown, then by share of the window's words: first, second, any other
CONTEXT_WIDTH = COHESION_WIDTH + 12
LENGTH, MARKS = -5, slice(-3, None)  # columns of the context
USUAL_LENGTH = 2.4  # the log of a word count

ROW = np.dtype(
    [
        ("text", np.float16, TEXT_WIDTH),
        ("cues", np.int16, MAX_CUES),
        ("terms", np.uint32, MAX_TERMS),  # hashed stems of the words that carry a subject
        ("rarity", np.float32, MAX_TERMS),
        ("words", np.float32),
        ("marks", np.float32, 3),  # a question, a full stop, a comma
        ("speaker", np.uint32),  # the hashed label, or 0
        ("pattern", np.uint8, PATTERN_SIZE),  # zeros where there was no audio
    ]
)
Rows = NDArray[np.void]


class Inputs(NamedTuple):
    """Each is [window, utterance, ...], padded at the end."""

    text: torch.Tensor
    cues: torch.Tensor
    context: torch.Tensor
    speaker: torch.Tensor
    pattern: torch.Tensor
    mask: torch.Tensor


def feature_rows(utterances: Sequence[Utterance], vectors: NDArray[np.float16], vocabulary: Vocabulary) -> Rows:
    rows = np.zeros(len(utterances), ROW)
    rows["text"] = vectors
    cue_ids, terms, rarity, lengths = rows["cues"], rows["terms"], rows["rarity"], rows["words"]
    for at, utterance in enumerate(utterances):
        sentence = words(utterance.text)
        known = list(filter(None, map(vocabulary.ids.get, cues(sentence))))[:MAX_CUES]
        cue_ids[at, : len(known)] = known
        lengths[at] = len(sentence)
        if is_unspaced(utterance.text):  # a word is about two characters
            sentence = [a + b for a, b in pairwise(sentence)]
            lengths[at] /= 1.75
        weighted = {word[:STEM_LETTERS]: vocabulary.rarity.get(word, 1.0) for word in sentence}
        stems = [stem for stem, weight in weighted.items() if weight > 0.2][:MAX_TERMS]
        terms[at, : len(stems)] = [crc32(stem.encode()) for stem in stems]
        rarity[at, : len(stems)] = [weighted[stem] for stem in stems]
        if utterance.pattern:
            rows["pattern"][at] = np.frombuffer(utterance.pattern, np.uint8)
    endings = [utterance.text.rstrip("\"'”’」) ")[-1:] for utterance in utterances]
    marks = [[bool(last) and last in kind for kind in ("?？", ".。!！", ",，")] for last in endings]
    rows["marks"] = np.reshape(marks, (-1, 3))
    rows["speaker"] = [crc32(u.speaker.encode()) if u.speaker else 0 for u in utterances]
    return rows


@one_numpy_thread
def network_inputs(windows: Sequence[Rows]) -> Inputs:
    shape = (len(windows), max(map(len, windows)))
    text = np.zeros((*shape, TEXT_WIDTH), np.float32)
    cue_ids = np.zeros((*shape, MAX_CUES), np.int64)
    context = np.zeros((*shape, CONTEXT_WIDTH), np.float32)
    speaker = np.zeros(shape, np.int64)
    pattern = np.zeros((*shape, PATTERN_SIZE), np.float32)
    mask = np.zeros(shape, bool)
    for at, rows in enumerate(windows):
        used = np.s_[at, : len(rows)]
        text[used], cue_ids[used], mask[used] = rows["text"], rows["cues"], True
        speaker[used], turns = _turns(rows)
        related = cohesion(text[used], rows["terms"], rows["rarity"], rows["speaker"], rows["words"])
        from_start = np.arange(len(rows))
        edges = [2 / (2 + from_start), 2 / (2 + from_start[::-1])]
        length = np.log1p(rows["words"])
        context[used] = np.column_stack(
            [related, *turns, *edges, length - USUAL_LENGTH, length - length.mean(), rows["marks"]]
        )
        heard = rows["pattern"].any(axis=1)
        if heard.any():  # against the window's own level, so that gain does not matter
            levels = rows["pattern"][heard]
            pattern[used][heard] = (levels - levels.mean(axis=0)) / 20
    return Inputs(*map(torch.from_numpy, (text, cue_ids, context, speaker, pattern, mask)))


def _turns(rows: Rows) -> tuple[NDArray[np.int64], list[NDArray[np.floating]]]:
    """Speaker ids that do not depend on the labels' names, and the shape of the turn-taking."""
    labels, count = rows["speaker"], len(rows)
    known = labels != 0
    same = labels[:, None] == labels
    spoken = same @ rows["words"]
    ranks = np.searchsorted(np.unique(-spoken[known]), -spoken)
    changed = np.append(False, labels[1:] != labels[:-1])
    turn = np.cumsum(changed)
    turn_words = np.bincount(turn, rows["words"])
    last_heard = (np.tril(same, -1) * np.arange(1, count + 1)).max(axis=1)
    away = np.log1p(np.arange(count) - last_heard) / math.log(16)
    previous_words = np.append(0, turn_words)[turn]
    shape = [changed, away, spoken / max(rows["words"].sum(), 1), np.log1p(turn_words[turn]) / 4]
    shape.append(changed * np.log1p(previous_words) / 4)
    return np.minimum(ranks + 1, SPEAKER_IDS - 1) * known, [column * known for column in shape]
