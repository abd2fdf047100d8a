"""The component factories. spaCy imports this module for every pipeline, so it imports nothing heavy."""

from collections.abc import Callable
from typing import Any

from spacy.language import Language
from thinc.api import Model

RELATION_FUSION_DEFAULTS: dict[str, Any] = {
    "model": {
        "@architectures": "relation_fusion.Fusion.v1",
        "tok2vec": {"@architectures": "relation_fusion.ForkedTransformer.v1"},
    },
    "candidates": {"@misc": "relation_fusion.sentence_pairs.v1"},
    "spans_key": None,
    "filter_types": True,
    "type_map": {},
    "symmetric": [],
    "threshold": 0.5,
    "scorer": {"@scorers": "relation_fusion.relation_scorer.v1"},
}


@Language.factory(
    "relation_fusion",
    default_config=RELATION_FUSION_DEFAULTS,
    assigns=["doc._.relations"],
    requires=["doc.ents"],
    default_score_weights={
        "rel_micro_f": 1.0,
        "rel_micro_p": 0.0,
        "rel_micro_r": 0.0,
        "rel_macro_f": 0.0,
        "rel_typed_f": 0.0,
        "rel_per_type": None,
    },
)
def make_relation_fusion(
    nlp: Language,
    name: str,
    model: Model,
    candidates: Callable,
    spans_key: str | None,
    filter_types: bool,
    type_map: dict[str, str | None],
    symmetric: list[str],
    threshold: float,
    scorer: Callable | None,
) -> Any:
    from ..models.pair_model import JOINT_MODEL
    from .joint import JointRelationFusion
    from .relation_fusion import RelationFusion

    return (JointRelationFusion if model.name == JOINT_MODEL else RelationFusion)(
        nlp,
        model,
        name,
        candidates=candidates,
        spans_key=spans_key,
        filter_types=filter_types,
        type_map=type_map,
        symmetric=symmetric,
        threshold=threshold,
        scorer=scorer,
    )


ATFE_BAG_DEFAULTS: dict[str, Any] = {
    **RELATION_FUSION_DEFAULTS,
    "model": {
        "@architectures": "relation_fusion.Bag.v1",
        "encoder": {"@architectures": "relation_fusion.ATFE.v1"},
    },
    "max_evidence": 5,
    "negative_rate": 1.0,
    "resolver": {"@misc": "relation_fusion.name_resolver.v1"},
    "scorer": {"@scorers": "relation_fusion.fact_scorer.v1"},
}


@Language.factory(
    "atfe_bag",
    default_config=ATFE_BAG_DEFAULTS,
    assigns=["doc._.facts"],
    requires=["doc.ents"],
    default_score_weights={"fact_auc": 1.0, "fact_f": 0.0, "fact_p": 0.0, "fact_r": 0.0},
)
def make_atfe_bag(
    nlp: Language,
    name: str,
    model: Model,
    candidates: Callable,
    spans_key: str | None,
    filter_types: bool,
    type_map: dict[str, str | None],
    symmetric: list[str],
    threshold: float,
    scorer: Callable | None,
    max_evidence: int,
    negative_rate: float,
    resolver: Callable,
) -> Any:
    from ..models.bag import SHARED_BAG_MODEL
    from .atfe_bag import AtfeBag
    from .shared_bag import SharedAtfeBag

    return (SharedAtfeBag if model.name == SHARED_BAG_MODEL else AtfeBag)(
        nlp,
        model,
        name,
        candidates=candidates,
        spans_key=spans_key,
        filter_types=filter_types,
        type_map=type_map,
        symmetric=symmetric,
        threshold=threshold,
        scorer=scorer,
        max_evidence=max_evidence,
        negative_rate=negative_rate,
        resolver=resolver,
    )


@Language.factory(
    "relation_fusion_ner",
    default_config={
        "model": {
            "@architectures": "spacy.Tagger.v2",
            "normalize": True,
            "tok2vec": {"@architectures": "relation_fusion.TokenTransformer.v1"},
        }
    },
    assigns=["doc.ents", "token.ent_iob", "token.ent_type"],
    default_score_weights={"ents_f": 1.0, "ents_p": 0.0, "ents_r": 0.0, "ents_per_type": None},
)
def make_entity_tagger(nlp: Language, name: str, model: Model) -> Any:
    from .entity_tagger import EntityTagger

    return EntityTagger(nlp, model, name)


@Language.factory(
    "relation_fusion_entities",
    default_config={
        "weights_from": "relation_fusion",
        "evidence": None,
        "keep_evidence": False,
        "threshold": 0.5,
        "skip_plain_sentences": False,
    },
    assigns=["doc.ents", "doc.spans", "token.ent_iob", "token.ent_type"],
    default_score_weights={"ents_f": 1.0, "ents_p": 0.0, "ents_r": 0.0, "ents_per_type": None},
)
def make_entity_recognizer(
    nlp: Language,
    name: str,
    weights_from: str,
    evidence: str | None,
    keep_evidence: bool,
    threshold: float,
    skip_plain_sentences: bool,
) -> Any:
    from .entity_recognizer import EntityRecognizer

    return EntityRecognizer(
        nlp,
        name,
        source=weights_from,
        evidence=evidence,
        keep_evidence=keep_evidence,
        threshold=threshold,
        skip_plain_sentences=skip_plain_sentences,
    )


@Language.factory(
    "relation_fusion_coref",
    default_config={"model": {"@architectures": "relation_fusion.CorefRules.v1"}, "threshold": 0.4},
    assigns=["doc.spans"],
    requires=["doc.ents", "token.dep", "token.head"],
    default_score_weights={"coref_f": 1.0, "coref_p": 0.0, "coref_r": 0.0},
)
def make_coreference_resolver(nlp: Language, name: str, model: Model, threshold: float) -> Any:
    from .coreference import CoreferenceResolver

    return CoreferenceResolver(nlp, model, name, threshold=threshold)


@Language.factory(
    "relation_fusion_zero_shot",
    default_config={
        **{key: RELATION_FUSION_DEFAULTS[key] for key in ("candidates", "spans_key", "type_map", "scorer")},
        "threshold": 0.3,
        "schema": None,
        "model": "MoritzLaurer/deberta-v3-base-zeroshot-v2.0",
        "precision": "int8",
        "cache": True,
    },
    assigns=["doc._.relations"],
    requires=["doc.ents"],
)
def make_zero_shot(
    nlp: Language,
    name: str,
    schema: str | dict[str, Any] | None,
    model: str,
    precision: Any,
    cache: bool,
    candidates: Callable,
    spans_key: str | None,
    type_map: dict[str, str | None],
    threshold: float,
    scorer: Callable | None,
) -> Any:
    from ..models.entailment import EntailmentModel
    from .zero_shot import ZeroShotRelations

    return ZeroShotRelations(
        nlp,
        EntailmentModel(model, precision, use_cache=cache),
        name,
        schema=schema,
        candidates=candidates,
        spans_key=spans_key,
        type_map=type_map,
        threshold=threshold,
        scorer=scorer,
    )
