"""What users saved with a released version opens and gives its recorded results."""

from pathlib import Path
from zipfile import ZipFile

import pytest
import spacy
import srsly
from spacy.tokens import Doc

from relation_fusion import read_docs
from relation_fusion.data.documents import make_record
from relation_fusion.formats.jsonl import to_json
from relation_fusion.schema.clusters import get_clusters

SAVED = Path(__file__).parents[1] / "saved"


@pytest.fixture(params=sorted(SAVED.glob("*.zip")), ids=lambda path: path.stem)
def sample(request, tmp_path):
    ZipFile(request.param).extractall(tmp_path)
    return tmp_path


def test_saved_pipeline_gives_its_recorded_results(sample):
    recorded = srsly.read_json(sample / "answers.json")
    doc = spacy.load(sample / "pipeline")(recorded["text"])
    relations = {f"{head} {label} {tail}": score for head, label, tail, score in doc._.relations}
    facts = {f"{head.id} {label} {tail.id}": score for head, label, tail, score, _ in doc._.facts}
    assert relations == pytest.approx(recorded["relations"], abs=1e-4)
    assert facts == pytest.approx(recorded["facts"], abs=1e-4)


def test_saved_corpus_holds_its_records(sample):
    records = [to_json(make_record(doc, "")) for doc in read_docs(sample / "corpus.spacy")]
    assert records == list(srsly.read_jsonl(sample / "corpus.jsonl"))


@pytest.mark.parametrize("architecture", ["CorefRules", "CorefHead"])
def test_saved_coreference_component_gives_its_recorded_links(architecture, tmp_path):
    ZipFile(SAVED / "format-1-joint.zip").extractall(tmp_path)
    nlp, directory = spacy.load(tmp_path / "pipeline"), SAVED / "coreference"
    config = {"model": {"@architectures": f"relation_fusion.{architecture}.v1"}}
    pipe = nlp.add_pipe("relation_fusion_coref", config=config).from_disk(directory / architecture, exclude=["vocab"])
    doc = pipe(Doc(nlp.vocab).from_json(srsly.read_json(directory / "doc.json")))
    scores = {f"{cluster[0].span} {span.start}": score for cluster in get_clusters(doc) for span, score in cluster}
    assert scores == pytest.approx(srsly.read_json(directory / "answers.json")[architecture], abs=1e-4)
