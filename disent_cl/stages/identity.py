"""The one answer to "is this the same work?", for runs, sweeps, resuming and the report."""

import dataclasses
import functools
import hashlib
import json
import os
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import gin

from disent_cl.data import catalog, own
from disent_cl.stages import config, kinds, own_code, reach, values

INPUT, IMAGES, FACTORS = "the input folder", "the set of images", "the table of factors"
START, REVISION = "model.init_from", "revision"
DATASET, FIT = "dataset.name", "dataset.fit"
# They change no result, or they are paths whose content is among the inputs.
NOT_SETTINGS = {
    "model.checkpoint_seconds",
    "model.model_num",
    "abstract_reasoning.checkpoint_seconds",
    "HubEmbedding.hub_path",
    START,
}


@dataclass(frozen=True)
class Identity:
    """What a piece of work follows from. A value of None is unknown, and equals any other."""

    stage: str
    revision: int
    settings: Mapping[str, str | None]  # As `values.spell` gives them, with the defaults.
    chosen: Sequence[str]  # The settings that are not at their default.
    configurables: Sequence[str]
    code: Mapping[str, str] | None  # By users' module, a digest of its source.
    inputs: Mapping[str, str | None]  # Digests of what the stage reads.

    def changes_since(self, before: "Identity") -> dict[str, str]:
        """By what differs, a phrase that says so."""
        phrases = {}
        for key in differing([before, self]):
            was, now = (each.settings.get(key, "unbound") for each in (before, self))
            if key == REVISION:
                phrases[key] = (
                    f"another release of disent_cl computed it (revision {before.revision} of "
                    f"this method, which is now at {self.revision})"
                )
            elif was != now:
                phrases[key] = f"{key} was {was} and is now {now}"
            else:
                phrases[key] = f"{key} changed"
        return phrases

    def facts(self) -> dict[str, str | None]:
        code = {f"the source of {name}": digest for name, digest in (self.code or {}).items()}
        return {**self.settings, **code, **self.inputs, REVISION: str(self.revision)}

    @functools.cached_property
    def digest(self) -> str:
        """For folders' names, which outlast a move of the project and changes that are refused."""
        settings = dict(self.settings)
        if is_own_data(settings.get(DATASET)):
            settings[DATASET] = os.path.relpath(str(settings[DATASET])[len(own.PREFIX) + 1 : -1])
        parts = [self.stage, settings, sorted(self.code or ()), self.inputs.get(START)]
        return hashlib.sha256(json.dumps(parts, sort_keys=True).encode()).hexdigest()[:12]

    def with_inputs(self, inputs: Mapping[str, str]) -> "Identity":
        return dataclasses.replace(self, inputs={**self.inputs, **inputs})

    def with_called(self, configurables: Iterable[str] = ()) -> "Identity":
        """Adds what gin has called since, and `configurables`, from the config that is bound."""
        return _resolved(self, [*self.configurables, *configurables], foresee=False)


def identity(stage: str, foresee: bool = False) -> Identity:
    """Of the stage's work under the config that is bound now; its inputs are yet to be added.

    It has the configurables that are referenced or have been called. With `foresee` it also has
    those that the work may go on to call.
    """
    kind, revision, inputs = kinds.KINDS.get(stage), 1, {}
    if kind and config.bound(kind.chooser) is not None:  # Or else Python passed the arguments.
        settings = gin.get_bindings(kind.gin_name)
        revision = kind.module.revision(**settings)
        inputs = {START: kind.module.start_digest(**settings)} if kind == kinds.TRAIN else {}
    roots = ["dataset", kind.gin_name] if kind else ["dataset"]
    return _resolved(Identity(stage, revision, {}, (), (), {}, inputs), roots, foresee)


def _resolved(base: Identity, roots: Sequence[str], foresee: bool) -> Identity:
    found = reach.Reach(foresee)
    if kind := kinds.KINDS.get(base.stage):
        found.add_named([kind.gin_name])  # First, since references tell namesakes apart.
    found.add_named({*roots, *reach.called_so_far()} if kind else roots)
    name = config.value(DATASET)
    if isinstance(name, str):
        found.settings[DATASET] = values.spell(own.absolute_name(name))
        if foresee:
            found.add_mentioned_in(loader_code(name))
    if config.bound(FIT) is not None:
        found.chosen.add(FIT)  # Even its default, which a folder of 0.3.0 does not have.
    return dataclasses.replace(
        base,
        settings={key: text for key, text in found.settings.items() if key not in NOT_SETTINGS},
        chosen=sorted(found.chosen - NOT_SETTINGS),
        configurables=sorted(found.configurables),
        code={module: source.digest for module, source in sorted(found.code.items())},
    )


def loader_code(dataset: str) -> dict[str, own_code.Source]:
    """The source of a data set that a user added to the catalog."""
    return own_code.sources([getattr(catalog.LOADERS.get(dataset), "__module__", "")])


def recorded_settings(operative: Mapping[str, Any]) -> dict[str, str | None]:
    """The settings in a config that gin printed, spelled as in an identity."""
    settings: dict[str, str | None] = {}
    for key, text in operative.items():
        scope, slash, rest = key.rpartition("/")
        if "." in rest:  # Or else it is a macro.
            name = f"{scope}{slash}{'.'.join(rest.split('.')[-2:])}"
            if name not in NOT_SETTINGS:
                settings[name] = values.canonical(str(text), operative)
    return settings


def differing(identities: Sequence[Identity]) -> list[str]:
    """The facts in which some of these differ; none if all are the same work.

    A setting that one of them lacks, since it was added later or never read, counts only where
    another has chosen it.
    """
    facts = [each.facts() for each in identities]
    chosen = {key for each in identities for key in each.chosen}
    found = []
    for key in dict.fromkeys(key for each in facts for key in each):
        known = {each[key] for each in facts if each.get(key) is not None}
        lacking = [one for one, each in zip(identities, facts, strict=True) if key not in each]
        if key.startswith("the source of "):
            counts = any(each.code is not None for each in lacking)
        else:
            counts = bool(lacking) and (key in chosen or (key == START and any(known)))
        if len(known) > 1 or (known and counts):
            found.append(key)
    if DATASET in found and _are_the_same_images(identities):
        found.remove(DATASET)
    return found


def is_own_data(spelled_name: str | None) -> bool:
    return (spelled_name or "")[1:].startswith(own.PREFIX)


def _are_the_same_images(identities: Sequence[Identity]) -> bool:
    """Users' data is known by what it holds, so that it may be moved."""
    digests = {each.inputs.get(IMAGES) for each in identities}
    own_data = all(is_own_data(each.settings.get(DATASET)) for each in identities)
    return own_data and len(digests) == 1 and all(digests)
