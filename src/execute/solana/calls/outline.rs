//! What all calls of one instruction share, learnt from a draft on accounts that could be anything.

use rustc_hash::FxHashSet;

use super::catalog::Catalog;
use super::codec::{Value, width};
use super::draft::{Buffer, Draft, Place, Var};
use super::guesses::Guesses;
use super::repair::Side;
use crate::analysis::engine::derive::{Change, InstructionFacts};
use crate::analysis::engine::facts::{AccountId, AccountSet, Kind, Schema, Term, Traits};
use crate::execute::solana::chain::well_known::MINT;

pub(crate) struct Outline<'c, 'f> {
    /// With only what selects the instruction and its path.
    pub draft: Draft<'c, 'f>,
    /// The pairs of addresses that must be equal.
    pub(super) ties: Vec<[End<'f>; 2]>,
    /// The variants that guards ask of records.
    pub(super) states: Vec<(Var, Value)>,
    /// The programs and sysvars that names and calls suggest.
    pub(super) programs: Vec<(AccountId, Value)>,
    /// The accounts that people sign as.
    pub signers: AccountSet,
    /// Accounts that hold nothing before the call.
    pub new: AccountSet,
    /// Accounts that the call creates if they are missing.
    pub may_be_new: AccountSet,
    /// Accounts that hold a program's own state.
    pub records: AccountSet,
    /// Mints that the program issues, or demands something of.
    pub(super) own_mints: AccountSet,
    /// The arguments that say how much the caller pays.
    pub paid: Vec<Var>,
}

/// One side of a tie.
pub(super) enum End<'f> {
    Place(Place<'f>),
    /// With the accounts that it is computed from, and whether arguments go into it.
    Computed(Term, AccountSet, bool),
}

impl End<'_> {
    pub(super) fn accounts(&self) -> AccountSet {
        match self {
            Self::Place(place) => place.var.account().into_iter().collect(),
            Self::Computed(_, accounts, _) => *accounts,
        }
    }
}

impl<'c, 'f> Outline<'c, 'f> {
    pub(crate) fn new(
        catalog: &'c Catalog<'f>,
        facts: &'c InstructionFacts<'f>,
        guesses: Guesses,
    ) -> Self {
        let mut draft = Draft::imagined(catalog, facts, guesses);
        let accounts = draft.accounts();
        let those = |is_it: &dyn Fn(AccountId) -> bool| {
            accounts.clone().filter(|it| is_it(*it)).collect::<AccountSet>()
        };
        let new =
            those(&|id| facts.is_new(facts.on_every_path(), id)) - facts.noted("created if needed");
        let new = new & draft.blank;
        let (equalities, states) = demands(&draft);
        let in_guards = equalities.into_iter().map(|pair| pair.map(Side::Term));
        let calls = facts.effects.iter().filter(|it| it.call().is_some()).zip(&*draft.calls);
        let made = calls.filter(|it| draft.truth(it.0.event.path) != Some(false));
        let in_calls = made.flat_map(|(_, call)| draft.ties_in(call));
        let ties: Vec<_> =
            in_guards.chain(in_calls).map(|pair| pair.map(|it| end(&draft, it))).collect();
        let keys = accounts.clone().map(|id| (id, draft.key(id)));
        let is_named = |id| {
            let name = facts.name(id).to_lowercase();
            name.contains("program")
                && !draft.holds_data(id)
                && draft.values.get(&Var::Key(id)).is_some_and(|it| it.1 == 0)
        };
        let programs = keys.filter(|(id, key)| catalog.fixed.contains(key) || is_named(*id));
        let programs: Vec<_> = programs.map(|(id, key)| (id, Value::from(key))).collect();
        let fixed: AccountSet = programs.iter().map(|it| it.0).collect();
        let may_be_new = draft.blank - new;
        let records = those(&|id| draft.holds_data(id) && !draft.is_token(id)) - fixed;
        let signs = those(&|id| draft.flag(Var::Signs(id)) && draft.key(id).is_on_curve());
        let signers = signs
            - records
            - fixed
            - those(&|id| draft.is_token(id))
            - (draft.blank - facts.noted("payer"));
        let own_mints = those(&|id| draft.is_a(id, MINT) && is_own_mint(&draft, id));
        let paid = paid(&draft);
        draft.label_arguments();
        draft.values.retain(|var, (value, time)| match var {
            Var::Signs(_) | Var::Count | Var::Length(_) => true,
            Var::Raw(Buffer::Input, start, length) => *time == 0 || *start == 0 || *length < 8,
            Var::Part(Buffer::Input, ..) => value.int().is_some_and(|it| (0..256).contains(&it)),
            _ => false,
        });
        let numbers = draft.input().1.into_iter().filter(|it| it.1.is_amount() || it.1.is_key());
        for (name, leaf) in numbers.filter(|it| it.1.start > 0) {
            draft.values.remove(&Var::Part(Buffer::Input, name, leaf.path));
        }
        // Data that the code takes whole is an argument too.
        let [read, whole] =
            [draft.content(Buffer::Input).len(), draft.bytes_of(Buffer::Input).len()];
        if (1..=32).contains(&whole.saturating_sub(read)) {
            draft.wish(Var::Raw(Buffer::Input, read, whole - read), Value::Int(1));
            draft.wish(Var::Length(Buffer::Input), Value::Int(whole as i128));
        }
        draft.rest();
        Self { draft, ties, states, programs, signers, new, may_be_new, records, own_mints, paid }
    }

    /// Whether its address, or an address that it holds, has to follow from a signer's.
    pub(super) fn is_signers(&self, account: AccountId) -> bool {
        let is_own = |end: &End| matches!(end, End::Place(it) if it.var.account() == Some(account));
        let mut both_ways = self.ties.iter().flat_map(|[one, other]| [(one, other), (other, one)]);
        both_ways.any(|(own, other)| is_own(own) && other.accounts().meets(self.signers))
    }

    /// Whether some tie joins the account with another.
    pub(super) fn is_tied(&self, account: AccountId) -> bool {
        self.ties.iter().flatten().any(|end| end.accounts().has(account))
    }
}

/// On the path that the draft takes: the addresses that are compared, and the variants that
/// accounts must hold.
fn demands(draft: &Draft) -> (Vec<[Term; 2]>, Vec<(Var, Value)>) {
    let mut pending = vec![(draft.facts.instruction.success, true)];
    let (mut seen, mut found, mut states) = (FxHashSet::default(), Vec::new(), Vec::new());
    while let Some((term, holds)) = pending.pop() {
        if !seen.insert((term, holds)) {
            continue;
        }
        match draft.terms.parts(draft.settled(term)) {
            (Kind::Not, [inner]) => pending.push((*inner, !holds)),
            (kind @ (Kind::And | Kind::Then | Kind::Or), parts) if holds != (*kind == Kind::Or) => {
                pending.extend(parts.iter().rev().map(|part| (*part, holds)));
            }
            (Kind::And | Kind::Then | Kind::Or, parts) => {
                let first = |truth| parts.iter().find(|part| draft.truth(**part) == truth);
                pending.extend(first(Some(holds)).or_else(|| first(None)).map(|it| (*it, holds)));
            }
            (Kind::Eq, &[left, right]) if holds => {
                let is_address =
                    |side| matches!(draft.value(side), Some(Value::Bytes(it)) if it.len() == 32);
                let sides = [left, right].map(|it| draft.terms.bare(draft.settled(it)));
                found.extend(sides.into_iter().any(is_address).then_some(sides));
            }
            (Kind::Is(_), &[value]) if holds => {
                let place =
                    draft.place(value).filter(|it| matches!(it.schema, Schema::Enum { .. }));
                states.extend(place.map(|it| (it.var.clone(), draft.get(&it))));
            }
            _ => {}
        }
    }
    (found, states)
}

fn end<'f>(draft: &Draft<'_, 'f>, side: Side<'f>) -> End<'f> {
    let term = match side {
        Side::Place(place) => return End::Place(place),
        Side::Term(term) => draft.settled(term),
    };
    if let Some(place) = draft.place(term) {
        let is_optional = matches!(place.schema, Schema::Maybe { .. });
        return End::Place(place.part("0").filter(|_| is_optional).unwrap_or(place));
    }
    // The bump is left out: an honest caller gives the canonical one.
    let parts = match draft.seeds_and_bump(term) {
        Some((seeds, _)) => [seeds, &draft.terms[term].args[2..]].concat(),
        None => vec![term],
    };
    let nodes = || parts.iter().map(|part| &draft.terms[draft.settled(*part)]);
    let accounts = nodes().fold(AccountSet::default(), |all, node| all | node.accounts);
    End::Computed(term, accounts, nodes().any(|node| node.traits.has(Traits::ARG)))
}

fn is_own_mint(draft: &Draft, mint: AccountId) -> bool {
    let is_demanded = |name| {
        let set = draft.field(mint, name).and_then(|it| draft.values.get(&it.var));
        set.is_some_and(|(_, time)| *time > 0)
    };
    let is_issued = draft.facts.effects.iter().any(|effect| match effect.change {
        Change::Write { ty, field, value, .. } => {
            draft.terms.key_owners(value).has(mint)
                && draft.catalog.program_facts.field(&(ty.clone(), field.clone())).is_issued
        }
        _ => false,
    });
    is_issued
        || draft.wants_single_token()
        || ["mint_authority.0", "supply", "decimals"].into_iter().any(is_demanded)
}

fn paid(draft: &Draft) -> Vec<Var> {
    let payments = draft.facts.payments().map(|it| it.1).filter(|it| !it.is_by_program);
    let amounts = payments.filter(|it| !it.is("token.burn")).map(|it| draft.settled(it.amount));
    let places =
        amounts.flat_map(|it| draft.terms.arguments_in(it)).filter_map(|it| draft.place(it));
    let is_wide = |place: &Place| match place.var {
        Var::Raw(.., length) => length == 8,
        _ => width(place.schema) == Some(8),
    };
    places.filter(is_wide).map(|place| place.var).collect()
}
