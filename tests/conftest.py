import os
import signal
import subprocess
import sys
import uuid
from contextlib import contextmanager
from pathlib import Path

import pytest
from hypothesis import settings as hypothesis_settings

import scripted
from deploy import stack
from stream_worker import Livepivot, Settings

ROOT = Path(__file__).parents[1]

hypothesis_settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=60, database=None)
hypothesis_settings.load_profile("seeded")


@contextmanager
def or_skip():
    """In CI nothing may be skipped."""
    try:
        yield
    except stack.Unavailable as error:
        (pytest.fail if os.environ.get("CI") == "true" else pytest.skip)(str(error))


@contextmanager
def running(server):
    with or_skip():
        server.start()
    try:
        yield server
    finally:
        server.stop(signal.SIGKILL)


def cli(*arguments, status=0, env=None, **more):
    """Run the real command, as a user would."""
    command = [sys.executable, "-m", "stream_worker", *map(str, arguments)]
    done = subprocess.run(command, capture_output=True, env=os.environ | (env or {}), timeout=600, **more)
    done.stdout, done.stderr = done.stdout.decode(), done.stderr.decode()
    assert done.returncode == status, done.stderr
    assert "Traceback" not in done.stderr
    return done


@pytest.fixture(scope="session")
def settings():
    return Settings(speaker_model="builtin", threads=1)


@pytest.fixture(scope="session")
def real(settings):
    return Livepivot(settings)


@pytest.fixture(scope="session")
def model(real):
    return real.model


@pytest.fixture(scope="session")
def fake(settings, model):
    """The real model behind a scripted recogniser."""
    livepivot = scripted.livepivot(settings)
    livepivot.model = model
    return livepivot


@pytest.fixture(scope="session")
def show_srt(tmp_path_factory):
    from media import write_srt

    return write_srt(tmp_path_factory.mktemp("show") / "show.srt", " ".join(scripted.SUBJECTS))


@pytest.fixture(scope="session")
def show_record(real, show_srt, tmp_path_factory):
    folder = tmp_path_factory.mktemp("record") / "show"
    list(real.detect(show_srt, out=folder))
    return folder


@pytest.fixture(scope="session")
def servers(tmp_path_factory):
    if os.environ.get("LIVEPIVOT_TEST_KAFKA") and os.environ.get("LIVEPIVOT_TEST_REDIS"):
        yield os.environ["LIVEPIVOT_TEST_KAFKA"], os.environ["LIVEPIVOT_TEST_REDIS"]
        return
    folder = tmp_path_factory.mktemp("stack")
    with running(stack.Kafka(folder / "kafka")) as kafka, running(stack.Redis(folder / "redis")) as redis:
        yield kafka.address, redis.address


@pytest.fixture
def site(servers, tmp_path):
    """A deployment of its own on the shared servers."""
    from deployment import Deployment

    with Deployment(tmp_path, kafka=servers[0], redis=servers[1], prefix=f"t{uuid.uuid4().hex[:8]}") as deployment:
        yield deployment
