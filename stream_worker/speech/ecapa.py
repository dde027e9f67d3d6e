"""A SpeechBrain speaker model. On all audio it would cost more than Whisper, so it hears a few short excerpts."""

import sys
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from huggingface_hub import model_info, snapshot_download
from numpy.typing import NDArray

from highlight_model.cache import converted
from highlight_model.errors import ModelError, summary
from stream_worker.audio import RATE, Samples, wave
from stream_worker.speech.cepstral import Cepstral
from stream_worker.speech.clustering import Prints, cluster

SAME_COSINE = 0.25  # the default threshold of SpeechBrain's own `verify_batch`
EXCERPT = 3 * RATE // 2
GROUP_S = 1.5
SURELY_SAME = 0.6  # of the built-in encoder's own limit
HUB_TIMEOUT_S = 10


class Ecapa:
    def __init__(self, name: str, device: str) -> None:
        self.name = name
        folder = name if Path(name).is_dir() else str(converted("speaker", name, lambda to: _download(name, to)))
        try:
            from speechbrain.inference.classifiers import EncoderClassifier

            self._model = EncoderClassifier.from_hparams(
                folder,
                overrides={"pretrained_path": folder},  # the published file names the hub here
                overrides_must_match=False,
                run_opts={"device": "cuda:0" if device == "cuda" else "cpu"},
            )
        except Exception as error:  # SpeechBrain runs the folder's YAML, and torchaudio fails with OSError
            raise ModelError(f"cannot load the speaker model {name!r}: {summary(error)}") from error
        finally:
            _forget_redirects()

    def embed(self, phrases: Sequence[Samples]) -> Prints:
        """Phrases that surely share a voice share one excerpt, from the longest of them."""
        import torch

        cepstral = Cepstral()
        rough = cepstral.embed(phrases)
        groups = cepstral.mismatch(rough, cluster(cepstral, None, rough, GROUP_S, SURELY_SAME)).argmin(axis=1)
        numbers, groups = np.unique(groups, return_inverse=True)
        longest_first = np.argsort(-rough.seconds)
        excerpts = [
            np.concatenate([phrases[at] for at in longest_first if groups[at] == n]) for n in range(len(numbers))
        ]
        halved = torch.cpu._is_avx512_bf16_supported()  # twice as quick where it is native, and slower elsewhere
        with torch.inference_mode(), torch.autocast("cpu", torch.bfloat16, enabled=halved):
            batch = torch.from_numpy(wave(np.stack([np.resize(excerpt, EXCERPT) for excerpt in excerpts])))
            vectors = torch.nn.functional.normalize(self._model.encode_batch(batch)[:, 0].float(), dim=1).cpu().numpy()
        return Prints(vectors[groups], rough.seconds)

    def mismatch(self, ours: Prints, theirs: Prints) -> NDArray[np.float64]:
        a, b = (side.vectors / np.linalg.norm(side.vectors, axis=1, keepdims=True) for side in (ours, theirs))
        return np.asarray((1 - a @ b.T) / (1 - SAME_COSINE), np.float64)


def _forget_redirects() -> None:
    """SpeechBrain leaves stand-ins for its old modules, which throw at any code that looks through `sys.modules`."""
    for name, module in list(sys.modules.items()):
        if type(module).__module__ == "speechbrain.utils.importutils":
            del sys.modules[name]


def _download(name: str, target: Path) -> None:
    model_info(name, timeout=HUB_TIMEOUT_S)  # the download has no time-out, and a closed network tries it at each start
    snapshot_download(name, local_dir=target, allow_patterns=["*.yaml", "*.ckpt", "*.txt"])
