"""What all stages do alike: bind a config, check the input folder, open the data."""

import ast
import importlib
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

from disent_cl import console
from disent_cl.errors import ConfigError
from disent_cl.host import commands
from disent_cl.stages import config, output

Files = Sequence[Any] | None
Bindings = Sequence[str] | None
WRITERS = {"train": "dlib_train", "postprocess": "dlib_postprocess"}


def run_with_gin(stage: str, files: Files, bindings: Bindings, *arguments: Any) -> None:
    """Calls dlib's gin-configurable function of a stage, such as 'evaluation.evaluate'."""
    module = importlib.import_module(f"disentanglement_lib.{stage}")
    function: Callable[..., None] = getattr(module, stage.rpartition(".")[2])
    with config.configured(files, bindings), output.keeping_finished(commands.runs_many_stages()):
        function(*arguments)


def input_folder(path: Any, stage: str, flag: str) -> Path:
    """Checks that `path` is the finished output of `stage`."""
    wanted = f"a folder that {WRITERS[stage]} wrote"
    if path is None:
        raise ConfigError(f"There is no input. Add {flag} with {wanted}.")
    folder = Path(path)
    done = {file.stem for file in (folder / "results/gin").glob("*.gin")}
    has_module = (folder / "tfhub/saved_model.pb").exists()
    if has_module and stage in done and (stage == "postprocess" or "postprocess" not in done):
        output.read_record(folder)
        return folder
    if has_module and stage == "postprocess":
        raise ConfigError(
            f"{path} is a model, not a representation. Run dlib_postprocess on it first."
        )
    if Path(f"{folder}.partial").exists() and not folder.exists():
        raise ConfigError(
            f"{path} is not finished. Run its {WRITERS[stage]} command again to resume."
        )
    kind = "a representation" if stage == "postprocess" else "a model"
    state = f"is not {kind}" if folder.exists() else "does not exist"
    raise ConfigError(f"{path} {state}. Give {flag} {wanted}.")


def recorded(folder: Path, stage: str) -> dict[str, str]:
    return config.dlib_gin_dict(str(folder / "results/gin" / f"{stage}.gin"))


def open_data(destination: output.Output, source_stage: str | None = None) -> Any:
    """The data set that gin names. 'auto' is the one that the input folder was made with."""
    from disentanglement_lib.data.ground_truth import named_data

    from disent_cl.data import own

    name = config.bound("dataset.name", "auto")
    if name == "auto":
        if not (destination.source and source_stage):
            raise ConfigError("No data set is named. Bind dataset.name, such as 'dsprites_full'.")
        name = ast.literal_eval(recorded(destination.source, source_stage)["dataset.name"])
    if isinstance(name, str):
        config.bind("dataset.name", own.absolute_name(name))
    data = named_data.get_named_ground_truth_data()
    destination.inputs["the set of images"] = getattr(data, "digest", "")
    if source_stage:
        destination.inputs["the table of factors"] = getattr(data, "factor_digest", "")
    return data


def announce(data: Any) -> dict[str, str]:
    """Says which data is used, and gives the same for the results."""
    from disent_cl.data import catalog

    console.say(catalog.describe(data))
    return {"data_source": getattr(data, "source", ""), "data_digest": getattr(data, "digest", "")}
