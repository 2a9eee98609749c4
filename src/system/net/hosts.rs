//! The private hosts that the user lets ares reach, and the requests that it refused.

use std::str::FromStr;

use serde::{Deserialize, Serialize};
use url::Url;

/// `HOST` or `HOST:PORT`.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub(crate) struct AllowedHost {
    host: String,
    port: Option<u16>,
}

/// A request to the web that was not made.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub(crate) struct Refusal {
    pub url: String,
    pub reason: String,
}

impl AllowedHost {
    pub(crate) fn of(url: &Url) -> Self {
        Self {
            host: url.host_str().unwrap_or_default().to_owned(),
            port: url.port_or_known_default(),
        }
    }

    pub(super) fn covers(&self, url: &Url) -> bool {
        url.host_str() == Some(&self.host)
            && self.port.is_none_or(|port| url.port_or_known_default() == Some(port))
    }
}

impl FromStr for AllowedHost {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let (advice, text) = ("give HOST or HOST:PORT, such as localhost:3000", text.trim());
        let url = Url::parse(&format!("http://{text}")).map_err(|_| advice)?;
        let host =
            url.host_str().filter(|_| !text.contains(['/', '@', '?', '#', '*'])).ok_or(advice)?;
        let port = text.rsplit_once(':').and_then(|(_, port)| port.parse().ok());
        Ok(Self { host: host.to_owned(), port })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_allowed_port_opens_no_other() {
        let covers = |host: &str, url: &str| {
            host.parse::<AllowedHost>().unwrap().covers(&url.parse().unwrap())
        };
        assert!(covers("LocalHost", "https://localhost:8/") && covers("[::1]", "http://[::1]:8/"));
        assert!(covers("wiki:80", "http://wiki/") && !covers("wiki:80", "http://wiki:81/"));
        assert!(
            !covers("wiki", "http://wiki.example/")
                && "http://wiki".parse::<AllowedHost>().is_err()
        );
    }
}
