//! A single crate has no borders that the compiler checks, so these tests check them.

mod modules;

use std::collections::BTreeSet;
use std::path::Path;

use petgraph::algo::tarjan_scc;
use petgraph::graphmap::DiGraphMap;
use rustc_lexer::LiteralKind;
use rustc_lexer::TokenKind::Literal;
use walkdir::WalkDir;

use self::modules::Modules;

/// A part may import only from those before it.
const PARTS: [&str; 11] = [
    "base", "analysis", "system", "input", "execute", "memory", "llm", "audit", "eval", "service",
    "cli",
];
/// These take text and return facts or findings, the same on every run.
const PURE: [&str; 2] = ["base", "analysis"];

/// A name may stand for a type, and a type is made of names.
const RECURSIVE: [&str; 4] = [
    "analysis/engine/resolve/index -> analysis/engine/resolve/names",
    "analysis/engine/resolve/names -> analysis/engine/resolve/index",
    "analysis/engine/resolve/types -> analysis/engine/resolve/values",
    "analysis/engine/resolve/values -> analysis/engine/resolve/types",
];

const MAX_COLUMNS: usize = 100;

fn root() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR"))
}

/// The Rust files below a folder, each with its path from there.
fn files(folder: &str) -> Vec<(String, String)> {
    let folder = root().join(folder);
    let paths = WalkDir::new(&folder).into_iter().map(|entry| entry.unwrap().into_path());
    let sources = paths.filter(|path| path.extension().is_some_and(|extension| extension == "rs"));
    let read = |path: std::path::PathBuf| {
        let name = path.strip_prefix(&folder).unwrap().to_string_lossy().replace('\\', "/");
        (name, std::fs::read_to_string(&path).unwrap())
    };
    sources.map(read).collect()
}

fn modules() -> Modules {
    Modules::new(files("src").iter().map(|(path, text)| (&**path, &**text)))
}

/// Each cycle as the imports that form it. A folder counts as one among its siblings, and a
/// `mod.rs` and its children may know each other.
fn cycles(modules: &Modules) -> Vec<Vec<String>> {
    let mut imports = BTreeSet::new();
    for (from, to) in modules.dependencies() {
        if let Some(depth) = from.iter().zip(&to).position(|(one, other)| one != other) {
            imports.insert((from[..=depth].join("/"), to[..=depth].join("/")));
        }
    }
    let graph: DiGraphMap<&str, ()> = imports.iter().map(|(from, to)| (&**from, &**to)).collect();
    let imports_among = |members: &Vec<&str>| {
        let inside = imports.iter().filter(|it| members.contains(&&*it.0));
        let inside = inside.filter(|it| members.contains(&&*it.1));
        inside.map(|(from, to)| format!("{from} -> {to}")).collect()
    };
    tarjan_scc(&graph).iter().filter(|members| members.len() > 1).map(imports_among).collect()
}

/// rustfmt leaves a whole statement as it is when one part of it cannot fit, and `--check` still
/// passes. Raw strings hold other languages, so their lines may be long.
fn long_lines(text: &str) -> Vec<usize> {
    let (mut found, mut line, mut column, mut rest) = (BTreeSet::new(), 1, 0, text);
    for token in rustc_lexer::tokenize(text) {
        let is_raw = matches!(token.kind, Literal { kind: LiteralKind::RawStr { .. }, .. });
        let written;
        (written, rest) = rest.split_at(token.len);
        for character in written.chars() {
            (line, column) = if character == '\n' { (line + 1, 0) } else { (line, column + 1) };
            if is_raw {
                column = column.min(MAX_COLUMNS - ",".len());
            } else if column > MAX_COLUMNS {
                found.insert(line);
            }
        }
    }
    found.into_iter().collect()
}

#[test]
fn src_holds_the_parts_that_the_architecture_names() {
    let entries = std::fs::read_dir(root().join("src")).unwrap();
    let found: BTreeSet<_> = entries.map(|it| it.unwrap().file_name()).collect();
    assert_eq!(found, PARTS.iter().chain(&["lib.rs", "main.rs"]).map(Into::into).collect());
    assert!(found.len() <= 12 + 2);

    let page = std::fs::read_to_string(root().join("ARCHITECTURE.md")).unwrap();
    let rows = page.lines().filter_map(|line| line.strip_prefix("| `")?.split_once("/` |"));
    assert_eq!(rows.map(|(part, _)| part).collect::<Vec<_>>(), PARTS);
}

#[test]
fn parts_import_only_from_those_before_them() {
    let rank = |path: &[String]| PARTS.iter().position(|part| path.first().unwrap() == part);
    for (from, to) in modules().dependencies() {
        assert!(from.is_empty() || rank(&to) <= rank(from), "{from:?} imports from {to:?}");
    }
}

#[test]
fn imports_form_no_cycle() {
    let mut found = cycles(&modules()).concat();
    found.sort();
    assert_eq!(found, RECURSIVE, "move what both need into a file below");
}

#[test]
fn a_cycle_is_found_however_it_is_written() {
    let with = |second| {
        cycles(&Modules::new([
            ("lib.rs", "mod part;"),
            ("part/mod.rs", "mod a; mod b; pub use self::a::A as Alias; struct Shared;"),
            ("part/a.rs", "use super::b::B; pub struct A;"),
            ("part/b.rs", second),
        ]))
    };
    for second in [
        "use super::{Shared, a::A};",
        "use super::Alias;",
        "use crate::part::{self as up}; fn f() { up::a::A; }",
        "fn f(_: crate::part::a::A) {}",
        r#"fn f() { format!("{:?}", (super::a::A)); }"#,
    ] {
        assert_eq!(with(second), [["part/a -> part/b", "part/b -> part/a"]], "{second}");
    }
    assert!(with("use super::Shared; #[cfg(test)] mod tests { use super::super::a; }").is_empty());
}

#[test]
fn the_pure_parts_do_no_io() {
    let outside = [
        "tokio",
        "walkdir",
        "tempfile",
        "print!",
        "println!",
        "eprint!",
        "eprintln!",
        "dbg!",
        "std::env",
        "std::fs",
        "std::io",
        "std::net",
        "std::process",
        "std::time",
    ];
    for (name, module) in modules().0 {
        let is_pure = name.first().is_some_and(|part| PURE.contains(&&**part));
        for path in module.paths.iter().filter(|_| is_pure).map(|path| path.join("::") + "::") {
            let used = outside.iter().find(|it| path.starts_with(&format!("{it}::")));
            assert_eq!(used, None, "in {name:?}");
        }
    }
}

#[test]
fn rules_never_read_syntax() {
    let all = modules().0;
    let rules: Vec<_> = all.iter().filter(|it| it.0.join("/").contains("analysis/rules")).collect();
    assert!(!rules.is_empty());
    for (name, module) in rules {
        let is_syntax = |path: &Vec<String>| ["syn", "proc_macro2"].contains(&&*path[0]);
        assert!(!module.paths.iter().any(is_syntax), "in {name:?}");
    }
}

#[test]
fn no_line_is_too_long_for_rustfmt() {
    let long = "x".repeat(MAX_COLUMNS);
    assert_eq!(long_lines(&format!("f(\nr\"{long}\",\n\"{long}\",\n);")), [3]);

    let mut found = Vec::new();
    for (path, text) in &files("src") {
        found.extend(long_lines(text).into_iter().map(|line| format!("src/{path}:{line}")));
    }
    assert!(found.is_empty(), "name or wrap the long parts of these lines:\n{}", found.join("\n"));
}
