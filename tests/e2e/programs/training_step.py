"""Trains a small network for a few steps. Prints its losses exactly, and with --count how many kernels PyTorch ran."""

import contextlib
import sys

import torch
from torch import nn

torch.manual_seed(1)
torch.backends.cudnn.deterministic = True
counting = "--count" in sys.argv
with torch.profiler.profile() if counting else contextlib.nullcontext() as profile:
    model = nn.Sequential(nn.Conv2d(3, 8, 3), nn.BatchNorm2d(8), nn.ReLU(), nn.Flatten(), nn.Linear(8 * 14 * 14, 10))
    model.cuda()
    optimizer = torch.optim.Adam(model.parameters())
    images, labels = torch.randn(32, 3, 16, 16).cuda(), torch.randint(10, (32,)).cuda()
    for _ in range(3):
        optimizer.zero_grad()
        loss = nn.functional.cross_entropy(model(images), labels)
        loss.backward()
        optimizer.step()
        print(loss.item().hex())
    torch.cuda.synchronize()
if counting:
    on_gpu = [event.name for event in profile.events() if event.device_type == torch.autograd.DeviceType.CUDA]
    print(sum(not name.startswith(("Memcpy", "Memset", "Optimizer.")) for name in on_gpu))
print("ok")
