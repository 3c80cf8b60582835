#!/bin/bash
# Builds the kernel under the sanitizers, in a copy of the tree, and runs fuzz targets on it.
# Usage: fuzz/run.sh [CPU_SECONDS [TARGET...]]. The target `threads` runs under ThreadSanitizer.
set -euo pipefail
cd "$(dirname "$0")/.."

python=$(command -v "${PYTHON:-$PWD/.venv/bin/python}")
site=$("$python" -c 'import sysconfig; print(sysconfig.get_path("platlib"))')
compiler=${CXX:-g++}
out=${OUT:-$PWD/build/fuzz}
seconds=${1:-600}
targets=("${@:2}")
[ ${#targets[@]} -gt 0 ] || targets=(loader pattern piece_lists other_formats tools frozen kernel threads)

# Makes $out/$1/tree a copy of the project whose kernel is built with the sanitizers $2, once.
declare -A built
build() {
    [ -z "${built[$1]:-}" ] || return 0
    built[$1]=yes
    local tree=$out/$1/tree
    mkdir -p "$tree"
    rm -rf "$tree"/{kernel,lodestar,oracle,tests,fuzz}
    cp -a CMakeLists.txt kernel lodestar oracle tests fuzz "$tree"
    cmake -S "$tree" -B "$out/$1/cmake" -DCMAKE_BUILD_TYPE=None -DLODESTAR_SANITIZE="$2" \
        -DCMAKE_CXX_COMPILER="$compiler" -DPython_EXECUTABLE="$python" \
        -Dnanobind_DIR="$("$python" -m nanobind --cmake_dir)" >&2
    cmake --build "$out/$1/cmake" --parallel "$(nproc)" >&2
    cp --remove-destination "$out/$1"/cmake/_*.so "$tree/lodestar/native"
}

# Prints what must load ahead of g++'s AddressSanitizer, whose stubs would swallow the coverage.
fuzzing_runtime() {
    "$compiler" -shared -o "$out/libfuzzer.so" \
        -Wl,--whole-archive "$site/libclang_rt.fuzzer_no_main.a" -Wl,--no-whole-archive
    echo "$out/libfuzzer.so" "$site"/atheris/custom_*.so
}

# Runs Python in the copy $1. Its runtime must be loaded first, and see C++ exceptions thrown.
sanitized() (
    cd "$out/$1/tree"
    runtime="$("$compiler" -print-file-name="lib$1.so") $("$compiler" -print-file-name=libstdc++.so)"
    [ "$1" = tsan ] || runtime="$(fuzzing_runtime) $runtime"
    export ASAN_OPTIONS=detect_leaks=0:allocator_may_return_null=1:malloc_context_size=0
    ASAN_OPTIONS+=:verify_asan_link_order=0
    export TSAN_OPTIONS=halt_on_error=1
    # Without -S, an editable install's import hook would give the checkout's own kernel.
    run() { LD_PRELOAD=$runtime PYTHONPATH=.:$site "$python" -S "$@"; }
    loaded=$(run -c 'from lodestar.native import _kernel; print(_kernel.__file__)')
    if ! [ "$loaded" -ef lodestar/native/_kernel.*.so ]; then
        echo "Python loads '$loaded', not the kernel that was built with $1" >&2
        exit 1
    fi
    run "${@:2}"
)

status=0
for target in "${targets[@]}"; do
    if [ "$target" = threads ]; then
        build tsan thread
        sanitized tsan -m fuzz.threads || status=1
    else
        build asan address,undefined
        sanitized asan -m fuzz "$target" --seconds "$seconds" --out "$out" || status=1
    fi
done
exit $status
