//! `ares serve`, `ares worker` and `ares token`

use std::net::{SocketAddr, ToSocketAddrs};
use std::time::Duration;

use anyhow::Result;
use clap::Subcommand;

use super::Exit;
use super::credits::account_name;
use super::settings::Settings;
use crate::cli::listing::ListingFormat;
use crate::system::net::AllowedHost;

#[derive(Subcommand)]
pub(super) enum Command {
    /// Serve the API and the dashboard
    Serve {
        /// The address and port
        #[arg(long, value_name = "ADDR", default_value = "127.0.0.1:8642", value_parser = socket)]
        listen: SocketAddr,

        /// A private or loopback host that a submitted git URL may name; may be repeated
        #[arg(long, value_name = "HOST[:PORT]")]
        allow_host: Vec<AllowedHost>,

        /// Let audits ask for their Solidity to be built, in a sandbox
        #[arg(long)]
        allow_build: bool,
    },
    /// Run the phases and model calls that Temporal hands out
    Worker {
        /// Let audits ask for their Solidity to be built, in a sandbox
        #[arg(long)]
        allow_build: bool,
    },
    /// Make, list and revoke the service's tokens
    #[command(subcommand)]
    Token(TokenCommand),
}

#[derive(Subcommand)]
pub(super) enum TokenCommand {
    /// Print a new token; it is shown only this once
    Create {
        /// The account whose audits it sees
        #[arg(long, default_value = "default", value_parser = account_name)]
        account: String,

        /// Who holds it; triage is recorded under this name [default: the account]
        #[arg(long)]
        name: Option<String>,

        /// How long it lasts, such as 90days or 12h [default: until it is revoked]
        #[arg(long, value_name = "TIME", value_parser = lifetime)]
        expires_in: Option<Duration>,
    },
    /// List the tokens, without their secrets
    List {
        /// The form of the result
        #[arg(long, value_enum, default_value = "text")]
        format: ListingFormat,
    },
    /// End a token's use at once
    Revoke { id: String },
}

fn socket(text: &str) -> Result<SocketAddr, &'static str> {
    text.trim()
        .to_socket_addrs()
        .ok()
        .and_then(|mut found| found.next())
        .ok_or("give HOST:PORT, such as 127.0.0.1:8642")
}

fn lifetime(text: &str) -> Result<Duration, &'static str> {
    const CENTURY: Duration = Duration::from_hours(100 * 366 * 24);
    let time =
        humantime::parse_duration(text.trim()).ok().filter(|it| !it.is_zero() && *it <= CENTURY);
    time.ok_or("give a time with its unit, such as 90days, of up to 100 years")
}

impl Command {
    /// Whether it runs until it is told to end, and logs for machines.
    pub(super) fn is_daemon(&self) -> bool {
        !matches!(self, Self::Token(_))
    }
}

#[cfg(not(feature = "service"))]
pub(super) async fn run(_: Command, _: Settings) -> Result<Exit> {
    Err(crate::base::build::Feature::Service.absence())
}

#[cfg(feature = "service")]
pub(super) async fn run(command: Command, settings: Settings) -> Result<Exit> {
    use super::output::Output;
    use crate::service::server;

    match command {
        Command::Serve { listen, allow_host, allow_build } => {
            let service = settings.service(allow_host, allow_build).await?;
            let is_first = service.store.tokens().await?.is_empty();
            let store = service.store.clone();
            let started = async |address: SocketAddr| {
                tracing::info!(url = format!("http://{address}"), "listening");
                // Elsewhere than on loopback, stdout is most often a log.
                if is_first && address.ip().is_loopback() {
                    let (_, secret) = server::issue(&store, "default", "first", None).await?;
                    Output::Stdout.write(&format!(
                        "Sign in at http://{address} with this token, \
                         which is shown only once:\n{secret}\n"
                    ))?;
                } else if is_first {
                    tracing::warn!("nobody can sign in yet; make a token with `ares token create`");
                }
                Ok(())
            };
            server::serve(service, listen, started).await?
        }
        Command::Worker { allow_build } => {
            server::work(settings.service(Vec::new(), allow_build).await?).await?
        }
        Command::Token(command) => {
            Output::Stdout.write(&token(command, &settings.index().await?).await?)?
        }
    }
    Ok(Exit::Clean)
}

#[cfg(feature = "service")]
async fn token(command: TokenCommand, store: &crate::system::store::Store) -> Result<String> {
    use crate::cli::listing::{Listing, Tokens};

    const MAX_NAME_CHARS: usize = 200;
    match command {
        TokenCommand::Create { account, name, expires_in } => {
            let name =
                crate::base::text::clipped(name.as_ref().unwrap_or(&account), MAX_NAME_CHARS);
            let (token, secret) =
                crate::service::server::issue(store, &account, &name, expires_in).await?;
            tracing::info!("token {} is for the account `{account}`", token.id);
            Ok(secret + "\n")
        }
        TokenCommand::List { format } => Tokens(store.tokens().await?).render(format),
        TokenCommand::Revoke { id } => {
            let is_known = store.tokens().await?.iter().any(|token| token.id == id.trim());
            anyhow::ensure!(
                is_known,
                "there is no token with that id; `ares token list` shows the ids"
            );
            let mut batch = crate::system::store::Batch::default();
            batch.revoke_token(id.trim(), crate::memory::system_clock());
            store.write(batch).await.map(|()| format!("Token {} is revoked.\n", id.trim()))
        }
    }
}
