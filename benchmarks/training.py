"""Training steps and encoding, beside PyTorch and stock dlib."""

import itertools
import json
import shlex
import time
from pathlib import Path

import inputs
import numpy as np
from common import HERE, Flags, compare, ours, show, stock, timed

COLOUR = "dataset.name = 'path:colour.npz'"
OTHER_METHODS = (
    *("simclr", "moco", "barlow_twins", "vicreg"),
    *(
        f"vaes/{n}"
        for n in ("factor_vae", "beta_tc_vae", "dip_vae_i", "dip_vae_ii", "annealed_vae")
    ),
    *(f"baselines/{n}" for n in ("slow_vae", "ada_gvae", "ada_ml_vae", "ebm")),
    *(f"baselines/{n}" for n in ("infogan", "infogan_cr", "ib_gan")),
)
# Multiply-adds of one colour view: six convolutions, then the projector and the predictor.
CONVOLUTIONS = [32**2 * 48 * 32, 16**2 * 512 * 32, 8**2 * 512 * 64, 4**2 * 1024 * 64]
ONLINE = sum(CONVOLUTIONS) + 1024 * 128 + 128 * 1000 + 1000 * 4096 + 4096 * 256
PREDICTOR = 2 * 256 * 4096
# The target only runs forward. Backward costs twice that, but the images need no gradient.
STEP_FLOPS = 2 * 1024 * (4 * ONLINE - CONVOLUTIONS[0] + 3 * PREDICTOR)


def logged_milliseconds(folder: str) -> float:
    """The time of a step, from the first to the last entry of a stage's TensorBoard log."""
    from tensorboard.backend.event_processing.event_file_loader import EventFileLoader

    (log,) = Path(folder, "tensorboard").iterdir()
    first, *_, last = (event for event in EventFileLoader(str(log)).Load() if event.step)
    return 1000 * (last.wall_time - first.wall_time) / (last.step - first.step)


def step_milliseconds(config: str, steps: int, *bindings: str) -> tuple[float, float]:
    """Through dlib_train; and the peak memory."""
    settings = [*bindings, f"model.training_steps = {steps}", "model.eval_steps = 1"]
    line = ["--gin_config", config, "--model_dir=m", "--overwrite"]
    cost = ours("dlib_train", *line, bindings=settings)
    return logged_milliseconds("m"), cost.gigabytes


def matrix_rate(dtype: str) -> float:
    """The best rate of a 4096-square product, in operations a second."""
    import tensorflow as tf

    square, seconds = tf.cast(tf.random.normal((4096, 4096)), dtype), []
    product = tf.function(lambda x: (x @ x)[0, 0])
    for _ in range(5):
        started = time.perf_counter()
        product(square).numpy()
        seconds.append(time.perf_counter() - started)
    return 2 * 4096**3 / min(seconds)


def torch_networks(flags: Flags, *arguments: object) -> dict[str, float]:
    if not flags.torch:
        return {}
    return json.loads(timed(flags.torch, HERE / "torch_networks.py", *arguments).printed)


def byol(flags: Flags) -> None:
    from disent_cl.engine.device import resolve_precision

    peers = {}
    if flags.torch_peer:
        lines = timed(*shlex.split(flags.torch_peer)).printed.splitlines()
        peers = {name: float(value) for name, value in map(str.split, lines)}
    for precision in dict.fromkeys([resolve_precision("auto"), "float32"]):
        step, memory = step_milliseconds("byol.gin", 25, COLOUR, f"model.precision = {precision!r}")
        show(f"BYOL step, colour, batch 512, {precision}", f"{step:.0f} ms, {memory:.2f} GB")
        for name, peer in peers.items():
            compare(f"  against PyTorch's {name}", step, peer, "ms")
        rate = matrix_rate(precision)
        share = 1000 * STEP_FLOPS / step / rate
        show("  share of the matrix-product rate", f"{share:.0%} of {rate / 1e9:.0f} GFLOPS")


def siamese(flags: Flags) -> None:
    cases = [*itertools.product(("byol", "simsiam"), ["conv"], (64, 512)), ("byol", "resnet50", 64)]
    peers = torch_networks(flags, *(",".join(map(str, case)) for case in cases))
    for method, network, batch in cases:
        settings = [f"backbone.architecture = {network!r}", f"model.batch_size = {batch}"]
        steps = 60 if (network, batch) == ("conv", 64) else 15
        for kind, data in [("colour", [COLOUR]), ("grey", [])][: 1 + (network == "conv")]:
            step, memory = step_milliseconds(f"{method}.gin", steps, *settings, *data)
            show(f"{method}, {network}, {kind}, batch {batch}", f"{step:.0f} ms, {memory:.2f} GB")
            if peer := peers.get(f"{method},{network},{batch}"):
                compare("  against PyTorch in bfloat16, without views", step, peer, "ms")


def vae(flags: Flags) -> None:
    peers = torch_networks(flags, "vae,float32", "vae,bfloat16")
    if flags.stock:
        peers["stock"] = stock(flags.stock, "vae_step")
    for setting in "precision = 'auto'", "precision = 'float32'", "estimator = True":
        step, _ = step_milliseconds("beta_vae.gin", 500, f"model.{setting}")
        show(f"beta-VAE step, dSprites, {setting}", f"{step:.1f} ms")
        for name, peer in peers.items():
            compare(f"  against {name.replace('vae,', 'PyTorch in ')}", step, peer, "ms")


def methods(flags: Flags) -> None:
    """Every other method, on dSprites at batch 64. InfoGAN-CR is in its second phase."""
    for name in OTHER_METHODS:
        steps = 125 if "vae" in name else 40
        settings = ["model.batch_size = 64", "infogan_cr.contrast_share = 1"]
        step, memory = step_milliseconds(f"{name}.gin", steps, *settings)
        show(f"{name} step", f"{step:.0f} ms, {memory:.2f} GB")


def encoding(flags: Flags) -> None:
    import disent_cl

    untrained = [COLOUR, "model.training_steps = 0"]
    ours("dlib_train", "--gin_config=byol.gin", "--model_dir=m", "--overwrite", bindings=untrained)
    for count in 100, 30_000:
        inputs.colour_images("some.npz", count)
        line = ["encode", "--model_dir=m", "--images=some.npz", "--overwrite"]
        show(f"disent_cl encode, {count} colour images", ours("disent_cl", *line))
    encoder, images = disent_cl.load("m"), np.load("colour.npz")["images"]
    encoder.encode(images[:64])
    started = time.perf_counter()
    encoder.encode(images)
    each = 1e6 * (time.perf_counter() - started) / len(images)
    show("Python's encode, per image", f"{each:.0f} us")
    if peer := torch_networks(flags, "encode").get("encode"):
        compare("  against PyTorch in float32", each, peer, "us")
