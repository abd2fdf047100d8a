"""Facts as plain values."""

import json

from relation_fusion import Entity, Evidence, Fact
from relation_fusion.schema.facts import AntecedentSentence


def test_fact_to_dict_round_trips_through_json():
    antecedent = AntecedentSentence("Mira ran.", 0, 0, 4)
    evidence = Evidence(7, "She founded Norvex.", 10, (10, 13), (22, 28), 1.0, 0.8, antecedent)
    fact = Fact(Entity("Q42", "Mira", "PERSON"), "founded", Entity("ORG:norvex", "Norvex", "ORG"), 0.9, [evidence])
    offsets = {"sentence_start": 10, "head": [10, 13], "tail": [22, 28]}
    head_antecedent = {"sentence": "Mira ran.", "sentence_start": 0, "start": 0, "end": 4}
    links = {"link_score": 0.8, "head_antecedent": head_antecedent, "tail_antecedent": None}
    expected = {
        "head": {"id": "Q42", "name": "Mira", "type": "PERSON"},
        "label": "founded",
        "tail": {"id": "ORG:norvex", "name": "Norvex", "type": "ORG"},
        "score": 0.9,
        "evidence": [{"doc_id": 7, "sentence": "She founded Norvex.", **offsets, "weight": 1.0, **links}],
    }
    assert fact.to_dict() == json.loads(json.dumps(fact.to_dict())) == expected
