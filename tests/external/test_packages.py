"""The Debian package, the Rust examples, and replicas behind a load balancer."""

import itertools
import os
import socket
import subprocess
from pathlib import Path

import numpy as np
from conftest import BINARY, DATA, ROOT, eventually

from tablesight import Client, Intrinsics, RgbdFrame, Unavailable

EXAMPLES = Path(os.environ.get("TABLESIGHT_EXAMPLES", Path(BINARY).parent / "examples"))


def output(*command, **options):
    return subprocess.run(command, stdout=subprocess.PIPE, text=True, check=True, **options).stdout


def test_the_debian_package_installs_runs_and_is_removed(tmp_path):
    package, root = output(ROOT / "packaging/deb", tmp_path, BINARY).strip(), tmp_path / "root"
    (root / "var/lib/dpkg").mkdir(parents=True)
    dpkg = ("dpkg", f"--root={root}", f"--log={tmp_path}/log", "--force-script-chrootless", "--force-depends")
    output(*dpkg, "--install", package)
    assert "libc6" in output("dpkg-deb", "--field", package, "Depends")
    assert "tablesight" in (root / "etc/passwd").read_text()
    for path in ("usr/lib/systemd/system/tablesight.service", "usr/lib/udev/rules.d/60-tablesight.rules"):
        assert (root / path).read_text() == (ROOT / "systemd" / Path(path).name).read_text()
    assert r"\-\-source" in output("zcat", root / "usr/share/man/man1/tablesight-serve.1.gz")
    complete = (
        'source "$0"; COMP_WORDS=(tablesight rep); COMP_CWORD=1; _tablesight tablesight rep tablesight; echo $COMPREPLY'
    )
    assert output("bash", "-c", complete, root / "usr/share/bash-completion/completions/tablesight") == "replay\n"
    config = root / "etc/tablesight/tablesight.toml"
    assert "objects" in output(
        root / "usr/bin/tablesight", "replay", DATA / "hots-test", "--config", config, cwd=tmp_path
    )
    output(*dpkg, "--remove", "tablesight")
    assert config.exists() and not (root / "usr/bin/tablesight").exists()


def test_the_rust_examples_run(start):
    assert output(EXAMPLES / "embedded").count("the big one is at") == 10
    with subprocess.Popen([EXAMPLES / "client", start("demo").address], stdout=subprocess.PIPE, text=True) as client:
        lines = list(itertools.islice(client.stdout, 7))
        client.kill()
    assert sum(line.endswith("is mug\n") for line in lines) == 1


def test_nginx_spreads_calls_over_replicas_and_outlives_one(start, tmp_path):
    replicas = [start("serve", "--source", "push") for _ in range(2)]
    with socket.create_server(("127.0.0.1", 0)) as free:
        front = f"127.0.0.1:{free.getsockname()[1]}"
    text = (ROOT / "packaging/nginx.conf").read_text()
    for port, address in enumerate([front, *(replica.address for replica in replicas)], 50060):
        text = text.replace(f"127.0.0.1:{port}", address)
    (tmp_path / "nginx.conf").write_text(text)
    alone = f"daemon off; master_process off; pid {tmp_path}/pid; error_log stderr;"
    frame = RgbdFrame(
        np.zeros((480, 640, 3), np.uint8), np.full((480, 640), 900, np.uint16), Intrinsics(525, 525, 320, 240)
    )

    def answering():
        try:
            return client.recognize(frame).run_id
        except Unavailable:
            return None

    with (
        subprocess.Popen(["/usr/sbin/nginx", "-c", tmp_path / "nginx.conf", "-g", alone]) as nginx,
        Client(front) as client,
    ):
        try:
            eventually(answering)
            assert len({client.recognize(frame).run_id for _ in range(6)}) == 2
            replicas[0].process.kill()
            replicas[0].process.wait()
            assert len({client.recognize(frame).run_id for _ in range(6)}) == 1
        finally:
            nginx.kill()
