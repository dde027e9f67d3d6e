import itertools
import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from highlight_model.decoder import Decoder, Lengths, Scores, decode

seeds = st.integers(0, 2**32 - 1)
limits = st.builds(
    Lengths,
    shortest_s=st.sampled_from([0, 4, 9]),
    longest_s=st.sampled_from([10, 16, math.inf]),
    pause_s=st.sampled_from([1.5, math.inf]),
    typical_s=st.just(8.0),
    stiffness=st.sampled_from([0.0, 1.5]),
)


def random_scores(seed, count):
    random = np.random.default_rng(seed)
    times = np.cumsum(np.column_stack([random.exponential(0.5, count), random.uniform(0.5, 5, count)])).reshape(-1, 2)
    return [Scores(*edges, *random.normal(0.2, 1, 5)) for edges in times]


def all_span_lists(count, first=0):
    yield []
    for start, end in itertools.combinations(range(first, count), 2):
        yield from ([(start, end), *rest] for rest in all_span_lists(count, end + 1))


def total(spans, scores, lengths):
    paused = [at > 0 and s.start_s - scores[at - 1].end_s >= lengths.pause_s for at, s in enumerate(scores)]
    gains = [s.out for s in scores]
    for _, last in spans:
        if last + 1 < len(scores) and not paused[last + 1]:
            gains[last + 1] = scores[last + 1].leave
    for first, last in spans:
        seconds = scores[last].end_s - scores[first].start_s
        if not lengths.shortest_s <= seconds <= lengths.longest_s or any(paused[first + 1 : last + 1]):
            return -math.inf
        gains[first : last + 1] = [scores[first].start, *(s.inside for s in scores[first + 1 : last]), scores[last].end]
        gains[last] += -lengths.stiffness * math.log(seconds / lengths.typical_s) ** 2
    return sum(gains)


@given(seeds, st.integers(0, 9), limits)
def test_equals_brute_force(seed, count, lengths):
    scores = random_scores(seed, count)
    assert decode(scores, lengths) == max(all_span_lists(count), key=lambda spans: total(spans, scores, lengths))


@given(seeds, limits, st.integers(1, 7))
def test_streaming_with_no_horizon_equals_offline(seed, lengths, stride):
    scores, decoder, spans = random_scores(seed, 80), Decoder(lengths), []
    for at in range(0, 80, stride):
        decoder.push(scores[at : at + stride])
        spans += decoder.settle()
        decoder = Decoder(lengths, decoder.trellis)
    assert spans + decoder.finish() == decode(scores, lengths)


@given(seeds, limits, st.integers(0, 6), st.integers(0, 4))
def test_what_is_settled_never_changes_and_is_always_legal(seed, lengths, horizon, ahead):
    scores, decoder, spans, promises = random_scores(seed, 60), Decoder(lengths), [], []
    provisional = random_scores(seed + 1, 60)
    for count in range(1, 61):
        decoder.push([scores[count - 1]])
        guesses = [g._replace(start_s=s.start_s, end_s=s.end_s) for g, s in zip(provisional, scores, strict=True)]
        spans += decoder.settle(max(count - horizon, 0), guesses[count : count + ahead])
        promises.append((count - horizon, list(spans), decoder.trellis.opened))
    spans += decoder.finish()
    assert total(spans, scores, lengths) > -math.inf
    assert all(a[1] < b[0] for a, b in itertools.pairwise(spans))
    for settled, then, opened in promises:
        later = spans[len(then) :]
        assert all(first >= settled or first == opened for first, _ in later)
        assert all(last + 1 >= settled for _, last in later)


def test_the_horizon_bounds_delay_and_not_length():
    scores = [Scores(at, at + 1, 1 if at == 3 else -9, 1, 1, 0, -1) for at in range(500)]
    decoder, spans = Decoder(Lengths()), []
    for count, one in enumerate(scores, 1):
        decoder.push([one])
        spans += decoder.settle(max(count - 5, 0))
        assert len(decoder.trellis.paths) <= 6
    assert spans + decoder.finish() == [(3, 499)]


@pytest.mark.parametrize("seed", range(20))
def test_with_no_prior_it_is_equation_13(seed):
    b, h = np.random.default_rng(seed).random((2, 40))
    start, end, inside, out = range(4)
    best = {
        start: (b[0], [start]),
        end: (-math.inf, []),
        inside: (-math.inf, []),
        out: ((1 - h[0]) * (1 - b[0]), [out]),
    }
    for i in range(1, 40):
        free, busy = max(best[end], best[out]), max(best[start], best[inside])
        gains = {
            start: (free, b[i]),
            end: (busy, b[i]),
            inside: (busy, h[i] * (1 - b[i])),
            out: (free, (1 - h[i]) * (1 - b[i])),
        }
        best = {state: (score + gain, [*path, state]) for state, ((score, path), gain) in gains.items()}
    states = np.array(max(best[end], best[out])[1])
    expected = list(zip(np.flatnonzero(states == start), np.flatnonzero(states == end), strict=True))
    outs = (1 - h) * (1 - b)
    assert (
        decode([Scores(i, i + 1, b[i], h[i] * (1 - b[i]), b[i], outs[i], outs[i]) for i in range(40)], Lengths())
        == expected
    )
