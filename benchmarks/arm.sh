#!/usr/bin/env bash
# Install the wheel in Debian arm64 and armhf roots, run it under qemu-user, and compare with this machine.
# Needs mmdebstrap and qemu-user-static. Emulated timings mean nothing, so it prints none.
set -euo pipefail
cd "$(dirname "$0")/.."
python=${PYTHON:-.venv/bin/python}
work=$(realpath -m "${1:-build/arm}")
# PyPI has few armhf wheels, so everything but safetensors and onnxruntime comes from Debian 13.
packages=python3,python3-click,python3-filelock,python3-numpy,python3-platformdirs,python3-rich,python3-sklearn
packages+=,python3-soundfile,python3-soxr,python3-threadpoolctl
declare -A machine=([arm64]=aarch64 [armhf]=arm) tag=([arm64]=aarch64 [armhf]=armv7l)
declare -A processor=([arm64]=cortex-a72 [armhf]=cortex-a15)
declare -A wheels=([arm64]="safetensors onnxruntime" [armhf]=safetensors)

emulated() {
    local arch=$1 root=$work/$1 libraries
    shift
    libraries=$(echo "$root"/usr/lib/*-linux-gnu*)
    "qemu-${machine[$arch]}-static" -cpu "${processor[$arch]}" -L "$root" -E "PYTHONPATH=$root/site" -E "PYTHONHOME=$root/usr" \
        -E "LD_LIBRARY_PATH=$libraries:$libraries/blas:$libraries/lapack" "$root/usr/bin/python3" -P "$@"
}

mkdir -p "$work"
rm -rf "$work/wheel" "$work/voices"
"$python" -m pip wheel --quiet --no-deps --wheel-dir "$work/wheel" .
for arch in arm64 armhf; do
    root=$work/$arch
    if [ ! -x "$root/usr/bin/python3" ]; then
        mmdebstrap --quiet --variant=extract --architectures=$arch --include=$packages trixie "$root"
        ln -sfn usr/lib "$root/lib"
    fi
    # shellcheck disable=SC2086
    "$python" -m pip install --quiet --upgrade --no-deps --only-binary :all: --python-version 3.13 --target "$root/site" \
        --platform "manylinux2014_${tag[$arch]}" --platform "manylinux_2_28_${tag[$arch]}" \
        "$work"/wheel/*.whl ${wheels[$arch]}
done

# onnxruntime crashes on import if it reads the host's x86 cpuinfo, so show it a Pi 4's.
mkdir -p "$work/arm64/proc"
for core in $(seq 0 $(($(nproc --all) - 1))); do
    printf 'processor\t: %d\nFeatures\t: fp asimd\nCPU implementer\t: 0x41\nCPU architecture: 8\n' "$core"
    printf 'CPU variant\t: 0x0\nCPU part\t: 0xd08\nCPU revision\t: 3\n\n'
done >"$work/arm64/proc/cpuinfo"

clips=models/edgesv_models/demo
"$python" -m edgesv enroll x86 $clips/enrollment.opus --store "$work/voices"
for arch in arm64 armhf; do
    echo "== $arch"
    emulated $arch -m edgesv demo | grep "accept ana"
    emulated $arch -m edgesv enroll $arch $clips/enrollment.opus --store "$work/voices"
done

# Each machine scores the voiceprints of all three.
listen=(-m edgesv listen --json --input $clips/conversation.opus --store "$work/voices")
"$python" "${listen[@]}" >"$work/x86.jsonl"
for arch in arm64 armhf; do
    emulated $arch "${listen[@]}" >"$work/$arch.jsonl"
done
"$python" - "$work" <<'END'
import json, sys

def scores(name):
    events = map(json.loads, open(f"{sys.argv[1]}/{name}.jsonl"))
    return {event["time"]: event["scores"] for event in events if event["kind"] == "score"}

here = scores("x86")
for arch in ("arm64", "armhf"):
    there = scores(arch)
    assert there.keys() == here.keys(), f"{arch} scored at other times"
    worst = max(abs(there[time][name] - here[time]["x86"]) for time in here for name in ("x86", "arm64", "armhf"))
    print(f"{arch}: {len(here)} scores of three voiceprints, at most {worst:.4f} from x86")
    assert worst < 0.05
END
