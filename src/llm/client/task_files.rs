//! The files that a task may read, and the tools that read them. They lie in memory, so no tool
//! can reach the disk or the network.

use std::collections::BTreeMap;
use std::sync::Arc;

use regex::RegexBuilder;
use schemars::JsonSchema;
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};
use sha2::{Digest, Sha256};

use super::schema;
use crate::base::debate::{Packet, Premise};

const MAX_RESULT_CHARS: usize = 16_000;
const MAX_MATCH_CHARS: usize = 200;
const MAX_PATTERN_BYTES: usize = 1 << 20;

#[derive(Default, Clone)]
pub(crate) struct TaskFiles {
    /// Each with the hash of its text.
    files: BTreeMap<String, (Arc<str>, [u8; 32])>,
    /// By instruction.
    packets: BTreeMap<String, Arc<Packet>>,
}

#[derive(Deserialize, JsonSchema)]
struct Read {
    /// A file, or a folder to list. Empty for the top.
    path: String,
    first_line: Option<usize>,
}

#[derive(Deserialize, JsonSchema)]
struct Search {
    /// A regular expression.
    pattern: String,
    /// Only in files whose path starts so.
    path: Option<String>,
}

#[derive(Deserialize, JsonSchema)]
struct AskEngine {
    instruction: String,
    /// Null for all the facts of the instruction.
    premise: Option<Premise>,
}

pub(super) fn tools() -> Value {
    let tool = |name: &str, description: &str, parameters: Value| {
        json!({
            "type": "function",
            "function": {"name": name, "description": description, "parameters": parameters},
        })
    };
    json!([
        tool("read", "Reads a file, or lists a folder.", schema::strict::<Read>(None)),
        tool("search", "Lists the lines that match.", schema::strict::<Search>(None)),
        tool(
            "ask_engine",
            "Says whether the facts bear out a premise.",
            schema::strict::<AskEngine>(None)
        ),
    ])
}

impl TaskFiles {
    pub(crate) fn add_file(&mut self, path: String, text: &str) {
        self.files.insert(path, (text.into(), Sha256::digest(text).into()));
    }

    pub(crate) fn add_packet(&mut self, instruction: String, packet: Arc<Packet>) {
        self.packets.insert(instruction, packet);
    }

    pub(super) fn files(&self) -> impl Iterator<Item = (&str, &str)> {
        self.files.iter().map(|(path, (text, _))| (path.as_str(), &**text))
    }

    pub(super) fn hash(&self) -> String {
        let add = |hasher: Sha256, (path, (_, hash)): (&String, &(_, [u8; 32]))| {
            hasher.chain_update(path).chain_update(hash)
        };
        hex::encode(self.files.iter().fold(Sha256::new(), add).finalize())
    }

    /// A model's mistake is told to the model.
    pub(super) fn run(&self, call: &Value) -> String {
        let result = match call["name"].as_str().unwrap_or_default() {
            "read" => arguments(call).and_then(|it| self.read(&it)),
            "search" => arguments(call).and_then(|it| self.search(&it)),
            "ask_engine" => arguments(call).and_then(|it| self.ask_engine(&it)),
            _ => Err("there is no such tool".to_owned()),
        };
        result.unwrap_or_else(|fault| format!("error: {fault}"))
    }

    fn read(&self, Read { path, first_line }: &Read) -> Result<String, String> {
        let (path, skipped) = (relative(path), first_line.unwrap_or(1).saturating_sub(1));
        let numbered = |(line, number): (&str, usize)| format!("{number}\t{line}");
        if let Some((text, _)) = self.files.get(path) {
            return Ok(page(text.lines().zip(1..).skip(skipped).map(numbered)));
        }
        let below = self.files().map(|(own, _)| own).filter(|own| own.starts_with(path));
        let listing = page(below.zip(1..).skip(skipped).map(numbered));
        if listing.is_empty() {
            Err("there is no such file; read \"\" for a list".to_owned())
        } else {
            Ok(listing)
        }
    }

    fn search(&self, Search { pattern, path }: &Search) -> Result<String, String> {
        let pattern = RegexBuilder::new(pattern).size_limit(MAX_PATTERN_BYTES).build();
        let pattern = &pattern.map_err(|error| error.to_string())?;
        let files = self
            .files()
            .filter(|(own, _)| own.starts_with(relative(path.as_deref().unwrap_or_default())));
        let matches = page(files.flat_map(|(path, text)| {
            let lines = text.lines().zip(1..).filter(|(line, _)| pattern.is_match(line));
            lines.map(move |(line, number): (_, usize)| {
                format!("{path}:{number}\t{:.MAX_MATCH_CHARS$}", line.trim())
            })
        }));
        Ok(if matches.is_empty() { "no line matches".to_owned() } else { matches })
    }

    fn ask_engine(&self, AskEngine { instruction, premise }: &AskEngine) -> Result<String, String> {
        let known = || format!("the instructions are:\n{}", page(self.packets.keys().cloned()));
        let packet = self.packets.get(instruction).ok_or_else(known)?;
        Ok(match premise {
            Some(premise) => page(premise.explain(packet).lines().map(str::to_owned)),
            None => page(packet.facts().map(ToString::to_string)),
        })
    }
}

fn arguments<T: DeserializeOwned>(call: &Value) -> Result<T, String> {
    serde_json::from_str(call["arguments"].as_str().unwrap_or_default())
        .map_err(|error| error.to_string())
}

fn relative(path: &str) -> &str {
    path.trim_start_matches(['.', '/'])
}

fn page(lines: impl Iterator<Item = String>) -> String {
    let mut page = String::new();
    for line in lines {
        if page.len() > MAX_RESULT_CHARS {
            return page + "(there is more; ask for less, or for a later line)";
        }
        page.extend(line.chars().take(MAX_RESULT_CHARS).chain(['\n']));
    }
    page
}
