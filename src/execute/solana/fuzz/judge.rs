//! Asks each oracle about a history, and shrinks and checks again what one reports.

use std::collections::{BTreeMap, BTreeSet};

use fastrand::Rng;

use super::books::Books;
use super::harm::{Harm, Kind};
use super::knowledge::Knowledge;
use super::{gain, loss, policies, records};
use crate::execute::solana::chain::history::History;
use crate::execute::solana::chain::people::Person;
use crate::execute::solana::player::Player;
use crate::execute::solana::shrink::shrink;

/// What has come of earlier suspicions, by kind and instruction.
#[derive(Default, Clone)]
pub(super) struct Verdicts {
    pub found: BTreeMap<(Kind, usize), Harm>,
    /// How often one came to nothing, by the instructions that the outsider had called.
    dismissed: BTreeMap<(Kind, usize, BTreeSet<usize>), u32>,
}

pub(super) struct Judge<'j, 's> {
    pub knowledge: &'j Knowledge<'s>,
    pub books: &'j Books,
    pub earlier: &'j Verdicts,
    pub verdicts: Verdicts,
    pub random: Rng,
}

impl Verdicts {
    pub(super) fn absorb(&mut self, other: Self) {
        for (key, harm) in other.found {
            self.found.entry(key).or_insert(harm);
        }
        for (key, count) in other.dismissed {
            *self.dismissed.entry(key).or_default() += count;
        }
    }
}

impl<'s> Judge<'_, 's> {
    /// Confirms a suspicion, unless it is known. One that often came to nothing is tried seldom.
    fn weigh(&mut self, suspected: Option<Harm>, confirm: impl FnOnce(Harm) -> Option<Harm>) {
        let Some(suspected) = suspected else { return };
        let (key, both) = ((suspected.kind, suspected.culprit), [self.earlier, &self.verdicts]);
        let called = suspected.history.attack().filter_map(|it| it.step.call.instruction);
        let case = (key.0, key.1, called.collect());
        let dismissed: u32 = both.iter().filter_map(|it| it.dismissed.get(&case)).sum();
        if both.iter().any(|it| it.found.contains_key(&key))
            || self.random.u32(..=dismissed.saturating_pow(2)) > 0
        {
            return;
        }
        let confirmed = confirm(suspected);
        if confirmed.as_ref().is_none_or(|it| (it.kind, it.culprit) != key) {
            *self.verdicts.dismissed.entry(case).or_default() += 1;
        }
        if let Some(harm) = confirmed {
            self.verdicts.found.entry((harm.kind, harm.culprit)).or_insert(harm);
        }
    }

    /// The oracles that need only the last step.
    pub(super) fn look_at_step(&mut self, player: &mut Player<'s>, history: &History) {
        let (knowledge, books, stage) = (self.knowledge, self.books, player.stage);
        let Some(last) = history.moments.last() else { return };
        let mut by_oracle = |oracle: &dyn Fn(&mut Player<'s>, &History) -> Option<Harm>,
                             suspected| {
            self.weigh(suspected, |harm| {
                let is_same = |it: Harm| (it.kind, it.culprit) == (harm.kind, harm.culprit);
                let short = shrink(player, history.clone(), |player, it| {
                    oracle(player, it).is_some_and(is_same)
                });
                oracle(player, &short)
            });
        };
        for harm in policies::broken(knowledge, history) {
            let kind = harm.kind;
            by_oracle(
                &|_, it| policies::broken(knowledge, it).into_iter().find(|it| it.kind == kind),
                Some(harm),
            );
        }
        by_oracle(
            &|_, it| records::overwritten(knowledge, it),
            records::overwritten(knowledge, history),
        );
        if let Some(found) = books.broken(stage, history) {
            self.weigh(found.harm(stage, history), |_| {
                let shows = |player: &mut Player<'s>, history: &History| {
                    let again = books.broken(stage, history).filter(|it| it.is_like(&found));
                    again.is_some_and(|it| books.is_in_use(player, knowledge, history, &it))
                };
                let short =
                    shows(player, history).then(|| shrink(player, history.clone(), shows))?;
                books.broken(stage, &short)?.harm(stage, &short)
            });
        }
        if last.step.by != Person::Outsider || !last.ran.change(&[Person::Outsider]).has_gain() {
            return;
        }
        self.weigh(gain::repeated(player, history), |harm| {
            let short =
                shrink(player, harm.history, |player, it| gain::repeated(player, it).is_some());
            gain::repeated(player, &short)
        });
        let cheaper = gain::without_costs(player, history);
        let history = cheaper.as_ref().unwrap_or(history);
        // Only the steps that the gain needs may explain it.
        self.weigh(gain::unexplained(knowledge, history), |_| {
            let (asset, amount) = gain::of(history)?;
            let keeps =
                |it: &History| gain::of(it).is_some_and(|it| it.0 == asset && it.1 * 2 >= amount);
            let short = shrink(player, history.clone(), |_, it| keeps(it));
            gain::unexplained(knowledge, &short)
        });
    }

    /// The oracle that needs users' exits, which take many calls.
    pub(super) fn look_at_exits(&mut self, player: &mut Player<'s>, history: &History) {
        let knowledge = self.knowledge;
        let Some(found) = loss::of(player, knowledge, history) else { return };
        self.weigh(found.harm(knowledge, history), |harm| {
            if found.can_be_undone(player, knowledge, history.world()) {
                return None;
            }
            let short = shrink(player, history.clone(), |player, it| {
                (harm.kind != Kind::Gain || gain::of(it).is_some())
                    && loss::of(player, knowledge, it).is_some_and(|it| it.asset == found.asset)
            });
            let found = loss::of(player, knowledge, &short)?;
            found
                .harm(knowledge, &short)
                .filter(|_| !found.can_be_undone(player, knowledge, short.world()))
        });
    }
}
