//! The agents' command lines as runners. Shell scripts stand in for them.

use std::io::{BufRead, BufReader, Write};
use std::net::TcpListener;
use std::os::unix::fs::PermissionsExt;
use std::sync::mpsc;

use super::common::write;
use super::deep::deep;
use super::*;

const ONLY_DISCOVERY: &str = "waves = 1\nstages = ['discovery', 'verification']\npools.discovery";

/// In the sandbox, its endpoint is all that it can tell.
const STAND_IN: &str = r#"#!/usr/bin/env bash
url=$OPENAI_BASE_URL$ANTHROPIC_BASE_URL$DEEPSEEK_BASE_URL
exec 3<>"/dev/tcp/127.0.0.1/${url##*:}"
{ echo "$@"; pwd; find .; env; cat; printf '\0'; } >&3
read -r <&3
cat <<'END'
OUTPUT
END
"#;

fn listening() -> (String, mpsc::Receiver<String>) {
    let (listener, (tell, seen)) = (TcpListener::bind("127.0.0.1:0").unwrap(), mpsc::channel());
    let url = format!("http://{}", listener.local_addr().unwrap());
    std::thread::spawn(move || {
        for mut stream in listener.incoming().flatten() {
            let mut told = Vec::new();
            BufReader::new(&stream).read_until(0, &mut told).unwrap();
            tell.send(String::from_utf8(told).unwrap()).unwrap();
            stream.write_all(b"\n").unwrap();
        }
    });
    (url, seen)
}

/// Runs a stand-in that prints `output`. Returns the report, and all that the stand-in saw.
fn with_agent(runner: &str, output: &str, code: i32) -> (Value, String) {
    let (server, folder, tools) = (Server::start(honest), locker(), TempDir::new().unwrap());
    for planted in [
        "AGENTS.md",
        "CLAUDE.md",
        ".mcp.json",
        ".claude/settings.json",
        ".codex/config.toml",
        "src/AGENTS.md",
    ] {
        write(folder.path(), planted, "planted");
    }
    let (url, seen) = listening();
    write(tools.path(), "agent", STAND_IN.replace("OUTPUT", output));
    std::fs::set_permissions(tools.path().join("agent"), PermissionsExt::from_mode(0o755)).unwrap();
    let mut command =
        deep(&server, folder.path(), &format!("{ONLY_DISCOVERY} = [{{ runner = '{runner}' }}]"));
    command.envs(["OPENAI", "ANTHROPIC", "DEEPSEEK"].map(|it| (format!("{it}_BASE_URL"), &url)));
    command
        .args(["--request=only release", "--allow-build"])
        .env("ANTHROPIC_API_KEY", "sk-agent-0123456789");
    let report = report(
        code,
        command.env(format!("ARES_{}_BIN", runner.to_uppercase()), tools.path().join("agent")),
    );
    let seen = String::from_iter(seen.try_iter());
    for absent in [
        "AGENTS.md",
        "CLAUDE.md",
        ".mcp.json",
        "./.claude",
        "./.codex",
        KEY,
        folder.path().to_str().unwrap(),
    ] {
        assert!(!seen.contains(absent), "{absent} in {seen}");
    }
    assert_has(&seen, "./source/src/lib.rs");
    assert_eq!(seen.contains("sk-agent"), runner == "claude");
    (report, seen)
}

fn found() -> Value {
    json!({"observations": [true_bug()]})
}

#[test]
#[ignore = "needs bubblewrap"]
fn codex() {
    let events = [
        json!({"type": "thread.started"}),
        json!({"type": "item.completed", "item": {"type": "error", "message": "not fatal"}}),
        json!({"type": "item.completed", "item": {"type": "agent_message", "text": "Reading."}}),
        json!({"type": "item.completed", "item": {"type": "agent_message", "text": found().to_string()}}),
        json!({"type": "turn.completed", "usage": {"input_tokens": 7000, "output_tokens": 1}}),
    ];
    let (report, seen) = with_agent("codex", &events.map(|event| event.to_string()).join("\n"), 0);
    assert_eq!(results(&report, "heuristic")[0]["verdict"], "supported");
    assert_eq!(report["models"]["usage"]["prompt_tokens"], 7300);
    assert_has(
        &seen,
        "--sandbox read-only --skip-git-repo-check --ephemeral --ignore-user-config --ignore-rules",
    );
    assert_has(seen, r#"--config=openai_base_url="http://127.0.0.1:"#);
    let failed = json!({"type": "turn.failed", "error": {"message": "out of quota"}});
    assert_has(&with_agent("codex", &failed.to_string(), 3).0["warnings"], "out of quota");
}

#[test]
fn claude() {
    let result = json!({"subtype": "success", "is_error": false, "result": "", "structured_output": found(), "total_cost_usd": 2.0});
    let (report, seen) = with_agent("claude", &result.to_string(), 0);
    assert_eq!(results(&report, "heuristic")[0]["verdict"], "supported");
    assert!(report["models"]["usage"]["cost_usd"].as_f64().unwrap() > 2.0);
    ["--bare", "--strict-mcp-config", "--tools=Read "]
        .iter()
        .for_each(|flag| assert_has(&seen, flag));
    let failed = json!({"subtype": "success", "is_error": true, "result": "bad key sk-agent-0123456789", "structured_output": found(), "total_cost_usd": 2.0});
    let (report, _) = with_agent("claude", &failed.to_string(), 3);
    assert_has(&report["warnings"], "bad key [redacted]");
    assert_eq!(report["models"]["usage"]["cost_usd"], 2.0);
}

#[test]
#[ignore = "needs bubblewrap"]
fn dsh() {
    let (report, _) = with_agent("dsh", &format!("I found this: {}", found()), 0);
    assert_eq!(results(&report, "heuristic")[0]["verdict"], "supported");
    assert_has(&with_agent("dsh", "All good.", 3).0["warnings"], "no JSON");
}

#[test]
fn a_missing_agent_fails_the_preflight_before_any_call() {
    let (server, folder) = (Server::start(honest), locker());
    let mut command = deep(&server, folder.path(), "pools.coverage = [{ runner = 'claude' }]");
    command.env("ANTHROPIC_API_KEY", "sk-agent-0123456789");
    let report = report(3, command.env("ARES_CLAUDE_BIN", "./no-such-agent"));
    assert_has(&report["warnings"], "ARES_CLAUDE_BIN");
    assert!(server.calls("").is_empty());
}
