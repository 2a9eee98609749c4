//! What libraries do, written as small Rust programs that the interpreter runs like any other.
//!
//! The `.model` files are never compiled. Their types are `_` where they do not matter, and:
//! - `__name(..)` is an intrinsic of the interpreter;
//! - `#[within(a, b)]` limits an item to paths that pass through `a` or `b`;
//! - `#[also(a, b)]` gives a function more names;
//! - a function ignores any arguments past its last parameter. Of a type's methods of one name,
//!   the longest that has enough arguments is taken;
//! - `impl Every` serves all values, `impl Any` those with no better method, and `impl Type` all
//!   types. `Maybe`, `List` and `Bytes` serve options and results, iterators, and account data;
//! - `impl AsX` serves accounts that are declared as `X`, and `impl AsXOfY` those declared as
//!   `X<Y>`, where the target has no method of that name.

pub(super) const MACROS: &str = include_str!("macros.model");

pub(super) const LIBRARIES: &[&str] = &[
    include_str!("core.model"),
    include_str!("solana.model"),
    include_str!("token.model"),
    include_str!("oracle.model"),
    include_str!("anchor.model"),
    include_str!("anchor_calls.model"),
    include_str!("quasar.model"),
    include_str!("pinocchio.model"),
    include_str!("steel.model"),
    include_str!("solitaire.model"),
    include_str!("metaplex.model"),
];

/// Whether the models stand in for a package, even where its source is at hand.
pub(super) fn replaces(package: &str) -> bool {
    MODELLED_PACKAGES.contains(&package)
}

/// Whether a registry or git package is left to the models.
pub(crate) fn has_model(package: &str) -> bool {
    replaces(package) || MODELLED_FAMILIES.iter().any(|family| package.starts_with(family))
}

/// A project's own package may well have such a name, so these serve only for libraries.
const MODELLED_FAMILIES: [&str; 10] = [
    "anchor-",
    "chainlink_solana",
    "pinocchio-",
    "pyth-",
    "quasar-",
    "solana-",
    "spl-associated-token-account-",
    "spl-token-",
    "switchboard-",
    "vipers",
];

const MODELLED_PACKAGES: [&str; 14] = [
    "anchor-lang",
    "anchor-spl",
    "mpl-utils",
    "pinocchio",
    "pinocchio-associated-token-account",
    "pinocchio-system",
    "pinocchio-token",
    "solana-program",
    "solana-sdk",
    "solitaire",
    "spl-associated-token-account",
    "spl-token",
    "spl-token-2022",
    "steel",
];
