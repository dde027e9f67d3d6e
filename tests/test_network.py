import numpy as np
import pytest
import torch

from highlight_model.features import feature_rows
from highlight_model.network import Head
from highlight_model.text import TEXT_MODEL
from highlight_model.training import ranking_loss
from highlight_model.utterance import PATTERN_SIZE
from highlight_model.weights import SHIPPED, Weights
from highlight_model.windowing import live_window_start, score_record, score_windows
from media import spoken
from scripted import SUBJECTS


@pytest.fixture(scope="module")
def rows(model):
    utterances = [
        u.model_copy(update={"speaker": f"S{at // 3 % 2}"}) for at, u in enumerate(spoken(" ".join(SUBJECTS)))
    ]
    return feature_rows(utterances, model.encoder([u.text for u in utterances]), model.weights.vocabulary)


def test_padding_and_batching_change_no_score(model, rows):
    windows = [rows[:1], rows[:7], rows[5:21], rows[:57], rows[:128]]
    for window, together in zip(windows, score_windows(model.weights.network, windows), strict=True):
        np.testing.assert_allclose(together, score_windows(model.weights.network, [window])[0], atol=2e-4)


@pytest.mark.parametrize("count", [0, 1, 64, 65, 125])
def test_a_record_gets_one_finite_score_for_each_utterance(model, rows, count):
    logits = score_record(model.weights.network, rows[:count])
    assert logits.shape == (count, len(Head))
    assert np.isfinite(logits).all()


def test_the_shipped_pattern_branch_adds_exactly_nothing(model, rows):
    heard = rows.copy()
    heard["pattern"] = np.random.default_rng(0).integers(1, 255, (len(rows), PATTERN_SIZE))
    assert np.array_equal(score_record(model.weights.network, heard), score_record(model.weights.network, rows))


def test_the_names_of_speakers_change_no_score(model, rows):
    renamed = rows.copy()
    renamed["speaker"] = ~rows["speaker"]
    assert np.array_equal(score_record(model.weights.network, renamed), score_record(model.weights.network, rows))


def test_live_windows_start_on_blocks():
    assert [live_window_start(count, 16) for count in (1, 64, 65, 80, 81)] == [0, 0, 16, 16, 32]


def test_the_ranking_loss_moves_only_the_coarser_head():
    logits, wanted = torch.zeros(1, 2, len(Head), requires_grad=True), torch.zeros(1, 2, len(Head))
    wanted[0, 0, Head.BOUNDARY] = 1
    ranking_loss(logits, wanted).backward()
    assert logits.grad.nonzero().tolist() == [[0, 0, Head.CHAPTER]]
    assert logits.grad[0, 0, Head.CHAPTER] > 0


def test_weights_are_small_and_keep_their_hash_through_a_file(model, tmp_path):
    model.weights.save(tmp_path / "copy.safetensors")
    assert Weights.load(tmp_path / "copy.safetensors").hash == model.weights.hash
    assert SHIPPED.stat().st_size < 15_000_000


def test_sentence_vectors_are_those_of_sentence_transformers_in_any_batch(model):
    from sentence_transformers import SentenceTransformer

    texts = ["bread needs time to rise", "面包需要时间发酵", "the telescope found a planet around a distant star"]
    vectors = model.encoder(texts).astype(np.float32)
    reference = SentenceTransformer(TEXT_MODEL, device="cpu").encode(texts, normalize_embeddings=True)
    assert (vectors * reference).sum(axis=1).min() > 0.99
    assert np.allclose(model.encoder(["Um, bread needs time to RISE!"])[0], vectors[0], atol=0.01)
