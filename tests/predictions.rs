//! `ares eval` with predictions, truth files and the dataset, on rows written for the purpose.

mod common;

use std::fs;
use std::path::Path;
use std::sync::Arc;

use common::{FAULTY, ares, exits, package, repaired, write};
use parquet::data_type::{ByteArray, ByteArrayType};
use parquet::file::properties::WriterProperties;
use parquet::file::writer::SerializedFileWriter;
use serde_json::{Value, json};
use sha2::{Digest, Sha256};
use tempfile::TempDir;

const TRUTH: &str = "target_id,category,severity
a,missing-signer-check,high
a,type-cosplay,high
b,arbitrary-cpi,critical
c,other,low
";
const PREDICTIONS: &str = "target_id,category,status,speculative
a,missing-signer,confirmed,False
a,missing-signer-check,confirmed,False
a,type-cosplay,false-positive,False
b,arbitrary-cpi,suspected,True
c,other,suspected,False
clean,precision-loss,confirmed,
";

#[track_caller]
fn score(folder: &Path, code: i32, files: [&str; 2], more: &[&str]) -> (String, String) {
    let arguments = [&["eval", "--predictions", files[0], "--truth", files[1]], more].concat();
    exits(code, &mut ares(folder, &arguments))
}

/// Right, spurious and missed.
#[track_caller]
fn counts(folder: &Path, files: [&str; 2]) -> Value {
    let result: Value =
        serde_json::from_str(&score(folder, 0, files, &["--format=json"]).0).unwrap();
    json!([result["true_positives"], result["false_positives"], result["false_negatives"]])
}

#[test]
fn aliases_match_duplicates_collapse_and_withdrawn_rows_are_dropped() {
    let folder = TempDir::new().unwrap();
    let (folder, files) = (folder.path(), ["p.csv", "t.csv"]);
    write(folder, "p.csv", PREDICTIONS);
    write(folder, "t.csv", TRUTH);
    assert_eq!(counts(folder, files), json!([2, 1, 2]));
    let (table, _) = score(folder, 0, files, &["--target-f1", "0.57"]);
    assert!(table.contains("precision 0.667, recall 0.500, F1 0.571"), "{table}");
    score(folder, 1, files, &["--target-f1", "0.58"]);
    score(folder, 2, files, &["--target-f1", "57"]);
    score(folder, 2, files, &["--suite", "fixtures"]);

    write(folder, "p.csv", PREDICTIONS.replace("\nc,", "\nC,"));
    assert!(score(folder, 0, files, &[]).1.contains("`C` and `c` count as different targets"));

    let from_a_spreadsheet =
        PREDICTIONS.replace(',', ";").replace("target_id", "\u{feff}Target ID");
    write(folder, "p.csv", from_a_spreadsheet.replace('\n', "\r\n") + ";;;\r\n");
    assert_eq!(counts(folder, files), json!([2, 1, 2]));
}

#[test]
fn a_file_that_could_be_misread_is_refused() {
    let folder = TempDir::new().unwrap();
    write(folder.path(), "t.csv", TRUTH);
    for (file, text, complaint) in [
        ("p.csv", "id,category\na,other", "with `target_id` among them"),
        ("p.csv", "target_id,class\na,other", "row 1 of `p.csv` has no `category`"),
        ("p.csv", "target_id,category\na,b,other", "more cells than the header"),
        ("p.csv", "target_id,category,speculative\na,other,maybe", "write true or false"),
        ("p.json", "{}", "one list of objects"),
        ("p.txt", "", "must end in .csv"),
    ] {
        write(folder.path(), file, text);
        let (_, stderr) = score(folder.path(), 2, [file, "t.csv"], &[]);
        assert!(stderr.contains(complaint), "{stderr}");
    }
}

#[test]
fn written_predictions_score_the_same_in_every_format() {
    let folder = package("");
    let folder = folder.path();
    write(folder, "targets/faulty.rs", FAULTY);
    write(folder, "targets/repaired/lib.rs", repaired());
    write(folder, "t.jsonl", r#"{"target_id": "faulty", "category": "missing-signer-check"}"#);
    for file in ["p.csv", "p.json", "p.jsonl"] {
        exits(0, &mut ares(folder, &["eval", "predict", "targets", "--output", file]));
        assert_eq!(counts(folder, [file, "t.jsonl"]), json!([1, 0, 0]));
    }
    write(folder, "targets/empty.rs", "");
    let (_, stderr) = exits(3, &mut ares(folder, &["eval", "predict", "targets", "-o", "p.csv"]));
    assert!(stderr.contains("`empty` was not audited"), "{stderr}");
}

fn write_parquet(file: &Path, chats: &[String]) {
    let schema =
        parquet::schema::parser::parse_message_type("message m { required binary text (UTF8); }");
    let properties =
        WriterProperties::builder().set_compression(parquet::basic::Compression::SNAPPY);
    let file = fs::File::create(file).unwrap();
    let mut writer =
        SerializedFileWriter::new(file, Arc::new(schema.unwrap()), Arc::new(properties.build()))
            .unwrap();
    let mut group = writer.next_row_group().unwrap();
    let mut column = group.next_column().unwrap().unwrap();
    let values: Vec<_> = chats.iter().map(|chat| ByteArray::from(chat.as_str())).collect();
    column.typed::<ByteArrayType>().write_batch(&values, None, None).unwrap();
    column.close().unwrap();
    group.close().unwrap();
    writer.close().unwrap();
}

#[test]
fn the_dataset_becomes_targets_and_truth() {
    let folder = TempDir::new().unwrap();
    let folder = folder.path();
    let chat = |code: &str, verdict: &str| {
        format!(
            "<s>[INST] Is it safe? ```rust\n{code}``` [/INST] {verdict} </s><s>[INST] Fix? [/INST] ```x```"
        )
    };
    let verdict =
        |label| format!("Yes. It is classified as {label} and is related to the code: ```y```");
    let faulty = chat(FAULTY, &verdict("Missing Key Check"));
    let clean = chat(&repaired(), "No, it does not contain any vulnerabilities.");
    write_parquet(&folder.join("rows.parquet"), &[faulty.clone(), clean, faulty]);

    let import =
        |code| exits(code, &mut ares(folder, &["eval", "import", "rows.parquet", "-o", "set"]));
    assert_eq!(import(0).0, "rows: 3, distinct snippets: 2, labels: 1\n");
    let hash = &hex::encode(Sha256::digest(FAULTY.trim()))[..12];
    assert_eq!(
        fs::read_to_string(folder.join("set/truth.csv")).unwrap(),
        format!("target_id,category\nsolana-vuln-rust:train:{hash},missing-owner-check\n")
    );
    exits(0, &mut ares(folder, &["eval", "predict", "set/targets.csv", "-o", "p.csv"]));
    let predictions = fs::read_to_string(folder.join("p.csv")).unwrap();
    assert!(predictions.contains(&format!("train:{hash},missing-signer-check,")), "{predictions}");

    write_parquet(&folder.join("rows.parquet"), &[chat("fn f() {}", &verdict("Gremlins"))]);
    assert!(import(2).1.contains("`Gremlins` is unknown"));
}

#[test]
fn explain_accepts_a_catalog_id() {
    let page = |class| exits(0, &mut ares(Path::new("."), &["explain", class])).0;
    assert_eq!(page("missing-signer-check"), page("missing-signer"));
}

#[test]
fn no_cell_is_a_formula_and_each_is_read_back() {
    let folder = TempDir::new().unwrap();
    let (folder, names) = (folder.path(), ["=1+1", "+1", "-1", "@SUM(1)", "'=1", "a;=1"]);
    names.iter().for_each(|name| write(folder, &format!("targets/{name}.rs"), FAULTY));
    let truth = names.map(|name| json!({"target_id": name, "category": "missing-signer"}));
    write(folder, "t.json", json!(truth).to_string());
    exits(0, &mut ares(folder, &["eval", "predict", "targets", "--output", "p.csv"]));
    let text = std::fs::read_to_string(folder.join("p.csv")).unwrap();
    assert!(text.lines().skip(1).all(|row| row.starts_with("\"'") || row.starts_with("\"a;")));
    assert_eq!(counts(folder, ["p.csv", "t.json"]), json!([6, 0, 0]));
}
