import { createHash } from "node:crypto";
import { Keypair, type PublicKey } from "@solana/web3.js";

export interface Account {
  address: PublicKey;
  owner: PublicKey;
  data: Buffer;
  /** The program's upgrade authority when this account controls it. */
  authority?: PublicKey;
  realm?: PublicKey;
}

export type Accounts = Record<string, Account>;

export function sha256(text: string): Buffer {
  return createHash("sha256").update(text).digest();
}

/** An on-curve address that is the same on every run. */
export function fixedKey(label: string): PublicKey {
  return Keypair.fromSeed(sha256(label)).publicKey;
}

export const PROGRAM = fixedKey("program");
export const KEY = fixedKey("key");
