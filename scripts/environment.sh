# Sourced by demo and test, in the project's folder: makes .venv if need be, and activates it.

fail() {
    echo "$*" >&2
    exit 3
}

find_python() {
    for python in "${PYTHON:-python3}" python3.14 python3.13 python3.12 python3.11 python; do
        "$python" -c 'import sys; sys.exit(sys.version_info < (3, 11))' 2>/dev/null && return
    done
    fail "emx needs Python 3.11 or newer. Set PYTHON if it is not on the PATH."
}

if ! .venv/bin/python -m pip --version >/dev/null 2>&1; then
    find_python
    # Debian and Ubuntu package this part of Python separately.
    if ! "$python" -c 'import ensurepip' 2>/dev/null; then
        package=$("$python" -c 'import sys; print("python%d.%d-venv" % sys.version_info[:2])')
        [ "$(id -u)" = 0 ] && as_root= || as_root="sudo -n"
        { $as_root apt-get update && $as_root apt-get install -y "$package"; } ||
            fail "Python cannot make an environment. Install with: sudo apt-get install -y $package"
    fi
    echo "Creating .venv"
    "$python" -m venv .venv
fi
VIRTUAL_ENV=$PWD/.venv
PATH=$VIRTUAL_ENV/bin:$PATH
export VIRTUAL_ENV PATH

# An editable install depends on the requirements and on where the project is.
wanted=$(pwd && cat pyproject.toml)
if [ "$wanted" != "$(cat .venv/installed-from 2>/dev/null)" ]; then
    echo "Installing emx and its dependencies in .venv"
    python -m pip install --quiet --disable-pip-version-check -e '.[dev]'
    printf '%s\n' "$wanted" >.venv/installed-from
fi
