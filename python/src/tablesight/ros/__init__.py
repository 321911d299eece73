"""The ROS 2 bridge. Only `node` needs ROS."""
