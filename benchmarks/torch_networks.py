"""Our networks in PyTorch, as peers. They are handed their views, so augmentation is free for them.

python torch_networks.py byol,conv,512 simsiam,conv,64 byol,resnet50,64 vae,float32 encode
"""

import copy
import itertools
import json
import sys
import time
from collections.abc import Callable

import torch
import torchvision
from torch import nn

HEADS = {
    "byol": ([1000, 4096, 256], [256, 4096, 256]),
    "simsiam": ([1000, 2048, 2048, 2048], [2048, 512, 2048]),
}


def backbone(name: str) -> nn.Module:
    if name == "resnet50":
        return torchvision.models.resnet50(norm_layer=lambda width: nn.GroupNorm(4, width))
    network = nn.Sequential()
    for before, width in itertools.pairwise([3, 32, 32, 64, 64, 128]):
        convolution = nn.Conv2d(before, width, 4, stride=2, padding=int(width < 128))
        network.extend([convolution, nn.ReLU(inplace=True), nn.GroupNorm(4, width)])
    return network.extend([nn.Flatten(), nn.Linear(128, 1000), nn.GroupNorm(4, 1000)])


def mlp(widths: list[int], output_norm: bool = False) -> nn.Module:
    network = nn.Sequential()
    for before, width in itertools.pairwise(widths):
        network.extend([nn.Linear(before, width), nn.BatchNorm1d(width), nn.ReLU(inplace=True)])
    return network[: -1 if output_norm else -2]


def milliseconds(work: Callable[[], object], repeats: int) -> float:
    work(), work()
    started = time.perf_counter()
    for _ in range(repeats):
        work()
    return 1000 * (time.perf_counter() - started) / repeats


def training_step(method: str, network: str, batch: str) -> float:
    projector, predictor = mlp(HEADS[method][0], method == "simsiam"), mlp(HEADS[method][1])
    student = nn.Sequential(backbone(network), projector)
    teacher = copy.deepcopy(student) if method == "byol" else None
    adam = torch.optim.Adam(nn.ModuleList([student, predictor]).parameters(), fused=True)
    views = torch.rand(2, int(batch), 3, 64, 64)

    def step() -> None:
        with torch.autocast("cpu", torch.bfloat16):
            projections = [student(view) for view in views]
            with torch.no_grad():
                goals = [teacher(view) for view in views] if teacher else projections
            pairs = zip(projections, reversed(goals), strict=True)
            loss = -sum(torch.cosine_similarity(predictor(z), g.detach()).mean() for z, g in pairs)
        adam.zero_grad()
        loss.backward()
        adam.step()
        if teacher:
            for slow, fast in zip(teacher.parameters(), student.parameters(), strict=True):
                slow.data.lerp_(fast.data, 0.01)

    return milliseconds(step, 20 if (network, batch) == ("conv", "64") else 4)


def vae_step(precision: str) -> float:
    """dlib's beta-VAE, fed by a data loader from images in memory."""
    encoder, decoder = nn.Sequential(), nn.Sequential()
    for before, width, size in (1, 32, 4), (32, 32, 4), (32, 64, 2), (64, 64, 2):
        encoder.extend([nn.Conv2d(before, width, size, 2, size // 2 - 1), nn.ReLU(inplace=True)])
    encoder.extend([nn.Flatten(), nn.Linear(1024, 256), nn.ReLU(), nn.Linear(256, 20)])
    decoder.extend([nn.Linear(10, 256), nn.ReLU(), nn.Linear(256, 1024)])
    decoder.append(nn.Unflatten(1, (64, 4, 4)))
    for before, width in itertools.pairwise([64, 64, 32, 32, 1]):
        decoder.extend([nn.ReLU(), nn.ConvTranspose2d(before, width, 4, 2, 1)])
    model = nn.ModuleList([encoder, decoder])
    if precision == "bfloat16":
        model.to(memory_format=torch.channels_last)
    adam = torch.optim.Adam(model.parameters(), 1e-4, fused=precision == "bfloat16")
    pixels = (torch.rand(16_384, 1, 64, 64) < 0.05).to(torch.uint8)
    data = torch.utils.data.TensorDataset(pixels)
    batches = iter(torch.utils.data.DataLoader(data, 64, shuffle=True))

    def step() -> None:
        images = next(batches)[0].float()
        with torch.autocast("cpu", torch.bfloat16, enabled=precision == "bfloat16"):
            mean, logvar = encoder(images).float().chunk(2, dim=1)
            logits = decoder(mean + (logvar / 2).exp() * torch.randn_like(mean)).float()
        error = nn.functional.binary_cross_entropy_with_logits(logits, images, reduction="sum")
        adam.zero_grad()
        ((error + 2 * (mean**2 + logvar.exp() - logvar - 1).sum()) / 64).backward()
        adam.step()

    return milliseconds(step, 200)


@torch.inference_mode()
def encoding_microseconds() -> float:
    network = backbone("conv")
    pixels = torch.randint(256, (64, 64, 64, 3), dtype=torch.uint8)
    return 1000 * milliseconds(lambda: network(pixels.permute(0, 3, 1, 2) / 255), 64) / 64


def time_of(name: str, *settings: str) -> float:
    special = {"encode": encoding_microseconds, "vae": vae_step}
    return special[name](*settings) if name in special else training_step(name, *settings)


if __name__ == "__main__":
    print(json.dumps({case: time_of(*case.split(",")) for case in sys.argv[1:]}))
