"""The ROS 2 node: topics and parameters, and nothing else. It has not been run under ROS."""

from contextlib import suppress
from typing import Any

import message_filters
import rclpy
from rclpy.executors import ExternalShutdownException
from rclpy.qos import qos_profile_sensor_data
from rosidl_runtime_py.set_message import set_message_fields
from rosidl_runtime_py.utilities import get_message
from sensor_msgs.msg import CameraInfo, Image

from .._calls import DEFAULT_ADDRESS
from ..client import Client
from ..results import Frame
from . import convert
from .bridge import Bridge


def main() -> None:
    rclpy.init()
    node = rclpy.create_node("tablesight")
    server = node.declare_parameter("server", DEFAULT_ADDRESS).value
    tls_ca = node.declare_parameter("tls_ca", "").value
    base_frame = node.declare_parameter("base_frame", "base_link").value
    rectified = convert.is_rectified(node.resolve_topic_name("color"))
    array_3d, array_2d = (get_message(f"vision_msgs/msg/Detection{n}DArray") for n in (3, 2))
    out_3d = node.create_publisher(array_3d, "~/detections_3d", 10)
    out_2d = node.create_publisher(array_2d, "~/detections_2d", 10)

    def publish(frame: Frame) -> None:
        # A frame is pushed under its camera's frame_id.
        camera, in_space, in_picture = frame.message.frame_name, array_3d(), array_2d()
        set_message_fields(
            in_space, convert.detections_3d(frame, base_frame if frame.coordinate_frame == "base" else camera)
        )
        set_message_fields(in_picture, convert.detections_2d(frame, camera))
        out_3d.publish(in_space)
        out_2d.publish(in_picture)

    bridge = Bridge(Client(server, tls_ca=tls_ca or None), publish, lambda text: node.get_logger().warning(text))

    def receive(color: Any, depth: Any, info: Any) -> None:
        try:
            bridge.offer(convert.rgbd_frame(color, depth, info, rectified))
        except ValueError as failure:
            bridge.complain(str(failure))

    topics = [(Image, "color"), (Image, "depth"), (CameraInfo, "camera_info")]
    inputs = [
        message_filters.Subscriber(node, kind, name, qos_profile=qos_profile_sensor_data) for kind, name in topics
    ]
    synchronizer = message_filters.ApproximateTimeSynchronizer(inputs, queue_size=10, slop=0.02)
    synchronizer.registerCallback(receive)
    with suppress(KeyboardInterrupt, ExternalShutdownException):
        rclpy.spin(node)
    bridge.stop()
    rclpy.try_shutdown()
