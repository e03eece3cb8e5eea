# Sourced by the commands beside it.
export PYTHONDONTWRITEBYTECODE=1
cache=${XDG_CACHE_HOME:-$HOME/.cache}
numpy=numpy==2.4.3

# use_venv NAME PACKAGE...: sets $venv, and installs on first use or when the pins have changed.
use_venv() {
  venv=$cache/camelot-$1
  shift
  if [ "$(cat "$venv/ready" 2>/dev/null)" != "$*" ]; then
    python3 -m venv "$venv"
    "$venv/bin/pip" -q --disable-pip-version-check install "$@" >&2
    echo "$*" >"$venv/ready"
  fi
}
