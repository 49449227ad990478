#!/bin/sh
# Puts Node 22 at .tools/bin/node, unless one as new is on PATH, and the packages of tests/npm/package.json
# in .tools/npm. tests/node.py finds both. With `bare`, any Node from 20 on will do, and no package is added.
set -eu
root="$(cd "$(dirname "$0")/.." && pwd)"
tools="$root/.tools"
PATH="$tools/bin:$PATH"

has_node() { node -e "process.exit(parseInt(process.versions.node) < $1 ? 1 : 0)" 2>/dev/null; }

link() {
    mkdir -p "$tools/bin"
    for program in node npm npx; do ln -sf "$1/bin/$program" "$tools/bin/$program"; done
}

install_node() {
    for manager in micromamba mamba conda; do
        if command -v "$manager" >/dev/null; then
            rm -rf "$tools/node"
            "$manager" create --yes --quiet --prefix "$tools/node" --override-channels --channel conda-forge nodejs=22
            link ../node
            return
        fi
    done
    if command -v brew >/dev/null; then
        brew install node@22
        link "$(brew --prefix node@22)"
        return
    fi
    # Debian 13 has Node 20, which runs everything but MCP's conformance suite.
    has_node 20 || "$root/scripts/install-programs.sh" node
    echo "Some tests are skipped without Node 22. Install micromamba, mamba, conda or Homebrew to run them." >&2
    [ -z "${CI:-}" ]
}

if [ "${1:-}" = bare ]; then
    has_node 20 || install_node
    exit
fi
has_node 22 || install_node
hash -r
if has_node 20 && ! cmp -s "$root/tests/npm/package.json" "$tools/npm/installed.json"; then
    mkdir -p "$tools/npm"
    cp "$root/tests/npm/package.json" "$tools/npm/"
    npm install --prefix "$tools/npm" --no-package-lock --no-audit --no-fund --ignore-scripts --loglevel=error
    cp "$root/tests/npm/package.json" "$tools/npm/installed.json"
fi
