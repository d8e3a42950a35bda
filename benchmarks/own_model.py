"""`certify` against `probe` on the same two sets, and a cut's forward pass against its share of the arithmetic."""

import time
from collections.abc import Callable
from functools import partial

import torch
import torchvision
from speed import summary
from torch.utils.flop_counter import FlopCounterMode

import effdepth


def ratio(one: Callable[[], object], other: Callable[[], object], repeats: int = 3) -> str:
    """The median and the range of interleaved timings."""
    ratios = []
    for _ in range(repeats):
        began = time.process_time()
        one()
        between = time.process_time()
        other()
        ratios.append((between - began) / (time.process_time() - between))
    return summary(ratios, "")


def operations(model: torch.nn.Module, x: torch.Tensor) -> int:
    with FlopCounterMode(display=False) as counter:
        model(x)
    return counter.get_total_flops()


@torch.no_grad()
def main() -> None:
    torch.set_num_threads(1)
    torch.manual_seed(0)
    model = torchvision.models.resnet18(num_classes=10).eval()
    train, holdout = ((torch.randn(300, 3, 64, 64), torch.arange(300) % 10) for _ in range(2))
    for pool in (None, "mean"):
        certify, probe = (
            partial(each, model, train, holdout, pool=pool) for each in (effdepth.certify, effdepth.probe)
        )
        print(f"certify over probe, pool={pool}: {ratio(certify, probe)}")
    x = holdout[0][:128]
    for layer in ("layer1.1", "layer2.1", "layer3.1"):
        short = effdepth.cut(model, train, layer)
        share = operations(short, x) / operations(model, x)
        print(
            f"Cut at {layer}: {share:.2f} of the arithmetic, {ratio(partial(short, x), partial(model, x))} of the time"
        )


if __name__ == "__main__":
    main()
