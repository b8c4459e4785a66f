# Sourced. `install_tools` installs what .ci/checks needs, outside the checkout, unless it is there.
tools=${XDG_CACHE_HOME:-${HOME:-/root}/.cache}/likewise-ci

retry() { "$@" || { sleep 10; "$@"; } || { sleep 30; "$@"; }; }

install_debian() {
    local package missing=()
    for package in "$@"; do
        [ "$(dpkg-query --show --showformat='${db:Status-Status}' "$package" 2>/dev/null)" = installed ] ||
            missing+=("$package")
    done
    [ ${#missing[@]} -gt 0 ] || return 0
    apt-get update -qq || true # an unrelated source may be down; the install says whether it matters
    DEBIAN_FRONTEND=noninteractive apt-get install -qq --yes --no-install-recommends \
        -o DPkg::Lock::Timeout=120 "${missing[@]}" >/dev/null
}

make_cluster_tools() {
    micromamba create --yes --quiet --prefix "$1" --override-channels --channel conda-forge \
        docker-compose=5 etcd=3.4 kubernetes-client=1.34 kubernetes-server=1.34
}

make_web_tools() {
    micromamba create --yes --quiet --prefix "$1" --override-channels --channel conda-forge \
        biome=2.4.10 geckodriver=0.37.1
}

# Stands in for the official Python image, so that no image registry is needed.
make_base_root() {
    debootstrap --variant=minbase --include=python3,python3-venv,ca-certificates bookworm "$1" | tail -n 3 &&
        rm -f "$1"/var/cache/apt/archives/*.deb
}

# The protocol's clients need older libraries than Likewise does.
make_clients() {
    "${PYTHON:-python3}" -m venv "$1" &&
        "$1/bin/pip" install --quiet --requirement .ci/requirements-clients.txt 2>&1 | tail -n 10
}

# OpenTelemetry's instrumentation needs another version of its API than requirements.txt pins.
make_telemetry() {
    "$tools/uv/bin/pip" install --quiet --target "$1" --requirement .ci/requirements-telemetry.txt
}

make_uv() {
    "${PYTHON:-python3}" -m venv "$1" && "$1/bin/pip" install --quiet uv
}

# Run make_NAME, again if it was cut short or its recipe has changed.
provide() {
    local folder=$tools/$1 recipe
    recipe=$({ declare -f "make_$1"; cat "${2:-/dev/null}"; } | cksum)
    [ -d "$folder" ] && [ "$(cat "$folder.done" 2>/dev/null)" = "$recipe" ] && return
    echo "Making $folder"
    rm -rf --one-file-system "$folder" "$folder.done"
    "make_$1" "$folder" && echo "$recipe" >"$folder.done"
}

install_tools() {
    mkdir -p "$tools"
    retry install_debian buildah ca-certificates chromium curl debootstrap firefox-esr fonts-dejavu-core \
        gcc gcc-aarch64-linux-gnu git libc6-dev libc6-dev-arm64-cross nginx-light openssl postgresql \
        prometheus qemu-user wrk
    retry provide cluster_tools
    retry provide web_tools
    retry provide base_root
    retry provide clients .ci/requirements-clients.txt
    retry provide uv
    retry provide telemetry .ci/requirements-telemetry.txt
    export CI_TOOLS=$tools PATH=$PATH:/usr/sbin:/sbin
}
