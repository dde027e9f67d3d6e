"""The model card's figures: python benchmarks/quality.py TRANSCRIPTS_FOLDER [--split dev] [--plot FILE]

Intervals are 95 %, from resampling whole records.
"""

import itertools
from collections.abc import Callable, Sequence
from functools import cache
from pathlib import Path
from statistics import fmean

import baselines
import numpy as np
import typer

from highlight_model.calibration import Reading
from highlight_model.highlights import Highlight
from highlight_model.labels import LabelledRecord, read_labels
from highlight_model.metrics import Against, Prediction, Tally, figures, ious, references, tally, tally_spans
from highlight_model.moments import best_moment
from highlight_model.words import words
from stream_worker import Livepivot, Settings
from stream_worker.evaluation import final_prediction, live_events
from stream_worker.events import Closed, Finalized, Opened

UNSEEN = ("btctranscripts", "qmsum_committee", "tinyrec")
LIVE = ("syntax", *UNSEEN)
MAIN = ("map", "f1@0.5", "start_f1@5s")
DELAYS = (12, 24, 36, 72, 150)


def interval(groups: Sequence[Sequence[Tally]], name: str) -> str:
    """The mean over the groups of one figure."""
    random = np.random.default_rng(0)
    means = [
        fmean(
            figures([group[at] for at in random.integers(len(group), size=len(group))])[name] or 0 for group in groups
        )
        for _ in range(300)
    ]
    low, high = np.percentile(means, [2.5, 97.5])
    return f"{fmean(figures(group)[name] or 0 for group in groups):.1f} ({low:.0f} to {high:.0f})"


class Report:
    def __init__(self, folder: Path, split: str, model: Path | None) -> None:
        self.livepivot = Livepivot(Settings(model=model, threads=1))
        self.split = split
        self.records = cache(lambda source, split=split: read_labels(folder / f"{source}.jsonl.gz", split))
        self.predictions = cache(lambda source: [final_prediction(self.livepivot, r) for r in self.records(source)])

    def ours(self, source: str, against: Against = "highlights") -> list[Tally]:
        return [tally(*pair, against) for pair in zip(self.records(source), self.predictions(source), strict=True)]

    def vectors(self, record: LabelledRecord) -> np.ndarray:
        return self.livepivot.model.encoder.cached([line.text for line in record.utterances])

    def baseline(self) -> Callable[..., list[Tally]]:
        """The one setting of equal cuts or TextTiling that does best on the pooled development sets."""
        depths = cache(
            lambda source, split, side: [
                baselines.tiling_depths(self.vectors(r), side) for r in self.records(source, split)
            ]
        )

        def run(
            side: int, every_s: int, source: str, against: Against = "highlights", split: str = self.split
        ) -> list[Tally]:
            records = self.records(source, split)
            if side:
                spans = [
                    baselines.text_tiling(r, d, every_s)
                    for r, d in zip(records, depths(source, split, side), strict=True)
                ]
            else:
                spans = [baselines.equal_cuts(record, every_s) for record in records]
            return [tally_spans(r, baselines.guesses(r, s), against) for r, s in zip(records, spans, strict=True)]

        def merit(setting: tuple[int, int]) -> float:
            pooled = figures([one for source in LIVE for one in run(*setting, source, split="dev")])
            return sum(pooled[name] or 0 for name in MAIN)

        side, every_s = max(itertools.product((0, 10, 15, 25, 40), (120, 160, 200, 250, 300)), key=merit)
        print(f"Baseline: {f'TextTiling, {side} utterances a side' if side else 'equal cuts'}, each {every_s} s\n")
        return lambda *arguments: run(side, every_s, *arguments)

    def final(self) -> None:
        baseline = self.baseline()
        rows: list[tuple[Sequence[str], Against, Sequence[str]]] = [
            ((source,), "highlights", MAIN) for source in UNSEEN
        ]
        rows += [(UNSEEN, "highlights", MAIN), (("syntax",), "highlights", ("recall@0.5", *MAIN))]
        rows += [(("talkpython",), "highlights", ("filler_kept", "content_kept"))]
        rows += [(("vcsum",), "boundaries", ("start_f1@15s",))] * (self.split == "test")
        rows += [((source,), "chapters", ("start_f1@15s",)) for source in ("ami", "tinyrec")]
        print("| Source | Against | Measure | livepivot | Baseline |\n|---|---|---|---|---|")
        for sources, against, names in rows:
            sides = [[tallies(source, against) for source in sources] for tallies in (self.ours, baseline)]
            for name in names:
                where = sources[0] if len(sources) == 1 else "mean of the unseen"
                print(f"| {where} | {against} | {name} | {interval(sides[0], name)} | {interval(sides[1], name)} |")

    def salience(self) -> None:
        print("\n| Source | Measure | livepivot | By sentence length |\n|---|---|---|---|")
        for source, names in (("metamuse", ("salience_auc", "teaser_in_top5")), ("ami", ("salience_auc",))):
            by_length = [
                tally(r, _by_length(r, p)) for r, p in zip(self.records(source), self.predictions(source), strict=True)
            ]
            for name in names:
                print(f"| {source} | {name} | {interval([self.ours(source)], name)} | {interval([by_length], name)} |")
        interests = [
            h.interest
            for source in (*LIVE, "metamuse", "talkpython", "ami")
            for p in self.predictions(source)
            for h in p.highlights
        ]
        print(f"\n{100 * np.mean(np.array(interests) >= 0.9):.1f} % of {len(interests)} highlights reach 0.9")

    def titles(self) -> None:
        print("\n| Source | Titles | Word F1: ours | first sentence | Cosine: ours | first sentence |")
        for source in ("btctranscripts", "syntax", "tinyrec", *["vcsum"] * (self.split == "test")):
            triples = []
            for record, found in zip(self.records(source), self.predictions(source), strict=True):
                titled = [segment for segment in record.leaves if segment.title and segment.highlight is not False]
                for h, segment in _matches(found.highlights, np.reshape([record.seconds(s) for s in titled], (-1, 2))):
                    first = next(u.text for u in record.transcript if u.start >= h.start)
                    triples.append((titled[segment].title, h.title, first))
            human, *ours = zip(*triples, strict=True)
            overlap = [fmean(map(_word_f1, human, side)) for side in ours]
            encode = self.livepivot.model.encoder
            cosine = [float((encode(human) * encode(side)).sum(axis=1, dtype=float).mean()) for side in ours]
            print(
                f"| {source} | {len(human)} | " + " | ".join(f"{100 * value:.0f}" for value in overlap + cosine) + " |"
            )

    def live(self, delay: float, every: int = 1, length_known: bool = False) -> dict[str, float]:
        livepivot = Livepivot(Settings(max_delay=delay))
        livepivot.model = self.livepivot.model
        live, final, to_open, to_close, unsteady = [], [], [], [], []
        for record in [record for source in LIVE for record in self.records(source)][::every]:
            *events, last = live_events(livepivot, record, record.transcript[-1].end if length_known else None)
            assert isinstance(last, Finalized)
            opened = {e.data.highlight.id: e.data for e in events if isinstance(e, Opened)}
            closed = {e.data.highlight.id: e.data for e in events if isinstance(e, Closed)}
            highlights = [data.highlight for data in closed.values()]
            live.append(tally(record, Prediction(id=record.id, highlights=highlights)))
            final.append(tally(record, Prediction(id=record.id, highlights=last.data.highlights)))
            unsteady += [
                id not in closed or abs(closed[id].highlight.start - o.highlight.start) > 15 for id, o in opened.items()
            ]
            wanted = references(record, "highlights")
            for h, at in _matches(highlights, wanted):
                to_open.append(opened[h.id].position - wanted[at, 0])
                to_close.append(closed[h.id].position - wanted[at, 1])
        return {
            "max delay": delay,
            "live F1": figures(live)["f1@0.5"] or 0,
            "final F1": figures(final)["f1@0.5"] or 0,
            "withdrawn or moved %": 100 * fmean(unsteady),
            **dict(zip(("to opened, median", "to opened, 90th"), np.percentile(to_open, [50, 90]), strict=True)),
            **dict(zip(("to closed, median", "to closed, 90th"), np.percentile(to_close, [50, 90]), strict=True)),
        }


def _matches(highlights: Sequence[Highlight], wanted: np.ndarray) -> list[tuple[Highlight, int]]:
    overlap = ious(np.reshape([(h.start, h.end) for h in highlights], (-1, 2)), wanted)
    return [(highlights[row], column) for row, column in np.argwhere(overlap >= 0.5)]


def _word_f1(a: str, b: str) -> float:
    ours, theirs = set(words(a)), set(words(b))
    return 2 * len(ours & theirs) / max(len(ours) + len(theirs), 1)


def _by_length(record: LabelledRecord, found: Prediction) -> Prediction:
    """The same highlights, with moments and interest chosen by the same rule from sentence length alone."""
    lengths = np.log1p([len(words(u.text)) for u in record.transcript])
    highlights = []
    for highlight in found.highlights:
        inside = [at for at, u in enumerate(record.transcript) if highlight.start <= u.start and u.end <= highlight.end]
        readings = [Reading(cut=0, content=0, chapter=0, salience=2 * length) for length in lengths[inside]]
        moment, appeal = best_moment([record.transcript[at] for at in inside], readings)
        highlights.append(highlight.model_copy(update={"moment": moment, "interest": appeal}))
    return Prediction(id=record.id, highlights=highlights, salience=lengths.tolist())


def _plot(rows: Sequence[dict[str, float]], file: Path) -> None:
    from matplotlib import pyplot

    figure, axes = pyplot.subplots(figsize=(6, 3.2), layout="constrained")
    axes.plot([row["to closed, median"] for row in rows], [row["live F1"] for row in rows], "o-", label="live")
    axes.axhline(rows[0]["final F1"], color="grey", linestyle="--", label="final decode")
    for row in rows:
        axes.annotate(
            f"{row['max delay']:g}",
            (row["to closed, median"], row["live F1"]),
            xytext=(4, -12),
            textcoords="offset points",
        )
    axes.set(xlabel="Median seconds from a highlight's end to closed (labels: --max-delay)", ylabel="F1@0.5")
    axes.legend()
    axes.margins(0.08, 0.15)
    figure.savefig(file, dpi=110)


def main(transcripts: Path, split: str = "test", model: Path | None = None, plot: Path | None = None) -> None:
    report = Report(transcripts, split, model)
    report.final()
    report.salience()
    report.titles()
    for known in (False, True):
        found = report.live(Settings().max_delay, length_known=known)
        print(f"Live, length known: {known}:", {name: round(float(value), 1) for name, value in found.items()})
    if plot:
        _plot([report.live(delay, every=6) for delay in DELAYS], plot)


if __name__ == "__main__":
    typer.run(main)
