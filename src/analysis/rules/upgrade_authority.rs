use super::Rule;
use crate::base::finding::Class;

/// Source cannot show it, so the `onchain` analyzer makes its claims.
pub(super) const RULE: Rule = Rule {
    class: Class::UpgradeAuthority,
    summary: "Few can replace the deployed program, or it is not the build that it is said to be",
    page: include_str!("../../../rules/upgrade-authority.md"),
    check: |_| Vec::new(),
};
