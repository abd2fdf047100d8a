"""A toy language, tiny random encoders, and a short training loop. Nothing here downloads anything."""

import random
import re
from pathlib import Path

import pytest
import spacy
import transformers
from spacy.training import Example
from spacy.util import fix_random_seed
from tokenizers import Tokenizer, models, pre_tokenizers, trainers

from relation_fusion import Relation

PEOPLE = ["Mira", "Omar", "Lena", "Kofi", "Ines", "Ravi"]
FIRMS = ["Norvex", "Altair", "Brill", "Corda", "Dunmo", "Elko"]
PATTERNS = [
    *({"label": "PERSON", "pattern": name} for name in PEOPLE),
    *({"label": "ORG", "pattern": name} for name in FIRMS),
    {"label": "DATE", "pattern": "Monday"},
]
# Relations are given by the positions of their mentions.
SHAPES = [
    ("{p} founded {o}.", [(0, "founded", 1)]),
    ("{p} and {q} founded {o}.", [(0, "founded", 2), (1, "founded", 2)]),
    ("{o} employs {p}.", [(1, "works_for", 0)]),
    ("{p} married {q} on Monday.", [(0, "spouse_of", 1)]),
    ("{p} visited {o}.", []),
    ("{p} met {q}.", []),
]
SPECIAL = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", "</s>"]
needs_english = pytest.mark.skipif(not spacy.util.is_package("en_core_web_sm"), reason="en_core_web_sm is missing")


def get_shared_path(name):
    path = Path(__file__).parents[3] / "shared" / name
    if not path.exists():
        pytest.skip(f"the public data {name} is not beside the checkout")
    return path


def generate_sentences(count, seed=0):
    generator = random.Random(seed)
    for index in range(count):
        shape, relations = SHAPES[index % len(SHAPES)]
        p, q = generator.sample(PEOPLE, 2)
        yield shape.format(p=p, q=q, o=generator.choice(FIRMS)), relations


def generate_records(count, seed=0):
    labels = {pattern["pattern"]: pattern["label"] for pattern in PATTERNS}
    for number, (text, relations) in enumerate(generate_sentences(count, seed)):
        names = re.finditer("|".join(labels), text)
        yield {
            "id": f"t{number}",
            "text": text,
            "spans": [{"start": name.start(), "end": name.end(), "label": labels[name[0]]} for name in names],
            "relations": [{"head": head, "tail": tail, "label": label} for head, label, tail in relations],
        }


def save_tiny_encoder(directory, family="bert", layers=2, width=32):
    tokenizer = Tokenizer(models.BPE(unk_token="[UNK]"))
    tokenizer.pre_tokenizer = pre_tokenizers.ByteLevel(add_prefix_space=True)
    trainer = trainers.BpeTrainer(
        special_tokens=SPECIAL, initial_alphabet=pre_tokenizers.ByteLevel.alphabet(), show_progress=False
    )
    tokenizer.train_from_iterator([text for text, _ in generate_sentences(200)], trainer)
    tokenizer.enable_truncation(8)  # Published tokenizers come with settings like this one.
    names = dict(zip(["pad_token", "unk_token", "cls_token", "sep_token", "mask_token"], SPECIAL, strict=False))
    transformers.PreTrainedTokenizerFast(tokenizer_object=tokenizer, **names).save_pretrained(directory)
    sizes = {"hidden_size": width, "num_hidden_layers": layers, "num_attention_heads": 2}
    sizes |= {"hidden_dim" if family == "distilbert" else "intermediate_size": 2 * width}
    if family == "modernbert":
        sizes |= {"local_attention": 8, "bos_token_id": 2, "cls_token_id": 2, "eos_token_id": 3, "sep_token_id": 3}
    if family == "electra":
        sizes |= {"embedding_size": width // 2}
    if family == "deberta-v2":  # The settings of DeBERTa-v3.
        sizes |= {"relative_attention": True, "share_att_key": True, "position_biased_input": False}
        sizes |= {"position_buckets": 8, "pos_att_type": ["p2c", "c2p"], "norm_rel_ebd": "layer_norm"}
    config = transformers.AutoConfig.for_model(
        family,
        vocab_size=tokenizer.get_vocab_size(),
        pad_token_id=int(family == "mpnet"),
        max_position_embeddings=66,
        **sizes,
    )
    fix_random_seed(0)
    transformers.AutoModel.from_config(config).save_pretrained(directory)
    return str(directory)


def create_fusion_config(encoder, tok2vec=None, **settings):
    transformer = {"@architectures": "relation_fusion.ForkedTransformer.v1", "name": encoder, "forked_layers": 2}
    return {
        "@architectures": "relation_fusion.Fusion.v1",
        "tok2vec": {**transformer, "rate_scale": 1.0, "train_embeddings": True, **(tok2vec or {})},
        "precision": "float32",
        **settings,
    }


def create_ruler_pipeline(patterns=PATTERNS):
    """A pipeline that finds the toy entities."""
    nlp = spacy.blank("en")
    nlp.add_pipe("entity_ruler").add_patterns(patterns)
    return nlp


def create_example(nlp, text, relations):
    doc = nlp.get_pipe("entity_ruler")(nlp.make_doc(text))
    doc._.relations = [Relation(doc.ents[head], label, doc.ents[tail]) for head, label, tail in relations]
    return Example(nlp.make_doc(text), doc)


def fit_pipeline(nlp, examples, steps=150, batch=12, rate=0.003):
    fix_random_seed(0)
    with nlp.select_pipes(disable=[name for name in nlp.pipe_names if name.endswith("ruler")]):
        optimizer = nlp.initialize(lambda: examples)
        for step in range(steps):
            optimizer.learn_rate = rate * min(1.0, 2 - 2 * step / steps)
            nlp.update(random.sample(examples, min(batch, len(examples))), sgd=optimizer)
    return nlp


def train_toy_pipeline(config, sentences=None, component="relation_fusion", **schedule):
    nlp = create_ruler_pipeline()
    nlp.add_pipe(component, config=config)
    return fit_pipeline(
        nlp, [create_example(nlp, *sentence) for sentence in sentences or generate_sentences(120)], **schedule
    )


def get_triples(doc):
    return [(relation.head.text, relation.label, relation.tail.text) for relation in doc._.relations]


def get_outputs(nlp, docs, component="relation_fusion"):
    """The model's rows for each Doc, before any threshold."""
    return [rows for _, rows in nlp.get_pipe(component).predict(docs)]
