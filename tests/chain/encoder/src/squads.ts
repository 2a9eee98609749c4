import { BN, BorshAccountsCoder } from "@coral-xyz/anchor";
import { PublicKey } from "@solana/web3.js";
import * as v4 from "@sqds/multisig";
import * as v3 from "@sqds/sdk";
import { IDL as V3_IDL } from "@sqds/sdk/lib/target/types/squads_mpl";
import { type Account, type Accounts, fixedKey, KEY } from "./account";

const { Permission, Permissions } = v4.types;

interface V4Settings {
  threshold: number;
  voters: number;
  nonVoters?: number;
  timeLock: number;
  configAuthority?: PublicKey;
  rentCollector?: PublicKey;
  vault?: number;
}

/** Sorted, as both programs store them. */
function memberKeys(count: number): PublicKey[] {
  return Array.from({ length: count }, (_, index) => fixedKey(`member ${index}`)).sort((a, b) =>
    a.toBuffer().compare(b.toBuffer()),
  );
}

function multisigV4(label: string, settings: V4Settings): Account {
  const { threshold, voters, nonVoters = 0, timeLock, vault = 0 } = settings;
  const createKey = fixedKey(label);
  const [address, bump] = v4.getMultisigPda({ createKey });
  const noVote = Permissions.fromPermissions([Permission.Initiate, Permission.Execute]);
  const [data] = v4.accounts.Multisig.fromArgs({
    createKey,
    configAuthority: settings.configAuthority ?? PublicKey.default,
    threshold,
    timeLock,
    transactionIndex: 17,
    staleTransactionIndex: 11,
    rentCollector: settings.rentCollector ?? null,
    bump,
    members: memberKeys(voters + nonVoters).map((key, index) => ({
      key,
      permissions: index < voters ? Permissions.all() : noVote,
    })),
  }).serialize();
  const [authority] = v4.getVaultPda({ multisigPda: address, index: vault });
  return { address, owner: v4.PROGRAM_ID, data, authority };
}

async function multisigV3(): Promise<Account> {
  const owner = v3.DEFAULT_MULTISIG_PROGRAM_ID;
  const createKey = fixedKey("squads-v3");
  const [address, bump] = v3.getMsPDA(createKey, owner);
  const data = await new BorshAccountsCoder(V3_IDL).encode("ms", {
    threshold: 2,
    authorityIndex: 1,
    transactionIndex: 17,
    msChangeIndex: 11,
    bump,
    createKey,
    allowExternalExecute: false,
    keys: memberKeys(4),
  });
  const [authority] = v3.getAuthorityPDA(address, new BN(1), owner);
  return { address, owner, data, authority };
}

export async function squadsAccounts(): Promise<Accounts> {
  const rentCollector = fixedKey("rent collector");
  const settings: Record<string, V4Settings> = {
    "squads-v4": { threshold: 3, voters: 5, nonVoters: 1, timeLock: 86400 },
    "squads-v4-no-lock": { threshold: 2, voters: 3, timeLock: 0, rentCollector, vault: 2 },
    "squads-v4-one": { threshold: 1, voters: 3, timeLock: 0 },
    "squads-v4-controlled": { threshold: 3, voters: 5, timeLock: 3600, configAuthority: KEY },
  };
  return {
    ...Object.fromEntries(
      Object.entries(settings).map(([name, each]) => [name, multisigV4(name, each)]),
    ),
    "squads-v3": await multisigV3(),
  };
}
