"""ResNet-50 in PyTorch. Change the depths to 3, 8, 36, 3 for ResNet-152."""

import torch
from torch import nn


def conv_norm(inputs, outputs, kernel, stride=1):
    return nn.Sequential(
        nn.Conv2d(inputs, outputs, kernel, stride, padding=kernel // 2, bias=False),
        nn.BatchNorm2d(outputs),
    )


class Bottleneck(nn.Module):
    def __init__(self, inputs, width, stride):
        super().__init__()
        self.reduce = conv_norm(inputs, width, 1)
        self.spread = conv_norm(width, width, 3, stride)
        self.expand = conv_norm(width, 4 * width, 1)
        reshapes = stride != 1 or inputs != 4 * width
        self.shortcut = conv_norm(inputs, 4 * width, 1, stride) if reshapes else nn.Identity()

    def forward(self, x):
        y = torch.relu(self.reduce(x))
        y = torch.relu(self.spread(y))
        return torch.relu(self.expand(y) + self.shortcut(x))


def stage(inputs, width, depth, stride):
    rest = [Bottleneck(4 * width, width, 1) for _ in range(depth - 1)]
    return nn.Sequential(Bottleneck(inputs, width, stride), *rest)


# ledger: input=Bx3x224x224
class ResNet(nn.Module):
    def __init__(self, depths=(3, 4, 6, 3), classes=1000):
        super().__init__()
        self.stem = nn.Sequential(conv_norm(3, 64, 7, 2), nn.ReLU(), nn.MaxPool2d(3, 2, 1))
        self.stage1 = stage(64, 64, depths[0], 1)
        self.stage2 = stage(256, 128, depths[1], 2)
        self.stage3 = stage(512, 256, depths[2], 2)
        self.stage4 = stage(1024, 512, depths[3], 2)
        self.pool = nn.AdaptiveAvgPool2d(1)
        self.fc = nn.Linear(2048, classes)

    def forward(self, x):
        x = self.stem(x)
        x = self.stage1(x)
        x = self.stage2(x)
        x = self.stage3(x)
        x = self.stage4(x)
        return self.fc(self.pool(x).flatten(1))
