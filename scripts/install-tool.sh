#!/bin/sh
# Puts a program that the tests use and Debian lacks at .tools/bin: install-tool.sh PACKAGE [PROGRAM].
set -eu
tools="$(cd "$(dirname "$0")/.." && pwd)/.tools"
package="$1"
program="${2:-$1}"

if command -v "$program" >/dev/null || [ -x "$tools/bin/$program" ]; then
    exit 0
fi
mkdir -p "$tools/bin"

for manager in micromamba mamba conda; do
    if command -v "$manager" >/dev/null; then
        rm -rf "${tools:?}/$package"
        "$manager" create --yes --quiet --prefix "$tools/$package" --override-channels --channel conda-forge "$package"
        ln -sf "../$package/bin/$program" "$tools/bin/$program"
        exit 0
    fi
done

if command -v brew >/dev/null; then
    brew install "$package"
    ln -sf "$(brew --prefix "$package")/bin/$program" "$tools/bin/$program"
    exit 0
fi

echo "Some tests are skipped without $package. Install micromamba, mamba, conda or Homebrew to run them." >&2
[ -z "${CI:-}" ]
