#!/usr/bin/env bash
# Install the dependencies, then train, package and run the starter pipeline.
set -euo pipefail
cd "$(dirname "$0")/.."
scripts/install.sh
.venv/bin/python -m spacy project run all . "$@"
