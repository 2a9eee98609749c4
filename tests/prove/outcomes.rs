//! What a run does to a finding, and where its binary comes from.

use std::fs::File;
use std::time::SystemTime;

use assert_cmd::Command;
use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::{Value, json};
use tempfile::TempDir;

use super::common::{ares, exits, write};
use super::http::{Reply, Server};
use super::programs::{binary, deploy, source};

const BUG: &str = "tip-jar-bug";
const FIX: &str = "tip-jar-fix";
const ADDRESS: &str = "FzJzya3Nb3LHWN5oEFyQ98fqHyk9D3Wz4rjxFwZZibvH";

fn proving(project: &TempDir, arguments: &[&str]) -> Command {
    ares(project.path(), &[&["audit", ".", "--prove", "--format=json"], arguments].concat())
}

#[track_caller]
fn finding(command: &mut Command) -> Value {
    let report: Value = serde_json::from_slice(&command.output().unwrap().stdout).unwrap();
    assert_eq!(report["findings"][0]["class"], "missing-signer", "{report:#}");
    report["findings"][0].clone()
}

#[test]
#[ignore = "needs tests/prove/build"]
fn a_reproduction_shows_the_accounts_and_the_calls_that_led_to_them() {
    let project = source(BUG);
    deploy(&project, BUG, BUG);
    let run = &finding(&mut proving(&project, &[]))["reproduction"];
    assert_eq!(run["outcome"], "reproduced");
    assert_eq!(run["planted"], json!([]));
    let steps = run["steps"].as_array().unwrap().iter();
    let calls: Vec<_> = steps.map(|it| it.as_str().unwrap().split('`').nth(1).unwrap()).collect();
    assert_eq!(calls, ["open", "tip", "cash_out"]);
    let [control, changed] = ["control", "changed"].map(|it| &run[it]["accounts"]);
    assert_eq!((&control[0]["signs"], &changed[0]["signs"]), (&json!(true), &json!(false)));
    assert!(changed[1]["after"]["lamports"].as_u64() < changed[1]["before"]["lamports"].as_u64());
    for format in ["text", "markdown", "html", "sarif"] {
        let arguments = ["audit", ".", "--prove", "--format", format];
        let (report, _) = exits(1, &mut ares(project.path(), &arguments));
        assert!(report.contains("the call still succeeds"), "{format}: {report}");
    }
}

#[test]
#[ignore = "needs tests/prove/build"]
fn a_refusal_from_a_real_state_leaves_a_lead() {
    let project = source(BUG);
    deploy(&project, BUG, BUG);
    write(project.path(), "other.so", binary(FIX));
    let found = finding(&mut proving(&project, &["--binary=other.so"]));
    assert_eq!(found["reproduction"]["outcome"], "blocked");
    assert_eq!((&found["confidence"], &found["verdict"]), (&json!("low"), &json!("unresolved")));
    exits(0, &mut proving(&project, &["--binary=other.so"]));
}

#[test]
#[ignore = "needs tests/prove/build"]
fn a_build_that_is_older_than_the_source_clears_nothing() {
    let project = source(BUG);
    deploy(&project, BUG, FIX);
    let build =
        File::options().write(true).open(project.path().join("target/deploy/tip_jar_bug.so"));
    build.unwrap().set_modified(SystemTime::UNIX_EPOCH).unwrap();
    let (report, _) = exits(1, &mut proving(&project, &[]));
    assert!(report.contains("may not match the source"), "{report}");
    assert_eq!(finding(&mut proving(&project, &[]))["confidence"], "high");
}

#[test]
#[ignore = "needs tests/prove/build"]
fn without_a_control_nothing_is_concluded() {
    let project = source(BUG);
    deploy(&project, BUG, "token-faucet-bug");
    let found = finding(&mut proving(&project, &[]));
    assert_eq!(found["reproduction"]["outcome"], "inconclusive");
    assert_eq!(found["confidence"], "high");
}

#[test]
#[cfg(unix)]
#[ignore = "needs tests/prove/build"]
fn a_link_to_a_binary_outside_the_checkout_is_not_followed() {
    let (project, outside) = (source(BUG), source(BUG));
    deploy(&outside, BUG, BUG);
    std::os::unix::fs::symlink(outside.path().join("target"), project.path().join("target"))
        .unwrap();
    let run = &finding(&mut proving(&project, &[]))["reproduction"];
    assert_eq!((&run["outcome"], &run["binary"]), (&json!("inconclusive"), &Value::Null));
}

#[test]
#[ignore = "needs tests/prove/build"]
fn the_code_and_the_accounts_on_chain_are_run_here_and_no_transaction_is_sent() {
    const JAR: &str = "7eQkWTtJFZmC4BCAwYdnBpsWWGkEyQWCp35UiZDtN9TS";
    let project = source(BUG);
    deploy(&project, BUG, BUG);
    let filled =
        finding(&mut proving(&project, &[]))["reproduction"]["control"]["accounts"][1]["before"]
            .clone();
    let node = Server::start(move |request| {
        let account = |data: Vec<u8>, owner: &str, lamports: &Value| {
            json!({
                "data": [BASE64_STANDARD.encode(data), "base64"], "executable": owner != ADDRESS,
                "lamports": lamports, "owner": owner,
            })
        };
        let code = account(binary(BUG), "BPFLoader2111111111111111111111111111111111", &json!(1));
        let jar = account(
            hex::decode(filled["data"].as_str().unwrap()).unwrap(),
            ADDRESS,
            &filled["lamports"],
        );
        let asked = request.body["params"][0].as_array().into_iter().flatten();
        let value = Vec::from_iter(asked.map(|it| (it == ADDRESS).then_some(&code)));
        let result = match request.body["method"] == "getProgramAccounts" {
            true => json!([{"pubkey": JAR, "account": jar}]),
            false => json!({"context": {"slot": 1}, "value": value}),
        };
        Reply::status(200, json!({"jsonrpc": "2.0", "id": 1, "result": result}))
    });
    deploy(&project, BUG, FIX);
    let mut command = proving(&project, &["--program", ADDRESS]);
    command.env("SOLANA_RPC_URL", &node.url).env("ARES_VERIFIER_URL", &node.url);
    let run = &finding(&mut command)["reproduction"];
    assert_eq!(
        (&run["outcome"], &run["changed"]["accounts"][1]["address"]),
        (&json!("reproduced"), &json!(JAR))
    );
    for call in node.requests().into_iter().filter(|it| it.head.starts_with("post")) {
        assert!(
            ["getMultipleAccounts", "getProgramAccounts"]
                .contains(&call.body["method"].as_str().unwrap())
        );
    }
}

#[test]
#[ignore = "needs tests/prove/build"]
fn the_outcome_is_among_the_facts_of_a_debate() {
    for (build, is_shown) in [(BUG, true), (FIX, false)] {
        let project = source(BUG);
        deploy(&project, BUG, build);
        let (sent, _) =
            exits(0, &mut ares(project.path(), &["audit", ".", "--prove", "--llm", "--dry-run"]));
        assert!(sent.contains("| creator | reproduced | missing-signer |"), "{sent}");
        assert_eq!(sent.contains("| reproduced | missing-signer | always |"), is_shown);
    }
}

#[test]
#[ignore = "needs tests/prove/build"]
fn a_lead_that_reproduces_becomes_a_finding() {
    let project = source(BUG);
    deploy(&project, BUG, BUG);
    let code = std::fs::read_to_string(project.path().join("src/lib.rs")).unwrap();
    let unseen_check = "vetting::vet(creator)?; if state.creator !=";
    write(project.path(), "src/lib.rs", code.replace("if state.creator !=", unseen_check));
    let unrun = finding(&mut ares(project.path(), &["audit", ".", "--format=json"]));
    assert_eq!(unrun["verdict"], "unresolved");
    assert_eq!(finding(&mut proving(&project, &[]))["verdict"], "supported");
}

#[test]
#[ignore = "needs tests/prove/build"]
fn lists_that_double_with_each_line_exhaust_no_memory() {
    let project = source(BUG);
    deploy(&project, BUG, BUG);
    let code = std::fs::read_to_string(project.path().join("src/lib.rs")).unwrap();
    let doubled = "let key = [key, key];".repeat(40);
    let hostile = format!(
        "let key = *wallet.address(); {doubled} if key == state.creator {{ return Err(ProgramError::InvalidArgument); }} if state.creator !="
    );
    write(project.path(), "src/lib.rs", code.replace("if state.creator !=", &hostile));
    assert!(finding(&mut proving(&project, &[]))["reproduction"]["binary"].is_string());
}
