"""Write the codes of a folder of images, one image, or an array file of images."""

from argparse import ArgumentParser, Namespace
from pathlib import Path


def add_flags(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--model_dir", "--input_dir", type=Path, required=True, help="a model or a representation"
    )
    parser.add_argument(
        "--images", type=Path, required=True, help="a folder, an image, or an array file"
    )
    parser.add_argument(
        "--output",
        type=Path,
        default=Path("codes.npz"),
        help=".npz (default: codes.npz), .npy or .csv",
    )
    parser.add_argument(
        "--overwrite", action="store_true", help="replace codes that this command wrote"
    )


def main(flags: Namespace) -> None:
    from disent_cl.stages.encode import encode_images

    encode_images(flags.model_dir, flags.images, flags.output, flags.overwrite)
