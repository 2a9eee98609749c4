//! A model's server on loopback.

use serde_json::{Value, json};

pub(crate) use crate::http::Reply;
use crate::http::{self, Request};

const TASKS: [&str; 11] = [
    "intake",
    "heuristic",
    "architect",
    "skeptic",
    "narrator",
    "summary",
    "discovery",
    "synthesis",
    "coverage",
    "negative-review",
    "search",
];

pub(crate) struct Server {
    pub url: String,
    http: http::Server,
}

#[derive(Clone)]
pub(crate) struct Call {
    /// The request line and the headers, in lower case.
    pub head: String,
    pub body: Value,
    /// The built-in prompt that it uses, if any.
    pub task: &'static str,
}

impl Server {
    pub(crate) fn start(script: impl Fn(&Call) -> Reply + Send + Sync + 'static) -> Self {
        let http = http::Server::start(move |request| script(&Call::of(request.clone())));
        Self { url: http.url.clone(), http }
    }

    /// Those of one task, or all for `""`.
    pub(crate) fn calls(&self, task: &str) -> Vec<Call> {
        let calls = self.http.requests().into_iter().map(Call::of);
        calls.filter(|call| task.is_empty() || call.task == task).collect()
    }
}

impl Call {
    fn of(Request { head, body }: Request) -> Self {
        let system = body["messages"][0]["content"].as_str().unwrap_or_default();
        let uses = |task: &&str| {
            let prompt = std::fs::read_to_string(format!(
                "{}/prompts/{task}.md",
                env!("CARGO_MANIFEST_DIR")
            ));
            system.contains(prompt.unwrap().lines().next().unwrap())
        };
        Self { task: TASKS.into_iter().find(uses).unwrap_or("other"), head, body }
    }

    pub(crate) fn input(&self) -> &str {
        self.body["messages"][1]["content"].as_str().unwrap_or_default()
    }

    pub(crate) fn is_about(&self, instruction: &str) -> bool {
        self.input().contains(&format!("\nregistry/{instruction}\n"))
    }

    pub(crate) fn messages(&self) -> &[Value] {
        self.body["messages"].as_array().unwrap()
    }

    /// The id of the first fact that was sent whose line holds the text.
    pub(crate) fn fact(&self, text: &str) -> Option<&str> {
        let mut facts = self.input().lines().filter(|line| line.contains(text));
        facts.find_map(|line| Some(line.split_once(" | ")?.0))
    }
}

impl Reply {
    /// Costs one cent.
    pub(crate) fn message(message: Value, finish_reason: &str) -> Self {
        Self::status(
            200,
            json!({
                "model": "scripted-1",
                "choices": [{"finish_reason": finish_reason, "message": message}],
                "usage": {"prompt_tokens": 100, "completion_tokens": 10, "cost": 0.01},
            }),
        )
    }

    pub(crate) fn answer(answer: Value) -> Self {
        Self::message(json!({"role": "assistant", "content": answer.to_string()}), "stop")
    }
}
