"""A trained model in one safetensors file: the network, its vocabulary and its calibration."""

import hashlib
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Literal

import safetensors
import safetensors.torch
from pydantic import BaseModel, ValidationError

from highlight_model.cache import write_whole
from highlight_model.calibration import Calibration
from highlight_model.errors import ModelError, summary
from highlight_model.network import PivotTransformer, Sizes
from highlight_model.text import TEXT_MODEL
from highlight_model.vocabulary import Vocabulary

SHIPPED = Path(__file__).with_name("pivot.safetensors")


class _Header(BaseModel):
    format: Literal[1] = 1
    text_model: str
    sizes: Sizes
    vocabulary: Vocabulary
    calibration: Calibration


@dataclass(frozen=True)
class Weights:
    network: PivotTransformer
    vocabulary: Vocabulary
    calibration: Calibration
    text_model: str = TEXT_MODEL

    @classmethod
    def load(cls, path: Path | None = None) -> "Weights":
        path = path or SHIPPED
        try:
            with safetensors.safe_open(path, "pt") as file:
                header = _Header.model_validate_json((file.metadata() or {}).get("livepivot", "{}"))
            network = PivotTransformer(header.sizes).eval()
            network.load_state_dict(safetensors.torch.load_file(path))
        except (OSError, RuntimeError, safetensors.SafetensorError, ValidationError) as error:
            raise ModelError(f"cannot load the highlight weights {path}: {summary(error)}") from error
        return cls(network, header.vocabulary, header.calibration, header.text_model)

    def save(self, path: Path) -> None:
        write_whole(path, self._serialised())

    @cached_property
    def hash(self) -> str:
        return hashlib.sha256(self._serialised()).hexdigest()[:12]

    def _serialised(self) -> bytes:
        header = _Header(
            text_model=self.text_model,
            sizes=self.network.sizes,
            vocabulary=self.vocabulary,
            calibration=self.calibration,
        )
        return safetensors.torch.save(self.network.state_dict(), {"livepivot": header.model_dump_json()})
