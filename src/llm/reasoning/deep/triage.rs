//! The stages that group observations, and dismiss them. It takes every review to dismiss one.

use std::collections::BTreeMap;

use futures::future::join_all;
use schemars::JsonSchema;
use serde::Deserialize;

use super::{Run, Stage};
use crate::base::finding::{Evidence, Stance};
use crate::base::text::counted;
use crate::llm::client::Answer;
use crate::llm::client::section;

const MAX_IN_ONE_TASK: usize = 40;
const MAX_REASON_CHARS: usize = 1_000;

#[derive(Deserialize, JsonSchema)]
struct Groups {
    groups: Vec<Group>,
}

#[derive(Deserialize, JsonSchema)]
struct Group {
    observations: Vec<usize>,
    reason: String,
    keep: bool,
}

#[derive(Deserialize, JsonSchema)]
struct Opinion {
    reason: String,
    keep: bool,
}

impl Run<'_> {
    /// Where a task fails, its observations are kept, each on its own.
    pub(super) async fn synthesize(&mut self) -> String {
        let mut all: Vec<_> = (0..self.research.proposals.len()).collect();
        // Twins most often share a subject, so those stay in one task.
        all.sort_by_key(|at| &self.research.proposals[*at].observation.subject);
        let this = &*self;
        let tasks = all.chunks(MAX_IN_ONE_TASK).enumerate().map(async |(turn, batch)| {
            let task = this.task(
                Stage::Synthesis,
                turn,
                counted(batch.len(), "observation"),
                this.listed(batch),
            );
            this.reasoning.models.ask(task, |groups: &Groups| groups.test(batch)).await
        });
        let (mut groups, mut dismissed) = (0, 0);
        for answer in join_all(tasks.collect::<Vec<_>>()).await {
            match answer {
                Ok(Answer { value, model, flaw: None }) => {
                    for Group { observations, reason, keep } in value.groups {
                        let members: Vec<_> =
                            observations.iter().map(|number| number - 1).collect();
                        self.note(&members, Stage::Synthesis, &model, &Opinion { reason, keep });
                        for at in members {
                            let proposal = &mut self.research.proposals[at];
                            (proposal.group, proposal.is_dismissed) = (Some(groups), !keep);
                        }
                        (groups, dismissed) = (groups + 1, dismissed + usize::from(!keep));
                    }
                }
                Ok(Answer { flaw: Some(flaw), .. }) => self
                    .lose(Stage::Synthesis, &format!("got an answer that stayed invalid ({flaw})")),
                Err(failure) => drop(self.not_answered(Stage::Synthesis, &failure)),
            }
        }
        format!(
            "{} in {}, {dismissed} dismissed",
            counted(all.len(), "observation"),
            counted(groups, "group")
        )
    }

    /// Every worker of the pool reviews every dismissal. One that disagrees, or fails, undoes it.
    pub(super) async fn review_dismissed(&mut self) -> String {
        let mut groups: BTreeMap<_, Vec<_>> = BTreeMap::new();
        for (at, proposal) in
            self.research.proposals.iter().enumerate().filter(|(_, it)| it.is_dismissed)
        {
            groups.entry(proposal.group).or_default().push(at);
        }
        let (this, reviewers) = (&*self, self.plan.pool(Stage::NegativeReview).len());
        let reviews =
            groups.values().flat_map(|members| (0..reviewers).map(move |turn| (members, turn)));
        let tasks = reviews.map(async |(members, turn)| {
            let task = this.task(
                Stage::NegativeReview,
                turn,
                counted(members.len(), "observation"),
                this.listed(members),
            );
            (members, this.reasoning.models.ask(task, |_: &Opinion| Ok(())).await)
        });
        for (members, answer) in join_all(tasks.collect::<Vec<_>>()).await {
            match &answer {
                Ok(Answer { value, model, .. }) => {
                    self.note(members, Stage::NegativeReview, model, value)
                }
                Err(failure) => drop(self.not_answered(Stage::NegativeReview, failure)),
            }
            let agrees = answer.is_ok_and(|answer| !answer.value.keep);
            members.iter().for_each(|at| self.research.proposals[*at].is_dismissed &= agrees);
        }
        let restored =
            groups.values().filter(|members| !self.research.proposals[members[0]].is_dismissed);
        format!(
            "{} reviewed, {} sent to verification",
            counted(groups.len(), "dismissal"),
            restored.count()
        )
    }

    fn listed(&self, members: &[usize]) -> String {
        let entry = |at: &usize| {
            let proposal = &self.research.proposals[*at];
            let reviews = proposal.evidence.iter().filter(|it| it.stance == Stance::Notes);
            serde_json::json!({
                "number": at + 1,
                "instruction": self.queue.cases[proposal.case].label,
                "observation": proposal.observation,
                "reviews": reviews.map(|it| &it.detail).collect::<Vec<_>>(),
            })
            .to_string()
        };
        section("observations", &members.iter().map(entry).collect::<Vec<_>>().join("\n"))
    }

    fn note(
        &mut self,
        members: &[usize],
        stage: Stage,
        model: &str,
        Opinion { reason, keep }: &Opinion,
    ) {
        let detail =
            format!("{}: {reason:.MAX_REASON_CHARS$}", if *keep { "keep" } else { "dismiss" });
        let evidence =
            Evidence { source: format!("{stage} ({model})"), stance: Stance::Notes, detail };
        members.iter().for_each(|at| self.research.proposals[*at].evidence.push(evidence.clone()));
    }
}

impl Groups {
    fn test(&self, batch: &[usize]) -> Result<(), String> {
        let mut named: Vec<_> =
            self.groups.iter().flat_map(|group| group.observations.clone()).collect();
        let mut wanted: Vec<_> = batch.iter().map(|at| at + 1).collect();
        named.sort();
        wanted.sort();
        if named == wanted {
            Ok(())
        } else {
            Err(format!("each of {wanted:?} must be in exactly one group, and no other number"))
        }
    }
}
