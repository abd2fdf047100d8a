"""Exports of annotation tools."""

import pytest

from format_samples import (
    FACT,
    MIRA,
    PRODIGY,
    SAMPLES,
    TEXT,
    WEBANNO_HEADER,
    format_json_lines,
    get_span_texts,
    get_triples,
    make_region,
    make_studio_annotation,
    read_annotations,
    write_file,
    write_sample,
)
from relation_fusion.formats import UNTYPED, Mention
from relation_fusion.schema.errors import InputError

REVERSED = FACT[::-1]


def test_prodigy_keeps_last_accepted_answer(tmp_path):
    corrected = PRODIGY | {"relations": [PRODIGY["relations"][0] | {"label": "owns"}]}
    entities_only = {"text": TEXT, "spans": [MIRA], "_view_id": "ner_manual", "answer": "accept"}
    tasks = [
        PRODIGY,
        corrected,
        PRODIGY | {"answer": "reject"},
        PRODIGY | {"answer": "ignore"},
        entities_only,
    ]
    [record], diagnostics = read_annotations(write_file(tmp_path / "a", format_json_lines(*tasks)))
    assert get_triples(record) == [("Mira Holt", "owns", "Norvex")]
    assert (
        diagnostics["relations in rejected tasks, skipped"] == diagnostics["relations in ignored tasks, skipped"] == 1
    )
    assert diagnostics["spans in answers to a text that was annotated again, skipped"] == 3


def test_prodigy_relation_argument_may_be_token(tmp_path):
    tokens = [{"start": 0, "end": 4}, {"start": 5, "end": 9}, {"start": 10, "end": 17}]
    task = {"text": TEXT, "tokens": tokens, "spans": [MIRA | {"token_end": 1}]}
    [record], _ = read_annotations(
        write_file(tmp_path / "a", task | {"relations": [{"head": 2, "child": 1, "label": "agent"}]})
    )
    assert get_triples(record) == [("founded", "agent", "Mira Holt")]
    assert record.spans[1].label == UNTYPED


def read_studio(tmp_path, *annotations, data=None):
    return read_annotations(write_file(tmp_path / "a", [{"data": data or {"text": TEXT}, "annotations": annotations}]))


@pytest.mark.parametrize(("direction", "expected"), [("left", [REVERSED]), ("bi", [FACT, REVERSED])])
def test_label_studio_direction_orders_arguments(tmp_path, direction, expected):
    assert get_triples(read_studio(tmp_path, make_studio_annotation(direction))[0][0]) == expected


def test_label_studio_prefers_ground_truth_and_then_the_newest(tmp_path):
    new = make_studio_annotation(labels=["new"], updated_at="2024-02-01")
    old = make_studio_annotation(labels=["old"], updated_at="2024-01-01")
    cancelled = make_studio_annotation(updated_at="2024-03-01", was_cancelled=True)
    [record], diagnostics = read_studio(tmp_path, new, old, cancelled)
    assert record.relations == [(0, 1, "new")]
    assert diagnostics["relations in additional annotations of a task, skipped"] == 1
    assert diagnostics["spans in cancelled annotations, skipped"] == 2
    assert read_studio(tmp_path, old | {"ground_truth": True}, new)[0][0].relations == [(0, 1, "old")]
    with pytest.raises(InputError, match="1 tasks without a finished annotation"):
        read_studio(tmp_path, cancelled)


def test_label_studio_finds_annotated_field(tmp_path):
    [record], _ = read_studio(tmp_path, make_studio_annotation(), data={"source": "x" * 99, "body": TEXT})
    assert get_triples(record) == [FACT]


def test_irregular_annotations_are_fixed_or_counted(tmp_path):
    results = [
        make_region("a", 0, 10, "Mira Holt "),
        make_region("b", 18, 24, "Norvex"),
        make_region("c", 17, 18, " "),
        {"type": "relation", "from_id": "a", "to_id": "b"},
        {"type": "relation", "from_id": "a", "to_id": "c", "labels": ["owns"]},
        {"type": "choices", "value": {"choices": ["news"]}},
    ]
    [record], diagnostics = read_studio(tmp_path, {"result": results})
    assert get_triples(record) == [("Mira Holt", "related", "Norvex")]
    assert diagnostics == {
        "spans with surrounding whitespace, trimmed": 1,
        "spans that are empty or only whitespace, skipped": 1,
        "relations without a label, labelled 'related'": 1,
        "relations to a missing span, skipped": 1,
        "results of type 'choices', skipped": 1,
    }


def test_doccano_without_relations_is_incomplete(tmp_path):
    [record], _ = read_annotations(write_file(tmp_path / "a", {"text": TEXT, "label": [[0, 9, "PERSON"]]}))
    assert (record.spans, record.complete) == ([Mention(0, 9, "PERSON")], False)


def test_brat_reads_events_equivalences_normalizations_and_discontinuous_spans(tmp_path):
    annotations = (
        "R1\tBy Arg2:T1 Arg1:E1\n"
        "T1\tPERSON 0 9\tMira Holt\n"
        "T2\tFounding 10 17\tfounded\n"
        "T3\tPERSON 0 2;5 7\tMi Ho\n"
        "E1\tFounding:T2 Agent:T1\n"
        "*\tAlias T1 T3\n"
        "N1\tReference T1 Wikidata:Q1\tMira Holt\n"
        "A1\tNegated E1\n"
    )
    [record], diagnostics = read_annotations(write_sample(tmp_path, "brat", annotations))
    assert record.relations == [(1, 0, "By"), (0, 2, "Alias"), (2, 0, "Alias"), (1, 0, None)]
    assert record.spans[::2] == [Mention(0, 9, "PERSON", "Wikidata:Q1"), Mention(0, 7, "PERSON")]
    assert diagnostics["discontinuous spans, widened to cover their gaps"] == 1
    assert diagnostics["negated relations, read as known negatives"] == 1


@pytest.mark.parametrize(
    ("text", "start"), [("Hi\r\nNorvex", 4), ("Hi\r\nNorvex", 3), ("Hi\nNorvex", 4), ("\ufeffHi Norvex", 4)]
)
def test_brat_offsets_adjust_to_line_endings_and_bom(tmp_path, text, start):
    write_file(tmp_path / "a.ann", f"T1\tORG {start} {start + 6}\tNorvex\n")
    assert get_span_texts(read_annotations(write_file(tmp_path / "a.txt", text))[0][0]) == ["Norvex"]


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("T3\tORG 3 4\tNorvex", "span 3-4 covers 'a'"),
        ("R2\towns Arg1:T1 Arg2:T9", "the relation refers to T9"),
        ("T1\tORG 0 4\tMira", "two spans have the id 'T1'"),
        ("T3\tORG zero 4\tMira", "not a brat annotation"),
    ],
)
def test_brat_error_has_line_number(tmp_path, line, message):
    with pytest.raises(InputError, match=f"data.ann, line 4: {message}"):
        read_annotations(write_sample(tmp_path, "brat", SAMPLES["brat"] + line))


def test_brat_requires_text_file(tmp_path):
    with pytest.raises(InputError, match=r"a\.txt: not found"):
        read_annotations(write_file(tmp_path / "a.ann", SAMPLES["brat"]))


def test_webanno_reads_utf16_escapes_stacks_subtokens_and_sentences(tmp_path):
    body = (
        "#Text=😀 A\\_B\n"
        "1-1\t0-2\t😀\t_\t_\t_\t_\n"
        "1-2\t3-6\tA\\_B\t*[1]|Q7[2]\tX\\|Y[1]|Z[2]\t_\t_\n"
        "\n#Sentence.id=s2\n#Text=Oslo's\n#Text=port\n"
        "2-1\t8-14\tOslo's\t_\t_\t_\t_\n"
        "2-1.1\t8-12\tOslo\t*\tLOC\tin|near\t1-2[2_0]|2-2\n"
        "2-2\t15-19\tport\t*\t*\t_\t_\n"
    )
    [record], diagnostics = read_annotations(write_file(tmp_path / "a.tsv", WEBANNO_HEADER + body))
    assert (record.text, record.sentences, diagnostics) == ("😀 A_B  Oslo's\nport", [0, 7], {})
    assert record.spans == [
        Mention(2, 5, "X|Y"),
        Mention(2, 5, "Z", "Q7"),
        Mention(7, 11, "LOC"),
        Mention(14, 18),
    ]
    assert record.relations == [(1, 2, "in"), (3, 2, "near")]


def test_webanno_skips_grammar_reads_slots_and_uses_layer_name_as_label(tmp_path):
    pos = "de.tudarmstadt.ukp.dkpro.core.api.lexmorph.type.pos.POS"
    dependency = "de.tudarmstadt.ukp.dkpro.core.api.syntax.type.dependency.Dependency"
    content = (
        f"#FORMAT=WebAnno TSV 3.2\n#T_SP={pos}|PosValue\n#T_SP=x.City|\n"
        f"#T_SP=x.Event|kind|ROLE_x.Event:args_x.EventArgsLink|x.City\n#T_RL={dependency}|type|BT_{pos}\n\n\n"
        "#Text=Oslo grew\n"
        "1-1\t0-4\tOslo\tNNP\t*\t_\t_\t_\tnsubj\t1-2\n"
        "1-2\t5-9\tgrew\tVBD\t_\tGrowth\ttheme\t1-1\t_\t_\n"
    )
    [record], diagnostics = read_annotations(write_file(tmp_path / "a.tsv", content))
    assert (record.spans, record.relations) == ([Mention(0, 4, "City"), Mention(5, 9, "Growth")], [(1, 0, "theme")])
    assert diagnostics == {
        "entries in the layer POS, skipped": 2,
        "entries in the layer Dependency, skipped": 1,
        "links in slot features, kept as relations from their span": 1,
    }
