//! The built-in analyzer: the engine's facts, judged by the rules.

use std::collections::BTreeSet;
use std::mem::take;
use std::sync::Arc;

use anyhow::{Context, Result};
use async_trait::async_trait;
use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use super::kept::Kept;
use super::{Analysis, Analyzer, Handler, ProgramCoverage};
use crate::analysis::access::{InstructionSummary, ProgramMap};
use crate::analysis::engine;
use crate::analysis::engine::derive::{self, InstructionFacts, ProgramFacts};
use crate::analysis::engine::facts::Program;
use crate::analysis::evidence;
use crate::analysis::evidence::InstructionEvidence;
use crate::analysis::policies::{self, Meant};
use crate::analysis::rules;
use crate::base::finding::Finding;
use crate::base::policy::Declared;
use crate::base::source::{Loss, Sources, Span};
use crate::base::status::{Outcome, Progress, Status};
use crate::base::text::counted;

const NAME: &str = "engine";

#[derive(Default, Clone)]
pub(crate) struct EngineAnalyzer {
    /// Replaces the features that the engine would choose.
    pub features: Option<Vec<String>>,
    /// Whether to leave out the instructions that only other features build.
    pub is_only_build: bool,
    pub wanted: Wanted,
    /// Whether models are to be given the facts.
    pub with_evidence: bool,
    /// Whether the audit is to be remembered.
    pub with_summaries: bool,
    pub declared: Declared,
    pub kept: Option<Kept>,
}

/// Stands in for the engine where only an address was given. It holds the cause, if the source
/// was asked for and could not be had.
pub(crate) struct WithoutSource(pub Option<String>);

/// What to make of the engine's facts.
#[derive(Debug, Default, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) enum Wanted {
    #[default]
    Findings,
    Map,
    Both,
    /// Both, with what it takes to compare the map with another version's.
    Comparison,
}

/// What was made of one program.
struct Examined {
    findings: Vec<Finding>,
    unchecked: Vec<Loss>,
    map: Option<ProgramMap>,
    all_evidence: Vec<InstructionEvidence>,
    summaries: Vec<InstructionSummary>,
}

#[async_trait]
impl Analyzer for EngineAnalyzer {
    fn name(&self) -> &'static str {
        NAME
    }

    async fn analyze(&self, sources: Arc<Sources>, progress: Progress) -> Result<Analysis> {
        let (analyzer, (sender, receiver)) = (self.clone(), tokio::sync::oneshot::channel());
        // Facts nest as deeply as the source does, which is more than tokio's stacks can hold.
        std::thread::Builder::new()
            .name(NAME.to_owned())
            .stack_size(engine::STACK_BYTES)
            .spawn(move || drop(sender.send(analyzer.run(&sources, &*progress))))
            .context("cannot start its thread; allow ares more memory")?;
        receiver.await.ok().context("it panicked; please report this, with the message on stderr")
    }
}

#[async_trait]
impl Analyzer for WithoutSource {
    fn name(&self) -> &'static str {
        NAME
    }

    async fn analyze(&self, _: Arc<Sources>, _: Progress) -> Result<Analysis> {
        match &self.0 {
            Some(cause) => anyhow::bail!("{cause}"),
            None => Ok(Analysis::bare(NAME, Outcome::Skipped, "no source was given".to_owned())),
        }
    }
}

impl EngineAnalyzer {
    fn examine<'f>(
        &self,
        program_facts: &ProgramFacts<'f>,
        all_facts: &[InstructionFacts<'f>],
        sources: &Sources,
        meant: &Meant,
    ) -> Examined {
        let program = program_facts.program;
        let (findings, unchecked) = match self.wanted {
            Wanted::Map => Default::default(),
            _ => self.check(program_facts, all_facts, sources, meant),
        };
        // The map must not depend on whether the rules ran.
        all_facts.iter().for_each(|facts| facts.prover.renew());
        let has_idl = sources.idls.iter().any(|idl| idl.package == program.path);
        let map = (self.wanted != Wanted::Findings || self.with_evidence || has_idl).then(|| {
            ProgramMap::new(program_facts, all_facts, sources, self.wanted == Wanted::Comparison)
        });
        let all_evidence = (map.as_ref().filter(|_| self.with_evidence))
            .map(|map| evidence::all_evidence(map, program_facts, all_facts, sources));
        let summary = |facts: &InstructionFacts| {
            let name = Some(&facts.instruction.name);
            let has_finding = findings.iter().any(|it| it.instruction.as_ref() == name);
            InstructionSummary::new(
                facts,
                program_facts,
                sources,
                has_finding || self.with_evidence,
            )
        };
        let summaries = all_facts.par_iter().filter(|_| self.with_summaries).map(summary).collect();
        Examined {
            findings,
            unchecked,
            map,
            all_evidence: all_evidence.unwrap_or_default(),
            summaries,
        }
    }

    fn check<'f>(
        &self,
        program_facts: &ProgramFacts<'f>,
        all_facts: &[InstructionFacts<'f>],
        sources: &Sources,
        meant: &Meant,
    ) -> (Vec<Finding>, Vec<Loss>) {
        let is_wanted = |it: &_| self.kept.as_ref().is_none_or(|kept| kept.needs_rules(it));
        let all = rules::check(program_facts, all_facts, sources, meant, &is_wanted);
        let each = all.into_iter().zip(all_facts).map(|(checked, facts)| {
            let new =
                checked.map(|(found, lost)| (found.into_iter().map(|it| it.0).collect(), lost));
            match &self.kept {
                Some(kept) => kept.of_rules(facts.instruction, new),
                None => new.unwrap_or_default(),
            }
        });
        let (findings, losses): (Vec<_>, Vec<_>) = each.unzip();
        (findings.concat(), losses.concat())
    }

    pub(crate) fn options(&self) -> engine::Options {
        engine::Options {
            features: self.features.clone(),
            is_only_build: self.is_only_build,
            with_code: self.with_evidence,
            earlier: self.kept.as_ref().map(|it| it.engine.clone()),
            ..engine::Options::default()
        }
    }

    pub(crate) fn run(&self, sources: &Sources, progress: &(dyn Fn(&str) + Sync)) -> Analysis {
        let options = self.options();
        progress("checking the policies");
        let judge = || policies::check(&self.declared, sources, &options);
        let judged = match (self.wanted, &self.kept) {
            (Wanted::Map, _) => Ok(policies::Judged::default()),
            (_, Some(kept)) => kept.judged(judge),
            (_, None) => judge(),
        };
        let (judged, mistake) = match judged {
            Ok(judged) => (judged, None),
            Err(mistake) => (policies::Judged::default(), Some(mistake)),
        };
        let analysed = engine::analyze(sources, &options, progress);
        progress("reading the facts");
        let derived = engine::on_all_cores(|| derive::of_programs(&analysed.programs));
        let mut examined: Vec<_> = engine::on_all_cores(|| {
            derived
                .par_iter()
                .map(|(program, all)| self.examine(program, all, sources, &judged.meant))
                .collect()
        });
        let programs: Vec<_> =
            analysed.programs.iter().map(|found| coverage(found, sources)).collect();
        let empty =
            programs.iter().filter(|program| program.instructions == 0).map(|program| Loss {
                path: program.path.clone(),
                line: None,
                reason: format!("no instruction was found in the program `{}`", program.name),
            });
        let losses: BTreeSet<_> = sources
            .losses
            .iter()
            .chain(&analysed.losses)
            .cloned()
            .chain(empty)
            .chain(examined.iter_mut().flat_map(|it| take(&mut it.unchecked)))
            .collect();
        if let Some(kept) = &self.kept {
            kept.retain(analysed.programs.iter().flat_map(|it| &it.instructions));
        }
        engine::on_all_cores(|| derived.into_par_iter().flat_map(|it| it.1).for_each(drop));
        engine::free(analysed);
        Analysis {
            status: status(&programs, losses.into_iter().collect()),
            programs,
            maps: examined.iter_mut().flat_map(|it| it.map.take()).collect(),
            all_evidence: examined.iter_mut().flat_map(|it| take(&mut it.all_evidence)).collect(),
            summaries: examined.iter_mut().flat_map(|it| take(&mut it.summaries)).collect(),
            deployment: None,
            browsing: None,
            campaign: None,
            findings: examined
                .into_iter()
                .flat_map(|it| it.findings)
                .chain(judged.findings)
                .collect(),
            policies: judged.outcomes,
            mistake,
        }
    }
}

fn status(programs: &[ProgramCoverage], losses: Vec<Loss>) -> Status {
    let instructions = programs.iter().map(|program| program.instructions).sum();
    let found = match programs.len() {
        0 => "no Solana program found".to_owned(),
        count => {
            format!("{} in {}", counted(instructions, "instruction"), counted(count, "program"))
        }
    };
    let (outcome, detail) = match losses.as_slice() {
        [] if programs.is_empty() => (Outcome::Skipped, found),
        [] => (Outcome::Ok, found),
        [first, ..] => {
            let lost = counted(losses.len(), "part");
            (Outcome::Degraded, format!("{found}; {lost} not analysed, first `{}`", first.path))
        }
    };
    Status { name: NAME.to_owned(), outcome, detail, losses }
}

fn coverage(program: &Program, sources: &Sources) -> ProgramCoverage {
    let handler = |name: &str, span: Span| Handler {
        name: name.to_owned(),
        file: sources.file(span.file).path.clone(),
        line: span.line,
        ..Handler::default()
    };
    let instructions = program.instructions.iter();
    let unreached = program.unreached.iter();
    ProgramCoverage {
        name: program.name.to_string(),
        path: program.path.clone(),
        address: program.address.as_ref().map(ToString::to_string),
        framework: program.framework.to_string(),
        instructions: program.instructions.len(),
        files: program.files,
        lines: program.lines,
        features: program.features.clone(),
        libraries: program.libraries.clone(),
        handlers: instructions
            .map(|item| Handler {
                gaps: item.gap_names(),
                built: item.built.clone(),
                ..handler(&item.name, item.span)
            })
            .collect(),
        unreached: unreached.map(|item| handler(&item.name, item.span)).collect(),
    }
}
