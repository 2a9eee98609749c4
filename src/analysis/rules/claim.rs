//! What a rule has to say, and how that becomes a finding.

use super::context::Context;
use super::proof_plan::{ProofPlan, Tampering};
use crate::analysis::engine::derive::{Effect, Proof};
use crate::analysis::engine::facts::{AccountId, AccountSet, Event};
use crate::base::finding::{
    Class, Evidence, Finding, Level, Location, Related, Review, Severity, Stance, Verdict,
    fingerprint,
};
use crate::base::source::Span;

const SOURCE: &str = "engine";

/// The faults that comparing an address can repair.
const ABOUT_ADDRESSES: [Class; 9] = [
    Class::AccountDataMismatch,
    Class::ArbitraryCpi,
    Class::DuplicateMutableAccounts,
    Class::InstructionIntrospection,
    Class::NonCanonicalBump,
    Class::OracleValidation,
    Class::SysvarSpoofing,
    Class::UnprotectedInitializer,
    Class::UnvalidatedRemainingAccounts,
];

pub(super) struct Claim {
    span: Span,
    /// Set where the fault has a closer name than that of the rule that found it.
    class: Option<Class>,
    /// Set for a fault that lies in no Rust file.
    file: Option<String>,
    /// With `field`, what identifies the fault when code moves.
    role: String,
    field: String,
    title: String,
    description: String,
    fix: String,
    impact: Level,
    likelihood: Level,
    path: Vec<(Span, String)>,
    doubts: Vec<String>,
    /// Those that count only against a fault that is about addresses.
    address_doubts: Vec<String>,
    tampering: Option<Tampering>,
    /// The last effect on its path, by its place among the instruction's.
    effect: Option<usize>,
}

impl Claim {
    pub(super) fn at(span: Span, role: impl ToString, title: String) -> Self {
        let (description, fix, field) = Default::default();
        Self {
            span,
            class: None,
            file: None,
            role: role.to_string(),
            field,
            title,
            description,
            fix,
            impact: Level::High,
            likelihood: Level::High,
            path: Vec::new(),
            doubts: Vec::new(),
            address_doubts: Vec::new(),
            tampering: None,
            effect: None,
        }
    }

    /// A fault that is fixed where the account is declared. Any gap that got it is a doubt.
    pub(super) fn on(context: &Context, account: AccountId, title: String) -> Self {
        let declared = context.instruction.account(account);
        Self::at(declared.span, &declared.name, title)
            .unless_checked_in_gaps(context, account.into())
    }

    /// A fault in an expression. One inside a general helper is placed where that is called.
    pub(super) fn in_code(context: &Context, event: &Event, title: String) -> Self {
        let (function, span) = context.instruction.home_of(event);
        Self::at(span, format!("fn {function}"), title)
    }

    /// A step that the handler leaves out, placed at its call that leads to the event.
    pub(super) fn in_handler(context: &Context, event: &Event, role: &str, title: String) -> Self {
        let calls = context.instruction.calls_to(event);
        // The handler is the innermost function that all of the instruction's effects lie under.
        let own = context.effects.iter().filter(|effect| effect.event.step.is_some());
        let shared = own.map(|effect| {
            let pairs = calls.iter().zip(context.instruction.calls_to(effect.event));
            pairs.take_while(|(one, other)| std::ptr::eq(**one, *other)).count()
        });
        let site = calls.get(shared.min().unwrap_or_default()).map(|step| step.site);
        Self::at(site.unwrap_or(event.span), role, title)
    }

    pub(super) fn in_file(file: String, line: u32, role: impl ToString, title: String) -> Self {
        Self { file: Some(file), ..Self::at(Span { line, ..Span::default() }, role, title) }
    }

    /// Files a fault of identity under the class for oracles or for lists, if the account is one.
    pub(super) fn named_for(self, context: &Context, account: AccountId) -> Self {
        let is_listed = context.instruction.account(account).is_remaining;
        let class = if super::oracle::is_oracle(context, account) {
            Some(Class::OracleValidation)
        } else {
            is_listed.then_some(Class::UnvalidatedRemainingAccounts)
        };
        Self { class, ..self }
    }

    pub(super) fn field(self, field: impl ToString) -> Self {
        Self { field: field.to_string(), ..self }
    }

    pub(super) fn explain(self, description: String, fix: String) -> Self {
        Self { description, fix, ..self }
    }

    pub(super) fn graded(self, impact: Level, likelihood: Level) -> Self {
        Self { impact, likelihood, ..self }
    }

    /// Lets `--prove` try it.
    pub(super) fn shown_by(self, tampering: Tampering) -> Self {
        Self { tampering: Some(tampering), ..self }
    }

    pub(super) fn probe(&self, instruction: usize) -> Option<ProofPlan> {
        Some(ProofPlan { instruction, effect: self.effect?, tampering: self.tampering.clone()? })
    }

    /// Adds the calls that lead to an event, and the event.
    pub(super) fn through(mut self, context: &Context, event: &Event, note: String) -> Self {
        let effect = context.effects.iter().position(|effect| std::ptr::eq(effect.event, event));
        self.effect = effect.or(self.effect);
        let calls =
            context.instruction.calls_to(event).into_iter().filter(|step| step.caller.is_some());
        for step in calls
            .map(|step| (step.site, format!("`{}` is called here", step.function)))
            .chain([(event.span, note)])
        {
            if step.0 != self.span && self.path.iter().all(|(span, _)| *span != step.0) {
                self.path.push(step);
            }
        }
        self
    }

    pub(super) fn exposing(self, context: &Context, effect: &Effect) -> Self {
        self.through(context, effect.event, format!("{} here", context.effect_text(effect)))
    }

    /// For a fault that is about addresses.
    pub(super) fn is_lead(&self) -> bool {
        !self.doubts.is_empty() || !self.address_doubts.is_empty()
    }

    /// Makes it a lead.
    pub(super) fn doubt_if(mut self, applies: bool, doubt: impl ToString) -> Self {
        self.doubts.extend(applies.then(|| doubt.to_string()));
        self
    }

    pub(super) fn proof(self, proof: Proof) -> Self {
        self.doubt_if(
            proof == Proof::Partly,
            "some branches have the check, and the others may be out of a stranger's reach",
        )
    }

    pub(super) fn unless_checked_in_gaps(
        mut self,
        context: &Context,
        accounts: AccountSet,
    ) -> Self {
        let doubt = |name| format!("`{name}` was not followed, and may make the check");
        self.doubts.extend(context.gaps(accounts).map(doubt));
        self.address_doubts.extend(context.gaps_on_address(accounts).map(doubt));
        self
    }

    pub(super) fn into_finding(mut self, class: Class, context: &Context) -> Finding {
        if ABOUT_ADDRESSES.contains(&class) {
            self.doubts.append(&mut self.address_doubts);
        }
        let doubts: indexmap::IndexSet<_> = self.doubts.into_iter().collect();
        let class = self.class.unwrap_or(class);
        let location = Location::of(context.sources, self.span);
        // An expression is one fault, whichever instructions reach it.
        let role = if self.role.starts_with("fn ") || self.file.is_some() {
            self.role
        } else {
            format!("{}/{}", context.instruction.name, self.role)
        };
        let (program, instruction) = (&context.tables.program.name, &context.instruction.name);
        // Whoever must sign for this can usually do worse by design.
        let is_privileged = class != Class::MissingSigner
            && self.file.is_none()
            && context.tables.has_privileged_signer(context);
        let likelihood =
            if is_privileged && self.impact > Level::Low { Level::Low } else { self.likelihood };
        let evidence = |stance, detail| Evidence { source: SOURCE.to_owned(), stance, detail };
        let support = evidence(
            Stance::Supports,
            format!(
                "a successful call of `{instruction}` can take this path, and the check was not found on it"
            ),
        );
        Finding {
            id: String::new(),
            fingerprint: fingerprint(class, program, &role, &self.field),
            class,
            rule: None,
            title: self.title,
            severity: Severity::of(self.impact, likelihood),
            impact: self.impact,
            likelihood,
            confidence: if doubts.is_empty() { Level::High } else { Level::Low },
            verdict: Verdict::Unresolved,
            analyzer: SOURCE.to_owned(),
            program: Some(program.clone()),
            instruction: self.file.is_none().then(|| instruction.clone()),
            also_in: Vec::new(),
            routes: if self.file.is_none() { super::routes::of(context) } else { [].into() },
            location: Some(Location { file: self.file.unwrap_or(location.file), ..location }),
            related: self
                .path
                .into_iter()
                .map(|(span, note)| Related { location: Location::of(context.sources, span), note })
                .collect(),
            description: match &context.instruction.built {
                Some(built) => format!("{} It is built only {built}.", self.description),
                None => self.description,
            },
            fix: self.fix,
            evidence: [support]
                .into_iter()
                .chain(doubts.into_iter().map(|doubt| evidence(Stance::Doubts, doubt)))
                .collect(),
            reproduction: None,
            review: Review::default(),
        }
    }
}
