"""Runs the network over windows whose blocks sit at absolute utterance positions."""

import numpy as np
import torch
from numpy.typing import NDArray

from highlight_model.features import Rows, network_inputs
from highlight_model.network import Head, PivotTransformer

LIVE_BLOCKS = 4
FINAL_BLOCKS = 8
FINAL_MARGIN_BLOCKS = 2  # of context on each side, whose own scores come from the neighbouring window
BATCH = 16

Logits = NDArray[np.float32]  # [utterance, Head]


def live_window_start(count: int, block: int) -> int:
    """The first utterance of the last LIVE_BLOCKS blocks, of which the newest may be partly filled."""
    return max((count - 1) // block + 1 - LIVE_BLOCKS, 0) * block


@torch.inference_mode()
def score_windows(network: PivotTransformer, windows: list[Rows]) -> list[Logits]:
    scored = []
    for at in range(0, len(windows), BATCH):
        batch = windows[at : at + BATCH]
        logits = network(network_inputs(batch)).numpy()
        scored += [window[: len(rows)] for window, rows in zip(logits, batch, strict=True)]
    return scored


def score_live(network: PivotTransformer, window: Rows) -> Logits:
    """On one thread: a second gains nothing on so little, and spins on a core that other work needs."""
    threads = torch.get_num_threads()
    torch.set_num_threads(1)
    try:
        return score_windows(network, [window])[0]
    finally:
        torch.set_num_threads(threads)


def score_record(network: PivotTransformer, rows: Rows) -> Logits:
    """Score each utterance with context on both sides. The cost is linear in the record's length."""
    margin = FINAL_MARGIN_BLOCKS * network.sizes.block
    hop = FINAL_BLOCKS * network.sizes.block - 2 * margin
    starts = range(0, len(rows), hop)
    scored = score_windows(network, [rows[max(at - margin, 0) : at + hop + margin] for at in starts])
    middles = [window[min(at, margin) :][:hop] for at, window in zip(starts, scored, strict=True)]
    return np.concatenate([np.zeros((0, len(Head)), np.float32), *middles])
