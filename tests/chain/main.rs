//! Audits of an address, through the real binary and a stand-in for the node.

mod authority;
mod builds;
mod cluster;
#[path = "../common/mod.rs"]
mod common;
#[path = "../common/http.rs"]
mod http;
mod node;
mod published;
mod states;

use std::path::Path;

use assert_cmd::Command;
use serde_json::Value;

use self::cluster::{Cluster, program};
use self::common::{ares, exits};
use self::http::Server;

fn asking(server: &Server, command: &str, arguments: &[&str]) -> Command {
    let arguments = [&[command, "--program", program()], arguments].concat();
    let mut command = ares(Path::new(env!("CARGO_TARGET_TMPDIR")), &arguments);
    command.env("SOLANA_RPC_URL", &server.url).env("ARES_VERIFIER_URL", &server.url);
    command
}

#[track_caller]
fn json(code: i32, command: &mut Command) -> Value {
    serde_json::from_str(&exits(code, command.arg("--format=json")).0).unwrap()
}

#[track_caller]
fn report(code: i32, cluster: Cluster, arguments: &[&str]) -> Value {
    json(code, &mut asking(&cluster.serve(), "audit", arguments))
}

fn status<'r>(report: &'r Value, name: &str) -> &'r Value {
    report["analyzers"].as_array().unwrap().iter().find(|it| it["name"] == name).unwrap()
}

/// Such as `high: One key can replace the program`.
fn findings(report: &Value) -> Vec<String> {
    let own =
        report["findings"].as_array().unwrap().iter().filter(|it| it["analyzer"] == "onchain");
    let title = |it: &Value| it["title"].as_str().unwrap().split(" (`").next().unwrap().to_owned();
    own.map(|it| format!("{}: {}", it["severity"].as_str().unwrap(), title(it))).collect()
}

#[track_caller]
fn assert_has(whole: impl ToString, part: &str) {
    let whole = whole.to_string();
    assert!(whole.contains(part), "`{part}` is not in:\n{whole}");
}
