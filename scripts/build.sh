#!/bin/sh
# Builds dist/, the JavaScript and type declarations of the package. Deno runs no TypeScript under node_modules.
set -eu
cd "$(dirname "$0")/.."
# For a global install from git, npm links to its temporary clone and then deletes it, leaving a broken command.
if [ -n "${_PACOTE_NO_PREPARE_:-}" ] && [ "${npm_config_global:-}" = true ]; then
  echo 'npm cannot install globally from git. Run "npm pack GIT_URL", then "npm install -g" with that file.' >&2
  exit 1
fi
[ -d node_modules ] || npm install --ignore-scripts --no-package-lock --no-dry-run --global=false --include=dev >&2
rm -rf dist
# Splitting keeps a worker from loading the command line's code.
node_modules/.bin/esbuild src/main.ts src/mod.ts --outdir=dist --bundle --splitting --format=esm --platform=node \
  --packages=external --log-level=warning
node_modules/.bin/tsc src/mod.ts --rootDir . --outDir dist/types --declaration --emitDeclarationOnly --noCheck \
  --strict --module preserve --target esnext --allowImportingTsExtensions --types node >&2
