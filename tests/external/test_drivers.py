"""Real frames through the real driver libraries and recording formats, and a camera that comes and goes."""

import glob
import math
import struct
import subprocess
import time
from pathlib import Path

import cv2
import numpy as np
import pytest
from conftest import DATA, SHARED, eventually, failure, replay, tool
from grpc_health.v1 import health_pb2, health_pb2_grpc
from rosbags.rosbag2 import Reader, StoragePlugin, Writer
from rosbags.typesys import Stores, get_typestore

import grpc

SCENES = DATA / "washington-table_1"
FRAMES = 125
FLAGS = ("--stills", "--calibration", SCENES / "camera.yaml")


@pytest.fixture(scope="module")
def expected():
    return replay(SCENES, "--stills")


def repack(form, path, frames=FRAMES):
    tool("repack.py", SCENES, form, path, "--frames", frames)
    return path


def assert_same_objects(frames, expected):
    def centres(frame):
        positions = [found["box"]["pose"]["position"] for found in frame.get("detections", [])]
        return [[position.get(axis, 0) for axis in "xyz"] for position in positions]

    assert len(frames) == len(expected)
    for index, (ours, theirs) in enumerate(zip(map(centres, frames), map(centres, expected), strict=True)):
        assert len(ours) == len(theirs), f"frame {index}"
        assert all(min(math.dist(centre, other) for other in ours) < 0.005 for centre in theirs), f"frame {index}"


def compile_library(path, *words):
    subprocess.run(["gcc", "-shared", "-fPIC", *words, "-o", path], check=True)
    return str(path)


def test_libfreenect_gives_the_folders_objects(tmp_path, expected):
    (fake,) = glob.glob("/usr/lib/*/fakenect/libfreenect.so.0.5")
    shim = SHARED / "tools/fakenect_anymode.c"
    library = compile_library(tmp_path / "shim.so", shim, "-Wl,--no-as-needed", fake, f"-Wl,-rpath,{Path(fake).parent}")
    env = {"TABLESIGHT_FREENECT_LIB": library, "FAKENECT_PATH": str(repack("fakenect", tmp_path / "dump"))}
    assert_same_objects(replay("kinect", "--frames", FRAMES, *FLAGS, env=env), expected)


def test_librealsense_gives_the_folders_objects(tmp_path, expected):
    # The SDK's playback drops the first pair of such a file.
    assert_same_objects(replay(repack("realsense", tmp_path / "scene.bag"), *FLAGS), expected[1:])


@pytest.mark.parametrize("form", ["mcap", "tum"])
def test_a_recording_gives_the_folders_objects(tmp_path, expected, form):
    assert_same_objects(replay(repack(form, tmp_path / form), "--stills"), expected)


def test_a_real_d435_recording_replays_and_half_of_it_is_refused(tmp_path):
    bag = DATA / "formats/realsense/single_depth_color_640x480.bag"
    (frame,) = replay(bag)
    assert frame["imageWidth"] == 640 and "no depth" not in frame.get("emptyReason", "")
    (tmp_path / "half.bag").write_bytes(bag.read_bytes()[:500_000])
    assert "half.bag" in failure("replay", tmp_path / "half.bag")


def test_compressed_topics_are_read_and_a_choice_of_topics_is_asked_for(tmp_path, expected):
    """The bag gets a compressed twin of each picture topic, as image_transport publishes them."""
    store = get_typestore(Stores.ROS2_JAZZY)
    compressed, bag = store.types["sensor_msgs/msg/CompressedImage"], tmp_path / "both"
    reader = Reader(repack("mcap", tmp_path / "raw", 3))
    with reader, Writer(bag, version=9, storage_plugin=StoragePlugin.MCAP) as writer:
        connections = {}
        for connection, stamp, data in reader.messages():
            message = store.deserialize_cdr(data, connection.msgtype)
            messages = {connection.topic: message}
            if getattr(message, "encoding", "") == "bgr8":
                png = cv2.imencode(".png", message.data.reshape(480, 640, 3))[1].ravel()
                messages[f"{connection.topic}/compressed"] = compressed(
                    message.header, "bgr8; png compressed bgr8", png
                )
            elif hasattr(message, "encoding"):
                millimetres = np.nan_to_num(message.data.view("<f4") * 1000).round().astype("u2").reshape(480, 640)
                png = np.frombuffer(struct.pack("<iff", 0, 0, 0) + cv2.imencode(".png", millimetres)[1].tobytes(), "u1")
                messages[f"{connection.topic}/compressedDepth"] = compressed(
                    message.header, "16UC1; compressedDepth", png
                )
            for topic, each in messages.items():
                if topic not in connections:
                    connections[topic] = writer.add_connection(topic, each.__msgtype__, typestore=store)
                writer.write(connections[topic], stamp, store.serialize_cdr(each, each.__msgtype__))

    color, depth = "/camera/color/image_raw/compressed", "/camera/aligned_depth_to_color/image_raw/compressedDepth"
    assert "--color-topic" in (message := failure("replay", bag)) and color in message
    assert_same_objects(replay(bag, "--stills", "--color-topic", color, "--depth-topic", depth), expected[:3])
    (file,) = bag.glob("*.mcap")
    file.write_bytes(file.read_bytes()[:2_000_000])
    assert file.name in failure("replay", file)


def test_a_kinect2_calibration_folder_registers_its_depth(tmp_path):
    for part, picture in (("color", np.zeros((1080, 1920, 3), "u1")), ("depth", np.full((424, 512), 1000, "u2"))):
        (tmp_path / part).mkdir()
        cv2.imwrite(str(tmp_path / part / "wall.png"), picture)
    (frame,) = replay(tmp_path, "--calibration", DATA / "formats/calibration/opencv_kinect2")
    # A metre, less the folder's depthShift of 13.4 mm, plus its 0.9 mm along z.
    assert frame["imageWidth"] == 1920 and frame["supportPlane"]["offset"] == pytest.approx(0.988, abs=0.002)


@pytest.fixture
def mock(tmp_path):
    library = compile_library(tmp_path / "mock.so", Path(__file__).with_name("mock_freenect.c"))
    return {"TABLESIGHT_FREENECT_LIB": library, "MOCK_PLUG": str(tmp_path / "plug")}


def answers(client):
    try:
        return bool(client("GetDetections"))
    except grpc.RpcError as error:
        assert error.code() == grpc.StatusCode.UNAVAILABLE
        return False


def test_a_hundred_unplugs_leave_nothing_behind(start, mock):
    daemon, plug = start("serve", "--source", "kinect", env=mock), Path(mock["MOCK_PLUG"])
    client, usage = daemon.client(), []
    for _ in range(110):
        plug.touch()
        eventually(lambda: answers(client))
        usage.append(daemon.usage())
        plug.unlink()
        eventually(lambda: not answers(client))
    early, late = np.max(usage[:20], axis=0), np.median(usage[-20:], axis=0)
    print("kB, threads and descriptors, early and late:", early, late)
    assert late[0] < early[0] + 4000 and late[1] <= early[1] and late[2] <= early[2]


def test_a_missing_or_stalled_camera_shows_in_health_and_status_until_it_returns(start, mock):
    client, plug = start("serve", "--source", "kinect", "--serial", "MOCK1", env=mock).client(), Path(mock["MOCK_PLUG"])

    def healthy():
        reply = health_pb2_grpc.HealthStub(client.channel).Check(health_pb2.HealthCheckRequest())
        return reply.status == reply.SERVING

    assert not answers(client) and not healthy() and "no Kinect" in client("GetStatus").reason
    time.sleep(3)  # The waits between attempts reach their longest.
    plug.touch()
    eventually(lambda: answers(client) and healthy(), seconds=2)
    plug.write_text("stall")
    eventually(lambda: "stalled" in client("GetStatus").reason and not healthy())
    assert not answers(client)
    plug.write_text("")
    eventually(lambda: answers(client), seconds=2)


def test_absent_cameras_are_named_and_waited_for(start, mock):
    Path(mock["MOCK_PLUG"]).touch()
    for words, reason in ((("kinect", "--serial", "OTHER"), "OTHER"), (("realsense", "--serial", "1"), "RealSense")):
        client = start("serve", "--source", *words, env=mock).client()
        assert not answers(client) and reason in client("GetStatus").reason
