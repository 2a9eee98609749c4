//! Mends the token accounts that earlier steps have only noted, once a later call shows what they
//! are for.

use solana_address::Address;

use crate::execute::solana::chain::chore::Chore;
use crate::execute::solana::chain::genesis::{self, FORTUNE};
use crate::execute::solana::chain::history::History;
use crate::execute::solana::chain::people::Person;
use crate::execute::solana::chain::step::Step;
use crate::execute::solana::chain::well_known::{TOKEN_ACCOUNT, wallet};
use crate::execute::solana::player::{Player, Tried};

/// What the admin gives to a vault that nothing fills.
const GIFT: u64 = FORTUNE / 100;

/// A history in which the call may succeed. `None` if there is nothing to mend.
pub(super) fn mended<'s>(
    player: &mut Player<'s>,
    history: &History,
    failed: &Tried<'s>,
) -> Option<History> {
    let replaced = with_right_owner(player, history, failed);
    let rebuilt = replaced.as_ref().map(|it| player.attempt(failed.aim.clone(), it.world()));
    let (is_replaced, mut mended) =
        (replaced.is_some(), replaced.unwrap_or_else(|| history.clone()));
    let gifts = gifts(rebuilt.as_ref().unwrap_or(failed)).into_iter();
    let given = gifts.filter(|gift| mended.play(&mut player.runner, gift.clone(), None)).count();
    (is_replaced || given > 0).then_some(mended)
}

/// The history again, with a token account that the call can use for one that it cannot.
fn with_right_owner(player: &mut Player, history: &History, failed: &Tried) -> Option<History> {
    let (draft, world) = (&failed.built.draft, history.world());
    let spent = draft.calls.iter().find_map(|call| {
        let from = draft.key(draft.account_in(call, "from")?);
        let owner = draft.value(*call.signers.first()?)?.address();
        (world.holding(from)?.owner != owner).then_some((from, owner))
    });
    let holdings =
        draft.accounts().filter(|it| draft.is_a(*it, TOKEN_ACCOUNT)).map(|it| draft.key(it));
    let (old, owner) = spent
        .or_else(|| holdings.clone().find(|it| Person::of(*it).is_some()).map(|it| (it, it)))?;
    let mint = [old]
        .into_iter()
        .chain(holdings)
        .find_map(|it| Some(world.holding(it)?.mint))
        .unwrap_or(genesis::mints()[0]);
    let (account, token) = (wallet(&format!("{owner} {mint}")), world.get(mint)?.owner);
    let noted = |step: &Step| {
        let facts = player.stage.facts(step.call.instruction?);
        let is_its = |it: Address| failed.built.step.call.has(it) && world.record(it).is_some();
        let mut roles = step.call.roles.iter().filter(|_| step.call.addresses().any(is_its));
        roles.position(|it| {
            it.address == old && !it.signs && it.account.is_some_and(|id| facts.recorded.has(id))
        })
    };
    let (first, role) =
        history.steps().enumerate().find_map(|(at, step)| Some((at, noted(step)?)))?;
    Some(history.edited(&mut player.runner, first, |at, moment| {
        let mut step = moment.step.clone();
        if at == first {
            step.call.roles[role].address = account;
            step.chores.push(Chore::Holding { by: step.by.key(), account, token, mint, owner });
        }
        Some(step)
    }))
}

/// The admin's transfers to the accounts that the call pays from.
fn gifts(tried: &Tried) -> Vec<Step> {
    let (world, draft) = (&tried.ran.before, &tried.built.draft);
    let payments =
        draft.facts.payments().filter(|(_, it)| it.is_by_program && !it.is("token.mint"));
    let sources = payments.flat_map(|(_, it)| it.from.iter()).map(|it| draft.key(it));
    let empty = tried
        .built
        .step
        .call
        .addresses()
        .filter(|it| world.is_vault(*it) && world.balance(*it) == 0);
    let derived =
        tried.built.step.call.roles.iter().filter(|it| it.seeds.is_some() && it.ty.is_none());
    let unfunded = derived
        .map(|it| it.address)
        .filter(|it| !world.has(*it) && tried.ran.sent.says(&["insufficient lamports"]));
    let mut sources: Vec<_> =
        sources.chain(empty).chain(unfunded).filter(|it| world.balance(*it) < GIFT).collect();
    sources.dedup();
    let gifts = sources.into_iter().filter_map(|to| Step::gift(world, Person::Admin, to, GIFT));
    let mut gifts: Vec<_> = gifts.collect();
    // The vault may be one that the call's client makes.
    gifts.iter_mut().take(1).for_each(|it| it.chores.clone_from(&tried.built.step.chores));
    gifts
}
