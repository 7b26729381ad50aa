"""What users wait for before any work: help, errors, and a data set's first use."""

import shutil
import sys
from pathlib import Path

import inputs
from common import Flags, compare, ours, show, stock, timed
from training import step_milliseconds

DLIB: tuple[str, ...] = (
    "train",
    "postprocess",
    "evaluate",
    "reason",
    "reproduce",
    "aggregate_results",
)
DLIB += ("visualize_dataset", "visualize_model")
MISTAKES = [
    ("dlib_train", "byol.gin", "backbone.nrom = 1"),
    ("dlib_train", "byol.gin", "model.model = @boyl()"),
    ("dlib_train", "byol.gin", "model.batch_size = 0"),
    ("dlib_train", "beta_vae.gin", "vae.betta = 1"),
    ("dlib_train", "beta_vae.gin", "model.batch_size = 0"),
    ("dlib_evaluate", "metrics/mig.gin", "mig.num_train = 0"),
    ("dlib_reason", "reasoning/wren.gin", "pgm.type = 1"),
    ("dlib_reason", "reasoning/wren.gin", "abstract_reasoning.batch_size = 0"),
    ("dlib_reason", "reasoning/wren.gin", "OptimizedWildRelNet.edges = 1"),
    ("disent_cl run", "quickstart.gin", "model.batch_size = 0"),
    ("disent_cl sweep", "sweeps/ablation_norm.gin", "backbone.nrom = 1"),
]


def startup(flags: Flags) -> None:
    for command in [*(f"dlib_{name}" for name in DLIB), "disent_cl"]:
        status = int(command != "disent_cl")  # absl ends its help with status 1.
        cost = ours(command, "--help", status=status)
        assert "--help" in cost.printed, f"{command} --help printed no help"
        show(f"{command} --help", f"{cost.seconds:.2f} s")
        if flags.stock and command in ("dlib_train", "dlib_evaluate"):
            peer = timed(flags.stock, Path(flags.stock).parent / command, "--help", status=1)
            compare("  against stock", cost.seconds, peer.seconds, "s")
    for command, config, binding in MISTAKES:
        cost = ours(*command.split(), "--gin_config", config, bindings=[binding], status=1)
        show(f"{command}, {config}, {binding}", f"{cost.seconds:.2f} s")


def dsprites(flags: Flags) -> None:
    from disent_cl.data.locations import cache_folder

    shutil.rmtree(cache_folder(), ignore_errors=True)
    opening = [sys.executable, "-c", "import disent_cl; disent_cl.load_dataset('dsprites_full')"]
    show("dSprites, first use", timed(*opening))
    later = timed(*opening)
    show("dSprites, later uses", later)
    if flags.stock:
        compare("  against stock", later.seconds, stock(flags.stock, "open_sprites"), "s")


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
