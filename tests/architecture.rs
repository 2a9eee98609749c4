//! A single crate has no borders that the compiler checks, so these tests check them.

use std::collections::BTreeSet;
use std::path::Path;

use regex::Regex;
use walkdir::WalkDir;

/// A module may import only from those before it.
const LAYERS: [&str; 30] = [
    "source",
    "debate",
    "finding",
    "engine",
    "rules",
    "access",
    "idl",
    "evidence",
    "policy",
    "workspace",
    "prove",
    "net",
    "sandbox",
    "foundry",
    "checkpoint",
    "store",
    "billing",
    "chain",
    "browser",
    "model",
    "analyzers",
    "memory",
    "ingest",
    "reasoning",
    "report",
    "pipeline",
    "eval",
    "mcp",
    "service",
    "cli",
];
/// These take text and return facts or findings, the same on every run.
const PURE: [&str; 9] =
    ["source", "debate", "finding", "engine", "rules", "access", "idl", "evidence", "policy"];

struct File {
    path: String,
    layer: String,
    /// Without comments and tests.
    code: String,
}

fn files() -> Vec<File> {
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).join("src");
    let ignored = Regex::new(r"(?m)^\s*//.*|#\[cfg\(test\)\]\s*mod \w+ \{(?s:.*)").unwrap();
    let paths = WalkDir::new(&root).into_iter().map(|entry| entry.unwrap().into_path());
    let sources = paths.filter(|path| path.extension().is_some_and(|extension| extension == "rs"));
    let files = sources.filter_map(|path| {
        let relative = path.strip_prefix(&root).unwrap().with_extension("");
        let layer = relative.iter().next()?.to_str()?.to_owned();
        let is_test = relative.iter().any(|part| part == "tests");
        let code = ignored.replace_all(&std::fs::read_to_string(&path).unwrap(), "").into_owned();
        (!is_test && layer != "lib" && layer != "main").then(|| File {
            path: relative.display().to_string(),
            layer,
            code,
        })
    });
    files.collect()
}

/// The first name of each path that starts with `prefix::`, in a `{..}` list or not.
fn names_after(prefix: &str, code: &str) -> BTreeSet<String> {
    let path = Regex::new(&format!(r"\b{prefix}::(\w+|\{{[^;]*)")).unwrap();
    let first_name = Regex::new(r"(?:^|[{,])\s*(\w+)").unwrap();
    let tails = path.captures_iter(code).map(|found| found.get(1).unwrap().as_str());
    tails.flat_map(|tail| first_name.captures_iter(tail)).map(|found| found[1].to_owned()).collect()
}

#[test]
fn the_scan_sees_each_form_of_import() {
    let names = names_after("crate", "use crate::{a, b::C}; fn f() { crate::d::e(); }");
    assert!(names.iter().eq(["a", "b", "d"]), "{names:?}");
}

#[test]
fn every_module_has_a_layer() {
    let found: BTreeSet<_> = files().into_iter().map(|file| file.layer).collect();
    assert_eq!(found, LAYERS.map(str::to_owned).into());
}

#[test]
fn imports_point_one_way() {
    for File { path, layer, code } in files() {
        let imported = names_after("(?:crate|super::super)", &code);
        for later in LAYERS.iter().skip_while(|own| **own != layer).skip(1) {
            assert!(!imported.contains(*later), "{path} imports from `{later}`");
        }
    }
}

#[test]
fn the_engine_and_the_rules_do_no_io() {
    let outside = Regex::new(r"\b(tokio|async fn|walkdir|tempfile|e?print(ln)?!|dbg!)").unwrap();
    for File { path, code, .. } in files().iter().filter(|file| PURE.contains(&&*file.layer)) {
        assert_eq!(outside.find(code).map(|found| found.as_str()), None, "in {path}");
        let used = names_after("std", code);
        for module in ["env", "fs", "io", "net", "process", "time"] {
            assert!(!used.contains(module), "{path} uses std::{module}");
        }
    }
}

#[test]
fn rules_never_read_syntax() {
    for File { path, code, .. } in files().iter().filter(|file| file.layer == "rules") {
        assert!(names_after("(?:syn|proc_macro2)", code).is_empty(), "in {path}");
    }
}
