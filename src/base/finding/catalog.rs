//! The ids of the ARES-AGENT catalog, as other names for our classes.

use strum::IntoEnumIterator;

use super::Class::{self, *};

/// Of several ids for one class, the nearest in meaning comes first.
const CATALOG: [(&str, Class); 34] = [
    ("account-close-revival", CloseRevival),
    ("account-data-matching", AccountDataMismatch),
    ("anchor-constraint-gap", AccountDataMismatch),
    ("authority-mismanagement", AccountDataMismatch),
    ("spl-authority-check", AccountDataMismatch),
    ("account-reinitialization", Reinitialization),
    ("arbitrary-cpi", ArbitraryCpi),
    ("business-logic-error", BusinessLogic),
    ("unchecked-cpi-return", BusinessLogic),
    ("denial-of-service", DenialOfService),
    ("fuzzing-crash", DenialOfService),
    ("missing-rent-exemption", DenialOfService),
    ("duplicate-mutable-account", DuplicateMutableAccounts),
    ("insecure-init-order", UnprotectedInitializer),
    ("instruction-introspection", InstructionIntrospection),
    ("integer-overflow-underflow", IntegerOverflow),
    ("missing-owner-check", MissingOwnerCheck),
    ("missing-reload-after-cpi", StaleAfterCpi),
    ("missing-revalidation", StaleAfterCpi),
    ("reentrancy-risk", StaleAfterCpi),
    ("missing-signer-check", MissingSigner),
    ("missing-slippage-protection", MissingSlippage),
    ("non-canonical-bump", NonCanonicalBump),
    ("oracle-price-manipulation", OracleValidation),
    ("pda-seed-collision", PdaSeedCollision),
    ("pda-privileges", PdaSeedCollision),
    ("precision-loss", PrecisionLoss),
    ("remaining-accounts-validation", UnvalidatedRemainingAccounts),
    ("state-transition-gap", MissingStateUpdate),
    ("sysvar-spoofing", SysvarSpoofing),
    ("token-2022-extension-risk", Token2022),
    ("type-cosplay", TypeConfusion),
    ("unsafe-type-cast", UnsafeCast),
    ("upgrade-authority-risk", UpgradeAuthority),
];

impl Class {
    /// By its own id, or by one of the catalog.
    pub(crate) fn named(name: &str) -> Option<Self> {
        let alias = || CATALOG.iter().find(|(id, _)| *id == name).map(|(_, class)| *class);
        name.parse().ok().or_else(alias)
    }

    /// Its own id, then those of the catalog.
    pub(crate) fn names(self) -> impl Iterator<Item = &'static str> {
        let aliases = CATALOG.iter().filter(move |(_, class)| *class == self);
        [self.into()].into_iter().chain(aliases.map(|(id, _)| *id))
    }

    /// As a person writes it. The error says what to write instead.
    pub(crate) fn typed(name: &str) -> Result<Self, String> {
        let plain = name.trim().to_lowercase().replace(['_', ' '], "-");
        let likeness = |class: &Self| strsim::jaro_winkler(class.into(), &plain);
        Self::named(&plain).ok_or_else(|| {
            match Self::iter().max_by(|a, b| likeness(a).total_cmp(&likeness(b))) {
                Some(near) if likeness(&near) > 0.8 => {
                    format!("unknown class `{name}`; did you mean `{near}`?")
                }
                _ => format!("unknown class `{name}`; `ares explain` lists the rules"),
            }
        })
    }

    /// Its own id, if the catalog has none.
    pub(crate) fn catalog_id(self) -> &'static str {
        self.names().nth(1).unwrap_or(self.into())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_id_is_shadowed_and_every_class_survives_the_round_trip() {
        for (id, class) in CATALOG {
            assert_eq!(Class::named(id), Some(class), "{id}");
        }
        for class in Class::iter() {
            assert_eq!(Class::named(class.catalog_id()), Some(class));
        }
    }
}
