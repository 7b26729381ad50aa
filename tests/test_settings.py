"""Settings that make no sense are refused by name."""

import math

import numpy as np
import pytest

from disent_cl.errors import ConfigError, require_between, require_count, require_seed


@pytest.mark.parametrize("value", [math.inf, math.nan, 10**400, True, "1", None, -1])
def test_a_number_is_finite_and_no_boolean(value):
    with pytest.raises(ConfigError, match=r"rate=.*Bind a finite number of at least 0\."):
        require_between("rate", value, 0)


@pytest.mark.parametrize("value", [0, 11, 2.0, True, "2"])
def test_a_count_is_whole_and_within_its_limits(value):
    require_count("size", np.int64(10), most=10)
    with pytest.raises(ConfigError, match=r"size=.*Bind a whole number from 1 to 10\."):
        require_count("size", value, most=10)


def test_true_is_no_seed():
    with pytest.raises(ConfigError, match="seed=True"):
        require_seed("seed", True)
