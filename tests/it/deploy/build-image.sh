#!/usr/bin/env bash
# Builds deploy/Dockerfile as localhost/toolgate, on stand-in bases made of this host's files, so it pulls nothing.
# Usage: build-image.sh STORAGE CACHE, from the repository's root. CACHE keeps compiled crates between runs.
set -euo pipefail
storage=$(realpath -m "$1") cache=$(realpath -m "$2")
mkdir -p "$storage" "$cache"

buildah() {
  TMPDIR=$cache command buildah --root "$storage/root" --runroot "$storage/run" --storage-driver vfs "$@"
}

# base NAME SETTING...: makes an image of the folder $storage/NAME.
base() {
  local container
  container=$(buildah from scratch)
  buildah copy --quiet "$container" "$storage/$1" /
  buildah config "${@:2}" "$container"
  buildah commit --quiet --rm "$container" "localhost/$1"
}

# The builder is empty: the host's programs, toolchain and crates are mounted in it. It does not optimise.
mounts=(--volume "$(rustc --print sysroot):/host/rust:ro" --volume "${CARGO_HOME:-$HOME/.cargo}:/host/cargo:ro")
for folder in /usr/{bin,include,lib,lib64,libexec} /etc/alternatives; do
  if [[ -d $folder ]]; then mounts+=(--volume "$folder:$folder:ro"); fi
done
mkdir -p "$storage/builder/tmp"
ln -s usr/bin usr/lib usr/lib64 "$storage/builder"
base builder --env PATH=/host/rust/bin:/usr/bin --env CARGO_HOME=/host/cargo --env CARGO_NET_OFFLINE=true \
  --env CARGO_PROFILE_RELEASE_OPT_LEVEL=0 --env CARGO_PROFILE_RELEASE_LTO=off --env CARGO_INCREMENTAL=1 \
  --env CARGO_PROFILE_RELEASE_CODEGEN_UNITS=256 --env RUSTFLAGS=-Copt-level=0 --env CFLAGS=-O0

# The runtime has only what distroless/cc also has, so a binary that needs another library does not start.
mkdir -p "$storage"/runtime/{etc,home/nonroot}
libraries=$(ldd "$(rustc --print sysroot)/bin/cargo" | grep -oE '/\S+/(ld-linux[^/ ]*|lib(c|m|gcc_s)\.so\S*)')
xargs cp --dereference --parents --target-directory "$storage/runtime" /etc/ssl/certs/ca-certificates.crt <<< "$libraries"
printf '%s\n' root:x:0:0::/root:/sbin/nologin nonroot:x:65532:65532::/home/nonroot:/sbin/nologin > "$storage/runtime/etc/passwd"
printf '%s\n' root:x:0: nonroot:x:65532: > "$storage/runtime/etc/group"
# Its user is root, so that the Dockerfile's own USER is what counts.
base runtime --env PATH=/usr/local/bin:/usr/bin --env SSL_CERT_FILE=/etc/ssl/certs/ca-certificates.crt

# buildah's default limits are more than a host may grant.
buildah build --isolation chroot --pull-never --ulimit nofile=20000:20000 --ulimit nproc=4096:4096 "${mounts[@]}" \
  --build-arg BUILD_IMAGE=localhost/builder --build-arg RUNTIME_IMAGE=localhost/runtime \
  --file deploy/Dockerfile --tag localhost/toolgate .
