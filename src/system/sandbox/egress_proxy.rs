//! The one way out of a sandbox: a socket in a shared folder, which leads to a single host.
//!
//! Inside, `ares relay` listens on loopback and passes each connection to that socket.

use std::ffi::OsString;
use std::path::PathBuf;
use std::process::ExitStatus;

use anyhow::{Context, Error, Result, ensure};
use futures::StreamExt;
use futures::stream::FuturesUnordered;
use tempfile::TempDir;
use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader, copy_bidirectional};
use tokio::net::{TcpListener, TcpStream};
#[cfg(unix)]
use tokio::net::{UnixListener, UnixStream};
use url::Url;

const FOLDER: &str = "/door";
const SOCKET: &str = "socket";
const RELAY: &str = "/ares";

/// The sandbox has a network of its own, where no port is taken.
const ADDRESS: &str = "127.0.0.1:3128";

const MAX_HEAD_BYTES: u64 = 8_192;
const MAX_CONNECTIONS: usize = 64;

pub(super) struct EgressProxy {
    variable: &'static str,
    endpoint: Url,
    folder: TempDir,
    #[cfg(unix)]
    listener: UnixListener,
}

impl EgressProxy {
    pub(super) fn new(variable: &'static str, endpoint: Url) -> Result<Self> {
        let folder = tempfile::tempdir()?;
        Ok(Self {
            variable,
            endpoint,
            #[cfg(unix)]
            listener: UnixListener::bind(folder.path().join(SOCKET))?,
            folder,
        })
    }

    pub(super) fn mounts(&self) -> Result<[(PathBuf, String); 2]> {
        Ok([(self.folder.path().into(), FOLDER.into()), (std::env::current_exe()?, RELAY.into())])
    }

    pub(super) fn relay_command(&self) -> [&'static str; 3] {
        [RELAY, "relay", "--"]
    }

    pub(super) fn variables(&self) -> Vec<(&'static str, String)> {
        let proxy = format!("http://{ADDRESS}");
        match self.endpoint.scheme() {
            "https" => vec![("HTTPS_PROXY", proxy.clone()), ("https_proxy", proxy)],
            _ => vec![(self.variable, from_inside(&self.endpoint))],
        }
    }

    /// Returns only if the proxy breaks.
    #[cfg(unix)]
    pub(super) async fn serve(proxy: Option<&Self>) -> Error {
        let Some(proxy) = proxy else { return std::future::pending().await };
        let mut open = FuturesUnordered::new();
        loop {
            let has_room = open.len() < MAX_CONNECTIONS;
            tokio::select! {
                accepted = proxy.listener.accept(), if has_room => match accepted {
                    Ok((inside, _)) => open.push(proxy.pass(inside)),
                    Err(error) => return error.into(),
                },
                Some(passed) = open.next() => {
                    tracing::debug!(?passed, "a sandbox's connection ended");
                }
            }
        }
    }

    #[cfg(not(unix))]
    pub(super) async fn serve(_: Option<&Self>) -> Error {
        std::future::pending().await
    }

    #[cfg(unix)]
    async fn pass(&self, inside: UnixStream) -> Result<()> {
        let (host, port) = (self.endpoint.host_str(), self.endpoint.port_or_known_default());
        let target =
            host.zip(port).map(|(host, port)| format!("{host}:{port}")).context("no host")?;
        let (mut inside, is_tunnel) = (BufReader::new(inside), self.endpoint.scheme() == "https");
        if is_tunnel {
            let (mut head, mut limited) = (String::new(), (&mut inside).take(MAX_HEAD_BYTES));
            while limited.read_line(&mut head).await? > 2 {}
            let is_allowed = head.starts_with(&format!("CONNECT {target} "));
            let status = if is_allowed { "200 OK" } else { "403 Forbidden" };
            inside.write_all(format!("HTTP/1.1 {status}\r\n\r\n").as_bytes()).await?;
            ensure!(is_allowed, "it asked for another host");
        }
        copy_bidirectional(&mut inside, &mut TcpStream::connect(target).await?).await?;
        Ok(())
    }
}

/// The URL to use in the sandbox. TLS is tunnelled through the proxy. Plain HTTP is sent to the
/// proxy itself.
pub(crate) fn from_inside(endpoint: &Url) -> String {
    let url = match endpoint.scheme() {
        "https" => endpoint.to_string(),
        _ => format!("http://{ADDRESS}{}", endpoint.path()),
    };
    url.trim_end_matches('/').to_owned()
}

/// Runs the command, and passes its connections to the proxy until it ends.
pub(crate) async fn relay(command: &[OsString]) -> Result<ExitStatus> {
    let listener = TcpListener::bind(ADDRESS).await?;
    let (program, arguments) = command.split_first().context("give a command")?;
    let mut child = tokio::process::Command::new(program).args(arguments).spawn()?;
    loop {
        tokio::select! {
            status = child.wait() => return Ok(status?),
            accepted = listener.accept() => drop(tokio::spawn(forward(accepted?.0))),
        }
    }
}

async fn forward(mut stream: TcpStream) -> std::io::Result<()> {
    #[cfg(unix)]
    copy_bidirectional(&mut stream, &mut UnixStream::connect(format!("{FOLDER}/{SOCKET}")).await?)
        .await?;
    stream.shutdown().await
}
