title: relation-fusion
description: >-
  Trains, scores and packages relation extractors. `all` builds the starter pipeline; the other workflows
  train on public corpora. Set a variable like this: spacy project run conll04 . --vars.gpu 0

# weasel splits each command at white space, and on Windows it passes quotes on literally. So no command has quotes,
# and a variable's value must not contain a space. docs/benchmarks.md has the workarounds.
vars:
  gpu: -1  # The GPU's index, or -1 for the CPU.
  data: assets  # A directory with a subdirectory for each corpus. Missing files are downloaded.
  seed: 0
  encoder: sentence-transformers/all-MiniLM-L6-v2
  vectors: en_core_web_lg  # For ATFE: a pipeline with word vectors, or a word2vec or GloVe file.
  teacher_epochs: 1  # For `web-distilled`. An epoch takes an hour on two cores.
  flair: flair/bin/python  # For `speed`: the interpreter of an environment that has Flair.
  tacred_encoder: SpanBERT/spanbert-large-cased

directories: [assets, corpus, training, metrics, packages]

workflows:
  all: [convert, train, evaluate, package, install, demo]
  web: [web-convert, web-train, web-evaluate, web-install]
  web-distilled: [web-convert, web-teacher, web-distilled-train, web-distilled-evaluate, web-install]
  web-small: [web-convert, web-train, web-small-train, web-small-evaluate, web-install]
  starter-on-conll04: [convert, train, conll04-fetch, starter-score]
  semeval: [semeval-convert, semeval-train, semeval-evaluate]
  conll04: [conll04-fetch, conll04-convert, conll04-train, conll04-evaluate]
  conll04-raw: [conll04-fetch, conll04-convert, conll04-raw-score]
  conll04-distilled: [conll04-fetch, conll04-convert, wikinews-convert, conll04-distilled-score]
  conll04-small: [conll04-fetch, conll04-convert, conll04-raw-score, wikinews-convert, conll04-small-score]
  conll04-corrections: [conll04-fetch, conll04-convert, conll04-student-train, conll04-corrections-score]
  scierc: [scierc-convert, scierc-train, scierc-evaluate]
  scierc-raw: [scierc-convert, scierc-raw-score]
  coref: [convert, train, coref-convert, coref-train, coref-evaluate]
  tacred: [tacred-convert, tacred-train, tacred-evaluate]
  tacred-revisited: [tacred-revisited-convert, tacred-revisited-train, tacred-revisited-evaluate]
  re-tacred: [re-tacred-convert, re-tacred-train, re-tacred-evaluate]
  gids: [gids-convert, gids-compare]
  nyt10: [nyt10-convert, nyt10-train, nyt10-evaluate]
  wiki: [wiki-convert, wiki-train, wiki-evaluate, wiki-package]
  semeval-paper: [semeval-convert, semeval-paper-train, semeval-paper-evaluate]
  ablate: [semeval-convert, conll04-fetch, conll04-convert, semeval-ablate, conll04-ablate]
  speed: [convert, train, conll04-fetch, conll04-convert, conll04-train, conll04-raw-score, semeval-convert, semeval-train, gids-convert, nyt10-convert, speed-train, speed-measure]

commands:
  - name: convert
    help: Parse the starter corpus.
    script:
      - python -m relation_fusion convert corpus/train.jsonl corpus/starter/train.spacy
      - python -m relation_fusion convert corpus/dev.jsonl corpus/starter/dev.spacy
    deps: [corpus/train.jsonl, corpus/dev.jsonl]
    outputs: [corpus/starter/train.spacy, corpus/starter/dev.spacy]

  - name: train
    help: Train the joint model on top of en_core_web_sm, for entities, relations and facts.
    script:
      - >-
        python -m relation_fusion train corpus/starter/train.spacy --dev corpus/starter/dev.spacy
        --output training/starter --component both --ner --symmetric spouse_of --encoder ${vars.encoder} --epochs 4
        --set components.relation_fusion.model.window=64 --set components.ner.skip_plain_sentences=true
        --gpu-id ${vars.gpu} --set system.seed=${vars.seed} --set components.relation_fusion.model.type_noise=0.15
    deps: [corpus/starter/train.spacy, corpus/starter/dev.spacy]
    outputs: [training/starter]

  - name: evaluate
    help: Score the relations from raw text on the development data.
    script:
      - >-
        python -m relation_fusion evaluate training/starter corpus/starter/dev.spacy --entities predicted
        --output metrics/starter --gpu-id ${vars.gpu}
    deps: [training/starter]
    outputs: [metrics/starter/metrics.json]

  - name: package
    help: Build the pipeline's wheel, with the wheel of relation-fusion beside it.
    script:
      - python -m spacy package training/starter packages --meta-path corpus/meta.json --build none --force
      - >-
        python -m pip wheel . packages/en_relations_starter-0.1.0 --no-deps --no-build-isolation
        --wheel-dir packages --quiet

  - name: install
    help: Install en_relations_starter.
    script:
      - python -m pip install packages/en_relations_starter-0.1.0-py3-none-any.whl --no-deps --force-reinstall

  - name: demo
    help: Print the relations and facts of a sample text.
    script:
      - python scripts/demo.py

  - name: web-convert
    help: Fetch KnowledgeNet, CORE, Re-DocRED and Wikinews, and merge them with the model-labelled data.
    script:
      - python scripts/get_pipeline.py en_core_web_lg
      - python scripts/convert_web.py ${vars.data} corpus/web
    deps: [corpus/train.jsonl, corpus/labels-news-train.jsonl, corpus/labels-knowledge-net.jsonl, corpus/labels-core.jsonl]
    outputs: [corpus/web]

  - name: web-train
    help: Train the joint model on 26 relations. This can be resumed.
    script:
      - >-
        python -m relation_fusion train corpus/web/train.jsonl --dev corpus/web/dev.jsonl --output training/web
        --component both --ner --symmetric spouse_of --symmetric competitor_of --symmetric collaborates_with
        --symmetric merged_with --encoder ${vars.encoder} --epochs 3 --gpu-id ${vars.gpu}
        --set system.seed=${vars.seed} --set components.relation_fusion.model.window=128
        --set components.relation_fusion.model.type_noise=0.1 --set components.ner.skip_plain_sentences=true
    deps: [corpus/web]
    outputs: [training/web]

  - name: web-evaluate
    help: Score it on news, KnowledgeNet, CORE and CoNLL04, and write the package's source with those scores.
    script:
      - python scripts/score_web.py training/web ${vars.data} metrics/web --gpu-id ${vars.gpu}
      - python -m spacy package training/web packages --meta-path metrics/web/meta.json --build none --force

  - name: web-teacher
    help: Train a RoBERTa-base teacher. This can be resumed.
    script:
      - >-
        python -m relation_fusion train corpus/web/train.jsonl --dev corpus/web/dev.jsonl --output training/web-teacher
        --ner --symmetric spouse_of --symmetric competitor_of --symmetric collaborates_with --symmetric merged_with
        --preset accurate --epochs ${vars.teacher_epochs} --gpu-id ${vars.gpu} --set system.seed=${vars.seed}
        --set components.relation_fusion.model.precision=int8 --set training.eval_frequency=1100
    deps: [corpus/web]
    outputs: [training/web-teacher]

  - name: web-distilled-train
    help: Train the student on the same data, and on the teacher's labels for Wikinews. This can be resumed.
    script:
      - >-
        python -m relation_fusion train corpus/web/train.jsonl --dev corpus/web/dev.jsonl --output training/web-distilled
        --component both --ner --symmetric spouse_of --symmetric competitor_of --symmetric collaborates_with
        --symmetric merged_with --encoder ${vars.encoder} --epochs 1.6 --gpu-id ${vars.gpu}
        --set system.seed=${vars.seed} --set components.relation_fusion.model.window=128
        --set components.relation_fusion.model.type_noise=0.1 --teacher training/web-teacher
        --texts corpus/web/texts.jsonl --set components.ner.skip_plain_sentences=true
    deps: [corpus/web, training/web-teacher]
    outputs: [training/web-distilled]

  - name: web-distilled-evaluate
    help: Score the student, and write the package's source with those scores.
    script:
      - python scripts/score_web.py training/web-distilled ${vars.data} metrics/web-distilled --gpu-id ${vars.gpu}
      - python -m spacy package training/web-distilled packages --meta-path metrics/web-distilled/meta.json --build none --force

  - name: web-small-train
    help: Distill the web model into three of its own layers. This can be resumed.
    script:
      - >-
        python -m relation_fusion train corpus/web/train.jsonl --dev corpus/web/dev.jsonl --output training/web-small
        --component both --ner --symmetric spouse_of --symmetric competitor_of --symmetric collaborates_with
        --symmetric merged_with --base training/web --replace-labels --teacher training/web
        --texts corpus/web/texts.jsonl --epochs 1.5 --gpu-id ${vars.gpu} --set system.seed=${vars.seed}
        --set components.relation_fusion.model.tok2vec.layers=3 --set components.relation_fusion.model.window=128
        --set components.relation_fusion.model.type_noise=0.1 --set components.ner.skip_plain_sentences=true
    deps: [corpus/web, training/web]
    outputs: [training/web-small]

  - name: web-small-evaluate
    help: Score the three-layer model, and write the package's source with those scores.
    script:
      - python scripts/score_web.py training/web-small ${vars.data} metrics/web-small --gpu-id ${vars.gpu}
      - python -m spacy package training/web-small packages --meta-path metrics/web-small/meta.json --build none --force

  - name: web-install
    help: Build the wheel of en_relations_web, with the wheel of relation-fusion beside it, and install it.
    script:
      - >-
        python -m pip wheel . packages/en_relations_web-0.1.0 --no-deps --no-build-isolation
        --wheel-dir packages --quiet
      - python -m pip install packages/en_relations_web-0.1.0-py3-none-any.whl --no-deps --force-reinstall

  - name: coref-convert
    help: Fetch and parse GAP's development file and GUM's news and biographies.
    script:
      - python scripts/fetch.py gap ${vars.data}
      - python scripts/fetch.py gum ${vars.data}
      - python -m relation_fusion convert assets/gap/gap-development.tsv corpus/coref/gap.spacy
      - python -m relation_fusion convert assets/gum/train corpus/coref/gum.spacy
      - python -m relation_fusion convert corpus/train.jsonl corpus/coref/starter.spacy

  - name: coref-train
    help: Train the coreference head over the starter's encoder.
    script:
      - >-
        python -m relation_fusion train corpus/coref --base training/starter --component relation_fusion_coref
        --output training/coref --gpu-id ${vars.gpu} --set system.seed=${vars.seed}

  - name: coref-evaluate
    help: Score the starter's rules, then the head, on GAP's validation file and GUM's development documents.
    script:
      - python scripts/score_coreference.py training/starter assets/gap/gap-validation.tsv assets/gum/dev
      - python scripts/score_coreference.py training/coref assets/gap/gap-validation.tsv assets/gum/dev

  - name: starter-score
    help: Score the starter pipeline on the four relations that it shares with CoNLL04.
    script:
      - python scripts/starter_on_conll04.py assets/conll04/conll04_test.json

  - name: semeval-convert
    help: Fetch and parse SemEval-2010 Task 8, holding out a sixteenth of its training set.
    script:
      - python scripts/fetch.py semeval ${vars.data}
      - >-
        python -m relation_fusion convert assets/semeval/TRAIN_FILE.TXT corpus/semeval/train.spacy
        --dev corpus/semeval/dev.spacy --dev-every 16
      - python -m relation_fusion convert assets/semeval/TEST_FILE_FULL.TXT corpus/semeval/test.spacy

  - name: semeval-train
    help: Train for five epochs.
    script:
      - >-
        python -m spacy train configs/benchmarks/semeval.cfg --output training/semeval
        --paths.train corpus/semeval/train.spacy --paths.dev corpus/semeval/dev.spacy --gpu-id ${vars.gpu}
        --system.seed ${vars.seed} --components.relation_fusion.model.tok2vec.name ${vars.encoder}

  - name: semeval-evaluate
    help: Score the test set. macro_f1 is the official metric.
    script:
      - >-
        python -m relation_fusion evaluate training/semeval/model-best corpus/semeval/test.spacy
        --dev corpus/semeval/dev.spacy --output metrics/semeval --gpu-id ${vars.gpu}

  - name: semeval-paper-train
    help: Train with the fusion paper's settings and BERT-base.
    script:
      - >-
        python -m spacy train configs/benchmarks/semeval-paper.cfg --output training/semeval-paper
        --paths.train corpus/semeval/train.spacy --paths.dev corpus/semeval/dev.spacy --gpu-id ${vars.gpu}
        --system.seed ${vars.seed}

  - name: semeval-paper-evaluate
    help: Score the test set. macro_f1 is the official metric.
    script:
      - >-
        python -m relation_fusion evaluate training/semeval-paper/model-best corpus/semeval/test.spacy
        --dev corpus/semeval/dev.spacy --output metrics/semeval-paper --gpu-id ${vars.gpu}

  - name: semeval-ablate
    help: Train the fusion paper's twelve variants and the default model for one epoch, with two seeds. Resumable.
    script:
      - >-
        python scripts/ablate.py configs/benchmarks/semeval-ablate.cfg corpus/semeval training/ablate/semeval
        metrics/ablate/semeval --metric macro_f1 --encoder ${vars.encoder} --gpu-id ${vars.gpu}

  - name: conll04-ablate
    help: Train the same variants on CoNLL04 for three epochs. Resumable.
    script:
      - >-
        python scripts/ablate.py configs/benchmarks/conll04-ablate.cfg corpus/conll04 training/ablate/conll04
        metrics/ablate/conll04 --encoder ${vars.encoder} --gpu-id ${vars.gpu}

  - name: conll04-fetch
    help: Fetch CoNLL04.
    script:
      - python scripts/fetch.py conll04 ${vars.data}

  - name: conll04-convert
    help: Parse CoNLL04.
    script:
      - python -m relation_fusion convert assets/conll04/conll04_train.json corpus/conll04/train.spacy
      - python -m relation_fusion convert assets/conll04/conll04_dev.json corpus/conll04/dev.spacy
      - python -m relation_fusion convert assets/conll04/conll04_test.json corpus/conll04/test.spacy

  - name: conll04-train
    help: Train for ten epochs.
    script:
      - >-
        python -m spacy train configs/benchmarks/conll04.cfg --output training/conll04
        --paths.train corpus/conll04/train.spacy --paths.dev corpus/conll04/dev.spacy --gpu-id ${vars.gpu}
        --system.seed ${vars.seed} --components.relation_fusion.model.tok2vec.name ${vars.encoder}

  - name: conll04-evaluate
    help: Score the test set with gold entities.
    script:
      - >-
        python -m relation_fusion evaluate training/conll04/model-best corpus/conll04/test.spacy
        --dev corpus/conll04/dev.spacy --output metrics/conll04 --gpu-id ${vars.gpu}

  - name: conll04-student-train
    help: Train from a schema and the training set's texts, with no relation labels.
    script:
      - >-
        python -m relation_fusion train corpus/conll04/train.spacy --schema configs/benchmarks/conll04-schema.yml
        --budget 3000 --output training/conll04-student --gpu-id ${vars.gpu} --set system.seed=${vars.seed}
        --set components.relation_fusion.type_map.PERSON=Peop --set components.relation_fusion.type_map.ORG=Org
        --set components.relation_fusion.type_map.GPE=Loc --set components.relation_fusion.type_map.LOC=Loc

  - name: conll04-corrections-score
    help: Continue that student on 50, 100 and 200 gold sentences, chosen by `label --limit` or at random.
    script:
      - >-
        python scripts/simulate_corrections.py training/conll04-student corpus/conll04 metrics/conll04-corrections
        --seeds 1 --epochs 4 --gpu-id ${vars.gpu}

  - name: conll04-raw-score
    help: Train the joint model with the defaults, and score the test set from raw text.
    script:
      - >-
        python -m relation_fusion train corpus/conll04/train.spacy --dev corpus/conll04/dev.spacy
        --output training/conll04-raw --encoder ${vars.encoder} --gpu-id ${vars.gpu} --set system.seed=${vars.seed}
      - >-
        python -m relation_fusion evaluate training/conll04-raw corpus/conll04/test.spacy --entities predicted
        --output metrics/conll04-raw --gpu-id ${vars.gpu}

  - name: wikinews-convert
    help: Fetch Wikinews, and take 1,500 articles as unlabelled text.
    script:
      - python scripts/fetch.py wikinews ${vars.data}
      - python scripts/convert_wikinews.py assets/wikinews corpus/wikinews/texts.jsonl --file-count 6

  - name: conll04-distilled-score
    help: Train a RoBERTa-base teacher and its student, and score the test set from raw text. This can be resumed.
    script:
      - >-
        python -m relation_fusion train corpus/conll04/train.spacy --dev corpus/conll04/dev.spacy --preset distilled
        --texts corpus/wikinews/texts.jsonl --output training/conll04-distilled --encoder ${vars.encoder}
        --gpu-id ${vars.gpu} --set system.seed=${vars.seed}
      - >-
        python -m relation_fusion evaluate training/conll04-distilled corpus/conll04/test.spacy --entities predicted
        --output metrics/conll04-distilled --gpu-id ${vars.gpu}

  - name: conll04-small-score
    help: Distill the default model into three of its own layers, and score the test set. This can be resumed.
    script:
      - >-
        python -m relation_fusion train corpus/conll04/train.spacy --dev corpus/conll04/dev.spacy
        --base training/conll04-raw --replace-labels --teacher training/conll04-raw --texts corpus/wikinews/texts.jsonl
        --output training/conll04-small --gpu-id ${vars.gpu} --set system.seed=${vars.seed}
        --set components.relation_fusion.model.tok2vec.layers=3
      - >-
        python -m relation_fusion evaluate training/conll04-small corpus/conll04/test.spacy --entities predicted
        --output metrics/conll04-small --gpu-id ${vars.gpu}
      - >-
        python -m relation_fusion evaluate training/conll04-small corpus/conll04/test.spacy --entities gold
        --output metrics/conll04-small-gold --gpu-id ${vars.gpu}

  - name: scierc-raw-score
    help: Train the joint model with the defaults, and score the test set from raw text.
    script:
      - >-
        python -m relation_fusion train corpus/scierc/train.spacy --dev corpus/scierc/dev.spacy
        --symmetric Compare --symmetric Conjunction --output training/scierc-raw --encoder ${vars.encoder}
        --gpu-id ${vars.gpu} --set system.seed=${vars.seed}
      - >-
        python -m relation_fusion evaluate training/scierc-raw corpus/scierc/test.spacy --entities predicted
        --output metrics/scierc-raw --gpu-id ${vars.gpu}

  - name: scierc-convert
    help: Fetch and parse SciERC.
    script:
      - python scripts/fetch.py scierc ${vars.data}
      - python -m relation_fusion convert assets/scierc/scierc_joint_er_train.json corpus/scierc/train.spacy
      - python -m relation_fusion convert assets/scierc/scierc_joint_er_dev.json corpus/scierc/dev.spacy
      - python -m relation_fusion convert assets/scierc/scierc_joint_er_test.json corpus/scierc/test.spacy

  - name: scierc-train
    help: Train for six epochs on nested mentions.
    script:
      - >-
        python -m spacy train configs/benchmarks/scierc.cfg --output training/scierc
        --paths.train corpus/scierc/train.spacy --paths.dev corpus/scierc/dev.spacy --gpu-id ${vars.gpu}
        --system.seed ${vars.seed} --components.relation_fusion.model.tok2vec.name ${vars.encoder}

  - name: scierc-evaluate
    help: Score the test set with gold entities.
    script:
      - >-
        python -m relation_fusion evaluate training/scierc/model-best corpus/scierc/test.spacy
        --dev corpus/scierc/dev.spacy --output metrics/scierc --gpu-id ${vars.gpu}

  - name: tacred-convert
    help: Parse your licensed copy of TACRED.
    script:
      - python -m relation_fusion convert ${vars.data}/tacred/train.json corpus/tacred/train.spacy
      - python -m relation_fusion convert ${vars.data}/tacred/dev.json corpus/tacred/dev.spacy
      - python -m relation_fusion convert ${vars.data}/tacred/test.json corpus/tacred/test.spacy

  - name: tacred-train
    help: Train on TACRED with the fusion paper's settings.
    script:
      - >-
        python -m spacy train configs/benchmarks/tacred.cfg --output training/tacred
        --paths.train corpus/tacred/train.spacy --paths.dev corpus/tacred/dev.spacy --gpu-id ${vars.gpu}
        --system.seed ${vars.seed} --components.relation_fusion.model.tok2vec.name ${vars.tacred_encoder}

  - name: tacred-evaluate
    help: Score the test set.
    script:
      - >-
        python -m relation_fusion evaluate training/tacred/model-best corpus/tacred/test.spacy
        --dev corpus/tacred/dev.spacy --output metrics/tacred --gpu-id ${vars.gpu}

  - name: tacred-revisited-convert
    help: Parse TACRED with the Revisited patches.
    script:
      - python -m relation_fusion convert ${vars.data}/tacred/train.json corpus/tacred-revisited/train.spacy
      - >-
        python -m relation_fusion convert ${vars.data}/tacred/dev.json corpus/tacred-revisited/dev.spacy
        --patch ${vars.data}/tacred/revisited_dev_patch.json
      - >-
        python -m relation_fusion convert ${vars.data}/tacred/test.json corpus/tacred-revisited/test.spacy
        --patch ${vars.data}/tacred/revisited_test_patch.json

  - name: tacred-revisited-train
    help: Train on TACRED Revisited with the fusion paper's settings.
    script:
      - >-
        python -m spacy train configs/benchmarks/tacred.cfg --output training/tacred-revisited
        --paths.train corpus/tacred-revisited/train.spacy --paths.dev corpus/tacred-revisited/dev.spacy
        --gpu-id ${vars.gpu} --system.seed ${vars.seed}
        --components.relation_fusion.model.tok2vec.name ${vars.tacred_encoder}

  - name: tacred-revisited-evaluate
    help: Score the test set.
    script:
      - >-
        python -m relation_fusion evaluate training/tacred-revisited/model-best corpus/tacred-revisited/test.spacy
        --dev corpus/tacred-revisited/dev.spacy --output metrics/tacred-revisited --gpu-id ${vars.gpu}

  - name: re-tacred-convert
    help: Parse TACRED with the Re-TACRED patches.
    script:
      - >-
        python -m relation_fusion convert ${vars.data}/tacred/train.json corpus/re-tacred/train.spacy
        --patch ${vars.data}/tacred/re-tacred_train_id2label.json
      - >-
        python -m relation_fusion convert ${vars.data}/tacred/dev.json corpus/re-tacred/dev.spacy
        --patch ${vars.data}/tacred/re-tacred_dev_id2label.json
      - >-
        python -m relation_fusion convert ${vars.data}/tacred/test.json corpus/re-tacred/test.spacy
        --patch ${vars.data}/tacred/re-tacred_test_id2label.json

  - name: re-tacred-train
    help: Train on Re-TACRED with the fusion paper's settings.
    script:
      - >-
        python -m spacy train configs/benchmarks/tacred.cfg --output training/re-tacred
        --paths.train corpus/re-tacred/train.spacy --paths.dev corpus/re-tacred/dev.spacy --gpu-id ${vars.gpu}
        --system.seed ${vars.seed} --components.relation_fusion.model.tok2vec.name ${vars.tacred_encoder}

  - name: re-tacred-evaluate
    help: Score the test set.
    script:
      - >-
        python -m relation_fusion evaluate training/re-tacred/model-best corpus/re-tacred/test.spacy
        --dev corpus/re-tacred/dev.spacy --output metrics/re-tacred --gpu-id ${vars.gpu}

  - name: gids-convert
    help: Fetch GIDS. Its test.tsv is the training set and its dev.tsv the test set, which is not the standard split.
    script:
      - python scripts/get_pipeline.py ${vars.vectors}
      - python scripts/fetch.py gids ${vars.data}
      - >-
        python -m relation_fusion convert assets/gids/test.tsv corpus/gids/train.spacy
        --dev corpus/gids/dev.spacy --base blank:en
      - python -m relation_fusion convert assets/gids/dev.tsv corpus/gids/test.spacy --base blank:en

  - name: gids-compare
    help: Train the ATFE paper's models and the fusion encoder, and plot their comparison.
    script:
      - >-
        python scripts/compare_bags.py corpus/gids training/gids metrics/gids --vectors ${vars.vectors}
        --encoder ${vars.encoder} --gpu-id ${vars.gpu}

  - name: nyt10-convert
    help: Convert NYT10, from Lin's format if the data directory has it, otherwise from OpenNRE's.
    script:
      - python scripts/get_pipeline.py ${vars.vectors}
      - python scripts/convert_nyt10.py ${vars.data} corpus/nyt10

  - name: nyt10-train
    help: Train ATFE.
    script:
      - >-
        python -m relation_fusion train corpus/nyt10/train.spacy --dev corpus/nyt10/dev.spacy
        --output training/nyt10 --component atfe_bag --base blank:en --no-ner --gpu-id ${vars.gpu}
        --set system.seed=${vars.seed} --set components.atfe_bag.model.encoder.vectors=${vars.vectors}

  - name: nyt10-evaluate
    help: Score the test set by entity pair.
    script:
      - >-
        python -m relation_fusion evaluate training/nyt10 corpus/nyt10/test.spacy --output metrics/nyt10
        --gpu-id ${vars.gpu}

  - name: wiki-convert
    help: Fetch and parse Re-DocRED.
    script:
      - python scripts/convert_redocred.py ${vars.data} corpus/wiki

  - name: wiki-train
    help: Train atfe_bag on the documents' bags, on top of en_core_web_sm, whose labels are mapped to the corpus's.
    script:
      - >-
        python -m relation_fusion train corpus/wiki/train.spacy --dev corpus/wiki/dev.spacy --output training/wiki
        --component atfe_bag --encoder ${vars.encoder} --no-ner --epochs 6 --gpu-id ${vars.gpu}
        --set system.seed=${vars.seed} --set corpora.train.whole_documents=true
        --set components.atfe_bag.candidates.@misc=relation_fusion.block_pairs.v1
        --set components.atfe_bag.candidates.sentences=50 --set components.atfe_bag.candidates.max_distance=400
        --set components.atfe_bag.model.encoder.window=512
        --set components.atfe_bag.model.encoder.tok2vec.entity_features=true
        --set components.atfe_bag.negative_rate=0.25 --set training.batcher.size=1 --set training.eval_frequency=900
        --set components.atfe_bag.type_map.PERSON=PER --set components.atfe_bag.type_map.GPE=LOC
        --set components.atfe_bag.type_map.FAC=LOC --set components.atfe_bag.type_map.NORP=LOC
        --set components.atfe_bag.type_map.DATE=TIME --set components.atfe_bag.type_map.EVENT=MISC
        --set components.atfe_bag.type_map.LANGUAGE=MISC --set components.atfe_bag.type_map.LAW=MISC
        --set components.atfe_bag.type_map.PRODUCT=MISC --set components.atfe_bag.type_map.WORK_OF_ART=MISC

  - name: wiki-evaluate
    help: Score all the test set's facts, within and across sentences.
    script:
      - >-
        python -m relation_fusion evaluate training/wiki corpus/wiki/test.spacy --output metrics/wiki
        --gpu-id ${vars.gpu}

  - name: wiki-package
    help: Build the wheel of en_relations_wiki, with the wheel of relation-fusion beside it.
    script:
      - python -m spacy package training/wiki packages --meta-path corpus/wiki-meta.json --build none --force
      - >-
        python -m pip wheel . packages/en_relations_wiki-0.1.0 --no-deps --no-build-isolation
        --wheel-dir packages --quiet

  - name: speed-train
    help: Train the two models that only the benchmark needs.
    script:
      - >-
        python -m spacy train configs/benchmarks/conll04-bert.cfg --output training/conll04-bert
        --paths.train corpus/conll04/train.spacy --paths.dev corpus/conll04/dev.spacy --gpu-id ${vars.gpu}
      - >-
        python -m relation_fusion train corpus/gids/train.spacy --dev corpus/gids/dev.spacy
        --output training/gids-atfe --component atfe_bag --encoder atfe --base blank:en --no-ner --epochs 1
        --gpu-id ${vars.gpu}

  - name: speed-measure
    help: Time the components and their baselines. DATA/news contains the input articles for the starter.
    script:
      - python scripts/benchmark.py ${vars.data}/news --flair ${vars.flair} --gpu-id ${vars.gpu}
