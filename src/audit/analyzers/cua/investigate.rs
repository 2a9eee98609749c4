//! One investigation: the brief, the walk through the web, and the leads that it gives.

use anyhow::Result;

use super::walk::Walk;
use super::{Browsing, Cua, Investigation, NAME, Observation};
use crate::audit::analyzers::Analysis;
use crate::base::finding::{Evidence, Finding, Level, Review, Stance};
use crate::base::source::Sources;
use crate::base::status::{Outcome, Progress};
use crate::base::text::counted;
use crate::llm::browser::Browser;
use crate::llm::client::section;

const MAX_NAMED_PACKAGES: usize = 10;
const LINK_FIELDS: [&str; 4] = ["name", "project_url", "source_code", "auditors"];

impl Cua {
    pub(super) async fn investigate(
        &self,
        plan: &Investigation,
        sources: &Sources,
        progress: &Progress,
    ) -> Result<Analysis> {
        let brief = self.brief(plan, sources).await;
        let mut browser = Browser::start(&plan.program, plan.allowed.clone()).await?;
        let mut walk = Walk::new(plan, brief);
        let ending = tokio::time::timeout(plan.time_limit, walk.run(&mut browser, progress)).await;
        let ending =
            ending.unwrap_or_else(|_| Err("the time ran out; raise CUA_TIMEOUT_HOURS".to_owned()));
        let browsing =
            Browsing { refused: browser.close().await, usage: plan.models.usage(), ..walk.found };

        let pages = counted(browsing.visited.len(), "page");
        let done = format!("{} from {pages}", counted(browsing.observations.len(), "observation"));
        let (outcome, detail) = match ending {
            Ok(()) if browsing.visited.is_empty() => {
                (Outcome::Failed, "no page was read".to_owned())
            }
            Err(cause) if browsing.visited.is_empty() => (Outcome::Failed, cause),
            Ok(()) => (Outcome::Ok, done),
            Err(cause) => (Outcome::Degraded, format!("{done}, then {cause}")),
        };
        let program = self
            .deployment_reader
            .as_ref()
            .map(|deployment_reader| deployment_reader.program.to_string());
        Ok(Analysis {
            findings: browsing
                .observations
                .iter()
                .filter_map(|it| lead(it, program.clone()))
                .collect(),
            browsing: Some(browsing),
            ..Analysis::bare(NAME, outcome, detail)
        })
    }

    /// A model can put anything that it is told into a URL, so it is told names, and never source.
    async fn brief(&self, plan: &Investigation, sources: &Sources) -> String {
        let packages = sources.packages.iter().filter(|package| package.audited);
        let mut facts: Vec<_> = packages
            .take(MAX_NAMED_PACKAGES)
            .map(|package| format!("package: {}", package.name))
            .collect();
        if let Some(deployment_reader) = &self.deployment_reader {
            facts.push(format!("address: {}", deployment_reader.program));
            if let Ok(deployment) = deployment_reader.deployment().await {
                facts.push(format!("state: {}", deployment.state));
                facts.extend(
                    deployment
                        .authority
                        .iter()
                        .map(|it| format!("upgrade authority: {}", it.controller)),
                );
                facts.extend(
                    deployment.idls.iter().map(|it| format!("name in its IDL: {}", it.idl.name)),
                );
                facts.extend(
                    deployment
                        .build
                        .build_source()
                        .map(|it| format!("recorded repository: {}", it.git_url)),
                );
                let declared = deployment.security_txt.iter().flat_map(|text| &text.fields);
                let declared = declared.filter(|(name, _)| LINK_FIELDS.contains(&name.as_str()));
                facts.extend(declared.map(|(name, value)| format!("declared {name}: {value}")));
            }
        }
        section("target", &facts.join("\n"))
            + &section("request", plan.request.as_deref().unwrap_or_default())
            + &section("start-here", &plan.start_urls.join("\n"))
    }
}

fn lead(observation: &Observation, program: Option<String>) -> Option<Finding> {
    let Observation { statement, url, quote, class } = observation;
    let said = |stance, detail: String| Evidence { source: NAME.to_owned(), stance, detail };
    Some(Finding {
        description: format!("The page `{url}` says: \"{quote}\""),
        fix: "Read the page, and check its claim against the program.".to_owned(),
        evidence: vec![
            said(Stance::Supports, format!("the quotation is on `{url}`")),
            said(Stance::Doubts, "a page can say anything".to_owned()),
        ],
        review: Review { by_model: true, ..Review::default() },
        ..Finding::unplaced(NAME, (*class)?, program, &format!("{url} {quote}"), statement.clone())
            .graded(Level::Medium, Level::Low)
    })
}
