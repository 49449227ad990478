#!/bin/sh
# Installs the system programs that are missing: `python`, `demo` or `test` says for what.
set -eu
cd "$(dirname "$0")/.."

has() { command -v "$1" >/dev/null 2>&1; }

apt_install() {
  missing=""
  for package in "$@"; do
    dpkg-query -W -f '${Status}' "$package" 2>/dev/null | grep -q 'ok installed' || missing="$missing $package"
  done
  [ -n "$missing" ] || return 0
  echo "Installing$missing"
  as_root=""
  [ "$(id -u)" = 0 ] || as_root=sudo
  $as_root apt-get update -qq
  # shellcheck disable=SC2086
  $as_root env DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends $missing >/dev/null
}

install_redis() {
  if has redis-server || has valkey-server; then return 0; fi
  if has apt-get; then apt_install redis-server; return; fi
  if has brew; then brew install redis; return; fi
  for tool in micromamba mamba conda; do
    if has "$tool"; then
      "$tool" create -y -q -p "$PWD/.tools/redis" --override-channels -c conda-forge redis-server
      mkdir -p .tools/bin
      ln -sf ../redis/bin/redis-server .tools/bin/
      return
    fi
  done
  echo "Install Redis 7 or Valkey, so that redis-server or valkey-server is on PATH." >&2
  exit 1
}

case "$1" in
  python)
    if ! "$2" -c 'import ensurepip' 2>/dev/null && has apt-get; then apt_install python3-venv; fi
    "$2" -c 'import sys; sys.exit(sys.version_info < (3, 11) and "Handraise needs Python 3.11 or later: make PYTHON=python3.11")'
    ;;
  demo) install_redis ;;
  node) apt_install nodejs npm ;;
  test)
    install_redis
    if ! has apt-get; then
      echo "The tests drive X11 and Chromium, and install them from Debian. Run them on Debian." >&2
      exit 1
    fi
    apt_install at-spi2-core chromium dbus-daemon fonts-dejavu-core fonts-liberation fonts-noto-cjk git openbox \
      cutemaze featherpad mousepad patch procps python3-tk sgt-puzzles x11-xserver-utils xclip xdotool xvfb
    scripts/install-tool.sh seaweedfs weed
    scripts/install-tool.sh actionlint
    scripts/install-tool.sh redis-server=7 redis-server redis-7
    scripts/install-tool.sh redis-server=8 redis-server redis-8
    scripts/install-tool.sh valkey-server=9 valkey-server valkey-9
    scripts/install-node.sh
    ;;
esac
