# shellcheck shell=bash
# Puts the programs that scripts/install-tools installs on PATH. Source it.

tools=${XDG_CACHE_HOME:-$HOME/.cache}/toolgate
for name in buf compose helm kube gitea grpcurl node python; do
  PATH=$tools/$name/bin:$PATH
done
# Debian keeps PostgreSQL's server programs off PATH.
for folder in /usr/lib/postgresql/*/bin; do
  if [[ -x $folder/initdb ]]; then PATH=$folder:$PATH; fi
done
# It puts pgbouncer where only root looks.
export PATH=$PATH:/usr/sbin
