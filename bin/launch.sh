#!/bin/sh
# Finds Deno or Bun and becomes it, so that no process stands between Harrier and its signals or its exit code.
# Each runtime is asked for its own path, since the name on PATH may be a wrapper. The flags are src/process/self.ts's.
root=$(dirname "$(dirname "$(readlink -f "$0")")")

case $root in
  */node_modules/*) deno_entry=$root/dist/main.js ;;
  *) deno_entry=$root/src/main.ts ;;
esac

# Each takes a command and then Harrier's arguments, and returns only if that command is no working runtime.
on_deno() {
  [ -f "$deno_entry" ] || return
  real=$("$1" eval --no-config --no-lock 'console.log(process.execPath)' 2>/dev/null </dev/null) || return
  shift
  exec "$real" run -A --no-config --no-lock --node-modules-dir=manual "$deno_entry" "$@"
}

on_bun() {
  real=$("$1" --no-env-file --config=/dev/null --print process.execPath 2>/dev/null </dev/null) || return
  shift
  exec "$real" --no-env-file --no-install --config=/dev/null "$root/src/main.ts" "$@"
}

case ${npm_config_user_agent:-} in
  bun/*) on_bun "${npm_execpath:-bun}" "$@" ;;
esac
on_deno deno "$@"
on_bun bun "$@"

# Someone who came through npm has the Deno that this package brings.
folder=$root
while [ -n "$folder" ]; do
  for copy in "$folder"/node_modules/deno/deno "$folder"/node_modules/@deno/*/deno; do
    [ -x "$copy" ] && on_deno "$copy" "$@"
  done
  folder=${folder%/*}
done

if [ -f "$deno_entry" ]; then
  echo "Harrier needs Deno 2 (https://deno.com) or Bun (https://bun.com). Install one and put it on PATH." >&2
else
  echo "This copy of Harrier was installed without its build, so it needs Bun (https://bun.com) on PATH." >&2
fi
exit 4
