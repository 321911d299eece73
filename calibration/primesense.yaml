# PrimeSense and ASUS Xtion through OpenNI. The default for Washington folders.
image_width: 640
image_height: 480
camera_name: primesense
camera_matrix:
  rows: 3
  cols: 3
  data: [570.3, 0, 319.5, 0, 570.3, 239.5, 0, 0, 1]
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
  data: [570.3, 0, 319.5, 0, 0, 570.3, 239.5, 0, 0, 0, 1, 0]
