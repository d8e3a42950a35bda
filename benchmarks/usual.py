"""The usual way: torchvision transforms, a DataLoader, one network at a time, and a pass for each metric."""

from collections.abc import Iterator

import numpy as np
import torch
from PIL import Image
from torch import Tensor
from torch.nn.functional import cross_entropy
from torch.utils.data import DataLoader, Dataset
from torchvision import transforms

from effdepth.data.images import Images
from effdepth.data.sampling import training_set
from effdepth.models.networks import Network
from effdepth.spec import MOMENTUM, Spec

Loader = DataLoader[tuple[Tensor, int]]


class Pictures(Dataset[tuple[Tensor, int]]):
    """28×28 digits, served as torchvision's MNIST class serves them."""

    def __init__(self, images: np.ndarray, labels: np.ndarray, mean: float, deviation: float) -> None:
        self.images, self.labels = images[:, 0, 2:-2, 2:-2], labels
        steps = [transforms.Pad(2), transforms.ToTensor(), transforms.Normalize(mean, deviation)]
        self.transform = transforms.Compose(steps)

    def __len__(self) -> int:
        return len(self.labels)

    def __getitem__(self, index: int) -> tuple[Tensor, int]:
        return self.transform(Image.fromarray(self.images[index])), int(self.labels[index])


def _features(model: Network, loader: Loader) -> Iterator[tuple[int, Tensor, Tensor]]:
    device = model.head.weight.device
    for images, labels in loader:
        x = model.stem(images.to(device))
        for layer, block in enumerate(model.blocks):
            x = block(x)
            yield layer, x.flatten(1), labels.to(device)


def _moments(model: Network, loader: Loader) -> tuple[list[Tensor], list[Tensor]]:
    classes, sums = model.head.out_features, dict[int, Tensor]()
    for layer, x, labels in _features(model, loader):
        columns = torch.cat([x, x.square().sum(1, keepdim=True), torch.ones_like(x[:, :1])], 1)
        sums.setdefault(layer, x.new_zeros(classes, columns.shape[1])).index_add_(0, labels, columns)
    averages = [total[:, :-1] / total[:, -1:] for total in sums.values()]
    return [each[:, :-1] for each in averages], [each[:, -1] - each[:, :-1].square().sum(1) for each in averages]


@torch.no_grad()
def measure(model: Network, train: Loader, test: Loader) -> list[float]:
    """Seven passes: the class means, and then accuracy, NCC accuracy and CDNV on each set."""
    model.eval()
    device, (centres, _), results = model.head.weight.device, _moments(model, train), []
    for loader in (train, test):
        results.append(sum(float((model(x.to(device)).argmax(1).cpu() == y).sum()) for x, y in loader))
        right = [0.0] * len(centres)
        for layer, x, labels in _features(model, loader):
            right[layer] += float((torch.cdist(x, centres[layer]).argmin(1) == labels).sum())
        results += right
        for means, variances in zip(*_moments(model, loader), strict=True):
            first, second = torch.triu_indices(len(means), len(means), 1)
            results.append(float(((variances[first] + variances[second]) / (2 * torch.pdist(means) ** 2)).mean()))
    return results


def train_and_measure(spec: Spec, images: Images, statistics: tuple[float, float], device: str) -> list[float]:
    indices, labels = training_set(spec, images.train_labels)
    train = Pictures(images.train_images[indices], labels, *statistics)
    test = Pictures(images.test_images, images.test_labels, *statistics)
    model = Network(spec.architecture, spec.depth, spec.width, 1, images.classes).to(device)
    optimiser = torch.optim.SGD(model.parameters(), spec.learning_rate, MOMENTUM, weight_decay=spec.weight_decay)
    for _ in range(spec.epochs):
        for x, y in DataLoader(train, spec.batch_size, shuffle=True, drop_last=True):
            optimiser.zero_grad()
            cross_entropy(model(x.to(device)), y.to(device)).backward()
            optimiser.step()
    return measure(model, DataLoader(train, spec.batch_size), DataLoader(test, spec.batch_size))
