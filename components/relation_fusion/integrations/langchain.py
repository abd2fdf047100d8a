"""A graph transformer for LangChain."""

import asyncio
from collections.abc import Sequence
from hashlib import md5
from pathlib import Path
from typing import Any

from spacy.language import Language

from ..export.selection import FactFilters
from ..schema.errors import InputError
from ..schema.facts import Fact
from ..schema.record import UNTYPED
from .document_facts import DocumentFactExtractor, get_fact_properties

try:
    from langchain_core.documents import Document
    from langchain_neo4j.graphs.graph_document import GraphDocument, Node, Relationship
except ModuleNotFoundError as error:
    error.add_note("Install relation-fusion's extra `langchain`, or run `pip install langchain-neo4j`.")
    raise


class RelationGraphTransformer:
    """A replacement for `LLMGraphTransformer`.

    model: a pipeline with `relation_fusion` or `atfe_bag`, or its name or directory
    min_score, labels: keep the facts with at least this score and one of these labels; by default, all
    """

    def __init__(self, model: str | Path | Language, *, min_score: float = 0, labels: Sequence[str] = ()) -> None:
        self._extractor = DocumentFactExtractor(model, FactFilters(min_score, labels))

    def convert_to_graph_documents(
        self, documents: Sequence[Document | str], config: Any = None
    ) -> list[GraphDocument]:
        """Return a graph for each of `documents`. `config` configures a language model's calls, so it is ignored."""
        if isinstance(documents, str):
            raise InputError("documents must be a list; it is a string. Put it in a list.")
        sources = [Document(document) if isinstance(document, str) else document for document in documents]
        facts = self._extractor.iter_facts([(_get_doc_id(source), source.page_content) for source in sources])
        return list(map(_create_graph_document, sources, facts))

    async def aconvert_to_graph_documents(
        self, documents: Sequence[Document | str], config: Any = None
    ) -> list[GraphDocument]:
        """Run `convert_to_graph_documents` in a thread."""
        return await asyncio.to_thread(self.convert_to_graph_documents, documents, config)


def _get_doc_id(document: Document) -> str:
    # A graph store identifies a source without an id by the same digest.
    doc_id = document.metadata.get("id") or document.id
    return str(doc_id or md5(document.page_content.encode(), usedforsecurity=False).hexdigest())


def _create_graph_document(source: Document, facts: Sequence[Fact]) -> GraphDocument:
    nodes = {
        entity: Node(id=entity.id, type=entity.type or UNTYPED, properties={"name": entity.name})
        for fact in facts
        for entity in (fact.head, fact.tail)
    }
    relationships = [
        Relationship(
            source=nodes[fact.head], target=nodes[fact.tail], type=fact.label, properties=get_fact_properties(fact)
        )
        for fact in facts
    ]
    return GraphDocument(nodes=list(nodes.values()), relationships=relationships, source=source)
