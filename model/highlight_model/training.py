"""Fits the network: AntPivot's two losses (equations 11 and 12), NewsNet's ranking loss, and the extra heads."""

import io
from collections import defaultdict
from collections.abc import Callable, Sequence
from copy import deepcopy
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import torch
from rich.progress import Progress
from torch import Tensor
from torch.nn import functional
from torch.optim import swa_utils

from highlight_model.augmentation import WindowSampler
from highlight_model.cache import cache_folder, fingerprint, write_whole
from highlight_model.calibration import Calibration
from highlight_model.examples import Example, example
from highlight_model.features import Inputs, network_inputs
from highlight_model.labels import LabelledRecord
from highlight_model.network import Head, PivotTransformer, Sizes
from highlight_model.text import SentenceEncoder
from highlight_model.vocabulary import Vocabulary
from highlight_model.weights import Weights
from highlight_model.windowing import FINAL_BLOCKS

LOSS_WEIGHTS = {
    Head.HIGHLIGHT: 0.5,  # the paper's lambda
    Head.BOUNDARY: 1.0,
    Head.NEAR_BOUNDARY: 0.3,
    Head.CHAPTER: 0.3,
    Head.ADVERT: 0.3,
    Head.SUMMARY: 0.1,
    Head.TEASER: 0.0,  # fitted apart
}
CHECKPOINT_STEPS = 100
TEXT_NOISE = 0.1
NO_TEXT = 0.2
USUAL_LOG_ODDS = (-4.0, -2.4, -5.0, -4.0, -1.6)  # from BOUNDARY to SUMMARY, to start from


@dataclass(frozen=True)
class Schedule:
    steps: int = 1600  # more learns the training shows better, and other shows worse
    utterances_per_step: int = 1536
    learning_rate: float = 3e-3
    weight_decay: float = 0.1
    ranking_weight: float = 0.5
    seed: int = 0


def ranking_loss(logits: Tensor, wanted: Tensor) -> Tensor:
    """A chapter's start is also a highlight's, so the finer head should be the surer one there."""
    excess = (logits[..., Head.CHAPTER] - logits[..., Head.BOUNDARY].detach()).sigmoid()
    return (excess * (wanted[..., Head.BOUNDARY] == 1)).mean()


def loss(logits: Tensor, wanted: Tensor, ranking_weight: float) -> Tensor:
    errors = functional.binary_cross_entropy_with_logits(logits, wanted.nan_to_num(), reduction="none")
    weights = torch.tensor([LOSS_WEIGHTS[head] for head in Head])
    return (errors * weights * ~wanted.isnan()).sum(-1).mean() + ranking_weight * ranking_loss(logits, wanted)


def fit(
    network: PivotTransformer,
    examples: Sequence[Example],
    schedule: Schedule,
    checkpoint: Path | None = None,
    on_step: Callable[[int], None] = lambda done: None,
) -> None:
    """Train in place. The network ends with a moving average of its weights."""
    sampler = WindowSampler(examples, schedule.seed)
    # Sources differ in how finely they were labelled. A bias for each soaks that up, and is then thrown away.
    source_bias = torch.zeros(len(sampler.sources), len(Head), requires_grad=True)
    biased = torch.tensor([head not in (Head.HIGHLIGHT, Head.ADVERT) for head in Head])
    groups = [
        {"params": [p for p in network.parameters() if p.ndim > 1], "weight_decay": schedule.weight_decay},
        {"params": [source_bias, *(p for p in network.parameters() if p.ndim == 1)], "weight_decay": 0.0},
    ]
    optimizer = torch.optim.AdamW(groups, fused=True)
    rate = torch.optim.lr_scheduler.OneCycleLR(
        optimizer, schedule.learning_rate, schedule.steps + 1, pct_start=0.1, final_div_factor=0.5
    )
    decay = max(1 - 6 / schedule.steps, 0)
    average = swa_utils.AveragedModel(network, avg_fn=lambda mean, new, _: new.lerp(mean, decay))
    parts: list[Any] = [network, average, optimizer, rate]
    if checkpoint and checkpoint.exists():
        *states, source_bias.data = torch.load(checkpoint)
        for part, state in zip(parts, states, strict=True):
            part.load_state_dict(state)
    size = FINAL_BLOCKS * network.sizes.block
    network.train()
    for step in range(rate.last_epoch, schedule.steps):
        if checkpoint and step % CHECKPOINT_STEPS == 0:
            torch.save([*(part.state_dict() for part in parts), source_bias.data], content := io.BytesIO())
            write_whole(checkpoint, content.getvalue())
        torch.manual_seed(schedule.seed * schedule.steps + step)
        windows = sampler.batch(step, schedule.utterances_per_step, size // 4, size)
        logits = network(_blur_text(network_inputs([window.rows for window in windows])))
        wanted = np.full(logits.shape, np.nan, np.float32)
        for padded, window in zip(wanted, windows, strict=True):
            padded[: len(window)] = window.targets
        bias = (source_bias - source_bias.mean(0))[[sampler.sources.index(w.source) for w in windows]]
        error = loss(logits + (bias * biased)[:, None], torch.from_numpy(wanted), schedule.ranking_weight)
        optimizer.zero_grad()
        torch.autograd.backward(error)
        torch.nn.utils.clip_grad_norm_(network.parameters(), 0.5)
        optimizer.step()
        rate.step()
        average.update_parameters(network)
        on_step(step + 1)
    network.load_state_dict(average.module.state_dict())
    network.eval()
    teased = [
        e[at : at + size] for e in examples if (e.targets[:, Head.TEASER] == 1).any() for at in range(0, len(e), size)
    ]
    if teased:
        network.teaser.fit((network_inputs([e.rows]), torch.from_numpy(e.targets[:, Head.TEASER])) for e in teased)


def _blur_text(inputs: Inputs) -> Inputs:
    """Hide which show this is: swap the windows' mean vectors, add noise, and drop some windows' vectors."""
    text, windows = inputs.text, len(inputs.text)
    means = text.sum(1, keepdim=True) / inputs.mask.sum(1)[:, None, None]
    text = text + (means.roll(1, 0) - means) * torch.rand(windows, 1, 1) + (torch.rand_like(text) - 0.5) * TEXT_NOISE
    return inputs._replace(text=text * (torch.rand(windows, 1, 1) > NO_TEXT))


def train(
    records: Sequence[LabelledRecord],
    encoder: SentenceEncoder,
    schedule: Schedule,
    start: Weights | None = None,
    progress: Progress | None = None,
) -> Weights:
    """New weights, from scratch or from a copy of `start`. An interrupted run resumes."""
    progress = progress or Progress(disable=True)
    weights = deepcopy(start) if start else untrained(records, schedule.seed)
    examples = [
        example(record, encoder.cached([line.text for line in record.utterances]), weights.vocabulary)
        for record in progress.track(records, description="Embedding")
    ]
    task = progress.add_task("Training", total=schedule.steps)
    run = fingerprint(weights.hash, repr(schedule), *(record.model_dump_json() for record in records))
    checkpoint = cache_folder() / f"training-{run}.pt"
    fit(weights.network, examples, schedule, checkpoint, lambda done: progress.update(task, completed=done))
    checkpoint.unlink(missing_ok=True)
    return replace(weights)  # a new object, since the old one has cached its hash


def untrained(records: Sequence[LabelledRecord], seed: int = 0) -> Weights:
    texts: dict[str, list[str]] = defaultdict(list)
    for record in records:
        texts[record.source] += [line.text for line in record.utterances]
    vocabulary = Vocabulary.count(texts)
    torch.manual_seed(seed)
    network = PivotTransformer(Sizes(cues=len(vocabulary.entries)))
    start_at_usual_odds(network)
    return Weights(network.eval(), vocabulary, Calibration())


def start_at_usual_odds(network: PivotTransformer) -> None:
    network.heads.get_parameter("3.bias").data = torch.tensor(USUAL_LOG_ODDS)
