from stream_worker.cli import options
from stream_worker.settings import Settings


@options.with_settings("asr_model", "speaker_model", "model")
def command(settings: Settings) -> None:
    """Afterwards the cache folder (LIVEPIVOT_CACHE) is all that a machine without a network needs."""
    from highlight_model.cache import cache_folder
    from stream_worker.api import Livepivot

    livepivot = Livepivot(settings)
    _ = livepivot.transcriber, livepivot.model
    print(f"The models are in {cache_folder()}")
