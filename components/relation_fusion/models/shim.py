"""PyTorch inside Thinc, with reduced precision, fused AdamW and safetensors."""

from collections.abc import Sequence
from typing import Any, Protocol, get_args

import numpy as np
import safetensors.torch
import srsly
import torch
from thinc.api import Model, Optimizer, Shim, get_torch_default_device
from torch import Tensor, nn

from ..backends.devices import Precision, get_default_piece_budget
from ..backends.runner import TorchBackend
from ..schema.errors import InputError, require_choice

Spec = dict[str, Any]
"""The JSON values that were derived from the data and the pretrained encoder. They are saved with the weights."""


class NetworkFactory(Protocol):
    """The settings of an architecture. With a `Spec`, they determine its network and its featurizer."""

    @property
    def precision(self) -> Precision: ...

    @property
    def piece_budget(self) -> int | None: ...

    def build_network(self, spec: Spec) -> nn.Module:
        """Return a network whose weights are about to be loaded."""

    def build_featurizer(self, spec: Spec) -> Any: ...

    def get_rate_scales(self, network: Any) -> Sequence[tuple[nn.Module, float]]:
        """Return multipliers of the learning rate, by module. A later entry overrides an earlier one."""


class NetworkShim(Shim):
    """Holds a network whose shape is known only after initialization or loading.

    Thinc's own PyTorch shim copies every weight through its slower Adam, has mixed precision only on CUDA, and
    saves with pickle.
    """

    backend: TorchBackend

    def __init__(self, factory: NetworkFactory) -> None:
        require_choice("precision", factory.precision, get_args(Precision))
        super().__init__(None)
        self.factory = factory
        self.device = get_torch_default_device()

    @property
    def network(self) -> Any:
        return self._model

    def set_network(self, spec: Spec, network: nn.Module) -> None:
        self.cfg, self._model, self._optimizer = spec, network, None
        self.featurizer = self.factory.build_featurizer(spec)
        self.backend = TorchBackend(network, self.factory.precision, self.device)

    @property
    def piece_budget(self) -> int:
        return self.factory.piece_budget or get_default_piece_budget(self.device)

    def run(self, inputs: Any, output_width: int, *, is_train: bool, **extra: Tensor) -> Tensor:
        """Return the outputs of the network in the order of `inputs`. Each batch also gets the entries of `extra`."""
        batches = self.featurizer(inputs, piece_budget=self.piece_budget, is_train=is_train)
        return self.run_batches([batch | extra for batch in batches], output_width, is_train=is_train)

    def run_batches(self, batches: Sequence[dict[str, Any]], output_width: int, *, is_train: bool) -> Tensor:
        """Return the outputs for `batches`, in the order of their `output_rows`."""
        if not batches:
            return torch.zeros(0, output_width, device=self.device, requires_grad=is_train)
        order = np.concatenate([batch.pop("output_rows") for batch in batches]).argsort()
        outputs = torch.cat(self.backend.run(batches, is_train=is_train))
        return outputs.index_select(0, torch.from_numpy(order).to(self.device))

    def finish_update(self, optimizer: Optimizer) -> None:
        """Take one AdamW step with the current settings of the Thinc `optimizer`."""
        if self._optimizer is None:
            self._optimizer = self._create_optimizer()
        for group in self._optimizer.param_groups:
            group.update(
                lr=optimizer.learn_rate * group["rate_scale"],
                betas=(optimizer.b1, optimizer.b2),
                eps=optimizer.eps,
                weight_decay=optimizer.L2 * group["has_decay"],
            )
        norm = nn.utils.clip_grad_norm_(self.network.parameters(), optimizer.grad_clip or torch.inf)
        if not norm.isfinite():
            self._optimizer.zero_grad()
            raise InputError(
                f"Training diverged: the gradient norm is {norm.item()} at learn_rate={optimizer.learn_rate:g}. "
                "Lower training.optimizer.learn_rate.initial_rate."
            )
        self._optimizer.step()
        self._optimizer.zero_grad()
        self.backend.clear_cache()

    def _create_optimizer(self) -> torch.optim.Optimizer:
        modules = [(self.network, 1.0), *self.factory.get_rate_scales(self.network)]
        scales = {weight: scale for module, scale in modules for weight in module.parameters()}
        groups: dict[tuple[float, bool], list[nn.Parameter]] = {}
        for weight, scale in scales.items():
            groups.setdefault((scale, weight.ndim > 1), []).append(weight)
        return torch.optim.AdamW(
            [{"params": weights, "rate_scale": key[0], "has_decay": key[1]} for key, weights in groups.items()],
            fused=True,
        )

    @torch.no_grad()
    def round_weights(self) -> None:
        """Round the weights to float16 values, which halves their saved size."""
        for weight in self.network.parameters():
            weight.copy_(weight.half().where(weight.half().isfinite(), weight))
        self.backend.clear_cache()

    def get_optimizer_state(self) -> dict[str, Tensor]:
        states = {} if self._optimizer is None else self._optimizer.state_dict()["state"]
        return {f"{index}.{name}": value for index, state in states.items() for name, value in state.items()}

    def set_optimizer_state(self, tensors: dict[str, Tensor]) -> None:
        self._optimizer, states = self._create_optimizer(), dict[int, dict[str, Tensor]]()
        for key, value in tensors.items():
            index, name = key.split(".")
            states.setdefault(int(index), {})[name] = value
        self._optimizer.load_state_dict(self._optimizer.state_dict() | {"state": states})

    def to_device(self, device_type: str, device_id: int) -> None:
        self.device = torch.device("cpu") if device_type == "cpu" else torch.device("cuda", device_id)
        if self.network is not None:
            self.set_network(self.cfg, self.network)

    def to_bytes(self) -> bytes:
        weights = None
        if self.network is not None:
            weights = safetensors.torch.save({k: _narrow(v) for k, v in self.network.state_dict().items()})
        return srsly.msgpack_dumps({"spec": self.cfg, "safetensors": weights})

    def from_bytes(self, data: bytes) -> "NetworkShim":
        saved = srsly.msgpack_loads(data)
        if saved["safetensors"] is not None:
            network = self.factory.build_network(saved["spec"])
            load_weights(network, safetensors.torch.load(saved["safetensors"]))
            self.set_network(saved["spec"], network)
        return self


def _narrow(tensor: Tensor) -> Tensor:
    """Return `tensor` in float16 if that loses nothing."""
    return tensor.half() if tensor.dtype == torch.float32 and tensor.half().float().equal(tensor) else tensor


def load_weights(network: nn.Module, weights: dict[str, Tensor]) -> None:
    try:
        network.load_state_dict(weights)
    except RuntimeError as error:
        raise InputError(
            f"The trained weights do not fit the model in the config. Use the settings of their training. {error}"
        ) from None


def get_shim(model: Model) -> Any:
    """Return the `NetworkShim` of one of this package's architectures."""
    return model.shims[0]
