"""The manual's Slurm script, with a stand-in for sbatch that starts each job on this machine."""

import os
import re
import signal
import subprocess
import sys
import urllib.error
import urllib.request
from pathlib import Path

import dask
import dask_jobqueue  # noqa: F401  (Adds its settings to Dask's.)
import pytest
from conftest import TINY_BYOL, command

from disent_cl.errors import UserError
from disent_cl.study import remote

PAGE = (Path(__file__).parents[1] / "docs/clusters.md").read_text()
# The first job's time runs out while its run is starting.
SBATCH = """#!/bin/sh
cp "$1" "job$$.sh"
mkdir first 2>/dev/null && sed -i 's/=700m/=7s/; s/=10m/=0s/' "job$$.sh"
setsid bash "job$$.sh" >"job$$.log" 2>&1 &
echo "Submitted batch job $!"
"""

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="Slurm runs on Linux")


@pytest.fixture
def cluster(tmp_path, monkeypatch):
    for name, text in ("sbatch", SBATCH), ("scancel", '#!/bin/bash\nkill -- "-$1"\n'):
        Path(name).write_text(text)
        Path(name).chmod(0o700)
    monkeypatch.setenv("PATH", f"{tmp_path}:{os.environ['PATH']}")
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    monkeypatch.setattr(signal, "pause", lambda: None)
    make_key, script, _ = re.findall(r"```\w+\n(.*?)```", PAGE, re.DOTALL)
    subprocess.run(["bash", "-c", make_key], check=True, capture_output=True)
    loopback_only = {"jobqueue.slurm.interface": "lo", "distributed.scheduler.http.routes": None}
    with dask.config.set(loopback_only):
        exec(script, names := {})
        with names["cluster"] as running:
            yield running


def test_the_script_opens_no_door(cluster):
    assert cluster.scheduler_address.startswith("tls://127.0.0.1:")
    assert Path("dask.key").stat().st_mode & 0o077 == 0
    with pytest.raises(UserError, match="credentials"):
        remote.connect(cluster.scheduler_address, None, None, None)
    pages = cluster.scheduler.http_server
    assert pages.address == "127.0.0.1"
    with pytest.raises(urllib.error.HTTPError, match="404"):
        urllib.request.urlopen(f"http://127.0.0.1:{pages.port}/json/identity.json")
    for flag in "--tls-key", "--lifetime=", "--dashboard-address=127.0.0.1:", "--nthreads 1":
        assert flag in cluster.job_script()


@pytest.mark.slow
def test_a_job_whose_time_runs_out_is_replaced(cluster, sprites):
    lines = ["sweep.base = 'byol.gin'", f"dataset.name = {sprites!r}", "run.evaluations = {}"]
    Path("sweep.gin").write_text("\n".join([*lines, *TINY_BYOL]))
    flags = ["--scheduler", cluster.scheduler_address, "--output_dir=out", "--tls_key=dask.key"]
    flags += ["--tls_ca_file=dask.crt", "--tls_cert=dask.crt"]
    run = command("disent_cl", "sweep", "--gin_config=sweep.gin", *flags, timeout=300)
    assert "1 of 1 runs finished" in run.stdout, run.stderr
    assert "no workers" in run.stderr
    logs = [log.read_text() for log in Path().glob("job*.log")]
    assert len(logs) == 2 and sum("lifetime-reached" in log for log in logs) == 1
