import csv
import html.parser
import json
import re
import shutil
from pathlib import Path

import numpy as np
import pytest

from disent_cl.errors import UserError
from disent_cl.report import analysis, tables
from disent_cl.report import page as report
from disent_cl.report import results as reading

HOSTILE = "<script>alert($x$)</script>"


def write(folder, stage, aggregate):
    path = Path(folder, "results/aggregate", f"{stage}.json")
    path.parent.mkdir(parents=True)
    path.write_text(json.dumps(aggregate))


def study(count, name="model"):
    """Accuracy follows logistic accuracy, and not MIG. Validation prefers encoder 1."""
    rng = np.random.default_rng(0)
    for i in range(count):
        base = {
            "train_results.uuid": f"u{i}",
            "train_config.model.model": "@vae()",
            "train_config.model.name": repr(name),
        }
        base |= {
            "train_config.vae.beta": str(i // 2),
            "train_config.model.random_seed": str(i % 2),
            "train_config.dataset.name": "'d'",
        }
        base |= {"postprocess_config.postprocess.name": "'mean'"}
        for metric, key, value in (
            ("mig", "discrete_mig", rng.random()),
            ("logistic_regression", "informativeness_test", i / 100),
        ):
            settings = {
                "evaluation_config.evaluation.evaluation_fn": f"@{metric}",
                "evaluation_config.dataset.name": "'d'",
            }
            write(
                f"s/{i}/{metric}",
                "evaluation",
                base | settings | {f"evaluation_results.{key}": value},
            )
        for reasoner, offset in ("a", -0.1), ("b", 0.1):
            settings = {
                "dataset.name": "'d'",
                "pgm.pgm_type": "'hard_mixed'",
                "TwoStageModel.reasoning_model_class": "@OptimizedWildRelNet",
            }
            values = {
                "best.val.accuracy": float(i == 1),
                "best.test.accuracy": 0.3 + i / 100 + offset,
            }
            values |= {"step0.test.accuracy": 0.5 - i / 100, "step0.test.global_step": 100}
            stage = {f"abstract_reasoning_config.{k}": v for k, v in settings.items()}
            write(
                f"s/{i}/{reasoner}",
                "abstract_reasoning",
                base | stage | {f"abstract_reasoning_results.{k}": v for k, v in values.items()},
            )
    return Path("s")


def test_the_analysis_finds_what_was_built_in():
    results = reading.read(study(24))
    (comparison,) = analysis.comparisons(results)
    assert comparison.reasoner == "WReN, easy_mixed"  # These folders are stock dlib's.
    assert list(comparison.accuracy) == [100, "best"]
    assert [e.value for e in comparison.correlations["Logistic accuracy"]] == pytest.approx([-1, 1])
    assert "accuracy rises with Logistic accuracy (1.00" in comparison.statement()
    assert (
        "predicts it better than the strongest disentanglement score, MIG" in comparison.statement()
    )
    assert analysis.best_encoders([comparison]).rows[0][1:3] == [
        "model (vae.beta=0), seed 1",
        "0.310",
    ]
    (table,) = tables.score_tables(results)
    assert (
        dict(zip(table.header, table.rows[0], strict=True))["Logistic accuracy"] == "0.005 ± 0.007"
    )


def test_few_encoders_and_missing_runs_are_said():
    root = study(6)
    shutil.rmtree(root / "0/mig")
    (root / "1/mig/results/aggregate/evaluation.json").write_text("{")
    (root / "2/model.partial").mkdir()
    report.write(root)
    page = (root / "report.html").read_text()
    assert all(
        words in page
        for words in (
            "6 encoders are too few",
            "1/mig has a damaged",
            "model.partial is unfinished",
        )
    )


@pytest.mark.parametrize("name", [HOSTILE, "=1+1"])
def test_names_stay_text_in_the_page_the_csv_and_latex(name):
    root = study(4, name)
    report.write(root)
    tags, text = [], []
    parser = html.parser.HTMLParser()
    parser.handle_starttag, parser.handle_data = (
        lambda tag, attributes: tags.append((tag, dict(attributes))),
        text.append,
    )
    parser.feed((root / "report.html").read_text())
    assert name in "".join(text)
    assert not {"script", "link"} & {tag for tag, _ in tags}
    assert {attributes["src"][:14] for tag, attributes in tags if tag == "img"} == {
        "data:image/png"
    }
    with (root / "results.csv").open() as file:
        rows = list(csv.DictReader(file))
    assert rows[0]["model"].startswith(HOSTILE if name == HOSTILE else "'=1+1")
    latex = (root / "tables.tex").read_text()
    assert "\n{" + name.replace("$", r"\$") in latex and not re.search(r"(?<!\\)[$_]", latex[20:])


def test_stock_dlibs_folders_are_read(shared):
    for name in "dlib_model_250", "dlib_tf1_run":
        shutil.copytree(shared / name, name, ignore=shutil.ignore_patterns("tfhub"))
    printed = report.write(Path())
    assert "0.171" in printed and "Downstream accuracy, trees" in printed
    assert reading.read(Path()).reasoning.curve[0] == {10: 0.125, 20: 0.0625}


def test_published_scores_appear_only_beside_the_papers_protocol():
    import gin

    from disent_cl.stages import config

    with config.configured(["byol.gin"]):
        gin.get_bindings("model")
        trained = (
            config.dlib_gin_dict() | config.explicit_bindings() | {"model.training_steps": "None"}
        )
    aggregate = {f"train_config.{key}": value for key, value in trained.items()}
    aggregate |= {
        "postprocess_config.postprocess.postprocess_fn": "@mean_representation",
        "evaluation_results.disentanglement": 0.5,
    }
    aggregate |= {
        f"evaluation_config.{k}": v
        for k, v in [
            ("evaluation.evaluation_fn", "@dci"),
            ("dataset.name", "'dsprites_full'"),
            ("dci.num_train", "10000"),
        ]
    }
    changes = [
        {},
        {"train_config.model.training_steps": "3000"},
        {"train_config.augmentation.flip_probability": "0.0"},
        {"evaluation_config.dci.num_train": "500"},
        {"evaluation_provenance.protocol": "held_out"},
        {"train_provenance.snapshot": 100},
        {"train_provenance.init_from": "abc"},
    ]
    for index, change in enumerate(changes):
        write(f"{index}/dci", "evaluation", aggregate | change)
        assert ("0.669" in report.write(Path(str(index)))) == (not change)


@pytest.mark.parametrize(
    "model, settings, row",
    [
        ("@vae()", {"vae.beta": "4.0"}, ["beta-VAE, published", "", "0.393"]),
        ("@dip_vae()", {"dip_vae.dip_type": "'ii'"}, ["DIP-VAE-II, published", "", "0.123"]),
        ("@slow_vae()", {}, ["SlowVAE, published", "", "0.477"]),
    ],
)
def test_a_baseline_at_full_length_is_followed_by_its_published_row(model, settings, row):
    trained = settings | {"model.model": model, "dataset.name": "'dsprites_full'"}
    aggregate = {f"train_config.{key}": value for key, value in trained.items()} | {
        "train_provenance.weakly_supervised": "slow" in model,
        "postprocess_config.postprocess.postprocess_fn": "@mean_representation",
        "evaluation_config.evaluation.evaluation_fn": "@dci",
        "evaluation_config.dataset.name": "'dsprites_full'",
        "evaluation_config.dci.num_train": "10000",
        "evaluation_results.disentanglement": 0.5,
    }
    for steps, published in (300_000, [row]), (3000, []):
        write(f"{steps}/dci", "evaluation", aggregate | {"train_results.global_step": steps})
        (table,) = tables.score_tables(reading.read(Path(str(steps))))
        assert table.rows[1:] == published
        assert ("weakly supervised" in table.rows[0][0]) == ("slow" in model)


def test_untrained_encoders_of_several_methods_are_named_by_their_method():
    for kind in "ebm", "ib_gan":
        settings = {"model.name": "'untrained'", "model.model": f"@{kind}()", f"{kind}.rate": "1"}
        aggregate = {f"train_config.{key}": value for key, value in settings.items()}
        write(kind, "train", aggregate | {"train_results.uuid": kind})
    assert list(reading.read(Path()).encoders.model) == ["untrained ebm", "untrained ib_gan"]


def test_a_folder_without_results_is_refused():
    with pytest.raises(UserError, match="no finished results"):
        report.write(Path())


def test_factor_names_stay_text_in_the_pictures():
    import disent_cl

    factors = np.random.default_rng(0).integers(3, size=(90, 3))
    names = [HOSTILE, "=1+1", r"$\unknown{$"]  # The last is an error if it is read as mathematics.
    disent_cl.score(factors, factors, "mig", factor_names=names, pictures="pictures")
    assert len(list(Path("pictures").glob("*.png"))) == 3


def amend(folder, changes):
    (path,) = Path(folder).glob("results/aggregate/*.json")
    path.write_text(json.dumps(json.loads(path.read_text()) | changes))


def cells(table):
    return [dict(zip(table.header, row, strict=True)) for row in table.rows]


def test_the_two_protocols_are_named_and_never_pooled():
    root = study(12)
    for i in range(1, 12, 2):
        held_out = {"evaluation_provenance.protocol": "held_out"}
        amend(root / f"{i}/mig", held_out | {"evaluation_results.discrete_mig": i / 100})
    results = reading.read(root)
    (table,), (comparison,) = tables.score_tables(results), analysis.comparisons(results)
    assert cells(table)[0]["MIG, held-out"] == "0.010"
    assert cells(table)[0]["MIG, published"] == f"{np.random.default_rng(0).random():.3f}"
    assert "held-out protocol: MIG. The published protocol: MIG, Logistic accuracy" in table.note
    sizes = {metric: found[-1].size for metric, found in comparison.correlations.items()}
    assert sizes == {"MIG, held-out": 6, "MIG, published": 6, "Logistic accuracy": 12}
    assert comparison.correlations["MIG, held-out"][-1].value == pytest.approx(1)
    report.write(root)
    with (root / "results.csv").open() as file:
        protocols = {row["folder"]: row["protocol"] for row in csv.DictReader(file)}
    assert [protocols[name] for name in ("0/mig", "1/mig", "0/a")] == ["published", "held_out", ""]


def test_a_setting_that_goes_with_the_model_splits_no_column_but_a_revision_does():
    root = study(6)
    for i in range(6):
        amend(root / f"{i}/mig", {"evaluation_config.prune_dims.threshold": str(i // 2)})
    (comparison,) = analysis.comparisons(reading.read(root))
    assert list(comparison.metrics) == ["MIG", "Logistic accuracy"]
    for i in 0, 1:
        amend(root / f"{i}/mig", {"evaluation_provenance.revision": 2})
    (comparison,) = analysis.comparisons(reading.read(root))
    assert list(comparison.metrics.count()[:2].items()) == [
        ("MIG, revision=1", 4),
        ("MIG, revision=2", 2),
    ]


def test_scores_of_two_other_representations_are_not_averaged_in_correlations():
    root = study(4)
    for i, width in np.ndindex(4, 2):
        shutil.copytree(root / f"{i}/mig", root / f"{i}/mig{width}")
        made = {"postprocess.name": "'pca'", "pca.num_components": str(width + 1)}
        amend(root / f"{i}/mig{width}", {f"postprocess_config.{k}": v for k, v in made.items()})
    (comparison,) = analysis.comparisons(reading.read(root))
    assert list(comparison.metrics) == ["MIG", "Logistic accuracy"]
    for i in range(4):
        shutil.rmtree(root / f"{i}/mig")
    (comparison,) = analysis.comparisons(reading.read(root))
    assert list(comparison.metrics)[:2] == [f"MIG (pca, pca.num_components={n})" for n in (1, 2)]


def test_a_score_that_was_not_computed_gives_its_reason():
    root = study(4)
    missing = {"not_computed": "no code varies", "discrete_mig": float("nan"), "notes": HOSTILE}
    for i in 0, 1, 2:
        amend(root / f"{i}/mig", {f"evaluation_results.{k}": v for k, v in missing.items()})
    assert "MIG of model (vae.beta=0) was not computed: no code varies." in report.write(root)
    (table,) = tables.score_tables(reading.read(root))
    assert cells(table)[0]["MIG"] == "n/a" and cells(table)[1]["MIG"].endswith(" (1 of 2)")
    assert "no code varies" in (root / "results.csv").read_text()
    assert html.escape(HOSTILE) in (root / "report.html").read_text()


def test_new_methods_and_metrics_need_no_entry_in_the_report():
    aggregate = {
        "train_results.uuid": "u",
        "train_config.model.model": "@my_vae_like()",
        "train_provenance.family": "Mine",
        "evaluation_config.evaluation.evaluation_fn": "@my_module.sharpness",
        "evaluation_results.mean": 0.25,
    }
    write("own", "evaluation", aggregate)
    several = {f"evaluation_results.info{part}": 0.5 for part in ("m", "c", "e_test")}
    write(
        "e",
        "evaluation",
        aggregate | several | {"evaluation_config.evaluation.evaluation_fn": "@infomec"},
    )
    results = reading.read(Path())
    assert list(results.encoders.family) == ["Mine"]
    assert list(results.scores.value) == [0.5, 0.5, 0.5, 0.25]
    assert list(results.scores.metric)[-1] == "sharpness mean"


def test_files_that_the_user_wrote_stay_and_ours_are_replaced():
    root, names = study(1), ["report.html", "results.csv", "tables.tex"]
    report.write(root)
    report.write(root)
    assert sorted(path.name for path in root.glob("*.*")) == names
    for name in names:
        (root / name).write_text("mine")
    report.write(root)
    assert report.write(root).endswith("disent_cl_report.html")
    assert [(root / name).read_text() for name in names] == ["mine"] * 3
    assert len(list(root.glob("*.*"))) == 6
