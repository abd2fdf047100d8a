"""Distant labelling, with an entity ruler in place of a trained base."""

import json

import pytest
import spacy
from hypothesis import given, settings
from hypothesis import strategies as st
from typer.testing import CliRunner

from relation_fusion import InputError, read_records
from relation_fusion.cli import app
from relation_fusion.distant import run
from relation_fusion.distant.bags import select_dev_pairs
from relation_fusion.distant.triples import TripleArgument, read_triples

NAMES = {
    "PERSON": ["Mira Holt", "Holt", "Jon Berg", "Ada Lund", "Per Dahl"],
    "ORG": ["Norvex", "Kelda", "University of Oslo"],
    "GPE": ["Oslo", "Bergen", "Paris"],
    "DATE": ["1999"],
}
HEADER = "head,label,tail\n"
FOUNDED = HEADER + "Mira Holt,founded,Norvex\n"


@pytest.fixture(scope="module")
def base():
    nlp = spacy.blank("en")
    patterns = [{"label": label, "pattern": name} for label, names in NAMES.items() for name in names]
    nlp.add_pipe("entity_ruler").add_patterns([*patterns, {"label": "ORG", "pattern": "Vela Labs"}])
    return nlp


@pytest.fixture
def output_directory(tmp_path):
    return tmp_path / "out"


@pytest.fixture
def run_distant(tmp_path, output_directory, base, monkeypatch):
    """Return a function that labels `texts` from `table` and returns the summary."""
    monkeypatch.setattr(run, "load_pipeline", lambda name: base)

    def write_input(name, content):
        (tmp_path / name).write_text(content, encoding="utf-8")
        return tmp_path / name

    def run_distant(table, *texts, aliases=None, source=None, output=output_directory, **options):
        source = source or write_input("texts.jsonl", "".join(json.dumps({"text": text}) + "\n" for text in texts))
        options = {"base": "", "symmetric": (), "negatives": 4, "dev_share": 0} | options
        aliases = aliases and write_input("aliases.csv", "alias,name\n" + aliases)
        return "\n".join(run.label_texts(write_input("facts.csv", table), source, output, aliases=aliases, **options))

    return run_distant


def read_relations(path):
    return [
        (r.text[slice(*r.spans[head][:2])], label, r.text[slice(*r.spans[tail][:2])])
        for r in read_records(path / "train.jsonl" if path.is_dir() else path)
        for head, tail, label in r.relations
    ]


def read_mentions(output_directory):
    records = read_records(output_directory / "train.jsonl")
    return [(r.text[span.start : span.end], span.label, span.kb_id) for r in records for span in r.spans]


def read_json_lines(path):
    return [json.loads(line) for line in path.read_text(encoding="utf-8").splitlines()]


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.csv", "\ufeffKnown facts\r\n\r\nObject;Subject;Predicate\r\n;;\r\n1999;Kelda, Inc;born\r\n"),
        ("a.csv", 'head,relation,tail,source\n"Kelda, Inc",born,1999,a report\n'),
        ("a.tsv", "Source\tTarget\tLabel\nKelda, Inc\t1999\tborn\n"),
        ("a.jsonl", '{"Subject": "Kelda, Inc", "relation": "born", "object": 1999, "head_id": null}\n{}\n'),
    ],
)
def test_table_dialects_yield_same_triple(tmp_path, name, content):
    (tmp_path / name).write_text(content, encoding="utf-8")
    assert [row[:3] for row in read_triples(tmp_path / name)] == [
        (TripleArgument("Kelda, Inc"), "born", TripleArgument("1999"))
    ]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("Mira Holt,founded,Norvex\n", "facts.csv: found no header .* Name the columns head, label and tail"),
        (FOUNDED + "Jon Berg,founded\n", "facts.csv, line 3: the row has 2 cells, not 3"),
        (FOUNDED + "Jon Berg,founded,\n", "facts.csv, line 3: the row has no tail"),
        (FOUNDED + "Jon Berg,founded,Kelda, Inc\n", "line 3: the row has 4 cells"),
        ("head,relation,tail,label\na,b,c,1\n", "line 2: the column 'label' is '1', so 'relation' may be the label"),
        ('{"head": "a", "tail": "b"}', "line 1: there is no 'label' among .* Name the columns head, label and tail"),
        (HEADER, "has no facts"),
    ],
)
def test_invalid_table_error_has_location(run_distant, content, message):
    with pytest.raises(InputError, match=message):
        run_distant(content, "Mira Holt founded Norvex.")


def test_record_is_one_sentence_with_all_mentions_and_labels(run_distant, output_directory, tmp_path):
    (tmp_path / "in.jsonl").write_text('{"id": 7, "text": "It rained.\\n\\nMira Holt ran Norvex in 1999. So."}')
    run_distant(
        "head,label,tail,tail_id\nMira Holt,founded,Norvex,Q1\nmira holt,leads,Norvex,\n", source=tmp_path / "in.jsonl"
    )
    assert read_json_lines(output_directory / "train.jsonl") == [
        {
            "id": 7,
            "text": "Mira Holt ran Norvex in 1999.",
            "spans": [
                {"start": 0, "end": 9, "label": "PERSON", "kb_id": "name:mira holt"},
                {"start": 14, "end": 20, "label": "ORG", "kb_id": "Q1"},
                {"start": 24, "end": 28, "label": "DATE", "kb_id": "DATE:1999"},
            ],
            "relations": [{"head": 0, "tail": 1, "label": "founded"}, {"head": 0, "tail": 1, "label": "leads"}],
            "complete": False,
            "sentences": [0],
            "offset": 12,
        }
    ]


def test_common_words_do_not_match_names(run_distant, output_directory):
    run_distant(
        HEADER + "Apple,in,US\nNorvex,makes,aspirin\n",
        "Jon Berg gave us an apple in the US. Apple pie suits the US.",
        "Apple left the US. Us and Apple. Norvex makes aspirin.",
        negatives=0,
    )
    assert [row["text"] for row in read_json_lines(output_directory / "train.jsonl")] == [
        "Apple left the US.",
        "Norvex makes aspirin.",
    ]


def test_longest_name_matches_and_overrides_sentence_boundary(run_distant, output_directory):
    table = HEADER + "Norvex Marine,in,Oslo\nNorvex Marine,owns,Yahoo! Japan\n"
    run_distant(table, "Norvex Marine's Yahoo! Japan left the University of Oslo for Oslo.", negatives=0)
    assert [name for name, _, _ in read_mentions(output_directory)] == [
        "Norvex Marine",
        "Yahoo! Japan",
        "University of Oslo",
        "Oslo",
    ]
    assert read_relations(output_directory) == [
        ("Norvex Marine", "owns", "Yahoo! Japan"),
        ("Norvex Marine", "in", "Oslo"),
    ]


def test_aliases_and_short_names_share_one_bag(run_distant, output_directory):
    texts = ["Mira Holt spoke. Holt founded NVX.", "Holt founded Norvex.", "Mira Holt left Norvex."]
    summary = run_distant(FOUNDED + "Mira Holt,founded,NVX\n", *texts, aliases="NVX,Norvex\n", negatives=0)
    assert read_relations(output_directory) == [("Holt", "founded", "NVX"), ("Mira Holt", "founded", "Norvex")]
    assert {id for _, _, id in read_mentions(output_directory)} == {"name:mira holt", "name:norvex"}
    assert ["founded", "1", "1", "2"] in [line.split() for line in summary.splitlines()]


def test_ambiguous_name_is_reported_and_never_paired(run_distant, output_directory):
    table = "head,label,tail,tail_id\nNorvex,in,Paris,Q90\nKelda,in,Paris,Q83\n"
    summary = run_distant(
        table, "Norvex is in Paris. Kelda left Paris for Paris, Texas.", aliases='"Paris, Texas",Q83\n'
    )
    assert read_relations(output_directory) == [("Kelda", "in", "Paris, Texas")]
    assert ("Paris", "GPE", None) in read_mentions(output_directory)
    assert "paris: Q83, Q90" in summary
    assert [row["reason"] for row in read_json_lines(output_directory / "unmatched.jsonl")] == ["tail is ambiguous"]


def test_missed_mentions_get_base_pipeline_types(run_distant, output_directory):
    table = (
        "head,label,tail,head_type,tail_type\nMira Holt,likes,Vela Labs,PER,FIRM\nEva Moe,likes,Zorin,PER,DRUG\n"
        "Eva Moe,likes,Quil,,\n"
    )
    summary = run_distant(table, "Mira Holt likes VELA LABS. Eva Moe likes Zorin and Quil. Vela Labs grew.")
    assert [type for _, type, _ in read_mentions(output_directory)] == ["PERSON", "ORG", "PERSON", "DRUG", "ENTITY"]
    assert "never produces DRUG, ENTITY, given to 2" in summary


def test_only_symmetric_label_applies_to_reversed_pair(run_distant, output_directory):
    table, text = HEADER + "Jon Berg,spouse,Ada Lund\n", "Jon Berg wed Ada Lund."
    run_distant(table, text)
    assert read_relations(output_directory) == [("Jon Berg", "spouse", "Ada Lund"), ("Ada Lund", None, "Jon Berg")]
    run_distant(table, text, symmetric=["spouse"])
    assert read_relations(output_directory) == [("Jon Berg", "spouse", "Ada Lund"), ("Ada Lund", "spouse", "Jon Berg")]
    with pytest.raises(InputError, match="--symmetric wife"):
        run_distant(table, text, symmetric=["wife"])


@pytest.mark.parametrize(("negatives", "kept_count"), [(0, 0), (1, 1), (2.5, 2), (3, 3), (9, 4)])
def test_negatives_are_sampled_by_rank(run_distant, output_directory, negatives, kept_count):
    table = FOUNDED + "Jon Berg,founded,Kelda\nPer Dahl,no_relation,Kelda\n"
    ranked_pairs = [("Per Dahl", "Kelda"), ("Jon Berg", "Norvex"), ("Ada Lund", "Norvex"), ("Ada Lund", "Vela Labs")]
    texts = [f"{head} saw {tail} in Oslo." for head, tail in ranked_pairs]
    summary = run_distant(table, "Mira Holt founded Norvex.", *texts, negatives=negatives)
    assert [(head, tail) for head, label, tail in read_relations(output_directory) if label is None] == ranked_pairs[
        :kept_count
    ]
    assert f"NA bags: {kept_count} kept of 4" in summary


def test_unmatched_triples_have_reasons(run_distant, output_directory):
    table = FOUNDED + "Eva Moe,in,Oslo\nKelda,in,Bergen\nNorvex,in,Oslo\nOslo,in,OSLO\n"
    run_distant(table, "Mira Holt founded Norvex. Kelda is in Oslo.")
    assert [(row["row"], row["reason"]) for row in read_json_lines(output_directory / "unmatched.jsonl")] == [
        ("facts.csv, line 3", "head never seen"),
        ("facts.csv, line 4", "tail never seen"),
        ("facts.csv, line 5", "never in one sentence"),
        ("facts.csv, line 6", "head and tail are one entity"),
    ]


def test_facts_of_one_sentence_may_be_in_different_splits(run_distant, output_directory):
    run_distant(HEADER + "Norvex,in,Oslo\nKelda,in,Oslo\n", "Norvex and Kelda are in Oslo.", dev_share=0.1)
    splits = sorted(read_relations(output_directory / name) for name in ("train.jsonl", "dev.jsonl"))
    assert splits == [[("Kelda", "in", "Oslo")], [("Norvex", "in", "Oslo")]]


@settings(derandomize=True, deadline=None, max_examples=60, database=None)
@given(
    st.dictionaries(st.tuples(*[st.sampled_from("abcdef")] * 2), st.sets(st.sampled_from("xyz"), max_size=2)),
    st.floats(0.01, 0.99),
)
def test_splits_are_disjoint_and_both_have_positives(bags, share):
    dev = select_dev_pairs(bags, share)
    train = bags.keys() - dev
    assert dev <= bags.keys()
    assert not set(map(frozenset, dev)) & set(map(frozenset, train))
    assert dev == select_dev_pairs(dict(reversed(bags.items())), share)
    if len({frozenset(pair) for pair in bags if bags[pair]}) > 1:
        assert any(bags[pair] for pair in dev) and any(bags[pair] for pair in train)
    else:
        assert not dev


def test_dev_split_is_stratified_by_label():
    sizes = {"x": 60, "y": 20, "z": 1, "": 100}
    bags = {(f"{name}{n}", "t"): list(name) for name, size in sizes.items() for n in range(size)}
    assert sorted("".join(bags[pair]) for pair in select_dev_pairs(bags, 0.1)) == [""] * 10 + ["x"] * 6 + ["y"] * 2


def test_names_are_paired_only_within_candidate_distance(run_distant):
    table = HEADER + "".join(f"N{n}x,before,N{n + 1}x\n" for n in range(299))
    # Commas are tokens, so each name is within range of the next 50.
    candidates = 2 * sum(300 - step for step in range(1, 51))
    assert f"NA bags: 1,196 kept of {candidates - 299:,}" in run_distant(table, ", ".join(f"N{n}x" for n in range(300)))


def test_failure_preserves_previous_output(run_distant, output_directory, base, monkeypatch, tmp_path):
    run_distant(FOUNDED, "Mira Holt founded Norvex.")
    with pytest.raises(InputError, match=r"(?s)No fact of facts.csv.*tail never seen"):
        run_distant(FOUNDED, "Mira Holt slept.", "", " \n")
    monkeypatch.setattr(base, "max_length", 30)
    with pytest.raises(InputError, match=r"texts.jsonl, line 2: the text has 31 characters"):
        run_distant(FOUNDED, "Mira Holt left Norvex.", "a" * 31)
    assert read_relations(output_directory) == [("Mira Holt", "founded", "Norvex")]
    assert sorted(path.name for path in tmp_path.iterdir()) == ["facts.csv", "out", "texts.jsonl"]


def test_inputs_and_other_data_are_not_overwritten(run_distant, output_directory, tmp_path):
    with pytest.raises(InputError, match="would overwrite the input"):
        run_distant(FOUNDED, "Mira Holt founded Norvex.", output=tmp_path)
    output_directory.mkdir()
    (output_directory / "train.jsonl").write_text("mine")
    with pytest.raises(InputError, match=r"train\.jsonl was not written by `relation-fusion distant`"):
        run_distant(FOUNDED, "Mira Holt founded Norvex.")
    assert (output_directory / "train.jsonl").read_text() == "mine"


@pytest.mark.parametrize(
    ("name", "message"),
    [("train.jsonl", "has changed since"), ("dev.jsonl", "was not written by"), (".notes", "contains other files")],
)
def test_modified_output_requires_overwrite(run_distant, output_directory, name, message):
    run_distant(FOUNDED, "Mira Holt founded Norvex.")
    (output_directory / name).write_text("mine")
    with pytest.raises(InputError, match=f"{message}.*--overwrite"):
        run_distant(FOUNDED, "Mira Holt founded Norvex.")
    assert (output_directory / name).read_text() == "mine"
    run_distant(FOUNDED, "Mira Holt founded Norvex.", overwrite=True)
    assert read_relations(output_directory) == [("Mira Holt", "founded", "Norvex")]
    assert [path.name for path in output_directory.iterdir() if path.read_text() == "mine"] == [".notes"] * (
        name == ".notes"
    )


def test_overwrite_never_replaces_an_input_or_a_file(run_distant, output_directory, tmp_path):
    with pytest.raises(InputError, match="would overwrite the input"):
        run_distant(FOUNDED, "Mira Holt founded Norvex.", output=tmp_path, overwrite=True)
    output_directory.write_text("mine")
    with pytest.raises(InputError, match="is a file"):
        run_distant(FOUNDED, "Mira Holt founded Norvex.", overwrite=True)
    assert output_directory.read_text() == "mine"


def test_command_labels_directory_with_blank_base(tmp_path, output_directory):
    (tmp_path / "texts" / "2020").mkdir(parents=True)
    (tmp_path / "texts" / "2020" / "a.txt").write_text("\ufeffMira Holt founded Norvex.\r\n", encoding="utf-8")
    (tmp_path / "texts" / "logo.png").write_bytes(b"\x89PNG")
    (tmp_path / "facts.csv").write_text(FOUNDED)
    paths = [str(path) for path in (tmp_path / "facts.csv", tmp_path / "texts", output_directory)]
    output_directory.mkdir()
    (output_directory / "train.jsonl").write_text("stale")
    result = CliRunner().invoke(app, ["distant", *paths, "--base", "blank:en", "--overwrite"], catch_exceptions=False)
    assert "1 positive bags, 1 NA bags, 1 sentences" in result.output
    assert [(row["id"], row["text"]) for row in read_json_lines(output_directory / "train.jsonl")] == [
        ("2020/a", "Mira Holt founded Norvex.")
    ]


def test_invalid_rows_and_texts_are_skipped_and_label_variants_merged(run_distant, output_directory):
    table = FOUNDED + "Jon Berg,Founded,Kelda\nAda Lund,founded,\n"
    summary = run_distant(table, None, "Jon Berg founded Kelda.", negatives=0, skip_invalid=True)
    assert read_relations(output_directory) == [("Jon Berg", "founded", "Kelda")]
    assert "2 invalid records or files, skipped" in summary


def test_html_yields_visible_sentence_with_source_offset(run_distant, output_directory):
    run_distant(FOUNDED, "<p>It rained.</p><p><b>Mira</b> Holt founded Nor&#118;ex.</p>")
    [row] = read_json_lines(output_directory / "train.jsonl")
    assert (row["text"], row["offset"]) == ("Mira Holt founded Norvex.", 23)
