"""Exports small networks with both of PyTorch's exporters: python from_pytorch.py FOLDER"""

import sys

import torch
from torch import nn
from torch.nn import functional


class Apply(nn.Module):
    def __init__(self, function, *layers):
        super().__init__()
        self.function, self.layers = function, nn.ModuleList(layers)

    def forward(self, x):
        return self.function(x, *self.layers)


def shuffle_block(x, stem, branch, gate, head):
    left, right = stem(x).chunk(2, 1)
    y = torch.cat([left, branch(right)], 1)
    batch, channels, height, width = y.shape
    y = y.view(batch, 2, channels // 2, height, width).transpose(1, 2).reshape(batch, channels, height, width)
    return head(functional.adaptive_avg_pool2d(y * gate(y.mean((2, 3), keepdim=True)), 1).flatten(1))


def detector(x, body):
    y = body(x).permute(0, 2, 3, 1).reshape(1, -1, 5)
    scores, best = y[..., 4].sigmoid().topk(3)
    return scores, torch.gather(y[..., :4].exp().clamp(max=9), 1, best[..., None].expand(-1, -1, 4))


def networks():
    seq = nn.Sequential
    stem = seq(nn.Conv2d(3, 8, 3, 2, 1), nn.BatchNorm2d(8), nn.ReLU6())
    branch = seq(nn.Conv2d(4, 4, 3, padding=1, groups=4), nn.Hardswish())
    gate = seq(nn.Conv2d(8, 8, 1), nn.Hardsigmoid())
    yield "shuffle", Apply(shuffle_block, stem, branch, gate, nn.Linear(8, 3)), (1, 3, 16, 16)
    yield (
        "detector",
        Apply(detector, seq(nn.Conv2d(3, 10, 3, 2), nn.SiLU(), nn.MaxPool2d(3, 2, ceil_mode=True))),
        (1, 3, 17, 17),
    )
    motion = seq(nn.Conv1d(6, 8, 5, padding="same"), nn.GroupNorm(2, 8), nn.PReLU(8), nn.AvgPool1d(3), nn.Flatten())
    yield "motion", seq(motion, nn.Dropout(), nn.Linear(80, 4), nn.LogSoftmax(1)), (1, 6, 32)
    lstm = nn.LSTM(5, 6, 2, batch_first=True, bidirectional=True)
    yield "lstm", Apply(lambda x, rnn, head: head(rnn(x)[0][:, -1]), lstm, nn.Linear(12, 2)), (1, 7, 5)
    yield "gru", Apply(lambda x, rnn: rnn(x)[1].squeeze(0).argmax(1), nn.GRU(5, 6)), (7, 2, 5)
    encoder = nn.TransformerEncoderLayer(8, 2, 16, activation="gelu", batch_first=True)
    yield "attention", Apply(lambda x, layer: functional.normalize(layer(x).mean(1)), encoder), (1, 6, 8)
    up = seq(nn.ConvTranspose2d(4, 8, 4, 2, 1), nn.BatchNorm2d(8), nn.ELU(), nn.PixelShuffle(2))
    down = seq(nn.ReflectionPad2d(1), nn.Conv2d(1, 4, 3, 2), nn.InstanceNorm2d(4), nn.LeakyReLU())
    yield "upscaler", seq(down, up, nn.Upsample(scale_factor=1.5, mode="bilinear")), (1, 1, 8, 8)


def main(folder):
    torch.manual_seed(0)
    for name, network, shape in networks():
        for exporter in ("dynamo", "legacy"):
            path = f"{folder}/pytorch_{name}_{exporter}.onnx"
            torch.onnx.export(network.eval(), (torch.randn(shape),), path, dynamo=exporter == "dynamo")


if __name__ == "__main__":
    main(sys.argv[1])
