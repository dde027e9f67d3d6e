"""Checks at start that the device which was asked for is there."""

from highlight_model.errors import ModelError


def check_device(device: str) -> None:
    if device == "cuda":
        import ctranslate2

        if not ctranslate2.get_cuda_device_count():
            raise ModelError("--device cuda was asked for, but no CUDA device is visible; use --device cpu")
