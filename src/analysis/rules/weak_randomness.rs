use super::arithmetic::computations;
use super::{Claim, Context, Rule};
use crate::analysis::engine::facts::{AccountSet, Event, Kind, Operator, Term, Terms, Traits};
use crate::analysis::obligations::Gain;
use crate::base::finding::Class;

pub(super) const RULE: Rule = Rule {
    class: Class::WeakRandomness,
    summary: "An outcome is drawn from the clock or from slot hashes, which callers can see",
    page: include_str!("../../../rules/weak-randomness.md"),
    check,
};

/// Parts of the names and addresses of the sysvars that hold recent hashes.
const HASH_SYSVARS: [&str; 6] = [
    "slot_hashes",
    "SlotHashes",
    "S1otHashes",
    "recent_blockhashes",
    "RecentBlockhashes",
    "RecentB1ockHashes",
];

fn check(context: &Context) -> Vec<Claim> {
    let terms = context.terms;
    let is_hash_sysvar = |key: Term| match &terms[key].kind {
        Kind::Constant(name) => HASH_SYSVARS.iter().any(|known| name.contains(known)),
        _ => false,
    };
    let hashes: AccountSet = context
        .read
        .iter()
        .filter(|account| context.on_some_path().key_equals(terms, *account).any(is_hash_sysvar))
        .collect();
    computations(context)
        .filter(|(_, (result, ..))| context.matters(*result))
        .filter_map(|(event, (result, ..))| judge(context, event, result, hashes))
        .collect()
}

fn judge(context: &Context, event: &Event, draw: Term, hashes: AccountSet) -> Option<Claim> {
    let terms = context.terms;
    let (Kind::Op(Operator::Rem), &[source, range]) = terms.parts(draw) else { return None };
    let source = terms.bare(source);
    let is_scrambled = || scrambles_clock(terms, source, false, 12);
    // The remainder of the clock by a period is the time within that period.
    let is_period = terms
        .int(range)
        .map_or(!terms.contains(range, |part| terms.is_call(part, "len")), |range| {
            range % 60 == 0 || range % 64 == 0 || range > 1_000
        });
    let is_clock = match terms.parts(source) {
        (Kind::Field(_), [base]) => terms[*base].kind == Kind::Sysvar("Clock".into()),
        _ => false,
    };
    let origin = match () {
        () if terms[source].accounts.meets(hashes) => "recent slot hashes",
        () if terms[source].traits.has(Traits::SYSVAR)
            && (is_scrambled() || is_clock && !is_period) =>
        {
            "the clock"
        }
        () => return None,
    };
    let effect = context
        .fed_by(draw)
        .or(context.effects.iter().find(|effect| effect.payment().is_some()))
        .or(context.effects.first())?;
    let claim = Claim::in_code(context, event, format!("A draw rests on {origin}")).explain(
        format!(
            "A program in the same transaction can read {origin} too, work out the result, and go \
             ahead only if it wins. The result decides whether, or how, {}.",
            context.effect_text(effect)
        ),
        "Use a verifiable random function, or commit to a secret first and reveal it in a later \
         slot."
            .to_owned(),
    );
    Some(claim.gaining(Gain::Setting).exposing(context, effect))
}

/// Whether the value is the clock, mixed by a hash or by operations on its bits.
fn scrambles_clock(terms: &Terms, value: Term, is_mixed: bool, depth: usize) -> bool {
    let node = &terms[value];
    let is_mixed = match &node.kind {
        _ if depth == 0 || !node.traits.has(Traits::SYSVAR) => return false,
        Kind::Sysvar(name) => return is_mixed && name == "Clock",
        Kind::Op(Operator::Bits) => true,
        Kind::Call(name) if name == "hash" => true,
        Kind::Call(_) if node.args.len() == 1 => is_mixed,
        Kind::Op(Operator::Shl | Operator::Shr | Operator::Mul | Operator::Add)
        | Kind::Cast(_)
        | Kind::Index
        | Kind::Slice
        | Kind::List
        | Kind::Many
        | Kind::Field(_) => is_mixed,
        _ => return false,
    };
    node.values()
        .find(|part| terms[*part].traits.has(Traits::SYSVAR))
        .is_some_and(|part| scrambles_clock(terms, part, is_mixed, depth - 1))
}
