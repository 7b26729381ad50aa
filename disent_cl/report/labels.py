"""Names that tell apart all that is not the same work, so that only seeds are pooled."""

import collections
import dataclasses
import os
from collections.abc import Hashable, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from disent_cl.data import own
from disent_cl.report.folders import word
from disent_cl.stages import identity
from disent_cl.stages.identity import Identity
from disent_cl.stages.kinds import KINDS, TRAIN

# Seeds are what is pooled. The others change no score, or the report shows them otherwise.
POOLED = {f"{kind.gin_name}.{name}" for kind in KINDS.values() for name in ("random_seed", "name")}
POOLED |= {"model.snapshot_steps", "evaluation.protocol", identity.DATASET}


class Work(NamedTuple):
    name: Hashable  # Only work of one name needs telling apart.
    row: Hashable  # Work in different rows may differ, as a threshold does between families.
    identity: Identity


class Data(NamedTuple):
    name: str
    digest: str  # Empty in stock dlib's folders.
    fit: str


def variants(works: Sequence[Work], shown: Mapping[str, str]) -> list[str]:
    """For each, its values of what differs within its name. `shown` puts words for digests."""
    identities = [_without_pooled(work.identity) for work in works]
    by_name, by_row = collections.defaultdict(list), collections.defaultdict(list)
    for work, each in zip(works, identities, strict=True):
        by_name[work.name].append(dataclasses.replace(each, settings={}, inputs={}))
        by_row[work.name, work.row].append(each)
    # Code and revisions must agree across all rows, or correlations would mix them.
    keys = {name: identity.differing(some) for name, some in by_name.items()}
    for (name, _), some in by_row.items():
        keys[name] += [key for key in identity.differing(some) if key not in keys[name]]
    labels = []
    for work, each in zip(works, identities, strict=True):
        facts = each.facts()
        values = {key: str(facts[key]) for key in keys[work.name] if facts.get(key)}
        parts = (f"{k.removeprefix('model.')}={shown.get(v, word(v))}" for k, v in values.items())
        labels.append(", ".join(parts))
    return labels


def _without_pooled(work: Identity) -> Identity:
    pooled = POOLED if work.stage == TRAIN.name else POOLED | {identity.FIT}
    settings = {key: value for key, value in work.settings.items() if key not in pooled}
    return dataclasses.replace(work, settings=settings)


def data_names(sets: set[Data], root: Path) -> dict[Data, str]:
    """One name for own data that was moved, and several for a name that stood for other images."""
    names = {data: _where_it_is(data, sets, root) for data in sets}
    labels = {}
    for data, name in names.items():
        fits = {other.digest: other.fit for other in sorted(sets) if names[other] == name}
        fits.pop("", None)
        if len(fits) < 2 or not data.digest:
            labels[data] = name
        elif len(set(fits.values())) == len(fits):
            labels[data] = f"{name} ({fits[data.digest]})"
        else:
            labels[data] = f"{name} (images {data.digest[:8]})"
    return labels


def _where_it_is(data: Data, sets: set[Data], root: Path) -> str:
    """Of the copies of a user's data, the one that exists and lies nearest to the results."""
    if not data.name.startswith(own.PREFIX) or not data.digest:
        return data.name

    def distance(name: str) -> tuple[bool, int]:
        path = name.removeprefix(own.PREFIX)
        return not os.path.exists(path), len(Path(os.path.relpath(path, root)).parts)

    mark = data.digest, os.path.basename(data.name)
    copies = (o.name for o in sorted(sets) if (o.digest, os.path.basename(o.name)) == mark)
    return min(copies, key=distance)
