//! Takes away what could give a verdict away: comments, and the names of variables, parameters
//! and account fields. Meaning and line numbers stay.
//!
//! There are no types here, so a name is left alone wherever its uses cannot all be told apart.

mod comments;
mod sites;

use std::collections::{HashMap, HashSet};

use sha2::{Digest, Sha256};

use self::sites::{Role, Site, Sites};

/// Fields of Solana, Anchor, SPL, Metaplex and Pyth types, and accounts that Anchor finds by name.
const FOREIGN_FIELDS: &str = "accounts amount associated_token_program bumps close_authority \
                              collection conf creators data decimals delegate epoch executable \
                              freeze_authority key lamports mint mint_authority owner price \
                              program program_id pubkey remaining_accounts rent slot state supply \
                              system_program token_program update_authority";

/// What all files together say about field names.
#[derive(Default)]
struct Fields {
    of_accounts: HashSet<String>,
    /// Names with a use that cannot be renamed.
    pinned: HashSet<String>,
    /// The fields of each struct and variant, by its name.
    records: HashMap<String, Vec<Record>>,
}

struct Record {
    fields: HashSet<String>,
    holds_accounts: bool,
}

/// Rewrites all Rust files of one checkout. A file that does not parse keeps its names.
pub(super) fn disguise(files: &mut [(String, Vec<u8>)]) {
    let mut fields = Fields::default();
    fields.pinned.extend(FOREIGN_FIELDS.split(' ').map(str::to_owned));
    let mut surveyed = Vec::new();
    for (_, file) in files.iter_mut().filter(|(path, _)| path.ends_with(".rs")) {
        let Some(text) = str::from_utf8(file).ok().and_then(comments::strip) else { continue };
        let sites = Sites::guard_scan(&text, &mut fields);
        proc_macro2::extra::invalidate_current_thread_spans();
        surveyed.push((file, text, sites));
    }
    for (file, text, sites) in surveyed {
        *file = rewrite(&text, sites, &fields).into_bytes();
    }
}

fn rewrite(text: &str, mut sites: Vec<Site>, fields: &Fields) -> String {
    sites.sort_by_key(|site| site.bytes.start);
    let (mut result, mut copied) = (String::new(), 0);
    // A shorthand such as `Point { x }` is two sites in one place: a field and a variable.
    for sites in sites.chunk_by(|a, b| a.bytes == b.bytes) {
        let Site { bytes, name, .. } = &sites[0];
        result += &text[copied..bytes.start];
        let renames = |role: &Role| match role {
            Role::Variable => true,
            Role::Kept => false,
            Role::Field => fields.renames(name),
            Role::Label { record, labels, builds_accounts } => {
                fields.renames(name) && fields.declares(record, labels, *builds_accounts)
            }
        };
        let names =
            sites.iter().map(|site| if renames(&site.role) { alias(name) } else { name.clone() });
        let mut names: Vec<_> = names.collect();
        names.dedup();
        result += &names.join(": ");
        copied = bytes.end;
    }
    result + &text[copied..]
}

impl Fields {
    fn renames(&self, name: &str) -> bool {
        self.of_accounts.contains(name) && !self.pinned.contains(name)
    }

    /// Whether a struct literal or pattern is of the checkout's own type, not a foreign namesake.
    fn declares(&self, record: &str, labels: &[String], builds_accounts: bool) -> bool {
        self.records.get(record).into_iter().flatten().any(|own| {
            labels.iter().all(|label| own.fields.contains(label))
                && (builds_accounts || !own.holds_accounts)
        })
    }
}

fn alias(name: &str) -> String {
    let unused = if name.starts_with('_') { "_" } else { "" };
    format!("{unused}n{}", hex::encode(&Sha256::digest(name)[..4]))
}

#[cfg(test)]
mod tests {
    use super::*;

    /// `expected` marks each renamed word with `%`.
    fn check(expected: &str) {
        assert_eq!(disguised(&expected.replace('%', "")), with_aliases(expected));
    }

    fn disguised(text: &str) -> String {
        let mut files = [("lib.rs".to_owned(), text.into())];
        disguise(&mut files);
        String::from_utf8_lossy(&files[0].1).into_owned()
    }

    fn with_aliases(marked: &str) -> String {
        let word = regex::Regex::new(r"%(\w+)").unwrap();
        word.replace_all(marked, |found: &regex::Captures| alias(&found[1])).into_owned()
    }

    #[test]
    fn variables_change_but_fields_methods_and_functions_do_not() {
        check(
            "fn pay(%owner: &Info, %sum: u64) { let fee = fee(%sum); let %key = %owner.key();
                require!(%owner.owner != %key && 0..%sum, Error::owner); Transfer { sum: %sum }; }",
        );
    }

    #[test]
    fn an_account_field_changes_with_its_constraints_and_the_state_that_names_it() {
        check(
            "#[derive(Accounts)] struct Transfer {
                #[account(signer, has_one = %authority, seeds = [%signer.key().as_ref()])] \
                %vault: V,
                #[account(token::authority = %authority)] mint: M, %authority: A, %signer: S,
            }
            struct V { %authority: Pubkey }
            fn run(%ctx: C) { token::Transfer { authority: %ctx.accounts.%authority }; \
                V { %authority: x }; }",
        );
    }

    #[test]
    fn a_shorthand_is_spelled_out_and_comments_go() {
        let text = disguised(
            "/// CHECK: fine\nfn f(a: u8) { /* VULN\n */ P { a, b: \"// text\" } } // safe",
        );
        let lines: Vec<_> = text.lines().map(str::trim).collect();
        assert_eq!(
            lines.join("\n"),
            with_aliases("\nfn f(%a: u8) {\nP { a: %a, b: \"// text\" } }")
        );
    }
}
