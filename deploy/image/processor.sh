# Sourced by the build and by each start, since numba's cache is keyed on these two.
if [ -n "${KERNEL_CPU:-}" ]; then
    export NUMBA_CPU_NAME="$KERNEL_CPU" NUMBA_CPU_FEATURES=""
fi
