"""UDR over a list of folders, with the gin names and the keys of dlib's Git repository."""

import dataclasses
import time
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import gin
import numpy as np

from disent_cl import console
from disent_cl.errors import (
    ConfigError,
    DataError,
    require,
    require_between,
    require_choice,
    require_count,
    require_flag,
    require_seed,
)
from disent_cl.metrics import udr
from disent_cl.stages import common, config, kinds
from disent_cl.stages.output import Output

MOST_CODES, MOST_RAW_ENTRIES = 8192, 1_000_000

config.register()  # A script parses its config as soon as it has imported this.


@gin.configurable("udr_sklearn")
@dataclasses.dataclass(frozen=True)
class Settings:
    batch_size: int = 100  # It changes only which images are drawn.
    num_data_points: int = 1000
    correlation_matrix: str = "lasso"
    filter_low_kl: bool = True
    include_raw_correlations: bool = True
    kl_filter_threshold: float = udr.LEAST_KL

    def __post_init__(self) -> None:
        require_count("udr_sklearn.batch_size", self.batch_size)
        require_count("udr_sklearn.num_data_points", self.num_data_points, 10, 100_000)
        require_choice("udr_sklearn.correlation_matrix", self.correlation_matrix, udr.KINDS)
        require_flag("udr_sklearn.filter_low_kl", self.filter_low_kl)
        require_flag("udr_sklearn.include_raw_correlations", self.include_raw_correlations)
        require_between("udr_sklearn.kl_filter_threshold", self.kl_filter_threshold, 0)


def evaluate(model_dirs: Sequence[Any], output_dir: Any) -> None:
    """Under the config that is bound. It replaces its own earlier output, and nothing else."""
    from disentanglement_lib.utils import results

    chosen = gin.get_bindings("evaluation")
    function, seed = chosen.get("evaluation_fn", Settings), chosen.get("random_seed", 0)
    is_udr = isinstance(function, type) and issubclass(function, Settings)
    require(is_udr, "evaluation.evaluation_fn", function, "@udr_sklearn")
    require_seed("evaluation.random_seed", seed)
    settings, started = function(), time.monotonic()
    folders = [_model_folder(folder) for folder in model_dirs]
    if len({folder.resolve() for folder in folders}) < max(2, len(folders)):
        raise ConfigError(
            "UDR compares different models. Give --model_dirs two or more, with commas between."
        )
    outputs = [Output(output_dir, True, kinds.UDR, folder) for folder in folders]
    data = common.open_data(outputs[0], "train")
    with outputs[0] as output:
        common.announce(data)
        random_state, size = np.random.RandomState(seed), settings.batch_size
        counts = np.diff([*range(0, settings.num_data_points, size), settings.num_data_points])
        images = np.concatenate([data.sample_observations(n, random_state) for n in counts])
        scores = _scores([_codes(folder, images, settings) for folder in folders], settings)
        scores |= {"model_dirs": [*map(str, folders)], "elapsed_time": time.monotonic() - started}
        results.update_result_directory(str(output.work / "results"), "evaluation", scores)
    for folder, score in zip(folders, scores["model_scores"], strict=True):
        console.say(f"UDR {score:.3f}  {folder}")
    console.say(f"Saved the scores in {output_dir}")


def _model_folder(path: Any) -> Path:
    is_representation = Path(path, "results/gin/postprocess.gin").exists()
    return common.input_folder(
        path, "postprocess" if is_representation else "train", "--model_dirs"
    )


def _codes(folder: Path, images: np.ndarray, settings: Settings) -> tuple[np.ndarray, np.ndarray]:
    """The prepared codes, and which of them count."""
    from disent_cl.represent.gaussian import GaussianEncoder
    from disent_cl.represent.representation import Representation

    representation, logvars = Representation(folder), None
    width = representation(images[:1]).shape[1]
    if width > MOST_CODES:
        raise DataError(
            f"UDR takes at most {MOST_CODES} codes, and {folder} has {width}. Give it folders "
            "that dlib_postprocess has reduced, for instance by PCA."
        )
    means = representation(images)
    if representation.has_variances:
        logvars = GaussianEncoder(folder)(images)["logvar"]
    used = udr.used_codes(means, logvars, settings.kl_filter_threshold)
    return udr.prepared(means, settings.correlation_matrix), used | (not settings.filter_low_kl)


def _scores(models: list[tuple[np.ndarray, np.ndarray]], settings: Settings) -> dict[str, Any]:
    codes, used = zip(*models, strict=True)
    pairs = udr.pairwise(codes, used, settings.correlation_matrix)
    scores: dict[str, Any] = {"model_scores": udr.model_scores(pairs)}
    scores["pairwise_disentanglement_scores"] = pairs[..., None].tolist()
    if not settings.include_raw_correlations:
        return scores
    if sum(each.shape[1] for each in codes) ** 2 > MOST_RAW_ENTRIES:
        console.say("The raw correlations of so many codes are left out.")
        return scores
    kind = settings.correlation_matrix
    raw = [[udr.similarity(one, other, kind).tolist() for other in codes] for one in codes]
    return scores | {"raw_correlations": raw}
