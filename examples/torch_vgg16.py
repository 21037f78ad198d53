"""VGG-16 in PyTorch. Put the cursor on the classifier for "Replace dense head with GAP head"."""

import torch
from torch import nn

STAGES = [
    (2, 64),
    (2, 128),
    (3, 256),
    (3, 512),
    (3, 512),
]


class VGG16(nn.Module):
    def __init__(self, classes=1000):
        super().__init__()
        layers, depth = [], 3
        for convolutions, filters in STAGES:
            for _ in range(convolutions):
                layers += [nn.Conv2d(depth, filters, 3, padding=1), nn.ReLU()]
                depth = filters
            layers.append(nn.MaxPool2d(2))
        self.features = nn.Sequential(*layers)
        self.classifier = nn.Sequential(
            nn.Linear(512 * 7 * 7, 4096),
            nn.ReLU(),
            nn.Dropout(),
            nn.Linear(4096, 4096),
            nn.ReLU(),
            nn.Dropout(),
            nn.Linear(4096, classes),
        )

    def forward(self, x):
        x = self.features(x)
        x = torch.flatten(x, 1)
        return self.classifier(x)


if __name__ == "__main__":
    vgg16 = VGG16()
    print(vgg16(torch.zeros(1, 3, 224, 224)).shape)
