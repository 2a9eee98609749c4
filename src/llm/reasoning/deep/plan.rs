//! The config file of `--deep`. It names no endpoint, command or path, so it is safe to share.

use std::collections::{BTreeMap, BTreeSet};
use std::num::{NonZeroU8, NonZeroU64};
use std::time::{Duration, Instant};

use serde::Deserialize;
use strum::{Display, EnumIter, IntoEnumIterator};

use crate::base::text::parse_toml;
use crate::llm::client::{Limits, Prompt, Runner, Worker};

const VERSION: u32 = 1;

/// In the order in which they run.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Display, EnumIter, Deserialize)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
pub(in crate::llm::reasoning) enum Stage {
    Preflight,
    Discovery,
    Synthesis,
    Coverage,
    NegativeReview,
    Verification,
    Reporting,
}

#[derive(Debug, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct DeepPlan {
    version: u32,
    pub(super) stages: BTreeSet<Stage>,
    pub(super) must_search: BTreeSet<Stage>,
    pub(super) waves: NonZeroU8,
    limits: PlannedLimits,
    /// For the stages that have none of their own.
    pool: Vec<Worker>,
    pools: BTreeMap<Stage, Vec<Worker>>,
    pub prompts: BTreeMap<Prompt, String>,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct PlannedLimits {
    discovery_seconds: Option<NonZeroU64>,
    calls: Option<NonZeroU64>,
    usd: Option<f64>,
}

impl Default for DeepPlan {
    fn default() -> Self {
        Self {
            version: VERSION,
            stages: Stage::iter().collect(),
            must_search: BTreeSet::new(),
            waves: NonZeroU8::new(2).expect("it is not zero"),
            limits: PlannedLimits::default(),
            pool: vec![Worker::default()],
            pools: BTreeMap::new(),
            prompts: BTreeMap::new(),
        }
    }
}

impl DeepPlan {
    pub(crate) fn parse(text: &str) -> Result<Self, String> {
        let plan: Self = parse_toml(text)?;
        let runs = |stage| plan.stages.contains(&stage);
        let can_search = |stage: &&Stage| {
            runs(**stage) && (Stage::Discovery..=Stage::NegativeReview).contains(stage)
        };
        let pools = || plan.pools.values().chain([&plan.pool]);
        if plan.version != VERSION {
            Err(format!(
                "it has version {}, and this ares reads {VERSION}; upgrade ares",
                plan.version
            ))
        } else if !runs(Stage::Discovery) {
            Err("`stages` lacks `discovery`, which every other stage builds on".to_owned())
        } else if runs(Stage::NegativeReview) && !runs(Stage::Synthesis) {
            Err("`negative-review` reviews what `synthesis` dismissed; add that to `stages`"
                .to_owned())
        } else if let Some(stage) = plan.must_search.iter().find(|stage| !can_search(stage)) {
            Err(format!(
                "`must_search` names `{stage}`; only a stage that runs, from discovery to \
                 negative review, can search"
            ))
        } else if pools().any(Vec::is_empty) {
            Err("a pool is empty; give it a runner, or remove it".to_owned())
        } else if pools()
            .flatten()
            .any(|worker| worker.runner == Runner::Dsh && worker.model.is_some())
        {
            Err("`dsh` takes its model from its own profile; remove `model`".to_owned())
        } else if plan.limits.usd.is_some_and(|usd| usd <= 0.0 || usd.is_nan()) {
            Err("`limits.usd` must be above 0".to_owned())
        } else {
            Ok(plan)
        }
    }

    /// Those of the stages that run.
    pub(crate) fn runners(&self) -> BTreeSet<Runner> {
        let stages = self.stages.iter().filter(|stage| **stage != Stage::Preflight);
        stages.flat_map(|stage| self.pool(*stage)).map(|worker| worker.runner).collect()
    }

    pub(super) fn pool(&self, stage: Stage) -> &[Worker] {
        self.pools.get(&stage).unwrap_or(&self.pool)
    }

    /// The clock starts now. Of two limits on dollars, the lower holds.
    pub(super) fn start_limits(&self, usd: Option<f64>) -> Limits {
        let time = self.limits.discovery_seconds.map(|seconds| Duration::from_secs(seconds.get()));
        Limits {
            deadline: time.and_then(|time| Instant::now().checked_add(time)),
            calls: self.limits.calls.map(NonZeroU64::get),
            usd: self.limits.usd.into_iter().chain(usd).reduce(f64::min),
        }
    }
}
