"""Whisper's encoder in int8 on ONNX Runtime, merging redundant states as it goes.

Neighbouring states, 20 ms apart, are often nearly the same. Averaging the most alike pairs after the first third of
the layers shortens the sequence for the rest of the encoder, and for every step of the decoder and the alignment.
The idea is token merging (Bolya et al., 2023), kept to neighbours so that each state still has a time.
"""

import math
from pathlib import Path

import numpy as np
import onnxruntime
from numpy.typing import NDArray

ENCODER_FOLDER = "encoder"
STATES = 1500
KEPT = {1 / 3: 750}  # after this share of the layers, so many states

Matrix = NDArray[np.float32]


class FastEncoder:
    def __init__(self, folder: Path, threads: int) -> None:
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = threads
        options.add_session_config_entry("session.force_spinning_stop", "1")  # the next stage needs the cores
        options.enable_cpu_mem_arena = False  # or else each stage would keep an arena of its own
        files = sorted((folder / ENCODER_FOLDER).glob("*.onnx"))
        self._stages = [onnxruntime.InferenceSession(file, options, ["CPUExecutionProvider"]) for file in files]

    def __call__(self, spectrogram: Matrix) -> tuple[Matrix, NDArray[np.int64]]:
        """States [state, width], and the 20 ms step at which each begins."""
        kept = {math.ceil(share * (len(self._stages) - 1)): count for share, count in KEPT.items()}
        states, steps = spectrogram, np.arange(STATES)
        for depth, stage in enumerate(self._stages):
            states, steps = merged(stage.run(None, {"input": states[None]})[0][0], steps, kept.get(depth, STATES))
        return states, steps


def merged(states: Matrix, steps: NDArray[np.int64], kept: int) -> tuple[Matrix, NDArray[np.int64]]:
    """In rounds, join neighbours whose merger costs less than those on either side (Ward's criterion)."""
    while len(states) > kept:
        sizes = np.diff(steps, append=STATES).astype(np.float32)
        unit = states - states.mean(axis=0)
        unit /= np.linalg.norm(unit, axis=1, keepdims=True) + 1e-9
        distance = 1 - np.einsum("ij,ij->i", unit[:-1], unit[1:])
        cost = distance * sizes[:-1] * sizes[1:] / (sizes[:-1] + sizes[1:])
        beside = np.pad(cost, 1, constant_values=np.inf)
        pairs = np.flatnonzero((cost < beside[:-2]) & (cost <= beside[2:]))
        pairs = pairs[np.argsort(cost[pairs])[: min(len(states) - kept, max(len(pairs) * 2 // 3, 1))]]
        share = (sizes[pairs] / (sizes[pairs] + sizes[pairs + 1]))[:, None]
        states[pairs] = states[pairs] * share + states[pairs + 1] * (1 - share)
        states, steps = np.delete(states, pairs + 1, axis=0), np.delete(steps, pairs + 1)
    return states, steps
