"""The multi-feature fusion architecture."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import islice
from typing import Any, Literal

import numpy as np
import torch
from torch import nn

from ..backends.devices import Precision
from ..backends.runner import to_tensors
from ..candidates.pairs import CandidatePairs
from ..features.batches import collate_windows
from ..features.featurizers import FusionFeaturizer
from ..features.piece_sources import MarkedPieceSource
from ..features.tokens import TokenPieceSource
from ..layers.backbone import Backbone
from ..layers.encoders import VectorEncoder
from ..layers.fusion import FusionFeatures, FusionOptions
from ..layers.joint import JointNetwork, SpanClassifier
from ..layers.pair_network import BagAttention, PairNetwork
from ..schema.errors import require_choice
from .pair_model import JOINT_MODEL, PairModel, build_pair_model, embed_tokens
from .pretrained import build_tokenizer
from .shim import Spec, get_shim
from .transformers import MarkedTransformer, SharedTransformer, initialize_markers


@dataclass(frozen=True)
class FusionNetworkFactory:
    transformer: MarkedTransformer | SharedTransformer | None
    options: FusionOptions
    window_size: int
    piece_budget: int | None
    precision: Precision
    rate_scale: float
    type_noise: float
    attention: BagAttention | None = None

    def initialize_network(
        self, spec: Spec, documents: Sequence[CandidatePairs], source: Any = None
    ) -> tuple[Spec, PairNetwork]:
        """Return `spec` with the types and dependency labels of `documents`, and a new network for it.

        source: the shim of a trained fusion model, whose transformer replaces the pretrained one
        """
        types = {name for pairs in documents for name in pairs.types}
        labels = {token.dep_ for pairs in documents for mention in pairs.mentions for token in mention}
        spec = spec | {
            "types": ["", *sorted(types - {""})],
            "dependencies": sorted(labels - {""}) if self.options.dependency_memory else [],
            "links": self.options.links,
        }
        if self.transformer is None:
            return spec, self.build_network(spec)
        if source is None:
            spec["transformer"], backbone = self.transformer.load_backbone()
        else:
            trained = source.network.features.encoder.backbone.transformer
            spec["transformer"], backbone = self.transformer.adopt_transformer(source.cfg["transformer"], trained)
        network = self.build_network(spec, backbone)
        if isinstance(self.transformer, MarkedTransformer):
            initialize_markers(network.features.encoder, build_tokenizer(spec["transformer"]), spec["types"])
        return spec, network

    def build_network(self, spec: Spec, backbone: Backbone | None = None) -> PairNetwork:
        type_count, encoder = len(spec["types"]), None
        if self.transformer is not None:
            backbone = backbone or self.transformer.build_backbone(spec["transformer"])
            encoder = self.transformer.build_encoder(backbone, type_count)
        features = FusionFeatures(
            encoder or VectorEncoder(spec["width"]),
            replace(self.options, links=spec.get("links", False)),  # The key is optional in format 1.
            type_count=type_count,
            dependency_count=len(spec["dependencies"]),
        )
        if isinstance(self.transformer, SharedTransformer):
            spans = SpanClassifier(
                features.entity_width, spec["entities"]["labels"], spec["entities"]["evidence_labels"]
            )
            return JointNetwork(features, spec["outputs"], spans)
        return PairNetwork(features, spec["outputs"], self.attention)

    def build_featurizer(self, spec: Spec) -> FusionFeaturizer:
        transformer, has_links = self.transformer, spec.get("links", False)
        source: MarkedPieceSource | TokenPieceSource | None = None
        forks_by_head = transformer is None
        if isinstance(transformer, MarkedTransformer):
            source = MarkedPieceSource(build_tokenizer(spec["transformer"]), transformer.markers)
            forks_by_head = transformer.forked_layers > 0 and transformer.fork == "sentence"
        elif transformer is not None:
            source = TokenPieceSource(build_tokenizer(spec["transformer"]))
        return FusionFeaturizer(
            piece_source=source,
            fork_unit="head" if forks_by_head else "window",
            window_size=self.window_size,
            types=spec["types"],
            dependency_labels=spec["dependencies"],
            use_order_features=has_links and self.options.type_memory,
            use_parse_features=has_links and bool(spec["dependencies"]),
            type_noise=self.type_noise,
            use_entity_features=isinstance(transformer, MarkedTransformer) and transformer.entity_features,
        )

    def get_rate_scales(self, network: PairNetwork) -> Sequence[tuple[nn.Module, float]]:
        if self.transformer is None:
            return [(network, self.rate_scale)]
        backbone = network.features.encoder.backbone
        return [(network, self.rate_scale), (backbone, self.transformer.get_rate_scale(backbone))]


@torch.no_grad()
def compute_type_features(
    model: PairModel, documents: Sequence[CandidatePairs], limit: int
) -> tuple[list[str], np.ndarray] | None:
    """Return the types of up to `limit` mentions and their type memory vectors, or None without a type memory."""
    shim, documents = get_shim(model), [pairs for pairs in documents if len(pairs)]
    memory = getattr(shim.network.features, "types", None)
    if memory is None or not documents:
        return None
    # Take one pair from each window, or a few long sentences would dominate the sample.
    windows = [
        window._replace(fork_sizes=np.array([1]), pair_features={k: v[:1] for k, v in window.pair_features.items()})
        for window in islice(shim.featurizer.create_windows(documents), limit // 2)
    ]
    batch, inputs = to_tensors(collate_windows(windows), shim.device), list[Any]()
    with memory.register_forward_pre_hook(lambda _, arguments: inputs.extend(arguments)):
        shim.network.eval()(batch | embed_tokens(model, documents, False)[0])
    names = [shim.cfg["types"][index] or "(other)" for index in batch["types"].flatten().tolist()]
    return names, memory.compute_weighted_values(*inputs).flatten(0, 1).cpu().numpy()


def build_fusion_model(
    tok2vec: Any,
    mention_attention: bool = True,
    segment_attention: bool = True,
    sentence_attention: bool = True,
    type_memory: bool = True,
    type_attention: bool = True,
    dependency_memory: bool = True,
    fusion: Literal["concat", "gate"] = "concat",
    window: int = 256,
    piece_budget: int | None = None,
    precision: Precision = "auto",
    rate_scale: float = 1.0,
    type_noise: float = 0.0,
    links: bool = True,
) -> PairModel:
    """Return the fusion model over one of the transformers of this package, or over any spaCy tok2vec layer."""
    require_choice("fusion", fusion, ("concat", "gate"))
    attentions = mention_attention, segment_attention, sentence_attention
    options = FusionOptions(*attentions, type_memory, type_attention, dependency_memory, fusion, links)
    transformer = tok2vec if isinstance(tok2vec, MarkedTransformer | SharedTransformer) else None
    factory = FusionNetworkFactory(transformer, options, window, piece_budget, precision, rate_scale, type_noise)
    return build_pair_model(
        JOINT_MODEL if isinstance(tok2vec, SharedTransformer) else "fusion", factory, None if transformer else tok2vec
    )
