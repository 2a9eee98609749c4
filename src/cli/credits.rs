//! `ares credits`

use anyhow::{Context, Result};
use clap::{Args, Subcommand};

use super::Exit;
use super::output::Output;
use super::settings::Settings;
use crate::base::text::clipped;
use crate::cli::listing::{Credits, Listing, ListingFormat};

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

pub(super) fn account_name(text: &str) -> Result<String, String> {
    let name = text.trim().to_lowercase();
    let is_plain = (1..=64).contains(&name.len())
        && name.chars().all(|it| it.is_ascii_alphanumeric() || "-_.@".contains(it));
    is_plain
        .then_some(name)
        .ok_or("an account's name is 1 to 64 letters, digits and -_.@".to_owned())
}

pub(super) fn own_account(settings: &Settings) -> Result<String> {
    account_name(&settings.account())
        .map_err(anyhow::Error::msg)
        .context("ARES_ACCOUNT cannot be used")
}

pub(super) async fn run(arguments: Arguments, settings: &Settings) -> Result<Exit> {
    let (billing, is_billed) = (settings.billing(false).await?, settings.is_billed()?);
    let account = arguments.account.map_or_else(|| own_account(settings), Ok)?;
    if let Some(Action::Grant { credits, note }) = arguments.action {
        billing.grant(&account, credits, &clipped(&note, MAX_NOTE_CHARS)).await?;
    }
    let mut ledgers = Vec::new();
    for account in
        if arguments.all { billing.store.ledger_accounts().await? } else { vec![account] }
    {
        ledgers.push(if is_billed {
            billing.open_ledger(&account).await?
        } else {
            billing.ledger(&account).await?
        });
    }
    Output::Stdout
        .write(&Credits { ledgers, is_billed }.render(arguments.format)?)
        .map(|()| Exit::Clean)
}
