"""A U-Net in PyTorch. Change the input to 250×250 to see why the sides must halve evenly."""

import torch
from torch import nn


class DoubleConv(nn.Sequential):
    def __init__(self, inputs, outputs):
        super().__init__(
            nn.Conv2d(inputs, outputs, 3, padding=1),
            nn.ReLU(),
            nn.Conv2d(outputs, outputs, 3, padding=1),
            nn.ReLU(),
        )


class Up(nn.Module):
    def __init__(self, width):
        super().__init__()
        self.grow = nn.ConvTranspose2d(2 * width, width, 2, stride=2)
        self.mix = DoubleConv(2 * width, width)

    def forward(self, x, skip):
        return self.mix(torch.cat([skip, self.grow(x)], dim=1))


class UNet(nn.Module):
    def __init__(self, classes=2):
        super().__init__()
        self.pool = nn.MaxPool2d(2)
        self.down1 = DoubleConv(3, 64)
        self.down2 = DoubleConv(64, 128)
        self.down3 = DoubleConv(128, 256)
        self.down4 = DoubleConv(256, 512)
        self.middle = DoubleConv(512, 1024)
        self.up4 = Up(512)
        self.up3 = Up(256)
        self.up2 = Up(128)
        self.up1 = Up(64)
        self.mask = nn.Conv2d(64, classes, 1)

    def forward(self, x):
        x1 = self.down1(x)
        x2 = self.down2(self.pool(x1))
        x3 = self.down3(self.pool(x2))
        x4 = self.down4(self.pool(x3))
        x = self.middle(self.pool(x4))
        x = self.up4(x, x4)
        x = self.up3(x, x3)
        x = self.up2(x, x2)
        x = self.up1(x, x1)
        return self.mask(x)


if __name__ == "__main__":
    unet = UNet()
    print(unet(torch.zeros(1, 3, 256, 256)).shape)
