//! The classes that only Solidity has. Slither makes their claims.

use super::Rule;
use crate::base::finding::Class;

pub(super) const ACCESS_CONTROL: Rule = Rule {
    class: Class::AccessControl,
    summary: "Solidity: anyone can call a function that only some should",
    page: include_str!("../../../rules/access-control.md"),
    check: |_| Vec::new(),
};

pub(super) const REENTRANCY: Rule = Rule {
    class: Class::Reentrancy,
    summary: "Solidity: a contract can be entered again before its state is up to date",
    page: include_str!("../../../rules/reentrancy.md"),
    check: |_| Vec::new(),
};
