"""Helpers for the tests of runs and sweeps."""

import importlib
import json
import sys
import uuid
from pathlib import Path
from unittest import mock

import gin
from conftest import results

from disent_cl import cli
from disent_cl.stages.failures import record_failures
from disent_cl.stages.ownership import stage_of
from disent_cl.study import cluster, runner


def sweep_here(*flags, before_each=lambda: None):
    """`disent_cl sweep`, with its jobs in this process, which spares their start-up."""

    def execute(jobs, workers):
        for job in jobs:
            before_each()
            request = json.loads(json.dumps(job.request))
            record_failures(job.root, runner.run_request(request, job.root, job.overwrite))
            yield job

    with mock.patch.object(cluster, "run_here", execute):
        cli.main(["sweep", *flags])


def own_module(source, folder=".", name=None):
    """Writes a module whose name, which replaces NAME in it, no other test has imported."""
    name = name or f"own_{uuid.uuid4().hex[:8]}"
    Path(folder).mkdir(exist_ok=True)
    Path(folder, f"{name}.py").write_text(source.replace("NAME", name))
    return name


def edit_module(name, old, new):
    """As the next process would see it."""
    path = Path(sys.modules[name].__file__)
    path.write_text(path.read_text().replace(old, new))
    Path(sys.modules[name].__cached__).unlink(missing_ok=True)
    with gin.config.interactive_mode(), mock.patch("sys.path", [*sys.path, str(path.parent)]):
        importlib.reload(sys.modules[name])


def uuids(root, stage):
    """By folder, dlib's id of the result, which is new whenever the work is done again."""
    folders = (file.parents[2] for file in Path(root).rglob(f"results/aggregate/{stage}.json"))
    return {
        str(folder.relative_to(root)): results(folder, stage)["uuid"]
        for folder in folders
        if stage_of(folder) == stage
    }
