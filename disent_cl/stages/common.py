"""What all stages do alike: check the input folder, and open the data."""

import ast
import os
from pathlib import Path
from typing import Any

from disentanglement_lib.data.ground_truth import named_data

from disent_cl import console
from disent_cl.data import catalog, decoding, own
from disent_cl.data.datasets import ImageData, as_image_data
from disent_cl.errors import ConfigError, DataError
from disent_cl.stages import config, identity, ownership
from disent_cl.stages.identity import DATASET, FIT
from disent_cl.stages.output import Output

WRITERS = {"train": "dlib_train", "postprocess": "dlib_postprocess"}


def input_folder(path: Any, stage: str, flag: str) -> Path:
    """Checks that `path` is the finished output of `stage`."""
    wanted = f"a folder that {WRITERS[stage]} wrote"
    if path is None:
        raise ConfigError(f"There is no input. Add {flag} with {wanted}.")
    folder = Path(path)
    done = {file.stem for file in (folder / "results/gin").glob("*.gin")}
    has_module = (folder / "tfhub/saved_model.pb").exists()
    if has_module and stage in done and (stage == "postprocess" or "postprocess" not in done):
        ownership.record_if_whole(folder)  # Refuses a newer format.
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


def open_data(destination: Output, source_stage: str | None = None) -> ImageData:
    """The data set that gin names. 'auto', and an unbound fit, are the input folder's."""
    source = destination.source if source_stage else None
    made_with = recorded(source, source_stage) if source and source_stage else {}
    name = config.value(DATASET, "auto")
    if name == "auto":
        if source is None:
            raise ConfigError("No data set is named. Bind dataset.name, such as 'dsprites_full'.")
        name = _inherited_name(source, made_with)
    if isinstance(name, str):
        config.bind(DATASET, own.absolute_name(name))
    if config.bound(FIT) is None:
        fit = (
            made_with.get(FIT, repr(decoding.UNRECORDED_FIT)) if source else _kept_fit(destination)
        )
        if fit:
            config.bind(FIT, ast.literal_eval(fit))
            destination.keeps_fit = True
    data = as_image_data(named_data.get_named_ground_truth_data())
    # All that is known of a data set without a store is the code that makes it.
    code = identity.loader_code(str(config.bound(DATASET))).values()
    destination.inputs[identity.IMAGES] = data.digest or " ".join(sorted(s.digest for s in code))
    is_weak = destination.stage == "train" and getattr(
        config.value("model.model"), "weakly_supervised", False
    )
    if source_stage or is_weak:
        destination.inputs[identity.FACTORS] = data.factor_digest
    return data


def _inherited_name(source: Path, made_with: dict[str, str]) -> str:
    """If the project was moved whole, own data is where it was relative to the input folder."""
    if DATASET not in made_with:
        raise DataError(f"{source} does not record its data set. Bind dataset.name.")
    name = ast.literal_eval(made_with[DATASET])
    path = name.removeprefix(own.PREFIX)
    if path == name or os.path.exists(path):
        return name
    for folder in source.resolve(), source.resolve().parent.parent:  # A snapshot has no record.
        record = ownership.record_if_whole(folder)
        moved = record and record.folder and folder / os.path.relpath(path, record.folder)
        if moved and os.path.exists(moved):
            return f"{own.PREFIX}{moved}"
    raise DataError(
        f"{source} was made with {path}, which is not there. Bind dataset.name to where it is now."
    )


def _kept_fit(destination: Output) -> str | None:
    """Work that 0.3.0 began or finished goes on with its crop, unless it is to be made anew."""
    for folder in [destination.work] + [destination.path] * (not destination.overwrite):
        if (record := ownership.record_if_whole(folder)) and record.keeps_fit:
            return record.identity.settings[FIT]
    return None


def announce(data: ImageData) -> dict[str, Any]:
    """Says which data is used, and gives the same for the results."""
    console.say(catalog.describe(data))
    return {"data_source": data.source, "data_digest": data.digest, **catalog.brightness(data)}
