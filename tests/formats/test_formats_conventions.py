"""Conventions of the annotation tools that a plain reading of their exports gets wrong."""

import re

import pytest

from format_samples import (
    CAS_SENTENCE,
    FACT,
    JSON_SAMPLES,
    SAMPLES,
    TACRED,
    TEXT,
    format_json_lines,
    get_span_texts,
    get_triples,
    make_cas,
    make_cas_relation,
    make_cas_span,
    make_studio_annotation,
    read_annotations,
    write_file,
    write_sample,
)
from relation_fusion.formats import Mention
from relation_fusion.schema.errors import InputError

BRAT_SPANS = "T1\tPERSON 0 9\tMira Holt\nT2\tORG 18 24\tNorvex\n"


def make_doccano_record(text, *ranges):
    entities = [{"id": n, "start_offset": start, "end_offset": end} for n, (start, end) in enumerate(ranges)]
    return {"text": text, "entities": entities, "relations": []}


@pytest.mark.parametrize(
    ("records", "format", "expected"),
    [
        ([("🎉安娜住在北京", (2, 4))], None, ["安娜"]),
        ([("👍🏽 Anna ran", (5, 9))], None, ["Anna"]),
        ([("👍🏽 Anna ran", (2, 6)), ("好🎉去安娜住在北京", (3, 5))], None, ["Anna", "安娜"]),
        ([("👍🏽 Anna ran", (3, 7))], None, ["Anna"]),
        ([("Hi\r\nAnna ran", (3, 7))], None, ["Anna"]),
        ([("好🎉去安娜住在北京", (3, 5))], "doccano:graphemes", ["安娜"]),
        ([("🎉 Annas ran", (3, 7))], None, ["Anna"]),
    ],
    ids=["utf16", "utf16 modifier", "graphemes", "characters", "crlf", "given", "part of a word"],
)
def test_doccano_offsets_have_one_unit_per_file(tmp_path, records, format, expected):
    path = write_file(tmp_path / "a", format_json_lines(*(make_doccano_record(*record) for record in records)))
    assert [get_span_texts(record)[0] for record in read_annotations(path, format=format)[0]] == expected


def test_doccano_record_in_another_unit_is_invalid(tmp_path):
    records = [make_doccano_record("🎉 Anna ran", span) for span in ((3, 7), (2, 6))]
    with pytest.raises(InputError, match=r"line 2: counted in UTF-16 units.*doccano:graphemes"):
        read_annotations(write_file(tmp_path / "a", format_json_lines(*records)))


def test_texts_without_annotations_are_skipped_unless_confirmed(tmp_path):
    write_file(tmp_path / "a.jsonl", format_json_lines(JSON_SAMPLES["doccano"], make_doccano_record("Unopened.")))
    write_file(tmp_path / "b.txt", "Unopened.")
    write_file(tmp_path / "b.ann", "")
    write_file(tmp_path / "c.json", [{"data": {"text": "Submitted."}, "annotations": [{"result": []}]}])
    records, diagnostics = read_annotations(tmp_path)
    assert [record.text for record in records] == [TEXT, "Submitted."]
    assert diagnostics == {"texts with no annotation, which may never have been opened, skipped": 2}


@pytest.mark.parametrize(
    ("old_flags", "new_flags", "expected"),
    [
        ({}, {"reviews": [{"accepted": False}]}, "old"),
        ({}, {"last_action": "rejected"}, "old"),
        ({"reviews": [{"accepted": True}]}, {}, "old"),
        ({}, {"reviews": [{"accepted": True, "created_at": "2"}, {"accepted": False, "created_at": "1"}]}, "new"),
    ],
)
def test_label_studio_last_review_decides(tmp_path, old_flags, new_flags, expected):
    old = make_studio_annotation(labels=["old"], updated_at="1", **old_flags)
    new = make_studio_annotation(labels=["new"], updated_at="2", **new_flags)
    [record], _ = read_annotations(write_file(tmp_path / "a", [{"data": {"text": TEXT}, "annotations": [old, new]}]))
    assert record.relations == [(0, 1, expected)]


@pytest.mark.parametrize("text", ["/data/upload/1/my notes.txt", "https://example.org/a.txt", "s3://texts/a"])
def test_label_studio_path_is_not_a_text(tmp_path, text):
    with pytest.raises(InputError, match=re.escape(f"holds the path or URL {text!r}")):
        read_annotations(write_file(tmp_path / "a", JSON_SAMPLES["label-studio"] | {"data": {"text": text}}))


@pytest.mark.parametrize(
    ("attribute", "expected"),
    [("Negation R1", None), ("Polarity R1 Negative", None), ("Negated R1 false", "founded"), ("Negated T1", "founded")],
)
def test_brat_negated_relation_is_known_negative(tmp_path, attribute, expected):
    [record], _ = read_annotations(write_sample(tmp_path, "brat", f"{SAMPLES['brat']}A1\t{attribute}\n"))
    assert record.relations == [(0, 1, expected)]


def test_brat_roles_have_most_common_direction_of_all_files(tmp_path):
    for name, arguments in {"a": "Firm:T2 Boss:T1", "b": "Boss:T1 Firm:T2", "c": "Boss:T1 Firm:T2"}.items():
        write_sample(tmp_path / name, "brat", f"{BRAT_SPANS}R1\tfounded {arguments}\n")
    assert [get_triples(record) for record in read_annotations(tmp_path)[0]] == [[FACT]] * 3


@pytest.mark.parametrize("arguments", ["Firm:T2 Boss:T1", "Object:T2 Subject:T1", "e2:T2 e1:T1"])
def test_brat_roles_follow_configuration_or_their_names(tmp_path, arguments):
    write_file(tmp_path / "annotation.conf", "[relations]\nfounded\tBoss:PERSON, Firm:ORG\n")
    path = write_sample(tmp_path, "brat", f"{BRAT_SPANS}R1\tfounded {arguments}\n")
    assert get_triples(read_annotations(path)[0][0]) == [FACT]


def test_brat_labels_may_contain_spaces_and_event_arguments_are_relations(tmp_path):
    content = (
        "T1\tTier 2 person 0 9\tMira Holt\nT2\tType 2 18 24\tNorvex\nT3\tNew firm 10 17\tfounded\n"
        "R1\tis head of Arg1:T1 Arg2:T2\nE1\tNew firm:T3 Key role:T1 Key role2:T2\nE2\tNew firm:T3 Key role:T1\n"
    )
    [record], _ = read_annotations(write_sample(tmp_path, "brat", content))
    assert [span.label for span in record.spans] == ["Tier 2 person", "Type 2", "New firm"]
    assert record.relations == [(0, 1, "is head of"), (2, 0, "Key role"), (2, 1, "Key role")]


def test_tacred_ends_are_proved_by_any_record_or_given(tmp_path):
    ambiguous = TACRED | {"subj_end": 2, "obj_end": 4}
    proof = ambiguous | {"token": TACRED["token"][:4]}
    records, _ = read_annotations(write_file(tmp_path / "a", [ambiguous, proof]))
    assert [get_triples(record) for record in records] == [[FACT]] * 2
    with pytest.raises(InputError, match=r"cannot tell whether.*--format tacred:inclusive"):
        read_annotations(path := write_file(tmp_path / "a", ambiguous))
    assert get_triples(read_annotations(path, format="tacred:exclusive")[0][0]) == [FACT]
    assert get_span_texts(read_annotations(path, format="tacred:inclusive")[0][0])[0] == "Mira Holt founded"


def write_webanno(directory, features, values):
    return write_file(
        directory / "a.tsv",
        f"#FORMAT=WebAnno TSV 3.3\n#T_SP=x.Name|short|kind\n#T_RL=x.Link|{features}|BT_x.Name\n\n#Text=Al D:\\\\new\n"
        f"1-1\t0-2\tAl\ttrue\tPER\t_\t_\t_\n1-2\t3-9\tD:\\new\tfalse\tPATH\t{values}\t1-1\n",
    )


@pytest.mark.parametrize(
    ("features", "values", "expected"),
    [
        ("Negated|verb", "false\topens", "opens"),
        ("Negated|verb", "true\topens", None),
        ("rank|verb", "3\tsees", "sees"),
    ],
)
def test_webanno_label_is_the_string_feature(tmp_path, features, values, expected):
    [record], _ = read_annotations(write_webanno(tmp_path, features, values))
    assert (get_triples(record), record.spans[1].label) == ([("Al", expected, "D:\\new")], "PATH")


def test_webanno_requires_choice_between_string_features(tmp_path):
    with pytest.raises(InputError, match=r"layer Link could be remark or verb.*--label-feature"):
        read_annotations(path := write_webanno(tmp_path, "remark|verb", "unsure\topens"))
    assert read_annotations(path, label_features=["verb"])[0][0].relations == [(0, 1, "opens")]


def test_uima_reads_features_sentences_negation_and_slots(tmp_path):
    first_span = make_cas_span(0, 2, "ICON", short=True, **{"@slots": 6})
    del first_span["begin"]  # UIMA omits a default value.
    cas = make_cas(
        "😀 Hi. Al",
        first_span,
        make_cas_span(7, 9, "PER", identifier="Q1"),
        make_cas_relation(3, 2, "likes", Negated=True),
        {"%TYPE": "custom.Slot", "role": "owner", "@target": 3},
        {"%TYPE": "uima.cas.FSArray", "%ELEMENTS": [5]},
        *({"%TYPE": CAS_SENTENCE, "begin": start, "end": end} for start, end in ((0, 6), (7, 9))),
    )
    [record], _ = read_annotations(write_file(tmp_path / "a.json", cas))
    assert (record.spans, record.sentences) == ([Mention(0, 1, "ICON"), Mention(6, 8, "PER", "Q1")], [0, 6])
    assert set(record.relations) == {(1, 0, None), (0, 1, "owner")}


def test_pubtator_facts_apply_to_mentions_in_one_sentence(tmp_path):
    content = (
        "7|t|Kex harms skin.\n7|a|Skin and eyes burn with Kex. Zol is safe.\n"
        "7\t0\t3\tKex\tChemical\tC1\n7\t10\t14\tskin\tOrgan\tD1\n7\t16\t29\tSkin and eyes\tOrgan\tD1|D2\tSkin|eyes\n"
        "7\t40\t43\tKex\tChemical\tC1\n7\t45\t48\tZol\tChemical\t-1\n7\tharms\tC1\tD1\tNovel\n7\tharms\tC9\tD2\n\n"
        "8|t|Nothing.\n8|a|\n"
    )
    [first, second], diagnostics = read_annotations(write_file(tmp_path / "a.txt", content))
    assert (first.relations, first.spans[4].kb_id, second.id) == ([(0, 1, "harms"), (3, 2, "harms")], None, "8")
    assert diagnostics == {"facts about an entity with no mention, skipped": 1}


def test_bioc_xml_has_passage_offsets_in_bytes_and_relations_between_concepts(tmp_path):
    def format_annotation(offset, length, text, concept_id):
        infons = f'<infon key="type">X</infon><infon key="MESH">{concept_id}</infon>'
        return f'<annotation>{infons}<location offset="{offset}" length="{length}"/><text>{text}</text></annotation>'

    content = (
        '<?xml version="1.0" encoding="UTF-8"?>\n<!DOCTYPE collection SYSTEM "BioC.dtd">\n<collection><document>'
        "<id>7</id><passage><offset>0</offset><text>Title</text></passage>"
        "<passage><offset>50</offset><text>β-Kex &amp; rash</text>"
        f"{format_annotation(50, 6, 'β-Kex', 'C1')}{format_annotation(59, 4, 'rash', 'D1')}</passage>"
        '<relation><infon key="relation">CID</infon><infon key="Disease">D1</infon><infon key="Chemical">C1</infon>'
        "</relation></document></collection>"
    )
    [record], _ = read_annotations(write_file(tmp_path / "a.xml", content))
    assert (record.text, get_triples(record)) == ("Title\nβ-Kex & rash", [("β-Kex", "CID", "rash")])
    with pytest.raises(InputError, match=r"a\.xml: not valid XML"):
        read_annotations(write_file(tmp_path / "a.xml", content[:-5]))
