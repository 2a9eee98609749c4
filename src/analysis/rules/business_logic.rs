use super::{Claim, Context, Rule};
use crate::analysis::engine::derive::{Change, FieldRef};
use crate::analysis::obligations::Gain;
use crate::base::finding::Class;

pub(super) const RULE: Rule = Rule {
    class: Class::BusinessLogic,
    summary: "A design that is easy to get wrong: authority changes hands in one step",
    page: include_str!("../../../rules/business-logic.md"),
    check,
};

fn check(context: &Context) -> Vec<Claim> {
    let (terms, world) = (context.terms, context.on_every_path());
    let claims = context.effects.iter().filter_map(|effect| {
        let Change::Write { account, ty, field, value } = effect.change else { return None };
        let is_holder_signing = world.signers.iter().any(|signer| {
            context
                .fields_naming(world, signer)
                .contains(&FieldRef { account, id: (ty.clone(), field.clone()) })
        });
        let inputs = if is_holder_signing { terms.plain_inputs(value) } else { Vec::new() };
        let is_unproven = !inputs.is_empty()
            && inputs
                .iter()
                .all(|input| terms.key_owner(*input).is_none_or(|key| !world.signers.has(key)));
        let name = context.name(account);
        let claim = Claim::in_code(
            context,
            effect.event,
            format!("`{name}.{field}` changes hands in one step"),
        )
        .field(field)
        .explain(
            "The new key never signs, so a mistyped address takes the role with it for good."
                .to_owned(),
            "Store the new key as pending, and let it accept the role in a second instruction."
                .to_owned(),
        );
        is_unproven.then(|| claim.gaining(Gain::Nothing))
    });
    claims.collect()
}
