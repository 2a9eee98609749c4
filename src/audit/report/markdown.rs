//! The report as an audit firm would lay it out.
//!
//! Everything that the template prints is escaped unless it is marked safe, so that the target's
//! names and text cannot become links, images or markup.

use anyhow::Result;
use minijinja::syntax::SyntaxConfig;
use minijinja::value::Serde;
use minijinja::{Environment, UndefinedBehavior, Value};
use serde_json::json;

use super::Report;
use super::document::Document;
use super::escape::{code_span, fence_for, prose};
use super::excerpt::numbered_lines;
use super::outline::outline;
use crate::base::finding::Finding;
use crate::base::source::Sources;
use crate::base::text::counted;

const TEMPLATE: &str = include_str!("markdown.jinja");

pub(super) fn render(report: &Report, sources: &Sources, leads: bool) -> Result<String> {
    let debates = |debates: Vec<Document>| debates.iter().map(Document::markdown).collect();
    let context = outline(report, leads, |finding| json!(code_block(finding, sources)), debates);
    Ok(environment()?.render_str(TEMPLATE, Serde(context))?.trim_end().to_owned() + "\n")
}

fn environment() -> Result<Environment<'static>> {
    let mut environment = Environment::new();
    environment.set_syntax(SyntaxConfig::builder().trim_blocks(true).lstrip_blocks(true).build()?);
    environment.set_undefined_behavior(UndefinedBehavior::Strict);
    environment.set_formatter(|output, _, value| {
        let text = value.to_string();
        Ok(output.write_str(&if value.is_safe() { text } else { prose(&text) })?)
    });
    environment.add_filter("counted", |count: usize, noun: &str| counted(count, noun));
    environment.add_filter("code", |text: &str| Value::from_safe_string(code_span(text)));
    // A table ends a cell at any bare `|`, even one inside a code span.
    environment.add_filter("cell", |value: Value| {
        let text = if value.is_safe() { value.to_string() } else { prose(&value.to_string()) };
        Value::from_safe_string(text.replace('|', r"\|"))
    });
    Ok(environment)
}

fn code_block(finding: &Finding, sources: &Sources) -> Option<String> {
    let location = finding.location.as_ref()?;
    let lines = numbered_lines(sources, location);
    let width = lines.last()?.0.to_string().len();
    let lines = lines.iter().map(|(number, line)| format!("{number:>width$}  {line}"));
    let code = lines.map(|line| line.trim_end().to_owned()).collect::<Vec<_>>().join("\n");
    let language = match location.file.rsplit('.').next() {
        Some("rs") => "rust",
        Some("sol") => "solidity",
        _ => "",
    };
    let fence = fence_for(&code, 3);
    Some(format!("{fence}{language}\n{code}\n{fence}"))
}
