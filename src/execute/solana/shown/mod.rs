//! What calls have shown, and the forms that it is told in: a report's lines, and a test.

pub(crate) mod record;
pub(crate) mod regression;
pub(crate) mod story;

use std::ops::Range;

use solana_address::Address;

use super::chain::history::History;
use super::chain::runner::Ran;
use super::chain::step::Step;
use super::chain::vm::Sent;
use super::chain::world::Held;
use crate::base::finding::Reproduced;
use crate::base::text::clipped;

const MAX_ERROR_CHARS: usize = 200;

pub(crate) struct Trial {
    pub outcome: Reproduced,
    pub detail: String,
    /// What leads to the state that the calls meet. It starts from nothing if all is planted.
    pub history: History,
    /// An honest call.
    pub control: Option<Run>,
    pub changed: Option<Run>,
    /// Whether the changed call comes after the control, and not in its place.
    pub is_repeat: bool,
}

pub(crate) struct Run {
    pub step: Step,
    pub ran: Ran,
    pub sign: Option<ExpectedEffect>,
}

/// What shows that the reported effect took place.
#[derive(Debug, Clone)]
pub(crate) enum ExpectedEffect {
    /// These bytes of the account change, or any of them.
    Written(Address, Option<Range<usize>>),
    Debited(Address),
    Called(Address),
    /// The call succeeds, and these accounts end as they did when it was reported.
    Ends(Vec<(Address, Held)>),
    Refused,
}

impl Sent {
    /// With the last error that the program logged, which says more than its code does.
    pub(crate) fn refusal(&self) -> Option<String> {
        let error = self.error.as_ref()?.trim_start_matches("Error processing Instruction 0: ");
        let mut logged = self.logs.iter().filter_map(|line| line.strip_prefix("Program log: "));
        let said = logged
            .rfind(|line| line.contains("Error") || line.contains("anicked"))
            .map(|line| clipped(line.trim_end_matches('.'), MAX_ERROR_CHARS));
        Some(said.map_or(error.to_owned(), |said| format!("{error} ({said})")))
    }
}

impl ExpectedEffect {
    pub(crate) fn is_shown_by(&self, ran: &Ran) -> bool {
        let states = |address: &Address| {
            [&ran.before, &ran.after]
                .map(|it| it.get(*address).map_or((0, &[][..]), |it| (it.lamports, &it.data)))
        };
        match self {
            Self::Refused => !ran.is_ok(),
            _ if !ran.is_ok() => false,
            Self::Written(address, range) => {
                let [before, after] = states(address)
                    .map(|(_, data)| data.get(range.clone().unwrap_or(0..data.len())));
                before != after
            }
            Self::Debited(address) => states(address)[1].0 < states(address)[0].0,
            Self::Called(program) => ran.sent.called.contains(program),
            Self::Ends(all) => {
                all.iter().all(|(address, it)| states(address)[1] == (it.lamports, &it.data))
            }
        }
    }
}

impl Run {
    pub(crate) fn shows_effect(&self) -> bool {
        self.sign.as_ref().is_some_and(|sign| sign.is_shown_by(&self.ran))
    }
}
