//! A server on loopback, whose every reply a test scripts.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::sync::{Arc, Mutex};

use serde_json::Value;

pub(crate) struct Server {
    pub url: String,
    requests: Arc<Mutex<Vec<Request>>>,
}

#[derive(Clone)]
pub(crate) struct Request {
    /// The request line and the headers, in lower case.
    pub head: String,
    pub body: Value,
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
    pub(crate) fn start(script: impl Fn(&Request) -> Reply + Send + Sync + 'static) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let url = format!("http://{}", listener.local_addr().unwrap());
        let (requests, script) = (Arc::new(Mutex::new(Vec::new())), Arc::new(script));
        let seen = requests.clone();
        std::thread::spawn(move || {
            for stream in listener.incoming().flatten() {
                let (seen, script) = (seen.clone(), script.clone());
                std::thread::spawn(move || {
                    let request = Request::read(&stream)?;
                    seen.lock().unwrap().push(request.clone());
                    script(&request).write(stream).ok()
                });
            }
        });
        Self { url, requests }
    }

    pub(crate) fn requests(&self) -> Vec<Request> {
        self.requests.lock().unwrap().clone()
    }
}

impl Request {
    fn read(stream: &TcpStream) -> Option<Self> {
        let (mut reader, mut head) = (BufReader::new(stream), String::new());
        while reader.read_line(&mut head).ok()? > 2 {}
        let head = head.to_lowercase();
        let length =
            head.lines().find_map(|line| line.strip_prefix("content-length: ")?.parse().ok());
        let mut body = vec![0; length.unwrap_or(0)];
        reader.read_exact(&mut body).ok()?;
        Some(Self { head, body: serde_json::from_slice(&body).unwrap_or_default() })
    }
}

impl Reply {
    pub(crate) fn status(status: u16, body: Value) -> Self {
        Self::Http { status, headers: String::new(), body: body.to_string() }
    }

    fn write(self, mut stream: TcpStream) -> std::io::Result<()> {
        match self {
            Self::Http { status, headers, body } => write!(
                stream,
                "HTTP/1.1 {status} Scripted\r\nconnection: close\r\n{headers}content-type: application/json\r\ncontent-length: {}\r\n\r\n{body}",
                body.len()
            ),
            Self::Broken => {
                write!(stream, "HTTP/1.1 200 OK\r\ncontent-length: 900\r\n\r\n{{\"choices\": [")
            }
            Self::Stalled => stream.read_to_end(&mut Vec::new()).map(drop),
        }
    }
}
