//! What a client does before it calls a program, through the System and token programs.

use solana_address::Address;
use solana_instruction::{AccountMeta, Instruction};

pub(crate) const SYSTEM: Address = Address::new_from_array([0; 32]);
pub(crate) const ASSOCIATED_TOKEN: Address =
    Address::from_str_const("ATokenGPvbdGVxr1b2hvZbsiqW5xWH25efTNsLJA8knL");

pub(crate) const MINT_BYTES: usize = 82;
pub(crate) const HOLDING_BYTES: usize = 165;

/// `by` signs and pays. `token` is the token program.
#[derive(Debug, Clone, PartialEq, Hash)]
pub(crate) enum Chore {
    Mint { by: Address, account: Address, token: Address, decimals: u8, authority: Address },
    Associated { by: Address, account: Address, token: Address, mint: Address, owner: Address },
    Holding { by: Address, account: Address, token: Address, mint: Address, owner: Address },
    Issue { by: Address, account: Address, token: Address, mint: Address, amount: u64 },
    Blank { by: Address, account: Address, owner: Address, size: usize },
    Pay { by: Address, account: Address, amount: u64 },
}

/// The lamports that an account of this size must keep.
pub(crate) fn rent(size: usize) -> u64 {
    (size as u64 + 128) * 6_960
}

impl Chore {
    pub(crate) fn account(&self) -> Address {
        let (Self::Mint { account, .. }
        | Self::Associated { account, .. }
        | Self::Holding { account, .. }
        | Self::Issue { account, .. }
        | Self::Blank { account, .. }
        | Self::Pay { account, .. }) = self;
        *account
    }

    pub(crate) fn instructions(&self) -> Vec<Instruction> {
        let (signer, changed) = (|it| AccountMeta::new(it, true), |it| AccountMeta::new(it, false));
        let read = |it| AccountMeta::new_readonly(it, false);
        let call = |program_id, accounts, data: &[&[u8]]| Instruction {
            program_id,
            accounts,
            data: data.concat(),
        };
        let create = |by, account, owner: Address, size: usize| {
            let (lamports, size) = (rent(size).to_le_bytes(), (size as u64).to_le_bytes());
            let data = [&[0; 4][..], &lamports, &size, owner.as_ref()];
            call(SYSTEM, vec![signer(by), signer(account)], &data)
        };
        match *self {
            Self::Mint { by, account, token, decimals, authority } => vec![
                create(by, account, token, MINT_BYTES),
                call(token, vec![changed(account)], &[&[20, decimals], authority.as_ref(), &[0]]),
            ],
            Self::Associated { by, account, token, mint, owner } => {
                let others = [owner, mint, SYSTEM, token].map(read);
                let accounts = [signer(by), changed(account)].into_iter().chain(others);
                vec![call(ASSOCIATED_TOKEN, accounts.collect(), &[&[1]])]
            }
            Self::Holding { by, account, token, mint, owner } => vec![
                create(by, account, token, HOLDING_BYTES),
                call(token, vec![changed(account), read(mint)], &[&[18], owner.as_ref()]),
            ],
            Self::Issue { by, account, token, mint, amount } => {
                let accounts = vec![changed(mint), changed(account), signer(by)];
                vec![call(token, accounts, &[&[7], &amount.to_le_bytes()])]
            }
            Self::Blank { by, account, owner, size } => vec![create(by, account, owner, size)],
            Self::Pay { by, account, amount } => {
                let data = [&[2, 0, 0, 0][..], &amount.to_le_bytes()];
                vec![call(SYSTEM, vec![signer(by), changed(account)], &data)]
            }
        }
    }
}
