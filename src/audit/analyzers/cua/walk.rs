//! The loop of look, note and act. Each step is a fresh conversation that holds one page.

use schemars::JsonSchema;
use serde::Deserialize;

use super::view::View;
use super::{Browsing, Investigation, Observation};
use crate::base::finding::Class;
use crate::base::status::Progress;
use crate::base::text::{clipped, counted, spaced};
use crate::llm::browser::Browser;
use crate::llm::client::{Limits, Prompt, Task, Worker, section};

/// A shorter quotation is on almost any page.
const QUOTE_CHARS: std::ops::RangeInclusive<usize> = 12..=600;
const MAX_STATEMENT_CHARS: usize = 300;
const MAX_NOTES_OF_A_STEP: usize = 10;

pub(super) struct Walk<'w> {
    plan: &'w Investigation,
    brief: String,
    view: Option<View>,
    /// Each action so far, with its outcome.
    trail: Vec<String>,
    pub found: Browsing,
}

#[derive(Deserialize, JsonSchema)]
struct Step {
    /// From the page that is open now.
    observations: Vec<Note>,
    action: Action,
    /// The URL to open, the label to click, or the words to find.
    target: String,
}

#[derive(Deserialize, JsonSchema)]
struct Note {
    statement: String,
    /// Copied exactly from the page.
    quote: String,
    /// Null unless the page tells of a fault in the target.
    class: Option<Class>,
}

#[derive(Clone, Copy, Deserialize, JsonSchema, strum::Display)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
enum Action {
    Open,
    Click,
    Find,
    More,
    Finish,
}

impl<'w> Walk<'w> {
    pub(super) fn new(plan: &'w Investigation, brief: String) -> Self {
        Self { plan, brief, view: None, trail: Vec::new(), found: Browsing::default() }
    }

    /// An error says why it ended before the model had finished.
    pub(super) async fn run(
        &mut self,
        browser: &mut Browser,
        progress: &Progress,
    ) -> Result<(), String> {
        for left in (0..self.plan.max_steps).rev() {
            progress(&format!("browsing, step {}", self.found.steps + 1));
            let Step { observations, action, target } = self.ask(left).await?;
            self.found.steps += 1;
            observations.into_iter().take(MAX_NOTES_OF_A_STEP).for_each(|note| self.keep(note));
            let outcome = match action {
                Action::Finish => return Ok(()),
                _ if left == 0 => break,
                _ => self.act(action, target.trim(), browser).await,
            };
            if !browser.is_running() {
                return Err("the browser stopped".to_owned());
            }
            let outcome = outcome.map_or_else(|error| format!("{error:#}"), |()| "done".to_owned());
            self.trail
                .push(format!("{action} {}: {outcome}", clipped(&target, MAX_STATEMENT_CHARS)));
        }
        let steps = counted(self.plan.max_steps, "step");
        Err(format!("the limit of {steps} was reached; raise CUA_RECURSION_LIMIT"))
    }

    async fn ask(&self, left: usize) -> Result<Step, String> {
        let noted = self.found.observations.iter().map(|it| it.statement.as_str());
        let input = [
            self.brief.clone(),
            section("steps-taken", &self.trail.join("\n")),
            section("noted", &noted.collect::<Vec<_>>().join("\n")),
            self.view.as_ref().map(View::presented).unwrap_or_default(),
            format!("Steps left after this one: {left}"),
        ];
        let task = Task {
            prompt: Prompt::Browse,
            about: format!("step {}", self.found.steps + 1),
            input: input.concat(),
            worker: &Worker::default(),
            files: None,
            limits: Some(&Limits { usd: self.plan.max_usd, ..Limits::default() }),
        };
        let test =
            |step: &Step| match step.observations.iter().find(|it| self.page_of(it).is_none()) {
                Some(_) => Err(format!(
                    "each quote must be {} to {} characters, copied exactly from the open page",
                    QUOTE_CHARS.start(),
                    QUOTE_CHARS.end()
                )),
                None => Ok(()),
            };
        let answer = self.plan.models.ask(task, test).await;
        answer.map(|answer| answer.value).map_err(|failure| failure.to_string())
    }

    /// The URL of the open page, if the quotation is on it.
    fn page_of(&self, Note { quote, .. }: &Note) -> Option<&String> {
        let view = self.view.as_ref()?;
        (QUOTE_CHARS.contains(&spaced(quote).chars().count()) && view.holds(quote))
            .then_some(&view.page.url)
    }

    fn keep(&mut self, note: Note) {
        let Some(url) = self.page_of(&note).cloned() else { return self.found.dropped += 1 };
        let (statement, quote) =
            (clipped(&note.statement, MAX_STATEMENT_CHARS), spaced(&note.quote));
        if !self.found.observations.iter().any(|known| (&known.url, &known.quote) == (&url, &quote))
        {
            self.found.observations.push(Observation { statement, url, quote, class: note.class });
        }
    }

    async fn act(
        &mut self,
        action: Action,
        target: &str,
        browser: &mut Browser,
    ) -> anyhow::Result<()> {
        let page = match (action, &mut self.view) {
            (Action::Open, _) => browser.open(target).await?,
            (Action::Click, Some(view)) => browser.click(target, &view.page).await?,
            (Action::Find, Some(view)) => return view.find(target).map_err(anyhow::Error::msg),
            (Action::More, Some(view)) => return view.more().map_err(anyhow::Error::msg),
            _ => anyhow::bail!("no page is open"),
        };
        if !self.found.visited.contains(&page.url) {
            self.found.visited.push(page.url.clone());
        }
        self.view = Some(View::new(page));
        Ok(())
    }
}
