import { rootNodeFromAnchor } from "@codama/nodes-from-anchor";
import { address } from "@solana/kit";
import { PublicKey } from "@solana/web3.js";
import {
  Compression,
  Format,
  findCanonicalPda,
  getBufferEncoder,
  getMetadataEncoder,
  type PackedData,
  PROGRAM_METADATA_PROGRAM_ADDRESS,
  packDirectData,
  packExternalData,
  packUrlData,
} from "@solana-program/program-metadata";
import { type Account, type Accounts, fixedKey, KEY, PROGRAM } from "./account";
import { IDL, SECURITY } from "./registry";

const OWNER = new PublicKey(PROGRAM_METADATA_PROGRAM_ADDRESS);

async function canonical(seed: string, packed: PackedData): Promise<Account> {
  const program = address(PROGRAM.toBase58());
  const [pda] = await findCanonicalPda({ program, seed });
  const data = getMetadataEncoder().encode({
    ...packed,
    program,
    authority: null,
    mutable: true,
    canonical: true,
    seed,
    format: Format.Json,
    dataLength: packed.data.length,
  });
  return { address: new PublicKey(pda), owner: OWNER, data: Buffer.from(data) };
}

/** A buffer account holding `packed`, and the external source that points into it. */
function external(packed: PackedData): { holder: Account; pointer: PackedData } {
  const at = fixedKey("idl-external-data");
  const bytes = getBufferEncoder().encode({
    program: null,
    authority: address(KEY.toBase58()),
    canonical: false,
    seed: "",
    data: packed.data,
  });
  const pointer = packExternalData({
    address: address(at.toBase58()),
    offset: bytes.length - packed.data.length,
    length: packed.data.length,
    compression: packed.compression,
    encoding: packed.encoding,
  });
  // Other bytes follow, so that the length is not just the rest of the account.
  const data = Buffer.concat([Buffer.from(bytes), Buffer.alloc(32, 0xff)]);
  return { holder: { address: at, owner: OWNER, data }, pointer };
}

export async function metadataAccounts(): Promise<Accounts> {
  const idl = packDirectData({ content: JSON.stringify(IDL) });
  const codama = packDirectData({
    content: JSON.stringify(rootNodeFromAnchor(IDL)),
    compression: Compression.Gzip,
  });
  const url = packUrlData({ url: "https://idl.example.invalid/registry.json" });
  const security = packDirectData({ content: JSON.stringify(SECURITY) });
  const { holder, pointer } = external(idl);
  return {
    "idl-metadata": await canonical("idl", idl),
    "idl-metadata-codama": await canonical("idl", codama),
    "idl-metadata-url": await canonical("idl", url),
    "idl-metadata-external": await canonical("idl", pointer),
    "idl-external-data": holder,
    "security-metadata": await canonical("security", security),
  };
}
