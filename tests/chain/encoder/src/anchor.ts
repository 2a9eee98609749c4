import { BN, BorshAccountsCoder, type Idl } from "@coral-xyz/anchor";
import { encodeIdlAccount, idlAddress } from "@coral-xyz/anchor/dist/cjs/idl";
import { PublicKey } from "@solana/web3.js";
import { packDirectData } from "@solana-program/program-metadata";
import { type Account, type Accounts, KEY, PROGRAM, sha256 } from "./account";
import { LEGACY_IDL } from "./registry";

const VERIFY_PROGRAM = new PublicKey("verifycLy8mB96wd9wqq3WDXQwM4oU6r42Th37Db9fC");
const OTTERSEC = new PublicKey("9VWiUUhgNoRwTH5NVehYJEDwcotwYX3VgW4MChiHPAqU");

/** Describes the account of github.com/otter-sec/otter-verify, for Anchor's coder. */
const VERIFY_IDL: Idl = {
  version: "0.1.0",
  name: "otter_verify",
  instructions: [],
  accounts: [
    {
      name: "BuildParams",
      type: {
        kind: "struct",
        fields: [
          { name: "address", type: "publicKey" },
          { name: "signer", type: "publicKey" },
          { name: "version", type: "string" },
          { name: "gitUrl", type: "string" },
          { name: "commit", type: "string" },
          { name: "args", type: { vec: "string" } },
          { name: "deploySlot", type: "u64" },
          { name: "bump", type: "u8" },
        ],
      },
    },
  ],
};

async function legacyIdl(): Promise<Account> {
  // Anchor's client skips this discriminator when reading and never writes it.
  const discriminator = sha256("internal:IdlAccount").subarray(0, 8);
  // Plain zlib from a pinned library: the output of node:zlib varies with the Node build.
  const packed = packDirectData({ content: JSON.stringify(LEGACY_IDL) });
  const body = encodeIdlAccount({ authority: KEY, data: Buffer.from(packed.data) });
  const data = Buffer.concat([discriminator, body, Buffer.alloc(64)]);
  return { address: await idlAddress(PROGRAM), owner: PROGRAM, data };
}

async function buildRecord(signer: PublicKey): Promise<Account> {
  const [address, bump] = PublicKey.findProgramAddressSync(
    [Buffer.from("otter_verify"), signer.toBuffer(), PROGRAM.toBuffer()],
    VERIFY_PROGRAM,
  );
  const data = await new BorshAccountsCoder(VERIFY_IDL).encode("BuildParams", {
    address: PROGRAM,
    signer,
    version: "0.5.2",
    gitUrl: "https://git.example.invalid/registry.git",
    commit: "a".repeat(40),
    args: ["--library-name", "registry"],
    deploySlot: new BN(4200),
    bump,
  });
  return { address, owner: VERIFY_PROGRAM, data };
}

export async function anchorAccounts(): Promise<Accounts> {
  return {
    "idl-legacy": await legacyIdl(),
    "build-record": await buildRecord(KEY),
    "build-record-ottersec": await buildRecord(OTTERSEC),
  };
}
