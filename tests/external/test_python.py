"""The Python package, as pip installed it, against the real binary."""

import asyncio
import itertools
import json
import re
import subprocess
import sys
import time

import cv2
import numpy as np
import pytest
from conftest import DATA, ROOT, replay
from google.protobuf import json_format

import grpc
from tablesight import AsyncClient, Client, Error, Intrinsics, Pose, RgbdFrame, Unavailable

SCENES = DATA / "hots-test"


@pytest.fixture(scope="module")
def recorded():
    """The first frame as arrays, and as a replay sees it."""
    (seen,) = replay(SCENES, "--frames", 1, "--masks")
    color, depth = (cv2.imread(f"{SCENES}/{part}/{seen['frameName']}.png", -1) for part in ("color", "depth"))
    matrix = json.loads(re.search(r"camera_matrix.*?(\[.*?\])", (SCENES / "camera.yaml").read_text(), re.S)[1])
    return RgbdFrame(color[..., ::-1], depth, Intrinsics(matrix[0], matrix[4], matrix[2], matrix[5])), seen


def test_the_manuals_five_lines_print_objects(start):
    code = re.search(r"```python\n(.*?)```", (ROOT / "docs/clients.md").read_text(), re.S)[1]
    assert len(code.strip().splitlines()) <= 5
    code = code.replace("127.0.0.1:50051", start("demo").address)
    with subprocess.Popen([sys.executable, "-uc", code], stdout=subprocess.PIPE, text=True) as process:
        lines = list(itertools.islice(process.stdout, 7))
        process.kill()
    assert sum("mug" in line for line in lines) == 1


def test_recognize_gives_a_replays_objects_with_masks_and_points_that_agree_with_the_depth(start, recorded):
    frame, seen = recorded
    with Client(start("serve", "--source", "push").address) as client:
        result = client.recognize(frame, masks=True)
        assert list(result.message.detections) == [
            json_format.ParseDict(found, type(result.message.detections[0])()) for found in seen["detections"]
        ]
        metres = RgbdFrame(frame.color, frame.depth / 1000, frame.intrinsics)
        detections = client.recognize(metres, masks=True, points=True).detections
        assert [found.region for found in detections] == [found.region for found in result.detections]
        for found in detections:
            (fx, fy, cx, cy, _), (x, y, z) = frame.intrinsics, found.points.T
            columns, rows = np.rint([x / z * fx + cx, y / z * fy + cy]).astype(int)
            assert found.mask[rows - found.region.y, columns - found.region.x].all()
            assert np.allclose(frame.depth[rows, columns], 1000 * z, atol=0.01)
            assert frame.depth[found.region.slices].shape == found.mask.shape

        raised = RgbdFrame(frame.color, frame.depth, frame.intrinsics, base_from_camera=Pose((0, 0, 1), (1, 0, 0, 0)))
        assert client.recognize(raised).coordinate_frame == "base"
        with pytest.raises(Error, match="intrinsics") as refusal:
            client.recognize(RgbdFrame(frame.color, frame.depth))
        assert refusal.value.code == grpc.StatusCode.INVALID_ARGUMENT
        assert client.push([frame, frame]) == 2
        with pytest.raises(ValueError, match="int32"):
            client.push([RgbdFrame(frame.color, frame.depth.astype(np.int32))])


def test_teaching_and_a_token(start):
    address = start("demo", env={"TABLESIGHT_TOKEN": "0123456789abcdef"}).address
    with Client(address) as stranger, pytest.raises(Error, match="UNAUTHENTICATED"):
        next(stranger.watch())
    with Client(address, token="0123456789abcdef") as client:
        (unknown,) = (found for found in client.latest().detections if found.label is None)
        assert client.teach("duck", unknown.track_id) == 1
        now = time.time_ns()
        frame = client.latest(after_ns=now, labels="duck")
        assert frame.time_ns > now and [found.track_id for found in frame.detections] == [unknown.track_id]
        assert "duck" in client.status().labels
        client.forget("duck")
        assert "duck" not in [known.label for known in client.objects()]


def test_both_clients_carry_on_after_a_restart(start):
    words = ("serve", "--source", SCENES, "--loop")
    daemon = start(*words)
    address = daemon.address

    def restart():
        nonlocal daemon
        daemon.process.kill()
        daemon.process.wait()
        with Client(address) as client, pytest.raises(Unavailable):
            next(client.watch(reconnect=False))
        daemon = start(*words, listen=address)

    with Client(address) as client:
        frames = client.watch()
        first = next(frames)
        restart()
        later = next(frame for frame in frames if frame.run_id != first.run_id)
        assert (first.resumed, later.resumed, next(frames).resumed) == (False, True, False)

    async def watch():
        async with AsyncClient(address) as client:
            first = None
            async for frame in client.watch():
                if first is None:
                    first = frame
                    await asyncio.to_thread(restart)
                elif frame.run_id != first.run_id:
                    return frame

    assert asyncio.run(asyncio.wait_for(watch(), 60)).resumed


def test_the_asyncio_client_pushes_teaches_and_recognizes(start, recorded):
    frame, seen = recorded
    address = start("serve", "--source", "push", "--model", "blank").address

    async def use():
        done = asyncio.Event()

        async def frames():
            while not done.is_set():
                yield frame
                await asyncio.sleep(0.03)

        async with AsyncClient(address) as client:
            pushing = asyncio.create_task(client.push(frames()))
            first = (await client.latest()).detections[0]
            assert await client.teach("first", first.track_id) == 1
            assert [found.region for found in (await client.recognize(frame, labels=["first"])).detections] == [
                first.region
            ]
            await client.forget("first")
            assert await client.objects() == [] and (await client.status()).frames_processed > 0
            done.set()
            assert await pushing > 0

    asyncio.run(asyncio.wait_for(use(), 60))
