"""RDF as N-Triples, which is also Turtle. Each fact is a triple, and a reified statement with score and evidence."""

import re
from collections.abc import Iterator
from typing import TextIO
from urllib.parse import quote

from ..schema.errors import InputError
from .jsonl import to_json
from .selection import FactSelection, RankedFact

BASE_IRI = "urn:relation-fusion:"
TERMS = "urn:relation-fusion:term/"
RDF = "http://www.w3.org/1999/02/22-rdf-syntax-ns#"
XSD = "http://www.w3.org/2001/XMLSchema#"
LABEL = "<http://www.w3.org/2000/01/rdf-schema#label>"
ALTERNATIVE_LABEL = "<http://www.w3.org/2004/02/skos/core#altLabel>"
_BASE_IRI_PATTERN = re.compile(r"[A-Za-z][A-Za-z0-9+.-]*:([\w.~:/?#@!$&'()*+,;=-]|%[0-9A-Fa-f]{2})*(?<=[/#:])")
# A default id such as "ORG:norvex" has the syntax of an IRI, so a scheme alone is not enough.
_IRI_PATTERN = re.compile(r"""(urn:|[a-z][a-z0-9+.-]*://)([^\s\x00-\x20\x7f-\x9f<>"{}|^`\\%]|%[0-9A-Fa-f]{2})+""")

_RdfTriple = tuple[str, str, str]


def write_rdf(selection: FactSelection, file: TextIO, *, base_iri: str = BASE_IRI) -> None:
    if not _BASE_IRI_PATTERN.fullmatch(base_iri):
        raise InputError(
            f"--base-iri {base_iri!r} must be an absolute IRI that ends in /, # or :, such as https://example.org/kg/."
        )
    file.writelines(f"{' '.join(triple)} .\n" for triple in _iter_triples(selection, base_iri))


def _iter_triples(selection: FactSelection, base: str) -> Iterator[_RdfTriple]:
    for entity, aliases in selection.iter_entities():
        node = _format_resource(base, "entity", entity.id)
        yield node, LABEL, _format_literal(entity.name)
        yield from ((node, ALTERNATIVE_LABEL, _format_literal(alias)) for alias in aliases)
        yield from _iter_properties(node, id=entity.id)
        if entity.type:
            yield node, f"<{RDF}type>", _format_resource(base, "type", entity.type)
    for fact in selection.iter_facts():
        yield from _iter_fact_triples(fact, base)


def _iter_fact_triples(fact: RankedFact, base: str) -> Iterator[_RdfTriple]:
    subject, value = (_format_resource(base, "entity", entity.id) for entity in (fact.head, fact.tail))
    triple = subject, _format_resource(base, "relation", fact.label), value
    yield triple
    # The IRI does not use `fact_id`, which changes when documents are added.
    statement = _format_iri(base, "fact", fact.head.id, fact.label, fact.tail.id)
    yield statement, f"<{RDF}type>", f"<{RDF}Statement>"
    for role, term in zip(("subject", "predicate", "object"), triple, strict=True):
        yield statement, f"<{RDF}{role}>", term
    yield from _iter_properties(statement, score=fact.score, sentences=fact.sentences, documents=fact.documents)
    for rank, evidence in enumerate(fact.evidence):
        doc_id, sentence, start, head, tail, weight, link_score, _, _ = evidence
        node = f"_:f{fact.fact_id}e{rank}"
        yield statement, f"<{TERMS}evidence>", node
        yield from _iter_properties(node, doc_id=doc_id, sentence=sentence, sentence_start=start, weight=weight)
        yield from _iter_properties(node, head_start=head[0], head_end=head[1], tail_start=tail[0], tail_end=tail[1])
        yield from _iter_properties(node, link_score=link_score)
        for role, antecedent in evidence.get_antecedents().items():
            yield node, f"<{TERMS}{role}_antecedent>", f"{node}{role}"
            yield from _iter_properties(f"{node}{role}", **antecedent._asdict())


def _iter_properties(subject: str, **values: str | float) -> Iterator[_RdfTriple]:
    return ((subject, f"<{TERMS}{name}>", _format_literal(value)) for name, value in values.items())


def _format_resource(base: str, namespace: str, name: str) -> str:
    """Return `name` if it is an IRI, or else its IRI in `namespace` under `base`."""
    return f"<{name}>" if _IRI_PATTERN.fullmatch(name) else _format_iri(base, namespace, name)


def _format_iri(base: str, *segments: str) -> str:
    # A parser may resolve the segments "." and "..", and so merge two IRIs.
    path = (quote(segment, safe=":") if segment.strip(".") else "%2E" * len(segment) for segment in segments)
    return f"<{base}{'/'.join(path)}>"


def _format_literal(value: str | float) -> str:
    if isinstance(value, str):
        return to_json(value)  # N-Triples has all the escapes that JSON writes.
    return f'"{value}"^^<{XSD}{"integer" if isinstance(value, int) else "double"}>'
