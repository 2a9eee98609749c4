//! What the whole program says about each type and stored field.

use std::collections::{BTreeMap, BTreeSet};

use super::effects::Change;
use super::fields::FieldId;
use super::instruction_facts::InstructionFacts;
use crate::analysis::engine::facts::{AccountId, Kind, LayoutField, Name, Operator, Program, Term};

pub(crate) struct ProgramFacts<'f> {
    pub program: &'f Program,
    fields: BTreeMap<FieldId, FieldFacts>,
    /// Types of which only one account can exist.
    singletons: BTreeSet<Name>,
    /// Types whose accounts only a fixed key, or one that such an account names, can create.
    vetted: BTreeSet<Name>,
    /// For each type, the types of the accounts whose addresses are seeds of its own.
    parents: BTreeMap<Name, BTreeSet<Name>>,
    /// Types that some instruction creates.
    created: BTreeSet<Name>,
    /// For each pattern of seeds, whether all of its accounts are created with the canonical bump.
    canonical: BTreeMap<String, bool>,
}

#[derive(Default)]
pub(crate) struct FieldFacts {
    /// Each instruction that writes it, by index, and from what.
    pub writers: BTreeSet<(usize, Origin)>,
    /// The types of the accounts whose address it is set to or compared with.
    pub points_to: BTreeSet<Name>,
    /// The instructions in which it must equal some account's address.
    pub compared_in: BTreeSet<usize>,
    /// The instructions in which it must equal a signer's address.
    pub signed_in: BTreeSet<usize>,
    /// What those instructions call the account.
    pub compared_with: BTreeSet<Name>,
    /// Whether some instruction pays the account that it names.
    pub is_payee: bool,
    /// Whether callers pay into the account that it names.
    pub takes_deposits: bool,
    /// The patterns of the seeds that sign for tokens to leave the account that it names.
    pub spent_under: BTreeSet<String>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Origin {
    /// Zero, `false` or `None`.
    Blank,
    Constant,
    Argument,
    SignerKey,
    OtherKey,
    /// Its old value, plus or minus something.
    Running,
    Computed,
}

impl FieldFacts {
    pub(crate) fn comes_from(&self, origin: Origin) -> bool {
        self.writers.iter().any(|(_, known)| *known == origin)
    }

    /// Whether it names someone, rather than some account with data.
    pub(crate) fn is_authority(&self) -> bool {
        !self.signed_in.is_empty()
            || self.comes_from(Origin::SignerKey) && self.points_to.is_empty()
    }
}

impl<'f> ProgramFacts<'f> {
    pub(crate) fn new(program: &'f Program, all_facts: &[InstructionFacts<'f>]) -> Self {
        let mut program_facts = Self {
            program,
            fields: BTreeMap::new(),
            singletons: BTreeSet::new(),
            vetted: BTreeSet::new(),
            parents: BTreeMap::new(),
            created: BTreeSet::new(),
            canonical: BTreeMap::new(),
        };
        for (at, facts) in all_facts.iter().enumerate() {
            program_facts.add_writes(at, facts);
            program_facts.add_comparisons(at, facts);
            program_facts.add_parents(facts);
            program_facts.add_bumps(facts);
        }
        program_facts.classify_types(all_facts);
        program_facts
    }

    pub(crate) fn field(&self, id: &FieldId) -> &FieldFacts {
        static UNUSED: FieldFacts = FieldFacts {
            writers: BTreeSet::new(),
            points_to: BTreeSet::new(),
            compared_in: BTreeSet::new(),
            signed_in: BTreeSet::new(),
            compared_with: BTreeSet::new(),
            is_payee: false,
            takes_deposits: false,
            spent_under: BTreeSet::new(),
        };
        self.fields.get(id).unwrap_or(&UNUSED)
    }

    pub(crate) fn fields_of<'t>(
        &'t self,
        ty: &'t Name,
    ) -> impl Iterator<Item = (&'t FieldId, &'t FieldFacts)> {
        self.fields
            .range((ty.clone(), Name::default())..)
            .take_while(move |((owner, _), _)| owner == ty)
    }

    pub(crate) fn is_singleton(&self, ty: &Name) -> bool {
        self.singletons.contains(ty)
    }

    /// Whether only one account of this one's type can exist.
    pub(crate) fn is_single(&self, facts: &InstructionFacts, account: AccountId) -> bool {
        facts.types(account).iter().any(|ty| self.is_singleton(ty))
    }

    /// Whether the program creates accounts with such seeds, and never with another bump.
    pub(crate) fn is_created_canonically(&self, pattern: &str) -> bool {
        self.canonical.get(pattern).copied().unwrap_or_default()
    }

    pub(crate) fn is_vetted(&self, ty: &Name) -> bool {
        self.vetted.contains(ty)
    }

    /// Whether a stranger can create an account of the type.
    pub(crate) fn is_open(&self, ty: &Name) -> bool {
        self.created.contains(ty) && !self.is_vetted(ty)
    }

    pub(crate) fn is_created(&self, ty: &Name) -> bool {
        self.created.contains(ty)
    }

    /// Whether this program defines the type and keeps accounts of it.
    pub(crate) fn is_own(&self, ty: &Name) -> bool {
        self.program.layouts.get(ty).is_some_and(|layout| !layout.is_foreign)
    }

    /// Whether the field holds one address, rather than one for each entry of a list.
    pub(crate) fn is_single_key(&self, (ty, field): &FieldId) -> bool {
        let lies_in_list = |known: &LayoutField| {
            matches!(known.ty.as_str(), "List" | "[Pubkey]")
                && field.split('.').take(known.name.split('.').count()).eq(known.name.split('.'))
        };
        self.program.layouts.get(ty).is_none_or(|layout| !layout.fields.iter().any(lies_in_list))
    }

    /// Whether the field holds an address, by its type or by its length.
    pub(crate) fn is_key(&self, (ty, field): &FieldId) -> bool {
        let declared = self
            .program
            .layouts
            .get(ty)
            .and_then(|layout| layout.fields.iter().find(|known| known.name == *field));
        let length = || {
            field
                .split_once("..")
                .and_then(|(start, end)| end.parse::<u64>().ok()?.checked_sub(start.parse().ok()?))
        };
        match declared {
            Some(declared) => matches!(declared.ty.as_str(), "Pubkey" | "[Pubkey]" | "[u8; 32]"),
            None if ty == "TokenAccount" || ty == "Mint" => !matches!(
                field.as_str(),
                "amount" | "supply" | "decimals" | "delegated_amount" | "state"
            ),
            None => {
                length() == Some(32)
                    || !self.field(&(ty.clone(), field.clone())).compared_in.is_empty()
            }
        }
    }

    fn add_writes(&mut self, at: usize, facts: &InstructionFacts) {
        let terms = facts.terms;
        for effect in &facts.effects {
            let Change::Write { account, ty, field, value } = effect.change else { continue };
            let uses = self.fields.entry((ty.clone(), field.clone())).or_default();
            let inputs = terms.plain_inputs(value);
            let key = inputs.iter().find_map(|input| terms.key_owner(*input));
            let is_running = |(_, arm): &(Term, Term)| {
                let is_sum = matches!(terms[*arm].kind, Kind::Op(Operator::Add | Operator::Sub));
                is_sum
                    && terms[*arm].args.iter().any(|operand| {
                        terms
                            .stored_field(*operand)
                            .is_some_and(|old| old.account == account && old.id.1 == *field)
                    })
            };
            let origin = match key {
                Some(key)
                    if facts.on_some_path().signers.has(key) && facts.types(key).is_empty() =>
                {
                    Origin::SignerKey
                }
                Some(_) => Origin::OtherKey,
                None if terms.alternatives(value).iter().any(is_running) => Origin::Running,
                None if terms.is_blank(value) => Origin::Blank,
                None if terms.is_constant(value) => Origin::Constant,
                None if !inputs.is_empty() => Origin::Argument,
                None => Origin::Computed,
            };
            uses.writers.insert((at, origin));
            uses.points_to.extend(key.into_iter().flat_map(|key| facts.types(key)).cloned());
        }
    }

    fn add_comparisons(&mut self, at: usize, facts: &InstructionFacts) {
        let (terms, assumed) = (facts.terms, facts.on_some_path());
        for (term, _) in assumed.literals.iter().filter(|(_, holds)| *holds) {
            let (Kind::Eq, &[left, right]) = terms.parts(*term) else { continue };
            for (stored, other) in [(left, right), (right, left)] {
                let Some(field) = terms.stored_field(stored) else { continue };
                let uses = self.fields.entry(field.id).or_default();
                if let Some(account) = terms.key_owner(other) {
                    uses.compared_in.insert(at);
                    for (_, payment) in
                        facts.payments().filter(|(_, payment)| payment.to.has(account))
                    {
                        uses.is_payee |= payment.is_by_program;
                        uses.takes_deposits |= !payment.is_by_program;
                    }
                    let is_certain = facts.on_every_path().literals.contains(&(*term, true));
                    uses.compared_with.extend(is_certain.then(|| facts.name(account).clone()));
                    let payouts = facts.payments().filter_map(|(_, payment)| {
                        payment
                            .call
                            .filter(|_| payment.is("token.transfer") && payment.from.has(account))
                    });
                    let signers = payouts.flat_map(|call| &call.signers);
                    uses.spent_under.extend(signers.map(|address| facts.seed_pattern(*address)));
                    uses.points_to.extend(facts.types(account).iter().cloned());
                    uses.signed_in.extend(
                        (assumed.signers.has(account) && facts.types(account).is_empty())
                            .then_some(at),
                    );
                } else if terms
                    .stored_field(other)
                    .is_some_and(|other| other.id.0 == "TokenAccount" && other.id.1 == "mint")
                {
                    uses.points_to.insert("Mint".into());
                }
            }
        }
    }

    fn add_bumps(&mut self, facts: &InstructionFacts) {
        let (terms, assumed) = (facts.terms, facts.on_some_path());
        for account in (assumed.fresh | facts.noted("created if needed")).iter() {
            let addresses: Vec<_> = assumed.key_equals(terms, account).collect();
            let is_canonical = addresses.iter().any(|address| match terms.parts(*address) {
                (Kind::Pda, [_, bump, _]) => terms[*bump].kind == Kind::Bump,
                _ => false,
            });
            for address in addresses.iter().filter(|address| terms[**address].kind == Kind::Pda) {
                *self.canonical.entry(facts.seed_pattern(*address)).or_insert(true) &= is_canonical;
            }
        }
    }

    fn add_parents(&mut self, facts: &InstructionFacts) {
        let terms = facts.terms;
        for account in facts.instruction.account_ids() {
            let addresses = facts
                .on_some_path()
                .key_equals(terms, account)
                .filter(|address| terms[*address].kind == Kind::Pda);
            let seeds = addresses
                .flat_map(|address| terms[terms[address].args[0]].values())
                .filter_map(|seed| terms.key_owner(seed));
            let kinds: BTreeSet<_> = seeds.flat_map(|seed| facts.types(seed)).collect();
            for ty in facts.types(account).iter().filter(|ty| *ty != "TokenAccount") {
                self.parents
                    .entry(ty.clone())
                    .or_default()
                    .extend(kinds.iter().map(|kind| (*kind).clone()));
            }
        }
    }

    /// Whether accounts of the type are, somewhere, derived from an account of one of the others.
    pub(crate) fn is_derived_from(&self, ty: &Name, others: &BTreeSet<Name>) -> bool {
        self.parents.get(ty).is_some_and(|parents| !parents.is_disjoint(others))
    }

    fn classify_types(&mut self, all_facts: &[InstructionFacts]) {
        let mut creations: BTreeMap<Name, Vec<(&InstructionFacts, AccountId)>> = BTreeMap::new();
        for facts in all_facts {
            let on_demand = facts.noted("created if needed");
            let is_created = |account: &AccountId| {
                let is_filled = facts.written.has(*account)
                    || facts.instruction.account(*account).wrapper.is_some();
                on_demand.has(*account) || is_filled && facts.is_new(facts.on_some_path(), *account)
            };
            for account in facts.instruction.account_ids().filter(is_created) {
                for ty in facts.types(account).iter().filter(|ty| self.is_own(ty)) {
                    creations.entry(ty.clone()).or_default().push((facts, account));
                }
            }
        }
        self.created = creations.keys().cloned().collect();
        let is_fixed = |(facts, account): &(&InstructionFacts, AccountId)| {
            facts
                .on_some_path()
                .key_equals(facts.terms, *account)
                .any(|address| is_fixed_address(facts, address))
        };
        self.singletons = creations
            .iter()
            .filter(|(_, places)| places.iter().all(is_fixed))
            .map(|(ty, _)| ty.clone())
            .collect();
        self.vetted = self.singletons.clone();
        loop {
            let is_vetted = |places: &Vec<(&InstructionFacts, AccountId)>| {
                places.iter().all(|(facts, _)| self.has_privileged_signer(facts))
            };
            let found: Vec<_> = creations
                .iter()
                .filter(|(ty, places)| !self.is_vetted(ty) && is_vetted(places))
                .map(|(ty, _)| ty.clone())
                .collect();
            if found.is_empty() {
                break;
            }
            self.vetted.extend(found);
        }
    }

    /// Whether a signer must be a fixed key, or one that no stranger can have stored.
    pub(crate) fn has_privileged_signer(&self, facts: &InstructionFacts) -> bool {
        let (terms, assumed) = (facts.terms, facts.on_some_path());
        let is_privileged = |other: Term| {
            terms.is_constant(other)
                || terms
                    .stored_field(other)
                    .is_some_and(|field| self.is_vetted(&field.id.0) || field.id.0 == "ProgramData")
        };
        assumed.signers.iter().any(|signer| assumed.key_equals(terms, signer).any(is_privileged))
    }
}

/// Whether the address is the same in every call, up to its bump.
pub(super) fn is_fixed_address(facts: &InstructionFacts, address: Term) -> bool {
    match facts.terms.parts(address) {
        (Kind::Pda, [seeds, ..]) => facts.terms.is_constant(*seeds),
        _ => facts.terms.is_constant(address),
    }
}
