//! Named values as text, and as the types that settings have.

use std::collections::HashMap;
use std::path::Path;
use std::str::FromStr;
use std::time::Duration;

use anyhow::{Context, Result, anyhow, bail, ensure};
use rust_decimal::Decimal;
use secrecy::SecretString;
use url::Url;

use super::{env_file, names};
use crate::input::workspace::read_text;
use crate::system::net;

/// Holds those of the env file. An empty value counts as none.
pub(super) struct Variables(HashMap<String, String>);

impl Variables {
    pub(super) fn load(env_file: Option<&Path>) -> Result<Self> {
        let read = |file: &Path| {
            read_text(file)
                .and_then(|text| env_file::parse(&text))
                .with_context(|| format!("cannot read the env file `{}`", file.display()))
        };
        Ok(Self(env_file.map(read).transpose()?.unwrap_or_default()))
    }

    pub(super) fn warnings(&self) -> Vec<String> {
        names::warnings(self.0.keys())
    }

    pub(super) fn get(&self, name: &str) -> Option<String> {
        let values = std::env::var(name).into_iter().chain(self.0.get(name).cloned());
        values.map(|value| value.trim().to_owned()).find(|value| !value.is_empty())
    }

    pub(super) fn text(&self, name: &str, default: &str) -> String {
        self.get(name).unwrap_or(default.to_owned())
    }

    pub(super) fn parsed<T: FromStr>(&self, name: &str, advice: &str) -> Result<Option<T>> {
        let parse =
            |value: String| value.parse().map_err(|_| anyhow!("{name} is `{value}`; {advice}"));
        self.get(name).map(parse).transpose()
    }

    pub(super) fn time(&self, name: &str, default_seconds: u64) -> Result<Duration> {
        let given = self.parsed(name, "give a number of milliseconds")?;
        Ok(given.map_or(Duration::from_secs(default_seconds), Duration::from_millis))
    }

    pub(super) fn count(&self, name: &str, default: usize) -> Result<usize> {
        let given = self.parsed::<std::num::NonZeroU32>(name, "give a whole number above 0")?;
        Ok(given.map_or(default, |number| number.get() as usize))
    }

    pub(super) fn amount(&self, name: &str, default: &str) -> Result<Decimal> {
        let text = self.text(name, default);
        let amount = text.parse().ok().filter(|amount| *amount >= Decimal::ZERO);
        amount.with_context(|| format!("{name} is `{text}`; give a number such as {default}"))
    }

    pub(super) fn switch(&self, name: &str) -> Result<bool> {
        match self.text(name, "false").to_lowercase().as_str() {
            "true" | "yes" | "on" | "1" => Ok(true),
            "false" | "no" | "off" | "0" => Ok(false),
            other => bail!("{name} is `{other}`; use true or false"),
        }
    }

    pub(super) fn url(&self, name: &str, default: &str) -> Result<Url> {
        net::endpoint(&self.text(name, default)).with_context(|| format!("{name} cannot be used"))
    }

    pub(super) fn secret(&self, name: &str) -> Result<Option<SecretString>> {
        let secret = self.get(name);
        let is_plain = secret.iter().all(|secret| secret.chars().all(|it| it.is_ascii_graphic()));
        ensure!(
            is_plain,
            "{name} holds a space or another character that no key has; copy it again"
        );
        Ok(secret.map(Into::into))
    }
}
