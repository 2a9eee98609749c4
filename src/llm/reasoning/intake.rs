//! Turns the user's request into a target, a depth and concerns.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use strum::Display;

use super::Reasoning;
use super::review_queue::{Case, ReviewQueue};
use crate::base::text::clipped;
use crate::llm::client::{Prompt, Task, Worker, section};

const MAX_CONCERNS: usize = 8;
const MAX_CONCERN_CHARS: usize = 400;

#[derive(Debug, Default, Clone, Serialize, Deserialize)]
pub(crate) struct Brief {
    pub request: Option<String>,
    /// The instructions that the request names, or names the program of. They are read first.
    pub target: Vec<String>,
    /// Whether models are to read nothing else.
    pub only: bool,
    pub depth: Depth,
    pub concerns: Vec<String>,
}

#[derive(
    Debug, Default, Clone, Copy, PartialEq, Eq, Display, Serialize, Deserialize, JsonSchema,
)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub(crate) enum Depth {
    Quick,
    #[default]
    Standard,
    Thorough,
}

#[derive(Deserialize, JsonSchema)]
struct ParsedRequest {
    depth: Depth,
    #[schemars(length(max = MAX_CONCERNS))]
    concerns: Vec<String>,
}

impl Reasoning {
    /// The target comes from the words alone, so that no model can leave an instruction out.
    pub(crate) async fn intake(&self, queue: &ReviewQueue<'_>) -> Brief {
        let Some(request) = &self.request else { return Brief::default() };
        let lowercase = request.to_lowercase();
        let words: Vec<_> =
            lowercase.split(|it: char| !it.is_alphanumeric() && it != '_' && it != '-').collect();
        let says = |wanted: &[&str]| {
            wanted.iter().any(|word| words.contains(&word.to_lowercase().as_str()))
        };
        let named = |name: fn(&Case) -> String| -> Vec<_> {
            queue
                .cases
                .iter()
                .filter(|case| says(&[&name(case)]))
                .map(|case| case.label.clone())
                .collect()
        };
        let instructions = named(|case| case.evidence.instruction.clone());
        let target = if instructions.is_empty() {
            named(|case| case.evidence.program.clone())
        } else {
            instructions
        };

        // Later on, as in "check that only the admin can call withdraw", it means something else.
        let opening: Vec<_> = words.iter().filter(|it| !["", "the"].contains(it)).take(3).collect();
        let is_a_name = |word: &str| {
            let mut names =
                queue.cases.iter().flat_map(|it| [&it.evidence.instruction, &it.evidence.program]);
            names.any(|name| name.eq_ignore_ascii_case(word))
        };
        let only = !opening.contains(&&"not")
            && opening.windows(2).any(|pair| *pair[0] == "only" && is_a_name(pair[1]));

        let input = section("request", request);
        let task = Task {
            prompt: Prompt::Intake,
            about: "the request".into(),
            input,
            worker: &Worker::default(),
            files: None,
            limits: None,
        };
        // `--deep` may have no model of the built-in runner, and its first stage needs none.
        let answer = match self.deep {
            None => self.models.ask(task, |_: &ParsedRequest| Ok(())).await.ok(),
            Some(_) => None,
        };
        let ParsedRequest { depth, concerns } =
            answer.map(|answer| answer.value.trimmed()).unwrap_or_else(|| ParsedRequest {
                depth: match (says(&["thorough", "thoroughly"]), says(&["quick", "quickly"])) {
                    (true, _) => Depth::Thorough,
                    (_, true) => Depth::Quick,
                    _ => Depth::Standard,
                },
                concerns: vec![request.clone()],
            });
        Brief { request: Some(request.clone()), only, target, depth, concerns }
    }
}

impl ParsedRequest {
    fn trimmed(self) -> Self {
        let concerns = self.concerns.iter().take(MAX_CONCERNS);
        Self { concerns: concerns.map(|it| clipped(it, MAX_CONCERN_CHARS)).collect(), ..self }
    }
}

impl Brief {
    /// The cases to examine, in order.
    pub(super) fn order(&self, queue: &ReviewQueue) -> Vec<usize> {
        let (mut first, rest): (Vec<_>, Vec<_>) =
            (0..queue.cases.len()).partition(|at| self.target.contains(&queue.cases[*at].label));
        first.extend(rest.into_iter().filter(|_| !self.only));
        first
    }

    pub(super) fn presented(&self) -> String {
        section("concerns-of-the-user", &self.concerns.join("\n"))
    }
}
