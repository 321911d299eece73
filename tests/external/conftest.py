"""Tests of the real binary against outside software: drivers, clients, a browser, and real data.

.ci/run installs what they need. TABLESIGHT names the binary, and TABLESIGHT_SHARED the folder that
holds data/ and tools/.
"""

import json
import os
import re
import subprocess
import sys
import threading
import time
from pathlib import Path

import pytest
from google.protobuf import descriptor_pool, json_format, message_factory
from grpc_reflection.v1alpha.proto_reflection_descriptor_database import ProtoReflectionDescriptorDatabase

import grpc

ROOT = Path(__file__).parents[2]
BINARY = os.environ.get("TABLESIGHT", ROOT / "target/debug/tablesight")
SHARED = Path(os.environ.get("TABLESIGHT_SHARED", ROOT.parent / "shared"))
DATA = SHARED / "data"


def run(*words, env=None):
    """Runs the binary, expects success, and returns its standard output."""
    done = subprocess.run([BINARY, *map(str, words)], capture_output=True, text=True, env=os.environ | (env or {}))
    assert done.returncode == 0, done.stderr
    return done.stdout


def failure(*words):
    """Runs the binary, expects an orderly failure, and returns its message."""
    done = subprocess.run([BINARY, *map(str, words)], capture_output=True, text=True)
    assert done.returncode == 1, done.stderr
    return done.stderr


def replay(*words, env=None):
    # fakenect prints to standard output too.
    return [json.loads(line) for line in run("replay", *words, "--json", env=env).splitlines() if line.startswith("{")]


def tool(name, *words, **options):
    command = [sys.executable, "-B", SHARED / "tools" / name, *map(str, words)]
    return subprocess.run(command, stdout=subprocess.PIPE, text=True, check=True, **options).stdout


def eventually(attempt, seconds=30):
    deadline = time.monotonic() + seconds
    while not (result := attempt()):
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.01)
    return result


class Client:
    """Python's own gRPC, knowing nothing but what the daemon's reflection tells it."""

    def __init__(self, channel):
        self.channel = channel
        pool = descriptor_pool.DescriptorPool(ProtoReflectionDescriptorDatabase(channel))
        self.service = pool.FindServiceByName("tablesight.v1.Recognizer")

    def __call__(self, name, **fields):
        method = self.service.methods_by_name[name]
        request, reply = map(message_factory.GetMessageClass, (method.input_type, method.output_type))
        kind = self.channel.unary_stream if method.server_streaming else self.channel.unary_unary
        call = kind(f"/{self.service.full_name}/{name}", request.SerializeToString, reply.FromString)
        return call(json_format.ParseDict(fields, request()), timeout=60)


class Daemon:
    def __init__(self, words, env, listen):
        command = [BINARY, *map(str, words), "--listen", listen]
        self.process = subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True, env=env)
        self.log = []
        threading.Thread(target=lambda: [self.log.append(line) for line in self.process.stderr], daemon=True).start()

    @property
    def address(self):
        def announced():
            assert self.process.poll() is None, "".join(self.log)
            return re.search(r"serving gRPC on (\S+),", "".join(self.log))

        return eventually(announced)[1]

    def client(self):
        return Client(grpc.insecure_channel(self.address))

    def usage(self):
        """Resident kilobytes, threads and open descriptors."""
        status = dict(line.split(":", 1) for line in Path(f"/proc/{self.process.pid}/status").read_text().splitlines())
        return int(status["VmRSS"].split()[0]), int(status["Threads"]), len(os.listdir(f"/proc/{self.process.pid}/fd"))


@pytest.fixture
def start(tmp_path):
    """Starts daemons on free loopback ports, and kills them after the test."""
    daemons = []

    def starter(*words, env=None, listen="127.0.0.1:0"):
        daemons.append(Daemon(words, os.environ | {"XDG_STATE_HOME": str(tmp_path)} | (env or {}), listen))
        return daemons[-1]

    yield starter
    for daemon in daemons:
        daemon.process.kill()
        daemon.process.wait()


@pytest.fixture(scope="session")
def hots_model(tmp_path_factory):
    path = tmp_path_factory.mktemp("model") / "hots.model"
    run("train", DATA / "hots-train", "--out", path)
    return path
