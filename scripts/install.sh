#!/usr/bin/env bash
# Create .venv, and install the package, the development tools and en_core_web_sm in it.
set -euo pipefail
cd "$(dirname "$0")/.."
version=$(<.python-version)

has_required_version() {
  [ "$("$1" -c 'import sys; print(*sys.version_info[:2], sep=".")' 2>/dev/null)" = "$version" ]
}

find_interpreter() {
  for candidate in "${PYTHON:-}" "python$version" python3 python "$(uv python find "$version" 2>/dev/null)"; do
    if has_required_version "$candidate"; then
      echo "$candidate"
      return
    fi
  done
  echo "Python $version was not found: install it with \`uv python install $version\`, or set PYTHON to its path." >&2
  return 1
}

if [ ! -e .venv/pyvenv.cfg ]; then
  interpreter=$(find_interpreter)
  "$interpreter" -m venv .venv
elif ! has_required_version .venv/bin/python; then
  echo ".venv does not run Python $version: move or delete it, and run this script again." >&2
  exit 1
fi
.venv/bin/python -m pip install --quiet --requirement requirements-dev.txt --editable .
.venv/bin/python scripts/get_pipeline.py en_core_web_sm
