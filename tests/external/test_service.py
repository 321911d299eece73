"""The daemon as outside clients and operators meet it."""

import itertools
import json
import re
import subprocess
from pathlib import Path

import pytest
from conftest import BINARY, DATA, ROOT, Client, failure, replay, run
from google.protobuf import json_format

import grpc


def test_a_foreign_client_streams_what_a_replay_prints(start, hots_model):
    words = (DATA / "hots-test", "--stills", "--model", hots_model)
    expected = {frame["frameName"]: frame["detections"] for frame in replay(*words, "--masks")}
    stream = start("serve", "--loop", "--source", *words).client()("WatchDetections", selection={"masks": True})
    frames = list(itertools.islice(stream, 30))
    assert frames[-1].sequence > len(expected)
    for frame in frames:
        assert list(frame.detections) == [
            json_format.ParseDict(d, type(frame.detections[0])()) for d in expected[frame.frame_name]
        ]


def test_grpcurl_needs_nothing_but_the_address(start):
    address = start("demo").address
    command = ["grpcurl", "-plaintext", address, "tablesight.v1.Recognizer/GetDetections"]
    assert len(json.loads(subprocess.run(command, capture_output=True, check=True).stdout)["detections"]) == 7


def test_tls_with_a_token(start, tmp_path):
    def openssl(words):
        subprocess.run(["openssl", *words.split()], cwd=tmp_path, check=True, capture_output=True)

    request = "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 2"
    openssl(f"{request} -subj /CN=authority -keyout ca.key -out ca.pem")
    leaf = "-addext subjectAltName=IP:127.0.0.1 -addext basicConstraints=CA:FALSE"
    openssl(f"{request} -subj /CN=daemon -CA ca.pem -CAkey ca.key {leaf} -keyout key.pem -out certificate.pem")
    token = {"TABLESIGHT_TOKEN": "0123456789abcdef"}
    tls = ("--tls-certificate", tmp_path / "certificate.pem", "--tls-key")
    address = start("demo", *tls, tmp_path / "key.pem", env=token).address

    trust = grpc.ssl_channel_credentials((tmp_path / "ca.pem").read_bytes())
    both = grpc.composite_channel_credentials(trust, grpc.access_token_call_credentials(token["TABLESIGHT_TOKEN"]))
    assert len(Client(grpc.secure_channel(address, both))("GetDetections").detections) == 7
    with pytest.raises(grpc.RpcError) as refusal:
        Client(grpc.secure_channel(address, trust))
    assert refusal.value.code() == grpc.StatusCode.UNAUTHENTICATED
    assert "simulator" in run("status", "--server", address, "--tls-ca", tmp_path / "ca.pem", env=token)
    failure("status", "--server", address)
    assert "ca.key" in failure("demo", "--listen", "127.0.0.1:0", *tls, tmp_path / "ca.key")


def test_a_full_disk_stops_a_recording_with_its_frames_whole(tmp_path):
    script = """mount -t tmpfs -o size=3m none "$1" &&
        ! "$0" record --source "$2" --out "$1/out" && "$0" replay "$1/out" --json"""
    done = subprocess.run(
        ["unshare", "-rm", "sh", "-c", script, BINARY, tmp_path, DATA / "hots-test"], capture_output=True, text=True
    )
    frames = len(done.stdout.splitlines())
    assert done.returncode == 0 and frames > 0, done.stderr
    assert "No space left" in done.stderr and f"{frames} frames are saved" in done.stderr


def test_a_full_disk_refuses_a_lesson_and_keeps_the_earlier_ones(tmp_path):
    script = """mount -t tmpfs -o size=200k none "$1" && exec "$0" demo --state "$1/state" --listen 127.0.0.1:0"""
    command = ["unshare", "-rm", "sh", "-c", script, BINARY, tmp_path]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as daemon:
        try:
            address = re.search(r"http://(.*?)/", daemon.stdout.readline())[1]
            client, taught = Client(grpc.insecure_channel(address)), []
            with pytest.raises(grpc.RpcError, match="No space left") as refusal:
                for label in map(str, range(100)):
                    client("Teach", label=label, track_id=client("GetDetections").detections[0].track_id)
                    taught.append(label)
            state = Path(f"/proc/{daemon.pid}/root{tmp_path}/state")
            assert str(tmp_path) in refusal.value.details() and len(taught) > 1
            assert [
                lesson["label"] for lesson in json.loads((state / "tablesight-state.json").read_text())["lessons"]
            ] == taught
            # Forgetting needs a little room too, and makes more.
            client("Forget", label=taught[0])
        finally:
            daemon.kill()


@pytest.mark.parametrize("name", ["tablesight.service", "tablesight@.service"])
def test_systemd_accepts_the_unit(tmp_path, name):
    unit = tmp_path / name.replace("@", "@left")
    unit.write_text((ROOT / "systemd" / name).read_text().replace("/usr/bin/tablesight", str(BINARY)))
    done = subprocess.run(["systemd-analyze", "verify", "--recursive-errors=no", unit], capture_output=True, text=True)
    assert (done.returncode, done.stderr) == (0, "")
    subprocess.run(
        ["systemd-analyze", "security", "--offline=true", "--threshold=25", unit], check=True, capture_output=True
    )
