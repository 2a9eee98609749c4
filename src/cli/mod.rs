//! The command line: arguments in, a report and an exit code out.

mod audit;
mod billed_account;
mod credits;
mod debate;
mod deployed;
mod diff;
mod doctor;
#[cfg(feature = "eval")]
mod eval;
mod execution;
mod explain;
mod fuzz;
mod inspect;
mod job;
mod listing;
mod memory;
mod models;
mod options;
mod output;
mod persistence;
mod policy;
mod progress;
mod prompts;
mod service;
mod settings;

use std::io::Write;
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Context, Result};
use clap::{CommandFactory, Parser, Subcommand};
use tokio::runtime::Builder;
use tracing::level_filters::LevelFilter;
use tracing_subscriber::filter::Targets;
use tracing_subscriber::prelude::*;

use self::output::Output;
use self::settings::Settings;
use crate::audit::report::printable;
use crate::base::build::Feature;

const NAME: &str = "ares";

/// Each costs megabytes, and a burst of requests would start hundreds.
const MAX_BLOCKING_THREADS: usize = 48;

#[derive(Parser)]
#[command(name = NAME, version, about)]
struct Cli {
    #[command(subcommand)]
    command: Command,

    /// Read settings from this file [default: .env in ARES_HOME]
    #[arg(long, global = true, value_name = "FILE", display_order = 100)]
    env_file: Option<PathBuf>,
}

#[derive(Subcommand)]
enum Command {
    /// Audit Solana programs, from their source or their address, and Foundry projects
    Audit(Box<audit::Arguments>),
    /// Show who may call each instruction, what is checked and what moves
    Inspect(inspect::Arguments),
    /// Show the guards, powers and findings that a change adds and removes
    Diff(diff::Arguments),
    /// Run sequences of calls against a program's binary, and report those that do harm
    Fuzz(Box<fuzz::Arguments>),
    /// Draft the policies that say what must hold
    #[command(subcommand)]
    Policy(policy::Command),
    /// Judge claims against a packet of facts from any source
    Debate(debate::Arguments),
    #[command(flatten)]
    Memory(memory::Command),
    #[command(flatten)]
    Service(service::Command),
    /// Show balances and the ledger, or add credits
    Credits(credits::Arguments),
    /// Write the built-in prompts to a folder, for you to change
    Prompts(prompts::Arguments),
    /// Show a rule's page, or list the rules
    Explain(explain::Arguments),
    /// Score the auditor on labelled programs
    #[cfg(feature = "eval")]
    Eval(eval::Arguments),
    #[cfg(not(feature = "eval"))]
    Eval(Unbuilt),
    /// Serve findings, hovers and quick fixes to an editor, on stdio
    Lsp {
        /// Some editors pass this. It changes nothing
        #[arg(long, hide = true)]
        stdio: bool,
    },
    /// Serve the engine's tools to a coding agent, on stdio
    Mcp,
    /// Check the set-up
    Doctor(doctor::Arguments),
    /// Inside a sandbox: run a command, and pass its connections to the one way out
    #[command(hide = true)]
    Relay { command: Vec<std::ffi::OsString> },
    /// Print a shell's completion script
    Completions { shell: clap_complete::Shell },
}

/// Not in this build
#[cfg(not(all(feature = "eval", feature = "ingest")))]
#[derive(clap::Args)]
#[command(disable_help_flag = true)]
struct Unbuilt {
    #[arg(allow_hyphen_values = true)]
    arguments: Vec<std::ffi::OsString>,
}

#[derive(Clone, Copy)]
enum Exit {
    Clean = 0,
    /// A finding at or above `--fail-on`, or a score below its floor.
    Failed = 1,
    /// Clap exits with the same code on wrong usage.
    Fatal = 2,
    Incomplete = 3,
}

/// Runs the command in the process's arguments.
pub fn run() -> ExitCode {
    let exit = dispatch(Cli::parse()).unwrap_or_else(|error| {
        // With stderr closed, the exit code is all that is left to say.
        let _ = writeln!(std::io::stderr(), "error: {}", printable(&format!("{error:#}")));
        Exit::Fatal
    });
    ExitCode::from(exit as u8)
}

fn dispatch(cli: Cli) -> Result<Exit> {
    let settings = Settings::load(cli.env_file.as_deref());
    let level = settings.as_ref().map_or(LevelFilter::INFO, |settings| settings.log_level);
    let is_daemon = matches!(&cli.command, Command::Service(command) if command.is_daemon());
    let log = tracing_subscriber::fmt::layer()
        .with_writer(anstream::stderr)
        .with_target(false)
        .log_internal_errors(false);
    // Libraries log what they send and receive, which may hold a key.
    let own = tracing_subscriber::registry().with(Targets::new().with_target(NAME, level));
    let mut runtime = if is_daemon {
        own.with(log.json().flatten_event(true)).init();
        Builder::new_multi_thread()
    } else {
        own.with(log.without_time()).init();
        // Phases only wait here: the engine brings its own threads.
        Builder::new_current_thread()
    };
    for warning in settings.iter().flat_map(Settings::warnings) {
        tracing::warn!("{}", printable(&warning));
    }
    let runtime = runtime
        .enable_all()
        .max_blocking_threads(MAX_BLOCKING_THREADS)
        .build()
        .context("cannot start the async runtime")?;
    match (cli.command, settings) {
        (Command::Doctor(arguments), settings) => {
            runtime.block_on(doctor::run(arguments, settings))
        }
        (_, Err(error)) => Err(error),
        (Command::Audit(arguments), Ok(settings)) => {
            runtime.block_on(audit::run(*arguments, cli.env_file.as_deref(), settings))
        }
        (Command::Memory(command), Ok(settings)) => {
            runtime.block_on(memory::run(command, &settings))
        }
        (Command::Service(command), Ok(settings)) => {
            let exit = runtime.block_on(service::run(command, settings));
            // A fetch or an unpacking that is under way is not waited for.
            runtime.shutdown_background();
            exit
        }
        (Command::Credits(arguments), Ok(settings)) => {
            runtime.block_on(credits::run(arguments, &settings))
        }
        (Command::Diff(arguments), Ok(settings)) => {
            runtime.block_on(diff::run(arguments, &settings))
        }
        (Command::Fuzz(arguments), Ok(settings)) => {
            runtime.block_on(fuzz::run(*arguments, &settings))
        }
        (Command::Debate(arguments), Ok(settings)) => {
            runtime.block_on(debate::run(arguments, &settings))
        }
        (Command::Relay { command }, _) => {
            let status = runtime.block_on(crate::system::sandbox::relay(&command))?;
            Ok(if status.success() { Exit::Clean } else { Exit::Failed })
        }
        (Command::Policy(command), _) => policy::run(command),
        (Command::Prompts(arguments), _) => prompts::run(&arguments),
        (Command::Inspect(arguments), Ok(settings)) => {
            runtime.block_on(inspect::run(arguments, &settings))
        }
        (Command::Explain(arguments), _) => explain::run(&arguments),
        #[cfg(not(feature = "eval"))]
        (Command::Eval(_), _) => Err(Feature::Eval.absence()),
        #[cfg(feature = "eval")]
        (Command::Eval(arguments), Ok(settings)) => eval::run(arguments, &settings),
        (Command::Lsp { .. }, _) => {
            let was_shut_down = runtime.block_on(crate::service::lsp::serve())?;
            Ok(if was_shut_down { Exit::Clean } else { Exit::Failed })
        }
        (Command::Mcp, _) => {
            Feature::Mcp.require()?;
            #[cfg(feature = "mcp")]
            runtime.block_on(crate::service::mcp::serve())?;
            Ok(Exit::Clean)
        }
        (Command::Completions { shell }, _) => {
            let mut script = Vec::new();
            clap_complete::generate(shell, &mut Cli::command(), NAME, &mut script);
            Output::Stdout.write(&String::from_utf8(script)?).map(|()| Exit::Clean)
        }
    }
}

impl Exit {
    fn unless(warnings: &[String]) -> Self {
        if warnings.is_empty() { Self::Clean } else { Self::Incomplete }
    }
}
