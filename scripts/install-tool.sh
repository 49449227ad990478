#!/bin/sh
# Puts a program that the tests use and Debian lacks at .tools/bin: install-tool.sh PACKAGE [PROGRAM [NAME]].
# PACKAGE may have a version, as in redis-server=8. NAME is what it is called there, so that two versions can be.
set -eu
tools="$(cd "$(dirname "$0")/.." && pwd)/.tools"
package="$1"
program="${2:-$1}"
name="${3:-$program}"

if command -v "$name" >/dev/null || [ -x "$tools/bin/$name" ]; then
    exit 0
fi
mkdir -p "$tools/bin"

for manager in micromamba mamba conda; do
    if command -v "$manager" >/dev/null; then
        rm -rf "${tools:?}/$name"
        "$manager" create --yes --quiet --prefix "$tools/$name" --override-channels --channel conda-forge "$package"
        ln -sf "../$name/bin/$program" "$tools/bin/$name"
        exit 0
    fi
done

if command -v brew >/dev/null && [ "$name" = "$program" ]; then
    brew install "$package"
    ln -sf "$(brew --prefix "$package")/bin/$program" "$tools/bin/$name"
    exit 0
fi

echo "Some tests are skipped without $package. Install micromamba, mamba or conda to run them." >&2
[ -z "${CI:-}" ]
