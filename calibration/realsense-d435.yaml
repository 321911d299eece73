# Nominal colour camera of a RealSense D435, for pictures saved without intrinsics.
# `--source realsense` and .bag files use the values stored in the device.
image_width: 640
image_height: 480
camera_name: realsense-d435
camera_matrix:
  rows: 3
  cols: 3
  data: [615, 0, 319.5, 0, 615, 239.5, 0, 0, 1]
distortion_model: plumb_bob
distortion_coefficients:
  rows: 1
  cols: 5
  data: [0, 0, 0, 0, 0]
rectification_matrix:
  rows: 3
  cols: 3
  data: [1, 0, 0, 0, 1, 0, 0, 0, 1]
projection_matrix:
  rows: 3
  cols: 4
  data: [615, 0, 319.5, 0, 0, 615, 239.5, 0, 0, 0, 1, 0]
