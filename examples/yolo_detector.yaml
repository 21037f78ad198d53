# A small two-level detector in the Ultralytics format. A row is [from, repeats, module, args].
nc: 4
scales: # [depth, width, max_channels]
  n: [0.5, 0.5, 512]
  s: [1.0, 1.0, 512]

backbone:
  - [-1, 1, Conv, [32, 3, 2]]
  - [-1, 1, Conv, [64, 3, 2]]
  - [-1, 1, Conv, [96, 3, 2]]
  - [-1, 4, C2f, [96, True]]
  - [-1, 1, Conv, [192, 3, 2]]
  - [-1, 4, C2f, [192, True]]
  - [-1, 1, SPPF, [192, 5]]

head:
  - [-1, 1, nn.Upsample, [None, 2, nearest]]
  - [[-1, 3], 1, Concat, [1]]
  - [-1, 2, C2f, [96]]
  - [[9, 6], 1, Detect, [nc]]
