"""NumPy's arrays are small here. Its own threads would only spin, on cores that the models need."""

from collections.abc import Callable
from typing import TypeVar, cast

import numpy  # noqa: F401  the controller finds the libraries that are loaded
from threadpoolctl import ThreadpoolController

_F = TypeVar("_F", bound=Callable[..., object])
_CONTROLLER = ThreadpoolController()


def one_numpy_thread(function: _F) -> _F:
    return cast(_F, _CONTROLLER.wrap(limits=1, user_api="blas")(function))
