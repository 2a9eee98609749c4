//! Finds a step of the outsider's that changes what is another's, and gives nothing for it.

use solana_address::Address;

use super::gain::DUST;
use super::harm::{Harm, Kind};
use super::knowledge::{Knowledge, is_conditional, is_timed};
use super::mixups::mixup;
use crate::execute::solana::calls::codec::Leaf;
use crate::execute::solana::chain::history::{History, Moment};
use crate::execute::solana::chain::people::Person;
use crate::execute::solana::chain::step::Role;
use crate::execute::solana::chain::world::World;
use crate::execute::solana::shown::story::Story;

/// Looks at the last step.
pub(super) fn overwritten(knowledge: &Knowledge, history: &History) -> Option<Harm> {
    let (stage, last) = (knowledge.stage, history.moments.last()?);
    let instruction = last.step.call.instruction.filter(|_| last.step.by == Person::Outsider)?;
    let (facts, before, after) = (stage.facts(instruction), &last.ran.before, &last.ran.after);
    let untouched = history.world_after(history.moments.len() - history.since_attack().len());
    let deed = |role: &Role| {
        let (old, new) = (before.record(role.address)?, after.get(role.address));
        let account = role.account?;
        if new.is_some_and(|it| it.data == old.data) || is_timed(facts, account) {
            return None;
        }
        let (catalog, ty, leaves) = (stage.catalog_of(old)?, old.ty.clone()?, stage.leaves(old));
        let uses = |leaf: &Leaf| catalog.program_facts.field(&(ty.clone(), leaf.field()));
        let keys = leaves.iter().filter(|it| it.is_key() && uses(it).is_authority());
        let keys: Vec<_> =
            keys.filter_map(|it| Some((it, holder(history, role.address, it)?))).collect();
        let by_seed = Some(old.maker)
            .filter(|it| *it != Person::Outsider && before.is_seeded_by(role.address, it.key()));
        // Whoever joins the outsider's own pool accepts its rule.
        let is_host = |it| {
            it != role.address
                && before.record(it).is_some_and(|it| it.maker == Person::Outsider)
                && before.names(role.address, it)
        };
        let owner = keys
            .first()
            .map(|it| it.1)
            .or(by_seed)
            .filter(|_| !last.step.call.addresses().any(is_host))?;
        let is_paid = |it: &Moment| {
            it.step.call.has(role.address) && it.ran.change(&Person::HONEST).has_gain()
        };
        if history.attack().any(is_paid) {
            return None;
        }
        let new = new.filter(|it| it.is_record());
        let is_replaced = |leaf: &Leaf| {
            let after = new.and_then(|it| stage.form_of(it)?.read(&it.data, &leaf.path));
            !uses(leaf).signed_in.is_empty() && after.is_some_and(|it| it != leaf.read(&old.data))
        };
        if let Some((key, owner)) = keys.iter().find(|it| is_replaced(it.0)) {
            return Some((format!("replaces `{}` in", key.field()), *owner, role.address));
        }
        // Anyone may be meant to act on a record that has come to some state.
        let is_improper =
            mixup(stage, last).is_some() || knowledge.unguarded.contains(&instruction);
        let is_shared = after.iter().any(|(other, held)| {
            held.is_record() && held.maker != owner && after.names(other, role.address)
        });
        let Some(new) = new else {
            return (is_improper || !is_conditional(facts, account))
                .then(|| ("closes".to_owned(), owner, role.address));
        };
        let changes = leaves.iter().filter(|it| it.is_amount()).filter_map(|leaf| {
            Some((leaf, leaf.read(&new.data).int()?.checked_sub(leaf.read(&old.data).int()?)?))
        });
        let changes: Vec<_> = changes.collect();
        let is_lowered = |(leaf, change): &&(&Leaf, i128)| {
            let first = untouched.get(role.address).and_then(|it| leaf.read(&it.data).int());
            *change < 0
                && first > leaf.read(&new.data).int()
                && uses(leaf).sets_payout
                && changes.iter().all(|other| other.1 != -change)
        };
        let lowered = changes
            .iter()
            .find(is_lowered)
            .filter(|_| is_improper && !is_shared && owner != Person::Admin)?;
        Some((format!("lowers `{}` in", lowered.0.path), owner, role.address))
    };
    let (deed, owner, record) = last.step.call.roles.iter().find_map(deed)?;
    let is_bought = last.ran.change(&[Person::Outsider]).largest_loss() > DUST;
    if is_bought || knowledge.is_permissionless(instruction) {
        return None;
    }
    let record = Story { stage, history }.account(record, before);
    let words = format!(
        "The outsider {deed} {record}, which is {owner}'s; {owner} does not sign, and gets nothing."
    );
    Some(Harm {
        mixup: mixup(stage, last),
        ..Harm::new(Kind::Overwrite, instruction, words, history)
    })
}

/// The honest person whose key the field holds before the last step, by an honest step.
fn holder(history: &History, record: Address, field: &Leaf) -> Option<Person> {
    let key = |world: &World| Some(field.read(&world.get(record)?.data).address());
    let (last, earlier) = history.moments.split_last()?;
    let person = Person::of(key(&last.ran.before)?).filter(|it| *it != Person::Outsider);
    let setter = earlier.iter().rfind(|it| key(&it.ran.before) != key(&it.ran.after));
    person.filter(|_| setter.is_none_or(|it| it.step.by != Person::Outsider))
}
