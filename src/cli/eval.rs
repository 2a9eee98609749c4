//! `ares eval`

use std::path::PathBuf;
use std::sync::Arc;

use anyhow::Result;
use clap::{Args, Subcommand, ValueEnum};
use serde::Serialize;

use super::Exit;
use super::output::Output;
use super::progress::Indicator;
use super::settings::Settings;
use crate::base::finding::Class;
use crate::eval::{self, Plan, Selection, Suite, WithModels, predictions};

#[derive(Args)]
#[command(args_conflicts_with_subcommands = true, subcommand_negates_reqs = true)]
pub(super) struct Arguments {
    #[command(subcommand)]
    task: Option<Task>,

    #[command(flatten)]
    suites: Suites,

    #[command(flatten)]
    comparison: Comparison,

    /// The form of the result
    #[arg(long, value_enum, default_value = "text")]
    format: Format,
}

#[derive(Subcommand)]
enum Task {
    /// Audit many targets, and write a predictions file
    Predict {
        /// A folder whose entries are the targets, or a table of `target_id` and `path`
        targets: PathBuf,

        /// The file to write: .csv, .json or .jsonl
        #[arg(long, short, value_name = "FILE")]
        output: PathBuf,
    },
    /// Turn the rows of the solana-vuln-rust dataset into targets and a truth file
    Import {
        /// The dataset, with its column `text`: .parquet, .csv, .json or .jsonl
        dataset: PathBuf,

        /// The folder for the snippets, targets.csv and truth.csv
        #[arg(long, short, value_name = "DIR")]
        output: PathBuf,
    },
}

#[derive(Args)]
#[group(conflicts_with = "Suites")]
struct Comparison {
    /// Score this file of any tool's predictions instead of running suites
    #[arg(long, value_name = "FILE", requires = "truth")]
    predictions: Option<PathBuf>,

    /// The labels to score --predictions against
    #[arg(long, value_name = "FILE", requires = "predictions")]
    truth: Option<PathBuf>,

    /// Exit 1 if the F1 of --predictions is below this
    #[arg(long, value_name = "X", requires = "predictions", value_parser = fraction)]
    target_f1: Option<f64>,
}

#[derive(Args)]
struct Suites {
    /// A folder with a git copy of each labelled repository, as OWNER/NAME, OWNER+NAME or NAME.
    /// Without it, the release gate runs: the fixtures and the published crates
    #[arg(long, value_name = "DIR")]
    repos: Option<PathBuf>,

    /// Run only this suite; may be repeated
    #[arg(long = "suite", value_enum, value_delimiter = ',', value_name = "SUITE")]
    suites: Vec<Suite>,

    /// Score only this class; may be repeated
    #[arg(long = "class", value_delimiter = ',', value_name = "CLASS", value_parser = Class::typed)]
    classes: Vec<Class>,

    /// Score only rows whose id contains this text; may be repeated
    #[arg(long, value_name = "TEXT")]
    only: Vec<String>,

    /// Read labels and floors from this folder instead of the built-in ones
    #[arg(long, value_name = "DIR")]
    labels: Option<PathBuf>,

    /// Run the fixtures and rule pages below this folder instead of the built-in ones
    #[arg(long, value_name = "DIR")]
    fixtures: Option<PathBuf>,

    /// Run every mutant, not just the sample
    #[arg(long)]
    all_mutants: bool,

    /// Score as if the rule for this class reported nothing; may be repeated
    #[arg(long, value_delimiter = ',', value_name = "CLASS", value_parser = Class::typed)]
    without: Vec<Class>,

    /// Keep checkouts here, and the source of each missed mutant and fixture [default: a temporary
    /// folder]
    #[arg(long, value_name = "DIR")]
    work_dir: Option<PathBuf>,

    /// First strip comments, and rename variables, parameters and account fields
    #[arg(long)]
    disguise: bool,

    /// Audit with the model of your settings, and report the cost. This sends source, and spends
    /// money
    #[arg(long)]
    llm: bool,

    /// Also list the leads on twins and on audited programs
    #[arg(long)]
    leads: bool,

    /// List the rows of the repositories that are set aside, not just their totals
    #[arg(long, conflicts_with = "skip_set_aside")]
    show_set_aside: bool,

    /// Leave out the repositories that are set aside
    #[arg(long)]
    skip_set_aside: bool,
}

#[derive(Clone, Copy, ValueEnum)]
enum Format {
    Text,
    Json,
}

pub(super) fn run(arguments: Arguments, settings: &Settings) -> Result<Exit> {
    let Arguments { task, suites, comparison, format } = arguments;
    match (task, comparison.predictions.zip(comparison.truth)) {
        (Some(Task::Predict { targets, output }), _) => {
            let indicator = Indicator::start();
            let is_complete = predictions::predict(&targets, &output, indicator.progress())?;
            Ok(if is_complete { Exit::Clean } else { Exit::Incomplete })
        }
        (Some(Task::Import { dataset, output }), _) => {
            Output::Stdout.write(&predictions::import(&dataset, &output)?)?;
            Ok(Exit::Clean)
        }
        (None, Some((predictions, truth))) => {
            let score = predictions::score(&predictions, &truth, comparison.target_f1)?;
            conclude(format, &score, score.to_text()?, score.passed)
        }
        (None, None) => run_suites(suites, format, settings),
    }
}

fn run_suites(arguments: Suites, format: Format, settings: &Settings) -> Result<Exit> {
    if arguments.llm {
        settings.require_key()?;
    }
    let with_models = WithModels { env_file: settings.env_file.clone(), ..WithModels::default() };
    let scratch = tempfile::tempdir()?;
    let plan = Plan {
        suites: arguments.suites,
        repos: arguments.repos,
        labels: arguments.labels,
        fixtures: arguments.fixtures,
        all_mutants: arguments.all_mutants,
        without: arguments.without,
        keeps_misses: arguments.work_dir.is_some(),
        work_dir: arguments.work_dir.unwrap_or_else(|| scratch.path().to_owned()),
        selection: Selection {
            classes: arguments.classes,
            only: arguments.only,
            skip_set_aside: arguments.skip_set_aside,
        },
        disguise: arguments.disguise,
        show_set_aside: arguments.show_set_aside,
        with_models: arguments.llm.then(|| Arc::new(with_models)),
    };

    let indicator = Indicator::start();
    let scorecard = eval::run(&plan, indicator.progress())?;
    drop(indicator);

    conclude(format, &scorecard, scorecard.to_text(arguments.leads)?, scorecard.passed)
}

fn conclude(format: Format, result: &impl Serialize, text: String, passed: bool) -> Result<Exit> {
    Output::Stdout.write(&match format {
        Format::Text => text,
        Format::Json => crate::audit::report::json_document(result)?,
    })?;
    Ok(if passed { Exit::Clean } else { Exit::Failed })
}

fn fraction(text: &str) -> Result<f64, &'static str> {
    let number = text.parse().ok().filter(|number| (0.0..=1.0).contains(number));
    number.ok_or("give a number from 0 to 1, such as 0.8")
}
