#!/usr/bin/env bash
# Install missing dependencies, and run the tests.
set -euo pipefail
cd "$(dirname "$0")/.."
scripts/install.sh
# By default, files with few but slow tests would run last, on one worker.
OMP_NUM_THREADS=1 .venv/bin/python -m pytest --numprocesses auto --maxprocesses 4 --dist loadfile \
  --no-loadscope-reorder "$@"
