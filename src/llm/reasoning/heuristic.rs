//! Asks about one instruction at a time, the riskiest first, while the budget of source lasts.

use futures::future::join_all;

use super::intake::{Brief, Depth};
use super::proposal::{Observations, Proposal, Shown};
use super::review_queue::{ReviewQueue, Selection, facts};
use super::{Reasoning, Research};
use crate::base::status::Progress;
use crate::base::text::counted;
use crate::llm::client::{Answer, Failure, Limits, Prompt, Task, Worker, section};

const MAX_NAMED_PLACES: usize = 5;

/// What a model made of one case.
pub(super) struct Look {
    pub case: usize,
    pub outcome: Result<Answer<Vec<Proposal>>, Failure>,
}

pub(super) async fn research(
    reasoning: &Reasoning,
    limits: &Limits,
    queue: &ReviewQueue<'_>,
    brief: &Brief,
    progress: &Progress,
) -> Research {
    let mut research = Research::default();
    let plan = plan(reasoning, queue, brief, &mut research);
    let worker = &Worker::default();
    for round in 0..if brief.depth == Depth::Thorough { 2 } else { 1 } {
        let looks = plan.iter().map(|(at, selection)| {
            let case = &queue.cases[*at];
            let earlier = research.proposals.iter().filter(|it| it.case == *at);
            let earlier: Vec<_> = earlier.map(|it| it.observation.title.as_str()).collect();
            let again = (round > 0).then(|| {
                format!("This is a second look. The first found:\n{}", earlier.join("\n"))
            });
            let input = [
                case.presented(&selection.sent),
                facts(&case.packet, &[]),
                brief.presented(),
                section("earlier", &again.unwrap_or_default()),
            ];
            let task = Task {
                prompt: Prompt::Heuristic,
                about: case.label.clone(),
                input: input.concat(),
                worker,
                files: None,
                limits: Some(limits),
            };
            reasoning.look(task, queue, *at, Shown([&selection.sent, &[]]), progress)
        });
        let looks = join_all(looks.collect::<Vec<_>>()).await;
        for (look, (_, selection)) in looks.into_iter().zip(&plan) {
            research.add(look, queue, selection.chars);
        }
    }
    research
}

/// The cases that fit the budget, each with its source. The rest become losses.
fn plan(
    reasoning: &Reasoning,
    queue: &ReviewQueue,
    brief: &Brief,
    research: &mut Research,
) -> Vec<(usize, Selection)> {
    let budget = reasoning.budget;
    let total = if brief.depth == Depth::Quick { budget.source / 4 } else { budget.source };
    let (mut left, mut plan) = (total, Vec::new());
    for at in brief.order(queue) {
        let case = &queue.cases[at];
        let selection = case.select(queue.sources, budget.prompt.min(total));
        if selection.chars > left || selection.sent.is_empty() {
            let quick = if brief.depth == Depth::Quick {
                ", of which a quick audit takes a quarter"
            } else {
                ""
            };
            research.losses.push(case.loss(&format!(
                "was left unread by models: \
                 its source does not fit ARES_SOURCE_BUDGET_CHARS{quick}"
            )));
            continue;
        }
        if !selection.left_out.is_empty() {
            let places = selection.left_out.iter().take(MAX_NAMED_PLACES);
            let places: Vec<_> = places.map(|it| format!("{}:{}", it.file, it.line)).collect();
            let limit = if budget.prompt < total {
                "ARES_PROMPT_BUDGET_CHARS"
            } else {
                "ARES_SOURCE_BUDGET_CHARS"
            };
            let count = counted(selection.left_out.len(), "item");
            research.losses.push(case.loss(&format!(
                "was read by models only in part: {limit} left {count} unread, first {}",
                places.join(", ")
            )));
        }
        left -= selection.chars;
        plan.push((at, selection));
    }
    plan
}

impl Reasoning {
    pub(super) async fn look(
        &self,
        task: Task<'_>,
        queue: &ReviewQueue<'_>,
        at: usize,
        shown: Shown<'_>,
        progress: &Progress,
    ) -> Look {
        let (case, prompt) = (&queue.cases[at], task.prompt);
        let answer = self.models.ask(task, |found: &Observations| found.test(case, &shown)).await;
        progress(&format!("{prompt}: {} calls so far", self.models.usage().calls));
        let outcome = answer.map(|Answer { value, model, flaw }| {
            let value = value.into_proposals(at, case, &shown, &format!("{prompt} ({model})"));
            Answer { value, model, flaw }
        });
        Look { case: at, outcome }
    }
}

impl Research {
    /// Returns how many of its proposals are new. `chars` is the source that its debates may send.
    pub(super) fn add(
        &mut self,
        Look { case: at, outcome }: Look,
        queue: &ReviewQueue,
        chars: usize,
    ) -> usize {
        let (case, is_known) = (&queue.cases[at], self.examined.contains_key(&at));
        let (proposals, loss) = match outcome {
            Ok(Answer { value, flaw, .. }) => {
                self.examined.insert(at, chars);
                (value, flaw.map(|flaw| format!("got an answer that stayed invalid ({flaw})")))
            }
            Err(Failure::DryRun) => {
                self.examined.insert(at, chars);
                (Vec::new(), None)
            }
            Err(Failure::Limit(_)) if is_known => (Vec::new(), None),
            Err(Failure::Limit(cause)) => {
                (Vec::new(), Some(format!("was left unread by models: {cause}")))
            }
            Err(Failure::Failed(cause)) => {
                self.failure.get_or_insert(cause.clone());
                (Vec::new(), Some(format!("got no answer from a model: {cause}")))
            }
        };
        self.losses.extend(loss.map(|loss| case.loss(&loss)));
        proposals
            .into_iter()
            .map(|proposal| usize::from(proposal.add_to(&mut self.proposals)))
            .sum()
    }
}
