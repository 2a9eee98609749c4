//! A headless Chromium that can only read.

mod cdp;
mod launch;
mod request_filter;

use std::path::Path;
use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::{Context, Error, Result, bail};
use serde::Deserialize;
use serde_json::{Value, json};

use self::cdp::Connection;
pub(crate) use self::launch::find_program;
use self::request_filter::{MAX_URL_CHARS, RequestFilter};
use crate::base::text::clipped;
use crate::system::net::{AllowedHost, Refusal};

/// A page has loaded once it has made no request for so long.
const QUIET_TIME: Duration = Duration::from_millis(500);
const LOAD_TIME: Duration = Duration::from_secs(20);
const CLOSE_TIME: Duration = Duration::from_secs(5);

/// Defines what `READ` and `CLICK` share.
const HELPERS: &str = r"
    const cut = (text, length) => (text ?? '').slice(0, length).toWellFormed();
    const label = (it) => cut(it.innerText?.trim() || it.value || it.ariaLabel, 80).replace(/\s+/g, ' ');
    const all = (selector) => [...document.querySelectorAll(selector)].filter(label).slice(0, 2000);
    const buttons = all('button, summary, [role=button], [role=tab], input[type=submit]');";
const READ: &str = r"
    const links = all('a[href]').map((it) => [label(it), cut(`${it.href}`, 500)]).filter(([, url]) => url.startsWith('http'));
    const text = cut(document.body?.innerText, 1000000);
    const fetched = performance.getEntriesByType('navigation')[0].name;
    return { url: cut(fetched, 5000), title: cut(document.title, 200), text, links, buttons: buttons.map(label) };";
const CLICK: &str = r"
    const button = buttons.find((it) => label(it) === wanted);
    if (button?.form && button.type === 'submit') return 'form';
    button?.click();
    return button ? 'done' : 'absent';";

pub(crate) struct Browser {
    connection: Connection,
    filter: Arc<RequestFilter>,
    tab: Option<Tab>,
    process: launch::Process,
}

struct Tab {
    /// Its main frame has the same id.
    target: Value,
    session: String,
}

/// What a reader would see.
#[derive(Deserialize)]
pub(crate) struct Page {
    /// The one that was fetched. A script can put another in the address bar.
    pub url: String,
    pub title: String,
    pub text: String,
    /// Each label with its URL.
    pub links: Vec<(String, String)>,
    pub buttons: Vec<String>,
}

impl Browser {
    pub(crate) async fn start(program: &Path, allowed: Vec<AllowedHost>) -> Result<Self> {
        let (filter, (process, socket)) =
            (RequestFilter::new(allowed)?, launch::start(program).await?);
        let (connection, mut requests) = Connection::open(&socket, "Fetch.requestPaused").await?;
        connection.call(None, "Browser.setDownloadBehavior", json!({"behavior": "deny"})).await?;
        // On the browser itself, this covers every tab, frame and worker.
        connection.call(None, "Fetch.enable", json!({})).await?;
        let keeper = (connection.clone(), filter.clone());
        tokio::spawn(async move {
            while let Some(paused) = requests.recv().await {
                let (connection, filter) = keeper.clone();
                tokio::spawn(async move {
                    let (method, params) = filter.answer(&paused).await;
                    connection.call(None, method, params).await
                });
            }
        });
        Ok(Self { connection, filter, tab: None, process })
    }

    /// In a new tab, so that a page that hangs costs one step. An error leaves the old tab open.
    pub(crate) async fn open(&mut self, url: &str) -> Result<Page> {
        let admitted = self.filter.outside.admit(url);
        let (url, _) = admitted.map_err(|reason| Error::msg(self.filter.refuse(url, reason)))?;
        let target =
            self.call("Target.createTarget", json!({"url": "about:blank"})).await?["targetId"]
                .take();
        let attached = self
            .call("Target.attachToTarget", json!({"targetId": target, "flatten": true}))
            .await?;
        let tab =
            Tab { target, session: attached["sessionId"].as_str().unwrap_or_default().to_owned() };
        let page = self.load(&tab, url.as_str()).await;
        if let Some(unused) = if page.is_ok() { self.tab.replace(tab) } else { Some(tab) } {
            self.call("Target.closeTarget", json!({"targetId": unused.target})).await?;
        }
        page
    }

    /// Presses the button or tab with this label.
    pub(crate) async fn click(&self, label: &str, page: &Page) -> Result<Page> {
        let tab = self.tab.as_ref().context("no page is open")?;
        self.filter.start_step();
        match self.run(tab, &format!("const wanted = {}; {CLICK}", json!(label))).await?.as_str() {
            Some("done") => self.read(tab).await,
            Some("form") => bail!(self.filter.refuse(&page.url, "it would submit a form")),
            _ => bail!("no button has this label"),
        }
    }

    pub(crate) fn is_running(&self) -> bool {
        self.connection.is_open()
    }

    /// Gives all that was refused.
    pub(crate) async fn close(mut self) -> Vec<Refusal> {
        let ending = async {
            drop(self.connection.call(None, "Browser.close", json!({})).await);
            self.process.child.wait().await
        };
        drop(tokio::time::timeout(CLOSE_TIME, ending).await);
        self.filter.refused()
    }

    async fn load(&self, tab: &Tab, url: &str) -> Result<Page> {
        self.filter.start_step();
        let started =
            self.connection.call(Some(&tab.session), "Page.navigate", json!({"url": url})).await?;
        if let Some(error) = started["errorText"].as_str() {
            bail!(self.filter.failure().unwrap_or(error.to_owned()));
        }
        self.read(tab).await
    }

    async fn read(&self, tab: &Tab) -> Result<Page> {
        let deadline = Instant::now() + LOAD_TIME;
        while Instant::now() < deadline
            && !(self.filter.is_quiet_for(QUIET_TIME)
                && self
                    .run(tab, "return document.readyState;")
                    .await
                    .is_ok_and(|it| it == "complete"))
        {
            tokio::time::sleep(QUIET_TIME / 5).await;
        }
        let page =
            Page::deserialize(self.run(tab, READ).await?).ok().context("the page has no text")?;
        // A script can move on to a page of its own making, which no reader could check.
        self.filter.outside.admit(&page.url).map_err(Error::msg)?;
        Ok(Page { url: clipped(&page.url, MAX_URL_CHARS), ..page })
    }

    /// In a world of its own, where the page's scripts cannot change what the DOM's functions do.
    async fn run(&self, tab: &Tab, script: &str) -> Result<Value> {
        let call = |method, params| self.connection.call(Some(&tab.session), method, params);
        let world =
            call("Page.createIsolatedWorld", json!({"frameId": tab.target, "worldName": "ares"}))
                .await?;
        let expression = format!("(() => {{ {HELPERS} {script} }})()");
        let params = json!({
            "expression": expression,
            "contextId": world["executionContextId"],
            "returnByValue": true,
        });
        Ok(call("Runtime.evaluate", params).await?["result"]["value"].take())
    }

    async fn call(&self, method: &str, params: Value) -> Result<Value> {
        self.connection.call(None, method, params).await
    }
}
