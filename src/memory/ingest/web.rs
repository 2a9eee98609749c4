//! Fetches pages politely: by each site's robots.txt, one at a time, with a pause between.

use std::collections::{BTreeSet, HashMap};
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Error, Result, anyhow, bail, ensure};
use reqwest::header::{CONTENT_TYPE, LOCATION};
use reqwest::{Response, StatusCode, Url};
use texting_robots::Robot;
use tokio::sync::Mutex;
use tokio::time::Instant;

use super::files::{Contents, Listed};
use super::formats::{Format, MAX_MIB, charset_in};
use crate::system::net::{self, AllowedHost, WebClients};

const AGENT: &str = "ares";
const PAUSE: Duration = Duration::from_secs(1);
const MAX_PAUSE_SECONDS: f32 = 30.0;
const TIME_LIMIT: Duration = Duration::from_secs(60);
const MAX_REDIRECTS: usize = 5;
const MAX_ROBOTS_BYTES: usize = 512 << 10;
const PRIVATE: &str = "it is a private or loopback address, which only --allow-host opens";

pub(super) struct Crawler {
    outside: WebClients,
    /// By origin.
    sites: Mutex<HashMap<String, Arc<Mutex<Known>>>>,
}

/// `None` before the first visit, and the cause if the site could not be reached.
type Known = Option<Result<Site, String>>;

struct Site {
    robot: Option<Robot>,
    free_at: Instant,
}

/// The page that a link names, if it is on the web.
pub(super) fn page_of(link: &str) -> Option<Url> {
    let mut url = Url::parse(link).ok().filter(|url| matches!(url.scheme(), "http" | "https"))?;
    url.set_fragment(None);
    url.set_username("").and(url.set_password(None)).ok()?;
    Some(url)
}

/// Each site's first link, then each one's second, so that few wait on one site's pause.
pub(super) fn by_turns(links: &BTreeSet<Url>) -> Vec<&Url> {
    let (mut turns, mut links) = (HashMap::new(), Vec::from_iter(links));
    links.sort_by_cached_key(|link| {
        *turns.entry(link.origin()).and_modify(|turn| *turn += 1).or_insert(0)
    });
    links
}

impl Crawler {
    pub(super) fn new(allowed: Vec<AllowedHost>) -> Result<Self> {
        Ok(Self {
            outside: WebClients::new(allowed, TIME_LIMIT, PRIVATE)?,
            sites: Mutex::default(),
        })
    }

    pub(super) async fn fetch(&self, link: &Url) -> Result<Listed> {
        let mut url = raw(link);
        for _ in 0..=MAX_REDIRECTS {
            let site = self
                .sites
                .lock()
                .await
                .entry(url.origin().ascii_serialization())
                .or_default()
                .clone();
            let mut site = site.lock().await;
            if site.is_none() {
                *site = Some(self.meet(&url).await.map_err(|error| error.to_string()));
            }
            let site = site
                .as_mut()
                .expect("it was just set")
                .as_mut()
                .map_err(|cause| anyhow!("{cause}"))?;
            ensure!(
                site.robot.iter().all(|robot| robot.allowed(url.as_str())),
                "the site's robots.txt forbids it"
            );
            tokio::time::sleep_until(site.free_at).await;
            let outcome = match self.get(&url).await {
                Ok(response) => match redirection(&response) {
                    Some(next) => Ok(Err(next)),
                    None => document(link, response).await.map(Ok),
                },
                Err(error) => Err(error),
            };
            site.free_at = Instant::now() + site.pause();
            match outcome? {
                Ok(listed) => return Ok(listed),
                Err(next) => url = next,
            }
        }
        bail!("it redirects more than {MAX_REDIRECTS} times")
    }

    async fn meet(&self, url: &Url) -> Result<Site> {
        let mut response = self.get(&url.join("/robots.txt")?).await?;
        for _ in 0..MAX_REDIRECTS {
            let Some(next) = redirection(&response) else { break };
            response = self.get(&next).await?;
        }
        let is_there = response.status().is_success();
        let text = net::body(response, MAX_ROBOTS_BYTES).await.ok().flatten().filter(|_| is_there);
        Ok(Site {
            robot: text.and_then(|text| Robot::new(AGENT, &text).ok()),
            free_at: Instant::now(),
        })
    }

    /// Tries again only when the site says that it is busy.
    async fn get(&self, url: &Url) -> Result<Response> {
        let (url, client) = self.outside.admit(url.as_str()).map_err(Error::msg)?;
        let attempt = async || {
            let response =
                client.get(url.clone()).send().await.map_err(|error| (net::cause(error), None))?;
            match response.status() {
                status @ (StatusCode::TOO_MANY_REQUESTS | StatusCode::SERVICE_UNAVAILABLE) => {
                    Err((format!("HTTP {status}"), net::retry_after(&response).or(Some(PAUSE))))
                }
                _ => Ok(response),
            }
        };
        net::retrying(attempt, |(_, wait)| *wait).await.map_err(|(cause, _)| anyhow!(cause))
    }
}

impl Site {
    fn pause(&self) -> Duration {
        let asked = self.robot.as_ref().and_then(|robot| robot.delay).unwrap_or_default();
        Duration::try_from_secs_f32(asked.min(MAX_PAUSE_SECONDS)).unwrap_or_default().max(PAUSE)
    }
}

fn redirection(response: &Response) -> Option<Url> {
    let next = response.headers().get(LOCATION).filter(|_| response.status().is_redirection())?;
    response.url().join(next.to_str().ok()?).ok()
}

async fn document(link: &Url, response: Response) -> Result<Listed> {
    ensure!(response.status().is_success(), "HTTP {}", response.status());
    let header = response.headers().get(CONTENT_TYPE).and_then(|it| it.to_str().ok()).unwrap_or("");
    let (stated, charset) = (Format::of_media_type(header), charset_in(header));
    let format =
        stated.or(Format::of_path(response.url().path())).context("it is no page, text or PDF")?;
    let bytes = net::body(response, (MAX_MIB << 20) as usize)
        .await
        .map_err(|error| anyhow!(net::cause(error)))?;
    let bytes = bytes.with_context(|| format!("it is larger than {MAX_MIB} MiB"))?;
    // The mark tells a reader that the page's own declaration no longer holds.
    let charset = charset.filter(|_| format != Format::Pdf);
    let bytes =
        charset.map(|it| format!("\u{feff}{}", it.decode(&bytes).0).into()).unwrap_or(bytes);
    let last = link
        .path()
        .rsplit('/')
        .find(|part| !part.is_empty())
        .or(link.host_str())
        .unwrap_or_default();
    let name = percent_encoding::percent_decode_str(last).decode_utf8_lossy().into_owned();
    Ok(Listed {
        source: link.to_string(),
        name,
        format,
        licence: None,
        contents: Contents::Bytes(bytes),
    })
}

/// GitHub's page of a file holds only a viewer, and its script.
fn raw(link: &Url) -> Url {
    let path = link.path().splitn(5, '/').collect::<Vec<_>>();
    match (link.host_str(), &path[..]) {
        (Some("github.com"), ["", owner, name, "blob", file]) => {
            Url::parse(&format!("https://raw.githubusercontent.com/{owner}/{name}/{file}"))
                .unwrap_or(link.clone())
        }
        _ => link.clone(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_file_on_github_is_fetched_from_elsewhere() {
        let fetched = |link: &str| raw(&link.parse().unwrap()).to_string();
        assert_eq!(
            fetched("https://github.com/a/b/blob/main/c/d.pdf"),
            "https://raw.githubusercontent.com/a/b/main/c/d.pdf"
        );
        for link in ["https://github.com/a/b/tree/main/c", "https://example.org/a/b/blob/main/c.md"]
        {
            assert_eq!(fetched(link), link);
        }
    }
}
