use super::{Claim, Context, Rule};
use crate::analysis::engine::derive::{Change, Effect, InstructionFacts, Payment};
use crate::analysis::engine::facts::{Framework, Kind, Operator, Term};
use crate::analysis::obligations::Gain;
use crate::base::finding::Class;

pub(super) const RULE: Rule = Rule {
    class: Class::Token2022,
    summary: "Any Token-2022 mint is accepted, and its extensions are not allowed for",
    page: include_str!("../../../rules/token-2022.md"),
    check,
};

/// The names under which libraries give the address of Token-2022, alone or beside the classic one.
const PROGRAMS: [&str; 5] = [
    "TokenInterface::ID",
    "Token2022::ID",
    "spl_token_2022::ID",
    "token_2022::ID",
    "TokenzQdBNbLqP5VEhdkAS6EPFLC1PHnBqCXEpPxuEb",
];

fn check(context: &Context) -> Vec<Claim> {
    let is_program = |term: &Term| match &context.terms[*term].kind {
        Kind::Constant(name) => PROGRAMS.contains(&name.as_str()),
        _ => false,
    };
    let is_accepted = context.on_some_path().classes.iter().flatten().any(is_program)
        || context.effects.iter().filter_map(Effect::call).any(|call| is_program(&call.program));
    // Anchor's `Account` takes only a mint of the classic program.
    let mut mints = context.accounts().filter(|it| context.is_a(*it, "Mint")).peekable();
    let is_classic = mints.peek().is_some()
        && context.program.program.framework == Framework::Anchor
        && mints.all(|it| context.instruction.account(it).takes_one_owner);
    if !is_accepted || is_classic || reads_transfer_fee(context) {
        return Vec::new();
    }
    // A program that allows for the fee in one payment admits such mints, however it screens them.
    let allows_for_fee =
        |other: &&InstructionFacts| reads_transfer_fee(other) && other.payments().next().is_some();
    if let Some(sibling) = context.all.iter().find(allows_for_fee) {
        return context
            .payments()
            .find_map(|(effect, payment)| forgotten_fee(context, effect, payment, sibling))
            .into_iter()
            .collect();
    }
    let screens_mints = |other: &InstructionFacts| {
        other.notes("extension").any(|(_, kind)| kind == Term::UNIT || is_transfer_fee(other, kind))
    };
    if context.all.iter().any(screens_mints) {
        return Vec::new();
    }
    context
        .payments()
        .filter_map(|(effect, payment)| {
            plain_transfer(context, effect, payment)
                .or_else(|| credited_in_full(context, effect, payment))
        })
        .collect()
}

fn plain_transfer(context: &Context, effect: &Effect, payment: &Payment) -> Option<Claim> {
    let claim = Claim::in_code(
        context,
        effect.event,
        "Plain `transfer` fails for some Token-2022 mints".to_owned(),
    )
    .explain(
        "Token-2022 refuses `transfer` for a mint with a transfer fee or a hook, so such tokens \
         cannot move this way."
            .to_owned(),
        "Use `transfer_checked`.".to_owned(),
    );
    // Code that has both picks the checked one when it is given the mint.
    let has_both = context.payments().any(|(_, other)| other.is("token.transfer_checked"));
    (payment.call?.operation == "token.transfer" && !has_both).then(|| claim.gaining(Gain::Slight))
}

fn credited_in_full(context: &Context, effect: &Effect, payment: &Payment) -> Option<Claim> {
    let terms = context.terms;
    let mint = payment
        .call?
        .role("mint")
        .filter(|_| context.is_inbound(payment) && !terms.is_constant(payment.amount))?;
    let paid = terms.alternatives(payment.amount);
    let credit = context.effects.iter().find(|other| match &other.change {
        Change::Write { value, .. } => {
            terms
                .alternatives(*value)
                .iter()
                .any(|arm| paid.iter().any(|(_, amount)| *amount == arm.1))
                || terms[*value].kind == Kind::Op(Operator::Add)
                    && terms[*value].args.contains(&payment.amount)
        }
        Change::Pay(other) => {
            other.is("token.mint") && terms.includes(other.amount, payment.amount)
        }
        Change::Call(_) => false,
    })?;
    let origins: Vec<_> = context.on_some_path().equals(|term| term == mint).collect();
    let is_vetted = origins.iter().any(|origin| {
        terms.stored_field(*origin).is_some_and(|field| context.program.is_vetted(&field.id.0))
    });
    let claim = Claim::in_handler(
        context,
        effect.event,
        "deposit",
        "A deposit is credited in full, though a transfer fee may take part of it".to_owned(),
    )
    .explain(
        format!(
            "With a mint that charges a transfer fee, less than `{}` arrives, and {} as if all of \
             it had. Later depositors pay the difference.",
            context.text(payment.amount),
            context.effect_text(credit)
        ),
        "Credit the change in the vault's balance, or refuse mints with extensions that the \
         program does not handle."
            .to_owned(),
    );
    let claim = claim
        .gaining(Gain::Setting)
        .exposing(context, credit)
        .doubt_if(is_vetted, "only a privileged key chooses the mint");
    (!is_measured(context, payment)
        && !origins
            .iter()
            .any(|origin| terms.is_constant(*origin) || terms[*origin].kind == Kind::Pda))
    .then_some(claim)
}

fn is_transfer_fee(reading: &InstructionFacts, kind: Term) -> bool {
    matches!(&reading.terms[kind].kind, Kind::Constant(name) if name.starts_with("TransferFee"))
}

fn reads_transfer_fee(reading: &InstructionFacts) -> bool {
    reading.notes("extension").any(|(_, kind)| is_transfer_fee(reading, kind))
}

/// Whether the recipient's balance is read again after the payment.
fn is_measured(context: &Context, payment: &Payment) -> bool {
    let mut nodes = context.terms.0.iter();
    nodes.any(|node| matches!(node.kind, Kind::Stored(account, _, 1..) if payment.to.has(account)))
}

fn forgotten_fee(
    context: &Context,
    effect: &Effect,
    payment: &Payment,
    sibling: &InstructionFacts,
) -> Option<Claim> {
    let is_deposit = payment.is("token.transfer_checked")
        && !payment.is_by_program
        && !context.terms.is_constant(payment.amount)
        && !payment.to.iter().any(|vault| context.is_forwarded(vault))
        && payment.to.iter().any(|vault| context.has_set_address(context.on_some_path(), vault));
    let credit = context.effects.iter().find(|other| other.call().is_none())?;
    let title = "This deposit ignores the transfer fee, which others allow for".to_owned();
    let description = format!(
        "`{}` allows for a mint's transfer fee, so such mints are in use. Here less than `{}` \
         arrives, and {} as if all of it had.",
        sibling.instruction.name,
        context.text(payment.amount),
        context.effect_text(credit)
    );
    let fix = "Add the fee to the amount that is sent, or credit only what arrives.".to_owned();
    let claim =
        Claim::in_handler(context, effect.event, "deposit", title).explain(description, fix);
    (is_deposit && !is_measured(context, payment))
        .then(|| claim.gaining(Gain::Setting).exposing(context, credit))
}
