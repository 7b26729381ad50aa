"""What all our figures share."""

from typing import Literal

import matplotlib
from matplotlib.figure import Figure

# A name with dollar signs is text, not mathematics.
style = matplotlib.rc_context({"text.parse_math": False, "font.size": 9, "savefig.dpi": 110})


def canvas(
    width: float, height: float, layout: Literal["constrained", "compressed"] = "constrained"
) -> Figure:
    return Figure(figsize=(width, height), layout=layout)
