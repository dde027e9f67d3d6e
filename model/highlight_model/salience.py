"""Which sentences a producer would replay as a teaser.

There are only a few hundred of those to learn from. The deep network overfits them, so this head is linear, reads
the inputs directly, and is fitted on its own to convergence.
"""

from collections.abc import Iterable

import torch
from torch import Tensor, nn
from torch.nn import functional

from highlight_model.features import LENGTH, MARKS, USUAL_LENGTH, Inputs
from highlight_model.utterance import TEXT_WIDTH

SPREAD = 2.5  # utterances; a teaser is a passage, so neighbours count
OWN_SHARE = 0.3
GAIN = 1.5  # gives back the spread of scores that smoothing takes away
PENALTY = 5.0


class TeaserHead(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.weight = nn.Parameter(torch.zeros(TEXT_WIDTH + 6), requires_grad=False)
        self.bias = nn.Parameter(torch.tensor(-5.0), requires_grad=False)

    def forward(self, inputs: Inputs) -> Tensor:
        own, mask = _features(inputs) @ self.weight, inputs.mask.float()
        bell = torch.exp(-((torch.arange(-7, 8) / SPREAD) ** 2) / 2)[None, None]
        total, weight = functional.conv1d(torch.cat([own * mask, mask])[:, None], bell, padding=7)[:, 0].chunk(2)
        return GAIN * (OWN_SHARE * own + (1 - OWN_SHARE) * total / weight.clamp(min=1e-6)) + self.bias

    def lean(self, direction: Tensor) -> None:
        """Favour sentence vectors that point this way, by as many log-odds as it is long."""
        self.weight[:TEXT_WIDTH] += direction / GAIN

    def fit(self, windows: Iterable[tuple[Inputs, Tensor]]) -> None:
        """Logistic regression on single windows and their targets, held near the present weights."""
        features, picked = map(
            torch.cat, zip(*((_features(inputs)[0], wanted) for inputs, wanted in windows), strict=True)
        )
        centre = features.mean(0)
        features -= centre
        change = torch.zeros(len(self.weight) + 1, requires_grad=True)
        optimizer = torch.optim.LBFGS([change], max_iter=100, line_search_fn="strong_wolfe")

        def error() -> Tensor:
            optimizer.zero_grad()
            logits = features @ (self.weight + change[1:]) + change[0] - 5
            total = functional.binary_cross_entropy_with_logits(logits, picked, reduction="sum")
            total = total + PENALTY * change[1:].square().sum()
            torch.autograd.backward(total)
            return total

        optimizer.step(error)  # type: ignore[no-untyped-call]
        self.weight.add_(change[1:].detach())
        self.bias.copy_(change[0].detach() - 5 - GAIN * centre @ self.weight)


def _features(inputs: Inputs) -> Tensor:
    """The sentence's meaning, length and final mark, and how central it is to its window."""
    length = inputs.context[..., LENGTH, None] + USUAL_LENGTH
    centrality = inputs.text @ functional.normalize(inputs.text.sum(1), dim=-1)[..., None]
    return torch.cat([inputs.text, 0.3 * length, 0.05 * length**2, 0.3 * inputs.context[..., MARKS], centrality], -1)
