//! `ares recall`, and each of its sources.

use super::http::{Reply, Server};
use super::*;

const SYNTAX: [&str; 12] = [
    "'; DROP TABLE chunks; --",
    "\" OR \"",
    "NEAR(a b, 2) AND NOT",
    "heading: *",
    "^{text} + -",
    "a:* & !b <-> |",
    "$1 ?1 %s %_",
    "}) DETACH DELETE n //",
    "\\",
    "(...)",
    "\u{202e}\u{1b}[2J",
    "* \u{301} \u{2160}",
];

/// Its dimensions stand for money, for time, and for all else.
fn embedder() -> Server {
    Server::start(|request| {
        let entry = |(index, text): (usize, &Value)| {
            let has =
                |words: [&str; 2]| words.iter().any(|word| text.as_str().unwrap().contains(word));
            let hits = [has(["doubloons", "treasure"]), has(["fortnight", "calendar"])];
            let vector = [hits[0], hits[1], hits == [false; 2]]
                .map(|is_hit| if is_hit { 1.0 } else { -0.1 });
            json!({"index": index, "embedding": vector})
        };
        let data: Vec<_> =
            list(&request.body["input"]).iter().enumerate().rev().map(entry).collect();
        Reply::status(200, json!({"data": data}))
    })
}

#[test]
fn the_rule_pages_and_known_bugs_are_searchable_from_the_first_run() {
    let desk = Desk::new();
    let found = desk.json(0, &["recall", "Why does has_one not ask for a signature?"]);
    assert_eq!(found["results"][0]["source"], "ares explain missing-signer");
    for source in ["hybrid", "crystalline", "graph"] {
        assert_eq!(outcome_of(&found["sources"], source), "ok");
    }
    assert_has(
        &desk.json(0, &["recall", "wormhole", "sysvar"])["results"][0]["source"],
        "wormhole/blob/",
    );
    assert_has(exits(0, &mut desk.ares(&["recall", "xylophone"])).0, "Nothing matches");
}

#[test]
fn query_syntax_stays_text_wherever_it_is_typed() {
    let desk = Desk::new();
    desk.add_program("program", FAULTY);
    desk.json(1, &["audit", "program"]);
    for (number, syntax) in SYNTAX.iter().enumerate() {
        let text = format!("quokka{number} {syntax}");
        desk.write(&format!("notes/{number}.md"), format!("# {syntax}\n\n{text}\0!"));
        let decided =
            desk.json(0, &["triage", "ARES-001", "false", "--reason", &text, "--by", &text]);
        assert_eq!(decided["decisions"][0]["reason"], text);
        assert_has(exits(2, &mut desk.ares(&["runs", syntax])).1, "there is no run");
    }
    desk.json(0, &["ingest", "notes"]);
    for (number, syntax) in SYNTAX.iter().enumerate() {
        assert_eq!(desk.json(0, &["recall", syntax])["warnings"], json!([]), "{syntax}");
        let text = format!("quokka{number} {syntax}");
        assert!(desk.recalled(&text).contains(&format!("{text} !")), "{syntax}");
    }
    assert_eq!(list(&desk.json(0, &["triage"])["decisions"]).len(), SYNTAX.len());
    for arguments in [&["recall", "quokka10"][..], &["triage"]] {
        let (stdout, _) = exits(0, &mut desk.ares(arguments));
        assert!(
            stdout.contains("quokka10") && !stdout.contains(['\u{202e}', '\u{1b}']),
            "{stdout}"
        );
    }
}

#[test]
fn embeddings_find_a_passage_that_shares_no_word_and_are_kept_by_model() {
    let (desk, server) = (Desk::new(), embedder());
    desk.write("notes/a.md", "# One\n\nAll doubloons vanish.\n\n# Two\n\nWait a fortnight.");
    let with = |model: &str, arguments: &[&str]| {
        let mut command = desk.ares(arguments);
        command.envs([
            ("EMBEDDINGS_BASE_URL", &*server.url),
            ("EMBEDDINGS_MODEL", model),
            ("EMBEDDINGS_API_KEY", "sk-vectors"),
        ]);
        command
    };
    assert_ne!(json_of(0, &mut with("small", &["ingest", "notes"]))["embedded"], 0);
    assert_eq!(json_of(0, &mut with("small", &["ingest", "notes"]))["embedded"], 0);
    assert_has(&server.requests()[0].head, "authorization: bearer sk-vectors");
    let first = |model, query| {
        json_of(0, &mut with(model, &["recall", query]))["results"][0]["text"].clone()
    };
    assert_eq!(
        [first("small", "treasure"), first("small", "calendar")],
        ["All doubloons vanish.", "Wait a fortnight."]
    );

    let other = json_of(0, &mut with("large", &["recall", "treasure"]));
    assert_has(&other["warnings"], "no chunk has an embedding of large, in 3 dimensions");
    assert!(!other.to_string().contains("doubloons"));
    exits(0, &mut with("large", &["db", "migrate"]));
    assert_eq!(first("large", "treasure"), "All doubloons vanish.");
}

#[test]
fn a_source_that_fails_adds_a_warning_and_costs_nothing_else() {
    let (desk, server) = (Desk::new(), Server::start(|_| Reply::status(401, json!({}))));
    desk.add_program("program", FAULTY);
    desk.write("notes/a.md", "A quokka may cancel twice.");
    let failing = |code, arguments: &[&str]| {
        let settings = [
            ("EMBEDDINGS_BASE_URL", &*server.url),
            ("SUPABASE_URL", &server.url),
            ("SUPABASE_SERVICE_ROLE_KEY", "sb_secret_1"),
        ];
        json_of(code, desk.ares(arguments).envs(settings))
    };
    assert_has(&failing(3, &["ingest", "notes"])["warnings"], "EMBEDDINGS_");
    assert_eq!(
        failing(0, &["recall", "quokka"])["results"][0]["text"],
        "A quokka may cancel twice."
    );
    let report = failing(0, &["audit", "program", "--fail-on=never"]);
    assert_eq!((&report["complete"], list(&report["warnings"]).len()), (&json!(true), 2));
    let outcomes = ["hybrid", "supabase", "embeddings"]
        .map(|name| outcome_of(&report["memory"]["sources"], name));
    assert_eq!(outcomes, ["ok", "failed", "failed"]);

    let before = server.requests();
    assert!(before.iter().all(|request| !request.body.to_string().contains("admin")));
    let report = failing(1, &["audit", "program", "--offline"]);
    assert_eq!(outcome_of(&report["memory"]["sources"], "supabase"), "skipped");
    assert_eq!(server.requests().len(), before.len());
}

#[test]
fn the_graph_joins_audits_and_documents() {
    let desk = Desk::new();
    desk.add_program("program", &FAULTY.replace("Config", "Burrow"));
    desk.write("notes/a.md", "# Type cosplay\n\nA quokka dresses as a wallaby.");
    desk.json(0, &["ingest", "notes"]);
    desk.json(1, &["audit", "program"]);
    let by_graph = |query, kind| {
        let found = desk.json(0, &["recall", query, "--limit=200"]);
        list(&found["results"])
            .iter()
            .any(|hit| hit["kind"] == kind && list(&hit["found_by"]).contains(&json!("graph")))
    };
    // From a type to its instruction to the finding; from a class to the document that has another name for it.
    assert!(by_graph("burrow", "finding") && by_graph("type confusion", "writing"));
    desk.add_program("program", FAULTY);
    desk.json(1, &["audit", "program"]);
    assert!(!by_graph("burrow", "finding") && by_graph("config", "finding"));
}

#[test]
fn a_wrong_setting_costs_only_its_own_source() {
    let desk = Desk::new();
    desk.add_program("program", FAULTY);
    let report = json_of(
        1,
        desk.ares(&["audit", "program"]).env("NEO4J_URI", "bolt://me:hunter2@127.0.0.1:9"),
    );
    assert_has(&report["warnings"][0], "set NEO4J_USER and NEO4J_PASSWORD");
    assert!(report["memory"]["run"].is_string() && !report.to_string().contains("hunter2"));
}

#[test]
fn one_document_does_not_fill_the_list() {
    let desk = Desk::new();
    desk.write("notes/long.md", "# Quokka\n\nQuokka, quokka.\n\n".repeat(8));
    desk.write("notes/short.md", "Among many other animals on that island, there is a quokka.");
    desk.json(0, &["ingest", "notes"]);
    assert_has(desk.recalled("quokka").concat(), "that island");
}
