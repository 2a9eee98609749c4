//! `ares debate`

use super::common::write;
use super::*;

const PROGRAM: &str = include_str!("../../examples/packets/program.json");
const HOST: &str = include_str!("../../examples/packets/host.json");

fn judged(server: &Server, packet: &str, code: i32, arguments: &[&str]) -> (String, String) {
    let folder = TempDir::new().unwrap();
    write(folder.path(), "packet.json", packet);
    exits(code, asking(server, folder.path(), &["debate", "packet.json"]).args(arguments))
}

fn verdicts(json: &str) -> Vec<Value> {
    let result: Value = serde_json::from_str(json).unwrap();
    result["claims"].as_array().unwrap().iter().map(|claim| claim["verdict"].clone()).collect()
}

#[test]
fn the_examples_are_judged_with_no_model_however_they_are_saved() {
    let server = Server::start(honest);
    for (packet, expected) in [
        (PROGRAM, &["supported", "refuted", "unresolved"][..]),
        (HOST, &["supported", "unresolved", "refuted", "unresolved"]),
    ] {
        let (clean, _) = judged(&server, packet, 0, &["--format=json"]);
        assert_eq!(verdicts(&clean), expected);
        assert_eq!(
            judged(
                &server,
                &format!("\u{feff}{}", packet.replace('\n', "\r\n")),
                0,
                &["--format=json"]
            )
            .0,
            clean
        );
        assert_has(judged(&server, packet, 0, &[]).0, "Judge: refuted");
    }
    assert!(server.calls("").is_empty());
}

#[test]
fn a_model_can_settle_only_the_claim_that_needs_judgement() {
    let server = Server::start(|call| match call.task {
        "architect" => speech(
            json!([{"premise": premise("has", "vault", "debited"), "cites": ["pays"]}]),
            json!([]),
        ),
        _ => honest(call),
    });
    let (json, _) = judged(&server, PROGRAM, 0, &["--llm", "--format=json"]);
    assert_eq!(verdicts(&json), ["supported", "refuted", "supported"]);

    let broken = Server::start(|_| Reply::status(400, json!({})));
    let (json, _) = judged(&broken, PROGRAM, 3, &["--llm", "--format=json"]);
    assert_eq!(verdicts(&json), ["supported", "refuted", "unresolved"]);
}

#[test]
fn a_hash_pins_the_facts() {
    let server = Server::start(honest);
    let result: Value =
        serde_json::from_str(&judged(&server, HOST, 0, &["--format=json"]).0).unwrap();
    let pinned = HOST.replacen('{', &format!("{{\"hash\": {},", result["packet"]), 1);
    judged(&server, &pinned, 0, &[]);
    assert_has(
        judged(&server, &pinned.replacen("\"always\"", "\"sometimes\"", 1), 2, &[]).1,
        "have changed",
    );
}

#[test]
fn a_damaged_packet_is_explained() {
    let server = Server::start(honest);
    for (packet, cause) in [
        (PROGRAM[..200].to_owned(), "line"),
        ("{}".to_owned(), "not a packet"),
        (PROGRAM.replace("\"ares_packet\": 1", "\"ares_packet\": 2"), "upgrade"),
        (PROGRAM.replace("\"id\": \"pays\"", "\"id\": \"tie\""), "two facts have the id `tie`"),
        (PROGRAM.replace("\"never\"", "\"always\""), "wildcard"),
        (PROGRAM.replace("\"premises\"", "\"premisses\""), "unknown field `premisses`"),
    ] {
        let (_, stderr) = judged(&server, &packet, 2, &[]);
        assert!(stderr.contains("packet.json") && stderr.contains(cause), "{stderr}");
    }
}
