#!/usr/bin/env bash
# Installs the package by each route into a fresh environment outside the checkout, and runs the demo.
# usage: release_check.sh PYTHON [sdist] [wheel] [folder] [git]
set -euo pipefail
checkout=$(cd "$(dirname "$0")/.." && pwd)
python=$(cd "$(dirname "$1")" && pwd)/$(basename "$1")
shift
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
unset PYTHONPATH
# pip builds in a new folder each time; relative paths let ccache see the same files.
export TMPDIR=$work CCACHE_BASEDIR=$work CCACHE_NOHASHDIR=1

git clone -q "$checkout" "$work/source"
cd "$work"
"$python" -m build --no-isolation --sdist --outdir dist source >build.log 2>&1 || { cat build.log; exit 1; }
torch_folder=$("$python" -c 'import site; print(site.getsitepackages()[0])')

for route in "$@"; do
  echo "== $route"
  "$python" -m venv --clear env
  # The user's torch, by a link to save the download. Other .pth files there are not followed.
  echo "$torch_folder" >"$(env/bin/python -c 'import site; print(site.getsitepackages()[0])')/torch.pth"
  case $route in
    sdist) target=$(echo dist/*.tar.gz) ;;
    wheel) env/bin/python -m pip wheel -q --no-deps --no-cache-dir -w dist dist/*.tar.gz && target=$(echo dist/*.whl) ;;
    folder) target=./source ;;
    git) target=git+file://$work/source ;;
    *) echo "unknown route: $route" >&2; exit 2 ;;
  esac
  env/bin/python -m pip install -q --no-cache-dir "$target"
  env/bin/python - "$torch_folder" <<'PYTHON'
import pathlib, sys, sysconfig
import paddle_compat, torch
assert torch.__file__.startswith(sys.argv[1]), f"pip replaced torch with {torch.__file__}"
assert paddle_compat.__file__.startswith(sys.prefix), paddle_compat.__file__
assert pathlib.Path(paddle_compat.__file__).with_name("cmake").is_dir()
has_headers = pathlib.Path(sysconfig.get_path("include"), "Python.h").exists()
assert bool(paddle_compat._library.binding()) == has_headers
PYTHON
  env/bin/python "$checkout/examples/demo.py" --output demo | tail -n 1
done
