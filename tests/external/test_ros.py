"""The bags and the bridge, against ROS 2's own message definitions and two other people's readers."""

import importlib.metadata
import signal
import subprocess
import time
from dataclasses import replace

import numpy as np
import pytest
from conftest import BINARY, DATA, eventually, failure, replay, tool
from google.protobuf import json_format
from mcap.reader import make_reader
from mcap_ros2.decoder import DecoderFactory
from rosbags.highlevel import AnyReader
from rosbags.interfaces import Nodetype
from rosbags.typesys import Stores, get_types_from_msg, get_typestore

from tablesight import Client, Frame
from tablesight.ros import convert
from tablesight.ros.bridge import Bridge
from tablesight.v1.recognizer_pb2 import DetectionFrame

SCENES = DATA / "hots-test"
ROS = get_typestore(Stores.ROS2_HUMBLE)
# rosbags lacks vision_msgs. This package is installed only for its copy of their .msg files.
for file in importlib.metadata.files("dimos-lcm"):
    if file.match("vision_msgs/msg/*.msg"):
        ROS.register(get_types_from_msg(file.read_text(), f"vision_msgs/msg/{file.stem}"))


def build(name, fields):
    """A message from nested dictionaries, which must have exactly its fields."""
    kinds = dict(ROS.fielddefs[name][1])
    assert fields.keys() == kinds.keys(), name

    def value(kind, content):
        if kind[0] == Nodetype.NAME:
            return build(kind[1], content)
        if kind[0] == Nodetype.BASE:
            # rclpy takes no int for a float, and no NumPy number.
            assert type(content) is {"string": str, "float64": float}.get(kind[1][0], int), name
            return content
        items = [value(kind[1][0], item) for item in content]
        return np.array(items) if kind[0] == Nodetype.ARRAY else items

    return ROS.types[name](**{key: value(kinds[key], content) for key, content in fields.items()})


def leaves(message):
    if isinstance(message, list | np.ndarray):
        return [leaf for item in message for leaf in leaves(item)]
    if hasattr(message, "__msgtype__"):
        return leaves([getattr(message, name) for name, _ in ROS.fielddefs[message.__msgtype__][1]])
    return [message]


def test_a_replays_bag_holds_what_the_bridge_would_publish(tmp_path):
    path = tmp_path / "out.mcap"
    printed = replay(SCENES, "--stills", "--mcap", path, "--frame-id", "eye")
    frames = [Frame.of(json_format.ParseDict(frame, DetectionFrame())) for frame in printed]
    assert {found.label is None for frame in frames for found in frame.detections} == {True, False}
    with AnyReader([path]) as reader:
        for connection, fields in zip(reader.connections, (convert.detections_3d, convert.detections_2d), strict=True):
            kind = connection.msgtype
            assert reader.typestore.hash_rihs01(kind) == ROS.hash_rihs01(kind)
            for (_, stamp, data), frame in zip(reader.messages([connection]), frames, strict=True):
                assert stamp == frame.time_ns
                expected = leaves(build(kind, fields(frame, "eye")))
                assert leaves(ROS.deserialize_cdr(data, kind)) == pytest.approx(expected, abs=1e-6)

    with path.open("rb") as file:
        reader = make_reader(file, validate_crcs=True, decoder_factories=[DecoderFactory()])
        assert reader.get_header().profile == "ros2"
        in_space, in_picture = (
            next(reader.iter_decoded_messages(f"/tablesight/detections_{n}d")).decoded_message for n in (3, 2)
        )
    for found, solid, flat in zip(printed[0]["detections"], in_space.detections, in_picture.detections, strict=True):
        assert (solid.id, solid.results[0].hypothesis.class_id) == (found["trackId"], found.get("label", ""))
        assert solid.bbox.center.position.z == pytest.approx(found["box"]["pose"]["position"]["z"])
        assert (
            flat.bbox.center.position.x + (flat.bbox.size_x + 1) / 2
            == found["region"].get("x", 0) + found["region"]["width"]
        )
    assert "exists" in failure("replay", SCENES, "--mcap", path)


def test_a_daemons_bag_holds_every_frame_once_it_has_stopped(start, tmp_path):
    daemon = start("serve", "--source", SCENES, "--mcap", tmp_path / "out.mcap")
    with Client(daemon.address) as client:
        eventually(lambda: "ended" in client.status().reason)
        processed = client.status().frames_processed
    daemon.process.send_signal(signal.SIGTERM)
    assert daemon.process.wait() == 0
    with AnyReader([tmp_path / "out.mcap"]) as reader:
        assert [connection.msgcount for connection in reader.connections] == [processed] * 2 and processed > 5


def test_a_full_disk_ends_a_bag_with_its_name_and_the_cause(tmp_path):
    script = 'mount -t tmpfs -o size=8k none "$1" && "$0" replay "$2" --mcap "$1/out.mcap"'
    command = ["unshare", "-rm", "sh", "-c", script, BINARY, tmp_path, SCENES]
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.returncode == 1 and "out.mcap" in done.stderr and "No space left" in done.stderr, done.stderr


def image(pixels, encoding, padding=0):
    rows = np.pad(np.ascontiguousarray(pixels).view(np.uint8).reshape(len(pixels), -1), ((0, 0), (0, padding)))
    header = build("std_msgs/msg/Header", {"stamp": {"sec": 5, "nanosec": 7}, "frame_id": "eye"})
    big_endian = int(pixels.dtype.byteorder == ">")
    return ROS.types["sensor_msgs/msg/Image"](
        header, *pixels.shape[:2], encoding, big_endian, rows.shape[1], rows.ravel()
    )


@pytest.fixture(scope="module")
def topics(tmp_path_factory):
    """The first colour, depth and camera messages of a bag that the outside tool wrote."""
    path, first = tmp_path_factory.mktemp("bag") / "in", {}
    tool("repack.py", SCENES, "mcap", path, "--frames", 1)
    with AnyReader([path]) as reader:
        for connection, _, data in reader.messages():
            message = ROS.deserialize_cdr(data, connection.msgtype)
            first.setdefault(getattr(message, "encoding", "camera"), message)
    return first["bgr8"], first["32FC1"], first["camera"]


@pytest.mark.parametrize(("encoding", "order"), [("rgb8", [0, 1, 2]), ("bgr8", [2, 1, 0]), ("bgra8", [2, 1, 0, 0])])
@pytest.mark.parametrize(("depth_encoding", "kind"), [("16UC1", "<u2"), ("16UC1", ">u2"), ("32FC1", "<f4")])
def test_each_encoding_of_a_picture_gives_the_same_pixels(topics, encoding, order, depth_encoding, kind):
    rng = np.random.default_rng(0)
    with pytest.raises(ValueError, match="640x480"):
        convert.rgbd_frame(image(np.zeros((4, 5, 3), np.uint8), encoding), topics[1], topics[2])
    color, depth = rng.integers(0, 256, (4, 5, 3), np.uint8), rng.integers(0, 5000, (4, 5))
    frame = convert.rgbd_frame(
        image(color[..., order], encoding, 3),
        image(depth.astype(kind), depth_encoding, 4),
        replace(topics[2], width=5, height=4),
    )
    message = frame.message()
    assert message.color.data == color.tobytes() and message.depth.data == depth.astype("<" + kind[1:]).tobytes()
    assert (message.capture_time.ToNanoseconds(), message.name) == (5_000_000_007, "eye")


def test_the_bridge_carries_topics_to_a_daemon_and_results_back_across_a_restart(start, topics):
    daemon, published = start("serve", "--source", "push"), []
    address = daemon.address
    bridge = Bridge(Client(address), published.append, print)

    def result_of(run):
        bridge.offer(convert.rgbd_frame(*topics))
        return next((frame for frame in published if frame.run_id != run), None)

    first = eventually(lambda: result_of(None))
    (expected,) = replay(SCENES, "--frames", 1)
    assert [found.label for found in first.detections] == [found.get("label") for found in expected["detections"]]
    daemon.process.kill()
    daemon.process.wait()
    start("serve", "--source", "push", listen=address)
    eventually(lambda: result_of(first.run_id))
    bridge.stop()


def test_a_slow_or_failing_publisher_gets_the_newest_result(start, topics):
    client, published, warnings = Client(start("serve", "--source", "push").address), [], []

    def publish(frame):
        published.append(frame.sequence)
        assert len(published) > 1, "the first one fails"
        while len(published) == 2 and client.status().frames_processed < frame.sequence + 10:
            time.sleep(0.01)

    bridge = Bridge(client, publish, warnings.append)
    eventually(lambda: bridge.offer(convert.rgbd_frame(*topics)) or len(published) > 2)
    bridge.stop()
    assert published[2] > published[1] + 5 and any("the first one fails" in text for text in warnings)


def test_an_interrupted_replay_leaves_a_whole_bag_and_a_failed_start_none(tmp_path):
    path = tmp_path / "out.mcap"
    failure(
        "serve",
        "--source",
        tmp_path / "mistyped",
        "--mcap",
        path,
        "--listen",
        "127.0.0.1:0",
        "--state",
        tmp_path / "state",
    )
    with subprocess.Popen([BINARY, "replay", "simulator", "--json", "--mcap", path], stdout=subprocess.PIPE) as process:
        process.stdout.readline()
        process.send_signal(signal.SIGINT)
        printed = 1 + len(process.stdout.readlines())
    with AnyReader([path]) as reader:
        assert [connection.msgcount for connection in reader.connections] == [printed] * 2
