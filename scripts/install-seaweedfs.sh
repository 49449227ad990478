#!/bin/sh
# Puts SeaweedFS, the real S3 store that the tests use, at .tools/bin/weed.
set -eu
tools="$(cd "$(dirname "$0")/.." && pwd)/.tools"

if command -v weed >/dev/null || [ -x "$tools/bin/weed" ]; then
    exit 0
fi
mkdir -p "$tools/bin"

for manager in micromamba mamba conda; do
    if command -v "$manager" >/dev/null; then
        rm -rf "$tools/seaweedfs"
        "$manager" create --yes --quiet --prefix "$tools/seaweedfs" --override-channels --channel conda-forge seaweedfs
        ln -sf ../seaweedfs/bin/weed "$tools/bin/weed"
        exit 0
    fi
done

if command -v brew >/dev/null; then
    brew install seaweedfs
    ln -sf "$(brew --prefix seaweedfs)/bin/weed" "$tools/bin/weed"
    exit 0
fi

# Debian has no package of it.
echo "The S3 tests are skipped without SeaweedFS. Install micromamba, mamba, conda or Homebrew to run them." >&2
[ -z "${CI:-}" ]
