//! `ares credits`, and the charge for an audit on the command line.

use anyhow::{Context, Result};
use clap::{Args, Subcommand};
use tempfile::TempDir;

use super::Exit;
use super::job::Job;
use super::output::Output;
use super::settings::Settings;
use crate::billing::{Bill, Billing, Unpaid};
use crate::model::Usage;
use crate::report::{Credits, Listing, ListingFormat};
use crate::source::{clipped, counted};
use crate::store::Place;

const MAX_NOTE_CHARS: usize = 500;

#[derive(Args)]
pub(super) struct Arguments {
    #[command(subcommand)]
    action: Option<Action>,

    /// The account [default: ARES_ACCOUNT, else `default`]
    #[arg(long, global = true, value_parser = account_name)]
    account: Option<String>,

    /// Show every account that has an entry
    #[arg(long, conflicts_with = "account")]
    all: bool,

    /// The form of the result
    #[arg(long, global = true, value_enum, default_value = "text")]
    format: ListingFormat,
}

#[derive(Subcommand)]
enum Action {
    /// Add prepaid credits
    Grant {
        credits: i64,

        /// For the ledger, such as an invoice's number
        #[arg(long, default_value = "", hide_default_value = true)]
        note: String,
    },
}

/// The account that an audit is charged to.
pub(super) struct Tab {
    billing: Billing,
    account: String,
    /// Holds the ledger of an ephemeral audit.
    scratch: Option<TempDir>,
}

pub(super) fn account_name(text: &str) -> Result<String, String> {
    let name = text.trim().to_lowercase();
    let is_plain = (1..=64).contains(&name.len())
        && name.chars().all(|it| it.is_ascii_alphanumeric() || "-_.@".contains(it));
    is_plain
        .then_some(name)
        .ok_or("an account's name is 1 to 64 letters, digits and -_.@".to_owned())
}

fn own_account(settings: &Settings) -> Result<String> {
    account_name(&settings.account())
        .map_err(anyhow::Error::msg)
        .context("ARES_ACCOUNT cannot be used")
}

pub(super) async fn run(arguments: Arguments, settings: &Settings) -> Result<Exit> {
    let (billing, is_billed) = (settings.billing(None, false).await?, settings.is_billed()?);
    let account = arguments.account.map_or_else(|| own_account(settings), Ok)?;
    if let Some(Action::Grant { credits, note }) = arguments.action {
        billing.grant(&account, credits, &clipped(&note, MAX_NOTE_CHARS)).await?;
    }
    let mut books = Vec::new();
    for account in
        if arguments.all { billing.store.ledger_accounts().await? } else { vec![account] }
    {
        books.push(if is_billed {
            billing.open_book(&account).await?
        } else {
            billing.book(&account).await?
        });
    }
    Output::Stdout
        .write(&Credits { books, is_billed }.render(arguments.format)?)
        .map(|()| Exit::Clean)
}

impl Tab {
    /// `None` unless audits are billed. Warns if the account cannot pay.
    pub(super) async fn open(
        job: &Job,
        is_resumed: bool,
        settings: &Settings,
    ) -> Result<Option<Self>> {
        if job.asking.dry_run || !settings.is_billed()? {
            return Ok(None);
        }
        let scratch = job.reading.ephemeral.then(TempDir::new).transpose()?;
        if scratch.is_some() {
            tracing::warn!(
                "--ephemeral keeps no ledger: this audit starts from the plan's credits, and leaves no entry"
            );
        }
        let place = scratch.as_ref().map(|folder| Place::Sqlite(folder.path().join("ledger.db")));
        let (billing, account) =
            (settings.billing(place, job.reading.offline).await?, own_account(settings)?);
        // A resumed run may have been paid for.
        if let Some(shortage) = billing.shortage(&account).await?.filter(|_| !is_resumed) {
            tracing::warn!(
                "the report will be withheld, since {shortage}; `ares credits grant` adds credits"
            );
        }
        Ok(Some(Self { billing, account, scratch }))
    }

    pub(super) async fn settle(&self, run: &str, usage: &Usage) -> Result<Bill> {
        if usage.unpriced > 0 {
            tracing::warn!(
                "{} stated neither tokens nor a cost, and cannot be charged for",
                counted(usage.unpriced as usize, "call")
            );
        }
        self.billing.charge(&self.account, run, usage.cost_usd).await.map_err(|error| {
            let resume = self
                .scratch
                .is_none()
                .then(|| format!("; once that is put right, `ares audit --resume {run}` gives it"));
            let advice = resume.filter(|_| error.is::<Unpaid>()).unwrap_or_default();
            anyhow::anyhow!("the report is withheld: {error:#}{advice}")
        })
    }
}
