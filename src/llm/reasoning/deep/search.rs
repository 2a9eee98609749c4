//! A stage's web search. The model that writes the queries is shown no source and has no tools.

use std::collections::BTreeSet;

use schemars::JsonSchema;
use serde::Deserialize;

use super::{Run, Stage};
use crate::analysis::evidence::{Excerpt, locate};
use crate::llm::client::{self, Failure, Prompt, Task, section};

const MAX_QUERIES: usize = 3;
const MAX_QUERY_CHARS: usize = 150;

/// So many words in a row that the source has too are a quotation.
const QUOTED_WORDS: usize = 5;

#[derive(Deserialize, JsonSchema)]
struct Queries {
    queries: Vec<String>,
}

impl Run<'_> {
    pub(super) async fn search(&mut self, stage: Stage) -> Result<(), String> {
        let results = self.queue.cases.iter().flat_map(|case| &case.results).map(|it| it.class);
        let classes: BTreeSet<_> =
            results.chain(self.research.proposals.iter().map(|it| it.observation.class)).collect();
        let classes: Vec<&str> = classes.into_iter().map(Into::into).collect();
        let input = [
            section("stage", &stage.to_string()),
            section("classes-seen", &classes.join(", ")),
            self.brief.presented(),
        ];
        let task = Task {
            prompt: Prompt::Search,
            files: None,
            ..self.task(stage, 0, stage.to_string(), input.concat())
        };
        let test = |Queries { queries }: &Queries| match queries
            .iter()
            .find(|it| !is_plain(it, &self.source))
        {
            _ if !(1..=MAX_QUERIES).contains(&queries.len()) => {
                Err(format!("give 1 to {MAX_QUERIES} queries"))
            }
            Some(_) => {
                Err("a query must be a few plain words, with no code and no quotation".to_owned())
            }
            None => Ok(()),
        };
        let answer = match self.reasoning.models.ask(task, test).await {
            Err(Failure::Failed(cause)) => return Err(cause),
            Ok(answer) if !self.reasoning.models.is_dry_run() => answer,
            _ => return Ok(()),
        };
        answer.flaw.map_or(Ok(()), Err)?;
        let queries = answer.value.queries;
        let pages = client::search(&self.reasoning.models, &queries)
            .await
            .map_err(|error| error.to_string())?;
        for ((query, page), number) in queries.iter().zip(pages).zip(1..) {
            self.files.add_file(
                format!("search/{stage}-{number}.txt"),
                &format!("Query: {query}\n\n{page}"),
            );
        }
        self.record(stage, format!("searched for {}", queries.join("; ")));
        Ok(())
    }
}

/// The user's request may hold source, so the queries are checked all the same.
fn is_plain(query: &str, source: &[Excerpt]) -> bool {
    let words: Vec<_> = query.split_whitespace().collect();
    query.len() <= MAX_QUERY_CHARS
        && query.chars().all(|it| it.is_ascii_alphanumeric() || " -,'?".contains(it))
        && words.windows(QUOTED_WORDS).all(|run| locate(&run.concat(), source).is_none())
}
