"""How the runs on one machine divide its cores and GPUs."""

import os
import socket
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from disent_cl import parallel

THREAD_VARIABLES = (
    "OMP_NUM_THREADS",
    "OPENBLAS_NUM_THREADS",
    "TF_NUM_INTRAOP_THREADS",
    "TF_NUM_INTEROP_THREADS",
)
BATCH_JOB_VARIABLES = ("SLURM_JOB_ID", "PBS_JOBID", "LSB_JOBID")


def visible_gpus() -> tuple[str, ...]:
    listed = os.environ.get("CUDA_VISIBLE_DEVICES")
    if listed is not None:
        return tuple(gpu for gpu in listed.split(",") if gpu not in ("", "-1"))
    return tuple(str(index) for index, _ in enumerate(Path("/proc/driver/nvidia/gpus").glob("*")))


def environment(cores: int, gpus: Sequence[str], place: int) -> dict[str, str]:
    """The variables that hold a run to so many cores, and to the GPU for its place."""
    settings = dict.fromkeys(THREAD_VARIABLES, str(max(1, cores)))
    if gpus:
        settings |= {
            "CUDA_VISIBLE_DEVICES": gpus[place % len(gpus)],
            # Neither back end may reserve the whole GPU, which another run may share.
            "TF_FORCE_GPU_ALLOW_GROWTH": "true",
            "XLA_PYTHON_CLIENT_PREALLOCATE": "false",
        }
    return settings


@dataclass(frozen=True)
class Hardware:
    """What a worker may use. GPUs are numbered within a batch job, and cores within a host."""

    host: str
    batch_job: str
    cores: frozenset[int]
    gpus: tuple[str, ...]
    granted_cores: int  # To the whole batch job here. Slurm does not always confine a job to them.

    @classmethod
    def here(cls) -> "Hardware":
        batch_job = "".join(os.environ.get(name, "") for name in BATCH_JOB_VARIABLES)
        granted = int(os.environ.get("SLURM_CPUS_ON_NODE") or os.cpu_count() or 1)
        return cls(socket.gethostname(), batch_job, parallel.core_ids(), visible_gpus(), granted)


@dataclass
class Seat:
    hardware: Hardware
    place: int  # Among the seats with the same GPUs.
    cores: int


@dataclass
class Seating:
    """A seat for each thread of each worker, which it keeps while other workers come and go."""

    seats: dict[tuple[str, int], Seat] = field(default_factory=dict)

    def keep_only(self, workers: Collection[str]) -> None:
        self.seats = {key: seat for key, seat in self.seats.items() if key[0] in workers}

    def take(self, worker: str, thread: int, hardware: Hardware) -> dict[str, str]:
        """The environment for this thread's next run."""
        if (worker, thread) not in self.seats:
            taken = {s.place for s in self._in_job(hardware) if s.hardware.gpus == hardware.gpus}
            place = min(set(range(len(taken) + 1)) - taken)
            self.seats[worker, thread] = Seat(hardware, place, len(hardware.cores))
        seat = self.seats[worker, thread]
        on_same_cores = sum(s.hardware.cores == hardware.cores for s in self._on_host(hardware))
        # A share never grows: the rounding of a run's sums depends on its number of threads, and
        # a worker's death should not change it.
        seat.cores = min(
            seat.cores,
            len(hardware.cores) // on_same_cores,
            hardware.granted_cores // len(self._in_job(hardware)),
        )
        return environment(seat.cores, hardware.gpus, seat.place)

    def _on_host(self, hardware: Hardware) -> list[Seat]:
        return [seat for seat in self.seats.values() if seat.hardware.host == hardware.host]

    def _in_job(self, hardware: Hardware) -> list[Seat]:
        return [s for s in self._on_host(hardware) if s.hardware.batch_job == hardware.batch_job]
