//! Memory, through the real binary. With `ARES_TEST_POSTGRES` set to a superuser's URL, and `psql`
//! on PATH, each test has a Postgres database of its own instead of SQLite.

#[path = "../common/mod.rs"]
mod common;
mod durability;
#[expect(dead_code, reason = "no reply here stalls or breaks")]
#[path = "../common/http.rs"]
mod http;
mod ingest;
mod links;
mod recall;
mod triage;

use std::path::{Path, PathBuf};

use assert_cmd::Command;
use serde_json::{Value, json};
use tempfile::TempDir;

use self::common::{FAULTY, HOME, MANIFEST, ares, exits, package, repaired, write};

/// A working folder with its own store.
struct Desk {
    folder: TempDir,
    database: Option<String>,
}

impl Desk {
    fn new() -> Self {
        let database = std::env::var("ARES_TEST_POSTGRES").ok().map(|server| {
            let name = format!("ares_{:x}", fastrand::u64(..));
            psql(&server, &format!("CREATE DATABASE {name}"));
            server.replace("/postgres?", &format!("/{name}?"))
        });
        let desk = Self { database, ..Self::local() };
        if desk.is_shared() {
            exits(0, &mut desk.ares(&["db", "migrate"]));
        }
        desk
    }

    fn local() -> Self {
        Self { folder: TempDir::new().unwrap(), database: None }
    }

    fn is_shared(&self) -> bool {
        self.database.is_some()
    }

    fn path(&self) -> &Path {
        self.folder.path()
    }

    fn file(&self) -> PathBuf {
        self.path().join(HOME).join("ares.db")
    }

    fn write(&self, file: &str, contents: impl AsRef<[u8]>) {
        write(self.path(), file, contents);
    }

    fn add_program(&self, folder: &str, library: &str) {
        self.write(&format!("{folder}/Cargo.toml"), MANIFEST);
        self.write(&format!("{folder}/src/lib.rs"), library);
    }

    fn ares(&self, arguments: &[&str]) -> Command {
        let mut command = ares(self.path(), arguments);
        command.envs(self.database.iter().map(|url| ("ARES_DATABASE_URL", url)));
        command
    }

    #[track_caller]
    fn json(&self, code: i32, arguments: &[&str]) -> Value {
        json_of(code, &mut self.ares(arguments))
    }

    /// The text of each passage that the query brings from what was ingested.
    fn recalled(&self, query: &str) -> Vec<String> {
        let found = self.json(0, &["recall", query]);
        let written = list(&found["results"]).iter().filter(|hit| hit["kind"] == "writing");
        written.map(|hit| hit["text"].as_str().unwrap().to_owned()).collect()
    }

    fn execute(&self, sql: &str) {
        match &self.database {
            Some(url) => drop(psql(url, sql)),
            None => rusqlite::Connection::open(self.file()).unwrap().execute_batch(sql).unwrap(),
        }
    }

    /// All that audits have put into the store.
    fn contents(&self) -> String {
        let tables = ["runs", "findings", "decisions", "crystals", "nodes"];
        match &self.database {
            Some(url) => tables.map(|table| psql(url, &format!("TABLE {table}"))).concat(),
            None => String::from_utf8_lossy(&std::fs::read(self.file()).unwrap()).into_owned(),
        }
    }
}

fn psql(url: &str, sql: &str) -> String {
    exits(0, Command::new("psql").args([url, "--no-psqlrc", "--no-align", "--command", sql])).0
}

#[track_caller]
fn json_of(code: i32, command: &mut Command) -> Value {
    serde_json::from_str(&exits(code, command.arg("--format=json")).0).unwrap()
}

#[track_caller]
fn list(value: &Value) -> &[Value] {
    value.as_array().unwrap()
}

fn outcome_of<'s>(sources: &'s Value, name: &str) -> &'s Value {
    &list(sources).iter().find(|source| source["name"] == name).unwrap()["outcome"]
}

#[track_caller]
fn assert_has(whole: impl ToString, part: &str) {
    let whole = whole.to_string();
    assert!(whole.contains(part), "`{part}` is not in:\n{whole}");
}
