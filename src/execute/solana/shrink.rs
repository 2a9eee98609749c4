//! Makes a history as short and plain as it can be while it still shows something.

use super::chain::history::{History, Moment};
use super::chain::step::Step;
use super::player::Player;

/// The work after which a history is left as it is.
const MAX_WORK: u64 = 8_000;

pub(crate) fn shrink<'s>(
    player: &mut Player<'s>,
    mut history: History,
    mut shows: impl FnMut(&mut Player<'s>, &History) -> bool,
) -> History {
    let limit = player.work() + MAX_WORK;
    let mut adopt = |history: &mut History, from, edit: &dyn Fn(usize, &Moment) -> Option<Step>| {
        let edited =
            (player.work() < limit).then(|| history.edited(&mut player.runner, from, edit));
        edited.filter(|edited| shows(player, edited)).map(|edited| *history = edited).is_some()
    };
    for length in [8, 3, 1, 1] {
        let mut end = history.moments.len();
        while end >= length {
            let dropped = end - length..end;
            adopt(&mut history, dropped.start, &|at, it| {
                (!dropped.contains(&at)).then(|| it.step.clone())
            });
            end = dropped.start.min(history.moments.len());
        }
    }
    let edits: [fn(&Moment) -> Option<Step>; 2] = [
        |it| Some(Step { wait: it.step.wait, ..Step::clone(it.unchanged.as_ref()?) }),
        |it| (it.step.wait > 0).then(|| Step { wait: 0, ..it.step.clone() }),
    ];
    for edit in edits {
        for at in (0..history.moments.len()).rev() {
            if let Some(plainer) = history.moments.get(at).and_then(|it| edit(it)) {
                adopt(&mut history, at, &|own, it| {
                    Some(if own == at { &plainer } else { &it.step }.clone())
                });
            }
        }
    }
    history
}
