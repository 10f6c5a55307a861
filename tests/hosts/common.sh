# shellcheck shell=bash
# What the scripts for throwaway apps share. Each defines `set_up`, which fills $dir, starts its servers on $port
# and writes $dir/host.json. It then calls `main "$@"`, which gives it two commands:
#   up DIR PORT   DIR must be new or empty; prints JSON (also in DIR/host.json)
#   down DIR      stops what `up` started; leaves DIR and its logs

die() { echo "${0##*/}: $*" >&2; exit 1; }

# start NAME COMMAND...: in its own process group, so that `down` also gets its workers.
start() {
  setsid "${@:2}" >"$dir/$1.log" 2>&1 </dev/null &
  echo $! >>"$dir/started"
}

# await NAME COMMAND...: until COMMAND succeeds, for as long as the server started last lives, 60 s at most.
await() {
  local deadline=$((SECONDS + 60))
  until "${@:2}" >/dev/null 2>&1; do
    if ((SECONDS > deadline)) || ! kill -0 $! 2>/dev/null; then die "$1 did not start; see $dir/$1.log"; fi
    sleep 0.2
  done
}

# A recorded pid may have been reused since: ours has DIR on its command line.
ours() { grep -qaF -- "$dir/" "/proc/$1/cmdline" 2>/dev/null; }

down() {
  [[ -f $dir/started ]] || return 0
  local pid deadline
  while read -r pid; do
    deadline=$((SECONDS + 20))
    if ours "$pid"; then kill -- "-$pid"; fi
    while ours "$pid" && ((SECONDS < deadline)); do sleep 0.1; done
    if ours "$pid"; then kill -KILL -- "-$pid"; fi
  done < <(tac "$dir/started")
  rm "$dir/started"
}

up() {
  [[ $port =~ ^[1-9][0-9]{0,4}$ ]] || die "not a port: $port"
  [[ -z $(ls -A "$dir" 2>/dev/null) ]] || die "$dir is not empty"
  if (: <"/dev/tcp/127.0.0.1/$port") 2>/dev/null; then die "port $port is in use"; fi
  mkdir -p "$dir"
  chmod 700 "$dir" # it holds passwords, and perhaps the socket of a database that has none
  trap down EXIT
  set_up
  trap - EXIT
  cat "$dir/host.json"
}

main() {
  case ${1-}/$# in
    up/3) dir=$(realpath -m -- "$2") port=$3; up ;;
    down/2) dir=$(realpath -m -- "$2"); down ;;
    *) die "usage: ${0##*/} up DIR PORT | down DIR" ;;
  esac
}
