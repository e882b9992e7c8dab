#!/usr/bin/env bash
# Gradescope runs this once, as root, when it builds the image.
set -euo pipefail
source="${AUTOGRADER_ROOT:-/autograder}/source"
prefix=/opt/labgrade  # where the user that students' code runs as can read it
python="$prefix/bin/python"
umask 022

export DEBIAN_FRONTEND=noninteractive
apt-get update -q
apt-get install -qy --no-install-recommends --no-upgrade python3 python3-venv libseccomp2

# Gradescope's harness runs on the system's Python, so that one only fetches ours.
installer=$(mktemp -d)
trap 'rm -rf "$installer"' EXIT
/usr/bin/python3 -m venv "$installer"
"$installer/bin/python" -m pip install --quiet --no-cache-dir --requirement "$source/pins/installer.txt"
rm -rf "$prefix"
"$installer/bin/python" "$source/install_conda_packages.py" "$source/pins/conda.txt" "$prefix"

# The date holds still whatever the course needs that has no pin.
"$python" -m pip install --quiet --no-cache-dir --root-user-action ignore \
  --requirement "$source/requirements.txt" --constraint "$source/pins/pypi.txt" \
  --uploaded-prior-to "$(cat "$source/pins/date.txt")"

# Each submission gets a new container, which would otherwise compile what it imports.
# Some packages ship files that are not meant to compile.
"$python" -m compileall -qq "$prefix/lib" "$source/lib" > /dev/null 2>&1 || true
chmod -R a+rX,go-w "$prefix"

# Fail the build, and not the first student, unless the reference gets full marks here.
bash "$source/run_autograder" --self-test
