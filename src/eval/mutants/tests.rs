use std::time::Duration;

use super::guard_scan::guard_scan;
use super::harmless::Exclusion::{self, *};
use super::*;
use crate::base::finding::{Level, Severity, Verdict};
use crate::base::source::Loss;
use crate::input::workspace::from_texts;

/// Lines that end in `// KIND` must be those that are mutated, and `excuses` explain the others.
#[track_caller]
fn check(library: &str, excuses: &[Exclusion]) {
    let manifest = "[package]\nname = \"p\"\nversion = \"1.0.0\"";
    let guard_scan = guard_scan(&from_texts(&[("Cargo.toml", manifest), ("src/lib.rs", library)]));
    let marks = library
        .lines()
        .zip(1..)
        .filter_map(|(line, number)| Some((number, line.split_once("// ")?.1.to_owned())));
    let found =
        guard_scan.mutations.iter().map(|mutation| (mutation.line, mutation.kind.to_string()));
    assert_eq!(found.collect::<Vec<_>>(), marks.collect::<Vec<_>>());
    assert_eq!(guard_scan.harmless, excuses);
    for mutation in guard_scan.mutations {
        let mutated = mutation.mutated_text();
        assert!(mutated != library && syn::parse_file(&mutated).is_ok(), "{mutated}");
        assert_eq!(mutated.lines().count(), library.lines().count());
    }
}

#[test]
fn anchor_guards_are_mutated_unless_something_else_stands_in() {
    check(
        "#[program] mod p { pub fn pay(ctx: Context<Pay>) { ctx.accounts.pay() } }
        impl Pay { fn pay(&self) {
            self.pool.paid += self.price.value + self.ticket.sum;
            Transfer { from: self.vault, to: self.wallet, authority: self.user.to_account_info() };
        } }
        #[derive(Accounts)] struct Pay<'i> {
            #[account(mut, has_one = admin @ E::Admin, // has-one
                has_one = idle)] pool: Account<'i, Pool>,
            admin: Signer<'i>, // signer-type
            idle: AccountInfo<'i>,
            #[account(address = pool.price)] price: Account<'i, Price>, // address
            #[account(seeds = [pool.key().as_ref()], bump, has_one = pool)] ticket: Account<'i, T>,
            #[account(init, payer = payer)] receipt: Account<'i, Receipt>,
            payer: Signer<'i>,
            user: Signer<'i>,
            cranker: Signer<'i>,
            #[account(address = pool.vault, constraint = pool.vault == vault.key())] vault: V,
        }
        #[derive(Accounts)] struct Unreached<'i> { #[account(address = A)] admin: Signer<'i> }",
        &[Unused, Pinned, SignatureDemanded, SignatureDemanded, NoAuthority, Repeated],
    );
}

#[test]
fn native_guards_are_followed_into_helpers() {
    check(
        "fn process_instruction(program_id: &Pubkey, accounts: &[AccountInfo]) {
            let [config_info, pool_info, admin, token_program] = accounts;
            assert_owned_by(config_info, program_id)?; // owner-test
            if pool_info.owner != program_id { return Err(E); }
            let config = Config::unpack(&config_info.data.borrow())?;
            authorize(&config.admin, admin)?;
            if *token_program.key != spl_token::id() { return Err(E); }
            #[cfg(feature = \"strict\")]
            if *pool_info.key != POOL { return Err(E); }
            pool_info.data.borrow_mut()[0] = 1;
            invoke(token_program);
        }
        fn authorize(expected: &Pubkey, given: &AccountInfo) {
            if expected != given.key { // key-test
                return Err(E);
            }
            if is_multisig() { count(); }
            else if !given.is_signer { return Err(E); } // signer-test
        }
        #[cfg(test)]
        mod tests { fn process_instruction(all: &[AccountInfo]) { \
            let [a] = all; assert_signer(a)?; } }",
        &[Written, TestedByLibrary],
    );
}

#[test]
fn a_program_must_be_called_and_a_sysvar_read_raw() {
    check(
        "#[program] mod p { pub fn go(ctx: Context<Go>) {
            let Go { venue_program, farm_program, raw, checked } = ctx.accounts;
            venue::cpi::go(CpiContext::new(venue_program.to_account_info(), farm_program));
            load_current_index(&raw.data.borrow()) + load_current_index_checked(checked);
        } }
        #[derive(Accounts)] struct Go<'i> {
            #[account(address = VENUE)] venue_program: A, // address
            #[account(address = FARM)] farm_program: A,
            #[account(address = solana_program::sysvar::instructions::ID)] raw: A, // address
            #[account(address = solana_program::sysvar::instructions::ID)] checked: A,
        }",
        &[NeverCalled, TestedByLibrary],
    );
}

#[test]
fn only_a_new_finding_of_the_family_in_a_whole_audit_catches_a_mutant() {
    let claim = |verdict, class| Claim {
        verdict,
        class,
        file: "lib.rs".into(),
        line: 1,
        column: 1,
        severity: Severity::High,
        confidence: Level::High,
        title: String::new(),
    };
    let scan = |claims| Scan {
        claims,
        notes: Vec::new(),
        instructions: 1,
        losses: Vec::new(),
        elapsed: Duration::ZERO,
    };
    let caught = |before, after: Scan| {
        let outcome = judge(Class::MissingSigner, &scan(before), &after);
        [outcome.passed, outcome.passed_with_leads]
    };
    let finding = || vec![claim(Verdict::Supported, Class::AccountDataMismatch)];
    let lead = || vec![claim(Verdict::Unresolved, Class::AccountDataMismatch)];
    let stranger = vec![claim(Verdict::Supported, Class::UnsafeCast)];
    let losses = vec![Loss { path: "lib.rs".into(), line: None, reason: "panicked".into() }];
    assert_eq!(caught(lead(), scan(finding())), [true, true]);
    assert_eq!(caught(vec![], scan(lead())), [false, true]);
    assert_eq!(caught(finding(), scan(finding())), [false, false]);
    assert_eq!(caught(finding(), scan(lead())), [false, false]);
    assert_eq!(caught(vec![], scan(stranger)), [false, false]);
    assert_eq!(caught(vec![], Scan { losses, ..scan(finding()) }), [false, false]);
}
