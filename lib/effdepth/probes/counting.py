"""The size of a model, or of some of its parts."""

from torch import Tensor, nn
from torch.nn.parameter import is_lazy


def count_weights(*parts: nn.Module | Tensor) -> int:
    """A shared weight counts once. A quantised layer keeps its weights packed, and not as parameters.

    A lazy layer has none until it has run.
    """
    modules = {each for part in parts if isinstance(part, nn.Module) for each in part.modules()}
    weights: set[Tensor] = {part for part in parts if isinstance(part, nn.Parameter)}
    weights |= {weight for module in modules for weight in module.parameters(recurse=False)}
    packed = [each._weight_bias() for each in modules if hasattr(each, "_weight_bias") and hasattr(each, "weight")]  # type: ignore[operator]
    weights |= {each for pair in packed for each in pair if isinstance(each, Tensor)}
    return sum(each.numel() for each in weights if not is_lazy(each))
