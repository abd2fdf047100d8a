"""The clusters of each format that has them."""

import pytest

from format_samples import make_cas, read_annotations, write_file
from relation_fusion import InputError, read_records
from relation_fusion.data.conversion import convert_data

CONLLU = """\
# newdoc id = story
# global.Entity = GRP-etype-identity
# newpar
1 Dr. _ PROPN _ _ 2 nmod:desc _ Entity=(1-person-Mira_Holt%2C_Jr.
2 Mira _ PROPN _ _ 4 nsubj _ _
3 Holt _ PROPN _ _ 2 flat _ Entity=1)
4 left _ VERB _ _ 0 root _ _
5 the _ DET _ _ 6 det _ Entity=(2-organization
6 Bank _ PROPN _ _ 4 obj _ _
7 of _ ADP _ _ 8 case _ _
8 Oslo _ PROPN _ _ 6 nmod _ Entity=(3-place)2)|SpaceAfter=No
9 . _ PUNCT _ _ 4 punct _ _

# newpar
1-2 Holt's _ _ _ _ _ _ _ _
1 Holt _ PROPN _ _ 3 nmod:poss _ Entity=(4-object(1-person
2 's _ PART _ _ 1 case _ Entity=1)
3 dog _ NOUN _ _ 4 nsubj _ Entity=4)
4 bit _ VERB _ _ 0 root _ _
4.1 bit _ VERB _ _ _ _ _ Entity=(4-object)
5 her _ PRON _ _ 4 obj _ Entity=(1-person)

# newdoc id = pair
1 Ann _ PROPN _ _ 0 root _ Entity=(1-person(2-person-Ann_Lee)
2 and _ CCONJ _ _ 3 cc _ _
3 Bo _ PROPN _ _ 1 conj _ Entity=(3-person)1)
"""
GAP = """\
ID|Text|Pronoun|Pronoun-offset|A|A-offset|A-coref|B|B-offset|B-coref|URL
one|Ann met Bea. She left.|She|13|Ann|0|FALSE|Bea|8|TRUE|
two|Ann met Bea. She left.|She|13|Ann|0|FALSE|Bea|8|FALSE|
""".replace("|", "\t")


def write_conllu(path, content=CONLLU):
    path.write_text("\n".join(line if line[:1] == "#" else line.replace(" ", "\t") for line in content.split("\n")))
    return path


def get_cluster_texts(record):
    return [[record.text[start:end] for start, end in cluster] for cluster in record.clusters]


def test_conllu_has_trimmed_names_and_all_mentions(tmp_path):
    story, pair = read_records(write_conllu(tmp_path / "story.txt"))
    assert story.text == "Dr. Mira Holt left the Bank of Oslo.\n\nHolt's dog bit her"
    assert (story.id, story.sentences, story.complete, story.relations) == ("story", [0, 38], False, [])
    assert [(story.text[span.start : span.end], span.label, span.kb_id) for span in story.spans] == [
        ("Mira Holt", "PERSON", "Mira_Holt,_Jr."),
        ("Bank of Oslo", "ORG", None),
        ("Oslo", "LOC", None),
        ("Holt", "PERSON", None),
    ]
    assert get_cluster_texts(story) == [["Mira Holt", "Holt", "her"], ["Bank of Oslo"], ["Oslo"], ["Holt's dog"]]
    assert get_cluster_texts(pair) == [["Ann"], ["Ann and Bo"], ["Bo"]]
    assert [span[:4] for span in pair.spans] == [(0, 3, "PERSON", "Ann_Lee"), (8, 10, "PERSON", None)]


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("Entity=4)", "_", "line 16: a mention of entity 4 never ends"),
        ("Entity=4)", "Entity=9)", "line 18: a mention of entity 9 ends, but none is open"),
        ("Entity=4)", "Entity=4", "line 18: cannot read Entity='4'"),
        (" Entity=4)", "", "line 18: cannot read '3"),
    ],
)
def test_conllu_errors_name_the_line(tmp_path, old, new, message):
    with pytest.raises(InputError, match=f"story.conllu, {message}"):
        list(read_records(write_conllu(tmp_path / "story.conllu", CONLLU.replace(old, new))))


def test_gap_links_the_pronoun_to_its_name(tmp_path):
    (path := tmp_path / "gap.tsv").write_text(GAP)
    linked, unlinked = read_records(path)
    assert get_cluster_texts(linked) == [["Ann"], ["Bea", "She"]]
    assert get_cluster_texts(unlinked) == [["Ann"], ["Bea"], ["She"]]
    assert [span[:3] for span in linked.spans] == [(0, 3, "PERSON"), (8, 11, "PERSON")]
    assert (linked.id, linked.complete) == ("one", False)
    summary = convert_data(path, tmp_path / "gap.spacy", base="blank:en")
    assert summary[0].endswith("2 documents, 4 spans, 0 relations, 5 clusters")


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [("TRUE", "maybe", "B-coref is 'maybe'"), ("13", "x", "Pronoun-offset is 'x'"), ("13", "12", "span 12-15 covers")],
)
def test_gap_errors_name_the_line(tmp_path, old, new, message):
    (path := tmp_path / "gap.tsv").write_text(GAP.replace(old, new))
    with pytest.raises(InputError, match=f"gap.tsv, line 2: {message}"):
        list(read_records(path))


def test_gap_may_be_saved_by_a_spreadsheet(tmp_path):
    [linked, _], _ = read_annotations(write_file(tmp_path / "gap.csv", "Title\n" + GAP.replace("\t", ";").lower()))
    assert get_cluster_texts(linked) == [["ann"], ["bea", "she"]]


def test_docred_entities_are_clusters(tmp_path):
    def create_entity(*positions):
        return [{"sent_id": sentence, "pos": [start, end], "type": "PER"} for sentence, start, end in positions]

    entities = [create_entity((1, 0, 1), (0, 0, 2), (0, 0, 2)), create_entity((1, 2, 3)), create_entity((1, 2, 3))]
    document = {"sents": [["Mira", "Holt", "left"], ["Holt", "met", "Bo"]], "vertexSet": entities, "labels": []}
    [record], diagnostics = read_annotations(write_file(tmp_path / "a.json", document))
    assert (get_cluster_texts(record), len(record.spans)) == ([["Mira Holt", "Holt"], ["Bo"]], 4)
    assert diagnostics["mentions in several clusters, kept in the first"] == 1


def test_dygie_clusters_have_inclusive_ends_and_add_no_spans(tmp_path):
    document = {"sentences": [["Mira", "Holt", "left"], ["She", "won"]], "ner": [[[0, 1, "PERSON"]], []]}
    [record], _ = read_annotations(write_file(tmp_path / "a.json", document | {"clusters": [[[0, 1], [3, 3]]]}))
    assert (get_cluster_texts(record), len(record.spans)) == ([["Mira Holt", "She"]], 1)
    with pytest.raises(InputError, match=r"a\.json, line 1: span 3-9 is not inside the 5 tokens"):
        read_annotations(write_file(tmp_path / "a.json", document | {"clusters": [[[3, 9]]]}))


def test_brat_merges_equivalences_that_state_identity(tmp_path):
    spans = "".join(f"T{index}\tX {2 * index} {2 * index + 1}\t{name}\n" for index, name in enumerate("ABCDEF"))
    write_file(tmp_path / "a.ann", spans + "*\tEquiv T3 T2\n*\tAlias T0 T1\n*\tEquiv T1 T2\n*\tSibling T4 T5\n")
    [record], _ = read_annotations(write_file(tmp_path / "a.txt", "A B C D E F"))
    assert (get_cluster_texts(record), len(record.relations)) == ([["A", "B", "C", "D"]], 8)


def test_webanno_chains_are_clusters(tmp_path):
    content = (
        "#FORMAT=WebAnno TSV 3.3\n#T_CH=x.CoreferenceLink|referenceRelation|referenceType\n\n\n"
        "#Text=Mira Holt fed her dog\n"
        "1-1\t0-4\tMira\t*->1-1\tnam[1]\n"
        "1-2\t5-9\tHolt\t*->1-1\tnam[1]\n"
        "1-3\t10-13\tfed\t_\t_\n"
        "1-4\t14-17\ther\t*->2-1|coref->1-2\t*[2]|pr[1]\n"
        "1-5\t18-21\tdog\t*->2-1\t*[2]\n"
    )
    [record], _ = read_annotations(write_file(tmp_path / "a.tsv", content))
    assert get_cluster_texts(record) == [["Mira Holt", "her"], ["her dog"]]
    assert (record.spans, record.complete) == ([], False)
    with pytest.raises(InputError, match=r"a\.tsv, line 9: 'coref' is not a link of a chain"):
        read_annotations(write_file(tmp_path / "a.tsv", content.replace("coref->1-2", "coref")))


def test_uima_chains_are_clusters(tmp_path):
    links = [{"begin": 0, "end": 4, "@next": 3}, {"begin": 9, "end": 12}, {"begin": 13, "end": 16}]
    cas = make_cas("Mira fed her dog", *({"%TYPE": "custom.Link"} | link for link in links))
    ranges = {"next": "custom.Link", "referenceType": "uima.cas.String"}
    cas["%TYPES"]["custom.Link"] = {"%NAME": "custom.Link", "%SUPER_TYPE": "uima.tcas.Annotation"} | {
        name: {"%NAME": name, "%RANGE": range_type} for name, range_type in ranges.items()
    }
    [record], _ = read_annotations(write_file(tmp_path / "a.json", cas))
    assert get_cluster_texts(record) == [["Mira", "her"], ["dog"]]
