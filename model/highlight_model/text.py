"""Sentence vectors: a sentence-transformers model, converted once and run in int8 by CTranslate2.

CTranslate2 scales each token on its own, so the rest of a batch changes a vector only by rounding.
"""

import io
import math
import tempfile
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from itertools import chain, pairwise
from pathlib import Path

import ctranslate2
import numpy as np
from numpy.typing import NDArray
from tokenizers import Tokenizer

from highlight_model.cache import cache_folder, converted, fingerprint, write_whole
from highlight_model.threads import usable_cores
from highlight_model.utterance import TEXT_WIDTH
from highlight_model.words import plain

TEXT_MODEL = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"
MAX_TOKENS = 64
BATCH = 24


class SentenceEncoder:
    def __init__(self, name: str = TEXT_MODEL, *, threads: int = 0, device: str = "cpu") -> None:
        self.name = name
        folder = converted("text", name, lambda target: _convert(name, target))
        self._tokenizer = Tokenizer.from_file(str(folder / "tokenizer.json"))
        self._tokenizer.no_padding()
        self._tokenizer.enable_truncation(MAX_TOKENS)
        self._on_cpu = device == "cpu"
        # Batches are small, and threads that share one only slow it down.
        lanes = (threads or usable_cores()) if self._on_cpu else 1
        self._model = ctranslate2.Encoder(
            str(folder), device, compute_type="int8", intra_threads=1, inter_threads=lanes
        )
        self._pool = ThreadPoolExecutor(lanes)

    def __call__(self, texts: Sequence[str]) -> NDArray[np.float16]:
        """One unit vector for each text, in half precision, as it is stored."""
        cleaned = [plain(text) for text in texts]
        tokens = {text: self._tokenizer.encode(text).ids for text in dict.fromkeys(cleaned)}
        by_length = sorted(tokens, key=lambda text: len(tokens[text]))
        batches = [[tokens[text] for text in by_length[at : at + BATCH]] for at in range(0, len(by_length), BATCH)]
        vectors = dict(zip(by_length, chain(*self._pool.map(self._embed, batches)), strict=True))
        return np.array([vectors[text] for text in cleaned], np.float16).reshape(-1, TEXT_WIDTH)

    def _embed(self, batch: list[list[int]]) -> list[NDArray[np.float32]]:
        states = self._model.forward_batch(batch).last_hidden_state
        if not self._on_cpu:
            states = states.to(ctranslate2.DataType.float32).to_device(ctranslate2.Device.cpu)
        totals = (state[: len(tokens)].sum(axis=0) for tokens, state in zip(batch, np.asarray(states), strict=True))
        return [total / np.linalg.norm(total) for total in totals]

    def pieces(self, run: str) -> list[str]:
        """Text of a script without spaces, cut into the tokenizer's word-like pieces."""
        edges = sorted({end for _, end in self._tokenizer.encode(run, add_special_tokens=False).offsets})
        return [run[start:end] for start, end in pairwise([0, *edges])]

    def rarity(self, word: str) -> float:
        """From 0 for the commonest words of any language to 1. The tokenizer numbers pieces by frequency."""
        ids = self._tokenizer.encode(word, add_special_tokens=False).ids
        return min(max(math.log10(sum(ids) + 1) - 3.2, 0) / 1.3, 1)

    def cached(self, texts: Sequence[str]) -> NDArray[np.float16]:
        """The same, kept on disk: training reads each record many times."""
        path = cache_folder() / "vectors" / f"{fingerprint(self.name, *texts)}.npy"
        if not path.exists():
            np.save(content := io.BytesIO(), self(texts))
            write_whole(path, content.getvalue())
        return np.asarray(np.load(path), np.float16)


def _convert(name: str, target: Path) -> None:
    from sentence_transformers import SentenceTransformer

    with tempfile.TemporaryDirectory() as original:
        SentenceTransformer(name, device="cpu").save(original, create_model_card=False)
        converter = ctranslate2.converters.TransformersConverter(original, copy_files=["tokenizer.json"])
        converter.convert(str(target), quantization="int8")
