//! A model's server on loopback, whose every reply a test scripts.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::sync::{Arc, Mutex};

use serde_json::{Value, json};

const TASKS: [&str; 11] = [
    "intake",
    "heuristic",
    "architect",
    "skeptic",
    "narrator",
    "summary",
    "discovery",
    "synthesis",
    "coverage",
    "negative-review",
    "search",
];

pub(crate) struct Server {
    pub url: String,
    calls: Arc<Mutex<Vec<Call>>>,
}

#[derive(Clone)]
pub(crate) struct Call {
    /// The request line and the headers, in lower case.
    pub head: String,
    pub body: Value,
    /// The built-in prompt that it uses, if any.
    pub task: &'static str,
}

pub(crate) enum Reply {
    Http {
        status: u16,
        headers: String,
        body: String,
    },
    /// The connection closes in the middle of the body.
    Broken,
    /// Nothing comes until the client gives up.
    Stalled,
}

impl Server {
    pub(crate) fn start(script: impl Fn(&Call) -> Reply + Send + Sync + 'static) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let url = format!("http://{}", listener.local_addr().unwrap());
        let (calls, script) = (Arc::new(Mutex::new(Vec::new())), Arc::new(script));
        let seen = calls.clone();
        std::thread::spawn(move || {
            for stream in listener.incoming().flatten() {
                let (seen, script) = (seen.clone(), script.clone());
                std::thread::spawn(move || {
                    let call = Call::read(&stream)?;
                    seen.lock().unwrap().push(call.clone());
                    script(&call).write(stream).ok()
                });
            }
        });
        Self { url, calls }
    }

    /// Those of one task, or all for `""`.
    pub(crate) fn calls(&self, task: &str) -> Vec<Call> {
        let calls = self.calls.lock().unwrap();
        calls.iter().filter(|call| task.is_empty() || call.task == task).cloned().collect()
    }
}

impl Call {
    fn read(stream: &TcpStream) -> Option<Self> {
        let (mut reader, mut head) = (BufReader::new(stream), String::new());
        while reader.read_line(&mut head).ok()? > 2 {}
        let head = head.to_lowercase();
        let length =
            head.lines().find_map(|line| line.strip_prefix("content-length: ")?.parse().ok());
        let mut body = vec![0; length.unwrap_or(0)];
        reader.read_exact(&mut body).ok()?;
        let body: Value = serde_json::from_slice(&body).unwrap_or_default();
        let system = body["messages"][0]["content"].as_str().unwrap_or_default();
        let uses = |task: &&str| {
            let prompt = std::fs::read_to_string(format!(
                "{}/prompts/{task}.md",
                env!("CARGO_MANIFEST_DIR")
            ));
            system.contains(prompt.unwrap().lines().next().unwrap())
        };
        Some(Self { task: TASKS.into_iter().find(uses).unwrap_or("other"), head, body })
    }

    pub(crate) fn input(&self) -> &str {
        self.body["messages"][1]["content"].as_str().unwrap_or_default()
    }

    pub(crate) fn is_about(&self, instruction: &str) -> bool {
        self.input().contains(&format!("\nregistry/{instruction}\n"))
    }

    pub(crate) fn messages(&self) -> &[Value] {
        self.body["messages"].as_array().unwrap()
    }

    /// The id of the first fact that was sent whose line holds the text.
    pub(crate) fn fact(&self, text: &str) -> Option<&str> {
        let mut facts = self.input().lines().filter(|line| line.contains(text));
        facts.find_map(|line| Some(line.split_once(" | ")?.0))
    }
}

impl Reply {
    pub(crate) fn status(status: u16, body: Value) -> Self {
        Self::Http { status, headers: String::new(), body: body.to_string() }
    }

    /// Costs one cent.
    pub(crate) fn message(message: Value, finish_reason: &str) -> Self {
        Self::status(
            200,
            json!({
                "model": "scripted-1",
                "choices": [{"finish_reason": finish_reason, "message": message}],
                "usage": {"prompt_tokens": 100, "completion_tokens": 10, "cost": 0.01},
            }),
        )
    }

    pub(crate) fn answer(answer: Value) -> Self {
        Self::message(json!({"role": "assistant", "content": answer.to_string()}), "stop")
    }

    fn write(self, mut stream: TcpStream) -> std::io::Result<()> {
        match self {
            Self::Http { status, headers, body } => write!(
                stream,
                "HTTP/1.1 {status} Scripted\r\nconnection: close\r\ncontent-type: application/json\r\n{headers}content-length: {}\r\n\r\n{body}",
                body.len()
            ),
            Self::Broken => {
                write!(stream, "HTTP/1.1 200 OK\r\ncontent-length: 900\r\n\r\n{{\"choices\": [")
            }
            Self::Stalled => stream.read_to_end(&mut Vec::new()).map(drop),
        }
    }
}
