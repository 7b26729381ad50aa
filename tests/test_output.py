"""A folder appears whole or not at all, and only what we wrote is replaced."""

import errno
import os
import shutil
from pathlib import Path

import numpy as np
import pytest
from conftest import TINY_VAE, results
from disentanglement_lib.evaluation import evaluate
from disentanglement_lib.methods.unsupervised import train
from disentanglement_lib.postprocessing import postprocess

import disent_cl
from disent_cl.errors import UserError
from disent_cl.host import commands
from disent_cl.stages import ownership, record
from disent_cl.stages.output import Output

PROBE = np.random.default_rng(0).random((4, 64, 64, 1))


def codes(folder):
    return disent_cl.load(folder).encode(PROBE)


def mean(model, folder, overwrite):
    postprocess.postprocess_with_gin(model, folder, overwrite, ["postprocess/mean.gin"])


def put(*names):
    for name in names:
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        Path(name).write_text(f"my {name}")


def are_intact(*names):
    return all(Path(name).read_text() == f"my {name}" for name in names)


def test_old_output_survives_until_the_new_one_is_whole(sprites):
    bindings = [*TINY_VAE, f"dataset.name = {sprites!r}"]
    train.train_with_gin("m", False, ["beta_vae.gin"], bindings)
    before = codes("m")
    with pytest.raises(UserError, match="already exists"):
        train.train_with_gin("m", False, ["beta_vae.gin"], bindings)
    with pytest.raises(UserError, match="diverged"):
        train.train_with_gin(
            "m", True, ["beta_vae.gin"], [*bindings, "vae/AdamOptimizer.learning_rate = 1e9"]
        )
    with pytest.raises(UserError, match="would replace the input"):
        mean("m", "m", True)
    np.testing.assert_array_equal(codes("m"), before)
    train.train_with_gin("m", True, ["beta_vae.gin"], [*bindings, "model.random_seed = 1"])
    assert not np.array_equal(codes("m"), before)
    assert sorted(os.listdir()) == [".m.lock", "m"]


@pytest.mark.parametrize(
    "inside", ["draft.tex", "reconstructions/a.png", "tfhub/a", "results/gin/a.gin", "stage.json"]
)
def test_overwrite_spares_a_folder_that_no_run_wrote(byol, inside):
    put(f"thesis/{inside}")
    with pytest.raises(UserError, match="holds files that no run wrote"):
        mean(byol / "model", "thesis", True)
    assert are_intact(f"thesis/{inside}")


@pytest.mark.parametrize("recorded", [True, False], ids=["ours", "stock"])
def test_no_stage_replaces_the_folder_of_another(byol, recorded):
    shutil.copytree(byol / "model", "m")
    if not recorded:
        Path("m/stage.json").unlink()
    before = ownership.files_in(Path("m"))
    with pytest.raises(UserError, match="from the stage 'train'"):
        evaluate.evaluate_with_gin(byol / "mean", "m", True, ["metrics/mig.gin"])
    assert ownership.files_in(Path("m")) == before


@pytest.mark.parametrize("record_text", ["whole", None, "{", "[]", '{"format_version": 2}'])
def test_overwrite_keeps_notes_and_gets_past_a_damaged_record(byol, record_text):
    mean(byol / "model", "r", False)
    ours, first = ownership.files_in(Path("r")), results("r", "postprocess")["uuid"]
    notes = ["r/notes.txt", "r/results/my.csv", "r/plots/best.png"]
    put(*notes, "elsewhere/data.txt")
    Path("r/link").symlink_to(Path("elsewhere").resolve())
    if record_text is None:
        Path("r/stage.json").unlink()
    elif record_text != "whole":
        Path("r/stage.json").write_text(record_text)
        with pytest.raises(UserError, match=r"stage\.json is damaged.*--overwrite"):
            mean(byol / "model", "r", False)
    for _ in range(2):  # They do not become ours by being kept once.
        mean(byol / "model", "r", True)
    assert results("r", "postprocess")["uuid"] != first
    assert are_intact(*notes, "elsewhere/data.txt")
    assert ownership.files_in(Path("r")) == sorted([*ours, "link", *(n[2:] for n in notes)])


def test_a_kill_while_publishing_loses_nothing(byol, monkeypatch):
    mean(byol / "model", "r", False)
    put("r/notes.txt")
    with monkeypatch.context() as patch, pytest.raises(ZeroDivisionError):
        patch.setattr(ownership, "dissolve", lambda old, new: 1 / 0)
        mean(byol / "model", "r", True)
    mean(byol / "model", "r", True)
    assert are_intact("r/notes.txt") and sorted(os.listdir()) == [".r.lock", "r"]


def test_overwrite_gets_past_the_damaged_record_of_unfinished_work(byol):
    put("r.partial/.in_progress", "r.partial/stage.json")
    with pytest.raises(UserError, match=r"r\.partial/stage\.json is damaged"):
        mean(byol / "model", "r", False)
    mean(byol / "model", "r", True)
    np.testing.assert_array_equal(codes("r"), codes(byol / "mean"))


def test_a_damaged_input_is_named(byol):
    shutil.copytree(byol / "model", "m")
    Path("m/results/json/train_results.json").write_text("{")
    with pytest.raises(UserError, match=r"train_results\.json is damaged"):
        mean("m", "r", False)


def test_a_full_disk_gets_one_line_and_leaves_the_old_folder(byol, monkeypatch, capsys):
    mean(byol / "model", "r", False)
    first = results("r", "postprocess")["uuid"]

    def full(path, *_, **__):
        path.touch()
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    with monkeypatch.context() as patch, pytest.raises(OSError) as raised:
        patch.setattr(Path, "write_text", full)
        mean(byol / "model", "r", True)
    capsys.readouterr()
    commands.report_error(raised.type, raised.value, raised.tb)
    (line,) = capsys.readouterr().err.splitlines()
    assert line.startswith("error: No space left on device")
    assert results("r", "postprocess")["uuid"] == first
    assert sorted(os.listdir()) == [".r.lock", "r"]


def test_a_second_writer_is_refused():
    with Output("out", False, "train"), pytest.raises(UserError, match="Another run is writing"):
        Output("out", False, "train").__enter__()


def test_a_newer_format_is_refused_even_with_overwrite(byol):
    put("r/notes.txt")
    record.write_json(Path("r/stage.json"), {"format_version": record.FORMAT_VERSION + 1})
    with pytest.raises(UserError, match="newer disent_cl"):
        mean(byol / "model", "r", True)
