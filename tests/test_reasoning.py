import collections
import os
import subprocess
import sys

import numpy as np
import pytest
import tensorflow as tf
from conftest import results
from disentanglement_lib.evaluation.abstract_reasoning import models, pgm_data, pgm_utils, reason

import disent_cl
from disent_cl.errors import UserError
from disent_cl.reasoning import panels, settings, training, transformer
from disent_cl.reasoning.puzzles import PuzzleType
from disent_cl.stages import config
from disent_cl.stages.reason import summarize

SIZES = [5, 6, 3, 3, 4, 4]
TYPES = [f"{level}{rules}" for level in ("easy", "hard") for rules in ("1", "2", "3", "_mixed")]
SHORT = [
    "abstract_reasoning.num_iterations = 2",
    "abstract_reasoning.training_steps_per_iteration = 3",
    "abstract_reasoning.eval_steps_per_iteration = 2",
    "OptimizedWildRelNet.edge_mlp = [16, 16]",
    "OptimizedTransformer.depth = 1",
    "OptimizedTransformer.width = 16",
]


@pytest.mark.parametrize("name", TYPES)
@pytest.mark.parametrize("sizes", [SIZES, [3, 3, 3]])
def test_six_distinct_answers_of_which_dlib_accepts_exactly_one(name, sizes):
    kind = PuzzleType.named(name)
    for panel, answer, rules in zip(
        *kind.sample(sizes, 150, np.random.default_rng(0)), strict=True
    ):
        design = pgm_utils.PGMDesign(np.random.RandomState(0), 1, sizes)
        design.relations = [
            pgm_utils.ConstantRelation if r else pgm_utils.NonActiveRelation for r in rules
        ]
        fits = [
            design.is_consistent(np.vstack([panel[:8], last]).reshape(3, 3, -1))
            for last in panel[8:]
        ]
        assert np.flatnonzero(fits).tolist() == [answer]
        assert len(np.unique(panel[8:], axis=0)) == 6
        assert name.endswith("mixed") or rules.sum() == int(name[-1])
        assert not kind.hard or (panel[8:] != panel[7])[:, rules].sum(axis=1).max() == 1


@pytest.mark.parametrize("strategy", ["easy", "hard"])
def test_the_samplers_statistics_are_dlibs(strategy):
    def statistics(grids, wrong, rules):
        differs = wrong != grids[:, None, 2, 2]
        broken = (differs & rules[:, None]).sum(axis=2)
        neighbours = (grids[:, :, 0] == grids[:, :, 1]).mean(axis=(0, 1))
        shares = np.bincount(broken.ravel(), minlength=4) / broken.size
        return np.concatenate([shares, differs.mean(axis=(0, 1)), neighbours, rules.mean(axis=0)])

    random_state = np.random.RandomState(0)
    theirs = [pgm_utils.PGM(random_state, 1 + i % 3, SIZES, strategy) for i in range(4500)]
    rules = np.array([np.isin(range(6), p.design.active_relations) for p in theirs])
    expected = statistics(
        np.array([p.matrix for p in theirs]), np.array([p.other_solutions for p in theirs]), rules
    )
    panel, answer, rules = PuzzleType.named(f"{strategy}_mixed").sample(
        SIZES, 20_000, np.random.default_rng(0)
    )
    right = np.arange(6) == answer[:, None]
    grids = np.hstack([panel[:, :8], panel[:, 8:][right][:, None]]).reshape(-1, 3, 3, 6)
    np.testing.assert_allclose(
        statistics(grids, panel[:, 8:][~right].reshape(-1, 5, 6), rules), expected, atol=0.025
    )
    np.testing.assert_allclose(right.mean(axis=0), 1 / 6, atol=0.01)


def test_factors_that_cannot_give_six_answers_are_refused():
    PuzzleType.named("hard1").check([2, 2, 3, 1], "it")
    with pytest.raises(UserError, match="too few for puzzles with 2 rules"):
        PuzzleType.named("hard2").check([3, 3], "it")


def test_dlibs_data_set_is_hard_when_asked_and_can_be_drawn(sprites):
    with config.configured([], [f"dataset.name = {sprites!r}", "pgm.pgm_type = 'hard3'"]):
        dataset = pgm_data.get_pgm_dataset()
    instance = dataset.sample(np.random.RandomState(0))
    ruled = (instance.solution_factors == instance.solution_factors[:, :1]).all(axis=(0, 1))
    assert (instance.alternatives_factors != instance.solution_factors[2, 2])[:, ruled].sum(
        axis=1
    ).tolist() == [1] * 5
    assert instance.make_image().shape[2] == 3
    assert dataset.ground_truth_data.sample_factors(200, np.random.RandomState(0)).max(
        axis=0
    ).tolist() == [2, 2, 3, 3]


@pytest.mark.parametrize("activation", ["relu", "lrelu"])
def test_wren_has_the_logits_and_gradients_of_dlibs(activation):
    from disent_cl.reasoning.dlib_models import as_reasoner

    codes = np.random.default_rng(0).normal(size=(5, 14, 7)).astype(np.float32)
    bindings = [
        "OptimizedWildRelNet.edge_mlp = [32, 24, 16]",
        "OptimizedWildRelNet.graph_mlp = [12, 8]",
    ]
    bindings += ["activation.activation = 'lrelu'"] * (activation == "lrelu")
    with config.configured(["reasoning/wren.gin"], bindings):
        reasoner, theirs = as_reasoner(models.TwoStageModel()), models.OptimizedWildRelNet()
    ours = training.make_scorer(reasoner, 7, "float32")
    theirs([codes[:, :8], codes[:, 8:]])
    rng = np.random.default_rng(1)
    weights = [rng.normal(size=w.shape) / np.sqrt(len(w)) for w in theirs.get_weights()]
    found = []
    for model, call in (
        (ours, lambda: ours.logits(codes, None)),
        (theirs, lambda: theirs([codes[:, :8], codes[:, 8:]])),
    ):
        model.set_weights([0.6 * w for w in weights])
        with tf.GradientTape() as tape:
            logits = call()
            loss = tf.reduce_mean(
                tf.nn.sparse_softmax_cross_entropy_with_logits([0, 1, 2, 3, 4], logits)
            )
        found.append([logits, *tape.gradient(loss, model.trainable_variables)])
    assert np.ptp(found[0][0], axis=1).min() > 1e-3
    for a, b in zip(*found, strict=True):
        np.testing.assert_allclose(a, b, atol=1e-4)


def test_attention_equals_keras():
    import keras

    q, k, v = np.random.default_rng(0).normal(size=(3, 4, 9, 12)).astype(np.float32)
    expected = keras.ops.dot_product_attention(*(x.reshape(4, 9, 3, 4) for x in (q, k, v)))
    np.testing.assert_allclose(
        transformer.attention(q, k, v, 3), np.reshape(expected, q.shape), atol=1e-5
    )


def test_the_transformers_shortcuts_change_nothing():
    reasoner = settings.Reasoner(settings.Transformer(3, 16, 2, 8), settings.Adam())
    model = training.make_scorer(reasoner, 5, "float32")
    codes = np.random.default_rng(0).normal(size=(2, 14, 5)).astype(np.float32)
    fast = model.logits(codes, None)
    x = model.embedding(transformer._trials(codes)) + model.positions
    for block in model.blocks:
        block.first = block.last = False
        x = block(x, model.masks, [None, None])
    x = model.norm(x[:, -1])
    for layer in model.score[:-1]:
        x = tf.nn.relu(layer(x))
    np.testing.assert_allclose(fast, np.reshape(model.score[-1](x), (2, 6)), atol=1e-5)


def test_adamw_warms_up_and_falls_to_a_hundredth():
    schedule = training.make_optimizer(settings.WarmupAdamW(6e-4), 10_000)._learning_rate
    np.testing.assert_allclose(
        [schedule(s) for s in (250, 500, 10_000)], [3e-4, 6e-4, 6e-6], rtol=1e-4
    )


def test_the_search_spaces_and_their_draws():
    assert (len(settings.wren_space()), len(settings.transformer_space())) == (288, 96)
    drawn = settings.draw_reasoners(settings.wren_space(), 5, 0)
    assert len(set(drawn)) == 5
    assert drawn[:3] == settings.draw_reasoners(settings.wren_space(), 3, 0)


def test_true_factor_embeddings_are_dlibs():
    values = np.random.default_rng(0).integers(SIZES, size=(20, 6))
    instance = pgm_data.PGMInstance(None, None, 0, num_factor_values=SIZES)
    for kind, embed in (
        ("onehot", instance.onehot_embed_factors),
        ("values", instance.range_embed_factors),
    ):
        source = panels.TrueFactors(SIZES, kind)
        np.testing.assert_allclose(
            source.table[source(values, None)["rows"]].sum(axis=1), embed(values), atol=1e-6
        )


@pytest.mark.parametrize("room", [2**31, 0], ids=["table", "streamed"])
def test_each_panel_gets_the_code_of_an_image_with_its_factors(sprites, monkeypatch, room):
    from disent_cl.represent import code_cache as codes

    monkeypatch.setattr(panels, "MOST_TABLE_BYTES", room)
    data, saved = disent_cl.load_dataset(sprites), np.load(sprites[5:])
    factors = {
        image.tobytes(): row for image, row in zip(saved["images"], saved["factors"], strict=True)
    }

    def read_factors(images):
        return np.array([[*factors[np.uint8(255 * x).tobytes()], x.sum()] for x in images])

    values = np.random.default_rng(0).integers([3, 3, 2, 4], size=(40, 14, 4))
    with codes.looked_up(data, read_factors) as pair:
        source = panels.FrozenCodes(*pair, [3, 3, 2, 4])
        batch = source(values, np.random.default_rng(0))
    found = source.table[batch["rows"][..., 0]] if room else batch["codes"]
    np.testing.assert_array_equal(found[..., :4], values * [1, 1, 2, 1])
    looks = collections.Counter(map(tuple, np.unique(found.reshape(-1, 5), axis=0)[:, :4]))
    assert max(looks.values()) == 2  # The hidden orientation varies.


LEARNS = """
from disent_cl.reasoning import panels, puzzles, settings, training

protocol = training.Protocol(puzzles.PuzzleType.named("easy3"), [3, 3, 3], 1, 300, 10, 32, 0)
reasoners = [
    settings.Reasoner(settings.WReN([64, 64], [64], 0.9), settings.Adam(3e-3)),
    settings.Reasoner(settings.Transformer(1, 32, 2, 16), settings.WarmupAdamW(5e-3, 1e-4, 20)),
]
onehot = panels.TrueFactors([3, 3, 3], "onehot")
(scores,) = training.ReasonerTraining(reasoners, onehot, protocol, "auto", ON_GPU).run()
assert min(score["test.accuracy"] for score in scores) > 0.6, scores
"""


@pytest.mark.parametrize(
    "backend, on_gpu", [("tensorflow", False), ("tensorflow", True), ("jax", True)]
)
@pytest.mark.long
def test_both_reasoners_learn_on_both_back_ends(backend, on_gpu):
    code = LEARNS.replace("ON_GPU", str(on_gpu))
    subprocess.run(
        [sys.executable, "-c", code], env=os.environ | {"KERAS_BACKEND": backend}, check=True
    )


def test_best_is_the_test_score_at_each_reasoners_best_validation():
    def row(step, *scores):
        keys = [
            f"{prefix}{part}.accuracy"
            for prefix in ("", "reasoner0.", "reasoner1.")
            for part in ("val", "test")
        ]
        return {"step": step} | dict(zip(keys, scores, strict=True))

    found = summarize(
        [row(5, 0.5, 0.6, 0.9, 0.3, 0.1, 0.9), row(10, 0.5, 0.6, 0.2, 0.7, 0.8, 0.5)], 2
    )
    assert found["best.test.accuracy"] == pytest.approx(0.4)
    assert (found["reasoner1.best.val.global_step"], found["step5.test.accuracy"]) == (10, 0.6)


def test_a_stock_config_takes_the_fast_path_with_dlibs_keys(byol, tmp_path):
    bindings = [
        *SHORT,
        "TwoStageModel.embedding_model_class = @HubEmbedding",
        "pgm.pgm_type = 'hard_mixed'",
    ]
    reason.reason_with_gin(
        byol / "mean", "out", False, ["abstract_reasoning_study_v1/stage2/example.gin"], bindings
    )
    found = results("out", "abstract_reasoning")
    assert [found[f"step{step}.test.global_step"] for step in (3, 6)] == [3, 6]
    assert {"best.val.loss", "best.test.accuracy_3_rules"} <= found.keys()
    assert not (tmp_path / "out/tf_checkpoint").exists()
    assert (tmp_path / "out/artifacts/puzzles.png").exists()


def test_a_reasoner_scores_the_same_alone_and_in_a_list(vae):
    models = "[@TwoStageModel(), @other/TwoStageModel()]"
    pair = [
        f"abstract_reasoning.model = {models}",
        "other/TwoStageModel.reasoning_model_class = @OptimizedTransformer",
    ]
    for folder, extra in ("alone", []), ("pair", pair):
        reason.reason_with_gin(vae / "mean", folder, False, ["reasoning/wren.gin"], SHORT + extra)
    alone, pair = (results(folder, "abstract_reasoning") for folder in ("alone", "pair"))
    assert (
        pair["reasoner0.step6.test.loss"]
        == alone["step6.test.loss"]
        != pair["reasoner1.step6.test.loss"]
    )


def test_an_interrupted_run_resumes_to_the_same_scores(vae, monkeypatch):
    from disent_cl.stages.journal import Journal

    bindings = [
        *SHORT,
        "abstract_reasoning.checkpoint_seconds = 0",
        "OptimizedWildRelNet.dropout_in_last_graph_layer = 0.5",
    ]
    arguments = (False, ["reasoning/wren.gin"], bindings)
    reason.reason_with_gin(vae / "mean", "whole", *arguments)
    save = Journal.checkpoint

    def save_and_stop(*args, **kwargs):
        save(*args, **kwargs)
        raise KeyboardInterrupt

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(Journal, "checkpoint", save_and_stop)
        reason.reason_with_gin(vae / "mean", "broken", *arguments)
    assert os.path.exists("broken.partial/checkpoint.npz")
    reason.reason_with_gin(vae / "mean", "broken", *arguments)
    assert (
        results("broken", "abstract_reasoning")["step6.val.loss"]
        == results("whole", "abstract_reasoning")["step6.val.loss"]
    )


@pytest.mark.parametrize(
    "change",
    [
        [
            "TwoStageModel.embedding_model_class = @BaselineCNNEmbedder",
            "BaselineCNNEmbedder.num_latent = 4",
        ],
        ["TwoStageModel.optimizer_fn = @RMSPropOptimizer", "RMSPropOptimizer.learning_rate = 1e-3"],
    ],
)
def test_other_models_run_in_dlibs_loop(byol, tmp_path, change):
    bindings = [
        *SHORT,
        *change,
        "abstract_reasoning.num_iterations = 1",
        "abstract_reasoning.batch_size = 2",
    ]
    reason.reason_with_gin(byol / "mean", "out", False, ["reasoning/wren.gin"], bindings)
    assert results("out", "abstract_reasoning")["step3.val.loss"] > 0
    assert (tmp_path / "out/tf_checkpoint").exists()


def test_unfit_input_is_refused_before_any_work(byol, sprites, tmp_path):
    with pytest.raises(UserError, match="is a model, not a representation"):
        reason.reason_with_gin(byol / "model", "out", False, ["reasoning/wren.gin"])
    saved = np.load(sprites[5:])
    np.savez("part.npz", images=saved["images"][:200], factors=saved["factors"][:200])
    with pytest.raises(UserError, match=r"no full grid.*run\.reasoning = \{\}"):
        reason.reason_with_gin(
            byol / "mean", "out", False, ["reasoning/wren.gin"], ["dataset.name = 'path:part.npz'"]
        )
    assert [path.name for path in tmp_path.iterdir()] == ["part.npz"]
