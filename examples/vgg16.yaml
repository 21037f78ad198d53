# VGG-16. A stage is [convolutions, filters], then a 2×2 pool.
# Change a number and watch the hints. Hover over `stages`.
size: 224
depth: 3
stages:
  - [2, 64]
  - [2, 128]
  - [3, 256]
  - [3, 512]
  - [3, 512]
hidden: [4096, 4096]
classes: 1000
