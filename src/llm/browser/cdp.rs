//! Commands and events of the DevTools protocol, over one socket.

use std::collections::HashMap;
use std::time::Duration;

use anyhow::{Context, Result, bail};
use futures::{SinkExt, StreamExt};
use serde_json::{Value, json};
use tokio::sync::{mpsc, oneshot};

/// A page's script can keep its tab from ever answering.
const ANSWER_TIME: Duration = Duration::from_secs(30);

#[derive(Clone)]
pub(super) struct Connection(mpsc::UnboundedSender<(Value, oneshot::Sender<Value>)>);

impl Connection {
    /// Also gives the parameters of each event of this name.
    pub(super) async fn open(
        url: &str,
        event: &'static str,
    ) -> Result<(Self, mpsc::UnboundedReceiver<Value>)> {
        let (socket, _) = tokio_tungstenite::connect_async(url).await?;
        let (mut outgoing, mut incoming) = socket.split();
        let (commands, mut unsent) = mpsc::unbounded_channel::<(Value, oneshot::Sender<Value>)>();
        let (events, received) = mpsc::unbounded_channel();
        tokio::spawn(async move {
            let (mut waiting, mut last_id) = (HashMap::new(), 0_u64);
            loop {
                tokio::select! {
                    command = unsent.recv() => {
                        let (mut command, answer) = command?;
                        last_id += 1;
                        command["id"] = last_id.into();
                        waiting.insert(last_id, answer);
                        outgoing.send(command.to_string().into()).await.ok()?;
                    }
                    message = incoming.next() => {
                        let bytes = message?.ok()?.into_data();
                        let mut message: Value = serde_json::from_slice(&bytes).unwrap_or_default();
                        let answer = message["id"].as_u64().and_then(|id| waiting.remove(&id));
                        if let Some(answer) = answer {
                            drop(answer.send(message));
                        } else if message["method"] == event
                            && events.send(message["params"].take()).is_err()
                        {
                            return Some(());
                        }
                    }
                }
            }
        });
        Ok((Self(commands), received))
    }

    pub(super) fn is_open(&self) -> bool {
        !self.0.is_closed()
    }

    /// To a tab's session, or else to the browser.
    pub(super) async fn call(
        &self,
        session: Option<&str>,
        method: &str,
        params: Value,
    ) -> Result<Value> {
        let mut command = json!({"method": method, "params": params});
        if let Some(session) = session {
            command["sessionId"] = session.into();
        }
        let (sender, answer) = oneshot::channel();
        drop(self.0.send((command, sender)));
        let answer =
            tokio::time::timeout(ANSWER_TIME, answer).await.ok().context("the page hangs")?;
        let mut answer = answer.ok().context("the browser has stopped")?;
        if let Some(message) = answer["error"]["message"].as_str() {
            bail!("{method} failed: {message}");
        }
        Ok(answer["result"].take())
    }
}
