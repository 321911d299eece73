"""Trains the segmentation network on what `cargo run --example segmenter_data` writes.

The layers are those of src/segment/network.rs. training/segmenter.sh gives the whole recipe.
"""

import argparse
import time
from pathlib import Path
from typing import cast

import numpy as np
import torch
from numpy.typing import NDArray
from safetensors.torch import save_file
from torch import Tensor, nn
from torch.nn import functional

CUES, COLOR_CUES, SLOPE_ACROSS = 10, 4, 3
HEIGHT, WIDTH, CROP, BATCH = 240, 320, 128, 12
ARM = 1

# Window, output channels, and the earlier layer that is added to the input.
LAYERS: list[tuple[int, int, int | None]] = [
    (2, 16, None), (3, 16, None), (2, 32, None), (3, 32, None), (2, 32, None), (3, 32, None), (3, 32, None),
    (2, 64, None), (3, 64, None), (3, 32, None), (3, 32, 6), (3, 16, 3), (3, 16, 1), (1, 12, None),
]  # fmt: skip


class Network(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        inputs = [CUES] + [channels for _, channels, _ in LAYERS]
        self.convolutions = nn.ModuleList(
            nn.Conv2d(before, channels, window, stride=2 if window == 2 else 1, padding=int(window == 3))
            for before, (window, channels, _) in zip(inputs, LAYERS, strict=False)
        )
        self.norms = nn.ModuleList(nn.BatchNorm2d(channels, momentum=0.02) for _, channels, _ in LAYERS[:-1])

    def forward(self, x: Tensor) -> Tensor:
        outputs: list[Tensor] = []
        for convolution, norm, (_, _, skip) in zip(self.convolutions, self.norms, LAYERS, strict=False):
            if skip is not None:
                x = outputs[skip] + functional.interpolate(x, scale_factor=2.0)
            x = functional.relu(norm(convolution(x)), inplace=True)
            outputs.append(x)
        return functional.pixel_shuffle(self.convolutions[-1](x), 2)

    def export(self, path: Path) -> None:
        """Folds each norm into its convolution: a row for each value of a window, then the biases."""
        matrices = {}
        for index, layer in enumerate(self.eval().convolutions):
            assert isinstance(layer, nn.Conv2d)
            if index < len(self.norms):
                layer = nn.utils.fuse_conv_bn_eval(layer, cast(nn.BatchNorm2d, self.norms[index]))
            rows = layer.weight.permute(2, 3, 1, 0).reshape(-1, layer.out_channels)
            matrices[f"layer{index}"] = torch.cat([rows, cast(Tensor, layer.bias)[None]]).detach().half().contiguous()
        save_file(matrices, path)


def crop(frame: NDArray[np.int8], rng: np.random.Generator) -> NDArray[np.int8]:
    """A square at a random scale, usually around an object, perhaps mirrored or without colour."""
    side = round(CROP * np.exp(rng.uniform(-0.25, 0.25))) if rng.random() < 0.5 else CROP
    rows, columns = np.nonzero(frame[::4, ::4, CUES])
    if len(rows) and rng.random() < 0.75:
        pick = rng.integers(len(rows))
        centre = 4 * np.array([rows[pick], columns[pick]]) + rng.integers(-40, 41, 2)
    else:
        centre = rng.integers((HEIGHT, WIDTH))
    top, left = np.clip(centre - side // 2, 0, (HEIGHT - side, WIDTH - side))
    steps = np.arange(CROP) * side // CROP
    square: NDArray[np.int8] = frame[top + steps].take(left + steps, axis=1)
    if rng.random() < 0.5:
        square = square[:, ::-1]
        square[..., SLOPE_ACROSS] *= -1
    if rng.random() < 0.1:
        square[..., CUES - COLOR_CUES : CUES] = 0
    return square


def contacts(labels: Tensor) -> Tensor:
    """Cells with two different objects within two cells."""

    def widest(x: Tensor) -> Tensor:
        x = functional.pad(x, (2, 2, 2, 2), value=-128)
        return x.unfold(1, 5, 1).amax(3).unfold(2, 5, 1).amax(3)

    return widest(labels) > -widest(-torch.where(labels > 0, labels, 127))


def loss(odds: Tensor, labels: Tensor) -> Tensor:
    inside, contact = labels > 0, contacts(labels)
    # A pen counts for as much as a book, so the cells of small objects weigh more.
    flat = labels.flatten(1).long()
    areas = torch.zeros(len(labels), 128).scatter_add_(1, flat, torch.ones(flat.shape))
    weight = (900 / areas.gather(1, flat)).sqrt().clamp(1, 3).view(labels.shape)
    terms = [(inside, weight), (contact, inside * (1.0 + 1.5 * contact)), (labels == ARM, inside * weight * 0.5)]
    entropy = functional.binary_cross_entropy_with_logits
    return torch.stack([entropy(odds[:, i], truth.float(), scale) for i, (truth, scale) in enumerate(terms)])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("out", type=Path, help="the weights; a checkpoint is saved beside them as .pt")
    parser.add_argument("data", nargs="+", help="FILE:SHARE, a data file and its share of each batch")
    parser.add_argument("--start", type=Path, help="a checkpoint to continue from")
    parser.add_argument("--steps", type=int, required=True)
    parser.add_argument("--rate", type=float, default=5e-3)
    args = parser.parse_args()
    files, shares = zip(*(entry.rsplit(":", 1) for entry in args.data), strict=True)
    sets = [np.memmap(file, np.int8, "r").reshape(-1, HEIGHT, WIDTH, CUES + 1) for file in files]

    rng = np.random.default_rng(args.steps)
    torch.manual_seed(0)
    torch.set_flush_denormal(True)
    network = Network()
    if args.start:
        network.load_state_dict(torch.load(args.start))
    network.to(memory_format=torch.channels_last)
    optimizer = torch.optim.AdamW(network.parameters(), weight_decay=0.03, fused=True)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimizer, args.rate, total_steps=args.steps, pct_start=0.08)
    start, recent = time.monotonic(), torch.zeros(3)
    for step in range(1, args.steps + 1):
        chosen = [sets[i] for i in rng.choice(len(sets), BATCH, p=[float(share) for share in shares])]
        batch = torch.from_numpy(np.stack([crop(frames[rng.integers(len(frames))], rng) for frames in chosen]))
        terms = loss(network(batch[..., :CUES].float().div_(127).permute(0, 3, 1, 2)), batch[..., CUES].contiguous())
        optimizer.zero_grad()
        torch.autograd.backward(terms.sum())
        optimizer.step()
        schedule.step()
        recent += terms.detach() / 200
        if step % 200 == 0:
            print(f"step {step}, {time.monotonic() - start:.0f} s, loss of object, contact, arm: {recent}", flush=True)
            recent.zero_()
    torch.save(network.state_dict(), args.out.with_suffix(".pt"))
    network.export(args.out)


if __name__ == "__main__":
    main()
