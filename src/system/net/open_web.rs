//! Which hosts a link from a stranger may lead to: public ones, and those that the user allows.

use std::net::IpAddr;
use std::sync::LazyLock;
use std::time::Duration;

use anyhow::Result;
use ipnet::IpNet;
use reqwest::dns::{Addrs, Name, Resolve, Resolving};
use reqwest::{Client, Url};

use super::AllowedHost;

/// From IANA's registries of special-purpose addresses. Of IPv6, only 2000::/3 is public at all.
static SPECIAL: LazyLock<Vec<IpNet>> = LazyLock::new(|| {
    let ranges = "0.0.0.0/8 10.0.0.0/8 100.64.0.0/10 127.0.0.0/8 169.254.0.0/16 172.16.0.0/12 \
                  192.0.0.0/24 192.0.2.0/24 192.88.99.0/24 192.168.0.0/16 198.18.0.0/15 \
                  198.51.100.0/24 203.0.113.0/24 224.0.0.0/3 ::/3 4000::/2 8000::/1 2001::/23 \
                  2001:db8::/32 2002::/16 3fff::/20";
    ranges.split_whitespace().map(|range| range.parse().expect("the range is valid")).collect()
});

/// Gives a name's addresses only if all are public. The connection then uses these very addresses,
/// so a second lookup cannot bring others.
struct PublicOnly(&'static str);

/// Clients for the open web.
pub(crate) struct WebClients {
    allowed: Vec<AllowedHost>,
    to_allowed: Client,
    to_public: Client,
    refusal: &'static str,
}

impl WebClients {
    /// `refusal` is the cause that a private address fails with.
    pub(crate) fn new(
        allowed: Vec<AllowedHost>,
        time_limit: Duration,
        refusal: &'static str,
    ) -> Result<Self> {
        // A proxy would look names up itself, past the check.
        let client = || super::client::builder(time_limit).no_proxy();
        let to_public = client().dns_resolver(PublicOnly(refusal)).build()?;
        Ok(Self { allowed, to_allowed: client().build()?, to_public, refusal })
    }

    /// What can be told from the URL alone.
    pub(crate) fn admit(&self, url: &str) -> Result<(Url, &Client), &'static str> {
        let url = Url::parse(url).ok().filter(|url| matches!(url.scheme(), "http" | "https"));
        let url = url.ok_or("it is no http:// or https:// URL")?;
        let address = url.host_str().and_then(|host| host.trim_matches(['[', ']']).parse().ok());
        if !url.username().is_empty() || url.password().is_some() {
            Err("it holds a login")
        } else if self.allowed.iter().any(|host| host.covers(&url)) {
            Ok((url, &self.to_allowed))
        } else if address.is_none_or(is_public) {
            Ok((url, &self.to_public))
        } else {
            Err(self.refusal)
        }
    }
}

/// The addresses of a stranger's URL, for a program that makes the connection itself.
#[cfg(feature = "service")]
pub(crate) async fn addresses(url: &Url, allowed: &[AllowedHost]) -> Result<Vec<IpAddr>> {
    use anyhow::{Context, ensure};

    let is_allowed = allowed.iter().any(|host| host.covers(url));
    ensure!(
        url.scheme() == "https" || is_allowed && url.scheme() == "http",
        "give a URL that starts with https://"
    );
    ensure!(
        url.username().is_empty() && url.password().is_none() && url.query().is_none(),
        "give a URL without a login or a query"
    );
    let host = url.host_str().unwrap_or_default().trim_matches(['[', ']']);
    let found = tokio::net::lookup_host((host, 0)).await.context("its host has no address")?;
    let found: Vec<_> = found.map(|it| it.ip()).collect();
    ensure!(
        is_allowed || found.iter().all(|it| is_public(*it)),
        "its host has a private address, which only the operator can allow"
    );
    Ok(found)
}

fn is_public(address: IpAddr) -> bool {
    !SPECIAL.iter().any(|range| range.contains(&address.to_canonical()))
}

impl Resolve for PublicOnly {
    fn resolve(&self, name: Name) -> Resolving {
        let refusal = self.0;
        Box::pin(async move {
            let found: Vec<_> = tokio::net::lookup_host((name.as_str(), 0)).await?.collect();
            match found.iter().all(|it| is_public(it.ip())) {
                true => Ok(Box::new(found.into_iter()) as Addrs),
                false => Err(refusal.into()),
            }
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_addresses_of_the_open_internet_are_public() {
        let public = |text: &str| is_public(text.parse().unwrap());
        let closed = "127.0.0.1 0.0.0.0 10.1.2.3 172.31.0.1 192.168.0.1 169.254.1.1 100.64.0.1 \
                      255.255.255.255 :: ::1 ::ffff:127.0.0.1 ::127.0.0.1 64:ff9b::a00:1 fd00::1 \
                      fe80::1 2002:a00:1::";
        assert_eq!(closed.split_whitespace().find(|it| public(it)), None);
        assert!(["11.0.0.1", "172.32.0.1", "::ffff:11.0.0.1", "2600::1"].into_iter().all(public));
    }
}
