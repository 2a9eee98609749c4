// Writes accounts.json with each format's own client, so that ares's decoders are tested
// against bytes they had no part in making.
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { KEY, PROGRAM } from "./account";
import { anchorAccounts } from "./anchor";
import { governanceAccounts } from "./governance";
import { metadataAccounts } from "./metadata";
import { squadsAccounts } from "./squads";

async function main(): Promise<void> {
  const entries = Object.entries({
    ...(await squadsAccounts()),
    ...(await governanceAccounts()),
    ...(await anchorAccounts()),
    ...(await metadataAccounts()),
  });
  const accounts = Object.fromEntries(
    entries.map(([name, account]) => [name, { ...account, data: account.data.toString("base64") }]),
  );
  const json = JSON.stringify({ program: PROGRAM, key: KEY, accounts }, null, 2);
  writeFileSync(join(__dirname, "../../accounts.json"), `${json}\n`);
}

main().catch((error: unknown) => {
  console.error(error);
  process.exitCode = 1;
});
