"""Times the commands that users call beside their peers, on this machine, in one run."""

import argparse
import json
import os
import shlex
import shutil
import sys
import time
from pathlib import Path

import inputs
import numpy as np
from common import compare, ours, show, stock, timed

from disent_cl import parallel

SIX = ("beta_vae", "factor_vae", "mig", "sap", "dci", "med")
Flags = argparse.Namespace


def step_milliseconds(config: str, steps: int, *bindings: str) -> tuple[float, float]:
    """Through dlib_train, from the times in its TensorBoard log; and the peak memory."""
    from tensorboard.backend.event_processing.event_file_loader import EventFileLoader

    settings = [*bindings, f"model.training_steps = {steps}", "model.eval_steps = 1"]
    cost = ours(
        "dlib_train", "--gin_config", config, "--model_dir", "m", "--overwrite", bindings=settings
    )
    (log,) = Path("m/tensorboard").iterdir()
    first, *_, last = (event for event in EventFileLoader(str(log)).Load() if event.step)
    return 1000 * (last.wall_time - first.wall_time) / (last.step - first.step), cost.gigabytes


def byol(flags: Flags) -> None:
    np.savez(
        "colour.npz",
        images=np.random.default_rng(0).integers(256, size=(4096, 64, 64, 3), dtype=np.uint8),
    )
    colour, peers = "dataset.name = 'path:colour.npz'", {}
    if flags.torch_peer:
        lines = timed(*shlex.split(flags.torch_peer)).printed.splitlines()
        peers = {name: float(value) for name, value in map(str.split, lines)}
    for precision in "auto", "float32":
        step, memory = step_milliseconds("byol.gin", 25, colour, f"model.precision = {precision!r}")
        show(
            f"BYOL step, colour, batch 512, precision {precision}",
            f"{step:.0f} ms, {memory:.2f} GB",
        )
        for name, peer in peers.items():
            compare(f"  against PyTorch's {name}", step, peer, "ms")
    step, memory = step_milliseconds("byol.gin", 25)
    show("BYOL step, dSprites, batch 512", f"{step:.0f} ms, {memory:.2f} GB")


def vae(flags: Flags) -> None:
    step, _ = step_milliseconds("beta_vae.gin", 500)
    show("beta-VAE step, dSprites", f"{step:.1f} ms")
    if flags.stock:
        compare("  against stock", step, stock(flags.stock, "vae_step"), "ms")


def metrics(flags: Flags) -> None:
    from disent_cl.data.locations import cache_folder

    models = {"10-code VAE": flags.vae, "1000-code BYOL": flags.byol_weights}
    for label, model in ((label, model) for label, model in models.items() if model):
        if model.endswith(".npz"):
            inputs.byol_with_weights("m", model)
        folder = "m" if model.endswith(".npz") else model
        ours(
            "dlib_postprocess",
            "--model_dir",
            folder,
            "--output_dir",
            "r",
            "--overwrite",
            "--gin_config",
            "postprocess/mean.gin",
        )
        shutil.rmtree(cache_folder() / "codes", ignore_errors=True)

        def evaluate(name: str, *bindings: str) -> tuple:
            config = ["--gin_config", f"metrics/{name}.gin", "--overwrite"]
            cost = ours(
                "dlib_evaluate",
                "--input_dir",
                "r",
                "--output_dir",
                name,
                *config,
                bindings=bindings,
            )
            return cost, json.loads(Path(name, "results/json/evaluation_results.json").read_text())

        costs = {
            name: evaluate(name)[0] for name in ("dci", *SIX[:4], "med")
        }  # DCI on a cold cache.
        peer = (
            stock(flags.stock, "metrics", model, f"codes_{label[:4]}.npz") if flags.stock else None
        )
        for name, cost in costs.items():
            show(f"{label}: {name}", cost)
            if peer:
                compare("  against stock, extrapolated", cost.seconds, peer["seconds"][name], "s")
        if peer:
            total = sum(cost.seconds for cost in costs.values())
            compare(f"{label}: all six", total, sum(peer["seconds"].values()), "s")
            small = [
                f"{m}.num_{k}"
                for m in ("beta_vae_sklearn", "factor_vae_score")
                for k in ("train = 200", "eval = 100")
            ]
            values = {
                n: evaluate(n, *small, "factor_vae_score.num_variance_estimate = 640")[1][
                    "eval_accuracy"
                ]
                for n in SIX[:2]
            }
            for name, value in (values | values_on_stocks_codes(f"codes_{label[:4]}.npz")).items():
                show(
                    f"{label}: {name}, ours and stock's", f"{value:.8f}, {peer['values'][name]:.8f}"
                )


def values_on_stocks_codes(file: str) -> dict[str, float]:
    from disent_cl.metrics import information, sap
    from disent_cl.metrics.samples import Samples, Split

    x, y, test_x, test_y = (np.load(file)[key] for key in ("x", "y", "test_x", "test_y"))
    found = information.estimate(information.discretize(x), y, 0)
    every = x.shape[1] // 10
    train, test = Samples(x[:, ::every], y), Samples(test_x[:, ::every], test_y)
    return {
        "mig": information.mig(found)["discrete_mig"],
        "med": information.med(found)["disentanglement"],
        "sap": sap.sap(Split(train, test, train, resamples=0))["SAP_score"],
    }


def dci_agreement(flags: Flags) -> None:
    """On parts of the BYOL codes that `metrics` left, since stock needs hours for all of them."""
    from disent_cl.metrics.boosting import dci
    from disent_cl.metrics.samples import Samples, Split

    saved = dict(np.load("codes_1000.npz"))
    coarse = saved["y"] * [3, 3, 4, 4, 4] // [3, 6, 40, 32, 32]
    for label, x, y in [
        ("50 codes, 2,000 samples", saved["x"][:2000, ::20], saved["y"][:2000]),
        ("1000 codes, 1,000 samples, coarse factors", saved["x"][:1000], coarse[:1000]),
    ]:
        np.savez("part.npz", x=x, y=y, test_x=x, test_y=y)
        mine = dci(Split(*[Samples(x, y)] * 3, resamples=0))["disentanglement"]
        show(
            f"DCI, ours and stock's: {label}",
            f"{mine:.4f}, {stock(flags.stock, 'dci_of', 'part.npz'):.4f}",
        )


def score(flags: Flags) -> None:
    rng = np.random.default_rng(0)
    for count in 1_000, 10_000, 100_000:
        factors = rng.integers([3, 6, 40, 32, 32], size=(count, 5))
        signal = np.float32(factors / factors.std(axis=0)) @ rng.standard_normal(
            (5, 1000), np.float32
        )
        np.savez(
            "arrays.npz",
            codes=np.sin(signal) + rng.standard_normal(signal.shape, np.float32),
            factors=factors,
        )
        show(
            f"disent_cl score, MIG and MED, {count} x 1000",
            ours("disent_cl", "score", "--codes", "arrays.npz", "--factors", "arrays.npz"),
        )


def reasoning(flags: Flags) -> None:
    from disent_cl.reasoning.puzzles import PuzzleType

    for name in "easy_mixed", "hard_mixed":
        for count in 10, 500_000:
            started = time.perf_counter()
            PuzzleType.named(name).sample([5, 6, 3, 3, 4, 4], count, np.random.default_rng(0))
        show(
            f"Puzzles a second on one core, {name}",
            f"{count / (time.perf_counter() - started):,.0f}",
        )
    model = flags.abstract_vae or "m"
    if not flags.abstract_vae:
        step_milliseconds("beta_vae.gin", 200, "dataset.name = 'abstract_dsprites'")
    ours(
        "dlib_postprocess",
        "--model_dir",
        model,
        "--output_dir",
        "r",
        "--overwrite",
        "--gin_config",
        "postprocess/mean.gin",
    )
    cost = ours(
        "dlib_reason",
        "--input_dir",
        "r",
        "--output_dir",
        "wren",
        "--overwrite",
        "--gin_config",
        "reasoning/wren.gin",
    )
    show("WReN, 10,000 steps with evaluations and the table", cost)
    if flags.stock:
        compare(
            "  against stock, extrapolated",
            cost.seconds,
            100 * stock(flags.stock, "wren_iteration"),
            "s",
        )


def data(flags: Flags) -> None:
    for count in 3_000, 30_000:
        inputs.image_folder(f"images{count}", count)
        for use in "first", "later":
            show(
                f"A folder of {count} images, {use} use",
                ours("disent_cl", "data", f"path:images{count}"),
            )
        settings = (f"dataset.name = 'path:images{count}'", "model.batch_size = 64")
        show("  training on it", f"{step_milliseconds('byol.gin', 50, *settings)[1]:.2f} GB")


def report(flags: Flags) -> None:
    show(
        f"disent_cl report, {inputs.study_folder('study')} result folders",
        ours("disent_cl", "report", "study"),
    )


PARTS = {
    part.__name__: part
    for part in (byol, vae, metrics, dci_agreement, score, reasoning, data, report)
}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="+", choices=PARTS)
    parser.add_argument(
        "--work", default="output/benchmarks", help="a scratch folder; it needs 12 GB"
    )
    parser.add_argument("--stock", type=os.path.abspath, help="the Python of a stock dlib install")
    parser.add_argument(
        "--torch_peer", help="a command that prints 'name milliseconds' per BYOL variant"
    )
    parser.add_argument(
        "--vae", type=os.path.abspath, help="a dSprites model that stock dlib wrote"
    )
    parser.add_argument("--byol_weights", type=os.path.abspath, help="a 1000-code encoder's .npz")
    parser.add_argument("--abstract_vae", type=os.path.abspath, help="a model of abstract dSprites")
    arguments = parser.parse_args()
    os.makedirs(arguments.work, exist_ok=True)
    os.chdir(arguments.work)
    os.environ["DISENT_CL_CACHE"] = os.path.abspath("cache")
    show("Cores", parallel.num_cores())
    opening = [sys.executable, "-c", "import disent_cl; disent_cl.load_dataset('dsprites_full')"]
    show("Opening dSprites", f"{timed(*opening)}; again {timed(*opening)}")
    if arguments.stock:
        inputs.sprites_for_stock()
    for chosen in arguments.parts:
        PARTS[chosen](arguments)
