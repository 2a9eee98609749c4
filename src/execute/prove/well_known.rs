//! The addresses and account types that every program shares.

use std::sync::LazyLock;

use sha2::{Digest, Sha256};
use solana_address::Address;

use crate::analysis::engine::facts::{Name, Schema};

pub(super) const SYSTEM: Address = Address::new_from_array([0; 32]);
pub(super) const TOKEN: Address = at("TokenkegQfeZyiNwAJbNbGKPFXCWuBvf9Ss623VQ5DA");
pub(super) const ASSOCIATED_TOKEN: Address = at("ATokenGPvbdGVxr1b2hvZbsiqW5xWH25efTNsLJA8knL");
pub(super) const MEMO: Address = at("MemoSq4gqABAXKb96qnH8TysNcWxMyWCqXgDLGmfcHr");

pub(super) const TOKEN_ACCOUNT: &str = "TokenAccount";
pub(super) const MINT: &str = "Mint";

/// What LiteSVM comes with, each with a part of the names that libraries give it.
const BUILT_IN: [(&str, Address); 10] = [
    ("associatedtoken", ASSOCIATED_TOKEN),
    ("token2022", at("TokenzQdBNbLqP5VEhdkAS6EPFLC1PHnBqCXEpPxuEb")),
    ("token", TOKEN),
    ("mint::owner", TOKEN),
    ("system", SYSTEM),
    ("memo", MEMO),
    ("stake", at("Stake11111111111111111111111111111111111111")),
    ("rent", at("SysvarRent111111111111111111111111111111111")),
    ("clock", at("SysvarC1ock11111111111111111111111111111111")),
    ("instructions", at("Sysvar1nstructions1111111111111111111111111")),
];

pub(super) static BYTE: Schema = Schema::Int { bytes: 1, is_signed: false };
pub(super) static NUMBER: Schema = Schema::Int { bytes: 8, is_signed: false };
pub(super) static KEY: Schema = Schema::Bytes(32);

pub(super) static TOKEN_TYPES: LazyLock<[(&str, Schema); 2]> = LazyLock::new(|| {
    let maybe = |inner: &Schema| Schema::Maybe { inner: inner.clone().into(), is_fixed: true };
    let of = |fields: Vec<(&str, Schema)>| Schema::Struct {
        fields: fields.into_iter().map(|(name, schema)| (Name::from(name), schema)).collect(),
        is_aligned: false,
    };
    let states = ["Uninitialized", "Initialized", "Frozen"].into_iter().zip(0..);
    let variants = states.map(|(name, number)| (name.into(), number, of(Vec::new()))).collect();
    let account = vec![
        ("mint", KEY.clone()),
        ("owner", KEY.clone()),
        ("amount", NUMBER.clone()),
        ("delegate", maybe(&KEY)),
        ("state", Schema::Enum { variants, tag_bytes: 1 }),
        ("is_native", maybe(&NUMBER)),
        ("delegated_amount", NUMBER.clone()),
        ("close_authority", maybe(&KEY)),
    ];
    let mint = vec![
        ("mint_authority", maybe(&KEY)),
        ("supply", NUMBER.clone()),
        ("decimals", BYTE.clone()),
        ("is_initialized", Schema::Bool),
        ("freeze_authority", maybe(&KEY)),
    ];
    [(TOKEN_ACCOUNT, of(account)), (MINT, of(mint))]
});

const fn at(text: &str) -> Address {
    Address::from_str_const(text)
}

pub(super) fn is_built_in(address: Address) -> bool {
    BUILT_IN.iter().any(|(_, known)| *known == address)
}

/// The program or sysvar that a name such as `spl_token::ID` or `system_program` suggests.
/// A wrong guess makes the control fail, and no verdict rests on it.
pub(super) fn suggested_by(name: &str) -> Option<Address> {
    let name = name.to_lowercase().replace('_', "");
    BUILT_IN.iter().find(|(part, _)| name.contains(part)).map(|(_, address)| *address)
}

/// An address that a private key could exist for, the same for each use of the label.
pub(super) fn wallet(label: &str) -> Address {
    let hashes = std::iter::successors(Some(Sha256::digest(label)), |it| Some(Sha256::digest(it)));
    let mut addresses = hashes.map(|hash| Address::new_from_array(hash.into()));
    addresses.find(Address::is_on_curve).expect("half of all hashes are on the curve")
}
