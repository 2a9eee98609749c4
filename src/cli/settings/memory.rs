//! Where memory is kept, and which sources it has.

use std::collections::HashMap;
use std::path::PathBuf;

use anyhow::{Context, Result, bail, ensure};
use percent_encoding::percent_decode_str;
use url::Url;

use super::{Settings, home};
use crate::llm::client::agent_keys;
use crate::memory::{self, EmbedderSettings, SupabaseSettings, system_clock};
use crate::system::checkpoint::Runs;
use crate::system::net::{self, Secrets};
use crate::system::store::{Place, Server};

const SOLSEC: &str = "https://github.com/sannykim/solsec";
pub(super) const NO_HOME: &str = "this user has no data folder; set ARES_HOME";
const KEYS: [&str; 7] = [
    "OPENROUTER_API_KEY",
    "EXA_API_KEY",
    "EMBEDDINGS_API_KEY",
    "SUPABASE_SERVICE_ROLE_KEY",
    "MPP_PAYER_KEY",
    "AWS_SECRET_ACCESS_KEY",
    "TEMPORAL_API_KEY",
];

impl Settings {
    /// Without the network, only the local store is used.
    pub(in crate::cli) fn of_memory(&self, is_offline: bool) -> memory::Settings {
        let mut unreached = Vec::new();
        let mut uses = |name, variables: &[&str]| {
            let is_set = variables.iter().any(|variable| self.variables.get(variable).is_some());
            unreached.extend((is_set && is_offline).then_some(name));
            is_set && !is_offline
        };
        let local =
            || Ok(Place::Sqlite(std::path::absolute(home().context(NO_HOME)?)?.join("ares.db")));
        let is_shared = uses("postgres", &["ARES_DATABASE_URL", "POSTGRES_HOST"]);
        memory::Settings {
            place: if is_shared { self.postgres().map(Place::Postgres) } else { local() },
            neo4j: uses("neo4j", &["NEO4J_URI"]).then(|| self.neo4j()),
            supabase: uses("supabase", &["SUPABASE_URL"]).then(|| self.supabase()),
            embedder: uses("embeddings", &["EMBEDDINGS_BASE_URL"]).then(|| self.embedder()),
            unreached,
            shares_source: self.variables.switch("ARES_SHARE_SOURCE"),
            secrets: self.keys(),
            clock: system_clock,
        }
    }

    pub(in crate::cli) fn solsec(&self) -> String {
        self.variables.text("SOLSEC_REPO_URL", SOLSEC)
    }

    pub(in crate::cli) fn user(&self) -> Option<String> {
        ["ARES_USER", "USER", "USERNAME"].iter().find_map(|name| self.variables.get(name))
    }

    /// The source may hold one, and must not carry it into a checkpoint.
    pub(in crate::cli) fn keys(&self) -> Secrets {
        KEYS.iter()
            .filter_map(|name| self.variables.get(name))
            .map(Into::into)
            .chain(agent_keys())
            .collect()
    }

    /// What the URL states beats the single variables.
    fn postgres(&self) -> Result<Server> {
        let it = &self.variables;
        let url = match it.get("ARES_DATABASE_URL") {
            Some(text) => {
                let advice = "ARES_DATABASE_URL must be \
                              postgres://USER:PASSWORD@HOST:PORT/DATABASE, \
                              with special characters percent-encoded";
                let is_postgres = |url: &Url| matches!(url.scheme(), "postgres" | "postgresql");
                let url = Url::parse(&text).ok().filter(|url| is_postgres(url) && url.has_host());
                url.context(advice)?
            }
            None => {
                let port: u16 = it.parsed("POSTGRES_PORT", "give a port number")?.unwrap_or(5432);
                let url =
                    Url::parse(&format!("postgres://{}:{port}", it.text("POSTGRES_HOST", "")));
                url.ok().context("POSTGRES_HOST must be a host's name or address")?
            }
        };
        let options: HashMap<_, _> = url.query_pairs().collect();
        let option = |name: &str| options.get(name).map(ToString::to_string);
        let part = |text: &str| {
            Some(percent_decode_str(text).decode_utf8_lossy().into_owned())
                .filter(|it| !it.is_empty())
        };
        let authority =
            option("sslrootcert").or(it.get("POSTGRES_SSL_CA")).filter(|file| file != "system");
        let uses_tls = match option("sslmode").as_deref() {
            Some("disable") => false,
            Some("require" | "verify-ca" | "verify-full") => true,
            Some("allow" | "prefer") | None if it.get("POSTGRES_SSL").is_some() => {
                it.switch("POSTGRES_SSL")?
            }
            Some("allow" | "prefer") | None => authority.is_some() || !net::is_local(&url),
            Some(_) => bail!("the sslmode in ARES_DATABASE_URL must be disable or verify-full"),
        };
        Ok(Server {
            user: part(url.username())
                .or(option("user"))
                .unwrap_or(it.text("POSTGRES_USER", "ares")),
            password: (url
                .password()
                .and_then(part)
                .or(option("password"))
                .or(it.get("POSTGRES_PASSWORD")))
            .map(Into::into),
            database: part(url.path().trim_start_matches('/'))
                .unwrap_or(it.text("POSTGRES_DB", "ares")),
            url: bare(&url),
            uses_tls,
            authority: authority.map(PathBuf::from),
            time_limit: it.time("POSTGRES_TIMEOUT_MS", 30)?,
        })
    }

    fn neo4j(&self) -> Result<Server> {
        let it = &self.variables;
        let is_bolt = |url: &Url| {
            matches!(url.scheme(), "bolt" | "neo4j" | "bolt+s" | "neo4j+s") && url.has_host()
        };
        let url = Url::parse(&it.text("NEO4J_URI", "")).ok().filter(is_bolt);
        let url =
            url.context("NEO4J_URI must be bolt://HOST:PORT, or bolt+s://HOST:PORT for TLS")?;
        ensure!(
            url.username().is_empty(),
            "NEO4J_URI must hold no login; set NEO4J_USER and NEO4J_PASSWORD"
        );
        Ok(Server {
            uses_tls: url.scheme().ends_with("+s"),
            url: bare(&url),
            user: it.text("NEO4J_USER", "neo4j"),
            password: it.get("NEO4J_PASSWORD").map(Into::into),
            database: it.text("NEO4J_DATABASE", "neo4j"),
            authority: it.get("NEO4J_CA").map(PathBuf::from),
            time_limit: it.time("NEO4J_TIMEOUT_MS", 15)?,
        })
    }

    fn supabase(&self) -> Result<SupabaseSettings> {
        let it = &self.variables;
        let key = it.secret("SUPABASE_SERVICE_ROLE_KEY")?;
        Ok(SupabaseSettings {
            url: it.url("SUPABASE_URL", "")?,
            key: key.context("SUPABASE_URL needs SUPABASE_SERVICE_ROLE_KEY")?,
            time_limit: it.time("SUPABASE_TIMEOUT_MS", 15)?,
        })
    }

    fn embedder(&self) -> Result<EmbedderSettings> {
        let it = &self.variables;
        Ok(EmbedderSettings {
            base_url: it.url("EMBEDDINGS_BASE_URL", "")?,
            key: it.secret("EMBEDDINGS_API_KEY")?,
            model: it.text("EMBEDDINGS_MODEL", "text-embedding-3-small"),
            size: it.get("EMBEDDINGS_DIM").map(|_| it.count("EMBEDDINGS_DIM", 0)).transpose()?,
            time_limit: it.time("EMBEDDINGS_TIMEOUT_MS", 15)?,
        })
    }
}

pub(in crate::cli) fn run_folders() -> Result<Runs> {
    Ok(Runs(home().context(NO_HOME)?.join("runs")))
}

/// Only the scheme, the host and the port.
fn bare(url: &Url) -> Url {
    let mut url = url.clone();
    url.set_query(None);
    url.set_fragment(None);
    url.set_path("");
    url.set_password(None).and(url.set_username("")).expect("it has a host");
    url
}
