//! The addresses and account types that every program shares.

use std::cell::RefCell;
use std::iter::successors;
use std::sync::LazyLock;

use rustc_hash::FxHashMap;
use sha2::{Digest, Sha256};
use solana_address::Address;

pub(crate) use super::chore::{ASSOCIATED_TOKEN, SYSTEM};
use crate::analysis::engine::facts::{Name, Schema};

pub(crate) const TOKEN: Address = at("TokenkegQfeZyiNwAJbNbGKPFXCWuBvf9Ss623VQ5DA");
pub(crate) const TOKEN_2022: Address = at("TokenzQdBNbLqP5VEhdkAS6EPFLC1PHnBqCXEpPxuEb");
pub(crate) const MEMO: Address = at("MemoSq4gqABAXKb96qnH8TysNcWxMyWCqXgDLGmfcHr");
pub(crate) const WRAPPED_SOL: Address = at("So11111111111111111111111111111111111111112");
pub(crate) const INSTRUCTIONS: Address = at("Sysvar1nstructions1111111111111111111111111");

/// A program that anyone could deploy. It does nothing, and owns whatever bytes its maker likes.
pub(crate) const STRANGERS_PROGRAM: Address = at("StrangersProgram111111111111111111111111111");

pub(crate) const TOKEN_ACCOUNT: &str = "TokenAccount";
pub(crate) const MINT: &str = "Mint";

/// Each with a part of the names that libraries give it. The first that fits counts.
const NAMED: [(&str, Address); 14] = [
    ("metadata", at("metaqbxxUerdq28cj1RbAWkYQm3ybzjb6a8bt518x1s")),
    ("nativemint", WRAPPED_SOL),
    ("associatedtoken", ASSOCIATED_TOKEN),
    ("token2022", TOKEN_2022),
    ("token", TOKEN),
    ("mint::owner", TOKEN),
    ("system", SYSTEM),
    ("memo", MEMO),
    ("stake", at("Stake11111111111111111111111111111111111111")),
    ("rent", at("SysvarRent111111111111111111111111111111111")),
    ("clock", at("SysvarC1ock11111111111111111111111111111111")),
    ("slothashes", at("SysvarS1otHashes111111111111111111111111111")),
    ("recentblockhashes", at("SysvarRecentB1ockHashes11111111111111111111")),
    ("instructions", INSTRUCTIONS),
];

pub(crate) static BYTE: Schema = Schema::Int { bytes: 1, is_signed: false };
pub(crate) static NUMBER: Schema = Schema::Int { bytes: 8, is_signed: false };
pub(crate) static KEY: Schema = Schema::Bytes(32);

pub(crate) static TOKEN_TYPES: LazyLock<[(&str, Schema); 2]> = LazyLock::new(|| {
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

/// The program or sysvar that a name such as `spl_token::ID` or `system_program` suggests.
/// A wrong guess makes a call fail, and no verdict rests on it.
pub(crate) fn suggested_by(name: &str) -> Option<Address> {
    let name = name.to_lowercase().replace('_', "");
    NAMED.iter().find(|(part, _)| name.contains(part)).map(|(_, address)| *address)
}

/// An address that a private key could exist for, the same for each use of the label.
pub(crate) fn wallet(label: &str) -> Address {
    /// The test for the curve is slow, and the same labels come again and again.
    const MAX_KNOWN: usize = 20_000;
    thread_local!(static KNOWN: RefCell<FxHashMap<String, Address>> = RefCell::default());
    KNOWN.with_borrow_mut(|known| {
        if let Some(address) = known.get(label) {
            return *address;
        }
        if known.len() >= MAX_KNOWN {
            known.clear();
        }
        let hashes = successors(Some(Sha256::digest(label)), |it| Some(Sha256::digest(it)));
        let mut addresses = hashes.map(|hash| Address::new_from_array(hash.into()));
        let address = addresses.find(Address::is_on_curve).expect("half of all are on the curve");
        *known.entry(label.to_owned()).or_insert(address)
    })
}
