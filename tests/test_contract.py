"""Clients that we did not write, secured servers, and the deployment files."""

import json
import re
import shlex
import sqlite3
import subprocess
import sys
from contextlib import closing

import confluent_kafka
import jsonschema
import pytest
import typer
import yaml
from cloudevents.v1.http import from_json

from conftest import ROOT, cli, running
from deploy import stack
from deployment import Deployment, chunks
from examples import consumer
from media import write_media
from scripted import SUBJECTS, speech
from stream_worker import Settings
from stream_worker.cli import build
from stream_worker.contract import documents
from stream_worker.service import kafka


def test_the_published_contract_is_current():
    assert {file.name: json.loads(file.read_text()) for file in (ROOT / "docs" / "contract").iterdir()} == documents()


async def test_other_clients_produce_and_consume(site, tmp_path):
    wav = write_media(tmp_path / "a.wav", speech(" ".join(SUBJECTS[1:3])), codec="pcm_s16le")
    await site.send()
    site.worker()
    brokers = site.settings.kafka
    subprocess.run(
        [sys.executable, ROOT / "examples" / "producer.py", brokers, site.topics.audio, "外", wav], check=True
    )
    final = (await site.events("外"))[-1].data
    assert {m.partition for m in await site.messages(site.topics.audio)} == {kafka.partition_of("", "外", 2).partition}
    cli("records", "delete", "外", env=site.env)

    count = len(await site.messages(site.topics.events))
    reading = (
        "--bootstrap-server",
        brokers,
        "--topic",
        site.topics.events,
        "--from-beginning",
        "--max-messages",
        str(count),
    )
    lines = subprocess.check_output(
        stack.java("org.apache.kafka.tools.consumer.ConsoleConsumer", *reading)
    ).splitlines()
    events = [json.loads(line) for line in lines]
    for line, event in zip(lines, events, strict=True):
        assert from_json(line)["subject"] == "外"
        jsonschema.validate(event, documents()[f"{event['type']}.schema.json"])

    with closing(sqlite3.connect(":memory:")) as table:
        table.executescript(consumer.TABLES)
        for event in events[:-1] * 2:
            consumer.apply(table, event)
        assert table.execute("SELECT id, end FROM highlights ORDER BY start").fetchall() == [
            (h.id, h.end) for h in final.highlights
        ]
        for event in [events[-1], *events]:
            consumer.apply(table, event)
        assert not table.execute("SELECT * FROM highlights").fetchall()


async def test_compressed_and_transactional_producers_are_understood(site):
    await site.send()
    site.worker(idle_end=2)
    codecs = ("gzip", "snappy", "lz4", "zstd")
    for codec in codecs:
        options = {"compression.type": codec, "transactional.id": f"{site.settings.prefix}-{codec}"}
        producer = confluent_kafka.Producer({"bootstrap.servers": site.settings.kafka} | options)
        producer.init_transactions()
        producer.begin_transaction()
        for id, chunk in chunks(codec, speech("code1."), end=None):
            producer.produce(site.topics.audio, chunk.pcm, id, headers=chunk.headers())
        producer.commit_transaction()
    for codec in codecs:
        assert "no audio arrived" in (await site.events(codec))[-1].data.reason
        assert [utterance.text for utterance in site.store.record(codec).utterances()] == ["code1."]


async def test_tls_sasl_passwords_from_files_and_no_right_to_create_topics(tmp_path):
    key, certificate, secrets = tmp_path / "key.pem", tmp_path / "certificate.pem", tmp_path / "secrets"
    subject = ["-subj", "/CN=test", "-addext", "subjectAltName=IP:127.0.0.1"]
    stack.run("openssl", "req", "-x509", "-newkey", "rsa:2048", "-nodes", "-keyout", key, "-out", certificate, *subject)
    (tmp_path / "both.pem").write_text(key.read_text() + certificate.read_text())
    secrets.mkdir()
    for name in ("kafka", "redis"):
        (secrets / f"livepivot_{name}_password").write_text("hunter2\n")
    broker, redis = stack.Kafka(tmp_path / "kafka"), stack.Redis(tmp_path / "redis")
    kafka_port, redis_port, module = stack.free_port(), stack.free_port(), "org.apache.kafka.common.security"
    broker.format_arguments = ["--add-scram", "SCRAM-SHA-512=[name=ann,password=hunter2]"]
    broker.extra = {
        "listeners": f"{{}},SASL_SSL://127.0.0.1:{kafka_port}",
        "listener.security.protocol.map": "PLAINTEXT:PLAINTEXT,CONTROLLER:PLAINTEXT,SASL_SSL:SASL_SSL",
        "sasl.enabled.mechanisms": "PLAIN,SCRAM-SHA-512",
        "listener.name.sasl_ssl.plain.sasl.jaas.config": f"{module}.plain.PlainLoginModule required user_ann=hunter2;",
        "listener.name.sasl_ssl.scram-sha-512.sasl.jaas.config": f"{module}.scram.ScramLoginModule required;",
        "authorizer.class.name": "org.apache.kafka.metadata.authorizer.StandardAuthorizer",
        "super.users": "User:ANONYMOUS",
        "ssl.keystore.type": "PEM",
        "ssl.keystore.location": str(tmp_path / "both.pem"),
    }
    tls = f"--tls-port {redis_port} --tls-cert-file {certificate} --tls-key-file {key} --tls-auth-clients no"
    redis.extra = [*tls.split(), "--requirepass", "hunter2"]
    secured = {
        "kafka": f"127.0.0.1:{kafka_port}",
        "kafka_ca": certificate,
        "kafka_user": "ann",
        "redis": f"rediss://127.0.0.1:{redis_port}?ssl_ca_certs={certificate}",
    }
    with running(broker), running(redis), Deployment(tmp_path, kafka=broker.address) as site:
        env = {f"LIVEPIVOT_{name.upper()}": str(value) for name, value in secured.items()} | {
            "LIVEPIVOT_SECRETS": str(secrets)
        }
        for right in ("Read --topic * --group *", "Write --topic *"):
            grant = f"--bootstrap-server {broker.address} --add --allow-principal User:ann --operation {right}"
            stack.run(*stack.java("org.apache.kafka.tools.AclCommand", *grant.split()))
        assert "cannot be created" in cli("worker", env=site.env | env, status=1).stderr
        await site.send()
        for mechanism in ("PLAIN", "SCRAM-SHA-512"):
            worker = site.worker(**secured, secrets=secrets, kafka_mechanism=mechanism)
            await site.send(*chunks(mechanism, speech(SUBJECTS[5])))
            assert (await site.events(mechanism))[-1].data.highlights
            worker.terminate()
            assert worker.wait() == 0
        checks = cli("doctor", "--json", env=site.env | env).stdout.splitlines()
        assert [json.loads(check)["problems"] for check in checks] == [[]] * 5
        refused = cli("events", env=site.env | env | {"LIVEPIVOT_KAFKA_PASSWORD": "hunter3"}, status=1)
        assert "hunter" not in refused.stderr + site.log()


def named_commands():
    compose = yaml.safe_load((ROOT / "deploy" / "compose.yaml").read_text())
    yield from (compose["services"][name]["command"] for name in ("worker", "page"))
    for document in yaml.safe_load_all((ROOT / "deploy" / "kubernetes" / "workers.yaml").read_text()):
        if document["kind"] == "Deployment":
            yield document["spec"]["template"]["spec"]["containers"][0]["args"]
    for page in (ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))):
        yield from (
            shlex.split(line, comments=True)
            for line in re.findall(r"^livepivot (?!listens)([a-z][^|&>\n]*)", page.read_text(), re.M)
        )


@pytest.mark.parametrize("arguments", list(named_commands()), ids=" ".join)
def test_commands_in_the_docs_and_deployment_files_parse(arguments):
    command = typer.main.get_command(build(arguments[0])).commands[arguments[0]]
    assert command.make_context(arguments[0], arguments[1:]).params


def test_every_variable_that_is_named_exists_and_every_setting_is_documented():
    files = [
        file
        for file in (*ROOT.glob("deploy/**/*"), *ROOT.glob("docs/*.md"), ROOT / "README.md")
        if file.suffix != ".pyc"
    ]
    named = {name for file in files if file.is_file() for name in re.findall(r"LIVEPIVOT_(\w+)", file.read_text())}
    source = "".join(
        file.read_text() for folder in ("stream_worker", "model", "tests") for file in ROOT.glob(f"{folder}/**/*.py")
    )
    assert not {
        name for name in named if name.lower() not in Settings.model_fields and f"LIVEPIVOT_{name}" not in source
    }
    assert not {
        name for name in Settings.model_fields if f"`{name}`" not in (ROOT / "docs" / "settings.md").read_text()
    }
