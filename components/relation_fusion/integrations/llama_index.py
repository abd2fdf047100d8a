"""An extractor for LlamaIndex's `PropertyGraphIndex`."""

import asyncio
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from spacy.language import Language

from ..aggregation.spelling import normalize_name
from ..export.selection import FactFilters
from ..schema.facts import Entity, Fact
from ..schema.record import UNTYPED
from .document_facts import DocumentFactExtractor, get_fact_properties

try:
    from llama_index.core.graph_stores.types import KG_NODES_KEY, KG_RELATIONS_KEY, EntityNode, Relation
    from llama_index.core.schema import BaseNode, MetadataMode, TransformComponent
except ModuleNotFoundError as error:
    error.add_note("Install relation-fusion's extra `llama-index`, or run `pip install llama-index-core`.")
    raise


class RelationPathExtractor(TransformComponent, extra="forbid"):
    """A replacement for `SimpleLLMPathExtractor` in `kg_extractors`.

    model: a pipeline with `relation_fusion` or `atfe_bag`, or its name or directory
    min_score, labels: keep the facts with at least this score and one of these labels; by default, all
    use_names_as_ids: identify a node by its capitalized name, as `LLMSynonymRetriever` expects, instead of its id
    """

    model: str | Path | Language
    min_score: float = 0
    labels: list[str] = []  # noqa: RUF012  (Pydantic copies it)
    use_names_as_ids: bool = False
    _extractor: DocumentFactExtractor

    def __init__(self, model: str | Path | Language, **options: Any) -> None:
        super().__init__(**options, **{"model": model})
        self._extractor = DocumentFactExtractor(model, FactFilters(self.min_score, self.labels))

    @classmethod
    def class_name(cls) -> str:
        return "RelationPathExtractor"

    def __call__(self, nodes: Sequence[BaseNode], **kwargs: Any) -> Sequence[BaseNode]:
        """Return `nodes`, with their entities and facts added to those of earlier extractors in their metadata."""
        texts = [(node.node_id, node.get_content(MetadataMode.NONE)) for node in nodes]
        for node, facts in zip(nodes, self._extractor.iter_facts(texts), strict=True):
            self._add_facts(node, facts)
        return nodes

    async def acall(self, nodes: Sequence[BaseNode], **kwargs: Any) -> Sequence[BaseNode]:
        """Run `__call__` in a thread."""
        return await asyncio.to_thread(self, nodes, **kwargs)

    def _add_facts(self, node: BaseNode, facts: Sequence[Fact]) -> None:
        # LlamaIndex's own extractors also copy the metadata, which its filters read from the properties.
        metadata = {key: value for key, value in node.metadata.items() if key not in (KG_NODES_KEY, KG_RELATIONS_KEY)}
        entities = {entity: self._create_node(entity, metadata) for fact in facts for entity in (fact.head, fact.tail)}
        node.metadata.setdefault(KG_NODES_KEY, []).extend(entities.values())
        node.metadata.setdefault(KG_RELATIONS_KEY, []).extend(
            Relation(
                label=fact.label,
                source_id=entities[fact.head].id,
                target_id=entities[fact.tail].id,
                properties=metadata | get_fact_properties(fact),
            )
            for fact in facts
        )

    def _create_node(self, entity: Entity, metadata: dict[str, Any]) -> EntityNode:
        # The `name` of an `EntityNode` is its id.
        name = normalize_name(entity.name).capitalize() if self.use_names_as_ids else entity.id
        properties = metadata | {"entity_id": entity.id, "entity_name": entity.name}
        return EntityNode(name=name, label=entity.type or UNTYPED, properties=properties)
