"""The GraphRAG export."""

import html

from extracting import read_rows
from relation_fusion import Entity, Fact
from runs import FACTS, NORVEX, run_export, write_run

TABLES = "entities", "relationships", "text_units"


def export_tables(directory, facts):
    output = run_export(write_run(directory / "run", facts), directory / "output", "--format", "graphrag")
    return [read_rows(output, name) for name in TABLES]


def test_tables_describe_and_link_the_facts(tmp_path):
    entities, relationships, text_units = export_tables(tmp_path, FACTS)
    assert [(row["human_readable_id"], row["title"], row["degree"], row["frequency"]) for row in entities] == [
        (0, "OSLO", 1, 1),
        (1, "NORVEX SYSTEMS", 3, 4),
        (2, "OMAR", 1, 0),
        (3, "MIRA HOLT", 1, 3),
    ]
    assert (entities[0]["type"], entities[0]["description"]) == ("GPE", "Oslo (GPE). Norvex Systems based in Oslo.")
    assert [(row["source"], row["target"], row["weight"], row["combined_degree"]) for row in relationships] == [
        ("MIRA HOLT", "NORVEX SYSTEMS", 1.7, 4),
        ("NORVEX SYSTEMS", "OSLO", 0.7, 4),
        ("OMAR", "NORVEX SYSTEMS", 0.6, 4),
    ]
    assert relationships[0]["description"] == "Mira Holt founded Norvex Systems. Mira Holt works for Norvex Systems."
    units = {row["id"]: (row["document_id"], row["text"].split()[2], row["n_tokens"]) for row in text_units}
    actual = [units[id] for id in relationships[0]["text_unit_ids"]]
    assert actual == [("a", "founded", 4), ("b", "started", 4), ("a", "manages", 4)]
    for rows, column in ((entities, "entity_ids"), (relationships, "relationship_ids")):
        links = [(row["id"], id) for row in rows for id in row["text_unit_ids"]]
        assert sorted(links) == sorted((id, row["id"]) for row in text_units for id in row[column])


def test_titles_are_distinct_and_unchanged_by_graphrag_normalization(tmp_path):
    names = ["Jordan", "JORDAN", "Jordan (2)", "Jordan", " jordan ", "AT&amp;amp;T", "AT&T", "", "Straße"]
    facts = [Fact(Entity(str(index), name, "X"), "near", NORVEX, 0.5, []) for index, name in enumerate(names)]
    entities, relationships, _ = export_tables(tmp_path, facts)
    titles = [row["title"] for row in entities]
    assert titles[:2] == ["JORDAN", "JORDAN (2)"] and all(titles)
    assert len(set(titles)) == len({row["id"] for row in entities}) == len(names) + 1
    assert [html.unescape(title).upper().strip() for title in titles] == titles
    assert [row["source"] for row in relationships] == titles[:-1]
