//! Counts calls, tokens and dollars, and admits new research only within the limits.

use std::collections::BTreeSet;
use std::str::FromStr;
use std::sync::{Mutex, MutexGuard};
use std::time::Instant;

use serde::{Deserialize, Serialize};

use crate::source::counted;

#[derive(Debug, Default, Clone, Serialize, Deserialize)]
pub(crate) struct Usage {
    /// Each turn of a conversation is one. A retry is not.
    pub calls: u64,
    /// The answers that came from the cache, at no cost.
    pub cached: u64,
    pub prompt_tokens: u64,
    pub completion_tokens: u64,
    pub cost_usd: f64,
    /// The replies that `cost_usd` leaves out, since their price is unknown.
    pub unpriced: u64,
    /// As the replies name them.
    pub models: BTreeSet<String>,
}

#[derive(Debug, Default)]
pub(crate) struct Limits {
    pub deadline: Option<Instant>,
    pub calls: Option<u64>,
    pub usd: Option<f64>,
}

/// In dollars for a million tokens.
#[derive(Debug, Clone, Copy, Serialize)]
pub(crate) struct Price {
    pub prompt: f64,
    pub completion: f64,
}

/// What one reply says that it used.
#[derive(Default)]
pub(super) struct Charge {
    /// Of the prompt, and of the completion.
    pub tokens: Option<(u64, u64)>,
    pub usd: Option<f64>,
}

#[derive(Debug)]
pub(super) struct Ledger {
    usage: Mutex<Usage>,
    price: Option<Price>,
}

/// Admitted work, which no limit stops.
pub(super) struct Ticket<'l> {
    ledger: &'l Ledger,
    /// Admission counts the first call, so that tasks which start together see each other.
    is_first_call: bool,
}

impl Ledger {
    pub(super) fn new(price: Option<Price>) -> Self {
        Self { usage: Mutex::default(), price }
    }

    pub(super) fn admit(&self, limits: Option<&Limits>) -> Result<Ticket<'_>, String> {
        let mut usage = self.lock();
        if let Some(reason) = limits.and_then(|limits| limits.reached(&usage)) {
            return Err(reason);
        }
        usage.calls += 1;
        Ok(Ticket { ledger: self, is_first_call: true })
    }

    pub(super) fn carry_over(&self, usage: Usage) {
        *self.lock() += usage;
    }

    pub(super) fn count_cached(&self) {
        self.lock().cached += 1;
    }

    pub(super) fn usage(&self) -> Usage {
        self.lock().clone()
    }

    fn lock(&self) -> MutexGuard<'_, Usage> {
        self.usage.lock().expect("no panic holds this lock")
    }
}

impl Ticket<'_> {
    pub(super) fn count_call(&mut self) {
        self.ledger.lock().calls += u64::from(!std::mem::take(&mut self.is_first_call));
    }

    pub(super) fn charge(&self, model: &str, Charge { tokens, usd }: Charge) {
        let mut usage = self.ledger.lock();
        let (prompt, completion) = tokens.unwrap_or_default();
        usage.prompt_tokens = usage.prompt_tokens.saturating_add(prompt);
        usage.completion_tokens = usage.completion_tokens.saturating_add(completion);
        usage.models.insert(model.to_owned());
        let priced = || tokens.and(self.ledger.price).map(|price| price.of(prompt, completion));
        match usd.filter(|usd| *usd >= 0.0).or_else(priced) {
            Some(usd) => usage.cost_usd = (usage.cost_usd + usd).min(f64::MAX),
            None => usage.unpriced += 1,
        }
    }
}

impl Drop for Ticket<'_> {
    fn drop(&mut self) {
        self.ledger.lock().calls -= u64::from(self.is_first_call);
    }
}

impl Limits {
    fn reached(&self, usage: &Usage) -> Option<String> {
        match *self {
            Self { deadline: Some(deadline), .. } if Instant::now() >= deadline => {
                Some("the time for discovery ran out".to_owned())
            }
            Self { calls: Some(calls), .. } if usage.calls >= calls => {
                Some(format!("the limit of {} was reached", counted(calls as usize, "call")))
            }
            Self { usd: Some(usd), .. } if usage.cost_usd >= usd => {
                Some(format!("the limit of ${usd} was reached"))
            }
            Self { usd: Some(usd), .. } if usage.unpriced > 0 => Some(format!(
                "a reply had no price, so the limit of ${usd} cannot be kept; set ARES_LLM_PRICE"
            )),
            _ => None,
        }
    }
}

impl Price {
    pub(crate) fn of(self, prompt_tokens: u64, completion_tokens: u64) -> f64 {
        (self.prompt * prompt_tokens as f64 + self.completion * completion_tokens as f64) / 1e6
    }
}

impl FromStr for Price {
    type Err = ();

    fn from_str(text: &str) -> Result<Self, ()> {
        let number =
            |text: &str| text.trim().parse().ok().filter(|it: &f64| it.is_finite() && *it >= 0.0);
        let (prompt, completion) = text.split_once(',').ok_or(())?;
        Ok(Self { prompt: number(prompt).ok_or(())?, completion: number(completion).ok_or(())? })
    }
}

impl std::ops::AddAssign for Usage {
    fn add_assign(&mut self, other: Self) {
        self.calls += other.calls;
        self.cached += other.cached;
        self.prompt_tokens = self.prompt_tokens.saturating_add(other.prompt_tokens);
        self.completion_tokens = self.completion_tokens.saturating_add(other.completion_tokens);
        self.cost_usd += other.cost_usd;
        self.unpriced += other.unpriced;
        self.models.extend(other.models);
    }
}

impl std::fmt::Display for Usage {
    fn fmt(&self, formatter: &mut std::fmt::Formatter) -> std::fmt::Result {
        let Self { prompt_tokens, completion_tokens, cost_usd, cached, .. } = self;
        let calls = counted(self.calls as usize, "call");
        write!(
            formatter,
            "{calls} and {cached} from the cache; {prompt_tokens} tokens in, {completion_tokens} out; "
        )?;
        match self.unpriced {
            0 => write!(formatter, "${cost_usd:.4}"),
            _ if *cost_usd == 0.0 => formatter.write_str("cost unknown (set ARES_LLM_PRICE)"),
            unpriced => write!(formatter, "${cost_usd:.4}, and {unpriced} of unknown cost"),
        }
    }
}
