"""One vector for each pair from all its features: equations 14 to 17 of the fusion paper."""

from dataclasses import dataclass
from typing import Any, Literal

import torch
from torch import Tensor, nn

from .layout import Batch, pool_mentions
from .memories import DependencyMemory, StructureMemory, TypeMemory
from .sms import SMSFeatures


@dataclass(frozen=True)
class FusionOptions:
    """Which parts of the model are enabled."""

    mention_attention: bool = True
    segment_attention: bool = True
    sentence_attention: bool = True
    type_memory: bool = True
    type_attention: bool = True
    dependency_memory: bool = True
    fusion: Literal["concat", "gate"] = "concat"
    links: bool = True
    """The additions to the paper's memories: `StructureMemory`, and a scaled type attention."""


class FusionFeatures(nn.Module):
    """An encoder, and the fused features of each pair over its states."""

    def __init__(self, encoder: Any, options: FusionOptions, *, type_count: int, dependency_count: int) -> None:
        super().__init__()
        self.encoder = encoder
        self.entity_width = width = encoder.width
        levels = {
            "mention": options.mention_attention,
            "segment": options.segment_attention,
            "sentence": options.sentence_attention,
        }
        self.sms = SMSFeatures(width, **levels) if any(levels.values()) else None
        self.types = (
            TypeMemory(width, type_count, attention=options.type_attention, scaled=options.links)
            if options.type_memory
            else None
        )
        self.links = StructureMemory(width) if options.links else None
        self.dependencies = DependencyMemory(width, dependency_count) if options.dependency_memory else None
        memory_count = options.type_memory + options.dependency_memory
        self.gates = nn.ModuleList(nn.Linear(width, width) for _ in range(memory_count) if options.fusion == "gate")
        self.width = (any(levels.values()) + memory_count + 2) * width

    def forward(self, batch: Batch) -> tuple[Tensor, Tensor]:
        """returns: features (pairs, self.width) and entities (pairs, 2, self.entity_width)"""
        context = self.encoder(batch)
        entities = pool_mentions(context.states, batch, "max")
        if context.query_states is not None:
            entities = entities / 2 + context.query_states
        if self.links is not None and batch["structural_features"].shape[1]:
            entities = entities + self.links(batch["structural_features"])
        # With no attention at all, the pooled sentence guides the memories but is not a feature itself.
        features = context.max_pooled if self.sms is None else self.sms(context, entities)
        memories = []
        if self.types is not None:
            memories.append(self.types(batch["types"], entities, features))
        if self.dependencies is not None:
            memories.append(self.dependencies(batch["dependencies"]))
        if self.gates:
            memories = [gate(memory).sigmoid() * features for gate, memory in zip(self.gates, memories, strict=True)]
        return torch.cat([*([] if self.sms is None else [features]), *memories, entities.flatten(1)], dim=1), entities
