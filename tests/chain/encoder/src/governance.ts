import { BN } from "@coral-xyz/anchor";
import {
  Governance,
  GovernanceAccountType,
  GovernanceConfig,
  getGovernanceSchemaForAccount,
  getNativeTreasuryAddress,
  MintMaxVoteWeightSource,
  PROGRAM_VERSION_V3,
  VoteThreshold,
  VoteThresholdType,
  VoteTipping,
  withCreateGovernance,
  withCreateProgramGovernance,
  withCreateRealm,
} from "@solana/spl-governance";
import { PublicKey } from "@solana/web3.js";
import { serialize } from "borsh";
import { type Account, type Accounts, fixedKey, KEY, PROGRAM } from "./account";

const SHARED_INSTANCE = new PublicKey("GovER5Lthms3bLBqWub97yVrMmEogzX7xNjdXpPPCVZw");
const DISABLED = new VoteThreshold({ type: VoteThresholdType.Disabled });

/** The program always allocates this much, though a disabled threshold is a byte shorter. */
const ACCOUNT_SIZE = 236;

function yesVote(value: number): VoteThreshold {
  return new VoteThreshold({ type: VoteThresholdType.YesVotePercentage, value });
}

function configOf(
  community: VoteThreshold,
  council: VoteThreshold,
  holdUp: number,
): GovernanceConfig {
  return new GovernanceConfig({
    communityVoteThreshold: community,
    minCommunityTokensToCreateProposal: new BN(1_000_000),
    minInstructionHoldUpTime: holdUp,
    baseVotingTime: 259200,
    communityVoteTipping: VoteTipping.Strict,
    councilVoteThreshold: council,
    councilVetoVoteThreshold: DISABLED,
    minCouncilTokensToCreateProposal: new BN(1),
    councilVoteTipping: VoteTipping.Early,
    communityVetoVoteThreshold: DISABLED,
    votingCoolOffTime: 43200,
    depositExemptProposalCount: 10,
  });
}

function encode(
  accountType: GovernanceAccountType,
  realm: PublicKey,
  config: GovernanceConfig,
): Buffer {
  const account = new Governance({
    accountType,
    realm,
    governedAccount: PROGRAM,
    config,
    reserved: new Uint8Array(120),
    proposalCount: 0,
    activeProposalCount: new BN(0),
  });
  return Buffer.concat(
    [serialize(getGovernanceSchemaForAccount(accountType), account)],
    ACCOUNT_SIZE,
  );
}

// The client derives realm and governance addresses only inside its instruction builders,
// so those are called here and their instructions dropped.
function realmOf(owner: PublicKey): Promise<PublicKey> {
  return withCreateRealm(
    [],
    owner,
    PROGRAM_VERSION_V3,
    "Registry",
    KEY,
    fixedKey("community mint"),
    KEY,
    fixedKey("council mint"),
    MintMaxVoteWeightSource.FULL_SUPPLY_FRACTION,
    new BN(1),
  );
}

async function communityGovernance(owner: PublicKey): Promise<Account> {
  const realm = await realmOf(owner);
  const config = configOf(yesVote(60), DISABLED, 172800);
  const address = await withCreateGovernance(
    [],
    owner,
    PROGRAM_VERSION_V3,
    realm,
    PROGRAM,
    config,
    KEY,
    KEY,
    KEY,
  );
  const data = encode(GovernanceAccountType.GovernanceV2, realm, config);
  return { address, owner, data, authority: address, realm };
}

async function councilGovernance(owner: PublicKey): Promise<Account> {
  const realm = await realmOf(owner);
  const config = configOf(DISABLED, yesVote(50), 0);
  const address = await withCreateProgramGovernance(
    [],
    owner,
    PROGRAM_VERSION_V3,
    realm,
    PROGRAM,
    config,
    false,
    KEY,
    KEY,
    KEY,
    KEY,
  );
  const data = encode(GovernanceAccountType.ProgramGovernanceV2, realm, config);
  return { address, owner, data, authority: await getNativeTreasuryAddress(owner, address), realm };
}

export async function governanceAccounts(): Promise<Accounts> {
  return {
    governance: await communityGovernance(SHARED_INSTANCE),
    "governance-treasury": await councilGovernance(SHARED_INSTANCE),
    "governance-own-program": await communityGovernance(fixedKey("governance program")),
  };
}
