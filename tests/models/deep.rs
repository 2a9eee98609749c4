//! `--deep` with the built-in runner.

use std::sync::atomic::Ordering::SeqCst;
use std::time::Duration;

use super::client::{slow, wide};
use super::common::write;
use super::*;

pub(super) fn deep(server: &Server, folder: &Path, config: &str) -> Command {
    write(folder, "deep.toml", config);
    audit(server, folder, &["--deep", "--deep-config=deep.toml"])
}

pub(super) fn using(tools: &[(&str, Value)]) -> Reply {
    let calls = tools.iter().enumerate().map(|(at, (name, arguments))| {
        json!({"id": format!("call-{at}"), "type": "function", "function": {"name": name, "arguments": arguments.to_string()}})
    });
    let message = json!({"role": "assistant", "content": null, "reasoning_details": ["kept"], "tool_calls": calls.collect::<Vec<_>>()});
    Reply::message(message, "tool_calls")
}

fn tool_results(call: &Call) -> Vec<&str> {
    call.messages()
        .iter()
        .filter(|it| it["role"] == "tool")
        .map(|it| it["content"].as_str().unwrap())
        .collect()
}

fn dismissing(call: &Call) -> Reply {
    match call.task {
        "synthesis" => Reply::answer(
            json!({"groups": [{"observations": [1], "reason": "By design.", "keep": false}]}),
        ),
        "negative-review" => Reply::answer(
            json!({"reason": "Looked again.", "keep": call.body["model"] == "doubter"}),
        ),
        _ => honest(call),
    }
}

#[test]
fn a_true_logic_bug_passes_every_stage() {
    let server = Server::start(|call| match call.task {
        "coverage" => Reply::answer(
            json!({"gaps": [{"instruction": "registry/extend", "question": "Can it shorten?"}]}),
        ),
        _ => dismissing(call),
    });
    let config = "[pools]\nnegative-review = [{ model = 'agreeable' }, { model = 'doubter' }]";
    let report = report(0, &mut deep(&server, locker().path(), config));
    let mut tasks: Vec<_> = server.calls("").iter().map(|call| call.task).collect();
    tasks.dedup();
    assert_eq!(
        tasks,
        [
            "discovery",
            "synthesis",
            "coverage",
            "discovery",
            "negative-review",
            "architect",
            "skeptic",
            "narrator",
            "summary"
        ]
    );
    assert!(
        server.calls("").iter().all(|call| call.messages().len() == 2),
        "each task starts afresh"
    );
    assert_has(server.calls("discovery")[6].input(), "Can it shorten?");
    let [found] = results(&report, "heuristic")[..] else { panic!("{report:#}") };
    assert_eq!((&found["verdict"], &found["model_judgement"]), (&json!("supported"), &json!(true)));
    for review in ["dismiss: By design.", "dismiss: Looked again.", "keep: Looked again."] {
        assert_has(&found["evidence"], review);
    }
}

#[test]
fn what_every_review_dismisses_is_not_debated_and_stays_in_the_report() {
    let server = Server::start(dismissing);
    let report = report(0, &mut deep(&server, locker().path(), ""));
    assert!(server.calls("architect").is_empty());
    assert_eq!(results(&report, "heuristic")[0]["verdict"], "unresolved");
}

#[test]
fn a_group_keeps_the_evidence_of_each_observation_and_synthesis_cannot_drop_one() {
    for (grouped, code, findings) in [(json!([1, 2]), 0, 1), (json!([2]), 3, 2)] {
        let other = observation(
            "business-logic",
            "lock.amount",
            "ctx.accounts.lock.amount = 0;",
            &[premise("has", "lock.amount", "written")],
        );
        let observing = observing(json!([other, true_bug()]));
        let server = Server::start(move |call| match call.task {
            "synthesis" => Reply::answer(
                json!({"groups": [{"observations": grouped, "reason": "One.", "keep": true}]}),
            ),
            _ => observing(call),
        });
        let report = report(code, &mut deep(&server, locker().path(), "waves = 1"));
        let claims = results(&report, "heuristic");
        assert_eq!(
            (claims.len(), &claims[0]["title"]),
            (findings, &json!("A fault about lock.unlock_at"))
        );
        assert_eq!(
            claims.iter().map(|it| it["debates"].as_array().unwrap().len()).sum::<usize>(),
            2
        );
        assert_has(
            json!(claims.iter().map(|it| &it["evidence"]).collect::<Vec<_>>()),
            "A fault about lock.amount",
        );
    }
}

#[test]
fn the_tools_read_the_desk_and_nothing_else() {
    let server = Server::start(|call| match call.messages().len() {
        2 if call.is_about("extend") && call.input().contains("wave 2") => using(&[
            ("read", json!({"path": "source/src/lib.rs", "first_line": 3})),
            ("search", json!({"pattern": "unlock_at: i\\d+"})),
            (
                "ask_engine",
                json!({"instruction": "registry/release", "premise": premise("lacks", "holder", "signs")}),
            ),
            ("read", json!({"path": "evidence/registry/release/1.json"})),
            ("read", json!({"path": "source/../private.txt"})),
            ("search", json!({"pattern": "hunter2"})),
            ("shell", json!({})),
            ("search", json!("(")),
        ]),
        _ => honest(call),
    });
    let folder = locker();
    write(folder.path(), "private.txt", "hunter2");
    report(0, &mut deep(&server, folder.path(), ""));
    let call =
        server.calls("discovery").into_iter().find(|call| call.messages().len() > 2).unwrap();
    assert_eq!(call.messages()[2]["reasoning_details"], json!(["kept"]));
    let expected = [
        "3\tdeclare_id!",
        "pub unlock_at: i64,",
        "is false",
        "A fault about",
        "error:",
        "no line matches",
        "error:",
        "error:",
    ];
    assert_eq!(tool_results(&call).len(), expected.len());
    tool_results(&call).iter().zip(expected).for_each(|(result, part)| assert_has(result, part));
}

#[test]
fn a_model_that_only_calls_tools_is_made_to_answer() {
    let server = Server::start(|call| match call.body["tool_choice"].as_str() {
        Some("auto") => using(&[("read", json!({"path": ""}))]),
        _ => honest(call),
    });
    report(0, deep(&server, wide(1).path(), "").env("ARES_MAX_ITERATIONS", "3"));
    assert_eq!(server.calls("discovery").len(), 4);
}

#[test]
fn a_run_of_discovery_alone_says_that_it_is_unreviewed() {
    let server = Server::start(honest);
    let report = report(3, &mut deep(&server, locker().path(), "stages = ['discovery']"));
    assert_has(&report["warnings"], "unreviewed");
    assert_eq!(results(&report, "heuristic")[0]["verdict"], "unresolved");
    assert!(server.calls("").iter().all(|call| call.task == "discovery"));
}

#[test]
fn a_limit_on_calls_stops_research_and_later_stages_finish() {
    let server = Server::start(honest);
    let report = report(3, &mut deep(&server, locker().path(), "limits.calls = 1"));
    assert_eq!((server.calls("discovery").len(), server.calls("coverage").len()), (1, 0));
    assert_eq!(results(&report, "heuristic")[0]["verdict"], "supported");
    assert_has(&status(&report)["losses"], "the limit of 1 call was reached");
}

#[test]
fn with_a_slow_server_a_limit_is_passed_only_by_admitted_work() {
    for (limit, calls) in [("calls = 11", 11), ("usd = 0.005", 8)] {
        let (server, most) = slow();
        report(3, &mut deep(&server, wide(30).path(), &format!("limits.{limit}")));
        assert_eq!((server.calls("").len(), most.load(SeqCst)), (calls, 8), "{limit}");
    }
    let server = Server::start(|call| {
        std::thread::sleep(Duration::from_millis(3_100));
        honest(call)
    });
    let report = report(3, &mut deep(&server, wide(30).path(), "limits.discovery_seconds = 3"));
    assert_has(&status(&report)["detail"], "8 of 30 instructions read");
}

#[cfg(feature = "mcp")]
#[test]
fn a_stage_that_must_search_gets_the_results_and_sends_no_source() {
    let searching = |query: &'static str| {
        Server::start(move |call| {
            let result = match call.body["method"].as_str() {
                Some("initialize") => {
                    json!({"protocolVersion": "2025-06-18", "capabilities": {"tools": {}}, "serverInfo": {"name": "exa", "version": "1"}})
                }
                Some("tools/list") => {
                    json!({"tools": [{"name": "web_search_exa", "inputSchema": {"type": "object"}}]})
                }
                Some("tools/call") => {
                    json!({"content": [{"type": "text", "text": "Title: Early unlocks"}]})
                }
                Some(_) => {
                    return Reply::Http {
                        status: 202,
                        headers: String::new(),
                        body: String::new(),
                    };
                }
                None if call.task == "search" => return Reply::answer(json!({"queries": [query]})),
                None if call.task == "discovery" && call.messages().len() == 2 => {
                    return using(&[("read", json!({"path": "search/discovery-1.txt"}))]);
                }
                None => return honest(call),
            };
            Reply::status(200, json!({"jsonrpc": "2.0", "id": call.body["id"], "result": result}))
        })
    };
    let queries = |server: &Server| -> Vec<_> {
        server
            .calls("other")
            .iter()
            .filter_map(|call| call.body.pointer("/params/arguments/query").cloned())
            .collect()
    };
    let config = "must_search = ['discovery']";
    let server = searching("vesting exploits");
    report(0, &mut deep(&server, locker().path(), config));
    assert_eq!(queries(&server), ["vesting exploits"]);
    assert!(!server.calls("search")[0].body.to_string().contains("unlock_at"));
    assert_has(tool_results(server.calls("discovery").last().unwrap())[0], "Early unlocks");

    let server = searching(QUOTE);
    assert_has(
        &report(3, &mut deep(&server, locker().path(), config))["warnings"],
        "had to search",
    );
    assert!(queries(&server).is_empty());
}

#[test]
fn a_config_can_replace_a_prompt_and_a_wrong_one_is_explained() {
    let (server, folder) = (Server::start(honest), wide(1));
    report(0, &mut deep(&server, folder.path(), "\u{feff}[prompts]\r\ncommon = 'Our rules.'\r\n"));
    assert_has(&server.calls("")[0].messages()[0], "Our rules.");
    for (config, cause) in [
        ("base_url = 'http://127.0.0.1:9'", "unknown field `base_url`"),
        ("pool = [{ runner = 'sh' }]", "unknown variant `sh`"),
        ("pool = []", "empty"),
        ("stages = ['synthesis']", "lacks `discovery`"),
        ("must_search = ['reporting']", "can search"),
        ("\nlimits.calls = 0", "line 2"),
        ("version = 2", "upgrade"),
    ] {
        let (_, stderr) = exits(2, &mut deep(&server, folder.path(), config));
        assert!(stderr.contains("deep.toml") && stderr.contains(cause), "{stderr}");
    }
}

#[test]
fn the_example_config_is_valid() {
    let (server, config) =
        (Server::start(honest), concat!(env!("CARGO_MANIFEST_DIR"), "/examples/deep.toml"));
    let plan = report(
        0,
        &mut audit(&server, wide(1).path(), &["--deep", "--deep-config", config, "--dry-run"]),
    );
    assert_has(&plan["requests"], "codex");
    assert!(server.calls("").is_empty());
}
