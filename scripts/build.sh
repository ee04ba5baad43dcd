#!/bin/sh
# Builds dist/, the JavaScript and type declarations of the package. Deno runs no TypeScript under node_modules.
set -eu
cd "$(dirname "$0")/.."
[ -d node_modules ] || npm install --ignore-scripts --no-package-lock --no-dry-run --global=false --include=dev >&2
rm -rf dist
# Splitting keeps a worker from loading the command line's code.
node_modules/.bin/esbuild src/main.ts src/mod.ts --outdir=dist --bundle --splitting --format=esm --platform=node \
  --packages=external --log-level=warning
node_modules/.bin/tsc src/mod.ts --rootDir . --outDir dist/types --declaration --emitDeclarationOnly --noCheck \
  --strict --module preserve --target esnext --allowImportingTsExtensions --types node >&2
