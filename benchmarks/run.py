"""Times the commands that users call beside their peers, on this machine, in one run."""

import argparse
import os

import inputs
import scores
import starting
import studies
import training
from common import show

from disent_cl import parallel

PARTS = {
    part.__name__: part
    for parts in (
        (starting.startup, starting.dsprites, starting.data),
        (training.byol, training.siamese, training.vae, training.methods, training.encoding),
        (scores.metrics, scores.dci_agreement, scores.other_metrics, scores.score, scores.infomec),
        (studies.reasoning, studies.sweep, studies.report),
    )
    for part in parts
}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    flag, path = parser.add_argument, os.path.abspath
    flag("parts", nargs="*", help=f"some of {', '.join(PARTS)}; by default all")
    flag("--work", default="output/benchmarks", help="a scratch folder; it needs 12 GB")
    flag("--stock", type=path, help="the Python of a stock dlib install")
    flag("--torch", type=path, help="a Python with torch and torchvision")
    flag("--torch_peer", help="a command that prints 'name milliseconds' per BYOL variant")
    flag("--vae", type=path, help="a dSprites model that stock dlib wrote")
    flag("--byol_weights", type=path, help="a 1000-code encoder's .npz")
    flag("--abstract_vae", type=path, help="a model of abstract dSprites")
    arguments = parser.parse_args()
    if unknown := set(arguments.parts) - set(PARTS):
        parser.error(f"there is no part {unknown.pop()}; choose from {', '.join(PARTS)}")
    os.makedirs(arguments.work, exist_ok=True)
    os.chdir(arguments.work)
    os.environ["DISENT_CL_CACHE"] = os.path.abspath("cache")
    show("Cores", parallel.num_cores())
    inputs.colour_images("colour.npz", 4096)
    if arguments.stock:
        inputs.sprites_for_stock()
    for chosen in arguments.parts or PARTS:
        PARTS[chosen](arguments)
