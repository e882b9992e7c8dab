#!/usr/bin/env bash
# Gradescope runs this once, as root, when it builds the image.
set -euo pipefail
source="${AUTOGRADER_ROOT:-/autograder}/source"
venv=/opt/labgrade  # where the user that students' code runs as can read it
umask 022

export DEBIAN_FRONTEND=noninteractive
apt-get update -q
apt-get install -qy --no-install-recommends python3 python3-venv libseccomp2
python3 -m venv "$venv"
install() { "$venv/bin/python" -m pip install --quiet --no-cache-dir "$@"; }

# PyPI's torch brings gigabytes of CUDA, so try for the CPU build first.
if grep -qx torch "$source/requirements.txt"; then
  install --no-deps --retries 2 --index-url https://download.pytorch.org/whl/cpu torch==2.13.0 \
    || install --no-deps torch==2.13.0
fi
install --requirement "$source/requirements.txt"
"$venv/bin/python" -m compileall -q "$source/lib"

# Fail the build, and not the first student, unless the reference gets full marks here.
bash "$source/run_autograder" --self-test
