//! A node that throttles, fails or lies, and its secret address.

use std::sync::atomic::{AtomicUsize, Ordering};

use serde_json::{Value, json};

use crate::cluster::{Cluster, encoded, key, program};
use crate::common::{FAULTY, ares, exits, package};
use crate::http::{Reply, Server};
use crate::{asking, assert_has, findings, status};

const SECRET: &str = "5f3a9c1e7b20";

fn error(code: i64, message: &str) -> Reply {
    Reply::status(
        200,
        json!({"jsonrpc": "2.0", "id": 1, "error": {"code": code, "message": message}}),
    )
}

fn result(result: Value) -> Reply {
    Reply::status(200, json!({"jsonrpc": "2.0", "id": 1, "result": result}))
}

#[test]
fn throttling_and_a_lagging_node_are_retried() {
    let (cluster, count) = (Cluster::deployed(None), AtomicUsize::new(0));
    let server = Server::start(move |request| match count.fetch_add(1, Ordering::Relaxed) {
        0 => Reply::Http {
            status: 429,
            headers: "retry-after: 0\r\n".into(),
            body: "Slow down".into(),
        },
        1 => error(-32005, "Node is behind"),
        _ => cluster.answer(request),
    });
    assert_eq!(
        crate::json(0, &mut asking(&server, "audit", &[]))["deployment"]["state"],
        "immutable"
    );
}

#[test]
fn a_node_that_fails_is_never_clean_and_never_shows_its_key() {
    let replies: [fn() -> Reply; 8] = [
        || Reply::status(403, json!(SECRET)),
        || Reply::status(503, json!({})),
        || error(-32602, &format!("bad key {SECRET}")),
        || result(Value::Null),
        || result(json!({"context": {"slot": SECRET}, "value": []})),
        || result(json!({"context": {"slot": 1}, "value": []})),
        || Reply::Broken,
        || Reply::Stalled,
    ];
    let check = |reply: fn() -> Reply| {
        let server = Server::start(move |_| reply());
        let mut command = asking(&server, "audit", &["--format=json"]);
        command.env("HELIUS_RPC_URL", format!("{}/{SECRET}?api-key={SECRET}", server.url));
        let (stdout, stderr) =
            exits(3, command.env("SOLANA_TIMEOUT_MS", "500").env("ARES_LOG_LEVEL", "trace"));
        assert_eq!(status(&serde_json::from_str(&stdout).unwrap(), "onchain")["outcome"], "failed");
        assert_has(&server.requests()[0].head, SECRET);
        assert!(!(stdout.clone() + &stderr).contains(SECRET), "{stdout}{stderr}");
    };
    std::thread::scope(|scope| replies.map(|reply| drop(scope.spawn(move || check(reply)))));
}

#[test]
fn a_failed_node_costs_no_finding_of_the_engine() {
    let (server, folder) = (Server::start(|_| Reply::status(403, json!({}))), package(FAULTY));
    let report = crate::json(1, asking(&server, "audit", &[]).arg(folder.path()));
    assert_eq!(
        (&report["findings"][0]["class"], &report["complete"]),
        (&json!("missing-signer"), &json!(false))
    );
}

#[test]
fn missing_history_or_a_failed_verifier_degrades_the_audit() {
    for (failing, cause) in
        [(json!("getSignaturesForAddress"), "not traced"), (Value::Null, "the verifier")]
    {
        let cluster = Cluster::deployed(Some(encoded("squads-v4", "authority")));
        let server = Server::start(move |request| match request.body["method"] == failing {
            true => Reply::status(403, json!({})),
            false => cluster.answer(request),
        });
        let report = crate::json(3, &mut asking(&server, "audit", &[]));
        assert_eq!(status(&report, "onchain")["outcome"], "degraded");
        assert_has(&report["warnings"], cause);
        assert_has(&findings(&report)[0], "controller is unknown");
    }
}

#[test]
fn the_cluster_option_beats_the_environment() {
    let (unused, chosen) = (Cluster::default().serve(), Cluster::deployed(Some(key())).serve());
    exits(1, asking(&unused, "audit", &["--cluster", &chosen.url]).env("ARES_VERIFIER_URL", "off"));
    assert!(unused.requests().is_empty());
}

#[test]
fn wrong_usage_exits_2_before_any_request() {
    let (server, folder) = (Cluster::default().serve(), package(FAULTY));
    let (mistyped, url) = (format!("0{}", &program()[1..]), format!("wss://node.invalid/{SECRET}"));
    for (arguments, advice) in [
        (&["--program", &mistyped][..], "base58"),
        (&["--program", &program()[4..]], "base58"),
        (&[program()], "put --program before it"),
        (&["--program", program(), "--offline"], "--offline"),
        (&["--program", program(), "--cluster", &url], "devnet"),
        (&["--program", program(), "--llm"], "--fetch-source"),
        (&["--program", program(), "--fetch-source", "."], "cannot be used with"),
        (&[".", "--binary", "Cargo.toml"], "--program"),
        (&[".", "--cua", "--offline"], "--offline"),
    ] {
        let mut command = ares(folder.path(), &["audit"]);
        let (_, stderr) = exits(2, command.args(arguments).env("SOLANA_RPC_URL", &server.url));
        assert_has(&stderr, advice);
        assert!(!stderr.contains(SECRET), "{stderr}");
    }
    assert!(server.requests().is_empty());
}
