#!/usr/bin/env bash
# Builds the CPU image, or with IMAGE=serving that one, starts it as its own user, and asks it for its health and an estimate.
# It needs root, mmdebstrap, buildah and micromamba, but no daemon and no registry.
set -euo pipefail
cd "$(dirname "$0")/.."

photo=$(realpath "$1")
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
export BUILDAH_ISOLATION=chroot STORAGE_DRIVER=vfs BUILDAH_FORMAT=docker
buildah() { command buildah --root "$work/images" --runroot "$work/run" "$@"; }

# One Debian base serves for both images. It gets this machine's way to packages.
mmdebstrap --variant=apt --include=ca-certificates --quiet \
  --customize-hook="copy-in $(command -v micromamba) /usr/local/bin" \
  --customize-hook="copy-in /usr/local/share/ca-certificates /usr/local/share" \
  --customize-hook='chroot "$1" update-ca-certificates' \
  bookworm "$work/base.tar"
base=$(buildah from scratch)
buildah add --quiet "$base" "$work/base.tar" /
buildah config --env PATH=/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin \
  --env MAMBA_SSL_VERIFY=/etc/ssl/certs/ca-certificates.crt "$base"
buildah commit --quiet --rm "$base" localhost/oculax-base

# The machine's compiler cache, since the image's own would be empty.
cache=$(.env/cpu/bin/ccache --get-config cache_dir)
mkdir -p "$cache"
buildah build --file docker/Dockerfile --ignorefile docker/Dockerfile.dockerignore --target "${IMAGE:-cpu}" \
  --build-arg BUILD_IMAGE=localhost/oculax-base --build-arg RUN_IMAGE=localhost/oculax-base \
  --volume "$cache:/root/.cache/ccache" --tag localhost/oculax .

container=$(buildah from localhost/oculax)
buildah copy --quiet --chmod 644 "$container" "$photo" /photo.jpg
buildah run "$container" -- bash -euo pipefail -c '
  [[ $(id -u) == 10001 ]]
  oculax serve --listen 127.0.0.1:50051 &
  trap "kill $!" EXIT
  for _ in {1..120}; do oculax-healthcheck 2>/dev/null && break || sleep 0.5; done
  oculax-healthcheck
  oculax predict /photo.jpg --age 50 --sex F --server 127.0.0.1:50051 | grep "95% interval"'
echo "The image runs."
