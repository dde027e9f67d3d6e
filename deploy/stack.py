"""A local Apache Kafka (one KRaft node) and Redis on loopback, without Docker.

    python deploy/stack.py up|down

The tests start their own servers through the same classes. It needs only the standard library.
"""

import base64
import fcntl
import os
import shutil
import signal
import socket
import subprocess
import sys
import time
import uuid
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path

HERE = Path(__file__).resolve().parent
HOME = HERE.parent / ".stack"
JARS, CONDA = HOME / "jars", HOME / "conda"
JAVA_OPTIONS = "-Xmx512m -XX:+UseSerialGC -XX:TieredStopAtLevel=1 -Dorg.slf4j.simpleLogger.defaultLogLevel=warn".split()
PACKAGES = {  # program: its Debian package, its conda-forge package
    "java": ("default-jre-headless", "openjdk>=17"),
    "mvn": ("maven", "maven"),
    "redis-server": ("redis-server", "redis-server"),
    "chromium": ("chromium", None),
}


class Unavailable(Exception):
    """A server cannot be installed or started here."""


def environment() -> dict[str, str]:
    return {
        **os.environ,
        "PATH": f"{os.environ['PATH']}{os.pathsep}{CONDA / 'bin'}",
        "DEBIAN_FRONTEND": "noninteractive",
    }


def run(*command: str | Path) -> None:
    done = subprocess.run(command, env=environment(), capture_output=True, text=True, check=False)
    if done.returncode:
        raise Unavailable(f"`{command[0]} {command[1]}` failed: {(done.stdout + done.stderr)[-600:]}")


@contextmanager
def installing() -> Iterator[None]:
    """One process at a time, since tests run side by side."""
    with Path(__file__).open() as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        yield


@installing()
def program(name: str) -> str:
    """From PATH, or else installed: by apt-get as root, or from conda-forge under the checkout."""
    debian, forge = PACKAGES[name]
    if not shutil.which(name, path=environment()["PATH"]):
        conda = next(filter(None, map(shutil.which, ("micromamba", "mamba", "conda"))), None)
        if os.geteuid() == 0 and shutil.which("apt-get"):
            run("apt-get", "update")
            run("apt-get", "install", "-y", "--no-install-recommends", debian)
        elif conda and forge:
            action = "install" if CONDA.exists() else "create"
            run(conda, action, "-y", "-p", CONDA, "--override-channels", "-c", "conda-forge", forge)
    if found := shutil.which(name, path=environment()["PATH"]):
        return found
    raise Unavailable(f"{name} is missing; install it, or micromamba, with which most such programs are fetched")


def java(main: str, *arguments: str | Path) -> list[str | Path]:
    """The command that runs one of Kafka's classes. Maven fetches the jars on first use."""
    runtime = program("java")
    if not JARS.exists():
        _fetch_jars(program("mvn"))
    return [runtime, *JAVA_OPTIONS, "-cp", f"{JARS}/*", main, *arguments]


@installing()
def _fetch_jars(maven: str) -> None:
    if not JARS.exists():
        draft, pom = JARS.with_suffix(".part"), HERE / "kafka" / "pom.xml"
        run(maven, "-q", "-B", "-f", pom, "dependency:copy-dependencies", f"-DoutputDirectory={draft}")
        draft.rename(JARS)


def free_port() -> int:
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return int(probe.getsockname()[1])


class Server:
    hello: bytes  # a request that it answers only once it is ready

    def __init__(self, folder: Path, port: int | None = None) -> None:
        self.folder, self.port = folder, port or free_port()
        self.address = f"127.0.0.1:{self.port}"
        self._pid_file = folder / "pid"
        self._process: subprocess.Popen[bytes] | None = None

    def command(self) -> Sequence[str | Path]:
        raise NotImplementedError

    def start(self) -> None:
        """Returns when it is ready."""
        if self._pid():
            return
        if self._answers():
            raise Unavailable(f"another program is using {self.address}")
        self.folder.mkdir(parents=True, exist_ok=True)
        log = self.folder / "log"
        with log.open("ab") as lines:
            self._process = subprocess.Popen(
                self.command(), stdin=subprocess.DEVNULL, stdout=lines, stderr=lines, start_new_session=True
            )
        self._pid_file.write_text(str(self._process.pid))
        deadline = time.monotonic() + 120
        while not self._answers():
            if self._process.poll() is not None or time.monotonic() > deadline:
                self.stop(signal.SIGKILL)
                raise Unavailable(f"{type(self).__name__} did not start: {log.read_text()[-600:]}")
            time.sleep(0.1)

    def stop(self, how: signal.Signals = signal.SIGTERM) -> None:
        if pid := self._pid():
            os.kill(pid, how)
        if self._process:
            self._process.wait()
        while self._pid():
            time.sleep(0.1)
        self._pid_file.unlink(missing_ok=True)

    def _pid(self) -> int | None:
        """Only if that process is still this server: after a reboot the number may be another's."""
        if not self._pid_file.exists():
            return None
        pid = self._pid_file.read_text()
        running = subprocess.run(["ps", "-ww", "-o", "args=", "-p", pid], capture_output=True, text=True, check=False)
        return int(pid) if str(self.folder) in running.stdout else None

    def _answers(self) -> bool:
        try:
            with socket.create_connection(("127.0.0.1", self.port), timeout=2) as connection:
                connection.sendall(self.hello)
                return not (connection.recv(64) or b"-LOADING").startswith(b"-LOADING")
        except OSError:
            return False


class Redis(Server):
    hello = b"PING\r\n"
    extra: Sequence[str] = ()

    def command(self) -> Sequence[str | Path]:
        options = {"bind": "127.0.0.1", "port": self.port, "dir": self.folder, "save": "", "set-proc-title": "no"}
        options |= {"appendonly": "yes", "appendfsync": "always", "maxmemory-policy": "noeviction"}
        flags = [part for name, value in options.items() for part in (f"--{name}", str(value))]
        return [program("redis-server"), *flags, *self.extra]


class Kafka(Server):
    hello = bytes.fromhex("0000000a 0012 0000 00000001 ffff")  # an ApiVersions request
    extra: Mapping[str, str] = {}
    format_arguments: Sequence[str] = ()

    def command(self) -> Sequence[str | Path]:
        properties = self.folder / "server.properties"
        if not (self.folder / "data" / "meta.properties").exists():
            controller = f"127.0.0.1:{free_port()}"
            settings = {
                "process.roles": "broker,controller",
                "node.id": "1",
                "controller.quorum.voters": f"1@{controller}",
                "controller.listener.names": "CONTROLLER",
                "listeners": f"PLAINTEXT://{self.address},CONTROLLER://{controller}",
                "log.dirs": str(self.folder / "data"),
                "auto.create.topics.enable": "false",
                "offsets.topic.replication.factor": "1",
                "offsets.topic.num.partitions": "2",
                "transaction.state.log.replication.factor": "1",
                "transaction.state.log.num.partitions": "2",
                "transaction.state.log.min.isr": "1",
                "group.initial.rebalance.delay.ms": "0",
                "log.cleaner.dedupe.buffer.size": "8000000",
            }
            settings |= {name: value.format(settings.get(name)) for name, value in self.extra.items()}
            properties.write_text("".join(f"{name}={value}\n" for name, value in settings.items()))
            cluster = base64.urlsafe_b64encode(uuid.uuid4().bytes).decode().rstrip("=")
            formatting = ("format", f"--cluster-id={cluster}", "-c", str(properties), *self.format_arguments)
            run(*java("kafka.tools.StorageTool", *formatting))
        return java("kafka.Kafka", properties)


def main(action: str) -> None:
    for server in (Kafka(HOME / "kafka", 9092), Redis(HOME / "redis", 6379)):
        if action == "up":
            server.start()
            print(f"{type(server).__name__} is ready on {server.address}")
        else:
            server.stop()


if __name__ == "__main__":
    if sys.argv[1:] not in (["up"], ["down"]):
        sys.exit(__doc__)
    try:
        main(sys.argv[1])
    except Unavailable as error:
        sys.exit(f"error: {error}")
