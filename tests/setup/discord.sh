#!/bin/sh
# Writes Discord's API schemas to .cache/schemas/ for the contract tests. Safe to run again.
#
# Discord publishes its OpenAPI description in no registry. The package discord-api-spec is generated
# from it, as Zod schemas, and Zod turns those back into JSON Schema.
set -eu

version=10.0.266135
cache="$(cd "$(dirname "$0")/../.." && pwd)/.cache/schemas"
[ -s "$cache/discord-$version.json" ] && exit
mkdir -p "$cache"
work="$(mktemp -d "$cache/unpack.XXXXXX")"
trap 'rm -rf "$work"' EXIT
cd "$work"

npm install --prefix . --ignore-scripts --no-audit --no-fund --loglevel=error "discord-api-spec@$version" zod@4.6.7 >/dev/null
# The package does not declare its files to be modules, which older Node needs to be told.
cp node_modules/discord-api-spec/build/discord-api-spec.js paths.mjs
cp node_modules/discord-api-spec/build/discord-api-spec.zod.js schemas.mjs
node --input-type=module >discord.json <<'END'
import * as z from "zod/mini";
import { pathsList } from "./paths.mjs";
import * as exported from "./schemas.mjs";

const registry = z.registry();
for (const [name, schema] of Object.entries(exported)) {
    if (name.endsWith("Schema")) registry.add(schema, { id: name.replace(/Schema$/, "") });
}
const { schemas } = z.toJSONSchema(registry, {
    io: "input",
    uri: (id) => `#/schemas/${id}`,
    // JSON has no `undefined`, so that branch of a union must match nothing, not everything.
    unrepresentable: "any",
    override: ({ zodSchema, jsonSchema }) => {
        if (zodSchema._zod.def.type === "undefined") jsonSchema.not = {};
    },
});
for (const schema of Object.values(schemas)) {
    delete schema.$id;
    delete schema.$schema;
}
console.log(JSON.stringify({ paths: pathsList, schemas }));
END
mv discord.json "$cache/discord-$version.json"
