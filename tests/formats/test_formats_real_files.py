"""Real exports and corpora, against the counts that are published with them."""

from pathlib import Path

import pytest

from format_samples import read_annotations

SHARED = Path(__file__).parents[3] / "shared"

pytestmark = pytest.mark.skipif(not SHARED.is_dir(), reason=f"the real files are not at {SHARED}")


@pytest.mark.parametrize(
    ("name", "record_count", "relation_count"),
    [
        ("formats/prodigy", 149, 267),
        ("formats/brat/materials", 10, 1034 + 277),
        ("formats/brat/tutorial", 1, 2 + 4),
        ("formats/doccano", 1, 3),
        ("formats/ubiai", 22, 95),
        ("formats/webanno", 3, 107),
        ("formats/dygie", 50, 455),
        ("formats/tacred", 60, 60),
        ("data/semeval/TEST_FILE_FULL.TXT", 2717, 2 * 2717),
        ("data/conll04", 922 + 231 + 288, 1283 + 343 + 422),
        ("data/scierc", 1861 + 275 + 551, 3219 + 455 + 974),
    ],
)
def test_counts_match_published_counts(name, record_count, relation_count):
    """brat's counts are its relations and the distinct arguments of its events."""
    actual, _ = read_annotations(SHARED / name)
    assert (len(actual), sum(len(record.relations) for record in actual)) == (record_count, relation_count)


def test_prodigy_negatives_and_brat_spans_are_counted():
    assert read_annotations(SHARED / "formats/prodigy")[1] == {
        "relations labelled 'No-rel', read as known negatives": 34
    }
    assert sum(len(record.spans) for record in read_annotations(SHARED / "formats/brat")[0]) == 1402 + 7


def test_label_studio_accounts_for_every_relation():
    records, diagnostics = read_annotations(SHARED / "formats/label-studio")
    kept_count = (
        sum(len(r.relations) for r in records) - diagnostics["relations with several labels, kept once for each"]
    )
    assert (len(records), kept_count + diagnostics["relations to a missing span, skipped"]) == (100, 152)


@pytest.mark.parametrize(
    ("name", "row_count", "bag_count"), [("gids/dev.tsv", 1864, 1082), ("nyt10-sample/test.txt", 9703, 4888)]
)
def test_bag_counts_match_published_counts(name, row_count, bag_count):
    records, _ = read_annotations(SHARED / "data" / name)
    assert (len(records), len({tuple(span.kb_id for span in record.spans) for record in records})) == (
        row_count,
        bag_count,
    )


def test_docred_relations_have_names():
    records, _ = read_annotations(SHARED / "data/re-docred/dev_revised.json")
    labels = {relation.label for record in records for relation in record.relations}
    assert (len(records), len(labels)) == (500, 95)
    assert "country of citizenship" in labels


@pytest.mark.parametrize("patch", ["revisited_test_patch.json", "re-tacred_test_id2label.json"])
def test_tacred_patches_account_for_every_instance(patch):
    directory = SHARED / "formats/tacred"
    records, diagnostics = read_annotations(directory / "test.json", patch=directory / patch)
    assert len(records) + diagnostics["instances that the Re-TACRED patch does not list, skipped"] == 20
    assert diagnostics["relations relabelled by the patch"]
