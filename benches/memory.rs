//! Measures recall on real writing, its speed on 100,000 chunks, and what memory adds to an audit.
//!
//! `eval/README.md` says how to run it. It exits 1 if a limit is crossed. The caller's settings apply,
//! so `EMBEDDINGS_BASE_URL` measures a model, and `ARES_DATABASE_URL` an empty, migrated Postgres.

#[expect(dead_code, reason = "every reply here is a plain one")]
#[path = "../tests/common/http.rs"]
mod http;

use std::hash::{DefaultHasher, Hash, Hasher};
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::process::{Command, ExitCode};
use std::time::Instant;

use anyhow::{Result, ensure};
use clap::Parser;
use serde::Deserialize;
use serde_json::{Value, json};
use tempfile::TempDir;

const QUESTIONS: &str = include_str!("../eval/questions.jsonl");
const MAX_MISSED_PERCENT: f64 = 10.0;
const CHUNKS: usize = 100_000;
const CHUNKS_IN_A_FILE: usize = 100;
const WORDS_IN_A_RUN: usize = 10;
const RUNS_IN_A_CHUNK: usize = 10;
const DIMENSIONS: usize = 384;
const MAX_RECALL_MS: f64 = 200.0;
const MAX_ADDED_PERCENT: f64 = 10.0;
const AUDITS: usize = 24;

#[derive(Parser)]
struct Arguments {
    /// The writing that the questions are about
    #[arg(long)]
    writing: PathBuf,
    /// A large program to audit
    #[arg(long)]
    program: Option<PathBuf>,
    /// Also time recall on 100,000 chunks
    #[arg(long)]
    large: bool,
    /// The binary to measure
    #[arg(long, default_value = env!("CARGO_BIN_EXE_ares"))]
    ares: PathBuf,
    /// Cargo passes this.
    #[arg(long, hide = true)]
    bench: bool,
}

#[derive(Deserialize)]
struct Question {
    question: String,
    /// A passage is right if it holds one of these.
    answers: Vec<String>,
}

struct Bench {
    ares: PathBuf,
    home: TempDir,
    questions: Vec<Question>,
    has_failed: bool,
}

fn main() -> Result<ExitCode> {
    let Arguments { writing, program, large, ares, .. } = Arguments::parse();
    let questions = QUESTIONS.lines().map(serde_json::from_str).collect::<Result<_, _>>()?;
    let mut bench = Bench { ares, home: TempDir::new()?, questions, has_failed: false };
    timed(bench.command("ingest").arg(&writing))?;
    bench.quality()?;
    if let Some(program) = &program {
        bench.overhead(program, "the writing")?;
    }
    if large {
        bench.speed(&writing)?;
    }
    if let Some(program) = program.filter(|_| large) {
        bench.overhead(&program, "100,000 chunks")?;
    }
    Ok(ExitCode::from(u8::from(bench.has_failed)))
}

impl Bench {
    /// Only the writing is labelled, so a built-in page counts as wrong even where it answers.
    fn quality(&mut self) -> Result<()> {
        let plain =
            |text: &str| text.to_lowercase().split_whitespace().collect::<Vec<_>>().join(" ");
        let (mut of_all, mut of_writing) = ([0u32; 2], [0u32; 2]);
        for (at, Question { question, answers }) in self.questions.iter().enumerate() {
            let (found, _) = timed(self.command("recall").args(["--limit=20", "--", question]))?;
            let is_right = |hit: &Value| {
                let text = plain(
                    &["heading", "text"].map(|part| hit[part].as_str().unwrap_or("")).join(" "),
                );
                answers.iter().any(|answer| text.contains(&plain(answer)))
            };
            let (hits, half) =
                (found["results"].as_array().into_iter().flatten(), 2 * at / self.questions.len());
            of_all[half] += u32::from(!hits.clone().take(5).any(is_right));
            of_writing[half] +=
                u32::from(!hits.filter(|hit| hit["kind"] == "writing").take(5).any(is_right));
        }
        for (name, [tuned, unseen]) in [("all passages", of_all), ("the writing", of_writing)] {
            let percent = 100.0 * f64::from(tuned + unseen) / self.questions.len() as f64;
            let name = format!(
                "questions missed in the top five of {name} ({tuned} + {unseen}, by half), %"
            );
            self.report(&name, percent, MAX_MISSED_PERCENT)?;
        }
        Ok(())
    }

    /// The chunks are runs of the writing's own words, so that its common words stay common.
    fn speed(&mut self, writing: &Path) -> Result<()> {
        let files = walkdir::WalkDir::new(writing).sort_by_file_name().into_iter().flatten();
        let text: String =
            files.filter_map(|file| std::fs::read_to_string(file.path()).ok()).collect();
        let words: Vec<_> =
            text.split(|it: char| !it.is_alphanumeric()).filter(|it| !it.is_empty()).collect();
        let (mut random, folder) = (fastrand::Rng::with_seed(1), TempDir::new()?);
        let mut run = |length| words[random.usize(..words.len() - length)..][..length].join(" ");
        for file in 0..CHUNKS / CHUNKS_IN_A_FILE {
            let chunks = (0..CHUNKS_IN_A_FILE).map(|_| {
                format!(
                    "## {}\n\n{}\n\n",
                    run(3),
                    [WORDS_IN_A_RUN; RUNS_IN_A_CHUNK].map(&mut run).join(" ")
                )
            });
            std::fs::write(folder.path().join(format!("{file}.md")), chunks.collect::<String>())?;
        }
        let server = http::Server::start(|request| {
            http::Reply::status(200, random_embeddings(&request.body))
        });
        let (result, time) = timed(
            self.command("ingest").arg(folder.path()).env("EMBEDDINGS_BASE_URL", &server.url),
        )?;
        writeln!(io::stdout(), "ingested {} chunks in {:.0} s", result["chunks"], time / 1e3)?;
        for (name, url) in [("words", ""), ("words and vectors", &server.url)] {
            let recall = |it: &Question| {
                Ok(timed(
                    self.command("recall")
                        .args(["--", &it.question])
                        .env("EMBEDDINGS_BASE_URL", url),
                )?
                .1)
            };
            let times = sorted(self.questions.iter().map(recall).collect::<Result<_>>()?);
            self.report(
                &format!("recall by {name}, median ms"),
                times[times.len() / 2],
                MAX_RECALL_MS,
            )?;
            self.report(
                &format!("recall by {name}, slowest ms"),
                times[times.len() - 1],
                MAX_RECALL_MS,
            )?;
        }
        Ok(())
    }

    /// In pairs, each side first by turns, so that the machine's moods fall on both alike.
    fn overhead(&mut self, program: &Path, store: &str) -> Result<()> {
        let audit = |options: &[&str]| {
            anyhow::Ok(
                timed(
                    self.command("audit")
                        .arg(program)
                        .args(["--offline", "--fail-on=never"])
                        .args(options),
                )?
                .1,
            )
        };
        let mut times = [Vec::new(), Vec::new()];
        for side in (0..2 * AUDITS).map(|turn| turn.div_ceil(2) % 2) {
            times[side].push(audit(&["--ephemeral"][..side])?);
        }
        let [with, without] = times.map(|times| sorted(times)[AUDITS / 2]);
        let name = format!("time that memory adds to an audit, with {store}, %");
        self.report(&name, 100.0 * (with / without - 1.0), MAX_ADDED_PERCENT)
    }

    fn command(&self, name: &str) -> Command {
        let mut command = Command::new(&self.ares);
        command.args([name, "--format=json"]).env("ARES_HOME", self.home.path());
        command
    }

    fn report(&mut self, name: &str, value: f64, most: f64) -> Result<()> {
        self.has_failed |= value > most;
        let verdict = if value > most { ": FAILED" } else { "" };
        Ok(writeln!(io::stdout(), "{name}: {value:.1} (at most {most}{verdict})")?)
    }
}

/// Its JSON and its milliseconds. A run with a warning is quick for the wrong reason.
fn timed(command: &mut Command) -> Result<(Value, f64)> {
    let started = Instant::now();
    let output = command.output()?;
    let time = started.elapsed().as_secs_f64() * 1e3;
    ensure!(
        output.status.success(),
        "{command:?} failed: {}",
        String::from_utf8_lossy(&output.stderr)
    );
    let result: Value = serde_json::from_slice(&output.stdout)?;
    ensure!(result["warnings"] == json!([]), "{command:?} warned: {}", result["warnings"]);
    Ok((result, time))
}

fn random_embeddings(request: &Value) -> Value {
    let entries = request["input"].as_array().into_iter().flatten().enumerate().map(|(index, text)| {
        let mut hasher = DefaultHasher::new();
        text.hash(&mut hasher);
        let mut random = fastrand::Rng::with_seed(hasher.finish());
        json!({"index": index, "embedding": (0..DIMENSIONS).map(|_| random.i8(..)).collect::<Vec<_>>()})
    });
    json!({"data": entries.collect::<Vec<_>>()})
}

fn sorted(mut values: Vec<f64>) -> Vec<f64> {
    values.sort_by(f64::total_cmp);
    values
}
