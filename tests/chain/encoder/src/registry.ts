import type { IdlV01 } from "@codama/nodes-from-anchor";
import { BorshInstructionCoder, type Idl } from "@coral-xyz/anchor";
import { KEY, PROGRAM } from "./account";

/** The audited program's interface, as Anchor wrote it before 0.30. */
export const LEGACY_IDL: Idl = {
  version: "0.1.0",
  name: "registry",
  instructions: [
    {
      name: "setAdmin",
      accounts: [
        { name: "config", isMut: true, isSigner: false },
        { name: "admin", isMut: false, isSigner: true },
      ],
      args: [{ name: "newAdmin", type: "publicKey" }],
    },
    {
      name: "sweep",
      accounts: [
        {
          name: "common",
          accounts: [
            { name: "config", isMut: false, isSigner: false },
            { name: "admin", isMut: false, isSigner: true },
          ],
        },
        { name: "treasury", isMut: true, isSigner: false },
        { name: "receiver", isMut: true, isSigner: false, isOptional: true },
      ],
      args: [],
    },
  ],
};

function discriminator(instruction: string, args: object): number[] {
  return [...new BorshInstructionCoder(LEGACY_IDL).encode(instruction, args).subarray(0, 8)];
}

/** The same interface, as Anchor writes it from 0.30. */
export const IDL: IdlV01 = {
  address: PROGRAM.toBase58(),
  metadata: { name: "registry", version: "0.1.0", spec: "0.1.0" },
  instructions: [
    {
      name: "set_admin",
      discriminator: discriminator("setAdmin", { newAdmin: KEY }),
      accounts: [
        { name: "config", writable: true },
        { name: "admin", signer: true },
      ],
      args: [{ name: "new_admin", type: "pubkey" }],
    },
    {
      name: "sweep",
      discriminator: discriminator("sweep", {}),
      accounts: [
        { name: "common", accounts: [{ name: "config" }, { name: "admin", signer: true }] },
        { name: "treasury", writable: true },
        { name: "receiver", writable: true, optional: true },
      ],
      args: [],
    },
  ],
};

export const SECURITY = {
  name: "Registry",
  project_url: "https://registry.example.invalid",
  contacts: ["email:security@example.invalid", "link:https://registry.example.invalid/report"],
  policy: "https://registry.example.invalid/security-policy",
  auditors: ["Audit Firm A", "Audit Firm B"],
};
