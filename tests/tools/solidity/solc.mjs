#!/usr/bin/env node
// Gives npm's solc the part of the native compiler's command line that Forge uses.

import { createRequire } from "node:module";
import { text } from "node:stream/consumers";

/** @type {{ version(): string, compile(input: string): string }} */
const compiler = createRequire(import.meta.url)("solc");

if (process.argv.includes("--version")) {
  console.log(`solc, the solidity compiler commandline interface\nVersion: ${compiler.version()}`);
} else if (process.argv.includes("--standard-json")) {
  // Forge puts every source into the input, so no import is read from disk.
  console.log(compiler.compile(await text(process.stdin)));
} else {
  console.error("give --version or --standard-json");
  process.exitCode = 2;
}
