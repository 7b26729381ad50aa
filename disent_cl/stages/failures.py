"""A sweep's run keeps the cause of each failed step in its failures.json."""

import json
from pathlib import Path

from disent_cl.stages.record import FORMAT_VERSION, write_json

FAILURES = "failures.json"


def record_failures(root: Path, failures: dict[str, str]) -> None:
    if failures:
        write_json(root / FAILURES, {"format_version": FORMAT_VERSION, "failures": failures})
    else:
        (root / FAILURES).unlink(missing_ok=True)


def read_failures(root: Path) -> dict[str, str]:
    """By the step's folder."""
    try:
        return json.loads((root / FAILURES).read_bytes())["failures"]
    except FileNotFoundError:
        return {}
    except (ValueError, KeyError, TypeError):
        return {"some step": f"{FAILURES} is damaged. See log.txt."}
