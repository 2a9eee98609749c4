//! Transcripts, within an audit's report and as the result of `ares debate`.

use anyhow::Result;
use serde::Serialize;

use super::document::{Document, Line};
use super::json;
use crate::base::debate::{Transcript, Verdict};
use crate::llm::client::Usage;

const SCHEMA_VERSION: u32 = 1;

#[derive(Serialize)]
pub(crate) struct Debates {
    schema_version: u32,
    pub complete: bool,
    pub warnings: Vec<String>,
    title: String,
    packet: String,
    claims: Vec<Judged>,
    usage: Option<Usage>,
}

#[derive(Serialize)]
struct Judged {
    verdict: Verdict,
    #[serde(flatten)]
    transcript: Transcript,
}

#[derive(Clone, Copy, clap::ValueEnum)]
pub(crate) enum DebateFormat {
    Text,
    Json,
    Markdown,
}

impl Debates {
    pub(crate) fn new(
        title: String,
        packet: &str,
        transcripts: Vec<Transcript>,
        usage: Option<Usage>,
    ) -> Self {
        let missed = transcripts.iter().zip(1..).filter_map(|(it, number)| {
            Some(format!("On claim {number}, a model missed its turn: {}.", it.missed_turn()?))
        });
        let warnings: Vec<_> = missed.collect();
        let judged =
            |transcript: Transcript| Judged { verdict: transcript.ruling.verdict, transcript };
        Self {
            schema_version: SCHEMA_VERSION,
            complete: warnings.is_empty(),
            warnings,
            title,
            packet: packet.to_owned(),
            claims: transcripts.into_iter().map(judged).collect(),
            usage,
        }
    }

    pub(crate) fn render(&self, format: DebateFormat) -> Result<String> {
        let mut page = Document::default();
        page.warnings(&self.warnings);
        page.heading(
            1,
            if self.title.is_empty() { "Debate".to_owned() } else { self.title.clone() },
            None,
        );
        page.paragraph(format!("Packet `{}`", self.packet));
        self.usage.iter().for_each(|usage| page.paragraph(format!("Usage: {usage}")));
        for (Judged { verdict, transcript }, number) in self.claims.iter().zip(1..) {
            page.heading(2, format!("{number}. {verdict}: {}", transcript.motion.statement), None);
            add(&mut page, transcript);
        }
        match format {
            DebateFormat::Text => Ok(page.text()),
            DebateFormat::Markdown => Ok(page.markdown()),
            DebateFormat::Json => json::document(self),
        }
    }
}

pub(super) fn document(transcript: &Transcript) -> Document {
    let mut document = Document::default();
    document.paragraph(format!("Debate over packet `{:.12}`:", transcript.packet));
    add(&mut document, transcript);
    document
}

fn add(document: &mut Document, transcript: &Transcript) {
    let facts = transcript.facts.iter().map(|fact| {
        let at = fact.at.as_ref().map(|at| format!(", {at}")).unwrap_or_default();
        format!("{fact} ({}{at})", fact.source)
    });
    let facts = (!transcript.facts.is_empty()).then(|| ("Facts".to_owned(), facts.collect()));
    let moves = transcript.moves().into_iter().chain(facts);
    document.list(moves.map(|(text, details)| Line { text, place: None, details }).collect());
}
