//! What an audit would send to models, and a rough price.

use anyhow::Result;
use serde::Serialize;

use super::excerpt::printable;
use super::json;
use crate::base::text::counted;
use crate::llm::client::{Models, Price, Tokens, Unsent, as_number};

const SCHEMA_VERSION: u32 = 1;

/// Code takes more tokens than prose does.
const CHARS_PER_TOKEN: usize = 3;
const TOKENS_PER_ANSWER: u64 = 1_000;

#[derive(Serialize)]
pub(crate) struct DryRun {
    schema_version: u32,
    dry_run: bool,
    warnings: Vec<String>,
    endpoint: String,
    requests: Vec<Unsent>,
    cached: u64,
    estimate: Estimate,
}

#[derive(Serialize)]
struct Estimate {
    prompt_tokens: u64,
    completion_tokens: u64,
    price: Price,
    is_price_assumed: bool,
    #[serde(with = "as_number")]
    cost_usd: rust_decimal::Decimal,
}

impl DryRun {
    pub(crate) fn new(models: &Models, warnings: Vec<String>) -> Self {
        let requests = models.unsent();
        let chars: usize = requests.iter().map(|it| it.system.len() + it.user.len()).sum();
        let (prompt_tokens, completion_tokens) =
            ((chars / CHARS_PER_TOKEN) as u64, requests.len() as u64 * TOKENS_PER_ANSWER);
        let known = models.settings.prices.of(&models.settings.models[0]);
        let price = known.unwrap_or_else(Price::assumed);
        Self {
            schema_version: SCHEMA_VERSION,
            dry_run: true,
            warnings,
            endpoint: models.settings.base_url.to_string(),
            requests,
            cached: models.usage().cached,
            estimate: Estimate {
                prompt_tokens,
                completion_tokens,
                price,
                is_price_assumed: known.is_none(),
                cost_usd: price.of(Tokens {
                    prompt: prompt_tokens,
                    completion: completion_tokens,
                    ..Tokens::default()
                }),
            },
        }
    }

    pub(crate) fn render(&self, as_json: bool) -> Result<String> {
        if as_json {
            return json::document(self);
        }
        let Estimate { prompt_tokens, completion_tokens, price, is_price_assumed, cost_usd } =
            self.estimate;
        let mut blocks = Vec::new();
        for Unsent { prompt, about, runner, model, system, user, readable_files } in &self.requests
        {
            let files = (*readable_files > 0)
                .then(|| format!("; it may read {}", counted(*readable_files, "file")));
            let heading =
                format!("== {prompt}: {about} ({runner}, {model}{}) ==", files.unwrap_or_default());
            blocks.push(format!("{heading}\n{system}\n\n{user}"));
        }
        blocks.push("== In all ==".to_owned());
        blocks.extend(self.requests.iter().map(|it| format!("{}: {}", it.prompt, it.about)));
        blocks.extend(self.warnings.iter().map(|warning| format!("warning: {warning}")));
        let (count, assumed) = (
            counted(self.requests.len(), "request"),
            if is_price_assumed { " (assumed; set ARES_LLM_PRICE)" } else { "" },
        );
        blocks.push(format!(
            "Nothing was sent. {count} would go out, and {} more would come from the cache. The \
             endpoint is {}.",
            self.cached, self.endpoint
        ));
        let cost_usd = cost_usd.round_dp(2);
        blocks.push(format!(
            "Estimate: {prompt_tokens} tokens in and {completion_tokens} out, or ${cost_usd:.2} \
             at ${} and ${} a million{assumed}.",
            price.prompt, price.completion
        ));
        blocks.push(
            "Each claim that a model makes adds three calls. Corrections add more, and so do the \
             turns with tools, later waves and later stages of --deep."
                .to_owned(),
        );
        Ok(blocks.join("\n").lines().map(|line| printable(line) + "\n").collect())
    }
}
