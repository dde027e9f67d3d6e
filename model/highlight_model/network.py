"""The Pivot Transformer of AntPivot (Zhao et al., 2022), section 3. Equation numbers are the paper's.

Departures:
- Blocks have a fixed size, not the square root of the length, so that a live window can slide.
- The semantic input adds cue words and cohesion measures to the sentence vector.
- The boundary head marks the first utterance of a segment; the one before it is then an end.
- More heads: chapters (NewsNet, Wu et al., 2023), nearness to a boundary, adverts, and salience.
"""

from dataclasses import dataclass
from enum import IntEnum

import torch
from torch import Tensor, nn
from torch.nn import functional

from highlight_model.features import CONTEXT_WIDTH, SPEAKER_IDS, Inputs
from highlight_model.salience import TeaserHead
from highlight_model.utterance import PATTERN_SIZE, TEXT_WIDTH


class Head(IntEnum):
    """The columns of the output. All are log-odds."""

    HIGHLIGHT = 0
    BOUNDARY = 1
    NEAR_BOUNDARY = 2
    CHAPTER = 3
    ADVERT = 4
    SUMMARY = 5
    TEASER = 6


@dataclass(frozen=True)
class Sizes:
    cues: int
    width: int = 96
    heads: int = 4
    loops: int = 2
    block: int = 16
    dropout: float = 0.15


class Embedding(nn.Module):
    """Section 3.2: semantic + speaker + pattern."""

    def __init__(self, sizes: Sizes) -> None:
        super().__init__()
        self.text = nn.Linear(TEXT_WIDTH, sizes.width)
        self.cues = nn.EmbeddingBag(sizes.cues + 1, sizes.width // 3, mode="sum", padding_idx=0)
        self.cue_width = nn.Linear(sizes.width // 3, sizes.width, bias=False)
        self.context = nn.Linear(CONTEXT_WIDTH, sizes.width, bias=False)
        self.speaker = nn.Embedding(SPEAKER_IDS, sizes.width, padding_idx=0)
        self.pattern = nn.Linear(PATTERN_SIZE, sizes.width, bias=False)
        nn.init.normal_(self.cues.weight, std=0.02)
        nn.init.zeros_(self.speaker.weight)
        nn.init.zeros_(self.pattern.weight)  # and it stays zero until it is trained on audio

    def forward(self, inputs: Inputs) -> Tensor:
        cues = self.cues(inputs.cues.flatten(0, 1)).unflatten(0, inputs.mask.shape)
        semantic = self.text(4 * inputs.text) + self.cue_width(cues) + self.context(inputs.context)
        total: Tensor = semantic + self.speaker(inputs.speaker) + self.pattern(inputs.pattern)
        return total


class BiGRU(nn.Module):
    """Equation 2. The backward direction starts at each window's own end, so padding changes nothing."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.onward = nn.GRU(width, width // 2, batch_first=True)
        self.backward = nn.GRU(width, width // 2, batch_first=True)

    def forward(self, elements: Tensor, mask: Tensor) -> tuple[Tensor, Tensor]:
        windows = torch.arange(len(mask))[:, None]
        reverse = (mask.sum(1, keepdim=True) - 1 - torch.arange(mask.shape[1])).clamp(min=0)
        onward = self.onward(elements)[0]
        backward = self.backward(elements[windows, reverse])[0][windows, reverse]
        final = torch.cat([onward[windows, reverse[:, :1]], backward[:, :1]], -1)
        return final, torch.cat([onward, backward], -1)


class Attention(nn.Module):
    """The paper's MHA: a pre-norm Transformer layer over [sequence, position, width]."""

    def __init__(self, sizes: Sizes) -> None:
        super().__init__()
        width = sizes.width
        self.heads = sizes.heads
        self.project = nn.Sequential(nn.LayerNorm(width), nn.Linear(width, 3 * width))
        self.merge = nn.Linear(width, width)
        self.feed = nn.Sequential(nn.LayerNorm(width), nn.Linear(width, width), nn.ReLU(), nn.Linear(width, width))

    def forward(self, states: Tensor, mask: Tensor) -> Tensor:
        query, key, value = self.project(states).unflatten(-1, (3, self.heads, -1)).permute(2, 0, 3, 1, 4)
        mixed = functional.scaled_dot_product_attention(query, key, value, mask[:, None, None])
        states = states.add(self.merge(mixed.transpose(1, 2).flatten(2)))
        return states.add(self.feed(states))


class Gate(nn.Module):
    """Equation 10: weigh each element from a global, a local and its own view, then pool each block."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.whole, self.local, self.own = (nn.Linear(width, width // 2) for _ in range(3))
        self.weigh = nn.Linear(width // 2, 1)

    def forward(self, whole: Tensor, local: Tensor, blocks: Tensor, mask: Tensor) -> tuple[Tensor, Tensor]:
        hidden = self.whole(whole)[:, None] + self.local(local) + self.own(blocks)
        weights = self.weigh(hidden.relu()).squeeze(-1)
        shares = weights.masked_fill(~mask, -1e9).softmax(-1)
        return weights, (shares[..., None] * blocks).sum(2)


class Loop(nn.Module):
    """Equations 5 to 7, on blocks [window, block, element, width] and pivots [window, block, width]."""

    def __init__(self, sizes: Sizes, last: bool) -> None:
        super().__init__()
        self.inside = Attention(sizes)
        self.gate = Gate(sizes.width)
        self.across = None if last else Attention(sizes)  # nothing reads the last loop's pivots

    def forward(self, blocks: Tensor, pivots: Tensor, mask: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        together = torch.cat([pivots[:, :, None], blocks], 2)
        visible = functional.pad(mask, (1, 0), value=True)
        together = self.inside(together.flatten(0, 1), visible.flatten(0, 1)).view_as(together)
        local, blocks = together[:, :, :1], together[:, :, 1:]
        whole = (blocks * mask[..., None]).sum((1, 2)) / mask.sum((1, 2))[:, None]
        weights, pooled = self.gate(whole[:, None], local, blocks, mask)
        if self.across is not None:
            pivots = self.across(pooled + local[:, :, 0], mask.any(2))
        return blocks, pivots, weights


class PivotTransformer(nn.Module):
    def __init__(self, sizes: Sizes) -> None:
        super().__init__()
        self.sizes = sizes
        width = sizes.width
        self.embed = Embedding(sizes)
        self.drop = nn.Dropout(sizes.dropout)
        self.recur = BiGRU(width)
        self.neighbours = nn.Conv1d(width, width, sizes.block // 2 + 1, padding="same", groups=width)
        self.gate = Gate(width)
        self.loops = nn.ModuleList(Loop(sizes, last=n == sizes.loops - 1) for n in range(sizes.loops))
        self.heads = nn.Sequential(
            nn.LayerNorm(width), nn.Linear(width, width), nn.ReLU(), nn.Linear(width, len(Head) - 2)
        )
        self.teaser = TeaserHead()
        self.shifts: tuple[int, ...] = (0, sizes.block // 2)

    def forward(self, inputs: Inputs) -> Tensor:
        """[window, utterance, Head]"""
        embedded = self.drop(self.embed(inputs))
        final, recurred = self.recur(embedded, inputs.mask)
        elements = (recurred + embedded / 2) * inputs.mask[..., None]
        states, confidence = self.relate(final, elements, inputs.mask)
        heads = self.heads(self.drop(states)).mean(0)
        return torch.cat([confidence.logit(1e-5)[..., None], heads, self.teaser(inputs)[..., None]], -1)

    def relate(self, final: Tensor, elements: Tensor, mask: Tensor) -> tuple[Tensor, Tensor]:
        """Equations 3 to 9: the states of the plain and the shifted pass, and their mean confidence."""
        local = self.neighbours(elements.transpose(1, 2)).transpose(1, 2)
        blocks, local, visible = (self._blocks(part) for part in (elements, local, mask[..., None]))
        visible = visible.squeeze(-1)
        weights, pivots = self.gate(final.repeat(len(self.shifts), 1, 1), local, blocks, visible)
        confidence = weights.sigmoid()
        for loop in self.loops:
            blocks, pivots, weights = loop(blocks, pivots, visible)
            confidence = confidence + weights.sigmoid()
        confidence = self._sequences(confidence, mask.shape[1]).mean(0) / (len(self.loops) + 1)
        return self._sequences(blocks, mask.shape[1]), confidence

    def _blocks(self, sequences: Tensor) -> Tensor:
        """Each shifted copy of the windows, stacked on the batch axis and cut into blocks."""
        block, spare = self.sizes.block, max(self.shifts)
        spare += -(sequences.shape[1] + spare) % block
        copies = [functional.pad(sequences, (0, 0, shift, spare - shift)) for shift in self.shifts]
        return torch.cat(copies).reshape(len(copies) * len(sequences), -1, block, sequences.shape[2])

    def _sequences(self, blocks: Tensor, length: int) -> Tensor:
        """The inverse: [shift, window, utterance, ...]."""
        copies = blocks.flatten(1, 2).chunk(len(self.shifts))
        return torch.stack([copy[:, at : at + length] for copy, at in zip(copies, self.shifts, strict=True)])
