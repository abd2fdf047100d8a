"""The Cypher export, read back by a lexer that follows Cypher's rules for strings and names."""

import json
import re
from urllib.parse import unquote

import pytest

from relation_fusion import Entity, Fact
from relation_fusion.export import cypher
from runs import FACTS, SPECIAL_FACTS, run_export, write_run

ALL_FACTS = [*FACTS, *SPECIAL_FACTS, Fact(Entity("untyped", "A", ""), "founded", FACTS[0].tail, 0.1, [])]
STRING = r'"(?:[^"\\]|\\.)*"'
ROWS = rf'UNWIND (?P<rows>\[(?:{STRING}|\[\]|[^"\]])*\]) AS row\n'
ENTITY_STATEMENT = re.compile(
    ROWS + r"MERGE \(entity:Entity {id: row.id}\) SET entity \+= row(?:, entity:`(?P<name>[^`]+)`)?;\n"
)
FACT_STATEMENT = re.compile(
    ROWS + r"MATCH \(head:Entity {id: row.head}\) MATCH \(tail:Entity {id: row.tail}\)\n"
    r"MERGE \(head\)-\[fact:`(?P<name>[^`]+)`\]->\(tail\) SET fact \+= row.properties;\n"
)


def iter_rows(statement_pattern, script):
    for match in statement_pattern.finditer(script):
        text = re.sub(rf"{STRING}|(\w+):", lambda token: f'"{token[1]}":' if token[1] else token[0], match["rows"])
        yield from ((unquote(match["name"] or ""), row) for row in json.loads(text, strict=False))


@pytest.fixture(scope="module", params=[3, cypher.BATCH_SIZE])
def script(request, tmp_path_factory):
    """The script after Cypher's first step, which decodes Unicode escapes anywhere in it."""
    directory = tmp_path_factory.mktemp("cypher")
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(cypher, "BATCH_SIZE", request.param)
        text = run_export(write_run(directory / "run", ALL_FACTS), directory / "graph.cypher").read_text("utf-8")
    return re.sub(r"\\\\|\\u([0-9a-f]{4})", lambda match: chr(int(match[1], 16)) if match[1] else match[0], text)


def test_script_only_creates_an_index_and_merges(script):
    assert FACT_STATEMENT.sub("", ENTITY_STATEMENT.sub("", script)).splitlines() == [
        "CREATE INDEX IF NOT EXISTS FOR (entity:Entity) ON (entity.id);",
        "CALL db.awaitIndexes();",
    ]
    assert script.rindex("MERGE (entity") < script.index("MERGE (head")


def test_script_preserves_text_and_labels(script):
    entities = {entity for fact in ALL_FACTS for entity in (fact.head, fact.tail)}
    actual = [
        (label, Entity(row["id"], row["name"], row["type"])) for label, row in iter_rows(ENTITY_STATEMENT, script)
    ]
    assert sorted(actual) == sorted((entity.type, entity) for entity in entities)
    rows = sorted(iter_rows(FACT_STATEMENT, script), key=lambda item: item[1]["properties"]["fact_id"])
    for (label, row), fact in zip(rows, ALL_FACTS, strict=True):
        properties = row["properties"]
        assert (row["head"], label, row["tail"]) == (fact.head.id, fact.label, fact.tail.id)
        assert (properties["score"], json.loads(properties["evidence"])) == (fact.score, fact.to_dict()["evidence"])
