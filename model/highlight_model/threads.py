"""How many threads the models get, and how many NumPy does."""

from collections.abc import Callable
from typing import TypeVar, cast

import numpy  # noqa: F401  the controller finds the libraries that are loaded
from threadpoolctl import ThreadpoolController

_F = TypeVar("_F", bound=Callable[..., object])
_CONTROLLER = ThreadpoolController()


def usable_cores() -> int:
    import joblib  # it knows a container's quota

    return min(int(joblib.cpu_count()), 8)


def one_numpy_thread(function: _F) -> _F:
    """NumPy's arrays are small here. Its own threads would only spin, on cores that the models need."""
    return cast(_F, _CONTROLLER.wrap(limits=1, user_api="blas")(function))
